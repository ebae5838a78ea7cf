package expr

import (
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A function may have a Body, which it computes for the elements of its first
// argument. The body has columns of its own: these three, and then the function's
// other arguments, which is how it reads the row that an element is in. So whatever
// rewrites a call's arguments need not know that it has a body.
const (
	ElementColumn     = iota
	IndexColumn       // a BIGINT, from 1
	AccumulatorColumn // of a reduction
	firstCaptured
)

var parameters atomic.Int64

// Parameter returns what stands for a lambda's parameter while its body is bound:
// a column that no other expression has.
func Parameter(t types.Type) *Expr {
	const past = 1 << 40
	return Col(int(past+parameters.Add(1)), t)
}

// ApplyBody is Apply for a function with a body, in which params[k] stands for column k.
// What the body reads of the outer row becomes further arguments, so fn sees NULLs.
func (s *Site) ApplyBody(t types.Type, fn Function, body *Expr, params ...*Expr) (*Expr, error) {
	position := func(e *Expr) int {
		return slices.IndexFunc(params, func(p *Expr) bool { return p != nil && e.Op == OpColumn && p.Column == e.Column })
	}
	fn.Body = Exactly(body, noFractions).Rewrite(func(e *Expr) *Expr {
		if k := position(e); k >= 0 {
			return Col(k, e.Type)
		}
		// A part that is the same for every element is computed once, unless that could
		// add an error, or hide a quotient from the rounding around it.
		_, subquery := e.Placeholder() // which the planner must find among the arguments
		outer := e.Op == OpColumn || subquery || e.Op == OpCall && e.reads != noColumn && !e.fails && !e.volatile && !e.Type.IsFloat()
		e.Walk(func(part *Expr) bool {
			outer = outer && position(part) < 0
			return outer
		})
		k := slices.IndexFunc(s.Args[1:], func(a *Expr) bool { return Equal(a, e) })
		if k < 0 && !outer || e.Op == OpConst {
			return nil
		}
		if k < 0 {
			k, s.Args = len(s.Args)-1, append(s.Args, e)
		}
		return Col(firstCaptured+k, e.Type)
	})
	fn.SeesNulls, fn.Fails, fn.Volatile = true, fn.Fails || body.fails, body.volatile
	fn.Counts = (&Program{exprs: []*Expr{body}}).Counts()
	return s.Apply(t, &fn)
}

func sameBody(a, b *Expr) bool {
	if a.Op != OpCall || a.fn.Body == nil || b.fn.Body == nil {
		return a.Op != OpCall || a.fn.Body == b.fn.Body
	}
	return Equal(a.fn.Body, b.fn.Body)
}

// Body returns the body of a call, or nil.
func (e *Expr) Body() *Expr {
	if e.Op != OpCall {
		return nil
	}
	return e.fn.Body
}

// spellBody returns the arguments as they are shown: the list and a lambda.
func (e *Expr) spellBody(args []string) []string {
	suffix := ""
	if depth := e.fn.Body.bodyDepth(); depth > 0 {
		suffix = strconv.Itoa(depth)
	}
	names := append([]string{"x" + suffix, "i" + suffix, "acc" + suffix}, args[1:]...)
	return []string{args[0], "lambda " + names[0] + ": " + e.fn.Body.Format(func(k int) string { return names[k] })}
}

func (e *Expr) bodyDepth() (depth int) {
	e.Walk(func(part *Expr) bool {
		if body := part.Body(); body != nil {
			depth = max(depth, 1+body.bodyDepth())
		}
		return true
	})
	return depth
}

// bodyRunner computes a call's body.
type bodyRunner struct {
	ev     *Evaluator
	reads  []bool
	bufs   []vec.Buffer
	batch  vec.Batch
	walk   vec.Walk
	failed vec.Mask
}

func (c *Invocation) runner() *bodyRunner {
	n := c.nesting()
	if n.body != nil {
		return n.body
	}
	width := firstCaptured + len(c.Args) - 1
	prog, err := Compile(c.Env(), flow.Info{Rows: flow.Unknown}, c.e.fn.Body)
	if err != nil {
		c.Stop(err)
		return nil
	}
	n.body = &bodyRunner{ev: prog.Evaluator(), reads: make([]bool, width), bufs: make([]vec.Buffer, width)}
	n.body.batch.Cols = make([]*vec.Vector, width)
	c.OnClose(n.body.ev.Close)
	c.e.fn.Body.Walk(func(e *Expr) bool {
		if e.Op == OpColumn {
			n.body.reads[e.Column] = true
		}
		return true
	})
	return n.body
}

// List returns the first argument of a call that sees NULLs, flat, and makes the result NULL where it is.
func (c *Invocation) List() *vec.Vector {
	list := c.Flat(0)
	if list.Valid != nil {
		c.Valid = copyMask(&c.validBuf, list.Valid, c.N)
		c.Live = c.nesting().valid.And(c.Live, c.Valid, c.N)
	}
	return list
}

// RunBody computes the body for some rows of the first argument's child, each of
// which is in one of owners. It returns nil if it has stopped the call.
func (c *Invocation) RunBody(rows, owners []uint32, accumulators *vec.Vector) *vec.Vector {
	r := c.runner()
	if r == nil {
		return nil
	}
	if err := c.Env().Ctx.Err(); err != nil {
		c.Stop(err)
		return nil
	}
	list, cols := c.Args[0].Vector, r.batch.Cols
	cols[AccumulatorColumn], r.batch.Len = accumulators, len(rows)
	for k, read := range r.reads {
		switch {
		case !read || k == AccumulatorColumn:
		case k == ElementColumn:
			cols[k] = r.bufs[k].Pick(list.Child, rows, nil)
		case k == IndexColumn:
			cols[k] = r.bufs[k].Reset(bigint, vec.I64, len(rows))
			spans, out := viewOf(Slots[vec.Span](list)), vec.Data[int64](cols[k])
			for j, row := range rows {
				out[j] = int64(row-spans.At(owners[j]).Off) + 1
			}
		default:
			cols[k] = r.bufs[k].Gather(c.Args[1+k-firstCaptured].Vector, owners)
		}
	}
	if r.ev.failed = nil; c.ev.failed != nil {
		r.ev.failed = r.failed.Fill(len(rows), false)
	}
	out, err := r.ev.Project(&r.batch)
	switch {
	case r.ev.failed != nil && err != nil:
		c.Stop(err)
		return nil
	case r.ev.failed != nil:
		for _, j := range r.failed.Rows(nil, len(rows)) {
			c.Raise(owners[j], nil)
		}
	case err != nil:
		c.Raise(owners[r.ev.errRow], err)
	}
	return out.Cols[0]
}

// Each computes the body for the elements of the wanted rows of list, which List
// returned, and has visit take the results a part at a time. It reports whether
// the call is still going, as visit does.
func (c *Invocation) Each(list *vec.Vector, visit func(part *vec.Walk, results *vec.Vector) bool) bool {
	r := c.runner()
	if r == nil {
		return false
	}
	for r.walk.Start(list, c.Live); r.walk.Next(vec.BatchRows); {
		if results := c.RunBody(r.walk.Rows, r.walk.Owners, nil); results == nil || !visit(&r.walk, results) {
			return false
		}
	}
	return true
}

// Transform returns the list or map in which each element of the first argument is replaced by the body.
func (s *Site) Transform(t types.Type, body *Expr, params ...*Expr) (*Expr, error) {
	return s.ApplyBody(t, Function{Run: transform}, body, params...)
}

func transform(c *Invocation) {
	list, elements := c.List(), c.Column(0, c.e.Type.ElemType())
	if !c.Each(list, func(_ *vec.Walk, results *vec.Vector) bool { return c.Extend(elements, results) }) {
		return
	}
	in, out, at := vec.Data[vec.Span](list), c.Nested(), uint32(0)
	for _, i := range c.Rows() {
		out[i] = vec.Span{Off: at, Len: in[i].Len}
		at += in[i].Len
	}
	c.Out.Child = elements.Vector()
}
