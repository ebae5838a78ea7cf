package oracle

import (
	"math"
	"math/big"
	"strings"

	"github.com/sumac/sumac/internal/vec"
)

// statistic computes a function of moments, or reports false for NULL.
func (c Call) statistic(xs, ys []vec.Value) (float64, bool) {
	if strings.HasPrefix(c.Name, "weighted_") {
		return c.weighted(xs, ys), true
	}
	n, lost := len(xs), 0
	if strings.HasSuffix(c.Name, "_samp") {
		lost = 1
	}
	if n <= lost || c.Name == "skewness" && n < 3 || c.Name == "kurtosis" && n < 4 {
		return 0, false
	}
	if !allFinite(xs) || !allFinite(ys) {
		return math.NaN(), true
	}
	dx, meanX := deviations(xs)
	dy, meanY := deviations(ys)
	xx, yy, xy := dot(dx, dx), dot(dy, dy), dot(dx, dy)
	switch c.Name {
	case "var_samp", "var_pop", "covar_samp", "covar_pop":
		return round(quo(xy, whole(n-lost))), true
	case "stddev_samp", "stddev_pop":
		return root(quo(xx, whole(n-lost))), true
	case "corr":
		if xx.Sign() == 0 || yy.Sign() == 0 {
			return math.NaN(), true
		}
		return math.Copysign(root(quo(mul(xy, xy), mul(xx, yy))), float64(xy.Sign())), true
	case "regr_r2":
		if xx.Sign() == 0 || yy.Sign() == 0 {
			return 1, yy.Sign() != 0
		}
		return round(quo(mul(xy, xy), mul(xx, yy))), true
	case "regr_slope":
		if yy.Sign() == 0 {
			return math.NaN(), true
		}
		return round(quo(xy, yy)), true
	case "regr_intercept":
		if yy.Sign() == 0 {
			return 0, false
		}
		return round(sub(meanX, mul(quo(xy, yy), meanY))), true
	case "skewness", "kurtosis":
		if xx.Sign() == 0 {
			return 0, false
		}
		variance := quo(xx, whole(n-1))
		if c.Name == "skewness" {
			top := mul(big.NewRat(int64(n), int64((n-1)*(n-2))), dot(dx, dx, dx))
			return math.Copysign(root(quo(mul(top, top), mul(variance, mul(variance, variance)))), float64(top.Sign())), true
		}
		k := mul(big.NewRat(int64(n*(n+1)), int64((n-1)*(n-2)*(n-3))), quo(dot(dx, dx, dx, dx), mul(variance, variance)))
		return round(sub(k, big.NewRat(int64(3*(n-1)*(n-1)), int64((n-2)*(n-3))))), true
	}
	panic("oracle: no definition of " + c.Name)
}

func deviations(xs []vec.Value) (ds []*big.Rat, mean *big.Rat) {
	ds = exacts(xs)
	mean = quo(sum(ds), whole(len(ds)))
	for _, d := range ds {
		d.Sub(d, mean)
	}
	return ds, mean
}

// dot sums the products of the lists' elements.
func dot(first []*big.Rat, others ...[]*big.Rat) *big.Rat {
	total := new(big.Rat)
	for i, p := range first {
		for _, list := range others {
			p = mul(p, list[i])
		}
		total.Add(total, p)
	}
	return total
}

func (c Call) weighted(xs, ws []vec.Value) float64 {
	mean := c.Name == "weighted_avg"
	if mean && !allFinite(ws) {
		return math.NaN()
	}
	weight := whole(1)
	if mean {
		weight = sum(exacts(ws))
	}
	if !allFinite(xs) || !allFinite(ws) {
		x := 0.0
		for i := range xs {
			x += rough(xs[i]) * rough(ws[i])
		}
		return x / float64(weight.Sign())
	}
	total := dot(exacts(xs), exacts(ws))
	if weight.Sign() == 0 {
		return float64(total.Sign()) / float64(weight.Sign())
	}
	return round(quo(total, weight))
}
