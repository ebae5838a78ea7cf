package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

// pruneColumns drops the columns that nothing reads, and the nodes that are left with
// nothing to do. A column that is not used raises no error, so this is never switched off.
//
//	Project a + 1, b + 1, of which the first is used         Project a + 1
//	  Scan (a, b, c)                                     →     Scan (a)
func pruneColumns(o *optimizer) {
	p := &pruner{wanted: logical.SetOf(o.Output)}
	shared := o.shared()
	o.Root = p.prune(o.Root)
	for _, init := range o.Inits {
		if init.Value {
			p.wanted.Add(init.Rows.Columns...)
		}
	}
	for _, s := range slices.Backward(shared) {
		s.Columns = seq.Keep(s.Columns, p.wanted.Has)
		s.Node = p.prune(s.Node)
	}
	if len(o.Inits) > 0 {
		shared = o.shared()
		o.Inits = seq.Keep(o.Inits, func(init logical.Init) bool { return slices.Contains(shared, init.Rows) })
	}
}

// A pruner goes from the top down, so it meets every reader of a column before its definition.
type pruner struct {
	wanted logical.Set
}

// used returns the indexes of the wanted columns, and leaves only those.
func (p *pruner) used(columns *[]int) (at []int) {
	for i, id := range *columns {
		if p.wanted.Has(id) {
			at = append(at, i)
		}
	}
	*columns = seq.Pick(*columns, at)
	return at
}

func (p *pruner) prune(node logical.Node) logical.Node {
	switch n := node.(type) {
	case *logical.Fence:
		return p.prune(n.Input)
	case *logical.Scan:
		p.used(&n.Columns)
	case *logical.Values:
		at := p.used(&n.Columns)
		n.Rows = seq.Map(n.Rows, func(row []vec.Value) []vec.Value { return seq.Pick(row, at) })
	case *logical.Ref:
		n.Sources = seq.Pick(n.Sources, p.used(&n.Columns))
		p.wanted.Add(n.Sources...)
	case *logical.Union:
		at := p.used(&n.Columns)
		n.Sources = seq.Map(n.Sources, func(columns []int) []int { return seq.Pick(columns, at) })
	case *logical.Project:
		if n.Exprs = seq.Pick(n.Exprs, p.used(&n.Columns)); n.Exprs == nil {
			return p.prune(n.Input)
		}
	case *logical.Aggregate:
		if n.Phase == logical.Partial {
			break // its states have every call
		}
		if n.Calls = seq.Pick(n.Calls, p.used(&n.CallColumns)); n.Calls == nil && len(n.Keys) == 0 && n.Sets == nil {
			return logical.OneRow()
		}
	case *logical.Window:
		if n.Top != logical.None {
			p.wanted.Add(n.Columns[0])
		}
		if n.Calls = seq.Pick(n.Calls, p.used(&n.Columns)); n.Calls == nil {
			return p.prune(n.Input)
		}
	case *logical.Join:
		if n.Kind == logical.Mark && p.wanted.Lacks(n.Mark) ||
			n.Kind == logical.Left && n.Single && !slices.ContainsFunc(logical.Visible(n.Right), p.wanted.Has) {
			return p.prune(n.Left)
		}
	}
	logical.EachRead(node, func(id int) { p.wanted.Add(id) })
	return logical.MapInputs(node, p.prune)
}
