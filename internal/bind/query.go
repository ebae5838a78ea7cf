package bind

import (
	"strconv"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func (b *binder) query(q *sql.Query) (relation, error) {
	defer b.leave()
	if err := b.enter(q.Offset); err != nil {
		return relation{}, err
	}
	defer func(with *cte) { b.with = with }(b.with)
	if err := b.declare(q); err != nil {
		return relation{}, err
	}
	r, err := b.ordered(q.Body, q.OrderBy, q.Offset)
	if err != nil || q.Limit == nil && q.Skip == nil {
		return r, err
	}
	if q.Percent {
		return b.percentOf(r, q)
	}
	limit := &logical.Limit{Input: r.node}
	if limit.Count, err = b.rowCount(q.Limit, "LIMIT"); err != nil {
		return r, err
	}
	limit.Offset, err = b.rowCount(q.Skip, "OFFSET")
	limit.Offset = max(limit.Offset, 0)
	return relation{limit, r.fields}, err
}

// percentOf keeps, after the OFFSET, the whole number of rows that is at most a share of them all.
func (b *binder) percentOf(r relation, q *sql.Query) (relation, error) {
	percent, err := b.constantAs(q.Limit, types.DecimalOf(18, 12), "LIMIT")
	if err != nil {
		return r, err
	} else if percent.Null || percent.Int.Sign() < 0 || percent.Int.Int64() > 100e12 {
		return r, fault.New(fault.Value, "a LIMIT by percentage must be from 0 to 100").At(q.Limit.Offset)
	}
	skip, err := b.rowCount(q.Skip, "OFFSET")
	if err != nil {
		return r, err
	}
	k, c := b.newBlock(r.fields), checker{binder: b, offset: q.Limit.Offset}
	over := func(name string) *expr.Expr {
		return c.check(k.window(&sql.Expr{Kind: sql.Function, Text: name, Offset: c.offset, Call: &sql.Call{Over: new(sql.Window)}}, selectList))
	}
	place := c.call("-", over("row_number"), expr.Const(vec.IntOf(bigint, max(skip, 0))))
	within := c.call("<=", c.call("*", place, logical.Integer(100)), c.call("*", over("count_star"), expr.Const(percent)))
	return relation{logical.NewFilter(k.buildWindows(r.node), c.call(">", place, logical.Integer(0)), within), r.fields}, c.err
}

// ordered binds a body and its ORDER BY, which only in a SELECT can see more
// than the result.
func (b *binder) ordered(body sql.Body, orderBy []sql.Order, offset int) (r relation, err error) {
	switch body := body.(type) {
	case *sql.Select:
		return b.selectBlock(body, orderBy, offset)
	case *sql.Query:
		r, err = b.query(body)
	case *sql.SetOp:
		r, err = b.setOp(body)
	case *sql.Values:
		r, err = b.values(body)
	case *sql.Pivot:
		r, err = b.pivot(body)
	case *sql.Unpivot:
		r, err = b.unpivot(body)
	case *sql.Describe:
		r, err = b.describe(body)
	case *sql.ShowTables:
		r = b.showTables()
	}
	if err != nil || orderBy == nil {
		return r, err
	}
	k := b.newBlock(r.fields)
	k.items = seq.Map(r.fields, func(f field) item { return item{name: f.name, expr: b.Col(f.id), offset: offset} })
	if k.order, err = k.orderBy(orderBy, place{name: "the ORDER BY of anything but a SELECT"}); err != nil {
		return r, err
	}
	return k.sortAndProject(r.node), nil
}

// rowCount evaluates a LIMIT or an OFFSET. Absent or NULL, it is None.
func (b *binder) rowCount(e *sql.Expr, clause string) (int64, error) {
	if e == nil {
		return logical.None, nil
	}
	v, err := b.constantAs(e, bigint, clause)
	switch {
	case err != nil || v.Null:
		return logical.None, err
	case v.Int.Sign() < 0:
		return logical.None, fault.New(fault.Value, "%s cannot be negative", clause).At(e.Offset)
	}
	return v.Int.Int64(), nil
}

// constants is a relation of the given rows.
func (b *binder) constants(schema []types.Field, rows [][]vec.Value) relation {
	r := relation{fields: seq.Map(schema, func(f types.Field) field { return field{name: f.Name, id: b.New(f.Name, f.Type)} })}
	r.node = &logical.Values{Columns: r.ids(), Rows: rows}
	return r
}

// values binds VALUES. Each column takes its values' common type.
func (b *binder) values(v *sql.Values) (relation, error) {
	width := len(v.Rows[0])
	if width > sql.MaxColumns {
		return relation{}, sql.TooWide(v.Rows[0][0].Offset)
	}
	rows := make([][]vec.Value, len(v.Rows))
	for i, row := range v.Rows {
		if len(row) != width {
			return relation{}, errRagged(row, width)
		}
		rows[i] = make([]vec.Value, width)
	}
	cells := make([][]*expr.Expr, width) // by column
	schema, constant := make([]types.Field, width), true
	for c := range schema {
		written := seq.Map(v.Rows, func(row []*sql.Expr) *sql.Expr { return row[c] })
		column, err := b.newBlock(nil).exprs(written, place{name: "VALUES"})
		if err == nil {
			column, err = expr.Unify(written[0].Offset, column...)
		}
		if err != nil {
			return relation{}, fault.Locate(err, written[0].Offset)
		}
		for i, e := range column {
			if constant = constant && isConstant(e); constant {
				rows[i][c], err = b.catalog.Eval(e)
			}
			if err != nil {
				return relation{}, fault.Locate(err, written[i].Offset)
			}
		}
		schema[c], cells[c] = types.Field{Name: "col" + strconv.Itoa(c), Type: column[0].Type}, column
	}
	if !constant {
		return b.computedRows(schema, seq.Map(seq.Ints(len(rows)), func(i int) []*expr.Expr {
			return seq.Map(cells, func(column []*expr.Expr) *expr.Expr { return column[i] })
		})), nil
	}
	r := b.constants(schema, rows)
	b.keepFormulas(r, cells)
	return r, nil
}

func errRagged(row []*sql.Expr, width int) error {
	return fault.New(fault.Syntax, "this row of VALUES has %d values, but the first has %d", len(row), width).At(row[0].Offset)
}

// computedRows is constants for cells that cannot be evaluated yet.
func (b *binder) computedRows(schema []types.Field, rows [][]*expr.Expr) relation {
	r := b.constants(schema, nil)
	union := &logical.Union{Columns: r.ids()}
	for _, row := range rows {
		node, ids := b.compute(logical.OneRow(), row)
		union.Parts, union.Sources = append(union.Parts, node), append(union.Sources, ids)
	}
	return relation{union, r.fields}
}

// isConstant reports whether e can be evaluated as it stands, and once for all.
func isConstant(e *expr.Expr) bool {
	return !e.Volatile() && !logical.Contains(e, func(e *expr.Expr) bool {
		_, waits := e.Placeholder()
		return waits || e.Op == expr.OpColumn
	})
}
