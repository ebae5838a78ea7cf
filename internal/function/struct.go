package function

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// The binder passes the named arguments of a function that TakesFields as one struct, after the others.

func (r *Registry) addStructs() {
	r.bound("struct_pack", "([fields STRUCT]) STRUCT", "a struct of the named arguments, as {name: x, ...} is", bindPack)
	r.bound("row", "([x ANY], ...) TUPLE", "a struct whose fields have no names, as (x, ...) is", func(s *site) (*expr.Expr, error) { return expr.Pack(nil, s.Offset, s.Args...) })
	r.bound("struct_extract,struct_extract_at", "(s STRUCT, field VARCHAR|BIGINT) ANY", "the field with that name, as s.field is, or at that place", bindStructExtract)
	r.bound("struct_insert", "(s STRUCT, fields STRUCT) STRUCT", "s with the named arguments as more fields", merging(false))
	r.bound("struct_update", "(s STRUCT, fields STRUCT) STRUCT", "s with the named arguments in place of its fields, or added", merging(true))
	r.bound("struct_concat", "(s STRUCT, ...) STRUCT", "a struct with the fields of all", merging(false))
	r.bound("struct_keys", "(s STRUCT) VARCHAR[]", "the names of the fields", bindStructKeys)
	r.bound("struct_values", "(s STRUCT) TUPLE", "the fields without their names", bindStructValues)
	r.bound("struct_position,struct_indexof", "(s TUPLE, x ANY) INTEGER", "the first place of x, or NULL", amongFields("list_position"))
	r.bound("struct_contains,struct_has", "(s TUPLE, x ANY) BOOLEAN", "whether some field is x", amongFields("list_contains"))
}

// TakesFields reports whether a function takes named arguments, as the fields of a last one.
func (r *Registry) TakesFields(name string) bool {
	e := r.Find(Scalar, name)
	return e != nil && e.Family == "struct" && (name == "struct_pack" || name == "struct_insert" || name == "struct_update")
}

func bindPack(s *site) (*expr.Expr, error) {
	if len(s.Args) == 0 {
		return expr.Pack(nil, s.Offset)
	}
	if s.Args[0].Type.Kind != types.Struct {
		return nil, nil
	}
	return s.Args[0], nil
}

func bindStructExtract(s *site) (*expr.Expr, error) {
	whole, selector := s.Args[0], s.Args[1]
	switch n := len(whole.Type.Fields()); {
	case whole.Type.Kind == types.Null:
		return whole, nil
	case whole.Type.Kind != types.Struct:
		return nil, nil
	case selector.IsText():
		return expr.FieldNamed(whole, selector.Value.Text, s.Offset)
	case selector.Op != expr.OpConst || !selector.Type.IsInteger() || selector.Value.Null:
		return nil, fault.New(fault.Type, "a field of a struct is chosen by a constant: its name or its place")
	case !selector.Value.Int.IsInt64() || selector.Value.Int.Sign() <= 0 || selector.Value.Int.Int64() > int64(n):
		return nil, fault.New(fault.Name, "there is no field %s: the struct has %d", selector.Value, n)
	}
	return expr.Field(whole, int(selector.Value.Int.Int64())-1, s.Offset)
}

// merging binds a struct with the fields of all the arguments. If replace is set, a later one takes the place of its namesake.
func merging(replace bool) binder {
	return func(s *site) (*expr.Expr, error) {
		var names []string
		var fields []*expr.Expr
		for _, a := range s.Args {
			if a.Type.Kind != types.Struct {
				return nil, nil
			}
			members, err := expr.Fields(a, s.Offset)
			if err != nil {
				return nil, err
			}
			for k, f := range a.Type.Fields() {
				if at := s.Args[0].Type.FieldIndex(f.Name); replace && at >= 0 && at < len(fields) {
					names[at], fields[at] = f.Name, members[k]
				} else {
					names, fields = append(names, f.Name), append(fields, members[k])
				}
			}
		}
		if !slices.ContainsFunc(names, func(name string) bool { return name != "" }) {
			names = nil
		}
		return expr.Pack(names, s.Offset, fields...)
	}
}

func bindStructKeys(s *site) (*expr.Expr, error) {
	t := s.Args[0].Type
	if t.Kind != types.Struct || t.IsTuple() {
		return nil, nil
	}
	names := vec.Value{Type: types.ListOf(varchar)}
	for _, f := range t.Fields() {
		names.List = append(names.List, vec.TextOf(f.Name))
	}
	f := &formula{s: s}
	return f.result(f.of("case", f.of("is not null", s.Args[0]), expr.Const(names)))
}

func bindStructValues(s *site) (*expr.Expr, error) {
	if s.Args[0].Type.Kind != types.Struct {
		return nil, nil
	}
	var members []types.Type
	for _, f := range s.Args[0].Type.Fields() {
		members = append(members, f.Type)
	}
	return expr.Cast(s.Args[0], types.TupleOf(members...), s.Offset)
}

// amongFields binds the named search of a list, over the fields of a tuple.
func amongFields(search string) binder {
	return func(s *site) (*expr.Expr, error) {
		if !s.Args[0].Type.IsTuple() {
			return nil, nil
		}
		fields, err := expr.Fields(s.Args[0], s.Offset)
		f := &formula{s: s, err: err}
		return f.result(f.of("case", f.of("is not null", s.Args[0]), f.of(search, f.of("list_value", fields...), s.Args[1])))
	}
}
