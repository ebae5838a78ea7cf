package oracle

import (
	"math"
	"math/rand/v2"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
	"github.com/sumac/sumac/internal/wide"
)

// Types has each type that an aggregate can take.
var Types = []types.Type{
	types.Of(types.Boolean), types.Of(types.TinyInt), types.Of(types.SmallInt), types.Of(types.Integer), types.Of(types.BigInt),
	types.Of(types.HugeInt), types.Of(types.Float), types.Of(types.Double), types.DecimalOf(15, 2), types.DecimalOf(38, 9),
	types.Of(types.Varchar), types.Of(types.Blob), types.Of(types.UUID), types.Of(types.Date), types.Of(types.Time),
	types.Of(types.Timestamp), types.Of(types.TimestampNS), types.Of(types.Interval),
}

// Column returns n values of one of the kinds that break inexact or careless
// sums: cancellation, overflow, ties, subnormals, drift, outliers and runs of NULLs.
func Column(r *rand.Rand, t types.Type, n int) []vec.Value {
	next := func(int) vec.Value { return sample.Value(r, t) }
	switch kind := r.IntN(9); {
	case t.IsFloat() && kind > 0:
		next = floats(r, t, kind, n)
	case vec.PhysOf(t).IsInt() && t.Kind != types.Boolean && (kind > 1 || t.Kind >= types.Decimal):
		next = integers(r, t)
	}
	values, nulls := make([]vec.Value, n), r.IntN(4)
	for i := range values {
		if values[i] = next(i); nulls == 1 && r.IntN(6) == 0 || nulls == 2 && i > n/4 && i < 3*n/4 {
			values[i] = vec.NullOf(t)
		}
	}
	return values
}

func floats(r *rand.Rand, t types.Type, kind, n int) func(int) vec.Value {
	least, most := -1074, 1023
	if t.Kind == types.Float {
		least, most = -149, 127
	}
	anywhere := func() float64 { return math.Ldexp(2*r.Float64()-1, least+r.IntN(most-least+2)) }
	base, last := []int{0, 0, r.IntN(80) - 40, least + 20, most - 2, most / 2, least / 2}[r.IntN(7)], 0.0
	return func(i int) vec.Value {
		x := math.Ldexp(r.Float64(), base)
		switch kind {
		case 1:
			x = anywhere()
		case 2: // pairs that cancel, and little else
			if x = -last; i%2 == 0 || r.IntN(20) == 0 {
				x = math.Ldexp(r.NormFloat64(), r.IntN(100))
			}
		case 3: // ties
			x = math.Ldexp(float64(r.IntN(7)-3), []int{0, -1, 52, 53}[r.IntN(4)])
		case 4:
			x = math.Ldexp(r.Float64(), 200*i/n-100)
		case 5:
			if r.IntN(100) == 0 {
				x = anywhere()
			}
		case 6: // a small spread far from zero
			x = math.Ldexp(1+float64(r.IntN(9))*0x1p-52, base)
		}
		if t.Kind == types.Float {
			x = float64(float32(x))
		}
		last = x
		return vec.Value{Type: t, Float: x}
	}
}

func integers(r *rand.Rand, t types.Type) func(int) vec.Value {
	width := 8*vec.PhysOf(t).Size() - 1
	switch t.Kind {
	case types.Decimal:
		width = int(t.Precision) * 332 / 100
	case types.Date:
		width = 21
	case types.Time:
		width = 36
	}
	// The sizes around which a sum or a product changes method.
	width = min(width, []int{3, 25, 26, 31, 32, 50, 51, 52, 53, 54, 63, 64, 102, 103, 127, 127}[r.IntN(16)])
	extreme, signed := r.IntN(2) == 0, r.IntN(3) > 0 && t.Kind != types.Time
	return func(int) vec.Value {
		hi, lo := r.Uint64(), r.Uint64()
		if extreme {
			hi, lo = math.MaxUint64, math.MaxUint64-r.Uint64N(3)
		}
		x := wide.Int128{Lo: lo & (1<<width - 1), Hi: int64(hi & (1<<max(0, width-64) - 1))}
		if signed && r.IntN(2) == 0 {
			x = wide.From64(-1).Sub(x)
		}
		return vec.Value{Type: t, Int: x}
	}
}
