// Package driver registers Sumac with database/sql under the name "sumac".
//
// The data source is the folder that holds the tables, or empty or ":memory:" to keep
// them in memory. Options may follow, as in "dir?threads=2&memory=512MB&temp_dir=/var/tmp".
// All connections of one sql.DB share one database. Transactions have
// snapshot isolation; a Commit that fails with a sumac.ConflictError can be tried again.
//
// Values arrive in the types of database/sql. Those that it has no exact type
// for arrive as text: DECIMAL, a HUGEINT past 64 bits, TIME, INTERVAL and nested types.
// Scan a DECIMAL into a sumac.Decimal or a string to keep every digit.
package driver

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/sumac/sumac"
	syntax "github.com/sumac/sumac/internal/sql"
)

func init() { sql.Register("sumac", sumacDriver{}) }

// NewConnector lets sql.OpenDB use a database that has options or registered
// data. Closing the sql.DB leaves db open.
func NewConnector(db *sumac.DB) driver.Connector { return &connector{db: db} }

type sumacDriver struct{}

// Open is for callers that bypass sql.DB: the connection has a database to itself.
func (d sumacDriver) Open(source string) (driver.Conn, error) {
	c, err := d.open(source)
	if err != nil {
		return nil, err
	}
	return conn{c, c.db.Conn()}, nil
}

func (d sumacDriver) OpenConnector(source string) (driver.Connector, error) {
	c, err := d.open(source)
	if err != nil {
		return nil, err
	}
	return &owningConnector{connector: c}, nil
}

func (sumacDriver) open(source string) (*connector, error) {
	given, err := options(source)
	if err != nil {
		return nil, err
	}
	db, err := sumac.Open(given...)
	if err != nil {
		return nil, err
	}
	c := &connector{db: db, owner: true}
	c.users.Store(1)
	return c, nil
}

type connector struct {
	db    *sumac.DB
	owner bool
	// users counts the connections and an owningConnector. The last to close closes an
	// owned database, since sql.DB.Close does not wait for connections with open rows.
	users atomic.Int64
}

func (c *connector) Connect(context.Context) (driver.Conn, error) {
	c.users.Add(1)
	return conn{c, c.db.Conn()}, nil
}

func (*connector) Driver() driver.Driver { return sumacDriver{} }

func (c *connector) leave() error {
	if c.users.Add(-1) == 0 && c.owner {
		return c.db.Close()
	}
	return nil
}

// An owningConnector is closed by its sql.DB.
type owningConnector struct {
	*connector
	closed atomic.Bool
}

func (c *owningConnector) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	return c.leave()
}

type conn struct {
	*connector
	session *sumac.Conn
}

func (c conn) Close() error { return errors.Join(c.session.Close(), c.leave()) }

// IsValid keeps a connection on which a bare BEGIN was left open from going back to the pool.
func (c conn) IsValid() bool { return !c.session.InTransaction() }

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

func (c conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if level := sql.IsolationLevel(options.Isolation); level > sql.LevelSnapshot {
		return nil, errors.New("sumac has snapshot isolation, and not the level " + level.String())
	}
	begin := "BEGIN"
	if options.ReadOnly {
		begin += " READ ONLY"
	}
	if _, err := c.session.Exec(ctx, begin); err != nil {
		return nil, err
	}
	return tx{ctx, c.session}, nil
}

type tx struct {
	ctx     context.Context
	session *sumac.Conn
}

func (t tx) Commit() error {
	_, err := t.session.Exec(t.ctx, "COMMIT")
	if err != nil && t.session.InTransaction() {
		_ = t.Rollback() // the first error says why
	}
	return err
}

func (t tx) Rollback() error {
	_, err := t.session.Exec(context.WithoutCancel(t.ctx), "ROLLBACK")
	return err
}

// CheckNamedValue passes arguments on as they are, since Sumac takes more types
// than database/sql would let through.
func (conn) CheckNamedValue(*driver.NamedValue) error { return nil }

func arguments(values []driver.NamedValue) []any {
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = sql.Named(v.Name, v.Value)
	}
	return args
}

func (c conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	n, err := c.session.Exec(ctx, query, arguments(args)...)
	if err != nil {
		return nil, final(err)
	}
	return driver.RowsAffected(n), nil
}

func (c conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	result, err := c.session.Query(ctx, query, arguments(args)...)
	if err != nil {
		return nil, final(err)
	}
	r := &rows{result: result, columns: result.Columns()}
	for range r.columns {
		r.cells = append(r.cells, new(cell))
	}
	return r, nil
}

// Prepare checks the syntax and keeps the text: a plan depends on the values of its parameters.
func (c conn) Prepare(query string) (driver.Stmt, error) {
	if _, err := syntax.Parse(query); err != nil {
		// Nothing runs of a text that does not parse, and this gives the error its public form.
		_, err = c.db.Exec(context.Background(), query)
		return nil, err
	}
	return stmt{c, query}, nil
}

type stmt struct {
	conn  conn
	query string
}

func (stmt) Close() error { return nil }

func (stmt) NumInput() int { return -1 }

func (s stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.query, args)
}

func (s stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.query, args)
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

type rows struct {
	result  *sumac.Rows
	columns []sumac.Column
	cells   []any // of *cell
}

// A cell is a sql.Scanner, to which Sumac gives a driver.Value.
type cell struct{ value driver.Value }

func (c *cell) Scan(value any) error {
	c.value = value
	return nil
}

func (r *rows) Columns() []string {
	names := make([]string, len(r.columns))
	for i, c := range r.columns {
		names[i] = c.Name
	}
	return names
}

func (r *rows) Close() error {
	r.result.Close()
	return nil
}

func (r *rows) Next(dest []driver.Value) error {
	if !r.result.Next() {
		return cmp.Or(final(r.result.Err()), io.EOF)
	}
	err := r.result.Scan(r.cells...)
	for i, c := range r.cells {
		dest[i] = c.(*cell).value
	}
	return err
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) string {
	if _, _, ok := r.columns[i].Type.DecimalSize(); ok {
		return "DECIMAL"
	}
	return r.columns[i].Type.String()
}

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	p, s, ok := r.columns[i].Type.DecimalSize()
	return int64(p), int64(s), ok
}

func (r *rows) ColumnTypeNullable(int) (nullable, ok bool) { return true, true }

// ColumnTypeScanType returns a type that database/sql can scan every value into, NULL included.
func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	t := r.columns[i].Type.GoType()
	switch reflect.Zero(t).Interface().(type) {
	case nil, []byte:
		return t
	case bool:
		return reflect.TypeFor[sql.NullBool]()
	case int64:
		return reflect.TypeFor[sql.NullInt64]()
	case float32:
		return reflect.TypeFor[sql.Null[float32]]()
	case float64:
		return reflect.TypeFor[sql.NullFloat64]()
	case time.Time:
		return reflect.TypeFor[sql.NullTime]()
	case sumac.Decimal:
		return reflect.TypeFor[sql.Null[sumac.Decimal]]()
	}
	return reflect.TypeFor[sql.NullString]()
}
