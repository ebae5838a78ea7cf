package conformance

import (
	"math"
	"math/big"
	"slices"
)

// The functions here work out true values from lists of inputs, in rational arithmetic.

func rat(v any) *big.Rat {
	if f, ok := v.(float64); ok {
		return new(big.Rat).SetFloat64(f)
	}
	return v.(*big.Rat)
}

func add(a, b *big.Rat) *big.Rat { return new(big.Rat).Add(a, b) }
func sub(a, b *big.Rat) *big.Rat { return new(big.Rat).Sub(a, b) }
func mul(a, b *big.Rat) *big.Rat { return new(big.Rat).Mul(a, b) }
func quo(a, b *big.Rat) *big.Rat { return new(big.Rat).Quo(a, b) }
func whole(n int) *big.Rat       { return big.NewRat(int64(n), 1) }

func nearest(x *big.Rat) any {
	f, _ := x.Float64()
	return f
}

// cents rounds to two places, half away from zero.
func cents(x *big.Rat) any {
	rounded, _ := new(big.Rat).SetString(x.FloatString(2))
	return rounded
}

func root(x *big.Rat) float64 {
	long := new(big.Float).SetPrec(1000).SetRat(x)
	f, _ := long.Sqrt(long).Float64()
	return f
}

func quotient(round func(*big.Rat) any) func([][]any) any {
	return over(1, func(x, y []*big.Rat) any { return round(quo(x[0], y[0])) })
}

// over gives f the rows of one or two lists that have no NULL. With fewer than least, the result is NULL.
func over(least int, f func(x, y []*big.Rat) any) func([][]any) any {
	return func(lists [][]any) any {
		var x, y []*big.Rat
		for i, a := range lists[0] {
			if b := lists[len(lists)-1][i]; a != nil && b != nil {
				x, y = append(x, rat(a)), append(y, rat(b))
			}
		}
		if len(x) < least {
			return nil
		}
		return f(x, y)
	}
}

func total(x []*big.Rat) *big.Rat {
	sum := new(big.Rat)
	for _, v := range x {
		sum.Add(sum, v)
	}
	return sum
}

func mean(x []*big.Rat) *big.Rat { return quo(total(x), whole(len(x))) }

// comoment is the sum of the products of the deviations from the means.
func comoment(x, y []*big.Rat) *big.Rat {
	sum, mx, my := new(big.Rat), mean(x), mean(y)
	for i := range x {
		sum.Add(sum, mul(sub(x[i], mx), sub(y[i], my)))
	}
	return sum
}

func covariance(lost int, finish func(*big.Rat) any) func([][]any) any {
	return over(lost+1, func(x, y []*big.Rat) any { return finish(quo(comoment(x, y), whole(len(x)-lost))) })
}

func deviation(x *big.Rat) any { return root(x) }

func quantile(q *big.Rat) func([][]any) any {
	return over(1, func(x, _ []*big.Rat) any {
		slices.SortFunc(x, (*big.Rat).Cmp)
		at := mul(q, whole(len(x)-1))
		below := int(new(big.Int).Quo(at.Num(), at.Denom()).Int64())
		return nearest(add(x[below], mul(sub(at, whole(below)), sub(x[min(below+1, len(x)-1)], x[below]))))
	})
}

// statistics are the aggregates whose floats DuckDB rounds along the way. X and Y are numbers.
var statistics = []struct {
	call  string
	truth func([][]any) any
}{
	{"sum(X::DOUBLE)", over(1, func(x, _ []*big.Rat) any { return nearest(total(x)) })},
	{"avg(X)", over(1, func(x, _ []*big.Rat) any { return nearest(mean(x)) })},
	{"var_samp(X)", covariance(1, nearest)},
	{"var_pop(X)", covariance(0, nearest)},
	{"stddev(X)", covariance(1, deviation)},
	{"stddev_pop(X)", covariance(0, deviation)},
	{"covar_samp(X, Y)", covariance(1, nearest)},
	{"covar_pop(X, Y)", covariance(0, nearest)},
	{"median(X)", quantile(big.NewRat(1, 2))},
	{"quantile_cont(X, 0.3)", quantile(big.NewRat(3, 10))},
	{"corr(X, Y)", over(1, func(x, y []*big.Rat) any {
		xy, spread := comoment(x, y), mul(comoment(x, x), comoment(y, y))
		if spread.Sign() == 0 {
			return math.NaN()
		}
		return float64(xy.Sign()) * root(quo(mul(xy, xy), spread))
	})},
	{"regr_slope(X, Y)", over(1, func(y, x []*big.Rat) any {
		if comoment(x, x).Sign() == 0 {
			return math.NaN()
		}
		return nearest(quo(comoment(x, y), comoment(x, x)))
	})},
	{"product(X)", over(1, func(x, _ []*big.Rat) any {
		product := whole(1)
		for _, v := range x {
			product.Mul(product, v)
		}
		return nearest(product)
	})},
}
