package sql

import (
	"slices"
	"strings"
)

// call reads name(...) with all its clauses. The standard's special forms,
// such as EXTRACT(x FROM y), become plain calls.
func (p *parser) call() *Expr {
	id := p.label()
	name := strings.ToLower(id.Text)
	if name == "columns" {
		return p.columns(id.Offset)
	}
	p.expect("(")
	e := p.function(name, id.Offset)
	switch name {
	case "cast", "try_cast":
		value := p.expr()
		p.expect("AS")
		e = p.cast(strings.ToUpper(name), id.Offset, value, p.typeName())
		p.expect(")")
		return e
	case "extract":
		p.extract(e)
	case "trim":
		p.trim(e)
	case "position":
		p.position(e)
	default:
		p.arguments(e)
	}
	p.expect(")")
	if p.callClauses(e.Call); name == "regexp_split_to_table" {
		e.Text = "regexp_split_to_array"
		return p.function("unnest", id.Offset, e)
	}
	return e
}

func (p *parser) extract(e *Expr) {
	part := &Expr{Kind: String, Offset: p.offset()}
	if p.kind(0) == tokWord {
		part.Text = p.keyword()
	} else {
		part.Text = p.label().Text
	}
	p.expect("FROM")
	e.Text = "date_part"
	p.node(e, part, p.expr())
}

func (p *parser) trim(e *Expr) {
	switch {
	case p.accept("LEADING"):
		e.Text = "ltrim"
	case p.accept("TRAILING"):
		e.Text = "rtrim"
	default:
		p.accept("BOTH")
	}
	var args []*Expr
	if !p.at("FROM") {
		args = commas(p, p.expr)
	}
	if p.accept("FROM") {
		p.node(e, p.expr())
	}
	p.node(e, args...)
}

func (p *parser) position(e *Expr) {
	first := p.binary(precOther)
	if p.accept("IN") {
		p.node(e, p.expr(), first)
		return
	}
	p.expect(",")
	p.node(e, first, p.expr())
}

func (p *parser) arguments(e *Expr) {
	if p.at(")") {
		return
	}
	if e.Text == "count" && p.at("*", ")") && e.Args == nil {
		p.next()
		return
	}
	e.Call.Distinct = !p.accept("ALL") && p.accept("DISTINCT")
	p.node(e, p.callArguments(e)...)
	if e.Text == "overlay" && len(e.Args) == 1 && p.accept("PLACING") {
		p.node(e, p.expr())
		p.expect("FROM")
		if p.node(e, p.expr()); p.accept("FOR") {
			p.node(e, p.expr())
		}
	}
	if e.Text == "substring" && len(e.Args) == 1 {
		if p.accept("FROM") {
			p.node(e, p.expr())
		} else if p.at("FOR") {
			p.node(e, &Expr{Kind: Number, Text: "1", Offset: e.Offset})
		}
		if p.accept("FOR") {
			p.node(e, p.expr())
		}
	}
	p.nullTreatment(e.Call)
	if p.accept("ORDER", "BY") {
		e.Call.OrderBy = commas(p, p.order)
	}
	p.nullTreatment(e.Call)
}

func (p *parser) argument() *Expr {
	if k := p.kind(0); k != tokWord && k != tokQuoted || !p.is(1, ":=", "=>") {
		return p.expr()
	}
	name := p.label()
	p.next()
	return p.node(&Expr{Kind: Named, Text: strings.ToLower(name.Text), Path: []string{name.Text}, Offset: name.Offset}, p.expr())
}

func (p *parser) nullTreatment(c *Call) {
	if p.accept("IGNORE", "NULLS") {
		c.IgnoreNulls = true
	} else {
		p.accept("RESPECT", "NULLS")
	}
}

func (p *parser) callClauses(c *Call) {
	if offset := p.offset(); p.accept("WITHIN", "GROUP") {
		if c.OrderBy != nil {
			p.syntax(offset, "a call cannot have both ORDER BY and WITHIN GROUP")
		}
		p.expect("(", "ORDER", "BY")
		c.WithinGroup, c.OrderBy = true, commas(p, p.order)
		p.expect(")")
	}
	if p.accept("FILTER", "(") {
		p.accept("WHERE")
		c.Filter = p.expr()
		p.expect(")")
	}
	p.nullTreatment(c)
	if !p.accept("OVER") {
		return
	}
	if p.at("(") {
		c.Over = p.window()
	} else {
		c.Over = &Window{Base: p.name(`a window name or "("`)}
	}
}

func (p *parser) namedWindow() NamedWindow {
	name := p.name("a window name")
	p.expect("AS")
	return NamedWindow{Name: name, Window: p.window()}
}

func (p *parser) window() *Window {
	w := &Window{}
	p.expect("(")
	if p.isName(0) && !p.is(0, "PARTITION", "ROWS", "RANGE", "GROUPS") {
		w.Base = p.label()
	}
	if p.accept("PARTITION") {
		p.expect("BY")
		w.PartitionBy = commas(p, p.expr)
	}
	if p.accept("ORDER", "BY") {
		w.OrderBy = commas(p, p.order)
	}
	if p.is(0, "ROWS", "RANGE", "GROUPS") {
		w.Frame = p.frame()
	}
	p.expect(")")
	return w
}

func (p *parser) frame() *Frame {
	f := &Frame{Offset: p.offset(), End: Bound{Kind: CurrentRow}}
	unit := p.keyword()
	f.Range, f.Groups = unit == "RANGE", unit == "GROUPS"
	between := p.accept("BETWEEN")
	f.Start = p.bound()
	if between {
		p.expect("AND")
		f.End = p.bound()
	}
	if f.Start.Kind == UnboundedFollowing || f.End.Kind == UnboundedPreceding || f.Start.Kind > f.End.Kind {
		p.syntax(f.Offset, "this frame ends before it starts")
	}
	if p.accept("EXCLUDE") {
		if f.Exclude = slices.IndexFunc(exclusions, func(words string) bool { return p.accept(strings.Fields(words)...) }); f.Exclude < 0 {
			p.unexpected("CURRENT ROW, GROUP, TIES or NO OTHERS")
		}
	}
	return f
}

func (p *parser) bound() Bound {
	switch {
	case p.accept("UNBOUNDED", "PRECEDING"):
		return Bound{Kind: UnboundedPreceding}
	case p.accept("UNBOUNDED", "FOLLOWING"):
		return Bound{Kind: UnboundedFollowing}
	case p.accept("CURRENT", "ROW"):
		return Bound{Kind: CurrentRow}
	}
	b := Bound{Kind: Preceding, Distance: p.binary(precOther)}
	if p.accept("FOLLOWING") {
		b.Kind = Following
	} else if !p.accept("PRECEDING") {
		p.unexpected("PRECEDING or FOLLOWING")
	}
	return b
}

// exclusions are in the order of logical.Exclusion.
var exclusions = []string{"NO OTHERS", "CURRENT ROW", "GROUP", "TIES"}
