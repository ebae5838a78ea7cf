package types

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"weak"
)

// MaxDepth is how deeply a type from a file or a statement may nest, so that
// what follows a type by recursion needs no limit of its own.
const MaxDepth = 64

// nested is the children of a nested type. There is one for each list of
// children that is in use, and it never changes.
type nested struct {
	children []Field
	depth    int
}

var interned = struct {
	sync.Mutex
	byKey map[string]weak.Pointer[nested]
}{byKey: map[string]weak.Pointer[nested]{}}

func intern(children []Field) *nested {
	// An address in a key is that of a child, which lives as long as the entry's target.
	var spelled []byte
	depth := 1
	for _, f := range children {
		t := f.Type
		t.inner = nil
		spelled = fmt.Appendf(spelled, "%q%#v%p", f.Name, t, f.Type.inner)
		depth = max(depth, 1+f.Type.Depth())
	}
	key := string(spelled)
	interned.Lock()
	defer interned.Unlock()
	n := interned.byKey[key].Value()
	if n == nil {
		n = &nested{children: slices.Clone(children), depth: depth}
		interned.byKey[key] = weak.Make(n)
		runtime.AddCleanup(n, forget, key)
	}
	return n
}

func forget(key string) {
	interned.Lock()
	defer interned.Unlock()
	if interned.byKey[key].Value() == nil {
		delete(interned.byKey, key)
	}
}

var nullElement = []Field{{}}

// ListOf returns the type of a list of elem.
func ListOf(elem Type) Type {
	if elem == (Type{}) {
		return Of(List)
	}
	return Type{Kind: List, inner: intern([]Field{{Type: elem}})}
}

// StructOf returns the type of a struct with the given fields. Their names are
// all empty, which makes a tuple, or else differ by more than case.
func StructOf(fields []Field) Type {
	if len(fields) == 0 {
		return Of(Struct)
	}
	return Type{Kind: Struct, inner: intern(fields)}
}

// TupleOf returns the type of a struct whose fields have no names.
func TupleOf(members ...Type) Type {
	fields := make([]Field, len(members))
	for i, t := range members {
		fields[i].Type = t
	}
	return StructOf(fields)
}

// MapOf returns the type of a map. Its keys are distinct and not NULL, and its
// entries keep the order in which they were given.
func MapOf(key, value Type) Type {
	return Type{Kind: Map, inner: intern([]Field{{Type: StructOf([]Field{{"key", key}, {"value", value}})}})}
}

// IsNested reports whether t is a LIST, a STRUCT or a MAP.
func (t Type) IsNested() bool { return List <= t.Kind && t.Kind <= Map }

// IsTuple reports whether t is a STRUCT with fields that have no names.
func (t Type) IsTuple() bool { return len(t.Fields()) > 0 && t.Fields()[0].Name == "" }

// Children returns the fields of a STRUCT, or one unnamed field for the elements
// of a LIST or the entries of a MAP. The caller does not change them.
func (t Type) Children() []Field {
	switch {
	case t.inner != nil && t.IsNested():
		return t.inner.children
	case t.Kind == List:
		return nullElement
	}
	return nil
}

// Fields returns the fields of a STRUCT, and nil for any other type.
func (t Type) Fields() []Field {
	if t.Kind != Struct {
		return nil
	}
	return t.Children()
}

// FieldIndex returns the place of the field with a name, in any case, or -1.
func (t Type) FieldIndex(name string) int {
	return slices.IndexFunc(t.Fields(), func(f Field) bool { return f.Name != "" && strings.EqualFold(f.Name, name) })
}

// ElemType returns the type of a list's elements, or of a map's entries.
func (t Type) ElemType() Type {
	if t.Kind != List && t.Kind != Map {
		return Type{}
	}
	return t.Children()[0].Type
}

// KeyType returns the type of a map's keys.
func (t Type) KeyType() Type { return t.ElemType().Fields()[0].Type }

// ValueType returns the type of a map's values.
func (t Type) ValueType() Type { return t.ElemType().Fields()[1].Type }

// Depth is how many nested types lie one inside another in t. A map's entries are one.
func (t Type) Depth() int {
	switch {
	case !t.IsNested():
		return 0
	case t.inner == nil:
		return 1
	}
	return t.inner.depth
}

// Holds reports whether t, or any type inside it, is one that is reports.
func (t Type) Holds(is func(Type) bool) bool {
	return is(t) || slices.ContainsFunc(t.Children(), func(f Field) bool { return f.Type.Holds(is) })
}

// WithChildren returns the nested type t with each child's type replaced.
func (t Type) WithChildren(replace func(k int, child Type) Type) Type {
	children := slices.Clone(t.Children())
	for k := range children {
		children[k].Type = replace(k, children[k].Type)
	}
	switch t.Kind {
	case List:
		return ListOf(children[0].Type)
	case Map:
		entry := children[0].Type.Fields()
		return MapOf(entry[0].Type, entry[1].Type)
	}
	return StructOf(children)
}

// WithLeaves returns t with each type that is not nested replaced.
func (t Type) WithLeaves(replace func(Type) Type) Type {
	if !t.IsNested() {
		return replace(t)
	}
	return t.WithChildren(func(_ int, child Type) Type { return child.WithLeaves(replace) })
}

// RepeatedName returns a name that two of the fields have, in any case.
func RepeatedName(fields []Field) (name string, found bool) {
	seen := make(map[string]bool, len(fields))
	for _, f := range fields {
		folded := strings.ToLower(f.Name)
		if seen[folded] {
			return f.Name, true
		}
		seen[folded] = true
	}
	return "", false
}
