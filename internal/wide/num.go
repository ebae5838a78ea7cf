package wide

import (
	"math"
	"math/big"
	"math/bits"
)

// Num is an exact number of any size: an integer times a power of two. Sums and
// products of doubles are such numbers. Methods set their receiver, reusing its
// storage, and return it; it may be one of the operands. The zero Num is 0.
type Num struct {
	mag nat
	exp int
	neg bool
	// spare is where a result is built, since mag may be an operand's.
	spare nat
}

// SetInt sets z to x.
func (z *Num) SetInt(x Int128) *Num {
	hi, lo := x.Magnitude()
	z.mag, z.exp, z.neg = trim(append(z.mag[:0], lo, hi)), 0, x.Hi < 0
	return z
}

// SetInt64 sets z to x.
func (z *Num) SetInt64(x int64) *Num { return z.SetInt(From64(x)) }

// SetFloat sets z to the finite x.
func (z *Num) SetFloat(x float64) *Num {
	m, exp := Unpack(x)
	return z.SetInt64(m).Scale(exp)
}

// Unpack returns the finite x as m × 2^exp, with |m| < 2^53.
func Unpack(x float64) (m int64, exp int) {
	b := int64(math.Float64bits(x))
	m, exp = b&(1<<52-1), int(b>>52&0x7ff)
	if exp != 0 {
		m |= 1 << 52
	}
	return m ^ b>>63 - b>>63, max(exp, 1) - 1075
}

// SetDigits sets z to the sum of digits[i] × 2^(exp + i×width), for a width
// below 64. Digits are signed, and may be wider than width.
func (z *Num) SetDigits(digits []int64, width, exp int) *Num {
	for len(digits) > 0 && digits[0] == 0 {
		digits, exp = digits[1:], exp+width
	}
	for len(digits) > 0 && digits[len(digits)-1] == 0 {
		digits = digits[:len(digits)-1]
	}
	// window holds the digits so far, less the words already written out.
	var window Int128
	var over int64
	mag, at := z.mag[:0], uint(0)
	for _, d := range digits {
		if at >= 64 {
			mag, at = append(mag, window.Lo), at-64
			window, over = Int128{uint64(window.Hi), over}, over>>63
		}
		lo, c := bits.Add64(window.Lo, uint64(d)<<(at&63), 0)
		hi, c := bits.Add64(uint64(window.Hi), uint64(d>>1>>(63-at&63)), c)
		window, over, at = Int128{lo, int64(hi)}, over+d>>63+int64(c), at+uint(width)
	}
	z.mag, z.neg = magnitude(append(mag, window.Lo, uint64(window.Hi), uint64(over)))
	z.exp = exp
	return z
}

// Set sets z to x.
func (z *Num) Set(x *Num) *Num {
	z.mag, z.exp, z.neg = append(z.mag[:0], x.mag...), x.exp, x.neg
	return z
}

// Scale multiplies z by 2^n.
func (z *Num) Scale(n int) *Num {
	z.exp += n
	return z
}

// Negate changes z's sign.
func (z *Num) Negate() *Num {
	z.neg = !z.neg && len(z.mag) > 0
	return z
}

// Sign returns -1, 0 or 1.
func (z *Num) Sign() int {
	if z.neg {
		return -1
	}
	return min(1, len(z.mag))
}

// Span returns the exponents of z's lowest set bit and of the bit above its
// highest. z must not be zero.
func (z *Num) Span() (lo, hi int) {
	i := 0
	for z.mag[i] == 0 {
		i++
	}
	return z.exp + 64*i + bits.TrailingZeros64(z.mag[i]), z.exp + bitLen(z.mag)
}

// Digit returns the width bits of |z| from exponent exp up, with z's sign.
func (z *Num) Digit(exp, width int) int64 {
	word := func(i int) uint64 {
		if uint(i) < uint(len(z.mag)) {
			return z.mag[i]
		}
		return 0
	}
	at := exp - z.exp
	d := int64((word(at>>6)>>(at&63) | word(at>>6+1)<<(64-at&63)) & (1<<width - 1))
	if z.neg {
		return -d
	}
	return d
}

// Mul sets z to x × y.
func (z *Num) Mul(x, y *Num) *Num {
	z.mag, z.spare, z.exp = multiply(z.spare, x.mag, y.mag), z.mag, x.exp+y.exp
	z.neg = x.neg != y.neg && len(z.mag) > 0
	return z
}

// Add sets z to x + y.
func (z *Num) Add(x, y *Num) *Num { return z.sum(x, y, y.neg) }

// Sub sets z to x - y.
func (z *Num) Sub(x, y *Num) *Num { return z.sum(x, y, !y.neg) }

func (z *Num) sum(x, y *Num, subtract bool) *Num {
	switch {
	case len(y.mag) == 0:
		return z.Set(x)
	case len(x.mag) == 0:
		z.Set(y).neg = subtract
		return z
	}
	exp := min(x.exp, y.exp)
	xs, ys := x.exp-exp, y.exp-exp
	sum := zeros(z.spare, max(len(x.mag)+xs>>6, len(y.mag)+ys>>6)+2)
	addShifted(sum, x.mag, xs, x.neg)
	addShifted(sum, y.mag, ys, subtract)
	z.spare, z.exp = z.mag, exp
	z.mag, z.neg = magnitude(sum)
	return z
}

// Int returns z, and whether it is an integer that fits.
func (z *Num) Int() (Int128, bool) {
	if len(z.mag) == 0 {
		return Int128{}, true
	}
	if lo, hi := z.Span(); lo < 0 || hi > 128 {
		return Int128{}, false
	}
	abs := Num{mag: z.mag, exp: z.exp}
	word := func(exp int) uint64 { return uint64(abs.Digit(exp, 32) | abs.Digit(exp+32, 32)<<32) }
	return FromMagnitude(z.neg, word(64), word(0))
}

// Rat returns z as a big.Rat.
func (z *Num) Rat() *big.Rat {
	n, d := new(big.Int), big.NewInt(1)
	for i := len(z.mag) - 1; i >= 0; i-- {
		n.Or(n.Lsh(n, 64), new(big.Int).SetUint64(z.mag[i]))
	}
	if z.neg {
		n.Neg(n)
	}
	return new(big.Rat).SetFrac(n.Lsh(n, uint(max(0, z.exp))), d.Lsh(d, uint(max(0, -z.exp))))
}
