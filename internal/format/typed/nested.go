package typed

import (
	"fmt"
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// StructOf returns the type of a file's struct, whose fields may have names that
// are empty or repeat.
func StructOf(fields []types.Field) types.Type {
	return types.StructOf(Distinct(Named(fields)))
}

// Named returns fields in which each that has no name is called v1, v2 and so on, by its place.
func Named(fields []types.Field) []types.Field {
	fields = slices.Clone(fields)
	for k := range fields {
		if fields[k].Name == "" {
			fields[k].Name = fmt.Sprint("v", k+1)
		}
	}
	return fields
}

// TooDeep is the refusal of a column whose type nests past types.MaxDepth.
var TooDeep = fmt.Sprintf("a value nested over %d deep", types.MaxDepth)

// commonNested is Common for two nested types of one kind. Structs meet in one with the fields of both.
func commonNested(a, b types.Type) types.Type {
	if a.Kind != types.Struct {
		return a.WithChildren(func(_ int, child types.Type) types.Type { return Common(child, b.ElemType()) })
	}
	fields := slices.Clone(a.Fields())
	for _, f := range b.Fields() {
		if k := a.FieldIndex(f.Name); k >= 0 {
			fields[k].Type = Common(fields[k].Type, f.Type)
		} else {
			fields = append(fields, f)
		}
	}
	return types.StructOf(fields)
}

// nested widens the children of v. A field that it lacks is NULL.
func (w *Widener) nested(v *vec.Vector, t types.Type) (_ *vec.Vector, err error) {
	if w.v = *w.buf.Flatten(v); len(w.parts) != len(t.Children()) {
		w.parts, w.children = make([]Widener, len(t.Children())), make([]*vec.Vector, len(t.Children()))
	}
	for k, f := range t.Children() {
		from := 0
		if t.Kind == types.Struct {
			from = v.Type.FieldIndex(f.Name)
		}
		if from < 0 {
			w.children[k] = w.parts[k].Nulls(f.Type, w.v.Child.Len)
		} else if w.children[k], err = w.parts[k].Widen(w.v.Children()[from], f.Type); err != nil {
			return nil, err
		}
	}
	w.v.Type, w.v.Child = t, vec.ChildOf(t, w.children, w.v.Child.Len)
	return &w.v, nil
}

// CheckKeys returns an error unless every entry of a flat vector of maps has a key.
func CheckKeys(buf *vec.Buffer, m *vec.Vector) error {
	if m.Child.Len == 0 {
		return nil
	}
	keys := buf.Field(m.Child, 0)
	if keys.Valid == nil {
		return nil
	}
	for i, s := range vec.Data[vec.Span](m) {
		for j := s.Off; j < s.Off+s.Len && m.Valid.Has(i); j++ {
			if keys.IsNull(int(j)) {
				return fault.New(fault.Input, "a key of a map is NULL")
			}
		}
	}
	return nil
}
