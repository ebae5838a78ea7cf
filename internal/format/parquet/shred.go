package parquet

import (
	"slices"

	old "github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A route leads from a column to one of its flat values, which is what a chunk holds.
type route struct {
	column int
	names  []string // of the schema's elements on the way
	steps  []step   // for each vector on the way, the last included
	leaf   pq.SchemaElement
	levels
}

type step struct {
	child    int // which of its children comes next
	required bool
}

// schemaWriter lays out the schema of a result.
type schemaWriter struct {
	elements []pq.SchemaElement
	routes   []route
}

// add appends a value that from leads to. Only the entries and the keys of maps are not optional.
func (w *schemaWriter) add(from route, name string, t types.Type, repetition pq.FieldRepetitionType) error {
	from.names, from.steps = append(slices.Clip(from.names), name), append(slices.Clip(from.steps), step{required: repetition != pq.Optional})
	if repetition != pq.Required {
		from.definition++
	}
	if len(from.names) > maxNesting {
		return fault.New(fault.Value, "it nests too deeply for Parquet")
	}
	if !t.IsNested() {
		from.leaf = element(name, t)
		from.leaf.RepetitionType.V = repetition
		w.elements, w.routes = append(w.elements, from.leaf), append(w.routes, from)
		return nil
	}
	group := pq.SchemaElement{Name: name, RepetitionType: thrift.New(repetition), NumChildren: thrift.New(int32(len(t.Children())))}
	switch t.Kind {
	case types.List:
		group.LogicalType.Value, group.ConvertedType = &pq.ListType{}, thrift.New(old.List)
		w.elements = append(w.elements, group, pq.SchemaElement{Name: "list", RepetitionType: thrift.New(pq.Repeated), NumChildren: group.NumChildren})
		from.names, from.levels = append(from.names, "list"), levels{from.definition + 1, from.repetition + 1}
		return w.add(from, "element", t.ElemType(), pq.Optional)
	case types.Map:
		group.LogicalType.Value, group.ConvertedType = &pq.MapType{}, thrift.New(old.Map)
		w.elements = append(w.elements, group)
		from.repetition++
		return w.add(from, "key_value", t.ElemType(), pq.Repeated)
	}
	if w.elements = append(w.elements, group); len(t.Fields()) == 0 {
		return fault.New(fault.Value, "Parquet has no struct without fields")
	}
	for k, f := range typed.Named(t.Fields()) {
		from.steps = slices.Clone(from.steps)
		from.steps[len(from.steps)-1].child = k
		inner := pq.Optional
		if repetition == pq.Repeated && k == 0 {
			inner = pq.Required
		}
		if err := w.add(from, f.Name, f.Type, inner); err != nil {
			return err
		}
	}
	return nil
}

// end returns the vector that the route leads to from a column of a block.
func (r *route) end(v *vec.Vector) *vec.Vector {
	for _, s := range r.steps[:len(r.steps)-1] {
		v = v.Children()[s.child]
	}
	return v
}

// shred sets the levels of the page that starts at row lo of a block's column, and
// which rows of the route's end it holds. It returns where the page ends, which is
// after a whole row, and its bytes of text.
func (e *encoder) shred(r *route, v *vec.Vector, lo int) (hi, text int) {
	e.definitions, e.repetitions, e.present = e.definitions[:0], e.repetitions[:0], e.present[:0]
	if v.Phys != vec.Spans {
		e.present, e.definitions = v.Valid.Rows(e.present, v.Len), vec.Resize(e.definitions, v.Len)
		clear(e.definitions)
		for _, row := range e.present {
			e.definitions[row] = 1
		}
		return v.Len, 0
	}
	end := r.end(v)
	for hi = lo; hi < v.Len && len(e.definitions) < pageRows && text < pageText; hi++ {
		before := len(e.present)
		if e.shredValue(r.steps, v, uint32(hi), 0, 0, 0); end.Phys == vec.Spans {
			for _, row := range e.present[before:] {
				text += int(vec.Cast[vec.Span](end.Data)[row].Len)
			}
		}
	}
	return hi, text
}

// shredValue adds the levels of row i of v, which lies in so many lists.
func (e *encoder) shredValue(steps []step, v *vec.Vector, i, definition, repetition, lists uint32) {
	valid := v.Valid.Has(int(i))
	if valid && !steps[0].required {
		definition++
	}
	if valid && v.Child != nil {
		s, child := vec.Cast[vec.Span](v.Data)[i], v.Children()[steps[0].child]
		if v.Type.Kind == types.Struct {
			e.shredValue(steps[1:], child, s.Off, definition, repetition, lists)
			return
		}
		for j := range s.Len {
			e.shredValue(steps[1:], child, s.Off+j, definition+1, repetition, lists+1)
			repetition = lists + 1
		}
		if s.Len > 0 {
			return
		}
	} else if valid {
		e.present = append(e.present, i)
	}
	e.definitions, e.repetitions = append(e.definitions, definition), append(e.repetitions, repetition)
}
