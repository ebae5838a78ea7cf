package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
)

// inZone returns e with any instants in it seen from z.
func inZone(e *expr.Expr, z types.Zone) *expr.Expr {
	if cast, err := expr.Cast(e, e.Type.SeenFrom(z), 0); err == nil {
		return cast
	}
	return e // it is at the limit of an expression's size
}

// seen is inZone for the session's.
func (b *binder) seen(e *expr.Expr) *expr.Expr { return inZone(e, b.functions.Zone()) }

// seenFrom is inZone for each column.
func (b *binder) seenFrom(r relation, z types.Zone) relation {
	node, ids := b.compute(r.node, seq.Map(r.ids(), func(id int) *expr.Expr { return inZone(b.Col(id), z) }))
	r = relation{node, slices.Clone(r.fields)}
	for i, id := range ids {
		r.fields[i].id = id
	}
	return r
}

// castToStored casts to a column's type. Between wall times and instants it goes by the session's zone.
func (b *binder) castToStored(e *expr.Expr, to types.Type, offset int) (*expr.Expr, error) {
	if e.Type == to {
		return e, nil
	}
	e, err := expr.Cast(b.seen(e), to.SeenFrom(b.functions.Zone()), offset)
	if err != nil {
		return nil, err
	}
	return expr.Cast(e, to, offset)
}
