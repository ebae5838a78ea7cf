package stream

import (
	"cmp"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/vec"
)

// A splitter passes batches on whole, or in pieces once one has proved too large.
type splitter struct {
	whole *vec.Batch // the batch that is being cut, or nil
	at    int
	rows  int // in a piece; 0 until a batch has been too large
	most  int // in a piece; 0 for a whole batch

	bufs []vec.Buffer
	sel  vec.Mask
	out  vec.Batch
}

func (s *splitter) next(in flow.Cursor) (*vec.Batch, error) {
	if s.rows == 0 {
		return in.Next()
	}
	if s.whole == nil || s.at == s.whole.Len {
		b, err := in.Next()
		// Rows may have become narrower, so pieces grow back.
		if s.whole, s.rows = nil, min(s.rows+(s.rows+7)/8, cmp.Or(s.most, vec.BatchRows)); b == nil || err != nil || b.Len <= s.rows {
			return b, err
		}
		s.whole, s.at = b, 0
	}
	b, lo := s.whole, s.at
	s.at = min(lo+s.rows, b.Len)
	s.bufs, s.out = vec.Resize(s.bufs, len(b.Cols)), vec.Batch{Cols: s.out.Cols[:0], Len: s.at - lo, Pos: b.Pos + int64(lo)}
	for i, v := range b.Cols {
		s.out.Cols = append(s.out.Cols, s.bufs[i].Slice(v, lo, s.at))
	}
	if b.Sel != nil {
		s.out.Sel = s.sel.Fill(s.out.Len, false)
		s.out.Sel.CopyFrom(0, b.Sel, lo, s.out.Len)
	}
	return &s.out, nil
}

// again has the rows that next just returned come again, in smaller pieces.
func (s *splitter) again(last *vec.Batch) {
	if s.whole == nil {
		s.whole, s.at = last, last.Len
	}
	s.at, s.rows = s.at-last.Len, max(1, last.Len/4)
}
