package infer

import (
	"encoding/binary"
	"math"
	"strconv"
	"unsafe"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/wide"
)

// This file converts plainly spelled numbers that are too long for
// simd.Numerals: an optional minus, digits with no needless leading zero, and
// perhaps a decimal mark and more digits. Such values tell nothing new about a
// column whose type already holds them.

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// plain is the plain number that a value starts with.
type plain struct {
	mantissa     uint64 // good only up to 19 digits
	digits, frac int    // a lone zero before the mark is not counted
	negative     bool
}

// takeDigits adds the digits that s starts with to the mantissa.
func (p *plain) takeDigits(s []byte) (n int) {
	x := p.mantissa
	for ; n+8 <= len(s); n += 8 {
		w := binary.LittleEndian.Uint64(s[n:]) ^ simd.Zeros
		if simd.NonDigits(w) != 0 {
			break
		}
		x = x*1e8 + simd.EightDigits(w)
	}
	for ; n < len(s) && isDigit(s[n]); n++ {
		x = x*10 + uint64(s[n]-'0')
	}
	p.mantissa, p.digits = x, p.digits+n
	return n
}

// parse returns what follows the number.
func (p *plain) parse(s []byte, mark byte) (rest []byte, ok bool) {
	if len(s) == 0 {
		return nil, false
	}
	p.negative = s[0] == '-'
	s = s[bit(p.negative):]
	whole := p.takeDigits(s)
	if whole == 0 || whole > 1 && s[0] == '0' {
		return nil, false
	}
	p.digits -= int(bit(s[0] == '0'))
	if s = s[whole:]; len(s) > 1 && s[0] == mark {
		p.frac = p.takeDigits(s[1:])
		s = s[1+p.frac:]
	}
	return s, true
}

// plainScaled converts a plain number that fits 64 bits at the given scale.
func plainScaled(s []byte, mark byte, scale int) (int64, bool) {
	var p plain
	if rest, ok := p.parse(s, mark); !ok || len(rest) > 0 || p.frac > scale || p.digits+scale-p.frac > 19 {
		return 0, false
	}
	x, minus := p.mantissa*powersOfTen[scale-p.frac], uint64(bit(p.negative))
	return int64(x ^ -minus + minus), x <= math.MaxInt64
}

// plainDouble converts a plain number, which may have an exponent.
func plainDouble(s []byte, mark byte) (x float64, ok bool) {
	var p plain
	rest, ok := p.parse(s, mark)
	switch {
	case !ok || len(rest) > 0 && rest[0]|0x20 != 'e':
		return 0, false
	case len(rest) == 0 && p.digits <= 19 && p.mantissa <= 1<<53:
		// Both operands are exact, so the division is the one rounding.
		x = float64(int64(p.mantissa)) / float64(powersOfTen[p.frac])
	case len(rest) == 0 && p.digits <= 19 && p.frac <= 18:
		x = wide.Mean(wide.Int128{Lo: p.mantissa}, 0, int64(powersOfTen[p.frac]))
	case mark != '.':
		return 0, false
	default:
		x, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(s), len(s)), 64)
		return x, err == nil
	}
	return math.Float64frombits(math.Float64bits(x) | uint64(bit(p.negative))<<63), true
}

func bit(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}
