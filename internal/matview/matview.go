// Package matview knows what a materialized view stores, and which queries that answers.
//
// A materialized view is a plain view, and a hidden table with the aggregate states of each
// of its groups. Reading the view is running its query; what makes that fast is Answer, which
// puts the states in the place of an aggregation of the table, in any query. States are exact,
// so neither that nor adding and subtracting rows can change a bit of a result.
package matview

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/opt"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Definition is an aggregation of one table. Its expressions read the table's columns by number.
type Definition struct {
	Table *store.Table
	conds []*expr.Expr
	keys  []*expr.Expr
	calls []call
}

type call struct {
	fn     *agg.Func
	args   []*expr.Expr
	filter *expr.Expr // nil if there is none
}

func (c call) same(d call) bool {
	return c.fn.SameState(d.fn) && slices.EqualFunc(c.args, d.args, expr.Equal) &&
		(c.filter == nil) == (d.filter == nil) && (c.filter == nil || expr.Equal(c.filter, d.filter))
}

func (c call) countsRows() bool { return c.fn.Name == "count" && len(c.args) == 0 && c.filter == nil }

func refuse(format string, args ...any) error {
	return fault.New(fault.Unsupported, "this view cannot be materialized: "+format, args...)
}

var errNotOneTable = refuse("it must aggregate the rows of one table of the database, with no join, set operation or subquery")

// Define returns what is stored for a view's query, or the reason that it cannot be kept
// current. It uses the plan up.
func Define(plan *logical.Plan) (*Definition, error) {
	var lowest *logical.Aggregate
	for node := plan.Root; ; {
		if a, ok := node.(*logical.Aggregate); ok {
			lowest = a
		}
		inputs := logical.Inputs(node)
		if len(inputs) > 1 || len(plan.Subqueries) > 0 {
			return nil, errNotOneTable
		}
		if len(inputs) == 0 {
			break
		}
		node = inputs[0]
	}
	if lowest == nil {
		return nil, refuse("it has no GROUP BY and no aggregate, so a plain view is as fast")
	}
	if lowest.Sets != nil {
		return nil, refuse("it has grouping sets; materialize the finest grouping, from which they are answered")
	}
	d, err := describe(plan.Context, lowest)
	if err != nil {
		return nil, err
	}
	// What is stored is what the optimiser will ask for, once it has rewritten the query.
	var unfit error
	if _, err := opt.Optimize(plan, opt.Options{FromView: func(ctx *logical.Context, a *logical.Aggregate) bool {
		if !logical.AnyNode(a.Input, isAggregate) && logical.AnyNode(a.Input, isScan) {
			d, unfit = describe(ctx, a)
		}
		return false
	}}); err != nil || unfit != nil {
		return nil, cmp.Or(err, unfit)
	}
	var calls []call
	for _, c := range d.calls {
		if !c.countsRows() && !slices.ContainsFunc(calls, c.same) {
			calls = append(calls, c)
		}
	}
	// With one constant key, a view that has none is kept like any other.
	if d.calls = calls; len(d.keys) == 0 {
		d.keys = []*expr.Expr{expr.Const(vec.BoolOf(true))}
	}
	for _, key := range d.keys {
		if !logical.ExactKey(key.Type) && !key.Type.IsFloat() || key.Type.IsNested() {
			return nil, refuse("it groups by a value of type %s", key.Type)
		}
	}
	return d, nil
}

func isAggregate(n logical.Node) bool {
	_, ok := n.(*logical.Aggregate)
	return ok
}

func isScan(n logical.Node) bool {
	_, ok := n.(*logical.Scan)
	return ok
}

// describe restates an aggregation in terms of its table.
func describe(ctx *logical.Context, a *logical.Aggregate) (*Definition, error) {
	d, values := new(Definition), map[int]*expr.Expr{}
	inline := func(e *expr.Expr) *expr.Expr {
		return logical.Substitute(e, func(id int) *expr.Expr { return values[id] })
	}
	var steps []logical.Node
	for node := a.Input; d.Table == nil; {
		switch n := node.(type) {
		case *logical.Project, *logical.Filter, *logical.Fence:
			steps, node = append(steps, n), logical.Inputs(n)[0]
		case *logical.Scan:
			if d.Table, _ = n.Source.(*store.Table); d.Table == nil {
				return nil, errNotOneTable
			}
			for _, id := range n.Columns {
				values[id] = expr.Col(ctx.Columns[id].Index, ctx.Type(id))
			}
		default:
			return nil, refuse("only a filter may come between its table and its aggregates")
		}
	}
	known := func(id int) bool { return values[id] != nil }
	for _, step := range slices.Backward(steps) {
		var exprs []*expr.Expr
		switch n := step.(type) {
		case *logical.Project:
			exprs = n.Exprs
		case *logical.Filter:
			exprs = n.Conds
		}
		for i, e := range exprs {
			if !logical.ReadsOnly(e, known) || logical.Contains(e, func(e *expr.Expr) bool { _, is := e.Placeholder(); return is }) {
				return nil, errNotOneTable
			}
			if e.Volatile() {
				return nil, refuse("it depends on a random value or a sequence")
			}
			if p, ok := step.(*logical.Project); ok {
				values[p.Columns[i]] = inline(e)
			} else {
				d.conds = append(d.conds, inline(e).Conjuncts()...)
			}
		}
	}
	value := func(id int) *expr.Expr { return values[id] }
	d.keys = seq.Map(a.Keys, value)
	for _, c := range a.Calls {
		if why := c.Func.WhyNotKept(c.Distinct); why != "" {
			return nil, refuse("%s%s %s", c.Func.Name, logical.When(c.Distinct, "(DISTINCT)"), why)
		}
		d.calls = append(d.calls, call{c.Func, seq.Map(c.Args, value), values[c.Filter]})
		if slices.Contains(d.calls[len(d.calls)-1].args, nil) {
			return nil, errNotOneTable
		}
	}
	if slices.Contains(d.keys, nil) {
		return nil, errNotOneTable
	}
	return d, nil
}

// Signature describes the states. Two definitions with the same one store the same bytes.
func (d *Definition) Signature() string {
	text := func(e *expr.Expr) string {
		return e.Format(func(column int) string { return "#" + strconv.Itoa(column) }) + "::" + e.Type.String()
	}
	calls := seq.Join(d.calls, func(c call) string {
		s := fmt.Sprintf("%s(%s)%v", c.fn.Name, seq.Join(c.args, text), c.fn.Params)
		if c.filter != nil {
			s += " if " + text(c.filter)
		}
		return s
	})
	return strings.Join([]string{seq.Join(d.conds, text), seq.Join(d.keys, text), calls}, "; ")
}

// Spec describes the table of a view's states: its keys, and then a column of states.
func (d *Definition) Spec(view, query string) store.Spec {
	spec := store.Spec{Name: store.StatesName(view), Temp: d.Table.Temp, Owner: d.Table.Owner, Derived: query}
	for i, key := range d.keys {
		spec.Fields = append(spec.Fields, types.Field{Name: "key " + strconv.Itoa(i+1), Type: key.Type})
	}
	spec.Fields = append(spec.Fields, types.Field{Name: d.Signature(), Type: types.Of(types.Blob)})
	spec.Indexes = []store.Index{{Name: "groups", Columns: seq.Ints(len(d.keys)), Kind: store.UniqueKey}}
	return spec
}

// Fits reports whether a table of states was made for d.
func (d *Definition) Fits(states *store.Table) bool {
	return states.Fields[len(states.Fields)-1].Name == d.Signature()
}

// Keys is the number of the keys.
func (d *Definition) Keys() int { return len(d.keys) }

// Set returns the calls, ready to decode and encode states.
func (d *Definition) Set(env *flow.Env) *agg.Set {
	var in flow.Info
	column := func(e *expr.Expr) int {
		in.Types = append(in.Types, e.Type)
		return len(in.Types) - 1
	}
	calls := seq.Map(d.calls, func(c call) agg.Call {
		bound := agg.Call{Func: c.fn, Args: seq.Map(c.args, column), Filter: agg.NoFilter}
		if c.filter != nil {
			bound.Filter = column(c.filter)
		}
		return bound
	})
	return agg.NewSet(env, in, calls)
}

// Plan gives the keys and the states of the groups among some rows of the table. If groups
// is not nil, it may leave out any whole group but those with the keys listed.
func (d *Definition) Plan(rows format.Source, groups [][]vec.Value) (*logical.Plan, error) {
	ctx, scan := new(logical.Context), &logical.Scan{Name: d.Table.Name, Source: rows, RowID: logical.None}
	// The identities of the table's columns are their numbers.
	for i, f := range rows.Schema() {
		scan.Columns = append(scan.Columns, ctx.Add(logical.Column{Label: f.Name, Type: f.Type, Source: rows, Index: i}))
	}
	conds := slices.Clone(d.conds)
	for i := 0; groups != nil && i < len(d.keys); i++ {
		cond, err := among(d.keys[i], seq.Map(groups, func(key []vec.Value) vec.Value { return key[i] }))
		if err != nil {
			return nil, err
		}
		conds = append(conds, cond)
	}
	x := ctx.Extend()
	a := &logical.Aggregate{Keys: seq.Map(d.keys, x.Column), Phase: logical.Partial, State: ctx.New("states", types.Of(types.Blob))}
	a.KeyColumns = seq.Map(a.Keys, ctx.Twin)
	for _, c := range d.calls {
		bound := logical.Call{Func: c.fn, Args: seq.Map(c.args, x.Column), Filter: logical.None}
		if c.filter != nil {
			bound.Filter = x.Column(c.filter)
		}
		a.Calls = append(a.Calls, bound)
	}
	a.Input = x.Over(logical.NewFilter(scan, conds...))
	return &logical.Plan{Context: ctx, Root: a, Output: append(slices.Clone(a.KeyColumns), a.State)}, nil
}

// among is the condition that e is one of some values, which may be NULL.
func among(e *expr.Expr, values []vec.Value) (*expr.Expr, error) {
	nulls, others := seq.Partition(values, func(v vec.Value) bool { return v.Null })
	isNull, err := expr.Call("is null", 0, e)
	if others == nil || err != nil {
		return isNull, err
	}
	in, err := expr.Call("in", 0, append([]*expr.Expr{e}, seq.Map(others, expr.Const)...)...)
	if nulls == nil || err != nil {
		return in, err
	}
	return expr.Call("or", 0, in, isNull)
}
