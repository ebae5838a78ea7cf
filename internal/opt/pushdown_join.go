package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
)

// isPlainInner reports whether a join can change places with others like it.
func isPlainInner(n *logical.Join) bool {
	return n.Kind == logical.Inner && n.AsOf == nil && !n.Lateral
}

func (p pusher) join(n *logical.Join, conds []*expr.Expr) logical.Node {
	if p.strengthen(n, conds); isPlainInner(n) {
		return p.innerJoins(n, conds)
	}
	left, right := logical.Defined(n.Left), logical.Defined(n.Right)
	var toLeft, toRight, more []*expr.Expr
	// WHERE may thin the side whose rows are all kept, and ON the other.
	switch on := p.conjuncts(n.Conds...); {
	case n.AsOf != nil || n.Lateral:
		toLeft, conds = p.movable(conds, left.Has)
	case n.Kind == logical.Full:
		n.Conds = on
	case n.Kind == logical.Right:
		toRight, conds = p.movable(conds, right.Has)
		toLeft, n.Conds = p.movable(on, left.Has)
	default:
		toLeft, conds = p.movable(conds, left.Has)
		if toRight, n.Conds = p.movable(on, right.Has); n.Kind == logical.Semi {
			more, n.Conds = p.movable(n.Conds, left.Has)
		}
	}
	if n.Left = p.push(n.Left, append(toLeft, more...)); n.Lateral {
		return logical.NewFilter(n, conds...)
	}
	n.Right = p.push(n.Right, toRight)
	isKey := func(c *expr.Expr) bool { return !c.Volatile() && logical.Across(c, left.Has, right.Has).IsKey() }
	if !slices.ContainsFunc(n.Conds, func(c *expr.Expr) bool { return !p.CanFail(c) && isKey(c) }) {
		keys, rest := seq.Partition(n.Conds, isKey)
		n.Conds = append(p.computeKeys(&n.Left, &n.Right, left.Has, right.Has, keys), rest...)
	}
	if n.AsOf == nil {
		n.Conds = p.withBands(n.Conds, func(a, b *expr.Expr) bool {
			return logical.Across(p.call("<", a, b), left.Has, right.Has).Op != ""
		})
	}
	return logical.NewFilter(n, conds...)
}

// computeKeys has each side compute its operands of some comparisons, and returns
// those restated over columns.
func (o *optimizer) computeKeys(left, right *logical.Node, inLeft, inRight func(int) bool, conds []*expr.Expr) []*expr.Expr {
	if conds == nil {
		return nil
	}
	l, r := o.Extend(), o.Extend()
	conds = seq.Map(conds, func(cond *expr.Expr) *expr.Expr {
		c := logical.Across(cond, inLeft, inRight)
		return o.call(c.Op, o.Col(l.Column(c.Left)), o.Col(r.Column(c.Right)))
	})
	*left, *right = l.Over(*left), r.Over(*right)
	return conds
}

// strengthen turns outer joins into inner ones where conditions above them would
// drop the rows that they pad with NULLs.
func (p pusher) strengthen(node logical.Node, conds []*expr.Expr) {
	n, ok := node.(*logical.Join)
	if !ok || n.AsOf != nil || n.Lateral {
		return
	}
	if n.Kind.Pairs() && n.Kind != logical.Inner && len(conds) > 0 && !p.anyCanFail(n.Conds) {
		keepsLeft := n.Kind.KeepsLeft() && !p.rejectsNulls(conds, logical.Defined(n.Right))
		keepsRight := n.Kind.KeepsRight() && !p.rejectsNulls(conds, logical.Defined(n.Left))
		switch {
		case keepsLeft && keepsRight:
		case keepsLeft:
			n.Kind = logical.Left
		case keepsRight:
			n.Kind = logical.Right
		default:
			n.Kind = logical.Inner
		}
	}
	if n.Kind == logical.Inner {
		conds = append(slices.Clip(conds), n.Conds...)
		p.strengthen(n.Left, conds)
		p.strengthen(n.Right, conds)
	}
}

// flattenInner lists the tables and the conditions of a run of inner joins, and the
// tables that have at most one row for each of those before them.
func flattenInner(n logical.Node, single map[logical.Node]bool) (tables []logical.Node, conds []*expr.Expr) {
	j, ok := n.(*logical.Join)
	if !ok || !isPlainInner(j) {
		return []logical.Node{n}, nil
	}
	single[j.Right] = j.Single
	tables, conds = flattenInner(j.Left, single)
	right, more := flattenInner(j.Right, single)
	return append(tables, right...), append(append(conds, more...), j.Conds...)
}

// innerJoins deals the conditions of a run of joins to its tables, and to the first
// join that has their columns. Those that can fail wait until all are joined.
func (p pusher) innerJoins(n *logical.Join, above []*expr.Expr) logical.Node {
	single := map[logical.Node]bool{}
	tables, conds := flattenInner(n, single)
	columns := seq.Map(tables, logical.Defined)
	owner := func(id int) int {
		return max(0, slices.IndexFunc(columns, func(s logical.Set) bool { return s.Has(id) }))
	}
	owners := func(e *expr.Expr) []int {
		reads := seq.Map(logical.References(e), owner)
		slices.Sort(reads)
		return slices.Compact(reads)
	}
	own, at := make([][]*expr.Expr, len(tables)), make([][]*expr.Expr, len(tables))
	var failing []*expr.Expr
	tied := newUnionFind(len(tables))
	across := func(a, b *expr.Expr) bool {
		left, right := owners(a), owners(b)
		return len(left) > 0 && len(right) > 0 && !slices.ContainsFunc(left, func(t int) bool { return slices.Contains(right, t) })
	}
	for _, c := range p.withBands(p.conjuncts(append(conds, above...)...), across) {
		switch reads := owners(c); {
		case p.CanFail(c):
			failing = append(failing, c)
		case len(reads) <= 1:
			i := append(reads, 0)[0]
			own[i] = append(own[i], c)
		default:
			last := reads[len(reads)-1]
			if at[last] = append(at[last], c); len(reads) == 2 && (logical.Comparison{Op: c.Name}).IsKey() {
				tied.join(reads[0], last)
			}
		}
	}
	node := p.push(tables[0], own[0])
	for i := 1; i < len(tables); i++ {
		j := &logical.Join{Left: node, Single: single[tables[i]]}
		j.Right = p.push(tables[i], own[i])
		// An equality that can fail is evaluated on every row of a side, so it
		// is a key only where the tables have no other.
		before, here := func(id int) bool { return owner(id) < i }, columns[i].Has
		var keys []*expr.Expr
		keys, failing = seq.Partition(failing, func(cond *expr.Expr) bool {
			c := logical.Across(cond, before, here)
			return c.IsKey() && !cond.Volatile() && tied.find(owners(c.Left)[0]) != tied.find(i)
		})
		for _, key := range keys {
			tied.join(owners(key)[0], i)
		}
		j.Conds = append(at[i], p.computeKeys(&j.Left, &j.Right, before, here, keys)...)
		node = j
	}
	return logical.NewFilter(node, failing...)
}
