package main

import (
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

var pythonSuite = &suite{name: "python", title: "From Python to a pandas result, beside the duckdb package", target: 1, commands: true, run: runPython}

//go:embed python_peer.py
var pythonPeer string

func runPython(b *bench) error {
	t := plainH2O.table(b.rows)
	if err := b.generate(t); err != nil || b.prepareOnly {
		return err
	}
	var err error
	text, numbers := []string{"id1", "id3"}, []string{"id4", "id6"}
	all := slices.Concat(text, numbers)
	for _, c := range []struct {
		form string
		keys []string
	}{
		{"Parquet", all}, {"pandas numbers", numbers}, {"pandas str", text}, {"pandas category", text}, {"pandas object", text},
		{"pandas unshared", text[:1]}, {"Polars", all}, {"pyarrow", all},
	} {
		form, keys, source, tables, target := c.form, c.keys, t.name, []table{t}, 1.0
		if form == "Parquet" {
			source, tables, target = "read_parquet("+quote(b.path(t))+")", nil, 1.5
		}
		var queries []query
		for _, key := range keys {
			queries = append(queries, query{name: form + " by " + key, keys: 1, sql: fileQuery(key, source), target: target})
		}
		if queries = slices.DeleteFunc(queries, func(q query) bool { return !b.wanted(q.name) }); len(queries) > 0 {
			err = errors.Join(err, b.racePackages(form, tables, queries))
		}
	}
	return err
}

// racePackages is race for the two Python packages, with the tables as frames of some form.
func (b *bench) racePackages(form string, tables []table, queries []query) error {
	if err := b.build(); err != nil {
		return err
	}
	source, err := filepath.Abs("../python/src")
	if err != nil {
		return err
	}
	env := []string{"PYTHONPATH=" + source, "SUMAC_BINARY=" + b.program, fmt.Sprint("POLARS_MAX_THREADS=", b.threads)}
	packages := [][2]string{{sumacName, "sumac"}, {duckName, "duckdb"}}
	if b.sumacOnly {
		packages = packages[:1]
	}
	var engines []engine
	for _, p := range packages {
		w, err := startWorker(b.ctx, p[0], env, b.python, "-c", pythonPeer, p[1], fmt.Sprint(b.threads), form)
		if err != nil {
			return fmt.Errorf("the package %s for %s: %w", p[1], b.python, err)
		}
		defer w.close()
		if engines = append(engines, w); p[0] == duckName {
			b.result.Peers[duckName] = w.version
		}
		for _, t := range tables {
			if err := w.load(t, b.path(t)); err != nil {
				return err
			}
		}
	}
	for _, q := range queries {
		r := row{Name: q.name, Unit: seconds, Target: q.target}
		err := b.measure(&r, q, engines)
		b.record(r, err)
	}
	return b.ctx.Err()
}
