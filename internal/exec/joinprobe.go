package exec

import (
	"math"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

// A joinCursor joins one worker's left batches. Where each left row has at most
// one match, its columns pass through untouched. Otherwise the candidate pairs
// are listed, a batch at a time, and both sides are gathered.
type joinCursor struct {
	*joiner
	in      flow.Cursor
	counted bool // in joiner.open
	failed  error
	pos     flow.Position

	finders      []finder
	names, other []uint32 // for each left row, its first right row or miss
	words        []int64
	found, sel   vec.Mask
	selector     selector

	left          *vec.Batch // being paired, or nil
	row           int        // the next row of left
	candidate     uint32     // its next right row; meaningful if started
	started       bool
	anyPassed     bool // of the current left row's pairs
	lefts, rights []uint32

	evaluator *expr.Evaluator
	testBufs  []vec.Buffer
	test      vec.Batch

	bufs []vec.Buffer
	out  vec.Batch
}

func (c *joinCursor) Claim() (int, error) {
	c.leave()
	m, err := c.in.Claim()
	c.left, c.failed = nil, nil
	c.pos.Start(m)
	if c.counted = c.matched != nil && m != flow.Done && err == nil; c.counted {
		c.open.Add(1)
	}
	return m, err
}

func (c *joinCursor) leave() {
	if c.counted {
		c.counted = false
		c.open.Done()
	}
}

func (c *joinCursor) Close() {
	c.leave()
	for i := range c.finders {
		c.finders[i].free(c.env.Mem)
	}
	if c.evaluator != nil {
		c.evaluator.Close()
	}
	c.in.Close()
}

func (c *joinCursor) Next() (*vec.Batch, error) {
	for c.failed == nil {
		if c.left == nil && !c.pull() {
			break
		}
		var b *vec.Batch
		if c.atMostOne() {
			b, c.left = c.passThrough(c.left), nil
		} else {
			b, c.failed = c.nextPairs()
		}
		if b != nil {
			b.Pos = c.pos.Advance(b.Len)
			return b, nil
		}
		if c.failed == nil {
			c.failed = c.env.Ctx.Err()
		}
	}
	c.leave()
	return nil, c.failed
}

// pull takes the morsel's next left batch, and reports whether there is one.
func (c *joinCursor) pull() bool {
	b, err := c.in.Next()
	if c.failed = err; b == nil || err != nil {
		return false
	}
	c.lookUp(b)
	c.left, c.row, c.started, c.anyPassed = b, 0, false, false
	return true
}

// lookUp fills names for b.
func (c *joinCursor) lookUp(b *vec.Batch) {
	t := c.table
	c.names = vec.Resize(c.names, b.Len)
	if len(t.keys) == 0 {
		clear(c.names)
	} else {
		c.finders[0].find(t.keys[0], b.Cols[c.LeftKeys[0]], b.Sel, c.names)
	}
	for i, pair := range t.pairs {
		c.other, c.words = vec.Resize(c.other, b.Len), vec.Resize(c.words, b.Len)
		c.finders[2*i+1].find(t.keys[i+1], b.Cols[c.LeftKeys[i+1]], b.Sel, c.other)
		words := pairUp(c.words, c.names, c.other)
		c.finders[2*i+2].findFlat(pair, &words, b.Sel, c.names)
	}
	for i := len(t.keys); i < len(c.LeftKeys); i++ {
		c.finders[0].confirm(t.columns[c.RightKeys[i]].Vector(), b.Cols[c.LeftKeys[i]], c.names)
	}
	if c.nearest != nil {
		c.nearest.find(b.Cols[c.AsOf.Left], b.Sel, c.names)
	}
}

func (c *joinCursor) passThrough(b *vec.Batch) *vec.Batch {
	found := c.hits(c.names)
	c.mark(c.names, c.sel.And(b.Sel, found, b.Len))
	for i, column := range c.LeftOut {
		c.out.Cols[i] = b.Cols[column]
	}
	c.out.Len = b.Len
	if c.keepsLeft() {
		c.gatherRight(c.names, found)
		return c.selector.keep(&c.out, b.Sel)
	}
	c.gatherRight(c.names, nil)
	return c.selector.keep(&c.out, c.sel.And(b.Sel, found, b.Len))
}

// hits returns the rows whose name is not miss.
func (c *joinCursor) hits(names []uint32) vec.Mask {
	// Names have 31 bits.
	signed, miss := vec.Cast[int32](names), int64(c.table.miss)
	if _, last := simd.Extremes(signed); last < miss {
		return nil
	}
	c.found = vec.Resize(c.found, vec.Words(len(names)))
	simd.Within(c.found, signed, int32(miss), math.MaxInt32, true)
	return c.found
}

// mark records the right rows of the selected pairs as matched.
func (c *joinCursor) mark(rights []uint32, sel vec.Mask) {
	if c.matched == nil {
		return
	}
	for i, row := range rights {
		// Reading first keeps the cache line shared once the bit is set.
		if word, bit := &c.matched[row/32], uint32(1)<<(row%32); sel.Has(i) && word.Load()&bit == 0 {
			word.Or(bit)
		}
	}
}

// gatherRight fills the output's right columns, with NULL outside valid.
func (c *joinCursor) gatherRight(rows []uint32, valid vec.Mask) {
	for i, a := range c.table.out {
		i += len(c.LeftOut)
		v := c.bufs[i].Gather(a.v, rows)
		own := v.Valid
		v.Valid = own.And(own, valid, len(rows))
		c.out.Cols[i] = v
	}
}

// nextPairs returns the next batch of pairs of the left batch, or nil if none
// of them is kept.
func (c *joinCursor) nextPairs() (b *vec.Batch, err error) {
	left := c.left
	if c.listPairs(); len(c.lefts) == 0 {
		return nil, nil
	}
	found := c.hits(c.rights)
	sel := found
	if c.evaluator != nil {
		sel, err = c.testPairs(left, found)
	}
	c.mark(c.rights, sel)
	if c.keepsLeft() && found != nil {
		sel = c.keepUnmatched(sel, err != nil)
	} else if c.keepsLeft() {
		c.anyPassed = c.anyPassed || sel.Count(len(c.lefts)) > 0
	}
	if sel.Count(len(c.lefts)) == 0 {
		return nil, err
	}
	for i, column := range c.LeftOut {
		c.out.Cols[i] = c.bufs[i].Gather(left.Cols[column], c.lefts)
	}
	c.gatherRight(c.rights, found)
	c.out.Len = len(c.lefts)
	return c.selector.keep(&c.out, sel), err
}

// listPairs lists up to a batch of candidate pairs. In a join that keeps
// unmatched left rows, each row's candidates end with a pair with miss.
func (c *joinCursor) listPairs() {
	t, limit, keepsLeft := c.table, c.env.Tuning.Batch(), c.keepsLeft()
	c.lefts, c.rights = c.lefts[:0], c.rights[:0]
	for ; c.row < c.left.Len; c.row, c.started = c.row+1, false {
		if !c.left.Sel.Has(c.row) {
			continue
		}
		if !c.started {
			c.candidate, c.started = c.names[c.row], true
		}
		for c.candidate != t.miss || keepsLeft {
			if len(c.lefts) == limit {
				return
			}
			c.lefts, c.rights = append(c.lefts, uint32(c.row)), append(c.rights, c.candidate)
			if c.candidate == t.miss {
				break
			}
			c.candidate = t.after(c.candidate)
		}
	}
	c.left = nil
}

func (c *joinCursor) testPairs(left *vec.Batch, found vec.Mask) (vec.Mask, error) {
	for i, column := range c.tested {
		if column < c.leftCols {
			c.test.Cols[i] = c.testBufs[i].Gather(left.Cols[column], c.lefts)
		} else {
			c.test.Cols[i] = c.testBufs[i].Gather(c.table.columns[column-c.leftCols].Vector(), c.rights)
		}
	}
	c.test.Len, c.test.Sel = len(c.lefts), found
	b, err := c.evaluator.Filter(&c.test)
	return b.Sel, err
}

// keepUnmatched adds to the pairs that passed the closing pair of each left row
// of which none did. After an error, rows past the last that passed are untested.
func (c *joinCursor) keepUnmatched(passed vec.Mask, failed bool) vec.Mask {
	end := len(c.rights)
	for failed && end > 0 && !passed.Has(end-1) {
		end--
	}
	sel := c.sel.Fill(len(c.rights), false)
	for i, right := range c.rights[:end] {
		switch {
		case right == c.table.miss:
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
