package e2e

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/vec"
)

const meterSchema = `CREATE TABLE events (id INTEGER PRIMARY KEY, who INTEGER, x DOUBLE CHECK (x <> 13));
	CREATE MATERIALIZED VIEW usage AS
	SELECT who, count(*), sum(x), min(x), max(x) FROM events WHERE id % 7 <> 0 OR id % 2 = 0 GROUP BY who;
	CREATE MATERIALIZED VIEW spread AS SELECT who % 2 AS odd, stddev(x), corr(x, id), bit_xor(id), count(x) FILTER (x > 0) FROM events GROUP BY 1`

type event struct {
	who int // 0 for NULL
	x   float64
}

type events map[int]event

// usage is the view of that name, in exact arithmetic.
func (e events) usage() (rows []string) {
	groups := map[int][]float64{}
	for id, row := range e {
		if id%7 != 0 || id%2 == 0 {
			groups[row.who] = append(groups[row.who], row.x)
		}
	}
	for _, who := range []int{1, 2, 3, 4, 5, 0} {
		values, sum := groups[who], new(big.Rat)
		for _, x := range values {
			sum.Add(sum, new(big.Rat).SetFloat64(x))
		}
		if total, _ := sum.Float64(); len(values) > 0 {
			rows = append(rows, fmt.Sprintf("%s|%d|%s|%s|%s", whoText(who), len(values),
				vec.DoubleOf(total), vec.DoubleOf(slices.Min(values)), vec.DoubleOf(slices.Max(values))))
		}
	}
	return rows
}

func whoText(who int) string { return strings.Replace(fmt.Sprint(who), "0", "NULL", 1) }

// change makes a random change to e, and returns it as SQL with the ids that it writes and
// whether it breaks a constraint.
func (e events) change(r *rand.Rand, serial *int) (sql string, ids []int, breaks bool) {
	*serial++
	id, row := r.IntN(60), event{r.IntN(6), math.Ldexp(float64(2**serial+1)*float64(1-2*r.IntN(2)), r.IntN(200)-100)}
	if r.IntN(40) == 0 {
		row.x = 13
	}
	_, taken := e[id]
	values, kind := fmt.Sprintf("(%d, %s, '%v'::DOUBLE)", id, whoText(row.who), row.x), r.IntN(6)
	if kind >= 3 {
		e[id] = row
		return [...]string{
			"INSERT INTO events VALUES " + values,
			"INSERT OR REPLACE INTO events VALUES " + values,
			"MERGE INTO events USING (VALUES " + values + ") v(id) USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
		}[kind-3], []int{id}, row.x == 13 || kind == 3 && taken
	}
	last := id + r.IntN(2)*r.IntN(8)
	for other := range e {
		if id <= other && other <= last {
			ids = append(ids, other)
		}
	}
	for _, other := range ids {
		if e[other] = row; kind == 0 {
			delete(e, other)
		}
	}
	if kind == 0 {
		return fmt.Sprintf("DELETE FROM events WHERE id BETWEEN %d AND %d", id, last), ids, false
	}
	return fmt.Sprintf("UPDATE events SET who = %s, x = '%v' WHERE id BETWEEN %d AND %d", whoText(row.who), row.x, id, last), ids, row.x == 13 && ids != nil
}

func kindOf(err error) sumac.ErrorKind {
	if e, ok := errors.AsType[*sumac.Error](err); ok {
		return e.Kind
	}
	return -1
}

// TestViewsFollowTransactions interleaves transactions, and holds a view to a model.
func TestViewsFollowTransactions(t *testing.T) {
	type client struct {
		conn       *sumac.Session
		base, sees events // nil outside a transaction
		written    []int
	}
	outcomes := map[sumac.ErrorKind]int{}
	for seed, s := range []setting{settings[0], settings[1], {name: "stored", threads: 2, stored: true}} {
		ctx, db := s.open(t)
		run(t, db, meterSchema)
		r, committed, serial := rand.New(rand.NewPCG(uint64(seed), 11)), events{}, 0
		clients := []*client{{conn: connect(t, db)}, {conn: connect(t, db)}, {conn: connect(t, db)}}
		for step := range 200 {
			c := clients[r.IntN(len(clients))]
			sql, want, after := "", sumac.ErrorKind(-1), maps.Clone(committed)
			switch {
			case c.sees == nil && r.IntN(2) == 0:
				sql, c.base, c.sees, c.written = "BEGIN", committed, maps.Clone(committed), nil
			case c.sees != nil && r.IntN(3) == 0:
				for _, id := range c.written {
					if row, ok := c.sees[id]; row != c.base[id] && committed[id] != c.base[id] {
						want = sumac.ConflictError
					} else if ok {
						after[id] = row
					} else if row != c.base[id] {
						delete(after, id)
					}
				}
				sql, c.sees = "COMMIT", nil
			default:
				var ids []int
				var breaks bool
				if c.sees == nil {
					sql, _, breaks = after.change(r, &serial)
				} else {
					sql, ids, breaks = c.sees.change(r, &serial)
				}
				if c.written = append(c.written, ids...); breaks {
					want = sumac.ConstraintError
				}
			}
			_, err := c.conn.Exec(ctx, sql)
			// A row that was deleted and inserted again is another row, which the model cannot tell.
			if got := kindOf(err); got != want && (sql != "COMMIT" || got != sumac.ConflictError) {
				t.Fatalf("%s, step %d: %s gives %v, want kind %d", s.name, step, sql, err, want)
			}
			if outcomes[kindOf(err)]++; err == nil {
				committed = after
			} else if c.sees != nil {
				_, err = c.conn.Exec(ctx, "ROLLBACK")
				c.sees = nil
				must(t, err)
			}
			sees := committed
			if c.sees != nil {
				sees = c.sees
			}
			rows, err := c.conn.Query(ctx, "FROM usage")
			must(t, err)
			var got []string
			for rows.Next() {
				var cells [5]*string
				must(t, rows.Scan(&cells[0], &cells[1], &cells[2], &cells[3], &cells[4]))
				if cells[0] == nil {
					cells[0] = new("NULL")
				}
				got = append(got, strings.Join([]string{*cells[0], *cells[1], *cells[2], *cells[3], *cells[4]}, "|"))
			}
			if must(t, rows.Err()); !slices.Equal(got, sees.usage()) {
				t.Fatalf("%s, step %d: after %s the view has\n%q, want\n%q", s.name, step, sql, got, sees.usage())
			}
		}
		scanning := flow.WithTuning(t.Context(), flow.Tuning{Without: "views"})
		if got, want := lines(t, ctx, db, "FROM spread"), lines(t, scanning, db, "FROM spread"); !slices.Equal(got, want) {
			t.Errorf("%s: the view has %q, and a scan gives %q", s.name, got, want)
		}
		if s.stored {
			must(t, db.Check(ctx))
		}
	}
	if outcomes[sumac.ConstraintError] == 0 || outcomes[sumac.ConflictError] == 0 || outcomes[sumac.ConflictError] > 30 {
		t.Errorf("errors by kind: %v", outcomes)
	}
}

func TestQueriesAreAnsweredFromViews(t *testing.T) {
	db := open(t)
	run(t, db, `CREATE TABLE sales AS SELECT DATE '2024-01-01' + (i % 700)::INTEGER AS day, i % 5 AS shop, i % 3 = 0 AS paid, i / 7 AS x, i AS n FROM range(5000) r(i);
		CREATE MATERIALIZED VIEW daily AS SELECT day, shop, sum(x), max(n), avg(n) FROM sales WHERE paid AND (n < 10 OR n > 20) GROUP BY ALL`)
	const where = " FROM sales WHERE (n < 10 OR n > 20) AND paid"
	scanning := flow.WithTuning(t.Context(), flow.Tuning{Without: "views"})
	for sql, answered := range map[string]bool{
		"FROM daily": true,
		"SELECT count(*), round(avg(n), 1)" + where:                                       true,
		"SELECT year(day), avg(x)" + where + " AND shop = 2 GROUP BY 1":                   true,
		"SELECT shop, sum(x)" + where + " GROUP BY ROLLUP (shop)":                         true,
		"SELECT max(s) FROM (SELECT sum(x) AS s" + where + " GROUP BY day)":               true,
		"SELECT * FROM daily JOIN (SELECT DISTINCT shop FROM sales) USING (shop) LIMIT 3": true,
		"SELECT sum(x) FROM sales WHERE paid":                                             false,
		"SELECT min(n)" + where:                                                           false,
		"SELECT sum(x)" + where + " AND n > 100":                                          false,
		"SELECT n % 2, sum(x)" + where + " GROUP BY 1":                                    false,
	} {
		plan := strings.Join(lines(t, t.Context(), db, "EXPLAIN "+sql), "\n")
		if strings.Contains(plan, "materialized view daily") != answered {
			t.Errorf("%s:\n%s", sql, plan)
		}
		if got, want := lines(t, t.Context(), db, sql), lines(t, scanning, db, sql); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, and a scan gives %q", sql, got, want)
		}
	}
	// Rounding a formula of aggregates asks for more of them, and for other arguments.
	for _, sql := range []string{
		"SELECT shop, round(avg(n) * 1.1, 2), sum(round(n * 1.5 / 7, 2)) FROM sales GROUP BY shop HAVING shop > 1",
		"SELECT round(k, 1), c FROM (SELECT shop / 4 AS k, count(*) AS c FROM sales GROUP BY k)",
		"SELECT DISTINCT shop, shop + 1, year(day) FROM sales",
	} {
		run(t, db, "CREATE OR REPLACE MATERIALIZED VIEW other AS "+sql+"; DELETE FROM sales WHERE n = (SELECT min(n) FROM sales)")
		plan := strings.Join(lines(t, t.Context(), db, "EXPLAIN FROM other"), "\n")
		if got, want := lines(t, t.Context(), db, "FROM other"), lines(t, scanning, db, sql); !slices.Equal(got, want) || !strings.Contains(plan, "materialized view") {
			t.Errorf("%s: got %q, and a scan gives %q:\n%s", sql, got, want, plan)
		}
	}
	// More groups lose their greatest row than are computed again one by one.
	run(t, db, "DELETE FROM sales WHERE n > 2500")
	if got, want := lines(t, t.Context(), db, "FROM daily"), lines(t, scanning, db, "FROM daily"); !slices.Equal(got, want) {
		t.Errorf("after a large delete: got %q, and a scan gives %q", got, want)
	}
}

// TestBackupDuringTransfers copies a folder whose every commit keeps one total.
func TestBackupDuringTransfers(t *testing.T) {
	db := open(t, sumac.WithFolder(t.TempDir()))
	run(t, db, `CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance INTEGER); INSERT INTO accounts SELECT i, 100 FROM range(2000) r(i);
		CREATE SEQUENCE numbers; CREATE TABLE journal (n BIGINT PRIMARY KEY DEFAULT nextval('numbers'), amount INTEGER);
		CREATE MATERIALIZED VIEW paid AS SELECT sum(amount) AS total FROM journal`)
	var wg sync.WaitGroup
	var done atomic.Bool
	for w := range 3 {
		wg.Go(func() {
			for i := 0; !done.Load(); i++ {
				_, err := db.Exec(t.Context(), `BEGIN; UPDATE accounts SET balance = balance - 150 WHERE id = ?;
					INSERT INTO journal (amount) SELECT 1 FROM range(150); COMMIT`, (w+i)%5)
				if err != nil && kindOf(err) != sumac.ConflictError {
					t.Error(err)
					return
				}
			}
		})
	}
	defer wg.Wait()
	defer done.Store(true)
	for range 8 {
		to := filepath.Join(t.TempDir(), "copy")
		must(t, db.Backup(t.Context(), to))
		copied := open(t, sumac.WithFolder(to))
		must(t, copied.Check(t.Context()))
		wantLines(t, copied, "SELECT sum(balance) + (SELECT coalesce(total, 0) FROM paid) FROM accounts", "200000")
	}
}

func TestTransactionOnADatabaseMustEndInItsCall(t *testing.T) {
	db := open(t)
	run(t, db, "CREATE TABLE t (n INTEGER UNIQUE)")
	wantError(t, failure(t, db, "INSERT INTO t VALUES (1); BEGIN"), sumac.TransactionError, "DB.Session")
	wantError(t, failure(t, db, "BEGIN; INSERT INTO t VALUES (2); INSERT INTO t VALUES (2); COMMIT"), sumac.ConstraintError)
	conn := connect(t, db)
	_, err := conn.Exec(t.Context(), "BEGIN; INSERT INTO t VALUES (3)")
	must(t, err)
	rows, err := conn.Query(t.Context(), "INSERT INTO t VALUES (4) RETURNING n")
	must(t, err)
	_, err = conn.Exec(t.Context(), "ROLLBACK")
	must(t, err)
	var n int
	if !rows.Next() || rows.Scan(&n) != nil || n != 4 {
		t.Errorf("rows that outlive their transaction give %d, %v", n, rows.Err())
	}
	rows.Close()
	wantLines(t, db, "SELECT count(*) FROM t", "0")
}

func TestVacuumErases(t *testing.T) {
	dir := t.TempDir()
	db := open(t, sumac.WithFolder(dir))
	run(t, db, `CREATE TABLE t AS FROM (VALUES (1, 'kept'), (2, 'private one')) v(id, s); INSERT INTO t VALUES (3, 'private two');
		CREATE MATERIALIZED VIEW v AS SELECT s, count(*) FROM t GROUP BY s; DELETE FROM t WHERE id > 1; VACUUM`)
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	must(t, err)
	for _, path := range files {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), "private") {
			t.Errorf("%s keeps a deleted value", path)
		}
	}
	wantLines(t, db, "FROM v", "kept|1")
}

// TestAppendingUnderALimit adds far more text than the limit, so that merges must stream.
func TestAppendingUnderALimit(t *testing.T) {
	dir := t.TempDir()
	db := open(t, sumac.WithFolder(dir), sumac.WithMemory(16<<20), sumac.WithThreads(16))
	run(t, db, "CREATE TABLE t (k VARCHAR PRIMARY KEY)")
	for i := range 10 {
		run(t, db, "INSERT INTO t SELECT md5(i::VARCHAR) FROM range(?, ?) r(i)", i*40_000, (i+1)*40_000)
	}
	wantError(t, failure(t, db, "INSERT INTO t VALUES (md5('7'))"), sumac.ConstraintError)
	must(t, db.Close())
	wantLines(t, open(t, sumac.WithFolder(dir)), "SELECT count(*), (SELECT mappings < 20 FROM sumac_memory()) FROM t", "400000|true")
}

func TestAnOrOfKeysUsesTheIndex(t *testing.T) {
	db := open(t)
	run(t, db, "CREATE TABLE t (a INTEGER, b VARCHAR, x INTEGER, PRIMARY KEY (a, b)); INSERT INTO t SELECT i % 100, 'b' || i // 100, i FROM range(20000) r(i)")
	const keys = "SELECT x FROM t WHERE a = 1 AND b = 'b7' OR a = 5 AND b = 'b9'"
	wantLines(t, db, keys, "701", "905")
	wantLines(t, db, "SELECT count(*) FROM t WHERE a = 1 OR a IN (2, 3) AND x < 100 OR b = 'b7'", "301")
	if plan := strings.Join(lines(t, t.Context(), db, "EXPLAIN ANALYZE "+keys), "\n"); !strings.Contains(plan, "rows found by index: 4\n") {
		t.Error(plan)
	}
}
