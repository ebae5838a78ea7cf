package driver

import (
	"cmp"
	"database/sql"
	"database/sql/driver"
	"io"
	"math"
	"reflect"
	"time"

	"github.com/sumac/sumac"
)

func newRows(result *sumac.Rows, err error) (driver.Rows, error) {
	if err != nil {
		return nil, final(err)
	}
	r := &rows{result: result, columns: result.Columns()}
	for range r.columns {
		r.cells = append(r.cells, new(cell))
	}
	return r, nil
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

func (r *rows) ColumnTypeLength(i int) (length int64, ok bool) {
	if name := r.columns[i].Type.String(); name == "VARCHAR" || name == "BLOB" || name == "JSON" {
		return math.MaxInt64, true
	}
	return 0, false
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
