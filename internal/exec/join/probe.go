package join

import (
	"math"
	"math/bits"

	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

// A cursor joins one worker's probe batches. Where each row makes at most one, its
// columns pass through untouched. Otherwise the candidate pairs are listed, a batch at
// a time, and both sides are gathered.
type cursor struct {
	*joiner
	in      flow.Cursor
	counted bool // in joiner.open
	failed  error
	pos     flow.Position

	guard      *expr.Evaluator
	finder     finder
	compact    vec.Compactor
	slots      []uint32 // for each probe row
	found, sel vec.Mask
	selector   stream.Selector

	pairing

	evaluator *expr.Evaluator
	testBufs  []vec.Buffer
	test      vec.Batch

	clamped []uint32
	bufs    []vec.Buffer
	out     vec.Batch
}

func (j *joiner) cursor(in flow.Cursor, guard *expr.Program) *cursor {
	c := &cursor{joiner: j, in: in}
	width := len(j.ProbeOut) + len(j.out)
	if j.Kind == logical.Mark {
		width++
	}
	c.bufs, c.out.Cols = make([]vec.Buffer, width), make([]*vec.Vector, width)
	if guard != nil {
		c.guard = guard.Evaluator()
	}
	if j.residual != nil {
		c.evaluator = j.residual.Evaluator()
		c.testBufs, c.test.Cols = make([]vec.Buffer, len(j.tested)), make([]*vec.Vector, len(j.tested))
	}
	return c
}

func (c *cursor) Claim() (int, error) {
	c.leave()
	m, err := c.in.Claim()
	c.batch, c.failed = nil, nil
	c.pos.Start(m)
	if c.counted = c.matched != nil && m != flow.Done && err == nil; c.counted {
		c.open.Add(1)
	}
	return m, err
}

func (c *cursor) leave() {
	if c.counted {
		c.counted = false
		c.open.Done()
	}
}

func (c *cursor) Close() {
	c.leave()
	c.finder.free(c.env.Mem)
	mem.Free(c.env.Mem, c.listed)
	for _, ev := range []*expr.Evaluator{c.guard, c.evaluator} {
		if ev != nil {
			ev.Close()
		}
	}
	c.in.Close()
}

func (c *cursor) Next() (*vec.Batch, error) {
	for c.failed == nil {
		var b *vec.Batch
		if c.batch != nil {
			b, c.failed = c.nextPairs()
		} else if b, c.failed = c.in.Next(); b == nil {
			break
		} else {
			b, c.failed = c.start(b)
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

// start looks up a batch, and returns its rows unless they have yet to be paired.
func (c *cursor) start(b *vec.Batch) (*vec.Batch, error) {
	t := c.table
	if b.Sel != nil && 2*b.Sel.Count(b.Len) < b.Len && (len(c.out.Cols) > 2*len(c.ProbeOut) || len(t.lanes) > 1 || t.rows > smallSpan) {
		if b = c.compact.Compact(b); b.Len == 0 { // less than the rows left out would cost
			return nil, nil
		}
	}
	c.slots = vec.Resize(c.slots, b.Len)
	if err := t.find(&c.finder, b, c.Keys, c.slots); err != nil {
		return nil, err
	}
	if c.guard != nil {
		passed, err := c.guard.Filter(b)
		if err != nil {
			return nil, err
		}
		strikeOut(c.slots, passed.Sel, t.slots)
	}
	switch {
	case c.marksSlots():
		c.mark(c.slots, c.sel.And(b.Sel, c.below(c.slots, t.slots), b.Len))
		return nil, nil
	case c.nearest != nil:
		c.nearest.find(b.Cols[c.AsOf.Left], b.Sel, c.slots)
		return c.passThrough(b, c.below(c.slots, t.rows)), nil
	case !t.unique && c.Kind.Pairs():
		c.startPairs(b)
		return nil, nil
	case !t.unique:
		return c.anyPartner(b)
	}
	t.rowsOf(c.slots)
	found := c.below(c.slots, t.rows)
	if c.evaluator == nil {
		return c.passThrough(b, found), nil
	}
	passed, err := c.testPairs(b, nil, c.slots, c.sel.And(b.Sel, found, b.Len))
	if err != nil { // the rows up to the last that passed are settled
		rows := *b
		rows.Sel = make(vec.Mask, vec.Words(b.Len))
		rows.Sel.CopyFrom(0, b.Sel, 0, afterLast(passed, b.Len))
		b = &rows
	}
	return c.passThrough(b, passed), err
}

// afterLast returns the row after the last one that is set.
func afterLast(m vec.Mask, n int) int {
	for n > 0 && !m.Has(n-1) {
		n--
	}
	return n
}

// below returns the rows whose number is below miss.
func (c *cursor) below(numbers []uint32, miss uint32) vec.Mask {
	signed := vec.Cast[int32](numbers) // numbers have 31 bits
	if _, last := simd.Extremes(signed); last < int64(miss) {
		return nil
	}
	c.found = vec.Resize(c.found, vec.Words(len(numbers)))
	simd.Within(c.found, signed, int32(miss), math.MaxInt32, true)
	return c.found
}

// passThrough gives the rows of a batch, of which those in found have the partners in c.slots.
func (c *cursor) passThrough(b *vec.Batch, found vec.Mask) *vec.Batch {
	sel := c.sel.And(b.Sel, found, b.Len)
	if c.mark(c.slots, sel); c.Flipped {
		return nil
	}
	for i, column := range c.ProbeOut {
		c.out.Cols[i] = b.Cols[column]
	}
	c.out.Len = b.Len
	switch c.Kind {
	case logical.Mark:
		c.out.Cols[len(c.ProbeOut)], sel = truth(&c.bufs[len(c.ProbeOut)], found, b.Len), b.Sel
	case logical.Anti:
		c.sel.Fill(b.Len, false)
		for w := range vec.Words(b.Len) {
			c.sel[w] = b.Sel.Word(w, b.Len) &^ found.Word(w, b.Len)
		}
		sel = c.sel
	case logical.Left, logical.Full:
		c.gatherBuild(c.slots, found)
		sel = b.Sel
	case logical.Inner, logical.Right:
		const sparse = 4
		if n := sel.Count(b.Len); n > 0 && n*sparse < b.Len && len(c.joiner.out) > 0 {
			c.probes = sel.Rows(c.probes, b.Len)
			c.builds = vec.Resize(c.builds, n)
			for i, row := range c.probes {
				c.builds[i] = c.slots[row]
			}
			return c.gatherPairs(b, nil, nil)
		} else if n > 0 {
			c.gatherBuild(c.slots, nil)
		}
	}
	return c.selector.Keep(&c.out, sel)
}

// mark records the selected rows, or slots, as matched.
func (c *cursor) mark(numbers []uint32, sel vec.Mask) {
	if c.matched == nil {
		return
	}
	for w := range vec.Words(len(numbers)) {
		for rest := sel.Word(w, len(numbers)); rest != 0; rest &= rest - 1 {
			number := numbers[w<<6+bits.TrailingZeros64(rest)]
			setBits(&c.matched[number/32], 1<<(number%32))
		}
	}
}

// gatherFrom returns the given rows of a column of the build side. The number
// that stands for no row gives an arbitrary value.
func (c *cursor) gatherFrom(buf *vec.Buffer, v *vec.Vector) *vec.Vector {
	if c.table.rows == 0 {
		return buf.Nulls(v.Type, len(c.clamped))
	}
	return buf.Gather(v, c.clamped)
}

func (c *cursor) clamp(rows []uint32) {
	c.clamped = vec.Resize(c.clamped, len(rows))
	simd.AddKeys(c.clamped, vec.Cast[int32](rows), 0, c.table.rows-1, 1, true)
}

// gatherBuild fills the output's columns of the build side, with NULL outside valid.
func (c *cursor) gatherBuild(rows []uint32, valid vec.Mask) {
	if len(c.joiner.out) > 0 {
		c.clamp(rows)
	}
	for i, a := range c.joiner.out {
		i += len(c.ProbeOut)
		v := c.gatherFrom(&c.bufs[i], a.v)
		if own := v.Valid; !v.Const {
			v.Valid = own.And(own, valid, len(rows))
		}
		c.out.Cols[i] = v
	}
}

// gatherPairs gives the selected pairs of those listed. Those outside found have no build row.
func (c *cursor) gatherPairs(b *vec.Batch, sel, found vec.Mask) *vec.Batch {
	for i, column := range c.ProbeOut {
		c.out.Cols[i] = c.bufs[i].Gather(b.Cols[column], c.probes)
	}
	c.gatherBuild(c.builds, found)
	c.out.Len = len(c.probes)
	return c.selector.Keep(&c.out, sel)
}

// testPairs returns which of the selected pairs pass the residual. If probes is nil, it is all the batch's rows.
func (c *cursor) testPairs(b *vec.Batch, probes, builds []uint32, sel vec.Mask) (vec.Mask, error) {
	c.clamp(builds)
	for i, column := range c.tested {
		switch {
		case column < 0:
			c.test.Cols[i] = c.gatherFrom(&c.testBufs[i], c.table.columns[^column])
		case probes == nil:
			c.test.Cols[i] = b.Cols[column]
		default:
			c.test.Cols[i] = c.testBufs[i].Gather(b.Cols[column], probes)
		}
	}
	c.test.Len, c.test.Sel = len(builds), sel
	passed, err := c.evaluator.Filter(&c.test)
	return passed.Sel, err
}
