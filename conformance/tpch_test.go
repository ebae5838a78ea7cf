package conformance

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/flow"
)

// TestTPCH runs the queries as DuckDB's tpch extension has them, on the data of its generator.
func TestTPCH(t *testing.T) {
	t.Parallel()
	e, dir := open(t), t.TempDir()
	e.execDuck("CALL dbgen(sf = 0.02)")
	file := func(table string) string {
		return "'" + strings.ReplaceAll(filepath.Join(dir, table+".parquet"), "'", "''") + "'"
	}
	for _, table := range []string{"customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"} {
		e.execDuck("COPY " + table + " TO " + file(table))
		e.execSumac("CREATE TABLE " + table + " AS SELECT * FROM " + file(table))
	}
	check := func(number int, tuning flow.Tuning, tolerance float64) {
		var query string
		e.must(e.duck.QueryRow("SELECT query FROM tpch_queries() WHERE query_nr = ?", number).Scan(&query))
		want, err := e.queryDuck(query)
		e.must(err)
		got, err := e.querySumac(tuning, query)
		if err != nil || len(want) == 0 || len(got) != len(want) {
			t.Errorf("query %d with %+v: %d rows and error %v; DuckDB has %d rows", number, tuning, len(got), err, len(want))
			return
		}
		for r, row := range got {
			for c, v := range row {
				w := want[r][c]
				if _, ok := v.(float64); ok && w != nil {
					w = nearest(rat(w))
				}
				if !same(v, w, tolerance) {
					t.Errorf("query %d with %+v: row %d is %v, and DuckDB has %v", number, tuning, r, row, want[r])
					return
				}
			}
		}
	}
	settings := []flow.Tuning{{}, {MorselRows: 5000, Strategy: flow.Hash}, {BatchRows: 1000, MorselRows: 3000, Strategy: flow.Sort}}
	for _, number := range []int{1, 3, 5, 6, 10, 11, 12, 14, 15, 18} {
		for _, tuning := range settings {
			check(number, tuning, 1e-15) // the only floats are quotients of exact sums, which DuckDB rounds first
		}
	}

	// Query 15 compares a sum with the greatest of the same sums worked out again,
	// so it finds its row only if sums of doubles are repeatable. DuckDB keeps the decimals.
	e.execSumac(fmt.Sprintf(`CREATE OR REPLACE TABLE lineitem AS SELECT l_suppkey, l_shipdate,
		l_extendedprice::DOUBLE AS l_extendedprice, l_discount::DOUBLE AS l_discount FROM %s`, file("lineitem")))
	for range 5 {
		for _, tuning := range settings {
			check(15, tuning, 1e-15)
		}
	}
}
