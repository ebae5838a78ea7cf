package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
)

// deriveConditions thins the sides of joins by conditions that follow from the others.
//
//	a.k = b.k, a.k < 5                              gives  b.k < 5
//	(a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4)  gives  a.x = 1 OR a.x = 3, and likewise for b
//	a.x * 2 > 9, which can fail and so must wait    gives  TRY(a.x * 2 > 9) IS NOT FALSE
func deriveConditions(o *optimizer) {
	o.rewrite(o.deriveUpward)
	o.rewrite(o.deriveDownward)
}

func (o *optimizer) deriveUpward(node logical.Node) logical.Node {
	switch n := logical.MapInputs(node, o.deriveUpward).(type) {
	case *logical.Join:
		o.acrossKeys(n)
	case *logical.Filter:
		// Only the first: it must not hide the error of one that comes before it.
		i := slices.IndexFunc(n.Conds, o.CanFail)
		j, ok := n.Input.(*logical.Join)
		if !ok || i < 0 || n.Conds[i].Volatile() || j.Kind.KeepsRight() {
			break
		}
		if c := n.Conds[i]; logical.ReadsOnly(c, logical.Defined(j.Left).Has) || isPlainInner(j) && logical.ReadsOnly(c, logical.Defined(j.Right).Has) {
			n.Input = o.advise(j, []*expr.Expr{o.call("is distinct from", o.call("try", c), never)})
		}
	}
	return node
}

func (o *optimizer) deriveDownward(node logical.Node) logical.Node {
	if n, ok := node.(*logical.Join); ok && n.AsOf == nil {
		ors := seq.Keep(n.Conds, func(c *expr.Expr) bool { return c.Name == "or" && !o.CanFail(c) })
		thin := func(side *logical.Node) {
			columns := logical.Defined(*side)
			*side = o.advise(*side, o.allImplied(ors, columns))
		}
		if ors != nil && !n.Kind.KeepsLeft() {
			thin(&n.Left)
		}
		if ors != nil && !n.Kind.KeepsRight() {
			thin(&n.Right)
		}
		o.acrossKeys(n)
	}
	return logical.MapInputs(node, o.deriveDownward)
}

// advise applies conditions that change nothing but the work, as low as they can go
// without hiding an error.
func (o *optimizer) advise(n logical.Node, conds []*expr.Expr) logical.Node {
	if conds == nil || o.TreeCanFail(n) {
		return logical.NewFilter(n, conds...)
	}
	return o.sink(n, o.conjuncts(conds...))
}

// sink is pushDown for new conditions alone. It leaves the nodes in place, with what
// they have been told of their order.
func (o *optimizer) sink(node logical.Node, conds []*expr.Expr) logical.Node {
	if conds == nil {
		return node
	}
	into := func(input *logical.Node, available func(int) bool) {
		var below []*expr.Expr
		below, conds = o.movable(conds, available)
		*input = o.sink(*input, below)
	}
	switch n := node.(type) {
	case *logical.Filter:
		in := o.sink(n.Input, conds)
		if f, ok := in.(*logical.Filter); ok && in != n.Input {
			in, n.Conds = f.Input, append(n.Conds, f.Conds...)
		}
		n.Input = in
		return n
	case *logical.Project:
		defined := definitions(n)
		conds = seq.Map(conds, func(c *expr.Expr) *expr.Expr {
			return logical.Substitute(c, func(id int) *expr.Expr {
				if e := defined(id); e != nil && e.Op == expr.OpColumn {
					return e
				}
				return nil
			})
		})
		into(&n.Input, logical.SetOf(n.Columns).Lacks)
	case *logical.Aggregate:
		var below []*expr.Expr
		below, conds = o.throughKeys(n, conds)
		n.Input = o.sink(n.Input, below)
	case *logical.Join:
		if !n.Kind.KeepsRight() {
			into(&n.Left, logical.Defined(n.Left).Has)
		}
		if isPlainInner(n) {
			into(&n.Right, logical.Defined(n.Right).Has)
			n.Conds, conds = append(n.Conds, conds...), nil
		}
	}
	return logical.NewFilter(node, conds...)
}

// allImplied returns what each condition says of some columns alone, if anything.
func (o *optimizer) allImplied(conds []*expr.Expr, columns logical.Set) (implied []*expr.Expr) {
	for _, c := range conds {
		switch {
		case logical.ReadsOnly(c, columns.Has):
			implied = append(implied, c)
		case c.Name == "and" || c.Name == "or":
			if parts := o.allImplied(c.Args, columns); len(parts) == len(c.Args) || parts != nil && c.Name == "and" {
				implied = append(implied, o.call(c.Name, parts...))
			}
		}
	}
	return implied
}

// acrossKeys gives each side's keys the tests that the other side's have passed.
func (o *optimizer) acrossKeys(n *logical.Join) {
	for _, c := range n.Conds {
		a, b, ok := columnPair(c, "=")
		if !ok || !logical.ExactKey(o.Type(a)) {
			continue
		}
		ofLeft, inLeft := o.testsOf(n.Left, a)
		if !inLeft {
			a, b = b, a
			ofLeft, inLeft = o.testsOf(n.Left, a)
		}
		ofRight, inRight := o.testsOf(n.Right, b)
		if !inLeft || !inRight {
			continue
		}
		lacking := func(tests, has []*expr.Expr, id int) []*expr.Expr {
			to := func(int) int { return id }
			return seq.Keep(seq.Map(tests, func(e *expr.Expr) *expr.Expr { return logical.Renumber(e, to) }), func(e *expr.Expr) bool {
				return !slices.ContainsFunc(has, func(old *expr.Expr) bool { return expr.Equal(e, logical.Renumber(old, to)) })
			})
		}
		if !n.Kind.KeepsRight() {
			n.Right = o.advise(n.Right, lacking(ofLeft, ofRight, b))
		}
		if !n.Kind.KeepsLeft() {
			n.Left = o.advise(n.Left, lacking(ofRight, ofLeft, a))
		}
	}
}

// testsOf lists comparisons with constants that a column has passed in every row where it is
// not NULL, under whatever identity, and reports whether the tree has the column.
func (o *optimizer) testsOf(node logical.Node, id int) (tests []*expr.Expr, found bool) {
	switch n := node.(type) {
	case *logical.Project:
		if i := slices.Index(n.Columns, id); i >= 0 && n.Exprs[i].Op == expr.OpColumn {
			return o.testsOf(n.Input, n.Exprs[i].Column)
		}
	case *logical.Aggregate:
		if i := slices.Index(n.KeyColumns, id); i >= 0 {
			return o.testsOf(n.Input, n.Keys[i])
		}
	}
	logical.Visitor{
		Define: func(own *int) { found = found || *own == id },
		Input: func(in *logical.Node) {
			if !found {
				tests, found = o.testsOf(*in, id)
			}
		},
	}.Visit(node)
	if n, ok := node.(*logical.Filter); ok && found {
		for _, c := range n.Conds {
			_, column, _, compares := columnTest(c)
			lists := c.Name == "in" && c.Args[0].Op == expr.OpColumn && slices.Equal(logical.References(c), []int{id})
			if (compares && column == id || lists) && !o.CanFail(c) {
				tests = append(tests, c)
			}
		}
	}
	return tests, found
}
