package main

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
)

var changesSuite = &suite{name: "changes", title: "Durable changes to stored tables, and views", commands: true, run: runChanges}

// durable is one engine's database on disk.
type durable struct {
	label string
	exec  func(sql string, args ...any) error
	count func(sql string) (string, error)
}

// changeRace is a Sumac folder and a DuckDB file. Both sync each commit.
type changeRace struct {
	*bench
	folder, file string
	db           *sumac.DB
	sides        []durable
}

func runChanges(b *bench) error {
	if b.prepareOnly {
		_, _, err := tpcH.prepare(b)
		return err
	}
	var errs []error
	for i, part := range []func(*changeRace) error{(*changeRace).inserts, (*changeRace).oneRow, (*changeRace).stored} {
		dir := filepath.Join(b.scratch, fmt.Sprint("changes", i))
		errs = append(errs, b.withDatabases(dir, part), os.RemoveAll(dir))
	}
	return errors.Join(errs...)
}

func (b *bench) withDatabases(dir string, run func(*changeRace) error) (err error) {
	r := &changeRace{bench: b, folder: filepath.Join(dir, "sumac"), file: filepath.Join(dir, "peer.duckdb")}
	if r.db, err = sumac.Open(sumac.WithThreads(b.threads), sumac.WithFolder(r.folder)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.db.Close()) }()
	r.sides = []durable{{sumacName, func(sql string, args ...any) error {
		_, err := r.db.Exec(b.ctx, sql, args...)
		return err
	}, func(sql string) (answer string, err error) {
		rows, err := r.db.Query(b.ctx, sql)
		if err != nil {
			return "", err
		}
		defer rows.Close()
		rows.Next()
		return answer, rows.Scan(&answer)
	}}}
	if b.sumacOnly {
		return run(r)
	}
	duck, err := sql.Open("duckdb", fmt.Sprintf("%s?threads=%d&autoinstall_known_extensions=false", r.file, b.threads))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, duck.Close()) }()
	duck.SetMaxIdleConns(mostWriters)
	var prepared sync.Map
	r.sides = append(r.sides, durable{duckName, func(text string, args ...any) (err error) {
		if len(args) == 0 {
			_, err = duck.ExecContext(b.ctx, text)
			return err
		}
		stmt, ok := prepared.Load(text)
		if !ok {
			if stmt, err = duck.PrepareContext(b.ctx, text); err != nil { //nolint:sqlclosecheck // closed with the database
				return err
			}
			prepared.Store(text, stmt)
		}
		_, err = stmt.(*sql.Stmt).ExecContext(b.ctx, args...)
		return err
	}, func(sql string) (answer string, err error) {
		return answer, duck.QueryRowContext(b.ctx, sql).Scan(&answer)
	}})
	return run(r)
}

func (r *changeRace) onEach(sql string) (err error) {
	for _, side := range r.sides {
		err = errors.Join(err, side.exec(sql))
	}
	return err
}

// race times work on each side, and then requires the same answer of a query.
func (r *changeRace) race(name string, target float64, check string, work func(d durable, round int) (float64, error)) {
	if !r.wanted(name) {
		return
	}
	var sides []contender
	for _, d := range r.sides {
		round := 0
		sides = append(sides, contender{d.label, func() (float64, error) { round++; return work(d, round) }})
	}
	figures, err := r.alternate(sides...)
	var first string
	for i, d := range r.sides {
		answer, failed := d.count(check)
		if err = errors.Join(err, failed); i == 0 {
			first = answer
		} else if err == nil && answer != first {
			err = fmt.Errorf("the tables differ: %s and %s", first, answer)
		}
	}
	r.record(row{Name: name, Unit: seconds, Target: target, Figures: figures}, err)
}

const mostWriters, insertsEach = 8, 1000

func (r *changeRace) inserts() error {
	for _, c := range []struct {
		writers int
		target  float64
	}{{1, 1.5}, {mostWriters, 3}} {
		table := fmt.Sprint("events", c.writers)
		if err := r.onEach("CREATE TABLE " + table + " (id BIGINT PRIMARY KEY, customer VARCHAR, units DOUBLE)"); err != nil {
			return err
		}
		name, check := fmt.Sprintf("%d inserts, %d at once", insertsEach, c.writers), "SELECT count(*) || ' ' || sum(id) FROM "+table
		r.race(name, c.target, check, func(d durable, round int) (float64, error) {
			return timed(func() error {
				var next atomic.Int64
				var wg sync.WaitGroup
				errs := make([]error, c.writers)
				for w := range errs {
					wg.Go(func() {
						for n := next.Add(1); n <= insertsEach && errs[w] == nil; n = next.Add(1) {
							errs[w] = d.exec("INSERT INTO "+table+" VALUES (?, ?, ?)", scattered(int64(round)*insertsEach+n), fmt.Sprint("customer ", n%50), float64(n)/7)
						}
					})
				}
				wg.Wait()
				return errors.Join(errs...)
			})
		})
	}
	return nil
}

// scattered maps distinct numbers to distinct keys in no order.
func scattered(n int64) int64 { return n * 2654435761 % (1 << 32) }

func (r *changeRace) oneRow() error {
	const changesEach = 100
	statements := [][2]string{
		{"update", "UPDATE t SET units = units + 1 WHERE id = ?"},
		{"upsert", "INSERT INTO t VALUES (?, 'customer 1', 2) ON CONFLICT DO UPDATE SET units = units + excluded.units"},
		{"delete", "DELETE FROM t WHERE id = ?"},
	}
	name := func(verb string) string { return fmt.Sprintf("%d times, %s a row by key", changesEach, verb) }
	const written, slowest = "bytes written for a row", "slowest commit in a merge"
	if !r.wanted(name("update"), name("upsert"), name("delete"), written, slowest) {
		return nil
	}
	err := r.onEach(fmt.Sprintf(`CREATE TABLE t (id BIGINT PRIMARY KEY, customer VARCHAR, units DOUBLE);
		INSERT INTO t SELECT i * 2654435761 %% 4294967296, 'customer ' || i %% 1000, i %% 977 FROM range(%d) r(i)`, r.rows))
	if err == nil && !r.sumacOnly {
		err = r.sides[1].exec("CHECKPOINT")
	}
	if err != nil {
		return err
	}
	before, ours := bytesWritten(), 0
	var most float64
	for k, s := range statements {
		r.race(name(s[0]), 0.5, "SELECT count(*) || ' ' || sum(units)::BIGINT FROM t", func(d durable, round int) (float64, error) {
			before = bytesWritten()
			elapsed, err := timed(func() (err error) {
				for i := 0; i < changesEach && err == nil; i++ {
					err = d.exec(s[1], scattered(int64((k*1000+round)*changesEach+i)*7919%int64(r.rows)))
				}
				return err
			})
			if d.label == sumacName {
				most, ours = max(most, float64(bytesWritten()-before)/changesEach), ours+1
			}
			return elapsed, err
		})
	}
	if ours > 0 && before > 0 {
		r.record(row{Name: written, Unit: resident, Target: 1, Figures: []figure{one(sumacName, most), one("limit", 1e6)}}, nil)
	}
	if r.wanted(slowest) {
		figures, err := r.duringMerge()
		r.record(row{Name: slowest, Unit: seconds, Target: 10, Figures: figures}, err)
	}
	return nil
}

var writtenLine = regexp.MustCompile(`wchar: (\d+)`)

// bytesWritten is what this process has written so far, or 0 if the system does not say.
func bytesWritten() int64 {
	text, _ := os.ReadFile("/proc/self/io")
	if m := writtenLine.FindSubmatch(text); m != nil {
		n, _ := strconv.ParseInt(string(m[1]), 10, 64)
		return n
	}
	return 0
}

// duringMerge deletes a third of t, and inserts rows until the rest has been written anew.
func (r *changeRace) duringMerge() ([]figure, error) {
	d, old := r.sides[0], largestFile(r.folder)
	if err := d.exec("DELETE FROM t WHERE id % 3 = 0"); err != nil {
		return nil, err
	}
	start, slowest := time.Now(), 0.0
	for id := int64(-1); ; id-- {
		if _, err := os.Stat(old); errors.Is(err, fs.ErrNotExist) {
			return []figure{one(sumacName, slowest), one("the merge", time.Since(start).Seconds())}, nil
		}
		if time.Since(start) > time.Minute {
			return nil, errors.New("the table was not merged")
		}
		elapsed, err := timed(func() error { return d.exec("INSERT INTO t VALUES (?, 'late', 1)", id) })
		if slowest = max(slowest, elapsed); err != nil {
			return nil, err
		}
	}
}

func eachFile(root string, fn func(path string, size int64)) {
	_ = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			fn(path, info.Size())
		}
		return nil // a file that has gone has no size
	})
}

func largestFile(dir string) (largest string) {
	most := int64(0)
	eachFile(dir, func(path string, size int64) {
		if size > most {
			largest, most = path, size
		}
	})
	return largest
}

func sizeOnDisk(root string) (total float64) {
	eachFile(root, func(_ string, size int64) { total += float64(size) })
	return total
}

func (r *changeRace) engine(db *sumac.DB, tuning flow.Tuning) *sumacEngine {
	return &sumacEngine{ctx: flow.WithTuning(r.ctx, tuning), db: db, threads: r.threads, answers: mem.NewBudget(0, "")}
}

// stored loads TPC-H, as DuckDB generates it, and measures its size, its speed and a view of it.
func (r *changeRace) stored() error {
	const size, view = "TPC-H on disk", "TPC-H q1 from a view"
	const packed, bare = "TPC-H's queries, packed", "TPC-H's queries, packed, with no room for plain copies"
	if !r.wanted(size, view, packed, bare) {
		return nil
	}
	tables, queries, err := tpcH.prepare(r.bench)
	if err != nil {
		return err
	}
	var load string
	for _, t := range tables {
		load += "CREATE TABLE " + t.name + " AS FROM " + quote(r.path(t)) + ";"
	}
	if err := r.sides[0].exec(load); err != nil {
		return err
	}
	if r.wanted(size) && !r.sumacOnly {
		err := r.sides[1].exec(load + "CHECKPOINT")
		r.record(row{Name: size, Unit: resident, Target: 1, Figures: []figure{one(sumacName, sizeOnDisk(r.folder)), one(duckName, sizeOnDisk(r.file))}}, err)
	}
	if r.wanted(packed, bare) {
		plain, err := openSumac(r.ctx, r.threads)
		if err != nil {
			return err
		}
		defer plain.close()
		tight, err := sumac.Open(sumac.WithThreads(r.threads), sumac.WithFolder(r.folder), sumac.WithReadOnly(), sumac.WithMemory(1<<30))
		if err != nil {
			return err
		}
		scans := flow.Tuning{NoMetadata: true}
		copyless := r.engine(tight, scans)
		defer copyless.close()
		if err := plain.exec(load); err != nil {
			return err
		}
		r.againstPlain(packed, r.engine(r.db, scans), plain, queries)
		r.againstPlain(bare, copyless, plain, queries)
	}
	if !r.wanted(view) {
		return nil
	}
	if err := r.sides[0].exec("CREATE MATERIALIZED VIEW q1 AS " + tpchQ1); err != nil {
		return err
	}
	storedRace{bench: r.bench}.pair(view, 20, r.engine(r.db, flow.Tuning{}), tpchQ1, "scan", r.engine(r.db, flow.Tuning{Without: "views"}), tpchQ1)
	return nil
}

// againstPlain times all the queries on packed tables and on tables in memory, which are not packed.
func (r *changeRace) againstPlain(name string, packed, plain *sumacEngine, queries []query) {
	if !r.wanted(name) {
		return
	}
	all := func(e *sumacEngine) func() (float64, error) {
		return func() (total float64, err error) {
			for i := 0; i < len(queries) && err == nil; i++ {
				var elapsed float64
				elapsed, err = e.run(queries[i])
				total += elapsed
			}
			return total, err
		}
	}
	figures, err := r.alternate(contender{sumacName, all(packed)}, contender{"plain", all(plain)})
	for _, q := range queries {
		got, gotErr := answerText(packed.ctx, packed.db, q.sql)
		want, wantErr := answerText(plain.ctx, plain.db, q.sql)
		if err = errors.Join(err, gotErr, wantErr); err == nil && got != want {
			err = fmt.Errorf("the answers to %s differ", q.name)
		}
	}
	r.record(row{Name: name, Unit: seconds, Target: 1 / 1.1, Figures: figures}, err)
}
