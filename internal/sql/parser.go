package sql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
)

// parser is a recursive-descent parser that never backtracks.
//
// The first error sticks: from then on the parser sees only the end of the
// text, so every loop stops and no caller has to check.
type parser struct {
	text   string
	tokens []token
	i      int
	err    error
	depth  int
	marks  int // how many ? so far
	place  int // unless 0, the offset of everything
	params int // the highest parameter number in this statement
}

// Parse parses a script of statements separated by semicolons.
func Parse(text string) ([]Statement, error) { return parseScript(text, (*parser).command) }

func parseScript(text string, command func(*parser) Command) ([]Statement, error) {
	tokens, err := tokenize(text)
	if err != nil {
		return nil, err
	}
	p := &parser{text: text, tokens: tokens}
	var script []Statement
	for p.kind(0) != tokEnd {
		if p.accept(";") {
			continue
		}
		p.params = 0
		s, start := Statement{Offset: p.offset()}, p.i
		s.Command = command(p)
		s.Text, s.Params = p.since(start), p.params
		script = append(script, s)
		if p.kind(0) != tokEnd && !p.accept(";") {
			p.unexpected("the end of the statement")
		}
	}
	if p.err != nil {
		return nil, p.err
	}
	return script, nil
}

func (p *parser) token(ahead int) token {
	if last := len(p.tokens) - 1; p.err != nil || p.i+ahead > last {
		return p.tokens[last]
	}
	return p.tokens[p.i+ahead]
}

func (p *parser) kind(ahead int) tokenKind { return p.token(ahead).kind }

func (p *parser) offset() int { return cmp.Or(p.place, int(p.token(0).start)+1) }

// spelling returns a token as written.
func (p *parser) spelling(ahead int) string {
	t := p.token(ahead)
	return p.text[t.start:t.end]
}

// since returns the text from the start of a token to the end of the last token read.
func (p *parser) since(start int) string {
	if p.err != nil {
		return ""
	}
	return p.text[p.tokens[start].start:p.tokens[p.i-1].end]
}

// next reads one token and returns it as written.
func (p *parser) next() string {
	s := p.spelling(0)
	p.i++
	return s
}

// is reports whether a token is any of the given keywords or symbols.
func (p *parser) is(ahead int, choices ...string) bool {
	s := p.spelling(ahead)
	return slices.ContainsFunc(choices, func(c string) bool { return len(c) == len(s) && strings.EqualFold(c, s) })
}

// at reports whether the given keywords or symbols come next, in order.
func (p *parser) at(sequence ...string) bool {
	for i, s := range sequence {
		if !p.is(i, s) {
			return false
		}
	}
	return true
}

func (p *parser) accept(sequence ...string) bool {
	ok := p.at(sequence...)
	if ok {
		p.i += len(sequence)
	}
	return ok
}

func (p *parser) expect(sequence ...string) {
	for _, s := range sequence {
		if p.accept(s) {
			continue
		}
		if wordLen(s) == 0 {
			s = `"` + s + `"`
		}
		p.unexpected(s)
	}
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *parser) syntax(offset int, format string, args ...any) {
	p.fail(fault.New(fault.Syntax, format, args...).At(offset))
}

// unexpected fails at the next token.
func (p *parser) unexpected(want string) {
	if p.refuseForeign(); p.kind(0) == tokEnd {
		p.syntax(p.offset(), "syntax error at the end of the text: expected %s", want)
		return
	}
	p.syntax(p.offset(), "syntax error at %s: expected %s", excerpt(p.spelling(0)), want)
}

func (p *parser) unsupported(what string) {
	p.fail(fault.New(fault.Unsupported, "%s is not supported", what).At(p.offset()))
}

// instead is unsupported, with advice.
func (p *parser) instead(what, advice string) {
	p.fail(fault.New(fault.Unsupported, "%s is not supported; write %s", what, advice).At(p.offset()))
}

// refuse fails if any of the phrases comes next. Prefix is what led to it.
func (p *parser) refuse(prefix string, phrases ...string) {
	for _, phrase := range phrases {
		if first, _, _ := strings.Cut(phrase, " "); p.is(0, first) && p.at(strings.Fields(phrase)...) {
			p.unsupported(prefix + phrase)
		}
	}
}

// descend counts one level of nesting. The caller restores p.depth.
func (p *parser) descend() {
	if p.depth++; p.depth > MaxDepth+2 { // the statement and its innermost operand are not nesting
		p.fail(TooDeep(p.offset()))
	}
}

func (p *parser) restoreDepth(depth int) { p.depth = depth }

// isName reports whether a token can be a name with no AS or dot before it.
func (p *parser) isName(ahead int) bool {
	k := p.kind(ahead)
	return k == tokQuoted || k == tokWord && !reserved[strings.ToLower(p.spelling(ahead))]
}

func (p *parser) name(what string) Ident {
	if p.kind(0) == tokWord && !p.isName(0) {
		p.unexpected(what + "; a reserved word needs double quotes to be a name")
	} else if !p.isName(0) {
		p.unexpected(what)
	}
	return p.label()
}

// label reads a name where even a reserved word or a string can only be one.
func (p *parser) label() Ident {
	id := Ident{Offset: p.offset()}
	switch p.kind(0) {
	case tokWord:
		id.Text = p.next()
	case tokQuoted, tokString:
		if id.Text = p.quoted(); id.Text == "" {
			p.syntax(id.Offset, "a name cannot be empty")
		}
	default:
		p.unexpected("a name")
	}
	return id
}

func (p *parser) quoted() string {
	offset := p.offset()
	s, ok := unquote(p.next())
	if !ok {
		p.syntax(offset, "this string has an unknown backslash escape")
	}
	return s
}

// commas reads one or more items. A comma may follow the last.
func commas[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") && p.kind(0) != tokEnd && !p.is(0, listEnds...) {
		items = append(items, item())
	}
	return items
}

var listEnds = []string{
	")", "]", "}", ";", "FROM", "WHERE", "GROUP", "HAVING", "WINDOW", "QUALIFY",
	"ORDER", "LIMIT", "OFFSET", "UNION", "EXCEPT", "INTERSECT", "INTO",
}

// parenthesized reads (item, ...).
func parenthesized[T any](p *parser, item func() T) []T {
	p.expect("(")
	items := commas(p, item)
	p.expect(")")
	return items
}

// oneOrMore reads (item, ...), or one item alone.
func oneOrMore[T any](p *parser, item func() T) []T {
	if p.at("(") {
		return parenthesized(p, item)
	}
	return []T{item()}
}

func (p *parser) columnName() Ident { return p.name("a column name") }
