package sql

import "strings"

// Setting is SET name = value, or with no value, RESET name.
type Setting struct {
	Name  Ident // in lower case
	Value *Expr
}

func (*Setting) command() {}

// setting reads what follows SET or RESET.
func (p *parser) setting(reset bool) *Setting {
	p.refuse("SET ", "GLOBAL", "LOCAL")
	p.accept("SESSION")
	s := &Setting{Name: Ident{Text: "timezone", Offset: p.offset()}}
	spaced := p.accept("TIME", "ZONE")
	if !spaced {
		s.Name.Text = strings.ToLower(p.label().Text)
	}
	if reset {
		return s
	}
	if !spaced && !p.accept("TO") {
		p.expect("=")
	}
	if p.at("ON") || p.kind(0) != tokParam && p.is(1, ",") { // words, as in PostgreSQL
		s.Value = &Expr{Kind: String, Offset: p.offset(), Text: strings.Join(commas(p, p.optionValue), ", ")}
	} else if !p.accept("DEFAULT") {
		s.Value = p.expr()
	}
	return s
}
