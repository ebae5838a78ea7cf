package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

var (
	peakSuite  = &suite{name: "peak", title: "Peak resident memory", target: 1, commands: true, run: runPeak}
	limitSuite = &suite{name: "limit", title: "50M groups under --memory 256MB, from Parquet to Parquet", target: 1, commands: true, run: runLimit}
)

func runPeak(b *bench) error {
	const csvAllowed = 200e6
	t := plainH2O.table(b.rows)
	once, err := b.csv(t, 1)
	if err != nil {
		return err
	}
	tenfold, err := b.csv(t, 10)
	if err != nil || b.prepareOnly {
		return err
	}
	if name := "load and q10"; b.wanted(name) {
		answer := "CREATE TEMP TABLE answer AS " + h2oQ10
		b.peakBesideDuck(name, "CREATE TABLE x AS FROM "+quote(b.path(t))+"; "+answer, duckLoad(t, b.path(t))+answer)
	}
	if name, sql := "CSV by id3", fileQuery("id3", quote(once)); b.wanted(name) {
		b.peakBesideDuck(name, sql, sql, one("allowed", csvAllowed))
	}

	const fromFile, fromPipe = "ten times the CSV", "the same from a pipe"
	if !b.wanted(fromFile, fromPipe) {
		return nil
	}
	small, err := b.sumacChild(nil, fileQuery("id1", quote(once)))
	if err != nil {
		return err
	}
	record := func(name string, c cost, err error) {
		// A tenth is about what the peaks of two like runs differ by.
		b.record(row{Name: name, Unit: resident, Target: 0.9, Figures: []figure{one(sumacName, c.peak), one("a tenth of the rows", small.peak)}}, err)
	}
	large, err := b.sumacChild(nil, fileQuery("id1", quote(tenfold)))
	record(fromFile, large, err)

	f, err := os.Open(tenfold)
	if err != nil {
		return err
	}
	// Hiding that the reader is a file makes the child's input a pipe.
	piped, err := b.sumacChild(struct{ io.Reader }{f}, fileQuery("id1", "stdin"))
	if err == nil && piped.output != large.output {
		err = errors.New("the pipe and the file gave different answers")
	}
	record(fromPipe, piped, err)
	return f.Close()
}

func (b *bench) peakBesideDuck(name, sumacSQL, duckSQL string, more ...figure) {
	c, err := b.sumacChild(nil, sumacSQL)
	figures := []figure{one(sumacName, c.peak)}
	if err == nil && !b.sumacOnly {
		c, err = b.duckChild(duckSQL)
		figures = append(figures, one(duckName, c.peak))
	}
	b.record(row{Name: name, Unit: resident, Figures: append(figures, more...)}, err)
}

func runLimit(b *bench) error {
	groups := 5 * b.rows
	t := table{
		name: "x", rows: groups / 5 * 6,
		sql: fmt.Sprintf(`SELECT scatter(CASE WHEN i < %[1]d THEN i ELSE pick(i, 0, %[1]d) - 1 END) AS k, round(unit(i, 1) * 100, 6) AS v,
			pick(i, 2, 1000) AS item, 'name ' || pick(i, 3, 1000000) AS s FROM range(%[2]d) t(i)`, groups, groups/5*6),
	}
	if err := b.generate(t); err != nil || b.prepareOnly {
		return err
	}
	grouped := func(calls string) string {
		return fmt.Sprintf("SELECT k, %s FROM %s GROUP BY k", calls, quote(b.path(t)))
	}
	if name := "sum, avg, stddev"; b.wanted(name) {
		b.underLimit(name, grouped("sum(v) AS s, avg(v) AS a, stddev(v) AS sd"))
	}
	for _, q := range []query{
		{name: "median", sql: "median(v) AS m"},
		{name: "count(DISTINCT)", sql: "count(DISTINCT item) AS n"},
		{name: "string min, max", sql: "min(s) AS lo, max(s) AS hi"},
		{name: "string_agg", sql: "string_agg(s, ',') AS names"},
	} {
		if b.wanted(q.name) {
			b.underCeiling(q.name, grouped(q.sql), fmt.Sprint(groups))
		}
	}
	return nil
}

const limitBytes, limitFlag = 256e6, "256MB"

func (b *bench) recordPeak(name string, c cost, err error) {
	b.record(row{Name: name + ": peak", Unit: resident, Figures: []figure{one(sumacName, c.peak), one("1.25x the limit", 1.25*limitBytes)}}, err)
}

// underCeiling runs sql under the memory limit alone, and wants a row for each group.
func (b *bench) underCeiling(name, sql, groups string) {
	path := filepath.Join(b.scratch, "answer.parquet")
	limited, err := b.sumacChild(nil, "--memory", limitFlag, "-o", path, sql)
	if err == nil {
		var counted cost
		counted, err = b.sumacChild(nil, "SELECT count(*) AS n FROM "+quote(path))
		if got := strings.TrimSpace(strings.TrimPrefix(counted.output, "n")); err == nil && got != groups {
			err = fmt.Errorf("the answer has %s rows, not %s", got, groups)
		}
	}
	b.recordPeak(name, limited, err)
}

// underLimit runs sql with and without the memory limit, wants the same bytes, and
// holds it to the time targets.
func (b *bench) underLimit(name, sql string) {
	path := filepath.Join(b.scratch, "answer.parquet")
	limited, got, err := b.writeAnswer(path, "--memory", limitFlag, sql)
	var free cost
	if err == nil {
		var want string
		if free, want, err = b.writeAnswer(path, sql); err == nil && got != want {
			err = errLimitChanged
		}
	}
	if b.recordPeak(name, limited, err); err != nil {
		return
	}
	ours := one(sumacName, limited.wall)
	b.record(row{Name: name + ": time", Unit: seconds, Target: 1.0 / 3, Figures: []figure{ours, one("no limit", free.wall)}}, nil)
	if b.sumacOnly {
		return
	}
	theirs := filepath.Join(b.scratch, "peer.parquet")
	duck, err := b.duckChild(fmt.Sprintf("SET memory_limit = %s; COPY (%s) TO %s", quote(limitFlag), sql, quote(theirs)))
	if err != nil && strings.Contains(err.Error(), "Out of Memory") {
		b.record(row{Name: name + ": DuckDB runs out of memory", Unit: seconds, Figures: []figure{ours}}, nil)
		return
	}
	if err == nil {
		err = b.sameAnswer(path, theirs)
	}
	b.record(row{Name: name + ": same limit", Unit: seconds, Figures: []figure{ours, one(duckName, duck.wall)}}, err)
}

var errLimitChanged = errors.New("the limit changed the bytes of the answer")

// writeAnswer runs the command into a file, and returns the file's checksum.
func (b *bench) writeAnswer(path string, args ...string) (c cost, sum string, err error) {
	if c, err = b.sumacChild(nil, append([]string{"-o", path}, args...)...); err == nil {
		sum, err = checksum(path)
	}
	return c, sum, err
}

// sameAnswer compares two files of one key column.
func (b *bench) sameAnswer(ours, theirs string) error {
	want, err := b.digestFile(ours, 1)
	if err != nil {
		return err
	}
	got, err := b.digestFile(theirs, 1)
	if err != nil {
		return err
	}
	return got.differs(want, usualTolerance)
}

func checksum(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	h := sha256.New()
	_, err = io.Copy(h, f)
	return string(h.Sum(nil)), errors.Join(err, f.Close())
}
