package sql

import "strings"

// queryWords are the keywords that can begin a query.
var queryWords = []string{"SELECT", "FROM", "WITH", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "DESCRIBE", "DESC", "SUMMARIZE", "SHOW"}

// opensQuery reports whether a token is a "(" that holds just a query, unlike
// the outer ones of ((SELECT 1) + 1) and ((SELECT 1) a JOIN b).
func (p *parser) opensQuery(ahead int) bool {
	if !p.is(ahead, "(") {
		return false
	}
	if !p.is(ahead+1, "(") {
		return p.startsQuery(ahead + 1)
	}
	closer := int(p.token(ahead + 1).closer)
	return closer > 0 && p.is(closer-p.i+1, ")", "UNION", "EXCEPT", "INTERSECT", "ORDER", "LIMIT", "OFFSET") &&
		p.opensQuery(ahead+1)
}

func (p *parser) startsQuery(ahead int) bool {
	if p.is(ahead, "VALUES") { // not reserved, so perhaps a column
		return p.is(ahead+1, "(")
	}
	return p.is(ahead, queryWords...)
}

func selectAll(offset int, from Table) *Query {
	return &Query{Offset: offset, Body: &Select{Items: star(offset), From: from}}
}

// NewStar returns a * that has no table and no options.
func NewStar(offset int) *Expr { return &Expr{Kind: Star, Offset: offset, Star: new(StarOptions)} }

func star(offset int) []Item { return []Item{{Expr: NewStar(offset)}} }

func (p *parser) query() *Query {
	defer p.restoreDepth(p.depth)
	p.descend()
	q := &Query{Offset: p.offset()}
	if p.accept("WITH") {
		q.Recursive = !p.is(1, "AS", "(") && p.accept("RECURSIVE")
		q.With = commas(p, p.cte)
		p.refuse("inside a query, ", changeWords...)
	}
	q.Body = p.setOps(p.intersections, "UNION", "EXCEPT")
	if p.accept("ORDER", "BY") {
		if p.accept("ALL") {
			q.OrderBy = []Order{p.direction(nil)}
		} else {
			q.OrderBy = commas(p, p.order)
		}
	}
	p.limits(q)
	p.refuse("", "FOR UPDATE")
	return q
}

func (p *parser) cte() CTE {
	c := CTE{Alias: Alias{Name: p.name("a name for the query")}}
	if p.at("(") {
		c.Alias.Columns = parenthesized(p, p.columnName)
	}
	p.expect("AS")
	if c.Materialized = p.accept("MATERIALIZED"); !c.Materialized {
		c.NotMaterialized = p.accept("NOT", "MATERIALIZED")
	}
	c.Query = p.subquery()
	return c
}

func (p *parser) subquery() *Query {
	p.expect("(")
	q := p.query()
	p.expect(")")
	return q
}

func (p *parser) limits(q *Query) {
	for {
		switch offset := p.offset(); {
		case q.Limit == nil && p.accept("LIMIT"):
			q.Limit = &Expr{Kind: Null, Offset: offset}
			if q.Percent = p.is(1, "%") && p.kind(2) != tokNumber || p.is(1, "PERCENT"); q.Percent {
				q.Limit = p.primary()
				p.next()
			} else if !p.accept("ALL") {
				q.Limit = p.expr()
			}
		case q.Limit == nil && (p.accept("FETCH", "FIRST") || p.accept("FETCH", "NEXT")):
			q.Limit = &Expr{Kind: Number, Text: "1", Offset: offset}
			if !p.is(0, "ROW", "ROWS") {
				q.Limit = p.expr()
			}
			_ = p.accept("ROW") || p.accept("ROWS")
			p.refuse("FETCH ... ", "WITH TIES")
			p.expect("ONLY")
		case q.Skip == nil && p.accept("OFFSET"):
			q.Skip = p.expr()
			_ = p.accept("ROW") || p.accept("ROWS")
		default:
			return
		}
	}
}

func (p *parser) order() Order { return p.direction(p.expr()) }

func (p *parser) direction(e *Expr) Order {
	o := Order{Expr: e}
	o.Desc = !p.accept("ASC") && p.accept("DESC")
	if p.accept("NULLS") {
		if o.NullsFirst = p.accept("FIRST"); !o.NullsFirst {
			p.expect("LAST")
			o.NullsLast = true
		}
	}
	return o
}

func (p *parser) intersections() Body { return p.setOps(p.body, "INTERSECT") }

// setOps reads operands joined by operators of one precedence. A run of one
// operator makes one node, so that its length is not nesting.
func (p *parser) setOps(operand func() Body, words ...string) Body {
	defer p.restoreDepth(p.depth)
	left := operand()
	var run *SetOp
	for p.is(0, words...) {
		offset, op := p.offset(), p.keyword()
		if p.accept("ALL") {
			op += " ALL"
		} else {
			p.accept("DISTINCT")
		}
		byName := strings.HasPrefix(op, "UNION") && p.accept("BY", "NAME")
		if run == nil || run.Op != op || run.ByName != byName {
			p.descend()
			run = &SetOp{Op: op, ByName: byName, Offset: offset, Parts: []Body{left}}
			left = run
		}
		run.Parts = append(run.Parts, operand())
	}
	return left
}

func (p *parser) body() Body {
	switch offset := p.offset(); {
	case p.at("("):
		return p.subquery()
	case p.is(0, "SELECT", "FROM"):
		return p.selectBody()
	case p.accept("VALUES"):
		return &Values{Rows: commas(p, func() []*Expr { return parenthesized(p, p.valueOrDefault) })}
	case p.accept("TABLE"):
		return selectAll(offset, p.tablePrimary())
	case p.accept("PIVOT"):
		return p.pivot(offset)
	case p.accept("UNPIVOT"):
		return p.unpivot(offset)
	case p.accept("SHOW", "TABLES"):
		return &ShowTables{}
	case p.is(0, "DESCRIBE", "DESC", "SHOW", "SUMMARIZE"):
		p.refuse("", "SHOW ALL", "SHOW DATABASES")
		word := p.keyword()
		d := &Describe{Summarize: word == "SUMMARIZE"}
		if word == "SHOW" {
			d.Setting = p.spacedSetting()
		}
		if word == "SHOW" && d.Setting == "" && p.kind(0) == tokWord && !p.is(1, ".", "(") && !p.startsQuery(0) {
			d.Setting = p.spelling(0)
		}
		if p.at("(") || p.startsQuery(0) {
			d.Query = p.query()
		} else {
			d.Query = selectAll(offset, p.tablePrimary())
		}
		return d
	}
	p.unexpected("a query")
	return nil
}

func (p *parser) selectBody() *Select {
	s := &Select{Items: star(p.offset())}
	if p.accept("FROM") {
		s.From = p.from()
	}
	if offset := p.offset(); p.accept("SELECT") {
		if s.Distinct = !p.accept("ALL") && p.accept("DISTINCT"); s.Distinct && p.accept("ON") {
			s.Distinct, s.DistinctOn = false, parenthesized(p, p.expr)
		}
		if p.at("TOP") && p.kind(1) == tokNumber {
			p.instead("SELECT TOP", "LIMIT")
		}
		if s.Items = commas(p, p.item); len(s.Items) > MaxColumns {
			p.fail(TooWide(offset))
		}
		p.refuse("SELECT ", "INTO")
		if s.From == nil && p.accept("FROM") {
			s.From = p.from()
		}
	}
	if s.From = p.sampled(s.From, "USING", "SAMPLE"); p.accept("WHERE") {
		s.Where = p.expr()
	}
	if p.accept("GROUP") {
		p.expect("BY")
		if s.GroupAll = p.accept("ALL"); !s.GroupAll {
			s.GroupBy = commas(p, p.grouping)
		}
		p.refuse("GROUP BY ... ", "WITH ROLLUP", "WITH CUBE")
	}
	if p.accept("HAVING") {
		s.Having = p.expr()
	}
	if p.accept("WINDOW") {
		s.Windows = commas(p, p.namedWindow)
	}
	if p.accept("QUALIFY") {
		s.Qualify = p.expr()
	}
	s.From = p.sampled(s.From, "USING", "SAMPLE")
	return s
}

func (p *parser) item() Item {
	if p.isName(0) && p.is(1, ":") {
		alias := p.label()
		p.expect(":")
		return Item{Expr: p.expr(), Alias: alias}
	}
	return Item{Expr: p.expr(), Alias: p.alias()}
}

func (p *parser) alias() Ident {
	if p.accept("AS") || p.isName(0) {
		return p.label()
	}
	return Ident{}
}

func (p *parser) grouping() Grouping {
	g := Grouping{Offset: p.offset()}
	switch {
	case p.is(0, "ROLLUP", "CUBE") && p.is(1, "("):
		if g.Kind = Rollup; p.keyword() == "CUBE" {
			g.Kind = Cube
		}
		g.Parts = parenthesized(p, p.groupingKeys)
	case p.accept("GROUPING", "SETS"):
		g.Kind, g.Parts = Sets, parenthesized(p, p.grouping)
	default:
		return p.groupingKeys()
	}
	return g
}

// groupingKeys tells the list (a, b) from the expression (a) + b by what
// follows the parenthesis.
func (p *parser) groupingKeys() Grouping {
	g := Grouping{Offset: p.offset()}
	after := int(p.token(0).closer) - p.i + 1
	switch {
	case p.accept("(", ")"):
	case after > 1 && !p.opensQuery(0) && (p.kind(after) == tokEnd || p.is(after, ",") || p.is(after, listEnds...)):
		g.Keys = parenthesized(p, p.expr)
	default:
		g.Keys = []*Expr{p.expr()}
	}
	return g
}

func (p *parser) from() Table {
	defer p.restoreDepth(p.depth)
	left := p.joins()
	for offset := p.offset(); p.accept(",") && !p.is(0, listEnds...); offset = p.offset() {
		p.descend()
		left = &Join{Offset: offset, Left: left, Right: p.joins()}
	}
	return left
}

func (p *parser) joins() Table {
	defer p.restoreDepth(p.depth)
	left := p.sampledTable()
	for {
		left = p.reshaped(left)
		if !p.is(0, "JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "NATURAL", "ASOF", "SEMI", "ANTI", "POSITIONAL") {
			return left
		}
		p.descend()
		left = p.join(left)
	}
}

func (p *parser) join(left Table) *Join {
	j := &Join{Offset: p.offset(), Left: left}
	if p.accept("POSITIONAL", "JOIN") {
		j.Kind = Positional
	}
	if j.Kind == Positional || p.accept("CROSS", "JOIN") {
		j.Right = p.sampledTable()
		return j
	}
	j.AsOf = p.accept("ASOF")
	j.Natural = !j.AsOf && p.accept("NATURAL")
	if j.AsOf {
		p.refuse("ASOF ", "RIGHT", "FULL", "SEMI", "ANTI", "LEFT SEMI", "LEFT ANTI")
	}
	if p.is(1, "SEMI", "ANTI") {
		p.expect("LEFT")
	}
	if p.is(0, "LEFT", "RIGHT", "FULL", "SEMI", "ANTI") {
		j.Kind = map[string]JoinKind{"LEFT": Left, "RIGHT": Right, "FULL": Full, "SEMI": Semi, "ANTI": Anti}[p.keyword()]
		p.accept("OUTER")
	} else {
		p.accept("INNER")
	}
	p.expect("JOIN")
	j.Right = p.sampledTable()
	switch {
	case j.Natural:
	case p.accept("ON"):
		j.On = p.expr()
	case p.accept("USING"):
		j.Using = parenthesized(p, p.columnName)
	default:
		p.unexpected("ON or USING")
	}
	return j
}

func (p *parser) sampledTable() Table { return p.sampled(p.tablePrimary(), "TABLESAMPLE") }

func (p *parser) tablePrimary() Table {
	p.accept("LATERAL") // a table may refer to those before it in any case
	p.builtinSchema()
	switch offset := p.offset(); {
	case p.opensQuery(0):
		return &TableQuery{Query: p.subquery(), Alias: p.tableAlias()}
	case p.at("VALUES", "("):
		return &TableQuery{Query: &Query{Offset: offset, Body: p.body()}, Alias: p.tableAlias()}
	case p.accept("("):
		t := p.joins()
		p.expect(")")
		if p.at("AS") || p.isName(0) {
			return &TableQuery{Query: selectAll(offset, t), Alias: p.tableAlias()}
		}
		return t
	case p.at("[") || p.kind(0) == tokParam:
		return &TableCall{Name: Ident{Offset: offset}, Args: []*Expr{p.primary()}, Alias: p.tableAlias()}
	case p.kind(0) == tokString || p.kind(0) == tokQuoted && !p.is(1, "."):
		quote := byte('\'')
		if p.kind(0) == tokQuoted {
			quote = '"'
		}
		return &TableName{Quote: quote, Name: p.label(), Alias: p.tableAlias()}
	case (p.isName(0) || p.at("GLOB")) && p.is(1, "("):
		t := &TableCall{Name: p.label()}
		if !p.accept("(", ")") {
			t.Args = parenthesized(p, p.argument)
		}
		t.Ordinality = p.accept("WITH", "ORDINALITY")
		t.Alias = p.tableAlias()
		return t
	}
	// A dotted name is kept whole: sales.csv is a path.
	t := &TableName{Name: p.name("a table, a path in single quotes or a subquery")}
	for p.accept(".") {
		p.descend()
		t.Name.Text += "." + p.label().Text
	}
	if p.at("/") {
		p.syntax(t.Name.Offset, "a path needs single quotes")
	}
	t.Alias = p.tableAlias()
	return t
}

func (p *parser) tableAlias() Alias {
	a := Alias{Name: p.alias()}
	if a.Name.Text != "" && p.at("(") {
		a.Columns = parenthesized(p, p.columnName)
	}
	return a
}
