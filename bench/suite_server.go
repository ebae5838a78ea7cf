package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/server"
)

var serverSuite = &suite{name: "server", title: "The server, beside PostgreSQL", commands: true, run: runServer}

const (
	postgresName   = "PostgreSQL"
	serverPassword = "bench"
	servedLookups  = 5000
	lookup         = "SELECT name, amount FROM t WHERE id = $1"
)

// serverTable is SQL that both engines read.
func serverTable(rows int) string {
	return fmt.Sprintf(`CREATE TABLE t (id BIGINT PRIMARY KEY, name TEXT, amount DECIMAL(12,2), x FLOAT8, day DATE);
		INSERT INTO t SELECT i, 'customer ' || i %% 1000, i %% 99991 * 0.01, i::FLOAT8 / 7, DATE '2020-01-01' + (i %% 1500)::INTEGER
		FROM generate_series(0, %d) s(i)`, rows-1)
}

func runServer(b *bench) (err error) {
	if b.prepareOnly {
		return nil
	}
	rows := b.rows / 10
	db, err := sumac.Open(sumac.WithThreads(b.threads))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if _, err := db.Exec(b.ctx, serverTable(rows)); err != nil {
		return err
	}
	if err := b.manyConnections(db, rows); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(b.ctx)
	var children sync.WaitGroup
	defer children.Wait()
	defer stop()
	ours, err := b.startServer(ctx, &children)
	if err != nil {
		return err
	}
	labels, conns := []string{sumacName}, []*pgx.Conn{ours}
	if _, err := exec.LookPath("postgres"); err != nil || b.sumacOnly {
		fmt.Println("  without PostgreSQL, whose postgres program must be on the path")
	} else if peer, err := startPostgres(ctx, &children); err != nil {
		return fmt.Errorf("starting PostgreSQL: %w", err)
	} else {
		labels, conns = append(labels, postgresName), append(conns, peer)
		b.result.Peers[postgresName], _, _ = strings.Cut(peer.PgConn().ParameterStatus("server_version"), " ")
	}
	for i, c := range conns {
		defer c.Close(ctx) //nolint:errcheck // its server is about to stop
		if _, err := c.Exec(ctx, serverTable(rows)); err != nil {
			return err
		}
		if labels[i] == postgresName {
			if _, err := c.Exec(ctx, "VACUUM ANALYZE t"); err != nil {
				return err
			}
		}
	}

	// Each side returns a digest of what it read, and all must agree.
	race := func(name string, target float64, work func(*pgx.Conn) (int64, error)) {
		if !b.wanted(name) {
			return
		}
		digests, sides := make([]int64, len(conns)), make([]contender, len(conns))
		for i, c := range conns {
			sides[i] = contender{labels[i], func() (float64, error) {
				return timed(func() (err error) {
					digests[i], err = work(c)
					return err
				})
			}}
		}
		figures, err := b.alternate(sides...)
		if err == nil && digests[0] != digests[len(conns)-1] {
			err = fmt.Errorf("the answers differ: %v", digests)
		}
		b.record(row{Name: name, Unit: seconds, Target: target, Figures: figures}, err)
	}
	for _, format := range []int16{pgx.TextFormatCode, pgx.BinaryFormatCode} {
		race(fmt.Sprintf("%d rows, %s", rows, [...]string{"text", "binary"}[format]), 0, func(c *pgx.Conn) (int64, error) { return streamRows(ctx, c, format) })
	}
	race(fmt.Sprint(servedLookups, " lookups"), 0, func(c *pgx.Conn) (int64, error) { return lookUp(ctx, c, rows, servedLookups) })
	return b.lookupOverhead(db, ours, rows)
}

// streamRows takes every row without decoding it, so that the client is not what is timed.
func streamRows(ctx context.Context, c *pgx.Conn, format int16) (digest int64, err error) {
	result := c.PgConn().ExecParams(ctx, "SELECT * FROM t", nil, nil, nil, []int16{format})
	for result.NextRow() {
		for _, value := range result.Values() {
			digest = digest*31 + int64(value[len(value)/2]) + int64(len(value))
		}
	}
	_, err = result.Close()
	return digest, err
}

func lookUp(ctx context.Context, c *pgx.Conn, rows, times int) (digest int64, err error) {
	for i := 0; i < times && err == nil; i++ {
		var name string
		var amount float64
		err = c.QueryRow(ctx, lookup, scattered(int64(i))%int64(rows)).Scan(&name, &amount)
		digest += int64(len(name)) + int64(amount)
	}
	return digest, err
}

// lookupOverhead sets lookups through the server beside as many in this process, each with a bare round trip.
func (b *bench) lookupOverhead(db *sumac.DB, c *pgx.Conn, rows int) error {
	name := fmt.Sprint(servedLookups, " lookups, overhead")
	if !b.wanted(name) {
		return nil
	}
	stmt, err := db.Prepare(b.ctx, lookup)
	if err != nil {
		return err
	}
	echo, err := dialEcho()
	if err != nil {
		return err
	}
	defer echo.Close() //nolint:errcheck // it holds nothing
	embedded := func(i int) error {
		var name string
		var amount float64
		found, err := stmt.Query(b.ctx, scattered(int64(i))%int64(rows))
		if err != nil {
			return err
		}
		defer found.Close()
		found.Next()
		return found.Scan(&name, &amount)
	}
	message := make([]byte, 64)
	roundTrip := func(int) error {
		_, err := echo.Write(message)
		if err == nil {
			_, err = io.ReadFull(echo, message)
		}
		return err
	}
	figures, err := b.alternate(contender{sumacName, func() (float64, error) {
		return timed(func() error {
			_, err := lookUp(b.ctx, c, rows, servedLookups)
			return err
		})
	}}, contender{"embedded and a round trip", func() (float64, error) {
		return timed(func() (err error) {
			for _, step := range []func(int) error{embedded, roundTrip} {
				for i := 0; i < servedLookups && err == nil; i++ {
					err = step(i)
				}
			}
			return err
		})
	}})
	b.record(row{Name: name, Unit: seconds, Target: 1.0 / 3, Figures: figures}, err)
	return nil
}

// dialEcho returns a socket on loopback that gives back what it is sent.
func dialEcho() (net.Conn, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close() //nolint:errcheck // it holds nothing
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return nil, err
	}
	far, err := listener.Accept()
	if err != nil {
		return nil, errors.Join(err, near.Close())
	}
	go func() {
		_, _ = io.Copy(struct{ io.Writer }{far}, struct{ io.Reader }{far}) // by plain reads and writes, until near closes
		_ = far.Close()
	}()
	return near, nil
}

func serverURL(address string) string {
	return "postgresql://sumac:" + serverPassword + "@" + address + "/sumac?sslmode=disable"
}

// manyConnections serves from this process, to see what rounds of connections leave in it.
func (b *bench) manyConnections(db *sumac.DB, rows int) (err error) {
	const name, connections, rounds, allowed = "left by 5 x 200 connections", 200, 5, 200e3
	if !b.wanted(name) {
		return nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(b.ctx)
	served := make(chan error)
	go func() { served <- server.Serve(ctx, db, listener, server.Config{Password: serverPassword}) }()
	defer func() {
		stop()
		err = errors.Join(err, <-served)
	}()
	round := func() (bytes float64, goroutines int, err error) {
		var open, all sync.WaitGroup
		errs := make([]error, connections)
		open.Add(connections)
		for i := range errs {
			all.Go(func() { errs[i] = visit(ctx, serverURL(listener.Addr().String()), rows, &open, i%2 == 0) })
		}
		all.Wait()
		time.Sleep(500 * time.Millisecond) // for the server to notice
		runtime.GC()
		runtime.GC() // which empties the pools
		var heap runtime.MemStats
		runtime.ReadMemStats(&heap)
		return float64(heap.HeapAlloc) + float64(db.Status().MemoryUsed), runtime.NumGoroutine(), errors.Join(errs...)
	}
	before, goroutines, failure := round()
	after, left := before, goroutines
	for i := 0; i < rounds && failure == nil; i++ {
		after, left, failure = round()
	}
	if running := len(db.Status().Running); failure == nil && (left > goroutines || running > 0) {
		failure = fmt.Errorf("%d goroutines and %d statements are left", left-goroutines, running)
	}
	b.record(row{Name: name, Unit: resident, Target: 1, Figures: []figure{one(sumacName, max(after-before, 1)), one("allowed", allowed)}}, failure)
	return nil
}

// visit works once all are connected. It then leaves properly, or hangs up in a transaction with rows unread.
func visit(ctx context.Context, url string, rows int, open *sync.WaitGroup, hangUp bool) error {
	ctx, stop := context.WithCancel(ctx) // or pgx would leave its own watch on it, to be counted as the server's
	defer stop()
	c, err := pgx.Connect(ctx, url)
	open.Done()
	if open.Wait(); err != nil {
		return err
	}
	if _, err = lookUp(ctx, c, rows, 20); err == nil {
		_, err = c.Exec(ctx, "CREATE TEMP TABLE mine AS FROM t LIMIT 1000; COMMIT; BEGIN; INSERT INTO t (id) VALUES (-1)")
	}
	if err != nil || !hangUp {
		return errors.Join(err, c.Close(ctx))
	}
	c.PgConn().ExecParams(ctx, "FROM t", nil, nil, nil, nil).NextRow()
	return c.PgConn().Conn().Close()
}

// startChild runs a server until the context ends.
func startChild(cmd *exec.Cmd, children *sync.WaitGroup, cleanUp func()) error {
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if err := cmd.Start(); err != nil {
		cleanUp()
		return err
	}
	children.Go(func() {
		_ = cmd.Wait() // it was interrupted
		cleanUp()
	})
	return nil
}

func (b *bench) startServer(ctx context.Context, children *sync.WaitGroup) (*pgx.Conn, error) {
	if err := b.build(); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, b.program, "serve", "--listen", "127.0.0.1:0", "--threads", fmt.Sprint(b.threads), "--db", filepath.Join(b.scratch, "served"))
	cmd.Env = append(os.Environ(), "SUMAC_PASSWORD="+serverPassword)
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = startChild(cmd, children, func() {})
	}
	if err != nil {
		return nil, err
	}
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	address, ok := strings.CutPrefix(strings.TrimSpace(line), "listening on ")
	if !ok {
		return nil, fmt.Errorf("the server said %q", line)
	}
	return pgx.Connect(ctx, serverURL(address))
}

// startPostgres makes a new cluster whose buffers hold the whole table.
func startPostgres(ctx context.Context, children *sync.WaitGroup) (*pgx.Conn, error) {
	program, _ := exec.LookPath("postgres")
	program, err := filepath.EvalSymlinks(program)
	if err != nil {
		return nil, err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(free.Addr().String())
	dir, err := os.MkdirTemp("", "sumac-bench-postgres-")
	if err = errors.Join(err, free.Close()); err != nil {
		return nil, err
	}
	cleanUp := func() { _ = os.RemoveAll(dir) }
	const nobody = 65534
	command := func(words ...string) *exec.Cmd {
		if os.Geteuid() == 0 { // as whom it refuses to run
			words = append([]string{"setpriv", fmt.Sprint("--reuid=", nobody), fmt.Sprint("--regid=", nobody), "--clear-groups"}, words...)
		}
		cmd := exec.CommandContext(ctx, words[0], words[1:]...)
		cmd.Dir = dir
		return cmd
	}
	if err = os.WriteFile(filepath.Join(dir, "password"), []byte(serverPassword), 0o644); err == nil && os.Geteuid() == 0 {
		err = os.Chown(dir, nobody, nobody)
	}
	if err != nil {
		cleanUp()
		return nil, err
	}
	initdb := command(filepath.Join(filepath.Dir(program), "initdb"), "-D", "data", "-U", "sumac", "-A", "scram-sha-256", "--pwfile", "password", "--no-locale", "-E", "UTF8", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		cleanUp()
		return nil, fmt.Errorf("%w: %s", err, out)
	}
	if err := startChild(command(program, "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-c", "shared_buffers=1GB", "-c", "jit=off"), children, cleanUp); err != nil {
		return nil, err
	}
	for tries := 0; ; tries++ {
		c, err := pgx.Connect(ctx, serverURL("127.0.0.1:"+port)+"&dbname=postgres")
		if err == nil || tries == 100 {
			return c, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
