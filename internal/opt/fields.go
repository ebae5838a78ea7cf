package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/types"
)

// narrowFields works out which fields of the structs in each scanned column are read, so
// that a source can leave the others in the file. A shape is a type without those others.
//
//	Project item.price
//	  Unnest items as item             →   Scan (items: STRUCT(price DOUBLE)[])
//	    Scan (items)
func narrowFields(o *optimizer) {
	if !slices.ContainsFunc(o.Columns, func(c logical.Column) bool { return c.Source != nil && c.Type.Holds(isStruct) }) {
		return
	}
	s, shared := shapes{}, o.shared()
	all := func(id int) { s[id] = o.Type(id) }
	for _, id := range o.Output {
		all(id)
	}
	trees := []logical.Node{o.Root}
	for _, tree := range shared {
		for _, id := range tree.Columns {
			all(id)
		}
		trees = append(trees, tree.Node)
	}
	// Going down meets every reader of a column before its definition.
	var visit func(logical.Node) logical.Node
	visit = func(node logical.Node) logical.Node {
		switch n := node.(type) {
		case *logical.Scan:
			for _, id := range n.Columns {
				o.Columns[id].Shape = s.of(id, o.Type(id))
			}
		case *logical.Project:
			for i, e := range n.Exprs {
				s.read(e, s.of(n.Columns[i], e.Type))
			}
		case *logical.Unnest:
			for i, id := range n.Columns {
				s.read(o.Col(n.Lists[i]), types.ListOf(s.of(id, o.Type(id))))
			}
		default:
			logical.Visitor{Read: func(id *int) { all(*id) }, Expr: func(e **expr.Expr) { s.read(*e, (*e).Type) }}.Visit(n)
		}
		return logical.MapInputs(node, visit)
	}
	for _, tree := range trees {
		visit(tree)
	}
}

func isStruct(t types.Type) bool { return t.Kind == types.Struct }

// shapes has what is read of each nested column.
type shapes map[int]types.Type

func (s shapes) of(id int, t types.Type) types.Type {
	if shape, ok := s[id]; ok {
		return shape
	}
	return outline(t)
}

// outline is the shape that tells no more than where values are NULL, and how long they are.
func outline(t types.Type) types.Type {
	switch t.Kind {
	case types.Struct:
		return types.StructOf(nil)
	case types.List:
		return types.ListOf(outline(t.ElemType()))
	case types.Map:
		return types.MapOf(t.KeyType(), outline(t.ValueType()))
	}
	return t
}

// join returns the shape that has the fields of both.
func join(a, b types.Type) types.Type {
	switch {
	case a == b || !a.IsNested():
		return a
	case a.IsTuple():
		return a
	case b.IsTuple():
		return b
	case a.Kind != types.Struct:
		return a.WithChildren(func(_ int, child types.Type) types.Type { return join(child, b.ElemType()) })
	}
	fields := slices.Clone(a.Fields())
	for _, f := range b.Fields() {
		if k := a.FieldIndex(f.Name); k >= 0 {
			fields[k].Type = join(fields[k].Type, f.Type)
		} else {
			fields = append(fields, f)
		}
	}
	return types.StructOf(fields)
}

// read notes what computing some shape of e reads.
func (s shapes) read(e *expr.Expr, shape types.Type) {
	if e.Op == expr.OpColumn && e.Type.IsNested() {
		s[e.Column] = join(s.of(e.Column, e.Type), shape)
	}
	for i, a := range e.Args {
		if i == 0 && a.Type.IsNested() {
			s.read(a, shapeOfFirst(e, shape))
		} else {
			s.read(a, a.Type)
		}
	}
}

// shapeOfFirst is what some shape of e needs of its first argument.
func shapeOfFirst(e *expr.Expr, shape types.Type) types.Type {
	t := e.Args[0].Type
	if k := e.Extracted(); k >= 0 && !t.IsTuple() {
		return types.StructOf([]types.Field{{Name: t.Fields()[k].Name, Type: shape}})
	}
	if e.Name == "is null" || e.Name == "is not null" || e.Name == "length" {
		return outline(t)
	}
	if t.Kind != types.List {
		return t
	}
	ofBody := func(shape types.Type) types.Type {
		inner := shapes{}
		inner.read(e.Body(), shape)
		return types.ListOf(inner.of(expr.ElementColumn, t.ElemType()))
	}
	switch e.Name {
	case "list_extract":
		return types.ListOf(shape)
	case "list_slice":
		return shape
	case "list_transform":
		return ofBody(shape.ElemType())
	case "list_filter":
		return join(shape, ofBody(boolean))
	}
	return t
}
