package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"
)

// suite is a set of measurements that are reported together. A target is the
// least speed-up over the best of the figures that Sumac is set beside.
type suite struct {
	name, title string
	meanTarget  float64 // for the geometric mean; zero if none
	target      float64 // for each row that has none of its own
	commands    bool    // it measures whole processes or waits, so budgets and compare pass it by
	twins       bool    // Sumac runs without its assembly
	run         func(*bench) error
}

// suites is in the order of the report.
var suites = slices.Concat(h2oSuites, tpcSuites, joinSuites, weblogSuites, []*suite{
	keysSuite, patternsSuite, tpchSuite, windowSuite, filesSuite, jsonSuite, nestedSuite, keylessSuite, spreadSuite, scalingSuite,
	startSuite, peakSuite, crowdSuite, limitSuite, joinLimitSuite, widthSuite, cancelSuite, remoteSuite, outputSuite,
	storedSuite, changesSuite, serviceSuite, serverSuite, pythonSuite,
})

// query is one row of a race.
type query struct {
	name string
	sql  string
	keys int // leading result columns that identify a row, for the check

	duck     string // DuckDB's text, if it differs
	polars   string // the name of a plan in polars_peer.py, if SQL is not Polars' best
	noPolars bool   // Polars has no fair equivalent
	load     bool   // the work is to make a table of the result

	tolerance float64 // of the check, if a peer is known to need more than usual

	// against takes the place of the peers, and DuckDB only checks the answer.
	against *contender
	target  float64
}

// contender is one side of a race. Its run returns seconds.
type contender struct {
	label string
	run   func() (float64, error)
}

// bench is the state of one suite's run.
type bench struct {
	options
	ctx       context.Context
	suite     *suite
	result    *result
	bandwidth float64 // bytes a second, from the calibration loop
	scratch   string  // a folder that is removed at the end
	program   string  // the sumac command, once built
}

func runSuites(ctx context.Context, opts options, chosen []*suite, done func(*result) error) (err error) {
	if err := os.MkdirAll(opts.cache, 0o777); err != nil {
		return err
	}
	b := &bench{options: opts, ctx: ctx}
	if b.scratch, err = os.MkdirTemp(opts.cache, "scratch-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.scratch)) }()
	for _, s := range chosen {
		start := time.Now()
		fmt.Printf("%s: %s\n", s.name, s.title)
		b.suite, b.result, b.bandwidth = s, newResult(s, opts), 0
		if s.commands && b.prepareOnly {
			err = errors.Join(err, b.build()) // fills the compiler's cache
		}
		err = errors.Join(err, s.run(b), b.result.problems())
		if len(b.result.Rows) > 0 {
			err = errors.Join(err, done(b.result))
		}
		fmt.Printf("  %s(%.0f s)\n\n", b.result.summary(s), time.Since(start).Seconds())
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return err
}

// wanted reports whether any of the named rows is to be measured.
func (b *bench) wanted(names ...string) bool {
	return b.filter == nil || slices.ContainsFunc(names, b.filter.MatchString)
}

// record adds a row to the suite's results, and prints it.
func (b *bench) record(r row, err error) {
	if b.ctx.Err() != nil {
		return
	}
	if b.other != "" {
		r.Target = 0 // targets are not about another build
	} else if r.Target == 0 {
		r.Target = b.suite.target
	}
	if err != nil {
		r.Problem = err.Error()
	}
	b.result.Rows = append(b.result.Rows, r)
	fmt.Println(r)
}

// race loads the tables into each engine, and times and checks the queries.
func (b *bench) race(tables []table, queries ...query) error {
	queries = slices.DeleteFunc(slices.Clone(queries), func(q query) bool { return !b.wanted(q.name) })
	if len(queries) == 0 {
		return nil
	}
	if err := b.generate(tables...); err != nil || b.prepareOnly {
		return err
	}
	if b.bandwidth == 0 {
		var err error
		if b.bandwidth, err = calibrate(b.threads, b.rows); err != nil {
			return err
		}
	}
	engines, err := b.openEngines(queries)
	defer func() {
		for _, e := range engines {
			e.close()
		}
	}()
	if err != nil {
		return err
	}
	for _, e := range engines {
		for _, t := range tables {
			if err := e.load(t, b.path(t)); err != nil {
				return fmt.Errorf("%s, loading %s: %w", e.name(), t.name, err)
			}
		}
	}
	for _, q := range queries {
		r := row{Name: q.name, Unit: seconds, Target: q.target, Bytes: scanned(tables, q.sql), Bandwidth: b.bandwidth}
		err := b.measure(&r, q, engines)
		if err == nil && q.against != nil && b.other == "" && !b.sumacOnly {
			err = b.checkUntimed(q, engines[0], tables)
		}
		b.record(r, err)
	}
	return b.ctx.Err()
}

// measure fills in r. The first engine is Sumac.
func (b *bench) measure(r *row, q query, engines []engine) (err error) {
	if b.serial {
		return b.serialShare(r, func() (float64, error) { return engines[0].run(q) })
	}
	reference := q.against != nil && b.other == ""
	if reference {
		engines = engines[:1]
	}
	if q.noPolars {
		engines = slices.DeleteFunc(slices.Clone(engines), func(e engine) bool { return e.name() == polarsName })
	}
	var sides []contender
	for _, e := range engines {
		sides = append(sides, contender{e.name(), func() (float64, error) { return e.run(q) }})
	}
	if b.profile != "" {
		stop, err := startProfile(filepath.Join(b.profile, b.suite.name+"-"+notWord.ReplaceAllString(q.name, "-")+".prof"))
		if err != nil {
			return err
		}
		defer stop()
	} else if reference {
		sides = append(sides, *q.against)
	}
	if r.Figures, err = b.alternate(sides...); err != nil {
		return err
	}
	if e, ok := engines[0].(*sumacEngine); ok && b.explain {
		if err := e.explain(q); err != nil {
			return err
		}
	}
	return b.check(q, engines)
}

// alternate runs each side in turn, round after round, so that a drift in the
// machine's speed falls on all alike. The first round warms up and is not kept,
// and each round starts one side later than the last.
func (b *bench) alternate(sides ...contender) ([]figure, error) {
	figures := make([]figure, len(sides))
	for round := range b.runs + 1 {
		for turn := range sides {
			i := (round + turn) % len(sides)
			runtime.GC()
			elapsed, err := sides[i].run()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", sides[i].label, err)
			}
			if round > 0 {
				figures[i] = figure{sides[i].label, append(figures[i].Samples, elapsed)}
			}
		}
	}
	return figures, nil
}

// timed returns the seconds that work takes.
func timed(work func() error) (float64, error) {
	start := time.Now()
	err := work()
	return time.Since(start).Seconds(), err
}

var notWord = regexp.MustCompile(`\W+`)

// scanned is the size of the columns that sql names.
func scanned(tables []table, sql string) (bytes int64) {
	words := notWord.Split(sql, -1)
	for _, t := range tables {
		for column, width := range t.widths {
			if slices.Contains(words, t.name) && slices.Contains(words, column) {
				bytes += int64(width) * int64(t.rows)
			}
		}
	}
	return bytes
}

func startProfile(path string) (stop func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	f, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return func() {
		pprof.StopCPUProfile()
		_ = f.Close() // pprof reports a damaged profile when it is read
	}, nil
}
