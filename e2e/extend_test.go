package e2e

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"math/big"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/arrowio"
	"github.com/sumac/sumac/internal/flow"
)

func same[T any]() sumac.Function { return sumac.ScalarFunc(func(x T) (T, error) { return x, nil }) }

func sameInBatches[T any]() sumac.Function {
	return sumac.BatchFunc(func(xs, results []T) error {
		copy(results, xs)
		return nil
	})
}

// passes requires that values of a SQL type come back from Go as they went, whichever rows are selected.
func passes[T any](t *testing.T, db *sumac.DB, value, declared string) {
	t.Helper()
	must(t, db.RegisterFunction("by_row", same[T]().Returns(declared)))
	must(t, db.RegisterFunction("by_batch", sameInBatches[T]().Returns(declared)))
	must(t, db.RegisterFunction("or_null", same[*T]().Returns(declared)))
	must(t, db.RegisterFunction("or_invalid", sameInBatches[sql.Null[T]]().Returns(declared)))
	run(t, db, "CREATE OR REPLACE TABLE t AS SELECT i, CASE WHEN i % 7 > 0 THEN "+value+" END AS x FROM range(300) r(i)")
	for _, f := range []string{"by_row", "by_batch", "or_null", "or_invalid"} {
		for _, where := range []string{"true", "x IS NOT NULL", "i % 3 = 1"} {
			text := "SELECT %s FROM t WHERE " + strings.ReplaceAll(where, "%", "%%")
			got, want := lines(t, flow.WithTuning(t.Context(), flow.Tuning{BatchRows: 128}), db, fmt.Sprintf(text, f+"(x)")), lines(t, t.Context(), db, fmt.Sprintf(text, "x"))
			if !slices.Equal(got, want) {
				t.Errorf("%s of %s where %s: got %q, want %q", f, value, where, got[:3], want[:3])
			}
		}
	}
}

func TestEveryTypePassesThroughGo(t *testing.T) {
	type point struct {
		X    int
		Tags []string
	}
	db := open(t)
	passes[bool](t, db, "i % 2 = 0", "")
	passes[int8](t, db, "i % 200 - 100", "")
	passes[int32](t, db, "i % 50", "")
	passes[int](t, db, "i * -3000000000", "")
	passes[uint16](t, db, "i * 20", "")
	passes[uint64](t, db, "18446744073709551615 - i", "")
	passes[big.Int](t, db, "i::HUGEINT * 100000000000000000000", "")
	passes[float32](t, db, "(i / 8)::FLOAT", "")
	passes[float64](t, db, "i / 7", "")
	passes[sumac.Decimal](t, db, "(i * 0.01)::DECIMAL(30,2)", "DECIMAL(9,2)")
	passes[string](t, db, "repeat('é', i % 5)", "")
	passes[string](t, db, "md5(i::VARCHAR)::UUID", "UUID")
	passes[string](t, db, "to_json([i])", "JSON")
	passes[[]byte](t, db, "unhex(md5(i::VARCHAR))", "")
	passes[time.Time](t, db, "TIMESTAMP '1969-12-31' + to_seconds(i * 99.5)", "")
	passes[time.Time](t, db, "DATE '1969-01-01' + i::INT", "DATE")
	passes[time.Time](t, db, "TIMESTAMP_NS '2020-01-01 00:00:00.123456789'", "TIMESTAMP_NS")
	passes[time.Time](t, db, "to_timestamp(i)", "TIMESTAMPTZ")
	passes[sumac.Interval](t, db, "to_months(i) + to_seconds(i)", "")
	passes[[]*int](t, db, "[i, NULL]", "")
	passes[[]point](t, db, "[{X: i, Tags: ['a', i::VARCHAR]}]", "")
	passes[map[string]float64](t, db, "MAP {'a': i / 2}", "")
	passes[any](t, db, "i", "BIGINT")
}

func TestArgumentsAreChecked(t *testing.T) {
	db := open(t)
	must(t, db.RegisterFunction("Small", same[uint8]()))
	must(t, db.RegisterFunction("day", same[time.Time]()))
	must(t, db.RegisterFunction("label", sumac.ScalarFunc(func(a struct {
		Name *string
		N    int
		Unit sql.NullString
	}) (string, error) {
		return fmt.Sprint(a.Name != nil, a.N, a.Unit.Valid), nil
	})))
	wantLines(t, db, "SELECT SMALL(255), small(NULL), small('7'), day('2024-02-29'), try(small(i)) FROM range(-1, 1) r(i)",
		"255|NULL|7|2024-02-29 00:00:00|NULL", "255|NULL|7|2024-02-29 00:00:00|0")
	wantLines(t, db, "SELECT label(s, n, s), label(NULL, NULL, s) FROM (VALUES ('a', 1), (NULL, 2), ('b', NULL)) v(s, n)",
		"true 1 true|NULL", "false 2 false|NULL", "NULL|NULL")
	wantError(t, failure(t, db, "SELECT small(i) FROM range(250, 260) r(i)"), sumac.ValueError, "go.small(256)", "uint8")
	wantError(t, failure(t, db, "SELECT small(1.5)"), sumac.TypeError, "small does not take (DECIMAL(2,1)); it takes (x SMALLINT)")
	wantError(t, failure(t, db, "SELECT label('a')"), sumac.TypeError, "(name VARCHAR, n BIGINT, unit VARCHAR)")
	wantError(t, failure(t, db, "SELECT smal(1)"), sumac.NameError, `"small"`)
	wantLines(t, db, "SELECT kind, signature, result FROM sumac_functions() WHERE name = 'day'", "scalar|day(x TIMESTAMP)|TIMESTAMP")
	if !slices.Contains(db.Names().Functions, "label") {
		t.Error("Names lacks the function")
	}

	must(t, db.RegisterFunction("cents", same[sumac.Decimal]().Returns("decimal(4, 2)")))
	wantError(t, failure(t, db, "SELECT cents(1.234)"), sumac.ValueError, "1.234 does not fit DECIMAL(4,2) exactly")
	must(t, db.RegisterFunction("latin", sumac.ScalarFunc(func(struct{}) (string, error) { return "\xe9", nil })))
	wantError(t, failure(t, db, "SELECT latin()"), sumac.ValueError, "not UTF-8")

	for want, f := range map[string]sumac.Function{
		"declare that with Returns": same[sumac.Decimal](),
		"no SQL type holds":         same[chan int](),
		"Returns has 2":             same[int]().Returns("INT", "INT"),
		"is not a type":             same[int]().Returns("1 +"),
		"struct of slices":          sumac.BatchFunc(func(int, []int) error { return nil }),
		"no exported field":         sumac.ScalarFunc(func(struct{ _ int }) (int, error) { return 0, nil }),
		"only a scalar":             total().Volatile(),
	} {
		wantError(t, db.RegisterFunction("f", f), sumac.TypeError, want)
	}
	wantError(t, db.RegisterFunction("+", same[int]()), sumac.NameError)
	wantError(t, db.RegisterFunction("f", sumac.Function{}), sumac.ValueError)
}

var errOdd = errors.New("odd")

func TestAFailingFunctionFailsItsFirstRow(t *testing.T) {
	check := func(x int) (int, error) {
		if x > 5000 && x%1001 == 0 {
			return 0, errOdd
		}
		return 1000 / (x - 7), nil
	}
	db := open(t, sumac.WithThreads(4))
	for _, f := range []sumac.Function{sumac.ScalarFunc(check), sumac.BatchFunc(func(xs, results []int) (err error) {
		for i := 0; i < len(xs) && err == nil; i++ {
			results[i], err = check(xs[i])
		}
		return err
	})} {
		must(t, db.RegisterFunction("f", f))
		err := failure(t, db, "SELECT f(i) FROM range(8, 300000) r(i)")
		if wantError(t, err, sumac.ValueError, "go.f(5005): odd", "line 1:8"); !errors.Is(err, errOdd) {
			t.Errorf("%v has lost its cause", err)
		}
		wantError(t, failure(t, db, "SELECT sum(f(i)) FROM range(100) r(i)"), sumac.ValueError, "go.f(7): panic", "divide by zero", "extend_test.go")
		wantError(t, failure(t, db, "SELECT f(7)"), sumac.ValueError, "panic")
		wantLines(t, db, "SELECT list(i) FROM range(7100) r(i) WHERE try(f(i)) IS NULL", "[7, 5005, 6006, 7007]")
		wantLines(t, db, "SELECT f(i) FROM range(5, 9) r(i) LIMIT 2", "-500", "-1000")
		// The results for 6 to 8 may be worked out ahead, and no row has the one that panics.
		run(t, db, "CREATE OR REPLACE TABLE t AS SELECT 6 + i % 2 * 2 AS x FROM range(10001) r(i)")
		wantLines(t, db, "SELECT sum(f(x)), sum(CASE WHEN x = 7 THEN f(7) END) FROM t", "-1000|NULL")
	}
}

func TestAVolatileFunctionIsCalledForEachRow(t *testing.T) {
	db := open(t, sumac.WithThreads(4))
	var calls atomic.Int64
	must(t, db.RegisterFunction("ticket", sumac.ScalarFunc(func(struct{}) (int64, error) { return calls.Add(1), nil }).Volatile()))
	wantLines(t, db, "SELECT count(DISTINCT n), max(n) FROM (SELECT ticket() AS n FROM range(9000) r(i) WHERE i % 3 = 0)", "3000|3000")

	ctx, cancel := context.WithCancel(t.Context())
	calls.Store(0)
	must(t, db.RegisterFunction("slow", sumac.ScalarFunc(func(int) (int64, error) { cancel(); return calls.Add(1), nil })))
	if _, err := db.Exec(ctx, "SELECT slow(i) FROM range(2000) r(i)"); !errors.Is(err, context.Canceled) || calls.Load() > 500 {
		t.Errorf("%v after %d calls", err, calls.Load())
	}
}

func TestAFunctionCannotTouchATable(t *testing.T) {
	db := open(t)
	run(t, db, "CREATE TABLE t AS SELECT i * 1000000007 AS n, 'row ' || i AS s FROM range(5000) r(i)")
	var kept atomic.Pointer[string]
	must(t, db.RegisterFunction("vandal", sumac.BatchFunc(func(a struct {
		N []int64
		S []string
	}, _ []bool,
	) error {
		if clear(a.N); a.S[0] == "row 0" {
			kept.Store(new(a.S[1]))
		}
		return nil
	})))
	wantLines(t, db, "SELECT count(*) FROM t WHERE NOT vandal(n, s)", "5000")
	wantLines(t, db, "SELECT sum(n) // 1000000007 FROM t", strconv.Itoa(4999*5000/2))
	if must(t, db.Close()); *kept.Load() != "row 1" {
		t.Errorf("the string became %q", *kept.Load())
	}
}

// total is sum, for integers that do not overflow.
func total() sumac.Function {
	return sumac.AggregateFunc(
		func(sum *int, x int) error { *sum += x; return nil },
		func(sum, from *int) error { *sum += *from; return nil },
		func(sum *int) (int, error) { return *sum, nil })
}

type bag struct{ words []string }

func (b *bag) Size() int { return 16 * cap(b.words) }

// sorted is string_agg of its arguments with dots between, in order.
func sorted() sumac.Function {
	return sumac.AggregateFunc(
		func(b *bag, x struct {
			A    string
			B, C int
		},
		) error {
			b.words = append(b.words, fmt.Sprint(x.A, ".", x.B, ".", x.C))
			return nil
		},
		func(b, from *bag) error { b.words = append(b.words, from.words...); return nil },
		func(b *bag) (string, error) { slices.Sort(b.words); return strings.Join(b.words, ","), nil })
}

func TestAggregatesAgreeWithBuiltins(t *testing.T) {
	db := open(t, sumac.WithThreads(4))
	must(t, db.RegisterFunction("total", total()))
	must(t, db.RegisterFunction("sorted", sorted()))
	run(t, db, `CREATE TABLE t AS SELECT i, i % 13 AS k, i * 7919 % 1009 AS j, 'k' || i % 97 AS s, CASE WHEN i % 13 > 0 AND i % 5 > 0 THEN i % 31 END AS x FROM range(600) r(i);
		CREATE TABLE names AS SELECT k, 'n' || k % 3 AS name FROM range(15) r(k)`)
	for _, pair := range [][2]string{
		{"total(x)", "sum(x)"}, {"total(DISTINCT x)", "sum(DISTINCT x)"}, {"total(x) FILTER (i % 2 = 0)", "sum(x) FILTER (i % 2 = 0)"},
		{"sorted(s, x, k)", "string_agg(s || '.' || x || '.' || k, ',' ORDER BY s || '.' || x || '.' || k)"},
		{"sorted(DISTINCT s, x, 1)", "string_agg(DISTINCT s || '.' || x || '.1', ',' ORDER BY s || '.' || x || '.1')"},
	} {
		for _, text := range []string{
			"SELECT @ FROM t", "SELECT @ FROM t WHERE i < 0", "SELECT k, @ FROM t GROUP BY k", "SELECT j, s, @ FROM t GROUP BY j, s",
			"SELECT @ FROM t WHERE i < 30 GROUP BY CUBE (k, i % 2, i % 3, i % 4, s > 'k5', j > 5)",
			"SELECT name, @ FROM names LEFT JOIN t USING (k) GROUP BY name",
			"SELECT (SELECT @ FROM t WHERE t.k = names.k) FROM names",
			"SELECT @ OVER (PARTITION BY k) FROM t WHERE i < 150",
			"SELECT @ OVER (ORDER BY i ROWS BETWEEN 100 PRECEDING AND 3 FOLLOWING) FROM t WHERE i < 150",
			"SELECT @ OVER (ORDER BY k GROUPS 1 PRECEDING EXCLUDE TIES) FROM t WHERE i < 100",
		} {
			want := lines(t, t.Context(), db, strings.Replace(text, "@", pair[1], 1))
			for _, tuning := range []flow.Tuning{{}, {MorselRows: 128, Spill: true}} {
				if got := lines(t, flow.WithTuning(t.Context(), tuning), db, strings.Replace(text, "@", pair[0], 1)); !slices.Equal(got, want) {
					t.Errorf("%s with %s under %+v:\n got %.200s\nwant %.200s", text, pair[0], tuning, fmt.Sprint(got), fmt.Sprint(want))
				}
			}
		}
	}
	wantLines(t, db, "SELECT list_aggregate([1, NULL, 2], 'total')", "3")
	wantError(t, failure(t, db, "SELECT total(x ORDER BY i) FROM t"), sumac.UnsupportedError, "ORDER BY")
	wantError(t, failure(t, db, "SELECT total(s) FROM t"), sumac.TypeError, "total does not take (VARCHAR)")
	wantError(t, failure(t, db, "SELECT total(x, x) FROM t"), sumac.TypeError, "it takes (x BIGINT)")
}

func TestAggregatesKeepTheMemoryLimit(t *testing.T) {
	db := open(t, sumac.WithMemory(16<<20), sumac.WithThreads(2), sumac.WithTempDir(t.TempDir()))
	type counts [32]int64
	must(t, db.RegisterFunction("wide", sumac.AggregateFunc(
		func(c *counts, x int) error { c[x%32]++; return nil },
		func(c, from *counts) error {
			for i, n := range from {
				c[i] += n
			}
			return nil
		},
		func(c *counts) (int64, error) { return slices.Max(c[:]), nil })))
	// The states of all the groups would take 27 MB.
	wantLines(t, db, "SELECT count(*), sum(n) FROM (SELECT wide(i) AS n FROM range(200000) r(i) GROUP BY i % 100000)", "100000|200000")

	must(t, db.RegisterFunction("greedy", sumac.AggregateFunc(
		func(b *bag, _ int) error { b.words = append(b.words, make([]string, 1000)...); return nil },
		func(b, from *bag) error { b.words = append(b.words, from.words...); return nil },
		func(b *bag) (int, error) { return len(b.words), nil })))
	wantLines(t, db, "SELECT greedy(i) FROM range(10) r(i)", "10000")
	wantError(t, failure(t, db, "SELECT greedy(i) FROM range(1500) r(i)"), sumac.MemoryError)
}

func TestAFailingAggregateFailsItsStatement(t *testing.T) {
	db := open(t)
	for _, stage := range []string{"update", "merge", "finish"} {
		for _, panics := range []bool{false, true} {
			at := func(here string) error {
				if here == stage && panics {
					panic(errOdd)
				} else if here == stage {
					return errOdd
				}
				return nil
			}
			must(t, db.RegisterFunction("f", sumac.AggregateFunc(func(*int, int) error { return at("update") },
				func(_, _ *int) error { return at("merge") }, func(*int) (float64, error) { return 0, at("finish") })))
			err := failure(t, db, "SELECT f(i) OVER (ORDER BY i) FROM range(200) r(i)")
			if wantError(t, err, sumac.ValueError, "go.f: ", "odd"); errors.Is(err, errOdd) == panics {
				t.Errorf("%s: %v", stage, err)
			}
		}
	}
}

func TestFunctionsHideBuiltinsOnlyWhereTheyAreNamed(t *testing.T) {
	db := open(t)
	for _, name := range []string{"round", "trunc", "to_json", "avg", "rank", "unnest", "coalesce", "year"} {
		must(t, db.RegisterFunction(name, sumac.ScalarFunc(func(x int) (int, error) { return -x, nil })))
		wantLines(t, db, "SELECT "+name+"(i) FROM range(1, 3) r(i)", "-1", "-2")
	}
	for _, name := range []string{"count", "min", "max", "list", "median", "abs"} {
		must(t, db.RegisterFunction(name, total()))
		wantLines(t, db, "SELECT "+name+"(i) FROM range(5) r(i)", "10")
		wantLines(t, db, "SELECT "+name+"(i) OVER (ROWS 1 PRECEDING) FROM range(1, 4) r(i)", "1", "3", "5")
	}
	wantLines(t, db, "SELECT INTERVAL (2.5) DAY, json_group_array(i), list_min([1, 2]), mean(i) FROM range(3) r(i)", "2 days|[0,1,2]|1|1")
	wantLines(t, db, "SELECT min, max FROM (SUMMARIZE FROM range(5))", "0|4")
	wantLines(t, open(t), "SELECT round(5)", "5")
}

func TestFunctionsInDefinitions(t *testing.T) {
	dir := t.TempDir()
	db := open(t, sumac.WithFolder(dir), arrowio.WithArrow())
	run(t, db, "CREATE TABLE u (x INT); CREATE MATERIALIZED VIEW before AS SELECT sum(abs(x)) FROM u")
	states, err := db.Partial(t.Context(), "SELECT abs(count(*) - 5) FROM u")
	must(t, err)
	part := filepath.Join(t.TempDir(), "0.part")
	must(t, states.WriteFile(part))

	must(t, db.RegisterFunction("twice", sumac.ScalarFunc(func(x int) (int, error) { return 2 * x, nil })))
	must(t, db.RegisterFunction("abs", sumac.ScalarFunc(func(int) (int, error) { return 100, nil })))
	must(t, db.RegisterFunction("total", total()))
	run(t, db, `CREATE TABLE t (x INT CHECK (twice(abs(x)) < 10), y INT DEFAULT twice(abs(21))); CREATE VIEW v AS SELECT total(y) FROM t;
		INSERT INTO t (x) VALUES (4); INSERT INTO u VALUES (-3)`)
	wantLines(t, db, "FROM v, before", "42|3")
	wantError(t, failure(t, db, "INSERT INTO t (x) VALUES (5)"), sumac.ConstraintError)
	for name, text := range map[string]string{"total": "SELECT total(x) FROM t", "twice": "SELECT sum(twice(x)) FROM t"} {
		wantError(t, failure(t, db, "CREATE MATERIALIZED VIEW m AS "+text), sumac.UnsupportedError, "a materialized view cannot use "+name)
		_, err := db.Partial(t.Context(), text)
		wantError(t, err, sumac.UnsupportedError, "partial states cannot use "+name)
	}
	rows, err := db.Merge(t.Context(), part)
	must(t, err)
	if got, err := textLines(rows); err != nil || !slices.Equal(got, []string{"5"}) {
		t.Errorf("states that were made without the function merge to %q, %v", got, err)
	}
	must(t, db.Check(t.Context()))

	other := open(t, sumac.WithFolder(dir))
	wantLines(t, other, "FROM t, before", "4|42|3")
	wantError(t, failure(t, other, "INSERT INTO t VALUES (1, 1)"), sumac.NameError, `no function "twice"`)
	wantError(t, failure(t, other, "FROM v"), sumac.NameError, `no function "total"`)
}

func TestTableFunctions(t *testing.T) {
	type line struct {
		N     int
		Text  []byte
		Price sumac.Decimal
	}
	var running atomic.Int64
	db := open(t, sumac.WithThreads(4))
	must(t, db.RegisterFunction("lines", sumac.TableFunc(func(ctx context.Context, a struct {
		Count int
		Then  *string
	},
	) iter.Seq2[line, error] {
		return func(yield func(line, error) bool) {
			running.Add(1)
			defer running.Add(-1)
			var l line
			for ; l.N < a.Count; l.N++ {
				if l.Text = strconv.AppendInt(l.Text[:0], int64(l.N), 10); !yield(l, nil) {
					return
				}
			}
			switch {
			case a.Then == nil:
			case *a.Then == "fail":
				yield(l, errOdd)
			case *a.Then == "wait":
				<-ctx.Done()
			default:
				panic(*a.Then)
			}
		}
	}).Returns("", "VARCHAR", "DECIMAL(5,1)")))
	wantLines(t, db, "SELECT count(*), sum(n), bool_and(text = n::VARCHAR), max(price) FROM lines(20000)", "20000|199990000|true|0.0")
	wantLines(t, db, "SELECT a, ordinality FROM lines(count := (SELECT 2)) WITH ORDINALITY l(a)", "0|1", "1|2")
	wantLines(t, db, "SELECT n FROM lines(1000000000000) LIMIT 1", "0")
	wantLines(t, db, "SELECT n FROM lines(3, 'fail') LIMIT 2", "0", "1")
	wantLines(t, db, "FROM lines(NULL)")
	wantLines(t, db, "WITH RECURSIVE r(i) AS (SELECT 0 UNION SELECT n FROM r JOIN lines(3) ON n = i + 1) FROM r", "0", "1", "2")
	if err := failure(t, db, "FROM lines(3, 'fail')"); !errors.Is(err, errOdd) {
		t.Errorf("got %v", err)
	}
	wantError(t, failure(t, db, "FROM lines(3, 'boom')"), sumac.ValueError, "lines: panic: boom")
	wantError(t, failure(t, db, "FROM lines()"), sumac.TypeError, "needs a value for count")
	wantError(t, failure(t, db, "FROM lines(1, size := 2)"), sumac.TypeError, "(count BIGINT, then VARCHAR)")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := db.Exec(ctx, "FROM lines(1, 'wait')"); !errors.Is(err, context.DeadlineExceeded) || running.Load() != 0 {
		t.Errorf("got %v, with %d iterators running", err, running.Load())
	}

	must(t, db.RegisterFunction("range", sumac.TableFunc(func(context.Context, struct{}) iter.Seq2[string, error] {
		return func(yield func(string, error) bool) { yield("mine", nil) }
	})))
	wantLines(t, db, "SELECT range, range(2) FROM range()", "mine|[0, 1]")
}
