package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

// A hoister takes subqueries out of expressions, and stacks on node the joins that
// supply their results.
type hoister struct {
	*unnester
	node    logical.Node
	done    logical.ExprList // placeholders for which one join serves every use
	results []*expr.Expr
}

// A guard lists the conditions under which a part of an expression is evaluated.
// It is worked out only for a subquery that needs it.
type guard func() []*expr.Expr

func (g guard) conds() []*expr.Expr {
	if g == nil {
		return nil
	}
	return g()
}

// hoist returns e without subqueries. If positive is set, only whether e is true matters.
func (h *hoister) hoist(e *expr.Expr, g guard, positive bool) *expr.Expr {
	if !hasSubquery(e) {
		return e
	}
	args := slices.Clone(e.Args)
	order := seq.Ints(len(args))
	junction := e.Name == "and" || e.Name == "or"
	if junction { // as they are evaluated
		failing, safe := seq.Partition(order, func(i int) bool { return h.CanFail(args[i]) })
		order = append(safe, failing...)
	}
	for at, i := range order {
		isCondition := e.Name == "case" && i%2 == 0 && i < len(args)-1
		args[i] = h.hoist(args[i], func() []*expr.Expr {
			return append(g.conds(), h.reached(e.Name, args, order[:at], i, positive)...)
		}, junction && positive || isCondition)
	}
	if e = e.WithArgs(args); !isPlaceholder(e) {
		return e
	}
	if h.CanFail(e) {
		return h.subquery(e, g, positive)
	}
	if i := h.done.Find(e); i != logical.None {
		return h.results[i]
	}
	result := h.subquery(e, nil, positive)
	if number, _ := e.Placeholder(); !positive || h.Subqueries[number].Kind != logical.In {
		h.done.Add(e)
		h.results = append(h.results, result)
	}
	return result
}

// reached lists what must hold of the operands before one for that one to be evaluated.
func (h *hoister) reached(op string, args []*expr.Expr, before []int, i int, positive bool) (conds []*expr.Expr) {
	for _, k := range before {
		switch a := args[k]; {
		case op == "and" && positive, op == "case" && k%2 == 0 && k == i-1:
			conds = append(conds, a)
		case op == "and":
			conds = append(conds, h.call("is distinct from", a, never))
		case op == "or", op == "case" && k%2 == 0:
			conds = append(conds, h.call("is distinct from", a, always))
		case op == "coalesce":
			conds = append(conds, h.call("is null", a))
		}
	}
	return conds
}

// semiJoin applies a condition that is just EXISTS, NOT EXISTS or IN, and reports whether it was.
func (h *hoister) semiJoin(cond *expr.Expr) bool {
	kind := logical.Semi
	if cond.Name == "not" {
		kind, cond = logical.Anti, cond.Args[0]
	}
	number, ok := cond.Placeholder()
	if !ok || h.Failed[number] != nil || slices.ContainsFunc(cond.Args, hasSubquery) {
		return false
	}
	s := h.Subqueries[number]
	if s.Kind == logical.Scalar || s.Kind == logical.In && kind == logical.Anti || isConstant(s) {
		return false
	}
	c := h.open(cond, nil)
	inner, conds := h.attach(c, c.body)
	h.node = &logical.Join{Kind: kind, Left: h.node, Right: inner, Conds: append(conds, h.compare(c, nil)...)}
	return true
}

// isConstant reports whether a subquery is one value for the whole statement.
func isConstant(s *logical.Subquery) bool {
	return s.Kind != logical.In && len(s.Params) == 0 && !logical.Iterates(s.Node)
}

// A use is one occurrence of a subquery, with a body of its own that refers to
// the columns of the hoister's node.
type use struct {
	number  int
	body    logical.Node
	columns []int
	values  []int // that IN looks for
	guard   guard
}

func (h *hoister) open(e *expr.Expr, g guard) *use {
	number, _ := e.Placeholder()
	s, x := h.Subqueries[number], h.Extend()
	args := seq.Map(e.Args, func(a *expr.Expr) int {
		if g != nil && h.CanFail(a) {
			a = h.call("case", expr.And(g()...), a)
		}
		return x.Column(a)
	})
	h.node = x.Over(h.node)
	c := &use{number: number, body: logical.Clone(s.Node), values: args[len(s.Params):], guard: g}
	c.columns = seq.Map(s.Columns, h.Rename(c.body))
	if len(s.Params) > 0 {
		params, index := logical.SetOf(s.Params), seq.Indexer(s.Params)
		logical.Walk(c.body, func(n logical.Node) {
			logical.MapReads(n, func(id int) int {
				if params.Has(id) {
					return args[index(id)]
				}
				return id
			})
		})
	}
	return c
}

// attach returns a part of a subquery as a tree that stands alone, and the
// conditions under which its rows belong to a row of the hoister's node.
func (h *hoister) attach(c *use, body logical.Node) (inner logical.Node, conds []*expr.Expr) {
	if logical.Free(body) != nil || logical.Iterates(body) {
		h.node, inner, conds = h.decorrelate(h.node, body, c.guard)
		return h.unnest(inner), conds
	}
	if !h.TreeCanFail(body) {
		return h.unnest(body), nil
	}
	visible := logical.Visible(body)
	s := h.init(c.number, false, func() (logical.Node, []int) { return body, seq.Map(visible, h.Rename(body)) })
	return &logical.Ref{Shared: s, Sources: slices.Clone(s.Columns), Columns: visible}, nil
}

func (h *hoister) subquery(e *expr.Expr, g guard, positive bool) *expr.Expr {
	number, _ := e.Placeholder()
	s := h.Subqueries[number]
	if h.Failed[number] != nil || isConstant(s) {
		return h.constant(e)
	}
	c := h.open(e, g)
	if s.Kind == logical.Scalar {
		return h.scalar(c, s.Offset)
	}
	inner, conds := h.attach(c, c.body)
	if s.Kind == logical.Exists || positive {
		return h.mark(inner, append(conds, h.compare(c, nil)...))
	}
	return h.in(c, inner, conds)
}

// constant leaves a placeholder for an Init to fill.
func (h *hoister) constant(e *expr.Expr) *expr.Expr {
	number, _ := e.Placeholder()
	if err := h.Failed[number]; err != nil {
		return expr.Fail(e.Type, err)
	}
	h.init(number, true, func() (logical.Node, []int) {
		c := h.open(e, nil)
		if h.Subqueries[number].Kind == logical.Scalar {
			return &logical.Limit{Input: c.body, Count: 2, AnyRows: true}, c.columns
		}
		x := h.Extend()
		found := x.Column(always)
		return x.Over(&logical.Limit{Input: c.body, Count: 1, AnyRows: true}), []int{found}
	})
	return e
}

// mark returns whether a row of inner passes the conditions.
func (h *hoister) mark(inner logical.Node, conds []*expr.Expr) *expr.Expr {
	id := h.New("found", boolean)
	h.node = &logical.Join{Kind: logical.Mark, Left: h.node, Right: inner, Conds: conds, Mark: id}
	return h.Col(id)
}

// compare equates the values of an IN with the subquery's columns, as mapped by to.
func (h *hoister) compare(c *use, to func(int) int) (conds []*expr.Expr) {
	for i, value := range c.values {
		column := c.columns[i]
		if to != nil {
			column = to(column)
		}
		conds = append(conds, h.call("=", h.Col(value), h.Col(column)))
	}
	return conds
}

// in is true if a row equals the values, and else NULL if one might, but for a NULL on
// either side. Only rows with NULLs are tested against all of the other side.
func (h *hoister) in(c *use, inner logical.Node, conds []*expr.Expr) *expr.Expr {
	inner, again := h.reuse("IN", inner)
	found := h.mark(inner, slices.Concat(conds, h.compare(c, nil)))
	might := func(nullable []int) *expr.Expr {
		rows, to := again()
		tests := seq.Map(conds, func(e *expr.Expr) *expr.Expr { return logical.Renumber(e, to) })
		tests = append(tests, h.call("or", seq.Map(nullable, func(id int) *expr.Expr { return h.call("is null", h.Col(to(id))) })...))
		if len(c.values) > 1 {
			for _, equal := range h.compare(c, to) {
				tests = append(tests, h.call("is distinct from", equal, never))
			}
		}
		return h.mark(rows, tests)
	}
	return h.call("case", found, always, h.call("or", might(c.columns), might(c.values)), expr.Const(vec.NullOf(boolean)), never)
}
