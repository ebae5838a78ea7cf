package function

import (
	"math"

	"github.com/sumac/sumac/internal/dmath"
	"github.com/sumac/sumac/internal/expr"
)

func (r *Registry) addMath() {
	r.bound("add", "(a ANY, [b ANY]) ANY", "a + b", operator("+"))
	r.bound("subtract", "(a ANY, [b ANY]) ANY", "a - b", operator("-"))
	r.bound("multiply", "(a ANY, b ANY) ANY", "a * b", operator("*"))
	r.bound("divide", "(a NUMBER, b NUMBER) NUMBER", "a // b", operator("//"))
	r.bound("mod", "(a NUMBER, b NUMBER) NUMBER", "a % b", operator("%"))
	r.bound("xor", "(a INTEGER, b INTEGER) INTEGER", "the bits that are set in just one of a and b", operator("xor"))
	r.bound("abs", "(x NUMBER) NUMBER", "x without its sign", operator("abs"))
	r.fixed("sign", "(x DOUBLE) TINYINT", "-1, 0 or 1", expr.Unary(readFloats, (*call).Ints, "", sign))
	r.bound("round", "(x NUMBER, [places BIGINT]) NUMBER", "x rounded, with halves away from zero; negative places round to tens, hundreds and so on", rounding(expr.HalfAway))
	r.bound("round_even,roundbankers", "(x NUMBER, [places BIGINT]) NUMBER", "x rounded, with halves going to the even digit", rounding(expr.HalfEven))
	r.bound("trunc", "(x NUMBER, [places BIGINT]) NUMBER", "x rounded towards zero", rounding(expr.TowardZero))
	r.bound("floor", "(x NUMBER) NUMBER", "the whole number at or below x", rounding(expr.Down))
	r.bound("ceil,ceiling", "(x NUMBER) NUMBER", "the whole number at or above x", rounding(expr.Up))
	r.bound("width_bucket", "(x NUMBER, low NUMBER, high NUMBER, n BIGINT) BIGINT", "which of n equal buckets holds x: 0 below low, n + 1 from high on", bindWidthBucket)
	r.bound("equi_width_bins", "(low NUMBER, high NUMBER, n BIGINT, round BOOLEAN) NUMBER[]", "the upper ends of n equal bins, for histogram; or of about n at round numbers", bindBins)
	r.fixed("sqrt", "(x DOUBLE) DOUBLE", "the square root", ofDouble(math.Sqrt))
	r.fixed("cbrt", "(x DOUBLE) DOUBLE", "the cube root", ofDouble(dmath.Cbrt))
	r.fixed("exp", "(x DOUBLE) DOUBLE", "e to the power x", ofDouble(dmath.Exp))
	r.fixed("ln", "(x DOUBLE) DOUBLE", "the natural logarithm", ofDouble(dmath.Log))
	r.fixed("log10,log", "(x DOUBLE) DOUBLE", "the logarithm to base 10", ofDouble(dmath.Log10))
	r.fixed("log2", "(x DOUBLE) DOUBLE", "the logarithm to base 2", ofDouble(dmath.Log2))
	r.fixed("sin", "(x DOUBLE) DOUBLE", "the sine of x radians", ofDouble(dmath.Sin))
	r.fixed("cos", "(x DOUBLE) DOUBLE", "the cosine of x radians", ofDouble(dmath.Cos))
	r.fixed("tan", "(x DOUBLE) DOUBLE", "the tangent of x radians", ofDouble(dmath.Tan))
	r.fixed("cot", "(x DOUBLE) DOUBLE", "the cotangent of x radians", ofDouble(dmath.Cot))
	r.fixed("asin", "(x DOUBLE) DOUBLE", "the angle whose sine is x", ofDouble(dmath.Asin))
	r.fixed("acos", "(x DOUBLE) DOUBLE", "the angle whose cosine is x", ofDouble(dmath.Acos))
	r.fixed("atan", "(x DOUBLE) DOUBLE", "the angle whose tangent is x", ofDouble(dmath.Atan))
	r.fixed("sinh", "(x DOUBLE) DOUBLE", "the hyperbolic sine", ofDouble(dmath.Sinh))
	r.fixed("cosh", "(x DOUBLE) DOUBLE", "the hyperbolic cosine", ofDouble(dmath.Cosh))
	r.fixed("tanh", "(x DOUBLE) DOUBLE", "the hyperbolic tangent", ofDouble(dmath.Tanh))
	r.fixed("asinh", "(x DOUBLE) DOUBLE", "the inverse of sinh", ofDouble(dmath.Asinh))
	r.fixed("acosh", "(x DOUBLE) DOUBLE", "the inverse of cosh", ofDouble(dmath.Acosh))
	r.fixed("atanh", "(x DOUBLE) DOUBLE", "the inverse of tanh", ofDouble(dmath.Atanh))
	r.fixed("gamma", "(x DOUBLE) DOUBLE", "the gamma function: (x - 1)! for a whole x", ofDouble(dmath.Gamma))
	r.fixed("lgamma", "(x DOUBLE) DOUBLE", "the natural logarithm of the size of gamma(x)", ofDouble(dmath.LogGamma))
	r.fixed("even", "(x DOUBLE) DOUBLE", "the next even number away from zero, or x if it is one", ofDouble(even))
	r.bound("fdiv", "(x NUMBER, y NUMBER) DOUBLE", "floor(x / y)", then(operator("/"), "floor"))
	r.fixed("fmod", "(x DOUBLE, y DOUBLE) DOUBLE", "x - y * floor(x / y), which has the sign of y", ofDoubles(func(x, y float64) float64 { return x - float64(y*math.Floor(x/y)) }))
	r.fixed("nextafter", "(x FLOAT, y FLOAT) FLOAT", "the next FLOAT after x, towards y", ofDoubles(func(x, y float64) float64 { return float64(math.Nextafter32(float32(x), float32(y))) }))
	r.fixed("nextafter", "(x DOUBLE, y DOUBLE) DOUBLE", "the next DOUBLE after x, towards y", ofDoubles(math.Nextafter))
	r.fixed("signbit", "(x DOUBLE) BOOLEAN", "whether x is negative or -0", testsDouble(func(x float64) bool { return math.Signbit(x) && !math.IsNaN(x) }))
	r.fixed("degrees", "(x DOUBLE) DOUBLE", "x radians in degrees", ofDouble(func(x float64) float64 { return x * (180 / math.Pi) }))
	r.fixed("radians", "(x DOUBLE) DOUBLE", "x degrees in radians", ofDouble(func(x float64) float64 { return x * (math.Pi / 180) }))
	r.fixed("pow,power,**,^", "(x DOUBLE, y DOUBLE) DOUBLE", "x to the power y", ofDoubles(dmath.Pow))
	r.fixed("log", "(base DOUBLE, x DOUBLE) DOUBLE", "the logarithm to that base", ofDoubles(dmath.LogBase))
	r.fixed("atan2", "(y DOUBLE, x DOUBLE) DOUBLE", "the angle of the point (x, y)", ofDoubles(dmath.Atan2))
	r.fixed("pi", "() DOUBLE", "π", expr.Function{Run: func(c *call) { c.Floats()[0] = math.Pi }})
	r.fixed("isnan", "(x DOUBLE) BOOLEAN", "whether x is NaN", testsDouble(math.IsNaN))
	r.fixed("isinf", "(x DOUBLE) BOOLEAN", "whether x is an infinity", testsDouble(func(x float64) bool { return math.IsInf(x, 0) }))
	r.fixed("isfinite", "(x DOUBLE) BOOLEAN", "whether x is neither NaN nor an infinity", testsDouble(func(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }))
	r.fixed("isinf", "(t DATE|TIMESTAMP) BOOLEAN", "false, since no date is infinite", expr.Measures((*call).Bools, func(*row) bool { return false }))
	r.fixed("isfinite", "(t DATE|TIMESTAMP) BOOLEAN", "true, since no date is infinite", expr.Measures((*call).Bools, func(*row) bool { return true }))
}

func rounding(dir expr.Direction) binder {
	return func(s *site) (*expr.Expr, error) { return expr.Rounding(dir)(&s.Site) }
}

func ofDouble(f func(float64) float64) expr.Function {
	return expr.Function{Run: func(c *call) {
		x, out := c.Args[0].Floats(), c.Floats()
		for _, i := range c.Rows() {
			out[i] = f(x.At(i))
		}
	}}
}

func ofDoubles(f func(x, y float64) float64) expr.Function {
	return expr.Function{Run: func(c *call) {
		x, y, out := c.Args[0].Floats(), c.Args[1].Floats(), c.Floats()
		for _, i := range c.Rows() {
			out[i] = f(x.At(i), y.At(i))
		}
	}}
}

func testsDouble(f func(float64) bool) expr.Function {
	return expr.Unary(readFloats, (*call).Bools, "", func(x float64) (bool, bool) { return f(x), true })
}

func even(x float64) float64 {
	n := math.Ceil(math.Abs(x))
	if math.Mod(n, 2) == 1 {
		n++
	}
	return math.Copysign(n, x)
}

// sign serves every type: no exact number that is not zero becomes a zero double.
func sign(x float64) (int64, bool) {
	if x == 0 || math.IsNaN(x) {
		return 0, true
	}
	return int64(math.Copysign(1, x)), true
}
