// Package wide is integer arithmetic past 64 bits, and the only place where an
// exact value is rounded to a double: an integer, a ratio of two, or the root
// of a ratio, always to nearest with ties to even.
package wide

import (
	"math/big"
	"math/bits"
	"strconv"
)

// Int128 is a two's-complement integer, laid out as on a little-endian machine.
type Int128 struct {
	Lo uint64
	Hi int64
}

// MaxDigits is the most decimal digits that always fit an Int128.
const MaxDigits = 38

// Pow10 holds the powers of ten up to 10^MaxDigits.
var Pow10 = func() (p [MaxDigits + 1]Int128) {
	p[0].Lo = 1
	for i := 1; i < len(p); i++ {
		p[i], _ = p[i-1].MulCheck(From64(10))
	}
	return p
}()

// From64 sign-extends x.
func From64(x int64) Int128 { return Int128{uint64(x), x >> 63} }

// Mul64 is the full product of two signed words.
func Mul64(a, b int64) Int128 {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return Int128{lo, int64(hi) - a>>63&b - b>>63&a}
}

// IsInt64 reports whether Int64 loses nothing.
func (a Int128) IsInt64() bool { return a.Hi == int64(a.Lo)>>63 }

// Int64 returns the low word.
func (a Int128) Int64() int64 { return int64(a.Lo) }

// IsZero reports whether a is 0.
func (a Int128) IsZero() bool { return a == Int128{} }

// Sign returns -1, 0 or 1.
func (a Int128) Sign() int { return a.Cmp(Int128{}) }

// Less reports whether a < b.
func (a Int128) Less(b Int128) bool { return a.Hi < b.Hi || a.Hi == b.Hi && a.Lo < b.Lo }

// Cmp returns -1, 0 or 1 as a is below, equal to or above b.
func (a Int128) Cmp(b Int128) int {
	switch {
	case a == b:
		return 0
	case a.Less(b):
		return -1
	}
	return 1
}

// Add returns a + b, wrapping.
func (a Int128) Add(b Int128) Int128 {
	lo, c := bits.Add64(a.Lo, b.Lo, 0)
	return Int128{lo, a.Hi + b.Hi + int64(c)}
}

// Sub returns a - b, wrapping.
func (a Int128) Sub(b Int128) Int128 {
	lo, c := bits.Sub64(a.Lo, b.Lo, 0)
	return Int128{lo, a.Hi - b.Hi - int64(c)}
}

// Neg returns -a, wrapping.
func (a Int128) Neg() Int128 { return Int128{}.Sub(a) }

// AddCheck returns a + b and whether it fits.
func (a Int128) AddCheck(b Int128) (Int128, bool) {
	s := a.Add(b)
	return s, (a.Hi^s.Hi)&(b.Hi^s.Hi) >= 0
}

// SubCheck returns a - b and whether it fits.
func (a Int128) SubCheck(b Int128) (Int128, bool) {
	s := a.Sub(b)
	return s, (a.Hi^b.Hi)&(a.Hi^s.Hi) >= 0
}

// Magnitude returns |a| as an unsigned number, which always fits.
func (a Int128) Magnitude() (hi, lo uint64) {
	if a.Hi < 0 {
		a = a.Neg()
	}
	return uint64(a.Hi), a.Lo
}

// FromMagnitude returns the signed value of a magnitude, and whether it fits.
func FromMagnitude(neg bool, hi, lo uint64) (Int128, bool) {
	a := Int128{lo, int64(hi)}
	if neg {
		a = a.Neg()
		return a, a.Hi < 0 || a.IsZero()
	}
	return a, a.Hi >= 0
}

// MulCheck returns a × b and whether it fits.
func (a Int128) MulCheck(b Int128) (Int128, bool) {
	ah, al := a.Magnitude()
	bh, bl := b.Magnitude()
	if ah != 0 && bh != 0 {
		return Int128{}, false
	}
	if bh != 0 {
		ah, al, bl = bh, bl, al
	}
	hi, lo := bits.Mul64(al, bl)
	over, mid := bits.Mul64(ah, bl)
	hi, carry := bits.Add64(hi, mid, 0)
	p, ok := FromMagnitude((a.Hi < 0) != (b.Hi < 0), hi, lo)
	return p, ok && over|carry == 0
}

// QuoRem divides towards zero; the remainder has a's sign. b must not be 0.
// The one quotient that does not fit, of the least value by -1, wraps.
func (a Int128) QuoRem(b Int128) (q, r Int128) {
	ah, al := a.Magnitude()
	bh, bl := b.Magnitude()
	var qh, ql, rh, rl uint64
	if bh == 0 {
		qh = ah / bl
		ql, rl = bits.Div64(ah%bl, al, bl)
	} else {
		// The estimate from the divisor's top word is the quotient or one more.
		s := uint(bits.LeadingZeros64(bh))
		ql, _ = bits.Div64(ah>>1, ah<<63|al>>1, bh<<s|bl>>(64-s))
		if ql >>= 63 - s; ql != 0 {
			ql--
		}
		ph, pl := bits.Mul64(bl, ql)
		rest := Int128{al, int64(ah)}.Sub(Int128{pl, int64(ph + bh*ql)})
		if uint64(rest.Hi) > bh || uint64(rest.Hi) == bh && rest.Lo >= bl {
			ql++
			rest = rest.Sub(Int128{bl, int64(bh)})
		}
		rh, rl = uint64(rest.Hi), rest.Lo
	}
	q, _ = FromMagnitude((a.Hi < 0) != (b.Hi < 0), qh, ql)
	r, _ = FromMagnitude(a.Hi < 0, rh, rl)
	return q, r
}

// FitsDigits reports whether |a| < 10^n.
func (a Int128) FitsDigits(n int) bool { return a.Less(Pow10[n]) && Pow10[n].Neg().Less(a) }

// Append appends a in decimal.
func (a Int128) Append(dst []byte) []byte {
	if a.IsInt64() {
		return strconv.AppendInt(dst, a.Int64(), 10)
	}
	q, r := a.QuoRem(Pow10[18])
	_, low := r.Magnitude()
	dst = q.Append(dst)
	var pad [19]byte
	return append(dst, strconv.AppendUint(pad[:0], 1e18+low, 10)[1:]...)
}

// String returns a in decimal.
func (a Int128) String() string { return string(a.Append(nil)) }

// Big returns a as a big.Int.
func (a Int128) Big() *big.Int {
	z := big.NewInt(a.Hi)
	return z.Add(z.Lsh(z, 64), new(big.Int).SetUint64(a.Lo))
}

// FromBig converts x and reports whether it fits.
func FromBig(x *big.Int) (Int128, bool) {
	if x.BitLen() > 128 {
		return Int128{}, false
	}
	var w [2]uint64
	for i, word := range x.Bits() {
		w[i*bits.UintSize/64] |= uint64(word) << (i * bits.UintSize % 64)
	}
	return FromMagnitude(x.Sign() < 0, w[1], w[0])
}
