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
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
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
