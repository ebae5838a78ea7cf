package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/objstore"
	engine "github.com/sumac/sumac/internal/session"
)

// session is an open database and the way its results are shown.
type session struct {
	*settings
	db       *sumac.DB
	conn     *sumac.Session
	status   *statusLine
	finished int // statements
}

// open opens the database that the flags describe.
func (s *settings) open(extra ...sumac.Option) (*session, error) {
	limitHeap(int64(s.memory))
	status := newStatusLine(os.Stderr)
	opts := append(s.options(), sumac.WithNotices(status.notice))
	if status.visible {
		opts = append(opts, sumac.WithProgress(status.advance))
	}
	db, err := sumac.Open(append(opts, extra...)...)
	if err != nil {
		return nil, err
	}
	conn, err := db.Session(func(c *engine.Config) { c.Root = true })
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &session{settings: s, db: db, conn: conn, status: status}, nil
}

// withSession opens the database, does one interruptible piece of work, and
// closes it.
func (s *settings) withSession(work func(context.Context, *session) error, extra ...sumac.Option) error {
	return interruptible(func(ctx context.Context) error {
		x, err := s.open(extra...)
		if err != nil {
			return err
		}
		if err = work(ctx, x); err == nil && x.inTransaction() {
			err = errors.New("the SQL ends inside a transaction, which was rolled back; end it with COMMIT")
		}
		return errors.Join(err, x.db.Close())
	})
}

func (x *session) inTransaction() bool {
	open, _ := x.conn.Transaction()
	return open
}

// script runs the statements of sql and writes their results.
func (x *session) script(ctx context.Context, sql string) error {
	run := func(write func(*sumac.Rows) error) error {
		results := 0
		err := x.statements(ctx, sql, func(rows *sumac.Rows) error {
			if len(rows.Columns()) == 0 {
				return nil
			}
			if results++; results > 1 && (x.output != "" || isBinary(x.format)) {
				return errors.New("a file holds one result, but the SQL gives more; write each with COPY (...) TO 'file'")
			}
			return write(rows)
		})
		if err == nil && results == 0 && x.output != "" {
			x.status.notice("no statement has a result, so " + format.Display(x.output) + " was not written")
		}
		return err
	}
	if x.output == "" || !strings.Contains(strings.TrimRight(sql, "; \t\r\n"), ";") {
		return run(x.write)
	}
	// A later statement may yet fail, and then the output file must be as it was.
	if format.Scheme(x.output) != "" {
		return run(func(rows *sumac.Rows) error {
			if x.finished+1 < len(verbs(sql)) {
				return errors.New("with a URL for -o, the query must be the last statement; or write it with COPY (...) TO 'url'")
			}
			return x.write(rows)
		})
	}
	return staged(x.output, func(path string) error {
		return run(func(rows *sumac.Rows) error { return rows.WriteFile(path, x.layout()) })
	})
}

// statements runs each statement in turn and hands its rows, which may have no columns, to write.
func (x *session) statements(ctx context.Context, sql string, write func(*sumac.Rows) error) error {
	start := x.status.begin()
	defer x.status.end()
	for rows, err := range x.conn.Script(ctx, sql) {
		if err != nil {
			return err
		}
		if err := write(rows); err != nil {
			return err
		}
		x.finish(start)
		start = x.status.begin()
	}
	return nil
}

// finish ends a statement that began at start.
func (x *session) finish(start time.Time) {
	x.status.end()
	x.finished++
	if x.timer {
		fmt.Fprintf(os.Stderr, "time: %.6f s\n", time.Since(start).Seconds())
	}
}

// write sends a result where the output flags say.
func (x *session) write(rows *sumac.Rows) error {
	if x.output != "" {
		return rows.WriteFile(x.output, x.layout())
	}
	return rows.Write(x.status.yieldTo(os.Stdout), x.layout())
}

// staged has produce write a file of the same name as path in a hidden place, and
// moves that file to path only if produce succeeds.
func staged(path string, produce func(path string) error) error {
	s, err := objstore.Stage(expandHome(path))
	if err != nil {
		return err
	}
	defer s.Discard()
	if err := produce(s.Path); err != nil {
		return renamedError{err, s.Path, path}
	}
	return s.Publish()
}

// renamedError speaks of a staged file by the name that the user gave.
type renamedError struct {
	cause       error
	draft, path string
}

func (e renamedError) Error() string { return strings.ReplaceAll(e.cause.Error(), e.draft, e.path) }
func (e renamedError) Unwrap() error { return e.cause }

func expandHome(path string) string { return objstore.Stores{}.Expand(path) }
