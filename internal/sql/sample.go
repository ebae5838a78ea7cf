package sql

import "strings"

// Sample is some of the rows of a table.
type Sample struct {
	Offset     int
	From       Table
	Size, Seed *Expr // Seed may be nil
	Percent    bool  // Size is a percentage, not a number of rows
}

func (*Sample) table() {}

// sampled reads a sample of a table, if the given words come next.
func (p *parser) sampled(t Table, words ...string) Table {
	s := &Sample{Offset: p.offset(), From: t}
	if t == nil || !p.accept(words...) {
		return t
	}
	var method Ident
	if p.kind(0) == tokWord {
		method = p.label()
	}
	enclosed := p.accept("(")
	if p.kind(0) != tokNumber && p.kind(0) != tokParam {
		p.unexpected("a number of rows or a percentage")
	}
	s.Size = p.primary()
	if s.Percent = p.accept("%") || p.accept("PERCENT"); !s.Percent {
		p.accept("ROWS")
	}
	if enclosed {
		p.expect(")")
	} else if p.accept("(") {
		if method = p.label(); p.accept(",") {
			s.Seed = p.expr()
		}
		p.expect(")")
	}
	if p.accept("REPEATABLE", "(") {
		s.Seed = p.expr()
		p.expect(")")
	}
	switch name := strings.ToLower(method.Text); {
	case name == "reservoir" && s.Percent:
		p.instead("a reservoir sample of a percentage", "a number of rows, or bernoulli")
	case name == "", name == "reservoir":
	case name != "bernoulli" && name != "system":
		p.syntax(method.Offset, "the methods of sampling are bernoulli, system and reservoir")
	case !s.Percent:
		p.syntax(method.Offset, "%s sampling takes a percentage", name)
	}
	return s
}
