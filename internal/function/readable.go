package function

import (
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/expr"
)

func (r *Registry) addReadable() {
	r.bound("format", "(format VARCHAR, [x ANY], ...) VARCHAR", "the values written where the format has {} or the like, as in Python", bindFormat(parseBraces))
	r.bound("printf", "(format VARCHAR, [x ANY], ...) VARCHAR", "the values written where the format has %s, %d, %.2f or the like, as in C", bindFormat(parsePercents))
	r.fixed("format_bytes,formatreadablesize,pg_size_pretty", "(n BIGINT) VARCHAR", "a size such as 1.5 MiB, cut to one decimal place", readableSize(1024, "KiB", "MiB", "GiB", "TiB", "PiB"))
	r.fixed("formatreadabledecimalsize", "(n BIGINT) VARCHAR", "a size such as 1.5 MB, cut to one decimal place", readableSize(1000, "kB", "MB", "GB", "TB", "PB"))
	r.fixed("parse_formatted_bytes", "(s VARCHAR) BIGINT", "the bytes in a size such as 1.5 MiB or 2GB", expr.Parser((*call).Ints, "a size looks like 16 bytes, 1.5 GB or 2 KiB", parseSize))
	r.fixed("bar", "(x DOUBLE, low DOUBLE, high DOUBLE, [width DOUBLE]) VARCHAR", "a bar that fills the width, by default 80, as x goes from low to high", expr.Function{Fails: true, Run: bars})
}

func readableSize(step uint64, units ...string) expr.Function {
	return expr.Builds(false, func(dst []byte, a *row) ([]byte, string) {
		n, tenths, unit := uint64(a.N[0]), uint64(0), -1
		if a.N[0] < 0 {
			dst, n = append(dst, '-'), -n
		}
		for ; n >= step && unit+1 < len(units); unit++ {
			n, tenths = n/step, n%step*10/step
		}
		switch dst = strconv.AppendUint(dst, n, 10); {
		case unit >= 0:
			return append(append(dst, '.', digits[tenths], ' '), units[unit]...), ""
		case n == 1:
			return append(dst, " byte"...), ""
		}
		return append(dst, " bytes"...), ""
	})
}

func parseSize(s string) (int64, bool) {
	number := strings.TrimRightFunc(s, unicode.IsLetter)
	x, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	unit := strings.ToLower(s[len(number):])
	for power, prefix := range [...]string{"", "kilo", "mega", "giga", "tera", "peta"} {
		size, letter := 0.0, prefix[:min(1, len(prefix))]
		switch unit {
		case "":
		case letter, letter + "b", prefix + "byte", prefix + "bytes":
			size = math.Pow10(3 * power)
		case letter + "ib":
			size = math.Ldexp(1, 10*power)
		}
		if total := float64(x * size); size > 0 && err == nil && total >= 0 && total < 0x1p63 {
			return int64(total), true
		}
	}
	return 0, false
}

func bars(c *call) {
	const usual, widest, full, eighths = 80, 1000, '█', 8
	x, low, high, heap := c.Args[0].Floats(), c.Args[1].Floats(), c.Args[2].Floats(), c.Texts()
	widths := c.Args[len(c.Args)-1].Floats()
	for _, i := range c.Rows() {
		width, filled := float64(usual), 0.0
		if len(c.Args) == 4 {
			width = widths.At(i)
		}
		switch v, lo, hi := x.At(i), low.At(i), high.At(i); {
		case !(v > lo) || math.IsNaN(hi):
		case v >= hi:
			filled = width
		default:
			filled = width * (v - lo) / (hi - lo)
		}
		if !(width >= 1 && width <= widest && filled <= widest) {
			c.Fail(i, "the width must be from 1 to 1000, and the range finite")
			continue
		}
		for cell, left := 0, int(filled*eighths); cell < int(width) || left > 0; cell, left = cell+1, left-eighths {
			if left > 0 {
				heap = utf8.AppendRune(heap, full+rune(max(0, eighths-left))) // the partial blocks follow the full one
			} else {
				heap = append(heap, ' ')
			}
		}
		heap = c.Put(i, heap)
	}
}
