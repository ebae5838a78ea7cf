package logical

import (
	"math"
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
)

// MostRows bounds the rows that one aggregate or window is taken to see.
const MostRows = 1e12

// CanFail reports whether some input could make e raise an error, or e is
// volatile. Either way, which rows it sees matters. It is sharper than
// e.CanFail, since it knows arithmetic that the sizes of its operands keep
// from overflowing.
func (c *Context) CanFail(e *expr.Expr) bool {
	if e.Volatile() || len(c.Failed) > 0 && Contains(e, c.hasFailed) {
		return true
	}
	if !e.CanFail() {
		return false
	}
	_, fails := c.bound(e)
	return fails
}

func (c *Context) hasFailed(e *expr.Expr) bool {
	number, ok := e.Placeholder()
	return ok && c.Failed[number] != nil
}

// largest is the greatest size that values of a type can have, or 0 if it is not an exact number.
func largest(t types.Type) float64 {
	switch {
	case t.Kind == types.Decimal:
		return math.Pow10(int(t.Precision) - int(t.Scale))
	case t.IsInteger():
		return math.Ldexp(1, 8<<(t.Kind-types.TinyInt)-1)
	}
	return 0
}

// bound returns a bound on the size of e, if that is an exact number, and whether e can fail.
func (c *Context) bound(e *expr.Expr) (most float64, fails bool) {
	limit := largest(e.Type)
	switch {
	case e.Op == expr.OpColumn && c.Columns[e.Column].Most > 0:
		return c.Columns[e.Column].Most, false
	case e.Op == expr.OpConst && limit > 0 && e.Value.Int.IsInt64():
		// Never 0, which stands for no bound.
		return (math.Abs(float64(e.Value.Int.Int64())) + 1) / math.Pow10(int(e.Type.Scale)), false
	case e.Op != expr.OpCall || !e.CanFail() && limit == 0:
		return limit, false
	}
	sum, product, greatest, exact := 0.0, 1.0, 0.0, limit > 0
	for _, a := range e.Args {
		size, argFails := c.bound(a)
		sum, product, greatest = sum+size, product*size, max(greatest, size)
		fails, exact = fails || argFails, exact && size > 0
	}
	fails = fails && e.CanFail()
	switch most = limit; {
	case exact && (e.Name == "+" || e.Name == "-"):
		most = sum
	case exact && e.Name == "*":
		most = product
	case exact && (e.Name == "abs" || e.Name == "cast" && e.Type.Scale >= e.Args[0].Type.Scale):
		most = greatest
	case limit > 0 && slices.Contains([]string{"case", "coalesce"}, e.Name) && greatest > 0:
		return min(greatest, limit), fails
	}
	const margin = 0.999 // for the rounding of the bounds themselves
	if most < margin*limit {
		return most, fails
	}
	return limit, fails || e.FailsItself()
}

// infallible are the aggregates with exact results that never pass the range of their type.
var infallible = []string{
	"count", "count_if", "min", "max", "first", "last", "any_value", "arg_min", "arg_max", "mode",
	"quantile_disc", "bool_and", "bool_or", "bit_and", "bit_or", "bit_xor", "sum_wrap",
}

// CallCanFail reports whether some input could make an aggregate raise an error.
func (c *Context) CallCanFail(call Call) bool {
	f := call.Func
	return f.IsExternal() || !f.Type.IsFloat() && !slices.Contains(infallible, f.Name) && c.CallBound(call) == 0
}

// CallBound is what Column.Most may be for the result of an aggregate.
func (c *Context) CallBound(call Call) float64 {
	f, most := call.Func, 0.0
	switch f.Name {
	case "count", "count_if":
		most = MostRows
	case "min", "max", "sum":
		if most, _ = c.bound(c.Col(call.Args[0])); f.Name == "sum" {
			most *= MostRows
		}
	}
	if most >= largest(f.Type) {
		return 0
	}
	return most
}

// NodeCanFail reports whether n itself, apart from its inputs, can raise an error
// that depends on which rows it sees.
func (c *Context) NodeCanFail(n Node) (fails bool) {
	switch n := n.(type) {
	case *Aggregate:
		return slices.ContainsFunc(n.Calls, c.CallCanFail)
	case *Window:
		return slices.ContainsFunc(n.Calls, func(w WindowCall) bool {
			return w.Kind == Ntile || w.Kind == NthValue || w.Kind == WindowAggregate && c.CallCanFail(w.Call)
		})
	case *Ref:
		if s := n.Shared; !s.failsKnown {
			s.fails, s.failsKnown = c.TreeCanFail(s.Node), true
		}
		return n.Shared.fails
	case *Recursive:
		return true // by never ending, if nothing else
	}
	n.visit(Visitor{Expr: func(e **expr.Expr) { fails = fails || c.CanFail(*e) }})
	return fails
}

// TreeCanFail reports whether n or any node below it can.
func (c *Context) TreeCanFail(n Node) bool {
	return c.NodeCanFail(n) || slices.ContainsFunc(Inputs(n), c.TreeCanFail)
}
