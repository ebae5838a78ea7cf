package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
)

// engine is a database under test.
type engine interface {
	name() string
	// load reads a Parquet file into memory as table t.
	load(t table, path string) error
	// run returns the seconds that it takes to build q's whole result.
	run(q query) (float64, error)
	// save writes the answer to q, the last query run, as a Parquet file.
	save(q query, path string) error
	close()
}

// openEngines returns Sumac and then its rivals in some queries. The caller closes the engines
// returned, even with an error.
func (b *bench) openEngines(queries []query) ([]engine, error) {
	if b.other != "" {
		return b.openBuilds()
	}
	sumac, err := b.openOurs()
	if err != nil {
		return nil, err
	}
	engines := []engine{sumac}
	if b.sumacOnly || !slices.ContainsFunc(queries, func(q query) bool { return q.against == nil }) {
		return engines, nil
	}
	duck, err := openDuck(b.ctx, b.threads)
	if err != nil {
		return engines, err
	}
	engines = append(engines, duck)
	b.result.Peers[duck.name()] = duck.version
	if err := duck.exec("SET preserve_insertion_order = false"); err != nil {
		return engines, err
	}

	if !slices.ContainsFunc(queries, func(q query) bool { return !q.noPolars }) {
		return engines, nil
	}
	polars, err := b.openPolars()
	if errors.Is(err, errAbsent) {
		fmt.Printf("  Polars is absent: %s cannot import it\n", b.python)
		b.result.Peers[polarsName] = "absent"
		return engines, nil
	}
	if err != nil {
		return engines, err
	}
	b.result.Peers[polarsName] = polars.version
	return append(engines, polars), nil
}

func (b *bench) openOurs() (engine, error) {
	if b.suite.twins {
		return b.startBuild(sumacName, "")
	}
	return openSumac(b.ctx, b.threads)
}

// openBuilds starts this program and the other one alike.
func (b *bench) openBuilds() (engines []engine, err error) {
	for _, build := range [][2]string{{"this build", ""}, {"other build", b.other}} {
		w, err := b.startBuild(build[0], build[1])
		if err != nil {
			return engines, err
		}
		engines = append(engines, w)
	}
	return engines, nil
}

// startBuild starts a build of this program, by default this one, as a worker.
func (b *bench) startBuild(label, program string) (_ *worker, err error) {
	if program == "" {
		if program, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	var env []string
	if b.suite.twins {
		env = []string{"GODEBUG=cpu.bmi1=off"}
	}
	return startWorker(b.ctx, label, env, program, "serve", "-threads", fmt.Sprint(b.threads))
}
