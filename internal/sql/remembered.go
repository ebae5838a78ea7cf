package sql

import "strings"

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

func (*SetVariable) command() {}
func (*Prepare) command()     {}
func (*Execute) command()     {}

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
