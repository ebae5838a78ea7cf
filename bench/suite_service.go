package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/sumac/sumac"
	sumacdriver "github.com/sumac/sumac/driver"
)

var serviceSuite = &suite{name: "service", title: "Sumac inside a Go service", commands: true, run: runService}

// A service is both engines as a Go program uses them.
type service struct {
	*bench
	db     *sumac.DB
	labels []string
	pools  []*sql.DB // Sumac's, and unless it is left out, DuckDB's
}

func runService(b *bench) error {
	if b.prepareOnly {
		return nil
	}
	dir := filepath.Join(b.scratch, "service")
	return errors.Join(
		b.withService("", func(s *service) error { return s.appends("in memory") }),
		b.withService(dir, func(s *service) error { return s.appends("on disk") }), os.RemoveAll(dir),
		b.withService("", (*service).queries), b.withService("", (*service).functions))
}

// withService keeps the tables in dir, or if that is empty, in memory.
func (b *bench) withService(dir string, run func(*service) error) (err error) {
	s, folder, file := &service{bench: b, labels: []string{sumacName, duckName}}, "", ""
	if dir != "" {
		folder, file = filepath.Join(dir, "sumac"), filepath.Join(dir, "peer.duckdb")
	}
	if s.db, err = sumac.Open(sumac.WithThreads(b.threads), sumac.WithFolder(folder)); err != nil {
		return err
	}
	s.pools = []*sql.DB{sql.OpenDB(sumacdriver.NewConnector(s.db))}
	defer func() {
		for _, pool := range s.pools {
			err = errors.Join(err, pool.Close())
		}
		err = errors.Join(err, s.db.Close())
	}()
	if !b.sumacOnly {
		duck, err := sql.Open("duckdb", fmt.Sprintf("%s?threads=%d&autoinstall_known_extensions=false", file, b.threads))
		if err != nil {
			return err
		}
		s.pools = append(s.pools, duck)
	}
	return run(s)
}

// compare times the sides, and then requires that they have left the same answer.
func (s *service) compare(name string, target float64, labels []string, work func(side int) (seconds float64, answer string, err error)) {
	if !s.wanted(name) {
		return
	}
	sides, answers := make([]contender, len(labels)), make([]string, len(labels))
	for i, label := range labels {
		sides[i] = contender{label, func() (elapsed float64, err error) {
			elapsed, answers[i], err = work(i)
			return elapsed, err
		}}
	}
	if s.profile != "" {
		stop, err := startProfile(filepath.Join(s.profile, "service-"+notWord.ReplaceAllString(name, "-")+".prof"))
		if sides = sides[:1]; err != nil {
			s.record(row{Name: name}, err)
			return
		}
		defer stop()
	}
	figures, err := s.alternate(sides...)
	if err == nil && len(slices.Compact(answers[:len(sides)])) > 1 {
		err = fmt.Errorf("the answers differ: %q", answers)
	}
	s.record(row{Name: name, Unit: seconds, Target: target, Figures: figures}, err)
}

func (s *service) engines() []string { return s.labels[:len(s.pools)] }

func (s *service) ask(side int, query string) (answer string, err error) {
	return answer, s.pools[side].QueryRowContext(s.ctx, query).Scan(&answer)
}

type meterEvent struct {
	ID     int64
	Tenant string
	Stamp  time.Time
	Units  float64
}

func (s *service) appends(where string) error {
	const slice = 10_000 // rows to a call of AppendAll
	events := make([]meterEvent, s.rows/5)
	var columns struct {
		ids     []int64
		tenants []string
		stamps  []time.Time
		units   []float64
	}
	for i := range events {
		e := meterEvent{int64(i), fmt.Sprint("tenant ", scattered(int64(i))%1000), time.UnixMilli(1.7e12 + 10*int64(i)).UTC(), float64(scattered(int64(i))%100_003) / 8}
		events[i], columns.ids, columns.tenants = e, append(columns.ids, e.ID), append(columns.tenants, e.Tenant)
		columns.stamps, columns.units = append(columns.stamps, e.Stamp), append(columns.units, e.Units)
	}
	byRow := func(a *sumac.Appender, lo, hi int) (err error) {
		for i := lo; i < hi && err == nil; i++ {
			e := &events[i]
			_, err = a.Append(e.ID, e.Tenant, e.Stamp, e.Units)
		}
		return err
	}
	for _, way := range []struct {
		name, key string
		add       func(a *sumac.Appender, lo, hi int) error
	}{
		{"rows", "", byRow},
		{"rows with a key", "PRIMARY KEY", byRow},
		{"structs", "", func(a *sumac.Appender, lo, hi int) error {
			_, err := a.AppendAll(events[lo:hi])
			return err
		}},
		{"columns", "", func(a *sumac.Appender, lo, hi int) error {
			_, err := a.AppendAll(sumac.Table{
				{Name: "id", Values: columns.ids[lo:hi]}, {Name: "tenant", Values: columns.tenants[lo:hi]},
				{Name: "stamp", Values: columns.stamps[lo:hi]}, {Name: "units", Values: columns.units[lo:hi]},
			})
			return err
		}},
	} {
		s.compare("append "+way.name+", "+where, 2, s.engines(), func(side int) (elapsed float64, answer string, err error) {
			if _, err := s.pools[side].ExecContext(s.ctx, "CREATE TABLE t (id BIGINT "+way.key+", tenant VARCHAR, stamp TIMESTAMP, units DOUBLE)"); err != nil {
				return 0, "", err
			}
			elapsed, err = timed(func() error {
				if side > 0 {
					return s.duckAppend(events)
				}
				a, err := s.db.Appender(s.ctx, "t", nil)
				if err != nil {
					return err
				}
				for lo := 0; lo < len(events) && err == nil; lo += slice {
					err = way.add(a, lo, min(lo+slice, len(events)))
				}
				return errors.Join(err, a.Close())
			})
			answer, unread := s.ask(side, "SELECT concat_ws(' ', sum(id), count(DISTINCT tenant), max(stamp), sum(units * 8)::BIGINT) FROM t")
			_, undropped := s.pools[side].ExecContext(s.ctx, "DROP TABLE t")
			return elapsed, answer, errors.Join(err, unread, undropped)
		})
	}
	return nil
}

// duckAppend goes by rows, which is the only way that its appender has.
func (s *service) duckAppend(events []meterEvent) error {
	conn, err := s.pools[1].Conn(s.ctx)
	if err != nil {
		return err
	}
	return errors.Join(conn.Raw(func(raw any) error {
		a, err := duckdb.NewAppenderFromConn(raw.(driver.Conn), "", "t")
		if err != nil {
			return err
		}
		for i := 0; i < len(events) && err == nil; i++ {
			e := &events[i]
			err = a.AppendRow(e.ID, e.Tenant, e.Stamp, e.Units)
		}
		return errors.Join(err, a.Close())
	}), conn.Close())
}

const (
	lookups     = 2000
	smallRows   = 500
	lookupQuery = "SELECT tenant, units FROM t WHERE id = ?"
	smallQuery  = "SELECT count(*), sum(units) FROM t WHERE n BETWEEN $1 AND $2"
	hugeQuery   = "SELECT count(*) FROM (SELECT a.id % 1000003, b.i FROM t a, range(40) b(i) GROUP BY ALL HAVING sum(a.units) > 0)"
)

func (s *service) queries() error {
	rows := int64(s.rows / 10)
	for _, pool := range s.pools {
		if _, err := pool.ExecContext(s.ctx, fmt.Sprintf(`CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT, tenant VARCHAR, units DOUBLE);
			INSERT INTO t SELECT i * 2654435761 %% 4294967296, i, 'tenant ' || i %% 1000, i %% 977 FROM range(%d) r(i)`, rows)); err != nil {
			return err
		}
	}
	s.compare(fmt.Sprintf("%d prepared lookups", lookups), 5, s.engines(), func(side int) (float64, string, error) {
		stmt, err := s.pools[side].PrepareContext(s.ctx, lookupQuery)
		if err != nil {
			return 0, "", err
		}
		var tenant string
		var units, total float64
		elapsed, err := timed(func() (err error) {
			for i := int64(0); i < lookups && err == nil; i++ {
				err = stmt.QueryRow(scattered(i*7919%rows)).Scan(&tenant, &units)
				total += units + float64(len(tenant))
			}
			return err
		})
		return elapsed, fmt.Sprint(total), errors.Join(err, stmt.Close())
	})
	for _, share := range []struct {
		name    string
		threads int
	}{{"all threads but one", max(1, s.threads-1)}, {"all threads", s.threads}} {
		s.compare("p99 beside a huge query on "+share.name, 1/5.0, []string{sumacName, "idle"}, func(side int) (float64, string, error) {
			p99, err := s.tail(rows, share.threads, side == 0)
			return p99, "", err
		})
	}
	return nil
}

// tail returns the 99th percentile of the times of one tenant's small queries, which come a
// millisecond apart. Each is timed from when it was due, so that a wait for a core counts.
// If busy is set, another tenant runs a huge query all the while.
func (s *service) tail(rows int64, threads int, busy bool) (p99 float64, err error) {
	const queries, patience = 1000, 3 * time.Second
	small, err := s.db.Session()
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, small.Close()) }()
	if busy {
		huge, failed := s.db.Session(sumac.WithThreads(threads))
		if failed != nil {
			return 0, failed
		}
		ctx, cancel := context.WithCancel(s.ctx)
		ended := make(chan error)
		go func() {
			var err error
			for err == nil {
				_, err = huge.Exec(ctx, hugeQuery)
			}
			ended <- err
		}()
		defer func() {
			cancel()
			if failed := <-ended; !errors.Is(failed, context.Canceled) {
				err = errors.Join(err, failed)
			}
			err = errors.Join(err, huge.Close())
		}()
	}
	var times []float64
	for start := time.Now(); len(times) < queries && time.Since(start) < patience; {
		due := time.Now().Add(time.Millisecond)
		time.Sleep(time.Until(due))
		first := int64(len(times)) * 7919 % (rows - smallRows)
		result, err := small.Query(s.ctx, smallQuery, first, first+smallRows-1)
		if err != nil {
			return 0, err
		}
		for values, err := range result.All() {
			if err != nil {
				return 0, err
			} else if values[0] != int64(smallRows) {
				return 0, fmt.Errorf("a small query counted %v rows", values[0])
			}
		}
		times = append(times, time.Since(due).Seconds())
	}
	slices.Sort(times)
	return times[len(times)*99/100], nil
}

func (s *service) functions() error {
	var errs []error
	for name, f := range map[string]sumac.Function{
		"go_sqrt": sumac.BatchFunc(func(xs, results []float64) error {
			for i, x := range xs {
				results[i] = math.Sqrt(x)
			}
			return nil
		}),
		"go_xor": sumac.BatchFunc(func(args struct{ A, B []int64 }, results []int64) error {
			for i := range results {
				results[i] = args.A[i] ^ args.B[i]
			}
			return nil
		}),
		"go_instr": sumac.BatchFunc(func(texts []string, results []int64) error {
			for i, text := range texts {
				results[i] = int64(strings.Index(text, "7") + 1)
			}
			return nil
		}),
		"go_rtrim": sumac.BatchFunc(func(texts, results []string) error {
			for i, text := range texts {
				results[i] = strings.TrimRight(text, "0")
			}
			return nil
		}),
		"row_sqrt": sumac.ScalarFunc(func(x float64) (float64, error) { return math.Sqrt(x), nil }),
	} {
		errs = append(errs, s.db.RegisterFunction(name, f))
	}
	// No value repeats, so that no side can work from a dictionary.
	_, err := s.db.Exec(s.ctx, "CREATE TABLE t AS SELECT i * 2654435761 % 4294967296 AS a, i * 1000003 AS b, a / 7 AS x, 'order ' || a AS s FROM range(?) r(i)", s.rows)
	if err := errors.Join(append(errs, err)...); err != nil {
		return err
	}
	for _, c := range []struct {
		name   string
		calls  [2]string
		target float64
	}{
		{"batch function of a float", [2]string{"go_sqrt(x)", "sqrt(x)"}, 0.5},
		{"batch function of two integers", [2]string{"go_xor(a, b)", "xor(a, b)"}, 0.5},
		{"batch function of text", [2]string{"go_instr(s)", "instr(s, '7')"}, 0.5},
		{"batch function to text", [2]string{"strlen(go_rtrim(s))", "strlen(rtrim(s, '0'))"}, 0.5},
		{"row function of a float", [2]string{"row_sqrt(x)", "sqrt(x)"}, 0},
	} {
		s.compare(c.name, c.target, []string{sumacName, "built-in"}, func(side int) (elapsed float64, answer string, err error) {
			elapsed, err = timed(func() (err error) {
				answer, err = s.ask(0, "SELECT sum("+c.calls[side]+") FROM t")
				return err
			})
			return elapsed, answer, err
		})
	}
	return nil
}
