package stream

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/vec"
)

// Limit skips offset rows of in and keeps count, or all if count is negative.
//
// Workers search their morsels at once, but one that has found rows waits until
// every earlier morsel has ended, since only then does it know their numbers.
// An error waits likewise, and is dropped if the rows before it were enough.
func Limit(env *flow.Env, in flow.Stream, offset, count int64) flow.Stream {
	l := &limiter{env: env, skip: offset, keep: count, ended: map[int]bool{}}
	l.changed.L = &l.mu
	info := in.Info()
	if info.Rows != flow.Unknown {
		info.Rows = max(0, info.Rows-offset)
	}
	if count < 0 {
		l.keep = math.MaxInt64
	} else if info.Rows == flow.Unknown || info.Rows > count {
		info.Rows = count
	}
	l.over.Store(count == 0)
	return &mapped{in, info, func(c flow.Cursor) flow.Cursor {
		return &limitCursor{limiter: l, in: c, morsel: flow.Done}
	}}
}

type limiter struct {
	env        *flow.Env
	skip, keep int64       // rows still to go; they belong to the morsel whose turn it is
	over       atomic.Bool // enough rows have passed

	mu      sync.Mutex
	changed sync.Cond
	turn    int
	ended   map[int]bool // morsels after turn
}

type limitCursor struct {
	*limiter
	in     flow.Cursor
	morsel int   // claimed and not ended, or Done
	failed error // by Claim, reported by Next
	rows   []uint32
	sel    vec.Mask
	out    vec.Batch
}

func (c *limitCursor) Claim() (int, error) {
	if c.over.Load() {
		return flow.Done, nil
	}
	c.morsel, c.failed = c.in.Claim()
	if c.morsel == flow.Done {
		return flow.Done, c.failed
	}
	return c.morsel, nil
}

func (c *limitCursor) Next() (*vec.Batch, error) {
	for !c.over.Load() {
		if err := c.env.Ctx.Err(); err != nil {
			return nil, err
		}
		var b *vec.Batch
		err := c.failed
		if err == nil {
			b, err = c.in.Next()
		}
		if b == nil && err == nil {
			break
		}
		if err == nil && b.Sel.Count(b.Len) == 0 {
			continue
		}
		if !c.await() {
			break
		}
		if err != nil {
			return nil, err
		}
		if b = c.cut(b); b != nil {
			return b, nil
		}
	}
	c.end()
	return nil, nil
}

// await waits for the morsel's turn, and reports whether rows are still wanted.
func (c *limitCursor) await() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.turn != c.morsel && !c.over.Load() {
		c.changed.Wait()
	}
	return !c.over.Load()
}

func (c *limitCursor) cut(b *vec.Batch) *vec.Batch {
	n := int64(b.Sel.Count(b.Len))
	lo := min(c.skip, n)
	hi := lo + min(c.keep, n-lo)
	c.skip, c.keep = c.skip-lo, c.keep-(hi-lo)
	if c.keep == 0 {
		c.stop()
	}
	switch hi - lo {
	case 0:
		return nil
	case n:
		return b
	}
	c.rows = b.Sel.Rows(c.rows, b.Len)
	c.out = *b
	c.out.Sel = c.sel.Fill(b.Len, false)
	for _, row := range c.rows[lo:hi] {
		c.sel.Set(int(row))
	}
	return &c.out
}

func (c *limitCursor) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.ended[c.morsel] = true; c.ended[c.turn]; c.turn++ {
		delete(c.ended, c.turn)
	}
	c.morsel = flow.Done
	c.changed.Broadcast()
}

func (l *limiter) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.over.Store(true)
	l.changed.Broadcast()
}

// Close ends an abandoned morsel, so that no later one waits for it. Earlier
// ones go on: one of them may hold an earlier error.
func (c *limitCursor) Close() {
	if c.morsel != flow.Done {
		c.end()
	}
	c.in.Close()
}
