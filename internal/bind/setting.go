package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Setting is SET or RESET.
type Setting struct {
	Name  sql.Ident // in lower case
	Value vec.Value
	Reset bool
}

func (*Setting) statement() {}

func (b *binder) setting(c *sql.Setting) (_ Statement, err error) {
	s := &Setting{Name: c.Name, Reset: c.Value == nil}
	if c.Value != nil {
		s.Value, err = b.constant(b.wordAsText(c.Value), "a setting")
	}
	return s, err
}

// currentSetting binds current_setting(name).
func (k *block) currentSetting(e *sql.Expr, p place) (*expr.Expr, error) {
	if len(e.Args) != 1 {
		return nil, fault.New(fault.Type, "current_setting takes the name of a setting").At(e.Offset)
	}
	name, err := k.constantIn(e.Args[0], p, "the name of a setting")
	if err != nil {
		return nil, err
	}
	v, err := k.catalog.Setting(fold(name.String()))
	return expr.Const(v), fault.Locate(err, e.Offset)
}

// shownSetting reports false unless SHOW names a setting, and no table.
func (b *binder) shownSetting(name string) (relation, bool) {
	v, err := b.catalog.Setting(fold(name))
	if err != nil || b.exists(name) {
		return relation{}, false
	}
	return b.constants(textFields(fold(name)), [][]vec.Value{{vec.TextOf(v.String())}}), true
}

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
