package plan

import (
	"math"
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// optimize returns a new tree for the rows of n that pass conds, with each
// condition as near its source as it may go. Ordered says whether anything
// above can observe the order of those rows.
//
// A condition that can raise an error never moves to where it would see a row
// that it did not see as written.
func (b *binder) optimize(n Node, conds []*expr.Expr, ordered bool) Node {
	switch n := n.(type) {
	case *Filter:
		return b.optimize(n.Input, safeFirst(slices.Concat(conjuncts(n.Cond), conds)), ordered)
	case *Scan:
		scan := *n
		scan.Predicates, scan.Complete = b.predicates(conds)
		return filter(&scan, conds...)
	case *Project:
		return b.optimizeProject(n, conds, ordered)
	case *Join:
		return b.optimizeJoin(n, conds, ordered)
	case *Aggregate:
		return b.optimizeAggregate(n, conds)
	case *Window:
		return b.optimizeWindow(n, conds, ordered)
	case *Sort:
		if !ordered || sorted(n.Input, n.Keys) {
			return b.optimize(n.Input, conds, ordered)
		}
		return &Sort{Input: b.optimize(n.Input, conds, true), Keys: n.Keys, Limit: None}
	case *Limit:
		return filter(limit(b.optimize(n.Input, nil, true), n.Offset, n.Count), conds...)
	case *Unnest:
		own := setOf(n.ids)
		below, above := movable(conds, func(id int) bool { return !own[id] })
		return filter(&Unnest{output: n.output, Input: b.optimize(n.Input, below, ordered), Lists: n.Lists}, above...)
	case *UnionAll:
		// Each part gets a copy of the conditions, while that stays small.
		const mostCopies = 1000
		var below []*expr.Expr
		if len(n.Parts)*size(conds) <= mostCopies {
			below, conds = conds, nil
		}
		union, index := &UnionAll{output: n.output, sources: n.sources}, positionsOf(n.ids)
		for i, part := range n.Parts {
			copies := mapSlice(below, func(c *expr.Expr) *expr.Expr {
				return renumber(c, func(id int) int { return n.sources[i][index(id)] })
			})
			union.Parts = append(union.Parts, b.optimize(part, copies, ordered))
		}
		return filter(union, conds...)
	}
	return filter(n, conds...)
}

func size(exprs []*expr.Expr) (nodes int) {
	for _, e := range exprs {
		e.Walk(func(*expr.Expr) bool { nodes++; return true })
	}
	return nodes
}

// conjuncts splits a condition at its ANDs. What every branch of an OR demands
// is listed by itself as well, since there it can be a join key or reach a scan.
func conjuncts(cond *expr.Expr) (list []*expr.Expr) {
	for _, c := range cond.Conjuncts() {
		if c.Name == "or" {
			common := keep(c.Args[0].Conjuncts(), func(e *expr.Expr) bool { return !e.CanFail() })
			for _, branch := range c.Args[1:] {
				var demands exprList
				for _, e := range branch.Conjuncts() {
					demands.add(e)
				}
				common = keep(common, func(e *expr.Expr) bool { return demands.find(e) != None })
			}
			list = append(list, common...)
		}
		list = append(list, c)
	}
	return list
}

// safeFirst drops the conditions that are simply true, and puts last those that
// can fail, so that they see no row that another excludes.
func safeFirst(conds []*expr.Expr) []*expr.Expr {
	conds = keep(conds, func(c *expr.Expr) bool { return c.Op != expr.OpConst || c.Value.Null || c.Value.Int.IsZero() })
	failing, safe := partition(conds, (*expr.Expr).CanFail)
	return append(safe, failing...)
}

// movable separates the conditions that cannot fail and read only available columns.
func movable(conds []*expr.Expr, available func(id int) bool) (move, stay []*expr.Expr) {
	return partition(conds, func(c *expr.Expr) bool { return !c.CanFail() && readsOnly(c, available) })
}

func readsOnly(e *expr.Expr, available func(id int) bool) bool {
	return !slices.ContainsFunc(references(e), func(id int) bool { return !available(id) })
}

func setOf(ids []int) map[int]bool {
	set := make(map[int]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

// optimizeProject computes first the columns that the conditions read, and the
// others only for the rows that pass.
func (b *binder) optimizeProject(n *Project, conds []*expr.Expr, ordered bool) Node {
	own := setOf(n.ids)
	below, above := movable(conds, func(id int) bool { return !own[id] })
	tested := setOf(slices.Concat(mapSlice(above, references)...))
	early, late := partition(sequence(len(n.ids)), func(i int) bool { return tested[n.ids[i]] })
	if early == nil {
		below, above = conds, nil
	}
	compute := func(input Node, which []int) Node {
		return project(input, pick(n.ids, which), pick(n.Exprs, which))
	}
	return compute(filter(compute(b.optimize(n.Input, below, ordered), early), above...), late)
}

func pick[T any](items []T, indexes []int) []T {
	return mapSlice(indexes, func(i int) T { return items[i] })
}

// exactKey reports whether all the values that group together are identical, so
// that a test of the key is a test of each row. -0 and 0 are not, nor are a
// month and 30 days.
func (b *binder) exactKey(id int) bool { return isExactKey(b.columns[id].typ) }

func isExactKey(t types.Type) bool { return !t.IsFloat() && t.Kind != types.Interval }

func (b *binder) optimizeAggregate(n *Aggregate, conds []*expr.Expr) Node {
	a := *n
	var below []*expr.Expr
	if a.Sets == nil && len(a.Keys) > 0 {
		keyIDs := a.ids[:len(a.Keys)]
		isKey, index := setOf(keyIDs), positionsOf(keyIDs)
		below, conds = movable(conds, func(id int) bool { return isKey[id] && b.exactKey(id) })
		for i, c := range below {
			below[i] = renumber(c, func(id int) int { return a.Keys[index(id)] })
		}
	}
	a.Input = b.optimize(a.Input, below, slices.ContainsFunc(a.Calls, Call.followsPosition))
	return filter(&a, conds...)
}

func (c Call) followsPosition() bool { return c.Func.Ordered && c.OrderBy == nil && !c.Distinct }

func (b *binder) optimizeWindow(n *Window, conds []*expr.Expr, ordered bool) Node {
	w := *n
	w.Unordered = !ordered
	isKey := setOf(w.PartitionBy)
	below, above := movable(conds, func(id int) bool { return isKey[id] && b.exactKey(id) })
	if !slices.ContainsFunc(w.Calls, func(c WindowCall) bool { return c.Kind != RowNumber }) {
		for _, c := range above {
			if top, ok := upperBound(c, w.ids); ok && (w.Top == None || top < w.Top) {
				w.Top = top
			}
		}
	}
	w.Input = b.optimize(w.Input, below, ordered || slices.ContainsFunc(w.Calls, WindowCall.seesTies))
	return filter(&w, above...)
}

// seesTies reports whether the order among equal rows can change a result.
func (c WindowCall) seesTies() bool {
	switch c.Kind {
	case Rank, DenseRank, PercentRank, CumeDist:
		return false
	case WindowAggregate:
		return !c.Frame.Range || c.followsPosition()
	}
	return true
}

// upperBound recognises a condition that keeps one of the columns at or below
// a positive number.
func upperBound(cond *expr.Expr, ids []int) (int64, bool) {
	op, id, v, ok := comparison(cond)
	if !ok || !slices.Contains(ids, id) || op != "<" && op != "<=" && op != "=" {
		return 0, false
	}
	most := max(v.Int.Int64(), 0)
	if op == "<" {
		most--
	}
	return max(most, 1), true
}

// sorted reports whether an Aggregate's key order already is the order wanted.
func sorted(n Node, keys []SortKey) bool {
	switch n := n.(type) {
	case *Filter:
		return sorted(n.Input, keys)
	case *Project:
		return sorted(n.Input, keys)
	case *Aggregate:
		return n.Sets == nil && len(keys) <= len(n.Keys) &&
			slices.EqualFunc(keys, n.ids[:len(keys)], func(k SortKey, id int) bool { return k == SortKey{Column: id} })
	}
	return false
}

// limit applies a limit before the columns are computed, and inside a Sort.
func limit(n Node, offset, count int64) Node {
	switch n := n.(type) {
	case *Project:
		return project(limit(n.Input, offset, count), n.ids, n.Exprs)
	case *Sort:
		if count > 0 && n.Limit == None && count <= math.MaxInt64-offset {
			return limit(&Sort{Input: n.Input, Keys: n.Keys, Limit: offset + count}, offset, None)
		}
	}
	if offset == 0 && count == None {
		return n
	}
	return &Limit{Input: n, Offset: offset, Count: count}
}

// mirrored gives each comparison with its operands exchanged.
var mirrored = map[string]string{
	"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<=", "is not distinct from": "is not distinct from",
}

// comparison recognises a column compared with a constant that is not NULL.
func comparison(cond *expr.Expr) (op string, id int, v vec.Value, ok bool) {
	if mirrored[cond.Name] == "" {
		return "", 0, v, false
	}
	op, col, constant := cond.Name, cond.Args[0], cond.Args[1]
	if col.Op == expr.OpConst {
		op, col, constant = mirrored[op], constant, col
	}
	return op, col.Column, constant.Value, col.Op == expr.OpColumn && isValueOf(constant, col.Type)
}

func isValueOf(e *expr.Expr, t types.Type) bool {
	return e.Op == expr.OpConst && !e.Value.Null && e.Type == t
}

var predicateTests = map[string]format.Op{
	"=": format.Equal, "is not distinct from": format.Equal, "in": format.Equal, "<>": format.NotEqual,
	"<": format.Less, "<=": format.LessEqual, ">": format.Greater, ">=": format.GreaterEqual,
	"is null": format.IsNull, "is not null": format.IsNotNull,
}

// predicates restates for a source what it can of the conditions on its
// columns, and reports whether that was all of them.
func (b *binder) predicates(conds []*expr.Expr) (list []format.Predicate, complete bool) {
	add := func(id int, op format.Op, values ...vec.Value) {
		list = append(list, format.Predicate{Column: b.columns[id].index, Op: op, Values: values})
	}
	for _, c := range conds {
		test, known := predicateTests[c.Name]
		onColumn := len(c.Args) > 0 && c.Args[0].Op == expr.OpColumn
		switch op, id, v, compares := comparison(c); {
		case compares:
			add(id, predicateTests[op], v)
		case c.Op == expr.OpColumn:
			add(c.Column, format.Equal, vec.BoolOf(true))
		case c.Name == "not" && onColumn:
			add(c.Args[0].Column, format.Equal, vec.BoolOf(false))
		case known && onColumn && !slices.ContainsFunc(c.Args[1:], func(e *expr.Expr) bool { return !isValueOf(e, c.Args[0].Type) }):
			add(c.Args[0].Column, test, mapSlice(c.Args[1:], func(e *expr.Expr) vec.Value { return e.Value })...)
		}
	}
	return list, len(list) == len(conds)
}
