package expr

import (
	"context"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// This file has what kernels over nested values need of their call.

// nesting is the part of an Invocation that only such kernels use.
type nesting struct {
	flat    []vec.Buffer // by argument
	columns []*vec.Column
	given   vec.Buffer
	valid   vec.Mask
	body    *bodyRunner
}

func (c *Invocation) nesting() *nesting {
	if c.nest == nil {
		c.nest = &nesting{flat: make([]vec.Buffer, len(c.Args))}
	}
	return c.nest
}

// Env returns the statement's environment, or while constants are folded, one of the evaluator's own.
func (c *Invocation) Env() *flow.Env {
	const foldingBytes, constantBytes = 4 << 20, 1 << 30
	ev := c.ev
	if ev.prog.env != nil {
		return ev.prog.env
	}
	if ev.own == nil {
		budget := mem.NewBudget(constantBytes, "")
		if ev.allowance > 0 {
			budget = mem.NewBudget(foldingBytes+int64(ev.allowance), "")
		}
		ev.own = flow.NewEnv(context.Background(), 1, budget.Begin())
		c.OnClose(func() {
			ev.own.Mem.Close()
			budget.Trim()
		})
	}
	return ev.own
}

// OnClose has the evaluator call free when it is closed, the last first.
func (c *Invocation) OnClose(free func()) { c.ev.closers = append(c.ev.closers, free) }

// Flat returns argument k as a flat vector of N rows.
func (c *Invocation) Flat(k int) *vec.Vector {
	if v := c.Args[k].Vector; !v.Const {
		return v
	}
	short := c.Args[k].Slice(0, c.N)
	return c.nesting().flat[k].Flatten(&short)
}

// Column returns the call's kth column of scratch space, which always has type t, emptied.
func (c *Invocation) Column(k int, t types.Type) *vec.Column {
	n := c.nesting()
	for len(n.columns) <= k {
		n.columns = append(n.columns, nil)
	}
	if n.columns[k] == nil {
		n.columns[k] = vec.NewColumn(c.Env().Mem, t)
		c.OnClose(n.columns[k].Free)
	}
	n.columns[k].Reset()
	return n.columns[k]
}

// Extend appends v to one of the call's columns. If it cannot, it stops the call.
func (c *Invocation) Extend(column *vec.Column, v *vec.Vector) bool {
	if limit := c.ev.textLimit; limit > 0 && column.Size() > limit && c.N > 1 {
		return c.Stop(ErrTooWide)
	}
	if err := column.Append(v); err != nil {
		return c.Stop(err)
	}
	return true
}

// Stop ends the batch with an error that belongs to no row, and returns false.
// The kernel must then return, and needs no result.
func (c *Invocation) Stop(err error) bool {
	c.ev.abort(err)
	c.giveNulls()
	return false
}

func (c *Invocation) giveNulls() {
	clear(c.Buf.Reset(c.e.Type, vec.PhysOf(c.e.Type), c.N).Data)
	c.Out, c.Valid = c.Buf.Vector(), c.validBuf.Fill(c.N, false)
}

// Room is Afford for a kernel that simply returns when there is none.
func (c *Invocation) Room(size int) bool {
	ok := c.Afford(size)
	if !ok {
		c.giveNulls()
	}
	return ok
}

// Nested starts a nested result, of empty spans over what Buf.Builder makes. The rows
// that are not wanted are NULL, since an empty span is no struct.
func (c *Invocation) Nested() []vec.Span {
	if c.Live != nil {
		c.Valid = copyMask(&c.validBuf, c.Live, c.N)
	}
	return Start[vec.Span](c, vec.Spans)
}

// Built makes row i of the result from Nested the value that Buf.Builder last
// closed. If there is no room for it, it stops the call.
func (c *Invocation) Built(i uint32) bool {
	c.Buf.SetBuilt(int(i))
	return c.Room(c.Buf.Builder().Size())
}

// Give makes v, which has any form and N rows, the result wherever no argument is NULL.
func (c *Invocation) Give(v *vec.Vector) {
	if v.Const || c.constant {
		v = c.nesting().given.Flatten(v)
	}
	if c.Out = v; v.Valid != nil {
		c.Valid = copyMask(&c.validBuf, c.givenValid.And(c.Valid, v.Valid, c.N), c.N)
	}
}

// Raise is Fail with the whole error.
func (c *Invocation) Raise(i uint32, err error) {
	c.Null(i)
	rows := []uint32{i}
	if c.constant {
		rows = c.Sel.Rows(nil, c.ev.batch.Len)
	}
	for _, row := range rows {
		if ev := c.ev; ev.failed != nil {
			ev.failed.Set(int(row))
		} else if int(row) < ev.errRow {
			ev.err, ev.errRow = err, int(row)
		}
	}
}

// mergeNested is merge for a nested type.
func (c *Invocation) mergeNested(taken []vec.Mask) {
	c.Live = c.Valid
	c.Nested()
	for k := range c.Args {
		if c.Args[k].Vector == nil {
			continue
		}
		c.Live = c.spare.And(taken[k], c.Valid, c.N)
		for _, i := range c.Rows() {
			if c.Buf.Builder().Append(c.Args[k].Vector, int(i)); !c.Built(i) {
				return
			}
		}
	}
}
