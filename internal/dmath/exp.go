package dmath

import (
	"math"
	"sync"
)

const (
	ln2Hi    = 0x1.62e42fefa39efp-1
	log2EHi  = 0x1.71547652b82fep+0
	log10EHi = 0x1.bcb7b1526e50ep-2

	// Beyond this, exp is an infinity or zero.
	expLimit = 800
	// Below this, a cubic term cannot change the rounding of x.
	tiny = 0x1p-28
)

var (
	ln2    = pair{ln2Hi, math.Ln2 - ln2Hi}
	log2E  = pair{log2EHi, math.Log2E - log2EHi}
	log10E = pair{log10EHi, math.Log10E - log10EHi}
)

// powersOfTwo holds 2^(j/64).
var powersOfTwo = sync.OnceValue(func() *[64]pair {
	var t [64]pair
	for j := range t {
		t[j] = factorialSeries(ln2.times(float64(j)/64), 0, 1, 1)
	}
	return &t
})

// logarithms holds ln(j/128) for the j that put j/128 between √½ and √2.
var logarithms = sync.OnceValue(func() *[183]pair {
	var t [183]pair
	for j := 90; j < len(t); j++ {
		t[j] = oddSeries(pair{hi: float64(j - 128)}.div(pair{hi: float64(j + 128)}), 1).times(2)
	}
	return &t
})

// expParts returns m and e with exp(x) = m × 2^e, for |x| ≤ expLimit.
func expParts(x pair) (m pair, e int) {
	k := math.RoundToEven(x.hi * (64 * math.Log2E))
	r := x.add(ln2.times(-k / 64))
	tail := float64(float64(r.hi*r.hi) * horner(r.hi, 1./2, 1./6, 1./24, 1./120, 1./720, 1./5040))
	t := powersOfTwo()[int(k)&63]
	return t.add(t.mul(r.plus(math.FMA(r.hi, r.lo, tail)))), int(k) >> 6
}

func exp(x pair) float64 {
	m, e := expParts(x)
	return math.Ldexp(m.hi, e)
}

// ln is for finite, positive x.
func ln(x float64) pair {
	m, e := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, e = m+m, e-1
	}
	j := math.RoundToEven(m * 128)
	c := float64(j / 128)
	z := pair{hi: m - c}.div(sum(m, c))
	zz := float64(z.hi * z.hi)
	z = adjust(z.hi, math.FMA(z.hi*zz, horner(zz, 1./3, 1./5, 1./7, 1./9), z.lo))
	return ln2.times(float64(e)).add(logarithms()[int(j)]).add(pair{z.hi + z.hi, z.lo + z.lo})
}

// lnOf is ln for a pair.
func lnOf(x pair) pair { return ln(x.hi).plus(x.lo / x.hi) }

// expOf is exp as a pair, for x that is not so large as to overflow.
func expOf(x pair) pair {
	if x.hi < -expLimit {
		return pair{}
	}
	m, e := expParts(x)
	return m.scale(e)
}

// clamped is exp for any finite x.
func clamped(x pair) float64 {
	if math.Abs(x.hi) > expLimit {
		return Exp(x.hi)
	}
	return exp(x)
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// Exp returns e to the power x.
func Exp(x float64) float64 {
	switch {
	case math.IsNaN(x):
		return x
	case x > expLimit:
		return math.Inf(1)
	case x < -expLimit:
		return 0
	}
	return exp(pair{hi: x})
}

func logTimes(x float64, factor pair) float64 {
	switch {
	case x == 0:
		return math.Inf(-1)
	case x < 0:
		return math.NaN()
	case !finite(x):
		return x
	}
	return ln(x).mul(factor).hi
}

// Log returns the natural logarithm.
func Log(x float64) float64 { return logTimes(x, one) }

// Log2 returns the binary logarithm.
func Log2(x float64) float64 { return logTimes(x, log2E) }

// Log10 returns the decimal logarithm.
func Log10(x float64) float64 { return logTimes(x, log10E) }

// LogBase returns the logarithm of x in the given base.
func LogBase(base, x float64) float64 {
	if base <= 0 || base == 1 || x <= 0 || x == 1 || !finite(base) || !finite(x) {
		return Log(x) / Log(base)
	}
	return ln(x).div(ln(base)).hi
}

// Pow returns x to the power y, with the special cases of math.Pow.
func Pow(x, y float64) float64 {
	switch {
	case y == 2:
		return float64(x * x)
	case x == 0 || x == 1 || y == 0 || y == 1 || !finite(x) || !finite(y):
		return math.Pow(x, y) // only picks a constant or an operand here
	case x < 0 && y != math.Trunc(y):
		return math.NaN()
	case x < 0 && math.Mod(y, 2) != 0:
		return -Pow(-x, y)
	case x < 0:
		return Pow(-x, y)
	}
	l := ln(x)
	if rough := float64(l.hi * y); math.Abs(rough) > expLimit {
		return Exp(rough)
	}
	return exp(l.times(y))
}

// Cbrt returns the cube root.
func Cbrt(x float64) float64 {
	if x == 0 || !finite(x) {
		return x
	}
	return math.Copysign(exp(ln(math.Abs(x)).div(pair{hi: 3})), x)
}
