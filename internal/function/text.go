package function

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/chars"
	"github.com/sumac/sumac/internal/expr"
)

// Positions and lengths count code points, from 1.

func (r *Registry) addText() {
	r.fixed("lower,lcase", "(s VARCHAR) VARCHAR", "s in small letters", appends(chars.AppendLower))
	r.fixed("upper,ucase", "(s VARCHAR) VARCHAR", "s in capitals", appends(chars.AppendUpper))
	r.fixed("initcap", "(s VARCHAR) VARCHAR", "s with a capital at the start of each word only", appends(initcap))
	r.fixed("trim,btrim", "(s VARCHAR, [characters VARCHAR]) VARCHAR", "s without spaces, or those characters, at either end", trims(strings.TrimFunc, strings.Trim))
	r.fixed("ltrim", "(s VARCHAR, [characters VARCHAR]) VARCHAR", "s without spaces, or those characters, at its start", trims(strings.TrimLeftFunc, strings.TrimLeft))
	r.fixed("rtrim", "(s VARCHAR, [characters VARCHAR]) VARCHAR", "s without spaces, or those characters, at its end", trims(strings.TrimRightFunc, strings.TrimRight))
	r.fixed("substring,substr", "(s VARCHAR, start BIGINT, [n BIGINT]) VARCHAR", "n characters of s, or the rest; a negative start counts from the end", expr.Cuts(characters.substring))
	r.fixed("left", "(s VARCHAR, n BIGINT) VARCHAR", "the first n characters, or all but the last -n", expr.Cuts(characters.left))
	r.fixed("right", "(s VARCHAR, n BIGINT) VARCHAR", "the last n characters, or all but the first -n", expr.Cuts(characters.right))
	r.fixed("split_part", "(s VARCHAR, separator VARCHAR, n BIGINT) VARCHAR", "the nth part, or the empty string; a negative n counts from the end", expr.Cuts(splitPart))
	r.fixed("replace", "(s VARCHAR, old VARCHAR, new VARCHAR) VARCHAR", "s with every old replaced", expr.Builds(true, replace))
	r.fixed("overlay", "(s VARCHAR, new VARCHAR, start BIGINT, [n BIGINT]) VARCHAR", "s with new in the place of n characters, by default as many as it has", expr.Builds(true, overlay))
	r.fixed("translate", "(s VARCHAR, olds VARCHAR, news VARCHAR) VARCHAR", "s with each character of olds replaced by its fellow in news", expr.Builds(false, translate))
	r.fixed("reverse", "(s VARCHAR) VARCHAR", "s backwards", appends(reverse))
	r.fixed("repeat", "(s VARCHAR, n BIGINT) VARCHAR", "s, n times over", expr.Builds(true, repeat))
	r.fixed("repeat", "(bytes BLOB, n BIGINT) BLOB", "the bytes, n times over", expr.Builds(true, repeat))
	r.fixed("lpad", "(s VARCHAR, n BIGINT, [filler VARCHAR]) VARCHAR", "s padded on the left, or cut, to n characters", pads(true))
	r.fixed("rpad", "(s VARCHAR, n BIGINT, [filler VARCHAR]) VARCHAR", "s padded on the right, or cut, to n characters", pads(false))
	r.fixed("chr", "(n BIGINT) VARCHAR", "the character with that code point", expr.Builds(true, character))
	r.fixed("ascii", "(s VARCHAR) INTEGER", "the first character's code point, or 0", firstCodePoint(0))
	r.fixed("unicode,ord", "(s VARCHAR) INTEGER", "the first character's code point, or -1", firstCodePoint(-1))
	r.fixed("length,len,char_length,character_length", "(s VARCHAR) BIGINT", "the number of characters", expr.Function{Run: lengths})
	r.fixed("strlen,octet_length", "(s VARCHAR|BLOB) BIGINT", "the number of bytes", counts(func(a *row) int64 { return int64(len(a.S[0])) }))
	r.fixed("bit_length", "(s VARCHAR) BIGINT", "the number of bits", counts(func(a *row) int64 { return 8 * int64(len(a.S[0])) }))
	r.fixed("position,strpos,instr", "(s VARCHAR, part VARCHAR) BIGINT", "where part first is in s, or 0", counts(position))
	r.fixed("contains", "(s VARCHAR, part VARCHAR) BOOLEAN", "whether part is in s", expr.Function{Run: contains})
	r.fixed("starts_with,prefix,^@", "(s VARCHAR, part VARCHAR) BOOLEAN", "whether s starts with part", tests(strings.HasPrefix))
	r.fixed("ends_with,suffix", "(s VARCHAR, part VARCHAR) BOOLEAN", "whether s ends with part", tests(strings.HasSuffix))
	r.bound("like_escape", "(s VARCHAR, pattern VARCHAR, escape VARCHAR) BOOLEAN", "s LIKE pattern ESCAPE escape", operator("like"))
	r.bound("ilike_escape", "(s VARCHAR, pattern VARCHAR, escape VARCHAR) BOOLEAN", "s ILIKE pattern ESCAPE escape", operator("ilike"))
	r.bound("not_like_escape", "(s VARCHAR, pattern VARCHAR, escape VARCHAR) BOOLEAN", "s NOT LIKE pattern ESCAPE escape", then(operator("like"), "not"))
	r.bound("not_ilike_escape", "(s VARCHAR, pattern VARCHAR, escape VARCHAR) BOOLEAN", "s NOT ILIKE pattern ESCAPE escape", then(operator("ilike"), "not"))
	r.fixed("glob,~~~", "(s VARCHAR, pattern VARCHAR) BOOLEAN", "s GLOB pattern: * is any text, ? one character, and [a-z] or [!a-z] one of some", tests(glob))
	r.bound("concat", "(x ANY, ...) VARCHAR", "the values as text, joined; NULLs are skipped", joins(false))
	r.bound("concat_ws", "(separator VARCHAR, x ANY, ...) VARCHAR", "the values as text, with the separator between; NULLs are skipped", joins(true))
}

// appends is a function from one text to another that cannot fail.
func appends(f func(dst []byte, s string) []byte) expr.Function {
	return expr.Builds(false, func(dst []byte, a *row) ([]byte, string) { return f(dst, a.S[0]), "" })
}

func counts(f func(a *row) int64) expr.Function { return expr.Measures((*call).Ints, f) }

func tests(f func(s, part string) bool) expr.Function {
	return expr.Function{Run: func(c *call) {
		s, part, out := c.Args[0].Texts(), c.Args[1].Texts(), c.Bools()
		for _, i := range c.Rows() {
			out[i] = f(s.At(i), part.At(i))
		}
	}}
}

func trims(spaces func(string, func(rune) bool) string, given func(string, string) string) expr.Function {
	return expr.Cuts(func(a *row) string {
		if a.Count == 1 {
			return spaces(a.S[0], isBlank)
		}
		return given(a.S[0], a.S[1])
	})
}

func pads(left bool) expr.Function {
	return expr.Builds(true, func(dst []byte, a *row) ([]byte, string) {
		if a.Count == 2 {
			return pad(dst, a, " ", left)
		}
		return pad(dst, a, a.S[2], left)
	})
}

func joins(separated bool) binder {
	return func(s *site) (*expr.Expr, error) {
		return s.ApplyAs(varchar, varchar, &expr.Function{Fails: true, SeesNulls: true, Run: expr.Joins(separated)})
	}
}

func lengths(c *call) {
	s, rows, out := c.Args[0].Texts(), c.Rows(), c.Ints()
	stretch, ok := s.Around(rows)
	ascii := ok && chars.IsASCII(stretch)
	for _, i := range rows {
		if out[i] = int64(len(s.At(i))); !ascii {
			out[i] = chars.Length(s.At(i))
		}
	}
}

func contains(c *call) {
	s, part := c.Args[0].Texts(), c.Args[1].Texts()
	if c.Args[1].Const {
		c.Matches(part.At(0), nil)
		return
	}
	out := c.Bools()
	for _, i := range c.Rows() {
		out[i] = strings.Contains(s.At(i), part.At(i))
	}
}

func position(a *row) int64 {
	if at := strings.Index(a.S[0], a.S[1]); at >= 0 {
		return chars.Length(a.S[0][:at]) + 1
	}
	return 0
}

func character(dst []byte, a *row) ([]byte, string) {
	if !calendar.Fits32(a.N[0]) || !utf8.ValidRune(rune(a.N[0])) {
		return nil, "there is no such character"
	}
	return utf8.AppendRune(dst, rune(a.N[0])), ""
}

func firstCodePoint(ofEmpty int64) expr.Function {
	return counts(func(a *row) int64 {
		if r, size := utf8.DecodeRuneInString(a.S[0]); size > 0 {
			return int64(r)
		}
		return ofEmpty
	})
}

func isBlank(r rune) bool { return r == ' ' || r >= utf8.RuneSelf && unicode.Is(unicode.Zs, r) }

// ruler is a way to count along a text.
type ruler struct {
	length   func(s string) int64
	boundary func(s string, n int64) int // the offset after the first n, or before the last -n
}

var (
	characters = ruler{chars.Length, chars.Boundary}
	graphemes  = ruler{graphemeCount, graphemeBoundary}
)

func (u ruler) left(a *row) string { return a.S[0][:u.boundary(a.S[0], a.N[1])] }

func (u ruler) right(a *row) string {
	if a.N[1] == 0 {
		return ""
	}
	return a.S[0][u.boundary(a.S[0], -max(a.N[1], -math.MaxInt64)):]
}

func (u ruler) substring(a *row) string {
	if a.Count == 2 {
		return u.part(a.S[0], a.N[1], math.MaxInt64)
	}
	return u.part(a.S[0], a.N[1], a.N[2])
}

// far is beyond the length of any text.
const far = 1 << 40

// part counts a negative start from the end, and a negative count backwards.
func (u ruler) part(s string, start, count int64) string {
	from := min(max(start, -far), far) - 1
	if start < 0 {
		from += u.length(s) + 1
	}
	to := from + min(max(count, -2*far), 2*far)
	from, to = max(min(from, to), 0), max(from, to, 0)
	s = s[u.boundary(s, from):]
	return s[:u.boundary(s, to-from)]
}

func overlay(dst []byte, a *row) ([]byte, string) {
	s, from, count := a.S[0], min(max(a.N[2], -far), far)-1, chars.Length(a.S[1])
	if a.Count == 4 && a.N[3] >= 0 {
		count = min(a.N[3], far)
	}
	dst = append(append(dst, s[:chars.Boundary(s, max(from, 0))]...), a.S[1]...)
	return append(dst, s[chars.Boundary(s, max(from+count, 0)):]...), ""
}

func splitPart(a *row) string {
	s, separator, n := a.S[0], a.S[1], a.N[2]
	if n < 0 && separator == "" {
		n += chars.Length(s) + 1
	} else if n < 0 {
		n += int64(strings.Count(s, separator)) + 2
	}
	if n <= 0 {
		return ""
	}
	if separator == "" {
		return characters.part(s, n, 1)
	}
	for ; n > 1 && s != ""; n-- {
		_, s, _ = strings.Cut(s, separator)
	}
	s, _, _ = strings.Cut(s, separator)
	return s
}

func initcap(dst []byte, s string) []byte {
	convert := unicode.ToTitle
	for _, r := range s {
		dst = utf8.AppendRune(dst, convert(r))
		if convert = unicode.ToTitle; unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) {
			convert = unicode.ToLower
		}
	}
	return dst
}

func replace(dst []byte, a *row) ([]byte, string) {
	s, old, with := a.S[0], a.S[1], a.S[2]
	if old != "" && len(with) > len(old) {
		grown, reason, ok := a.Grow(dst, int64(len(s))+int64(strings.Count(s, old))*int64(len(with)-len(old)))
		if dst = grown; !ok {
			return dst, reason
		}
	}
	for old != "" {
		before, after, found := strings.Cut(s, old)
		if !found {
			break
		}
		dst, s = append(append(dst, before...), with...), after
	}
	return append(dst, s...), ""
}

func translate(dst []byte, a *row) ([]byte, string) {
	for _, r := range a.S[0] {
		if at := strings.IndexRune(a.S[1], r); at >= 0 {
			dst = append(dst, characters.part(a.S[2], chars.Length(a.S[1][:at])+1, 1)...)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst, ""
}

// reverse keeps combining marks after their letter.
func reverse(dst []byte, s string) []byte {
	for at := len(s); at > 0; {
		r, size := utf8.DecodeLastRuneInString(s[:at])
		if at -= size; at == 0 || !unicode.IsMark(r) {
			dst, s = append(dst, s[at:]...), s[:at]
		}
	}
	return dst
}

// appendCopies appends s n times, and leaves room for extra bytes more.
func appendCopies(dst []byte, a *row, s string, n int64, extra int) (_ []byte, reason string, ok bool) {
	size := min(max(n, 0), expr.MaxText+1) * int64(len(s))
	if dst, reason, ok = a.Grow(dst, size+int64(extra)); !ok || size == 0 {
		return dst, reason, ok
	}
	copies := dst[len(dst):][:size]
	for done := copy(copies, s); done < len(copies); done *= 2 {
		copy(copies[done:], copies[:done])
	}
	return dst[:len(dst)+len(copies)], "", true
}

func repeat(dst []byte, a *row) ([]byte, string) {
	dst, reason, _ := appendCopies(dst, a, a.S[0], a.N[1], 0)
	return dst, reason
}

func pad(dst []byte, a *row, filler string, left bool) ([]byte, string) {
	s, width := a.S[0], max(a.N[1], 0)
	missing := width - chars.Length(s)
	switch {
	case missing <= 0:
		return append(dst, s[:chars.Boundary(s, width)]...), ""
	case filler == "":
		return nil, "there is nothing to pad with"
	case !left:
		dst, s = append(dst, s...), ""
	}
	part := filler[:chars.Boundary(filler, missing%chars.Length(filler))]
	dst, reason, ok := appendCopies(dst, a, filler, missing/chars.Length(filler), len(part)+len(s))
	if !ok {
		return dst, reason
	}
	return append(append(dst, part...), s...), ""
}
