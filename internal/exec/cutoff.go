package exec

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/physical"
)

// placeCutoff links a top-N to the scan of its first key, which can then pass over rows that
// are sure to lose. It returns nil if there is no such scan, or if those rows might raise an error.
func (o *opener) placeCutoff(n *physical.Sort) *format.Cutoff {
	if n.Limit == physical.None || len(n.Keys) == 0 || n.Keys[0].NullsFirst {
		return nil
	}
	seesRows := func(e *expr.Expr) bool { return e.CanFail() || e.Volatile() }
	for node, column := n.Input, n.Keys[0].Column; ; node = node.Inputs()[0] {
		switch below := node.(type) {
		case *physical.Filter:
			if seesRows(below.Cond) {
				return nil
			}
		case *physical.Project:
			if below.Exprs[column].Op != expr.OpColumn || slices.ContainsFunc(below.Exprs, seesRows) {
				return nil
			}
			column = below.Exprs[column].Column
		case *physical.Scan:
			if column >= len(below.Columns) || below.Types()[column].IsNested() {
				return nil
			}
			cutoff := &format.Cutoff{Column: below.Columns[column], Desc: n.Keys[0].Desc}
			put(&o.cutoffs, below, cutoff)
			return cutoff
		default:
			return nil
		}
	}
}
