package main

import "fmt"

// h2oShape is a variant of the H2O db-benchmark's group-by data.
type h2oShape struct {
	k             int // values of each small key; the large keys have rows/k
	nulls, sorted bool
}

var plainH2O = h2oShape{k: 100}

var h2oSuites = []*suite{
	{name: "h2o", title: "H2O group-by, 10M rows in memory", meanTarget: 7, target: 4, run: plainH2O.run},
	{name: "h2o-go", title: "H2O group-by in plain Go, with no assembly", meanTarget: 3, target: 1, twins: true, run: plainH2O.run},
	{name: "h2o-nulls", title: "H2O group-by with 5% NULLs", meanTarget: 4, target: 1.5, run: h2oShape{k: 100, nulls: true}.run},
	{name: "h2o-sorted", title: "H2O group-by with sorted rows", meanTarget: 4, target: 1.5, run: h2oShape{k: 100, sorted: true}.run},
	{name: "h2o-k10", title: "H2O group-by with K=10 (up to 1M values a key)", meanTarget: 4, target: 1.5, run: h2oShape{k: 10}.run},
	{name: "h2o-k2", title: "H2O group-by with K=2 (up to 5M values a key)", meanTarget: 5, target: 1.5, run: h2oShape{k: 2}.run},
}

const h2oQ10 = "SELECT id1, id2, id3, id4, id5, id6, sum(v3) AS v3, count(*) AS n FROM x GROUP BY id1, id2, id3, id4, id5, id6"

var h2oQueries = []query{
	{name: "q1", keys: 1, sql: "SELECT id1, sum(v1) AS v1 FROM x GROUP BY id1"},
	{name: "q2", keys: 2, sql: "SELECT id1, id2, sum(v1) AS v1 FROM x GROUP BY id1, id2"},
	{name: "q3", keys: 1, sql: "SELECT id3, sum(v1) AS v1, avg(v3) AS v3 FROM x GROUP BY id3"},
	{name: "q4", keys: 1, sql: "SELECT id4, avg(v1) AS v1, avg(v2) AS v2, avg(v3) AS v3 FROM x GROUP BY id4"},
	{name: "q5", keys: 1, sql: "SELECT id6, sum(v1) AS v1, sum(v2) AS v2, sum(v3) AS v3 FROM x GROUP BY id6"},
	{name: "q6", keys: 2, sql: "SELECT id4, id5, median(v3) AS middle, stddev(v3) AS sd FROM x GROUP BY id4, id5"},
	{name: "q7", keys: 1, sql: "SELECT id3, max(v1) - min(v2) AS span FROM x GROUP BY id3"},
	{name: "q8", keys: 1, sql: "SELECT id6, unnest(max(v3, 2)) AS v3 FROM x WHERE v3 IS NOT NULL GROUP BY id6", polars: "top_two"},
	{name: "q9", keys: 2, sql: "SELECT id2, id4, pow(corr(v1, v2), 2) AS r2 FROM x GROUP BY id2, id4", polars: "r_squared"},
	{name: "q10", keys: 6, sql: h2oQ10},
}

func (s h2oShape) run(b *bench) error { return b.race([]table{s.table(b.rows)}, h2oQueries...) }

// table makes NULL, as the benchmark does, 5% of each key's values and 5% of
// each measure's rows.
func (s h2oShape) table(rows int) table {
	many := max(1, rows/s.k)
	key := func(stream, n int) string {
		if s.nulls {
			return fmt.Sprintf("CASE WHEN pick(i, %[1]d, %[2]d) %% 20 > 0 THEN pick(i, %[1]d, %[2]d) END", stream, n)
		}
		return fmt.Sprintf("pick(i, %d, %d)", stream, n)
	}
	measure := func(stream int, value string) string {
		if s.nulls {
			return fmt.Sprintf("CASE WHEN pick(i, %d, 20) > 1 THEN %s END", stream, value)
		}
		return value
	}
	sql := fmt.Sprintf(`SELECT printf('id%%03d', %s) AS id1, printf('id%%03d', %s) AS id2, printf('id%%010d', %s) AS id3,
		%s AS id4, %s AS id5, %s AS id6, %s AS v1, %s AS v2, %s AS v3 FROM range(%d) t(i)`,
		key(0, s.k), key(1, s.k), key(2, many), key(3, s.k), key(4, s.k), key(5, many),
		measure(9, "pick(i, 6, 5)"), measure(10, "pick(i, 7, 15)"), measure(11, "round(unit(i, 8) * 100, 6)"), rows)
	if s.sorted {
		sql += " ORDER BY ALL"
	}
	return table{
		name: "x", rows: rows, sql: sql, enums: []string{"id1", "id2", "id3"},
		widths: map[string]int{"id1": 1, "id2": 1, "id3": widthOf(many), "id4": 1, "id5": 1, "id6": widthOf(many), "v1": 1, "v2": 1, "v3": 8},
	}
}
