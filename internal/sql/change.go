package sql

// Target is what the statements that change rows have in common.
type Target struct {
	Table, Alias Ident
	With         *Query // only its WITH clause; nil if there is none
	Returning    []Item
}

// Insert is INSERT INTO table [(columns) | BY NAME] query, or COPY table FROM.
type Insert struct {
	Target
	Columns  []Ident
	ByName   bool
	Query    *Query // nil for DEFAULT VALUES, and with File
	File     *Copy  // its Query is nil
	Conflict *OnConflict
}

// OnConflict says what becomes of a row whose key is taken. It is left out if there is
// no Set and no Replace.
type OnConflict struct {
	Offset     int
	Key        []Ident
	Constraint Ident
	Replace    bool // INSERT OR REPLACE
	Set        []Assignment
	Where      *Expr
}

// Assignment gives a column a value.
type Assignment struct {
	Column Ident
	Value  *Expr
}

// Update is UPDATE table SET ... [FROM tables] [WHERE condition].
type Update struct {
	Target
	Set   []Assignment
	From  Table
	Where *Expr
}

// Delete is DELETE FROM table [USING tables] [WHERE condition], or TRUNCATE.
type Delete struct {
	Target
	Using Table
	Where *Expr
}

// Merge is MERGE INTO table USING source ON condition WHEN ....
type Merge struct {
	Target
	Source Table
	On     *Expr
	Using  []Ident
	Whens  []When
}

// Match is the rows of a MERGE that a WHEN is for.
type Match uint8

// The sorts of row.
const (
	Matched Match = iota
	OnlyInSource
	OnlyInTarget
)

// Action is what is done with one row.
type Action uint8

// The actions.
const (
	DoNothing Action = iota
	DoDelete
	DoUpdate
	DoInsert
)

// When is one clause of a MERGE.
type When struct {
	Offset int
	Match  Match
	And    *Expr
	Action Action
	// Set has the values, whose columns are unnamed if an INSERT lists none.
	Set []Assignment
	// All takes every value from the source: by name, or else by position.
	All, ByName bool
}

func (*Insert) command() {}
func (*Update) command() {}
func (*Delete) command() {}
func (*Merge) command()  {}

// Changed returns the table that a statement changes.
func (t *Target) Changed() Ident { return t.Table }

// IsDefault reports whether e is the word DEFAULT in the place of a value.
func (e *Expr) IsDefault() bool { return e.Kind == Column && e.Text == "DEFAULT" }

func (p *parser) valueOrDefault() *Expr {
	if offset := p.offset(); p.accept("DEFAULT") {
		return &Expr{Kind: Column, Text: "DEFAULT", Path: []string{"DEFAULT"}, Offset: offset}
	}
	return p.expr()
}

var changeWords = []string{"INSERT", "UPDATE", "DELETE", "MERGE"}

// startsChange reports whether a change to rows comes next, perhaps after a WITH clause.
func (p *parser) startsChange() bool {
	if !p.at("WITH") {
		return p.is(0, changeWords...)
	}
	for ahead := 1; p.kind(ahead) != tokEnd && !p.is(ahead, ";"); ahead++ {
		if closer := int(p.token(ahead).closer); closer > 0 {
			if ahead = closer - p.i; !p.is(ahead+1, ",", "AS") {
				return p.is(ahead+1, changeWords...)
			}
		}
	}
	return false
}

func (p *parser) change() Command {
	var t Target
	if offset := p.offset(); p.accept("WITH") {
		t.With = &Query{Offset: offset, Recursive: !p.is(1, "AS", "(") && p.accept("RECURSIVE")}
		t.With.With = commas(p, p.cte)
	}
	var c Command
	var target *Target
	switch p.keyword() {
	case "INSERT":
		x := p.insert(t)
		c, target = x, &x.Target
	case "UPDATE":
		x := p.update(t)
		c, target = x, &x.Target
	case "DELETE":
		x := p.delete(t)
		c, target = x, &x.Target
	default:
		x := p.merge(t)
		c, target = x, &x.Target
	}
	if p.accept("RETURNING") {
		target.Returning = commas(p, p.item)
	}
	return c
}

func (p *parser) insert(t Target) *Insert {
	c := &Insert{Target: t}
	if offset := p.offset(); p.accept("OR") {
		if c.Conflict = (&OnConflict{Offset: offset, Replace: p.accept("REPLACE")}); !c.Conflict.Replace {
			p.expect("IGNORE")
		}
	}
	p.expect("INTO")
	if c.Table = p.tableName(); p.accept("AS") {
		c.Alias = p.label()
	}
	if p.at("(") && !p.opensQuery(0) {
		c.Columns = parenthesized(p, p.columnName)
	} else if !p.accept("BY", "POSITION") {
		c.ByName = p.accept("BY", "NAME")
	}
	if c.Columns != nil || !p.accept("DEFAULT", "VALUES") {
		c.Query = p.query()
	}
	if offset := p.offset(); p.accept("ON", "CONFLICT") {
		if c.Conflict != nil {
			p.syntax(offset, "INSERT OR ... and ON CONFLICT cannot be used together")
		}
		c.Conflict = p.onConflict(offset)
	}
	return c
}

func (p *parser) onConflict(offset int) *OnConflict {
	c := &OnConflict{Offset: offset}
	if p.at("(") {
		c.Key = parenthesized(p, p.columnName)
		p.refuse("ON CONFLICT (...) ", "WHERE")
	} else if p.accept("ON", "CONSTRAINT") {
		c.Constraint = p.name("the name of a constraint")
	}
	if p.expect("DO"); !p.accept("NOTHING") {
		p.expect("UPDATE")
		c.Set, c.Where = p.assignments(), p.where()
	}
	return c
}

func (p *parser) where() *Expr {
	if p.accept("WHERE") {
		return p.expr()
	}
	return nil
}

// assignments reads SET a = x, (b, c) = (y, z), ....
func (p *parser) assignments() (all []Assignment) {
	p.expect("SET")
	commas(p, func() bool {
		columns := oneOrMore(p, p.columnName)
		if p.at(".") {
			p.instead("a table's name before a column in SET", "the column's name alone")
		}
		p.expect("=")
		if len(columns) == 1 {
			all = append(all, Assignment{columns[0], p.valueOrDefault()})
			return true
		}
		if p.opensQuery(0) {
			p.instead("setting several columns from one subquery", "UPDATE ... FROM")
		}
		all = append(all, p.valuesFor(columns)...)
		return true
	})
	return all
}

// valuesFor reads a value for each of some columns, or any number if those are nil.
func (p *parser) valuesFor(columns []Ident) []Assignment {
	offset := p.offset()
	values := parenthesized(p, p.valueOrDefault)
	if columns != nil && len(columns) != len(values) {
		p.syntax(offset, "there are %d columns, but %d values", len(columns), len(values))
		return nil
	}
	set := make([]Assignment, len(values))
	for i, v := range values {
		if set[i].Value = v; columns != nil {
			set[i].Column = columns[i]
		}
	}
	return set
}

func (p *parser) update(t Target) *Update {
	c := &Update{Target: t}
	if c.Table = p.tableName(); !p.at("SET") {
		c.Alias = p.alias()
	}
	if c.Set = p.assignments(); p.accept("FROM") {
		c.From = p.from()
	}
	c.Where = p.where()
	return c
}

func (p *parser) delete(t Target) *Delete {
	p.expect("FROM")
	c := &Delete{Target: t}
	if c.Table, c.Alias = p.tableName(), p.alias(); p.accept("USING") {
		c.Using = p.from()
	}
	c.Where = p.where()
	return c
}

func (p *parser) merge(t Target) *Merge {
	p.expect("INTO")
	c := &Merge{Target: t}
	c.Table, c.Alias = p.tableName(), p.alias()
	p.expect("USING")
	if c.Source = p.joins(); p.accept("USING") {
		c.Using = parenthesized(p, p.columnName)
	} else {
		p.expect("ON")
		c.On = p.expr()
	}
	for c.Whens = []When{p.when()}; p.at("WHEN"); {
		c.Whens = append(c.Whens, p.when())
	}
	return c
}

func (p *parser) when() When {
	w := When{Offset: p.offset()}
	switch p.expect("WHEN"); {
	case p.accept("NOT", "MATCHED", "BY", "SOURCE"):
		w.Match = OnlyInTarget
	case p.accept("NOT", "MATCHED"):
		w.Match = OnlyInSource
		p.accept("BY", "TARGET")
	default:
		p.expect("MATCHED")
	}
	if p.accept("AND") {
		w.And = p.expr()
	}
	switch p.expect("THEN"); {
	case p.accept("DO", "NOTHING"):
	case w.Match == OnlyInSource:
		p.expect("INSERT")
		w.Action = DoInsert
		if p.at("(") {
			columns := parenthesized(p, p.columnName)
			p.expect("VALUES")
			w.Set = p.valuesFor(columns)
		} else if p.accept("VALUES") {
			w.Set = p.valuesFor(nil)
		} else if !p.accept("DEFAULT", "VALUES") {
			p.fromSource(&w)
		}
	case p.accept("DELETE"):
		w.Action = DoDelete
	default:
		p.expect("UPDATE")
		if w.Action = DoUpdate; w.Match == OnlyInTarget || p.at("SET") && !p.is(1, "*") {
			w.Set = p.assignments()
		} else {
			p.accept("SET")
			p.fromSource(&w)
		}
	}
	return w
}

func (p *parser) fromSource(w *When) {
	w.All, w.ByName = true, p.accept("BY", "NAME")
	p.accept("BY", "POSITION")
	p.accept("*")
}
