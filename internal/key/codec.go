package key

import (
	"math"
	"math/bits"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Codec is the layout of the keys of some columns. It is immutable.
type Codec struct {
	cols     []Column
	segments []segment
	packed   bool
	leading  int    // how many segments the leading columns take, if not packed
	leadMask uint64 // their bits, if packed
	whole    bool   // every column is leading
}

type segmentKind uint8

const (
	wordSegment segmentKind = iota
	textSegment
	listSegment
	tailSegment
)

// segment is one stretch of a key.
type segment struct {
	kind  segmentKind
	lanes []lane // of a word
	bits  uint   // of a word
	col   int    // of the other kinds
	flip  byte   // FF if descending
	elem  *Codec // of the children of a nested type
}

// size is the length in bytes of a word segment.
func (s *segment) size() uint32 { return uint32(s.bits+7) / 8 }

// source is the integer that a lane takes from its column.
type source uint8

const (
	fromNothing source = iota // the lane only tells whether the row is NULL
	fromInt
	fromCode
	fromFloat
	fromHigh // the upper word of a 128-bit integer, or of an interval's length
	fromLow
	fromMonths
	fromDays
)

// lane is a bit field that holds an integer x from lo to hi as x*sign + offset.
type lane struct {
	col          int
	source       source
	lo, hi       int64
	sign, offset uint64
	marksNull    bool   // no value has the code null
	null         uint64 // the code of a NULL row
	bits, shift  uint
}

// New returns the codec of the given columns, which may be none.
func New(cols []Column) *Codec { return NewLeading(cols, len(cols)) }

// NewLeading is New, for keys that Leading can cut after the first n columns.
func NewLeading(cols []Column, n int) *Codec {
	c := layOut(cols, len(cols), true)
	c.whole = n == len(cols)
	if len(c.segments) == 0 {
		c.segments = []segment{{}}
	}
	if c.packed = len(c.segments) == 1 && c.segments[0].kind == wordSegment; !c.packed {
		c = layOut(cols, n, true)
		c.whole = n == len(cols)
		return c
	}
	for _, l := range c.segments[0].lanes {
		if l.col < n {
			c.leadMask |= l.mask() << l.shift
		}
	}
	return c
}

// layOut starts a new segment at column cut. Without a tail, no key is a prefix of another.
func layOut(cols []Column, cut int, tail bool) *Codec {
	c := &Codec{cols: cols}
	open := false
	for i, col := range cols {
		if i == cut {
			c.leading, open = len(c.segments), false
		}
		lanes := lanesOf(col)
		if lanes == nil && col.Type.IsBytes() && tail && i == len(cols)-1 && !col.Desc && (!col.NullsFirst || col.Domain.NoNulls) {
			c.segments = append(c.segments, segment{kind: tailSegment, col: i})
			break
		}
		for _, l := range withNulls(col, lanes) {
			if l.col = i; !open || c.segments[len(c.segments)-1].bits+l.bits > 64 {
				c.segments, open = append(c.segments, segment{}), true
			}
			s := &c.segments[len(c.segments)-1]
			for j := range s.lanes {
				s.lanes[j].shift += l.bits
			}
			s.lanes, s.bits = append(s.lanes, l), s.bits+l.bits
		}
		if lanes == nil {
			c.segments, open = append(c.segments, variableSegment(col, i)), false
		}
	}
	return c
}

func variableSegment(col Column, i int) segment {
	s := segment{kind: textSegment, col: i}
	if col.Desc {
		s.flip = 0xff
	}
	if col.Type.IsNested() {
		var children []Column
		for _, f := range col.Type.Children() {
			children = append(children, Column{Type: f.Type, Strict: col.Strict})
		}
		s.kind, s.elem = listSegment, layOut(children, len(children), false)
	}
	return s
}

// coded reports whether the column's dictionary codes order as its keys do.
func (c Column) coded() bool {
	d := c.Domain.Dict
	return d != nil && d.Sorted && Column{Type: c.Type}.Lossless()
}

// lanesOf returns the lanes of a fixed-width column, most significant first,
// and nil for any other.
func lanesOf(c Column) []lane {
	full := func(s source, width int) lane {
		hi := int64(math.MaxInt64) >> (64 - width)
		return lane{source: s, lo: ^hi, hi: hi}
	}
	p, b := vec.PhysOf(c.Type), c.Domain.Bounds
	switch {
	case c.coded():
		return []lane{{source: fromCode, hi: int64(c.Domain.Dict.Values.Len - 1)}}
	case c.Type.Kind == types.Null:
		return []lane{{source: fromInt}}
	case p.IsInt() && b.Known:
		return []lane{{source: fromInt, lo: b.Min, hi: max(b.Min, b.Max)}}
	case c.Type.Kind == types.Boolean:
		return []lane{{source: fromInt, hi: 1}}
	case p <= vec.I64:
		return []lane{full(fromInt, 8*p.Size())}
	case p == vec.I128:
		return []lane{full(fromHigh, 64), full(fromLow, 64)}
	case p == vec.F32:
		return []lane{{source: fromFloat, lo: ^int64(inf32), hi: nan32}}
	case p == vec.F64:
		return []lane{{source: fromFloat, lo: ^int64(inf64), hi: nan64}}
	case p == vec.Periods && c.Strict:
		return []lane{full(fromHigh, lengthHighBits), full(fromLow, 64), full(fromMonths, 32), full(fromDays, 32)}
	case p == vec.Periods:
		return []lane{full(fromHigh, lengthHighBits), full(fromLow, 64)}
	}
	return nil
}

// lengthHighBits is enough because an interval is under 2^73 microseconds long.
const lengthHighBits = 11

// withNulls assigns the codes of a column's lanes. The first lane gets one for
// NULL, and if it has none to spare, a lane is put before it.
func withNulls(c Column, lanes []lane) []lane {
	if !c.Domain.NoNulls {
		if lanes == nil || uint64(lanes[0].hi-lanes[0].lo) == math.MaxUint64 {
			lanes = append([]lane{{source: fromNothing}}, lanes...)
		}
		lanes[0].marksNull = true
	}
	for i := range lanes {
		l := &lanes[i]
		top := uint64(l.hi - l.lo)
		l.sign, l.offset = 1, -uint64(l.lo)
		if c.Desc {
			l.sign, l.offset = math.MaxUint64, uint64(l.hi)
		}
		if l.marksNull {
			if top++; c.NullsFirst {
				l.offset++
			} else {
				l.null = top
			}
		}
		l.bits = uint(bits.Len64(top))
	}
	return lanes
}

func (l *lane) mask() uint64 { return 1<<l.bits - 1 }

// Packed reports whether keys are words rather than bytes.
func (c *Codec) Packed() bool { return c.packed }

// Bits is how many low bits of a packed key are used.
func (c *Codec) Bits() int { return int(c.segments[0].bits) }

// Type is the type of Keys.Vector.
func (c *Codec) Type() types.Type {
	if c.packed {
		return types.Of(types.BigInt)
	}
	return types.Of(types.Blob)
}

// Domain is what holds for column i as Decode returns it.
func (c *Codec) Domain(i int) flow.Domain {
	d := c.cols[i].Domain
	if !c.cols[i].coded() {
		d.Dict = nil
	}
	return d
}

// Leading returns the keys of only the leading columns. Each is at most the key
// that it came from, and above every key with lesser leading columns.
func (c *Codec) Leading(b *Buffer, k Keys) Keys {
	switch {
	case c.whole:
		return k
	case c.packed:
		b.leadWords = vec.Resize(b.leadWords, len(k.Words))
		for i, w := range k.Words {
			b.leadWords[i] = w & c.leadMask
		}
		return Keys{Words: b.leadWords}
	}
	b.leadSpans = vec.Resize(b.leadSpans, len(k.Spans))
	for i, s := range k.Spans {
		b.leadSpans[i] = vec.Span{Off: s.Off, Len: skip(c.segments[:c.leading], k.Heap[s.Off:], 0)}
	}
	return Keys{Spans: b.leadSpans, Heap: k.Heap}
}
