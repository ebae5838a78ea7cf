package parquet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/types"
)

const maxNesting = 100

// A field is an element of the schema, with those under it.
type field struct {
	*pq.SchemaElement
	name     string
	children []*field
	chunk    int // of a field that has values; -1 for a group
	levels
}

// levels are the greatest that a field's values have.
type levels struct{ definition, repetition uint8 }

func (f *field) repeats() bool { return f.RepetitionType.V == pq.Repeated }

// A node is a value of one file, in SQL's terms: the groups that only spell out a list are gone.
type node struct {
	typ      types.Type
	refusal  string
	children []*node
	chunk    int   // of a flat value; for any other, of the first under it, whose levels give its shape
	defined  uint8 // the least definition level at which it is not NULL
	// An element of a list starts at each value whose definition level is at least
	// that of its entry, and whose repetition level is at most that.
	entry levels
}

// schemaReader walks the schema, which is a tree written out depth first.
type schemaReader struct {
	rest   []pq.SchemaElement
	stored []leaf // by chunk
	leaves []leaf
	wholes []leaf
}

// readSchema returns a file's columns, and what each chunk of a row group stores. A
// list or a map is one column. A struct outside those is a column for each of its
// fields, and after all the others, one more for the whole.
func readSchema(schema []pq.SchemaElement) (columns, stored []leaf, err error) {
	if len(schema) == 0 {
		return nil, nil, errors.New("the schema is empty")
	}
	r, root := schemaReader{rest: schema[1:]}, &field{SchemaElement: &schema[0]}
	if err := r.readChildren(root, "", 0); err != nil {
		return nil, nil, err
	}
	if len(r.rest) > 0 {
		return nil, nil, errors.New("the schema has fields outside its root")
	}
	r.addColumns(root, r.nodesOf(root), "")
	return append(r.leaves, r.wholes...), r.stored, nil
}

func (r *schemaReader) readChildren(parent *field, prefix string, depth int) error {
	const maxPath = 4096
	for range parent.NumChildren.V {
		if len(r.rest) == 0 || depth > maxNesting || len(prefix) > maxPath {
			return errors.New("the schema is not a tree of sensible depth")
		}
		e := &r.rest[0]
		f := &field{SchemaElement: e, name: strings.ToValidUTF8(e.Name, "\uFFFD"), chunk: -1, levels: parent.levels}
		r.rest, parent.children = r.rest[1:], append(parent.children, f)
		if err := checkElement(e); err != nil {
			return fmt.Errorf("%q %w", prefix+f.name, err)
		}
		if e.RepetitionType.V != pq.Required {
			f.definition++
		}
		if f.repeats() {
			f.repetition++
		}
		if e.NumChildren.V > 0 || !e.Type.Valid {
			if err := r.readChildren(f, prefix+f.name+".", depth+1); err != nil {
				return err
			}
			continue
		}
		l := newLeaf(prefix+f.name, e)
		f.chunk = len(r.stored)
		l.chunk, l.defined, l.repeated, l.inStruct = f.chunk, uint32(f.definition), uint32(f.repetition), depth > 0
		r.stored = append(r.stored, l)
	}
	return nil
}

func (r *schemaReader) addColumns(group *field, nodes []*node, prefix string) {
	for k, f := range group.children {
		n, name := nodes[k], prefix+f.name
		column := leaf{Column: typed.Column{Field: types.Field{Name: name, Type: n.typ}}, tree: n}
		if n.refusal != "" {
			column = leaf{Column: typed.Opaque(name, n.refusal)}
		}
		switch {
		case f.chunk >= 0 && !f.repeats():
			r.leaves = append(r.leaves, r.stored[f.chunk])
		case n.typ.Kind != types.Struct:
			r.leaves = append(r.leaves, column)
		case len(f.children) > 0:
			column.Whole = true
			r.wholes = append(r.wholes, column)
			r.addColumns(f, n.children, name+".")
		}
	}
}

func (r *schemaReader) nodesOf(group *field) []*node {
	nodes := make([]*node, len(group.children))
	for k, f := range group.children {
		nodes[k] = r.nodeOf(f)
	}
	return nodes
}

// nodeOf returns a field's value. One that repeats outside a LIST or a MAP is a list too.
func (r *schemaReader) nodeOf(f *field) *node {
	if f.repeats() {
		return listNode(f.definition-1, f, r.oneOf(f))
	}
	return r.oneOf(f)
}

// oneOf returns a field's value, or if it repeats, one of those.
func (r *schemaReader) oneOf(f *field) *node {
	if f.chunk >= 0 {
		l := &r.stored[f.chunk]
		return &node{typ: l.Type, refusal: l.Refusal, chunk: f.chunk, defined: f.definition}
	}
	kind := annotation(f.SchemaElement)
	_, isList := kind.(*pq.ListType)
	_, isMap := kind.(*pq.MapType)
	switch _, isVariant := kind.(*pq.VariantType); {
	case isVariant:
		return &node{refusal: "a VARIANT"}
	case !isList && !isMap:
		return r.structOf(f)
	case len(f.children) != 1 || !f.children[0].repeats():
		return &node{refusal: "a list or a map with no repeated field"}
	}
	// The specification's rules for the layouts of older writers.
	entry := f.children[0]
	switch inside := entry.children; {
	case isMap && len(inside) == 2:
		pair := r.structOf(entry)
		n := listNode(f.definition, entry, pair)
		n.typ = types.MapOf(pair.children[0].typ, pair.children[1].typ)
		pair.typ = n.typ.ElemType()
		return n
	case isMap && len(inside) == 1:
		return listNode(f.definition, entry, r.nodeOf(inside[0]))
	case isMap:
		return &node{refusal: "a map whose entries are not pairs"}
	case len(inside) != 1 || inside[0].repeats() || entry.name == "array" || entry.name == f.name+"_tuple":
		return listNode(f.definition, entry, r.oneOf(entry))
	}
	return listNode(f.definition, entry, r.nodeOf(entry.children[0]))
}

func (r *schemaReader) structOf(f *field) *node {
	n := &node{children: r.nodesOf(f), defined: f.definition}
	fields := make([]types.Field, len(n.children))
	for k, child := range n.children {
		fields[k] = types.Field{Name: f.children[k].name, Type: child.typ}
	}
	return n.finish(typed.StructOf(fields))
}

func listNode(defined uint8, entry *field, element *node) *node {
	return (&node{children: []*node{element}, defined: defined, entry: entry.levels}).finish(types.ListOf(element.typ))
}

// finish gives a nested node its type, and what it takes from its children.
func (n *node) finish(t types.Type) *node {
	n.typ = t
	switch k := slices.IndexFunc(n.children, func(c *node) bool { return c.refusal != "" }); {
	case k >= 0:
		n.refusal = n.children[k].refusal
	case len(n.children) == 0:
		n.refusal = "a struct with no fields"
	case t.Depth() >= types.MaxDepth:
		n.refusal = typed.TooDeep
	default:
		n.chunk = n.children[0].chunk
	}
	return n
}

// narrowed returns the node with only those fields of its structs that shape has, or
// else with the first of each, since some value must tell where the struct is NULL.
func (n *node) narrowed(shape types.Type) *node {
	if !n.typ.IsNested() || shape.Kind != n.typ.Kind || shape == n.typ {
		return n
	}
	part := *n
	if n.typ.Kind != types.Struct {
		part.children = []*node{n.children[0].narrowed(shape.ElemType())}
		return part.finish(n.typ.WithChildren(func(int, types.Type) types.Type { return part.children[0].typ }))
	}
	var fields []types.Field
	part.children = nil
	keep := func(k int, shape types.Type) {
		child := n.children[k].narrowed(shape)
		part.children, fields = append(part.children, child), append(fields, types.Field{Name: n.typ.Fields()[k].Name, Type: child.typ})
	}
	for k, f := range n.typ.Fields() {
		if at := shape.FieldIndex(f.Name); at >= 0 {
			keep(k, shape.Fields()[at].Type)
		}
	}
	if fields == nil {
		keep(0, types.StructOf(nil))
	}
	return part.finish(types.StructOf(fields))
}

// chunks appends the chunks that hold the node's values.
func (n *node) chunks(dst []int) []int {
	if n.children == nil {
		return append(dst, n.chunk)
	}
	for _, child := range n.children {
		dst = child.chunks(dst)
	}
	return dst
}
