package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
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

// summaryFields are DuckDB's, though here the distinct count and the quartiles are exact.
var summaryFields = slices.Concat(
	textFields("column_name", "column_type", "min", "max"),
	[]types.Field{{Name: "approx_unique", Type: bigint}},
	textFields("avg", "std", "q25", "q50", "q75"),
	[]types.Field{{Name: "count", Type: bigint}, {Name: "null_percentage", Type: types.DecimalOf(9, 2)}},
)

// summarize computes every figure in one pass, as one long row, and folds that
// into a row for each column.
func (b *binder) summarize(r relation, offset int) (relation, error) {
	k := b.newBlock(nil)
	for _, f := range r.fields {
		figures, err := k.summary(f, offset)
		if err != nil {
			return r, err
		}
		for i, e := range figures {
			if e, err = expr.Cast(e, summaryFields[i].Type, offset); err != nil {
				return r, err
			}
			k.items = append(k.items, item{expr: e})
		}
	}
	if len(k.items) == 0 {
		return b.constants(summaryFields, nil), nil
	}
	long, err := k.build(r.node)
	if err != nil {
		return r, err
	}
	rows, err := b.run(long.node, long.ids(), "SUMMARIZE", offset)
	if err != nil {
		return r, err
	}
	return b.constants(summaryFields, slices.Collect(slices.Chunk(rows[0], len(summaryFields)))), nil
}

// summary returns one expression for each of summaryFields.
func (k *block) summary(f field, offset int) ([]*expr.Expr, error) {
	col := k.use(f.id)
	t := col.Type
	var failure error
	check := func(e *expr.Expr, err error) *expr.Expr {
		if err != nil {
			failure = err
			return col
		}
		return e
	}
	figure := func(applies bool, name string, params ...vec.Value) *expr.Expr {
		if !applies {
			return expr.Const(vec.NullOf(types.Of(types.Null)))
		}
		return check(k.aggregateOf(name, offset, name == "count", col, params...))
	}
	flat, measured, quantile := !t.IsNested(), t.IsNumber() || t.IsTemporal(), "quantile_disc"
	if t.IsNumber() {
		quantile = "quantile_cont"
	}
	quartile := func(percent int64) *expr.Expr {
		return figure(measured, quantile, vec.IntOf(types.DecimalOf(3, 2), percent))
	}
	rows := check(k.aggregateOf("count", offset, false, nil))
	nulls := check(k.call("-", offset, rows, check(k.aggregateOf("count", offset, false, col))))
	share := check(k.call("/", offset, check(k.call("*", offset, nulls, logical.Integer(100))), check(k.call("nullif", offset, rows, logical.Integer(0)))))
	figures := []*expr.Expr{
		expr.Const(vec.TextOf(f.name)), expr.Const(vec.TextOf(t.String())),
		figure(flat, "min"), figure(flat, "max"), figure(flat, "count"),
		figure(measured, "avg"), figure(t.IsNumber(), "stddev_samp"),
		quartile(25), quartile(50), quartile(75), rows, share,
	}
	return figures, failure
}
