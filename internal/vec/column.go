package vec

import (
	"math"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
)

// Column is a flat vector that grows, owns copies of its values, and is charged
// to an account. Integers are kept at the widest layout appended so far.
type Column struct {
	v       Vector
	acct    *mem.Account
	valid   Mask
	child   *Column
	scratch Buffer
	rows    []uint32
}

// NewColumn returns an empty column.
func NewColumn(acct *mem.Account, t types.Type) *Column {
	c := &Column{acct: acct, v: Vector{Type: t, Phys: PhysOf(t)}}
	if c.v.Phys.IsInt() {
		c.v.Phys = I8
	}
	if t.Kind == types.List {
		c.child = NewColumn(acct, t.ElemType())
		c.v.Child = &c.child.v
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
	if c.child != nil {
		size += c.child.Size()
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
	if c.child != nil {
		start = c.child.Len()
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
	if c.child != nil {
		c.rows = c.rows[:0]
		for i, s := range spans {
			for j := range dst[i].Len {
				c.rows = append(c.rows, s.Off+j)
			}
		}
		if len(c.rows) == 0 {
			return nil
		}
		return c.child.Append(c.scratch.Inner().Gather(v.Child, c.rows))
	}
	if c.v.Heap, err = mem.Extend(c.acct, c.v.Heap, end); err != nil {
		return err
	}
	for i, s := range spans {
		copy(c.v.Heap[dst[i].Off:][:dst[i].Len], v.Heap[s.Off:])
	}
	return nil
}

// Reset empties the column and keeps its storage.
func (c *Column) Reset() {
	c.v.Len, c.v.Data, c.v.Heap, c.v.Valid, c.v.Bounds = 0, c.v.Data[:0], c.v.Heap[:0], nil, Bounds{}
	if c.child != nil {
		c.child.Reset()
	}
}

// Free empties the column and gives its storage back.
func (c *Column) Free() {
	mem.Free(c.acct, c.v.Data)
	mem.Free(c.acct, c.v.Heap)
	mem.Free(c.acct, c.valid)
	c.v.Data, c.v.Heap, c.valid = nil, nil, nil
	c.Reset()
	if c.child != nil {
		c.child.Free()
	}
}
