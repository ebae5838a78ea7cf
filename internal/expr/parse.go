package expr

import (
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// fromText returns the cast from VARCHAR, which ignores surrounding space.
func fromText(to types.Type) function {
	reason := "the text is not a valid " + to.String() + "; try_cast gives NULL instead"
	switch to.Kind {
	case types.Boolean:
		return parser((*call).bools, reason, parseBoolean)
	case types.Float, types.Double:
		return parser((*call).floats, reason, func(s string) (float64, bool) { return parseFloat(s, 8*vec.PhysOf(to).Size()) })
	case types.UUID:
		return parser((*call).wides, reason, parseUUID)
	case types.Date:
		return parser((*call).ints, reason, parseDate)
	case types.Time:
		return parser((*call).ints, reason, parseTime)
	case types.Timestamp:
		return parser((*call).ints, reason, func(s string) (int64, bool) { return parseTimestamp(s, 1000) })
	case types.TimestampNS:
		return parser((*call).ints, reason, func(s string) (int64, bool) { return parseTimestamp(s, 1) })
	case types.Interval:
		return parser((*call).periods, reason, parseInterval)
	case types.Blob:
		return function{fails: true, run: func(c *call) {
			x, heap := c.args[0].texts(), c.texts()
			for _, i := range c.rows() {
				if longer, ok := appendBlob(heap, x.at(i)); ok {
					heap = c.put(i, longer)
				} else {
					c.fail(i, `a BLOB is written in ASCII, with \xHH for other bytes`)
				}
			}
		}}
	case types.List:
		return function{}
	}
	lo, hi := limits(to)
	return parser((*call).wides, reason, func(s string) (wide.Int128, bool) {
		x, ok := parseExact(s, to)
		return x, ok && within(x, lo, hi)
	})
}

func parser[T any](result write[T], reason string, parse func(string) (T, bool)) function {
	return function{fails: true, run: func(c *call) {
		x, out := c.args[0].texts(), result(c)
		for _, i := range c.rows() {
			var ok bool
			if out[i], ok = parse(trimSpace(x.at(i))); !ok {
				c.fail(i, reason)
			}
		}
	}}
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func trimSpace(s string) string {
	for s != "" && isSpace(s[0]) {
		s = s[1:]
	}
	for s != "" && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func parseBoolean(s string) (value, ok bool) {
	for i, word := range [...]string{"true", "false", "t", "f", "yes", "no", "y", "n", "1", "0"} {
		if strings.EqualFold(s, word) {
			return i%2 == 0, true
		}
	}
	return false, false
}

// number is the parts of a decimal numeral.
type number struct {
	negative        bool
	whole, fraction string
	exponent        int
}

// cutDigits splits s after its leading digits.
func cutDigits(s string) (digits, rest string) {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return s[:n], s[n:]
}

func cutSign(s string) (negative bool, rest string) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[0] == '-', s[1:]
	}
	return false, s
}

// ungroup drops the underscores that stand between digits.
func ungroup(s string) string {
	if !strings.Contains(s, "_") {
		return s
	}
	for i := range len(s) {
		if s[i] == '_' && (i == 0 || i == len(s)-1 || !isDigit(s[i-1]) || !isDigit(s[i+1])) {
			return s
		}
	}
	return strings.ReplaceAll(s, "_", "")
}

func scanNumber(s string) (n number, ok bool) {
	n.negative, s = cutSign(ungroup(trimSpace(s)))
	if n.whole, s = cutDigits(s); strings.HasPrefix(s, ".") {
		n.fraction, s = cutDigits(s[1:])
	}
	if n.whole == "" && n.fraction == "" {
		return n, false
	}
	if s == "" || s[0]|0x20 != 'e' {
		return n, s == ""
	}
	exponent, err := strconv.ParseInt(s[1:], 10, 32)
	n.exponent = int(exponent)
	return n, err == nil
}

// scaled returns n × 10^scale, rounded half away from zero, and whether it fits.
func (n number) scaled(scale int) (x wide.Int128, ok bool) {
	count := len(n.whole) + len(n.fraction)
	keep, sign := len(n.whole)+n.exponent+scale, int64(1)
	if n.negative {
		sign = -1
	}
	digit := func(i int) int64 {
		if i < len(n.whole) {
			return int64(n.whole[i] - '0')
		}
		return int64(n.fraction[i-len(n.whole)] - '0')
	}
	const wordDigits = 18
	var head int64
	i := 0
	for ; i < min(keep, count, wordDigits); i++ {
		head = head*10 + digit(i)
	}
	for x, ok = wide.From64(sign*head), true; ok && i < min(keep, count); i++ {
		if x, ok = addDigits(x, 1); ok {
			x, ok = x.AddCheck(wide.From64(sign * digit(i)))
		}
	}
	switch {
	case !ok:
	case keep > count:
		return addDigits(x, keep-count)
	case keep >= 0 && keep < count && digit(keep) >= 5:
		return x.AddCheck(wide.From64(sign))
	}
	return x, ok
}

func parseExact(s string, t types.Type) (wide.Int128, bool) {
	if t.IsInteger() && len(s) > 2 && s[0] == '0' && (s[1]|0x20 == 'x' || s[1]|0x20 == 'b') {
		x, err := strconv.ParseUint(s, 0, 64)
		return wide.Int128{Lo: x}, err == nil
	}
	n, ok := scanNumber(s)
	if !ok {
		return wide.Int128{}, false
	}
	return n.scaled(int(t.Scale))
}

func parseFloat(s string, bits int) (float64, bool) {
	if _, word := cutSign(s); strings.EqualFold(word, "nan") {
		return vec.NaN, true
	} else if _, ok := scanNumber(s); !ok && !strings.EqualFold(word, "inf") && !strings.EqualFold(word, "infinity") {
		return 0, false
	}
	x, err := strconv.ParseFloat(ungroup(s), bits)
	return x, err == nil || errors.Is(err, strconv.ErrRange)
}

// parseUUID reads 32 hex digits, with any hyphens and perhaps in braces, as a UUID is stored.
func parseUUID(s string) (wide.Int128, bool) {
	if len(s) > 2 && s[0] == '{' && s[len(s)-1] == '}' {
		s = s[1 : len(s)-1]
	}
	var room [32]byte
	digits := room[:0]
	for i := range len(s) {
		if s[i] != '-' {
			digits = append(digits, s[i])
		}
	}
	var b [16]byte
	if len(digits) != len(room) {
		return wide.Int128{}, false
	}
	_, err := hex.Decode(b[:], digits)
	return uuidOf(b[:]), err == nil
}

// appendBlob appends the bytes that s spells: ASCII, and \xHH for any byte.
func appendBlob(dst []byte, s string) ([]byte, bool) {
	for s != "" {
		switch {
		case s[0] >= 0x80:
			return dst, false
		case s[0] != '\\':
			dst, s = append(dst, s[0]), s[1:]
		case len(s) < 4 || s[1] != 'x':
			return dst, false
		default:
			var err error
			if dst, err = hex.AppendDecode(dst, []byte(s[2:4])); err != nil {
				return dst, false
			}
			s = s[4:]
		}
	}
	return dst, true
}
