package bind

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
)

// Alter gives a table another definition. Its plan, if there is one, must be run. If
// Rewrites is set, that starts with the columns of the new rows.
type Alter struct {
	Table    sql.Ident
	Spec     store.Spec
	Rewrites bool
	Guarded
}

func (*Alter) statement() {}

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
