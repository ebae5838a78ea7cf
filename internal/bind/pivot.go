package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// pivot is the state of binding a PIVOT.
//
// It first groups by the keys and the ON columns together, as the plain query
// would, and then moves each group's results into their columns. So the work
// for each input row does not grow with the number of columns.
type pivot struct {
	*sql.Pivot
	using  []sql.Item
	on     []*expr.Expr
	values [][]vec.Value // of each ON column
}

// pivotCell is one combination of the ON values, and the rows that have it.
type pivotCell struct {
	name string
	cond *expr.Expr // nil if there is no ON
}

var pivotUsing = place{name: "PIVOT ... USING", aggregates: true}

func (b *binder) pivot(written *sql.Pivot) (relation, error) {
	p := &pivot{Pivot: written, using: written.Using}
	if p.using == nil {
		p.using = []sql.Item{{Expr: &sql.Expr{Kind: sql.Function, Text: "count", Call: &sql.Call{}, Offset: p.Offset}}}
	}
	from, err := b.table(p.From)
	if err != nil {
		return relation{}, err
	}
	fine := b.newBlock(from.fields)
	if err := p.bindOn(fine, from.node); err != nil {
		return relation{}, err
	}
	results, err := seq.MapErr(p.using, func(u sql.Item) (*expr.Expr, error) { return fine.expr(u.Expr, pivotUsing) })
	if err != nil {
		return relation{}, err
	}
	keys, err := p.keys(fine, results)
	if err != nil {
		return relation{}, err
	}
	if p.On != nil && !slices.ContainsFunc(fine.calls, func(c logical.Call) bool { return c.Func.Type.Kind == types.List }) {
		return p.spread(fine, from.node, keys, results)
	}
	// No aggregate can move a list, so each cell filters the input for itself.
	k := b.newBlock(from.fields)
	defer b.repeat()()
	return p.build(k, from.node, keys, func(cell *expr.Expr, i int) (*expr.Expr, error) {
		k.cell = cell
		return k.expr(p.using[i].Expr, pivotUsing)
	})
}

// bindOn finds the ON columns and their values.
func (p *pivot) bindOn(k *block, input logical.Node) error {
	var inCell []*expr.Expr
	for _, c := range p.On {
		on, err := k.expr(c.Expr, place{name: "PIVOT ... ON"})
		if err != nil {
			return err
		}
		values, err := seq.MapErr(c.In, func(it sql.Item) (vec.Value, error) { return k.constant(k.wordAsText(it.Expr), "PIVOT ... IN") })
		if c.In == nil {
			values, err = k.distinctValues(input, on, c.Expr.Offset)
		}
		if err != nil {
			return err
		}
		p.on, p.values = append(p.on, on), append(p.values, values)
		if c.In == nil {
			values = []vec.Value{vec.NullOf(on.Type)}
		}
		tests, err := seq.MapErr(values, func(v vec.Value) (*expr.Expr, error) { return k.has(on, v, c.Expr.Offset) })
		if err != nil {
			return err
		}
		test, err := k.anyOf(tests, p.Offset)
		if err == nil && c.In == nil {
			test, err = k.call("not", p.Offset, test)
		}
		if err != nil {
			return err
		}
		inCell = append(inCell, test)
	}
	if inCell != nil {
		k.guard = expr.And(inCell...)
	}
	return nil
}

// anyOf joins the tests for an ON column's values. Equalities of one operand become an IN, which is looked up.
func (b *binder) anyOf(tests []*expr.Expr, offset int) (_ *expr.Expr, err error) {
	var in, rest []*expr.Expr
	for _, test := range tests {
		if test.Name == "=" && in == nil {
			in = test.Args[:1:1]
		}
		if test.Name == "=" && expr.Equal(test.Args[0], in[0]) {
			in = append(in, test.Args[1])
		} else {
			rest = append(rest, test)
		}
	}
	listed := expr.Const(vec.BoolOf(false))
	if in != nil {
		if listed, err = b.call("in", offset, in...); err != nil {
			return nil, err
		}
	}
	return b.call("or", offset, append(rest, listed)...)
}

// has is the test for one value of an ON column.
func (b *binder) has(on *expr.Expr, v vec.Value, offset int) (*expr.Expr, error) {
	if b.share(on, 1); v.Null {
		return b.call("is null", offset, on)
	}
	return b.call("=", offset, on, expr.Const(v))
}

// keys come from GROUP BY or, with none, are the columns that ON and USING do not read.
func (p *pivot) keys(k *block, results []*expr.Expr) ([]item, error) {
	if p.GroupBy != nil {
		return seq.MapErr(p.GroupBy, func(e *sql.Expr) (item, error) {
			key, err := k.expr(e, place{name: "GROUP BY"})
			return item{name: k.defaultName(e), expr: key, offset: e.Offset}, err
		})
	}
	if p.On == nil {
		return nil, nil
	}
	read := logical.SetOf(logical.References(slices.Concat(p.on, k.inputs.Exprs, results)...))
	for _, c := range k.calls {
		c.MapColumns(func(id int) int { read.Add(id); return id })
	}
	rest := seq.Keep(k.scope.fields, func(f field) bool { return f.inStar() && read.Lacks(f.id) })
	return seq.Map(rest, func(f field) item { return item{name: f.name, expr: k.Col(f.id), offset: p.Offset} }), nil
}

// spread groups finely, and then picks each cell's results from its one group.
func (p *pivot) spread(fine *block, input logical.Node, keys []item, results []*expr.Expr) (relation, error) {
	unnamed := func(e *expr.Expr) item { return item{expr: e, offset: p.Offset} }
	fine.items = slices.Concat(keys, seq.Map(p.on, unnamed))
	fine.groupByItems()
	fine.items = append(fine.items, seq.Map(results, unnamed)...)
	groups, err := fine.buildAggregate(input)
	if err != nil {
		return relation{}, err
	}
	keys = fine.items[:len(keys)]
	overGroups := seq.Map(fine.items[len(keys):], func(it item) *expr.Expr { return it.expr })
	p.on, results = overGroups[:len(p.on)], overGroups[len(p.on):]

	k := fine.newBlock(nil)
	return p.build(k, groups, keys, func(cell *expr.Expr, i int) (picked *expr.Expr, err error) {
		k.share(results[i], 1)
		picked = results[i].Rewrite(func(e *expr.Expr) (pick *expr.Expr) {
			if call, ok := slices.BinarySearch(fine.callIDs, e.Column); ok && e.Op == expr.OpColumn && err == nil {
				pick, err = k.pickCell(e, fine.calls[call], cell)
			}
			return pick
		})
		return picked, err
	})
}

// pickCell is a call's result in the group that cell selects, or its result
// over no rows if there is no such group.
func (k *block) pickCell(result *expr.Expr, c logical.Call, cell *expr.Expr) (*expr.Expr, error) {
	a := application{args: []*expr.Expr{result}, filter: cell, offset: c.Offset}
	if err := k.resolve(&a, "max", nil); err != nil {
		return nil, err
	}
	pick := k.inputs.call(a)
	pick.Picks = true
	picked := k.addCall(pick)
	if c.Func.Name == "count" || c.Func.Name == "count_if" {
		return k.call("coalesce", c.Offset, picked, logical.Integer(0))
	}
	return picked, nil
}

// build groups by the keys, with a column for each cell and each USING item.
func (p *pivot) build(k *block, input logical.Node, keys []item, result func(cell *expr.Expr, using int) (*expr.Expr, error)) (relation, error) {
	k.items = slices.Clone(keys)
	k.groupByItems()
	cells, err := p.cells(k.binder)
	if err != nil {
		return relation{}, err
	}
	if len(keys)+len(cells)*len(p.using) > sql.MaxColumns {
		return relation{}, sql.TooWide(p.Offset)
	}
	for _, cell := range cells {
		for i, u := range p.using {
			e, err := result(cell.cond, i)
			if err != nil {
				return relation{}, err
			}
			name := u.Alias.Text
			if name == "" && (len(p.using) > 1 || p.On == nil) {
				name = u.Expr.String()
			}
			k.items = append(k.items, item{name: cell.name + logical.When(p.On != nil && name != "", "_") + name, expr: e, offset: u.Expr.Offset})
		}
	}
	if len(k.items) == 0 {
		return relation{}, fault.New(fault.Value, "this PIVOT has no columns: there is no value to pivot on and nothing to group by").At(p.Offset)
	}
	r, err := k.build(input)
	return r.distinctNames(), err
}

// cells lists every combination of the ON values, the last varying fastest.
func (p *pivot) cells(b *binder) ([]pivotCell, error) {
	cells := []pivotCell{{}}
	for n, c := range p.On {
		if len(cells)*len(p.values[n]) > sql.MaxColumns {
			return nil, sql.TooWide(c.Expr.Offset)
		}
		var split []pivotCell
		for _, cell := range cells {
			for i, v := range p.values[n] {
				cond, err := b.has(p.on[n], v, c.Expr.Offset)
				if err != nil {
					return nil, err
				}
				next := pivotCell{v.String(), cond}
				if c.In != nil && c.In[i].Alias.Text != "" {
					next.name = c.In[i].Alias.Text
				} else if v.Null {
					next.name = "NULL"
				}
				if cell.cond != nil {
					next = pivotCell{cell.name + "_" + next.name, expr.And(cell.cond, cond)}
				}
				split = append(split, next)
			}
		}
		cells = split
	}
	return cells, nil
}

// distinctValues lists the values of e that are not NULL, ascending. It stops
// once there are too many to be columns.
func (b *binder) distinctValues(input logical.Node, e *expr.Expr, offset int) ([]vec.Value, error) {
	k := b.newBlock(nil)
	k.items = []item{{expr: e, offset: offset}}
	k.groupByItems()
	r, err := k.build(input)
	if err != nil {
		return nil, err
	}
	rows, err := b.run(&logical.Limit{Input: r.node, Count: sql.MaxColumns + 1}, r.ids(), "a PIVOT with no IN list", offset)
	values := seq.Map(rows, func(row []vec.Value) vec.Value { return row[0] })
	return seq.Keep(values, func(v vec.Value) bool { return !v.Null }), err
}
