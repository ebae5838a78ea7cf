package bind

import (
	"slices"
	"time"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Bind resolves and type-checks a statement. Now is the value of now() throughout it.
func Bind(command sql.Command, names Catalog, functions *function.Registry, now time.Time) (Statement, error) {
	b := &binder{Context: new(logical.Context), catalog: names, functions: functions, now: now, constantQueries: map[*sql.Expr]int{}}
	switch c := command.(type) {
	case *sql.Query:
		r, err := b.query(c)
		if err != nil {
			return nil, err
		}
		return b.result(r), nil
	case *sql.Explain:
		r, err := b.query(c.Query)
		if err != nil {
			return nil, err
		}
		return &Explain{Query: b.result(r), Analyze: c.Analyze}, nil
	case *sql.CreateTable:
		return b.createTable(c)
	case *sql.CreateView:
		return b.createView(c)
	case *sql.Insert:
		return b.insert(c)
	case *sql.Delete:
		return b.delete(c)
	case *sql.CreateIndex:
		return b.createIndex(c)
	case *sql.Copy:
		return b.copy(c)
	case *sql.Drop:
		if c.View {
			return &DropView{Name: c.Name, IfExists: c.IfExists}, nil
		}
		if c.Index {
			return &DropIndex{Name: c.Name, IfExists: c.IfExists}, nil
		}
		return &DropTable{Name: c.Name, IfExists: c.IfExists}, nil
	}
	return nil, fault.New(fault.Internal, "no binding for %T", command)
}

func (b *binder) result(r relation) *Query {
	return &Query{Plan: b.plan(r.node, r.ids()), Names: r.names()}
}

func (b *binder) createTable(c *sql.CreateTable) (Statement, error) {
	r, err := b.newTableRows(c)
	if err != nil {
		return nil, err
	}
	partitionBy, err := positions(r, c.PartitionBy)
	if err != nil {
		return nil, err
	}
	return &CreateTable{
		Name: c.Name, Replace: c.Replace, Temp: c.Temp, IfNotExists: c.IfNotExists,
		PartitionBy: partitionBy, Query: b.result(r),
	}, nil
}

func (b *binder) newTableRows(c *sql.CreateTable) (relation, error) {
	declared := seq.Map(c.Columns, func(d sql.ColumnDef) sql.Ident { return d.Name })
	if len(declared) > sql.MaxColumns {
		return relation{}, sql.TooWide(c.Name.Offset)
	}
	if err := refuseRepeats(declared); err != nil {
		return relation{}, err
	}
	if c.Query != nil {
		return b.derived(c.Query, sql.Alias{Name: c.Name, Columns: declared})
	}
	schema, err := seq.MapErr(c.Columns, func(d sql.ColumnDef) (types.Field, error) {
		t, err := resolveType(d.Type)
		return types.Field{Name: d.Name.Text, Type: t}, err
	})
	return b.constants(schema, nil), err
}

func refuseRepeats(columns []sql.Ident) error {
	seen := map[string]bool{}
	for _, c := range columns {
		if seen[fold(c.Text)] {
			return fault.New(fault.Name, "column %q is named twice", c.Text).At(c.Offset)
		}
		seen[fold(c.Text)] = true
	}
	return nil
}

// positions finds distinct columns of r by name.
func positions(r relation, columns []sql.Ident) ([]int, error) {
	if len(columns) == 0 {
		return nil, nil
	}
	if err := refuseRepeats(columns); err != nil {
		return nil, err
	}
	numbered := slices.Clone(r.fields)
	for i := range numbered {
		numbered[i].id = i
	}
	s := newScope(numbered)
	return seq.MapErr(columns, func(name sql.Ident) (int, error) {
		f, err := s.column(name)
		return f.id, err
	})
}

// target resolves the table that a statement changes.
func (b *binder) target(name sql.Ident) (relation, error) {
	source, err := b.catalog.Table(name.Text)
	if err != nil {
		return relation{}, fault.Locate(err, name.Offset)
	}
	if _, isView := b.catalog.View(name.Text); source == nil && isView {
		return relation{}, fault.New(fault.Name, "%q is a view, which cannot be changed", name.Text).At(name.Offset)
	}
	if source == nil {
		return relation{}, b.unknownTable(name)
	}
	return b.scan(name, source)
}

func (b *binder) insert(c *sql.Insert) (Statement, error) {
	table, err := b.target(c.Table)
	if err != nil {
		return nil, err
	}
	targets, err := positions(table, c.Columns)
	if err != nil {
		return nil, err
	}
	if targets == nil {
		targets = seq.Ints(len(table.fields))
	}
	typeAt := func(i int) types.Type { return b.Type(table.fields[i].id) }

	var r relation
	q := c.Query
	if v, ok := q.Body.(*sql.Values); ok && !c.ByName && len(v.Rows[0]) == len(targets) &&
		q.With == nil && q.OrderBy == nil && q.Limit == nil && q.Skip == nil {
		// Each value goes straight to its column's type, not by way of a type
		// common to all the rows.
		r, err = b.values(v, seq.Map(targets, typeAt))
	} else {
		r, err = b.query(q)
	}
	if err == nil && c.ByName {
		targets, err = positions(table, seq.Map(r.fields, func(f field) sql.Ident { return sql.Ident{Text: f.name, Offset: q.Offset} }))
	}
	if err != nil {
		return nil, err
	}
	if len(r.fields) != len(targets) {
		return nil, fault.New(fault.Type, "INSERT into %q needs %d columns, but is given %d", c.Table.Text, len(targets), len(r.fields)).At(q.Offset)
	}

	exprs := make([]*expr.Expr, len(table.fields))
	for i := range exprs {
		exprs[i] = expr.Const(vec.NullOf(typeAt(i)))
	}
	for i, at := range targets {
		if exprs[at], err = b.fit(r.fields[i].id, table.fields[at].name, typeAt(at), q.Offset); err != nil {
			return nil, err
		}
	}
	node, ids := b.compute(r.node, exprs)
	return &Insert{Table: c.Table, Rows: b.plan(node, ids)}, nil
}

// fit casts a column for INSERT. A table often has the types of the first file
// put in it, by chance, so what comes straight from a later file must not be
// rounded or respelt on the way in.
func (b *binder) fit(id int, name string, to types.Type, offset int) (*expr.Expr, error) {
	from := b.Type(id)
	_, ofFile := b.Columns[id].Source.(format.Guesser)
	switch {
	case to.Kind == types.Null && from.Kind != types.Null:
		return nil, fault.New(fault.Type, "the table's column %q has no type, as it was made from NULLs alone; make the table again with that column cast, say to %s",
			name, from).At(offset)
	case ofFile && to.Kind == types.Varchar && (from.Kind == types.Decimal || from.IsFloat()):
		return nil, fault.New(fault.Type, "the table's column %q is VARCHAR but the file's is read as %s, which may respell its values; give the types option, or cast it",
			name, from).At(offset)
	}
	e, err := b.cast(id, to, offset)
	if err != nil || !ofFile || !mayRound(from, to) {
		return e, err
	}
	changed, err := expr.Call("<>", offset, e, b.use(id))
	if err != nil {
		return nil, err
	}
	refusal := fault.New(fault.Value, "the table's column %q is %s, which would round the file's %s values; make the table with a wider type, or cast them",
		name, to, from).At(offset)
	return expr.Call("case", offset, changed, expr.Fail(to, refusal), e)
}

func mayRound(from, to types.Type) bool {
	switch to.Kind {
	case types.Date:
		return from.Kind == types.Timestamp || from.Kind == types.TimestampNS
	case types.Timestamp:
		return from.Kind == types.TimestampNS
	}
	return to.IsNumber() && !to.IsFloat() && (from.IsFloat() || from.Scale > to.Scale)
}

func (b *binder) delete(c *sql.Delete) (Statement, error) {
	table, err := b.target(c.Table)
	if err == nil {
		table, err = table.as(c.Table.Text, sql.Alias{Name: c.Alias})
	}
	if err != nil {
		return nil, err
	}
	scan := table.node.(*logical.Scan)
	if scan.RowID = b.New("row id", bigint); c.Where != nil {
		cond, err := b.newBlock(table.fields).condition(c.Where, place{name: "WHERE"})
		if err != nil {
			return nil, err
		}
		table.node = logical.NewFilter(scan, cond)
	}
	return &Delete{Table: c.Table, Rows: b.plan(table.node, []int{scan.RowID})}, nil
}

func (b *binder) createIndex(c *sql.CreateIndex) (Statement, error) {
	table, err := b.target(c.Table)
	if err != nil {
		return nil, err
	}
	at, err := positions(table, []sql.Ident{c.Column})
	if err != nil {
		return nil, err
	}
	return &CreateIndex{Name: c.Name, Table: c.Table, Column: at[0], IfNotExists: c.IfNotExists}, nil
}

func (b *binder) copy(c *sql.Copy) (Statement, error) {
	r, err := b.query(c.Query)
	if err != nil {
		return nil, err
	}
	options, err := b.options(c.Options)
	if err != nil {
		return nil, err
	}
	return &Copy{Query: b.result(r.distinctNames()), Path: c.Path, Options: options}, nil
}
