package sql

// CreateMacro names an expression or a query that has parameters.
type CreateMacro struct {
	Creation
	Forms []Macro
	Text  string // of Forms
}

// Macro is one form of a macro. It has Expr or Query.
type Macro struct {
	Params []ColumnDef // each may have a Type and a Default
	Expr   *Expr
	Query  *Query
}

func (*CreateMacro) command() {}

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
