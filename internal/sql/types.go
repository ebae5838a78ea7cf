package sql

import "strconv"

// CreateType names a Type, or an ENUM of the values of a Query.
type CreateType struct {
	Creation
	Type  *TypeName
	Query *Query
}

func (*CreateType) command() {}

func (p *parser) createType(c *CreateType) Command {
	if p.expect("AS"); p.at("ENUM", "(") && p.opensQuery(1) {
		p.next()
		c.Query = p.query()
	} else {
		c.Type = p.typeName()
	}
	return c
}

func (p *parser) typeName() *TypeName {
	t := &TypeName{Offset: p.offset()}
	if p.accept(PostgresSchema, "."); p.kind(0) != tokWord {
		p.unexpected("a type")
	}
	p.refuse("the type ", "UNION")
	nested := p.is(0, "STRUCT", "ROW", "TUPLE", "MAP")
	if t.Name = p.keyword(); nested {
		p.members(t)
	} else if t.Name == "ENUM" {
		t.Labels = parenthesized(p, p.enumLabel)
	}
	if t.Name == "DOUBLE" {
		p.accept("PRECISION")
	} else if (t.Name == "CHARACTER" || t.Name == "CHAR") && p.accept("VARYING") {
		t.Name = "VARCHAR"
	}
	if p.at("(") {
		t.Args = parenthesized(p, func() int {
			n, err := strconv.ParseInt(p.spelling(0), 10, 32)
			if err != nil {
				p.unexpected("a whole number")
			}
			p.next()
			return int(n)
		})
	}
	if p.accept("WITH", "TIME", "ZONE") {
		t.Name += " WITH TIME ZONE"
	} else {
		p.accept("WITHOUT", "TIME", "ZONE")
	}
	return p.listsOf(t)
}

func (p *parser) enumLabel() string {
	if p.kind(0) != tokString {
		p.unexpected("a label in single quotes")
	}
	return p.label().Text
}

// members reads what is in the parentheses of a nested type, whose name t has.
func (p *parser) members(t *TypeName) {
	defer p.restoreDepth(p.depth)
	p.descend()
	if t.Name == "ROW" {
		t.Name = "STRUCT"
	}
	t.Members = parenthesized(p, func() (member ColumnDef) {
		if t.Name == "STRUCT" {
			member.Name = p.label()
		}
		member.Type = p.typeName()
		return member
	})
}

// listsOf reads any [] after a type. A length in them is ignored, as that of a VARCHAR is.
func (p *parser) listsOf(t *TypeName) *TypeName {
	defer p.restoreDepth(p.depth)
	for p.is(0, "[", "ARRAY") {
		p.descend()
		if p.accept("ARRAY"); p.accept("[") {
			if p.kind(0) == tokNumber {
				p.next()
			}
			p.expect("]")
		}
		t = &TypeName{Name: "LIST", Members: []ColumnDef{{Type: t}}, Offset: t.Offset}
	}
	return t
}

// ParseType parses text that should be one type name.
func ParseType(text string) (*TypeName, bool) {
	tokens, err := tokenize(text)
	if err != nil {
		return nil, false
	}
	p := &parser{text: text, tokens: tokens}
	t := p.typeName()
	return t, p.err == nil && p.kind(0) == tokEnd
}
