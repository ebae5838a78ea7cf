package expr

import (
	"strings"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// splitText cuts the text form of a nested type into its members, as text. A member
// that is itself in brackets stays as it is written, for the cast of that member.
func splitText(e *Expr, t types.Type, lenient bool, offset int) (*Expr, error) {
	split := t.WithChildren(func(int, types.Type) types.Type {
		if t.Kind == types.Map {
			return types.TupleOf(varchar, varchar)
		}
		return varchar
	})
	name := "cast"
	if lenient {
		name = "try_cast"
	}
	reason := "the text does not spell a " + t.String()
	return apply(name, offset, split, &Function{Fails: true, Lenient: lenient, Open: func() Kernel {
		var p splitter
		return func(c *Invocation) {
			texts := c.Args[0].Texts()
			c.Nested()
			b := c.Buf.Builder()
			for _, i := range c.Rows() {
				if p.rest = texts.At(i); !p.value(b) {
					b.Truncate(b.Len())
					c.Fail(i, reason)
				} else if b.Close(); !c.Built(i) {
					return
				}
			}
		}
	}}, e)
}

const space = " \t\n\r\v\f"

// splitter reads what vec.AppendText writes, and is lenient about space and quotes.
type splitter struct {
	rest string
	text []byte
}

func (p *splitter) accept(mark string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, space), mark)
	return found
}

// value reads the whole text, and gives the members to b's parts.
func (p *splitter) value(b *vec.Builder) bool {
	var ok bool
	switch b.Type().Kind {
	case types.List:
		ok = p.accept("[") && p.members("]", func() bool { return p.member(b.Part(0), ",]") })
	case types.Map:
		entries := b.Part(0)
		ok = p.accept("{") && p.members("}", func() bool {
			ok := p.member(entries.Part(0), "=") && p.accept("=") && p.member(entries.Part(1), ",}")
			if ok {
				entries.Close()
			}
			return ok
		})
	default:
		ok = p.fields(b)
	}
	return ok && strings.TrimLeft(p.rest, space) == ""
}

func (p *splitter) members(closing string, read func() bool) bool {
	if p.accept(closing) {
		return true
	}
	for read() {
		if !p.accept(",") {
			return p.accept(closing)
		}
	}
	return false
}

func (p *splitter) fields(b *vec.Builder) (ok bool) {
	t, next := b.Type(), 0
	take := func(k int, ends string) bool {
		return k >= 0 && k < len(t.Fields()) && b.Part(k).Len() == b.Len() && p.member(b.Part(k), ends)
	}
	if p.accept("(") {
		ok = p.members(")", func() bool {
			next++
			return next > 1 && strings.HasPrefix(strings.TrimLeft(p.rest, space), ")") || take(next-1, ",)")
		})
	} else {
		ok = p.accept("{") && p.members("}", func() bool {
			_, ok := p.scan(":")
			return ok && p.accept(":") && take(t.FieldIndex(Borrow(p.text)), ",}")
		})
	}
	for k := range t.Fields() {
		if b.Part(k).Len() == b.Len() {
			b.Part(k).Null()
		}
	}
	return ok
}

func (p *splitter) member(b *vec.Builder, ends string) bool {
	quoted, ok := p.scan(ends)
	if !quoted && strings.EqualFold(Borrow(p.text), "NULL") {
		b.Null()
	} else {
		b.Bytes(p.text)
	}
	return ok
}

// scan puts in p.text what comes before the first of ends that is in no quotes or brackets.
func (p *splitter) scan(ends string) (quoted, ok bool) {
	s := strings.TrimLeft(p.rest, space)
	p.text = p.text[:0]
	var quote byte
	depth, kept := 0, 0 // kept is the text that is not space at the end
	for at := 0; at < len(s); at++ {
		c, literal := s[at], true
		switch {
		case quote != 0 && c == '\\' && at+1 < len(s):
			if at++; depth > 0 {
				p.text = append(p.text, c)
			}
			c = s[at]
		case quote != 0:
			if c == quote {
				quote, literal = 0, depth > 0
			}
		case depth == 0 && strings.IndexByte(ends, c) >= 0:
			p.rest, p.text = s[at:], p.text[:kept]
			return quoted, true
		case c == '\'' || c == '"':
			quote, literal, quoted = c, depth > 0, true
		case c == '[' || c == '{' || c == '(':
			depth++
		case c == ']' || c == '}' || c == ')':
			depth = max(0, depth-1)
		case strings.IndexByte(space, c) >= 0:
			p.text = append(p.text, c)
			continue
		}
		if literal {
			p.text = append(p.text, c)
		}
		kept = len(p.text)
	}
	return false, false
}
