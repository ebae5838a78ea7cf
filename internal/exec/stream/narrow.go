package stream

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/vec"
)

// Narrow returns in with batches short enough for a step that keeps so many values for each row.
func Narrow(env *flow.Env, in flow.Stream, width int) flow.Stream {
	most := env.BatchFor(width)
	if most >= vec.BatchRows {
		return in
	}
	return Wrap(in, in.Info(), func(c flow.Cursor) flow.Cursor {
		return &narrowCursor{Cursor: c, pieces: splitter{rows: most, most: most}}
	})
}

type narrowCursor struct {
	flow.Cursor
	pieces splitter
}

func (c *narrowCursor) Claim() (int, error) {
	c.pieces.whole = nil
	return c.Cursor.Claim()
}

func (c *narrowCursor) Next() (*vec.Batch, error) { return c.pieces.next(c.Cursor) }
