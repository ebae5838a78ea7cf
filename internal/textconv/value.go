package textconv

import (
	"math"
	"strconv"

	"github.com/sumac/sumac/internal/wide"
)

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// Scale is the number of digits after the point once the exponent is applied.
func (n *Number) Scale() int { return max(n.Frac-n.Exp, 0) }

// WholeDigits is the number of digits before the point once the exponent is applied.
func (n *Number) WholeDigits() int {
	if n.Digits == 0 {
		return 0
	}
	return max(n.Digits+n.Exp-n.Frac, 0)
}

// Scaled returns the number × 10^scale, rounded half away from zero. It reports
// whether that lost nothing, and whether it is finite and fits.
func (n *Number) Scaled(scale int) (x wide.Int128, exact, ok bool) {
	shift := n.Exp - n.Frac + scale
	if uint(shift) < wordDigits && n.Digits <= wordDigits && n.Digits+shift < wordDigits {
		return wide.From64(Plain{n.mantissa, 0, n.Negative}.Scaled(shift)), true, n.Special == 0
	}
	return n.scaledLong(n.Digits + shift)
}

// Scaled returns the number × 10^scale, which must be whole and fit.
func (p Plain) Scaled(scale int) int64 {
	minus := -uint64(bit(p.Negative))
	return int64(p.Mantissa*powersOfTen[scale-p.Frac] ^ minus - minus)
}

// Below reports whether the number has at most the given digits, up to 19, without leading zeros.
func (p Plain) Below(digits int) bool { return p.Mantissa < powersOfTen[digits] }

// Float rounds the number once. It has at most 18 places.
func (p Plain) Float() float64 {
	// If both operands are exact, the division is the one rounding.
	x := float64(int64(p.Mantissa)) / float64(int64(powersOfTen[p.Frac]))
	if p.Mantissa > 1<<53 {
		x = wide.Mean(wide.Int128{Lo: p.Mantissa}, 0, int64(powersOfTen[p.Frac]))
	}
	return math.Float64frombits(math.Float64bits(x) | uint64(bit(p.Negative))<<63)
}

// scaledLong returns the value of the first keep digits, with zeros after the last.
func (n *Number) scaledLong(keep int) (x wide.Int128, exact, ok bool) {
	if n.Digits == 0 || keep > wide.MaxDigits+1 {
		return x, n.Digits == 0, n.Digits == 0 && n.Special == 0
	}
	// The sum runs downwards, where there is room for one more value. Digits wait
	// in a word until it is full.
	var pending, waiting int64
	flush := func() {
		var fits, adds bool
		x, fits = x.MulCheck(wide.From64(int64(powersOfTen[waiting])))
		x, adds = x.SubCheck(wide.From64(pending))
		ok, pending, waiting = ok && fits && adds, 0, 0
	}
	push := func(digit byte) {
		if pending, waiting = pending*10+int64(digit), waiting+1; waiting == wordDigits-1 {
			flush()
		}
	}
	exact, ok = true, true
	seen, roundUp := 0, false
	for i := range len(n.body) {
		digit := n.body[i] - '0'
		switch {
		case digit > 9 || digit == 0 && seen == 0:
			continue
		case seen < keep:
			push(digit)
		default:
			exact, roundUp = exact && digit == 0, roundUp || seen == keep && digit >= 5
		}
		seen++
	}
	for ; seen < keep; seen++ {
		push(0)
	}
	pending += int64(bit(roundUp))
	if flush(); ok && !n.Negative {
		x, ok = wide.Int128{}.SubCheck(x)
	}
	return x, exact, ok
}

// Float rounds the number once to 32 or 64 bits. If it is too large, the result
// is an infinity and not ok.
func (n *Number) Float(bits int) (x float64, ok bool) {
	switch places := n.Frac - n.Exp; {
	case n.Digits == 0:
		if x = n.Special; math.IsNaN(x) {
			return x, true
		}
	case bits != 64 || n.Digits > wordDigits || uint(places) >= wordDigits:
		x = n.floatLong(bits)
	default:
		x = Plain{Mantissa: n.mantissa, Frac: places}.Float()
	}
	return math.Float64frombits(math.Float64bits(x) | uint64(bit(n.Negative))<<63), x <= math.MaxFloat64 || n.Digits == 0
}

func (n *Number) floatLong(bits int) float64 {
	var room [48]byte
	spelling := room[:0]
	for i := range len(n.body) {
		if c := n.body[i]; IsDigit(c) && (c != '0' || len(spelling) > 0) {
			spelling = append(spelling, c)
		}
	}
	spelling = strconv.AppendInt(append(spelling, 'e'), int64(n.Exp-n.Frac), 10)
	x, _ := strconv.ParseFloat(Borrow(spelling), bits) // the only error is overflow, to an infinity
	return x
}
