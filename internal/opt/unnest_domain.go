package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
)

// decorrelate takes a tree that reads columns of outer, and returns both as trees that
// stand alone, with the conditions under which an inner row belongs to an outer one.
//
// The general way follows Neumann, "Improving Unnesting of Complex Queries". The domain
// is the distinct values of those columns, in the outer rows that pass the guard. It
// is joined in at the bottom of the inner tree, and each node on the way up does its
// work for all the values at once:
//
//	Aggregate sum(x)               Aggregate sum(x) by d
//	  Filter x < a.y        →        Filter x < d                and d IS NOT DISTINCT FROM a.y
//	    Scan b                         Join
//	                                     Scan b
//	                                     Aggregate by a.y as d
func (u *unnester) decorrelate(outer, inner logical.Node, g guard) (_, _ logical.Node, conds []*expr.Expr) {
	free := logical.Free(inner)
	if free == nil {
		return outer, inner, nil
	}
	if pulled, conds, ok := u.pullUp(inner, false); ok {
		return outer, pulled, conds
	}
	// Values that group together must give the same result, which -0 and 0 need not.
	// Their text tells them apart.
	x := u.Extend()
	keys := seq.Map(free, func(id int) int {
		if logical.ExactKey(u.Type(id)) {
			return id
		}
		return x.Column(u.check(expr.TryCast(u.Col(id), varchar, 0)))
	})
	outer, again := u.reuse("outer rows", x.Over(outer))
	rows, to := again()
	rows = logical.NewFilter(rows, seq.Map(g.conds(), func(c *expr.Expr) *expr.Expr { return logical.Renumber(c, to) })...)
	distinct := &logical.Aggregate{Input: rows, Keys: seq.Map(keys, to), KeyColumns: seq.Map(keys, u.Twin)}

	d := &domain{unnester: u, free: logical.SetOf(free), index: seq.Indexer(free), columns: slices.Clone(distinct.KeyColumns)}
	x = u.Extend()
	for i, id := range free {
		if d.values = append(d.values, i); keys[i] != id {
			d.values[i] = len(d.columns)
			d.columns = append(d.columns, x.Column(u.check(expr.TryCast(u.Col(d.columns[i]), u.Type(id), 0))))
		}
	}
	_, d.again = u.reuse("domain", x.Over(distinct))
	inner, columns := d.push(inner)
	return outer, inner, d.same(keys, columns)
}

// A domain is pushed into the tree that depends on it.
type domain struct {
	*unnester
	free    logical.Set
	index   func(id int) int // of a free column
	again   func() (logical.Node, func(int) int)
	columns []int // a key for each free column, then the values of those whose keys are text
	values  []int // for each free column, which of columns has its value
	working []int // the Recursives whose rounds carry the domain
}

// read returns the domain's rows, and its columns in them.
func (d *domain) read() (logical.Node, []int) {
	n, to := d.again()
	return n, seq.Map(d.columns, to)
}

// same lists the conditions under which two rows have the same values of the domain.
func (d *domain) same(a, b []int) []*expr.Expr {
	return seq.Map(seq.Ints(len(d.values)), func(i int) *expr.Expr { return d.call(logical.NotDistinct, d.Col(a[i]), d.Col(b[i])) })
}

// from returns the mapping of free columns to their values in the given columns of the domain.
func (d *domain) from(columns []int) func(int) int {
	return func(id int) int {
		if d.free.Has(id) {
			return columns[d.values[d.index(id)]]
		}
		return id
	}
}

func (d *domain) depends(node logical.Node) bool {
	return logical.AnyNode(node, func(n logical.Node) bool {
		w, ok := n.(*logical.Working)
		return ok && slices.Contains(d.working, w.Query) || readsAny(n, d.free)
	})
}

// push returns the rows of a tree for every value of the domain, and the columns
// that say which. The rows of each value keep their order.
func (d *domain) push(node logical.Node) (_ logical.Node, columns []int) {
	if !d.depends(node) {
		rows, columns := d.read()
		return &logical.Join{Left: node, Right: rows}, columns
	}
	switch n := node.(type) {
	case *logical.Join:
		return d.join(n)
	case *logical.Union:
		for i := range n.Parts {
			d.pushPart(&n.Parts[i], &n.Sources[i])
		}
		return n, d.define(&n.Columns)
	case *logical.Recursive:
		d.working = append(d.working, n.Query)
		d.pushPart(&n.Anchor, &n.AnchorSources)
		d.pushPart(&n.Step, &n.StepSources)
		return n, d.define(&n.Columns)
	case *logical.Working:
		return n, d.define(&n.Columns)
	case *logical.Fence:
		return d.push(n.Input)
	}
	logical.Visitor{Input: func(in *logical.Node) { *in, columns = d.push(*in) }}.Visit(node)
	logical.MapReads(node, d.from(columns))
	switch n := node.(type) {
	case *logical.Aggregate:
		return d.aggregate(n, columns)
	case *logical.Window:
		n.PartitionBy = append(n.PartitionBy, columns...)
	case *logical.Limit:
		node = d.limitEach(n, slices.Clone(columns))
	}
	return node, columns
}

func (d *domain) pushPart(part *logical.Node, sources *[]int) {
	var columns []int
	*part, columns = d.push(*part)
	*sources = append(seq.Map(*sources, d.from(columns)), columns...)
}

// define adds new columns for the domain to a node's own, and returns them.
func (d *domain) define(own *[]int) []int {
	columns := seq.Map(d.columns, d.Twin)
	*own = append(*own, columns...)
	return columns
}

func (d *domain) join(n *logical.Join) (_ logical.Node, columns []int) {
	var node logical.Node = n
	var right []int
	switch {
	case n.Lateral:
		n.Left, columns = d.push(n.Left)
		logical.Walk(n.Right, func(n logical.Node) { logical.MapReads(n, d.from(columns)) })
	case !n.Kind.KeepsRight() && !d.depends(n.Right):
		n.Left, columns = d.push(n.Left)
	case n.Kind == logical.Inner && n.AsOf == nil && !d.depends(n.Left):
		n.Right, columns = d.push(n.Right)
	default:
		n.Left, columns = d.push(n.Left)
		n.Right, right = d.push(n.Right)
	}
	logical.MapReads(n, d.from(columns))
	if right == nil {
		return n, columns
	}
	n.Conds = append(d.same(columns, right), n.Conds...)
	switch n.Kind {
	case logical.Right:
		columns = right
	case logical.Full:
		x := d.Extend()
		columns = seq.Map(seq.Ints(len(right)), func(i int) int { return x.Column(d.call("coalesce", d.Col(columns[i]), d.Col(right[i]))) })
		node = x.Over(n)
	}
	return node, columns
}

// aggregate groups by the domain too.
func (d *domain) aggregate(n *logical.Aggregate, columns []int) (logical.Node, []int) {
	var node logical.Node = n
	isTotal := func(set []int) bool { return len(set) == 0 }
	if len(n.Keys) == 0 && n.Sets == nil || slices.ContainsFunc(n.Sets, isTotal) {
		// A total has a row even for a value that has no input. So every value gets
		// one, padded with NULLs, that the calls pass over.
		x := d.Extend()
		genuine := x.Column(always)
		rows, all := d.read()
		n.Input = &logical.Join{Kind: logical.Left, Left: rows, Right: x.Over(n.Input), Conds: d.same(all, columns)}
		columns = all
		for i := range n.Calls {
			if n.Calls[i].Filter == logical.None {
				n.Calls[i].Filter = genuine
			}
		}
		if n.Sets != nil {
			node = d.withoutPadding(n, genuine)
		}
	}
	added := seq.Ints(len(n.Keys) + len(columns))[len(n.Keys):]
	n.Sets = seq.Map(n.Sets, func(set []int) []int { return slices.Concat(set, added) })
	n.Keys = append(n.Keys, columns...)
	return node, d.define(&n.KeyColumns)
}

// withoutPadding drops the groups that have no genuine row, except for totals.
func (d *domain) withoutPadding(n *logical.Aggregate, genuine int) logical.Node {
	wanted := []*expr.Expr{d.call(">", d.addCall(n, "count", genuine), logical.Integer(0))}
	for i, set := range n.Sets {
		if len(set) == 0 {
			wanted = append(wanted, d.call("=", d.Col(n.Set), logical.Integer(i)))
		}
	}
	return logical.NewFilter(n, d.call("or", wanted...))
}
