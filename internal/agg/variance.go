package agg

import "math"

// estimate is hi + lo, which is within 2^-98 × size of a sum.
type estimate struct{ hi, lo, size float64 }

// twoSum returns a + b and, exactly, what rounding it lost.
func twoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	part := sum - a
	return sum, (a - (sum - part)) + (b - part)
}

// estimate approximates the sum of term k, if it is all in a few digits whose
// exponents are within the given distance of zero.
func (g moments) estimate(k, reach int) (e estimate, ok bool) {
	const mostDigits = 6 // so that lo is the sum of 12 terms, each under 2^-53 × size
	group, w := g.first+uint32(g.i), &g.sums.windows[g.measures[k]]
	if w.digits > mostDigits || w.low < -reach || w.high() > reach || w.outliers.of(group) != nil {
		return e, false
	}
	unit := math.Float64frombits(uint64(1023+w.low) << 52)
	for _, digit := range g.sums.row(group)[w.at:][:w.digits] {
		top := float64(digit)
		part, lost := float64(top*unit), 0.0
		e.hi, lost = twoSum(e.hi, part)
		e.lo += lost + float64(float64(digit-int64(top))*unit)
		e.size += math.Abs(part)
		unit *= 1 << digitBits
	}
	return e, true
}

// quickVariance returns the variance, or its root, from about 100 bits of the
// sums. It reports false unless every value within the error bound rounds to the
// same double, so a result is the one that exact arithmetic gives.
func (g moments) quickVariance(lost int64, root bool) (float64, bool) {
	const reach = 220 // far enough from both ends that no product below overflows or loses bits
	sum, ok := g.estimate(0, reach)
	squares, okToo := g.estimate(1, 2*reach)
	n := float64(g.n)
	pairs := float64(n * float64(g.n-lost))
	for range g.f.Args[0].Scale {
		pairs *= 100
	}
	if !ok || !okToo || pairs >= 1<<53 {
		return 0, false
	}
	p, q := float64(n*squares.hi), float64(sum.hi*sum.hi)
	hi, lo := twoSum(p, -q)
	lo += (math.FMA(n, squares.hi, -p) - math.FMA(sum.hi, sum.hi, -q)) + (float64(n*squares.lo) - float64(2*sum.hi*sum.lo))
	if hi, lo = twoSum(hi, lo); hi <= 0 {
		return 0, false
	}
	// The sums' errors and the roundings above come to under 2^-95 of the sizes. Those
	// below are smaller still, since the sizes are at least hi.
	relative := 0x1p-92 * (float64(n*squares.size) + float64(sum.size*sum.size)) / hi
	x := hi / pairs
	rest := (math.FMA(-x, pairs, hi) + lo) / pairs
	if root {
		r := math.Sqrt(x)
		x, rest = r, (math.FMA(-r, r, x)+rest)/(2*r)
	}
	bound := float64(x * relative)
	below := x + (rest - bound)
	return below, below == x+(rest+bound)
}
