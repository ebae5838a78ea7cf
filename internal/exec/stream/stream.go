// Package stream has the operators that work a batch at a time, and what the others
// need to wrap a stream.
package stream

import (
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/seq"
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

// Wrap returns a stream whose cursors wrap those of in.
func Wrap(in flow.Stream, info flow.Info, wrap func(flow.Cursor) flow.Cursor) flow.Stream {
	return &mapped{in, info, wrap}
}

// Described returns in under another description.
func Described(in flow.Stream, info flow.Info) flow.Stream {
	return Wrap(in, info, func(c flow.Cursor) flow.Cursor { return c })
}

// OnClose returns s with a Close that acts once, and then calls after.
func OnClose(s flow.Stream, after func()) flow.Stream { return &closer{Stream: s, after: after} }

type closer struct {
	flow.Stream
	after func()
	once  sync.Once
}

func (c *closer) Close() {
	c.once.Do(func() {
		c.Stream.Close()
		c.after()
	})
}

// Columns keeps some columns of in.
func Columns(env *flow.Env, in flow.Stream, columns []int) flow.Stream {
	info := in.Info()
	info.Types, info.Domains = seq.Pick(info.Types, columns), seq.Map(columns, info.Domain)
	return Map(env, in, info, func() (Step, func()) {
		var out vec.Batch
		return func(b *vec.Batch) (*vec.Batch, error) {
			out = vec.Batch{Cols: out.Cols[:0], Len: b.Len, Sel: b.Sel, Pos: b.Pos}
			for _, column := range columns {
				out.Cols = append(out.Cols, b.Cols[column])
			}
			return &out, nil
		}, func() {}
	})
}

// A Step turns one batch into another, or into nil to drop it. With an error it
// may return the rows before the bad one. Those go first, so that neither the
// earliest error nor a LIMIT depends on where batches are cut.
type Step func(*vec.Batch) (*vec.Batch, error)

// Map applies to each batch of in the step that newStep made for its
// worker, and calls done when that worker stops.
func Map(env *flow.Env, in flow.Stream, info flow.Info, newStep func() (s Step, done func())) flow.Stream {
	return &mapped{in, info, func(in flow.Cursor) flow.Cursor {
		c := &stepCursor{Cursor: in, env: env}
		c.step, c.done = newStep()
		return c
	}}
}

type stepCursor struct {
	flow.Cursor
	env    *flow.Env
	step   Step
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

// Project computes one column for each expression.
func Project(env *flow.Env, in flow.Stream, exprs []*expr.Expr) (flow.Stream, error) {
	return ProjectExpecting(env, in, exprs, func() float64 { return math.Inf(1) })
}

// ProjectExpecting is Project for rows that a filter may have left far fewer than in says.
// Their estimate, which may take work, decides whether a large dictionary is computed ahead.
func ProjectExpecting(env *flow.Env, in flow.Stream, exprs []*expr.Expr, rows func() float64) (flow.Stream, error) {
	expected := in.Info()
	if slices.ContainsFunc(exprs, func(e *expr.Expr) bool { return e.Op == expr.OpCall && e.Type.IsBytes() }) &&
		slices.ContainsFunc(expected.Domains, func(d flow.Domain) bool { return d.Dict != nil && d.Dict.Values.Len > vec.BatchRows }) {
		expected.Rows = int64(min(float64(expected.Rows), rows()))
	}
	program, err := expr.Compile(env, expected, exprs...)
	if err != nil {
		return nil, err
	}
	in = inTurn(Narrow(env, in, program.Width()), program)
	info := in.Info()
	info.Types, info.Domains = seq.Map(exprs, func(e *expr.Expr) types.Type { return e.Type }), program.Domains()
	return Map(env, in, info, func() (Step, func()) {
		ev := program.Splitting()
		return ev.Project, ev.Close
	}), nil
}

// Filter keeps the rows for which cond is true.
func Filter(env *flow.Env, in flow.Stream, cond *expr.Expr) (flow.Stream, error) {
	program, err := expr.Compile(env, in.Info(), cond)
	if err != nil {
		return nil, err
	}
	in = inTurn(Narrow(env, in, program.Width()), program)
	return Map(env, in, in.Info(), func() (Step, func()) {
		ev := program.Splitting()
		var s Selector
		return func(b *vec.Batch) (*vec.Batch, error) {
			b, err := ev.Filter(b)
			return s.Keep(b, b.Sel), err
		}, ev.Close
	}), nil
}

// sparse is the share of selected rows, as one in so many, below which copying
// them out costs less than the work that later steps would spend on the others.
const sparse = 8

// A Selector narrows the selection of batches.
type Selector struct {
	out     vec.Batch
	compact vec.Compactor
}

// Keep returns b with only the rows of sel, or nil if there are none.
func (s *Selector) Keep(b *vec.Batch, sel vec.Mask) *vec.Batch {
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
