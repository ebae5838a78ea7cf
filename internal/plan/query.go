package plan

import (
	"slices"
	"strconv"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// cte is a WITH query, linked to those that it can see.
type cte struct {
	sql.CTE
	earlier *cte
	used    bool
}

func (b *binder) query(q *sql.Query) (relation, error) {
	defer b.leave()
	if err := b.enter(q.Offset); err != nil {
		return relation{}, err
	}
	defer func(with *cte) { b.with = with }(b.with)
	seen := map[string]bool{}
	for _, c := range q.With {
		name := c.Alias.Name
		if seen[fold(name.Text)] {
			return relation{}, fault.New(fault.Name, "WITH names %q twice", name.Text).At(name.Offset)
		}
		seen[fold(name.Text)] = true
		b.with = &cte{CTE: c, earlier: b.with}
	}
	r, err := b.ordered(q.Body, q.OrderBy, q.Offset)
	if err != nil || q.Limit == nil && q.Skip == nil {
		return r, err
	}
	limit := &Limit{Input: r.node}
	if limit.Count, err = b.rowCount(q.Limit, "LIMIT"); err != nil {
		return r, err
	}
	limit.Offset, err = b.rowCount(q.Skip, "OFFSET")
	limit.Offset = max(limit.Offset, 0)
	return relation{limit, r.fields}, err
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
		r, err = b.values(body, nil)
	case *sql.Pivot:
		r, err = b.pivot(body)
	case *sql.Describe:
		r, err = b.describe(body)
	case *sql.ShowTables:
		r = b.showTables()
	}
	if err != nil || orderBy == nil {
		return r, err
	}
	k := b.newBlock(r.fields)
	k.items = mapSlice(r.fields, func(f field) item { return item{name: f.name, expr: b.col(f.id), offset: offset} })
	if k.order, err = k.orderBy(orderBy, place{name: "the ORDER BY of anything but a SELECT"}); err != nil {
		return r, err
	}
	return k.sortAndProject(r.node), nil
}

// rowCount evaluates a LIMIT or an OFFSET. Absent or NULL, it is None.
func (b *binder) rowCount(e *sql.Expr, clause string) (int64, error) {
	if e == nil {
		return None, nil
	}
	v, err := b.constantAs(e, bigint, clause)
	switch {
	case err != nil || v.Null:
		return None, err
	case v.Int.Sign() < 0:
		return None, fault.New(fault.Value, "%s cannot be negative", clause).At(e.Offset)
	}
	return v.Int.Int64(), nil
}

// constants is a relation of the given rows.
func (b *binder) constants(schema []types.Field, rows [][]vec.Value) relation {
	r := relation{fields: mapSlice(schema, func(f types.Field) field { return field{name: f.Name, id: b.newColumn(f.Name, f.Type)} })}
	r.node = &Values{output: output{ids: r.ids()}, Rows: rows}
	return r
}

// values binds VALUES. If types is nil, each column takes its values' common type.
func (b *binder) values(v *sql.Values, typs []types.Type) (relation, error) {
	width := len(v.Rows[0])
	if width > sql.MaxColumns {
		return relation{}, sql.TooWide(v.Rows[0][0].Offset)
	}
	rows := make([][]vec.Value, len(v.Rows))
	for i, row := range v.Rows {
		if len(row) != width {
			return relation{}, fault.New(fault.Syntax, "this row of VALUES has %d values, but the first has %d", len(row), width).At(row[0].Offset)
		}
		rows[i] = make([]vec.Value, width)
	}
	schema := make([]types.Field, width)
	for c := range schema {
		cells := mapSlice(v.Rows, func(row []*sql.Expr) *sql.Expr { return row[c] })
		var column []vec.Value
		var err error
		if typs == nil {
			column, err = b.unifiedConstants(cells, "VALUES")
		} else {
			column, err = mapErr(cells, func(e *sql.Expr) (vec.Value, error) { return b.constantAs(e, typs[c], "VALUES") })
		}
		if err != nil {
			return relation{}, err
		}
		schema[c] = types.Field{Name: "col" + strconv.Itoa(c), Type: column[0].Type}
		for i, x := range column {
			rows[i][c] = x
		}
	}
	return b.constants(schema, rows), nil
}

func (b *binder) setOp(s *sql.SetOp) (relation, error) {
	parts, err := mapErr(s.Parts, func(body sql.Body) (relation, error) {
		defer b.leave()
		if err := b.enter(s.Offset); err != nil {
			return relation{}, err
		}
		return b.ordered(body, nil, s.Offset)
	})
	if err != nil {
		return relation{}, err
	}
	typs, err := b.commonTypes(s, parts)
	if err != nil {
		return relation{}, err
	}
	union := &UnionAll{}
	fields := slices.Clone(parts[0].fields)
	for i, t := range typs {
		fields[i].id = b.newColumn(fields[i].name, t)
		b.columns[fields[i].id].wall = slices.ContainsFunc(parts, func(part relation) bool { return b.columns[part.fields[i].id].wall })
		union.ids = append(union.ids, fields[i].id)
	}
	// EXCEPT and INTERSECT ask which parts each distinct row came from. The
	// other operators leave this column unused, and it is dropped.
	origin := b.newColumn("part", bigint)
	union.ids = append(union.ids, origin)
	for n, part := range parts {
		exprs := append(make([]*expr.Expr, len(typs), len(typs)+1), integer(n))
		for i, f := range part.fields {
			if exprs[i] = b.col(f.id); exprs[i].Type == typs[i] {
				continue
			}
			if exprs[i], err = b.cast(f.id, typs[i], s.Offset); err != nil {
				return relation{}, err
			}
		}
		node, ids := b.compute(part.node, exprs)
		union.Parts, union.sources = append(union.Parts, node), append(union.sources, ids)
	}
	if s.Op == "UNION ALL" {
		return relation{union, fields}, nil
	}
	return b.distinctRows(s, relation{union, fields}, b.col(origin))
}

// commonTypes finds the result types of a set operation. Text and anything else
// make text, so that a row labelled 'Total' can follow a column of years.
func (b *binder) commonTypes(s *sql.SetOp, parts []relation) ([]types.Type, error) {
	typs := make([]types.Type, len(parts[0].fields))
	for _, part := range parts {
		if len(part.fields) != len(typs) {
			return nil, fault.New(fault.Type, "the sides of %s have %d and %d columns", s.Op, len(typs), len(part.fields)).At(s.Offset)
		}
		for i, f := range part.fields {
			t := b.columns[f.id].typ
			common, ok := expr.Common(typs[i], t)
			if !ok && (t == varchar || typs[i] == varchar) {
				common, ok = varchar, true
			}
			if !ok {
				for _, p := range parts {
					b.use(p.fields[i].id)
				}
				return nil, fault.New(fault.Type, "column %q of %s is %s on one side and %s on another; cast one of them",
					parts[0].fields[i].name, s.Op, typs[i], t).At(s.Offset)
			}
			typs[i] = common
		}
	}
	return typs, nil
}

// distinctRows finishes UNION, EXCEPT or INTERSECT by grouping on every column.
func (b *binder) distinctRows(s *sql.SetOp, all relation, origin *expr.Expr) (relation, error) {
	k := b.newBlock(all.fields)
	k.items = mapSlice(all.fields, func(f field) item { return item{name: f.name, expr: b.col(f.id), offset: s.Offset} })
	if err := k.groupByItems(s.Op); err != nil {
		return relation{}, err
	}
	if s.Op != "UNION" {
		// A row stays if its last part is the first, or if it is in every part.
		name, want := "max", 0
		if s.Op == "INTERSECT" {
			name, want = "count", len(s.Parts)
		}
		seen, err := k.aggregateOf(name, s.Offset, name == "count", origin)
		if err == nil {
			k.having, err = b.call("=", s.Offset, seen, integer(want))
		}
		if err != nil {
			return relation{}, err
		}
	}
	return k.build(all.node)
}
