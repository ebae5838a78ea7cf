package vec

import (
	"math"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
)

// Column is a flat vector that grows, owns copies of its values, and is charged
// to an account. Integers are kept at the widest layout appended so far.
type Column struct {
	v       Vector
	acct    *mem.Account
	valid   Mask
	parts   []*Column // the children of a nested type
	scratch Buffer
	walk    *Walk
}

// NewColumn returns an empty column.
func NewColumn(acct *mem.Account, t types.Type) *Column {
	c := &Column{acct: acct, v: Vector{Type: t, Phys: PhysOf(t)}}
	if c.v.Phys.IsInt() {
		c.v.Phys = I8
	}
	if t.IsNested() {
		var children []*Vector
		for _, f := range t.Children() {
			part := NewColumn(acct, f.Type)
			c.parts, children = append(c.parts, part), append(children, &part.v)
		}
		c.v.Child = ChildOf(t, children, 0)
	}
	return c
}

// Len is the number of rows.
func (c *Column) Len() int { return c.v.Len }

// Vector returns the whole column, valid until the next change.
func (c *Column) Vector() *Vector { return &c.v }

// Size is the memory that the rows take, in bytes.
func (c *Column) Size() int {
	size := len(c.v.Data) + len(c.v.Heap) + 8*len(c.v.Valid)
	for _, part := range c.parts {
		size += part.Size()
	}
	return size
}

// Append copies every row of v, which has any form, to the end.
func (c *Column) Append(v *Vector) error {
	if v.Len == 0 {
		return nil
	}
	v = c.scratch.Flatten(v)
	if v.Phys > c.v.Phys {
		if err := c.widen(v.Phys); err != nil {
			return err
		}
	}
	at, size := c.v.Len, c.v.Phys.Size()
	var err error
	if c.v.Data, err = mem.Extend(c.acct, c.v.Data, (at+v.Len)*size); err != nil {
		return err
	}
	if v.Phys == Spans {
		err = c.appendSpans(Cast[Span](c.v.Data)[at:], v)
	} else {
		convertSlots(c.v.Data[at*size:], c.v.Phys, v.Data, v.Phys)
	}
	if err != nil {
		return err
	}
	if v.Valid != nil || c.v.Valid != nil {
		if c.valid, err = mem.Extend(c.acct, c.valid, Words(at+v.Len)); err != nil {
			return err
		}
		if c.v.Valid == nil {
			c.valid.CopyFrom(0, nil, 0, at)
		}
		c.valid.CopyFrom(at, v.Valid, 0, v.Len)
		c.v.Valid = c.valid
	}
	if at == 0 {
		c.v.Bounds = v.Bounds
	}
	c.v.Bounds = c.v.Bounds.Union(v.Bounds)
	c.v.Len += v.Len
	return nil
}

func (c *Column) widen(p Phys) error {
	data, err := mem.Extend(c.acct, []byte(nil), c.v.Len*p.Size())
	if err != nil {
		return err
	}
	convertSlots(data, p, c.v.Data, c.v.Phys)
	mem.Free(c.acct, c.v.Data)
	c.v.Data, c.v.Phys = data, p
	return nil
}

func (c *Column) appendSpans(dst []Span, v *Vector) (err error) {
	start := len(c.v.Heap)
	if c.v.Child != nil {
		start = c.v.Child.Len
	}
	spans, end := Data[Span](v), start
	for i, s := range spans {
		if !v.Valid.Has(i) {
			s.Len = 0
		}
		dst[i] = Span{uint32(end), s.Len}
		end += int(s.Len)
	}
	if int64(end) > math.MaxUint32 {
		return fault.New(fault.Limit, "over 4 GiB of one %s column would have to be held in one piece", c.v.Type)
	}
	if c.v.Child != nil {
		if err = c.appendChildren(v); err == nil {
			c.v.Child.Len = end
		}
		return err
	}
	if c.v.Heap, err = mem.Extend(c.acct, c.v.Heap, end); err != nil {
		return err
	}
	copySpans(c.v.Heap, dst, v.Heap, spans)
	return nil
}

// fetchRows is how many texts are prefetched at once.
const fetchRows = 16

// Scattered guesses whether texts lie all over their heap, as those of gathered rows do.
func Scattered(spans []Span) bool {
	const near = 1 << 10
	return len(spans) > 2 && (spans[1].Off-spans[0].Off > spans[0].Len+near || spans[2].Off-spans[1].Off > spans[1].Len+near)
}

// copySpans moves texts to places that follow one another, and end with the heap.
func copySpans(heap []byte, to []Span, src []byte, from []Span) {
	const short = 16 // bytes that are moved as one, with whatever follows the text
	to = to[:len(from)]
	scattered := Scattered(from)
	for i, s := range from {
		if scattered && i%fetchRows == 0 {
			simd.PrefetchTexts(src, Cast[uint64](from[min(len(from), i+fetchRows):min(len(from), i+2*fetchRows)]))
		}
		d := to[i]
		if d.Len <= short && int(d.Off)+short <= len(heap) && int(s.Off)+short <= len(src) {
			*(*[short]byte)(heap[d.Off:]) = *(*[short]byte)(src[s.Off:])
		} else if d.Len > 0 {
			copy(heap[d.Off:][:d.Len], src[s.Off:])
		}
	}
}

// appendChildren copies the rows of v's children that its spans select, about a
// batch at a time, so that the scratch space does not grow with the lists.
func (c *Column) appendChildren(v *Vector) error {
	if c.walk == nil {
		c.walk = new(Walk)
	}
	walk := c.walk
	for walk.Start(v, nil); walk.Next(BatchRows); {
		for k, child := range v.Children() {
			if err := c.parts[k].Append(walk.Take(c.scratch.Inner(), child)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Reset empties the column and keeps its storage.
func (c *Column) Reset() {
	c.v.Len, c.v.Data, c.v.Heap, c.v.Valid, c.v.Bounds = 0, c.v.Data[:0], c.v.Heap[:0], nil, Bounds{}
	for _, part := range c.parts {
		part.Reset()
	}
	if c.v.Child != nil {
		c.v.Child.Len = 0
	}
}

// Free empties the column and gives its storage back.
func (c *Column) Free() {
	mem.Free(c.acct, c.v.Data)
	mem.Free(c.acct, c.v.Heap)
	mem.Free(c.acct, c.valid)
	c.v.Data, c.v.Heap, c.valid = nil, nil, nil
	c.Reset()
	for _, part := range c.parts {
		part.Free()
	}
}

// Expect makes room for the slots of n rows at the column's present width, which
// saves holding them twice as the column grows.
func (c *Column) Expect(n int) error {
	data, err := mem.Extend(c.acct, c.v.Data, max(n, c.v.Len)*c.v.Phys.Size())
	c.v.Data = data[:len(c.v.Data)]
	return err
}

// ExpectText makes room for so many bytes of text in all.
func (c *Column) ExpectText(size int) error {
	heap, err := mem.Extend(c.acct, c.v.Heap, max(size, len(c.v.Heap)))
	c.v.Heap = heap[:len(c.v.Heap)]
	return err
}
