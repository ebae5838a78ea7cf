package plan

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/vec"
)

// pivotCell is one combination of the ON values, and the rows that have it.
type pivotCell struct {
	name string
	cond *expr.Expr
}

// pivot is an Aggregate with one filtered copy of the USING calls for each
// cell, so a cell equals the plain query over its rows.
func (b *binder) pivot(p *sql.Pivot) (relation, error) {
	from, err := b.table(p.From)
	if err != nil {
		return relation{}, err
	}
	k := b.newBlock(from.fields)
	k.grouped = true
	using := p.Using
	if using == nil {
		using = []sql.Item{{Expr: &sql.Expr{Kind: sql.Function, Text: "count", Call: &sql.Call{}, Offset: p.Offset}}}
	}
	on, err := mapErr(p.On, func(c sql.PivotColumn) (*expr.Expr, error) { return k.expr(c.Expr, place{name: "PIVOT ... ON"}) })
	if err != nil {
		return relation{}, err
	}
	if err := k.pivotKeys(p, on, using); err != nil {
		return relation{}, err
	}
	cells := []pivotCell{{}}
	for i, c := range p.On {
		if cells, err = k.splitCells(cells, from.node, c, on[i]); err != nil {
			return relation{}, err
		}
	}
	if len(k.items)+len(cells)*len(using) > sql.MaxColumns {
		return relation{}, sql.TooWide(p.Offset)
	}
	defer b.repeat()()
	for _, cell := range cells {
		k.cell = cell.cond
		for _, u := range using {
			e, err := k.expr(u.Expr, place{name: "PIVOT ... USING", aggregates: true})
			if err != nil {
				return relation{}, err
			}
			name := u.Alias.Text
			if name == "" && (len(using) > 1 || p.On == nil) {
				name = u.Expr.String()
			}
			k.items = append(k.items, item{name: cell.name + when(p.On != nil && name != "", "_") + name, expr: e, offset: u.Expr.Offset})
		}
	}
	if len(k.items) == 0 {
		return relation{}, fault.New(fault.Value, "this PIVOT has no columns: there is no value to pivot on and nothing to group by").At(p.Offset)
	}
	r, err := k.build(from.node)
	return r.distinctNames(), err
}

// pivotKeys takes the keys from GROUP BY or, with none, every column that ON
// and USING do not read.
func (k *block) pivotKeys(p *sql.Pivot, on []*expr.Expr, using []sql.Item) error {
	for _, e := range p.GroupBy {
		key, err := k.expr(e, place{name: "GROUP BY"})
		if err != nil {
			return err
		}
		k.items = append(k.items, item{name: k.defaultName(e), expr: key, offset: e.Offset})
	}
	if p.GroupBy == nil {
		trial := k.newBlock(k.scope.fields)
		if _, err := trial.exprs(mapSlice(using, func(u sql.Item) *sql.Expr { return u.Expr }), place{name: "PIVOT ... USING", aggregates: true}); err != nil {
			return err
		}
		read := map[int]bool{}
		for _, c := range trial.calls {
			c.mapColumns(func(id int) int { read[id] = true; return id })
		}
		for _, e := range slices.Concat(on, trial.inputs.list.exprs) {
			for _, id := range references(e) {
				read[id] = true
			}
		}
		for _, f := range keep(k.scope.fields, func(f field) bool { return f.inStar() && !read[f.id] }) {
			k.items = append(k.items, item{name: f.name, expr: k.col(f.id), offset: p.Offset})
		}
	}
	for _, it := range k.items {
		if _, err := k.addKey(it.expr, "GROUP BY", it.offset); err != nil {
			return err
		}
	}
	return nil
}

// splitCells divides each cell by the values of one more ON column.
func (k *block) splitCells(cells []pivotCell, input Node, c sql.PivotColumn, on *expr.Expr) ([]pivotCell, error) {
	offset := c.Expr.Offset
	values, err := mapErr(c.In, func(it sql.Item) (vec.Value, error) { return k.constant(wordAsText(it.Expr), "PIVOT ... IN") })
	if c.In == nil {
		values, err = k.distinctValues(input, on, offset)
	}
	if err != nil {
		return nil, err
	}
	if len(cells)*len(values) > sql.MaxColumns {
		return nil, sql.TooWide(offset)
	}
	k.share(on, len(cells)*len(values))
	var split []pivotCell
	for _, cell := range cells {
		for i, v := range values {
			next := pivotCell{name: v.String()}
			if v.Null {
				next.name = "NULL"
				next.cond, err = k.call("is null", offset, on)
			} else {
				next.cond, err = k.call("=", offset, on, expr.Const(v))
			}
			if err != nil {
				return nil, err
			}
			if c.In != nil && c.In[i].Alias.Text != "" {
				next.name = c.In[i].Alias.Text
			}
			if cell.cond != nil {
				next = pivotCell{cell.name + "_" + next.name, expr.And(cell.cond, next.cond)}
			}
			split = append(split, next)
		}
	}
	return split, nil
}

// distinctValues lists the values of e that are not NULL, ascending. It stops
// once there are too many to be columns.
func (b *binder) distinctValues(input Node, e *expr.Expr, offset int) ([]vec.Value, error) {
	b.nested = true
	k := b.newBlock(nil)
	k.items = []item{{expr: e, offset: offset}}
	if err := k.groupByItems("PIVOT ... ON"); err != nil {
		return nil, err
	}
	r, err := k.build(input)
	if err != nil {
		return nil, err
	}
	rows, err := b.run(&Limit{Input: r.node, Count: sql.MaxColumns + 1}, r.ids())
	values := mapSlice(rows, func(row []vec.Value) vec.Value { return row[0] })
	return keep(values, func(v vec.Value) bool { return !v.Null }), err
}
