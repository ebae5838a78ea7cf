package typed

import (
	"math/big"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// Widener brings the vectors of one file's column to the type of the Union.
// A result is valid until the next call. The zero Widener is ready.
type Widener struct {
	buf      vec.Buffer
	v        vec.Vector
	parts    []Widener
	children []*vec.Vector
}

// Nulls returns n NULLs of type t.
func (w *Widener) Nulls(t types.Type, n int) *vec.Vector {
	v := w.buf.Reset(t, vec.PhysOf(t), 1)
	clear(v.Data)
	w.buf.SetNull(0)
	v.Const, v.Len = true, n
	return v
}

// Widen returns v as type t. No value changes, but for a decimal that meets
// floats, which is rounded to the nearest.
func (w *Widener) Widen(v *vec.Vector, t types.Type) (*vec.Vector, error) {
	from := v.Type
	switch {
	case from == t:
		return v, nil
	case from.Kind == types.Null || v.Const && v.IsNull(0):
		return w.Nulls(t, v.Len), nil
	case t.IsNested():
		return w.nested(v, t)
	case from.Kind == types.Float && t.Kind == types.Double:
		w.v = *w.buf.Convert(v, vec.F64)
	case from.IsBytes(), from.IsInteger() && t.IsInteger():
		w.v = *w.buf.Flatten(v)
	default:
		return w.byRow(v, t)
	}
	w.v.Type = t
	return &w.v, nil
}

func (w *Widener) byRow(v *vec.Vector, t types.Type) (*vec.Vector, error) {
	out, factor := w.buf.Reset(t, vec.PhysOf(t), v.Len), wide.From64(1)
	clear(out.Data)
	if t.Kind == types.Decimal {
		factor = wide.Pow10[t.Scale-v.Type.Scale]
	} else if t.IsTemporal() {
		factor = wide.From64(calendar.TicksPerDay[t.Kind] / calendar.TicksPerDay[v.Type.Kind])
	}
	for i := range v.Len {
		fits := true
		switch {
		case v.IsNull(i):
			w.buf.SetNull(i)
		case t.IsBytes():
			w.buf.SetTail(i, vec.AppendText(out.Heap, v, i))
		case t.Kind == types.Double:
			x := v.Int128(i)
			vec.Data[float64](out)[i] = wide.Quotient(x, factor, -int(v.Type.Scale))
			fits = !v.Type.IsInteger() || isDouble(x)
		default:
			x, ok := v.Int128(i).MulCheck(factor)
			w.buf.SetInt(i, x)
			fits = ok && (t.IsTemporal() && x.IsInt64() || t.Kind == types.Decimal && x.FitsDigits(int(t.Precision)))
		}
		if !fits {
			return nil, fault.New(fault.Value, "%s does not fit %s, the type that other files need; read the files apart, cast, and use UNION ALL", v.Value(i), t)
		}
	}
	return out, nil
}

// isDouble reports whether a double holds x exactly.
func isDouble(x wide.Int128) bool {
	const alwaysDigits = 15
	if x.FitsDigits(alwaysDigits) {
		return true
	}
	_, accuracy := x.Big().Float64()
	return accuracy == big.Exact
}
