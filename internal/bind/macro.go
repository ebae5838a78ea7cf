package bind

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
)

// A macro's argument is bound wherever the body uses it, with the names that were in
// sight at the call. So it can be an aggregate, or the argument of one.

// sight is what gives names their meaning, besides the columns of a block.
type sight struct {
	with       *cte
	outer      *enclosing
	parameters *parameter
	views      []string
}

func (b *binder) sight() sight { return sight{b.with, b.outer, b.parameters, slices.Clip(b.views)} }

func (b *binder) look(s sight) {
	b.with, b.outer, b.parameters, b.views = s.with, s.outer, s.parameters, s.views
}

// macroKey stands for a macro among the views being expanded.
func macroKey(name string) string { return fold(name) + "\x00" }

func isViewKey(key string) bool { return !strings.HasSuffix(key, macroKey("")) }

// macro returns the forms of a macro that give a table, or those that do not. Inside its
// own body, its name is that of the built-in function that it hides.
func (b *binder) macro(name sql.Ident, table bool) ([]sql.Macro, error) {
	text, err := b.catalog.Definition(store.MacroObject, name.Text)
	if text == "" || slices.Contains(b.views, macroKey(name.Text)) {
		return nil, fault.Locate(err, name.Offset)
	}
	b.spent += len(text) / 8
	forms, err := sql.ParseMacro(text, name.Offset)
	return seq.Keep(forms, func(m sql.Macro) bool { return (m.Query != nil) == table }), err
}

// arguments returns the syntax for each parameter, or nil if a call does not fit the form.
func arguments(m sql.Macro, written []*sql.Expr) []*sql.Expr {
	args := make([]*sql.Expr, len(m.Params))
	for i, a := range written {
		if a.Kind == sql.Named {
			i = slices.IndexFunc(m.Params, func(p sql.ColumnDef) bool { return fold(p.Name.Text) == fold(a.Text) })
			a = a.Args[0]
		}
		if i < 0 || i >= len(args) || args[i] != nil {
			return nil
		}
		args[i] = a
	}
	for i, p := range m.Params {
		if args[i] == nil && p.Default == nil {
			return nil
		} else if args[i] == nil {
			args[i] = p.Default.Expr
		}
		if p.Type != nil {
			args[i] = &sql.Expr{Kind: sql.Cast, Text: "CAST", Type: p.Type, Args: []*sql.Expr{args[i]}, Offset: args[i].Offset}
		}
	}
	return args
}

// expand binds the body of the first form that a call fits, by calling body.
func (k *block) expand(name sql.Ident, forms []sql.Macro, written []*sql.Expr, p place, body func(sql.Macro) error) error {
	at := slices.IndexFunc(forms, func(m sql.Macro) bool { return arguments(m, written) != nil })
	if at < 0 {
		return fault.New(fault.Type, "the macro %s takes %s", name.Text, strings.Join(seq.Map(forms, func(m sql.Macro) string {
			return "(" + seq.Join(m.Params, func(p sql.ColumnDef) string { return p.Name.Text }) + ")"
		}), " or ")).At(name.Offset)
	}
	m, call := forms[at], k.sight()
	inside := sight{views: append(call.views, macroKey(name.Text))}
	if m.Query == nil {
		inside.outer = call.outer
	}
	for i, arg := range arguments(m, written) {
		inside.parameters = &parameter{name: fold(m.Params[i].Name.Text), outer: inside.parameters, bind: func(user *block, _ *sql.Expr, use place) (*expr.Expr, error) {
			defer k.look(k.sight())
			if k.look(call); user != k {
				use = p
			}
			return k.expr(arg, use)
		}}
	}
	defer k.look(call)
	defer k.repeat()()
	k.look(inside)
	err := body(m)
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Offset == name.Offset && e.File == "" && e.Kind != fault.Limit {
		within := *e
		within.Msg = "in the macro " + strconv.Quote(name.Text) + ": " + e.Msg
		return &within
	}
	return err
}

// macroCall binds a call of a macro, and returns nil if there is none of the name.
func (k *block) macroCall(e *sql.Expr, p place) (value *expr.Expr, err error) {
	name := sql.Ident{Text: e.Text, Offset: e.Offset}
	forms, err := k.macro(name, false)
	if forms == nil {
		return nil, err
	}
	if !reflect.DeepEqual(e.Call, new(sql.Call)) {
		return nil, fault.New(fault.Unsupported, "a macro takes no DISTINCT, FILTER, ORDER BY or OVER; put that in its body").At(e.Offset)
	}
	err = k.expand(name, forms, e.Args, p, func(m sql.Macro) (err error) {
		value, err = k.expr(m.Expr, p)
		return err
	})
	return value, err
}

func (b *binder) macroTable(t *sql.TableCall, forms []sql.Macro) (r relation, err error) {
	b.spent += queryCost
	err = b.newBlock(nil).expand(t.Name, forms, t.Args, place{name: "the argument of a table macro"}, func(m sql.Macro) (err error) {
		r, err = b.derived(m.Query, sql.Alias{})
		return err
	})
	if err != nil {
		return r, err
	}
	return b.numbered(r, t).as(t.Name.Text, t.Alias)
}

// createMacro checks the names in a macro. Its types are not known before a call.
func (b *binder) createMacro(c *sql.CreateMacro) (Statement, error) {
	for i, m := range c.Forms {
		if err := refuseRepeats(seq.Map(m.Params, func(p sql.ColumnDef) sql.Ident { return p.Name })); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(c.Forms[:i], func(o sql.Macro) bool { return len(o.Params) == len(m.Params) }) {
			return nil, fault.New(fault.Unsupported, "the forms of a macro must differ in their number of parameters").At(c.Name.Offset)
		}
		nulls := slices.Repeat([]*sql.Expr{{Kind: sql.Null, Offset: c.Name.Offset}}, len(m.Params))
		k := b.newBlock(nil)
		err := k.expand(c.Name, c.Forms[i:i+1], nulls, selectList, func(m sql.Macro) (err error) {
			if m.Query != nil {
				_, err = k.query(m.Query)
			} else {
				_, err = k.expr(m.Expr, selectList)
			}
			return err
		})
		if fault.Is(err, fault.Name) {
			return nil, err
		}
	}
	return &Plain{c}, nil
}
