package simd

import (
	"cmp"
	"math"
	"math/rand/v2"
	"testing"
)

// operandShapes calls check with columns and single values drawn from pool, at lengths around whole turns.
func operandShapes[T Number](pool []T, check func(a, b []T, n int)) {
	rng := rand.New(rand.NewPCG(3, 4))
	draw := func(n int) []T {
		x := make([]T, n)
		for i := range x {
			x[i] = pool[rng.IntN(len(pool))]
		}
		return x
	}
	for _, n := range []int{1, 2, 63, 64, 65, 127, 128, 200, 2048} {
		for range 8 {
			check(draw(n), draw(n), n)
			check(draw(1), draw(n), n)
			check(draw(n), draw(1), n)
			check(draw(1), draw(1), n)
		}
	}
}

func checkComparisons[T Number](t *testing.T, pool ...T) {
	operandShapes(pool, func(a, b []T, n int) {
		less, equal := make([]uint64, (n+63)/64), make([]uint64, (n+63)/64)
		Less(less, a, b, n)
		Equal(equal, a, b, n)
		for i := range n {
			x, y := a[i%len(a)], b[i%len(b)]
			want := cmp.Compare(x, y)
			if math.IsNaN(float64(x)) || math.IsNaN(float64(y)) {
				want = -want // cmp puts NaN lowest
			}
			if less[i/64]>>(i%64)&1 != bit(want < 0) || equal[i/64]>>(i%64)&1 != bit(want == 0) {
				t.Fatalf("%T: row %d of %d misorders %v and %v", x, i, n, x, y)
			}
		}
	})
}

func TestComparisons(t *testing.T) {
	checkComparisons[int8](t, 0, 1, -1, math.MinInt8, math.MaxInt8)
	checkComparisons[int16](t, 0, 1, -1, 256, math.MinInt16, math.MaxInt16)
	checkComparisons[int32](t, 0, 1, -1, 1<<16, math.MinInt32, math.MaxInt32)
	checkComparisons[int64](t, 0, 1, -1, 1<<32, math.MinInt64, math.MaxInt64)
	nan, inf, zero := math.NaN(), math.Inf(1), math.Copysign(0, -1)
	checkComparisons(t, 0, zero, 1, -1, inf, -inf, nan, -nan, 5e-324)
	checkComparisons(t, 0, float32(zero), 1, -1, float32(inf), float32(-inf), float32(nan), float32(-nan))
}

func checkWithin[T int8 | int16 | int32 | int64 | float64](t *testing.T, pool ...T) {
	operandShapes(pool, func(x, ends []T, n int) {
		lo, hi := ends[0], ends[len(ends)-1]
		if lo > hi {
			lo, hi = hi, lo
		}
		for _, outside := range []bool{false, true} {
			mask := make([]uint64, (n+63)/64)
			Within(mask, x, lo, hi, outside)
			for i, v := range x {
				if mask[i/64]>>(i%64)&1 != bit((lo <= v && v <= hi) != outside) {
					t.Fatalf("%T: row %d of %d, %v, is misplaced against %v to %v", v, i, n, v, lo, hi)
				}
			}
		}
	})
}

func TestWithin(t *testing.T) {
	checkWithin[int8](t, 0, 1, -1, math.MinInt8, math.MaxInt8)
	checkWithin[int16](t, 0, 1, -1, 256, math.MinInt16, math.MaxInt16)
	checkWithin[int32](t, 0, 1, -1, 1<<16, math.MinInt32, math.MaxInt32)
	checkWithin[int64](t, 0, 1, -1, 1<<32, math.MinInt64, math.MaxInt64)
	checkWithin(t, 0, math.Copysign(0, -1), 1, -1, math.Inf(1), math.Inf(-1), math.NaN(), 5e-324)
}

func TestBits(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for n := range 40 {
		a, b, both := random(r, n, (*rand.Rand).Uint64), random(r, n, (*rand.Rand).Uint64), make([]uint64, n)
		want := 0
		for i := range 64 * n {
			want += int(a[i/64] >> (i % 64) & (b[i/64] >> (i % 64)) & 1)
		}
		if AndBits(both, a, b); CountBits(both) != want {
			t.Errorf("%d words share %d bits, want %d", n, CountBits(both), want)
		}
	}
}

func checkArithmetic[T int64 | float64](t *testing.T, op Operator, want func(x, y T) T, pool ...T) {
	operandShapes(pool, func(a, b []T, n int) {
		dst := make([]T, n)
		Arithmetic(op, dst, a, b)
		for i, got := range dst {
			if x, y := a[i%len(a)], b[i%len(b)]; cmp.Compare(got, want(x, y)) != 0 {
				t.Fatalf("row %d of %d: operator %d of %v and %v gives %v", i, n, op, x, y, got)
			}
		}
	})
}

func TestArithmetic(t *testing.T) {
	ints := []int64{0, 3, -7, 1<<32 + 5, -1 << 40, math.MinInt64, math.MaxInt64}
	checkArithmetic(t, Plus, func(x, y int64) int64 { return x + y }, ints...)
	checkArithmetic(t, Minus, func(x, y int64) int64 { return x - y }, ints...)
	checkArithmetic(t, Times, func(x, y int64) int64 { return x * y }, ints...)
	floats := []float64{0, 0.1, -3, 1e308, 5e-324, math.Inf(1), math.NaN()}
	checkArithmetic(t, Plus, func(x, y float64) float64 { return x + y }, floats...)
	checkArithmetic(t, Minus, func(x, y float64) float64 { return x - y }, floats...)
	checkArithmetic(t, Times, func(x, y float64) float64 { return x * y }, floats...)
	checkArithmetic(t, Over, func(x, y float64) float64 { return x / y }, floats...)
}

func TestToFloats(t *testing.T) {
	operandShapes([]int64{0, 1, -1, 12345, SmallInt - 1, 1 - SmallInt}, func(a, _ []int64, _ int) {
		dst := make([]float64, len(a))
		ToFloats(dst, a)
		for i, x := range a {
			if math.Float64bits(dst[i]) != math.Float64bits(float64(x)) {
				t.Fatalf("%d became %v", x, dst[i])
			}
		}
	})
}
