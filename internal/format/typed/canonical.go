package typed

import (
	"math"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// Stored returns the type that t is written as: files have no 128-bit integer.
func Stored(t types.Type) types.Type {
	if t.Kind == types.HugeInt {
		return types.DecimalOf(wide.MaxDigits, 0)
	}
	if t.IsEnum() {
		return types.Of(types.Varchar)
	}
	return t
}

// Canonical returns a copy of the flat vector v in layout p, with one bit pattern
// for every NaN and zeros under every NULL, so that equal values give equal bytes.
// It is an error if a HUGEINT does not fit its Stored type.
func Canonical(buf *vec.Buffer, v *vec.Vector, p vec.Phys) (*vec.Vector, error) {
	out := buf.Reset(v.Type, p, v.Len)
	out.Valid, out.Heap, out.Child = v.Valid, v.Heap, v.Child
	copy(out.Data, buf.Inner().Convert(v, p).Data)
	if size := p.Size(); v.Valid != nil {
		for i := range v.Len {
			if !v.Valid.Has(i) {
				clear(out.Data[i*size:][:size])
			}
		}
	}
	switch v.Type.Kind {
	case types.Float:
		replaceNaN(vec.Data[float32](out), math.Float32frombits(0x7fc0<<16))
	case types.Double:
		replaceNaN(vec.Data[float64](out), vec.NaN)
	case types.HugeInt:
		for _, x := range vec.Data[wide.Int128](out) {
			if !x.FitsDigits(wide.MaxDigits) {
				return nil, fault.New(fault.Value, "%s does not fit DECIMAL(38,0), which is how a HUGEINT is written; cast it to VARCHAR or DOUBLE", x)
			}
		}
	}
	return out, nil
}

func replaceNaN[T float32 | float64](values []T, nan T) {
	for i, x := range values {
		if x != x {
			values[i] = nan
		}
	}
}
