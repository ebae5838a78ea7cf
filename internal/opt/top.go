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
func keepTopRows(o *optimizer) { o.rewrite(o.top) }

func (o *optimizer) top(node logical.Node) logical.Node {
	switch n := logical.MapInputs(node, o.top).(type) {
	case *logical.Limit:
		if s, ok := n.Input.(*logical.Sort); ok && n.Count > 0 && s.Limit == logical.None && n.Count <= math.MaxInt64-n.Offset {
			s.Limit, n.Count = n.Offset+n.Count, logical.None
			o.breakTiesByKey(s, s.Input)
		}
		if n.Offset == 0 && n.Count == logical.None {
			return n.Input
		}
	case *logical.Filter:
		w, ok := n.Input.(*logical.Window)
		if !ok || slices.ContainsFunc(w.Calls, func(c logical.WindowCall) bool { return c.Kind != logical.RowNumber && c.Kind != logical.Rank }) {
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

// breakTiesByKey has a Sort over groups end with their keys, which spares the grouping its own sort.
// It reports whether it did.
func (o *optimizer) breakTiesByKey(s *logical.Sort, node logical.Node) bool {
	const mostRows = 1 << 15 // beyond these, the longer keys cost more than they save
	volatile := false
	logical.Visitor{Expr: func(e **expr.Expr) { volatile = volatile || (*e).Volatile() }}.Visit(node)
	switch n := node.(type) {
	case *logical.Filter, *logical.Project:
		return !volatile && o.breakTiesByKey(s, logical.Inputs(n)[0])
	case *logical.Window:
		n.Unordered = !slices.ContainsFunc(n.Calls, logical.WindowCall.SeesTies) && o.breakTiesByKey(s, n.Input)
		return n.Unordered
	case *logical.Aggregate:
		if s.Limit > mostRows || !o.unsort(n) {
			return false
		}
		ties := n.KeyColumns
		if n.Sets != nil {
			ties = append([]int{n.Set}, ties...)
		}
		for _, id := range ties {
			if !slices.ContainsFunc(s.Keys, func(k logical.SortKey) bool { return k.Column == id }) {
				s.Keys = append(s.Keys, logical.SortKey{Column: id})
			}
		}
		return true
	}
	return false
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
