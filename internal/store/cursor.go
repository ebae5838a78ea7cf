package store

import (
	"math"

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
	read int64 // bytes
	bufs []cursorColumn
	sel  vec.Mask
	out  vec.Batch

	unpacker *unpacker
}

type cursorColumn struct {
	chunk         vec.Vector
	rows, recoded vec.Buffer
	overlay       *overlay // made when a patch is first met
}

func (c *cursor) Claim() (int, error) {
	s := c.scan
	number := s.next.Claim(len(s.morsels))
	if number != flow.Done {
		c.m, c.at, c.pos = &s.morsels[number], 0, flow.Start(number)
		c.seg = s.view.parts[c.m.part].data
		s.env.Progress.Done.Add(int64(c.m.len()))
		if skip, err := s.isCutOff(c.m); skip || err != nil {
			c.at = c.m.len()
			return number, err
		}
	}
	return number, nil
}

func (c *cursor) Next() (b *vec.Batch, err error) {
	m := c.m
	n := min(c.scan.batch, m.len()-c.at)
	if n == 0 {
		return nil, nil
	}
	first := c.seg.starts[m.chunk] + m.lo + c.at
	for i, cols := 0, c.scan.cols[m.part]; i < len(cols); i++ {
		if m.rows == nil {
			c.out.Cols[i], err = c.slice(&cols[i], &c.bufs[i], first, n)
		} else {
			c.out.Cols[i], err = cols[i].gather(&c.bufs[i], m.rows[c.at:c.at+n])
		}
		if err != nil {
			return nil, err
		}
	}
	c.read += flow.Size(c.out.Cols[:len(c.scan.cols[m.part])])
	if c.scan.rowIDs {
		c.out.Cols[len(c.out.Cols)-1] = c.rowIDs(n)
	}
	c.out.Sel = c.live(first, n)
	c.out.Len, c.out.Pos = n, c.pos+int64(c.at)
	c.at += n
	return &c.out, nil
}

func (c *cursor) Close() { c.scan.env.Progress.Read.Add(c.read) }

// slice returns the next n rows of a morsel's range, of which the first has that number.
func (c *cursor) slice(col *scanColumn, buf *cursorColumn, first, n int) (v *vec.Vector, err error) {
	lo := c.m.lo + c.at
	if col.inFrames {
		if c.unpacker == nil {
			c.unpacker = new(unpacker)
		}
		v, err = col.unpackRange(&buf.rows, c.unpacker, c.m.chunk, lo, lo+n)
	} else if c.at == 0 {
		buf.chunk, err = col.inPlace(c.m.chunk)
	}
	if err != nil {
		return nil, err
	}
	if !col.inFrames {
		v = buf.rows.Slice(&buf.chunk, lo, lo+n)
	}
	if v, err = col.recoded(buf, v); err != nil || col.patches == nil {
		return v, err
	}
	return col.patchRange(buf, v, first)
}

// live returns which of the next n rows are not deleted, or nil if that is all.
func (c *cursor) live(first, n int) vec.Mask {
	deleted := &c.scan.view.parts[c.m.part].deleted
	if deleted.count == 0 {
		return nil
	}
	if c.m.rows == nil {
		if deleted.within(first, first+n) == 0 {
			return nil
		}
		return deleted.others(&c.sel, first, n)
	}
	sel := c.sel.Fill(n, true)
	for i, row := range c.m.rows[c.at:][:n] {
		if deleted.has(int(row)) {
			sel.Clear(i)
		}
	}
	return sel
}

// rowIDs returns the ids of the next n rows, as narrow as the table allows.
func (c *cursor) rowIDs(n int) *vec.Vector {
	last := len(c.bufs) - 1
	bounds, phys := c.scan.info.Domains[last].Bounds, vec.I64
	if bounds.Max <= math.MaxInt32 {
		phys = vec.I32
	}
	v := c.bufs[last].rows.Reset(c.scan.info.Types[last], phys, n)
	if v.Bounds = bounds; phys == vec.I32 {
		fillIDs(c, vec.Data[int32](v))
	} else {
		fillIDs(c, vec.Data[int64](v))
	}
	return v
}

func fillIDs[T int32 | int64](c *cursor, ids []T) {
	m := c.m
	if m.rows == nil {
		first := T(c.scan.order.idOf(m.part, c.seg.starts[m.chunk]+m.lo+c.at))
		for i := range ids {
			ids[i] = first + T(i)
		}
		return
	}
	s := new(stretch)
	for i, row := range m.rows[c.at:][:len(ids)] {
		if int(row) >= s.row+s.count || int(row) < s.row {
			s = c.scan.order.stretchAt(m.part, int(row))
		}
		ids[i] = T(s.id) + T(int(row)-s.row)
	}
}

// gather returns the given rows of the part, as the scan gives them.
func (col *scanColumn) gather(buf *cursorColumn, rows []uint32) (*vec.Vector, error) {
	v, err := col.reader.gather(&buf.rows, rows)
	if err != nil {
		return nil, err
	}
	if v, err = col.recoded(buf, v); err != nil || col.patches == nil {
		return v, err
	}
	return col.patchRows(buf, v, rows)
}

// recoded turns codes of the part's dictionary into those of the table's, or into
// values if the dictionary has not been verified whole.
func (col *scanColumn) recoded(buf *cursorColumn, v *vec.Vector) (*vec.Vector, error) {
	if col.pages != nil {
		return col.pages.flatten(&buf.recoded, v)
	}
	if col.recode != nil {
		codes := buf.recoded.Reset(v.Type, codePhys(col.dict.Values.Len), v.Len)
		recode(codes.Data, codes.Phys, v, col.recode)
		codes.Valid, codes.Bounds = v.Valid, v.Bounds
		v = codes
	}
	if col.dict != nil {
		v.Dict = col.dict
	}
	return v, nil
}
