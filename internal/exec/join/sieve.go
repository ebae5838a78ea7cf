package join

import (
	"cmp"
	"math/bits"

	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

// Test is a filter and the column that it applies to.
type Test struct {
	Column int
	Filter *Filter
}

const (
	// Tests are put in order, and those that drop little are rested, after so many batches.
	firstReview, reviewEvery = 4, 64
	// A test rests if over restShare of its rows pass.
	restShare = 0.8
	// A batch of which under one row in thin is left has those rows gathered, to be tested
	// further, or passed on with those of the next batches.
	thin = 4
)

// Sieve returns some columns of the rows of in that may pass the tests. Each worker finds out
// which tests drop the most, and tries those first.
func Sieve(env *flow.Env, in flow.Stream, tests []Test, columns []int) flow.Stream {
	from := in.Info()
	info := from
	info.Types, info.Domains = seq.Pick(from.Types, columns), seq.Map(columns, from.Domain)
	return stream.Wrap(in, info, func(c flow.Cursor) flow.Cursor {
		s := &sieveCursor{Cursor: c, env: env, columns: columns, review: firstReview, held: flow.NewTable(env.Mem, info.Types, info.Domains)}
		for _, t := range tests {
			s.tests = append(s.tests, &sieveTest{Test: t})
		}
		return s
	})
}

type sieveTest struct {
	Test
	scratch
	gathered    vec.Buffer
	seen, kept  int
	rests       bool
	lastPassing float64
}

type sieveCursor struct {
	flow.Cursor
	env     *flow.Env
	columns []int
	tests   []*sieveTest
	review  int // batches until the next
	sel     vec.Mask
	rows    []uint32
	pos     flow.Position

	held     *flow.Table // thin batches' rows, which go out before anything later
	heldRows int
	given    bool       // held has gone out
	waiting  *vec.Batch // a batch that has been tested, and is to follow them
	ended    bool
	failed   error
	passed   vec.Batch
	out      vec.Batch
}

func (c *sieveCursor) Claim() (int, error) {
	m, err := c.Cursor.Claim()
	c.pos.Start(m)
	c.given, c.waiting, c.ended, c.failed = true, nil, false, nil
	return m, err
}

func (c *sieveCursor) Next() (*vec.Batch, error) {
	if c.given {
		c.held.Reset()
		c.heldRows, c.given = 0, false
	}
	for limit := c.env.Tuning.Batch(); !c.ended; {
		b := c.waiting
		if c.waiting = nil; b == nil {
			if b, c.failed = c.Cursor.Next(); b != nil {
				b, c.failed = c.sift(b)
			}
			if c.failed = cmp.Or(c.failed, c.env.Ctx.Err()); b == nil || c.failed != nil {
				c.ended = true
				break
			}
		}
		n := b.Sel.Count(b.Len)
		isThin := n*thin < b.Len
		switch {
		case n == 0:
		case c.heldRows > 0 && (!isThin || c.heldRows+n > limit || c.held.Size() > 1<<20):
			c.waiting = b
			return c.giveHeld(), nil
		case !isThin:
			c.out = vec.Batch{Cols: c.out.Cols[:0], Len: b.Len, Sel: b.Sel, Pos: c.pos.Advance(b.Len)}
			for _, column := range c.columns {
				c.out.Cols = append(c.out.Cols, b.Cols[column])
			}
			return &c.out, nil
		default:
			c.rows = b.Sel.Rows(c.rows, b.Len)
			for i, column := range c.columns {
				if err := c.held.Append(i, b.Cols[column], c.rows); err != nil {
					return nil, err
				}
			}
			c.heldRows += n
		}
	}
	if c.heldRows > 0 {
		return c.giveHeld(), nil
	}
	return nil, c.failed
}

func (c *sieveCursor) giveHeld() *vec.Batch {
	c.out = vec.Batch{Cols: append(c.out.Cols[:0], c.held.Vectors()...), Len: c.heldRows, Pos: c.pos.Advance(c.heldRows)}
	c.given = true
	return &c.out
}

// sift returns a batch with only the rows selected that pass.
func (c *sieveCursor) sift(b *vec.Batch) (*vec.Batch, error) {
	if c.review--; c.review < 0 {
		c.reorder()
	}
	c.passed = *b
	sel, n := b.Sel, b.Sel.Count(b.Len)
	for _, t := range c.tests {
		if n == 0 || t.rests && c.review > 0 {
			continue
		}
		v, few := b.Cols[t.Column], n*thin*2 < b.Len
		if few {
			c.rows = sel.Rows(c.rows, b.Len)
			v = t.gathered.Gather(v, c.rows)
		}
		pass, err := t.Filter.test(c.env.Mem, &t.scratch, v)
		if err != nil {
			return nil, err
		}
		if few {
			sel = c.sel.Fill(b.Len, false)
			for w := range vec.Words(n) {
				for rest := pass.Word(w, n); rest != 0; rest &= rest - 1 {
					sel.Set(int(c.rows[w<<6+bits.TrailingZeros64(rest)]))
				}
			}
		} else {
			sel = c.sel.And(sel, pass, b.Len)
		}
		kept := sel.Count(b.Len)
		t.seen, t.kept, n = t.seen+n, t.kept+kept, kept
	}
	if c.passed.Sel = sel; n == b.Len {
		c.passed.Sel = nil
	}
	return &c.passed, nil
}

// reorder goes by what each test has let through since the last review. One that rests
// is tried on the batch before each.
func (c *sieveCursor) reorder() {
	for _, t := range c.tests {
		if t.seen > 0 {
			t.lastPassing = float64(t.kept) / float64(t.seen)
		}
		t.rests, t.seen, t.kept = t.lastPassing > restShare, 0, 0
	}
	seq.SortStableFunc(c.tests, func(a, b *sieveTest) int { return cmp.Compare(a.lastPassing, b.lastPassing) })
	c.review = reviewEvery
}

func (c *sieveCursor) Close() {
	for _, t := range c.tests {
		t.entries.free(c.env.Mem)
	}
	c.held.Free()
	c.Cursor.Close()
}
