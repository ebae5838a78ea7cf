package table

import (
	"math"
	"slices"
	"strconv"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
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
func (l *layout) header(schema []vec.Field) (row []byte) {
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
	case v.Type.Kind == vec.Double:
		v = buf.Convert(v, vec.F64)
		return column{v: v, doubles: vec.Data[float64](v)}
	case v.Type.Kind == vec.Varchar:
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
	draft, cell []byte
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
	for i := range b.Len {
		e.draft = e.appendRow(e.draft, i)
		if len(e.draft) >= draftBytes || i == b.Len-1 {
			var err error
			if e.staged, err = appendCharged(e.env.Mem, e.staged, e.draft); err != nil {
				return false, err
			}
			e.draft = e.draft[:0]
		}
	}
	share := e.env.Mem.Share() / 16 / int64(e.env.Pool.Threads())
	return int64(len(e.staged)) >= min(stageBytes, share), nil
}

func (e *encoder) Flush() error {
	rows := e.staged
	if len(rows) == 0 {
		return nil
	}
	e.staged = rows[:0]
	return e.emit(rows)
}

func (e *encoder) appendRow(dst []byte, i int) []byte {
	l := e.layout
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
		case col.ints != nil:
			dst = strconv.AppendInt(dst, col.ints[i], 10)
		case col.doubles != nil && isFinite(col.doubles[i]):
			dst = vec.AppendFloat(dst, col.doubles[i], 64)
		case col.spans != nil:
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

// appendCharged is append for a slice that belongs to an account.
func appendCharged(acct *mem.Account, dst, src []byte) ([]byte, error) {
	at := len(dst)
	dst, err := mem.Extend(acct, dst, at+len(src))
	if err == nil {
		copy(dst[at:], src)
	}
	return dst, err
}
