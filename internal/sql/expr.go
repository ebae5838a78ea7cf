package sql

import (
	"strconv"
	"strings"
)

// Precedences, loosest first. They are PostgreSQL's.
const (
	precNone = iota
	precOr
	precAnd
	precNot
	precIs
	precCompare
	precMatch // BETWEEN, IN, LIKE
	precOther // || and the bit operators
	precAdd
	precMultiply
	precPower
	precZone
	precCollate
)

var precedences = map[string]int{
	"OR": precOr, "AND": precAnd,
	"IS": precIs, "ISNULL": precIs, "NOTNULL": precIs,
	"=": precCompare, "==": precCompare, "<>": precCompare, "!=": precCompare,
	"<": precCompare, "<=": precCompare, ">": precCompare, ">=": precCompare,
	"NOT": precMatch, "BETWEEN": precMatch, "IN": precMatch, "LIKE": precMatch, "ILIKE": precMatch,
	"SIMILAR": precMatch, "GLOB": precMatch,
	"||": precOther, "&": precOther, "|": precOther, "<<": precOther, ">>": precOther, "->": precOther, "->>": precOther,
	"~~~": precOther, "^@": precOther, "~~": precOther, "!~~": precOther, "~~*": precOther, "!~~*": precOther,
	"~": precOther, "!~": precOther, "~*": precOther, "!~*": precOther,
	"@>": precOther, "<@": precOther, "&&": precOther, "<->": precOther, "<=>": precOther,
	"+": precAdd, "-": precAdd,
	"*": precMultiply, "/": precMultiply, "//": precMultiply, "%": precMultiply,
	"^": precPower, "**": precPower,
	"AT": precZone, "COLLATE": precCollate,
}

// keyword reads one token, in upper case.
func (p *parser) keyword() string { return strings.ToUpper(p.next()) }

// node gives e more operands and checks its height, which a chain such as
// 1+1+1 raises without the parser recursing.
func (p *parser) node(e *Expr, args ...*Expr) *Expr {
	e.Args = append(e.Args, args...)
	for _, a := range args {
		e.height = max(e.height, a.height+1)
	}
	if e.height > MaxDepth {
		p.fail(TooDeep(e.Offset))
	}
	return e
}

func (p *parser) operator(op string, offset int, args ...*Expr) *Expr {
	return p.node(&Expr{Kind: Operator, Text: op, Offset: offset}, args...)
}

func (p *parser) function(name string, offset int, args ...*Expr) *Expr {
	return p.node(&Expr{Kind: Function, Text: name, Offset: offset, Call: &Call{}}, args...)
}

func (p *parser) negated(not bool, e *Expr) *Expr {
	if not {
		return p.operator("NOT", e.Offset, e)
	}
	return e
}

func (p *parser) expr() *Expr { return p.binary(precOr) }

// binary reads an expression whose operators bind at least as tightly as least.
func (p *parser) binary(least int) *Expr {
	left := p.unary()
	for last := precNone; ; {
		p.plainOperator()
		op, offset := strings.ToUpper(p.spelling(0)), p.offset()
		prec := precedences[op]
		if prec < least || op == "AT" && !p.is(1, "TIME") ||
			op == "NOT" && !p.is(1, "BETWEEN", "IN", "LIKE", "ILIKE", "SIMILAR", "GLOB", "NULL") {
			return left
		}
		switch prec {
		case precOr, precAnd:
			p.next()
			if last != prec {
				left = p.operator(op, offset, left)
			}
			left = p.node(left, p.binary(prec+1))
		case precIs:
			left = p.isTest(left)
		case precCompare:
			if last == precCompare {
				p.syntax(offset, "comparisons cannot be chained; join them with AND")
			}
			left = p.comparison(left)
		case precMatch:
			left = p.match(left)
		case precCollate:
			p.next()
			left = p.collate(left, offset)
		case precZone:
			p.expect("AT", "TIME", "ZONE")
			left = p.function("timezone", offset, p.unary(), left)
		default:
			p.next()
			left = p.operator(op, offset, left, p.binary(prec+1))
		}
		last = prec
	}
}

func (p *parser) isTest(left *Expr) *Expr {
	offset := p.offset()
	switch {
	case p.accept("ISNULL"), p.accept("IS", "NULL"), p.accept("IS", "UNKNOWN"):
		return p.operator("IS NULL", offset, left)
	case p.accept("NOTNULL"), p.accept("IS", "NOT", "NULL"), p.accept("IS", "NOT", "UNKNOWN"):
		return p.operator("IS NOT NULL", offset, left)
	}
	p.expect("IS")
	same := p.accept("NOT")
	var right *Expr
	switch {
	case p.accept("DISTINCT", "FROM"):
		right = p.binary(precCompare)
	case p.is(0, "TRUE", "FALSE"):
		left = p.cast("CAST", offset, left, &TypeName{Name: "BOOLEAN", Offset: offset})
		right, same = p.primary(), !same
	default:
		p.unexpected("NULL, TRUE, FALSE or DISTINCT FROM")
		return left
	}
	if same {
		return p.operator("IS NOT DISTINCT FROM", offset, left, right)
	}
	return p.operator("IS DISTINCT FROM", offset, left, right)
}

func (p *parser) comparison(left *Expr) *Expr {
	offset, op := p.offset(), p.next()
	switch op {
	case "==":
		op = "="
	case "<>":
		op = "!="
	}
	if !p.is(0, "ANY", "SOME", "ALL") {
		return p.operator(op, offset, left, p.binary(precMatch))
	}
	all := p.keyword() == "ALL"
	if all {
		op = opposites[op]
	}
	if p.opensQuery(0) {
		return p.negated(all, p.anyOf(op, left, offset))
	}
	p.expect("(")
	list := p.expr()
	e := p.node(&Expr{Kind: In, Offset: offset}, append([]*Expr{left}, list.Args...)...)
	if list.Kind != List || list.Args == nil {
		e = p.node(&Expr{Kind: Any, Text: op, Offset: offset}, left, list)
	} else if op != "=" {
		tests := p.operator("OR", offset, &Expr{Kind: Bool, Text: "false", Offset: offset})
		for _, member := range e.Args[1:] {
			p.node(tests, p.operator(op, offset, left, member))
		}
		e = tests
	}
	p.expect(")")
	return p.negated(all, e)
}

var opposites = map[string]string{"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}

func (p *parser) anyOf(op string, left *Expr, offset int) *Expr {
	defer p.restoreDepth(p.depth)
	p.descend()
	return p.withQuery(p.node(&Expr{Kind: Any, Text: op, Offset: offset}, left))
}

func (p *parser) match(left *Expr) *Expr {
	offset := p.offset()
	not := p.accept("NOT")
	switch {
	case p.accept("NULL"):
		return p.operator("IS NOT NULL", offset, left)
	case p.accept("IN"):
		return p.negated(not, p.in(left, offset))
	case p.accept("GLOB"):
		return p.negated(not, p.operator("~~~", offset, left, p.binary(precOther)))
	case p.accept("SIMILAR"):
		p.expect("TO")
		e := p.function("regexp_full_match", offset, left, p.binary(precOther))
		p.refuse("SIMILAR TO with ", "ESCAPE")
		return p.negated(not, e)
	case p.accept("BETWEEN"):
		p.refuse("BETWEEN ", "SYMMETRIC")
		low := p.binary(precOther)
		p.expect("AND")
		return p.negated(not, p.node(&Expr{Kind: Between, Offset: offset}, left, low, p.binary(precOther)))
	}
	op, name := "~~", "like_escape"
	if p.accept("ILIKE") {
		op, name = "~~*", "ilike_escape"
	} else {
		p.expect("LIKE")
	}
	p.refuse("LIKE ", "ANY", "ALL")
	pattern := p.binary(precOther)
	if p.accept("ESCAPE") {
		return p.negated(not, p.function(name, offset, left, pattern, p.binary(precOther)))
	}
	if not {
		op = "!" + op
	}
	return p.operator(op, offset, left, pattern)
}

func (p *parser) in(left *Expr, offset int) *Expr {
	if p.opensQuery(0) {
		return p.anyOf("=", left, offset)
	}
	defer p.restoreDepth(p.depth)
	p.descend()
	e := p.node(&Expr{Kind: In, Offset: offset}, left)
	if p.at("(") {
		return p.node(e, parenthesized(p, p.expr)...)
	}
	list := p.binary(precOther)
	if list.Kind == List && list.Args != nil {
		return p.node(e, list.Args...)
	}
	return p.function("contains", offset, list, left)
}

func (p *parser) withQuery(e *Expr) *Expr {
	start := p.i
	e.Query = p.subquery()
	e.source = p.since(start)
	return e
}

func (p *parser) unary() *Expr {
	defer p.restoreDepth(p.depth)
	p.descend()
	switch offset := p.offset(); {
	case p.accept("NOT"):
		return p.operator("NOT", offset, p.binary(precNot))
	case p.accept("+"):
		return p.operator("+", offset, p.unary())
	case p.accept("~"):
		return p.operator("~", offset, p.binary(precAdd))
	case p.accept("-"):
		e := p.unary()
		// The sign belongs to the literal, or the smallest BIGINT would not be one.
		if e.Kind == Number && e.Text[0] != '-' {
			return &Expr{Kind: Number, Text: "-" + e.Text, Offset: offset}
		}
		return p.operator("-", offset, e)
	}
	return p.postfix(p.primary())
}

func (p *parser) cast(how string, offset int, e *Expr, to *TypeName) *Expr {
	return p.node(&Expr{Kind: Cast, Text: how, Offset: offset, Type: to}, e)
}

func (p *parser) primary() *Expr {
	e := &Expr{Offset: p.offset()}
	switch kind := p.kind(0); {
	case kind == tokNumber:
		e.Kind, e.Text = Number, strings.ReplaceAll(p.next(), "_", "")
	case kind == tokString:
		e.Kind, e.Text = String, p.quoted()
	case kind == tokParam:
		p.param(e)
	case p.opensQuery(0):
		p.depth-- // the query counts as the level
		e.Kind = Subquery
		return p.withQuery(e)
	case p.accept("("):
		if first := p.expr(); p.accept(",") {
			e.Kind = Row
			p.node(p.node(e, first), commas(p, p.expr)...)
		} else {
			e = first
		}
		p.expect(")")
	case p.accept("[") || p.accept("ARRAY", "["):
		return p.list(e)
	case p.at("ARRAY") && p.opensQuery(1):
		p.next()
		return p.arrayOfQuery(e)
	case p.accept("MAP", "{"):
		return p.mapLiteral(e.Offset)
	case p.accept("{"):
		e.Kind = Struct
		p.node(e, p.braces(func() { e.Path = append(e.Path, p.label().Text) })...)
	case p.at("*", "COLUMNS", "("):
		p.i += 2
		e = p.columns(e.Offset)
		e.Text = "*"
	case p.accept("*"):
		p.starOptions(e)
	case p.accept("NULL"):
		e.Kind = Null
	case p.is(0, "TRUE", "FALSE"):
		e.Kind, e.Text = Bool, strings.ToLower(p.next())
	case p.accept("CASE"):
		p.caseExpr(e)
	case p.at("EXISTS", "("):
		p.next()
		e.Kind = Exists
		return p.withQuery(e)
	default:
		return p.named(e)
	}
	return e
}

// named reads the operands that begin with a name.
func (p *parser) named(e *Expr) *Expr {
	switch p.builtinSchema(); {
	case p.at("INTERVAL") && (p.kind(1) == tokString || p.kind(1) == tokNumber || p.kind(1) == tokParam ||
		p.is(1, "(") || p.is(1, "-") && intervalUnit(p.spelling(3)) != ""):
		return p.interval(e)
	case p.kind(0) == tokWord && p.is(1, "(") && (p.isName(0) || p.is(0, "CAST", "LEFT", "RIGHT")):
		return p.call()
	case p.kind(0) == tokWord && p.isName(0) && p.kind(1) == tokString,
		p.is(0, "TIMESTAMP", "TIME") && p.is(1, "WITH", "WITHOUT"), p.at("DOUBLE", "PRECISION"):
		to := p.typeName()
		if p.kind(0) != tokString {
			p.unexpected("a string")
		}
		return p.cast("CAST", e.Offset, p.primary(), to)
	case p.kind(0) == tokQuoted && p.is(1, "("):
		return p.call()
	case !p.isName(0):
		p.refuse("", "DEFAULT")
		if p.kind(0) == tokWord && !p.is(0, "FROM", "SELECT") {
			p.unexpected("an expression; a reserved word needs double quotes to be a name")
		}
		p.unexpected("an expression")
		e.Kind = Null
		return e
	}
	e.Kind, e.Path = Column, []string{p.label().Text}
	for !p.is(2, "(") && p.accept(".") {
		if p.accept("*") {
			p.starOptions(e)
			return e
		}
		if e.Path = append(e.Path, p.label().Text); len(e.Path) > MaxDepth {
			p.fail(TooDeep(e.Offset))
		}
	}
	return e
}

func (p *parser) param(e *Expr) {
	e.Kind = Param
	switch s := p.next()[1:]; {
	case s == "":
		p.marks++
		e.Number = p.marks
	case isDigit(s[0]):
		n, err := strconv.ParseInt(s, 10, 32)
		if err != nil || n == 0 {
			p.syntax(e.Offset, "%s is not a parameter number; the first is 1", excerpt(s))
		}
		e.Number = int(n)
	default:
		e.Text = s
	}
	p.params = max(p.params, e.Number)
}

func (p *parser) starOptions(e *Expr) {
	e.Kind, e.Star = Star, &StarOptions{}
	if p.accept("EXCLUDE") {
		e.Star.Exclude = oneOrMore(p, func() *Expr {
			c := p.unary()
			if c.Kind != Column {
				p.syntax(c.Offset, "EXCLUDE takes column names")
			}
			return c
		})
	}
	if p.accept("REPLACE") {
		e.Star.Replace = oneOrMore(p, func() Item {
			value := p.expr()
			p.expect("AS")
			return Item{Expr: value, Alias: p.label()}
		})
	}
	if p.accept("RENAME") {
		e.Star.Rename = oneOrMore(p, func() Item {
			c := p.unary()
			if p.expect("AS"); c.Kind != Column {
				p.syntax(c.Offset, "RENAME takes column names")
			}
			return Item{Expr: c, Alias: p.label()}
		})
	}
}

func (p *parser) caseExpr(e *Expr) {
	e.Kind = Case
	if !p.at("WHEN") {
		e.Subject = p.expr()
		e.height = e.Subject.height + 1
	}
	for more := true; more; more = p.at("WHEN") {
		p.expect("WHEN")
		p.node(e, p.expr())
		p.expect("THEN")
		p.node(e, p.expr())
	}
	if p.accept("ELSE") {
		p.node(e, p.expr())
	} else {
		p.node(e, &Expr{Kind: Null, Offset: e.Offset})
	}
	p.expect("END")
}

// intervalUnit returns the singular of a unit of time, or nothing.
func intervalUnit(word string) string {
	switch unit := strings.TrimSuffix(strings.ToLower(word), "s"); unit {
	case "year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond", "decade":
		return unit
	}
	return ""
}

func (p *parser) interval(e *Expr) *Expr {
	p.next()
	var count *Expr
	if p.at("-") {
		count = p.unary()
	} else {
		count = p.primary()
	}
	unit := intervalUnit(p.spelling(0))
	if unit == "" {
		if count.Kind != String && count.Kind != Param {
			p.unexpected("a unit such as DAY")
		}
		return p.cast("CAST", e.Offset, count, &TypeName{Name: "INTERVAL", Offset: e.Offset})
	}
	p.next()
	p.refuse("INTERVAL ... ", "TO")
	if p.at("(") && p.kind(1) == tokNumber && p.is(2, ")") { // a precision, as in DAY (3), changes nothing
		p.i += 3
	}
	e.Kind, e.Text = Interval, unit
	return p.node(e, count)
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
