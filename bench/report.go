package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

const (
	pagePath  = "../docs/performance.md"
	chartPath = "../docs/performance.svg"
	// The report replaces the part of the page between these lines.
	openMark  = "<!-- results: written by `go run . report` in bench/ -->\n"
	closeMark = "<!-- end of results -->\n"
)

// reportCommand prints the chosen suites' saved results, writes a summary of all into the
// performance page, and draws the first suite's as a chart.
func reportCommand(_ context.Context, opts options, chosen []*suite) error {
	var sum summary
	for i, s := range suites {
		r, err := loadResult(opts.results, s.name)
		if err != nil {
			return err
		}
		if sum.add(s, r); r == nil {
			continue
		}
		if slices.Contains(chosen, s) {
			fmt.Printf("%s: %s\n  the least of %d runs at %d threads on %s%s\n", s.name, s.title, r.Runs, r.Threads, r.Machine, r.versions())
			for _, row := range r.Rows {
				fmt.Println(row)
			}
			fmt.Printf("  %s\n", r.summary(s))
		}
		if i == 0 {
			if err := os.WriteFile(chartPath, []byte(chart(s, r)), 0o666); err != nil {
				return err
			}
		}
	}
	page, err := os.ReadFile(pagePath)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return os.WriteFile(pagePath, []byte(splice(string(page), sum.markdown())), 0o666)
}

// splice puts tables between the marks, adding those at the end if need be.
func splice(page, tables string) string {
	before, rest, _ := strings.Cut(page, openMark)
	_, after, _ := strings.Cut(rest, closeMark)
	return before + openMark + "\n" + tables + closeMark + after
}

// summary has the lines of the page's parts.
type summary struct {
	races, losses, others string
	unmeasured            []string
	machines              []string // the first is the usual one
}

func (r row) hasPeer() bool {
	return slices.ContainsFunc(r.Figures, func(f figure) bool { return f.Label == duckName || f.Label == polarsName })
}

// add takes in a suite. A nil result was not measured.
func (sum *summary) add(s *suite, r *result) {
	if r == nil {
		sum.unmeasured = append(sum.unmeasured, "`"+s.name+"`")
		return
	}
	var races, others []row
	var losses []string
	for _, row := range slices.SortedStableFunc(slices.Values(r.Rows), func(a, b row) int { return cmp.Compare(a.ratio(), b.ratio()) }) {
		switch {
		case row.Problem != "":
			losses = append(losses, row.Name+" **failed**")
		case !row.hasPeer():
			others = append(others, row)
		default:
			if races = append(races, row); row.ratio() < 1 {
				losses = append(losses, fmt.Sprintf("%s %.2fx", row.Name, row.ratio()))
			}
		}
	}
	title := fmt.Sprintf("[%s](../bench/results/%s.json)", s.title, s.name)
	if !slices.Contains(sum.machines, r.Machine) {
		sum.machines = append(sum.machines, r.Machine)
	}
	title += strings.Repeat("†", slices.Index(sum.machines, r.Machine))
	if n := len(races); n > 0 {
		sum.races += fmt.Sprintf("| %s | %d | **%.1fx** | %.1fx | %.1fx |\n", title, n, (&result{Rows: races}).mean(), races[0].ratio(), races[n-1].ratio())
	}
	if len(losses) > 0 {
		sum.losses += fmt.Sprintf("- `%s`: %s.\n", s.name, strings.Join(losses, "; "))
	}
	if others = slices.DeleteFunc(others, func(r row) bool { return r.Target == 0 || r.ratio() == 0 }); len(others) > 0 {
		worst := slices.MinFunc(others, func(a, b row) int { return cmp.Compare(a.ratio()/a.Target, b.ratio()/b.Target) })
		ours, other := worst.Figures[0], worst.Figures[1]
		sum.others += fmt.Sprintf("| %s | %s | %s | %s: %s |\n", title, worst.Name, worst.Unit.format(ours.best()), other.Label, worst.Unit.format(other.best()))
	}
}

func (sum *summary) markdown() string {
	text := "## Beside the faster of DuckDB and Polars\n\n| suite | queries | geometric mean | least | most |\n| --- | --: | --: | --: | --: |\n" + sum.races
	if sum.losses != "" {
		text += "\nThese are all the losses:\n\n" + sum.losses
	}
	text += "\n## Beside a limit, or Sumac itself\n\n| suite | its weakest row | Sumac | beside |\n| --- | --- | --: | --- |\n" + sum.others
	for i, machine := range sum.machines {
		if i == 0 {
			text += "\nMeasured on " + machine + "."
		} else {
			text += " " + strings.Repeat("†", i) + " On " + machine + "."
		}
	}
	if text += "\n"; len(sum.unmeasured) > 0 {
		text += "\nNot measured: " + strings.Join(sum.unmeasured, ", ") + ".\n"
	}
	return text + "\n"
}

func (r *result) versions() (text string) {
	for _, name := range slices.Sorted(maps.Keys(r.Peers)) {
		text += "; " + name + " " + r.Peers[name]
	}
	return text
}
