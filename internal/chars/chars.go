// Package chars works on UTF-8 text by characters, which are code points. It takes
// ASCII eight bytes at a time.
package chars

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"github.com/sumac/sumac/internal/simd"
)

const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

func word(s string) uint64 {
	return binary.LittleEndian.Uint64(unsafe.Slice(unsafe.StringData(s), len(s)))
}

// plain returns how many of the first bytes of s are ASCII.
func plain(s string) int {
	at := 0
	for ; at+32 <= len(s); at += 32 {
		if part := s[at : at+32]; (word(part)|word(part[8:])|word(part[16:])|word(part[24:]))&highBits != 0 {
			break
		}
	}
	for ; at+8 <= len(s); at += 8 {
		if high := word(s[at:]) & highBits; high != 0 {
			return at + bits.TrailingZeros64(high)/8
		}
	}
	if len(s) >= 8 && word(s[len(s)-8:])&highBits == 0 {
		return len(s)
	}
	for at < len(s) && s[at] < utf8.RuneSelf {
		at++
	}
	return at
}

// IsASCII reports whether every character is one byte.
func IsASCII(s string) bool {
	s = s[simd.SkipASCII(s):]
	return plain(s) == len(s)
}

// Length counts the characters.
func Length(s string) int64 {
	at := plain(s)
	if at == len(s) {
		return int64(at)
	}
	return int64(at + utf8.RuneCountInString(s[at:]))
}

// Boundary returns the offset after the first n characters, or before the last -n.
func Boundary(s string, n int64) int {
	if n < 0 {
		at := len(s)
		for ; n < 0 && at > 0; n++ {
			_, size := utf8.DecodeLastRuneInString(s[:at])
			at -= size
		}
		return at
	}
	if n >= int64(len(s)) {
		return len(s)
	}
	done := plain(s[:n])
	n -= int64(done)
	for at := range s[done:] {
		if n--; n < 0 {
			return done + at
		}
	}
	return len(s)
}

// appendFlipped appends the ASCII at the start of s, with the case of the letters
// from first on changed, and returns the rest.
func appendFlipped(dst []byte, s string, first byte) (_ []byte, rest string) {
	const letters, caseBit = 26, 0x20
	// Adding these carries into a byte's high bit from the first letter on, and after the last.
	from, past := (0x80-uint64(first))*eachByte, (0x80-uint64(first)-letters)*eachByte
	dst = slices.Grow(dst, len(s))
	out, at := dst[len(dst):][:len(s)], 0
	for ; at+8 <= len(s); at += 8 {
		w := word(s[at : at+8])
		if w&highBits != 0 {
			break
		}
		binary.LittleEndian.PutUint64(out[at:at+8], w^((w+from)&^(w+past)&highBits)>>2)
	}
	for ; at < len(s) && s[at] < utf8.RuneSelf; at++ {
		if out[at] = s[at]; s[at]-first < letters {
			out[at] ^= caseBit
		}
	}
	return dst[:len(dst)+at], s[at:]
}

// AppendLower appends s in small letters.
func AppendLower(dst []byte, s string) []byte {
	dst, s = appendFlipped(dst, s, 'A')
	for _, r := range s {
		dst = utf8.AppendRune(dst, unicode.ToLower(r))
	}
	return dst
}

// AppendUpper appends s in capitals.
func AppendUpper(dst []byte, s string) []byte {
	dst, s = appendFlipped(dst, s, 'a')
	for _, r := range s {
		if r == 'ß' {
			r = 'ẞ' // which Unicode lowers to ß, but does not give as its capital
		}
		dst = utf8.AppendRune(dst, unicode.ToUpper(r))
	}
	return dst
}
