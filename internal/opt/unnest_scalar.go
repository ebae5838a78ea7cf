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

// scalar joins the one row that a subquery has for each outer row. What the subquery
// computes from its aggregates is returned as an expression, so only the rows that
// need it can fail.
func (h *hoister) scalar(c *use, offset int) *expr.Expr {
	value, core := h.peel(h.Col(c.columns[0]), c.body)
	if core == nil {
		value, core = h.onlyValue(c, offset)
	}
	if a, ok := core.(*logical.Aggregate); ok {
		counts, others := logical.Set{}, false
		for i, call := range a.Calls {
			switch call.Func.Name {
			case "count", "count_if":
				counts.Add(a.CallColumns[i])
			default:
				others = others || !slices.Contains(nullWhenEmpty, call.Func.Name)
			}
		}
		// Where the aggregate's own keys can tell the outer rows apart, one with no
		// rows has no group, and gets the results of no rows from the expression.
		inner, conds, grouped := logical.Node(nil), []*expr.Expr(nil), false
		if !others && logical.Free(a) != nil {
			inner, conds, grouped = h.pullUp(a, true)
		}
		if grouped {
			inner = h.unnest(inner)
			value = logical.Substitute(value, func(id int) *expr.Expr {
				if counts.Lacks(id) {
					return nil
				}
				return h.call("coalesce", h.Col(id), logical.Integer(0))
			})
		} else {
			inner, conds = h.attach(c, a)
		}
		h.node = &logical.Join{Kind: logical.Left, Left: h.node, Right: inner, Conds: conds, Single: true}
	}
	return h.hoist(value, c.guard, false)
}

// nullWhenEmpty are aggregates that are known to be NULL over no rows.
var nullWhenEmpty = []string{
	"sum", "avg", "min", "max", "first", "last", "any_value", "arg_min", "arg_max", "median", "quantile_cont", "quantile_disc",
	"var_samp", "var_pop", "stddev_samp", "stddev_pop", "string_agg", "list", "bool_and", "bool_or", agg.FractionSum, agg.FractionMean,
}

// peel restates a value over the node of exactly one row that it is computed from: an
// Aggregate with no keys, or Values with no columns. It returns nil if there is none.
func (h *hoister) peel(value *expr.Expr, node logical.Node) (*expr.Expr, logical.Node) {
	const mostParts = 10_000
	if size(mostParts, value) > mostParts || value.Volatile() {
		return nil, nil
	}
	switch n := node.(type) {
	case *logical.Project:
		return h.peel(logical.Substitute(value, definitions(n)), n.Input)
	case *logical.Filter:
		return h.peel(h.call("case", expr.And(n.Conds...), value), n.Input)
	case *logical.Aggregate:
		if len(n.Keys) == 0 && n.Sets == nil {
			return value, n
		}
	case *logical.Values:
		if len(n.Columns) == 0 && len(n.Rows) == 1 {
			return value, n
		}
	}
	return nil, nil
}

// onlyValue aggregates a subquery to its one value, which is an error if there are more.
func (h *hoister) onlyValue(c *use, offset int) (*expr.Expr, logical.Node) {
	a := &logical.Aggregate{Input: c.body}
	t := h.Type(c.columns[0])
	value := expr.Const(vec.NullOf(t))
	if t.Kind != types.Null {
		value = h.addCall(a, "first", logical.None, c.columns[0])
	}
	if logical.AtMostOneRow(c.body) {
		return value, a
	}
	many := h.call(">", h.addCall(a, "count", logical.None), logical.Integer(1))
	return h.call("case", many, expr.Fail(t, logical.TooManyRows(offset)), value), a
}

// addCall gives an Aggregate one more call, which the order of the rows cannot affect.
func (o *optimizer) addCall(a *logical.Aggregate, name string, filter int, args ...int) *expr.Expr {
	f, err := agg.Bind(name, seq.Map(args, o.Type), nil)
	if err != nil {
		return o.check(nil, err)
	}
	call, label := logical.Call{Func: f, Args: args, Filter: filter, AnyOrder: true}, "*"
	if len(args) > 0 {
		label = o.Label(args[0])
	}
	id := o.Add(logical.Column{Label: logical.Shorten(name + "(" + label + ")"), Type: f.Type, Most: o.CallBound(call)})
	a.Calls, a.CallColumns = append(a.Calls, call), append(a.CallColumns, id)
	return o.Col(id)
}
