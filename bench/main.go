// Bench times Sumac beside DuckDB and Polars, checks their answers against each
// other, and keeps the figures that the documentation shows. Run it in its own
// folder; README.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// standardRows is the size at which results are kept and budgets hold.
const standardRows = 10_000_000

const usage = `usage: go run . [COMMAND] [flags] [SUITE ...]

With no suite named, all are run. Commands:
  run       time the suites (the default)
  prepare   only generate the suites' data
  report    print the saved results, and summarise them in the documentation
  budgets   time Sumac and check it against budgets.toml
  compare   time this build against another build of bench, in pairs
  serial    measure the part of each query that one thread does alone
`

// options holds the flags.
type options struct {
	rows, runs, threads int
	filter              *regexp.Regexp
	sumacOnly, explain  bool
	profile             string
	cache, results      string
	python              string
	other               string
	write               bool
	prepareOnly, serial bool
}

var commands = map[string]func(context.Context, options, []*suite) error{
	"run":     runCommand,
	"prepare": prepareCommand,
	"report":  reportCommand,
	"budgets": budgetsCommand,
	"compare": compareCommand,
	"serial":  serialCommand,
	"serve":   serveCommand,
	"duckdb":  duckdbCommand,
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := dispatch(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, args []string) error {
	command := runCommand
	if len(args) > 0 && commands[args[0]] != nil {
		command, args = commands[args[0]], args[1:]
	}
	opts, names, err := parseFlags(args)
	if err != nil {
		return err
	}
	chosen := suites
	if len(names) > 0 {
		chosen = nil
	}
	for _, name := range names {
		i := slices.IndexFunc(suites, func(s *suite) bool { return s.name == name })
		if i < 0 {
			return fmt.Errorf("no suite is named %q; -h lists them", name)
		}
		chosen = append(chosen, suites[i])
	}
	return command(ctx, opts, chosen)
}

// parseFlags takes flags and suite names in any order.
func parseFlags(args []string) (o options, names []string, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	f := flag.NewFlagSet("bench", flag.ExitOnError)
	f.IntVar(&o.rows, "rows", standardRows, "rows in the basic table; the other sizes scale with it")
	f.IntVar(&o.runs, "runs", 3, "timed runs of each query, after one to warm up")
	f.IntVar(&o.threads, "threads", runtime.GOMAXPROCS(0), "threads for every engine")
	filter := f.String("q", "", "run only the queries whose whole name matches this `regexp`")
	f.BoolVar(&o.sumacOnly, "sumac", false, "leave out DuckDB and Polars, and so the check of answers")
	f.BoolVar(&o.explain, "explain", false, "print Sumac's EXPLAIN ANALYZE of each query")
	f.StringVar(&o.profile, "cpuprofile", "", "write a CPU profile of each query into this `folder`; implies -sumac")
	f.StringVar(&o.cache, "cache", filepath.Join(cache, "sumac-bench"), "`folder` of the generated data")
	f.StringVar(&o.results, "results", "results", "`folder` of the saved results")
	f.StringVar(&o.python, "python", "python3", "the `interpreter` that has Polars")
	f.StringVar(&o.other, "with", "", "compare: the other build's `program`")
	f.BoolVar(&o.write, "write", false, "budgets: set the floors from the saved results")
	f.Usage = func() {
		fmt.Fprint(os.Stderr, usage, "\nSuites:\n")
		for _, s := range suites {
			fmt.Fprintf(os.Stderr, "  %-12s%s\n", s.name, s.title)
		}
		fmt.Fprintln(os.Stderr, "\nFlags:")
		f.PrintDefaults()
	}
	for len(args) > 0 {
		if args[0] == "-" || !strings.HasPrefix(args[0], "-") {
			names, args = append(names, args[0]), args[1:]
			continue
		}
		_ = f.Parse(args) // exits on an error
		args = f.Args()
	}
	if o.rows < 10_000 || o.runs < 1 || o.threads < 1 {
		return o, nil, errors.New("-rows must be at least 10000, and -runs and -threads at least 1")
	}
	o.sumacOnly = o.sumacOnly || o.profile != ""
	if *filter != "" {
		if o.filter, err = regexp.Compile("^(" + *filter + ")$"); err != nil {
			return o, nil, err
		}
	}
	o.cache, err = filepath.Abs(o.cache)
	return o, names, err
}

// runCommand saves each suite's results as it ends, so that a run cut short
// keeps what it has. Trials at other sizes or without peers are not saved.
func runCommand(ctx context.Context, opts options, chosen []*suite) error {
	return runSuites(ctx, opts, chosen, func(r *result) error {
		if opts.sumacOnly || opts.rows != standardRows {
			return nil
		}
		return r.save(opts.results, opts.filter != nil)
	})
}

func prepareCommand(ctx context.Context, opts options, chosen []*suite) error {
	opts.prepareOnly = true
	return runSuites(ctx, opts, chosen, func(*result) error { return nil })
}
