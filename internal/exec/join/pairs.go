package join

import (
	"cmp"
	"slices"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

// pairing is how far a cursor has come through the candidate pairs of a batch.
type pairing struct {
	batch *vec.Batch // being paired, or nil
	// The candidates of each row that are left lie from at up to end in the table's order.
	at, end []uint32
	words   []int64  // what a range's second column must reach, if the index has a tree
	live    []uint32 // the rows that have candidates, or that make a row without
	next    int      // into live

	started   bool
	anyPassed bool     // of the current row's pairs
	listed    []uint32 // its candidates, where they had to be sorted
	rest      []uint32 // those of them that are left

	probes, builds []uint32
	settled        vec.Mask
}

// candidates finds those of each row, and lists the rows that have any, or all.
func (c *cursor) candidates(b *vec.Batch, all bool) {
	c.at, c.end = vec.Resize(c.at, b.Len), vec.Resize(c.end, b.Len)
	start, slots := vec.Cast[int32](c.table.start), vec.Cast[int32](c.slots)
	simd.LookUp(vec.Cast[int32](c.at), start, slots)
	simd.LookUp(vec.Cast[int32](c.end), start[1:], slots)
	if c.ranges != nil {
		c.words = vec.Resize(c.words, b.Len)
		c.ranges.narrow(b, c.at, c.end, c.words)
	}
	sel := b.Sel
	if !all {
		c.found = vec.Resize(c.found, vec.Words(b.Len))
		simd.Less(c.found, vec.Cast[int32](c.at), vec.Cast[int32](c.end), b.Len)
		sel = c.found.And(c.found, sel, b.Len)
	}
	c.live = sel.Rows(c.live, b.Len)
}

// take lists up to so many more of a row's candidates, and reports whether it has more yet.
func (c *cursor) take(row uint32, most int) (more bool) {
	at, end, order := c.at[row], c.end[row], c.table.order
	if c.ranges != nil && c.ranges.tree != nil {
		for ; most > 0; most, at = most-1, at+1 {
			if at = c.ranges.seek(at, end, c.words[row]); at == end {
				break
			}
			c.probes, c.builds = append(c.probes, row), append(c.builds, order[at])
		}
	} else {
		for stop := at + min(end-at, uint32(most)); at < stop; at++ {
			c.probes, c.builds = append(c.probes, row), append(c.builds, order[at])
		}
	}
	c.at[row] = at
	return at < end
}

// takeInOrder is take where a range has left the candidates out of the order that is required.
func (c *cursor) takeInOrder(row uint32, most int) (more bool, err error) {
	if !c.started {
		c.listed = c.listed[:0]
		for at, end := c.at[row], c.end[row]; at < end; at++ {
			if at = c.ranges.seek(at, end, c.words[row]); at == end {
				break
			}
			if c.listed, err = mem.Append(c.env.Mem, c.listed, c.table.order[at:at+1]); err != nil {
				return false, err
			}
		}
		slices.Sort(c.listed)
		c.rest = c.listed
	}
	for ; most > 0 && len(c.rest) > 0; most, c.rest = most-1, c.rest[1:] {
		c.probes, c.builds = append(c.probes, row), append(c.builds, c.rest[0])
	}
	return len(c.rest) > 0, nil
}

func (c *cursor) startPairs(b *vec.Batch) {
	c.candidates(b, c.keepsProbe())
	c.batch, c.next, c.started, c.anyPassed = b, 0, false, false
}

// listPairs lists up to a batch of candidate pairs. In a join that keeps unmatched probe
// rows, a row's candidates end with a pair that has no build row, unless one is sure to pass.
func (c *cursor) listPairs() (err error) {
	limit, closes, sorts := c.env.Tuning.Batch(), c.keepsProbe(), c.ranges != nil && c.Ordered
	c.probes, c.builds = c.probes[:0], c.builds[:0]
	for ; c.next < len(c.live); c.next, c.started = c.next+1, false {
		row, more := c.live[c.next], false
		had := c.started || c.at[row] < c.end[row]
		if len(c.probes) == limit {
			return nil
		}
		if sorts {
			more, err = c.takeInOrder(row, limit-len(c.probes))
		} else {
			more = c.take(row, limit-len(c.probes))
		}
		c.started = true
		if closing := closes && (!had || c.evaluator != nil); more || err != nil || closing && len(c.probes) == limit {
			return err
		} else if closing {
			c.probes, c.builds = append(c.probes, row), append(c.builds, c.table.rows)
		}
	}
	c.batch = nil
	return nil
}

// nextPairs returns the next batch of pairs, or nil if none of them is kept.
func (c *cursor) nextPairs() (_ *vec.Batch, err error) {
	b := c.batch
	if err := c.listPairs(); err != nil || len(c.probes) == 0 {
		return nil, err
	}
	var found vec.Mask
	if c.keepsProbe() {
		found = c.below(c.builds, c.table.rows)
	}
	sel := found
	if c.evaluator != nil {
		sel, err = c.testPairs(b, c.probes, c.builds, found)
	}
	switch c.mark(c.builds, sel); {
	case !c.keepsProbe():
	case c.evaluator == nil:
		sel = nil
	case found != nil:
		sel = c.keepUnmatched(sel, err != nil)
	default:
		c.anyPassed = c.anyPassed || sel.Count(len(c.probes)) > 0
	}
	if sel.Count(len(c.probes)) == 0 {
		return nil, err
	}
	return c.gatherPairs(b, sel, found), err
}

// keepUnmatched adds to the pairs that passed the closing pair of each probe row
// of which none did. After an error, rows past the last that passed are untested.
func (c *cursor) keepUnmatched(passed vec.Mask, failed bool) vec.Mask {
	end := len(c.builds)
	if failed {
		end = afterLast(passed, end)
	}
	sel := c.sel.Fill(len(c.builds), false)
	for i, build := range c.builds[:end] {
		switch {
		case build == c.table.rows:
			if !c.anyPassed {
				sel.Set(i)
			}
			c.anyPassed = false
		case passed.Has(i):
			sel.Set(i)
			c.anyPassed = true
		}
	}
	return sel
}

// anyPartner is a semi, anti or mark join with a residual. A probe row is settled by its
// first partner, so each gets a few candidates in turn, and more in each round.
func (c *cursor) anyPartner(b *vec.Batch) (*vec.Batch, error) {
	c.candidates(b, false)
	settled, limit := c.settled.Fill(b.Len, false), c.env.Tuning.Batch()
	quota, stops := 2, !c.Flipped && !c.Exhaustive
	if !stops {
		quota = limit
	}
	for ; len(c.live) > 0; quota = min(2*quota, limit) {
		open := c.live[:0]
		for k := 0; k < len(c.live); {
			c.probes, c.builds = c.probes[:0], c.builds[:0]
			for ; k < len(c.live) && len(c.probes) < limit; k++ {
				if row := c.live[k]; (!stops || !settled.Has(int(row))) && c.take(row, min(quota, limit-len(c.probes))) {
					open = append(open, row)
				}
			}
			if len(c.probes) == 0 {
				continue
			}
			passed, err := c.testPairs(b, c.probes, c.builds, nil)
			if err := cmp.Or(err, c.env.Ctx.Err()); err != nil {
				return nil, err
			}
			c.mark(c.builds, passed)
			for i, row := range c.probes {
				settled[row>>6] |= passed.Word(i>>6, len(c.probes)) >> (i & 63) & 1 << (row & 63)
			}
		}
		c.live = open
	}
	if c.Flipped {
		return nil, nil
	}
	return c.passThrough(b, settled), nil
}
