package typed

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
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
type Size struct {
	Rows, Bytes int
	Every       int // unless 0, a block also ends with each multiple of so many rows
}

// columnBytes is what a block may hold for each column, if that comes to more than
// its Size. Each column of a block has a fixed cost, so blocks of a fixed size would
// make the cost of a row grow with the square of its width.
const columnBytes = 8 << 10

// NewSink returns a sink that cuts rows into blocks. The cuts depend only on the
// types and values, and so not on how the rows arrive.
func NewSink(env *flow.Env, schema []types.Field, size Size, w BlockWriter) format.Sink {
	size.Bytes = max(size.Bytes, len(schema)*columnBytes)
	s := &sink{env: env, schema: schema, size: size, w: w, bufs: make([]vec.Buffer, len(schema))}
	s.block = s.newColumns()
	for _, f := range schema {
		s.rowBytes += vec.PhysOf(f.Type).Size()
	}
	return s
}

type sink struct {
	env      *flow.Env
	schema   []types.Field
	size     Size
	w        BlockWriter
	rowBytes int // of the slots of one row
	block    []*vec.Column
	bytes    int // of the rows in block
	taken    int // rows, in all
	stages   []*stage
	bufs     []vec.Buffer
}

func (s *sink) newColumns() []*vec.Column {
	cols := make([]*vec.Column, len(s.schema))
	for i, f := range s.schema {
		cols[i] = vec.NewColumn(s.env.Mem, f.Type)
	}
	return cols
}

func (s *sink) Encoder() flow.Stage {
	st := &stage{sink: s, cols: s.newColumns(), flat: make([]vec.Buffer, len(s.schema))}
	s.stages = append(s.stages, st)
	return st
}

func (s *sink) Finish() error {
	if err := s.write(); err != nil {
		return err
	}
	for _, col := range s.block {
		col.Free()
	}
	for _, st := range s.stages {
		for _, col := range st.cols {
			col.Free()
		}
	}
	return s.w.Finish()
}

func (s *sink) write() error {
	if s.block[0].Len() == 0 {
		return nil
	}
	err := s.w.Block(vectors(s.block))
	for _, col := range s.block {
		col.Reset()
	}
	s.bytes = 0
	return err
}

func vectors(cols []*vec.Column) []*vec.Vector {
	out := make([]*vec.Vector, len(cols))
	for i, col := range cols {
		out[i] = col.Vector()
	}
	return out
}

// measure returns how far the rows of flat vectors go from lo before they reach
// end or take the given bytes, and what they take.
func (s *sink) measure(cols []*vec.Vector, lo, end, limit int) (hi, bytes int) {
	var few [8]*vec.Vector
	varying := few[:0]
	for _, v := range cols {
		if v.Phys == vec.Spans {
			varying = append(varying, v)
		}
	}
	for hi = lo; hi < end && bytes < limit; hi++ {
		bytes += s.rowBytes
		for _, v := range varying {
			bytes += extraBytes(v, hi)
		}
	}
	return hi, bytes
}

// take moves the rows of flat vectors to blocks, and writes those that fill.
func (s *sink) take(cols []*vec.Vector) error {
	for lo, rows := 0, cols[0].Len; lo < rows; {
		room := s.size.Rows - s.block[0].Len()
		if s.size.Every > 0 {
			room = min(room, s.size.Every-s.taken%s.size.Every)
		}
		hi, bytes := s.measure(cols, lo, min(rows, lo+room), s.size.Bytes-s.bytes)
		for i, v := range cols {
			if err := s.block[i].Append(s.bufs[i].Slice(v, lo, hi)); err != nil {
				return err
			}
		}
		full := hi-lo == room
		if lo, s.taken, s.bytes = hi, s.taken+hi-lo, s.bytes+bytes; full || s.bytes >= s.size.Bytes {
			if err := s.write(); err != nil {
				return err
			}
		}
	}
	return nil
}

// extraBytes is what a row of a vector of spans holds beyond its slot. Unlike
// its Weight, that does not depend on the widths of its children.
func extraBytes(v *vec.Vector, row int) int {
	if v.IsNull(row) {
		return 0
	}
	v, row = v.Resolve(row)
	s := vec.Data[vec.Span](v)[row]
	if v.Child == nil {
		return int(s.Len)
	}
	bytes := 0
	for _, child := range v.Children() {
		p := vec.PhysOf(child.Type)
		bytes += int(s.Len) * p.Size()
		for i := s.Off; p == vec.Spans && i < s.Off+s.Len; i++ {
			bytes += extraBytes(child, int(i))
		}
	}
	return bytes
}

// A stage copies batches while they fit. It only borrows the one that fills it,
// which is still there at Flush.
type stage struct {
	*sink
	cols     []*vec.Column
	staged   int // bytes
	flat     []vec.Buffer
	borrowed []*vec.Vector
}

func (st *stage) Add(b *vec.Batch) (full bool, err error) {
	const stageBytes = 8 << 20
	room := int(min(stageBytes, st.env.Mem.Share()/32/int64(st.env.Pool.Threads()))) - st.staged
	for i, v := range b.Cols {
		st.borrowed = append(st.borrowed, st.flat[i].Flatten(v))
	}
	_, bytes := st.measure(st.borrowed, 0, b.Len, room)
	if bytes >= room {
		return true, nil
	}
	for i, col := range st.cols {
		if err := col.Append(st.borrowed[i]); err != nil {
			return false, err
		}
	}
	st.borrowed, st.staged = st.borrowed[:0], st.staged+bytes
	return false, nil
}

func (st *stage) Flush() error {
	err := st.take(vectors(st.cols))
	if err == nil && len(st.borrowed) > 0 {
		err = st.take(st.borrowed)
	}
	for _, col := range st.cols {
		col.Reset()
	}
	st.borrowed, st.staged = st.borrowed[:0], 0
	return err
}
