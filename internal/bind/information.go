package bind

import (
	"maps"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// InformationSchema is the schema of the tables that describe the others.
const InformationSchema = "information_schema"

const catalogName = "sumac"

// informationTables gives each table's columns, of which those that end in # are numbers.
func informationTables() map[string]informationTable {
	return map[string]informationTable{
		"schemata": {"catalog_name schema_name", (*information).schemata},
		"tables":   {"table_catalog table_schema table_name table_type", (*information).tables},
		"columns": {"table_catalog table_schema table_name column_name ordinal_position# column_default is_nullable data_type " +
			"numeric_precision# numeric_scale#", (*information).columns},
		"views":             {"table_catalog table_schema table_name view_definition is_materialized", (*information).views},
		"table_constraints": {"table_catalog table_schema table_name constraint_schema constraint_name constraint_type", (*information).constraints},
		"key_column_usage":  {"table_catalog table_schema table_name constraint_schema constraint_name column_name ordinal_position#", (*information).keyColumns},
		"check_constraints": {"constraint_catalog constraint_schema constraint_name check_clause", (*information).checks},
		"sequences": {"sequence_catalog sequence_schema sequence_name minimum_value# maximum_value# increment# cycle_option next_value#",
			(*information).sequences},
	}
}

type informationTable struct {
	columns string
	fill    func(*information)
}

// information collects the rows of one such table.
type information struct {
	*binder
	stored *store.Snapshot
	rows   [][]vec.Value
	offset int
}

// informationTable reports false if a name is not in the information schema.
func (b *binder) informationTable(name sql.Ident) (relation, bool, error) {
	short, ok := strings.CutPrefix(fold(name.Text), InformationSchema+".")
	if !ok {
		return relation{}, false, nil
	}
	table, ok := informationTables()[short]
	if !ok {
		known := slices.Sorted(maps.Keys(informationTables()))
		return relation{}, true, fault.New(fault.Name, "%s has no table %q; it has %s", InformationSchema, short, strings.Join(known, ", ")).At(name.Offset)
	}
	schema := seq.Map(strings.Fields(table.columns), func(column string) types.Field {
		if name, counts := strings.CutSuffix(column, "#"); counts {
			return types.Field{Name: name, Type: bigint}
		}
		return types.Field{Name: column, Type: varchar}
	})
	in := &information{binder: b, stored: b.catalog.Stored(), offset: name.Offset}
	if in.stored != nil {
		table.fill(in)
	}
	return b.constants(schema, in.rows), true, nil
}

// split returns a name's schema, and the rest.
func (in *information) split(name string) (schema, rest string) {
	if schema, rest, ok := strings.Cut(name, "."); ok {
		if o, ok := in.stored.Object(store.SchemaObject, schema); ok {
			return o.Name, rest
		}
	}
	return sql.MainSchema, name
}

// add starts a row with the catalog, the schema and the rest of a name.
func (in *information) add(name string, more ...vec.Value) {
	schema, rest := in.split(name)
	in.rows = append(in.rows, append([]vec.Value{vec.TextOf(catalogName), vec.TextOf(schema), vec.TextOf(rest)}, more...))
}

func textOrNull(s string) vec.Value {
	if s == "" {
		return vec.NullOf(varchar)
	}
	return vec.TextOf(s)
}

func yesNo(yes bool) vec.Value {
	if yes {
		return vec.TextOf("YES")
	}
	return vec.TextOf("NO")
}

func (in *information) schemata() {
	for _, name := range slices.Sorted(slices.Values(append(in.stored.ObjectNames(store.SchemaObject), InformationSchema, sql.MainSchema))) {
		in.rows = append(in.rows, []vec.Value{vec.TextOf(catalogName), vec.TextOf(name)})
	}
}

func (in *information) tables() {
	for _, name := range in.catalog.TableNames() {
		kind := "BASE TABLE"
		if _, ok := in.catalog.View(name); ok {
			kind = "VIEW"
		} else if t := in.stored.Table(name); t == nil || t.Temp && in.stored.HasFolder() {
			kind = "LOCAL TEMPORARY"
		}
		in.add(name, vec.TextOf(kind))
	}
}

// columns leaves out a view that no longer binds, so that it hides no other.
func (in *information) columns() {
	for _, name := range in.catalog.TableNames() {
		r, err := in.tableName(&sql.TableName{Name: sql.Ident{Text: name, Offset: in.offset}, Quote: '"'})
		if err != nil {
			continue
		}
		in.useSources(r.node, r.ids())
		for i, f := range r.fields {
			var rule store.Rule
			if t := in.stored.Table(name); t != nil && i < len(t.Fields) {
				rule = t.Rule(i)
			}
			t, precision, scale := in.Type(f.id), vec.NullOf(bigint), vec.NullOf(bigint)
			if t.Kind == types.Decimal {
				precision, scale = vec.IntOf(bigint, int64(t.Precision)), vec.IntOf(bigint, int64(t.Scale))
			}
			in.add(name, vec.TextOf(f.name), vec.IntOf(bigint, int64(i+1)), textOrNull(rule.Default), yesNo(!rule.NotNull), vec.TextOf(t.String()), precision, scale)
		}
	}
}

func (in *information) views() {
	for _, name := range in.stored.ViewNames() {
		v, _ := in.stored.View(name)
		in.add(name, textOrNull(in.stored.Shown(v)), yesNo(in.stored.States(v) != nil))
	}
}

func (in *information) eachTable(fn func(t *store.Table, schema vec.Value)) {
	for _, name := range in.stored.Names() {
		schema, _ := in.split(name)
		fn(in.stored.Table(name), vec.TextOf(schema))
	}
}

var keyKinds = map[store.IndexKind]string{store.PrimaryKey: "PRIMARY KEY", store.UniqueKey: "UNIQUE"}

func (in *information) constraints() {
	in.eachTable(func(t *store.Table, schema vec.Value) {
		for _, x := range t.Indexes {
			if kind := keyKinds[x.Kind]; kind != "" {
				in.add(t.Name, schema, vec.TextOf(x.Name), vec.TextOf(kind))
			}
		}
		for _, c := range t.Checks {
			in.add(t.Name, schema, vec.TextOf(c.Name), vec.TextOf("CHECK"))
		}
	})
}

func (in *information) keyColumns() {
	in.eachTable(func(t *store.Table, schema vec.Value) {
		for _, x := range t.Indexes {
			for i := 0; keyKinds[x.Kind] != "" && i < len(x.Columns); i++ {
				in.add(t.Name, schema, vec.TextOf(x.Name), vec.TextOf(t.Fields[x.Columns[i]].Name), vec.IntOf(bigint, int64(i+1)))
			}
		}
	})
}

func (in *information) checks() {
	in.eachTable(func(t *store.Table, schema vec.Value) {
		for _, c := range t.Checks {
			in.rows = append(in.rows, []vec.Value{vec.TextOf(catalogName), schema, vec.TextOf(c.Name), vec.TextOf(c.SQL)})
		}
	})
}

func (in *information) sequences() {
	for _, name := range in.stored.ObjectNames(store.SequenceObject) {
		o, _ := in.stored.Object(store.SequenceObject, name)
		q := o.Sequence()
		next := vec.IntOf(bigint, q.Next)
		next.Null = q.Spent
		in.add(name, vec.IntOf(bigint, q.Min), vec.IntOf(bigint, q.Max), vec.IntOf(bigint, q.Step), yesNo(q.Cycle), next)
	}
}
