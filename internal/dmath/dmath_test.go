package dmath

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

const precision = 320

func long(x float64) *big.Float      { return new(big.Float).SetPrec(precision).SetFloat64(x) }
func quo(a, b *big.Float) *big.Float { return long(0).Quo(a, b) }

// series sums signⁿ·xᵏ/k! over k = first + n·step.
func series(x *big.Float, first, step int, sign float64) *big.Float {
	total, term, s := long(0), long(1), long(1)
	for k := 0; k < 4 || term.Sign() != 0 && term.MantExp(nil) > total.MantExp(nil)-130; k++ {
		if k >= first && (k-first)%step == 0 {
			total.Add(total, long(0).Mul(term, s))
			s.Mul(s, long(sign))
		}
		term.Quo(term.Mul(term, x), long(float64(k+1)))
	}
	return total
}

func bigExp(x *big.Float) *big.Float  { return series(x, 0, 1, 1) }
func bigSin(x *big.Float) *big.Float  { return series(x, 1, 2, -1) }
func bigCos(x *big.Float) *big.Float  { return series(x, 0, 2, -1) }
func bigTan(x *big.Float) *big.Float  { return quo(bigSin(x), bigCos(x)) }
func bigSinh(x *big.Float) *big.Float { return series(x, 1, 2, 1) }
func bigCosh(x *big.Float) *big.Float { return series(x, 0, 2, 1) }

// around returns the ends of the interval 0.51 units in the last place either side of y.
func around(y float64) (lo, hi *big.Float) {
	slack := long(0.51 * (math.Nextafter(math.Abs(y), math.Inf(1)) - math.Abs(y)))
	return long(0).Sub(long(y), slack), long(0).Add(long(y), slack)
}

func between(x, a, b *big.Float) bool { return x.Cmp(a)*x.Cmp(b) <= 0 }

func TestAgainstSeries(t *testing.T) {
	cube := func(x *big.Float) *big.Float { return long(0).Mul(x, long(0).Mul(x, x)) }
	cases := []struct {
		name     string
		f        func(float64) float64
		oracle   func(*big.Float) *big.Float
		inverse  bool
		from, to float64
	}{
		{"exp", Exp, bigExp, false, -30, 30},
		{"sin", Sin, bigSin, false, -30, 30},
		{"cos", Cos, bigCos, false, -30, 30},
		{"tan", Tan, bigTan, false, -30, 30},
		{"cot", Cot, func(x *big.Float) *big.Float { return quo(long(1), bigTan(x)) }, false, -30, 30},
		{"sinh", Sinh, bigSinh, false, -30, 30},
		{"cosh", Cosh, bigCosh, false, -30, 30},
		{"tanh", Tanh, func(x *big.Float) *big.Float { return quo(bigSinh(x), bigCosh(x)) }, false, -30, 30},
		{"pow", func(x float64) float64 { return Pow(x, 3) }, cube, false, -1e90, 1e90},
		{"log", Log, bigExp, true, 0, 3},
		{"asin", Asin, bigSin, true, -1, 1},
		{"acos", Acos, bigCos, true, -1, 1},
		{"atan", Atan, bigTan, true, -30, 30},
		{"cbrt", Cbrt, cube, true, -1e90, 1e90},
	}
	for _, c := range cases {
		rng := rand.New(rand.NewPCG(1, 2))
		for i := range 300 {
			x := c.from + (c.to-c.from)*rng.Float64()
			if i%3 == 0 {
				x = math.Ldexp(x, -rng.IntN(40))
			}
			lo, hi := around(c.f(x))
			if c.inverse && !between(long(x), c.oracle(lo), c.oracle(hi)) ||
				!c.inverse && !between(c.oracle(long(x)), lo, hi) {
				t.Errorf("%s(%v) = %v is off by more than 0.51 ulp", c.name, x, c.f(x))
			}
		}
	}
}

func TestExactResults(t *testing.T) {
	for n := range 23 {
		p := math.Pow10(n)
		if Pow(10, float64(n)) != p || Log10(p) != float64(n) || LogBase(10, p) != float64(n) {
			t.Errorf("10^%d: pow %v, log10 %v", n, Pow(10, float64(n)), Log10(p))
		}
	}
	for n := -1074; n < 1024; n++ {
		p := math.Ldexp(1, n)
		if Pow(2, float64(n)) != p || Log2(p) != float64(n) {
			t.Errorf("2^%d: pow %v, log2 %v", n, Pow(2, float64(n)), Log2(p))
		}
	}
}

// The expected values are the GNU C library's.
func TestLargeAngles(t *testing.T) {
	for _, c := range [][2]float64{
		{Sin(1e22), -0.8522008497671888},
		{Cos(1e22), 0.523214785395139},
		{Sin(math.MaxFloat64), 0.004961954789184062},
		{Sin(math.Pi), 1.2246467991473532e-16},
		{Sin(1e9), 0.5458434494486996},
	} {
		if c[0] != c[1] {
			t.Errorf("got %v, want %v", c[0], c[1])
		}
	}
}

func TestSpecialValues(t *testing.T) {
	same := func(a, b float64) bool {
		return math.IsNaN(a) && math.IsNaN(b) ||
			math.Signbit(a) == math.Signbit(b) && (a == b || math.Abs(a-b) <= 1e-12*math.Abs(b) && finite(b))
	}
	values := []float64{0, math.Copysign(0, -1), 1, -1, 0.5, -3, 2, 1e-300, 1e5, -1e5, math.Inf(1), math.Inf(-1), math.NaN()}
	unary := [][2]func(float64) float64{
		{Exp, math.Exp}, {Log, math.Log}, {Sin, math.Sin}, {Cos, math.Cos}, {Tan, math.Tan}, {Asin, math.Asin}, {Acos, math.Acos},
		{Atan, math.Atan}, {Sinh, math.Sinh}, {Cosh, math.Cosh}, {Tanh, math.Tanh}, {Cbrt, math.Cbrt},
	}
	for _, x := range values {
		for i, f := range unary {
			if !same(f[0](x), f[1](x)) {
				t.Errorf("function %d of %v = %v, want %v", i, x, f[0](x), f[1](x))
			}
		}
		for _, y := range values {
			if !same(Pow(x, y), math.Pow(x, y)) || !same(Atan2(x, y), math.Atan2(x, y)) {
				t.Errorf("(%v, %v): pow %v, atan2 %v", x, y, Pow(x, y), Atan2(x, y))
			}
		}
	}
}
