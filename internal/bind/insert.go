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

func (b *binder) insert(c *sql.Insert) (Statement, error) {
	t, err := b.target(c.Target)
	if err != nil {
		return nil, err
	}
	values, err := t.inserted(c)
	if err != nil {
		return nil, err
	}
	if c.Conflict != nil {
		return t.upsert(c, values)
	}
	return t.write([]branch{{action: sql.DoInsert, values: values}}, c.Returning)
}

// inserted starts the plan with the rows to insert, and returns a value for each column.
func (t *target) inserted(c *sql.Insert) ([]*expr.Expr, error) {
	values, q := make([]*expr.Expr, len(t.spec.Fields)), c.Query
	targets, err := positions(t.old, c.Columns)
	if err != nil {
		return nil, err
	}
	if targets == nil {
		targets = seq.Ints(len(values))
	}
	if c.File != nil {
		if q, err = t.copied(c.File, targets); err != nil {
			return nil, err
		}
	}
	if q == nil {
		t.node = logical.OneRow()
		return t.withDefaults(values)
	}
	var r relation
	if v, ok := q.Body.(*sql.Values); ok && !c.ByName && len(v.Rows[0]) == len(targets) && q.With == nil && q.OrderBy == nil && q.Limit == nil && q.Skip == nil {
		r, err = t.listed(v, targets)
	} else {
		r, err = t.query(q)
	}
	if err == nil && c.ByName {
		targets, err = positions(t.old, seq.Map(r.fields, func(f field) sql.Ident { return sql.Ident{Text: f.name, Offset: q.Offset} }))
	}
	if err != nil {
		return nil, err
	}
	if len(r.fields) != len(targets) {
		return nil, fault.New(fault.Type, "INSERT into %q needs %d columns, but is given %d", c.Table.Text, len(targets), len(r.fields)).At(q.Offset)
	}
	t.unknown.selectedAs(q, seq.Map(targets, func(column int) types.Type { return t.spec.Fields[column].Type }))
	for i, column := range targets {
		values[column] = t.Col(r.fields[i].id)
	}
	t.node, t.name.Offset = r.node, q.Offset // where a value that does not fit is shown
	return t.withDefaults(values)
}

// listed binds VALUES for some columns. Each constant goes straight to its column's
// type, not by way of a type common to all the rows.
func (t *target) listed(v *sql.Values, targets []int) (relation, error) {
	k, rows := t.newBlock(nil), make([][]*expr.Expr, len(v.Rows))
	constant := true
	for i, row := range v.Rows {
		if len(row) != len(targets) {
			return relation{}, errRagged(row, len(targets))
		}
		for j, written := range row {
			e, err := t.cell(k, written, targets[j])
			if err != nil {
				return relation{}, fault.Locate(err, written.Offset)
			}
			rows[i], constant = append(rows[i], e), constant && e.Op == expr.OpConst
		}
	}
	if constant {
		return t.constants(seq.Pick(t.spec.Fields, targets), seq.Map(rows, func(row []*expr.Expr) []vec.Value {
			return seq.Map(row, func(e *expr.Expr) vec.Value { return e.Value })
		})), nil
	}
	// The others keep a type that rounds none of them, so that fit can see what it does.
	schema := seq.Pick(t.spec.Fields, targets)
	for j := range schema {
		cells := seq.Map(rows, func(row []*expr.Expr) *expr.Expr { return row[j] })
		offset, to := v.Rows[0][j].Offset, schema[j].Type
		rounds := seq.Keep(cells, func(e *expr.Expr) bool { return mayRound(e.Type, to) })
		if slices.ContainsFunc(rounds, func(e *expr.Expr) bool { return e.Type == varchar }) {
			to, rounds = varchar, nil
		}
		var err error
		if rounds != nil {
			cells, err = expr.Unify(offset, cells...)
		} else {
			cells, err = seq.MapErr(cells, func(e *expr.Expr) (*expr.Expr, error) { return t.castToStored(e, to, offset) })
		}
		if err != nil {
			return relation{}, fault.Locate(err, offset)
		}
		for i, e := range cells {
			rows[i][j], schema[j].Type = e, e.Type
		}
	}
	return t.computedRows(schema, rows), nil
}

// cell binds one value of VALUES, and fits it if it is a constant.
func (t *target) cell(k *block, written *sql.Expr, column int) (e *expr.Expr, err error) {
	if written.IsDefault() {
		e, err = t.defaultOf(column)
	} else {
		e, err = k.expr(written, place{name: "VALUES"})
	}
	settle := func() {
		if err == nil && e.Op != expr.OpConst {
			var v vec.Value
			v, err = t.catalog.Eval(e)
			e = expr.Const(v)
		}
	}
	if err != nil || !isConstant(e) {
		return e, err
	}
	if settle(); err == nil {
		e, err = t.fit(e, nil, column, written.Offset)
	}
	settle()
	return e, err
}
