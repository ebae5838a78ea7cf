package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
)

// orderJoins chooses the order of each run of joins, and which side of each is held in
// memory. It leaves every key a comparison of two columns. Unless byCost is set, tables
// are joined as written, except that one with no equality to those before it waits.
//
//	Join a.k = c.k, b.j = c.j            Join b.j = c.j
//	  Join                         →       Join a.k = c.k
//	    Scan a                               Scan c
//	    Scan b                               Scan a
//	  Scan c                               Scan b
//
// Where the order of the rows can be observed, each table numbers its own, and a sort
// puts the result back in the order written. A Sort that the query asks for anyway takes
// those numbers as its last keys.
func orderJoins(byCost bool) func(*optimizer) {
	return func(o *optimizer) { o.rewrite(reorderer{o, byCost}.inOrder) }
}

type reorderer struct {
	*optimizer
	byCost bool
}

// inOrder returns a tree with its joins planned, and its rows in their defined order.
func (r reorderer) inOrder(n logical.Node) logical.Node { return sortBy(r.plan(n)) }

func sortBy(n logical.Node, keys []logical.SortKey) logical.Node {
	if keys == nil {
		return n
	}
	return &logical.Sort{Input: n, Keys: keys, Limit: logical.None}
}

// plan returns a tree with its joins planned, and the keys, if any, that a Sort above
// it must end with.
func (r reorderer) plan(node logical.Node) (_ logical.Node, restore []logical.SortKey) {
	if top := topJoin(node); top != nil && (node == top || r.inRun(node)) {
		order := top.Order
		if r.inRun(node) {
			node, restore = newRun(r, node, order).plan()
		} else {
			restore = r.alone(top)
		}
		if order != logical.Ties {
			return sortBy(node, restore), nil
		}
		return node, restore
	}
	switch n := node.(type) {
	case *logical.Filter:
		n.Input, restore = r.plan(n.Input)
	case *logical.Project:
		n.Input, restore = r.plan(n.Input)
	case *logical.Sort:
		var ties []logical.SortKey
		n.Input, ties = r.plan(n.Input)
		n.Keys = append(n.Keys, ties...)
	default:
		logical.MapInputs(node, r.inOrder)
	}
	return node, restore
}

// topJoin returns the join that a node is, or filters.
func topJoin(node logical.Node) *logical.Join {
	switch n := node.(type) {
	case *logical.Filter:
		return topJoin(n.Input)
	case *logical.Join:
		return n
	}
	return nil
}

// inRun reports whether a node is a join that can change places with others, or a Filter of one.
func (o *optimizer) inRun(node logical.Node) bool {
	switch n := node.(type) {
	case *logical.Filter:
		return o.inRun(n.Input) && !o.anyCanFail(n.Conds)
	case *logical.Join:
		return !n.Kind.KeepsRight() && n.AsOf == nil && !o.anyCanFail(n.Conds)
	}
	return false
}

// alone plans a join that stays where it is.
func (r reorderer) alone(n *logical.Join) (restore []logical.SortKey) {
	logical.MapInputs(n, r.inOrder)
	left, right := r.estimate.rows(n.Left), r.estimate.rows(n.Right)
	rows := r.estimate.rows(n)
	if n.AsOf == nil && r.byCost && n.Order != logical.Streamed {
		n.BuildLeft = joinCost(right, left, rows)+restoreCost(n.Order, rows) < joinCost(left, right, rows)
	}
	if n.BuildLeft && n.Order != logical.Unordered {
		if restore = append(restore, r.number(&n.Left)); n.Kind.Pairs() {
			restore = append(restore, r.number(&n.Right))
		}
		n.Order = logical.Unordered
	}
	r.compareColumns(n, logical.Defined(n.Left).Has, logical.Defined(n.Right).Has)
	return restore
}

// number has a tree number its rows, and returns the key that sorts by that.
func (o *optimizer) number(n *logical.Node) logical.SortKey {
	id := o.New("row", bigint)
	*n = &logical.Number{Input: *n, Column: id}
	return logical.SortKey{Column: id}
}

// compareColumns restates over columns the conditions by which a join can find its pairs.
func (o *optimizer) compareColumns(n *logical.Join, inLeft, inRight func(int) bool) {
	finds := func(test func(logical.Comparison) bool) func(*expr.Expr) bool {
		return func(c *expr.Expr) bool { return test(logical.Across(c, inLeft, inRight)) && !o.CanFail(c) }
	}
	keys, rest := seq.Partition(n.Conds, finds(logical.Comparison.IsKey))
	ranges, rest := seq.Partition(rest, finds(logical.Comparison.IsRange))
	n.Conds = append(o.computeKeys(&n.Left, &n.Right, inLeft, inRight, slices.Concat(keys, ranges)), rest...)
}

// The costs of joining, in about nanoseconds a row.
const (
	buildCost = 6
	probeCost = 1
	// farCost is added for probing a build of over nearRows, which misses the cache.
	farCost, nearRows = 3, 1 << 17
	outputCost        = 1.5
	sortCost          = 40
	tiesCost          = 3
)

func joinCost(probe, build, output float64) float64 {
	return build*buildCost + probe*(probeCost+farCost*build/(build+nearRows)) + output*outputCost
}

// restoreCost is that of putting rows back in their defined order.
func restoreCost(order logical.Order, rows float64) float64 {
	switch order {
	case logical.Unordered:
		return 0
	case logical.Ties:
		return rows * tiesCost
	}
	return rows * sortCost
}
