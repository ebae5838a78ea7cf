package exec

import (
	"errors"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// mapped is a stream whose cursors wrap those of its input.
type mapped struct {
	flow.Stream
	info flow.Info
	wrap func(in flow.Cursor) flow.Cursor
}

func (s *mapped) Info() flow.Info { return s.info }

func (s *mapped) Cursor() (flow.Cursor, error) {
	in, err := s.Stream.Cursor()
	if err != nil {
		return nil, err
	}
	return s.wrap(in), nil
}

// A step turns one batch into another, or into nil to drop it. With an error it
// may return the rows before the bad one. Those go first, so that neither the
// earliest error nor a LIMIT depends on where batches are cut.
type step func(*vec.Batch) (*vec.Batch, error)

// mapBatches applies to each batch of in the step that newStep made for its
// worker, and calls done when that worker stops.
func mapBatches(env *flow.Env, in flow.Stream, info flow.Info, newStep func() (s step, done func())) flow.Stream {
	return &mapped{in, info, func(in flow.Cursor) flow.Cursor {
		c := &stepCursor{Cursor: in, env: env}
		c.step, c.done = newStep()
		return c
	}}
}

type stepCursor struct {
	flow.Cursor
	env    *flow.Env
	step   step
	done   func()
	failed error
	pieces splitter
}

func (c *stepCursor) Claim() (int, error) {
	c.failed, c.pieces.whole = nil, nil
	return c.Cursor.Claim()
}

func (c *stepCursor) Next() (*vec.Batch, error) {
	for c.failed == nil {
		in, err := c.pieces.next(c.Cursor)
		if in == nil || err != nil {
			return nil, err
		}
		var b *vec.Batch
		if b, c.failed = c.step(in); errors.Is(c.failed, expr.ErrTooWide) {
			c.failed = nil
			c.pieces.again(in)
		} else if b != nil {
			return b, nil
		}
		if err := c.env.Ctx.Err(); err != nil {
			return nil, err
		}
	}
	return nil, c.failed
}

func (c *stepCursor) Close() {
	c.done()
	c.Cursor.Close()
}

// reshaped returns in with other columns, of which nothing is known yet.
func reshaped(in flow.Info, typs []types.Type) flow.Info {
	in.Types, in.Domains = typs, make([]flow.Domain, len(typs))
	return in
}

// project computes one column for each expression.
func project(env *flow.Env, in flow.Stream, typs []types.Type, exprs []*expr.Expr) (flow.Stream, error) {
	program, err := expr.Compile(env, in.Info(), exprs...)
	if err != nil {
		return nil, err
	}
	info := in.Info()
	info.Types, info.Domains = typs, program.Domains()
	return mapBatches(env, in, info, func() (step, func()) {
		ev := program.Splitting()
		return ev.Project, ev.Close
	}), nil
}

// filter keeps the rows for which cond is true. If inPlace is set, it only
// narrows selections, and every row keeps its position.
func filter(env *flow.Env, in flow.Stream, cond *expr.Expr, inPlace bool) (flow.Stream, error) {
	program, err := expr.Compile(env, in.Info(), cond)
	if err != nil {
		return nil, err
	}
	return mapBatches(env, in, in.Info(), func() (step, func()) {
		ev := program.Splitting()
		if inPlace {
			return ev.Filter, ev.Close
		}
		var s selector
		return func(b *vec.Batch) (*vec.Batch, error) {
			b, err := ev.Filter(b)
			return s.keep(b, b.Sel), err
		}, ev.Close
	}), nil
}

// sparse is the share of selected rows, as one in so many, below which copying
// them out costs less than the work that later steps would spend on the others.
const sparse = 8

// A selector narrows the selection of batches.
type selector struct {
	out     vec.Batch
	compact vec.Compactor
}

// keep returns b with only the rows of sel, or nil if there are none.
func (s *selector) keep(b *vec.Batch, sel vec.Mask) *vec.Batch {
	s.out = *b
	s.out.Sel = sel
	switch n := sel.Count(b.Len); {
	case n == 0:
		return nil
	case n == b.Len:
		s.out.Sel = nil
	case n*sparse < b.Len:
		return s.compact.Compact(&s.out)
	}
	return &s.out
}
