package wide

import (
	"encoding/binary"
	"math/bits"
)

// Append appends z's one portable form: a signed varint whose size is the count
// of magnitude bytes and whose sign is z's; then, unless z is zero, the exponent
// as a signed varint and the odd magnitude, least byte first.
func (z *Num) Append(dst []byte) []byte {
	if len(z.mag) == 0 {
		return append(dst, 0)
	}
	lo, hi := z.Span()
	n := (hi - lo + 7) >> 3
	dst = binary.AppendVarint(binary.AppendVarint(dst, int64(n*z.Sign())), int64(lo))
	mag, shift, end := z.mag[(lo-z.exp)>>6:], uint(lo-z.exp)&63, len(dst)+n
	word := mag[0]
	for _, above := range mag[1:] {
		dst, word = binary.LittleEndian.AppendUint64(dst, word>>shift|above<<1<<(63-shift)), above
	}
	return binary.LittleEndian.AppendUint64(dst, word>>shift)[:end]
}

// Decode sets z from the form that Append wrote, and returns the rest of src.
func (z *Num) Decode(src []byte) (rest []byte, ok bool) {
	var e Encoded
	if rest, ok = e.Parse(src); ok {
		z.SetEncoded(&e)
	}
	return rest, ok
}

// SetEncoded sets z to e.
func (z *Num) SetEncoded(e *Encoded) *Num {
	z.mag, z.exp, z.neg = z.mag[:0], e.exp, e.sign < 0
	for at := 0; at < len(e.mag); at += 8 {
		z.mag = append(z.mag, e.word(at))
	}
	return z
}

// Encoded is a number in the form that Num.Append wrote, read where it lies.
type Encoded struct {
	mag       []byte // least first, with no zero byte at either end
	exp, sign int
}

// maxEncoded bounds the exponent and size that Parse accepts, far past any sum.
const maxEncoded = 1 << 16

// Parse points e at the number that starts src, and returns the rest of src.
func (e *Encoded) Parse(src []byte) (rest []byte, ok bool) {
	n, used := varint(src)
	if used <= 0 || n < -maxEncoded || n > maxEncoded {
		return nil, false
	}
	if src = src[used:]; n == 0 {
		*e = Encoded{}
		return src, true
	}
	exp, used := varint(src)
	size := int(max(n, -n))
	if used <= 0 || exp < -maxEncoded || exp > maxEncoded || size > len(src)-used {
		return nil, false
	}
	mag := src[used:][:size]
	for len(mag) > 0 && mag[len(mag)-1] == 0 {
		mag = mag[:len(mag)-1]
	}
	for len(mag) > 0 && mag[0] == 0 {
		mag, exp = mag[1:], exp+8
	}
	e.mag, e.exp, e.sign = mag, int(exp), int(n>>63|1)*min(1, len(mag))
	return src[used+size:], true
}

// varint is binary.Varint, and quicker for one or two bytes.
func varint(src []byte) (x int64, used int) {
	switch {
	case len(src) < 2:
		return binary.Varint(src)
	case src[0] < 0x80:
		x, used = int64(src[0]), 1
	case src[1] < 0x80:
		x, used = int64(src[0]&0x7f)|int64(src[1])<<7, 2
	default:
		return binary.Varint(src)
	}
	return x>>1 ^ -(x & 1), used
}

// Sign returns -1, 0 or 1.
func (e *Encoded) Sign() int { return e.sign }

// Span is that of a Num.
func (e *Encoded) Span() (lo, hi int) {
	top := len(e.mag) - 1
	return e.exp + bits.TrailingZeros8(e.mag[0]), e.exp + 8*top + bits.Len8(e.mag[top])
}

// Digit is that of a Num, for a width of up to 56.
func (e *Encoded) Digit(exp, width int) int64 {
	at := exp - e.exp
	word := e.word(max(at, 0) >> 3)
	if at < 0 {
		word <<= uint(-at)
	} else {
		word >>= at & 7
	}
	return int64(word&(1<<(width&63)-1)) * int64(e.sign)
}

// word returns 8 bytes of the magnitude, with zeros past its end.
func (e *Encoded) word(at int) (word uint64) {
	if last := len(e.mag) - 8; last >= 0 {
		from := min(at, last)
		return binary.LittleEndian.Uint64(e.mag[from:]) >> (8 * uint(at-from))
	}
	for i := len(e.mag) - 1; i >= at; i-- {
		word = word<<8 | uint64(e.mag[i])
	}
	return word
}
