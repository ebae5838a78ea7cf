package stream

import (
	"sync"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/vec"
)

// inTurn returns in such that a program which counts rows sees them in order: a
// morsel is claimed only once the one before has been read, or given up.
func inTurn(in flow.Stream, program *expr.Program) flow.Stream {
	if !program.Counts() {
		return in
	}
	info, turn := in.Info(), new(sync.Mutex)
	info.Workers = 1
	return &mapped{in, info, func(in flow.Cursor) flow.Cursor { return &turnCursor{Cursor: in, turn: turn} }}
}

type turnCursor struct {
	flow.Cursor
	turn *sync.Mutex
	held bool
}

func (c *turnCursor) release() {
	if c.held {
		c.held = false
		c.turn.Unlock()
	}
}

func (c *turnCursor) Claim() (int, error) {
	if !c.held {
		c.turn.Lock()
		c.held = true
	}
	morsel, err := c.Cursor.Claim()
	if morsel == flow.Done || err != nil {
		c.release()
	}
	return morsel, err
}

func (c *turnCursor) Next() (*vec.Batch, error) {
	b, err := c.Cursor.Next()
	if b == nil || err != nil {
		c.release()
	}
	return b, err
}

func (c *turnCursor) Close() {
	c.release()
	c.Cursor.Close()
}
