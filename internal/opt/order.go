package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
)

// requireOrder works out, from the top down, how much of each node's order can be
// observed. It drops the sorts that nobody would see or an aggregate has done. If relax
// is set it also tells joins, groupings and windows, which then need not keep the rest.
//
//	Aggregate sum(x)              Aggregate sum(x)
//	  Sort y                →       Join, in any order
//	    Join
func requireOrder(relax bool) func(*optimizer) {
	return func(o *optimizer) {
		r := orderer{optimizer: o, relax: relax, read: map[*logical.Shared]bool{}}
		shared := o.shared()
		o.Root = r.require(o.Root, logical.Ordered)
		for _, s := range slices.Backward(shared) {
			order := logical.Unordered
			if r.read[s] {
				order = logical.Ordered
			}
			s.Node = r.require(s.Node, order)
		}
	}
}

type orderer struct {
	*optimizer
	relax bool
	read  map[*logical.Shared]bool // in order, by some Ref
}

func (r orderer) require(node logical.Node, order logical.Order) logical.Node {
	// Only a Filter or a Project can stand between a Sort and the rows whose ties it breaks.
	below := order
	if order == logical.Ties {
		below = logical.Ordered
	}
	switch n := node.(type) {
	case *logical.Filter, *logical.Project, *logical.Fence:
		logical.Visitor{Expr: func(e **expr.Expr) {
			if (*e).Volatile() {
				order = min(order, logical.Ordered)
			}
		}}.Visit(n)
		below = order
	case *logical.Sort:
		if n.Limit == logical.None && (order == logical.Unordered || sorted(n.Input, n.Keys)) {
			return r.require(n.Input, order)
		}
		below = logical.Ties
	case *logical.Limit:
		switch below = logical.Ordered; {
		case r.TreeCanFail(n.Input):
			below = logical.Streamed
		case n.AnyRows:
			below = logical.Unordered
		}
	case *logical.Aggregate:
		if r.relax && order == logical.Unordered {
			r.unsort(n)
		}
		if below = logical.Unordered; slices.ContainsFunc(n.Calls, logical.Call.FollowsPosition) {
			below = logical.Ordered
		}
	case *logical.Window:
		n.Unordered = r.relax && order == logical.Unordered
		if order != logical.Unordered || slices.ContainsFunc(n.Calls, logical.WindowCall.SeesTies) {
			below = logical.Ordered
		}
	case *logical.Recursive:
		below = logical.Ordered
	case *logical.Ref:
		r.read[n.Shared] = r.read[n.Shared] || order != logical.Unordered
	case *logical.Join:
		if n.Order = order; !r.relax {
			n.Order = min(order, logical.Ordered)
		}
		right := below
		if n.AsOf != nil {
			right = min(below, logical.Ordered)
		} else if !n.Kind.Pairs() {
			right = logical.Unordered
		}
		n.Left, n.Right = r.require(n.Left, below), r.require(n.Right, right)
		return n
	}
	return logical.MapInputs(node, func(in logical.Node) logical.Node { return r.require(in, below) })
}

// unsort lets a grouping give its groups in any order, and reports whether it may.
func (o *optimizer) unsort(n *logical.Aggregate) bool {
	n.Unordered = len(n.Keys) > 0 && !o.KeyOrder && !o.Split
	o.Unsorted = o.Unsorted || n.Unordered
	return n.Unordered
}

// sorted reports whether an Aggregate's key order already is the order wanted.
func sorted(node logical.Node, keys []logical.SortKey) bool {
	switch n := node.(type) {
	case *logical.Filter:
		return sorted(n.Input, keys)
	case *logical.Project:
		return sorted(n.Input, keys)
	case *logical.Aggregate:
		return n.Sets == nil && len(keys) <= len(n.Keys) &&
			slices.EqualFunc(keys, n.KeyColumns[:len(keys)], func(k logical.SortKey, id int) bool { return k == logical.SortKey{Column: id} })
	}
	return false
}
