package sumac

import (
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// nestedGoValue is goValue for a list, a struct or a map.
func nestedGoValue(v *vec.Vector, i int) any {
	if v.Type.Kind == types.Map {
		entries, lo, hi := v.List(i)
		m := make(map[any]any, hi-lo)
		for ; lo < hi; lo++ {
			pair, row := entries.Struct(lo)
			m[goKey(pair[0], row)] = goValue(pair[1], row)
		}
		return m
	}
	members := make([]any, 0, memberCount(v, i))
	for member, row := range eachMember(v, i) {
		members = append(members, goValue(member, row))
	}
	if v.Type.Kind == types.List || v.Type.IsTuple() {
		return members
	}
	m := make(map[string]any, len(members))
	for k, f := range v.Type.Fields() {
		m[f.Name] = members[k]
	}
	return m
}

// goKey is goValue, but gives text where that would not compare by its contents.
func goKey(v *vec.Vector, i int) any {
	if kind := v.Type.Kind; kind == types.Blob || kind == types.HugeInt || v.Type.IsNested() {
		return textAt(v, i)
	}
	return goValue(v, i)
}

func memberCount(v *vec.Vector, i int) int {
	_, lo, hi := v.List(i)
	return (hi - lo) * len(v.Type.Children())
}

// eachMember yields the vector and the row of each element of a list, or field of a struct.
func eachMember(v *vec.Vector, i int) iter.Seq2[*vec.Vector, int] {
	return func(yield func(*vec.Vector, int) bool) {
		flat, _ := v.Resolve(i)
		for _, row, end := v.List(i); row < end; row++ {
			for _, child := range flat.Children() {
				if !yield(child, row) {
					return
				}
			}
		}
	}
}

// scanNested is scanKind for a list, a struct or a map.
func scanNested(to reflect.Value, v *vec.Vector, i int) error {
	named := v.Type.Kind == types.Struct && !v.Type.IsTuple()
	var destination func(k int) (any, error)
	switch kind, n := to.Kind(), memberCount(v, i); {
	case kind == reflect.Map && (v.Type.Kind == types.Map || named && to.Type().Key().Kind() == reflect.String):
		return scanMap(to, v, i)
	case kind == reflect.Array && !named && to.Len() != n:
		return errLoss
	case (kind == reflect.Slice || kind == reflect.Array) && !named:
		if kind == reflect.Slice {
			to.Set(reflect.MakeSlice(to.Type(), n, n))
		}
		destination = func(k int) (any, error) { return to.Index(k).Addr().Interface(), nil }
	case kind == reflect.Struct && v.Type.Kind == types.Struct:
		fields := structFields(to.Type())
		destination = func(k int) (any, error) {
			if name := v.Type.Fields()[k].Name; named {
				if k = slices.IndexFunc(fields, func(f reflect.StructField) bool { return strings.EqualFold(f.Name, name) }); k < 0 {
					return nil, fault.New(fault.Type, "%s has no field %q; tag one `sumac:%[2]q`", to.Type(), name)
				}
			} else if n != len(fields) {
				return nil, errMismatch
			}
			return to.FieldByIndex(fields[k].Index).Addr().Interface(), nil
		}
	default:
		return errMismatch
	}
	k := 0
	for member, row := range eachMember(v, i) {
		dest, err := destination(k)
		if err == nil {
			err = scanValue(dest, member, row)
		}
		if k++; err != nil {
			return err
		}
	}
	return nil
}

func scanMap(to reflect.Value, v *vec.Vector, i int) error {
	m, n := reflect.MakeMap(to.Type()), 0
	for member, row := range eachMember(v, i) {
		key, value := reflect.New(to.Type().Key()), reflect.New(to.Type().Elem())
		if v.Type.Kind == types.Struct {
			key.Elem().SetString(v.Type.Fields()[n].Name)
		} else {
			pair, at := member.Struct(row)
			if dest, ok := key.Interface().(*any); ok {
				*dest = goKey(pair[0], at)
			} else if err := scanValue(key.Interface(), pair[0], at); err != nil {
				return err
			}
			member, row = pair[1], at
		}
		if err := scanValue(value.Interface(), member, row); err != nil {
			return err
		}
		if !key.Elem().Comparable() {
			return errMismatch
		}
		if m.SetMapIndex(key.Elem(), value.Elem()); m.Len() == n {
			return errLoss // two keys became one
		}
		n++
	}
	to.Set(m)
	return nil
}
