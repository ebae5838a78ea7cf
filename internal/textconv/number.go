// Package textconv reads numbers, dates and times from text. It is the one
// grammar behind SQL's literals and casts and the readers of text files, which
// differ only in the Style that they ask for. It also has the formats of
// strptime and strftime. It knows no SQL types: what a spelling makes of a column
// is for its callers to say.
package textconv

import (
	"math"
	"math/bits"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/simd"
)

// Style is the spellings of numbers that a caller accepts.
type Style byte

// The styles. Those of files are their decimal marks. They also take grouped
// thousands, a currency symbol, and a minus that trails or is written as brackets.
const (
	SQL          Style = 0 // a point, and an underscore between any two digits
	DecimalPoint Style = '.'
	DecimalComma Style = ','
)

// Ornaments is what a number has besides a minus, digits and a decimal mark.
type Ornaments uint8

// The ornaments.
const (
	Plus     Ornaments = 1 << iota
	Padded             // a needless leading zero, as codes have
	Grouped            // marks between the digits
	Exponent           // even one of zero
	Unusual            // any other: a currency, another minus, a bare mark, or NaN
)

// maxExponent caps a written exponent far outside the range of a double, so
// that arithmetic on it cannot overflow.
const maxExponent = 1 << 28

// wordDigits is how many digits always fit 64 bits without a sign.
const wordDigits = 19

// Number is a parsed spelling, whose value is its digits × 10^(Exp-Frac). It
// refers to the text that it was parsed from.
type Number struct {
	body     string // the digits, with whatever marks are among them
	mantissa uint64 // their value, if there are at most wordDigits

	Digits    int // without leading zeros, so none for zero
	Frac      int // digits written after the decimal mark
	Exp       int
	Special   float64 // NaN or an infinity; zero for a finite number
	Currency  rune
	Negative  bool
	Integer   bool // written with neither a decimal mark nor an exponent
	Ornaments Ornaments
}

// Parse reads the whole of s. In a file's style, whichever of the point and
// the comma is not the decimal mark may only group thousands.
func (n *Number) Parse(s string, style Style) bool {
	*n = Number{Integer: true}
	if s == "" {
		return false
	}
	n.Negative = s[0] == '-'
	if rest := s[bit(n.Negative):]; rest != "" && IsDigit(rest[0]) && IsDigit(rest[len(rest)-1]) {
		s = rest
	} else if s = n.stripAffixes(s, style); s == "" {
		return false
	} else if s[0] > '9' {
		return n.parseSpecial(s)
	}
	mark := byte(style)
	if style == SQL {
		mark = '.'
	}
	whole := n.takeDigits(s)
	end := whole
	if end < len(s) && s[end] != mark {
		if end, whole = n.takeGroups(s, whole, style); end < 0 {
			return false
		}
	}
	if whole > 1 && s[0] == '0' {
		n.Ornaments |= Padded
	}
	if end < len(s) && s[end] == mark {
		n.Integer = false
		n.Frac = n.takeDigits(s[end+1:])
		if end += 1 + n.Frac; end < len(s) && style == SQL {
			end, n.Frac = n.takeUnderscored(s, end, n.Frac)
		}
		if whole == 0 || n.Frac == 0 {
			n.Ornaments |= Unusual
		}
	}
	n.body = s[:end]
	return whole+n.Frac > 0 && (end == len(s) || n.parseExponent(s[end:], style))
}

// stripAffixes removes one sign and, in a file, one currency symbol, in either
// order and on either side.
func (n *Number) stripAffixes(s string, style Style) string {
	n.Negative = false
	for signed := false; s != "" && (!IsDigit(s[0]) || !IsDigit(s[len(s)-1])); {
		if !signed && (s[0] == '+' || s[0] == '-') {
			if n.Negative = s[0] == '-'; !n.Negative {
				n.Ornaments |= Plus
			}
			signed, s = true, s[1:]
			continue
		}
		first, head := utf8.DecodeRuneInString(s)
		last, tail := utf8.DecodeLastRuneInString(s)
		switch {
		case style == SQL:
			return s
		case isBlank(first):
			s = s[head:]
		case isBlank(last):
			s = s[:len(s)-tail]
		case !signed && first == '(' && last == ')':
			signed, n.Negative, s = true, true, s[1:len(s)-1]
		case !signed && isMinus(first):
			signed, n.Negative, s = true, true, s[head:]
		case !signed && isMinus(last):
			signed, n.Negative, s = true, true, s[:len(s)-tail]
		case n.Currency == 0 && isCurrency(first):
			n.Currency, s = first, s[head:]
		case n.Currency == 0 && isCurrency(last):
			n.Currency, s = last, s[:len(s)-tail]
		default:
			return s
		}
		n.Ornaments |= Unusual
	}
	return s
}

func (n *Number) parseSpecial(s string) bool {
	switch {
	case EqualFold(s, "nan"):
		n.Special = math.NaN()
	case EqualFold(s, "inf"), EqualFold(s, "infinity"):
		n.Special = math.Inf(1)
	default:
		return false
	}
	n.Integer = false
	n.Ornaments |= Unusual
	return n.Currency == 0
}

// takeDigits adds the digits that s starts with, and returns their count.
func (n *Number) takeDigits(s string) (count int) {
	n.mantissa, count = addDigits(n.mantissa, s, 0)
	zeros := 0
	for n.Digits == 0 && zeros < count && s[zeros] == '0' {
		zeros++
	}
	n.Digits += count - zeros
	return count
}

// addDigits puts the digits from s[pos] on after those of x, and returns where they end.
func addDigits(x uint64, s string, pos int) (_ uint64, end int) {
	for more := 8; more == 8 && pos < len(s); pos += more {
		if len(s) < 8 {
			for ; pos < len(s) && IsDigit(s[pos]); pos++ {
				x = x*10 + uint64(s[pos]-'0')
			}
			break
		}
		// The last word overlaps the one before, and zero bytes are shifted into it.
		at := min(pos, len(s)-8)
		w := Word(s[at:])>>(uint(8*(pos-at))&63) ^ simd.Zeros
		more = bits.TrailingZeros64(simd.NonDigits(w)) >> 3
		x = x*powersOfTen[more] + simd.EightDigits(w<<uint(64-8*more))
	}
	return x, pos
}

// Plain is a number with no ornament and at most 19 digits, as nearly all are. It
// is Number's short cut, small enough to stay in registers.
type Plain struct {
	Mantissa uint64
	Frac     int
	Negative bool
}

// ParsePlain reads the whole of s if it is such a number.
func ParsePlain(s string, style Style) (p Plain, ok bool) {
	if s == "" {
		return p, false
	}
	p.Negative = s[0] == '-'
	start := int(bit(p.Negative))
	end := start + 1
	if end < len(s) && s[end] == byte(style) { // one digit, as measurements often have
		p.Mantissa = uint64(s[start] - '0')
		ok = p.Mantissa <= 9
	} else {
		p.Mantissa, end = addDigits(0, s, start)
		ok = end == start+1 || end > start && s[start] != '0'
	}
	if end == len(s) || !ok {
		return p, ok && end-start <= wordDigits
	}
	mark, digits := end, len(s)-start-1-int(bit(s[start] == '0'))
	p.Mantissa, end = addDigits(p.Mantissa, s, mark+1)
	p.Frac = end - mark - 1
	return p, s[mark] == byte(style) && end == len(s) && p.Frac > 0 && digits <= wordDigits
}

// takeUnderscored goes on from s[end], before which are count digits.
func (n *Number) takeUnderscored(s string, end, count int) (newEnd, newCount int) {
	for count > 0 && end+1 < len(s) && s[end] == '_' && IsDigit(s[end+1]) {
		group := n.takeDigits(s[end+1:])
		end, count = end+1+group, count+group
		n.Ornaments |= Grouped
	}
	return end, count
}

// takeGroups reads the rest of the whole part, after its first lead digits. The
// end is -1 if it is grouped wrongly. In a file, groups have three digits,
// except that with commas all but the last may have two, as in India.
func (n *Number) takeGroups(s string, lead int, style Style) (end, count int) {
	if style == SQL {
		return n.takeUnderscored(s, lead, lead)
	}
	mark, size := utf8.DecodeRuneInString(s[lead:])
	if !isGroupMark(mark) {
		return lead, lead
	}
	if lead == 0 || lead > 3 || s[0] == '0' {
		return -1, 0
	}
	n.Ornaments |= Grouped
	pairs, triples := 0, 0
	for end = lead; strings.HasPrefix(s[end:], s[lead:lead+size]); {
		group := n.takeDigits(s[end+size:])
		switch {
		case group == 3:
			triples++
		case group == 2 && triples == 0 && mark == ',' && lead < 3:
			pairs++
		default:
			return -1, 0
		}
		end += size + group
	}
	if pairs > 0 && triples != 1 {
		return -1, 0
	}
	return end, lead + 2*pairs + 3*triples
}

func (n *Number) parseExponent(s string, style Style) bool {
	if s[0]|0x20 != 'e' || style != SQL && n.Ornaments&Grouped != 0 {
		return false
	}
	negative, s := CutSign(s[1:])
	for i := range len(s) {
		if IsDigit(s[i]) {
			n.Exp = min(n.Exp*10+int(s[i]-'0'), maxExponent)
		} else if style != SQL || s[i] != '_' || i == 0 || i+1 == len(s) || s[i+1] == '_' {
			return false
		}
	}
	if negative {
		n.Exp = -n.Exp
	}
	n.Integer = false
	n.Ornaments |= Exponent
	return s != ""
}

// CutSign takes off a leading plus or minus.
func CutSign(s string) (negative bool, rest string) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[0] == '-', s[1:]
	}
	return false, s
}

// isMinus accepts the hyphen, the minus sign and the en dash.
func isMinus(r rune) bool { return r == '-' || r == '\u2212' || r == '\u2013' }

func isBlank(r rune) bool {
	return r == ' ' || r == '\t' || r >= utf8.RuneSelf && unicode.Is(unicode.Zs, r)
}

func isCurrency(r rune) bool {
	return r == '$' || r >= utf8.RuneSelf && unicode.Is(unicode.Sc, r)
}

func isGroupMark(r rune) bool {
	return r == ',' || r == '.' || r == '\'' || r == '\u2019' || r != '\t' && isBlank(r)
}
