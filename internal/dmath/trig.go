package dmath

import (
	"math"
	"math/big"
	"sync"
)

// π/2 as three doubles.
const (
	halfPiHi  = 0x1.921fb54442d18p+0
	halfPiMid = 0x1.1a62633145c07p-54
	halfPiLo  = math.Pi/2 - halfPiHi - halfPiMid

	// Three doubles of π/2 reduce any angle below this.
	largeAngle = 0x1p30
	// Bits of π/2 that reduce any double: its exponent, the deepest
	// cancellation (61 bits), and a pair.
	longBits = 1024 + 64 + 128
)

var halfPi = pair{halfPiHi, halfPiMid}

// circle holds the sine and cosine of j/64, up to π/4.
var circle = sync.OnceValue(func() *[52][2]pair {
	var t [52][2]pair
	for j := range t {
		x := pair{hi: float64(float64(j) / 64)}
		t[j] = [2]pair{factorialSeries(x, 1, 2, -1), factorialSeries(x, 0, 2, -1)}
	}
	return &t
})

// arcs holds atan(j/64), up to 1.
var arcs = sync.OnceValue(func() *[65]pair {
	var t [65]pair
	for j := 1; j < len(t); j++ {
		step := pair{hi: 64}.div(pair{hi: float64(64*64 + j*(j-1))})
		t[j] = t[j-1].add(oddSeries(step, -1))
	}
	return &t
})

// longHalfPi is π/2 × 2^longBits, by Machin's formula.
var longHalfPi = sync.OnceValue(func() *big.Int {
	const guard = 32
	arccot := func(factor, n int64) *big.Int {
		term := new(big.Int).Lsh(big.NewInt(factor), longBits+guard)
		term.Quo(term, big.NewInt(n))
		total := new(big.Int)
		for k := int64(1); term.Sign() != 0; k += 2 {
			total.Add(total, new(big.Int).Quo(term, big.NewInt(k)))
			term.Quo(term, big.NewInt(-n*n))
		}
		return total
	}
	p := new(big.Int).Sub(arccot(8, 5), arccot(2, 239))
	return p.Rsh(p, guard)
})

// reduce returns r and q with x = r + q·π/2 (mod 2π) and |r| ≤ π/4, for x ≥ 0.
func reduce(x float64) (r pair, q int) {
	if x < largeAngle {
		k := math.RoundToEven(x * (2 / math.Pi))
		r = pair{hi: x}.add(product(-k, halfPiHi)).add(product(-k, halfPiMid))
		return r.plus(float64(-k * halfPiLo)), int(k) & 3
	}
	f := big.NewFloat(x)
	n, _ := f.SetMantExp(f, longBits).Int(nil)
	half := new(big.Int).Rsh(longHalfPi(), 1)
	k, rest := n.DivMod(n.Add(n, half), longHalfPi(), new(big.Int))
	f = new(big.Float).SetInt(rest.Sub(rest, half))
	r.hi, _ = f.SetMantExp(f, -longBits).Float64()
	r.lo, _ = f.Sub(f, big.NewFloat(r.hi)).Float64()
	return r, int(k.Bit(0) | k.Bit(1)<<1)
}

// sinCos is for finite x.
func sinCos(x float64) (sin, cos pair) {
	r, q := reduce(math.Abs(x))
	negative := r.hi < 0
	if negative {
		r = r.neg()
	}
	j := math.RoundToEven(r.hi * 64)
	d := r.plus(float64(-j / 64))
	dd := float64(d.hi * d.hi)
	sinD := d.plus(float64(float64(d.hi*dd) * horner(dd, -1./6, 1./120, -1./5040)))
	cosD := sum(1, float64(dd*horner(dd, -1./2, 1./24, -1./720, 1./40320)))
	t := &circle()[int(j)]
	sin = t[0].mul(cosD).add(t[1].mul(sinD))
	cos = t[1].mul(cosD).add(t[0].mul(sinD).neg())
	if negative {
		sin = sin.neg()
	}
	for range q {
		sin, cos = cos, sin.neg()
	}
	if x < 0 {
		sin = sin.neg()
	}
	return sin, cos
}

// Sin returns the sine of x radians.
func Sin(x float64) float64 {
	switch {
	case !finite(x):
		return math.NaN()
	case math.Abs(x) < tiny:
		return x
	}
	s, _ := sinCos(x)
	return s.hi
}

// Cos returns the cosine of x radians.
func Cos(x float64) float64 {
	if !finite(x) {
		return math.NaN()
	}
	_, c := sinCos(x)
	return c.hi
}

// Tan returns the tangent of x radians.
func Tan(x float64) float64 {
	switch {
	case !finite(x):
		return math.NaN()
	case math.Abs(x) < tiny:
		return x
	}
	s, c := sinCos(x)
	return s.div(c).hi
}

// Cot returns the cotangent of x radians.
func Cot(x float64) float64 {
	switch {
	case !finite(x):
		return math.NaN()
	case math.Abs(x) < tiny*tiny:
		return 1 / x
	}
	s, c := sinCos(x)
	return c.div(s).hi
}

// angle returns the angle of the point (x, y), for y ≥ 0, away from the origin.
func angle(y, x pair) pair {
	switch {
	case x.hi < 0:
		return halfPi.times(2).add(angle(y, x.neg()).neg())
	case y.hi > x.hi:
		return halfPi.add(angle(x, y).neg())
	}
	t := y.div(x)
	j := math.RoundToEven(t.hi * 64)
	c := float64(j / 64)
	d := t.plus(-c).div(t.times(c).plus(1))
	dd := float64(d.hi * d.hi)
	return arcs()[int(j)].add(d.plus(float64(float64(d.hi*dd) * horner(dd, -1./3, 1./5, -1./7, 1./9))))
}

// Atan2 returns the angle of the point (x, y), with the special cases of math.Atan2.
func Atan2(y, x float64) float64 {
	if x == 0 || y == 0 || !finite(x) || !finite(y) {
		return math.Atan2(y, x) // only picks a constant here
	}
	if x > 0 && math.Abs(y/x) < tiny*tiny {
		return y / x
	}
	// Scaling keeps the low halves from underflowing.
	_, e := math.Frexp(max(math.Abs(x), math.Abs(y)))
	return math.Copysign(angle(pair{hi: math.Abs(y)}.scale(-e), pair{hi: x}.scale(-e)).hi, y)
}

// Atan returns the arctangent in radians.
func Atan(x float64) float64 { return Atan2(x, 1) }

// otherSide returns √(1 − x²).
func otherSide(x float64) pair { return sum(1, -x).mul(sum(1, x)).sqrt() }

// Asin returns the arcsine in radians.
func Asin(x float64) float64 {
	if math.IsNaN(x) || math.Abs(x) > 1 {
		return math.NaN()
	}
	return math.Copysign(angle(pair{hi: math.Abs(x)}, otherSide(x)).hi, x)
}

// Acos returns the arccosine in radians.
func Acos(x float64) float64 {
	if math.IsNaN(x) || math.Abs(x) > 1 {
		return math.NaN()
	}
	return angle(otherSide(x), pair{hi: x}).hi
}
