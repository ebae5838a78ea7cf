// Package sample makes seeded, awkward values and vectors for tests, and orders
// them by a plain definition that tests can hold the engine against.
package sample

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// Types has a type of every layout.
var Types = []types.Type{
	types.Of(types.Boolean), types.Of(types.TinyInt), types.Of(types.SmallInt), types.Of(types.Integer), types.Of(types.BigInt),
	types.Of(types.HugeInt), types.Of(types.Float), types.Of(types.Double), types.Of(types.Varchar), types.Of(types.Blob),
	types.Of(types.Interval), types.ListOf(types.Of(types.Varchar)), types.ListOf(types.Of(types.Double)), types.Of(types.Null),
}

// Nested has each nested type inside each other.
var Nested = func() []types.Type {
	text, small := types.Of(types.Varchar), types.Of(types.SmallInt)
	point := types.StructOf([]types.Field{{Name: "x", Type: types.Of(types.Double)}, {Name: "the name", Type: text}})
	counts := types.MapOf(text, small)
	return []types.Type{
		point, counts, types.StructOf(nil), types.TupleOf(small, types.Of(types.Interval), types.Of(types.Null)),
		types.ListOf(types.ListOf(small)), types.ListOf(point), types.ListOf(counts), types.MapOf(point, types.ListOf(text)),
		types.StructOf([]types.Field{{Name: "tags", Type: types.ListOf(text)}, {Name: "at", Type: point}, {Name: "counts", Type: counts}}),
	}
}()

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// integer returns a value of the given width, often small or extreme.
func integer(r *rand.Rand, width int) int64 {
	hi := int64(math.MaxInt64) >> (64 - width)
	return pick(r, hi, ^hi, r.Int64N(7)-3, r.Int64N(7)-3, int64(r.Uint64())>>(64-width+r.IntN(width)))
}

// Value returns a value of type t that is not NULL, unless t is the NULL type.
func Value(r *rand.Rand, t types.Type) vec.Value {
	x := vec.Value{Type: t, Null: t.Kind == types.Null}
	switch p := vec.PhysOf(t); {
	case x.Null:
	case t.Kind == types.Boolean:
		x.Int = wide.From64(r.Int64N(2))
	case p == vec.I128:
		x.Int = pick(r, wide.From64(integer(r, 64)), wide.Int128{Lo: uint64(integer(r, 64)), Hi: integer(r, 64)})
	case p.IsInt():
		x.Int = wide.From64(integer(r, 8*p.Size()))
	case t.IsFloat():
		x.Float = pick(r, 0, math.Copysign(0, -1), math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), 5e-324, -5e-324,
			r.NormFloat64(), r.NormFloat64(), float64(r.IntN(5)), math.Float64frombits(r.Uint64()))
		if p == vec.F32 {
			x.Float = float64(float32(x.Float))
		}
	case t.IsBytes():
		for range r.IntN(5) {
			x.Text += pick(r, "\x00", "\x01", "\xff", "a", "b", "warehouse-", strings.Repeat("z", r.IntN(20)))
		}
	case t.Kind == types.Interval:
		small := vec.Period{Months: r.Int32N(2), Days: 30*r.Int32N(2) - r.Int32N(2), Micros: r.Int64N(2) * vec.MicrosPerDay}
		x.Period = pick(r, small, vec.Period{Months: int32(integer(r, 32)), Days: int32(integer(r, 32)), Micros: integer(r, 64)})
	case t.Kind == types.Struct:
		for _, f := range t.Fields() {
			x.List = append(x.List, Values(r, f.Type, 1, true)...)
		}
	case t.Kind == types.Map:
		for range r.IntN(4) {
			key := Value(r, t.KeyType())
			if !slices.ContainsFunc(x.List, func(entry vec.Value) bool { return entry.List[0].Compare(key) == 0 }) {
				x.List = append(x.List, vec.Value{Type: t.ElemType(), List: []vec.Value{key, Values(r, t.ValueType(), 1, true)[0]}})
			}
		}
	default:
		x.List = Values(r, t.ElemType(), r.IntN(4), true)
	}
	return x
}

// Values returns n values of type t, drawn from a set of random size.
func Values(r *rand.Rand, t types.Type, n int, nulls bool) []vec.Value {
	set := make([]vec.Value, 1+r.IntN(pick(r, 3, 20, n+1)))
	for i := range set {
		set[i] = Value(r, t)
	}
	values := make([]vec.Value, n)
	for i := range values {
		if values[i] = pick(r, set...); nulls && r.IntN(8) == 0 {
			values[i] = vec.NullOf(t)
		}
	}
	return values
}

// Domain returns some of what is true of the values.
func Domain(r *rand.Rand, t types.Type, values []vec.Value) (d flow.Domain) {
	valid := slices.DeleteFunc(slices.Clone(values), func(x vec.Value) bool { return x.Null })
	d.NoNulls = len(valid) == len(values) && r.IntN(4) > 0
	if r.IntN(3) > 0 {
		d.Bounds = vec.FromValues(t, valid).Bounds
	}
	if len(valid) > 0 && !t.IsFloat() && t.Kind < types.Interval && r.IntN(3) == 0 {
		slices.SortFunc(valid, Compare)
		valid = slices.CompactFunc(valid, Same)
		d.Dict = &vec.Dict{Values: vec.FromValues(t, valid), Sorted: true}
	}
	return d
}

// Vector returns the values in a random form and width that d allows.
func Vector(r *rand.Rand, t types.Type, values []vec.Value, d flow.Domain) *vec.Vector {
	v := vec.FromValues(t, values)
	if v.Bounds.Known {
		narrowest := vec.Narrowest(v.Bounds.Min, v.Bounds.Max)
		v = new(vec.Buffer).Convert(v, pick(r, narrowest, vec.PhysOf(t)))
	}
	for k, child := range v.Children() {
		elems := make([]vec.Value, child.Len)
		for i := range elems {
			elems[i] = child.Value(i)
		}
		v.Children()[k] = Vector(r, child.Type, elems, flow.Domain{})
	}
	codes := make([]int32, len(values))
	switch {
	case d.Dict != nil:
		for i, x := range values {
			for !x.Null && !Same(d.Dict.Values.Value(int(codes[i])), x) {
				codes[i]++
			}
		}
	case len(values) > 0 && !slices.ContainsFunc(values, func(x vec.Value) bool { return !Same(x, values[0]) }):
		return vec.Constant(values[0], len(values))
	case len(values) > 0 && r.IntN(3) == 0:
		d.Dict = &vec.Dict{Values: v}
		for i := range codes {
			codes[i] = int32(i)
		}
	default:
		return v
	}
	coded := vec.Flat(t, vec.I32, codes)
	coded = *new(vec.Buffer).Convert(&coded, pick(r, vec.I32, vec.Narrowest(0, int64(d.Dict.Values.Len))))
	coded.Dict, coded.Valid, coded.Bounds = d.Dict, v.Valid, vec.Bounds{}
	return &coded
}

// Compare orders values as keys, and those equal as keys by sign of zero, or by
// months and days.
func Compare(x, y vec.Value) int {
	sign := func(f float64) float64 {
		if f != 0 {
			return 0
		}
		return math.Copysign(1, f)
	}
	if x.Type.IsNested() && !x.Null && !y.Null {
		return slices.CompareFunc(x.List, y.List, Compare)
	}
	return cmp.Or(x.Compare(y), cmp.Compare(sign(x.Float), sign(y.Float)),
		cmp.Compare(x.Period.Months, y.Period.Months), cmp.Compare(x.Period.Days, y.Period.Days))
}

// Same reports whether nothing but a NaN's payload tells two values apart.
func Same(x, y vec.Value) bool { return Compare(x, y) == 0 }

// Order compares two values for one column of an ORDER BY.
func Order(x, y vec.Value, desc, nullsFirst bool) int {
	if x.Null != y.Null {
		desc = nullsFirst
	}
	if desc {
		return y.Compare(x)
	}
	return x.Compare(y)
}
