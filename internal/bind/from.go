package bind

import (
	"path"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/catalog"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/files"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func (b *binder) table(t sql.Table) (relation, error) {
	switch t := t.(type) {
	case *sql.TableName:
		return b.tableName(t)
	case *sql.TableCall:
		return b.tableCall(t)
	case *Given:
		return b.scan(t.Name, t.Source)
	case *sql.TableQuery:
		return b.derived(t.Query, t.Alias)
	case *sql.Sample:
		return b.sample(t)
	case *sql.Join:
		return b.join(t)
	}
	return relation{}, fault.New(fault.Internal, "no binding for %T", t)
}

// tableName finds a WITH query, a table or a file, in that order.
func (b *binder) tableName(t *sql.TableName) (relation, error) {
	name := t.Name.Text
	for c := b.with; c != nil; c = c.earlier {
		if strings.EqualFold(c.Alias.Name.Text, name) {
			r, err := b.withQuery(c)
			if err != nil {
				return r, err
			}
			return r.as(name, t.Alias)
		}
	}
	if t.Quote == 0 {
		if r, ok, err := b.informationTable(t.Name); ok {
			if err != nil {
				return r, err
			}
			return r.as(name[len(InformationSchema)+1:], t.Alias)
		}
		if r, ok, err := b.postgresTable(t); ok {
			return r, err
		}
		name = b.outOfMain(name)
	}
	if v, ok := b.catalog.View(name); ok {
		r, err := b.view(v, t.Name)
		if err != nil {
			return r, err
		}
		return r.as(b.withoutSchema(name), t.Alias)
	}
	source, err := b.catalog.Table(name)
	if source != nil {
		name = b.withoutSchema(name)
	}
	if err == nil && source == nil && (t.Quote == '\'' || strings.ContainsAny(name, "./")) {
		source, err = b.catalog.Read(catalog.Read{Paths: []string{name}, Offset: t.Name.Offset})
		if fault.Is(err, fault.IO) && t.Quote == 0 && (b.withoutSchema(name) != name || b.exists(name[strings.LastIndexByte(name, '.')+1:])) {
			err = b.unknownTable(t.Name)
		} else if fault.Is(err, fault.Denied) && t.Quote == 0 && files.ByExtension(name) == "" { // far likelier a table than a file
			err = b.unknownTable(t.Name)
		}
		name, _, _ = strings.Cut(path.Base(strings.ReplaceAll(format.Display(name), `\`, "/")), ".")
	}
	if err != nil {
		return relation{}, fault.Locate(err, t.Name.Offset)
	}
	if source == nil {
		return relation{}, b.unknownTable(t.Name)
	}
	r, err := b.scan(sql.Ident{Text: format.Display(t.Name.Text), Offset: t.Name.Offset}, source)
	if err != nil {
		return r, err
	}
	return r.as(name, t.Alias)
}

// derived binds a query that is used as a table. Each of its columns gets a
// name and an identity of its own, even if two hold the same values: a grouping
// set may have one and not the other.
func (b *binder) derived(q *sql.Query, alias sql.Alias) (relation, error) {
	r, err := b.query(q)
	if err == nil {
		r, err = r.as("", alias)
	}
	if err != nil {
		return r, err
	}
	return b.ownColumns(r).distinctNames(), nil
}

// ownColumns gives an identity of its own to each column that is a repeat, or that an
// enclosing query defines.
func (b *binder) ownColumns(r relation) relation {
	var copies []int
	var originals []*expr.Expr
	var seen logical.Set
	defined := logical.Defined(r.node)
	r.fields = slices.Clone(r.fields)
	for i, f := range r.fields {
		if seen.Has(f.id) || defined.Lacks(f.id) {
			r.fields[i].id = b.define(b.Col(f.id))
			copies, originals = append(copies, r.fields[i].id), append(originals, b.Col(f.id))
		}
		seen.Add(f.id)
	}
	r.node = logical.NewProject(r.node, copies, originals)
	return r
}

func (b *binder) unknownTable(name sql.Ident) error {
	known := slices.Clone(b.catalog.TableNames())
	for c := b.with; c != nil; c = c.earlier {
		known = append(known, c.Alias.Name.Text)
	}
	return fault.New(fault.Name, "unknown table %q%s", name.Text, fault.Suggest(name.Text, known)).At(name.Offset)
}

func (b *binder) scan(name sql.Ident, source format.Source) (relation, error) {
	schema := source.Schema()
	if len(schema) > sql.MaxColumns {
		return relation{}, sql.TooWide(name.Offset)
	}
	r := relation{fields: make([]field, len(schema))}
	_, ofGo := source.(interface{ FromGo() })
	for i, f := range schema {
		b.goTimes = b.goTimes || ofGo && f.Type.Holds(hasNanos)
		r.fields[i] = field{name: f.Name, id: b.Add(logical.Column{Label: logical.Shorten(f.Name), Type: f.Type, Source: source, Index: i})}
	}
	r.node = &logical.Scan{Columns: r.ids(), RowID: logical.None, Name: name.Text, Source: source}
	if _, stored := source.(*store.Table); !stored {
		r.fields = b.hideWholes(r.fields)
	}
	return b.withDates(r, source, name.Offset)
}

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
