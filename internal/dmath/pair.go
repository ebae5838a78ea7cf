// Package dmath has the transcendental functions, with the same bits on every
// CPU. The standard library's differ: some are assembly, and the compiler fuses
// the multiply-adds of the others on some targets only.
//
// Everything here is built from operations that IEEE 754 defines exactly: each
// product is either an explicit math.FMA or is rounded by a conversion. Work is
// carried in pairs of doubles to about 65 bits and rounded at the end, so a
// result is within one unit in the last place, is nearly always the correctly
// rounded one, and is exact where a double can be (pow(10, 15), log10(1000)).
package dmath

import "math"

// pair is the unevaluated sum hi + lo, where hi is that sum rounded.
type pair struct{ hi, lo float64 }

var one = pair{hi: 1}

// sum returns a + b exactly.
func sum(a, b float64) pair {
	s := a + b
	v := s - a
	return pair{s, (a - (s - v)) + (b - v)}
}

// adjust returns a + b exactly, where b is a correction that is no larger than a, or a is zero.
func adjust(a, b float64) pair {
	s := a + b
	return pair{s, b - (s - a)}
}

// product returns a × b exactly, barring overflow and underflow.
func product(a, b float64) pair {
	p := float64(a * b)
	return pair{p, math.FMA(a, b, -p)}
}

func (a pair) neg() pair { return pair{-a.hi, -a.lo} }

func (a pair) plus(b float64) pair {
	s := sum(a.hi, b)
	return adjust(s.hi, s.lo+a.lo)
}

func (a pair) add(b pair) pair { return a.plus(b.hi).plus(b.lo) }

func (a pair) sub(b pair) pair { return a.add(b.neg()) }

func (a pair) times(b float64) pair {
	p := product(a.hi, b)
	return adjust(p.hi, math.FMA(a.lo, b, p.lo))
}

func (a pair) mul(b pair) pair {
	p := product(a.hi, b.hi)
	return adjust(p.hi, math.FMA(a.hi, b.lo, math.FMA(a.lo, b.hi, p.lo)))
}

func (a pair) div(b pair) pair {
	q := a.hi / b.hi
	rest := math.FMA(-q, b.lo, math.FMA(-q, b.hi, a.hi)+a.lo)
	return adjust(q, rest/b.hi)
}

func (a pair) sqrt() pair {
	if a.hi == 0 {
		return a
	}
	r := math.Sqrt(a.hi)
	return adjust(r, (math.FMA(-r, r, a.hi)+a.lo)/(r+r))
}

func (a pair) scale(exp int) pair { return pair{math.Ldexp(a.hi, exp), math.Ldexp(a.lo, exp)} }

// horner evaluates c[0] + c[1]·x + c[2]·x² + ….
func horner(x float64, c ...float64) float64 {
	r := c[len(c)-1]
	for i := len(c) - 2; i >= 0; i-- {
		r = math.FMA(r, x, c[i])
	}
	return r
}

// The two series below are slow and accurate; they fill the tables on first use.

// factorialSeries sums signⁿ·xᵏ/k! over k = first + n·step.
func factorialSeries(x pair, first, step int, sign float64) pair {
	var total pair
	term, s := one, 1.0
	for k := range 30 {
		if k >= first && (k-first)%step == 0 {
			total = total.add(term.times(s))
			s = float64(s * sign)
		}
		term = term.mul(x).div(pair{hi: float64(k + 1)})
	}
	return total
}

// oddSeries is atanh(x) for sign 1 and atan(x) for sign -1, for |x| < 0.2.
func oddSeries(x pair, sign float64) pair {
	var total pair
	ratio := x.mul(x).times(sign)
	for k := 1.0; k < 48; k += 2 {
		total = total.add(x.div(pair{hi: k}))
		x = x.mul(ratio)
	}
	return total
}
