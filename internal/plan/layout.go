package plan

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// layout is the last pass. Going down, it notes which columns are read; coming
// back up, it builds nodes with only those, numbered by position.
type layout struct {
	*binder
	// firstRead gives, for each column that is read, the visit of the highest
	// node that reads it. Visits are counted from 1 in the order of descent.
	firstRead map[int]int
	visits    int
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
}

func (b *binder) layOut(root Node, ids []int) Node {
	top := visit{layout: &layout{binder: b, firstRead: map[int]int{}}}
	top.read(ids...)
	return top.arrange(top.place(root), ids).node
}

func (v visit) read(ids ...int) {
	for _, id := range ids {
		v.mark(id)
	}
}

// mark notes that a column is read, and returns it so that it can serve as a mapping.
func (v visit) mark(id int) int {
	if _, ok := v.firstRead[id]; !ok {
		v.firstRead[id] = v.number
	}
	return id
}

// wanted reports whether a node above this one reads the column.
func (v visit) wanted(id int) bool {
	first, ok := v.firstRead[id]
	return ok && first < v.number
}

// wantedAt lists the indexes of the wanted ones among ids.
func (v visit) wantedAt(ids []int) []int {
	return keep(sequence(len(ids)), func(i int) bool { return v.wanted(ids[i]) })
}

// positionsOf returns the mapping from an identity to its index in ids.
func positionsOf(ids []int) func(id int) int {
	index := make(map[int]int, len(ids))
	for i, id := range ids {
		index[id] = i
	}
	return func(id int) int { return index[id] }
}

func (l *layout) done(n Node, ids []int) placed {
	*n.columns() = output{types: mapSlice(ids, func(id int) types.Type { return l.columns[id].typ }), names: mapSlice(ids, l.label)}
	return placed{n, ids}
}

// arrange gives p exactly the columns ids, in that order.
func (l *layout) arrange(p placed, ids []int) placed {
	if slices.Equal(p.ids, ids) {
		return p
	}
	at := mapSlice(ids, positionsOf(p.ids))
	if below, ok := p.node.(*Project); ok {
		return l.done(&Project{Input: below.Input, Exprs: pick(below.Exprs, at)}, ids)
	}
	return l.done(&Project{Input: p.node, Exprs: mapSlice(at, func(i int) *expr.Expr { return expr.Col(i, p.node.Types()[i]) })}, ids)
}

// trimmed places the input of a node that copies every column it is given,
// without the columns that only nodes further down read.
func (v visit) trimmed(input Node) placed {
	p := v.place(input)
	return v.arrange(p, keep(p.ids, visit{v.layout, v.number + 1}.wanted))
}

func (l *layout) place(n Node) placed {
	l.visits++
	v := visit{l, l.visits}
	switch n := n.(type) {
	case *Scan:
		scan := *n
		scan.Columns = v.wantedAt(n.ids)
		return v.done(&scan, pick(n.ids, scan.Columns))
	case *Values:
		at := v.wantedAt(n.ids)
		return v.done(&Values{Rows: mapSlice(n.Rows, func(row []vec.Value) []vec.Value { return pick(row, at) })}, pick(n.ids, at))
	case *Range:
		series := *n
		return v.done(&series, n.ids)
	case *Filter:
		v.read(references(n.Cond)...)
		in := v.place(n.Input)
		return v.done(&Filter{Input: in.node, Cond: renumber(n.Cond, positionsOf(in.ids))}, in.ids)
	case *Project:
		return v.project(n)
	case *Number:
		in := v.trimmed(n.Input)
		return v.done(&Number{Input: in.node}, slices.Concat(in.ids, n.ids))
	case *Unnest:
		v.read(n.Lists...)
		in := v.place(n.Input)
		others := keep(in.ids, v.wanted)
		in = v.arrange(in, slices.Concat(others, n.Lists))
		return v.done(&Unnest{Input: in.node, Lists: sequence(len(in.ids))[len(others):]}, slices.Concat(others, n.ids))
	case *Aggregate:
		return v.aggregate(n)
	case *Join:
		return v.join(n)
	case *Sort:
		mapKeys(n.Keys, v.mark)
		in := v.trimmed(n.Input)
		return v.done(&Sort{Input: in.node, Keys: mapKeys(n.Keys, positionsOf(in.ids)), Limit: n.Limit}, in.ids)
	case *Limit:
		in := v.trimmed(n.Input)
		return v.done(&Limit{Input: in.node, Offset: n.Offset, Count: n.Count}, in.ids)
	case *UnionAll:
		union, at := &UnionAll{}, v.wantedAt(n.ids)
		for i, part := range n.Parts {
			ids := pick(n.sources[i], at)
			v.read(ids...)
			union.Parts = append(union.Parts, v.arrange(v.place(part), ids).node)
		}
		return v.done(union, pick(n.ids, at))
	}
	return v.window(n.(*Window))
}

func (v visit) project(n *Project) placed {
	at := v.wantedAt(n.ids)
	exprs := pick(n.Exprs, at)
	v.read(slices.Concat(mapSlice(exprs, references)...)...)
	in := v.place(n.Input)
	if at == nil {
		return in
	}
	passed, position := keep(in.ids, v.wanted), positionsOf(in.ids)
	exprs = mapSlice(append(mapSlice(passed, v.col), exprs...), func(e *expr.Expr) *expr.Expr { return renumber(e, position) })
	return v.done(&Project{Input: in.node, Exprs: exprs}, slices.Concat(passed, pick(n.ids, at)))
}

func (v visit) aggregate(n *Aggregate) placed {
	callIDs := n.ids[len(n.Keys):][:len(n.Calls)]
	at := v.wantedAt(callIDs)
	if at == nil && len(n.Keys) == 0 && n.Sets == nil {
		return v.done(oneRow(), nil)
	}
	a := &Aggregate{Calls: pick(n.Calls, at), Sets: n.Sets}
	v.read(n.Keys...)
	for _, c := range a.Calls {
		c.mapColumns(v.mark)
	}
	in := v.place(n.Input)
	position := positionsOf(in.ids)
	a.Input, a.Keys = in.node, mapSlice(n.Keys, position)
	a.Calls = mapSlice(a.Calls, func(c Call) Call { return c.mapColumns(position) })
	return v.done(a, slices.Concat(n.ids[:len(n.Keys)], pick(callIDs, at), n.ids[len(n.Keys)+len(n.Calls):]))
}

func (v visit) join(n *Join) placed {
	v.read(slices.Concat(n.LeftKeys, n.RightKeys)...)
	if n.Residual != nil {
		v.read(references(n.Residual)...)
	}
	if n.AsOf != nil {
		v.read(n.AsOf.Left, n.AsOf.Right)
	}
	left, right := v.place(n.Left), v.trimmed(n.Right)
	inLeft, inRight := positionsOf(left.ids), positionsOf(right.ids)
	j := &Join{
		Kind: n.Kind, Left: left.node, Right: right.node,
		LeftKeys: mapSlice(n.LeftKeys, inLeft), RightKeys: mapSlice(n.RightKeys, inRight),
		LeftOut: v.wantedAt(left.ids), RightOut: v.wantedAt(right.ids),
	}
	if n.Residual != nil {
		j.Residual = renumber(n.Residual, positionsOf(slices.Concat(left.ids, right.ids)))
	}
	if a := n.AsOf; a != nil {
		j.AsOf = &AsOf{Left: inLeft(a.Left), Right: inRight(a.Right), Forward: a.Forward, Strict: a.Strict}
	}
	return v.done(j, slices.Concat(pick(left.ids, j.LeftOut), pick(right.ids, j.RightOut)))
}

func (v visit) window(n *Window) placed {
	at := v.wantedAt(n.ids)
	if at == nil && n.Top == None {
		return v.place(n.Input)
	}
	if at == nil {
		at = []int{0}
	}
	mapped := func(to func(int) int) *Window {
		w := &Window{PartitionBy: mapSlice(n.PartitionBy, to), OrderBy: mapKeys(n.OrderBy, to), Top: n.Top, Unordered: n.Unordered}
		for _, c := range pick(n.Calls, at) {
			c.Call = c.mapColumns(to)
			c.Frame.Start.Column, c.Frame.End.Column = mapOptional(c.Frame.Start.Column, to), mapOptional(c.Frame.End.Column, to)
			w.Calls = append(w.Calls, c)
		}
		return w
	}
	mapped(v.mark)
	in := v.trimmed(n.Input)
	w := mapped(positionsOf(in.ids))
	w.Input = in.node
	return v.done(w, slices.Concat(in.ids, pick(n.ids, at)))
}

func (c Call) mapColumns(to func(int) int) Call {
	c.Args, c.OrderBy, c.Filter = mapSlice(c.Args, to), mapKeys(c.OrderBy, to), mapOptional(c.Filter, to)
	return c
}

func mapKeys(keys []SortKey, to func(int) int) []SortKey {
	return mapSlice(keys, func(k SortKey) SortKey { return SortKey{to(k.Column), k.Desc, k.NullsFirst} })
}

func mapOptional(column int, to func(int) int) int {
	if column == None {
		return None
	}
	return to(column)
}
