package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
)

func (b *binder) merge(c *sql.Merge) (Statement, error) {
	t, err := b.target(c.Target)
	if err != nil {
		return nil, err
	}
	source, err := b.table(c.Source)
	if err != nil {
		return nil, err
	}
	has := func(m sql.Match) bool {
		return slices.ContainsFunc(c.Whens, func(w sql.When) bool { return w.Match == m })
	}
	present := b.New("source row", bigint)
	join := &logical.Join{Left: &logical.Number{Input: source.node, Column: present}, Right: t.scanned()}
	switch {
	case has(sql.OnlyInSource) && has(sql.OnlyInTarget):
		join.Kind = logical.Full
	case has(sql.OnlyInSource):
		join.Kind = logical.Left
	case has(sql.OnlyInTarget):
		join.Kind = logical.Right
	}
	both, cond, err := t.mergeCondition(c, source)
	if err != nil {
		return nil, err
	}
	t.node, join.Conds = join, cond.Conjuncts()
	// Each clause sees the columns of the rows that it has.
	blocks := [...]*block{sql.Matched: b.newBlock(both), sql.OnlyInSource: b.newBlock(source.fields), sql.OnlyInTarget: b.newBlock(t.old.fields)}
	branches, err := seq.MapErr(c.Whens, func(w sql.When) (branch, error) { return t.when(blocks[w.Match], w, source, present) })
	if err != nil {
		return nil, err
	}
	w, err := t.write(branches, c.Returning)
	if err != nil {
		return nil, err
	}
	w.Repeated = fault.New(fault.Constraint, "MERGE would change a row of %q twice, since several rows of the source match it", t.spec.Name).At(c.Table.Offset)
	return w, nil
}

// mergeCondition also returns the fields of a matched row.
func (t *target) mergeCondition(c *sql.Merge, source relation) ([]field, *expr.Expr, error) {
	both := slices.Concat(t.old.fields, source.fields)
	if c.On != nil {
		cond, err := t.newBlock(both).condition(c.On, place{name: "ON"})
		return both, cond, err
	}
	ours, err := positions(t.old, c.Using)
	if err != nil {
		return nil, nil, err
	}
	theirs, err := positions(source, c.Using)
	if err != nil {
		return nil, nil, err
	}
	conds := make([]*expr.Expr, len(ours))
	for i := range conds {
		other := &both[len(t.old.fields)+theirs[i]]
		if conds[i], err = t.call("=", c.Using[i].Offset, t.Col(both[ours[i]].id), t.use(other.id)); err != nil {
			return nil, nil, err
		}
		other.role = qualified
	}
	return both, expr.And(conds...), nil
}

func (t *target) when(k *block, w sql.When, source relation, present int) (br branch, err error) {
	var conds []*expr.Expr
	for i, id := range []int{t.id, present} {
		test := "is not null"
		if w.Match == [...]sql.Match{sql.OnlyInSource, sql.OnlyInTarget}[i] {
			test = "is null"
		}
		cond, err := t.call(test, w.Offset, t.Col(id))
		if err != nil {
			return br, err
		}
		conds = append(conds, cond)
	}
	if w.And != nil {
		cond, err := k.condition(w.And, place{name: "WHEN"})
		if err != nil {
			return br, err
		}
		conds = append(conds, cond)
	}
	br = branch{when: expr.And(conds...), action: w.Action}
	switch n := len(t.spec.Fields); {
	case w.Action < sql.DoUpdate:
		return br, nil
	case w.All:
		br.values, err = t.fromSource(w, source)
	case len(w.Set) == 0 || w.Set[0].Column.Text != "":
		br.values, err = t.assigned(k, w.Set)
	case len(w.Set) != n:
		err = fault.New(fault.Type, "INSERT into %q needs %d columns, but is given %d", t.spec.Name, n, len(w.Set)).At(w.Offset)
	default:
		br.values, err = t.valuesAt(k, seq.Ints(n), w.Set)
	}
	if err == nil && w.Action == sql.DoInsert {
		br.values, err = t.withDefaults(br.values)
	}
	return br, err
}

// fromSource returns the source's columns as values for the table's.
func (t *target) fromSource(w sql.When, source relation) (values []*expr.Expr, err error) {
	given := seq.Keep(source.fields, field.inStar)
	values = make([]*expr.Expr, len(t.spec.Fields))
	columns := seq.Ints(len(values))
	if w.ByName {
		if columns, err = positions(t.old, seq.Map(given, func(f field) sql.Ident { return sql.Ident{Text: f.name, Offset: w.Offset} })); err != nil {
			return nil, err
		}
	} else if len(given) != len(values) {
		return nil, fault.New(fault.Type, "%q has %d columns, but the source has %d; list them, or write BY NAME", t.spec.Name, len(values), len(given)).At(w.Offset)
	}
	for i, column := range columns {
		values[column] = t.use(given[i].id)
	}
	return values, nil
}
