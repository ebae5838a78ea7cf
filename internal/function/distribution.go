package function

import (
	"github.com/sumac/sumac/internal/dmath"
	"github.com/sumac/sumac/internal/expr"
)

func (r *Registry) addDistributions() {
	r.fixed("erf", "(x DOUBLE) DOUBLE", "the error function", ofDouble(dmath.Erf))
	r.fixed("erfc", "(x DOUBLE) DOUBLE", "1 - erf(x), with all its digits", ofDouble(dmath.Erfc))
	r.fixed("normal_pdf", "(z DOUBLE) DOUBLE", "the standard normal density", ofDouble(dmath.NormalDensity))
	r.fixed("normal_cdf", "(z DOUBLE) DOUBLE", "the standard normal probability below z", ofDouble(dmath.Normal))
	r.fixed("normal_sf", "(z DOUBLE) DOUBLE", "the standard normal probability above z", ofDouble(func(z float64) float64 { return dmath.Normal(-z) }))
	r.fixed("normal_inv", "(p DOUBLE) DOUBLE", "the z that has probability p below it", ofDouble(dmath.NormalQuantile))
	r.fixed("t_cdf", "(t DOUBLE, df DOUBLE) DOUBLE", "Student's probability below t", ofDoubles(dmath.Student))
	r.fixed("t_sf", "(t DOUBLE, df DOUBLE) DOUBLE", "Student's probability above t", ofDoubles(func(t, df float64) float64 { return dmath.Student(-t, df) }))
	r.fixed("t_inv", "(p DOUBLE, df DOUBLE) DOUBLE", "the t that has probability p below it", ofDoubles(dmath.StudentQuantile))
	r.fixed("chi2_cdf", "(x DOUBLE, df DOUBLE) DOUBLE", "the chi-squared probability below x", positive(below))
	r.fixed("chi2_sf", "(x DOUBLE, df DOUBLE) DOUBLE", "the chi-squared probability above x", positive(above))
	r.fixed("chi2_inv", "(p DOUBLE, df DOUBLE) DOUBLE", "the chi-squared value that has probability p below it", positive(dmath.Positive.Quantile))
	r.fixed("f_cdf", "(f DOUBLE, df1 DOUBLE, df2 DOUBLE) DOUBLE", "the F distribution's probability below f", positive(below))
	r.fixed("f_sf", "(f DOUBLE, df1 DOUBLE, df2 DOUBLE) DOUBLE", "the F distribution's probability above f", positive(above))
	r.fixed("f_inv", "(p DOUBLE, df1 DOUBLE, df2 DOUBLE) DOUBLE", "the F value that has probability p below it", positive(dmath.Positive.Quantile))
}

func below(d dmath.Positive, x float64) float64 { return d.Side(x, false) }
func above(d dmath.Positive, x float64) float64 { return d.Side(x, true) }

// positive asks f of the chi-squared distribution, or given two degrees of freedom, of F.
func positive(f func(dmath.Positive, float64) float64) expr.Function {
	return expr.Function{Run: func(c *call) {
		x, first, last, out := c.Args[0].Floats(), c.Args[1].Floats(), c.Args[len(c.Args)-1].Floats(), c.Floats()
		for _, i := range c.Rows() {
			if len(c.Args) == 2 {
				out[i] = f(dmath.ChiSquared(first.At(i)), x.At(i))
			} else {
				out[i] = f(dmath.F(first.At(i), last.At(i)), x.At(i))
			}
		}
	}}
}
