package opt

import (
	"math"
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
)

// keepTopRows spares sorting what will not be kept.
//
//	Limit 3 offset 2                 Limit offset 2
//	  Sort x                    →      Sort x top 5
//
//	Filter n <= 2                    Filter n <= 2
//	  Window row_number() n     →      Window row_number() n top 2
func keepTopRows(o *optimizer) { o.rewrite(top) }

func top(node logical.Node) logical.Node {
	switch n := logical.MapInputs(node, top).(type) {
	case *logical.Limit:
		if s, ok := n.Input.(*logical.Sort); ok && n.Count > 0 && s.Limit == logical.None && n.Count <= math.MaxInt64-n.Offset {
			s.Limit, n.Count = n.Offset+n.Count, logical.None
		}
		if n.Offset == 0 && n.Count == logical.None {
			return n.Input
		}
	case *logical.Filter:
		w, ok := n.Input.(*logical.Window)
		if !ok || slices.ContainsFunc(w.Calls, func(c logical.WindowCall) bool { return c.Kind != logical.RowNumber }) {
			break
		}
		for _, c := range n.Conds {
			if top, ok := upperBound(c, w.Columns); ok && (w.Top == logical.None || top < w.Top) {
				w.Top = top
			}
		}
	}
	return node
}

// upperBound recognises a condition that keeps one of the columns at or below a positive number.
func upperBound(cond *expr.Expr, columns []int) (int64, bool) {
	op, id, bound, ok := columnTest(cond)
	if !ok || bound.Op != expr.OpConst || !slices.Contains(columns, id) || op != "<" && op != "<=" && op != "=" {
		return 0, false
	}
	most := max(bound.Value.Int.Int64(), 0)
	if op == "<" {
		most--
	}
	return max(most, 1), true
}
