package bind

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/catalog"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// tableFunctions are offered when a name is unknown.
var tableFunctions = []string{
	"range", "generate_series", "unnest", "json_each", "json_tree", "read_csv", "read_json", "read_parquet", "read_arrow",
	"read_json_objects", "read_text", "read_blob", "glob", "sumac_memory", "sumac_functions",
}

func unknownTableFunction(name string, offset int) error {
	hint := fault.Suggest(name, tableFunctions)
	if name == "duckdb_functions" {
		hint = "; sumac_functions() lists the functions"
	} else if strings.HasPrefix(name, "duckdb_") || strings.HasPrefix(name, "pragma_") {
		hint = "; " + InformationSchema + " describes the tables"
	}
	return fault.New(fault.Name, "unknown table function %q%s", name, hint).At(offset)
}

func (b *binder) tableCall(t *sql.TableCall) (r relation, err error) {
	if forms, err := b.macro(t.Name, true); err != nil {
		return r, err
	} else if forms != nil {
		return b.macroTable(t, forms)
	}
	name := fold(t.Name.Text)
	if f, err := b.functions.Table(name); err != nil {
		return r, fault.Locate(err, t.Name.Offset)
	} else if f != nil {
		return b.userTable(f, t)
	}
	switch name {
	case "query_table":
		return b.namedTable(t)
	case "sumac_functions":
		return b.functionList(t)
	case "range", "generate_series":
		r, err = b.seriesTable(name, t)
	case "json_each", "json_tree":
		return b.jsonTable(name, t)
	case "unnest":
		r, err = b.listTable(t)
	default:
		if r, err = b.read(name, t); err != nil {
			return r, err
		}
		return b.numbered(r, t).as(name, t.Alias)
	}
	if err != nil {
		return r, fault.Locate(err, t.Name.Offset)
	}
	// As in PostgreSQL, the alias of a one-column function names its column.
	if alias := t.Alias.Name.Text; alias != "" && t.Alias.Columns == nil && r.fields[0].name == name {
		id := r.fields[0].id
		if r.fields[0].name = alias; fold(alias) != name {
			r.fields = append(r.fields, field{name: name, id: id, role: synonym})
		}
	}
	return r.as(name, t.Alias)
}

func (b *binder) read(function string, t *sql.TableCall) (relation, error) {
	if !catalog.Reads(function) {
		return relation{}, unknownTableFunction(function, t.Name.Offset)
	}
	read, args, used := catalog.Read{Function: function, Offset: t.Name.Offset}, t.Args, b.unknown.count()
	if len(args) > 0 {
		if _, _, named := namedArgument(args[0]); !named {
			var err error
			if read.Paths, err = b.paths(args[0]); err != nil {
				return relation{}, err
			}
			args = args[1:]
		}
	}
	var err error
	if read.Options, err = b.options(args); err != nil {
		return relation{}, err
	}
	flatten := true
	if !strings.Contains(function, "json") { // that reader makes the structs itself
		if read.Options, flatten, err = flattenOption(read.Options); err != nil {
			return relation{}, err
		}
	}
	if !flatten && strings.Contains(function, "json") {
		// Only that reader can tell a missing object from one of NULLs.
		read.Options = append(read.Options, format.Option{Name: "flatten", Value: vec.BoolOf(false)})
	}
	if b.unknown.count() > used {
		return relation{}, errUnknownFile
	}
	source, err := b.catalog.Read(read)
	if err != nil {
		return relation{}, fault.Locate(err, t.Name.Offset)
	}
	if source == nil {
		return relation{}, unknownTableFunction(function, t.Name.Offset)
	}
	label := logical.Shorten(seq.Join(read.Paths, format.Display))
	if label == "" {
		label = function
	}
	r, err := b.scan(sql.Ident{Text: label, Offset: t.Name.Offset}, source)
	if err != nil || flatten {
		return r, err
	}
	return b.unflattened(r, t.Name.Offset)
}

func (b *binder) paths(e *sql.Expr) ([]string, error) {
	v, err := b.constant(b.wordAsText(e), "a path")
	if err != nil {
		return nil, err
	}
	list := []vec.Value{v}
	if v.Type.Kind == types.List && len(v.List) > 0 {
		list = v.List
	}
	return seq.MapErr(list, func(v vec.Value) (string, error) {
		if v.Null || v.Type != varchar {
			return "", fault.New(fault.Type, "expected a path, or a list of paths, in single quotes").At(e.Offset)
		}
		return v.Text, nil
	})
}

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

// userTable binds a call of one of the program's table functions.
func (b *binder) userTable(f *function.Entry, t *sql.TableCall) (relation, error) {
	names, args := make([]string, len(t.Args)), make([]vec.Value, len(t.Args))
	for i, arg := range t.Args {
		if name, value, ok := namedArgument(arg); ok {
			names[i], arg = fold(name.Text), value
		}
		var err error
		if args[i], err = b.constant(arg, "an argument of "+f.Names[0]); err != nil {
			return relation{}, err
		}
	}
	source, err := f.Open(names, args)
	if err != nil {
		return relation{}, fault.Locate(err, t.Name.Offset)
	}
	r, err := b.scan(t.Name, source)
	if err != nil {
		return r, err
	}
	return b.numbered(r, t).as(f.Names[0], t.Alias)
}

// namedTable binds query_table(name), by which a macro can take a table.
func (b *binder) namedTable(t *sql.TableCall) (relation, error) {
	if len(t.Args) != 1 {
		return relation{}, fault.New(fault.Type, "query_table takes the name of a table").At(t.Name.Offset)
	}
	name, err := b.constantAs(b.wordAsText(t.Args[0]), varchar, "the name of a table")
	if err == nil && name.Null {
		err = fault.New(fault.Type, "the name of a table cannot be NULL").At(t.Args[0].Offset)
	}
	if err != nil {
		return relation{}, err
	}
	return b.tableName(&sql.TableName{Name: sql.Ident{Text: name.Text, Offset: t.Name.Offset}, Alias: t.Alias})
}

// functionList is the table sumac_functions().
func (b *binder) functionList(t *sql.TableCall) (relation, error) {
	if len(t.Args) > 0 {
		return relation{}, fault.New(fault.Type, "%s takes no arguments", t.Name.Text).At(t.Name.Offset)
	}
	var rows [][]vec.Value
	for name, e := range b.functions.All() {
		kind := [...]string{function.Scalar: "scalar", function.Aggregate: "aggregate", function.Window: "window", function.Planned: "special", function.Table: "table"}[e.Kind]
		params, result := e.Parts()
		row := seq.Map([]string{name, kind, e.Family, name + "(" + strings.Join(params, ", ") + ")", result, e.Description, e.Names[0]}, vec.TextOf)
		if name == e.Names[0] {
			row[len(row)-1] = vec.NullOf(varchar)
		}
		rows = append(rows, row)
	}
	seq.SortStableFunc(rows, func(a, b []vec.Value) int { return a[0].Compare(b[0]) })
	schema := textFields("name", "kind", "family", "signature", "result", "description", "alias_of")
	return b.constants(schema, rows).as(fold(t.Name.Text), t.Alias)
}

// numbered adds the column of WITH ORDINALITY, if t asks for it.
func (b *binder) numbered(r relation, t *sql.TableCall) relation {
	if !t.Ordinality || r.node == nil {
		return r
	}
	number := field{name: "ordinality", id: b.New("ordinality", bigint)}
	shown, hidden := seq.Partition(r.fields, field.inStar)
	return relation{logical.NewRowNumber(r.node, number.id, nil, nil), slices.Concat(shown, []field{number}, hidden)}
}
