package bind

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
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

// sample gives each row a lot, which follows from the seed and the row's position,
// and keeps the rows with the least. They stay in their order.
func (b *binder) sample(s *sql.Sample) (relation, error) {
	r, err := b.table(s.From)
	if err != nil {
		return r, err
	}
	size, err := b.constantAs(s.Size, types.Of(types.Double), "the size of a sample")
	seed := vec.IntOf(bigint, 0)
	if err == nil && s.Seed != nil {
		seed, err = b.constantAs(s.Seed, bigint, "the seed of a sample")
	}
	if err != nil {
		return r, err
	}
	if n := size.Float; size.Null || !(n >= 0) || s.Percent && n > 100 || !s.Percent && (n != math.Trunc(n) || n > 1<<53) {
		return r, fault.New(fault.Value, "a sample is a whole number of rows, or from 0 to 100 percent").At(s.Size.Offset)
	}
	position := b.New("position", bigint)
	site := expr.Site{Name: "lot", Offset: s.Offset, Args: []*expr.Expr{b.Col(position), expr.Const(seed)}}
	lot, err := site.Apply(bigint, &lots)
	if err != nil {
		return r, err
	}
	node := logical.Node(logical.NewRowNumber(r.node, position, nil, nil))
	if s.Percent {
		drawn, err := b.call("<", s.Offset, lot, expr.Const(vec.IntOf(bigint, int64(size.Float/100*(1<<lotBits)))))
		return relation{logical.NewFilter(node, drawn), r.fields}, err
	}
	node, ids := b.compute(node, []*expr.Expr{lot})
	node = &logical.Limit{Input: &logical.Sort{Input: node, Keys: []logical.SortKey{{Column: ids[0]}}, Limit: logical.None}, Count: int64(size.Float)}
	return relation{&logical.Sort{Input: node, Keys: []logical.SortKey{{Column: position}}, Limit: logical.None}, r.fields}, nil
}

const lotBits = 62

// lots is the SplitMix64 generator, at a position of the sequence that a seed starts.
var lots = expr.Pairwise((*expr.Operand).Ints, (*expr.Operand).Ints, (*expr.Invocation).Ints, "", func(position, seed int64) (int64, bool) {
	mix := func(z uint64) uint64 {
		z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		return z ^ z>>31
	}
	return int64(mix(mix(uint64(seed))+uint64(position)*0x9e3779b97f4a7c15) >> (64 - lotBits)), true
})
