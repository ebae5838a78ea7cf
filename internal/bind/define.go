package bind

import (
	"slices"
	"strconv"
	"strings"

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

// CreateIndex indexes a table.
type CreateIndex struct {
	*sql.CreateIndex
	Index store.Index
}

// Plain is a statement that has nothing to bind. Its Command is nil if it has nothing to do.
type Plain struct{ sql.Command }

func (*CreateTable) statement() {}
func (*CreateIndex) statement() {}
func (*Plain) statement()       {}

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
