package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
)

// placeSieves sends the keys of each join's build side down into the scans of its other
// side, which then drop the rows that will find no partner. A key follows equalities into
// other tables, and passes through groupings, unions and windows.
//
//	Join on f.k = d.k               Join on f.k = d.k
//	  Aggregate by f.k        →       Aggregate by f.k
//	    Scan f                          Sieve f.k by d.k
//	  Scan d                              Scan f
//	                                  Scan d
func placeSieves(o *optimizer) { o.rewrite(o.sieves) }

func (o *optimizer) sieves(node logical.Node) logical.Node {
	if n, ok := node.(*logical.Recursive); ok {
		n.Anchor = o.sieves(n.Anchor) // the step keeps its builds from round to round
		return n
	}
	n, ok := logical.MapInputs(node, o.sieves).(*logical.Join)
	if !ok {
		return node
	}
	probe, build, keepsProbe := &n.Left, n.Right, n.Kind.KeepsLeft()
	if n.BuildLeft {
		probe, build, keepsProbe = &n.Right, n.Left, n.Kind.KeepsRight()
	}
	if keepsProbe {
		return n
	}
	inBuild := logical.Defined(build)
	for _, c := range n.Conds {
		a, b, ok := columnPair(c, "=", logical.NotDistinct)
		if inBuild.Has(a) {
			a, b = b, a
		}
		if ok && inBuild.Lacks(a) && inBuild.Has(b) {
			s := sifter{optimizer: o, join: n, key: b, built: o.estimate.rows(build), keepsNulls: c.Name != "=", probe: *probe}
			*probe = s.descend(*probe, a)
		}
	}
	return n
}

// A sifter places the tests of one key.
type sifter struct {
	*optimizer
	join       *logical.Join
	key        int
	built      float64
	keepsNulls bool
	probe      logical.Node
}

// descend drops the rows whose column is not among the keys, as early as it can.
func (s sifter) descend(node logical.Node, id int) logical.Node {
	if s.NodeCanFail(node) {
		return s.attach(node, id)
	}
	into := func(input *logical.Node, id int) logical.Node {
		*input = s.descend(*input, id)
		return node
	}
	switch n := node.(type) {
	case *logical.Sieve:
		in := s.descend(n.Input, id)
		if own, ok := in.(*logical.Sieve); ok && in != n.Input {
			n.Tests, in = append(n.Tests, own.Tests...), own.Input
		}
		n.Input = in
		return n
	case *logical.Filter:
		if !isLeaf(n.Input) {
			return into(&n.Input, id)
		}
	case *logical.Project:
		if i := slices.Index(n.Columns, id); i < 0 {
			return into(&n.Input, id)
		} else if n.Exprs[i].Op == expr.OpColumn {
			return into(&n.Input, n.Exprs[i].Column)
		}
	case *logical.Number:
		return into(&n.Input, id)
	case *logical.Sort:
		if n.Limit == logical.None {
			return into(&n.Input, id)
		}
	case *logical.Unnest:
		if !slices.Contains(n.Columns, id) {
			return into(&n.Input, id)
		}
	case *logical.Window:
		if slices.Contains(n.PartitionBy, id) {
			return into(&n.Input, id)
		}
	case *logical.Aggregate:
		if i := slices.Index(n.KeyColumns, id); i >= 0 && inEverySet(n, i) {
			return into(&n.Input, n.Keys[i])
		}
	case *logical.Union:
		for i := range n.Parts {
			into(&n.Parts[i], n.Sources[i][slices.Index(n.Columns, id)])
		}
		return n
	case *logical.Join:
		return s.throughJoin(n, id)
	}
	return s.attach(node, id)
}

func isLeaf(n logical.Node) bool { return logical.Inputs(n) == nil }

// throughJoin thins the side that has the column. A row that is then padded with NULLs
// for lack of a partner fails the key as well.
func (s sifter) throughJoin(n *logical.Join, id int) logical.Node {
	own, other, padsOwn := &n.Left, &n.Right, n.Kind.KeepsRight()
	inOwn := logical.Defined(n.Left)
	if inOwn.Lacks(id) {
		own, other, padsOwn, inOwn = other, own, n.Kind.KeepsLeft(), logical.Defined(n.Right)
	}
	if inOwn.Lacks(id) || n.AsOf != nil && own == &n.Right || padsOwn && s.keepsNulls {
		return s.attach(n, id)
	}
	// The other side's rows with other keys pair only with rows that are dropped. If they
	// are kept without a partner, that is with the column NULL.
	*own = s.descend(*own, id)
	for _, c := range n.Conds {
		a, b, ok := columnPair(c, "=")
		if b == id {
			a, b = b, a
		}
		if ok && a == id && inOwn.Lacks(b) {
			*other = s.descend(*other, b)
		}
	}
	return n
}

// attach tests the rows of a node, unless the join itself is about to, or they are few.
func (s sifter) attach(node logical.Node, id int) logical.Node {
	source := node
	if n, ok := node.(*logical.Filter); ok {
		source = n.Input
	}
	const fewRows = 256
	if rows := s.estimate.rows(source); node == s.probe && !isLeaf(source) || s.Mislead == 0 && rows < max(s.built/2, fewRows) {
		return node
	}
	return &logical.Sieve{Input: node, Tests: []logical.SieveTest{{Column: id, Join: s.join, Key: s.key}}}
}
