// Package chars works on UTF-8 text by characters, which are code points.
package chars

import (
	"unicode"
	"unicode/utf8"
)

// Length counts the characters.
func Length(s string) int64 { return int64(utf8.RuneCountInString(s)) }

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
	for at := range s {
		if n--; n < 0 {
			return at
		}
	}
	return len(s)
}

// AppendLower appends s in small letters.
func AppendLower(dst []byte, s string) []byte {
	for _, r := range s {
		dst = utf8.AppendRune(dst, unicode.ToLower(r))
	}
	return dst
}

// AppendUpper appends s in capitals.
func AppendUpper(dst []byte, s string) []byte {
	for _, r := range s {
		if r == 'ß' {
			r = 'ẞ' // which Unicode lowers to ß, but does not give as its capital
		}
		dst = utf8.AppendRune(dst, unicode.ToUpper(r))
	}
	return dst
}
