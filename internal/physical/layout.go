package physical

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Planner makes the physical trees of one statement.
type Planner struct {
	*logical.Context
	// Values has what takes the place of each placeholder. One that is not yet here
	// stays in the tree, which can then be shown but not run.
	Values map[int]vec.Value
	rows   func(logical.Node) float64
	shared map[*logical.Shared]*Shared
}

// NewPlanner returns a planner for the trees of an optimised plan.
func NewPlanner(c *logical.Context, rows func(logical.Node) float64) *Planner {
	return &Planner{Context: c, rows: rows}
}

// Tree returns the operators that give exactly some columns of a tree.
func (p *Planner) Tree(root logical.Node, columns []int) Node {
	top := visit{layout: &layout{Planner: p, firstRead: map[int]int{}}}
	top.read(columns...)
	return top.arrange(top.place(root), columns).node
}

// Shared returns the operators of rows that several trees may read.
func (p *Planner) Shared(s *logical.Shared) *Shared {
	if p.shared[s] == nil {
		tree := p.Tree(s.Node, s.Columns)
		if p.shared == nil {
			p.shared = map[*logical.Shared]*Shared{}
		}
		p.shared[s] = &Shared{Name: s.Name, Root: tree}
	}
	return p.shared[s]
}

// layout is the work on one tree. Going down, it notes which columns are read; coming
// back up, it builds nodes with only those, numbered by position.
type layout struct {
	*Planner
	// firstRead gives, for each column that is read, the visit of the highest
	// node that reads it. Visits are counted from 1 in the order of descent.
	firstRead map[int]int
	visits    int
	joins     map[*logical.Join]joinKeys // that are being placed
}

// placed is a finished node and the identity at each of its positions.
type placed struct {
	node Node
	ids  []int
}

// visit is the work on one node.
type visit struct {
	*layout
	number int
	node   logical.Node
}

func (v visit) read(ids ...int) {
	for _, id := range ids {
		if _, ok := v.firstRead[id]; !ok {
			v.firstRead[id] = v.number
		}
	}
}

// wanted reports whether a node above this one reads the column.
func (v visit) wanted(id int) bool {
	first, ok := v.firstRead[id]
	return ok && first < v.number
}

// wantedAt lists the indexes of the wanted ones among ids.
func (v visit) wantedAt(ids []int) []int {
	return seq.Keep(seq.Ints(len(ids)), func(i int) bool { return v.wanted(ids[i]) })
}

func (v visit) done(n Node, ids []int) placed {
	*n.columns() = output{types: seq.Map(ids, v.Type), names: seq.Map(ids, v.Label), rows: func() float64 { return v.rows(v.node) }}
	return placed{n, ids}
}

// over restates an expression over the positions of some columns, with its subqueries' values.
func (v visit) over(position func(int) int) func(*expr.Expr) *expr.Expr {
	return func(e *expr.Expr) *expr.Expr { return logical.Renumber(v.filled(e), position) }
}

func (v visit) filled(e *expr.Expr) *expr.Expr {
	if len(v.Values) == 0 {
		return e
	}
	return e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if number, ok := e.Placeholder(); ok {
			if value, known := v.Values[number]; known {
				return expr.Const(value)
			}
		}
		return nil
	})
}

// arrange gives p exactly the columns ids, in that order.
func (v visit) arrange(p placed, ids []int) placed {
	if slices.Equal(p.ids, ids) {
		return p
	}
	at, n := seq.Map(ids, seq.Indexer(p.ids)), &Project{Input: p.node}
	if below, ok := p.node.(*Project); ok {
		n.Input, n.Exprs = below.Input, seq.Pick(below.Exprs, at)
	} else {
		n.Exprs = seq.Map(at, func(i int) *expr.Expr { return expr.Col(i, p.node.Types()[i]) })
	}
	arranged := v.done(n, ids)
	n.rows = p.node.Estimate
	return arranged
}

// trimmed places the input of a node that copies every column it is given,
// without the columns that only nodes further down read.
func (v visit) trimmed(input logical.Node) placed {
	p := v.place(input)
	return v.arrange(p, seq.Keep(p.ids, visit{layout: v.layout, number: v.number + 1}.wanted))
}

// exactly places an input with just some columns.
func (v visit) exactly(input logical.Node, ids []int) Node {
	return v.arrange(v.place(input), ids).node
}

func (l *layout) place(node logical.Node) placed {
	l.visits++
	v := visit{l, l.visits, node}
	logical.EachRead(node, func(id int) { v.read(id) })
	switch n := node.(type) {
	case *logical.Scan:
		return v.scan(n)
	case *logical.Fetch:
		in := v.trimmed(n.Input)
		fetch := &Fetch{Input: in.node, Source: n.Source, RowID: slices.Index(in.ids, n.RowID), Columns: seq.Map(n.Columns, v.index)}
		return v.done(fetch, slices.Concat(in.ids, n.Columns))
	case *logical.Values:
		return v.done(&Values{Rows: n.Rows}, n.Columns)
	case *logical.Range:
		return v.done(&Range{Start: n.Start, Step: n.Step, Count: n.Count}, []int{n.Column})
	case *logical.Filter:
		return v.filter(v.place(n.Input), n.Conds, n.Conds)
	case *logical.Sieve:
		return v.sieve(n)
	case *logical.Project:
		in := v.place(n.Input)
		passed := seq.Keep(in.ids, v.wanted)
		exprs := seq.Map(slices.Concat(seq.Map(passed, v.Col), n.Exprs), v.over(seq.Indexer(in.ids)))
		return v.done(&Project{Input: in.node, Exprs: exprs}, slices.Concat(passed, n.Columns))
	case *logical.Number:
		in := v.trimmed(n.Input)
		return v.done(&Number{Input: in.node}, append(slices.Clip(in.ids), n.Column))
	case *logical.Unnest:
		in := v.place(n.Input)
		others := seq.Keep(in.ids, v.wanted)
		in = v.arrange(in, slices.Concat(others, n.Lists))
		return v.done(&Unnest{Input: in.node, Lists: seq.Ints(len(in.ids))[len(others):]}, slices.Concat(others, n.Columns))
	case *logical.Aggregate:
		return v.aggregate(n)
	case *logical.Join:
		return v.join(n)
	case *logical.Sort:
		in := v.trimmed(n.Input)
		return v.done(&Sort{Input: in.node, Keys: mapKeys(n.Keys, seq.Indexer(in.ids)), Limit: n.Limit}, in.ids)
	case *logical.Limit:
		in := v.trimmed(n.Input)
		return v.done(&Limit{Input: in.node, Offset: n.Offset, Count: n.Count}, in.ids)
	case *logical.Union:
		parts := seq.Map(seq.Ints(len(n.Parts)), func(i int) Node { return v.exactly(n.Parts[i], n.Sources[i]) })
		return v.done(&Union{Parts: parts}, n.Columns)
	case *logical.Ref:
		at := v.wantedAt(n.Columns)
		columns := seq.Map(seq.Pick(n.Sources, at), seq.Indexer(n.Shared.Columns))
		return v.done(&Ref{Shared: v.Shared(n.Shared), Columns: columns}, seq.Pick(n.Columns, at))
	case *logical.Recursive:
		anchor, step := v.exactly(n.Anchor, n.AnchorSources), v.exactly(n.Step, n.StepSources)
		return v.done(&Recursive{Name: n.Name, Query: n.Query, Anchor: anchor, Step: step, Distinct: n.Distinct}, n.Columns)
	case *logical.Working:
		return v.done(&Working{Query: n.Query}, n.Columns)
	}
	return v.window(node.(*logical.Window))
}

// index is where a column is in its source.
func (v visit) index(id int) int { return v.Columns[id].Index }

func (v visit) scan(n *logical.Scan) placed {
	ids := seq.Keep(n.Columns, v.wanted)
	scan := &Scan{Name: n.Name, Source: n.Source, Columns: seq.Map(ids, v.index), RowIDs: n.RowID != None}
	scan.Shapes = seq.Map(ids, func(id int) types.Type { return v.Columns[id].Shape })
	if scan.RowIDs {
		ids = append(ids, n.RowID)
	}
	return v.done(scan, ids)
}

// filter applies some conditions. A Scan is told of all, which may be more.
func (v visit) filter(in placed, conds, all []*expr.Expr) placed {
	if scan, ok := in.node.(*Scan); ok {
		scan.Predicates, scan.Complete = predicates(seq.Map(all, v.filled), v.index)
	}
	if conds == nil {
		return in
	}
	// What the optimiser knows cannot fail must go before what can, though the evaluator may not know.
	failing, safe := seq.Partition(conds, v.CanFail)
	return v.done(&Filter{Input: in.node, Cond: v.over(seq.Indexer(in.ids))(expr.And(append(safe, failing...)...))}, in.ids)
}

func (v visit) aggregate(n *logical.Aggregate) placed {
	in := v.place(n.Input)
	rows, ids := in.ids, slices.Concat(n.KeyColumns, n.CallColumns)
	switch n.Phase {
	case logical.Partial:
		ids = append(ids, n.State)
	case logical.Final:
		in, rows = v.arrange(in, append(slices.Clone(n.Keys), n.State)), slices.Clone(n.Keys)
		for _, c := range n.Calls {
			c.MapColumns(func(id int) int { rows = append(rows, id); return id })
		}
	}
	if n.Sets != nil {
		ids = append(ids, n.Set)
	}
	position := seq.Indexer(rows)
	return v.done(&Aggregate{
		Input: in.node, RowTypes: seq.Map(rows, v.Type), Keys: seq.Map(n.Keys, position), Sets: n.Sets,
		Calls:       seq.Map(n.Calls, func(c logical.Call) logical.Call { return c.MapColumns(position) }),
		TakesStates: n.Phase == logical.Final, GivesStates: n.Phase == logical.Partial, Unordered: n.Unordered,
	}, ids)
}

func (v visit) window(n *logical.Window) placed {
	in := v.trimmed(n.Input)
	position := seq.Indexer(in.ids)
	return v.done(&Window{
		Input: in.node, PartitionBy: seq.Map(n.PartitionBy, position), OrderBy: mapKeys(n.OrderBy, position), Top: n.Top, Unordered: n.Unordered,
		Calls: seq.Map(n.Calls, func(c logical.WindowCall) logical.WindowCall { return c.MapColumns(position) }),
	}, slices.Concat(in.ids, n.Columns))
}

func mapKeys(keys []logical.SortKey, to func(int) int) []logical.SortKey {
	return seq.Map(keys, func(k logical.SortKey) logical.SortKey {
		k.Column = to(k.Column)
		return k
	})
}
