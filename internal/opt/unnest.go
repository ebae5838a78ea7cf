package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
)

// unnestSubqueries turns every subquery into a join, or into an Init if it refers to
// nothing outside itself, and every lateral join into a plain one. None is left to
// run once for each outer row.
//
//	Filter EXISTS (Filter b.k = a.k (Scan b))        Semi join on b.k = a.k
//	  Scan a                                    →      Scan a
//	                                                   Scan b
//
// The outermost subquery goes first, so those inside it find its parameters to be
// ordinary columns. Unless shortcuts is set, decorrelate takes its general way wherever
// nothing can fail.
func unnestSubqueries(shortcuts bool) func(*optimizer) {
	return func(o *optimizer) {
		u := &unnester{optimizer: o, shortcuts: shortcuts || o.TreeCanFail(o.Root)}
		o.Root = u.query(o.Root)
	}
}

type unnester struct {
	*optimizer
	shortcuts bool
	inits     map[int]*logical.Shared // by subquery
}

// query unnests a tree that refers to nothing outside itself. A subquery is a
// condition like any other, and must guard what can fail before it becomes a join.
func (u *unnester) query(n logical.Node) logical.Node {
	if len(u.Subqueries) > 0 {
		n = u.guard(n)
	}
	return u.unnest(n)
}

func (u *unnester) unnest(node logical.Node) logical.Node {
	if n, ok := node.(*logical.Join); ok {
		return u.join(n)
	}
	logical.MapInputs(node, u.unnest)
	if len(u.Subqueries) == 0 {
		return node
	}
	switch n := node.(type) {
	case *logical.Filter:
		return u.filter(n.Input, n.Conds)
	case *logical.Project:
		h := hoister{unnester: u, node: n.Input}
		for i, e := range n.Exprs {
			n.Exprs[i] = h.hoist(e, nil, false)
		}
		n.Input = h.node
	}
	return node
}

func isPlaceholder(e *expr.Expr) bool {
	_, ok := e.Placeholder()
	return ok
}

func hasSubquery(e *expr.Expr) bool { return logical.Contains(e, isPlaceholder) }

// filter applies the plain conditions first, so that subqueries see fewer rows.
func (u *unnester) filter(input logical.Node, conds []*expr.Expr) logical.Node {
	if !slices.ContainsFunc(conds, hasSubquery) {
		return logical.NewFilter(input, conds...)
	}
	plain, rest := seq.Partition(u.conjuncts(conds...), func(c *expr.Expr) bool { return !hasSubquery(c) && !u.CanFail(c) })
	h := hoister{unnester: u, node: logical.NewFilter(input, plain...)}
	for _, c := range rest {
		if !h.semiJoin(c) {
			c = h.hoist(c, nil, true)
			h.node = logical.NewFilter(h.node, c)
		}
	}
	return h.node
}

func (u *unnester) join(n *logical.Join) logical.Node {
	n.Left = u.unnest(n.Left)
	var later []*expr.Expr
	if slices.ContainsFunc(n.Conds, hasSubquery) {
		left, right := logical.Defined(n.Left), logical.Defined(n.Right)
		spansSides := func(c *expr.Expr) bool {
			return logical.Contains(c, func(e *expr.Expr) bool {
				return isPlaceholder(e) && logical.ReadsAny(e, left.Has) && logical.ReadsAny(e, right.Has)
			})
		}
		switch {
		case n.Kind == logical.Inner && n.AsOf == nil:
			later, n.Conds = seq.Partition(n.Conds, func(c *expr.Expr) bool { return hasSubquery(c) || u.CanFail(c) })
		case !n.Kind.KeepsRight() && n.AsOf == nil && (n.Lateral || slices.ContainsFunc(n.Conds, spansSides)):
			n.Right, n.Conds, n.Lateral = logical.NewFilter(n.Right, n.Conds...), nil, true
		case n.AsOf == nil && !n.Lateral && slices.ContainsFunc(n.Conds, spansSides):
			return u.byPairs(n)
		default:
			u.hoistToSides(n, right)
		}
	}
	if n.Lateral {
		var conds []*expr.Expr
		n.Left, n.Right, conds = u.decorrelate(n.Left, n.Right, nil)
		n.Conds, n.Lateral = append(conds, n.Conds...), false
	}
	n.Right = u.unnest(n.Right)
	return u.filter(n, later)
}

// byPairs runs a RIGHT or FULL join whose subqueries need both sides. It finds the numbers of
// the pairs that pass by an inner join, and then joins each side to those.
func (u *unnester) byPairs(n *logical.Join) logical.Node {
	leftRow, rightRow := u.New("row", bigint), u.New("row", bigint)
	left, leftAgain := u.reuse("left rows", logical.NewRowNumber(n.Left, leftRow, nil, nil))
	right, rightAgain := u.reuse("right rows", logical.NewRowNumber(u.unnest(n.Right), rightRow, nil, nil))
	l, toLeft := leftAgain()
	r, toRight := rightAgain()
	pairs := u.query(&logical.Join{Left: l, Right: r, Conds: seq.Map(n.Conds, func(c *expr.Expr) *expr.Expr {
		return logical.Renumber(logical.Renumber(c, toLeft), toRight)
	})})
	same := func(a, b int) []*expr.Expr { return []*expr.Expr{u.call("=", u.Col(a), u.Col(b))} }
	matched := &logical.Join{Left: left, Right: pairs, Conds: same(leftRow, toLeft(leftRow))}
	if n.Kind == logical.Full {
		matched.Kind = logical.Left
	}
	return &logical.Join{Kind: n.Kind, Left: matched, Right: right, Conds: same(toRight(rightRow), rightRow)}
}

// hoistToSides has each subquery of a join's conditions computed by the side that it refers to.
func (u *unnester) hoistToSides(n *logical.Join, inRight logical.Set) {
	left, right := u.Extend(), u.Extend()
	for i, c := range n.Conds {
		n.Conds[i] = c.Rewrite(func(e *expr.Expr) *expr.Expr {
			number, ok := e.Placeholder()
			switch {
			case !ok:
				return nil
			case isConstant(u.Subqueries[number]):
				return (&hoister{unnester: u}).constant(e)
			case logical.ReadsOnly(e, inRight.Lacks):
				return u.Col(left.Column(e))
			case logical.ReadsOnly(e, inRight.Has):
				return u.Col(right.Column(e))
			}
			u.check(nil, fault.New(fault.Unsupported,
				"in an ASOF join, a subquery that refers to both sides is not supported").At(e.Offset))
			return e
		})
	}
	n.Left, n.Right = u.unnest(left.Over(n.Left)), right.Over(n.Right)
}

// init has a tree computed ahead of the plan, once for all uses of a subquery.
func (u *unnester) init(number int, value bool, tree func() (logical.Node, []int)) *logical.Shared {
	if s := u.inits[number]; s != nil {
		return s
	}
	n, columns := tree()
	s := &logical.Shared{Name: expr.PlaceholderName(number), Node: u.query(n), Columns: columns}
	if u.inits == nil {
		u.inits = map[int]*logical.Shared{}
	}
	u.inits[number], u.Inits = s, append(u.Inits, logical.Init{Subquery: number, Rows: s, Value: value})
	return s
}

// reuse returns a node that stands for n, with the same columns, and a function that
// makes further readers of the same rows, with columns of their own.
func (u *unnester) reuse(name string, n logical.Node) (logical.Node, func() (logical.Node, func(int) int)) {
	if _, isRef := n.(*logical.Ref); !isRef && !logical.Iterates(n) {
		ref := &logical.Ref{Columns: logical.Visible(n)}
		ref.Sources = seq.Map(ref.Columns, u.Rename(n))
		ref.Shared, n = &logical.Shared{Name: name, Node: n, Columns: slices.Clone(ref.Sources)}, ref
	}
	original := logical.Clone(n)
	return n, func() (logical.Node, func(int) int) {
		again := logical.Clone(original)
		return again, u.Rename(again)
	}
}
