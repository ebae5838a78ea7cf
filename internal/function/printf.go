package function

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/chars"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// A field is literal text, and then perhaps a place for a value.
type field struct {
	text string
	arg  int // from 1; 0 for none

	verb                   byte // 0 for the value's own form
	fill                   rune
	align                  byte // <, >, ^, = for after the sign, or 0 for numbers right and text left
	sign                   byte // before a number that is not negative: +, a space or 0
	thousands              byte
	alternate              bool // a prefix shows the base
	asInC                  bool // bases show two's complement, and an integer's precision is its least digits
	width, precision       int  // precision is negative for none
	widthArg, precisionArg int  // the arguments that give them instead, or 0
}

// maxWidth bounds a width or a precision.
const maxWidth = 1 << 20

const tooWide = "a width or a precision is over the limit of 1,048,576"

// formatScanner reads a format from the left.
type formatScanner struct {
	rest   string
	taken  int // arguments, in order
	reason string
}

// accept takes the next byte if it is one of some, and otherwise returns 0.
func (s *formatScanner) accept(some string) byte {
	if s.rest == "" || strings.IndexByte(some, s.rest[0]) < 0 {
		return 0
	}
	c := s.rest[0]
	s.rest = s.rest[1:]
	return c
}

// number returns -1 if none is next.
func (s *formatScanner) number() int {
	n := -1
	for c := s.accept(digits[:10]); c != 0; c = s.accept(digits[:10]) {
		if n = max(n, 0)*10 + int(c-'0'); n > maxWidth {
			n, s.reason = 0, tooWide
		}
	}
	return n
}

// argument returns the one with the given number, from 0, or for -1 the next.
func (s *formatScanner) argument(n int) int {
	if n >= 0 {
		return n + 1
	}
	s.taken++
	return s.taken
}

// split cuts a format at each of the marks, which stand for themselves when
// doubled. Otherwise spec reads what follows the first of them.
func split(format, marks string, spec func(*formatScanner, *field)) (fields []field, reason string) {
	for s := (formatScanner{rest: format}); s.rest != ""; {
		at := strings.IndexAny(s.rest, marks)
		if at < 0 {
			return append(fields, field{text: s.rest}), ""
		}
		f, mark := field{text: s.rest[:at], fill: ' ', precision: -1}, s.rest[at:at+1]
		doubled := s.rest[:at+1]
		switch s.rest = s.rest[at+1:]; {
		case s.accept(mark) != 0:
			f.text = doubled
		case mark != marks[:1]:
			s.reason = "the format has a } that closes nothing; write }} for the character"
		default:
			spec(&s, &f)
		}
		if fields = append(fields, f); s.reason != "" {
			return nil, s.reason
		}
	}
	return fields, ""
}

// parseBraces reads {[argument][:[[fill]align][sign][#][0][width][,][.precision][verb]]}.
func parseBraces(format string) ([]field, string) {
	return split(format, "{}", func(s *formatScanner, f *field) {
		count := func() (n, arg int) {
			if s.accept("{") == 0 {
				return s.number(), 0
			}
			arg = s.argument(s.number())
			s.accept("}")
			return -1, arg
		}
		if f.arg = s.argument(s.number()); s.accept(":") != 0 {
			if r, size := utf8.DecodeRuneInString(s.rest); r != '}' && strings.IndexAny(s.rest[size:], "<>^=") == 0 {
				f.fill, s.rest = r, s.rest[size:]
			}
			f.align, f.sign, f.thousands = s.accept("<>^="), s.accept("+ -"), s.accept(",_'")
			if s.accept("t") != 0 && s.rest != "" && s.rest[0] < utf8.RuneSelf {
				f.thousands, s.rest = s.rest[0], s.rest[1:]
			}
			if f.alternate = s.accept("#") != 0; s.accept("0") != 0 {
				f.fill, f.align = '0', cmp.Or(f.align, '=')
			}
			f.width, f.widthArg = count()
			if f.thousands = cmp.Or(s.accept(",_'"), f.thousands); s.accept(".") != 0 {
				f.precision, f.precisionArg = count()
			}
			f.verb = s.accept("sdbBoxXceEfFgG%")
		}
		if s.accept("}") == 0 {
			s.reason = "a field of the format looks like {}, {0}, {:>8} or {:,.2f}; write {{ for the character"
		}
	})
}

// parsePercents reads %[argument$][flags][width][.precision][size]verb.
func parsePercents(format string) ([]field, string) {
	return split(format, "%", func(s *formatScanner, f *field) {
		count := func() (n, arg int) {
			if s.accept("*") != 0 {
				return -1, s.argument(-1)
			}
			return s.number(), 0
		}
		start := s.rest
		chosen := s.number()
		if chosen < 1 || s.accept("$") == 0 {
			s.rest, chosen = start, 0
		}
		f.align, f.asInC = '>', true
		for flag := byte(1); flag != 0; {
			switch flag = s.accept("-+ #0,_'"); {
			case flag == '-':
				f.fill, f.align = ' ', '<'
			case flag == '0' && f.align != '<':
				f.fill, f.align = '0', '='
			case flag == '+', flag == ' ' && f.sign == 0:
				f.sign = flag
			case flag == '#':
				f.alternate = true
			case flag == ',', flag == '_', flag == '\'':
				f.thousands = flag
			}
		}
		f.width, f.widthArg = count()
		point := s.accept(".") != 0
		if point {
			f.precision, f.precisionArg = count()
		}
		for s.accept("hlLjzt") != 0 { // the value has its own size
		}
		if f.arg, f.verb = s.argument(chosen-1), s.accept("sdiubBoxXceEfFgG"); f.verb == 0 {
			s.reason = "a field of the format looks like %s, %5d or %,.2f; write %% for the character"
		}
		if f.verb == 'i' || f.verb == 'u' {
			f.verb = 'd'
		}
		if point && f.precision < 0 && f.precisionArg == 0 {
			if f.precision = 0; f.verb == 'd' {
				f.thousands = '.'
			}
		}
	})
}

func bindFormat(parse func(string) ([]field, string)) binder {
	return func(s *site) (*expr.Expr, error) {
		if !expr.Passes(s.Args[0].Type, types.Varchar) {
			return nil, nil
		}
		if s.Args[0].IsText() {
			if _, reason := parse(s.Args[0].Value.Text); reason != "" {
				return nil, fault.New(fault.Value, "%s", reason)
			}
		}
		return s.Apply(varchar, &expr.Function{Fails: true, Open: func() expr.Kernel { return (&printer{parse: parse}).run }})
	}
}

// printer keeps the last format that it took apart.
type printer struct {
	parse          func(string) ([]field, string)
	format, reason string
	fields         []field
	body           []byte
}

func (p *printer) run(c *call) {
	formats, heap := c.Args[0].Texts(), c.Texts()
	for _, i := range c.Rows() {
		if format := formats.At(i); format != p.format {
			p.format = strings.Clone(format)
			p.fields, p.reason = p.parse(p.format)
		}
		longer, reason := heap, p.reason
		for k := 0; k < len(p.fields) && reason == "" && len(longer)-len(heap) <= expr.MaxText; k++ {
			if longer = append(longer, p.fields[k].text...); p.fields[k].arg > 0 {
				longer, reason = p.write(longer, p.fields[k], c, int(i))
			}
		}
		if reason != "" {
			c.Fail(i, reason)
		} else {
			heap = c.Put(i, longer)
		}
	}
}

// write appends one field's value.
func (p *printer) write(dst []byte, f field, c *call, row int) (_ []byte, reason string) {
	if max(f.arg, f.widthArg, f.precisionArg) >= len(c.Args) {
		return nil, "the format has more fields than there are values"
	}
	for _, given := range [...]struct {
		arg int
		n   *int
	}{{f.widthArg, &f.width}, {f.precisionArg, &f.precision}} {
		if v := c.Args[given.arg].Vector; given.arg > 0 {
			if !v.Type.IsInteger() || !expr.Within(v.Int128(row), wide.Int128{}, wide.From64(maxWidth)) {
				return nil, "a width or a precision must be an integer from 0 to 1,048,576"
			}
			*given.n = int(v.Int64(row))
		}
	}
	v, head := c.Args[f.arg].Vector, 0
	if v.Type.IsNumber() && f.verb != 's' || v.Type == boolean && f.verb == 'd' {
		if p.body, head, reason = f.number(p.body[:0], v, row); reason != "" {
			return nil, reason
		}
		f.align = cmp.Or(f.align, '>')
	} else if f.verb != 0 && f.verb != 's' {
		return nil, "the format asks for a number where the value is " + v.Type.String()
	} else if p.body = vec.AppendText(p.body[:0], v, row); f.precision >= 0 {
		p.body = p.body[:chars.Boundary(textconv.Borrow(p.body), int64(f.precision))]
	}
	missing := max(0, f.width-int(chars.Length(textconv.Borrow(p.body))))
	dst, ok := c.Grow(dst, len(p.body)+missing*utf8.RuneLen(f.fill))
	if !ok {
		return dst, ""
	}
	before := 0
	switch f.align {
	case '>', '=':
		before = missing
	case '^':
		before = missing / 2
	}
	if f.align != '=' {
		head = 0
	}
	dst = append(appendFill(append(dst, p.body[:head]...), f.fill, before), p.body[head:]...)
	return appendFill(dst, f.fill, missing-before), ""
}

func appendFill(dst []byte, fill rune, n int) []byte {
	for range n {
		dst = utf8.AppendRune(dst, fill)
	}
	return dst
}
