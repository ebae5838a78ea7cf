package sumac

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A rowBuffer is rows that have been copied from Go. Each addition takes effect whole or not at
// all, even if the program's Valuer panics.
type rowBuffer struct {
	schema   []types.Field
	columns  []*slots
	rows     int
	room     int // for rows
	size     int // of the rows, in bytes
	rowBytes int

	// Of an addition that has not been completed: the end of its rows, and what the columns had before.
	pending int
	marks   []mark

	acct    *mem.Account
	charge  mem.Scratch
	covered int // the size that has been charged for
	buf     vec.Buffer
}

func newRowBuffer(schema []types.Field, acct *mem.Account) *rowBuffer {
	b := &rowBuffer{schema: schema, acct: acct, marks: make([]mark, len(schema))}
	for _, f := range schema {
		s := newSlots(f.Type)
		b.columns, b.rowBytes = append(b.columns, s), b.rowBytes+s.rowBytes()
	}
	return b
}

// cover charges for rows of a size, and for the room that growing leaves spare.
func (b *rowBuffer) cover(size int) error {
	if size <= b.covered {
		return nil
	}
	size += size / 8
	if err := b.charge.Cover(b.acct, size+size/4); err != nil {
		return err
	}
	b.covered = size
	return nil
}

// begin starts an addition of n rows.
func (b *rowBuffer) begin(n int) error {
	if b.pending > b.rows {
		for k, s := range b.columns {
			s.truncate(b.rows, b.pending, b.marks[k])
		}
		b.pending = 0
	}
	if end := b.rows + n; end > b.room {
		room := max(end, b.room+b.room/2, 64)
		if err := b.cover(room * b.rowBytes); err != nil {
			return err
		}
		for _, s := range b.columns {
			s.grow(room)
		}
		b.room = room
	}
	b.pending = b.rows + n
	return nil
}

// measure charges for the pending rows too, and returns the size with them.
func (b *rowBuffer) measure() (size int, err error) {
	for _, s := range b.columns {
		size += s.extraBytes()
	}
	return size + b.pending*b.rowBytes, b.cover(size + b.room*b.rowBytes)
}

// end completes the addition.
func (b *rowBuffer) end() error {
	size, err := b.measure()
	if err != nil {
		return err
	}
	for k, s := range b.columns {
		b.marks[k] = s.mark()
	}
	b.rows, b.size = b.pending, size
	return nil
}

// addRow adds a row, whose column k put stores.
func (b *rowBuffer) addRow(put func(k, row int) error) error {
	if err := b.begin(1); err != nil {
		return err
	}
	for k := range b.columns {
		if err := put(k, b.rows); err != nil {
			return fault.New(kindOf(err), "column %q: %w", b.schema[k].Name, err)
		}
	}
	return b.end()
}

// addColumns adds the elements of one goColumn for each column.
func (b *rowBuffer) addColumns(columns []*goColumn) error {
	n := columns[0].rows
	if err := b.begin(n); err != nil {
		return err
	}
	// The fields of a batch of structs are read while it is in the cache.
	for lo := 0; lo < n; lo += vec.BatchRows {
		for k, c := range columns {
			if bad, err := b.columns[k].putAll(b.rows+lo, c, lo, min(n, lo+vec.BatchRows)); err != nil {
				return fault.New(kindOf(err), "column %q, index %d: %w", b.schema[k].Name, bad, err)
			}
		}
		if _, err := b.measure(); err != nil {
			return err
		}
	}
	return b.end()
}

// kindOf returns the kind of a value's error, which may be a Valuer's own.
func kindOf(err error) fault.Kind {
	if e, ok := errors.AsType[*fault.Error](err); ok {
		return e.Kind
	}
	return fault.Value
}

// reset drops the rows, and keeps their storage.
func (b *rowBuffer) reset() {
	for _, s := range b.columns {
		s.truncate(0, max(b.rows, b.pending), mark{})
	}
	clear(b.marks)
	b.rows, b.pending, b.size = 0, 0, 0
}

// free gives the charge back, after which the buffer is not used.
func (b *rowBuffer) free() { b.charge.Release(b.acct) }

func (b *rowBuffer) len() int { return b.rows }

func (b *rowBuffer) load(column, row, n int) (*vec.Vector, error) {
	return b.columns[column].vector(&b.buf, row, row+n), nil
}

// A rowRange is rows lo to hi of a buffer, as a source.
type rowRange struct {
	buffer *rowBuffer
	lo, hi int
}

func (r rowRange) Schema() []types.Field { return r.buffer.schema }

func (r rowRange) Rows() int64 { return int64(r.hi - r.lo) }

func (r rowRange) Close() {}

func (r rowRange) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	info := flow.Info{Types: typesOf(r.Schema(), req.Columns), Rows: r.Rows()}
	for _, column := range req.Columns {
		s := r.buffer.columns[column]
		info.Domains = append(info.Domains, flow.Domain{NoNulls: !s.hasNull && !s.typ.IsNested()})
	}
	return flow.Generate(env, info, func() flow.Filler {
		bufs, cols := make([]vec.Buffer, len(req.Columns)), make([]*vec.Vector, len(req.Columns))
		return func(row int64, n int) ([]*vec.Vector, error) {
			for i, column := range req.Columns {
				cols[i] = r.buffer.columns[column].vector(&bufs[i], r.lo+int(row), r.lo+int(row)+n)
			}
			return cols, nil
		}
	}), nil
}

// A structLayout matches the columns of data to a schema. It remembers those of the last type of
// struct, since a slice of them may be short.
type structLayout struct {
	slice   reflect.Type
	columns []goColumn
}

func (l *structLayout) columnsOf(data any, schema []types.Field) ([]*goColumn, error) {
	if x := reflect.ValueOf(data); x.IsValid() && x.Type() == l.slice {
		copies, columns := slices.Clone(l.columns), make([]*goColumn, len(schema))
		for k := range copies {
			columns[k], copies[k].base, copies[k].rows = &copies[k], x.UnsafePointer(), x.Len()
		}
		return columns, nil
	}
	given, err := goColumns(data)
	if err != nil {
		return nil, err
	}
	columns := make([]*goColumn, len(schema))
	for _, c := range given {
		at := slices.IndexFunc(schema, func(f types.Field) bool { return strings.EqualFold(f.Name, c.name) })
		if at < 0 {
			return nil, fault.New(fault.Name, "%q is not one of the columns to append to%s", c.name, fault.Suggest(c.name, seq.Map(schema, fieldName)))
		} else if columns[at] != nil {
			return nil, fault.New(fault.Name, "two columns are named %q", c.name)
		}
		columns[at] = c
	}
	if at := slices.Index(columns, nil); at >= 0 {
		return nil, fault.New(fault.Name, "there are no values for the column %q; to give it its default, list the others in AppendOptions.Columns", schema[at].Name)
	}
	if t := reflect.TypeOf(data); t.Elem() != reflect.TypeFor[Series]() {
		l.slice, l.columns = t, seq.Map(columns, func(c *goColumn) goColumn {
			empty := *c
			empty.base = nil // the caller's slice is not kept alive
			return empty
		})
	}
	return columns, nil
}
