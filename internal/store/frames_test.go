package store

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func TestFramesAtTheEdgesOfEachWidth(t *testing.T) {
	r, s := rand.New(rand.NewPCG(1, 2)), new(frameScratch)
	for width := range 34 {
		span := int64(1)<<width - 1
		for _, base := range []int64{0, 1, -1, -span, 1000, math.MaxInt32 - span, math.MaxInt32 - span + 1, math.MinInt64, math.MaxInt64 - span} {
			values := make([]int64, frameRows+77)
			for i := range values {
				values[i] = base + [...]int64{0, span, r.Int64N(span + 1)}[i%3]
			}
			v := vec.Flat(types.Of(types.BigInt), vec.I64, values)
			f := s.pack(make([]byte, framesRoom(len(values))), &v)
			for _, lo := range []int{0, 3, frameRows - 1} {
				if !unpacksAs[int8](s, f, values, lo) || !unpacksAs[int16](s, f, values, lo) || !unpacksAs[int32](s, f, values, lo) || !unpacksAs[int64](s, f, values, lo) {
					t.Errorf("%d bits above %d come back changed from row %d", width, base, lo)
				}
			}
		}
	}
}

// unpacksAs compares as many of the values' bits as T has.
func unpacksAs[T vec.Int](s *frameScratch, f frames, values []int64, lo int) bool {
	got := make([]T, len(values)-lo)
	unpackInto(s, got, f, lo)
	return slices.EqualFunc(got, values[lo:], func(a T, b int64) bool { return a == T(b) })
}
