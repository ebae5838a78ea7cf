package stream

import (
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Unnest replaces the list columns of in by their elements, side by side and
// padded with NULL to the longest, and repeats the other columns.
func Unnest(env *flow.Env, in flow.Stream, typs []types.Type, lists []int) flow.Stream {
	info := reshaped(in.Info(), typs)
	for i := range typs {
		if !slices.Contains(lists, i) {
			info.Domains[i] = in.Info().Domain(i)
		}
	}
	return &mapped{in, info, func(c flow.Cursor) flow.Cursor {
		u := &unnestCursor{Cursor: c, batch: env.Tuning.Batch(), types: typs, bufs: make([]vec.Buffer, len(typs))}
		u.out.Cols = make([]*vec.Vector, len(typs))
		u.only = -1
		if len(lists) == 1 {
			u.only = lists[0]
		}
		u.lists = make([]*listColumn, len(typs))
		for _, i := range lists {
			u.lists[i] = new(listColumn)
		}
		return u
	}}
}

type unnestCursor struct {
	flow.Cursor
	batch int
	types []types.Type
	lists []*listColumn // by column; nil for the others
	only  int           // the column of the one list, if there are no more, or -1
	walk  vec.Walk      // of that one

	in        *vec.Batch
	lengths   []uint32 // output rows for each row of in
	row       int      // the next row of in, and its next element
	elem      uint32
	rows, nth []uint32 // for each output row
	pos       flow.Position
	bufs      []vec.Buffer
	out       vec.Batch
}

type listColumn struct {
	flat  vec.Buffer
	v     *vec.Vector
	elems []uint32
	valid vec.Mask
}

func (c *unnestCursor) Claim() (int, error) {
	m, err := c.Cursor.Claim()
	c.pos.Start(m)
	return m, err
}

func (c *unnestCursor) Next() (*vec.Batch, error) {
	for c.in == nil || !c.expand() {
		b, err := c.Cursor.Next()
		if c.in = b; b == nil || err != nil {
			return nil, err
		}
		c.measure(b)
	}
	for i, v := range c.in.Cols {
		switch l := c.lists[i]; {
		case l == nil:
			c.out.Cols[i] = c.bufs[i].Gather(v, c.rows)
		case i == c.only:
			c.out.Cols[i] = c.walk.Take(&c.bufs[i], l.v.Child)
		default:
			c.out.Cols[i] = l.elements(&c.bufs[i], c.types[i], c.rows, c.nth)
		}
	}
	c.out.Len, c.out.Pos = len(c.rows), c.pos.Advance(len(c.rows))
	return &c.out, nil
}

func (c *unnestCursor) measure(b *vec.Batch) {
	if c.only >= 0 {
		l := c.lists[c.only]
		l.v = l.flat.Flatten(b.Cols[c.only])
		c.walk.Start(l.v, b.Sel)
		return
	}
	c.row, c.elem = 0, 0
	c.lengths = vec.Resize(c.lengths, b.Len)
	clear(c.lengths)
	for i, l := range c.lists {
		if l == nil {
			continue
		}
		l.v = l.flat.Flatten(b.Cols[i])
		for r, s := range vec.Data[vec.Span](l.v) {
			if b.Sel.Has(r) && l.v.Valid.Has(r) {
				c.lengths[r] = max(c.lengths[r], s.Len)
			}
		}
	}
}

// expand lists the output rows of the next batch, and reports whether there are any.
func (c *unnestCursor) expand() bool {
	if c.only >= 0 {
		more := c.walk.Next(c.batch)
		c.rows = c.walk.Owners
		return more
	}
	c.rows, c.nth = c.rows[:0], c.nth[:0]
	for ; c.row < len(c.lengths); c.row, c.elem = c.row+1, 0 {
		for ; c.elem < c.lengths[c.row]; c.elem++ {
			if len(c.rows) == c.batch {
				return true
			}
			c.rows, c.nth = append(c.rows, uint32(c.row)), append(c.nth, c.elem)
		}
	}
	return len(c.rows) > 0
}

func (l *listColumn) elements(buf *vec.Buffer, t types.Type, rows, nth []uint32) *vec.Vector {
	spans, missing := vec.Data[vec.Span](l.v), 0
	l.elems = vec.Resize(l.elems, len(rows))
	l.valid.Fill(len(rows), true)
	for i, r := range rows {
		l.elems[i] = spans[r].Off + nth[i]
		if nth[i] >= spans[r].Len || !l.v.Valid.Has(int(r)) {
			l.valid.Clear(i)
			missing++
		}
	}
	if missing == len(rows) { // there may be no element at all to stand under the NULLs
		return buf.Nulls(t, len(rows))
	}
	return buf.Pick(l.v.Child, l.elems, l.valid)
}
