package vec

import (
	"math"

	"github.com/sumac/sumac/internal/simd"
)

// Measure returns the tight bounds of the integers or codes in the valid rows of
// v, which is not constant and whose values fit 64 bits. They are unknown if
// there are none. It overwrites b only if v has NULLs or is 128 bits wide.
func (b *Buffer) Measure(v *Vector) Bounds {
	lo, hi := int64(math.MaxInt64), int64(math.MinInt64)
	switch {
	case v.Valid != nil || v.Phys >= I64:
		for at := 0; at < v.Len; at += BatchRows {
			part := v.Slice(at, min(v.Len, at+BatchRows))
			part.Dict = nil
			least, most := simd.MinMax(Data[int64](b.Convert(&part, I64)), part.Valid)
			lo, hi = min(lo, least), max(hi, most)
		}
	case v.Phys == I8:
		lo, hi = simd.Extremes(Data[int8](v))
	case v.Phys == I16:
		lo, hi = simd.Extremes(Data[int16](v))
	default:
		lo, hi = simd.Extremes(Data[int32](v))
	}
	return Bounds{Known: lo <= hi, Min: lo, Max: hi}
}
