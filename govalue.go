package sumac

import (
	"database/sql/driver"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// A Go type gives a SQL type but for what only its values can tell: the scale of a
// decimal, the unit of a time, and all about an interface or a driver.Valuer. So each
// value is converted by itself, and then refined to the type that all of them meet in.

var (
	valuerType = reflect.TypeFor[driver.Valuer]()
	rawJSON    = reflect.TypeFor[json.RawMessage]()
)

func isValuer(t reflect.Type) bool {
	return !isNullable(t) && t.Kind() != reflect.Pointer && t.Kind() != reflect.Interface && reflect.PointerTo(t).Implements(valuerType)
}

// baseType returns the least SQL type of the values of a Go type, which lies inside the others given.
func baseType(t reflect.Type, inside ...reflect.Type) (types.Type, error) {
	if slices.Contains(inside, t) || len(inside) >= types.MaxDepth {
		return types.Type{}, fault.New(fault.Type, "no SQL type holds a %s, which nests without end", t)
	}
	inside = append(inside, t)
	switch kind, isScalar := scalarKind(t); {
	case isValuer(t) || t.Kind() == reflect.Interface:
		return types.Of(types.Null), nil
	case isNullable(t):
		return baseType(t.Field(0).Type, inside...)
	case kind == types.Decimal:
		return types.DecimalOf(wide.MaxDigits, 0), nil
	case isScalar:
		return types.Of(kind), nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		return baseType(t.Elem(), inside...)
	case reflect.Slice, reflect.Array:
		elem, err := baseType(t.Elem(), inside...)
		return types.ListOf(elem), err
	case reflect.Map:
		key, err := baseType(t.Key(), inside...)
		if err != nil {
			return key, err
		}
		value, err := baseType(t.Elem(), append(inside, nil)...) // the entry is one level more
		return types.MapOf(key, value), err
	case reflect.Struct:
		var fields []types.Field
		for _, f := range structFields(t) {
			typ, err := baseType(f.Type, inside...)
			if err != nil {
				return typ, err
			}
			fields = append(fields, types.Field{Name: f.Name, Type: typ})
		}
		if name, repeated := types.RepeatedName(fields); repeated {
			return types.Type{}, fault.New(fault.Name, "two fields of %s are named %q", t, name)
		}
		if fields != nil {
			return types.StructOf(fields), nil
		}
	}
	return types.Type{}, fault.New(fault.Type, "no SQL type holds a %s", t)
}

// isOpen reports whether the values of a base type may need a finer one.
func isOpen(t types.Type) bool {
	return t.Holds(func(t types.Type) bool {
		return t.Kind == types.Null || t.Kind == types.Decimal || t.Kind == types.Timestamp
	})
}

// A converter makes SQL values of Go's. It remembers what it has learnt of their types.
type converter struct {
	shapes map[reflect.Type]*shape
	depth  int
}

type shape struct {
	base   types.Type
	kind   types.Kind // if scalar
	scalar bool
	valuer bool
	fields []reflect.StructField
}

func (c *converter) shapeOf(t reflect.Type) (s *shape, err error) {
	if s = c.shapes[t]; s != nil {
		return s, nil
	}
	s = &shape{valuer: isValuer(t)}
	if s.base, err = baseType(t); err != nil {
		return nil, err
	}
	if s.kind, s.scalar = scalarKind(t); t.Kind() == reflect.Struct {
		s.fields = structFields(t)
	}
	if c.shapes == nil {
		c.shapes = map[reflect.Type]*shape{}
	}
	c.shapes[t] = s
	return s, nil
}

// convert returns a value whose members have the types that its own says.
func (c *converter) convert(x reflect.Value) (vec.Value, error) {
	if !x.IsValid() {
		return vec.NullOf(types.Type{}), nil
	}
	s, err := c.shapeOf(x.Type())
	if c.depth++; c.depth > 2*types.MaxDepth {
		err = fault.New(fault.Value, "a %s nests too deeply, or holds itself", x.Type())
	}
	defer func() { c.depth-- }()
	switch kind := x.Kind(); {
	case err != nil:
		return vec.Value{}, err
	case s.valuer:
		return c.ask(x)
	case (kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Slice || kind == reflect.Map) && x.IsNil(),
		isNullable(x.Type()) && !x.Field(1).Bool():
		return vec.NullOf(s.base), nil
	case kind == reflect.Pointer || kind == reflect.Interface:
		return c.convert(x.Elem())
	case isNullable(x.Type()):
		return c.convert(x.Field(0))
	case s.scalar:
		return scalarValue(x, s.base)
	case kind == reflect.Struct:
		return c.convertStruct(x, s)
	case kind == reflect.Map:
		return c.convertMap(x, s.base)
	}
	elements := make([]vec.Value, x.Len())
	for i := range elements {
		if elements[i], err = c.convert(x.Index(i)); err != nil {
			return vec.Value{}, err
		}
	}
	t, err := unify(s.base.ElemType(), elements)
	return nestedValue(types.ListOf(t), elements, err)
}

func nestedValue(t types.Type, members []vec.Value, err error) (vec.Value, error) {
	if err == nil && t.Depth() > types.MaxDepth {
		err = fault.New(fault.Value, "a value nests over %d deep", types.MaxDepth)
	}
	return vec.Value{Type: t, List: members, FromGo: t.Holds(isInstant)}, err
}

// ask returns a Valuer's value.
func (c *converter) ask(x reflect.Value) (vec.Value, error) {
	p := reflect.New(x.Type()) // its method may need a pointer
	p.Elem().Set(x)
	value, err := p.Interface().(driver.Valuer).Value()
	if err != nil {
		return vec.Value{}, err
	}
	return c.convert(reflect.ValueOf(value))
}

func (c *converter) convertStruct(x reflect.Value, s *shape) (v vec.Value, err error) {
	fields, t := make([]vec.Value, len(s.fields)), s.base
	for k, f := range s.fields {
		if fields[k], err = c.convert(x.FieldByIndex(f.Index)); err != nil {
			return v, err
		}
		if fields[k].Type != s.base.Fields()[k].Type {
			t = types.Type{}
		}
	}
	if t != s.base {
		t = s.base.WithChildren(func(k int, _ types.Type) types.Type { return fields[k].Type })
	}
	return nestedValue(t, fields, nil)
}

// convertMap puts the entries in the order of their keys, since Go's have none.
func (c *converter) convertMap(x reflect.Value, base types.Type) (v vec.Value, err error) {
	var sides [2][]vec.Value
	for entry := x.MapRange(); entry.Next(); {
		for k, member := range [...]reflect.Value{entry.Key(), entry.Value()} {
			if v, err = c.convert(member); err != nil {
				return v, err
			}
			sides[k] = append(sides[k], v)
		}
	}
	keyType, err := unify(base.KeyType(), sides[0])
	if err != nil {
		return v, err
	}
	valueType, err := unify(base.ValueType(), sides[1])
	t, entries := types.MapOf(keyType, valueType), make([]vec.Value, len(sides[0]))
	if err != nil {
		return v, err
	}
	for i := range entries {
		entries[i] = vec.Value{Type: t.ElemType(), List: []vec.Value{sides[0][i], sides[1][i]}}
	}
	seq.SortFunc(entries, vec.Value.Compare)
	for i, entry := range entries {
		if key := entry.List[0]; key.Null || i > 0 && key.Compare(entries[i-1].List[0]) == 0 {
			return v, fault.New(fault.Value, "the keys of a map must be distinct and not NULL, but one is %s", key)
		}
	}
	return nestedValue(t, entries, nil)
}

// A meeting finds the type that some values can all be refined to.
type meeting struct {
	typ types.Type
	far bool // some time is out of the range of a TIMESTAMP_NS
}

func (m *meeting) add(v vec.Value) error {
	t, ok := meet(m.typ, v.Type)
	if !ok {
		return fault.New(fault.Type, "one value is a %s and another a %s", m.typ, v.Type)
	}
	m.typ, m.far = t, m.far || isFar(v)
	return nil
}

// result is the type, and whether it lacks the nanoseconds that some value has.
func (m *meeting) result() (t types.Type, cuts bool) {
	if !m.far {
		return m.typ, false
	}
	t = m.typ.WithLeaves(func(t types.Type) types.Type {
		if t.Kind == types.TimestampNS {
			return types.Of(types.Timestamp)
		}
		return t
	})
	return t, t != m.typ
}

func isFar(v vec.Value) bool {
	return v.Type.Kind == types.Timestamp && !wide.Mul64(v.Int.Int64(), 1000).IsInt64() || slices.ContainsFunc(v.List, isFar)
}

func meet(a, b types.Type) (t types.Type, ok bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a == b || a.Kind == types.Null, a.IsInteger() && b.IsInteger(), a.IsFloat() && b.IsFloat(),
		a.Kind == types.Timestamp && b.Kind == types.TimestampNS:
		return b, true
	case b.Kind == types.Decimal && (a.Kind == b.Kind || a.IsInteger()):
		return types.DecimalOf(wide.MaxDigits, int(max(a.Scale, b.Scale))), true
	case a.Kind != b.Kind || !a.IsNested() || !slices.EqualFunc(a.Children(), b.Children(), func(f, g types.Field) bool { return f.Name == g.Name }):
		return a, false
	}
	ok = true
	t = a.WithChildren(func(k int, child types.Type) types.Type {
		met, fits := meet(child, b.Children()[k].Type)
		ok = ok && fits
		return met
	})
	return t, ok
}

// unify refines values, in place, to the type in which they meet each other and base.
func unify(base types.Type, values []vec.Value) (_ types.Type, err error) {
	m := meeting{typ: base}
	for i := 0; err == nil && i < len(values); i++ {
		err = m.add(values[i])
	}
	t, cuts := m.result()
	for i := 0; err == nil && i < len(values); i++ {
		values[i], err = refine(values[i], t, cuts)
	}
	return t, err
}

// refine gives a value the type t, which is as fine as its own or finer. If cuts
// is set, a time may lose its nanoseconds.
func refine(v vec.Value, t types.Type, cuts bool) (_ vec.Value, err error) {
	met, ok := meet(v.Type, t)
	switch {
	case v.Type == t:
		return v, nil
	case v.Null:
		return vec.NullOf(t), nil
	case ok && t.IsNested():
		for k := 0; err == nil && k < len(v.List); k++ {
			v.List[k], err = refine(v.List[k], t.Children()[k%len(t.Children())].Type, cuts)
		}
		return vec.Value{Type: t, List: v.List, FromGo: v.FromGo}, err
	case cuts && v.Type.Kind == types.TimestampNS && t.Kind == types.Timestamp:
		return vec.Value{Type: t, Int: wide.From64(timeOf(v).UnixMicro()), FromGo: true}, nil
	case !ok || t.Kind == types.Null:
		return v, fault.New(fault.Value, "%.60s is not a %s, the type that the values gave when they were registered", v, t)
	case met != t:
		return v, fault.New(fault.Value, "%s is finer than %s, the type that the values gave when they were registered", v, t)
	}
	digits := int(t.Scale) - int(v.Type.Scale)
	if t.Kind == types.TimestampNS {
		digits = 3
	}
	n, ok := v.Int.MulCheck(wide.Pow10[digits])
	if !ok || t.Kind == types.Decimal && !n.FitsDigits(wide.MaxDigits) || t.Kind == types.TimestampNS && !n.IsInt64() {
		return v, fault.New(fault.Value, "%s does not fit %s, which other values of the column need", v, t)
	}
	return vec.Value{Type: t, Int: n, Float: v.Float, FromGo: v.FromGo}, nil
}

func timeOf(v vec.Value) time.Time { return time.Unix(0, v.Int.Int64()) }
