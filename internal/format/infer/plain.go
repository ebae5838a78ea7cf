package infer

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"unsafe"

	"github.com/sumac/sumac/internal/vec"
)

// This file converts plainly spelled numbers: an optional minus, digits with no
// needless leading zero, and perhaps a decimal mark between digits. Such values
// tell nothing new about a column whose type already holds them. Whatever else
// these loops meet, they leave to the general path by listing its row.

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// Eight characters are handled at once as a little-endian word.
const (
	eachByte = 0x0101010101010101
	topBits  = 0x80 * eachByte
	zeros    = '0' * eachByte
)

// nonDigits takes characters xor zeros, and sets the top bit of the first that
// is not a digit. Later bits are arbitrary.
func nonDigits(w uint64) uint64 { return (w + 0x76*eachByte | w) & topBits }

// eightDigits combines eight digit values, the most significant in the low byte.
func eightDigits(w uint64) uint64 {
	w = w * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	w = w * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return w * (10000<<32 + 1) >> 32
}

func bit(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}

// wordReach is how far past a field's start the word-at-a-time loops read.
const wordReach = 24

// shortIntegers converts the integers of up to eight digits.
func shortIntegers(out []int64, heap []byte, spans []vec.Span, missed []uint32) []uint32 {
	heap = heap[:cap(heap)]
	for i, s := range spans[:len(out)] {
		if int(s.Off)+wordReach <= len(heap) {
			field := (*[wordReach]byte)(heap[s.Off:])
			minus := bit(field[0] == '-')
			n := s.Len - minus
			w := binary.LittleEndian.Uint64(field[minus&1:]) ^ zeros
			padded := bit(byte(w) == 0) & bit(n > 1)
			w <<= (64 - 8*n) & 63
			if n-1 < 8 && nonDigits(w)|uint64(padded) == 0 {
				out[i] = int64(eightDigits(w)) ^ -int64(minus) + int64(minus)
				continue
			}
		}
		missed = append(missed, uint32(i))
	}
	return missed
}

// maxShortScale is the greatest scale that shortDecimals takes.
const maxShortScale = 8

// shortDecimals converts the numbers with up to eight digits before the mark,
// and up to scale after it.
func shortDecimals(out []int64, heap []byte, spans []vec.Span, missed []uint32, mark byte, scale int) []uint32 {
	heap = heap[:cap(heap)]
	unit, align := powersOfTen[scale], uint(64-8*scale)&63
	for i, s := range spans[:len(out)] {
		if int(s.Off)+wordReach <= len(heap) {
			field := (*[wordReach]byte)(heap[s.Off:])
			minus := bit(field[0] == '-')
			n := s.Len - minus
			w := binary.LittleEndian.Uint64(field[minus&1:]) ^ zeros
			whole := min(uint32(bits.TrailingZeros64(nonDigits(w)))>>3, n)
			marked := bit(whole < n)
			at := (minus + whole) & 15
			frac := n - whole - marked
			f := (binary.LittleEndian.Uint64(field[at+1:]) ^ zeros) & (1<<(8*uint(frac)) - 1)
			odd := bit(byte(w) == 0)&bit(whole > 1) | marked&bit(field[at] != mark) | bit(whole == 0) | bit(frac > uint32(scale))
			if nonDigits(f)|uint64(odd) == 0 {
				x := eightDigits(w<<((64-8*whole)&63))*unit + eightDigits(f<<align)
				out[i] = int64(x) ^ -int64(minus) + int64(minus)
				continue
			}
		}
		missed = append(missed, uint32(i))
	}
	return missed
}

// splitPlain takes apart a plain number. The mantissa is good only if there are
// at most 19 digits.
func splitPlain(s []byte, mark byte) (mantissa uint64, digits, frac int, negative, ok bool) {
	if negative = len(s) > 0 && s[0] == '-'; negative {
		s = s[1:]
	}
	whole := len(s)
	for i, c := range s {
		switch {
		case isDigit(c):
			mantissa = mantissa*10 + uint64(c-'0')
		case c == mark && whole == len(s) && i+1 < len(s):
			whole, frac = i, len(s)-i-1
		default:
			return 0, 0, 0, false, false
		}
	}
	return mantissa, whole + frac, frac, negative, whole == 1 || whole > 1 && s[0] != '0'
}

// plainScaled converts a plain number that fits 64 bits at the given scale.
func plainScaled(s []byte, mark byte, scale int) (int64, bool) {
	mantissa, digits, frac, negative, ok := splitPlain(s, mark)
	if !ok || frac > scale || digits+scale-frac > 19 {
		return 0, false
	}
	if mantissa *= powersOfTen[scale-frac]; mantissa > math.MaxInt64 {
		return 0, false
	}
	if negative {
		return -int64(mantissa), true
	}
	return int64(mantissa), true
}

// plainDouble converts a plain number.
func plainDouble(s []byte, mark byte) (float64, bool) {
	mantissa, digits, frac, negative, ok := splitPlain(s, mark)
	switch {
	case !ok:
		return 0, false
	case digits <= 19 && mantissa <= 1<<53:
		// Both operands are exact, so the division is the one rounding.
		x := float64(int64(mantissa)) / float64(powersOfTen[frac])
		if negative {
			x = -x
		}
		return x, true
	case mark != '.':
		return 0, false
	}
	x, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(s), len(s)), 64)
	return x, err == nil
}
