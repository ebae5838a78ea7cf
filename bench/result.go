package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/sumac/sumac/internal/mem"
)

const sumacName = "Sumac"

// unit is what a row measures. Less is always better.
type unit string

const (
	seconds  unit = "seconds"
	resident unit = "bytes"
)

func (u unit) format(x float64) string {
	switch {
	case u == resident:
		return mem.Size(int64(x))
	case x >= 9.9995:
		return fmt.Sprintf("%.1f s", x)
	case x >= 0.09995:
		return fmt.Sprintf("%.0f ms", x*1000)
	case x < 0.0009995:
		return fmt.Sprintf("%.0f µs", x*1e6)
	}
	return fmt.Sprintf("%.1f ms", x*1000)
}

// figure is one side's measurements. The least counts, as noise only ever adds.
type figure struct {
	Label   string
	Samples []float64
}

func one(label string, x float64) figure { return figure{label, []float64{x}} }

func (f figure) best() float64 { return slices.Min(f.Samples) }

// row is one comparison.
type row struct {
	Name      string
	Unit      unit
	Figures   []figure // Sumac's, then those that it is set beside
	Target    float64  `json:",omitempty"` // the least ratio wanted
	Bytes     int64    `json:",omitempty"` // of the columns read
	Bandwidth float64  `json:",omitempty"` // of the calibration loop in the same run
	Problem   string   `json:",omitempty"`
}

// ratio is the best other figure over Sumac's, so above 1 is a win. It is zero
// if there is nothing to compare.
func (r row) ratio() float64 {
	if len(r.Figures) < 2 || r.Problem != "" || r.Figures[0].best() == 0 {
		return 0
	}
	best := slices.MinFunc(r.Figures[1:], func(a, b figure) int { return cmp.Compare(a.best(), b.best()) })
	return best.best() / r.Figures[0].best()
}

// passes is Sumac's time in units of a plain read of the same columns.
func (r row) passes() float64 {
	if r.Bytes == 0 || len(r.Figures) == 0 {
		return 0
	}
	return r.Figures[0].best() * r.Bandwidth / float64(r.Bytes)
}

func (r row) String() string {
	line := fmt.Sprintf("  %-28s", r.Name)
	for _, f := range r.Figures {
		line += fmt.Sprintf("  %s %8s", f.Label, r.Unit.format(f.best()))
	}
	if ratio := r.ratio(); ratio > 0 {
		line += fmt.Sprintf("  %5.2fx %s", ratio, verdict(ratio, r.Target))
	}
	if passes := r.passes(); passes > 0 {
		line += fmt.Sprintf("  %.1f memory passes", passes)
	}
	if r.Problem != "" {
		line += "  FAILED: " + r.Problem
	}
	return line
}

func verdict(ratio, target float64) string {
	switch {
	case target == 0:
		return ""
	case ratio >= target:
		return fmt.Sprintf("meets %.3gx", target)
	}
	return fmt.Sprintf("MISSES %.3gx", target)
}

// result is one suite's run.
type result struct {
	Suite         string
	Machine       string
	Threads, Runs int
	Peers         map[string]string // versions by name
	Rows          []row
}

func newResult(s *suite, opts options) *result {
	cpu := cmp.Or(procField("/proc/cpuinfo", "model name"), runtime.GOARCH)
	machine := fmt.Sprintf("%s, %d cores, %s, %s", cpu, runtime.NumCPU(), runtime.GOOS, runtime.Version())
	return &result{Suite: s.name, Machine: machine, Threads: opts.threads, Runs: opts.runs, Peers: map[string]string{}}
}

// mean is the geometric mean of the ratios, or zero unless every row has one.
func (r *result) mean() float64 {
	if len(r.Rows) == 0 {
		return 0
	}
	logs := 0.0
	for _, row := range r.Rows {
		logs += math.Log(row.ratio())
	}
	return math.Exp(logs / float64(len(r.Rows)))
}

func (r *result) summary(s *suite) string {
	if mean := r.mean(); mean > 0 && s.meanTarget > 0 {
		return fmt.Sprintf("geometric mean %.2fx %s ", mean, verdict(mean, s.meanTarget))
	}
	return ""
}

func (r *result) problems() (err error) {
	for _, row := range r.Rows {
		if row.Problem != "" {
			err = errors.Join(err, fmt.Errorf("%s/%s: %s", r.Suite, row.Name, row.Problem))
		}
	}
	return err
}

func resultPath(dir, suite string) string { return filepath.Join(dir, suite+".json") }

// loadResult returns nil if the suite has no saved result.
func loadResult(dir, suite string) (*result, error) {
	text, err := os.ReadFile(resultPath(dir, suite))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r := new(result)
	if err := json.Unmarshal(text, r); err != nil {
		return nil, fmt.Errorf("%s: %w", resultPath(dir, suite), err)
	}
	return r, nil
}

// save replaces the suite's saved result or, for a partial run, those rows of it.
func (r *result) save(dir string, partial bool) error {
	if partial {
		old, err := loadResult(dir, r.Suite)
		if err != nil || old == nil || old.Machine != r.Machine || old.Threads != r.Threads {
			return err
		}
		for _, fresh := range r.Rows {
			if i := slices.IndexFunc(old.Rows, func(o row) bool { return o.Name == fresh.Name }); i >= 0 {
				old.Rows[i] = fresh
			} else {
				old.Rows = append(old.Rows, fresh)
			}
		}
		r = old
	}
	text, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return os.WriteFile(resultPath(dir, r.Suite), append(text, '\n'), 0o666)
}
