package driver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/session"
	syntax "github.com/sumac/sumac/internal/sql"
)

type conn struct {
	connector *connector
	session   *sumac.Session
	closed    bool
}

var _ interface {
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
} = (*conn)(nil)

func (c *conn) Close() error {
	if c.closed {
		return nil
	}
	c.closed = true
	return errors.Join(c.session.Close(), c.connector.leave())
}

// IsValid is asked as a connection goes back to the pool. Whoever used it may get any other
// next, and must find the same TEMP tables there. One with a bare BEGIN left open is discarded.
func (c *conn) IsValid() bool {
	open, _ := c.session.Transaction()
	return !open && session.Share(c.session) == nil
}

// ResetSession keeps the settings, as other drivers do. That it is there tells database/sql
// to keep a connection whose transaction it has rolled back for a cancellation.
func (*conn) ResetSession(context.Context) error { return nil }

func (c *conn) Ping(ctx context.Context) error {
	_, err := c.session.Prepare(ctx, "ROLLBACK") // which is sound in any state
	return err
}

// A finalError is one that must not pass for driver.ErrBadConn. A caller's reader or
// Valuer may return that, and database/sql would run the statement again.
type finalError struct{ cause error }

func (e finalError) Error() string { return e.cause.Error() }

func (e finalError) Is(target error) bool {
	return target != driver.ErrBadConn && errors.Is(e.cause, target)
}

func (e finalError) As(target any) bool { return errors.As(e.cause, target) }

func final(err error) error {
	if errors.Is(err, driver.ErrBadConn) {
		return finalError{err}
	}
	return err
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// database/sql rolls back when ctx ends, at a moment when no statement can slip in after that.
	tx, err := c.session.Begin(context.WithoutCancel(ctx), &sql.TxOptions{Isolation: sql.IsolationLevel(options.Isolation), ReadOnly: options.ReadOnly})
	if err != nil {
		return nil, err
	}
	return tx, nil
}

// CheckNamedValue passes arguments on as they are, since Sumac takes more types
// than database/sql would let through.
func (*conn) CheckNamedValue(v *driver.NamedValue) error {
	if _, out := v.Value.(sql.Out); out {
		return errors.New("sumac: there are no output parameters; use RETURNING")
	}
	return nil
}

func arguments(values []driver.NamedValue) []any {
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = sql.Named(v.Name, v.Value)
	}
	return args
}

func newResult(affected int64, err error) (driver.Result, error) {
	if err != nil {
		return nil, final(err)
	}
	return driver.RowsAffected(affected), nil
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return newResult(c.session.Exec(ctx, query, arguments(args)...))
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return newRows(c.session.Query(ctx, query, arguments(args)...))
}

func (c *conn) Prepare(query string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), query)
}

// PrepareContext checks only the syntax of a script, whose later statements may need what the earlier make.
func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if statements, err := syntax.Parse(query); err == nil && len(statements) != 1 {
		return stmt{script{c.session, query}}, nil
	}
	prepared, err := c.session.Prepare(ctx, query)
	if err != nil {
		return nil, final(err)
	}
	return stmt{prepared}, nil
}

type script struct {
	session *sumac.Session
	text    string
}

func (s script) Exec(ctx context.Context, args ...any) (int64, error) {
	return s.session.Exec(ctx, s.text, args...)
}

func (s script) Query(ctx context.Context, args ...any) (*sumac.Rows, error) {
	return s.session.Query(ctx, s.text, args...)
}

type stmt struct {
	prepared interface {
		Exec(ctx context.Context, args ...any) (int64, error)
		Query(ctx context.Context, args ...any) (*sumac.Rows, error)
	}
}

func (stmt) Close() error { return nil }

// NumInput leaves the count to Sumac, since a named parameter may come from a variable.
func (stmt) NumInput() int { return -1 }

func (s stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return newResult(s.prepared.Exec(ctx, arguments(args)...))
}

func (s stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return newRows(s.prepared.Query(ctx, arguments(args)...))
}

func (s stmt) Exec(args []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), unnamed(args))
}

func (s stmt) Query(args []driver.Value) (driver.Rows, error) {
	return s.QueryContext(context.Background(), unnamed(args))
}

func unnamed(args []driver.Value) []driver.NamedValue {
	values := make([]driver.NamedValue, len(args))
	for i, v := range args {
		values[i] = driver.NamedValue{Ordinal: i + 1, Value: v}
	}
	return values
}
