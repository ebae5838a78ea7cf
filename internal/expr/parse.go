package expr

import (
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// fromText returns the cast from VARCHAR, which ignores surrounding space.
func fromText(to types.Type) Function {
	reason := "the text is not a valid " + to.String() + "; try_cast gives NULL instead"
	if to.IsZoned() {
		return Parser((*Invocation).Ints, reason, func(s string) (int64, bool) { return parseInstant(s, to) })
	}
	switch to.Kind {
	case types.Boolean:
		return Parser((*Invocation).Bools, reason, parseBoolean)
	case types.Float, types.Double:
		return Parser((*Invocation).Floats, reason, func(s string) (float64, bool) { return parseFloat(s, 8*vec.PhysOf(to).Size()) })
	case types.UUID:
		return Parser((*Invocation).Wides, reason, ParseUUID)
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

func isSpace(c byte) bool { return textconv.IsSpace(c) }
func isDigit(c byte) bool { return textconv.IsDigit(c) }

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

// scanNumber reads a finite decimal numeral.
func scanNumber(s string) (n textconv.Number, ok bool) {
	ok = n.Parse(trimSpace(s), textconv.SQL)
	return n, ok && n.Special == 0
}

func parseExact(s string, t types.Type) (wide.Int128, bool) {
	if t.IsInteger() && len(s) > 2 && s[0] == '0' && (s[1]|0x20 == 'x' || s[1]|0x20 == 'b') {
		x, err := strconv.ParseUint(s, 0, 64)
		return wide.Int128{Lo: x}, err == nil
	}
	var n textconv.Number
	if !n.Parse(s, textconv.SQL) {
		return wide.Int128{}, false
	}
	x, _, ok := n.Scaled(int(t.Scale))
	return x, ok
}

// parseFloat takes a number that is too large for an infinity.
func parseFloat(s string, bits int) (float64, bool) {
	var n textconv.Number
	if !n.Parse(s, textconv.SQL) {
		return 0, false
	}
	x, _ := n.Float(bits)
	if math.IsNaN(x) {
		return vec.NaN, true
	}
	return x, true
}

// ParseUUID reads 32 hex digits, with any hyphens and perhaps in braces, as a UUID is stored.
func ParseUUID(s string) (wide.Int128, bool) {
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
