package exec

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// longValues is the most columns and parts of expressions that may each hold a long batch.
const longValues = 32

// longScan returns the scan under n if it should give long batches, or else nil.
// That is so where nothing is grouped and all values are short, since such a query
// can run as fast as memory is read.
func longScan(n *physical.Aggregate) *physical.Scan {
	// The argument of a DISTINCT call may become a key.
	if len(n.Keys) > 0 || slices.ContainsFunc(n.Calls, func(c logical.Call) bool { return c.Distinct }) {
		return nil
	}
	values := 0
	count := func(t types.Type) {
		if values++; vec.PhysOf(t) == vec.Spans {
			values += longValues
		}
	}
	for node := n.Input; values <= longValues; node = node.Inputs()[0] {
		var exprs []*expr.Expr
		switch node := node.(type) {
		case *physical.Filter:
			exprs = append(exprs, node.Cond)
		case *physical.Project:
			exprs = node.Exprs
		case *physical.Scan:
			for _, t := range node.Types() {
				count(t)
			}
			if values > longValues {
				return nil
			}
			return node
		default:
			return nil
		}
		for _, e := range exprs {
			e.Walk(func(e *expr.Expr) bool {
				if e.Op == expr.OpCall {
					count(e.Type)
				}
				return values <= longValues
			})
		}
	}
	return nil
}
