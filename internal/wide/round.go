package wide

import (
	"math"
	"math/big"
	"math/bits"
)

// Every result is first estimated to 62 bits or more, within this many units.
// Only an estimate that close to half way between two doubles is then compared,
// exactly, with that midpoint.
const slack = 8

// rounding is a positive value cut at the last place of a double.
type rounding struct {
	mant uint64 // the value is near (mant + 1/2) × 2^exp, or on the side that side gives
	exp  int
	side int // -1 below the midpoint, 1 above it, 0 too close to tell
}

// cut splits the estimate q × 2^exp, which is within tolerance units of the truth.
func cut(q uint64, exp int, tolerance uint64) rounding {
	drop := max(bits.Len64(q)-53, -1074-exp)
	if drop > 63 {
		// Under the least double or near it: leave the doubtful cases to the comparison.
		if drop > 66 {
			return rounding{0, -1074, -1}
		}
		return rounding{0, -1074, 0}
	}
	r := rounding{mant: q >> (drop & 63), exp: exp + drop}
	rest, half := q&(1<<(drop&63)-1), uint64(1)<<((drop-1)&63)
	// Which side it is cannot be predicted, so it is found without a branch.
	_, above := bits.Sub64(half+tolerance, rest, 0)
	_, below := bits.Sub64(rest+tolerance, half, 0)
	r.side = int(above) - int(below)
	return r
}

// pack rounds to nearest; a side of 0 now means an exact tie, which goes to even.
func (r rounding) pack(neg bool) float64 {
	r.mant += uint64(r.side+int(r.mant&1)+1) >> 1
	// A full mantissa carries into the exponent field, as does a subnormal's.
	const infinity = 0x7ff << 52
	b := min(uint64(min(r.exp+1074, 0x7ff))<<52+r.mant, infinity)
	if neg {
		b |= 1 << 63
	}
	return math.Float64frombits(b)
}

// against compares |n / d| with m × 2^exp.
func against(n, d *Num, m nat, exp int) int {
	var a, b [8]uint64
	right := multiply(a[:0], m, d.mag)
	shift := n.exp - d.exp - exp
	if shift >= 0 {
		return compare(shifted(b[:0], n.mag, shift), right)
	}
	return compare(n.mag, shifted(b[:0], right, -shift))
}

// estimate returns |n / d| as q × 2^exp, with 2^62 <= q and an error under 3.
func estimate(n, d *Num) (q uint64, exp int) {
	nh, nl := top(n.mag)
	dh, _ := top(d.mag)
	q, _ = bits.Div64(nh>>1, nh<<63|nl>>1, dh)
	return q, n.exp + bitLen(n.mag) - d.exp - bitLen(d.mag) - 63
}

// Float rounds z. A value too large is an infinity; zero is +0.
func (z *Num) Float() float64 {
	if len(z.mag) == 0 {
		return 0
	}
	hi, _ := top(z.mag)
	r := cut(hi, z.exp+bitLen(z.mag)-64, 0)
	if r.side == 0 {
		r.side = against(z, &Num{mag: nat{1}}, nat{2*r.mant + 1}, r.exp-1)
	}
	return r.pack(z.neg)
}

// Scaled rounds x × 2^exp.
func Scaled(x Int128, exp int) float64 {
	hi, lo := x.Magnitude()
	if hi == 0 {
		if lo == 0 {
			return 0
		}
		hi, lo, exp = lo, 0, exp-64
	}
	// The last bit stands for all that follow, so a midpoint here is a true tie.
	s := uint(bits.LeadingZeros64(hi)) & 63
	q := hi<<s | lo>>1>>(63-s) | min(1, lo<<s)
	return scaledWord(q, exp+64-int(s), x.Hi < 0)
}

// scaledWord rounds q × 2^exp, for 2^62 <= q.
func scaledWord(q uint64, exp int, neg bool) float64 {
	if exp < -1074-63 {
		return (&Num{mag: nat{q}, exp: exp, neg: neg}).Float()
	}
	return cut(q, exp, 0).pack(neg)
}

// Ratio rounds n / d. Division by zero gives an infinity, or NaN for 0 / 0.
func Ratio(n, d *Num) float64 {
	if len(n.mag) == 0 || len(d.mag) == 0 {
		return float64(n.Sign()) / float64(min(1, len(d.mag)))
	}
	q, exp := estimate(n, d)
	r := cut(q, exp, slack)
	if r.side == 0 {
		r.side = against(n, d, nat{2*r.mant + 1}, r.exp-1)
	}
	return r.pack(n.neg != d.neg)
}

// Root rounds the square root of |n / d|. d must not be zero.
func Root(n, d *Num) float64 {
	if len(n.mag) == 0 {
		return 0
	}
	q, exp := estimate(n, d)
	// Widen q to 123 to 126 bits with an even exponent, and take one Newton step.
	shift := 62 - exp&1
	square := Int128{q << shift, int64(q >> (64 - shift))}
	guess := math.Sqrt(float64(q>>11) * float64(uint64(1)<<shift) * (1 << 11))
	root := uint64(guess)
	hi, lo := bits.Mul64(root, root)
	miss := square.Sub(Int128{lo, int64(hi)}) // under 2^78
	root += uint64(int64(float64(miss.Hi<<32|int64(miss.Lo>>32)) * (1 << 31) / guess))

	r := cut(root, (exp-shift)/2, slack)
	if r.side == 0 {
		hi, lo := bits.Mul64(2*r.mant+1, 2*r.mant+1)
		r.side = against(n, d, trim(nat{lo, hi}), 2*(r.exp-1))
	}
	return r.pack(false)
}

// Quotient rounds a / b × 10^tens, for |tens| <= MaxDigits. Division by zero
// gives an infinity, or NaN for 0 / 0. A decimal as a double is
// Quotient(x, From64(1), -scale).
func Quotient(a, b Int128, tens int) float64 {
	up, down := Pow10[max(0, tens)], Pow10[max(0, -tens)]
	if small(a) && small(b) && small(up) && small(down) && !a.IsZero() {
		// Both operands are exact doubles, so the hardware rounds once.
		if n, d := Mul64(a.Int64(), up.Int64()), Mul64(b.Int64(), down.Int64()); small(n) && small(d) {
			return float64(n.Int64()) / float64(d.Int64())
		}
	}
	var nw, dw [4]uint64
	return Ratio(&Num{mag: product(nw[:0], a, up), neg: a.Hi < 0}, &Num{mag: product(dw[:0], b, down), neg: b.Hi < 0})
}

// Mean rounds x × 2^exp / n, for n > 0.
func Mean(x Int128, exp int, n int64) float64 {
	hi, lo := x.Magnitude()
	if hi == 0 {
		if lo == 0 {
			return 0
		}
		hi, lo, exp = lo, 0, exp-64
	}
	s, t := uint(bits.LeadingZeros64(hi))&63, uint(bits.LeadingZeros64(uint64(n)))&63
	hi, lo = hi<<s|lo>>1>>(63-s), lo<<s
	q, rest := bits.Div64(hi>>1, hi<<63|lo>>1, uint64(n)<<t)
	// The quotient has 63 or 64 bits, and the last can stand for all that follow.
	rest |= lo & 1
	return scaledWord(q|(rest|-rest)>>63, exp+1+int(t)-int(s), x.Hi < 0)
}

func small(x Int128) bool { return x.IsInt64() && x.Lo+1<<53 <= 1<<54 }

func product(dst nat, a, b Int128) nat {
	ah, al := a.Magnitude()
	bh, bl := b.Magnitude()
	return multiply(dst, trim(nat{al, ah}), trim(nat{bl, bh}))
}

// Tie is the way that an exact half goes when rounding to an integer.
type Tie bool

// The ways.
const (
	ToEven       Tie = false
	AwayFromZero Tie = true
)

// Nearest rounds x to an integer, and reports whether that fits.
func Nearest(x *big.Rat, tie Tie) (Int128, bool) {
	q, r := new(big.Int).QuoRem(x.Num(), x.Denom(), new(big.Int))
	if c := r.Lsh(r, 1).CmpAbs(x.Denom()); c > 0 || c == 0 && (tie == AwayFromZero || q.Bit(0) != 0) {
		q.Add(q, big.NewInt(int64(x.Sign())))
	}
	return FromBig(q)
}

// Divide rounds a / b × 10^tens to an integer, and reports whether that fits.
// b must not be zero.
func Divide(a, b Int128, tens int, tie Tie) (Int128, bool) {
	if max(tens, -tens) <= MaxDigits {
		n, nok := a.MulCheck(Pow10[max(0, tens)])
		d, dok := b.MulCheck(Pow10[max(0, -tens)])
		if nok && dok && n.FitsDigits(MaxDigits) && d.FitsDigits(MaxDigits-1) {
			q, r := n.QuoRem(d)
			abs := func(x Int128) Int128 { hi, lo := x.Magnitude(); return Int128{lo, int64(hi)} }
			if c := abs(r.Add(r)).Cmp(abs(d)); c > 0 || c == 0 && (tie == AwayFromZero || q.Lo&1 != 0) {
				q = q.Add(From64(int64(n.Sign() * d.Sign())))
			}
			return q, true
		}
	}
	x := new(big.Rat).SetFrac(a.Big(), b.Big())
	return Nearest(x.Mul(x, Tens(tens)), tie)
}

// Tens returns 10^n.
func Tens(n int) *big.Rat {
	p := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(n, -n))), nil))
	if n < 0 {
		p.Inv(p)
	}
	return p
}
