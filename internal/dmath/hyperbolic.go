package dmath

import "math"

// hyperbolic returns s, c and e with sinh(x) = s × 2^e and cosh(x) = c × 2^e,
// for tiny ≤ x ≤ expLimit.
func hyperbolic(x float64) (s, c pair, e int) {
	m, e := expParts(pair{hi: x})
	inverse := one.div(m).scale(-2 * e)
	return m.add(inverse.neg()), m.add(inverse), e - 1
}

// Sinh returns the hyperbolic sine.
func Sinh(x float64) float64 {
	if math.IsNaN(x) || math.Abs(x) < tiny {
		return x
	}
	s, _, e := hyperbolic(min(math.Abs(x), expLimit))
	return math.Copysign(math.Ldexp(s.hi, e), x)
}

// Cosh returns the hyperbolic cosine.
func Cosh(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	_, c, e := hyperbolic(min(math.Abs(x), expLimit))
	return math.Ldexp(c.hi, e)
}

// Tanh returns the hyperbolic tangent.
func Tanh(x float64) float64 {
	if math.IsNaN(x) || math.Abs(x) < tiny {
		return x
	}
	s, c, _ := hyperbolic(min(math.Abs(x), expLimit))
	return math.Copysign(s.div(c).hi, x)
}

// Asinh returns the inverse hyperbolic sine.
func Asinh(x float64) float64 {
	if !finite(x) || math.Abs(x) < tiny {
		return x
	}
	return math.Copysign(inverseHyperbolic(math.Abs(x), 1), x)
}

// Acosh returns the inverse hyperbolic cosine.
func Acosh(x float64) float64 {
	switch {
	case x < 1:
		return math.NaN()
	case !finite(x):
		return x
	}
	return inverseHyperbolic(x, -1)
}

// inverseHyperbolic is ln(x + √(x² + c)).
func inverseHyperbolic(x, c float64) float64 {
	if x > 0x1p60 {
		return ln(x).add(ln2).hi
	}
	return lnOf(product(x, x).plus(c).sqrt().plus(x)).hi
}

// Atanh returns the inverse hyperbolic tangent.
func Atanh(x float64) float64 {
	switch size := math.Abs(x); {
	case !(size <= 1):
		return math.NaN()
	case size == 1:
		return math.Inf(int(x))
	case size < tiny:
		return x
	}
	return lnOf(sum(1, x).div(sum(1, -x))).hi / 2
}
