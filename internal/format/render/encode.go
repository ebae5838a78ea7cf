package render

import (
	"math"
	"slices"
	"strconv"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// stageBytes lets a stage hold a usual morsel whole, so that its worker
	// need not wait for its turn half way through.
	stageBytes = 16 << 20
	// draftBytes of rows are built on the Go heap before they move to the stage.
	draftBytes = 32 << 10
)

// escaping is the rule by which a format writes text.
type escaping uint8

const (
	asDelimited escaping = iota
	asJSON
	asMarkdown
	asTerminal
)

// layout is how a format writes one row.
type layout struct {
	before   []string // what precedes each column's cell
	end      string
	null     string
	escaping escaping
	quoting  *quoting // for asDelimited
}

// separated returns the text before each of n cells: first, and then between.
func separated(first, between string, n int) []string {
	return append([]string{first}, slices.Repeat([]string{between}, max(0, n-1))...)
}

func (l *layout) appendText(dst, text []byte) []byte {
	switch l.escaping {
	case asDelimited:
		return l.quoting.appendField(dst, text)
	case asJSON:
		return appendJSONString(dst, text)
	case asMarkdown:
		return appendMarkdown(dst, text)
	}
	return appendPrintable(dst, text)
}

// header returns the column names as a row.
func (l *layout) header(schema []types.Field) (row []byte) {
	for c, field := range schema {
		row = l.appendText(append(row, l.before[c]...), []byte(field.Name))
	}
	return append(row, l.end...)
}

// column is one vector of a batch, with the slots of the common types at hand.
// At most one of the three slices is set.
type column struct {
	v       *vec.Vector
	ints    []int64
	doubles []float64
	spans   []vec.Span
}

func newColumn(buf *vec.Buffer, v *vec.Vector) column {
	switch {
	case v.Type.IsInteger() && v.ValuePhys() <= vec.I64:
		v = buf.Convert(v, vec.I64)
		return column{v: v, ints: vec.Data[int64](v)}
	case v.Type.Kind == types.Double:
		v = buf.Convert(v, vec.F64)
		return column{v: v, doubles: vec.Data[float64](v)}
	case v.Type.Kind == types.Varchar:
		v = buf.Flatten(v)
		return column{v: v, spans: vec.Data[vec.Span](v)}
	}
	return column{v: buf.Flatten(v)}
}

// encoder is one worker's stage.
type encoder struct {
	env    *flow.Env
	layout *layout
	emit   func(rows []byte) error // never given an empty text

	bufs        []vec.Buffer
	cols        []column
	at, rows    int // of cols: the next to encode, and their number
	draft, cell []byte
	scratch     mem.Scratch
	staged      []byte
}

func newEncoder(env *flow.Env, l *layout, emit func([]byte) error) *encoder {
	return &encoder{env: env, layout: l, emit: emit}
}

func (e *encoder) Add(b *vec.Batch) (bool, error) {
	e.bufs, e.cols = vec.Resize(e.bufs, len(b.Cols)), e.cols[:0]
	for c, v := range b.Cols {
		e.cols = append(e.cols, newColumn(&e.bufs[c], v))
	}
	e.at, e.rows = 0, b.Len
	return e.encode()
}

// encode stages rows of the batch until they end or the stage is full.
func (e *encoder) encode() (full bool, err error) {
	room := int(min(stageBytes, e.env.Mem.Share()/16/int64(e.env.Pool.Threads())))
	for e.at < e.rows && !full && err == nil {
		for e.draft = e.draft[:0]; e.at < e.rows && len(e.draft) < draftBytes; e.at++ {
			e.draft = e.appendRow(e.draft, e.at)
		}
		if err = e.scratch.Cover(e.env.Mem, cap(e.draft)+cap(e.cell)); err == nil {
			e.staged, err = mem.Append(e.env.Mem, e.staged, e.draft)
		}
		full = len(e.staged) >= room
	}
	return full, err
}

// Flush also passes on the rest of a batch that did not fit, which a full stage still has.
func (e *encoder) Flush() error {
	for len(e.staged) > 0 {
		rows := e.staged
		e.staged = rows[:0]
		if err := e.emit(rows); err != nil {
			return err
		}
		if _, err := e.encode(); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) appendRow(dst []byte, i int) []byte {
	l := e.layout
	careful := l.quoting != nil && l.quoting.careful
	for c := range e.cols {
		col := &e.cols[c]
		if before := l.before[c]; len(before) == 1 {
			dst = append(dst, before[0]) // spares a call to memmove
		} else {
			dst = append(dst, before...)
		}
		switch {
		case !col.v.Valid.Has(i):
			dst = append(dst, l.null...)
		case careful && col.v.Phys != vec.Spans && !col.v.Type.IsNested():
			dst = l.quoting.appendValue(dst, &e.cell, col.v, i)
		case col.ints != nil:
			dst = strconv.AppendInt(dst, col.ints[i], 10)
		case col.doubles != nil && isFinite(col.doubles[i]):
			dst = vec.AppendFloat(dst, col.doubles[i], 64)
		case col.spans != nil && (l.escaping != asJSON || col.v.Type != types.JSON()):
			s := col.spans[i]
			dst = l.appendText(dst, col.v.Heap[s.Off:][:s.Len])
		case l.escaping == asJSON:
			dst = e.appendJSON(dst, col.v, i)
		case col.v.Phys == vec.Spans:
			e.cell = vec.AppendText(e.cell[:0], col.v, i)
			dst = l.appendText(dst, e.cell)
		default: // numbers, times and the like hold nothing to escape
			dst = vec.AppendText(dst, col.v, i)
		}
	}
	return append(dst, l.end...)
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
