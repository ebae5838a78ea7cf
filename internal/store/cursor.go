package store

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/vec"
)

// cursor slices chunks in place, and copies only rows that an index chose.
type cursor struct {
	scan *scan
	m    *morsel
	seg  *segment
	at   int // rows of the morsel already given
	pos  int64
	bufs []cursorColumn
	sel  vec.Mask
	out  vec.Batch
}

type cursorColumn struct {
	chunk         vec.Vector
	rows, recoded vec.Buffer
}

func (c *cursor) Claim() (int, error) {
	s := c.scan
	number := s.next.Claim(len(s.morsels))
	if number != flow.Done {
		c.m, c.at, c.pos = &s.morsels[number], 0, flow.Start(number)
		c.seg = s.view.parts[c.m.part].data
		s.env.Progress.Done.Add(int64(c.m.len()))
	}
	return number, nil
}

func (c *cursor) Next() (b *vec.Batch, err error) {
	m := c.m
	n := min(c.scan.batch, m.len()-c.at)
	if n == 0 {
		return nil, nil
	}
	for i, cols := 0, c.scan.cols[m.part]; i < len(cols); i++ {
		col, buf := &cols[i], &c.bufs[i]
		if c.at == 0 && m.rows == nil {
			if buf.chunk, err = col.chunk(m.chunk); err != nil {
				return nil, err
			}
		}
		var v *vec.Vector
		if m.rows == nil {
			v = buf.rows.Slice(&buf.chunk, m.lo+c.at, m.lo+c.at+n)
		} else if v, err = col.gather(&buf.rows, m.rows[c.at:c.at+n]); err != nil {
			return nil, err
		}
		if col.recode != nil {
			codes := buf.recoded.Reset(v.Type, codePhys(col.dict.Values.Len), n)
			recode(codes.Data, codes.Phys, v, col.recode)
			codes.Valid, codes.Bounds = v.Valid, v.Bounds
			v = codes
		}
		if col.dict != nil {
			v.Dict = col.dict
		}
		c.out.Cols[i] = v
	}
	if deleted := c.scan.view.deleted; deleted != nil {
		c.out.Sel = c.sel.Fill(n, false)
		c.sel.CopyFrom(0, deleted, c.seg.starts[m.chunk]+m.lo+c.at, n)
		for i := range c.sel {
			c.sel[i] = ^c.sel[i]
		}
	}
	c.out.Len, c.out.Pos = n, c.pos+int64(c.at)
	c.at += n
	return &c.out, nil
}

func (c *cursor) Close() {}

// gather returns the given rows, which ascend, in buf.
func (r *reader) gather(buf *vec.Buffer, rows []uint32) (*vec.Vector, error) {
	var out *vec.Vector
	plainText := r.phys == vec.Spans
	if plainText {
		out = buf.Reset(r.typ, vec.Spans, len(rows))
	} else {
		out = buf.Gather(&r.whole, rows)
	}
	starts := r.seg.starts
	for i, chunk := 0, r.seg.chunkOf(int(rows[0])); i < len(rows); chunk++ {
		first := i
		for i < len(rows) && int(rows[i]) < starts[chunk+1] {
			i++
		}
		if state := &r.states[chunk]; first == i || state.verified.Load() && state.nulls == 0 && !plainText {
			continue
		}
		v, err := r.chunk(chunk)
		if err != nil {
			return nil, err
		}
		for j := first; j < i; j++ {
			if row := int(rows[j]) - starts[chunk]; !v.Valid.Has(row) {
				buf.SetNull(j)
			} else if plainText {
				buf.SetBytes(j, v.Bytes(row))
			}
		}
		if len(out.Heap) > maxHeapBytes {
			return nil, errTooMuchText()
		}
	}
	return out, nil
}
