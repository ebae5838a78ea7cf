package sorter

import (
	"container/heap"

	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

// Cutting runs into pieces needs a key in memory for each block and each piece.
// Where keys are so long that a piece has few, those would be much of the data. Such
// a sort keeps no keys: it merges its runs a row at a time, which beside copying
// long keys costs little, until one is left. Its pieces are then runs of blocks.

// hasLongKeys reports whether a piece of rows like these would have too few of them.
func (s *Sorter) hasLongKeys(keys key.Keys) bool {
	return len(keys.Heap)/keys.Len() > s.quota/4/indexFraction
}

// A stretch is where a piece of the last run starts.
type stretch struct {
	entry   int
	leading bool // the leading columns change there
}

// mergeAll makes the result of a sort with long keys.
func (s *Sorter) mergeAll() (*Result, error) {
	all := &Writer{s: s, table: s.newTable()}
	for _, w := range s.writers {
		if len(w.held) > 0 {
			if err := w.merge(&w.held, 0, 0); err != nil {
				return nil, err
			}
		}
	}
	for _, w := range s.writers {
		all.spilled, w.spilled = append(all.spilled, w.spilled...), nil
	}
	s.writers = append(s.writers, all)
	for len(all.spilled) > 1 || all.spilled[0].stretches == nil {
		seq.SortFunc(all.spilled, func(a, b *run) int { return b.rows - a.rows })
		from := max(0, len(all.spilled)-s.ways(all.spilled))
		if err := all.merge(&all.spilled, from, 0); err != nil {
			return nil, err
		}
	}
	last := all.spilled[0]
	r := &Result{s: s, runs: all.spilled, rows: int64(last.rows), stretches: last.stretches}
	for piece, start := range last.stretches {
		if start.leading {
			r.morsels = append(r.morsels, piece)
		}
	}
	for _, e := range last.entries {
		r.bytes += int64(e.extent.Len)
	}
	r.morsels = append(r.morsels, r.Pieces())
	return r, nil
}

// ways is how many of the spilled runs a worker has room to read side by side.
func (s *Sorter) ways(runs []*run) int {
	largest := 1
	for _, r := range runs {
		largest = max(largest, r.largest)
	}
	return max(2, min(fanIn, 2*s.quota/largest))
}

// A head is the next row of one run in a merge.
type head struct {
	run     *run
	block   *block
	at      int
	entries []entry // that are yet to be read
	buf     []byte
}

// settle moves on to the next block if this one is used up, and reports whether a row is left.
func (h *head) settle(s *Sorter) (left bool, err error) {
	if h.at < h.block.keys.Len() || len(h.entries) == 0 {
		return h.at < h.block.keys.Len(), nil
	}
	h.buf, err = s.readBlock(h.block, h.buf, h.run, h.entries[0])
	h.entries, h.at = h.entries[1:], 0
	return true, err
}

type heads []*head

func (q heads) Len() int      { return len(q) }
func (q heads) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *heads) Push(x any)   { *q = append(*q, x.(*head)) }
func (q *heads) Pop() any     { *q = (*q)[:len(*q)-1]; return nil }

func (q heads) Less(i, j int) bool {
	return q[i].block.point(q[i].at).compare(q[j].block.point(q[j].at)) < 0
}

// A merger writes rows that arrive in order, and notes where pieces start.
type merger struct {
	*runWriter
	table      table
	part       vec.Buffer
	keys       key.Buffer
	leading    []byte // of the last row
	rows, size int    // of the piece so far
}

// mergeRows writes the rows of runs in order.
func (w *runWriter) mergeRows(runs []*run) error {
	s := w.s
	m := merger{runWriter: w, table: s.newTable()}
	defer m.table.free()
	var queue heads
	for _, r := range runs {
		h := &head{run: r, block: &r.block, entries: r.entries}
		defer func() { mem.Free(s.env.Mem, h.buf) }()
		if r.file != nil {
			h.block = new(block)
		}
		if _, err := h.settle(s); err != nil {
			return err
		}
		heap.Push(&queue, h)
	}
	for len(queue) > 0 {
		h := queue[0]
		if err := m.add(h.block, h.at); err != nil {
			return err
		}
		h.at++
		switch left, err := h.settle(s); {
		case err != nil:
			return err
		case left:
			heap.Fix(&queue, 0)
		default:
			heap.Pop(&queue)
		}
	}
	return m.flush()
}

func (m *merger) add(b *block, row int) error {
	s := m.s
	leading := s.spec.Codec.Leading(&m.keys, b.keys.Slice(row, row+1)).Bytes(0)
	first := m.run.stretches == nil
	changed := first || string(leading) != string(m.leading)
	if changed {
		m.leading = append(m.leading[:0], leading...)
	}
	// A piece would rather end where a morsel can, so from half full it takes the first chance.
	full := 2 * m.size * 4 / (3 * s.quota)
	if limit := s.env.Tuning.MorselRows; limit > 0 {
		full = max(full, 2*m.rows/limit)
	}
	ends := first || full >= 2 || changed && (full >= 1 || !m.run.stretches[len(m.run.stretches)-1].leading)
	if ends || m.table.Size() >= blockBytes {
		if err := m.flush(); err != nil {
			return err
		}
	}
	if ends {
		m.run.stretches, m.rows, m.size = append(m.run.stretches, stretch{len(m.run.entries), changed}), 0, 0
	}
	before := m.table.Size()
	for i := range b.cols {
		if err := m.table.Append(i, m.part.Slice(&b.cols[i], row, row+1), nil); err != nil {
			return err
		}
	}
	m.rows, m.size = m.rows+1, m.size+m.table.Size()-before+key.SortBytes
	return nil
}

func (m *merger) flush() error {
	if m.table.Len() == 0 {
		return nil
	}
	defer m.table.Reset()
	cols, rows := m.table.Vectors(), m.table.explicit(nil)
	if err := m.writeBlock(blockSize(cols, rows), key.Of(cols[0]), cols, rows); err != nil {
		return err
	}
	return m.s.env.Ctx.Err()
}

// blocksOf returns the blocks of one piece of a result that was merged.
func (r *Result) blocksOf(piece int) []entry {
	entries := r.runs[0].entries
	if piece+1 < len(r.stretches) {
		entries = entries[:r.stretches[piece+1].entry]
	}
	return entries[r.stretches[piece].entry:]
}
