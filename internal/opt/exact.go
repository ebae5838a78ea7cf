package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// roundExactly has each rounding of a formula see its exact value (see expr.Exactly). Where
// the formula reads a DOUBLE column that is itself a formula, a sum or a mean, the node that
// defines that column gains another, with the value as a fraction. This is part of what the query
// means, and is never switched off.
//
//	Project round(x * 100, 2)           Project round(f * 100, 2), exactly
//	  Project x = a / b            →      Project x = a / b, f = exact(a / b)
//
// The states of an aggregation, and their order, stay as the query wrote them, since files
// of partial states are planned again when they are merged.
func roundExactly(o *optimizer) {
	t := &tracer{optimizer: o, subqueries: map[subqueryUse]restated{}}
	t.visit(&o.Root)
}

// A tracer follows the DOUBLE columns of one query to their definitions.
type tracer struct {
	*optimizer
	defined    map[int]*definition
	subqueries map[subqueryUse]restated // of the whole statement
	changed    bool

	// In a subquery, param returns a new parameter for the exact value of another, or None.
	param func(id int) int
}

// A definition is the place of a DOUBLE column.
type definition struct {
	*site
	index    int // among the columns that the node defines
	traced   bool
	fraction int // once traced; None if the column is an ordinary DOUBLE
}

// A site is where a node stands.
type site struct {
	slot  *logical.Node
	node  logical.Node
	above *logical.Project // made by the tracer, if not nil
}

var double = types.Of(types.Double)

func (t *tracer) visit(slot *logical.Node) {
	node := *slot
	logical.Visitor{Input: t.visit}.Visit(node)
	logical.Visitor{Expr: func(e **expr.Expr) { *e = t.restate(*e) }}.Visit(node)
	if fence, ok := node.(*logical.Fence); ok && fence.Materialized {
		// Its uses must stay alike, whichever of them is rounded.
		for _, id := range logical.Visible(fence) {
			t.column(id)
		}
	}
	at, index := &site{slot: slot, node: node}, 0
	logical.Visitor{Define: func(id *int) {
		if t.Type(*id) == double {
			if t.defined == nil {
				t.defined = map[int]*definition{}
			}
			t.defined[*id] = &definition{site: at, index: index}
		}
		index++
	}}.Visit(node)
}

func (t *tracer) restate(e *expr.Expr) *expr.Expr {
	restated := expr.Exactly(e, t.fraction)
	if len(t.Subqueries) > 0 {
		restated = restated.Rewrite(func(e *expr.Expr) *expr.Expr {
			if isPlaceholder(e) {
				return t.subquery(e.WithArgs(seq.Map(e.Args, t.restate)), false)
			}
			return nil
		})
	}
	t.changed = t.changed || restated != e && !expr.Equal(restated, e)
	return restated
}

// fraction is the tracer's expr.Fractions.
func (t *tracer) fraction(e *expr.Expr) *expr.Expr {
	if isPlaceholder(e) {
		return t.subquery(e, true)
	}
	if id := t.column(e.Column); id != logical.None {
		return t.Col(id)
	}
	return nil
}

// column returns the column that has the exact value of another, or None.
func (t *tracer) column(id int) int {
	d := t.defined[id]
	switch {
	case d == nil && t.param != nil && t.Type(id) == double:
		return t.param(id)
	case d == nil:
		return logical.None
	case !d.traced:
		d.traced, d.fraction = true, t.trace(id, d)
		t.changed = t.changed || d.fraction != logical.None
	}
	return d.fraction
}

func (t *tracer) newFraction(id int) int { return t.New("exact("+t.Label(id)+")", expr.Fraction) }

// compute defines a column just above a node.
func (s *site) compute(id int, e *expr.Expr) {
	if s.above == nil {
		s.above = &logical.Project{Input: s.node}
		*s.slot = s.above
	}
	s.above.Columns, s.above.Exprs = append(s.above.Columns, id), append(s.above.Exprs, e)
}

// exchange has a node define a fraction in place of a column, which is then made from that.
func (t *tracer) exchange(column *int, at *site) int {
	id := *column
	*column = t.newFraction(id)
	at.compute(id, expr.NearestDouble(t.Col(*column)))
	return *column
}

func (t *tracer) trace(id int, d *definition) int {
	switch n := d.node.(type) {
	case *logical.Project:
		exact := expr.FractionOf(n.Exprs[d.index], t.fraction)
		switch {
		case exact == nil:
			return logical.None
		case exact.Volatile():
			n.Exprs[d.index] = exact
			return t.exchange(&n.Columns[d.index], d.site)
		}
		n.Columns, n.Exprs = append(n.Columns, t.newFraction(id)), append(n.Exprs, exact)
		return n.Columns[len(n.Columns)-1]
	case *logical.Values:
		return t.traceValues(id, n)
	case *logical.Union:
		sources := seq.Map(n.Sources, func(columns []int) int { return t.column(columns[d.index]) })
		if slices.Contains(sources, logical.None) {
			return logical.None
		}
		for part, source := range sources {
			n.Sources[part] = append(slices.Clip(n.Sources[part]), source)
		}
		n.Columns = append(n.Columns, t.newFraction(id))
		return n.Columns[len(n.Columns)-1]
	case *logical.Aggregate:
		i := d.index - len(n.Keys)
		if i < 0 {
			return t.traceKey(id, n, d)
		}
		if c := &n.Calls[i]; c.Picks {
			return t.tracePick(id, n, *c)
		} else if f, ok := c.Func.Exact(); ok {
			c.Func = f
			return t.exchange(&n.CallColumns[i], d.site)
		} else if total, ok := t.ofFractions(*c); ok && t.takesMoreCalls(n) {
			total.Optional = true
			n.Calls, n.CallColumns = append(n.Calls, total), append(n.CallColumns, t.newFraction(id))
			return t.orOrdinary(id, n.CallColumns[len(n.Calls)-1], d)
		}
	case *logical.Window:
		return t.traceWindow(id, n, d)
	}
	return logical.None
}

func (t *tracer) traceValues(id int, n *logical.Values) int {
	cells := t.Written[id]
	if cells == nil {
		return logical.None
	}
	rows := make([][]vec.Value, len(cells))
	for i, cell := range cells {
		exact := expr.FractionOf(cell, t.fraction)
		if exact == nil || exact.Op != expr.OpConst {
			return logical.None
		}
		rows[i] = append(slices.Clip(n.Rows[i]), exact.Value)
	}
	n.Rows, n.Columns = rows, append(n.Columns, t.newFraction(id))
	return n.Columns[len(n.Columns)-1]
}

// addLeast gives an aggregation a call for the least of some fractions, by their bytes.
func (t *tracer) addLeast(id int, n *logical.Aggregate, c logical.Call, fractions int) int {
	var err error
	if c.Func, err = agg.Bind("min", []types.Type{expr.Fraction}, nil); err != nil {
		t.check(nil, err)
		return logical.None
	}
	c.Args = []int{fractions}
	n.Calls, n.CallColumns = append(n.Calls, c), append(n.CallColumns, t.newFraction(id))
	return n.CallColumns[len(n.Calls)-1]
}

// takesMoreCalls reports whether a file of an aggregation's states has room for more. Those
// that spell INTERVAL keys come straight after the query's own.
func (t *tracer) takesMoreCalls(n *logical.Aggregate) bool {
	return !slices.ContainsFunc(n.Keys, func(key int) bool { return t.Type(key).Kind == types.Interval })
}

// ofFractions returns a sum or a mean of formulas as a call on their exact values.
func (t *tracer) ofFractions(c logical.Call) (_ logical.Call, ok bool) {
	if c.Func, ok = c.Func.OfFractions(); !ok || c.Distinct {
		return c, false
	}
	c.Args = []int{t.column(c.Args[0])}
	return c, c.Args[0] != logical.None
}

// orOrdinary returns a column of fractions with the value of a DOUBLE one where it is NULL.
func (t *tracer) orOrdinary(id, fractions int, d *definition) int {
	exact := t.newFraction(id)
	d.compute(exact, t.call("coalesce", t.Col(fractions), expr.DoubleAsFraction(t.Col(id))))
	return exact
}

// traceKey gives a group the exact value of one of its rows. They can differ only beyond a
// DOUBLE's digits.
func (t *tracer) traceKey(id int, n *logical.Aggregate, d *definition) int {
	if !t.takesMoreCalls(n) {
		return logical.None
	}
	rows := t.column(n.Keys[d.index])
	if rows == logical.None {
		return logical.None
	}
	key, least := t.Col(id), t.addLeast(id, n, logical.Call{Filter: logical.None, Optional: true}, rows)
	if least == logical.None {
		return least
	}
	exact := t.newFraction(id)
	d.compute(exact, t.call("case", t.call("is not null", key), t.call("coalesce", t.Col(least), expr.DoubleAsFraction(key))))
	return exact
}

func (t *tracer) tracePick(id int, n *logical.Aggregate, c logical.Call) int {
	if rows := t.column(c.Args[0]); rows != logical.None {
		return t.addLeast(id, n, c, rows)
	}
	return logical.None
}

func (t *tracer) traceWindow(id int, n *logical.Window, d *definition) int {
	c := n.Calls[d.index]
	if c.Kind == logical.WindowAggregate {
		f, ok := c.Func.Exact()
		if ok {
			n.Calls[d.index].Func = f
			return t.exchange(&n.Columns[d.index], d.site)
		}
		if c.Call, ok = t.ofFractions(c.Call); !ok {
			return logical.None
		}
		n.Calls, n.Columns = append(n.Calls, c), append(n.Columns, t.newFraction(id))
		return t.orOrdinary(id, n.Columns[len(n.Columns)-1], d)
	}
	if c.Kind < logical.Lag {
		return logical.None
	}
	// The others hand on a value of another row.
	if c.Args = seq.Map(c.Args, func(arg int) int {
		if t.Type(arg) == double {
			return t.column(arg)
		}
		return arg
	}); slices.Contains(c.Args, logical.None) {
		return logical.None
	}
	n.Calls, n.Columns = append(n.Calls, c), append(n.Columns, t.newFraction(id))
	return n.Columns[len(n.Columns)-1]
}

// A subqueryUse asks for a subquery's result, or for that as a fraction.
type subqueryUse struct {
	number int
	exact  bool
}

// restated is the subquery that serves a use, or None.
type restated struct {
	number int
	params []int // for each parameter that it has gained, the index of the one whose exact value that is
}

// subquery returns what takes the place of a placeholder, or nil if it has no exact value.
func (t *tracer) subquery(e *expr.Expr, exact bool) *expr.Expr {
	number, _ := e.Placeholder()
	s, use := t.Subqueries[number], subqueryUse{number, exact}
	r, known := t.subqueries[use]
	if !known {
		r = t.restateSubquery(use, e.Args)
		t.subqueries[use], t.subqueries[subqueryUse{r.number, false}] = r, restated{number: r.number}
	}
	switch r.number {
	case logical.None:
		return nil
	case number:
		return e
	}
	gained := seq.Map(r.params, func(i int) *expr.Expr {
		if arg := expr.FractionOf(e.Args[i], t.fraction); arg != nil {
			return arg
		}
		return expr.DoubleAsFraction(e.Args[i])
	})
	typ := e.Type
	if exact {
		typ = expr.Fraction
	}
	return expr.Placeholder(r.number, typ, e.FailsItself(), e.Offset, slices.Insert(slices.Clone(e.Args), len(s.Params), gained...)...)
}

// restateSubquery works on a copy, since other plans of the statement may use the original.
func (t *tracer) restateSubquery(use subqueryUse, args []*expr.Expr) (r restated) {
	s := *t.Subqueries[use.number]
	s.Node, s.Params = logical.Clone(s.Node), slices.Clip(s.Params)
	own := len(s.Params)
	inner := &tracer{optimizer: t.optimizer, subqueries: t.subqueries, param: func(id int) int {
		i := slices.Index(s.Params[:own], id)
		if i < 0 || expr.FractionOf(args[i], t.fraction) == nil {
			return logical.None
		}
		if !slices.Contains(r.params, i) {
			r.params, s.Params = append(r.params, i), append(s.Params, t.newFraction(id))
		}
		return s.Params[own+slices.Index(r.params, i)]
	}}
	if inner.visit(&s.Node); use.exact {
		if s.Columns = []int{inner.column(s.Columns[0])}; s.Columns[0] == logical.None {
			return restated{number: logical.None}
		}
	} else if !inner.changed {
		return restated{number: use.number}
	}
	s.Columns = seq.Map(s.Columns, t.Rename(s.Node))
	r.number = len(t.Subqueries)
	t.Subqueries = append(t.Subqueries, &s)
	return r
}
