package sql

import (
	"regexp"
	"strings"
)

// PostgresSchema is the schema that PostgreSQL's clients write before built-in tables,
// functions, types, operators and collations.
const PostgresSchema = "pg_catalog"

// builtinSchema passes over that schema before the name of a function.
func (p *parser) builtinSchema() {
	if p.is(1, ".") && p.is(3, "(") && (p.at(PostgresSchema) || p.at("information_schema") && strings.HasPrefix(p.spelling(2), "_pg_")) {
		p.i += 2
	}
}

// plainOperator makes OPERATOR(pg_catalog.x), if it comes next, into x.
func (p *parser) plainOperator() {
	if p.at("OPERATOR", "(", PostgresSchema, ".") && p.kind(4) == tokSymbol && p.is(5, ")") {
		p.i += 5
		p.tokens[p.i].start, p.tokens[p.i].end = p.tokens[p.i-1].start, p.tokens[p.i-1].end
	}
}

// spacedSetting returns the name of a setting that comes next in several words, and passes all but the last.
func (p *parser) spacedSetting() string {
	switch {
	case p.at("TIME", "ZONE"):
		p.i++
		return "timezone"
	case p.at("TRANSACTION", "ISOLATION", "LEVEL"):
		p.i += 2
		return "transaction_isolation"
	}
	return ""
}

// Transfer is COPY ... FROM STDIN or TO STDOUT, whose rows pass between a server and its client.
type Transfer struct {
	In bool
	// Table and Columns are SQL text, and so is Query, which is what a COPY TO has in place of them.
	Table, Query Ident
	Columns      []string
	Options      []TransferOption
}

// TransferOption is an option of a Transfer. A list of columns has any number of values, and others at most one.
type TransferOption struct {
	Name   Ident // in lower case
	Values []string
}

// Discard is DISCARD ALL or DEALLOCATE ALL.
type Discard struct{ Everything bool }

func (*Transfer) command() {}
func (*Discard) command()  {}

// ParseServed is Parse with the statements that are about a connection, which a server carries out itself.
func ParseServed(text string) ([]Statement, error) { return parseScript(text, (*parser).served) }

func (p *parser) served() Command {
	p.refuseHexBytes()
	switch {
	case p.at("COPY") && p.transfers():
		return p.transfer()
	case p.accept("DISCARD", "ALL"):
		return &Discard{Everything: true}
	case p.accept("DEALLOCATE", "ALL"), p.accept("DEALLOCATE", "PREPARE", "ALL"):
		return &Discard{}
	}
	return p.command()
}

var hexBytes = regexp.MustCompile(`^[Ee]?'\\+x[[:xdigit:]]{4,}'$`)

// refuseHexBytes looks through the next statement for '\x4142'::bytea. Drivers that write parameters
// into the SQL mean two bytes by that, and the cast would silently give three.
func (p *parser) refuseHexBytes() {
	for ahead := 0; p.kind(ahead) != tokEnd && !p.is(ahead, ";"); ahead++ {
		if p.kind(ahead) == tokString && p.is(ahead+1, "::") && p.is(ahead+2, "BYTEA") && hexBytes.MatchString(p.spelling(ahead)) {
			p.i += ahead
			p.instead("PostgreSQL's hexadecimal text for bytea", `\x before each byte, or have the driver send a parameter`)
		}
	}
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
