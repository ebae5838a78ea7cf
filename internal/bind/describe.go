package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func textFields(names ...string) []types.Field {
	return seq.Map(names, func(name string) types.Field { return types.Field{Name: name, Type: varchar} })
}

func (b *binder) showTables() relation {
	names := slices.Sorted(slices.Values(b.catalog.TableNames()))
	return b.constants(textFields("name"), seq.Map(names, func(name string) []vec.Value { return []vec.Value{vec.TextOf(name)} }))
}

func (b *binder) describe(d *sql.Describe) (relation, error) {
	if d.Setting != "" {
		if r, ok := b.shownSetting(d.Setting); ok {
			return r, nil
		}
	}
	r, err := b.query(d.Query)
	if err != nil {
		return r, err
	}
	if d.Summarize {
		return b.summarize(r, d.Query.Offset)
	}
	b.useSources(r.node, r.ids())
	null := vec.NullOf(varchar)
	return b.constants(textFields("column_name", "column_type", "null", "key", "default", "extra"), seq.Map(r.fields, func(f field) []vec.Value {
		nullable, key, value := b.declared(r, f.id)
		return []vec.Value{vec.TextOf(f.name), vec.TextOf(b.Type(f.id).String()), nullable, key, value, null}
	})), nil
}

// useSources has the types settled that some columns follow from, though nothing is run.
func (b *binder) useSources(n logical.Node, ids []int) {
	wanted := logical.SetOf(ids)
	logical.Walk(n, func(n logical.Node) {
		if union, ok := n.(*logical.Union); ok {
			for i, id := range union.Columns {
				for part := 0; wanted.Has(id) && part < len(union.Parts); part++ {
					wanted.Add(union.Sources[part][i])
				}
			}
		}
	})
	for _, id := range wanted.List() {
		b.use(id)
	}
}

// declared returns what DESCRIBE says of a column that comes straight from a table: whether
// it can be NULL, its key and its default.
func (b *binder) declared(r relation, id int) (null, key, value vec.Value) {
	c := b.Columns[id]
	t, ok := c.Source.(*store.Table)
	if !ok || !scansOnly(r.node) {
		return yesNo(true), textOrNull(""), textOrNull("")
	}
	kind := ""
	for _, x := range t.Indexes {
		if slices.Contains(x.Columns, c.Index) && kind != "PRI" {
			kind = [...]string{store.PlainIndex: kind, store.UniqueIndex: kind, store.UniqueKey: "UNI", store.PrimaryKey: "PRI"}[x.Kind]
		}
	}
	return yesNo(!t.Rule(c.Index).NotNull), textOrNull(kind), textOrNull(t.Rule(c.Index).Default)
}

func scansOnly(n logical.Node) bool {
	return !logical.AnyNode(n, func(n logical.Node) bool { return len(logical.Inputs(n)) > 1 || isGrouping(n) })
}

func isGrouping(n logical.Node) bool {
	_, ok := n.(*logical.Aggregate)
	return ok
}
