package bind

import (
	"path"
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

// copied returns the query of COPY FROM. A CSV file is read by position, with the
// table's types where those cannot round its values. Other files must have the
// columns in order, but for JSON, whose keys name them.
func (t *target) copied(c *sql.Copy, targets []int) (*sql.Query, error) {
	offset := c.Path.Offset
	word := func(s string) *sql.Expr { return &sql.Expr{Kind: sql.String, Text: s, Offset: offset} }
	kind, args := "csv", []*sql.Expr{word(c.Path.Text)}
	for name := fold(c.Path.Text); path.Ext(name) != ""; name = strings.TrimSuffix(name, path.Ext(name)) {
		if known, ok := copyFormats[path.Ext(name)[1:]]; ok {
			kind = known
			break
		}
	}
	typed := slices.ContainsFunc(targets, func(column int) bool { // whose scale must be the file's own
		return t.spec.Rule(column).Widens && t.spec.Fields[column].Type.Kind == types.Decimal
	})
	for _, o := range c.Options {
		switch named := *o; o.Text {
		case "format":
			v, err := t.constantAs(t.wordAsText(o.Args[0]), varchar, "FORMAT")
			if err != nil {
				return nil, err
			}
			if kind = copyFormats[fold(v.Text)]; kind == "" {
				return nil, fault.New(fault.Unsupported, "COPY FROM cannot read the format %q", v.Text).At(o.Offset)
			}
		case "null":
			named.Text = "nullstr"
			args = append(args, &named)
		default:
			args, typed = append(args, o), typed || slices.Contains([]string{"types", "columns", "column_types", "dtypes"}, o.Text)
		}
	}
	fields := seq.Pick(t.spec.Fields, targets)
	s := &sql.Select{Items: []sql.Item{{Expr: sql.NewStar(offset)}}}
	switch {
	case kind == "csv" && !typed:
		list := &sql.Expr{Kind: sql.List, Offset: offset, Args: seq.Map(fields, func(f types.Field) *sql.Expr { return word(unrounded(f.Type).String()) })}
		args = append(args, &sql.Expr{Kind: sql.Named, Text: "types", Offset: offset, Args: []*sql.Expr{list}})
	case (kind == "parquet" || kind == "arrow") && slices.ContainsFunc(fields, func(f types.Field) bool { return f.Type.Kind == types.Struct }):
		args = append(args, &sql.Expr{Kind: sql.Named, Text: "flatten", Offset: offset, Args: []*sql.Expr{{Kind: sql.Bool, Text: "false", Offset: offset}}})
	case kind == "json":
		s.Items = seq.Map(fields, func(f types.Field) sql.Item {
			return sql.Item{Expr: &sql.Expr{Kind: sql.Column, Path: []string{f.Name}, Offset: offset}}
		})
	}
	s.From = &sql.TableCall{Name: sql.Ident{Text: "read_" + kind, Offset: offset}, Args: args}
	return &sql.Query{Offset: offset, Body: s}, nil
}

var copyFormats = map[string]string{
	"csv": "csv", "tsv": "csv", "parquet": "parquet", "json": "json", "jsonl": "json", "ndjson": "json",
	"arrow": "arrow", "arrows": "arrow", "feather": "arrow", "xlsx": "xlsx",
}

// unrounded is the type in which to read text for a column, so that digits past its scale can be seen.
func unrounded(t types.Type) types.Type {
	const more = 6
	switch {
	case t.Kind == types.Decimal && t.Precision < maxDigits:
		extra := min(more, maxDigits-int(t.Precision))
		return types.DecimalOf(int(t.Precision)+extra, int(t.Scale)+extra)
	case t.Kind == types.Null || t.IsNested() || t.IsEnum():
		return varchar
	}
	return t
}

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
