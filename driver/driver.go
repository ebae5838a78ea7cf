// Package driver registers Sumac with database/sql under the name "sumac".
//
// The data source is the folder that holds the tables, or empty to keep them in
// memory. All connections of one sql.DB share one database. Each statement is
// atomic by itself; there are no transactions.
//
// Values arrive in the types of database/sql. Those that it has no exact type
// for arrive as text: DECIMAL, a HUGEINT past 64 bits, TIME, INTERVAL and lists.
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
	"time"

	"github.com/sumac/sumac"
)

func init() { sql.Register("sumac", sumacDriver{}) }

// NewConnector lets sql.OpenDB use a database that has options or registered
// data. Closing the sql.DB leaves db open.
func NewConnector(db *sumac.DB) driver.Connector { return connector{db} }

type sumacDriver struct{}

// Open is for callers that bypass sql.DB: the connection has a database to itself.
func (sumacDriver) Open(folder string) (driver.Conn, error) {
	db, err := sumac.Open(sumac.WithFolder(folder))
	if err != nil {
		return nil, err
	}
	return conn{db: db, owner: true}, nil
}

func (sumacDriver) OpenConnector(folder string) (driver.Connector, error) {
	db, err := sumac.Open(sumac.WithFolder(folder))
	if err != nil {
		return nil, err
	}
	return owningConnector{connector{db}}, nil
}

type connector struct{ db *sumac.DB }

func (c connector) Connect(context.Context) (driver.Conn, error) { return conn{db: c.db}, nil }

func (connector) Driver() driver.Driver { return sumacDriver{} }

// An owningConnector is closed by its sql.DB.
type owningConnector struct{ connector }

func (c owningConnector) Close() error { return c.db.Close() }

type conn struct {
	db    *sumac.DB
	owner bool
}

func (c conn) Close() error {
	if c.owner {
		return c.db.Close()
	}
	return nil
}

func (conn) Begin() (driver.Tx, error) {
	return nil, errors.New("sumac has no transactions: each statement is atomic by itself")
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
	n, err := c.db.Exec(ctx, query, arguments(args)...)
	if err != nil {
		return nil, err
	}
	return driver.RowsAffected(n), nil
}

func (c conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	result, err := c.db.Query(ctx, query, arguments(args)...)
	if err != nil {
		return nil, err
	}
	r := &rows{result: result, columns: result.Columns()}
	for range r.columns {
		r.cells = append(r.cells, new(cell))
	}
	return r, nil
}

// Prepare only keeps the text: a plan depends on the values of its parameters.
func (c conn) Prepare(query string) (driver.Stmt, error) { return stmt{c, query}, nil }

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
		return cmp.Or(r.result.Err(), io.EOF)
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

// ColumnTypeScanType returns a type that database/sql can scan every value into.
func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	switch t := r.columns[i].Type.GoType(); reflect.Zero(t).Interface().(type) {
	case nil, bool, int64, float32, float64, []byte, time.Time, sumac.Decimal:
		return t
	}
	return reflect.TypeFor[string]()
}
