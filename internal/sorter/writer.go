package sorter

import (
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// maxRunBytes keeps a run of wide rows within the last-level cache.
	maxRunBytes = 12 << 20
	// fanIn is how many spilled runs of one level are merged into one of the next,
	// which bounds the blocks that reading one piece touches.
	fanIn = 48
	// spillFraction is the least part of its share that a worker writes at once,
	// so that memory held by others does not make it write many short runs.
	spillFraction = 8
)

// Writer takes one worker's rows.
type Writer struct {
	s         *Sorter
	table     table
	inOrder   bool // the table's positions ascend
	last      int64
	held      []*run
	heldBytes int64
	spilled   []*run // in descending order of level

	rows      []uint32
	positions []int64
	in        [2]vec.Vector // the keys and the positions
	cols      []*vec.Vector
}

// Add copies the selected rows of a batch whose columns are the payload. Row i has key i.
func (w *Writer) Add(keys key.Keys, b *vec.Batch) error {
	if w.s.spec.Stable {
		w.positions = vec.Resize(w.positions, b.Len)
		for i := range w.positions {
			w.positions[i] = b.Pos + int64(i)
		}
		w.inOrder, w.last = w.inOrder && w.last <= b.Pos, b.Pos+int64(b.Len)
	}
	return w.add(keys, b, w.positions)
}

// AddAt is Add for rows with the given positions, which are not negative.
func (w *Writer) AddAt(keys key.Keys, b *vec.Batch, positions []int64) error {
	w.inOrder = false
	return w.add(keys, b, positions)
}

func (w *Writer) add(keys key.Keys, b *vec.Batch, positions []int64) error {
	var rows []uint32
	if b.Sel.Count(b.Len) < b.Len {
		w.rows = b.Sel.Rows(w.rows, b.Len)
		rows = w.rows
	}
	s := w.s
	w.in[0], w.in[1] = keys.Vector(), vec.Flat(types.Of(types.BigInt), vec.I64, positions)
	w.cols = append(append(w.cols[:0], &w.in[0], &w.in[1])[:s.payload], b.Cols...)[:len(s.types)]
	weight := 0
	for i, v := range w.cols {
		if s.domains[i].Dict == nil {
			weight += v.TotalWeight(b.Sel)
		}
	}
	if weight <= s.quota {
		return w.append(rows)
	}
	// Wide rows go in a few at a time, so that a run can end among them.
	w.rows = b.Sel.Rows(w.rows, b.Len)
	for lo, hi := 0, 0; lo < len(w.rows); lo = hi {
		for weight = 0; hi < len(w.rows) && weight < s.quota/4; hi++ {
			for _, v := range w.cols {
				weight += v.Weight(int(w.rows[hi]))
			}
		}
		inOrder := w.inOrder
		if err := w.append(w.rows[lo:hi]); err != nil {
			return err
		}
		w.inOrder = inOrder
	}
	return nil
}

// append copies the given rows of w.cols, or all if rows is nil, and ends the run if it is full.
func (w *Writer) append(rows []uint32) error {
	s := w.s
	for i, v := range w.cols {
		if err := w.table.Append(i, v, rows); err != nil {
			return err
		}
	}
	limit := runRows
	if rows := s.env.Tuning.MorselRows; rows > 0 {
		limit = 4 * rows
	}
	if n := w.table.Len(); n < limit && w.table.Size()+n*key.SortBytes < min(s.quota, maxRunBytes) {
		return nil
	}
	return w.seal()
}

// seal turns the table into a run, and spills if it should.
func (w *Writer) seal() error {
	if w.table.Len() == 0 {
		return nil
	}
	s := w.s
	keys, rows, err := w.table.sort(s.spec.Stable && !w.inOrder)
	if err != nil {
		return err
	}
	if s.hasLongKeys(keys) {
		s.long.Store(true)
	}
	rows = w.table.explicit(rows)
	r := s.newRun(len(rows))
	if r.data, err = mem.Extend(s.env.Mem, r.data, blockSize(w.table.vectors, rows)); err != nil {
		return err
	}
	putBlock(r.data, keys, w.table.vectors, rows)
	r.block.read(s, r.data, r.rows, r.firstTie)
	w.held, w.heldBytes = append(w.held, r), w.heldBytes+int64(len(r.data))
	w.table.Reset()
	w.inOrder = true
	least := s.workerShare() / spillFraction
	if s.env.Mem.Critical() {
		least = minQuota
	}
	if s.env.Tuning.Spill || s.env.Mem.Tight() && w.heldBytes >= least {
		return w.spill()
	}
	return nil
}

// spill merges the held runs into a file.
func (w *Writer) spill() error {
	w.table.free()
	if err := w.merge(&w.held, 0, 0); err != nil {
		return err
	}
	w.heldBytes = 0
	for {
		from := len(w.spilled) - fanIn
		if w.s.long.Load() {
			from = len(w.spilled) - w.s.ways(w.spilled)
		}
		if from < 0 || w.spilled[from].level != w.spilled[len(w.spilled)-1].level {
			return nil
		}
		if err := w.merge(&w.spilled, from, w.spilled[from].level+1); err != nil {
			return err
		}
	}
}

// merge replaces the runs of a list, from the given one on, by one spilled run.
func (w *Writer) merge(list *[]*run, from, level int) error {
	runs := (*list)[from:]
	merged, err := w.s.writeRun(runs)
	if err != nil {
		return err
	}
	w.s.free(runs)
	*list = (*list)[:from]
	merged.level = level
	w.spilled = append(w.spilled, merged)
	return nil
}
