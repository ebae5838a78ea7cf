package typed

import (
	"errors"
	"math"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// BlockWriter writes a file of blocks of rows, such as row groups.
type BlockWriter interface {
	// Block writes at least one row. Its columns are flat.
	Block(cols []*vec.Vector) error
	// Finish ends the file, which may have no blocks.
	Finish() error
}

// Size is where a block ends: at so many rows, or with the row that takes it to
// so many bytes.
type Size struct{ Rows, Bytes int }

// NewSink returns a sink that cuts rows into blocks. The cuts depend only on the
// types and values, and so not on how the rows arrive.
func NewSink(env *flow.Env, schema []vec.Field, size Size, w BlockWriter) format.Sink {
	s := &sink{env: env, schema: schema, size: size, w: w, bufs: make([]vec.Buffer, len(schema))}
	s.block = s.newColumns()
	for _, f := range schema {
		s.rowBytes += f.Type.Phys().Size()
	}
	return s
}

type sink struct {
	env      *flow.Env
	schema   []vec.Field
	size     Size
	w        BlockWriter
	rowBytes int // of the slots of one row
	block    []*vec.Column
	bytes    int // of the rows in block
	bufs     []vec.Buffer
}

func (s *sink) newColumns() []*vec.Column {
	cols := make([]*vec.Column, len(s.schema))
	for i, f := range s.schema {
		cols[i] = vec.NewColumn(s.env.Mem, f.Type)
	}
	return cols
}

func (s *sink) Encoder() flow.Stage { return &stage{s, s.newColumns()} }

func (s *sink) Finish() error {
	if err := s.write(); err != nil {
		return err
	}
	for _, col := range s.block {
		col.Free()
	}
	return s.w.Finish()
}

func (s *sink) write() error {
	if s.block[0].Len() == 0 {
		return nil
	}
	cols := make([]*vec.Vector, len(s.block))
	for i, col := range s.block {
		cols[i] = col.Vector()
	}
	err := s.w.Block(cols)
	for _, col := range s.block {
		col.Reset()
	}
	s.bytes = 0
	return err
}

// take moves rows to the block, starting at lo, and returns where it stopped.
func (s *sink) take(cols []*vec.Column, lo int) (hi int, err error) {
	var varying []*vec.Vector
	for _, col := range cols {
		if col.Vector().Phys == vec.Spans {
			varying = append(varying, col.Vector())
		}
	}
	end := min(cols[0].Len(), lo+s.size.Rows-s.block[0].Len())
	for hi = lo; hi < end && s.bytes < s.size.Bytes; hi++ {
		s.bytes += s.rowBytes
		for _, v := range varying {
			s.bytes += extraBytes(v, hi)
		}
	}
	for i, col := range cols {
		if err := s.block[i].Append(s.bufs[i].Slice(col.Vector(), lo, hi)); err != nil {
			return hi, err
		}
	}
	if s.block[0].Len() == s.size.Rows || s.bytes >= s.size.Bytes {
		err = s.write()
	}
	return hi, err
}

// extraBytes is what a row of a Column's spans holds beyond its slot.
func extraBytes(v *vec.Vector, row int) int {
	s := vec.Data[vec.Span](v)[row]
	if v.Child == nil {
		return int(s.Len)
	}
	bytes := int(s.Len) * v.Child.Type.Phys().Size()
	if v.Child.Type.IsBytes() {
		for i := range s.Len {
			bytes += extraBytes(v.Child, int(s.Off+i))
		}
	}
	return bytes
}

type stage struct {
	sink *sink
	cols []*vec.Column
}

func (st *stage) Add(b *vec.Batch) (full bool, err error) {
	const fullBytes = 4 << 20
	bytes := 0
	for i, col := range st.cols {
		if err := col.Append(b.Cols[i]); err != nil {
			return false, err
		}
		bytes += col.Size()
	}
	return bytes >= fullBytes, nil
}

func (st *stage) Flush() (err error) {
	for at := 0; at < st.cols[0].Len() && err == nil; {
		at, err = st.sink.take(st.cols, at)
	}
	for _, col := range st.cols {
		col.Reset()
	}
	return err
}

// Stored returns the type that t is written as: files have no 128-bit integer.
func Stored(t vec.Type) vec.Type {
	if t.Kind == vec.HugeInt {
		return vec.DecimalOf(wide.MaxDigits, 0)
	}
	return t
}

// Canonical returns a copy of the flat vector v in layout p, with one bit pattern
// for every NaN and zeros under every NULL, so that equal values give equal bytes.
// It is an error if a HUGEINT does not fit its Stored type.
func Canonical(buf *vec.Buffer, v *vec.Vector, p vec.Phys) (*vec.Vector, error) {
	out := buf.Reset(v.Type, p, v.Len)
	out.Valid, out.Heap, out.Child = v.Valid, v.Heap, v.Child
	copy(out.Data, buf.Inner().Convert(v, p).Data)
	if size := p.Size(); v.Valid != nil {
		for i := range v.Len {
			if !v.Valid.Has(i) {
				clear(out.Data[i*size:][:size])
			}
		}
	}
	switch v.Type.Kind {
	case vec.Float:
		replaceNaN(vec.Data[float32](out), math.Float32frombits(0x7fc0<<16))
	case vec.Double:
		replaceNaN(vec.Data[float64](out), vec.NaN)
	case vec.HugeInt:
		for _, x := range vec.Data[wide.Int128](out) {
			if !x.FitsDigits(wide.MaxDigits) {
				return nil, fault.New(fault.Value, "%s does not fit DECIMAL(38,0), which is how a HUGEINT is written; cast it to VARCHAR or DOUBLE", x)
			}
		}
	}
	return out, nil
}

func replaceNaN[T float32 | float64](values []T, nan T) {
	for i, x := range values {
		if x != x {
			values[i] = nan
		}
	}
}

// InColumn says which column of a result an error in writing it is about.
func InColumn(err error, name string) error {
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Kind == fault.Value {
		return fault.New(fault.Value, "cannot write the column %q: %w", name, err)
	}
	return err
}
