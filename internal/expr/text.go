package expr

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Positions and lengths count code points, from 1.

// row is the first arguments of a text function, by position: each is a text or an integer.
type row struct {
	s [3]string
	n [3]int64
}

// rowReader fills a row from a call.
type rowReader struct {
	row
	texts [3]texts
	ints  [3]view[int64]
	count int
}

func (r *rowReader) open(c *call) {
	r.count = min(len(c.args), len(r.s))
	for k := range r.count {
		if a := &c.args[k]; a.Phys == vec.Spans {
			r.texts[k] = a.texts()
		} else {
			r.ints[k] = a.ints()
		}
	}
}

func (r *rowReader) read(i uint32) *row {
	for k := range r.count {
		if r.ints[k].data != nil {
			r.n[k] = r.ints[k].at(i)
		} else {
			r.s[k] = r.texts[k].at(i)
		}
	}
	return &r.row
}

// builds is a function that appends its result to dst, or returns why it cannot.
func builds(fails bool, f func(dst []byte, a *row) ([]byte, string)) function {
	return function{fails: fails, open: func() kernel {
		var r rowReader
		return func(c *call) {
			r.open(c)
			heap := c.texts()
			for _, i := range c.rows() {
				if longer, reason := f(heap, r.read(i)); reason != "" {
					c.fail(i, reason)
				} else {
					heap = c.put(i, longer)
				}
			}
		}
	}}
}

// cuts is a function whose result is a part of its input.
func cuts(f func(a *row) string) function {
	return builds(false, func(dst []byte, a *row) ([]byte, string) { return append(dst, f(a)...), "" })
}

// measures is a function of text whose result is not text.
func measures[T any](result write[T], f func(a *row) T) function {
	return function{open: func() kernel {
		var r rowReader
		return func(c *call) {
			r.open(c)
			out := result(c)
			for _, i := range c.rows() {
				out[i] = f(r.read(i))
			}
		}
	}}
}

func init() {
	const text, blob, whole = types.Varchar, types.Blob, types.BigInt
	one, two, three := kinds{text}, kinds{text, text}, kinds{text, text, text}
	counts := func(f func(a *row) int64) function { return measures((*call).ints, f) }
	tests := func(f func(s, part string) bool) function {
		return measures((*call).bools, func(a *row) bool { return f(a.s[0], a.s[1]) })
	}

	define("lower,lcase", one, text, builds(false, func(dst []byte, a *row) ([]byte, string) { return appendLower(dst, a.s[0]), "" }))
	define("upper,ucase", one, text, builds(false, func(dst []byte, a *row) ([]byte, string) { return appendUpper(dst, a.s[0]), "" }))
	define("initcap", one, text, builds(false, initcap))
	for names, side := range map[string]struct {
		space func(string, func(rune) bool) string
		given func(string, string) string
	}{
		"trim,btrim": {strings.TrimFunc, strings.Trim},
		"ltrim":      {strings.TrimLeftFunc, strings.TrimLeft},
		"rtrim":      {strings.TrimRightFunc, strings.TrimRight},
	} {
		define(names, one, text, cuts(func(a *row) string { return side.space(a.s[0], isBlank) }))
		define(names, two, text, cuts(func(a *row) string { return side.given(a.s[0], a.s[1]) }))
	}
	define("substring,substr", kinds{text, whole}, text, cuts(func(a *row) string { return substring(a.s[0], a.n[1], math.MaxInt64) }))
	define("substring", kinds{text, whole, whole}, text, cuts(func(a *row) string { return substring(a.s[0], a.n[1], a.n[2]) }))
	define("left", kinds{text, whole}, text, cuts(func(a *row) string { return a.s[0][:boundary(a.s[0], a.n[1])] }))
	define("right", kinds{text, whole}, text, cuts(func(a *row) string {
		if a.n[1] == 0 {
			return ""
		}
		return a.s[0][boundary(a.s[0], -max(a.n[1], -math.MaxInt64)):]
	}))
	define("split_part", kinds{text, text, whole}, text, cuts(func(a *row) string { return splitPart(a.s[0], a.s[1], a.n[2]) }))
	define("replace", three, text, builds(true, replace))
	define("translate", three, text, builds(false, translate))
	define("reverse", one, text, builds(false, reverse))
	define("repeat", kinds{text, whole}, text, builds(true, repeat))
	for name, left := range map[string]bool{"lpad": true, "rpad": false} {
		define(name, kinds{text, whole}, text, builds(true, func(dst []byte, a *row) ([]byte, string) { return pad(dst, a.s[0], a.n[1], " ", left) }))
		define(name, kinds{text, whole, text}, text, builds(true, func(dst []byte, a *row) ([]byte, string) { return pad(dst, a.s[0], a.n[1], a.s[2], left) }))
	}
	define("chr", kinds{whole}, text, builds(true, func(dst []byte, a *row) ([]byte, string) {
		if !fits32(a.n[0]) || !utf8.ValidRune(rune(a.n[0])) {
			return nil, "there is no such character"
		}
		return utf8.AppendRune(dst, rune(a.n[0])), ""
	}))

	define("length,len,char_length,character_length", one, whole, counts(func(a *row) int64 { return length(a.s[0]) }))
	special("length", 1, 1, func(s *site) (*Expr, error) {
		if s.args[0].Type.Kind != types.List {
			return s.resolve()
		}
		return s.apply(bigint, &function{run: func(c *call) {
			out := c.ints()
			for i, span := range slots[vec.Span](c.args[0].Vector) {
				out[i] = int64(span.Len)
			}
		}})
	})
	define("position,strpos,instr", two, whole, counts(func(a *row) int64 {
		if at := strings.Index(a.s[0], a.s[1]); at >= 0 {
			return length(a.s[0][:at]) + 1
		}
		return 0
	}))
	for names, empty := range map[string]int64{"ascii": 0, "unicode,ord": -1} {
		define(names, one, types.Integer, counts(func(a *row) int64 {
			if r, size := utf8.DecodeRuneInString(a.s[0]); size > 0 {
				return int64(r)
			}
			return empty
		}))
	}
	define("contains", two, types.Boolean, tests(strings.Contains))
	define("starts_with,prefix,^@", two, types.Boolean, tests(strings.HasPrefix))
	define("ends_with,suffix", two, types.Boolean, tests(strings.HasSuffix))

	for _, k := range (kinds{text, blob}) {
		define("strlen,octet_length", kinds{k}, whole, counts(func(a *row) int64 { return int64(len(a.s[0])) }))
		define("md5", kinds{k}, text, builds(false, func(dst []byte, a *row) ([]byte, string) {
			sum := md5.Sum([]byte(a.s[0]))
			return hex.AppendEncode(dst, sum[:]), ""
		}))
		define("sha256", kinds{k}, text, builds(false, func(dst []byte, a *row) ([]byte, string) {
			sum := sha256.Sum256([]byte(a.s[0]))
			return hex.AppendEncode(dst, sum[:]), ""
		}))
	}
	define("encode", one, blob, function{run: (*call).pass})
	define("decode", kinds{blob}, text, builds(true, func(dst []byte, a *row) ([]byte, string) {
		if !utf8.ValidString(a.s[0]) {
			return nil, "the bytes are not UTF-8"
		}
		return append(dst, a.s[0]...), ""
	}))

	special("||", 2, 2, func(s *site) (*Expr, error) {
		t := varchar
		if s.args[0].Type.Kind == types.List || s.args[1].Type.Kind == types.List {
			return nil, s.mismatch()
		} else if s.args[0].Type.Kind == blob && s.args[1].Type.Kind == blob {
			t = types.Of(blob)
		}
		return s.applyAs(t, t, &function{fails: true, run: joins(false)})
	})
	special("concat", 1, math.MaxInt, func(s *site) (*Expr, error) {
		return s.applyAs(varchar, varchar, &function{fails: true, seesNulls: true, run: joins(false)})
	})
	special("concat_ws", 2, math.MaxInt, func(s *site) (*Expr, error) {
		return s.applyAs(varchar, varchar, &function{fails: true, seesNulls: true, run: joins(true)})
	})
}

// joins concatenates the arguments that are not NULL; if separated, the first goes between the others.
func joins(separated bool) kernel {
	return func(c *call) {
		heap, parts := c.texts(), c.args
		if separated {
			parts = parts[1:]
		}
		for _, row := range c.rows() {
			i, start := int(row), len(heap)
			if separated && c.args[0].IsNull(i) {
				c.null(row)
				continue
			}
			var separator []byte
			for k := 0; k < len(parts) && len(heap)-start <= maxText; k++ {
				if parts[k].IsNull(i) {
					continue
				}
				if heap = append(append(heap, separator...), parts[k].Bytes(i)...); separated {
					separator = c.args[0].Bytes(i)
				}
			}
			heap = c.put(row, heap)
		}
	}
}

func isBlank(r rune) bool { return r == ' ' || r >= utf8.RuneSelf && unicode.Is(unicode.Zs, r) }

func length(s string) int64 { return int64(utf8.RuneCountInString(s)) }

// boundary returns the offset after the first n characters, or before the last -n.
func boundary(s string, n int64) int {
	if n < 0 {
		at := len(s)
		for ; n < 0 && at > 0; n++ {
			_, size := utf8.DecodeLastRuneInString(s[:at])
			at -= size
		}
		return at
	}
	for at := range s {
		if n--; n < 0 {
			return at
		}
	}
	return len(s)
}

// substring counts a negative start from the end, and a negative count backwards.
func substring(s string, start, count int64) string {
	const far = 1 << 40
	from := min(max(start, -far), far) - 1
	if start < 0 {
		from += length(s) + 1
	}
	to := from + min(max(count, -2*far), 2*far)
	from, to = max(min(from, to), 0), max(from, to, 0)
	s = s[boundary(s, from):]
	return s[:boundary(s, to-from)]
}

func splitPart(s, separator string, n int64) string {
	if n < 0 && separator == "" {
		n += length(s) + 1
	} else if n < 0 {
		n += int64(strings.Count(s, separator)) + 2
	}
	if n <= 0 {
		return ""
	}
	if separator == "" {
		return substring(s, n, 1)
	}
	for ; n > 1 && s != ""; n-- {
		_, s, _ = strings.Cut(s, separator)
	}
	s, _, _ = strings.Cut(s, separator)
	return s
}

func appendLower(dst []byte, s string) []byte {
	for _, r := range s {
		dst = utf8.AppendRune(dst, unicode.ToLower(r))
	}
	return dst
}

func appendUpper(dst []byte, s string) []byte {
	for _, r := range s {
		if r == 'ß' {
			r = 'ẞ' // which Unicode lowers to ß, but does not give as its capital
		}
		dst = utf8.AppendRune(dst, unicode.ToUpper(r))
	}
	return dst
}

func initcap(dst []byte, a *row) ([]byte, string) {
	convert := unicode.ToTitle
	for _, r := range a.s[0] {
		dst = utf8.AppendRune(dst, convert(r))
		if convert = unicode.ToTitle; unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) {
			convert = unicode.ToLower
		}
	}
	return dst, ""
}

func replace(dst []byte, a *row) ([]byte, string) {
	s, limit := a.s[0], len(dst)+maxText
	for a.s[1] != "" && len(dst) <= limit {
		before, after, found := strings.Cut(s, a.s[1])
		if !found {
			break
		}
		dst, s = append(append(dst, before...), a.s[2]...), after
	}
	return append(dst, s...), ""
}

func translate(dst []byte, a *row) ([]byte, string) {
	for _, r := range a.s[0] {
		if at := strings.IndexRune(a.s[1], r); at >= 0 {
			dst = append(dst, substring(a.s[2], length(a.s[1][:at])+1, 1)...)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst, ""
}

// reverse keeps combining marks after their letter.
func reverse(dst []byte, a *row) ([]byte, string) {
	s := a.s[0]
	for at := len(s); at > 0; {
		r, size := utf8.DecodeLastRuneInString(s[:at])
		if at -= size; at == 0 || !unicode.IsMark(r) {
			dst, s = append(dst, s[at:]...), s[:at]
		}
	}
	return dst, ""
}

func appendCopies(dst []byte, s string, n int64) ([]byte, string) {
	if s == "" || n <= 0 {
		return dst, ""
	}
	if n > int64(maxText/len(s)) {
		return nil, tooLong
	}
	dst = slices.Grow(dst, int(n)*len(s))
	for range n {
		dst = append(dst, s...)
	}
	return dst, ""
}

func repeat(dst []byte, a *row) ([]byte, string) { return appendCopies(dst, a.s[0], a.n[1]) }

func pad(dst []byte, s string, width int64, filler string, left bool) ([]byte, string) {
	width = max(width, 0)
	missing := width - length(s)
	switch {
	case missing <= 0:
		return append(dst, s[:boundary(s, width)]...), ""
	case filler == "":
		return nil, "there is nothing to pad with"
	case !left:
		dst, s = append(dst, s...), ""
	}
	dst, reason := appendCopies(dst, filler, missing/length(filler))
	return append(append(dst, filler[:boundary(filler, missing%length(filler))]...), s...), reason
}
