package plan

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// subquery is the result of a query inside an expression. None is correlated,
// so each runs once, during binding, and is a constant to everything later.
type subquery struct {
	typ   types.Type
	value vec.Value
	set   *expr.Set
	wall  bool // the value is a local time
	// failure is an error in the data. It is kept for the first row that needs
	// the result, since a CASE or WHERE may exclude them all.
	failure error
}

func (k *block) subqueryRelation(e *sql.Expr) (relation, error) {
	k.outer = append(k.outer, k.scope)
	r, err := k.query(e.Query)
	k.outer = k.outer[:len(k.outer)-1]
	if err == nil && e.Kind != sql.Exists && len(r.fields) != 1 {
		err = fault.New(fault.Type, "this subquery must return one column, not %d", len(r.fields)).At(e.Query.Offset)
	}
	return r, err
}

// subqueryValue binds a scalar subquery or EXISTS.
func (k *block) subqueryValue(e *sql.Expr) (*expr.Expr, error) {
	s, done := k.subqueries[e]
	if !done {
		r, err := k.subqueryRelation(e)
		if err != nil {
			return nil, err
		}
		if e.Kind == sql.Exists {
			s = k.exists(r)
		} else {
			s = k.scalar(r, e.Offset)
		}
		k.subqueries[e] = s
	}
	if s.wall {
		k.wallTimes++
	}
	if s.failure != nil {
		return deferred(s.typ, s.failure)
	}
	return expr.Const(s.value), nil
}

func deferred(t types.Type, failure error) (*expr.Expr, error) {
	if !fault.Is(failure, fault.Value) {
		return nil, failure
	}
	return expr.Fail(t, failure), nil
}

func (b *binder) exists(r relation) subquery {
	rows, err := b.run(&Limit{Input: r.node, Count: 1}, nil)
	return subquery{typ: boolean, value: vec.BoolOf(len(rows) > 0), failure: err}
}

func (b *binder) scalar(r relation, offset int) subquery {
	t := b.use(r.fields[0].id).Type
	rows, err := b.run(&Limit{Input: r.node, Count: 2}, r.ids())
	s := subquery{typ: t, value: vec.NullOf(t), wall: b.columns[r.fields[0].id].wall, failure: err}
	switch {
	case err != nil:
	case len(rows) > 1:
		s.failure = fault.New(fault.Value, "this subquery is used as one value, but returns more than one row").At(offset)
	case len(rows) == 1:
		s.value = rows[0][0]
	}
	return s
}

func (k *block) inSubquery(e *sql.Expr, value *expr.Expr) (*expr.Expr, error) {
	s, done := k.subqueries[e]
	if !done {
		r, err := k.subqueryRelation(e)
		if err != nil {
			return nil, err
		}
		// An equality finds the type to compare in, or says why there is none.
		member := k.use(r.fields[0].id)
		if _, err := k.call("=", e.Offset, value, member); err != nil {
			return nil, err
		}
		both, err := expr.Unify(e.Offset, value, member)
		if err == nil {
			err = refuseList(member.Type, "IN", e.Offset)
		}
		if err != nil {
			return nil, err
		}
		node, ids := k.compute(r.node, both[1:])
		s = subquery{typ: both[1].Type, set: expr.NewSet(both[1].Type)}
		s.failure = k.catalog.Fill(s.set, k.finish(node, ids, false))
		k.subqueries[e] = s
	}
	if s.failure != nil {
		return deferred(boolean, s.failure)
	}
	value, err := expr.Cast(value, s.typ, e.Offset)
	if err != nil {
		return nil, err
	}
	return expr.InSet(value, s.set, e.Offset)
}
