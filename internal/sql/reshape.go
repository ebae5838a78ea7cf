package sql

import "strings"

// Unpivot turns some columns of each row into rows.
type Unpivot struct {
	Offset int
	From   Table
	On     []Item // each a column, COLUMNS(...), or a Row with an expression for each of Values
	Name   Ident
	Values []Ident
	Nulls  bool // rows whose values are NULL are kept
}

// Sample is some of the rows of a table.
type Sample struct {
	Offset     int
	From       Table
	Size, Seed *Expr // Seed may be nil
	Percent    bool  // Size is a percentage, not a number of rows
}

func (*Unpivot) body() {}
func (*Sample) table() {}

// unpivot reads what follows the UNPIVOT that begins a query.
func (p *parser) unpivot(offset int) *Unpivot {
	u := &Unpivot{Offset: offset, From: p.joins(), Name: Ident{"name", offset}, Values: []Ident{{"value", offset}}}
	p.expect("ON")
	if u.On = commas(p, p.item); p.accept("INTO") {
		p.expect("NAME")
		u.Name = p.label()
		if !p.accept("VALUES") {
			p.expect("VALUE")
		}
		u.Values = commas(p, p.label)
	}
	return u
}

// reshaped reads any PIVOT (...) and UNPIVOT (...) after a table.
func (p *parser) reshaped(t Table) Table {
	defer p.restoreDepth(p.depth)
	for p.at("PIVOT", "(") || p.at("UNPIVOT") {
		p.descend()
		q := &Query{Offset: p.offset()}
		if p.keyword() == "PIVOT" {
			q.Body = p.standardPivot(&Pivot{Offset: q.Offset, From: t})
		} else {
			q.Body = p.standardUnpivot(&Unpivot{Offset: q.Offset, From: t})
		}
		t = &TableQuery{Query: q, Alias: p.tableAlias()}
	}
	return t
}

func (p *parser) standardPivot(v *Pivot) *Pivot {
	p.expect("(")
	v.Using = commas(p, p.item)
	p.expect("FOR")
	for more := true; more; more = !p.is(0, ")", "GROUP") && p.kind(0) != tokEnd {
		if v.On = append(v.On, p.pivotColumn()); v.On[len(v.On)-1].In == nil {
			p.unexpected("IN")
		}
	}
	if p.accept("GROUP", "BY") {
		v.GroupBy = commas(p, p.expr)
	}
	p.expect(")")
	return v
}

func (p *parser) standardUnpivot(u *Unpivot) *Unpivot {
	if u.Nulls = p.accept("INCLUDE", "NULLS"); !u.Nulls {
		p.accept("EXCLUDE", "NULLS")
	}
	p.expect("(")
	u.Values = oneOrMore(p, p.label)
	p.expect("FOR")
	u.Name = p.label()
	p.expect("IN")
	u.On = parenthesized(p, p.item)
	p.expect(")")
	return u
}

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
