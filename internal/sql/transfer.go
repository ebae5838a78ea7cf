package sql

import "strings"

// Transfer is COPY ... FROM STDIN or TO STDOUT, whose rows pass between a server and its client.
type Transfer struct {
	In bool
	// Table and Columns are SQL text, and so is Query, which is what a COPY TO has in place of them.
	Table, Query Ident
	Columns      []string
	Options      []TransferOption
}

func (*Transfer) command() {}

// TransferOption is an option of a Transfer. A list of columns has any number of values, and others at most one.
type TransferOption struct {
	Name   Ident // in lower case
	Values []string
}

// transfers reports whether the COPY that comes next names no file.
func (p *parser) transfers() bool {
	for ahead := 1; p.kind(ahead) != tokEnd && !p.is(ahead, ";"); ahead++ {
		if closer := int(p.token(ahead).closer); closer > 0 {
			ahead = closer - p.i
		} else if p.is(ahead, "FROM", "TO") {
			return p.is(ahead+1, "STDIN", "STDOUT")
		}
	}
	return false
}

func (p *parser) transfer() *Transfer {
	c := &Transfer{}
	written := func(read func()) Ident {
		offset, start := p.offset(), p.i
		read()
		return Ident{p.keep(start, "COPY"), offset}
	}
	if p.expect("COPY"); p.accept("(") {
		c.Query = written(func() { p.query() })
		p.expect(")")
	} else {
		if c.Table = written(func() { p.tableName() }); p.at("(") {
			c.Columns = parenthesized(p, func() string { return written(func() { p.columnName() }).Text })
		}
		c.In = p.accept("FROM", "STDIN")
	}
	if !c.In {
		p.expect("TO", "STDOUT")
	}
	if p.accept("WITH"); p.at("(") {
		c.Options = parenthesized(p, p.transferOption)
	}
	p.refuse("COPY with ", "WHERE")
	for p.kind(0) == tokWord {
		c.Options = append(c.Options, p.bareOption())
	}
	return c
}

func (p *parser) optionValue() string {
	switch p.kind(0) {
	case tokString:
		return p.quoted()
	case tokNumber:
		return p.next()
	}
	if p.at("*") {
		return p.next()
	}
	return p.label().Text
}

func (p *parser) transferOption() TransferOption {
	o := TransferOption{Name: p.label()}
	if o.Name.Text = strings.ToLower(o.Name.Text); !p.is(0, ",", ")") {
		o.Values = oneOrMore(p, p.optionValue)
	}
	return o
}

// bareOption reads an option in the older form, which has no parentheses.
func (p *parser) bareOption() TransferOption {
	o := TransferOption{Name: Ident{strings.ToLower(p.spelling(0)), p.offset()}}
	switch {
	case p.is(0, "CSV", "BINARY"):
		o.Name.Text, o.Values = "format", []string{p.next()}
	case p.accept("HEADER"):
	case p.accept("FORCE", "QUOTE"):
		o.Name.Text, o.Values = "force_quote", commas(p, p.optionValue)
	case p.accept("FORCE", "NOT", "NULL"):
		o.Name.Text, o.Values = "force_not_null", commas(p, p.optionValue)
	case p.accept("FORCE", "NULL"):
		o.Name.Text, o.Values = "force_null", commas(p, p.optionValue)
	default:
		p.next()
		p.accept("AS")
		o.Values = []string{p.optionValue()}
	}
	return o
}
