package vec

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/wide"
)

// Value is one scalar, held in the field that suits its type. It owns its data.
type Value struct {
	Type   types.Type
	Null   bool
	FromGo bool        // it is or holds a time.Time, or is a slice of bytes; see expr.Adopt
	Int    wide.Int128 // every type with an integer layout
	Float  float64     // FLOAT and DOUBLE
	Text   string      // VARCHAR and BLOB
	Period Period
	List   []Value // the elements of a LIST, the entries of a MAP or the fields of a STRUCT
}

// NullOf returns the NULL of type t.
func NullOf(t types.Type) Value { return Value{Type: t, Null: true} }

// IntOf returns the value of the integer-like type t that is stored as x.
func IntOf(t types.Type, x int64) Value { return Value{Type: t, Int: wide.From64(x)} }

// BoolOf returns a BOOLEAN.
func BoolOf(b bool) Value {
	if b {
		return IntOf(types.Of(types.Boolean), 1)
	}
	return IntOf(types.Of(types.Boolean), 0)
}

// DoubleOf returns a DOUBLE.
func DoubleOf(x float64) Value { return Value{Type: types.Of(types.Double), Float: x} }

// TextOf returns a VARCHAR.
func TextOf(s string) Value { return Value{Type: types.Of(types.Varchar), Text: s} }

// NaN is the one bit pattern in which a NaN is output.
var NaN = math.Float64frombits(0x7ff8 << 48)

// Value copies row i out of v.
func (v *Vector) Value(i int) Value {
	x := Value{Type: v.Type}
	switch {
	case v.IsNull(i):
		x.Null = true
	case v.Type.IsFloat():
		x.Float = v.Float64(i)
	case v.Type.IsBytes():
		x.Text = string(v.Bytes(i))
	case v.Type.Kind == types.Interval:
		x.Period = v.Period(i)
	case v.Type.Kind == types.Struct:
		fields, row := v.Struct(i)
		for _, f := range fields {
			x.List = append(x.List, f.Value(row))
		}
	case v.Type.IsNested():
		child, lo, hi := v.List(i)
		for ; lo < hi; lo++ {
			x.List = append(x.List, child.Value(lo))
		}
	default:
		x.Int = v.Int128(i)
	}
	return x
}

// Constant returns a new constant vector of n rows.
func Constant(x Value, n int) *Vector {
	v := FromValues(x.Type, []Value{x})
	v.Const, v.Len = true, n
	return v
}

// FromValues returns a new flat vector of type t.
func FromValues(t types.Type, values []Value) *Vector { return new(Buffer).Values(t, values) }

// Compare orders two values of one type as keys: NULL last, NaN above every
// number, -0 equal to +0, intervals by length.
func (x Value) Compare(y Value) int {
	switch {
	case x.Null || y.Null:
		return cmp.Compare(BoolOf(x.Null).Int.Lo, BoolOf(y.Null).Int.Lo)
	case x.Type.IsFloat():
		// cmp.Compare puts NaN lowest; mirroring the line puts it highest.
		return cmp.Compare(-y.Float, -x.Float)
	case x.Type.IsBytes():
		return strings.Compare(x.Text, y.Text)
	case x.Type.Kind == types.Interval:
		return x.Period.Length().Cmp(y.Period.Length())
	case x.Type.IsNested():
		return slices.CompareFunc(x.List, y.List, Value.Compare)
	}
	return x.Int.Cmp(y.Int)
}

// String returns the value's text form.
func (x Value) String() string { return string(AppendText(nil, Constant(x, 1), 0)) }
