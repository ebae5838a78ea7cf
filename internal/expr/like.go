package expr

import (
	"strings"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/chars"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func bindLike(s *Site) (*Expr, error) {
	fold, text := s.Name == "ilike", types.Varchar
	open := func() Kernel { return (&liker{fold: fold}).run }
	return s.Resolve(
		Signature{kinds{text, text}, types.Boolean, &Function{Open: open}},
		Signature{kinds{text, text, text}, types.Boolean, &Function{Open: open, Fails: true}})
}

// piece is some characters that may be anything, and then a literal.
type piece struct {
	skip    int
	literal string
}

// segment is the part of a pattern between two % signs.
type segment []piece

func (g segment) isEmpty() bool { return len(g) == 1 && g[0] == piece{} }

// match returns what follows the segment at the start of s.
func (g segment) match(s string) (rest string, ok bool) {
	for _, p := range g {
		for range p.skip {
			if s == "" {
				return "", false
			}
			s = s[chars.Boundary(s, 1):]
		}
		if s, ok = strings.CutPrefix(s, p.literal); !ok {
			return "", false
		}
	}
	return s, true
}

// find returns what follows a segment's first match in s.
func (l *liker) find(g segment, s string) (rest string, ok bool) {
	const patience = 1 << 22 // bytes of the pattern that may have been tried
	for l.spent < patience || !l.call.Overdue() {
		if l.spent >= patience {
			l.spent = 0
		}
		if g[0].skip == 0 {
			at := simd.Index(s, len(s), g[0].literal)
			if at < 0 {
				return "", false
			}
			s = s[at:]
		}
		if rest, ok = g.match(s); ok || s == "" {
			return rest, ok
		}
		s, l.spent = s[chars.Boundary(s, 1):], l.spent+len(l.pattern)
	}
	return "", false
}

// ends reports whether s ends with the segment.
func (g segment) ends(s string) bool {
	if len(g) == 1 && g[0].skip == 0 {
		return strings.HasSuffix(s, g[0].literal)
	}
	var n int64
	for _, p := range g {
		n += int64(p.skip) + chars.Length(p.literal)
	}
	_, ok := g.match(s[chars.Boundary(s, -n):])
	return ok
}

// liker runs LIKE, and keeps the last pattern that it took apart.
type liker struct {
	fold            bool
	pattern, escape string
	segments        []segment
	reason          string
	args            RowReader
	shadow          vec.Buffer // the batch in small letters
	lowered         []byte
	call            *Invocation
	spent           int // on attempts that failed
}

func (l *liker) run(c *Invocation) {
	l.call = c
	l.args.Open(c)
	if c.Args[1].Const && c.Args[len(c.Args)-1].Const {
		if l.use(l.args.Read(0)); l.reason == "" {
			l.runAlike(c)
			return
		}
	}
	out := c.Bools()
	for _, i := range c.Rows() {
		a := l.args.Read(i)
		l.use(a)
		s := a.S[0]
		if l.fold {
			l.lowered = chars.AppendLower(l.lowered[:0], s)
			s = Borrow(l.lowered)
		}
		if out[i] = l.matches(s); l.reason != "" {
			c.Fail(i, l.reason)
		}
	}
}

// use turns to a row's pattern.
func (l *liker) use(a *Row) {
	if l.segments == nil || a.S[1] != l.pattern || a.S[2] != l.escape {
		l.compile(strings.Clone(a.S[1]), strings.Clone(a.S[2]))
	}
}

// runAlike is run for rows that share their pattern. It tries only those that hold
// the longest literal which the pattern has between two % signs.
func (l *liker) runAlike(c *Invocation) {
	needle, last := "", len(l.segments)-1
	for k := 1; k < last; k++ {
		for _, p := range l.segments[k] {
			if len(p.literal) > len(needle) {
				needle = p.literal
			}
		}
	}
	if l.fold {
		defer func(v *vec.Vector) { c.Args[0].Vector = v }(c.Args[0].Vector)
		c.Args[0].Vector = l.lower(c)
	}
	if needle != "" && last == 2 && l.segments[0].isEmpty() && l.segments[2].isEmpty() && len(l.segments[1]) == 1 && l.segments[1][0].skip == 0 {
		c.Matches(needle, nil)
	} else {
		c.Matches(needle, l.matches)
	}
}

// lower returns the call's texts in small letters.
func (l *liker) lower(c *Invocation) *vec.Vector {
	x, v := c.Args[0].Texts(), l.shadow.Reset(varchar, vec.Spans, c.N)
	for _, i := range c.Rows() {
		if !c.Afford(len(v.Heap) + len(x.At(i))) {
			break
		}
		l.shadow.SetTail(int(i), chars.AppendLower(v.Heap, x.At(i)))
	}
	return v
}

func (l *liker) compile(pattern, escape string) {
	l.pattern, l.escape, l.segments, l.reason = pattern, escape, l.segments[:0], ""
	var g segment
	var literal []byte
	skip, escaped := 0, false
	endPiece := func() {
		if l.fold {
			literal = chars.AppendLower(nil, string(literal))
		}
		g, skip, literal = append(g, piece{skip, string(literal)}), 0, literal[:0]
	}
	for _, r := range pattern {
		switch {
		case !escaped && string(r) == escape:
			escaped = true
		case escaped || r != '%' && r != '_':
			literal, escaped = utf8.AppendRune(literal, r), false
		case r == '%':
			endPiece()
			l.segments, g = append(l.segments, g), nil
		case len(literal) > 0:
			endPiece()
			fallthrough
		default:
			skip++
		}
	}
	endPiece()
	l.segments = append(l.segments, g)
	if escaped {
		l.reason = "the pattern ends with its escape character"
	} else if chars.Length(escape) > 1 {
		l.reason = "the escape must be one character"
	}
}

// matches takes the first place that fits each segment: a later one could only leave less for the rest.
func (l *liker) matches(s string) bool {
	last := len(l.segments) - 1
	s, ok := l.segments[0].match(s)
	if last == 0 {
		return ok && s == ""
	}
	for k := 1; ok && k < last; k++ {
		s, ok = l.find(l.segments[k], s)
	}
	return ok && l.segments[last].ends(s)
}
