package sql

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
)

// Kept is an expression that is stored as its text.
type Kept struct {
	*Expr
	Source string
}

// keep returns the text read since a token, which must have no parameters.
func (p *parser) keep(start int, what string) string {
	for i := start; i < p.i && p.err == nil; i++ {
		if t := p.tokens[i]; t.kind == tokParam {
			p.syntax(int(t.start)+1, "%s cannot have parameters", what)
		}
	}
	return p.since(start)
}

func parseKept[T any](text string, offset int, read func(*parser) T) (kept T, _ error) {
	tokens, err := tokenize(text)
	if err != nil {
		return kept, fault.New(fault.Syntax, "%v", err).At(offset)
	}
	p := &parser{text: text, tokens: tokens, place: offset}
	if kept = read(p); p.kind(0) != tokEnd {
		p.unexpected("nothing more")
	}
	return kept, p.err
}

// ParseExpr parses an expression that was kept, and places all of it at one offset of
// another text. With an offset of 0 its places are its own.
func ParseExpr(text string, offset int) (*Expr, error) {
	return parseKept(text, offset, (*parser).expr)
}

// ParseQuery parses a query that was kept, and places all of it at one offset of another text.
func ParseQuery(text string, offset int) (*Query, error) {
	return parseKept(text, offset, (*parser).query)
}

// ParseMacro parses the forms of a macro that was kept, and places them at one offset of another text.
func ParseMacro(text string, offset int) ([]Macro, error) {
	return parseKept(text, offset, func(p *parser) []Macro { return commas(p, p.macro) })
}

// ParsePrepared does likewise for a statement, and counts its numbered parameters.
func ParsePrepared(text string, offset int) (Statement, error) {
	return parseKept(text, offset, func(p *parser) Statement {
		command := p.command()
		return Statement{Command: command, Params: p.params}
	})
}

// walk calls fn with e and all that is inside it, and with the parameters of the lambdas around each.
func walk(e *Expr, params []string, fn func(e *Expr, params []string)) {
	if fn(e, params); e.Kind == Lambda {
		params = slices.Concat(params, e.Path)
	}
	for _, part := range e.Parts() {
		walk(part, params, fn)
	}
}

// Calls reports whether a kept expression has a call of a function for which is holds.
func Calls(text string, is func(call *Expr) bool) (found bool) {
	if e, err := ParseExpr(text, 0); err == nil {
		walk(e, nil, func(e *Expr, _ []string) { found = found || e.Kind == Function && is(e) })
	}
	return found
}

// RenameIn returns a kept expression in which a column has another name. It fails if a
// lambda's parameter would then hide the column.
func RenameIn(text, old, name string) (string, error) {
	e, err := ParseExpr(text, 0)
	if err != nil {
		return "", err
	}
	among := func(params []string, name string) bool {
		return slices.ContainsFunc(params, func(param string) bool { return strings.EqualFold(param, name) })
	}
	uses, hidden := map[int]bool{}, false
	walk(e, nil, func(e *Expr, params []string) {
		if e.Kind == Column && strings.EqualFold(e.Path[0], old) && !among(params, old) {
			uses[e.Offset], hidden = true, hidden || among(params, name)
		}
	})
	if hidden {
		return "", fault.New(fault.Name, "column %q cannot be renamed to %q, which is a lambda's parameter in (%s)", old, name, text)
	}
	tokens, _ := tokenize(text) // it has just been parsed
	for _, t := range slices.Backward(tokens) {
		if uses[int(t.start)+1] {
			text = text[:t.start] + QuoteName(name) + text[t.end:]
		}
	}
	return text, nil
}
