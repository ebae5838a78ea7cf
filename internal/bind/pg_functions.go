package bind

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/types/pg"
	"github.com/sumac/sumac/internal/vec"
)

// pgMacros are the functions of pg_catalog that SQL can define.
var pgMacros = map[string]string{
	"version":          "() AS 'PostgreSQL " + pg.Version + "'",
	"current_database": "() AS '" + catalogName + "'",
	"current_catalog":  "() AS '" + catalogName + "'",
	"current_user":     "() AS '" + catalogName + "'",
	"session_user":     "() AS '" + catalogName + "'",
	"current_schema":   "() AS '" + sql.MainSchema + "'",
	"current_schemas":  "(implicit) AS CASE WHEN implicit THEN ['pg_catalog', 'main'] ELSE ['main'] END",

	"pg_get_userbyid":     "(role) AS '" + catalogName + "'",
	"pg_encoding_to_char": "(encoding) AS 'UTF8'",
	"pg_get_expr":         "(source, relation, pretty := false) AS source::VARCHAR",
	"pg_type_is_visible":  "(oid) AS true",

	"array_lower":         "(list, dimension) AS CASE WHEN len(list) > 0 AND dimension = 1 THEN 1 END",
	"array_upper":         "(list, dimension) AS CASE WHEN len(list) > 0 AND dimension = 1 THEN len(list) END",
	"generate_subscripts": "(list, dimension) AS unnest(generate_series(1, array_upper(list, dimension)))",
	"_pg_expandarray":     "(list) AS unnest(list_transform(list, lambda x, n: {'x': x, 'n': n}))",

	// These are about things that Sumac does not have.
	"obj_description":                 "(oid, catalog := NULL) AS NULL::VARCHAR",
	"shobj_description":               "(oid, catalog) AS NULL::VARCHAR",
	"col_description":                 "(oid, number) AS NULL::VARCHAR",
	"pg_get_ruledef":                  "(oid, pretty := false) AS NULL::VARCHAR",
	"pg_get_serial_sequence":          "(relation, attribute) AS NULL::VARCHAR",
	"pg_get_statisticsobjdef_columns": "(oid) AS NULL::VARCHAR",
	"pg_table_size":                   "(oid) AS NULL::BIGINT",
	"pg_relation_is_publishable":      "(oid) AS false",
	"pg_collation_is_visible":         "(oid) AS true",
}

// isBareIdentity reports whether the name is of a function that SQL calls without parentheses.
func isBareIdentity(name string) bool {
	return slices.Contains([]string{"current_user", "session_user", "current_schema", "current_catalog"}, name)
}

// A pgLookup is a function of pg_catalog that reads it. Arguments past the first may be left out, and are then NULL.
type pgLookup struct {
	params []types.Type
	result types.Type
	// open returns what gives the result for a first argument that is not NULL.
	open func(*pgCatalog) func(args []vec.Value) vec.Value
}

func pgLookups() map[string]pgLookup {
	number, text := []types.Type{bigint}, []types.Type{varchar}
	return map[string]pgLookup{
		"pg_table_is_visible":  {number, boolean, ofObject(func(o pgObject, _ []vec.Value) vec.Value { return vec.BoolOf(o.schema == sql.MainSchema) })},
		"pg_get_viewdef":       {[]types.Type{bigint, boolean}, varchar, ofObject(viewDefinition)},
		"pg_get_constraintdef": {[]types.Type{bigint, boolean}, varchar, ofObject(constraintDefinition)},
		"pg_get_indexdef":      {[]types.Type{bigint, bigint, boolean}, varchar, ofObject(indexDefinition)},
		"format_type":          {[]types.Type{bigint, bigint}, varchar, always(formatType)},
		"quote_ident":          {text, varchar, always(func(args []vec.Value) vec.Value { return vec.TextOf(pgQuote(args[0].Text)) })},

		"to_regtype":        {text, bigint, always(func(args []vec.Value) vec.Value { return oidOrNull(int64(pg.Named(args[0].Text))) })},
		"to_regclass":       {text, bigint, (*pgCatalog).classNamed},
		"to_regnamespace":   {text, bigint, (*pgCatalog).schemaNamed},
		"regtype name":      {[]types.Type{bigint, bigint}, varchar, always(formatType)},
		"regclass name":     {number, varchar, ofObject(func(o pgObject, _ []vec.Value) vec.Value { return vec.TextOf(o.qualified()) })},
		"regnamespace name": {number, varchar, (*pgCatalog).schemaName},
	}
}

// postgresFunction binds a call of a function of pg_catalog, and returns nil if there is none of the name.
func (k *block) postgresFunction(e *sql.Expr, p place) (value *expr.Expr, err error) {
	if _, ok := pgLookups()[e.Text]; ok {
		args, err := k.exprs(e.Args, p)
		if err != nil {
			return nil, err
		}
		return k.lookUp(e.Text, e.Offset, args...)
	}
	if e.Text == "json_build_object" {
		same := *e
		same.Text = "json_object"
		return k.function(&same, p)
	}
	text, ok := pgMacros[e.Text]
	if !ok {
		return nil, nil
	}
	forms, err := sql.ParseMacro(text, e.Offset)
	if err != nil {
		return nil, err
	}
	err = k.expand(sql.Ident{Text: e.Text, Offset: e.Offset}, forms, e.Args, p, func(m sql.Macro) (err error) {
		value, err = k.expr(m.Expr, p)
		return err
	})
	return value, err
}

func (b *binder) lookUp(name string, offset int, args ...*expr.Expr) (*expr.Expr, error) {
	f := pgLookups()[name]
	if len(args) == 0 || len(args) > len(f.params) {
		return nil, fault.New(fault.Type, "%s takes (%s)", name, seq.Join(f.params, types.Type.String)).At(offset)
	}
	site := &expr.Site{Name: name, Offset: offset}
	for i, t := range f.params {
		arg := expr.Const(vec.NullOf(t))
		if i < len(args) {
			var err error
			if arg, err = expr.Cast(args[i], t, offset); err != nil {
				return nil, fault.Locate(err, offset)
			}
		}
		site.Args = append(site.Args, arg)
	}
	find := f.open(b.postgresCatalog(offset))
	return site.Apply(f.result, &expr.Function{SeesNulls: true, Run: func(c *expr.Invocation) {
		results := slices.Repeat([]vec.Value{vec.NullOf(f.result)}, c.N)
		for _, i := range c.Rows() {
			if row := seq.Map(c.Args, func(a expr.Operand) vec.Value { return a.Value(int(i)) }); !row[0].Null {
				if v := find(row); !v.Null {
					results[i] = v
				}
			}
		}
		c.Out = c.Buf.Values(f.result, results)
	}})
}

// postgresCast binds a cast to OID, NAME or a REG type, and returns nil for any other. The last kind
// turns a name into a number, and a number into a name.
func (k *block) postgresCast(e *sql.Expr, arg *expr.Expr) (*expr.Expr, error) {
	name := fold(e.Type.Name)
	if from := e.Args[0]; typeKinds[e.Type.Name] == types.Varchar && from.Kind == sql.Cast && arg.Type == bigint {
		if function := fold(from.Type.Name) + " name"; pgLookups()[function].open != nil {
			return k.lookUp(function, e.Offset, arg)
		}
	}
	if !slices.Contains([]string{"oid", "name", "regproc", "regclass", "regtype", "regnamespace"}, name) {
		return nil, nil
	} else if _, err := k.typeOf(e.Type); err == nil { // the user has a type of that name
		return nil, nil
	}
	switch {
	case name == "oid":
		return expr.Cast(arg, bigint, e.Offset)
	case name == "name":
		return expr.Cast(arg, varchar, e.Offset)
	case name == "regproc":
		return k.call("replace", e.Offset, arg, expr.Const(vec.TextOf(sql.PostgresSchema+".")), expr.Const(vec.TextOf("")))
	case arg.Type.Kind == types.Null:
		return arg, nil
	case arg.Type.IsInteger():
		return k.lookUp(name+" name", e.Offset, arg)
	}
	oid, err := k.lookUp("to_"+name, e.Offset, arg)
	if err == nil && arg.Op == expr.OpConst && !arg.Value.Null && oid.Op == expr.OpConst && oid.Value.Null {
		what := map[string]string{"regclass": "table", "regtype": "type", "regnamespace": "schema"}[name]
		return nil, fault.New(fault.Name, "there is no %s %q", what, arg.Value.Text).At(e.Offset)
	}
	return oid, err
}

func always(f func([]vec.Value) vec.Value) func(*pgCatalog) func([]vec.Value) vec.Value {
	return func(*pgCatalog) func([]vec.Value) vec.Value { return f }
}

// ofObject makes a function of the object whose number is its first argument.
func ofObject(f func(pgObject, []vec.Value) vec.Value) func(*pgCatalog) func([]vec.Value) vec.Value {
	return func(c *pgCatalog) func([]vec.Value) vec.Value {
		byOID := map[int64]pgObject{}
		for _, o := range c.objects {
			byOID[o.oid] = o
		}
		return func(args []vec.Value) vec.Value {
			if o, ok := byOID[args[0].Int.Int64()]; ok {
				return f(o, args)
			}
			return vec.Value{Null: true}
		}
	}
}

func oidOrNull(oid int64) vec.Value {
	v := pgInt(oid)
	v.Null = oid == 0
	return v
}

func (c *pgCatalog) classNamed() func([]vec.Value) vec.Value {
	byName := map[string]int64{}
	for name := range pgTables() {
		oid := c.number("catalog", name)
		byName[name], byName[sql.PostgresSchema+"."+name] = oid, oid
	}
	for _, o := range c.relations() {
		if byName[fold(o.schema+"."+o.name)] = o.oid; o.schema == sql.MainSchema {
			byName[fold(o.name)] = o.oid
		}
	}
	unquote := strings.NewReplacer(`""`, `"`, `"`, "")
	return func(args []vec.Value) vec.Value { return oidOrNull(byName[fold(unquote.Replace(args[0].Text))]) }
}

func (c *pgCatalog) schemaNamed() func([]vec.Value) vec.Value {
	return func(args []vec.Value) vec.Value { return oidOrNull(c.schemas[strings.Trim(args[0].Text, `"`)]) }
}

func (c *pgCatalog) schemaName() func([]vec.Value) vec.Value {
	byOID := map[int64]string{}
	for name, oid := range c.schemas {
		byOID[oid] = pgQuote(name)
	}
	return func(args []vec.Value) vec.Value { return textOrNull(byOID[args[0].Int.Int64()]) }
}

var pgPlainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

func pgQuote(name string) string {
	if pgPlainName.MatchString(name) && !sql.IsReserved(name) {
		return name
	}
	return sql.Delimit(name)
}

func (o pgObject) qualified() string {
	if o.schema == sql.MainSchema {
		return pgQuote(o.name)
	}
	return pgQuote(o.schema) + "." + pgQuote(o.name)
}

func (o pgObject) keyNames() []string {
	return seq.Map(o.index.Columns, func(column int) string { return pgQuote(o.table.Fields[column].Name) })
}

func formatType(args []vec.Value) vec.Value {
	return vec.TextOf(pg.Format(pg.OID(args[0].Int.Int64()), int32(args[1].Int.Int64())))
}

func viewDefinition(o pgObject, _ []vec.Value) vec.Value {
	return vec.Value{Type: varchar, Text: o.definition + ";", Null: o.kind != "v" && o.kind != "m" || o.definition == ""}
}

func constraintDefinition(o pgObject, _ []vec.Value) vec.Value {
	if o.kind == pgCheck {
		return vec.TextOf("CHECK (" + o.definition + ")")
	}
	kind := keyKinds[o.index.Kind]
	return vec.Value{Type: varchar, Text: kind + " (" + strings.Join(o.keyNames(), ", ") + ")", Null: kind == ""}
}

// indexDefinition is of the whole index, or of the column whose number is the second argument.
func indexDefinition(o pgObject, args []vec.Value) vec.Value {
	names, column := o.keyNames(), args[1].Int.Int64()
	switch {
	case o.kind != "i" || column < 0 || column > int64(len(names)):
		return vec.NullOf(varchar)
	case column > 0:
		return vec.TextOf(names[column-1])
	}
	create := "CREATE UNIQUE INDEX "
	if o.index.Kind == store.PlainIndex {
		create = "CREATE INDEX "
	}
	table := pgObject{schema: o.schema, name: o.full}
	if o.schema != sql.MainSchema {
		table.name = o.full[len(o.schema)+1:]
	}
	return vec.TextOf(create + pgQuote(o.name) + " ON " + table.qualified() + " USING btree (" + strings.Join(names, ", ") + ")")
}
