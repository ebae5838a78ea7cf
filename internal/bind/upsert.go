package bind

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
)

// Keyed is the rows of an upsert, as a source for the rest of its plan. Its columns are
// the new row, the id of the row that has its key or else NULL, and that row.
type Keyed struct {
	Guarded // starts with the table's columns
	Table   *store.Table
	Indexes []int
	// Open gives the columns asked for. The caller sets it before running the plan.
	Open func(columns []int) (flow.Stream, error)

	single bool
}

// Schema lists the columns.
func (k *Keyed) Schema() []types.Field {
	return slices.Concat(k.Table.Fields, []types.Field{{Name: "row id", Type: bigint}}, k.Table.Fields)
}

// Scan reads the rows, once.
func (k *Keyed) Scan(_ *flow.Env, req format.Request) (flow.Stream, error) {
	return k.Open(req.Columns)
}

// Close does nothing.
func (*Keyed) Close() {}

// Rows estimates the number of rows.
func (k *Keyed) Rows() int64 {
	if k.single {
		return 1
	}
	return flow.Unknown
}

// upsert looks each row up by its key, which costs the same however large the table is.
func (t *target) upsert(c *sql.Insert, values []*expr.Expr) (Statement, error) {
	conflict, offset := c.Conflict, c.Conflict.Offset
	indexes, err := t.conflictKeys(conflict)
	if err != nil {
		return nil, err
	}
	if values, err = t.fitAll(values, nil, t.name.Offset); err != nil {
		return nil, err
	}
	t.giveFirst(t.columns(values))
	keyed := &Keyed{Guarded: t.guarded(), Table: t.table, Indexes: indexes, single: logical.AtMostOneRow(t.node)}
	r, err := t.scan(sql.Ident{Text: "new rows", Offset: offset}, keyed)
	if err != nil {
		return nil, err
	}
	n := len(values)
	t.node, t.output, t.Guarded, t.id = r.node, nil, Guarded{}, r.fields[n].id
	excluded := slices.Clone(t.old.fields)
	t.old.fields = slices.Clone(t.old.fields)
	for i := range excluded {
		excluded[i].table, excluded[i].role, excluded[i].id = "excluded", qualified, r.fields[i].id
		values[i], t.old.fields[i].id = t.Col(r.fields[i].id), r.fields[n+1+i].id
	}
	fresh, err := t.call("is null", offset, t.Col(t.id))
	if err != nil {
		return nil, err
	}
	branches := []branch{{when: fresh, action: sql.DoInsert, values: values}}
	update := branch{action: sql.DoUpdate}
	switch {
	case conflict.Set != nil:
		k := t.newBlock(slices.Concat(t.old.fields, excluded))
		if update.values, err = t.assigned(k, conflict.Set); err == nil && conflict.Where != nil {
			update.when, err = k.condition(conflict.Where, place{name: "WHERE"})
		}
	case conflict.Replace:
		update.values, err = t.replaced(c, values, t.spec.Indexes[indexes[0]].Columns)
	default:
		t.node, t.id, branches[0].when = logical.NewFilter(t.node, fresh), logical.None, nil
	}
	if update.values != nil {
		branches = append(branches, update)
	}
	for i := 0; i < len(indexes) && err == nil && conflict.Set == nil && !keyed.single; i++ {
		err = t.onePerKey(seq.Map(t.spec.Indexes[indexes[i]].Columns, func(column int) int { return excluded[column].id }), conflict.Replace)
	}
	if err != nil {
		return nil, err
	}
	w, err := t.write(branches, c.Returning)
	if err != nil {
		return nil, err
	}
	w.Keyed = keyed
	w.Repeated = fault.New(fault.Constraint, "ON CONFLICT DO UPDATE would update a row of %q twice; give it one row for each key, as GROUP BY does", t.spec.Name).At(offset)
	return w, nil
}

// conflictKeys returns the indexes on which rows may conflict.
func (t *target) conflictKeys(c *sql.OnConflict) (indexes []int, err error) {
	columns, err := positions(t.old, c.Key)
	if err != nil {
		return nil, err
	}
	slices.Sort(columns)
	for i, x := range t.spec.Indexes {
		if x.Unique() && (columns == nil || slices.Equal(columns, slices.Sorted(slices.Values(x.Columns)))) &&
			(c.Constraint.Text == "" || strings.EqualFold(c.Constraint.Text, x.Name)) {
			indexes = append(indexes, i)
		}
	}
	switch named := columns != nil || c.Constraint.Text != ""; {
	case indexes == nil && named:
		return nil, fault.New(fault.Name, "%q has no such PRIMARY KEY, UNIQUE constraint or unique index", t.spec.Name).At(c.Offset)
	case indexes == nil:
		return nil, fault.New(fault.Name, "%q has no key on which rows could conflict; give it a PRIMARY KEY or a UNIQUE constraint", t.spec.Name).At(c.Offset)
	case named:
		return indexes[:1], nil
	case len(indexes) > 1 && (c.Replace || c.Set != nil):
		return nil, fault.New(fault.Name, "%q has several keys; name one, as in ON CONFLICT (column) DO UPDATE", t.spec.Name).At(c.Offset)
	}
	return indexes, nil
}

// replaced returns the values that INSERT OR REPLACE sets: all that it was given but the key.
func (t *target) replaced(c *sql.Insert, values []*expr.Expr, key []int) ([]*expr.Expr, error) {
	given, err := positions(t.old, c.Columns)
	set, some := make([]*expr.Expr, len(values)), false
	for column, e := range values {
		if !slices.Contains(key, column) && (given == nil || slices.Contains(given, column)) {
			set[column], some = e, true
		}
	}
	if !some {
		set[key[0]] = values[key[0]] // so that the row counts, and is returned
	}
	return set, err
}

// onePerKey keeps the first or the last of the rows that share a key without NULLs.
func (t *target) onePerKey(key []int, last bool) error {
	var order []logical.SortKey
	if last {
		position := t.New("position", bigint)
		t.node, order = &logical.Number{Input: t.node, Column: position}, []logical.SortKey{{Column: position, Desc: true}}
	}
	number := t.New("row_number()", bigint)
	t.node = logical.NewRowNumber(t.node, number, key, order)
	keep, err := t.call("=", 0, t.Col(number), logical.Integer(1))
	for i := 0; i < len(key) && err == nil; i++ {
		var null *expr.Expr
		if null, err = t.call("is null", 0, t.Col(key[i])); err == nil {
			keep, err = t.call("or", 0, keep, null)
		}
	}
	if err == nil {
		t.node = logical.NewFilter(t.node, keep)
	}
	return err
}
