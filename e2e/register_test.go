package e2e

import (
	"database/sql"
	"errors"
	"math"
	"math/big"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sumac/sumac"
)

// Each Go type is tried as a slice, as a slice with Valid, and as a struct field.
func checkGoType[T any](t *testing.T, sqlType string, values []T, want ...string) {
	t.Helper()
	type row struct {
		Pad byte
		X   T
	}
	var structs []row
	for _, v := range values {
		structs = append(structs, row{X: v})
	}
	db := open(t)
	must(t, db.Register("a", sumac.Table{{Name: "x", Values: values}}))
	must(t, db.Register("b", structs))
	must(t, db.Register("c", sumac.Table{{Name: "x", Values: values, Valid: []bool{true, false}}}))
	wantLines(t, db, "SELECT x FROM a UNION ALL SELECT x FROM b UNION ALL SELECT x FROM c", slices.Concat(want, want, want[:1], []string{"NULL"})...)
	if got := query(t, db, "SELECT x FROM b").Columns()[0].Type.String(); got != sqlType {
		t.Errorf("%T became %s, want %s", values, got, sqlType)
	}
}

func TestRegisterTypes(t *testing.T) {
	noon := time.Date(2025, 3, 4, 13, 0, 0, 0, time.FixedZone("", 3600))
	checkGoType(t, "BOOLEAN", []bool{true, false}, "true", "false")
	checkGoType(t, "TINYINT", []int8{-128, 127}, "-128", "127")
	checkGoType(t, "SMALLINT", []int16{-32768, 1}, "-32768", "1")
	checkGoType(t, "INTEGER", []int32{-1, 1}, "-1", "1")
	checkGoType(t, "BIGINT", []int{math.MinInt64, 1}, "-9223372036854775808", "1")
	checkGoType(t, "SMALLINT", []uint8{255, 0}, "255", "0")
	checkGoType(t, "INTEGER", []uint16{65535, 0}, "65535", "0")
	checkGoType(t, "BIGINT", []uint32{math.MaxUint32, 0}, "4294967295", "0")
	checkGoType(t, "HUGEINT", []uint64{math.MaxUint64, 0}, "18446744073709551615", "0")
	checkGoType(t, "FLOAT", []float32{0.1, -2.5}, "0.1", "-2.5")
	checkGoType(t, "DOUBLE", []celsius{0.1, -2.5}, "0.1", "-2.5")
	checkGoType(t, "VARCHAR", []string{"é", ""}, "é", "''")
	checkGoType(t, "BLOB", [][]byte{{'a'}, nil}, "a", "NULL")
	checkGoType(t, "BIGINT", []*int{new(4), nil}, "4", "NULL")
	checkGoType(t, "VARCHAR", []sql.NullString{{String: "a", Valid: true}, {String: "b"}}, "a", "NULL")
	checkGoType(t, "HUGEINT", []*big.Int{big.NewInt(-3), nil}, "-3", "NULL")
	checkGoType(t, "DECIMAL(38,2)", []sumac.Decimal{decimal("0.25"), decimal("3")}, "0.25", "3.00")
	checkGoType(t, "TIMESTAMP", []time.Time{noon, {}}, "2025-03-04 12:00:00", "0001-01-01 00:00:00")
	checkGoType(t, "TIMESTAMP_NS", []time.Time{noon.Add(1), noon}, "2025-03-04 12:00:00.000000001", "2025-03-04 12:00:00")
	checkGoType(t, "INTERVAL", []time.Duration{time.Minute, 0}, "00:01:00", "00:00:00")
}

func TestRegisterDoesNotCopy(t *testing.T) {
	db, xs := open(t), []float64{1, 2}
	must(t, db.Register("T", sumac.Table{{Name: "x", Values: xs}}))
	xs[1] = 2.5
	wantLines(t, db, "SELECT x FROM t WHERE x > 1", "2.5")
	wantError(t, failure(t, db, "DELETE FROM t"), sumac.NameError, "registered")
	wantError(t, failure(t, db, "CREATE TABLE t AS SELECT 1"), sumac.NameError, "registered")
	must(t, db.Unregister("t"))
	run(t, db, "CREATE TABLE t AS SELECT 1")
	wantError(t, db.Register("t", sumac.Table{{Name: "x", Values: xs}}), sumac.NameError, "already")
}

func TestRegisterRefuses(t *testing.T) {
	db, one := open(t), []int{1}
	wantError(t, db.Register("t", one), sumac.TypeError, "[]int")
	wantError(t, db.Register("t", nil), sumac.TypeError)
	wantError(t, db.Register("t", sumac.Table{}), sumac.LimitError)
	wantError(t, db.Register("t", []struct{ M chan int }{}), sumac.TypeError, `"M"`)
	wantError(t, db.Register("t", sumac.Table{{Name: "a", Values: 1}}), sumac.TypeError, "not a slice")
	wantError(t, db.Register("t", sumac.Table{{Name: "a", Values: one}, {Name: "A", Values: one}}), sumac.NameError)
	wantError(t, db.Register("t", sumac.Table{{Name: "a", Values: one}, {Name: "b", Values: []int{}}}), sumac.ValueError, "length")
	wantError(t, db.Register("t", sumac.Table{{Name: "a", Values: one, Valid: []bool{}}}), sumac.ValueError, "length")

	for _, values := range []any{
		[]string{"a", "\xff"},
		[]string{"a", "\xc3", "\xa9"},
		[]time.Duration{0, 1},
		[]sumac.Decimal{decimal("0.5"), decimal(strings.Repeat("9", 38))},
	} {
		must(t, db.Register("t", sumac.Table{{Name: "a", Values: values}}))
		wantError(t, failure(t, db, "FROM t"), sumac.ValueError, `column "a", index`)
	}
}

// counting yields 0, 1, 2 … in batches of growing size that share one slice.
func counting(n int, then func() error) (sumac.Table, func(func(sumac.Table, error) bool)) {
	return sumac.Table{{Name: "x", Values: []int{}}}, func(yield func(sumac.Table, error) bool) {
		var xs []int
		for at, size := 0, 0; at < n; size = min(2*size+1, 20_000) {
			for xs = xs[:0]; len(xs) < size && at < n; at++ {
				xs = append(xs, at)
			}
			if !yield(sumac.Table{{Name: "x", Values: xs}}, nil) {
				return
			}
		}
		if then != nil {
			yield(sumac.Table{{Name: "x", Values: []string{}}}, then())
		}
	}
}

func TestRegisterStream(t *testing.T) {
	db := open(t, sumac.WithThreads(4))
	register := func(n int, then func() error) {
		like, batches := counting(n, then)
		must(t, db.RegisterStream("s", like, batches))
	}
	register(100_000, nil)
	wantLines(t, db, "SELECT count(*), sum(x), first(x), last(x) FROM s", "100000|4999950000|0|99999")
	wantError(t, failure(t, db, "FROM s"), sumac.UnsupportedError, "read already")

	register(math.MaxInt, nil)
	wantLines(t, db, "FROM s LIMIT 2 OFFSET 50000", "50000", "50001")

	broken := errors.New("broken")
	register(10, func() error { return broken })
	if err := failure(t, db, "FROM s"); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	register(10, func() error { return broken })
	wantLines(t, db, "FROM s LIMIT 1", "0")

	register(10, func() error { return nil })
	wantError(t, failure(t, db, "FROM s"), sumac.TypeError, "BIGINT", "VARCHAR")

	register(100_000, func() error { panic("boom") })
	wantError(t, failure(t, db, "FROM s"), sumac.InternalError, "boom")

	register(10, func() error { runtime.Goexit(); return nil })
	wantError(t, failure(t, db, "FROM s"), sumac.InternalError, "goroutine")
}

// Programs with a user interface, and init functions, run locked to a thread.
func TestRegisterStreamFromALockedThread(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	db := open(t, sumac.WithThreads(4))
	like, batches := counting(100_000, nil)
	must(t, db.RegisterStream("s", like, batches))
	wantLines(t, db, "FROM s LIMIT 1 OFFSET 99999", "99999")
}

func TestProgressCountsRowsThatComeFromNoFile(t *testing.T) {
	for _, from := range []string{"t", "range(100000)"} {
		started := make(chan struct{})
		start := sync.OnceFunc(func() { close(started) })
		db := open(t, sumac.WithProgress(func(fraction float64) {
			if fraction > 0 {
				start()
			}
		}))
		must(t, db.Register("t", sumac.Table{{Name: "x", Values: make([]int8, 100_000)}}))
		rows := query(t, db, "FROM "+from)
		rows.Next()
		select {
		case <-started:
		case <-time.After(time.Minute):
			t.Errorf("%s: no progress was reported", from)
		}
		rows.Close()
	}
}
