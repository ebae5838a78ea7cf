package bind

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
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

// variable binds getvariable(name), which is NULL if that is not set.
func (k *block) variable(e *sql.Expr, p place) (*expr.Expr, error) {
	if len(e.Args) != 1 {
		return nil, fault.New(fault.Type, "getvariable takes the name of a variable").At(e.Offset)
	}
	name, err := k.constantIn(e.Args[0], p, "the name of a variable")
	if err != nil {
		return nil, err
	}
	v, err := k.catalog.Variable(name.String())
	return expr.Const(v), fault.Locate(err, e.Offset)
}

// Values is what SET VARIABLE or EXECUTE gives, in order.
type Values struct{ List []vec.Value }

func (*Values) statement() {}

func (b *binder) valuesOf(what string, list ...*sql.Expr) (Statement, error) {
	values, err := seq.MapErr(list, func(e *sql.Expr) (vec.Value, error) {
		if e.Kind == sql.Named {
			e = e.Args[0]
		}
		return b.constant(e, what)
	})
	return &Values{values}, err
}
