package sql

import (
	"strconv"
	"strings"
)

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

// characteristics reads the standard's way to set the modes of the transactions to come.
func (p *parser) characteristics() Command {
	p.expect("AS", "TRANSACTION")
	offset := p.offset()
	if readOnly, readWrite := p.transactionModes(); readOnly || readWrite {
		return &Setting{Ident{"default_transaction_read_only", offset}, &Expr{Kind: String, Offset: offset, Text: strconv.FormatBool(readOnly)}}
	}
	return new(Nothing)
}

// Collate is the Text of the Operator whose operands are text and the name of a collation, as a String in lower case.
const Collate = "COLLATE"

func (p *parser) collate(text *Expr, offset int) *Expr {
	if p.accept(PostgresSchema, "."); p.accept("DEFAULT") || p.accept(`"default"`) {
		return text
	}
	name := &Expr{Kind: String, Offset: p.offset(), Text: p.label().Text}
	for p.accept(".") {
		name.Text += "." + p.label().Text
	}
	name.Text = strings.ToLower(name.Text)
	return p.operator(Collate, offset, text, name)
}
