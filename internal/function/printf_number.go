package function

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// number appends a number as the field asks, and says how many of the bytes are its sign and prefix.
func (f *field) number(dst []byte, v *vec.Vector, row int) (_ []byte, head int, reason string) {
	verb := f.verb | 0x20
	switch {
	case f.verb == 'c':
		if !v.Type.IsInteger() || !expr.Within(v.Int128(row), wide.Int128{}, wide.From64(unicode.MaxRune)) || !utf8.ValidRune(rune(v.Int64(row))) {
			return nil, 0, "there is no such character"
		}
		return utf8.AppendRune(dst, rune(v.Int64(row))), 0, ""
	case strings.IndexByte("dbox", verb) >= 0 && (v.Type.IsFloat() || v.Type.Scale > 0):
		return nil, 0, "the format asks for an integer where the value is " + v.Type.String()
	case strings.IndexByte("box", verb) >= 0:
		dst = f.inBase(dst, v.Int128(row), verb)
	case v.Type.IsFloat():
		dst = f.float(dst, v.Float64(row))
	default:
		dst = f.exact(dst, v.Int128(row), v.Type)
	}
	if dst[0] != '-' && (f.sign == '+' || f.sign == ' ') {
		dst = slices.Insert(dst, 0, f.sign)
	}
	head = len(dst) - len(bytes.TrimLeft(dst, "+- "))
	whole := len(dst) - len(bytes.TrimLeft(dst[head:], digits[:10]))
	if strings.IndexByte("box", verb) >= 0 {
		whole = len(dst)
	}
	if f.asInC && strings.IndexByte("dbox", verb) >= 0 && f.precision > whole-head {
		dst = slices.Insert(dst, head, appendFill(nil, '0', f.precision-(whole-head))...)
		whole = head + f.precision
	}
	if f.thousands != 0 {
		if f.thousands == '.' && whole < len(dst) && dst[whole] == '.' {
			dst[whole] = ','
		}
		dst = groupThousands(dst, head, whole, f.thousands)
	}
	if f.alternate {
		prefix := map[byte]string{'x': "0x", 'b': "0b", 'o': "0"}[verb]
		dst, head = slices.Insert(dst, head, []byte(prefix)...), head+len(prefix)
	}
	for i := 0; 'A' <= f.verb && f.verb <= 'Z' && i < len(dst); i++ {
		dst[i] = byte(unicode.ToUpper(rune(dst[i])))
	}
	return dst, head, ""
}

// groupThousands puts a mark before each three of the digits in s[from:to].
func groupThousands(s []byte, from, to int, mark byte) []byte {
	marks := max(0, to-from-1) / 3
	s = slices.Insert(s, to, make([]byte, marks)...)
	for ; marks > 0; marks, to = marks-1, to-3 {
		copy(s[to-3+marks:], s[to-3:to])
		s[to-4+marks] = mark
	}
	return s
}

func (f *field) inBase(dst []byte, x wide.Int128, verb byte) []byte {
	base := 16
	switch verb {
	case 'b':
		base = 2
	case 'o':
		base = 8
	}
	if f.asInC && x.IsInt64() {
		return strconv.AppendUint(dst, x.Lo, base)
	}
	return x.Big().Append(dst, base)
}

// usualPrecision is that of a field with a verb and none of its own.
const usualPrecision = 6

func (f *field) places() int {
	if f.precision < 0 {
		return usualPrecision
	}
	return f.precision
}

// exact writes an integer or a decimal. In fixed notation it never goes through a
// float, and rounds as round does.
func (f *field) exact(dst []byte, x wide.Int128, t types.Type) []byte {
	scale := int(t.Scale)
	switch {
	case f.verb == 'd', f.verb == 0 && t.IsInteger():
		return x.Append(dst)
	case f.verb == 0 && f.precision < 0:
		if dst = vec.AppendDecimal(dst, x, scale); scale == 0 {
			return append(dst, ".0"...)
		}
		return dst[:max(len(bytes.TrimRight(dst, "0")), len(dst)-scale+1)]
	case f.verb == '%' && x.FitsDigits(wide.MaxDigits-2):
		x, _ = expr.AddDigits(x, 2)
	case f.verb|0x20 != 'f':
		return f.float(dst, wide.Quotient(x, wide.From64(1), -scale))
	}
	kept := min(scale, f.places())
	if dst = vec.AppendDecimal(dst, expr.DropDigits(x, scale-kept, expr.HalfAway), kept); kept == 0 && f.places() > 0 {
		dst = append(dst, '.')
	}
	if dst = appendFill(dst, '0', f.places()-kept); f.verb == '%' {
		dst = append(dst, '%')
	}
	return dst
}

func (f *field) float(dst []byte, x float64) []byte {
	switch verb := f.verb | 0x20; {
	case math.IsNaN(x):
		return append(dst, "nan"...)
	case math.IsInf(x, 1):
		return append(dst, "inf"...)
	case math.IsInf(x, -1):
		return append(dst, "-inf"...)
	case f.verb == '%':
		return append(strconv.AppendFloat(dst, x*100, 'f', f.places(), 64), '%')
	case verb == 'e' || verb == 'f':
		return strconv.AppendFloat(dst, x, verb, f.places(), 64)
	case f.verb == 0 && f.precision < 0:
		if dst = vec.AppendFloat(dst, x, 64); !bytes.ContainsAny(dst, ".e") {
			dst = append(dst, ".0"...)
		}
		return dst
	case f.verb == 0 || f.alternate: // significant digits, with any zeros at the end
		return bytes.TrimSuffix(fmt.Appendf(dst, "%#.*g", max(1, f.places()), x), []byte("."))
	}
	return appendGeneral(dst, x, max(1, f.places()))
}

// appendGeneral is C's %g, which uses an exponent only when the digits asked for do not reach the point.
func appendGeneral(dst []byte, x float64, significant int) []byte {
	start := len(dst)
	dst = fmt.Appendf(dst, "%#.*g", significant, x)
	digits, exponent := dst[start:], []byte(nil)
	if at := bytes.IndexByte(digits, 'e'); at >= 0 {
		digits, exponent = digits[:at], digits[at:]
	}
	return append(dst[:start+len(bytes.TrimSuffix(bytes.TrimRight(digits, "0"), []byte(".")))], exponent...)
}
