// Package jsontext works on JSON as text: it checks it, finds values by path,
// edits it, and converts it to and from vectors. It builds no tree, so numbers
// keep their digits and a row costs no allocation.
//
// The grammar is that of RFC 8259, with the NaN, Infinity and -Infinity that
// Python writes. Skip is its one definition. Whatever takes a Value trusts it to
// be valid, but stops rather than panics where it is not, as a stored one may be damaged.
package jsontext

import (
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/textconv"
)

// The functions that skip a token return the position after it. If it is
// malformed they return the complement of the position of the first wrong byte.

// SkipSpace returns the first position from pos on that is not white space.
func SkipSpace(s string, pos int) int {
	for pos < len(s) && s[pos] <= ' ' && (s[pos] == ' ' || s[pos] == '\n' || s[pos] == '\r' || s[pos] == '\t') {
		pos++
	}
	return pos
}

// specials sets the top bit of the first quote, backslash or control character
// among eight bytes. A borrow can mark a byte wrongly only above one that is marked rightly.
func specials(w uint64) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	return ((w ^ '"'*ones - ones) | (w ^ '\\'*ones - ones) | (w - ' '*ones)) &^ w & tops
}

// PlainRun returns the position of the next quote, backslash or control character.
func PlainRun(s string, pos int) int {
	for ; pos+8 <= len(s); pos += 8 {
		if hits := specials(textconv.Word(s[pos:])); hits != 0 {
			return pos + bits.TrailingZeros64(hits)>>3
		}
	}
	for pos < len(s) && s[pos] >= ' ' && s[pos] != '"' && s[pos] != '\\' {
		pos++
	}
	return pos
}

// The characters that may follow a backslash, but for u, and what they stand for.
const (
	escapes = `"\/bfnrt`
	escaped = "\"\\/\b\f\n\r\t"
)

// SkipString skips the string that opens at pos, and reports whether it has escapes.
func SkipString(s string, pos int) (end int, hasEscape bool) {
	for pos++; ; hasEscape = true {
		switch pos = PlainRun(s, pos); {
		case pos < len(s) && s[pos] == '"':
			return pos + 1, hasEscape
		case pos+1 >= len(s) || s[pos] != '\\':
			return ^pos, false
		case strings.IndexByte(escapes, s[pos+1]) >= 0:
			pos += 2
		case codeUnit(s[pos:]) >= 0:
			pos += 6
		default:
			return ^pos, false
		}
	}
}

// codeUnit returns the value of the \uXXXX that s starts with, or -1.
func codeUnit(s string) rune {
	if len(s) >= 6 && s[0] == '\\' && s[1] == 'u' {
		if unit, err := strconv.ParseUint(s[2:6], 16, 16); err == nil {
			return rune(unit)
		}
	}
	return -1
}

// cutEscape reads the escape that s starts with. Half a surrogate pair is U+FFFD.
func cutEscape(s string) (r rune, rest string) {
	if r = codeUnit(s); r < 0 {
		if len(s) < 2 || strings.IndexByte(escapes, s[1]) < 0 {
			return utf8.RuneError, s[1:]
		}
		return rune(escaped[strings.IndexByte(escapes, s[1])]), s[2:]
	}
	if s = s[6:]; utf16.IsSurrogate(r) {
		if r = utf16.DecodeRune(r, codeUnit(s)); r != utf8.RuneError {
			s = s[6:]
		}
	}
	return r, s
}

// Unescape appends the text of a string, given without its quotes.
func Unescape(dst []byte, s string) []byte {
	for {
		i := strings.IndexByte(s, '\\')
		if i < 0 {
			return append(dst, s...)
		}
		r, rest := cutEscape(s[i:])
		dst, s = utf8.AppendRune(append(dst, s[:i]...), r), rest
	}
}

func skipDigits(s string, pos int) int {
	start := pos
	for pos < len(s) && textconv.IsDigit(s[pos]) {
		pos++
	}
	if pos == start {
		return ^pos
	}
	return pos
}

// SkipScalar skips the number, true, false or null that starts at pos.
func SkipScalar(s string, pos int) int {
	start := pos
	if s[pos] == '-' {
		pos++
	}
	switch {
	case pos == len(s):
		return ^pos
	case s[pos] == '0':
		pos++
	case s[pos] <= '9':
		pos = skipDigits(s, pos)
	case strings.HasPrefix(s[start:], "true"), strings.HasPrefix(s[start:], "null"):
		return start + 4
	case strings.HasPrefix(s[start:], "false"):
		return start + 5
	case strings.HasPrefix(s[start:], "NaN"):
		return start + 3
	case strings.HasPrefix(s[pos:], "Infinity"):
		return pos + 8
	default:
		return ^start
	}
	if uint(pos) < uint(len(s)) && s[pos] == '.' {
		pos = skipDigits(s, pos+1)
	}
	if uint(pos) < uint(len(s)) && s[pos]|0x20 == 'e' {
		if pos++; pos < len(s) && (s[pos] == '+' || s[pos] == '-') {
			pos++
		}
		pos = skipDigits(s, pos)
	}
	return pos
}

// Found describes what is at a position, for a message.
func Found(s string, pos int) string {
	if pos >= len(s) {
		return "the end of the input"
	}
	if s[pos] == '\n' || s[pos] == '\r' {
		return "the end of the line"
	}
	r, _ := utf8.DecodeRuneInString(s[pos:])
	return strconv.QuoteRune(r)
}
