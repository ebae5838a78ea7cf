package oracle

import (
	"math"
	"math/rand/v2"

	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
	"github.com/sumac/sumac/internal/wide"
)

// Types has each type that an aggregate can take.
var Types = []vec.Type{
	vec.Of(vec.Boolean), vec.Of(vec.TinyInt), vec.Of(vec.SmallInt), vec.Of(vec.Integer), vec.Of(vec.BigInt),
	vec.Of(vec.HugeInt), vec.Of(vec.Float), vec.Of(vec.Double), vec.DecimalOf(15, 2), vec.DecimalOf(38, 9),
	vec.Of(vec.Varchar), vec.Of(vec.Blob), vec.Of(vec.UUID), vec.Of(vec.Date), vec.Of(vec.Time),
	vec.Of(vec.Timestamp), vec.Of(vec.TimestampNS), vec.Of(vec.Interval),
}

// Column returns n values of one of the kinds that break inexact or careless
// sums: cancellation, overflow, ties, subnormals, drift, outliers and runs of NULLs.
func Column(r *rand.Rand, t vec.Type, n int) []vec.Value {
	next := func(int) vec.Value { return sample.Value(r, t) }
	switch kind := r.IntN(9); {
	case t.IsFloat() && kind > 0:
		next = floats(r, t, kind, n)
	case t.Phys().IsInt() && t.Kind != vec.Boolean && (kind > 1 || t.Kind >= vec.Decimal):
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

func floats(r *rand.Rand, t vec.Type, kind, n int) func(int) vec.Value {
	least, most := -1074, 1023
	if t.Kind == vec.Float {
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
		if t.Kind == vec.Float {
			x = float64(float32(x))
		}
		last = x
		return vec.Value{Type: t, Float: x}
	}
}

func integers(r *rand.Rand, t vec.Type) func(int) vec.Value {
	width := 8*t.Phys().Size() - 1
	switch t.Kind {
	case vec.Decimal:
		width = int(t.Precision) * 332 / 100
	case vec.Date:
		width = 21
	case vec.Time:
		width = 36
	}
	// The sizes around which a sum or a product changes method.
	width = min(width, []int{3, 25, 26, 31, 32, 50, 51, 52, 53, 54, 63, 64, 102, 103, 127, 127}[r.IntN(16)])
	extreme, signed := r.IntN(2) == 0, r.IntN(3) > 0 && t.Kind != vec.Time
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
