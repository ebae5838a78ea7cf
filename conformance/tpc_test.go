package conformance

import (
	"flag"
	"fmt"
	"math"
	"math/big"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/opt"
)

var scale = flag.Float64("scale", 0.02, "scale of the TPC data")

// generate has one of DuckDB's generators make its tables, and gives them to Sumac as well.
func (e *engines) generate(generator string) {
	e.execDuck(fmt.Sprintf("CALL %s(sf = %g)", generator, *scale))
	tables, err := e.queryDuck("SHOW TABLES")
	e.must(err)
	dir := e.t.TempDir()
	for _, row := range tables {
		table := row[0].(string)
		file := "'" + strings.ReplaceAll(filepath.Join(dir, table+".parquet"), "'", "''") + "'"
		e.execDuck("COPY " + table + " TO " + file)
		e.execSumac("CREATE TABLE " + table + " AS FROM " + file)
	}
}

// suite runs the queries that a table function of DuckDB lists. Each must give DuckDB's rows,
// and then the very same values in the same order under two other tunings.
func (e *engines) suite(function string, count int) (queries []string) {
	rows, err := e.queryDuck("SELECT query FROM " + function + "() ORDER BY query_nr")
	if e.must(err); len(rows) != count {
		e.t.Fatalf("%s lists %d queries", function, len(rows))
	}
	passes, answered := opt.Passes(), 0
	for i, row := range rows {
		query := row[0].(string)
		queries = append(queries, query)
		want, err := e.queryDuck(query)
		e.must(err)
		got, err := e.querySumac(flow.Tuning{}, query)
		if problem := otherRows(got, want); err != nil || problem != "" {
			e.t.Errorf("query %d: error %v; %s", i+1, err, problem)
			continue
		}
		answered += min(1, len(got))
		for _, tuning := range []flow.Tuning{
			{BatchRows: 1000, MorselRows: 3000, Strategy: flow.Sort, Without: passes[2+i%(len(passes)-2)]},
			{MorselRows: 5000, Strategy: flow.Hash, Spill: true},
		} {
			again, err := e.querySumac(tuning, query)
			if err != nil || !slices.EqualFunc(got, again, func(a, b []any) bool { return same(a, b, 0) }) {
				e.t.Errorf("query %d with %+v: error %v; %s", i+1, tuning, err, otherRows(again, got))
			}
		}
	}
	if e.t.Logf("%d of %d answers have rows", answered, count); 3*answered < 2*count {
		e.t.Error("too few to show much")
	}
	return queries
}

// otherRows compares two answers, in order or, since DuckDB leaves that of ties open, as bags.
// The only floats are functions of exact sums, which DuckDB rounds first.
func otherRows(got, want [][]any) string {
	if len(got) != len(want) {
		return fmt.Sprintf("%d rows against %d", len(got), len(want))
	}
	alike := func(a, b any) bool {
		if x, y, ok := asFloats(a, b); ok {
			return same(x, y, 1e-12)
		}
		return same(a, b, 0)
	}
	rest := slices.Clone(want)
	for r, row := range got {
		at := slices.IndexFunc(rest, func(other []any) bool {
			return slices.EqualFunc(row, other, func(a, b any) bool { return alike(a, b) || roundsTie(row, a, b) })
		})
		if at < 0 {
			return fmt.Sprintf("row %d is %v against %v", r, row, want[r])
		}
		rest = slices.Delete(rest, at, at+1)
	}
	return ""
}

// asFloats converts two numbers of which either is a float.
func asFloats(a, b any) (x, y float64, ok bool) {
	x, aFloat := a.(float64)
	y, bFloat := b.(float64)
	if p, exact := a.(*big.Rat); exact && bFloat {
		return nearest(p).(float64), y, true
	}
	if q, exact := b.(*big.Rat); exact && aFloat {
		return x, nearest(q).(float64), true
	}
	return x, y, aFloat && bFloat
}

// roundsTie reports whether ours and theirs are the two sides of a tie in the quotient of two of
// a row's exact values, and ours is the one that rational arithmetic rounds to.
func roundsTie(row []any, ours, theirs any) bool {
	x, y, ok := asFloats(ours, theirs)
	if !ok || math.Abs(math.Abs(x-y)-0.01) > 1e-9 {
		return false
	}
	for _, a := range row {
		for _, b := range row {
			p, _ := a.(*big.Rat)
			if q, _ := b.(*big.Rat); p != nil && q != nil && q.Sign() != 0 && mul(quo(p, q), whole(200)).IsInt() && nearest(rat(cents(quo(p, q)))) == x {
				return true
			}
		}
	}
	return false
}

func TestTPCH(t *testing.T) {
	t.Parallel()
	e := open(t)
	e.generate("dbgen")
	query := e.suite("tpch_queries", 22)[14]

	// Query 15 compares a sum with the greatest of the same sums worked out again,
	// so it finds its row only if sums of doubles are repeatable. DuckDB keeps the decimals.
	e.execSumac(`CREATE OR REPLACE TABLE lineitem AS SELECT l_suppkey, l_shipdate,
		l_extendedprice::DOUBLE AS l_extendedprice, l_discount::DOUBLE AS l_discount FROM lineitem`)
	want, err := e.queryDuck(query)
	e.must(err)
	for _, tuning := range []flow.Tuning{{}, {MorselRows: 5000, Strategy: flow.Hash, Without: "share"}, {MorselRows: 3000, Strategy: flow.Sort, Without: "share"}} {
		got, err := e.querySumac(tuning, query)
		if problem := otherRows(got, want); err != nil || problem != "" || len(got) == 0 {
			t.Errorf("with %+v: error %v; %s", tuning, err, problem)
		}
	}
}

func TestTPCDS(t *testing.T) {
	t.Parallel()
	e := open(t)
	e.generate("dsdgen")
	e.suite("tpcds_queries", 99)
}
