package function

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const userPrefix = agg.ExternalPrefix

// User is the functions that the program has registered, by name in lower case. It is
// replaced and never changed, so statements share it.
type User map[string]*Entry

// Param is a parameter of such a function. In its Type, NULL stands for any type, a DECIMAL
// for any exact number, and a TIMESTAMP for any date or instant.
type Param struct {
	Name     string
	Type     types.Type
	Nullable bool
}

// Opener gives the rows of a table function for its arguments.
type Opener func(args []vec.Value) (format.Source, error)

func newUser(kind Kind, name string, params []Param, result string) *Entry {
	signature := "(" + seq.Join(params, func(p Param) string { return p.Name + " " + spell(p.Type) }) + ") " + result
	return &Entry{Names: []string{name}, Kind: kind, Family: "user", Signature: signature, params: params}
}

func spell(t types.Type) string {
	switch t.Kind {
	case types.Null:
		return "ANY"
	case types.Decimal:
		return "DECIMAL"
	}
	return t.String()
}

// NewScalar returns a scalar function of the program's.
func NewScalar(name string, params []Param, result types.Type, fn *expr.Function) *Entry {
	e := newUser(Scalar, name, params, result.String())
	e.bind = func(s *site) (_ *expr.Expr, err error) {
		if s.Args, err = e.convert(s.Args, s.Offset); err != nil {
			return nil, err
		}
		call, err := s.Apply(result, fn)
		if err != nil {
			return nil, err
		}
		return expr.Cast(call, result.SeenFrom(s.registry.Zone()), s.Offset)
	}
	return e
}

// NewAggregate returns an aggregate of the program's.
func NewAggregate(name string, params []Param, x agg.External) *Entry {
	e := newUser(Aggregate, name, params, x.Result.String())
	e.Aggregate = x.Definition(name, len(params), e.accept)
	return e
}

// NewTable returns a table function of the program's.
func NewTable(name string, params []Param, columns []types.Field, open Opener) *Entry {
	e := newUser(Table, name, params, "TABLE("+seq.Join(columns, func(f types.Field) string { return f.Name + " " + f.Type.String() })+")")
	e.open = open
	return e
}

// Written returns the name by which to ask r for a function that a query names.
func (r *Registry) Written(name string) (string, error) {
	if e := r.settings.User[name]; e == nil || e.Kind == Table {
		return name, nil
	}
	return userPrefix + name, r.mayUse(name)
}

// Table returns the program's table function of a name, or nil.
func (r *Registry) Table(name string) (*Entry, error) {
	if e := r.settings.User[name]; e != nil && e.Kind == Table {
		return e, r.mayUse(name)
	}
	return nil, nil
}

// Portable returns r for a query that other programs will run too, and so refuses this one's functions.
func (r *Registry) Portable(what string) *Registry {
	s := r.settings
	s.portable = what
	return r.In(s)
}

// Standard returns r without the program's functions.
func (r *Registry) Standard() *Registry {
	s := r.settings
	s.User = nil
	return r.In(s)
}

// BuiltinsFirst returns r with only those of the program's functions that hide none.
func (r *Registry) BuiltinsFirst() *Registry {
	s := r.settings
	s.User = maps.Clone(s.User)
	maps.DeleteFunc(s.User, func(name string, _ *Entry) bool { return r.byName[name] != nil || expr.IsOperator(name) })
	return r.In(s)
}

func (r *Registry) mayUse(name string) error {
	if r.settings.portable == "" {
		return nil
	}
	return fault.New(fault.Unsupported, "%s cannot use %s, a function from Go, which another program would not have", r.settings.portable, name)
}

// user returns the entry for a name that Written gave, if it is the program's.
func (r *Registry) user(name string) *Entry {
	if name, ok := strings.CutPrefix(name, userPrefix); ok {
		return r.settings.User[name]
	}
	return nil
}

// Open calls a table function. Each argument is a constant, and has a name unless that is empty.
// Parameters that may be NULL may be left out.
func (e *Entry) Open(names []string, args []vec.Value) (format.Source, error) {
	placed := make([]*expr.Expr, len(e.params))
	for i, name := range names {
		at := i
		if name != "" {
			at = slices.IndexFunc(e.params, func(p Param) bool { return p.Name == name })
		}
		if at < 0 || at >= len(placed) || placed[at] != nil {
			return nil, e.mismatch(seq.Map(seq.Ints(len(args)), func(i int) string { return strings.TrimSpace(names[i] + " " + args[i].Type.String()) }))
		}
		placed[at] = expr.Const(args[i])
	}
	for i, p := range e.params {
		if placed[i] == nil && !p.Nullable {
			return nil, fault.New(fault.Type, "%s needs a value for %s", e.Names[0], p.Name)
		}
		placed[i] = cmp.Or(placed[i], expr.Const(vec.NullOf(types.Type{})))
	}
	placed, err := e.convert(placed, 0)
	if err == nil {
		args, err = seq.MapErr(placed, expr.Eval)
	}
	if err != nil {
		return nil, err
	}
	return e.open(args)
}

func (e *Entry) mismatch(given []string) error {
	params, _ := e.Parts()
	return fault.New(fault.Type, "%s does not take (%s); it takes (%s)", e.Names[0], strings.Join(given, ", "), strings.Join(params, ", "))
}

// convert casts the arguments of a call. Constant text is read as its parameter's type.
func (e *Entry) convert(args []*expr.Expr, offset int) ([]*expr.Expr, error) {
	given := seq.Map(args, func(a *expr.Expr) types.Type { return a.Type })
	for i, p := range e.params[:min(len(args), len(e.params))] {
		if _, ok := takes(p.Type, given[i]); !ok && args[i].IsText() && !p.Type.Holds(isOpen) {
			given[i] = p.Type
		}
	}
	wanted, err := e.accept(given)
	s := expr.Site{Offset: offset, Args: slices.Clone(args)}
	for i := 0; i < len(args) && err == nil; i++ {
		err = s.Coerce(i, wanted[i])
	}
	return s.Args, err
}

// isOpen reports whether a parameter's type does not say enough to read text as it.
func isOpen(t types.Type) bool { return t.Kind == types.Null || t.Kind == types.Decimal }

// accept returns the types to which arguments of the given ones are cast.
func (e *Entry) accept(given []types.Type) ([]types.Type, error) {
	wanted, ok := make([]types.Type, len(given)), len(given) == len(e.params)
	for i := 0; i < len(given) && ok; i++ {
		wanted[i], ok = takes(e.params[i].Type, given[i])
	}
	if !ok {
		return nil, e.mismatch(seq.Map(given, types.Type.String))
	}
	return wanted, nil
}

// takes returns the type in which an argument passes to a parameter, if it may.
func takes(param, arg types.Type) (_ types.Type, ok bool) {
	switch {
	case arg.Kind == types.Null:
		return param, true
	case param.Kind == types.Null:
		return arg, true
	case param.IsInteger():
		return param, arg.IsInteger()
	case param.IsFloat():
		return param, arg.IsNumber()
	case param.Kind == types.Decimal:
		return arg, arg.IsNumber() && !arg.IsFloat()
	case param.Kind == types.Timestamp:
		return arg, expr.Passes(arg, types.Timestamp)
	case param.Kind == types.Interval:
		return arg, arg.Kind == types.Interval || arg.Kind == types.Time
	case param.IsBytes() && arg.Kind == types.UUID:
		return param, true
	case param.IsBytes():
		return arg, arg.Kind == param.Kind || arg.Kind == types.Varchar
	case param.Kind == types.Map && arg.Kind == types.Struct:
		return arg, param.KeyType().Kind == types.Varchar && !arg.IsTuple()
	case param.Kind != arg.Kind || len(param.Children()) != len(arg.Children()):
		return param, param == arg
	case !param.IsNested():
		return param, true
	}
	ok = true
	return arg.WithChildren(func(k int, child types.Type) types.Type {
		if arg.Kind == types.Struct && !arg.IsTuple() {
			k = param.FieldIndex(arg.Fields()[k].Name)
		}
		if ok = ok && k >= 0; ok {
			child, ok = takes(param.Children()[k].Type, child)
		}
		return child
	}), ok
}
