package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
)

// pullUp is the shortcut for a subquery that refers to the outer query only in
// conditions. It returns the tree without them, and them to join on. An aggregate,
// window or limit on the way is done for each value of what they equate:
//
//	Aggregate sum(x)                    Aggregate sum(x) by b.k
//	  Filter b.k = a.k, x > 0      →      Filter x > 0                and b.k = a.k
//	    Scan b                              Scan b
//
// That also computes rows that no outer row asks for, so nothing in it may fail. A root
// that is an Aggregate with no keys loses its row where it had no input, which the
// caller must allow by setting keyless.
func (u *unnester) pullUp(n logical.Node, keyless bool) (_ logical.Node, conds []*expr.Expr, ok bool) {
	if !u.shortcuts || u.TreeCanFail(n) {
		return nil, nil, false
	}
	p := &puller{unnester: u, free: logical.SetOf(logical.Free(n))}
	if n = logical.Clone(n); keyless {
		p.keyless = n
	}
	n, conds = p.pull(n)
	return n, conds, !p.stuck
}

type puller struct {
	*unnester
	free    logical.Set
	keyless logical.Node
	stuck   bool
}

func (p *puller) correlated(e *expr.Expr) bool { return logical.ReadsAny(e, p.free.Has) }

// readsAny reports whether n itself reads any of some columns.
func readsAny(n logical.Node, columns logical.Set) (found bool) {
	logical.EachRead(n, func(id int) { found = found || columns.Has(id) })
	return found
}

func (p *puller) pull(node logical.Node) (_ logical.Node, conds []*expr.Expr) {
	if p.stuck || !logical.AnyNode(node, func(n logical.Node) bool { return readsAny(n, p.free) }) {
		return node, nil
	}
	from := func(input *logical.Node) {
		var more []*expr.Expr
		*input, more = p.pull(*input)
		conds = append(conds, more...)
	}
	take := func(all []*expr.Expr) []*expr.Expr {
		up, stay := seq.Partition(p.conjuncts(all...), p.correlated)
		conds, p.stuck = append(conds, up...), p.stuck || slices.ContainsFunc(up, hasSubquery)
		return stay
	}
	switch n := node.(type) {
	case *logical.Filter:
		from(&n.Input)
		node = logical.NewFilter(n.Input, take(n.Conds)...)
		return node, conds
	case *logical.Project, *logical.Sort, *logical.Unnest:
		logical.Visitor{Input: from}.Visit(n)
	case *logical.Join:
		from(&n.Left)
		if isPlainInner(n) {
			from(&n.Right)
			n.Conds = take(n.Conds)
		} else if n.Kind.KeepsRight() || slices.ContainsFunc(logical.Free(n.Right), p.free.Has) {
			p.stuck = true
		}
	case *logical.Aggregate:
		from(&n.Input)
		p.stuck = p.stuck || n.Sets != nil || len(n.Keys) == 0 && node != p.keyless
		conds = p.keyed(&n.Input, conds, func(id int) int {
			n.Keys, n.KeyColumns = append(n.Keys, id), append(n.KeyColumns, p.Twin(id))
			return n.KeyColumns[len(n.Keys)-1]
		})
	case *logical.Window:
		from(&n.Input)
		conds = p.keyed(&n.Input, conds, func(id int) int {
			n.PartitionBy = append(n.PartitionBy, id)
			return id
		})
	case *logical.Limit:
		from(&n.Input)
		var keys []int
		conds = p.keyed(&n.Input, conds, func(id int) int {
			keys = append(keys, id)
			return id
		})
		return p.limitEach(n, keys), conds
	default:
		p.stuck = true
	}
	p.stuck = p.stuck || readsAny(node, p.free)
	return node, conds
}

// keyed restates equalities with the outer query over keys, which addKey makes of columns of input.
func (p *puller) keyed(input *logical.Node, conds []*expr.Expr, addKey func(id int) int) []*expr.Expr {
	x := p.Extend()
	conds = seq.Map(conds, func(cond *expr.Expr) *expr.Expr {
		c := logical.Across(cond, p.free.Lacks, p.free.Has)
		if !c.IsKey() {
			p.stuck = p.stuck || !logical.ReadsOnly(cond, p.free.Has)
			return cond
		}
		return p.call(c.Op, p.Col(addKey(x.Column(c.Left))), c.Right)
	})
	*input = x.Over(*input)
	return conds
}

// limitEach applies a limit to the rows of each key.
func (u *unnester) limitEach(n *logical.Limit, keys []int) logical.Node {
	number := u.Add(logical.Column{Label: "row_number()", Type: bigint, Most: logical.MostRows})
	conds := []*expr.Expr{u.call(">", u.Col(number), logical.Integer(n.Offset))}
	if last := n.Offset + n.Count; n.Count != logical.None && last >= 0 {
		conds = append(conds, u.call("<=", u.Col(number), logical.Integer(last)))
	}
	// The window goes below columns that are not keys. Below a Sort, it sorts for itself
	// and keeps only the first few. The Sort stays for those, in case their order matters.
	var order []logical.SortKey
	at := &n.Input
	for {
		if in, ok := (*at).(*logical.Project); ok && !slices.ContainsFunc(in.Columns, logical.SetOf(keys).Has) {
			at = &in.Input
			continue
		}
		if in, ok := (*at).(*logical.Sort); ok {
			at, order = &in.Input, slices.Clone(in.Keys)
		}
		*at = logical.NewFilter(logical.NewRowNumber(*at, number, keys, order), conds...)
		return n.Input
	}
}
