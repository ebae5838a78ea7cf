package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

var joinSuites = []*suite{
	{name: "h2o-join", title: "H2O joins of 10M rows, each result kept as a table", meanTarget: 1, target: 0.7, run: runH2OJoins},
	{name: "joins", title: "Joins on ranges, sparse keys and text, and subqueries", target: 1, run: runJoins},
}

var joinLimitSuite = &suite{name: "join-limit", title: "Two sides of 10M wide rows under --memory 200MB", target: 1, commands: true, run: runJoinLimit}

// runH2OJoins makes the benchmark's tables: three sizes of key, each also as text, of
// whose values nine in ten are on both sides.
func runH2OJoins(b *bench) error {
	sizes := []int{10, max(10, b.rows/1000), b.rows}
	shared := map[string]string{}
	for level, n := range sizes[:2] {
		shared[fmt.Sprint("id", level+4)] = fmt.Sprintf("SELECT 'id' || i FROM range(%d) t(i)", 2*n)
	}
	side := func(name string, levels, rows, stream int, measure string) table {
		var keys, texts []string
		t := table{name: name, rows: rows, sharedEnums: shared}
		for level, n := range sizes[:levels] {
			key := fmt.Sprintf("pick(i, %d, %d) - 1", stream+level, n)
			if n == rows {
				key = fmt.Sprintf("row_number() OVER (ORDER BY bits(i, %d)) - 1", stream+level)
			}
			if keys = append(keys, fmt.Sprintf("(%s)::INTEGER AS k%d", key, level)); level < 2 {
				t.enums = append(t.enums, fmt.Sprint("id", level+4))
			}
			id := fmt.Sprint("k", level)
			if name != "x" {
				id = fmt.Sprintf("(CASE WHEN k%[1]d %% 10 = 9 THEN %[2]d + k%[1]d // 10 ELSE k%[1]d END)", level, n)
			}
			texts = append(texts, fmt.Sprintf("%s AS id%d, 'id' || %[1]s AS id%[3]d", id, level+1, level+4))
		}
		t.sql = fmt.Sprintf("SELECT %s, round(unit(i, %d) * 100, 6) AS %s FROM (SELECT i, %s FROM range(%d) t(i)) ORDER BY i",
			strings.Join(texts, ", "), stream+3, measure, strings.Join(keys, ", "), rows)
		return t
	}
	join := func(name, how, right, key string, columns ...int) query {
		list := "x.id3, x.id1, x.id2, x.id4, x.id5, x.id6, v1, v2"
		for _, c := range columns {
			list += fmt.Sprintf(", %s.id%d AS right_id%[2]d", right, c)
		}
		return query{name: name, keys: 1, load: true, sql: fmt.Sprintf("SELECT %s FROM x %s %s ON x.%s = %[3]s.%[4]s", list, how, right, key)}
	}
	return b.race(
		[]table{side("x", 3, b.rows, 0, "v1"), side("small", 1, sizes[0], 4, "v2"), side("medium", 2, sizes[1], 8, "v2"), side("big", 3, b.rows, 12, "v2")},
		join("q1 small", "JOIN", "small", "id1", 4),
		join("q2 medium", "JOIN", "medium", "id2", 1, 4, 5),
		join("q3 medium, outer", "LEFT JOIN", "medium", "id2", 1, 4, 5),
		join("q4 medium, on text", "JOIN", "medium", "id5", 1, 2, 4),
		join("q5 big", "JOIN", "big", "id3", 1, 2, 4, 5, 6))
}

func runJoins(b *bench) error {
	users, bands := b.rows/10, b.rows/1000
	return b.race([]table{
		{name: "event", rows: b.rows, sql: fmt.Sprintf(`SELECT scatter(u) AS who, 'user ' || u AS login, pick(i, 1, %d) AS second, round(unit(i, 2) * 100, 2) AS amount
			FROM (SELECT i, pick(i, 0, %d) AS u FROM range(%d) t(i))`, 100*bands, users, b.rows)},
		{name: "person", rows: users, sql: fmt.Sprintf("SELECT scatter(i) AS who, 'user ' || i AS login, pick(i, 3, 100) AS town FROM range(%d) t(i)", users)},
		{name: "band", rows: bands, sql: fmt.Sprintf("SELECT (i * 100)::INTEGER AS lo, (i * 100 + pick(i, 4, 150))::INTEGER AS hi, pick(i, 5, 20) AS rate FROM range(%d) t(i)", bands)},
	},
		query{name: "BETWEEN", keys: 1, noPolars: true, sql: "SELECT rate, sum(amount) AS total FROM event JOIN band ON second BETWEEN lo AND hi GROUP BY rate"},
		query{name: "sparse key", keys: 1, sql: "SELECT town, sum(amount) AS total FROM event JOIN person USING (who) GROUP BY town"},
		query{name: "text key", keys: 1, sql: "SELECT town, sum(amount) AS total FROM event JOIN person USING (login) GROUP BY town"},
		query{name: "IN", sql: "SELECT sum(amount) AS total FROM event WHERE who IN (SELECT who FROM person WHERE town <= 10)"},
		query{name: "correlated mean", noPolars: true, sql: "SELECT count(*) AS n FROM event e WHERE amount > (SELECT avg(amount) + 0.0001 FROM event WHERE second = e.second)"})
}

func runJoinLimit(b *bench) error {
	side := func(name string, stream int) table {
		return table{name: name, rows: b.rows, sql: fmt.Sprintf(`SELECT scatter(pick(i, %[1]d, %[2]d)) AS k, unit(i, %[1]d + 1) AS v, pick(i, %[1]d + 2, 1000) AS n,
			md5(bits(i, %[1]d + 3)::VARCHAR) || ' and some more text' AS s FROM range(%[2]d) t(i)`, stream, b.rows)}
	}
	left, right := side("l", 0), side("r", 4)
	if err := b.generate(left, right); err != nil || b.prepareOnly {
		return err
	}
	const limit = 200e6
	files := strings.NewReplacer("LEFT", quote(b.path(left)), "RIGHT", quote(b.path(right)))
	path := filepath.Join(b.scratch, "answer.parquet")
	for _, q := range []query{
		{name: "join", sql: "SELECT l.*, r.v AS w, r.s AS t FROM LEFT l JOIN RIGHT r USING (k)"},
		{name: "IN", sql: "FROM LEFT WHERE s NOT IN (SELECT s FROM RIGHT) AND k IN (SELECT k FROM RIGHT)"},
		{name: "WITH", sql: "WITH w AS MATERIALIZED (FROM LEFT) SELECT min(s), sum(v) FROM w UNION ALL SELECT max(s), sum(n) FROM w"},
	} {
		if !b.wanted(q.name) {
			continue
		}
		limited, got, err := b.writeAnswer(path, "--memory", fmt.Sprint(limit/1e6, "MB"), files.Replace(q.sql))
		free, want, freeErr := b.writeAnswer(path, files.Replace(q.sql))
		if err = errors.Join(err, freeErr); err == nil && got != want {
			err = errLimitChanged
		}
		b.record(row{Name: q.name + ": peak", Unit: resident, Figures: []figure{one(sumacName, limited.peak), one("1.25x the limit", 1.25*limit)}}, err)
		b.record(row{Name: q.name + ": time", Unit: seconds, Target: 1.0 / 3, Figures: []figure{one(sumacName, limited.wall), one("no limit", free.wall)}}, err)
	}
	return nil
}
