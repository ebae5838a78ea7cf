package sql

import (
	"strings"

	"github.com/sumac/sumac/internal/fault"
)

var commandWords = []string{
	"SELECT", "FROM", "WITH", "VALUES", "PIVOT", "DESCRIBE", "SUMMARIZE", "SHOW",
	"EXPLAIN", "CREATE", "INSERT", "DELETE", "DROP", "COPY",
}

func (p *parser) command() Command {
	p.refuse("", "UPDATE", "MERGE", "TRUNCATE", "ALTER", "BEGIN", "START TRANSACTION", "COMMIT", "ROLLBACK",
		"SET", "RESET", "PRAGMA", "ATTACH", "DETACH", "USE", "INSTALL", "LOAD", "CALL", "PREPARE", "EXECUTE",
		"VACUUM", "ANALYZE", "CHECKPOINT", "EXPORT", "IMPORT", "COMMENT", "GRANT", "REVOKE")
	switch {
	case p.accept("EXPLAIN"):
		analyze := p.accept("ANALYZE") || p.accept("ANALYSE")
		p.refuse("EXPLAIN ", "CREATE", "INSERT", "DELETE", "DROP", "COPY")
		return &Explain{Analyze: analyze, Query: p.query()}
	case p.accept("CREATE"):
		return p.create()
	case p.accept("INSERT"):
		return p.insert()
	case p.accept("DELETE"):
		return p.delete()
	case p.accept("DROP"):
		return p.drop()
	case p.accept("COPY"):
		return p.copy()
	case !p.at("(") && !p.is(0, queryWords...):
		p.unexpected("a statement" + fault.Suggest(p.spelling(0), commandWords))
	}
	return p.query()
}

var otherObjects = []string{"MATERIALIZED VIEW", "SCHEMA", "DATABASE", "SEQUENCE", "TYPE", "MACRO", "FUNCTION", "SECRET", "TRIGGER"}

func (p *parser) tableName() Ident {
	name := p.name("a table name")
	if p.at(".") {
		p.unsupported("a schema before a table name")
	}
	return name
}

func (p *parser) create() Command {
	if p.accept("INDEX") {
		return p.createIndex()
	}
	c := &CreateTable{Replace: p.accept("OR", "REPLACE")}
	c.Temp = p.accept("TEMP") || p.accept("TEMPORARY")
	p.refuse("CREATE ", otherObjects...)
	p.refuse("CREATE ", "UNIQUE INDEX")
	view := p.accept("VIEW")
	if !view {
		p.expect("TABLE")
	}
	offset := p.offset()
	if c.IfNotExists = p.accept("IF", "NOT", "EXISTS"); c.IfNotExists && c.Replace {
		p.syntax(offset, "OR REPLACE and IF NOT EXISTS cannot be used together")
	}
	if c.Name = p.tableName(); view {
		return p.createView(&CreateView{Name: c.Name, Replace: c.Replace, Temp: c.Temp, IfNotExists: c.IfNotExists})
	}
	if p.at("(") {
		c.Columns = parenthesized(p, p.columnDef)
	}
	if p.accept("PARTITION", "BY") || p.accept("PARTITIONED", "BY") {
		c.PartitionBy = oneOrMore(p, p.columnName)
	}
	if c.Columns == nil || p.at("AS") {
		p.expect("AS")
		c.Query = p.query()
	}
	for _, col := range c.Columns {
		if c.Query == nil && col.Type == nil {
			p.syntax(col.Name.Offset, "column %q needs a type", col.Name.Text)
		} else if c.Query != nil && col.Type != nil {
			p.syntax(col.Type.Offset, "CREATE TABLE ... AS takes its types from the query; cast there")
		}
	}
	return c
}

func (p *parser) createView(c *CreateView) Command {
	if p.at("(") {
		c.Columns = parenthesized(p, p.columnName)
	}
	p.expect("AS")
	start := p.i
	c.Query = p.query()
	c.Text = p.since(start)
	for i := start; i < p.i && p.err == nil; i++ {
		if t := p.tokens[i]; t.kind == tokParam {
			p.syntax(int(t.start)+1, "a view cannot have parameters")
		}
	}
	return c
}

func (p *parser) columnDef() ColumnDef {
	constraints := []string{"NOT NULL", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "CHECK", "REFERENCES", "CONSTRAINT", "DEFAULT", "COLLATE"}
	p.refuse("the constraint ", constraints...)
	def := ColumnDef{Name: p.columnName()}
	if !p.is(0, ",", ")") {
		def.Type = p.typeName()
		p.accept("NULL")
		p.refuse("the constraint ", constraints...)
		p.refuse("a column that is ", "GENERATED")
	}
	return def
}

func (p *parser) createIndex() Command {
	c := &CreateIndex{IfNotExists: p.accept("IF", "NOT", "EXISTS")}
	c.Name = p.name("an index name")
	p.expect("ON")
	c.Table = p.tableName()
	p.expect("(")
	c.Column = p.columnName()
	if !p.at(")") && p.kind(0) != tokEnd {
		p.unsupported("an index on anything but one column")
	}
	p.expect(")")
	return c
}

func (p *parser) insert() Command {
	p.refuse("INSERT ", "OR REPLACE", "OR IGNORE")
	p.expect("INTO")
	c := &Insert{Table: p.tableName()}
	if p.at("(") && !p.opensQuery(0) {
		c.Columns = parenthesized(p, p.columnName)
	} else if !p.accept("BY", "POSITION") {
		c.ByName = p.accept("BY", "NAME")
	}
	p.refuse("", "DEFAULT VALUES")
	c.Query = p.query()
	p.refuse("", "ON CONFLICT", "RETURNING")
	return c
}

func (p *parser) delete() Command {
	p.expect("FROM")
	c := &Delete{Table: p.tableName()}
	c.Alias = p.alias()
	p.refuse("DELETE ... ", "USING")
	if p.accept("WHERE") {
		c.Where = p.expr()
	}
	p.refuse("", "RETURNING")
	return c
}

func (p *parser) drop() Command {
	p.refuse("DROP ", otherObjects...)
	c := &Drop{Index: p.accept("INDEX")}
	if c.View = !c.Index && p.accept("VIEW"); !c.Index && !c.View {
		p.expect("TABLE")
	}
	c.IfExists = p.accept("IF", "EXISTS")
	c.Name = p.tableName()
	if p.at(",") {
		p.unsupported("dropping several things at once")
	}
	p.refuse("DROP ... ", "CASCADE")
	return c
}

func (p *parser) copy() Command {
	c := &Copy{}
	if p.accept("(") {
		c.Query = p.query()
		p.expect(")")
	} else {
		c.Query = selectAll(p.offset(), &TableName{Name: p.tableName()})
	}
	if p.at("FROM") {
		p.instead("COPY ... FROM", "INSERT INTO table FROM 'file'")
	}
	p.expect("TO")
	if p.kind(0) != tokString {
		p.unexpected("a path in single quotes")
	}
	c.Path = p.label()
	if p.accept("WITH") || p.at("(") {
		c.Options = parenthesized(p, p.copyOption)
	}
	return c
}

// copyOption reads NAME, NAME value or NAME = value. The columns of PARTITION_BY
// become a list of their names, so that every option is a constant.
func (p *parser) copyOption() *Expr {
	name := p.label()
	value := &Expr{Kind: Bool, Text: "true", Offset: name.Offset}
	switch equals := p.accept("="); {
	case p.at("(") && strings.EqualFold(name.Text, "partition_by"):
		value = p.node(&Expr{Kind: List, Offset: p.offset()}, parenthesized(p, func() *Expr {
			column := p.label()
			return &Expr{Kind: String, Text: column.Text, Offset: column.Offset}
		})...)
	case equals || !p.is(0, ",", ")"):
		value = p.expr()
	}
	return p.node(&Expr{Kind: Named, Text: strings.ToLower(name.Text), Offset: name.Offset}, value)
}
