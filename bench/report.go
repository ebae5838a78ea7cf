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

// reportCommand writes every saved result into the performance page, and the
// first suite's as a chart.
func reportCommand(_ context.Context, opts options, _ []*suite) error {
	var tables string
	for i, s := range suites {
		r, err := loadResult(opts.results, s.name)
		if err != nil {
			return err
		}
		tables += markdown(s, r)
		if i == 0 && r != nil {
			if err := os.WriteFile(chartPath, []byte(chart(s, r)), 0o666); err != nil {
				return err
			}
		}
	}
	page, err := os.ReadFile(pagePath)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return os.WriteFile(pagePath, []byte(splice(string(page), tables)), 0o666)
}

// splice puts tables between the marks, adding those at the end if need be.
func splice(page, tables string) string {
	before, rest, _ := strings.Cut(page, openMark)
	_, after, _ := strings.Cut(rest, closeMark)
	return before + openMark + "\n" + tables + closeMark + after
}

// markdown is one suite's section. A nil result was not measured.
func markdown(s *suite, r *result) string {
	text := "### " + s.title + "\n\n"
	if r == nil {
		return text + fmt.Sprintf("Not measured; `go run . %s` does it.\n\n", s.name)
	}
	text += fmt.Sprintf("`go run . %s -runs %d` at %d threads on %s%s.\n\n", s.name, r.Runs, r.Threads, r.Machine, r.versions())

	// The peers get a column each. Any other figure is named in its cell.
	var peers []string
	var others, scans bool
	for _, row := range r.Rows {
		scans = scans || row.passes() > 0
		for _, f := range row.Figures[min(1, len(row.Figures)):] {
			if f.Label != duckName && f.Label != polarsName {
				others = true
			} else if !slices.Contains(peers, f.Label) {
				peers = append(peers, f.Label)
			}
		}
	}
	head := slices.Concat([]string{"", sumacName}, peers, when(others, "beside"), []string{"ratio", "target"}, when(scans, "memory passes"))
	text += tableLine(head) + "| --- |" + strings.Repeat(" --: |", len(head)-1) + "\n"
	shown := r.weakest()
	for _, row := range shown {
		text += tableLine(row.cells(peers, others, scans))
	}
	if len(shown) < len(r.Rows) {
		text += fmt.Sprintf("\nThose are the weakest %d of %d; [the results](../bench/results/%s.json) have all.\n", len(shown), len(r.Rows), s.name)
	}
	if mean := r.mean(); mean > 0 && s.meanTarget > 0 {
		text += fmt.Sprintf("\nGeometric mean: **%.2fx** (target %s).\n", mean, outcome(mean, s.meanTarget))
	}
	return text + "\n"
}

// weakest returns all the rows of a short suite. Of a long one it returns those with the least
// ratios, and every miss.
func (r *result) weakest() []row {
	const longSuite, fewest = 30, 8
	if len(r.Rows) <= longSuite {
		return r.Rows
	}
	rows := slices.SortedStableFunc(slices.Values(r.Rows), func(a, b row) int { return cmp.Compare(a.ratio(), b.ratio()) })
	n := fewest
	for n < len(rows) && rows[n].ratio() < rows[n].Target {
		n++
	}
	return rows[:n]
}

func (r *result) versions() (text string) {
	for _, name := range slices.Sorted(maps.Keys(r.Peers)) {
		text += "; " + name + " " + r.Peers[name]
	}
	return text
}

func (r row) cells(peers []string, others, scans bool) []string {
	named, beside := map[string]string{}, []string(nil)
	for i, f := range r.Figures {
		value := r.Unit.format(f.best())
		if named[f.Label] = value; i > 0 && !slices.Contains(peers, f.Label) {
			beside = append(beside, f.Label+" "+value)
		}
	}
	cells := []string{r.Name, named[sumacName]}
	for _, peer := range peers {
		cells = append(cells, named[peer])
	}
	cells = append(cells, when(others, strings.Join(beside, ", "))...)
	switch ratio := r.ratio(); {
	case r.Problem != "":
		cells = append(cells, "**failed**", "")
	case ratio > 0:
		cells = append(cells, fmt.Sprintf("%.2fx", ratio), outcome(ratio, r.Target))
	default:
		cells = append(cells, "", "")
	}
	passes := ""
	if r.passes() > 0 {
		passes = fmt.Sprintf("%.1f", r.passes())
	}
	return append(cells, when(scans, passes)...)
}

func outcome(ratio, target float64) string {
	switch {
	case target == 0:
		return ""
	case ratio >= target:
		return fmt.Sprintf("%.3gx, met", target)
	}
	return fmt.Sprintf("%.3gx, **missed**", target)
}

func when(wanted bool, cell string) []string {
	if wanted {
		return []string{cell}
	}
	return nil
}

func tableLine(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
