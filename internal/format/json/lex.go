package json

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The functions that skip a token return the position after it. If it is
// malformed they return the complement of the position of the first wrong byte.

func skipSpace(data []byte, pos int) int {
	for pos < len(data) && data[pos] <= ' ' && (data[pos] == ' ' || data[pos] == '\n' || data[pos] == '\r' || data[pos] == '\t') {
		pos++
	}
	return pos
}

// plainRun returns the position of the next quote, backslash or control character.
func plainRun(data []byte, pos int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; pos+8 <= len(data); pos += 8 {
		w := binary.LittleEndian.Uint64(data[pos:])
		// A borrow can mark a byte wrongly only above one that is marked rightly.
		if hits := ((w ^ '"'*ones - ones) | (w ^ '\\'*ones - ones) | (w - ' '*ones)) &^ w & tops; hits != 0 {
			return pos + bits.TrailingZeros64(hits)>>3
		}
	}
	for pos < len(data) && data[pos] >= ' ' && data[pos] != '"' && data[pos] != '\\' {
		pos++
	}
	return pos
}

// The characters that may follow a backslash, but for u, and what they stand for.
const (
	escapes = `"\/bfnrt`
	escaped = "\"\\/\b\f\n\r\t"
)

// skipString skips the string that opens at pos, and reports whether it has escapes.
func skipString(data []byte, pos int) (end int, hasEscape bool) {
	for pos++; ; hasEscape = true {
		pos = plainRun(data, pos)
		switch {
		case pos < len(data) && data[pos] == '"':
			return pos + 1, hasEscape
		case pos+1 >= len(data) || data[pos] != '\\':
			return ^pos, false
		case strings.IndexByte(escapes, data[pos+1]) >= 0:
			pos += 2
		case codeUnit(data[pos:]) >= 0:
			pos += 6
		default:
			return ^pos, false
		}
	}
}

// codeUnit returns the value of the \uXXXX that s starts with, or -1.
func codeUnit(s []byte) rune {
	if len(s) >= 6 && s[0] == '\\' && s[1] == 'u' {
		if unit, err := strconv.ParseUint(string(s[2:6]), 16, 16); err == nil {
			return rune(unit)
		}
	}
	return -1
}

// unescape appends the text of a well-formed string, given without its quotes.
// Half a surrogate pair becomes U+FFFD.
func unescape(dst, s []byte) []byte {
	for {
		i := bytes.IndexByte(s, '\\')
		if i < 0 {
			return append(dst, s...)
		}
		dst, s = append(dst, s[:i]...), s[i:]
		if s[1] != 'u' {
			dst, s = append(dst, escaped[strings.IndexByte(escapes, s[1])]), s[2:]
			continue
		}
		r := codeUnit(s)
		if s = s[6:]; utf16.IsSurrogate(r) {
			if r = utf16.DecodeRune(r, codeUnit(s)); r != utf8.RuneError {
				s = s[6:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}

func skipDigits(data []byte, pos int) int {
	start := pos
	for pos < len(data) && data[pos]-'0' <= 9 {
		pos++
	}
	if pos == start {
		return ^pos
	}
	return pos
}

// skipScalar skips a number, true or false. It also takes the NaN and Infinity
// that Python writes.
func skipScalar(data []byte, pos int) int {
	start := pos
	if data[pos] == '-' {
		pos++
	}
	switch {
	case pos == len(data):
		return ^pos
	case data[pos] == '0':
		pos++
	case data[pos] <= '9':
		pos = skipDigits(data, pos)
	default:
		for _, word := range [...]string{"true", "false", "NaN", "Infinity", "-Infinity"} {
			if hasPrefix(data, start, word) {
				return start + len(word)
			}
		}
		return ^start
	}
	if uint(pos) < uint(len(data)) && data[pos] == '.' {
		pos = skipDigits(data, pos+1)
	}
	if uint(pos) < uint(len(data)) && data[pos]|0x20 == 'e' {
		if pos++; pos < len(data) && (data[pos] == '+' || data[pos] == '-') {
			pos++
		}
		pos = skipDigits(data, pos)
	}
	return pos
}

func hasPrefix(data []byte, pos int, prefix string) bool {
	return len(data)-pos >= len(prefix) && string(data[pos:pos+len(prefix)]) == prefix
}

// found describes what is at a position, for a message.
func found(data []byte, pos int) string {
	if pos >= len(data) {
		return "the end of the input"
	}
	if data[pos] == '\n' || data[pos] == '\r' {
		return "the end of the line"
	}
	r, _ := utf8.DecodeRune(data[pos:])
	return strconv.QuoteRune(r)
}
