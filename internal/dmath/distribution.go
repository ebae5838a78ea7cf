package dmath

import (
	"math"
	"sync"
)

// The distributions are all the incomplete gamma or beta function of a positive
// variable. They are worked in logarithms, so a far tail keeps its digits.

// MaxFreedom is the most degrees of freedom. The work grows as their square root.
const MaxFreedom = 1e10

// minFreedom keeps 1 - p from cancelling more bits than a pair can spare.
const minFreedom = 1e-3

// split is a distribution cut in two at a value of its variable.
type split struct {
	upper bool // which side is given: the one that is not near 1
	side  pair // the logarithm of its probability
	slope pair // the logarithm of the density times the variable
}

// logOf returns the logarithm of one side's probability.
func (s split) logOf(upper bool) pair {
	if upper == s.upper {
		return s.side
	}
	return lnOf(one.sub(expOf(s.side)))
}

func (s split) of(upper bool) pair {
	if upper == s.upper {
		return expOf(s.side)
	}
	return one.sub(expOf(s.side))
}

// converged is how near 1 a factor of a continued fraction is, or how small a
// share a term of a series, when the rest cannot matter.
const converged = 0x1p-78

// fraction evaluates b + a₁/(b₁ + a₂/(b₂ + …)) by Lentz's method.
func fraction(b pair, term func(k float64) (a, b pair)) pair {
	nonzero := func(x pair) pair {
		if x.hi == 0 {
			return pair{hi: 0x1p-400}
		}
		return x
	}
	total := nonzero(b)
	c, d := total, pair{}
	for k := 1.0; ; k++ {
		a, b := term(k)
		c, d = nonzero(b.add(a.div(c))), one.div(nonzero(b.add(a.mul(d))))
		step := c.mul(d)
		if total = total.mul(step); !(math.Abs(step.plus(-1).hi) > converged) {
			return total
		}
	}
}

// A family cuts a distribution at the value whose logarithm is u.
type family func(u pair) split

// gammas is the gamma distribution of shape a, given the logarithm of Γ(a).
func gammas(a float64, scale pair) family {
	return func(u pair) split {
		if u.hi > 100 {
			u = pair{hi: 100} // no upper tail is left long before
		}
		x := expOf(u)
		slope := u.times(a).sub(x).sub(scale)
		// The continued fraction is slow for small x, where 1 - p still has bits enough.
		if x.hi > a+3 {
			f := fraction(x.plus(1).plus(-a), func(k float64) (pair, pair) { return sum(a, -k).times(k), x.plus(2*k + 1).plus(-a) })
			return split{true, slope.sub(lnOf(f)), slope}
		}
		total, term := one, one
		for k := 1.0; term.hi > converged*total.hi; k++ {
			term = term.mul(x).div(sum(a, k))
			total = total.add(term)
		}
		return split{false, slope.add(lnOf(total.div(pair{hi: a}))), slope}
	}
}

// odds is the distribution of x / (1 - x), where x is of the beta distribution of shapes a and b.
func odds(a, b float64) family {
	scale := lnGamma(pair{hi: a}).add(lnGamma(pair{hi: b})).sub(lnGamma(sum(a, b)))
	return func(u pair) split {
		// x and y = 1 - x, and their logarithms, from whichever of the odds and their inverse is below 1.
		small := u
		if u.hi > 0 {
			small = u.neg()
		}
		r := expOf(small)
		y, lnY := one.div(r.plus(1)), lnOf(r.plus(1)).neg()
		x, lnX := r.mul(y), small.add(lnY)
		if u.hi > 0 {
			x, lnX, y, lnY = y, lnY, x, lnX
		}
		s := split{slope: lnX.times(a).add(lnY.times(b)).sub(scale)}
		a, b := a, b
		if s.upper = float64(x.hi*(b+1)) > float64(y.hi*(a+1)); s.upper {
			a, b, x = b, a, y
		}
		f := fraction(one, func(k float64) (pair, pair) {
			m := math.Floor(k / 2)
			top := sum(b, -m).times(m)
			if k != 2*m {
				top = sum(a, m).mul(sum(a, b).plus(m)).neg()
			}
			return top.mul(x).div(sum(a, k-1).mul(sum(a, k))), one
		})
		s.side = s.slope.sub(lnOf(f.times(a)))
		return s
	}
}

// solve returns the u at which one side's probability is p, which is at most a
// half. Either side's logarithm is concave in u, so Newton's method finds it from anywhere.
func (f family) solve(u pair, upper bool, p float64, steep bool) pair {
	want := ln(p)
	for range 200 {
		s := f(u)
		have := s.logOf(upper)
		step := float64(want.sub(have).hi * clamped(have.sub(s.slope)))
		if upper {
			step = -step
		}
		if steep && step > 0 { // the upper tail falls as exp(-exp(u)), so step in the variable itself
			step = lnOf(sum(1, step)).hi
		}
		if u = u.plus(step); !(math.Abs(step) > 0x1p-46) {
			break
		}
	}
	return u
}

// quantile is solve for any lower probability between 0 and 1.
func (f family) quantile(u pair, p float64, steep bool) pair {
	if p > 0.5 {
		return f.solve(u, true, 1-p, steep)
	}
	return f.solve(u, false, p, steep)
}

// halfSquares is the distribution of z²/2, for a standard normal z.
var halfSquares = sync.OnceValue(func() family { return gammas(0.5, lnPi().times(0.5)) })

func lnSquare(x float64) pair { return ln(math.Abs(x)).times(2) }

// Erf returns the error function.
func Erf(x float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return x
	}
	return math.Copysign(halfSquares()(lnSquare(min(math.Abs(x), 100))).of(false).hi, x)
}

// Erfc returns 1 - Erf(x), without the cancellation.
func Erfc(x float64) float64 {
	return 2 * symmetric(-x, func() split { return halfSquares()(lnSquare(x)) })
}

// symmetric returns the probability below x, given the distribution of the size cut at x's.
func symmetric(x float64, cut func() split) float64 {
	switch {
	case math.IsNaN(x):
		return x
	case x == 0:
		return 0.5
	case math.IsInf(x, 0):
		return max(0, math.Copysign(1, x))
	case x < 0:
		return cut().of(true).hi / 2
	}
	return cut().of(false).plus(1).hi / 2
}

// symmetricQuantile is the inverse of symmetric. The variable of f is the square over exp(shift).
func symmetricQuantile(f family, p float64, shift pair, steep bool) float64 {
	switch {
	case !(p >= 0 && p <= 1):
		return math.NaN()
	case p == 0.5:
		return 0
	case p == 0 || p == 1:
		return math.Copysign(math.Inf(1), p-0.5)
	}
	tails, upper := float64(2*min(p, 1-p)), true
	if tails > 0.5 {
		tails, upper = 1-tails, false
	}
	return math.Copysign(clamped(f.solve(shift.neg(), upper, tails, steep).add(shift).times(0.5)), p-0.5)
}

// NormalDensity is that of the standard normal distribution.
func NormalDensity(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	x = min(math.Abs(x), 100)
	return clamped(product(x, x).add(lnPi()).add(ln2).times(-0.5))
}

// Normal returns the probability that a standard normal variable is below x.
func Normal(x float64) float64 {
	return symmetric(x, func() split { return halfSquares()(lnSquare(x).sub(ln2)) })
}

// NormalQuantile is the inverse of Normal.
func NormalQuantile(p float64) float64 { return symmetricQuantile(halfSquares(), p, ln2, true) }

func isFreedom(n float64) bool { return n >= minFreedom && n <= MaxFreedom }

// Student returns the probability that t, with n degrees of freedom, is below x.
func Student(x, n float64) float64 {
	if !isFreedom(n) {
		return math.NaN()
	}
	return symmetric(x, func() split { return odds(0.5, n/2)(lnSquare(x).sub(ln(n))) })
}

// StudentQuantile is the inverse of Student.
func StudentQuantile(p, n float64) float64 {
	if !isFreedom(n) {
		return math.NaN()
	}
	return symmetricQuantile(odds(0.5, n/2), p, ln(n), n > 30)
}

// Positive is the distribution of a variable that is never negative. The zero
// Positive, which is what bad parameters give, answers NaN.
type Positive struct {
	cut           family
	shift, middle pair // the family's u is the variable's logarithm less shift
	steep         bool
}

// ChiSquared has n degrees of freedom.
func ChiSquared(n float64) Positive {
	if !isFreedom(n) {
		return Positive{}
	}
	return Positive{gammas(n/2, lnGamma(pair{hi: n / 2})), ln2, ln(n / 2), true}
}

// F has n degrees of freedom above and d below.
func F(n, d float64) Positive {
	if !isFreedom(n) || !isFreedom(d) {
		return Positive{}
	}
	shift := ln(d).sub(ln(n))
	return Positive{odds(n/2, d/2), shift, shift.neg(), d > 30}
}

// Side returns the probability above x, or else below it.
func (d Positive) Side(x float64, upper bool) float64 {
	switch {
	case d.cut == nil || math.IsNaN(x):
		return math.NaN()
	case x > 0 && finite(x):
		return d.cut(ln(x).sub(d.shift)).of(upper).hi
	case x > 0 == upper:
		return 0
	}
	return 1
}

// Quantile returns the x that has probability p below it.
func (d Positive) Quantile(p float64) float64 {
	switch {
	case d.cut == nil || !(p >= 0 && p <= 1):
		return math.NaN()
	case p == 0:
		return 0
	case p == 1:
		return math.Inf(1)
	}
	return clamped(d.cut.quantile(d.middle, p, d.steep).add(d.shift))
}
