package agg

import (
	"cmp"
	"math"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// statistic computes one group's result, or reports false for NULL. It is only
// called for a group with rows.
type statistic func(g moments) (float64, bool)

// moments is one group of totals.
type moments struct {
	*totals
	i int
	n int64
}

// bindMoments makes a function that is NaN if any input is not finite, unless
// it is NULL for want of rows.
func bindMoments(leastRows int64, fn statistic, terms ...term) func(*Func) error {
	return bindStatistic(func(g moments) (float64, bool) {
		if g.n < leastRows {
			return 0, false
		}
		for k := range terms {
			if g.special(k, g.i) != 0 {
				return vec.NaN, true
			}
		}
		return fn(g)
	}, terms...)
}

func bindStatistic(fn statistic, terms ...term) func(*Func) error {
	finish := func(t *totals, out *vec.Buffer) error {
		result := vec.Data[float64](t.start(out, vec.F64))
		for i, n := range t.counts {
			if n == 0 {
				continue
			}
			x, ok := fn(moments{t, i, n})
			if result[i] = oneNaN(x); !ok {
				out.SetNull(i)
			}
			t.release()
		}
		return nil
	}
	return func(f *Func) error {
		if err := f.needNumbers(); err != nil {
			return err
		}
		return f.setFormula(types.Of(types.Double), finish, terms...)
	}
}

// of returns the sum of the formula's term k.
func (g moments) of(k int) *wide.Num { return g.sum(k, g.i) }

// spread returns nΣab - ΣaΣb, which is n² times the covariance of a and b, given
// the numbers of the terms a, b and ab.
func (g moments) spread(a, b, ab int) *wide.Num {
	sa := g.of(a)
	sb := sa
	if a != b {
		sb = g.of(b)
	}
	return g.minus(g.times(g.int(g.n), g.of(ab)), g.times(sa, sb))
}

// pairs returns n(n - lost).
func (g moments) pairs(lost int64) *wide.Num { return g.num().SetInt(wide.Mul64(g.n, g.n-lost)) }

// The degrees of freedom that an estimate loses.
const (
	ofPopulation = 0
	ofSample     = 1
)

func bindVariance(lost int64, root bool) func(*Func) error {
	round := wide.Ratio
	if root {
		round = wide.Root
	}
	return bindMoments(lost+1, func(g moments) (float64, bool) {
		if x, ok := g.quickVariance(lost, root); ok {
			return x, true
		}
		return round(g.spread(0, 0, 1), g.scaled(g.pairs(lost), 0, 0)), true
	}, x1, x2)
}

// The terms of functions of two arguments start x1, y1, xy. In a regression the
// first argument is the dependent one.
const (
	termX = iota
	termY
	termXY
	termYY
	termXX
)

func bindCovariance(lost int64) func(*Func) error {
	return bindMoments(lost+1, func(g moments) (float64, bool) {
		return wide.Ratio(g.spread(termX, termY, termXY), g.scaled(g.pairs(lost), 0, 1)), true
	}, x1, y1, xy)
}

func correlation(g moments) (float64, bool) {
	cov := g.spread(termX, termY, termXY)
	both := g.times(g.spread(termX, termX, termXX), g.spread(termY, termY, termYY))
	if both.Sign() == 0 {
		return vec.NaN, true
	}
	return math.Copysign(wide.Root(g.times(cov, cov), both), float64(cov.Sign())), true
}

func determination(g moments) (float64, bool) {
	cov, dependent, free := g.spread(termX, termY, termXY), g.spread(termX, termX, termXX), g.spread(termY, termY, termYY)
	if free.Sign() == 0 || dependent.Sign() == 0 {
		return 1, free.Sign() != 0
	}
	return wide.Ratio(g.times(cov, cov), g.times(dependent, free)), true
}

func slope(g moments) (float64, bool) {
	return wide.Ratio(g.scaled(g.spread(termX, termY, termXY), 1), g.scaled(g.spread(termY, termY, termYY), 0)), true
}

func intercept(g moments) (float64, bool) {
	free := g.spread(termY, termY, termYY)
	n := g.minus(g.times(g.of(termX), g.of(termYY)), g.times(g.of(termY), g.of(termXY)))
	return wide.Ratio(n, g.scaled(free, 0)), free.Sign() != 0
}

func bindPairCount(f *Func) error { return cmp.Or(f.needNumbers(), bindCount(f)) }

// meanOf has the one term that is the given argument.
func meanOf(arg int) statistic {
	return func(g moments) (float64, bool) {
		if x := g.special(0, g.i); x != 0 {
			return x, true
		}
		return wide.Ratio(g.of(0), g.scaled(g.int(g.n), arg)), true
	}
}

// squaresOf has the terms that are the given argument and its square.
func squaresOf(arg int) statistic {
	return func(g moments) (float64, bool) {
		return wide.Ratio(g.spread(0, 0, 1), g.scaled(g.int(g.n), arg, arg)), true
	}
}

func crossProducts(g moments) (float64, bool) {
	return wide.Ratio(g.spread(termX, termY, termXY), g.scaled(g.int(g.n), 0, 1)), true
}

func standardError(g moments) (float64, bool) {
	return wide.Root(g.spread(0, 0, 1), g.scaled(g.times(g.pairs(0), g.int(g.n)), 0, 0)), true
}

// third returns n³ times the third central moment.
func (g moments) third() *wide.Num {
	n, s1 := g.int(g.n), g.of(0)
	outer := g.minus(g.times(n, g.of(2)), g.times(g.int(3), s1, g.of(1)))
	return g.plus(g.times(n, outer), g.times(g.int(2), s1, s1, s1))
}

// skewness is the sample skewness, √(n(n-1)) / (n-2) × m₃ / m₂^(3/2).
func skewness(g moments) (float64, bool) {
	m2, m3, less := g.spread(0, 0, 1), g.third(), g.int(g.n-2)
	if m2.Sign() == 0 {
		return 0, false
	}
	root := wide.Root(g.times(g.pairs(1), m3, m3), g.times(less, less, m2, m2, m2))
	return math.Copysign(root, float64(m3.Sign())), true
}

// fourth returns n⁴ times the fourth central moment.
func (g moments) fourth() *wide.Num {
	n, s1 := g.int(g.n), g.of(0)
	m4 := g.minus(g.times(n, g.of(3)), g.times(g.int(4), s1, g.of(2)))
	m4 = g.plus(g.times(n, m4), g.times(g.int(6), s1, s1, g.of(1)))
	return g.minus(g.times(n, m4), g.times(g.int(3), s1, s1, s1, s1))
}

// populationKurtosis is m₄/m₂² - 3.
func populationKurtosis(g moments) (float64, bool) {
	m2 := g.spread(0, 0, 1)
	square := g.times(m2, m2)
	return wide.Ratio(g.minus(g.fourth(), g.times(g.int(3), square)), square), m2.Sign() != 0
}

// kurtosis is the sample excess kurtosis, (n-1) ((n+1) m₄/m₂² - 3(n-1)) / ((n-2)(n-3)).
func kurtosis(g moments) (float64, bool) {
	n, m2, m4 := g.int(g.n), g.spread(0, 0, 1), g.fourth()
	less, square := g.int(g.n-1), g.times(m2, m2)
	excess := g.minus(g.times(g.plus(n, g.int(1)), m4), g.times(g.int(3), less, square))
	return wide.Ratio(g.times(less, excess), g.times(g.int(g.n-2), g.int(g.n-3), square)), m2.Sign() != 0
}

// weightedSum has the term xy.
func weightedSum(g moments) (float64, bool) {
	if x := g.special(0, g.i); x != 0 {
		return x, true
	}
	return wide.Ratio(g.of(0), g.scaled(g.int(1), 0, 1)), true
}

// weightedMean has the terms xy and y1. A weight that is not finite makes its
// product so too, and their quotient NaN.
func weightedMean(g moments) (float64, bool) {
	switch x := g.special(0, g.i); {
	case g.special(1, g.i) != 0:
		return vec.NaN, true
	case x != 0:
		return x / float64(g.of(1).Sign()), true
	}
	return wide.Ratio(g.of(0), g.scaled(g.of(1), 0)), true
}
