package infer

import (
	"bytes"
	"math"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// maxExponent caps a written exponent far outside the range of a double, so
// that arithmetic on it cannot overflow.
const maxExponent = 1 << 28

// number is a parsed spelling. Its value is digits × 10^(exp-frac).
type number struct {
	digits   []byte // without leading zeros, so empty for zero
	frac     int    // digits written after the decimal mark
	exp      int
	special  float64 // NaN or an infinity; zero for a finite number
	currency rune
	negative bool
	integer  bool // written with neither a decimal mark nor an exponent
	padded   bool // has a needless leading zero, like a code
}

// parse reads s with the given decimal mark, '.' or ','. The other of the two
// may then only group thousands.
func (n *number) parse(s []byte, point byte) bool {
	*n = number{digits: n.digits[:0], integer: true}
	s, ok := n.stripAffixes(s)
	if !ok {
		return false
	}
	if s[0] > '9' {
		return n.parseSpecial(s)
	}
	whole, s, grouped := n.parseWhole(s, point)
	if whole < 0 {
		return false
	}
	if len(s) > 0 && s[0] == point {
		n.integer = false
		n.frac = n.appendDigits(s[1:])
		s = s[1+n.frac:]
	}
	if whole+n.frac == 0 {
		return false
	}
	return len(s) == 0 || !grouped && n.parseExponent(s)
}

// stripAffixes removes one sign and one currency symbol, in either order and
// on either side, and reports whether anything is left.
func (n *number) stripAffixes(s []byte) ([]byte, bool) {
	signed := false
	for len(s) > 0 {
		if isDigit(s[0]) && isDigit(s[len(s)-1]) {
			return s, true
		}
		first, head := utf8.DecodeRune(s)
		last, tail := utf8.DecodeLastRune(s)
		switch {
		case isSpace(first):
			s = s[head:]
		case isSpace(last):
			s = s[:len(s)-tail]
		case !signed && first == '(' && last == ')':
			signed, n.negative, s = true, true, s[1:len(s)-1]
		case !signed && (first == '+' || isMinus(first)):
			signed, n.negative, s = true, first != '+', s[head:]
		case !signed && isMinus(last):
			signed, n.negative, s = true, true, s[:len(s)-tail]
		case n.currency == 0 && isCurrency(first):
			n.currency, s = first, s[head:]
		case n.currency == 0 && isCurrency(last):
			n.currency, s = last, s[:len(s)-tail]
		default:
			return s, true
		}
	}
	return nil, false
}

func (n *number) parseSpecial(s []byte) bool {
	switch {
	case equalFold(s, "nan"):
		n.special = math.NaN()
	case equalFold(s, "inf"), equalFold(s, "infinity"):
		n.special = math.Inf(1)
	default:
		return false
	}
	n.integer = false
	return n.currency == 0
}

// parseWhole reads the digits before the decimal mark and returns how many
// there were, or -1 if they are grouped wrongly. Groups have three digits,
// except that with commas all but the last may have two, as in India.
func (n *number) parseWhole(s []byte, point byte) (count int, rest []byte, grouped bool) {
	count = n.appendDigits(s)
	zero := count > 0 && s[0] == '0'
	n.padded = zero && count > 1
	s = s[count:]
	mark, size := utf8.DecodeRune(s)
	if mark == rune(point) || !isGroupMark(mark) {
		return count, s, false
	}
	if count == 0 || count > 3 || zero {
		return -1, nil, false
	}
	lead, markBytes := count, s[:size]
	pairs, triples := 0, 0
	for bytes.HasPrefix(s, markBytes) {
		group := n.appendDigits(s[size:])
		switch {
		case group == 3:
			triples++
		case group == 2 && triples == 0 && mark == ',' && lead < 3:
			pairs++
		default:
			return -1, nil, false
		}
		count += group
		s = s[size+group:]
	}
	if pairs > 0 && triples != 1 {
		return -1, nil, false
	}
	return count, s, true
}

// appendDigits takes the digits that s starts with and returns their count.
func (n *number) appendDigits(s []byte) int {
	for i, c := range s {
		if !isDigit(c) {
			return i
		}
		if c != '0' || len(n.digits) > 0 {
			n.digits = append(n.digits, c)
		}
	}
	return len(s)
}

func (n *number) parseExponent(s []byte) bool {
	if len(s) < 2 || s[0]|0x20 != 'e' {
		return false
	}
	s = s[1:]
	sign := 1
	switch s[0] {
	case '-':
		sign, s = -1, s[1:]
	case '+':
		s = s[1:]
	}
	for _, c := range s {
		if !isDigit(c) {
			return false
		}
		n.exp = min(n.exp*10+int(c-'0'), maxExponent)
	}
	n.exp *= sign
	n.integer = false
	return len(s) > 0
}

// scale is the number of digits after the point once the exponent is applied.
func (n *number) scale() int { return max(n.frac-n.exp, 0) }

// wholeDigits is the number of digits before the point once the exponent is
// applied.
func (n *number) wholeDigits() int {
	if len(n.digits) == 0 {
		return 0
	}
	return max(len(n.digits)+n.exp-n.frac, 0)
}

// The magnitudes of the most negative integers.
const (
	int64Limit  = "9223372036854775808"
	int128Limit = "170141183460469231731687303715884105728"
)

// within reports whether an integer fits the two's-complement type whose most
// negative value has the given magnitude.
func (n *number) within(limit string) bool {
	if len(n.digits) != len(limit) {
		return len(n.digits) < len(limit)
	}
	return string(n.digits) < limit || n.negative && string(n.digits) == limit
}

// float rounds the number once to 32 or 64 bits. It fails on overflow.
func (n *number) float(bits int) (float64, bool) {
	f := n.special
	if len(n.digits) > 0 {
		spelling := strconv.AppendInt(append(n.digits, 'e'), int64(n.exp-n.frac), 10)
		n.digits = spelling[:len(n.digits)] // keeps the room for the next number
		var err error
		if f, err = strconv.ParseFloat(string(spelling), bits); err != nil {
			return 0, false
		}
	}
	if n.negative && !math.IsNaN(f) {
		f = -f
	}
	return f, true
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// isMinus accepts the hyphen, the minus sign and the en dash.
func isMinus(r rune) bool { return r == '-' || r == '\u2212' || r == '\u2013' }

func isSpace(r rune) bool {
	return r == ' ' || r == '\t' || r >= utf8.RuneSelf && unicode.Is(unicode.Zs, r)
}

func isCurrency(r rune) bool {
	return r == '$' || r >= utf8.RuneSelf && unicode.Is(unicode.Sc, r)
}

func isGroupMark(r rune) bool {
	return r == ',' || r == '.' || r == '\'' || r == '\u2019' || r != '\t' && isSpace(r)
}

// equalFold compares s with a word in lower-case ASCII.
func equalFold(s []byte, word string) bool {
	if len(s) != len(word) {
		return false
	}
	for i, c := range s {
		if c-'A' < 26 {
			c |= 0x20
		}
		if c != word[i] {
			return false
		}
	}
	return true
}
