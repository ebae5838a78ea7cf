package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
)

// pushDown moves each condition as near its source as it may go, and each LIMIT
// below the columns that it would otherwise compute for nothing.
//
//	Filter k = 1, n > 2            Filter n > 2
//	  Aggregate n by k        →      Aggregate n by k
//	    Scan                           Filter k = 1
//	                                     Scan
//
// A condition that can fail never moves to where it would see a row that it did not
// see as written. The others do move below what can fail, which is how a row that the
// query excludes comes to raise no error.
func pushDown(o *optimizer) {
	o.rewrite(func(n logical.Node) logical.Node { return pusher{optimizer: o}.push(n, nil) })
}

// pushDownGuards is pushDown only where something can fail.
func pushDownGuards(o *optimizer) { o.rewrite(o.guard) }

func (o *optimizer) guard(n logical.Node) logical.Node {
	return pusher{optimizer: o, guarding: true}.push(n, nil)
}

type pusher struct {
	*optimizer
	guarding bool
}

// push returns the rows of a tree that pass conds, which are as conjuncts gives them.
func (p pusher) push(node logical.Node, conds []*expr.Expr) logical.Node {
	if p.guarding && !p.anyCanFail(conds) && !p.TreeCanFail(node) {
		return logical.NewFilter(node, conds...)
	}
	var below []*expr.Expr
	switch n := node.(type) {
	case *logical.Filter:
		return p.push(n.Input, p.conjuncts(slices.Concat(n.Conds, conds)...))
	case *logical.Project:
		return p.project(n, conds)
	case *logical.Join:
		return p.join(n, conds)
	case *logical.Union:
		return p.union(n, conds)
	case *logical.Limit:
		n.Input = p.push(n.Input, nil)
		return logical.NewFilter(limitFirst(n), conds...)
	case *logical.Aggregate:
		below, conds = p.throughKeys(n, conds)
	case *logical.Window:
		keys := logical.SetOf(n.PartitionBy)
		below, conds = p.movable(conds, func(id int) bool { return keys.Has(id) && logical.ExactKey(p.Type(id)) })
	case *logical.Unnest:
		below, conds = p.movable(conds, logical.SetOf(n.Columns).Lacks)
	case *logical.Sort:
		if n.Limit == logical.None {
			below, conds = conds, nil
		}
	case *logical.Fence:
		// The uses of a query that is to be computed once must stay alike, unless that costs an error.
		if !n.Materialized || p.TreeCanFail(n) && !logical.AnyExpr(n, (*expr.Expr).Volatile) {
			below, conds = conds, nil
		}
	}
	return logical.NewFilter(logical.MapInputs(node, func(in logical.Node) logical.Node { return p.push(in, below) }), conds...)
}

func limitFirst(n *logical.Limit) logical.Node {
	project, ok := n.Input.(*logical.Project)
	if !ok {
		return n
	}
	n.Input = project.Input
	project.Input = limitFirst(n)
	return project
}

// project restates conditions over its input where it can. Otherwise it computes
// first the columns that they read, and the others only for the rows that pass.
func (p pusher) project(n *logical.Project, conds []*expr.Expr) logical.Node {
	if conds == nil {
		n.Input = p.push(n.Input, nil)
		return n
	}
	const mostInlined = 64
	defined := definitions(n)
	conds = p.conjuncts(seq.Map(conds, func(c *expr.Expr) *expr.Expr {
		inlined := logical.Substitute(c, func(id int) *expr.Expr {
			if e := defined(id); e != nil && !p.CanFail(e) && !hasSubquery(e) {
				return e
			}
			return nil
		})
		if inlined != c && size(mostInlined, inlined) > max(mostInlined, size(mostInlined, c)) {
			return c
		}
		return inlined
	})...)
	below, above := p.movable(conds, logical.SetOf(n.Columns).Lacks)
	tested := logical.SetOf(logical.References(above...))
	early, late := seq.Partition(seq.Ints(len(n.Columns)), func(i int) bool { return tested.Has(n.Columns[i]) })
	if early == nil {
		below, above = conds, nil
	}
	compute := func(input logical.Node, which []int) logical.Node {
		return logical.NewProject(input, seq.Pick(n.Columns, which), seq.Pick(n.Exprs, which))
	}
	return compute(logical.NewFilter(compute(p.push(n.Input, below), early), above...), late)
}

// throughKeys restates over the input the conditions on keys that every set has.
func (o *optimizer) throughKeys(n *logical.Aggregate, conds []*expr.Expr) (below, above []*expr.Expr) {
	if conds == nil {
		return nil, nil
	}
	var common logical.Set
	for k, id := range n.KeyColumns {
		if inEverySet(n, k) && logical.ExactKey(o.Type(id)) {
			common.Add(id)
		}
	}
	if common.List() == nil {
		return nil, conds
	}
	if below, above = o.movable(conds, common.Has); o.Split {
		above = conds
	}
	index := seq.Indexer(n.KeyColumns)
	return seq.Map(below, func(c *expr.Expr) *expr.Expr {
		return logical.Renumber(c, func(id int) int { return n.Keys[index(id)] })
	}), above
}

func inEverySet(n *logical.Aggregate, key int) bool {
	return !slices.ContainsFunc(n.Sets, func(set []int) bool { return !slices.Contains(set, key) })
}

// union gives each part a copy of the conditions, while that stays small, and drops
// the parts that are then plainly empty.
func (p pusher) union(n *logical.Union, conds []*expr.Expr) logical.Node {
	const mostCopies = 1000
	var below []*expr.Expr
	own, index := logical.SetOf(n.Columns), seq.Indexer(n.Columns)
	if len(n.Parts)*size(mostCopies, conds...) <= mostCopies && !slices.ContainsFunc(conds, (*expr.Expr).Volatile) {
		below, conds = conds, nil
	}
	for i, part := range n.Parts {
		n.Parts[i] = p.push(part, seq.Map(below, func(c *expr.Expr) *expr.Expr {
			return logical.Renumber(c, func(id int) int {
				if own.Lacks(id) {
					return id
				}
				return n.Sources[i][index(id)]
			})
		}))
	}
	kept := seq.Keep(seq.Ints(len(n.Parts)), func(i int) bool { return !isEmpty(n.Parts[i]) })
	if kept == nil {
		kept = []int{0}
	}
	n.Parts, n.Sources = seq.Pick(n.Parts, kept), seq.Pick(n.Sources, kept)
	if len(kept) == 1 {
		return logical.NewFilter(logical.NewProject(n.Parts[0], n.Columns, seq.Map(n.Sources[0], p.Col)), conds...)
	}
	return logical.NewFilter(n, conds...)
}

// isEmpty reports whether a tree plainly has no rows.
func isEmpty(node logical.Node) bool {
	switch n := node.(type) {
	case *logical.Filter:
		return slices.ContainsFunc(n.Conds, isNever) || isEmpty(n.Input)
	case *logical.Project:
		return isEmpty(n.Input)
	case *logical.Aggregate:
		return len(n.Keys) > 0 && n.Sets == nil && isEmpty(n.Input)
	case *logical.Join:
		return !n.Kind.KeepsRight() && isEmpty(n.Left)
	}
	return false
}
