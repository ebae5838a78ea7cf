package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/vec"
)

// Views, defaults and checks are kept as text, and bound again at each use, by any session.
// This file keeps what one session has named from changing what they mean to all.

// builtinsFirst is names among which no macro hides a built-in function.
type builtinsFirst struct{ Catalog }

func (c builtinsFirst) Definition(kind store.ObjectKind, name string) (string, error) {
	text, err := c.Catalog.Definition(kind, name)
	if text != "" && kind == store.MacroObject && slices.Contains(function.Builtins().Names(), fold(name)) {
		return "", nil
	}
	return text, err
}

// Sealed returns names that refuse whatever could be given another meaning later. Errors are about what.
func Sealed(names Catalog, what string) Catalog { return sealed{builtinsFirst{names}, what} }

type sealed struct {
	Catalog
	what string
}

func (c sealed) refuse(thing string) error {
	return fault.New(fault.Unsupported, "%s cannot use a %s, which could change", c.what, thing)
}

func (c sealed) Definition(kind store.ObjectKind, name string) (string, error) {
	text, err := c.Catalog.Definition(kind, name)
	if text != "" {
		err = c.refuse(kind.String())
	}
	return "", err
}

func (c sealed) Variable(string) (vec.Value, error) { return vec.Value{}, c.refuse("variable") }
func (c sealed) Setting(string) (vec.Value, error)  { return vec.Value{}, c.refuse("setting") }

// among has the binder see other names and functions until the returned function is called.
func (b *binder) among(names Catalog, functions *function.Registry) (restore func()) {
	b.catalog, b.functions, names, functions = names, functions, b.catalog, b.functions
	return func() { b.catalog, b.functions = names, functions }
}

// watched is names that note one in use that will not last, being TEMP.
type watched struct {
	Catalog
	temp string
}

// note passes over what is in memory only because the whole database is.
func (c *watched) note(name string, temp bool, owner *store.User) {
	if owner != nil || temp && c.Stored().HasFolder() {
		c.temp = name
	}
}

func (c *watched) noteObject(kind store.ObjectKind, name string) {
	if c.Stored() != nil {
		o, _ := c.Stored().Object(kind, name)
		c.note(o.Name, o.Temp, o.Owner)
	}
}

func (c *watched) Table(name string) (format.Source, error) {
	source, err := c.Catalog.Table(name)
	if t, ok := source.(*store.Table); ok {
		c.note(t.Name, t.Temp, t.Owner)
	}
	return source, err
}

func (c *watched) View(name string) (store.View, bool) {
	c.noteObject(store.ViewObject, name)
	return c.Catalog.View(name)
}

func (c *watched) Definition(kind store.ObjectKind, name string) (string, error) {
	c.noteObject(kind, name)
	return c.Catalog.Definition(kind, name)
}

func (c *watched) Sequence(name string, changes bool) (Counter, error) {
	c.noteObject(store.SequenceObject, name)
	return c.Catalog.Sequence(name, changes)
}

// kept binds a default or a check, which sees only some fields.
func (t *target) kept(source string, fields []field, clause string) (*expr.Expr, error) {
	e, err := sql.ParseExpr(source, t.name.Offset)
	if err != nil {
		return nil, err
	}
	if clause == "CHECK" {
		defer t.among(Sealed(t.catalog, "a CHECK"), t.functions.InUTC().BuiltinsFirst())()
	} else {
		defer t.among(builtinsFirst{t.catalog}, t.functions.BuiltinsFirst())()
	}
	before := len(t.Subqueries)
	bound, err := t.newBlock(fields).expr(e, place{name: clause})
	if err == nil && len(t.Subqueries) > before {
		return nil, fault.New(fault.Unsupported, "a subquery in a %s is not supported", clause).At(t.name.Offset)
	}
	return bound, err
}
