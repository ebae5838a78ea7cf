package dmath

import (
	"math"
	"sync"
)

const piHead = 0x1.921fb54442d18p+1

var (
	wholePi = pair{piHead, math.Pi - piHead}
	lnPi    = sync.OnceValue(func() pair { return lnOf(wholePi) })
)

// lnGamma is for positive x. It steps up to where Stirling's series has converged.
func lnGamma(x pair) pair {
	const far = 24
	var steps pair
	if x.hi < far {
		first, rest := x, one
		for x = x.plus(1); x.hi < far; x = x.plus(1) {
			rest = rest.mul(x)
		}
		steps = lnOf(first).add(lnOf(rest))
	}
	inverse := one.div(x)
	square := float64(inverse.hi * inverse.hi)
	series := one.div(pair{hi: 12}).plus(float64(square * horner(square, -1./360, 1./1260, -1./1680, 1./1188, -691./360360, 1./156, -3617./122400)))
	return x.plus(-0.5).mul(lnOf(x).plus(-1)).add(lnPi().add(ln2).plus(-1).times(0.5)).add(series.mul(inverse)).sub(steps)
}

// lnAbsGamma is for any x at which the gamma function is finite, below 2^1000.
func lnAbsGamma(x float64) pair {
	if x > 0 {
		return lnGamma(pair{hi: x})
	}
	r := math.Abs(x - math.Round(x))
	sine := ln(r).add(lnPi())
	if r > 0x1p-60 {
		sine = lnOf(factorialSeries(wholePi.times(r), 1, 2, -1))
	}
	return lnPi().sub(sine).sub(lnGamma(sum(1, -x)))
}

// LogGamma returns the logarithm of the size of the gamma function.
func LogGamma(x float64) float64 {
	switch {
	case math.IsNaN(x):
		return x
	case x <= 0 && x == math.Floor(x), math.IsInf(x, 0):
		return math.Inf(1)
	case x == 1 || x == 2:
		return 0
	case x > 0x1p1000:
		return ln(x).plus(-1).times(x/0x1p64).hi * 0x1p64
	}
	return lnAbsGamma(x).hi
}

// Gamma returns the gamma function, which at a whole number n is (n-1)!.
func Gamma(x float64) float64 {
	switch {
	case x == 0:
		return math.Copysign(math.Inf(1), x)
	case x > 200:
		return math.Inf(1)
	case math.IsNaN(x), x < 0 && x == math.Floor(x):
		return math.NaN()
	case x < 0 && math.Mod(math.Floor(x), 2) != 0:
		return -clamped(lnAbsGamma(x))
	}
	return clamped(lnAbsGamma(x))
}
