package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sumac/sumac"
)

var stress = flag.Duration("stress", 0, "keep TestConcurrentUse running for this long")

// leakCheck fails the test if it leaves goroutines or open files behind.
func leakCheck(t *testing.T) {
	count := func() (goroutines, files int) {
		open, _ := os.ReadDir("/proc/self/fd") // none, where there is no such folder
		return runtime.NumGoroutine(), len(open)
	}
	time.Sleep(time.Nanosecond) // the runtime opens its poller's files for the first timer
	goroutines, files := count()
	t.Cleanup(func() {
		// A goroutine that has been waited for may not have quite returned.
		for range 5000 {
			if g, f := count(); g <= goroutines && f <= files {
				return
			}
			time.Sleep(time.Millisecond)
		}
		g, f := count()
		t.Errorf("%d goroutines and %d files became %d and %d", goroutines, files, g, f)
	})
}

// endless queries would run for days, each in another phase.
var endless = []string{
	"FROM range(1000000000000000) WHERE range % 2 = 2 - range % 1",
	"FROM range(1000000000000000) OFFSET 999999999999999",
	"SELECT sum(range) FROM range(1000000000000000)",
	"SELECT range % 100000, avg(range) FROM range(1000000000000000) GROUP BY 1",
	"FROM range(1000000000000000) ORDER BY -range LIMIT 3",
	"SELECT count(*) FROM range(100000000) a FULL JOIN range(100000) b ON a.range + b.range < 0",
	"CREATE TABLE t AS FROM range(1000000000000000) WHERE range % 1000000 = 0",
}

func TestCancellation(t *testing.T) {
	leakCheck(t)
	db := open(t, sumac.WithThreads(3))
	for _, q := range endless {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		_, err := db.Exec(ctx, q)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || memoryUsed(db) != 0 {
			t.Errorf("%s: got %v, with %d bytes held", q, err, memoryUsed(db))
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	rows, err := db.Query(ctx, "FROM range(10)")
	must(t, err)
	if !rows.Next() {
		t.Fatal(rows.Err())
	}
	if cancel(); rows.Next() || !errors.Is(rows.Err(), context.Canceled) {
		t.Errorf("after cancelling, got %v", rows.Err())
	}
}

func TestCloseStopsEverything(t *testing.T) {
	leakCheck(t)
	reported := make(chan struct{})
	db := open(t, sumac.WithFolder(t.TempDir()), sumac.WithProgress(func(float64) {
		select {
		case reported <- struct{}{}:
		default:
		}
	}))
	run(t, db, "CREATE TABLE u AS SELECT range::VARCHAR AS s FROM range(100000)")
	unread, begun := query(t, db, "FROM u"), query(t, db, "FROM u")
	begun.Next()
	var wg sync.WaitGroup
	for _, q := range endless {
		wg.Go(func() {
			if err := failure(t, db, q); !errors.Is(err, sumac.ErrClosed) {
				t.Errorf("%s: got %v", q, err)
			}
		})
	}
	<-reported
	must(t, db.Close())
	if memoryUsed(db) != 0 {
		t.Errorf("%d bytes are still held", memoryUsed(db))
	}
	wg.Wait()
	var s string
	if err := begun.Scan(&s); err != nil || s != "0" {
		t.Errorf("the current row became %q, %v", s, err)
	}
	for _, rows := range []*sumac.Rows{unread, begun} {
		if rows.Next() || !errors.Is(rows.Err(), sumac.ErrClosed) {
			t.Errorf("got %v", rows.Err())
		}
	}
}

// Readers check answers that hold in every committed state: the writer only ever
// adds or deletes whole pairs of x and -x.
func TestConcurrentUse(t *testing.T) {
	leakCheck(t)
	db := open(t, sumac.WithThreads(16), sumac.WithFolder(t.TempDir()))
	run(t, db, `CREATE TABLE fixed AS SELECT range AS i, (range % 10)::VARCHAR AS k FROM range(20000);
		CREATE TEMP TABLE dim AS SELECT range::VARCHAR AS k, range % 2 AS odd FROM range(10)`)
	checks := []struct {
		query string
		want  []string
	}{
		{"SELECT coalesce(sum(x), 0)::BIGINT, count(*) % 2 FROM moving", []string{"0|0"}},
		{"SELECT odd, sum(i) FROM fixed JOIN dim USING (k) GROUP BY odd", []string{"0|99990000", "1|100000000"}},
		{"SELECT count(*) FROM (SELECT i, min(k) FROM fixed GROUP BY i)", []string{"20000"}},
		{"SELECT i FROM fixed ORDER BY k DESC LIMIT 2", []string{"9", "19"}},
		{"SELECT i FROM fixed WHERE i % 9000 = 0", []string{"0", "9000", "18000"}},
	}
	for _, c := range checks[1:] {
		wantLines(t, db, c.query, c.want...)
	}
	before := memoryUsed(db)
	run(t, db, "CREATE TABLE moving (x DOUBLE)")

	end := time.Now().Add(*stress)
	var answered atomic.Int64
	var wg sync.WaitGroup
	loop := func(seed uint64, step func(ctx context.Context, r *rand.Rand) error) {
		r := rand.New(rand.NewPCG(seed, 0))
		for i := 0; i < 12 || time.Now().Before(end); i++ {
			ctx, cancel := context.WithCancel(t.Context())
			timer := time.AfterFunc([]time.Duration{time.Hour, time.Duration(r.IntN(2_000_000))}[r.IntN(2)], cancel)
			if err := step(ctx, r); err != nil && !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
			timer.Stop()
			cancel()
		}
	}
	for g := range uint64(64) {
		wg.Go(func() {
			loop(g, func(ctx context.Context, r *rand.Rand) error {
				c := checks[r.IntN(len(checks))]
				rows, err := db.Query(ctx, c.query)
				if err != nil {
					return err
				}
				got, err := textLines(rows)
				if err == nil && !slices.Equal(got, c.want) {
					return fmt.Errorf("%s: got %q, want %q", c.query, got, c.want)
				} else if err == nil {
					answered.Add(1)
				}
				return err
			})
		})
	}
	loop(64, func(ctx context.Context, r *rand.Rand) error {
		_, err := db.Exec(ctx, `INSERT INTO moving SELECT (range - 499.5)::DOUBLE * $1 FROM range(1000);
			DELETE FROM moving WHERE abs(x) < $2`, r.Float64(), 500*r.Float64())
		return err
	})
	wg.Wait()
	run(t, db, "DROP TABLE moving")
	for i := 0; i < 5000 && memoryUsed(db) != before; i++ {
		time.Sleep(2 * time.Millisecond) // a merge of its parts may still be running
	}
	if after := memoryUsed(db); after != before || answered.Load() == 0 {
		t.Errorf("%d bytes held became %d, over %d answers", before, after, answered.Load())
	}
}

// A statement that waits for its reader has every worker in hand, and the reader
// waits for other statements.
func TestStatementsRunInsideAnothersLoop(t *testing.T) {
	leakCheck(t)
	db := open(t, sumac.WithThreads(2))
	outer := query(t, db, "FROM range(10000000)")
	for i := 0; i < 3 && outer.Next(); i++ {
		inner := query(t, db, "FROM range(10000000)")
		inner.Next()
		wantLines(t, db, "SELECT sum(range) FROM range(1000000)", "499999500000")
		inner.Close()
	}
	outer.Close()
}

// Many grouping sets are grouped by several workers at once, and each asks the optimiser how many groups to expect.
func TestWorkersShareEstimates(t *testing.T) {
	db := open(t, sumac.WithThreads(4))
	run(t, db, "CREATE TABLE t AS SELECT i / 2 AS a, i / 3 AS b, i / 5 AS c, i / 7 AS d, i / 9 AS e, i / 11 AS f FROM range(3) r(i)")
	rows := strings.Repeat("FROM t WHERE b >= 0 UNION ALL ", 100) + "FROM t"
	for range 20 {
		wantLines(t, db, "SELECT count(*) FROM (SELECT count(*) FROM ("+rows+") GROUP BY CUBE (a, b, c, d, e, f))", "190")
	}
}
