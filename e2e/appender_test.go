package e2e

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sumac/sumac"
)

func appender(t *testing.T, db *sumac.DB, table string, options *sumac.AppendOptions) *sumac.Appender {
	t.Helper()
	a, err := db.Appender(t.Context(), table, options)
	must(t, err)
	return a
}

func second(_ int64, err error) error { return err }

func TestAppendedValuesAreExactOrRefused(t *testing.T) {
	const refused = ""
	last := time.Date(1969, 3, 4, 23, 59, 59, 999_999_999, time.UTC)
	price, _ := sumac.ParseDecimal("12.500")
	db := open(t)
	for sqlType, cases := range map[string][][2]any{
		"BOOLEAN":              {{true, "true"}, {"false", "false"}, {1, refused}},
		"TINYINT":              {{-128, "-128"}, {128, refused}, {uint8(7), "7"}, {2.0, "2"}, {2.5, refused}, {"3", "3"}, {"3.5", refused}, {true, refused}},
		"BIGINT":               {{math.MinInt64, "-9223372036854775808"}, {uint64(1 << 63), refused}, {float64(1 << 62), "4611686018427387904"}, {&cents{5}, "5"}, {(*int)(nil), "NULL"}},
		"HUGEINT":              {{new(big.Int).Lsh(big.NewInt(1), 100), "1267650600228229401496703205376"}, {math.NaN(), refused}, {math.Inf(1), refused}},
		"FLOAT":                {{0.1, "0.1"}, {1e39, refused}, {3, "3"}},
		"DOUBLE":               {{int32(3), "3"}, {price, "12.5"}, {sql.NullFloat64{}, "NULL"}, {"x", refused}},
		"DECIMAL(5,2)":         {{price, "12.50"}, {0.1, "0.10"}, {float32(0.1), "0.10"}, {0.125, refused}, {999, "999.00"}, {1000, refused}, {"-0.5", "-0.50"}, {"0.001", refused}},
		"DECIMAL(38,20)":       {{0.1, "0.10000000000000000000"}, {math.MaxInt64, refused}},
		"VARCHAR":              {{"é", "é"}, {[]byte(`\x41`), `\x41`}, {"\xff", refused}, {5, refused}, {level(1), "high"}, {level(-1), refused}},
		"BLOB":                 {{"é", "é"}, {[2]byte{'a', 'b'}, "ab"}},
		"ENUM('a', 'b')":       {{"b", "b"}, {"c", refused}},
		"JSON":                 {{`{"a": 1}`, `{"a": 1}`}, {"{", refused}, {map[string]int{"a": 1}, `{"a":1}`}},
		"UUID":                 {{"00000000000000000000000000000001", "00000000-0000-0000-0000-000000000001"}, {[16]byte{0: 0xff}, "ff000000-0000-0000-0000-000000000000"}, {"1", refused}},
		"DATE":                 {{last.Truncate(24 * time.Hour), "1969-03-04"}, {last, refused}, {"2024-02-29", "2024-02-29"}},
		"TIME":                 {{90 * time.Minute, "01:30:00"}, {-time.Second, refused}, {last, refused}},
		"TIMESTAMP":            {{last, "1969-03-04 23:59:59.999999"}, {time.Time{}, "0001-01-01 00:00:00"}, {time.Unix(1<<60, 0), refused}},
		"TIMESTAMP_NS":         {{last, "1969-03-04 23:59:59.999999999"}, {time.Time{}, refused}},
		"INTERVAL":             {{time.Hour, "01:00:00"}, {time.Nanosecond, refused}},
		"DECIMAL(3,1)[]":       {{[]any{1, nil}, "[1.0, NULL]"}, {[]float64{0.25}, refused}, {[]int{}, "[]"}, {[]int(nil), "NULL"}},
		"STRUCT(a INT, b INT)": {{struct{ B int }{1}, "{'a': NULL, 'b': 1}"}, {struct{ C int }{1}, refused}},
		"MAP(INT, INT)":        {{map[string]int{"1": 2}, "{1=2}"}, {map[string]int{"1": 2, "01": 3}, refused}},
	} {
		run(t, db, "CREATE OR REPLACE TABLE t (n INT, x "+sqlType+")")
		a := appender(t, db, "T", nil)
		var want []string
		for i, c := range cases {
			_, byRow := a.Append(i, c[0])
			_, byColumn := a.AppendAll(sumac.Table{{Name: "X", Values: c[:1]}, {Name: "n", Values: []int{i}}})
			if c[1] != refused {
				must(t, errors.Join(byRow, byColumn))
				want = append(want, fmt.Sprint(i, "|", c[1]), fmt.Sprint(i, "|", c[1]))
			} else if byRow == nil || byColumn == nil || !strings.Contains(byRow.Error(), `column "x"`) {
				t.Errorf("%v for a %s: got %v and %v", c[0], sqlType, byRow, byColumn)
			}
		}
		must(t, a.Close())
		wantLines(t, db, "FROM t", want...)
	}
}

type panicky struct{}

func (panicky) Value() (driver.Value, error) { panic("no value") }

func TestARefusedCallAppendsNothing(t *testing.T) {
	type row struct {
		ID   int32
		Name *string `sumac:"label"`
		At   sql.NullTime
	}
	db := open(t)
	run(t, db, "CREATE SEQUENCE s; CREATE TABLE t (n INT DEFAULT nextval('s'), at TIMESTAMP, label VARCHAR, id SMALLINT)")
	a := appender(t, db, "t", &sumac.AppendOptions{Columns: []string{"label", "at", "id"}})
	wantError(t, second(a.AppendAll([]row{{1, nil, sql.NullTime{}}, {1 << 20, new("b"), sql.NullTime{}}})), sumac.ValueError, `column "id", index 1`)
	must(t, second(a.AppendAll([]row{{1, new("a"), sql.NullTime{Valid: true}}})))
	wantError(t, second(a.Append(nil, nil, "x")), sumac.ValueError, `column "id"`)
	wantError(t, second(a.Append(1)), sumac.TypeError, "number of values is 1")
	wantError(t, second(a.AppendAll([]struct{ ID int }{{1}})), sumac.NameError, `no values for the column "label"`)
	wantError(t, second(a.AppendAll([]struct{ N int }{{1}})), sumac.NameError, `"N" is not one of the columns`)
	halves := sumac.Table{{Name: "label", Values: []string{"é"[:1], "é"[1:]}}, {Name: "at", Values: make([]any, 2)}, {Name: "id", Values: make([]int, 2)}}
	wantError(t, second(a.AppendAll(halves)), sumac.ValueError, "index 0", "not UTF-8")
	wantError(t, second(a.AppendAll(nil)), sumac.TypeError)
	func() {
		defer func() { _ = recover() }()
		t.Error(a.Append(nil, nil, panicky{}))
	}()
	if n, err := a.AppendAll([]*row{{2, new("c"), sql.NullTime{Valid: true}}, nil}); n != 1 || err != nil {
		t.Errorf("got row %d, %v", n, err)
	}
	wantLines(t, db, "SELECT count(*) FROM t", "0")
	must(t, errors.Join(a.Close(), a.Close()))
	wantLines(t, db, "SELECT n, year(at), label, id FROM t", "1|1|a|1", "2|1|c|2", "3|NULL|NULL|NULL")
	if err := second(a.Append("a", nil, 1)); !errors.Is(err, sumac.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}

	run(t, db, "CREATE VIEW v AS FROM t")
	for table, options := range map[string]*sumac.AppendOptions{"nope.csv": nil, "v": nil, "t": {Columns: []string{"lable"}}, "T": {SkipDuplicates: true}} {
		_, err := db.Appender(t.Context(), table, options)
		wantError(t, err, sumac.NameError)
	}
}

func TestAnAppenderKeepsTheRowsBeforeABadOne(t *testing.T) {
	db := open(t)
	for _, bad := range []int{1, 99, 100, 777, 999} {
		run(t, db, "CREATE OR REPLACE TABLE t (id INT PRIMARY KEY)")
		a := appender(t, db, "t", &sumac.AppendOptions{BatchRows: 100})
		accepted, err := int64(0), error(nil)
		for i := 0; i < 1000 && err == nil; i++ {
			if _, err = a.Append(i % bad); err == nil {
				accepted++
			}
		}
		for _, err := range []error{a.Flush(t.Context()), second(a.Append(-1)), a.Close()} {
			lost, ok := errors.AsType[*sumac.AppendError](err)
			if wantError(t, err, sumac.ConstraintError); !ok || lost.From != int64(bad) || lost.To < accepted || lost.To > accepted+1 {
				t.Errorf("with row %d bad and %d accepted: %v", bad, accepted, err)
			}
		}
		wantLines(t, db, "SELECT count(*), max(id) FROM t", fmt.Sprint(bad, "|", bad-1))
	}
}

func TestFlushedRowsAreInTheFolder(t *testing.T) {
	const writers, each = 8, 200
	dir := t.TempDir()
	db, other := open(t, sumac.WithFolder(dir)), open(t, sumac.WithFolder(dir))
	run(t, db, "CREATE TABLE t (writer INT, n INT, PRIMARY KEY (writer, n)); CREATE MATERIALIZED VIEW v AS SELECT count(*), sum(n) FROM t")
	a := appender(t, db, "t", &sumac.AppendOptions{BatchRows: 150, SkipDuplicates: true})
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for n := 1; n <= each; n++ {
				err := errors.Join(second(a.Append(w, n)), second(a.AppendAll([]struct{ N, Writer int }{{n, w}, {1, w}})))
				if err == nil && n%50 == 0 {
					err = a.Flush(t.Context())
					if got := lines(t, t.Context(), other, "SELECT count(*) FROM t WHERE writer = ?", w); got[0] != strconv.Itoa(n) {
						t.Errorf("writer %d flushed %d rows, and %s are there", w, n, got[0])
					}
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	must(t, a.Close())
	wantLines(t, other, "FROM v", fmt.Sprint(writers*each, "|", writers*each*(each+1)/2))
}

func TestAnAppenderCommitsAfterItsDelay(t *testing.T) {
	db := open(t)
	run(t, db, "CREATE TABLE t (n INT)")
	a := appender(t, db, "t", &sumac.AppendOptions{MaxDelay: time.Millisecond})
	for n := range 2 {
		must(t, second(a.Append(n)))
		for start := time.Now(); len(lines(t, t.Context(), db, "FROM t")) <= n; time.Sleep(time.Millisecond) {
			if time.Since(start) > time.Minute {
				t.Fatal("the row never came")
			}
		}
	}
	must(t, a.Close())
}

func TestAnAppenderObeysItsSession(t *testing.T) {
	db := open(t)
	run(t, db, "CREATE TABLE t (s VARCHAR); CREATE TABLE secret (s VARCHAR)")
	session := func(options ...sumac.Option) *sumac.Session {
		s, err := db.Session(options...)
		must(t, err)
		t.Cleanup(func() { must(t, s.Close()) })
		return s
	}
	_, err := session(sumac.WithReadOnly()).Appender(t.Context(), "t", nil)
	wantError(t, err, sumac.AccessError)
	s := session(sumac.WithTables("t"), sumac.WithMemory(16<<20))
	if _, err := s.Appender(t.Context(), "secret", nil); err == nil {
		t.Error("a table out of sight took an appender")
	}

	a, err := s.Appender(t.Context(), "t", nil)
	must(t, err)
	wantError(t, second(a.AppendAll(sumac.Table{{Name: "s", Values: make([]string, 3<<20)}})), sumac.MemoryError)
	must(t, second(s.Exec(t.Context(), "BEGIN")))
	for range 3000 { // twice the limit in all
		must(t, second(a.Append(strings.Repeat("x", 11000))))
	}
	must(t, errors.Join(a.Flush(t.Context()), second(s.Exec(t.Context(), "ROLLBACK")), second(a.Append("late")), s.Close()))
	if err := a.Close(); !errors.Is(err, sumac.ErrClosed) || !strings.Contains(err.Error(), "rows 3000 to 3000") {
		t.Errorf("after the session's Close: %v", err)
	}
	wantLines(t, db, "SELECT count(*) FROM t", "3000")

	ctx, cancel := context.WithCancel(t.Context())
	a, err = db.Appender(ctx, "t", nil)
	must(t, errors.Join(err, second(a.Append("never"))))
	if cancel(); !errors.Is(a.Flush(ctx), context.Canceled) || !errors.Is(a.Close(), context.Canceled) {
		t.Error("a cancelled appender went on")
	}
}

func TestAFlushCanBeGivenUpWhileOthersWait(t *testing.T) {
	db, release := open(t), make(chan struct{})
	must(t, db.RegisterFunction("held", sumac.ScalarFunc(func(n int) (bool, error) {
		<-release
		return true, nil
	})))
	run(t, db, "CREATE TABLE t (n INT CHECK (held(n)))")
	a := appender(t, db, "t", &sumac.AppendOptions{BatchRows: 1})
	must(t, second(a.Append(1)))
	waiting, appended := make(chan struct{}), make(chan error)
	go func() { appended <- second(a.Append(signal(waiting))) }()
	<-waiting
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	unstick := time.AfterFunc(20*time.Second, func() { close(release) })
	if err := a.Flush(ctx); !unstick.Stop() {
		t.Errorf("it waited for the commit, and gave %v", err)
	} else if close(release); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	must(t, errors.Join(<-appended, a.Close()))
	wantLines(t, db, "FROM t", "1", "2")
}

// A signal is the number 2, and is closed when that is asked for.
type signal chan struct{}

func (s signal) Value() (driver.Value, error) {
	close(s)
	return int64(2), nil
}
