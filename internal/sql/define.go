package sql

import (
	"strconv"
	"strings"
)

// Creation is what CREATE says of a table, a view, a sequence, a macro or a type alike.
type Creation struct {
	Name                       Ident
	Schema                     Ident // as written before the name, if it was
	Replace, Temp, IfNotExists bool
}

// MakesTemp reports whether what is made is TEMP.
func (c *Creation) MakesTemp() bool { return c.Temp }

// CreateTable has either Columns or Query. With both, Columns only rename.
type CreateTable struct {
	Creation
	Columns     []ColumnDef
	Constraints []Constraint // those written with a column too
	PartitionBy []Ident
	Query       *Query
}

// CreateView names a query.
type CreateView struct {
	Creation
	Materialized bool
	Columns      []Ident
	Query        *Query
	Text         string // of Query
}

// ColumnDef declares a column.
type ColumnDef struct {
	Name    Ident
	Type    *TypeName // nil before AS
	NotNull bool
	Default *Kept
	// Identity, unless nil, has the options of a sequence that is to give the default.
	Identity *CreateSequence
}

// Constraint is a CHECK if it has one, and otherwise a key.
type Constraint struct {
	Name    Ident // its Offset is set even if it has no Text
	Primary bool
	Columns []Ident
	Check   *Kept
}

// CreateIndex is CREATE [UNIQUE] INDEX name ON table (columns).
type CreateIndex struct {
	Name, Table         Ident
	Columns             []Ident
	Unique, IfNotExists bool
}

// CreateSchema is CREATE SCHEMA.
type CreateSchema struct {
	Name        Ident
	IfNotExists bool
}

// CreateSequence is CREATE SEQUENCE. A number that is not given is nil.
type CreateSequence struct {
	Creation
	Start, Step, Min, Max *int64
	Cycle                 bool
}

// Drop removes something.
type Drop struct {
	What              string // "TABLE", "INDEX", "VIEW", "SCHEMA", "SEQUENCE", "MACRO" or "TYPE"
	Name              Ident
	IfExists, Cascade bool
}

// Alteration is what an ALTER TABLE does.
type Alteration uint8

// The alterations, with the fields that each uses.
const (
	AddColumn      Alteration = iota // Column, Constraints
	DropColumn                       // Column.Name
	RenameColumn                     // Column.Name, To
	RenameTable                      // To
	RetypeColumn                     // Column.Name, Column.Type, Using
	WidenColumn                      // likewise, for a type that may widen again
	SetDefault                       // Column.Name, Column.Default
	SetNotNull                       // Column.Name, Column.NotNull
	AddConstraint                    // Constraints
	DropConstraint                   // To
)

// Alter is ALTER TABLE.
type Alter struct {
	Table       Ident
	IfExists    bool
	Does        Alteration
	IfPossible  bool // the alteration has its own IF [NOT] EXISTS
	Column      ColumnDef
	Constraints []Constraint
	To          Ident
	Using       *Expr
}

// Vacuum is VACUUM [table].
type Vacuum struct{ Table Ident }

func (*CreateTable) command()    {}
func (*CreateView) command()     {}
func (*CreateIndex) command()    {}
func (*CreateSchema) command()   {}
func (*CreateSequence) command() {}
func (*Drop) command()           {}
func (*Alter) command()          {}
func (*Vacuum) command()         {}

// Changed returns the table that the statement changes.
func (c *Alter) Changed() Ident { return c.Table }

// Changed returns the table that the statement changes.
func (c *CreateIndex) Changed() Ident { return c.Table }

// Changed returns the table that the statement changes, if it names one.
func (c *Vacuum) Changed() Ident { return c.Table }

// MainSchema is the schema of the names that have none.
const MainSchema = "main"

var otherObjects = []string{"DATABASE", "SECRET", "TRIGGER", "ROLE", "USER", "EXTENSION", "PROCEDURE", "DOMAIN", "RULE", "POLICY"}

// qualifiedName reads a name that may have a schema, which stays part of it unless it is the main one.
func (p *parser) qualifiedName() (name, schema Ident) {
	if name = p.name("a table name"); !p.accept(".") {
		return name, schema
	}
	schema, name.Text = name, p.label().Text
	if p.at(".") {
		p.unsupported("a database before a schema")
	}
	if strings.EqualFold(schema.Text, MainSchema) {
		return name, Ident{}
	}
	name.Text = schema.Text + "." + name.Text
	return name, schema
}

func (p *parser) tableName() Ident {
	name, _ := p.qualifiedName()
	return name
}

func (p *parser) create() Command {
	if unique := p.accept("UNIQUE"); unique || p.at("INDEX") {
		return p.createIndex(unique)
	}
	if p.accept("SCHEMA") {
		return &CreateSchema{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Name: p.name("a name for the schema")}
	}
	c := Creation{Replace: p.accept("OR", "REPLACE")}
	c.Temp = p.accept("TEMP") || p.accept("TEMPORARY")
	p.refuse("CREATE ", otherObjects...)
	materialized := p.accept("MATERIALIZED", "VIEW")
	view := materialized || p.accept("VIEW")
	sequence := !view && p.accept("SEQUENCE")
	macro := !view && !sequence && (p.accept("MACRO") || p.accept("FUNCTION"))
	named := macro || !view && !sequence && p.accept("TYPE")
	if !view && !sequence && !named {
		p.expect("TABLE")
	}
	offset := p.offset()
	if c.IfNotExists = p.accept("IF", "NOT", "EXISTS"); c.IfNotExists && c.Replace {
		p.syntax(offset, "OR REPLACE and IF NOT EXISTS cannot be used together")
	}
	switch c.Name, c.Schema = p.qualifiedName(); {
	case view:
		return p.createView(&CreateView{Creation: c, Materialized: materialized})
	case named && c.Schema.Text != "":
		p.unsupported("a macro or a type in a schema")
	case macro:
		return p.createMacro(&CreateMacro{Creation: c})
	case named:
		return p.createType(&CreateType{Creation: c})
	case sequence:
		return p.createSequence(&CreateSequence{Creation: c})
	}
	return p.createTable(&CreateTable{Creation: c})
}

func (p *parser) createTable(c *CreateTable) Command {
	if offset := p.offset(); p.at("(") {
		parenthesized(p, func() bool {
			if p.startsConstraint() {
				c.Constraints = append(c.Constraints, p.constraint(nil))
			} else {
				c.Columns = append(c.Columns, p.columnDef(&c.Constraints))
			}
			return true
		})
		if c.Columns == nil {
			p.syntax(offset, "a table needs a column")
		}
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
	c.Text = p.keep(start, "a view")
	return c
}

func (p *parser) createSequence(c *CreateSequence) Command {
	number := func(filler string) *int64 {
		p.accept(filler)
		offset, text := p.offset(), ""
		if p.accept("-") {
			text = "-"
		}
		n, err := strconv.ParseInt(text+p.next(), 10, 64)
		if err != nil {
			p.syntax(offset, "expected a whole number that fits a BIGINT")
		}
		return &n
	}
	for {
		switch {
		case p.accept("START"):
			c.Start = number("WITH")
		case p.accept("INCREMENT"):
			c.Step = number("BY")
		case p.accept("MINVALUE"):
			c.Min = number("=")
		case p.accept("MAXVALUE"):
			c.Max = number("=")
		case p.accept("CYCLE"):
			c.Cycle = true
		case !p.accept("NO", "MINVALUE") && !p.accept("NO", "MAXVALUE") && !p.accept("NO", "CYCLE"):
			return c
		}
	}
}

// serials are the types that make an identity column, with the type that each gives it.
var serials = map[string]string{"SMALLSERIAL": "SMALLINT", "SERIAL": "INTEGER", "BIGSERIAL": "BIGINT"}

// columnDef adds the column's keys and checks to a list.
func (p *parser) columnDef(constraints *[]Constraint) ColumnDef {
	def := ColumnDef{Name: p.columnName()}
	if p.is(0, ",", ")") {
		return def
	}
	p.refuseGenerated()
	if def.Type = p.typeName(); def.Type != nil && serials[def.Type.Name] != "" {
		def.Type.Name, def.Identity = serials[def.Type.Name], new(CreateSequence)
	}
	for {
		if p.accept("GENERATED", "BY", "DEFAULT", "AS", "IDENTITY") {
			if def.Identity = new(CreateSequence); p.accept("(") {
				p.createSequence(def.Identity)
				p.expect(")")
			}
			continue
		}
		p.refuseGenerated()
		p.refuse("a column with ", "COLLATE", "AUTOINCREMENT", "AUTO_INCREMENT")
		switch {
		case p.accept("NOT", "NULL"):
			def.NotNull = true
		case p.accept("NULL"):
		case p.accept("DEFAULT"):
			def.Default = p.defaultValue()
		case p.startsConstraint() || p.at("REFERENCES"):
			*constraints = append(*constraints, p.constraint(&def.Name))
		default:
			if def.Identity != nil && def.Default != nil {
				p.syntax(def.Name.Offset, "an identity column cannot have a DEFAULT too")
			}
			return def
		}
	}
}

func (p *parser) refuseGenerated() {
	if p.at("GENERATED") && !p.is(1, ",", ")") || p.at("AS", "(") {
		p.unsupported("a column that is GENERATED, other than BY DEFAULT AS IDENTITY,")
	}
}

// defaultValue stops before a NOT NULL, which is the column's.
func (p *parser) defaultValue() *Kept {
	start := p.i
	e := p.binary(precOther)
	return &Kept{e, p.keep(start, "a default")}
}

func (p *parser) startsConstraint() bool {
	return p.is(0, "CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN")
}

// constraint reads one of a table or, if that is not nil, of a column.
func (p *parser) constraint(column *Ident) Constraint {
	c := Constraint{Name: Ident{Offset: p.offset()}}
	if p.accept("CONSTRAINT") {
		c.Name = p.name("a name for the constraint")
	}
	if p.is(0, "FOREIGN", "REFERENCES") {
		p.unsupported("a FOREIGN KEY, which would not be enforced,")
	}
	if p.accept("CHECK") {
		p.expect("(")
		start := p.i
		e := p.expr()
		c.Check = &Kept{e, p.keep(start, "a CHECK")}
		p.expect(")")
		return c
	}
	if c.Primary = p.accept("PRIMARY", "KEY"); !c.Primary {
		p.expect("UNIQUE")
		p.refuse("UNIQUE ", "NULLS")
	}
	if column == nil {
		c.Columns = parenthesized(p, p.columnName)
	} else {
		c.Columns = []Ident{*column}
	}
	p.refuse("a key that is ", "DEFERRABLE")
	return c
}

func (p *parser) createIndex(unique bool) Command {
	p.expect("INDEX")
	c := &CreateIndex{Unique: unique, IfNotExists: p.accept("IF", "NOT", "EXISTS")}
	c.Name = p.name("an index name")
	p.expect("ON")
	c.Table = p.tableName()
	c.Columns = parenthesized(p, func() Ident {
		name := p.columnName()
		if _ = p.accept("ASC") || p.accept("DESC"); !p.is(0, ",", ")") && p.kind(0) != tokEnd {
			p.unsupported("an index on anything but columns")
		}
		return name
	})
	p.refuse("an index with ", "WHERE")
	return c
}

func (p *parser) drop() Command {
	p.refuse("DROP ", otherObjects...)
	c := &Drop{What: "TABLE"}
	if p.accept("MATERIALIZED", "VIEW") {
		c.What = "VIEW"
	} else if p.accept("MACRO", "TABLE") || p.accept("MACRO") || p.accept("FUNCTION") {
		c.What = "MACRO"
	} else if p.is(0, "INDEX", "VIEW", "SCHEMA", "SEQUENCE", "TYPE") {
		c.What = p.keyword()
	} else {
		p.expect("TABLE")
	}
	c.IfExists = p.accept("IF", "EXISTS")
	c.Name = p.tableName()
	if p.at(",") {
		p.unsupported("dropping several things at once")
	}
	if c.Cascade = p.accept("CASCADE"); !c.Cascade {
		p.accept("RESTRICT")
	}
	return c
}

func (p *parser) alter() Command {
	p.refuse("ALTER ", "VIEW", "MATERIALIZED VIEW", "SCHEMA", "SEQUENCE", "INDEX", "DATABASE")
	p.expect("TABLE")
	c := &Alter{IfExists: p.accept("IF", "EXISTS"), Table: p.tableName()}
	// COLUMN is a name too, unless another follows it.
	column := func() { _ = p.is(2, "TYPE", "SET", "DROP", "TO") && p.accept("COLUMN") }
	switch {
	case p.accept("ADD"):
		if p.startsConstraint() {
			c.Does, c.Constraints = AddConstraint, []Constraint{p.constraint(nil)}
			break
		}
		p.accept("COLUMN")
		c.Does, c.IfPossible = AddColumn, p.accept("IF", "NOT", "EXISTS")
		if c.Column = p.columnDef(&c.Constraints); c.Column.Type == nil {
			p.unexpected("a type")
		}
	case p.accept("DROP", "CONSTRAINT"):
		c.Does, c.IfPossible, c.To = DropConstraint, p.accept("IF", "EXISTS"), p.name("the name of a constraint")
	case p.accept("DROP"):
		p.accept("COLUMN")
		c.Does, c.IfPossible, c.Column.Name = DropColumn, p.accept("IF", "EXISTS"), p.columnName()
	case p.accept("RENAME", "TO"):
		c.Does, c.To = RenameTable, p.name("a table name")
	case p.accept("RENAME"):
		column()
		c.Does, c.Column.Name = RenameColumn, p.columnName()
		p.expect("TO")
		c.To = p.columnName()
	case p.accept("ALTER"):
		column()
		p.alterColumn(c)
	default:
		p.unexpected("ADD, DROP, RENAME or ALTER")
	}
	if p.at(",") {
		p.instead("several changes in one ALTER TABLE", "one statement for each, between BEGIN and COMMIT")
	}
	return c
}

func (p *parser) alterColumn(c *Alter) {
	switch c.Column.Name = p.columnName(); {
	case p.accept("TYPE") || p.accept("SET", "DATA", "TYPE"):
		if c.Does, c.Column.Type = RetypeColumn, p.typeName(); p.accept("USING") {
			c.Using = p.expr()
		}
	case p.accept("SET", "DEFAULT"):
		c.Does, c.Column.Default = SetDefault, p.defaultValue()
	case p.accept("DROP", "DEFAULT"):
		c.Does = SetDefault
	case p.accept("SET", "NOT", "NULL"):
		c.Does, c.Column.NotNull = SetNotNull, true
	case p.accept("DROP", "NOT", "NULL"):
		c.Does = SetNotNull
	default:
		p.unexpected("TYPE, SET DEFAULT, DROP DEFAULT, SET NOT NULL or DROP NOT NULL")
	}
}
