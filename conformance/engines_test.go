package conformance

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/flow"
)

var (
	seed    = flag.Uint64("seed", 1, "seed of the random tables and queries")
	queries = flag.Int("queries", 150, "random queries of each sort")
)

// tunings are taken in turn; none may change an answer.
var tunings = []flow.Tuning{
	{},
	{BatchRows: 7, MorselRows: 21, Strategy: flow.Hash, Collide: true},
	{BatchRows: 70, MorselRows: 70, Strategy: flow.Sort},
	{MorselRows: 64, Spill: true},
	{BatchRows: 65, Strategy: flow.Direct},
}

// engines is a Sumac and a DuckDB database that hold the same tables.
type engines struct {
	t     *testing.T
	sumac *sumac.DB
	duck  *sql.DB
	runs  int
	// refused counts the queries for which both engines gave an error.
	refused int
}

func open(t *testing.T) *engines {
	ours, err := sumac.Open(sumac.WithThreads(3), sumac.WithTempDir(t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	theirs, err := sql.Open("duckdb", "?threads=1&autoinstall_known_extensions=false")
	if err != nil {
		t.Fatal(err)
	}
	theirs.SetMaxOpenConns(1)
	e := &engines{t: t, sumac: ours, duck: theirs}
	t.Cleanup(func() {
		e.must(ours.Close())
		e.must(theirs.Close())
	})
	e.execDuck("SET TimeZone = 'UTC'")
	return e
}

func (e *engines) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e *engines) execDuck(statement string) {
	e.t.Helper()
	_, err := e.duck.Exec(statement)
	e.must(err)
}

func (e *engines) execSumac(statement string) {
	e.t.Helper()
	_, err := e.sumac.Exec(context.Background(), statement)
	e.must(err)
}

func (e *engines) querySumac(tuning flow.Tuning, query string) (out [][]any, err error) {
	rows, err := e.sumac.Query(flow.WithTuning(context.Background(), tuning), query)
	if err != nil {
		return nil, err
	}
	for row, err := range rows.All() {
		if err != nil {
			return nil, err
		}
		out = append(out, normalised(row).([]any))
	}
	return out, nil
}

func (e *engines) queryDuck(query string) (out [][]any, err error) {
	rows, err := e.duck.Query(query)
	if err != nil {
		return nil, err
	}
	defer func() { e.must(rows.Close()) }()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	for rows.Next() {
		row, dest := make([]any, len(types)), make([]any, len(types))
		for i := range row {
			dest[i] = &row[i]
		}
		if err := rows.Scan(dest...); err != nil {
			return nil, err
		}
		for i, v := range row {
			if t, ok := v.(time.Time); ok && types[i].DatabaseTypeName() == "TIME" {
				row[i] = t.Sub(time.Time{})
			}
		}
		out = append(out, normalised(row).([]any))
	}
	return out, rows.Err()
}

// normalised gives the two drivers' values one form: exact numbers are *big.Rat, and floats float64.
func normalised(v any) any {
	switch v := v.(type) {
	case nil, bool, string:
		return v
	case []byte:
		return string(v)
	case *big.Int:
		return new(big.Rat).SetInt(v)
	case sumac.Decimal:
		return v.Rat()
	case duckdb.Decimal:
		return new(big.Rat).SetFrac(v.Value, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(v.Scale)), nil))
	case duckdb.Interval:
		return sumac.Interval{Months: v.Months, Days: v.Days, Micros: v.Micros}
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	case time.Duration:
		return v.String()
	}
	switch r := reflect.ValueOf(v); {
	case r.CanInt():
		return big.NewRat(r.Int(), 1)
	case r.CanUint():
		return new(big.Rat).SetUint64(r.Uint())
	case r.CanFloat():
		return r.Float()
	case r.Kind() == reflect.Slice:
		list := make([]any, r.Len())
		for i := range list {
			list[i] = normalised(r.Index(i).Interface())
		}
		return list
	}
	return v
}

// same reports whether two values are equal, floats to within a relative tolerance.
func same(a, b any, tolerance float64) bool {
	switch x := a.(type) {
	case *big.Rat:
		y, ok := b.(*big.Rat)
		return ok && x.Cmp(y) == 0
	case float64:
		y, ok := b.(float64)
		return ok && (x == y || math.IsNaN(x) && math.IsNaN(y) || math.Abs(x/y-1) <= tolerance)
	case []any:
		y, ok := b.([]any)
		return ok && slices.EqualFunc(x, y, func(a, b any) bool { return same(a, b, tolerance) })
	}
	return a == b
}

// text is SQL as each engine is given it.
type text struct{ sumac, duck string }

// both reads SQL in which ‹a¦b› stands for a in Sumac and b in DuckDB.
func both(source string) text {
	var sides [2]strings.Builder
	var open []int // the side that each enclosing choice is at
	for _, r := range source {
		switch r {
		case '‹':
			open = append(open, 0)
		case '¦':
			open[len(open)-1] = 1
		case '›':
			open = open[:len(open)-1]
		default:
			for side := range sides {
				if !slices.Contains(open, 1-side) {
					sides[side].WriteRune(r)
				}
			}
		}
	}
	return text{sides[0].String(), sides[1].String()}
}

// item is one column of a query.
type item struct {
	sql       string
	tolerance float64
	// If the engines disagree, truth decides, from the lists that DuckDB gives for the evidence.
	evidence []string
	truth    func(lists [][]any) any
}

func plain(columns ...string) (items []item) {
	for _, c := range columns {
		items = append(items, item{sql: c})
	}
	return items
}

// agree checks SELECT items rest, whose order must be defined, and reports whether the engines ran it.
func (e *engines) agree(items []item, rest string) bool {
	e.t.Helper()
	var columns []string
	evidence := ""
	for _, it := range items {
		columns = append(columns, it.sql)
		for _, list := range it.evidence {
			evidence += ", " + list
		}
	}
	query := both("SELECT " + strings.Join(columns, ", ") + "‹¦" + evidence + "› " + rest)
	tuning := tunings[e.runs%len(tunings)]
	e.runs++
	got, ourErr := e.querySumac(tuning, query.sumac)
	want, theirErr := e.queryDuck(query.duck)
	var problem string
	switch {
	case ourErr != nil && theirErr != nil:
		e.refused++
		return false
	case ourErr != nil || theirErr != nil:
		problem = fmt.Sprintf("Sumac's error: %v\nDuckDB's error: %v", ourErr, theirErr)
	default:
		problem = difference(items, got, want)
	}
	if problem != "" {
		e.t.Errorf("%s\nwith %+v\n%s", query.sumac, tuning, problem)
	}
	return true
}

func difference(items []item, got, want [][]any) string {
	if len(got) != len(want) {
		return fmt.Sprintf("%d rows, and DuckDB has %d", len(got), len(want))
	}
	for r, row := range got {
		evidence := want[r][len(items):]
		for c, it := range items {
			lists := make([][]any, len(it.evidence))
			for k := range lists {
				lists[k], _ = evidence[k].([]any)
			}
			evidence = evidence[len(lists):]
			switch {
			case same(row[c], want[r][c], it.tolerance):
			case it.truth == nil:
				return fmt.Sprintf("row %d %v: column %d is %#v, and DuckDB has %#v", r, row, c+1, show(row[c]), show(want[r][c]))
			case !same(row[c], it.truth(lists), 0):
				return fmt.Sprintf("row %d %v: column %d is %v, DuckDB has %v, and the truth is %v", r, row, c+1, row[c], want[r][c], it.truth(lists))
			}
		}
	}
	return ""
}

func show(v any) any {
	if r, ok := v.(*big.Rat); ok {
		digits, _ := r.FloatPrec()
		return "exactly " + r.FloatString(digits)
	}
	return v
}

// mostRan fails a test whose queries were so often refused that it shows little.
func (e *engines) mostRan() {
	e.t.Helper()
	e.t.Logf("%d queries, of which both engines refused %d", e.runs, e.refused)
	if e.refused*10 > e.runs {
		e.t.Error("too many queries were refused")
	}
}
