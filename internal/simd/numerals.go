package simd

import (
	"encoding/binary"
	"math/bits"
)

// NumeralSlack is how many bytes past a field's start Numerals may read.
const NumeralSlack = 24

// MaxNumeralScale is the greatest scale that Numerals takes.
const MaxNumeralScale = 8

// Numerals converts short, plain numbers to integers times 10^scale. A field is
// an offset in text (its low half) and a length; text has NumeralSlack spare
// capacity after every offset. A plain number is an optional minus, digits with
// no needless leading zero and, unless scale is zero, perhaps the mark and up to
// scale more digits. It is short if all up to the mark fits eight bytes. Other
// fields get their bit set in missed, and an arbitrary value.
func Numerals(dst []int64, missed []uint64, text []byte, fields []uint64, mark byte, scale int) {
	clear(missed)
	dst = dst[:len(fields)]
	unit := uint64(1)
	for range scale {
		unit *= 10
	}
	var c [4][4]uint64
	for i, x := range [4]uint64{uint64(mark ^ '0'), uint64(8 * scale), uint64(64 - 8*scale), unit} {
		c[i] = [4]uint64{x, x, x, x}
	}
	m, n := maskBytes(missed, len(fields)), vectorRows(len(fields))
	text = text[:cap(text)]
	switch {
	case n == 0:
	case scale == 0:
		integersAVX2(&dst[0], &m[0], &text[0], &fields[0], n, &c)
	default:
		decimalsAVX2(&dst[0], &m[0], &text[0], &fields[0], n, &c)
	}
	for i := n; i < len(fields); i++ {
		var ok bool
		if dst[i], ok = numeral((*[NumeralSlack]byte)(text[uint32(fields[i]):]), fields[i]>>32, &c); !ok {
			m[i>>3] |= 1 << (i & 7)
		}
	}
}

const eachByte = 0x0101010101010101

// Zeros is eight '0' characters. Characters xor Zeros are digit values.
const Zeros = '0' * eachByte

// NonDigits takes eight characters xor Zeros, the first in the low byte, and sets
// the top bit of the first that is not a digit. Later bits are arbitrary.
func NonDigits(w uint64) uint64 { return (w + 0x76*eachByte | w) & (0x80 * eachByte) }

// EightDigits combines eight digit values, the most significant in the low byte.
func EightDigits(w uint64) uint64 {
	w = w * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	w = w * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return w * (10000<<32 + 1) >> 32
}

// numeral converts one field. Lengths are in bits, as the assembly has them.
func numeral(field *[NumeralSlack]byte, length uint64, c *[4][4]uint64) (int64, bool) {
	mark, scaleBits, align, unit := c[0][0], c[1][0], c[2][0], c[3][0]
	var minus uint64
	if field[0] == '-' {
		minus = 1
	}
	w, n := binary.LittleEndian.Uint64(field[:])>>(8*minus)^Zeros, 8*(length-minus)
	whole := min(uint64(bits.TrailingZeros64(NonDigits(w))&^7), n)
	if whole == 0 || length == 0 || byte(w) == 0 && whole > 8 {
		return 0, false
	}
	x := EightDigits(w<<(64-whole)) * unit
	if whole < n {
		frac := n - whole - 8
		f := (binary.LittleEndian.Uint64(field[minus+whole/8+1:]) ^ Zeros) & (1<<frac - 1)
		if scaleBits == 0 || w>>whole&0xff != mark || frac > scaleBits || NonDigits(f) != 0 {
			return 0, false
		}
		x += EightDigits(f << align)
	}
	return int64(x ^ -minus + minus), true
}
