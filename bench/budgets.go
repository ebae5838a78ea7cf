package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/BurntSushi/toml"
)

const (
	budgetsPath = "budgets.toml"
	// floorShare is the part of a measured speed that is written as its floor.
	// The rest allows for a machine's drift between the loop and the query.
	floorShare = 0.6
)

const budgetsHeader = `# The least speed of each query: the time that the calibration loop takes to read
# 1 GB, over the query's time. Both run on the same threads in the same run, so
# the figure is per core. "go run . budgets" checks them, and with -write sets
# them from the saved results.

`

// floors holds the least speeds by suite and query.
type floors map[string]map[string]float64

// speed is zero for a row that is not a calibrated query.
func (r row) speed() float64 {
	if r.Bandwidth == 0 || len(r.Figures) == 0 {
		return 0
	}
	return 1e9 / r.Bandwidth / r.Figures[0].best()
}

// check reports the queries that have no floor, or are below it.
func (f floors) check(r *result) (err error) {
	for _, row := range r.Rows {
		switch floor, found := f[r.Suite][row.Name]; {
		case row.speed() == 0:
		case !found:
			err = errors.Join(err, fmt.Errorf("%s/%s has no entry in %s", r.Suite, row.Name, budgetsPath))
		case row.speed() < floor:
			err = errors.Join(err, fmt.Errorf("%s/%s has speed %.3g, below its floor of %.3g", r.Suite, row.Name, row.speed(), floor))
		}
	}
	return err
}

// set lowers no floor that the result meets.
func (f floors) set(r *result) {
	entries := map[string]float64{}
	for _, row := range r.Rows {
		if row.speed() > 0 {
			entries[row.Name] = math.Floor(row.speed()*floorShare*1e4) / 1e4
		}
		if old := f[r.Suite][row.Name]; old > entries[row.Name] && old <= row.speed() {
			entries[row.Name] = old
		}
	}
	if len(entries) > 0 {
		f[r.Suite] = entries
	}
}

func budgetsCommand(ctx context.Context, opts options, chosen []*suite) error {
	f := floors{}
	if _, err := toml.DecodeFile(budgetsPath, &f); err != nil {
		return err
	}
	if !opts.write {
		if opts.rows != standardRows {
			return errors.New("the floors hold only at the default -rows")
		}
		opts.sumacOnly = true
		return runSuites(ctx, opts, inProcess(chosen), f.check)
	}
	for _, s := range chosen {
		r, err := loadResult(opts.results, s.name)
		if err != nil {
			return err
		}
		if r != nil {
			f.set(r)
		}
	}
	text, err := toml.Marshal(f)
	if err != nil {
		return err
	}
	return os.WriteFile(budgetsPath, append([]byte(budgetsHeader), text...), 0o666)
}

// inProcess leaves out the suites that measure whole commands.
func inProcess(chosen []*suite) []*suite {
	return slices.DeleteFunc(slices.Clone(chosen), func(s *suite) bool { return s.commands })
}
