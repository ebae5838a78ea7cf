package sql

import (
	"strings"

	"github.com/sumac/sumac/internal/fault"
)

// CreateMacro names an expression or a query that has parameters.
type CreateMacro struct {
	Creation
	Forms []Macro
	Text  string // of Forms
}

// CreateType names a Type, or an ENUM of the values of a Query.
type CreateType struct {
	Creation
	Type  *TypeName
	Query *Query
}

// Macro is one form of a macro. It has Expr or Query.
type Macro struct {
	Params []ColumnDef // each may have a Type and a Default
	Expr   *Expr
	Query  *Query
}

// SetVariable is SET VARIABLE or, with no Value, RESET VARIABLE.
type SetVariable struct {
	Name  Ident
	Value *Expr
}

// Prepare is PREPARE or, with no Text, DEALLOCATE.
type Prepare struct {
	Name Ident
	Text string
}

// Execute runs a prepared statement.
type Execute struct {
	Name Ident
	Args []*Expr
}

func (*CreateMacro) command() {}
func (*CreateType) command()  {}
func (*SetVariable) command() {}
func (*Prepare) command()     {}
func (*Execute) command()     {}

func (p *parser) createType(c *CreateType) Command {
	if p.expect("AS"); p.at("ENUM", "(") && p.opensQuery(1) {
		p.next()
		c.Query = p.query()
	} else {
		c.Type = p.typeName()
	}
	return c
}

func (p *parser) enumLabel() string {
	if p.kind(0) != tokString {
		p.unexpected("a label in single quotes")
	}
	return p.label().Text
}

func (p *parser) createMacro(c *CreateMacro) Command {
	start := p.i
	c.Forms = commas(p, p.macro)
	c.Text = p.keep(start, "the body of a macro")
	return c
}

func (p *parser) macro() (m Macro) {
	if !p.accept("(", ")") {
		m.Params = parenthesized(p, func() ColumnDef {
			param := ColumnDef{Name: p.name("the name of a parameter")}
			if !p.is(0, ",", ")", ":=", "=>") {
				param.Type = p.typeName()
			}
			if p.accept(":=") || p.accept("=>") {
				param.Default = &Kept{Expr: p.expr()}
			}
			return param
		})
	}
	if p.expect("AS"); p.accept("TABLE") {
		m.Query = p.query()
	} else {
		m.Expr = p.expr()
	}
	return m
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

// remembered reads a statement about a session's variables or prepared statements, or returns nil.
func (p *parser) remembered() Command {
	name := func() Ident {
		name := p.label()
		name.Text = strings.ToLower(name.Text)
		return name
	}
	switch {
	case p.accept("SET", "VARIABLE"):
		c := &SetVariable{Name: name()}
		if !p.accept("TO") {
			p.expect("=")
		}
		c.Value = p.expr()
		return c
	case p.accept("RESET", "VARIABLE"):
		return &SetVariable{Name: name()}
	case p.accept("PREPARE"):
		return &Prepare{name(), p.prepared()}
	case p.accept("DEALLOCATE"):
		p.accept("PREPARE")
		return &Prepare{Name: name()}
	case p.accept("EXECUTE"):
		c := &Execute{Name: name()}
		if !p.accept("(", ")") && p.at("(") {
			c.Args = parenthesized(p, p.argument)
		}
		return c
	}
	return nil
}

// prepared returns the text of a statement, whose parameters are not those of the script.
func (p *parser) prepared() string {
	defer func(marks, params int) { p.marks, p.params = marks, params }(p.marks, p.params)
	if p.at("(") {
		p.instead("PREPARE with a list of types", "casts, as in $1::DATE")
	}
	if p.expect("AS"); p.startsControl() || p.is(0, "PREPARE", "EXECUTE") {
		p.unexpected("a query or a change")
	}
	start := p.i
	p.command()
	return p.since(start)
}
