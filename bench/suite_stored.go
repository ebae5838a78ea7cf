package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
)

var storedSuite = &suite{name: "stored", title: "Stored tables of 100M rows", commands: true, run: runStored}

const (
	storedLoad   = "load from Parquet"
	storedTotals = "sum, avg, stddev from a fresh process"
	storedLookup = "one key by index"
	storedScan   = "warm scan"
)

// storedRace is one table, in a Sumac folder and in a DuckDB file.
type storedRace struct {
	*bench
	table        table
	folder, file string
}

func runStored(b *bench) error {
	r := storedRace{b, narrowTable(10 * b.rows), filepath.Join(b.scratch, "tables"), filepath.Join(b.scratch, "tables.duckdb")}
	if !b.wanted(storedLoad, storedTotals, storedLookup, storedScan) {
		return nil
	}
	if err := b.generate(r.table); err != nil || b.prepareOnly {
		return err
	}
	err := r.load()
	if err == nil {
		err = errors.Join(r.totals(), r.warm())
	}
	return errors.Join(err, os.RemoveAll(r.folder), os.RemoveAll(r.file))
}

func (r storedRace) ours(sql string) (cost, error) { return r.sumacChild(nil, "--db", r.folder, sql) }

// theirs keeps the order of rows, as Sumac does.
func (r storedRace) theirs(options, sql string) (cost, error) {
	return r.duckChild(fmt.Sprintf("SET preserve_insertion_order = true; ATTACH %s AS stored %s; USE stored; %s", quote(r.file), options, sql))
}

// processes times whole processes, from start to exit.
func (r storedRace) processes(ours, theirs func() (cost, error)) ([]figure, error) {
	wall := func(label string, run func() (cost, error)) contender {
		return contender{label, func() (float64, error) {
			c, err := run()
			return c.wall, err
		}}
	}
	sides := []contender{wall(sumacName, ours)}
	if !r.sumacOnly {
		sides = append(sides, wall(duckName, theirs))
	}
	return r.alternate(sides...)
}

// load leaves both databases in place. Each load is durable when its process ends.
func (r storedRace) load() error {
	sql := "CREATE TABLE x AS FROM " + quote(r.path(r.table))
	figures, err := r.processes(func() (cost, error) {
		if err := os.RemoveAll(r.folder); err != nil {
			return cost{}, err
		}
		return r.ours(sql)
	}, func() (cost, error) {
		if err := os.RemoveAll(r.file); err != nil {
			return cost{}, err
		}
		return r.theirs("", sql+"; CHECKPOINT")
	})
	if err == nil && r.wanted(storedLoad) {
		r.record(row{Name: storedLoad, Unit: seconds, Target: 1, Figures: figures}, nil)
	}
	return err
}

func (r storedRace) totals() error {
	const sql = "SELECT sum(v3) AS s, avg(v3) AS a, stddev(v3) AS sd FROM x"
	if !r.wanted(storedTotals) {
		return nil
	}
	plan, err := r.ours("EXPLAIN ANALYZE " + sql)
	if err != nil {
		return err
	}
	if !strings.Contains(plan.output, "chunks read: 0 of") {
		return fmt.Errorf("the totals read rows:\n%s", plan.output)
	}
	ours, theirs := filepath.Join(r.scratch, "answer.parquet"), filepath.Join(r.scratch, "peer.parquet")
	copyTo := func(path string) string {
		return fmt.Sprintf("COPY (SELECT 1 AS k, * FROM (%s)) TO %s", sql, quote(path))
	}
	figures, err := r.processes(func() (cost, error) { return r.ours(sql) }, func() (cost, error) { return r.theirs("(READ_ONLY)", sql) })
	if err == nil && !r.sumacOnly {
		_, ourErr := r.ours(copyTo(ours))
		_, theirErr := r.theirs("(READ_ONLY)", copyTo(theirs))
		if err = errors.Join(ourErr, theirErr); err == nil {
			err = r.sameAnswer(ours, theirs)
		}
	}
	r.record(row{Name: storedTotals, Unit: seconds, Target: 10, Figures: figures}, err)
	return nil
}

// warm times queries within one process, with answers from zones off.
func (r storedRace) warm() error {
	if !r.wanted(storedLookup, storedScan) {
		return nil
	}
	db, err := sumac.Open(sumac.WithThreads(r.threads), sumac.WithFolder(r.folder))
	if err != nil {
		return err
	}
	stored := &sumacEngine{ctx: flow.WithTuning(r.ctx, flow.Tuning{NoMetadata: true}), db: db, threads: r.threads, answers: mem.NewBudget(0, "")}
	defer stored.close()
	if r.wanted(storedScan) {
		if err := stored.exec("CREATE TEMP TABLE held AS FROM x"); err != nil {
			return err
		}
		for _, q := range [][2]string{{"keyless", "SELECT sum(v3) FROM %s"}, {"100 groups", "SELECT id4, sum(v3) FROM %s GROUP BY id4"}} {
			r.pair(storedScan+", "+q[0], 1/1.2, stored, fmt.Sprintf(q[1], "x"), "in memory", stored, fmt.Sprintf(q[1], "held"))
		}
	}
	if r.wanted(storedLookup) {
		if err := stored.exec("CREATE INDEX by_id6 ON x (id6)"); err != nil {
			return err
		}
		const sql = "SELECT count(*), sum(v3) FROM x WHERE id6 = 4711"
		scan := *stored
		scan.ctx = flow.WithTuning(r.ctx, flow.Tuning{NoMetadata: true, NoIndex: true})
		r.pair(storedLookup, 20, stored, sql, "scan", &scan, sql)
	}
	return nil
}

// pair times two ways to one answer.
func (r storedRace) pair(name string, target float64, e *sumacEngine, sql, label string, other *sumacEngine, otherSQL string) {
	figures, err := r.alternate(
		contender{sumacName, func() (float64, error) { return e.run(query{sql: sql}) }},
		contender{label, func() (float64, error) { return other.run(query{sql: otherSQL}) }})
	got, gotErr := answerText(e.ctx, e.db, sql)
	want, wantErr := answerText(other.ctx, other.db, otherSQL)
	if err = errors.Join(err, gotErr, wantErr); err == nil && got != want {
		err = errors.New("the two ways gave different answers")
	}
	r.record(row{Name: name, Unit: seconds, Target: target, Figures: figures}, err)
}

func answerText(ctx context.Context, db *sumac.DB, sql string) (string, error) {
	rows, err := db.Query(ctx, sql)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var text strings.Builder
	err = rows.Write(&text, sumac.Output{Format: "csv"})
	return text.String(), err
}
