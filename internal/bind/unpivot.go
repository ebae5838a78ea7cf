package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/vec"
)

// unpivot unnests a list of the names beside a list for each of the values.
func (b *binder) unpivot(u *sql.Unpivot) (relation, error) {
	from, err := b.table(u.From)
	if err != nil {
		return relation{}, err
	}
	k := b.newBlock(from.fields)
	lists := make([][]*expr.Expr, 1+len(u.Values))
	for _, on := range u.On {
		entries, err := k.unpivoted(on, len(u.Values))
		if err != nil {
			return relation{}, err
		}
		for _, entry := range entries {
			for i, e := range entry {
				lists[i] = append(lists[i], e)
			}
		}
	}
	read := logical.SetOf(logical.References(slices.Concat(lists...)...))
	r := relation{fields: seq.Keep(from.fields, func(f field) bool { return f.inStar() && read.Lacks(f.id) })}
	n, x, c := new(logical.Unnest), b.extend(), checker{binder: b, offset: u.Offset}
	var present []*expr.Expr
	for i, name := range append([]sql.Ident{u.Name}, u.Values...) {
		list := c.call("list_value", lists[i]...)
		id := b.New(name.Text, list.Type.ElemType())
		n.Lists, n.Columns, r.fields = append(n.Lists, x.Column(list)), append(n.Columns, id), append(r.fields, field{name: name.Text, id: id})
		present = append(present, c.call("is not null", b.Col(id)))
	}
	if n.Input, r.node = x.Over(from.node), n; !u.Nulls && c.err == nil {
		r.node = logical.NewFilter(n, present[1:]...)
	}
	return r.distinctNames(), c.err
}

// unpivoted returns, for each row that one entry of UNPIVOT makes, its name and its values.
func (k *block) unpivoted(on sql.Item, width int) (entries [][]*expr.Expr, err error) {
	p := place{name: "UNPIVOT"}
	k.items = nil
	if err := k.listItems(seq.Map(rowOf(on.Expr), func(e *sql.Expr) sql.Item { return sql.Item{Expr: e} }), on.Expr.Offset); err != nil {
		return nil, err
	}
	if width > 1 && len(k.items) != width || width == 1 && on.Expr.Kind == sql.Row {
		return nil, fault.New(fault.Type, "UNPIVOT has %d columns for values, so each of its entries must have as many", width).At(on.Expr.Offset)
	}
	for items := range slices.Chunk(k.items, width) {
		entry := []*expr.Expr{nil}
		var names []string
		for _, it := range items {
			e, err := k.item(it, p)
			if err != nil {
				return nil, err
			}
			// An expression goes by the name of its column.
			ids := logical.References(e)
			at := slices.IndexFunc(k.scope.fields, func(f field) bool { return len(ids) > 0 && f.id == ids[0] })
			if at >= 0 && it.syntax != nil && it.column == nil {
				it.name = k.scope.fields[at].name
			}
			for _, id := range ids {
				k.use(id)
			}
			entry, names = append(entry, e), append(names, it.name)
		}
		entry[0] = expr.Const(vec.TextOf(cmp.Or(on.Alias.Text, strings.Join(names, "_"))))
		entries = append(entries, entry)
	}
	return entries, nil
}
