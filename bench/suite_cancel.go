package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sumac/sumac"
)

var cancelSuite = &suite{name: "cancel", title: "The longest wait for a cancelled statement", target: 1, commands: true, run: runCancel}

func runCancel(b *bench) error {
	const allowed = 0.1
	if b.prepareOnly {
		return nil
	}
	rows := fmt.Sprintf("(SELECT range * 2654435761 %% 1000000007 AS k, range %% 100003 / 7 AS v FROM range(%d))", b.rows)
	for _, c := range []struct {
		name, sql string
		memory    int64
	}{
		{name: "many groups", sql: "SELECT k, stddev(v) FROM $t GROUP BY k"},
		{name: "many groups, spilling", sql: "SELECT k, stddev(v) FROM $t GROUP BY k", memory: 64e6},
		{name: "one huge group", sql: "SELECT median(v), count(DISTINCT k) FROM $t"},
		{name: "ORDER BY", sql: "FROM $t ORDER BY k"},
		{name: "join", sql: "SELECT sum(a.v + b.v) FROM $t a JOIN $t b USING (k)"},
		{name: "window", sql: "SELECT max(s) FROM (SELECT sum(v) OVER (ORDER BY k) AS s FROM $t)"},
		{name: "load and index", sql: "CREATE OR REPLACE TABLE x AS FROM $t; CREATE INDEX by_k ON x (k)"},
	} {
		if !b.wanted(c.name) {
			continue
		}
		opts := []sumac.Option{sumac.WithThreads(b.threads)}
		if c.memory > 0 {
			opts = append(opts, sumac.WithMemory(c.memory))
		}
		db, err := sumac.Open(opts...)
		if err != nil {
			return err
		}
		wait, err := longestWait(b.ctx, db, strings.ReplaceAll(c.sql, "$t", rows))
		b.record(row{Name: c.name, Unit: seconds, Figures: []figure{one(sumacName, wait), one("allowed", allowed)}}, errors.Join(err, db.Close()))
	}
	return nil
}

// longestWait times sql, and then runs it with deadlines spread over that time,
// so that they fall in different phases. It returns the most that one was overrun.
func longestWait(ctx context.Context, db *sumac.DB, sql string) (longest float64, err error) {
	const deadlines = 8
	run := func(ctx context.Context) (float64, error) {
		return timed(func() error {
			_, err := db.Exec(ctx, sql)
			return err
		})
	}
	whole, err := run(ctx)
	if err != nil {
		return 0, err
	}
	for i := range deadlines {
		after := whole * (float64(i) + 0.5) / deadlines
		limited, cancel := context.WithTimeout(ctx, time.Duration(after*float64(time.Second)))
		took, err := run(limited)
		cancel()
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return 0, err
		}
		longest = max(longest, took-after)
	}
	return longest, nil
}
