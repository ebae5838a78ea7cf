package jsontext

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Strictness is what a Splitter does with a value that has not the form of its type.
type Strictness uint8

// The degrees of strictness.
const (
	Lenient  Strictness = iota // it is NULL, and so is a missing member
	Known                      // it is an error, as is a number that would be rounded, but members may be missing or unknown
	Complete                   // it is an error, and so is a missing member
	Exact                      // and an unknown one
)

// Splitter takes values apart as a type says, down to the text of each scalar.
// Converting those is left to the casts from VARCHAR, which work a vector at a time.
type Splitter struct {
	Strictness Strictness
	found      []Value // a stack of the members of the structs being split
}

// PartsOf returns the type that a value is split into on its way to type t.
func PartsOf(t types.Type) types.Type {
	return t.WithLeaves(func(leaf types.Type) types.Type {
		if leaf.Kind == types.Null {
			return leaf
		} else if leaf.IsJSON() {
			return types.JSON()
		}
		return types.Of(types.Varchar)
	})
}

// Split adds v to a builder of PartsOf(t). If it returns a reason for failing,
// the builder must be truncated.
func (s *Splitter) Split(b *vec.Builder, v Value, t types.Type) (reason string) {
	want := Object
	if t.Kind == types.List || t.IsTuple() {
		want = Array
	}
	switch {
	case v.IsNull():
		b.Null()
		return ""
	case t.Kind == types.Null || s.Strictness == Known && rounds(v, t):
		return fmt.Sprintf("the JSON %.40s is not of the type %s; cast the text to a type that holds it", v, t)
	case !t.IsNested():
		b.Tail(appendScalar(b.Vector().Heap, v, t))
		return ""
	case v.Kind() != want && s.Strictness == Lenient && t.Kind == types.Struct:
		reason = s.splitStruct(b, "", t) // it has none of the members
	case v.Kind() != want && s.Strictness == Lenient:
		b.Null()
		return ""
	case v.Kind() != want:
		return fmt.Sprintf("the JSON %.40s is not an %s", v, [...]string{Array: "array", Object: "object"}[want])
	case t.Kind == types.Struct:
		reason = s.splitStruct(b, v, t)
	case t.Kind == types.Map:
		reason = s.splitMap(b.Part(0), v, t)
	default:
		for _, child := range v.Children {
			if reason = s.Split(b.Part(0), child, t.ElemType()); reason != "" {
				break
			}
		}
	}
	if reason == "" {
		b.Close()
	}
	return reason
}

// rounds reports whether v is a number, perhaps quoted, with more places than an exact type.
func rounds(v Value, t types.Type) bool {
	var n textconv.Number
	if !t.IsNumber() || t.IsFloat() || !n.Parse(strings.Trim(string(v), `" `), textconv.SQL) || n.Scale() <= int(t.Scale) {
		return false
	}
	_, exact, _ := n.Scaled(int(t.Scale))
	return !exact
}

// appendScalar appends the text that casts to type t as v does.
func appendScalar(dst []byte, v Value, t types.Type) []byte {
	switch kind := v.Kind(); {
	case t.IsJSON():
		return v.AppendCompact(dst)
	case kind == Boolean && t.IsNumber():
		if v == "true" {
			return append(dst, '1')
		}
		return append(dst, '0')
	case kind == Number && t.Kind == types.Boolean:
		var n textconv.Number
		return strconv.AppendBool(dst, n.Parse(string(v), textconv.SQL) && (n.Digits > 0 || n.Special != 0))
	}
	return v.AppendText(dst)
}

func (s *Splitter) splitStruct(b *vec.Builder, v Value, t types.Type) string {
	fields, base := t.Fields(), len(s.found)
	s.found = append(s.found, make([]Value, len(fields))...)
	defer func() { s.found = s.found[:base] }()
	next := 0 // members mostly come in the order of the fields
	for key, child := range v.Children {
		k := next
		if key != "" {
			name := key.Text()
			for k = 0; k < len(fields) && fields[(next+k)%len(fields)].Name != name; {
				k++
			}
			if k < len(fields) {
				k = (next + k) % len(fields)
			}
		}
		switch {
		case k >= len(fields) && s.Strictness == Exact:
			return fmt.Sprintf("the JSON has a member %s that the type lacks", cmp.Or(key, child))
		case k >= len(fields):
		case s.found[base+k] == "":
			s.found[base+k], next = child, k+1
		}
	}
	for k, f := range fields {
		if s.found[base+k] == "" && s.Strictness >= Complete {
			return fmt.Sprintf("the JSON has no member %q", cmp.Or(f.Name, strconv.Itoa(k)))
		}
		if reason := s.Split(b.Part(k), s.found[base+k], f.Type); reason != "" {
			return reason
		}
	}
	return ""
}

// splitMap keeps the first of the members that have one key, as a path would.
func (s *Splitter) splitMap(entries *vec.Builder, v Value, t types.Type) string {
	seen := map[string]bool{}
	for key, child := range v.Children {
		name := key.Text()
		if seen[name] {
			continue
		}
		seen[name] = true
		entries.Part(0).Tail(key.AppendText(entries.Part(0).Vector().Heap))
		if reason := s.Split(entries.Part(1), child, t.ValueType()); reason != "" {
			return reason
		}
		entries.Close()
	}
	return ""
}
