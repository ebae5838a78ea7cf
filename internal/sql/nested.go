package sql

import "strings"

// postfix reads the casts, subscripts, fields and method-style calls that follow an operand.
func (p *parser) postfix(e *Expr) *Expr {
	for e.Kind != Star {
		switch offset := p.offset(); {
		case p.accept("::"):
			e = p.cast("CAST", offset, e, p.typeName())
		case p.accept("["):
			e = p.subscript(p.node(&Expr{Kind: Index, Offset: offset}, e))
		case p.accept(".", "*"):
			e = p.node(&Expr{Offset: offset}, e)
			p.starOptions(e)
		case p.at(".") && p.is(2, "("):
			p.next()
			e = p.method(e)
		case p.accept("."):
			name := p.label()
			e = p.node(&Expr{Kind: Field, Text: name.Text, Offset: name.Offset}, e)
		default:
			return e
		}
	}
	return e
}

// method reads the f(y) of x.f(y), which is f(x, y).
func (p *parser) method(receiver *Expr) *Expr {
	name := p.label()
	e := p.function(strings.ToLower(name.Text), name.Offset, receiver)
	p.expect("(")
	p.arguments(e)
	p.expect(")")
	p.callClauses(e.Call)
	return e
}

// subscript reads what follows the [ of x[i] or x[from:to:step].
func (p *parser) subscript(e *Expr) *Expr {
	bound := func() *Expr {
		if p.is(0, ":", "::", "]") || p.at("-", ":") && p.accept("-") {
			return &Expr{Kind: Open, Offset: e.Offset}
		}
		return p.expr()
	}
	if p.at("]") {
		p.unexpected("a subscript")
	}
	p.node(e, bound())
	if p.accept("::") {
		p.node(e, &Expr{Kind: Open, Offset: e.Offset}, p.expr())
	} else if p.accept(":") {
		if p.node(e, bound()); p.accept(":") {
			p.node(e, p.expr())
		}
	}
	p.expect("]")
	return e
}

// callArguments reads the arguments of e. An arrow makes a lambda only where the
// function takes one, since elsewhere it is an operator.
func (p *parser) callArguments(e *Expr) []*Expr {
	name, place := e.Text[strings.LastIndexByte(e.Text, '_')+1:], len(e.Args)
	higher := name == "transform" || name == "apply" || name == "filter" || name == "reduce"
	return commas(p, func() *Expr {
		if place++; p.opensLambda(higher && place == 2) {
			return p.lambda()
		}
		return p.argument()
	})
}

func (p *parser) opensLambda(arrow bool) bool {
	if p.at("LAMBDA") && p.isName(1) && p.is(2, ":", ",") {
		return true
	}
	closer := int(p.token(0).closer)
	return arrow && (p.isName(0) && p.is(1, "->") || closer > 0 && p.is(closer-p.i+1, "->"))
}

// lambda reads lambda x, i: body, or (x, i) -> body.
func (p *parser) lambda() *Expr {
	offset := p.offset()
	var params []Ident
	if !p.is(1, "->") && p.accept("LAMBDA") {
		params = commas(p, p.parameterName)
		p.expect(":")
	} else {
		params = oneOrMore(p, p.parameterName)
		p.expect("->")
	}
	return p.lambdaOf(offset, params, p.expr())
}

func (p *parser) parameterName() Ident { return p.name("the name of a parameter") }

func (p *parser) lambdaOf(offset int, params []Ident, body *Expr) *Expr {
	e := p.node(&Expr{Kind: Lambda, Offset: offset}, body)
	for _, param := range params {
		e.Path = append(e.Path, param.Text)
	}
	return e
}

// list reads what follows the [ of a list, or of [x FOR name IN list IF condition].
func (p *parser) list(e *Expr) *Expr {
	if e.Kind = List; !p.at("]") {
		p.node(e, commas(p, p.expr)...)
	}
	if len(e.Args) == 1 && p.accept("FOR") {
		e = p.comprehension(e.Offset, e.Args[0])
	}
	p.expect("]")
	return e
}

func (p *parser) comprehension(offset int, result *Expr) *Expr {
	params := commas(p, p.parameterName)
	p.expect("IN")
	list := p.expr()
	each := func(function string, list, body *Expr) *Expr {
		return p.function(function, offset, list, p.lambdaOf(offset, params, body))
	}
	if !p.accept("IF") {
		return each("list_apply", list, result)
	}
	condition := p.expr()
	if len(params) == 1 {
		return each("list_apply", each("list_filter", list, condition), result)
	}
	// Filtering first would renumber the elements.
	one, none := p.node(&Expr{Kind: List, Offset: offset}, result), &Expr{Kind: Null, Offset: offset}
	return p.function("flatten", offset, each("list_apply", list, p.node(&Expr{Kind: Case, Offset: offset}, condition, one, none)))
}

// braces reads the entries of a struct or a map, after the {.
func (p *parser) braces(key func()) (values []*Expr) {
	if !p.at("}") {
		values = commas(p, func() *Expr {
			key()
			p.expect(":")
			return p.expr()
		})
	}
	p.expect("}")
	return values
}

func (p *parser) mapLiteral(offset int) *Expr {
	keys := &Expr{Kind: List, Offset: offset}
	values := p.braces(func() { p.node(keys, p.expr()) })
	return p.function("map", offset, keys, p.node(&Expr{Kind: List, Offset: offset}, values...))
}

// arrayOfQuery reads the (query) of ARRAY(query), a list of its rows.
func (p *parser) arrayOfQuery(e *Expr) *Expr {
	p.withQuery(e)
	const name = "element"
	rows := &TableQuery{Query: e.Query, Alias: Alias{Name: Ident{"array", e.Offset}, Columns: []Ident{{name, e.Offset}}}}
	list := p.function("list", e.Offset, &Expr{Kind: Column, Path: []string{name}, Offset: e.Offset})
	all := p.function("coalesce", e.Offset, list, &Expr{Kind: List, Offset: e.Offset})
	e.Kind, e.Text, e.source = Subquery, "ARRAY", "ARRAY"+e.source
	e.Query = &Query{Offset: e.Offset, Body: &Select{Items: []Item{{Expr: all}}, From: rows}}
	return e
}

// columns reads the argument of COLUMNS(...).
func (p *parser) columns(offset int) *Expr {
	e := &Expr{Kind: Columns, Offset: offset}
	if p.expect("("); p.opensLambda(true) {
		p.node(e, p.lambda())
	} else {
		p.node(e, p.expr())
	}
	p.expect(")")
	return e
}
