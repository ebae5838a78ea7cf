package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/sql"
)

// matching starts the plan with the table's rows that pass a condition, joined with
// other tables if there are any. It returns a block that sees them all.
func (t *target) matching(others sql.Table, kind logical.JoinKind, where *sql.Expr) (*block, error) {
	var other relation
	var conds []*expr.Expr
	t.node = t.scanned()
	if others != nil {
		var err error
		if other, err = t.binder.table(others); err != nil {
			return nil, err
		}
	}
	k := t.newBlock(slices.Concat(t.old.fields, other.fields))
	if where != nil {
		cond, err := k.condition(where, place{name: "WHERE"})
		if err != nil {
			return nil, err
		}
		conds = cond.Conjuncts()
	}
	switch {
	case others == nil:
		t.node = logical.NewFilter(t.node, conds...)
	case kind == logical.Inner:
		t.node = logical.NewFilter(&logical.Join{Left: t.node, Right: other.node}, conds...)
	default:
		t.node = &logical.Join{Kind: kind, Left: t.node, Right: other.node, Conds: conds}
	}
	return k, nil
}

func (b *binder) delete(c *sql.Delete) (Statement, error) {
	t, err := b.target(c.Target)
	if err != nil {
		return nil, err
	}
	if c.Using == nil && c.Where == nil && c.Returning == nil {
		return &Truncate{c.Table}, nil
	}
	if _, err := t.matching(c.Using, logical.Semi, c.Where); err != nil {
		return nil, err
	}
	return t.write([]branch{{action: sql.DoDelete}}, c.Returning)
}

// update gives a row that has several partners in FROM the values from the first.
func (b *binder) update(c *sql.Update) (Statement, error) {
	t, err := b.target(c.Target)
	if err != nil {
		return nil, err
	}
	k, err := t.matching(c.From, logical.Inner, c.Where)
	if err != nil {
		return nil, err
	}
	values, err := t.assigned(k, c.Set)
	// The store takes the first of a row's values, but the others must not be seen.
	if err == nil && c.From != nil && (c.Returning != nil || t.spec.Checks != nil) {
		err = t.onePerKey([]int{t.id}, false)
	}
	if err != nil {
		return nil, err
	}
	return t.write([]branch{{action: sql.DoUpdate, values: values}}, c.Returning)
}
