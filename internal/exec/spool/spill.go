package spool

import (
	"cmp"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/sorter"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// flush sends the rows that a worker holds to the sorter.
func (s *Spool) flush(w *worker) error {
	w.bufs = vec.Resize(w.bufs, len(s.info.Types))
	for k, p := range w.pieces {
		whole := p.chunk.Vectors()
		for lo := p.lo; lo < p.hi; lo += vec.BatchRows {
			b := vec.Batch{Len: min(vec.BatchRows, p.hi-lo), Pos: p.pos + int64(lo-p.lo)}
			for i, v := range whole {
				b.Cols = append(b.Cols, w.bufs[i].Slice(v, lo, lo+b.Len))
			}
			if err := cmp.Or(s.env.Ctx.Err(), s.write(w, &b)); err != nil {
				return err
			}
		}
		if k+1 == len(w.pieces) || w.pieces[k+1].chunk != p.chunk {
			p.chunk.Free()
		}
	}
	w.free()
	return nil
}

func (s *Spool) startSorter() {
	partition := key.Column{Type: types.Of(types.BigInt), Domain: flow.Domain{NoNulls: true, Bounds: vec.Between(0, int64(s.spec.Partitions))}}
	s.sorter = sorter.New(s.env, sorter.Spec{Codec: key.New([]key.Column{partition}), Types: s.info.Types, Domains: s.info.Domains, Stable: true})
}

func (s *Spool) write(w *worker, b *vec.Batch) error {
	if w.writer == nil {
		s.start.Do(s.startSorter)
		if w.writer, w.counts = s.sorter.Writer(), make([]int64, s.spec.Partitions); s.spec.NewPartitioner != nil {
			w.split = s.spec.NewPartitioner()
		}
	}
	w.words = vec.Resize(w.words, b.Len)
	if clear(w.words); w.split != nil {
		if err := w.split(b, w.words); err != nil {
			return err
		}
	}
	for i, partition := range w.words {
		if b.Sel.Has(i) {
			w.counts[partition]++
		}
	}
	return w.writer.Add(key.Keys{Words: w.words}, b)
}

func (s *Spool) finishSpill() (err error) {
	s.start.Do(s.startSorter)
	if err := s.env.Pool.For(len(s.workers), len(s.workers), func(_, w int) error { return s.flush(s.workers[w]) }); err != nil {
		return err
	}
	s.counts = make([]int64, s.spec.Partitions)
	for _, w := range s.workers {
		for partition, n := range w.counts {
			s.counts[partition] += n
		}
	}
	s.result, err = s.sorter.Finish()
	return err
}

// Counts returns the number of rows in each partition of a spool that has spilled.
func (s *Spool) Counts() []int64 { return s.counts }

// RowBytes is about the size of a row that has spilled.
func (s *Spool) RowBytes() int64 {
	return 1 + int64(s.result.PieceBytes())*int64(s.result.Pieces())/max(1, s.info.Rows)
}

// Reader reads a spool that has spilled. It belongs to one worker.
type Reader struct {
	reader     *sorter.Reader
	pieces     int
	at, lo, hi int64 // ranks
	sel        vec.Mask
	positions  vec.Vector
	out        vec.Batch
}

// Reader returns a new reader, which the caller closes.
func (s *Spool) Reader() *Reader {
	return &Reader{reader: s.result.Reader(), pieces: s.result.Pieces()}
}

// Open starts reading the rows whose ranks, by partition and position, are from lo up to hi.
func (r *Reader) Open(lo, hi int64) error {
	r.at, r.lo, r.hi = hi, lo, hi
	if lo == hi {
		return nil
	}
	piece, before, err := r.reader.Locate(lo)
	r.reader.Open(piece, r.pieces)
	r.at = before
	return err
}

// Next returns more rows, or nil. A last column has the position of each in the stream
// that was collected, and the batch's own positions are the ranks.
func (r *Reader) Next() (*vec.Batch, error) {
	for r.at < r.hi {
		b, err := r.reader.Next()
		if b == nil {
			return nil, err
		}
		first := r.at
		if r.at += int64(b.Len); r.at <= r.lo {
			continue
		}
		r.positions = vec.Flat(types.Of(types.BigInt), vec.I64, b.Positions)
		r.out = vec.Batch{Cols: append(append(r.out.Cols[:0], b.Cols...), &r.positions), Len: b.Len, Pos: first}
		if lo, hi := int(max(0, r.lo-first)), int(min(r.at, r.hi)-first); hi-lo < b.Len {
			r.out.Sel = r.sel.Fill(b.Len, false)
			r.out.Sel.CopyFrom(lo, nil, 0, hi-lo)
		}
		return &r.out, nil
	}
	return nil, nil
}

// Close frees the reader's memory.
func (r *Reader) Close() { r.reader.Close() }

type spilledStream struct {
	s       *Spool
	info    flow.Info
	columns []int
	next    flow.Counter
}

func (s *spilledStream) Info() flow.Info { return s.info }

func (s *spilledStream) Cursor() (flow.Cursor, error) {
	return &spilledCursor{spilledStream: s, reader: s.s.result.Reader()}, nil
}

func (s *spilledStream) Close() {}

type spilledCursor struct {
	*spilledStream
	reader *sorter.Reader
	pos    flow.Position
	out    vec.Batch
}

func (c *spilledCursor) Claim() (int, error) {
	m := c.next.Claim(c.info.Morsels)
	if c.pos.Start(m); m != flow.Done {
		c.reader.Open(m, m+1)
	}
	return m, nil
}

func (c *spilledCursor) Next() (*vec.Batch, error) {
	b, err := c.reader.Next()
	if b == nil {
		return nil, err
	}
	c.out = vec.Batch{Cols: c.out.Cols[:0], Len: b.Len, Pos: c.pos.Advance(b.Len)}
	for _, i := range c.columns {
		c.out.Cols = append(c.out.Cols, b.Cols[i])
	}
	return &c.out, nil
}

func (c *spilledCursor) Close() { c.reader.Close() }
