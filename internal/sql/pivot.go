package sql

// Unpivot turns some columns of each row into rows.
type Unpivot struct {
	Offset int
	From   Table
	On     []Item // each a column, COLUMNS(...), or a Row with an expression for each of Values
	Name   Ident
	Values []Ident
	Nulls  bool // rows whose values are NULL are kept
}

func (*Unpivot) body() {}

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

func (p *parser) pivot(offset int) *Pivot {
	v := &Pivot{Offset: offset, From: p.joins()}
	if p.accept("ON") {
		v.On = commas(p, p.pivotColumn)
	}
	if p.accept("USING") {
		v.Using = commas(p, p.item)
	}
	if v.On == nil && v.Using == nil {
		p.unexpected("ON")
	}
	if p.accept("GROUP", "BY") {
		v.GroupBy = commas(p, p.expr)
	}
	return v
}

func (p *parser) pivotColumn() PivotColumn {
	c := PivotColumn{Expr: p.binary(precOther)}
	if p.accept("IN") {
		if p.opensQuery(0) {
			p.unsupported("a subquery as the values of a PIVOT")
		}
		c.In = parenthesized(p, p.item)
	}
	return c
}
