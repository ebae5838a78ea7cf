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
func fromText(to types.Type) Function {
	reason := "the text is not a valid " + to.String() + "; try_cast gives NULL instead"
	switch to.Kind {
	case types.Boolean:
		return Parser((*Invocation).Bools, reason, parseBoolean)
	case types.Float, types.Double:
		return Parser((*Invocation).Floats, reason, func(s string) (float64, bool) { return parseFloat(s, 8*vec.PhysOf(to).Size()) })
	case types.UUID:
		return Parser((*Invocation).Wides, reason, parseUUID)
	case types.Date:
		return Parser((*Invocation).Ints, reason, parseDate)
	case types.Time:
		return Parser((*Invocation).Ints, reason, parseTime)
	case types.Timestamp:
		return Parser((*Invocation).Ints, reason, func(s string) (int64, bool) { return parseTimestamp(s, 1000) })
	case types.TimestampNS:
		return Parser((*Invocation).Ints, reason, func(s string) (int64, bool) { return parseTimestamp(s, 1) })
	case types.Interval:
		return Parser((*Invocation).Periods, reason, parseInterval)
	case types.Blob:
		return Function{Fails: true, Run: func(c *Invocation) {
			x, heap := c.Args[0].Texts(), c.Texts()
			for _, i := range c.Rows() {
				if longer, ok := appendBlob(heap, x.At(i)); ok {
					heap = c.Put(i, longer)
				} else {
					c.Fail(i, `a BLOB is written in ASCII, with \xHH for other bytes`)
				}
			}
		}}
	case types.List:
		return Function{}
	}
	lo, hi := Limits(to)
	return Parser((*Invocation).Wides, reason, func(s string) (wide.Int128, bool) {
		x, ok := parseExact(s, to)
		return x, ok && Within(x, lo, hi)
	})
}

// Parser applies parse to the first argument, without the space around it.
func Parser[T any](result Writer[T], reason string, parse func(string) (T, bool)) Function {
	return Function{Fails: true, Run: func(c *Invocation) {
		x, out := c.Args[0].Texts(), result(c)
		for _, i := range c.Rows() {
			var ok bool
			if out[i], ok = parse(trimSpace(x.At(i))); !ok {
				c.Fail(i, reason)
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
		if x, ok = AddDigits(x, 1); ok {
			x, ok = x.AddCheck(wide.From64(sign * digit(i)))
		}
	}
	switch {
	case !ok:
	case keep > count:
		return AddDigits(x, keep-count)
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
