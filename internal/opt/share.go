package opt

import (
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

// shareRepeats computes once what the plan has several times, if that costs less than
// keeping its rows. Binding makes a copy of a WITH query for each use, and each gets
// the conditions of its own use. So what is shared is what those have left alike,
// whether or not a WITH named it.
//
//	Join                               Join                     Shared s
//	  Aggregate n by k (…)       →       Ref s                    Aggregate n by k (…)
//	  Filter n > 9                       Filter n > 9
//	    Aggregate n by k (…)               Ref s
func shareRepeats(o *optimizer) { o.shareAmong(func(logical.Node) bool { return true }) }

// shareFences is the part that a query's meaning needs: the uses of a volatile WITH query have the same rows.
func shareFences(o *optimizer) {
	o.shareAmong(func(n logical.Node) bool { _, is := n.(*logical.Fence); return is })
}

func (o *optimizer) shareAmong(wanted func(logical.Node) bool) {
	s := &sharer{optimizer: o}
	o.eachTree(func(root *logical.Node) { s.index(root, false) })
	if s.places = seq.Keep(s.places, func(p place) bool { return wanted(p.node) }); len(s.places) < 2 {
		return
	}
	seq.SortStableFunc(s.places, func(a, b place) int { return b.nodes - a.nodes })
	alike, gone, estimate := map[uint64][]place{}, map[logical.Node]bool{}, newEstimator(o)
	for _, p := range s.places {
		alike[p.hash] = append(alike[p.hash], p)
	}
	for _, first := range s.places {
		const mostCompared = 64
		others := alike[first.hash][1:]
		if alike[first.hash] = others; gone[first.node] {
			continue
		}
		copies := seq.Keep(others[:min(len(others), mostCompared)], func(p place) bool {
			return !gone[p.node] && (sameVolatileQuery(first.node, p.node) || o.sameTree(first.node, p.node, map[int]int{}))
		})
		name := "repeat"
		if fence, asked := first.node.(*logical.Fence); asked {
			name = fence.Name
		} else if copies != nil && !worthKeeping(estimate, first.node) {
			continue
		}
		if copies != nil {
			o.share(name, first, copies)
		}
		for _, c := range copies {
			logical.Walk(c.node, func(n logical.Node) { gone[n] = true })
		}
	}
}

// worthKeeping reports whether reading a tree's rows back costs less than computing them again.
func worthKeeping(e *estimator, n logical.Node) bool {
	const keepCost = 4 // in rows read
	work := 0.0
	for _, in := range logical.Inputs(n) {
		logical.Walk(in, func(n logical.Node) { work += e.rows(n) })
	}
	switch n.(type) {
	case *logical.Aggregate, *logical.Window, *logical.Recursive:
		return true // each holds its rows anyway
	}
	// A join's rows are few beside its inputs' only if it is selective. Even then a use may
	// want few of its columns, or have filters of its own to send into the scans.
	return work > keepCost*keepCost*e.rows(n)
}

type sharer struct {
	*optimizer
	places []place
}

// A place is where a tree stands that might be shared.
type place struct {
	slot  *logical.Node
	node  logical.Node
	hash  uint64
	nodes int
}

var shapeSeed = maphash.MakeSeed()

// index notes the trees at and below a slot that might be shared, and returns a hash
// of the shape of the one there, its size, and whether it may be shared. Lazy rows may
// never be read, under a LIMIT, so computing them all could raise an error.
func (s *sharer) index(slot *logical.Node, lazy bool) (hash uint64, nodes int, may bool) {
	node, below, fenced, before := *slot, lazy, false, len(s.places)
	switch n := node.(type) {
	case *logical.Limit:
		below = true
	case *logical.Aggregate, *logical.Window:
		below = false
	case *logical.Sort:
		below = lazy && sorted(n.Input, n.Keys) // it will then be dropped
	case *logical.Fence:
		if fenced = true; !n.Materialized {
			return 0, 1, false
		}
	}
	hash, nodes, may = maphash.Comparable(shapeSeed, reflect.TypeOf(node)), 1, true
	mix := func(x uint64) { hash = maphash.Comparable(shapeSeed, [2]uint64{hash, x}) }
	logical.Visitor{
		Input: func(in *logical.Node) {
			h, n, ok := s.index(in, below)
			mix(h)
			nodes, may = nodes+n, may && ok
		},
		Define: func(*int) { hash++ },
		Expr: func(e **expr.Expr) {
			(*e).Walk(func(e *expr.Expr) bool {
				if e.Op == expr.OpConst {
					mix(e.Hash())
				}
				return true
			})
		},
	}.Visit(node)
	switch n := node.(type) {
	case *logical.Scan:
		mix(maphash.String(shapeSeed, n.Name))
	case *logical.Aggregate, *logical.Window, *logical.Join, *logical.Fence, *logical.Recursive:
		if j, ok := n.(*logical.Join); ok && isPlainInner(j) {
			// A part of a run of joins is not computed by itself unless the order chosen says so.
			s.places = append(s.places[:before], seq.Keep(s.places[before:], func(p place) bool { return p.node != j.Left || !isJoin(p.node) })...)
		}
		volatile := logical.AnyExpr(n, (*expr.Expr).Volatile)
		if may && !logical.Iterates(n) && (fenced && volatile || !volatile && (!lazy || !s.TreeCanFail(n))) {
			s.places = append(s.places, place{slot, n, hash, nodes})
		}
	}
	return hash, nodes, may
}

// share has a tree and its copies read one Shared.
func (o *optimizer) share(name string, first place, copies []place) {
	visible := logical.Visible(first.node)
	shared := &logical.Shared{Name: name, Node: first.node, Columns: seq.Map(visible, o.Rename(first.node))}
	*first.slot = &logical.Ref{Shared: shared, Sources: slices.Clone(shared.Columns), Columns: visible}
	for _, c := range copies {
		*c.slot = &logical.Ref{Shared: shared, Sources: slices.Clone(shared.Columns), Columns: logical.Visible(c.node)}
	}
}

// sameVolatileQuery reports whether two nodes are uses of one volatile WITH query. Nothing
// has been pushed into those, but their volatile calls are never equal.
func sameVolatileQuery(a, b logical.Node) bool {
	x, _ := a.(*logical.Fence)
	y, _ := b.(*logical.Fence)
	return x != nil && y != nil && x.Query == y.Query && logical.AnyExpr(x, (*expr.Expr).Volatile)
}

// sameTree reports whether two trees have the same rows, and fills in which column of a
// stands for each of b.
func (o *optimizer) sameTree(a, b logical.Node, columns map[int]int) bool {
	if reflect.TypeOf(a) != reflect.TypeOf(b) || !sameSettings(a, b) ||
		!slices.EqualFunc(logical.Inputs(a), logical.Inputs(b), func(a, b logical.Node) bool { return o.sameTree(a, b, columns) }) {
		return false
	}
	type parts struct {
		defines, reads []int
		exprs          []*expr.Expr
	}
	list := func(n logical.Node) (p parts) {
		logical.Visitor{
			Define: func(id *int) { p.defines = append(p.defines, *id) },
			Read:   func(id *int) { p.reads = append(p.reads, *id) },
			Expr:   func(e **expr.Expr) { p.exprs = append(p.exprs, *e) },
		}.Visit(n)
		return p
	}
	x, y, to := list(a), list(b), func(id int) int { return columns[id] }
	return slices.Equal(x.reads, seq.Map(y.reads, to)) &&
		slices.EqualFunc(x.exprs, y.exprs, func(x, y *expr.Expr) bool { return expr.Equal(x, logical.Renumber(y, to)) }) &&
		slices.EqualFunc(x.defines, y.defines, func(x, y int) bool {
			columns[y] = x
			return o.Type(x) == o.Type(y)
		})
}

// sameSettings compares two nodes of one type in all but their columns, expressions and inputs.
func sameSettings(a, b logical.Node) bool {
	// settings prints a node with those blanked, and with its calls' functions set aside.
	settings := func(n logical.Node) (text string, calls []logical.Call) {
		n = logical.Copy(n)
		zero := func(id *int) { *id = 0 }
		logical.Visitor{Input: func(in *logical.Node) { *in = nil }, Define: zero, Read: zero, Expr: func(e **expr.Expr) { *e = nil }}.Visit(n)
		setAside := func(c *logical.Call) {
			calls = append(calls, *c)
			c.Func, c.Offset = nil, 0
		}
		switch n := n.(type) {
		case *logical.Aggregate:
			for i := range n.Calls {
				setAside(&n.Calls[i])
			}
		case *logical.Window:
			for i := range n.Calls {
				setAside(&n.Calls[i].Call)
			}
		case *logical.Join:
			text, n.AsOf = fmt.Sprint(n.AsOf), nil
		}
		return text + fmt.Sprint(n), calls
	}
	switch a := a.(type) {
	case *logical.Scan:
		return a.Source == b.(*logical.Scan).Source
	case *logical.Values:
		return slices.EqualFunc(a.Rows, b.(*logical.Values).Rows, func(x, y []vec.Value) bool {
			return slices.EqualFunc(x, y, func(x, y vec.Value) bool { return expr.Equal(expr.Const(x), expr.Const(y)) })
		})
	}
	x, xCalls := settings(a)
	y, yCalls := settings(b)
	return x == y && slices.EqualFunc(xCalls, yCalls, func(x, y logical.Call) bool { return x.Func == nil || x.Func.Equal(y.Func) })
}
