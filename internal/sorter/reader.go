package sorter

import (
	"bytes"

	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

// fewSlices is the most runs in a piece for which it is worth asking whether
// they only need to be put end to end, as those of sorted input do.
const fewSlices = 8

// Batch is sorted rows, borrowed until the reader's next call.
type Batch struct {
	Len       int
	Keys      key.Keys
	Cols      []*vec.Vector // the payload: flat, or over the dictionary of its domain
	Positions []int64       // if the sort is stable
	Continues bool          // the first key equals the last one of the batch before
}

// Starts overwrites dst with the rows at which a new key starts.
func (b *Batch) Starts(dst []uint32) []uint32 {
	if b.Continues {
		return b.Keys.Starts(dst[:0])
	}
	return b.Keys.Starts(append(dst[:0], 0))
}

// Reader is one worker's view of a Result.
type Reader struct {
	result     *Result
	piece, end int // the next piece to load, and the one to stop at
	table      table
	keys       key.Keys // the loaded piece's, sorted
	rows       []uint32 // the row of the table for each key; nil if they are in order
	at         int

	slices  []slice
	buf     []byte
	block   block
	part    vec.Buffer
	bufs    []vec.Buffer
	out     Batch
	last    point // the last key returned
	started bool
}

// slice is some rows of a held run.
type slice struct {
	block  *block
	lo, hi int
}

// Reader returns a new reader, which the caller closes.
func (r *Result) Reader() *Reader {
	s := r.s
	return &Reader{
		result: r, table: s.newTable(), bufs: make([]vec.Buffer, len(s.types)),
		out: Batch{Cols: make([]*vec.Vector, len(s.spec.Types))},
	}
}

// Open starts reading the pieces from lo up to hi.
func (r *Reader) Open(lo, hi int) {
	r.piece, r.end, r.keys, r.at, r.started = lo, hi, key.Keys{}, 0, false
}

// Next returns the next rows of the open pieces, or nil at their end.
func (r *Reader) Next() (*Batch, error) {
	for r.at == r.keys.Len() {
		if r.piece == r.end {
			return nil, nil
		}
		if err := r.load(r.piece); err != nil {
			return nil, err
		}
		r.piece++
	}
	s, out := r.result.s, &r.out
	out.Len = min(s.env.Tuning.Batch(), r.keys.Len()-r.at)
	out.Keys = r.keys.Slice(r.at, r.at+out.Len)
	if s.spec.Stable {
		out.Positions = vec.Data[int64](r.column(1))
	}
	for i := range out.Cols {
		out.Cols[i] = r.column(s.payload + i)
	}
	r.at += out.Len
	first, last := pointOf(out.Keys, 0, 0), pointOf(out.Keys, out.Len-1, 0)
	out.Continues = r.started && first.word == r.last.word && bytes.Equal(first.bytes, r.last.bytes)
	r.last.word, r.last.bytes, r.started = last.word, append(r.last.bytes[:0], last.bytes...), true
	return out, nil
}

// column returns the batch's rows of one column of the table.
func (r *Reader) column(i int) *vec.Vector {
	if r.rows == nil {
		return r.bufs[i].Slice(r.table.vectors[i], r.at, r.at+r.out.Len)
	}
	return r.bufs[i].Gather(r.table.vectors[i], r.rows[r.at:][:r.out.Len])
}

// Close frees the reader's memory.
func (r *Reader) Close() {
	r.table.free()
	mem.Free(r.result.s.env.Mem, r.buf)
	r.buf = nil
}

// load gathers a piece from every run and sorts it.
func (r *Reader) load(piece int) (err error) {
	r.table.Reset()
	r.slices, r.keys, r.rows, r.at = r.slices[:0], key.Keys{}, nil, 0
	if r.result.stretches != nil {
		err = r.takeBlocks(r.result.runs[0], r.result.blocksOf(piece), nil, nil)
	} else {
		err = r.gather(piece)
	}
	if err == nil && r.table.Len() > 0 {
		r.keys, r.rows, err = r.table.sort(r.result.s.spec.Stable)
	}
	return err
}

func (r *Reader) gather(piece int) error {
	var from, to *point
	if piece > 0 {
		from = &r.result.cuts[piece-1]
	}
	if piece < len(r.result.cuts) {
		to = &r.result.cuts[piece]
	}
	for _, run := range r.result.runs {
		lo, hi := run.block.between(from, to)
		switch {
		case run.file != nil:
			// The block before the first that starts in the piece may reach into it.
			if err := r.takeBlocks(run, run.entries[max(0, lo-1):hi], from, to); err != nil {
				return err
			}
		case lo < hi:
			r.slices = append(r.slices, slice{&run.block, lo, hi})
		}
	}
	if len(r.slices) <= fewSlices {
		seq.SortFunc(r.slices, func(a, b slice) int { return a.block.point(a.lo).compare(b.block.point(b.lo)) })
	}
	for _, s := range r.slices {
		if err := r.take(s); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) takeBlocks(run *run, entries []entry, from, to *point) error {
	for _, e := range entries {
		if err := r.readBlock(run, e); err != nil {
			return err
		}
		lo, hi := r.block.between(from, to)
		if err := r.take(slice{&r.block, lo, hi}); err != nil {
			return err
		}
	}
	return nil
}

// readBlock makes r.block one block of a spilled run.
func (r *Reader) readBlock(run *run, e entry) (err error) {
	r.buf, err = r.result.s.readBlock(&r.block, r.buf, run, e)
	return err
}

// take appends rows to the table.
func (r *Reader) take(s slice) error {
	for i := range s.block.cols {
		if err := r.table.Append(i, r.part.Slice(&s.block.cols[i], s.lo, s.hi), nil); err != nil {
			return err
		}
	}
	return nil
}

// Locate returns the piece that holds the row of the given rank, from 0, and how
// many rows precede that piece.
func (r *Reader) Locate(rank int64) (piece int, before int64, err error) {
	for hi := r.result.Pieces(); hi-piece > 1; {
		mid := (piece + hi) / 2
		n, err := r.Before(mid)
		if err != nil {
			return 0, 0, err
		}
		if n <= rank {
			piece, before = mid, n
		} else {
			hi = mid
		}
	}
	return piece, before, nil
}

// Before returns how many rows precede a piece, which may be one past the last.
func (r *Reader) Before(piece int) (count int64, err error) {
	switch piece {
	case 0:
		return 0, nil
	case r.result.Pieces():
		return r.result.rows, nil
	}
	if r.result.stretches != nil {
		return int64(r.result.blocksOf(piece)[0].first), nil
	}
	p := &r.result.cuts[piece-1]
	for _, run := range r.result.runs {
		n := run.block.search(0, p)
		if run.file != nil && n > 0 {
			e := run.entries[n-1]
			if err := r.readBlock(run, e); err != nil {
				return 0, err
			}
			n = e.first + r.block.search(0, p)
		}
		count += int64(n)
	}
	return count, nil
}
