package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// summaryFields are DuckDB's, though here the distinct count and the quartiles are exact.
var summaryFields = slices.Concat(
	textFields("column_name", "column_type", "min", "max"),
	[]types.Field{{Name: "approx_unique", Type: bigint}},
	textFields("avg", "std", "q25", "q50", "q75"),
	[]types.Field{{Name: "count", Type: bigint}, {Name: "null_percentage", Type: types.DecimalOf(9, 2)}},
)

// mostLanes is about how many columns SUMMARIZE aggregates side by side.
const mostLanes = 32

// A lane is some columns of one type, whose values pass through the same calls.
type lane []int

// lanesOf deals the columns of r to lanes, and returns the length of the longest.
func (b *binder) lanesOf(r relation) (lanes []lane, longest int) {
	room, open := (len(r.fields)+mostLanes-1)/mostLanes, map[types.Type]int{}
	for i, f := range r.fields {
		t := b.use(f.id).Type
		at, ok := open[t]
		if !ok || len(lanes[at]) == room || t.IsNested() {
			at, open[t], lanes = len(lanes), len(lanes), append(lanes, nil)
		}
		lanes[at] = append(lanes[at], i)
		longest = max(longest, len(lanes[at]))
	}
	return lanes, longest
}

// summarize computes every figure in one pass, and folds them into a row for each column.
// The calls of a thousand columns would not fit in memory together. So each row of a wide
// table becomes several, with a value for each lane, and those are grouped by their place in
// the lanes, which spills as any grouping does.
func (b *binder) summarize(r relation, offset int) (relation, error) {
	if len(r.fields) == 0 {
		return b.constants(summaryFields, nil), nil
	}
	lanes, longest := b.lanesOf(r)
	node, ids, place := r.node, seq.Map(lanes, func(l lane) int { return r.fields[l[0]].id }), logical.Integer(0)
	if longest > 1 {
		c := checker{binder: b, offset: offset}
		lists := seq.Map(lanes, func(l lane) *expr.Expr {
			return c.call("list_value", seq.Map(l, func(i int) *expr.Expr { return b.Col(r.fields[i].id) })...)
		})
		if lists = append(lists, c.call("list_value", seq.Map(seq.Ints(longest), logical.Integer)...)); c.err != nil {
			return r, c.err
		}
		u := &logical.Unnest{Columns: seq.Map(lists, func(list *expr.Expr) int { return b.New("value", list.Type.ElemType()) })}
		u.Input, u.Lists = b.compute(node, lists)
		node, ids, place = u, u.Columns[:len(lanes)], b.Col(u.Columns[len(lanes)])
	}
	k := b.newBlock(nil)
	if longest > 1 {
		k.grouped = true
		k.addKey(place)
	}
	for _, id := range ids {
		figures, err := k.summary(b.Col(id), offset)
		if err != nil {
			return r, err
		}
		k.items = append(k.items, seq.Map(figures, func(e *expr.Expr) item { return item{expr: e} })...)
	}
	long, err := k.build(node)
	if err != nil {
		return r, err
	}
	groups, err := b.run(long.node, long.ids(), "SUMMARIZE", offset)
	if err != nil {
		return r, err
	}
	rows, figures := make([][]vec.Value, len(r.fields)), len(summaryFields)-2
	for n, l := range lanes {
		for place, i := range l {
			t := b.Type(r.fields[i].id)
			if rows[i] = []vec.Value{vec.TextOf(r.fields[i].name), vec.TextOf(t.String())}; len(groups) == 0 {
				rows[i] = append(rows[i], noFigures(t)...)
			} else {
				rows[i] = append(rows[i], groups[place][n*figures:][:figures]...)
			}
		}
	}
	return b.constants(summaryFields, rows), nil
}

// noFigures is the summary of a column with no rows.
func noFigures(t types.Type) []vec.Value {
	return seq.Map(summaryFields[2:], func(f types.Field) vec.Value {
		if f.Name == "count" || f.Name == "approx_unique" && !t.IsNested() {
			return vec.IntOf(bigint, 0)
		}
		return vec.NullOf(f.Type)
	})
}

// summary returns one expression for each of summaryFields after the name and the type.
func (k *block) summary(col *expr.Expr, offset int) ([]*expr.Expr, error) {
	t, c := col.Type, checker{binder: k.binder, offset: offset}
	figure := func(applies bool, name string, params ...vec.Value) *expr.Expr {
		if !applies {
			return expr.Const(vec.NullOf(varchar))
		}
		return c.check(k.aggregateOf(name, offset, name == "count", col, params...))
	}
	flat, measured, quantile := !t.IsNested(), t.IsNumber() || t.IsTemporal(), "quantile_disc"
	if t.IsNumber() {
		quantile = "quantile_cont"
	}
	quarter := types.DecimalOf(3, 2)
	quarters := vec.Value{Type: types.ListOf(quarter), List: []vec.Value{vec.IntOf(quarter, 25), vec.IntOf(quarter, 50), vec.IntOf(quarter, 75)}}
	quartile := func(n int) *expr.Expr {
		all := figure(measured, quantile, quarters)
		if !measured {
			return all
		}
		return c.call("list_extract", all, logical.Integer(n))
	}
	rows := c.check(k.aggregateOf("count", offset, false, nil))
	nulls := c.call("-", rows, c.check(k.aggregateOf("count", offset, false, col)))
	figures := []*expr.Expr{
		figure(flat, "min"), figure(flat, "max"), figure(flat, "count"), figure(measured, "avg"), figure(t.IsNumber(), "stddev_samp"),
		quartile(1), quartile(2), quartile(3), rows, c.call("/", c.call("*", nulls, logical.Integer(100)), c.call("nullif", rows, logical.Integer(0))),
	}
	for i, e := range figures {
		figures[i] = c.check(expr.Cast(e, summaryFields[2+i].Type, offset))
	}
	return figures, c.err
}
