package bind

import (
	"fmt"
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Write is any statement that changes rows. One plan gives, for each row, what is to
// be done and all that this takes.
type Write struct {
	Name  sql.Ident
	Table *store.Table // nil if the name is that of other data
	Guarded
	Edits
	// Keyed, unless it is nil, is a source of the plan that must be opened first.
	Keyed *Keyed
	// Returning is the plan's columns that the statement gives as its result.
	Returning []int
	Fields    []types.Field
}

// Edits says which columns of some rows hold the changes to a table.
type Edits struct {
	Does     [sql.DoInsert + 1]bool
	Action   int   // holds each row's sql.Action, if there can be several
	ID       int   // of the row to delete or update
	Values   []int // for each of the table's columns, where it is needed
	Updated  []int // the table's columns that an update sets
	Repeated error // of updating a row twice; nil if the first update counts
}

// Guarded is a plan of which some columns are NULL unless they have a message for the user.
type Guarded struct {
	Plan    *logical.Plan
	Guards  []Guard
	Notices []string // known without running it
}

// Guard is one such column. Its message is that of a broken constraint, unless it says otherwise.
type Guard struct {
	Column int
	Notice bool
	Widen  *Widen
}

// Widen is the error of a statement that must be run again once a column's type is wider.
type Widen struct{ Alter *sql.Alter }

func (*Widen) Error() string { return "a column must be widened" }

// Truncate removes every row.
type Truncate struct{ Table sql.Ident }

func (*Write) statement()    {}
func (*Truncate) statement() {}

// target is the table that a statement changes, and the plan in the making.
type target struct {
	*binder
	name  sql.Ident
	table *store.Table
	spec  *store.Spec
	old   relation // a scan of it
	id    int      // the column of row ids

	node   logical.Node
	output []int
	Guarded
}

// target resolves the table, and declares the statement's WITH queries.
func (b *binder) target(t sql.Target) (*target, error) {
	if t.With != nil {
		if err := b.declare(t.With); err != nil {
			return nil, err
		}
	}
	name := t.Table
	source, err := b.catalog.Table(name.Text)
	if err != nil {
		return nil, fault.Locate(err, name.Offset)
	}
	if _, isView := b.catalog.View(name.Text); source == nil && isView {
		return nil, fault.New(fault.Name, "%q is a view, which cannot be changed", name.Text).At(name.Offset)
	}
	if source == nil {
		return nil, b.unknownTable(name)
	}
	spec := &store.Spec{Name: name.Text, Fields: source.Schema()}
	table, ok := source.(*store.Table)
	if ok {
		spec = &table.Spec
	}
	old, err := b.scan(name, source)
	if err == nil {
		old, err = old.as(b.withoutSchema(name.Text), sql.Alias{Name: t.Alias})
	}
	return &target{binder: b, name: name, table: table, spec: spec, old: old, id: logical.None}, err
}

// scanned returns the scan of the table, with the ids of its rows.
func (t *target) scanned() logical.Node {
	t.id = t.New("row id", bigint)
	t.old.node.(*logical.Scan).RowID = t.id
	return t.old.node
}

// column returns the identity of a column that holds e.
func (t *target) column(e *expr.Expr) int {
	node, ids := t.compute(t.node, []*expr.Expr{e})
	t.node = node
	return ids[0]
}

// columns is column for each expression that is not nil, in one step.
func (t *target) columns(exprs []*expr.Expr) []int {
	x := t.extend()
	ids := seq.Map(exprs, func(e *expr.Expr) int {
		if e == nil {
			return logical.None
		}
		return x.Column(e)
	})
	t.node = x.Over(t.node)
	return ids
}

// give adds a column to the plan's result, and returns its place there.
func (t *target) give(id int) int {
	if id == logical.None {
		return logical.None
	}
	t.output = append(t.output, id)
	return len(t.output) - 1
}

func (t *target) guard(g Guard, when, message *expr.Expr) error {
	e, err := expr.Call("case", t.name.Offset, when, message, expr.Const(vec.NullOf(varchar)))
	if err == nil {
		g.Column = t.give(t.column(e))
		t.Guards = append(t.Guards, g)
	}
	return err
}

func (t *target) guarded() Guarded {
	t.Plan = t.plan(t.node, t.output)
	return t.Guarded
}

func text(format string, args ...any) *expr.Expr {
	return expr.Const(vec.TextOf(fmt.Sprintf(format, args...)))
}

// defaultOf returns the value of a column that is given none.
func (t *target) defaultOf(column int) (*expr.Expr, error) {
	source := t.spec.Rule(column).Default
	if source == "" {
		return expr.Const(vec.NullOf(t.spec.Fields[column].Type)), nil
	}
	if t.table != nil && column < len(t.table.Fields) && t.table.Rule(column).Default == source { // and so is no text of this statement's
		defer t.catalog.Enter(t.table.Owner)()
	}
	return t.kept(source, nil, "DEFAULT")
}

// branch is what is done with the rows that pass its condition and none before it.
type branch struct {
	when   *expr.Expr // nil for every row
	action sql.Action
	values []*expr.Expr // by column; nil where an update leaves it, and for a delete
}

// write finishes a statement whose rows are those of t.node.
func (t *target) write(branches []branch, returning []sql.Item) (*Write, error) {
	w, offset := &Write{Name: t.name, Table: t.table}, t.name.Offset
	chosen, action, err := t.choose(branches)
	if err != nil {
		return nil, err
	}
	// Each column is a CASE over the branches that set it.
	cases := make([][]*expr.Expr, len(t.spec.Fields))
	for i, br := range branches {
		w.Does[br.action] = br.action != sql.DoNothing
		fitted, err := t.fitAll(br.values, chosen[i], offset)
		if err != nil {
			return nil, err
		}
		for column, e := range fitted {
			if e == nil {
				continue
			}
			if cases[column] = append(cases[column], chosen[i], e); br.action == sql.DoUpdate && !slices.Contains(w.Updated, column) {
				w.Updated = append(w.Updated, column)
			}
		}
	}
	row := make([]*expr.Expr, len(cases))
	for column, args := range cases {
		switch {
		case args == nil:
			row[column] = t.Col(t.old.fields[column].id)
		case args[0] == nil:
			row[column] = args[1]
		default:
			if row[column], err = expr.Call("case", offset, append(args, t.Col(t.old.fields[column].id))...); err != nil {
				return nil, err
			}
		}
	}
	fields := slices.Clone(t.old.fields)
	w.Values = make([]int, len(fields))
	for column, id := range t.columns(row) {
		if fields[column].id, w.Values[column] = id, logical.None; w.Does[sql.DoInsert] || slices.Contains(w.Updated, column) {
			w.Values[column] = t.give(id)
		}
	}
	w.Action, w.ID = t.give(action), t.give(t.id)
	if err := t.checks(t.spec.Checks, fields, func(column int) bool { return w.Values[column] != logical.None }); err != nil {
		return nil, err
	}
	if err := t.returning(w, fields, returning); err != nil {
		return nil, err
	}
	w.Guarded = t.guarded()
	return w, nil
}

// choose drops the rows with which nothing is done. It returns the condition on which
// each branch is taken, and a column of actions, unless one branch takes every row.
func (t *target) choose(branches []branch) (chosen []*expr.Expr, action int, err error) {
	chosen, offset := make([]*expr.Expr, len(branches)), t.name.Offset
	if len(branches) == 1 && branches[0].when == nil {
		return chosen, logical.None, nil
	}
	var numbers, actions []*expr.Expr
	for i, br := range branches {
		numbers = append(numbers, expr.And(seq.Keep([]*expr.Expr{br.when}, func(e *expr.Expr) bool { return e != nil })...), logical.Integer(i))
	}
	number, err := expr.Call("case", offset, append(numbers, logical.Integer(logical.None))...)
	if err != nil {
		return nil, 0, err
	}
	number = t.Col(t.column(number))
	for i, br := range branches {
		if chosen[i], err = expr.Call("=", offset, number, logical.Integer(i)); err != nil {
			return nil, 0, err
		}
		actions = append(actions, chosen[i], logical.Integer(int(br.action)))
	}
	nothing := logical.Integer(int(sql.DoNothing))
	does, err := expr.Call("case", offset, append(actions, nothing)...)
	if err != nil {
		return nil, 0, err
	}
	action = t.column(does)
	acts, err := expr.Call("<>", offset, t.Col(action), nothing)
	if err == nil {
		t.node = logical.NewFilter(t.node, acts)
	}
	return chosen, action, err
}

// checks guards rows, whose columns are some fields, by each check that reads a changed column.
func (t *target) checks(list []store.Constraint, fields []field, changed func(column int) bool) error {
	offset := t.name.Offset
	for _, c := range list {
		cond, columns, err := t.check(c.SQL, fields)
		if err != nil {
			return err
		}
		if len(columns) > 0 && !slices.ContainsFunc(columns, changed) || len(columns) == 0 && !changed(0) {
			continue
		}
		parts := []*expr.Expr{text("the CHECK constraint %q of %q, (%s), fails", c.Name, t.spec.Name, c.SQL)}
		for i, column := range columns {
			shown, err := t.cast(fields[column].id, varchar, offset)
			if err == nil {
				shown, err = expr.Call("coalesce", offset, shown, text("NULL"))
			}
			if err != nil {
				return err
			}
			parts = append(parts, text("%s %s = ", [...]string{" for", ","}[min(i, 1)], fields[column].name), shown)
		}
		message, err := t.call("concat", offset, parts...)
		if err != nil {
			return err
		}
		if cond, err = expr.Call("not", offset, cond); err != nil {
			return err
		}
		if err := t.guard(Guard{}, cond, message); err != nil {
			return err
		}
	}
	return nil
}

// check binds a constraint over a row, and lists the columns that it reads.
func (t *target) check(source string, fields []field) (cond *expr.Expr, columns []int, err error) {
	// Two fields may hold one column, so it is bound to columns of its own first.
	own := seq.Map(fields, func(f field) field { return field{name: f.name, id: t.New(f.name, t.Type(f.id))} })
	if cond, err = t.kept(source, own, "CHECK"); err == nil {
		cond, err = expr.Condition(cond)
	}
	if err != nil {
		return nil, nil, fault.Locate(err, t.name.Offset)
	}
	cond = logical.Renumber(cond, func(id int) int {
		columns = append(columns, id-own[0].id)
		return fields[id-own[0].id].id
	})
	slices.Sort(columns)
	return cond, slices.Compact(columns), nil
}

func (t *target) returning(w *Write, fields []field, items []sql.Item) error {
	if items == nil {
		return nil
	}
	k := t.newBlock(fields)
	if err := k.listItems(items, t.name.Offset); err != nil {
		return err
	}
	exprs, err := seq.MapErr(k.items, func(it item) (*expr.Expr, error) { return k.item(it, place{name: "RETURNING"}) })
	if err != nil {
		return err
	}
	for i, id := range t.columns(exprs) {
		w.Returning, w.Fields = append(w.Returning, t.give(id)), append(w.Fields, types.Field{Name: k.items[i].name, Type: t.Type(id)})
	}
	return nil
}

// assigned returns, by column, the values that a block gives some assignments.
func (t *target) assigned(k *block, set []sql.Assignment) ([]*expr.Expr, error) {
	columns, err := positions(t.old, seq.Map(set, func(a sql.Assignment) sql.Ident { return a.Column }))
	if err != nil {
		return nil, err
	}
	return t.valuesAt(k, columns, set)
}

func (t *target) valuesAt(k *block, columns []int, set []sql.Assignment) (values []*expr.Expr, err error) {
	values = make([]*expr.Expr, len(t.spec.Fields))
	for i, column := range columns {
		if set[i].Value.IsDefault() {
			values[column], err = t.defaultOf(column)
		} else {
			values[column], err = k.expr(set[i].Value, place{name: "SET"})
		}
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// withDefaults gives its default to each column that has no value.
func (t *target) withDefaults(values []*expr.Expr) (_ []*expr.Expr, err error) {
	for column := range values {
		if values[column] == nil && err == nil {
			values[column], err = t.defaultOf(column)
		}
	}
	return values, err
}

// giveFirst puts some columns before the guards in the plan's result.
func (t *target) giveFirst(ids []int) {
	t.output = append(ids, t.output...)
	for i := range t.Guards {
		t.Guards[i].Column += len(ids)
	}
}
