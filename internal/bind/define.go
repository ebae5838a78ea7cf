package bind

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
)

// CreateTable makes a table. Its rows, if there is a plan, start with its columns.
type CreateTable struct {
	*sql.CreateTable
	Spec store.Spec
	Guarded
}

// Alter gives a table another definition. Its plan, if there is one, must be run. If
// Rewrites is set, that starts with the columns of the new rows.
type Alter struct {
	Table    sql.Ident
	Spec     store.Spec
	Rewrites bool
	Guarded
}

// CreateIndex indexes a table.
type CreateIndex struct {
	*sql.CreateIndex
	Index store.Index
}

// Plain is a statement that has nothing to bind. Its Command is nil if it has nothing to do.
type Plain struct{ sql.Command }

func (*CreateTable) statement() {}
func (*Alter) statement()       {}
func (*CreateIndex) statement() {}
func (*Plain) statement()       {}

// withoutSchema is the name by which a query knows a table's columns. A dot that follows
// no schema is part of the name.
func (b *binder) withoutSchema(name string) string {
	if schema, rest, ok := strings.Cut(name, "."); ok && b.catalog.Stored() != nil {
		if _, ok := b.catalog.Stored().Object(store.SchemaObject, schema); ok {
			return rest
		}
	}
	return name
}

// outOfMain takes the main schema off the name of a table or a view. Any other may be that of a file.
func (b *binder) outOfMain(name string) string {
	if schema, rest, ok := strings.Cut(name, "."); ok && fold(schema) == sql.MainSchema && b.exists(rest) {
		return rest
	}
	return name
}

func (b *binder) exists(name string) bool {
	source, _ := b.catalog.Table(name)
	_, isView := b.catalog.View(name)
	return source != nil || isView
}

func (b *binder) createTable(c *sql.CreateTable) (Statement, error) {
	r, err := b.newTableRows(c)
	if err != nil {
		return nil, err
	}
	r = b.seenFrom(r, types.UnsetZone) // a table keeps no zone
	spec := &store.Spec{Name: c.Name.Text, Fields: (&Query{Plan: b.plan(r.node, r.ids()), Names: r.names()}).Fields(), Temp: c.Temp, Rules: make([]store.Rule, len(r.fields))}
	b.adviseOfTable(r.ids())
	if spec.PartitionBy, err = positions(r, c.PartitionBy); err != nil {
		return nil, err
	}
	t := &target{binder: b, name: c.Name, spec: spec, old: r, node: r.node, output: r.ids()}
	for i := range spec.Rules {
		if spec.Rules[i].Widens = c.Query != nil; c.Query == nil {
			if err := t.declareColumn(i, c.Columns[i]); err != nil {
				return nil, err
			}
		}
	}
	if err := t.constrain(c.Constraints); err != nil {
		return nil, err
	}
	if c.Query == nil {
		return &CreateTable{CreateTable: c, Spec: *spec}, nil
	}
	return &CreateTable{CreateTable: c, Spec: *spec, Guarded: t.guarded()}, nil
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
		t, err := b.typeOf(d.Type)
		return types.Field{Name: d.Name.Text, Type: t}, err
	})
	return b.constants(schema, nil), err
}

func (t *target) declareColumn(column int, def sql.ColumnDef) error {
	if typ := t.spec.Fields[column].Type; def.Identity != nil && !typ.IsInteger() {
		return fault.New(fault.Type, "an identity column is of an integer type, not %s", typ).At(def.Name.Offset)
	}
	t.spec.Rules[column].NotNull = def.NotNull || def.Identity != nil
	return t.setDefault(column, def.Default)
}

// setDefault refuses a default that could never be stored.
func (t *target) setDefault(column int, value *sql.Kept) error {
	if t.spec.Rules[column].Default = ""; value == nil {
		return nil
	}
	t.spec.Rules[column].Default = value.Source
	defer func(offset int) { t.name.Offset = offset }(t.name.Offset)
	t.name.Offset = value.Offset
	names := &watched{Catalog: t.catalog}
	defer t.among(names, t.functions)()
	e, err := t.defaultOf(column)
	if err == nil && names.temp != "" && !t.spec.Temp {
		err = fault.New(fault.Unsupported, "the DEFAULT of a table that is not TEMP cannot use %q, which is", names.temp)
	}
	if err == nil {
		e, err = t.castToStored(e, t.spec.Fields[column].Type, value.Offset)
	}
	if err == nil && isConstant(e) {
		_, err = t.catalog.Eval(e)
	}
	return fault.Locate(err, value.Offset)
}

// constrain adds keys and checks to the table, and guards the plan's rows by the checks.
func (t *target) constrain(list []sql.Constraint) error {
	defer func(offset int) { t.name.Offset = offset }(t.name.Offset)
	for _, c := range list {
		t.name.Offset = c.Name.Offset
		columns, err := positions(t.old, c.Columns)
		if c.Check != nil {
			_, columns, err = t.check(c.Check.Source, t.old.fields)
		}
		if err != nil {
			return err
		}
		name, err := t.constraintName(c, columns)
		if err != nil {
			return err
		}
		switch {
		case c.Check != nil:
			t.spec.Checks = append(t.spec.Checks, store.Constraint{Name: name, SQL: c.Check.Source})
			if err := t.checks(t.spec.Checks[len(t.spec.Checks)-1:], t.old.fields, func(int) bool { return true }); err != nil {
				return err
			}
		case !c.Primary:
			t.spec.Indexes = append(t.spec.Indexes, store.Index{Name: name, Columns: columns, Kind: store.UniqueKey})
		case primaryKey(t.spec) != nil:
			return fault.New(fault.Name, "%q can have only one PRIMARY KEY", t.spec.Name).At(c.Name.Offset)
		default:
			t.spec.Indexes = append(t.spec.Indexes, store.Index{Name: name, Columns: columns, Kind: store.PrimaryKey})
			for _, column := range columns {
				t.spec.Rules[column].NotNull = true
			}
		}
	}
	return nil
}

func primaryKey(spec *store.Spec) []int {
	for _, x := range spec.Indexes {
		if x.Kind == store.PrimaryKey {
			return x.Columns
		}
	}
	return nil
}

// constraintName makes one up as PostgreSQL does, unless it is given.
func (t *target) constraintName(c sql.Constraint, columns []int) (string, error) {
	taken := func(name string) bool {
		return slices.ContainsFunc(t.spec.Indexes, func(x store.Index) bool { return strings.EqualFold(x.Name, name) }) ||
			slices.ContainsFunc(t.spec.Checks, func(x store.Constraint) bool { return strings.EqualFold(x.Name, name) })
	}
	if name := c.Name.Text; name != "" {
		if taken(name) {
			return "", fault.New(fault.Name, "%q already has a constraint or an index named %q", t.spec.Name, name).At(c.Name.Offset)
		}
		return name, nil
	}
	parts, suffix := []string{t.withoutSchema(t.spec.Name)}, "key"
	if c.Primary {
		columns, suffix = nil, "pkey"
	} else if c.Check != nil {
		suffix = "check"
	}
	for _, column := range columns {
		parts = append(parts, t.spec.Fields[column].Name)
	}
	base := strings.Join(append(parts, suffix), "_")
	name := base
	for n := 1; taken(name); n++ {
		name = base + strconv.Itoa(n)
	}
	return name, nil
}

func (b *binder) createIndex(c *sql.CreateIndex) (Statement, error) {
	t, err := b.target(sql.Target{Table: c.Table})
	if err != nil {
		return nil, err
	}
	x := store.Index{Name: c.Name.Text}
	if c.Unique {
		x.Kind = store.UniqueIndex
	}
	x.Columns, err = positions(t.old, c.Columns)
	return &CreateIndex{CreateIndex: c, Index: x}, err
}

func (b *binder) alter(c *sql.Alter) (Statement, error) {
	if source, err := b.catalog.Table(c.Table.Text); c.IfExists && source == nil && err == nil {
		return &Plain{}, nil
	}
	t, err := b.target(sql.Target{Table: c.Table})
	if err != nil {
		return nil, err
	}
	t.spec, t.node = new(t.spec.Clone()), t.old.node
	column := slices.IndexFunc(t.old.fields, func(f field) bool { return fold(f.name) == fold(c.Column.Name.Text) })
	switch adds := c.Does == sql.AddColumn; {
	case c.Column.Name.Text == "":
	case c.IfPossible && adds == (column >= 0):
		return &Plain{}, nil
	case adds && column >= 0:
		return nil, t.errNameTaken(c.Column.Name)
	case !adds && column < 0:
		_, err := positions(t.old, []sql.Ident{c.Column.Name})
		return nil, err
	}
	a := &Alter{Table: c.Table}
	switch c.Does {
	case sql.AddColumn:
		a.Rewrites, err = true, t.addColumn(c)
	case sql.DropColumn:
		a.Rewrites, err = true, t.dropColumn(column, c.Column.Name)
	case sql.RetypeColumn, sql.WidenColumn:
		a.Rewrites, err = true, t.retypeColumn(column, c)
	case sql.RenameColumn:
		err = t.renameColumn(column, c.To)
	case sql.RenameTable:
		t.spec.Name = strings.TrimSuffix(t.spec.Name, t.withoutSchema(t.spec.Name)) + c.To.Text
	case sql.SetDefault:
		err = t.setDefault(column, c.Column.Default)
	case sql.SetNotNull:
		if t.spec.Rules[column].NotNull = c.Column.NotNull; !c.Column.NotNull && slices.Contains(primaryKey(t.spec), column) {
			err = fault.New(fault.Constraint, "column %q is in the PRIMARY KEY, so it must be NOT NULL", c.Column.Name.Text).At(c.Column.Name.Offset)
		}
	case sql.AddConstraint:
		err = t.constrain(c.Constraints)
	case sql.DropConstraint:
		err = t.dropConstraint(c)
	}
	if a.Spec = *t.spec; err == nil && a.Rewrites {
		t.giveFirst(t.old.ids())
	}
	if t.output != nil {
		a.Guarded = t.guarded()
	}
	return a, err
}

// giveFirst puts some columns before the guards in the plan's result.
func (t *target) giveFirst(ids []int) {
	t.output = append(ids, t.output...)
	for i := range t.Guards {
		t.Guards[i].Column += len(ids)
	}
}

func (t *target) errNameTaken(name sql.Ident) error {
	return fault.New(fault.Name, "%q already has a column named %q", t.spec.Name, name.Text).At(name.Offset)
}

// setColumn makes a value, fitted, that of a column in the rewritten rows.
func (t *target) setColumn(column int, value *expr.Expr, offset int) error {
	values := make([]*expr.Expr, len(t.spec.Fields))
	values[column] = value
	values, err := t.fitAll(values, nil, offset)
	if err == nil {
		t.old.fields = slices.Clone(t.old.fields)
		t.old.fields[column].id = t.column(values[column])
	}
	return err
}

func (t *target) addColumn(c *sql.Alter) error {
	typ, err := t.typeOf(c.Column.Type)
	if err != nil {
		return err
	}
	column, name := len(t.spec.Fields), c.Column.Name
	if column == sql.MaxColumns {
		return sql.TooWide(name.Offset)
	}
	t.spec.Fields, t.spec.Rules = append(t.spec.Fields, types.Field{Name: name.Text, Type: typ}), append(t.spec.Rules, store.Rule{})
	t.old.fields = append(t.old.fields, field{name: name.Text})
	if err := t.declareColumn(column, c.Column); err != nil {
		return err
	}
	value, err := t.defaultOf(column)
	if err == nil {
		err = t.setColumn(column, value, name.Offset)
	}
	if err != nil {
		return err
	}
	return t.constrain(c.Constraints)
}

// dropColumn takes along the indexes and checks that are on that column alone.
func (t *target) dropColumn(column int, name sql.Ident) error {
	spec := t.spec
	refuse := func(format string, args ...any) error {
		return fault.New(fault.Constraint, "column %q cannot be dropped: "+format, append([]any{name.Text}, args...)...).At(name.Offset)
	}
	if len(spec.Fields) == 1 {
		return refuse("it is the only one")
	}
	if slices.Contains(spec.PartitionBy, column) {
		return refuse("the table is partitioned by it")
	}
	var checks []store.Constraint
	for _, c := range spec.Checks {
		_, columns, err := t.check(c.SQL, t.old.fields)
		switch {
		case err != nil:
			return err
		case !slices.Contains(columns, column):
			checks = append(checks, c)
		case len(columns) > 1:
			return refuse("the constraint %q uses it; drop that first", c.Name)
		}
	}
	spec.Checks = checks
	spec.Indexes = slices.DeleteFunc(spec.Indexes, func(x store.Index) bool { return slices.Equal(x.Columns, []int{column}) })
	numbers := [][]int{spec.PartitionBy}
	for _, x := range spec.Indexes {
		if numbers = append(numbers, x.Columns); slices.Contains(x.Columns, column) {
			return refuse("the key or index %q uses it; drop that first", x.Name)
		}
	}
	for _, list := range numbers {
		for i := range list {
			if list[i] > column {
				list[i]--
			}
		}
	}
	spec.Fields, spec.Rules = slices.Delete(spec.Fields, column, column+1), slices.Delete(spec.Rules, column, column+1)
	t.old.fields = slices.Delete(slices.Clone(t.old.fields), column, column+1)
	return nil
}

func (t *target) retypeColumn(column int, c *sql.Alter) error {
	typ, err := t.typeOf(c.Column.Type)
	if err != nil {
		return err
	}
	value, offset := t.Col(t.old.fields[column].id), c.Column.Type.Offset
	if c.Using != nil {
		if value, err = t.newBlock(t.old.fields).expr(c.Using, place{name: "USING"}); err != nil {
			return err
		}
	}
	t.spec.Fields[column].Type, t.spec.Rules[column].Widens = typ, c.Does == sql.WidenColumn
	if err := t.setColumn(column, value, offset); err != nil {
		return err
	}
	if source := t.spec.Rules[column].Default; source != "" {
		if err := t.setDefault(column, &sql.Kept{Expr: &sql.Expr{Offset: offset}, Source: source}); err != nil {
			return err
		}
	}
	return t.checks(t.spec.Checks, t.old.fields, func(i int) bool { return i == column })
}

func (t *target) renameColumn(column int, to sql.Ident) (err error) {
	old := t.spec.Fields[column].Name
	if fold(old) != fold(to.Text) && slices.ContainsFunc(t.old.fields, func(f field) bool { return fold(f.name) == fold(to.Text) }) {
		return t.errNameTaken(to)
	}
	t.spec.Fields[column].Name = to.Text
	for i := 0; i < len(t.spec.Checks) && err == nil; i++ {
		t.spec.Checks[i].SQL, err = sql.RenameIn(t.spec.Checks[i].SQL, old, to.Text)
	}
	return fault.Locate(err, to.Offset)
}

func (t *target) dropConstraint(c *sql.Alter) error {
	spec, before := t.spec, len(t.spec.Indexes)+len(t.spec.Checks)
	spec.Indexes = slices.DeleteFunc(spec.Indexes, func(x store.Index) bool { return x.Kind >= store.UniqueKey && strings.EqualFold(x.Name, c.To.Text) })
	spec.Checks = slices.DeleteFunc(spec.Checks, func(x store.Constraint) bool { return strings.EqualFold(x.Name, c.To.Text) })
	if len(spec.Indexes)+len(spec.Checks) == before && !c.IfPossible {
		return fault.New(fault.Name, "%q has no constraint named %q", spec.Name, c.To.Text).At(c.To.Offset)
	}
	return nil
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
