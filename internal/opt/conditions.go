package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

// conjuncts splits conditions at their ANDs, drops those that are simply true, and
// puts last those that can fail, so that they see no row that another excludes.
func (o *optimizer) conjuncts(conds ...*expr.Expr) []*expr.Expr {
	var safe, failing []*expr.Expr
	for _, cond := range conds {
		for _, c := range cond.Conjuncts() {
			for _, c := range o.factor(c) {
				switch {
				case c.Op == expr.OpConst && !isNever(c):
				case o.CanFail(c):
					failing = append(failing, c)
				default:
					safe = append(safe, c)
				}
			}
		}
	}
	return append(safe, failing...)
}

// factor takes out of an OR what every branch demands, since by itself that can be
// a join key or reach a scan: (a AND b) OR (a AND c) is a AND (b OR c).
func (o *optimizer) factor(cond *expr.Expr) []*expr.Expr {
	if cond.Name != "or" {
		return []*expr.Expr{cond}
	}
	common := seq.Keep(cond.Args[0].Conjuncts(), func(e *expr.Expr) bool { return !o.CanFail(e) })
	for _, branch := range cond.Args[1:] {
		var demands logical.ExprList
		for _, e := range branch.Conjuncts() {
			demands.Add(e)
		}
		if common = seq.Keep(common, func(e *expr.Expr) bool { return demands.Find(e) != logical.None }); common == nil {
			return []*expr.Expr{cond}
		}
	}
	var taken logical.ExprList
	for _, e := range common {
		taken.Add(e)
	}
	return append(taken.Exprs, o.call("or", seq.Map(cond.Args, func(branch *expr.Expr) *expr.Expr {
		return expr.And(seq.Keep(branch.Conjuncts(), func(e *expr.Expr) bool { return taken.Find(e) == logical.None })...)
	})...))
}

// movable separates the conditions that cannot fail and read only available columns.
func (o *optimizer) movable(conds []*expr.Expr, available func(id int) bool) (move, stay []*expr.Expr) {
	return seq.Partition(conds, func(c *expr.Expr) bool { return !o.CanFail(c) && logical.ReadsOnly(c, available) })
}

// isNever reports whether a condition is plainly true of no row.
func isNever(c *expr.Expr) bool {
	switch c.Name {
	case "and":
		return slices.ContainsFunc(c.Args, isNever)
	case "or":
		return !slices.ContainsFunc(c.Args, func(c *expr.Expr) bool { return !isNever(c) })
	case "in":
		return c.Args[0].Op == expr.OpConst && c.Args[0].Value.Null
	}
	return c.Op == expr.OpConst && (c.Value.Null || c.Value.Int.IsZero())
}

// rejectsNulls reports whether some condition is false or NULL wherever all the
// columns of a side are NULL.
func (o *optimizer) rejectsNulls(conds []*expr.Expr, side logical.Set) bool {
	return slices.ContainsFunc(conds, func(c *expr.Expr) bool {
		return logical.ReadsAny(c, side.Has) && isNever(logical.Substitute(c, func(id int) *expr.Expr {
			if side.Lacks(id) {
				return nil
			}
			return expr.Const(vec.NullOf(o.Type(id)))
		}))
	})
}

// columnTest recognises a column compared with something that reads none, and
// returns it with the column first.
func columnTest(cond *expr.Expr) (op string, id int, other *expr.Expr, ok bool) {
	if logical.Mirrored[cond.Name] == "" {
		return "", 0, nil, false
	}
	op, col, other := cond.Name, cond.Args[0], cond.Args[1]
	if col.Op != expr.OpColumn {
		op, col, other = logical.Mirrored[op], other, col
	}
	return op, col.Column, other, col.Op == expr.OpColumn && logical.References(other) == nil
}

// definitions returns the function that gives a Project's expression for a column, or nil.
func definitions(n *logical.Project) func(id int) *expr.Expr {
	own, index := logical.SetOf(n.Columns), seq.Indexer(n.Columns)
	return func(id int) *expr.Expr {
		if own.Lacks(id) {
			return nil
		}
		return n.Exprs[index(id)]
	}
}
