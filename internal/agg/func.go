// Package agg holds the aggregate functions. They see rows as dense group ids
// and know nothing of keys, threads or strategies.
//
// A function is one of two sorts. One that follows from counts and exact sums
// of products (count, sum, avg, variance, correlation ...) is a formula: it names
// those sums and says how to finish. All the formulas of a query share one State,
// which updates a group's sums in one pass. Any other function brings its own
// State. Either way merging is associative and commutative, so no schedule can
// change a result.
//
// To add a function, write its binder and give it a line in Builtins.
package agg

import (
	"slices"
	"strings"
	"sync"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Func is an aggregate function with its types and constants settled.
type Func struct {
	Name   string       // the canonical name
	Args   []types.Type // the planner casts each argument to its type here
	Params []vec.Value  // the constants that follow the arguments
	Type   types.Type   // of the result
	// Ordered is set when the result follows ORDER BY, or else row position.
	// Other functions ignore an ORDER BY.
	Ordered bool

	seesNulls  bool // rows whose first argument is NULL are not skipped
	idempotent bool // a repeated value changes nothing, so DISTINCT can be ignored
	distinct   bool // it sees each value once, with or without DISTINCT
	bounded    bool // a group's state does not grow with its rows
	formula    *formula
	external   *External
	newState   func(Config) State
}

var builtins = sync.OnceValue(Builtins)

// Bind types a call that the engine makes of a built-in aggregate, by its
// canonical name. A name from a query goes through package function.
func Bind(name string, args []types.Type, params []vec.Value) (*Func, error) {
	for _, d := range builtins() {
		if d.Name() == name {
			return d.Bind(args, params)
		}
	}
	return nil, fault.New(fault.Name, "unknown aggregate %q", name)
}

// Bind types a call. count(*) is count with no arguments.
func (d *Definition) Bind(args []types.Type, params []vec.Value) (*Func, error) {
	name := d.Name()
	if d.IsExternal() {
		f := &Func{Name: name, Args: slices.Clone(args)}
		for _, p := range params { // there are too many, which bind will say
			f.Args = append(f.Args, p.Type)
		}
		return f, d.bind(f)
	}
	countsRows := name == "count" && len(args) == 0
	if len(args) != d.Columns && !countsRows || len(params) > d.Constants {
		want := []string{1: "one argument", 2: "two arguments"}[d.Columns]
		if d.Constants > 0 {
			want += " and at most one constant"
		}
		return nil, fault.New(fault.Type, "%s takes %s", name, want)
	}
	f := &Func{Name: name, Args: slices.Clone(args), Params: params}
	for i, t := range f.Args {
		if t.Kind == types.Null {
			f.Args[i] = types.Of(types.Integer)
			if name == "bool_and" || name == "bool_or" {
				f.Args[i] = types.Of(types.Boolean)
			}
		}
	}
	if err := d.bind(f); err != nil {
		return nil, err
	}
	return f, nil
}

// IgnoreNulls returns f as if written with IGNORE NULLS.
func (f *Func) IgnoreNulls() *Func {
	g := *f
	g.seesNulls = false
	return &g
}

// Bounded reports whether a group's state encodes to few bytes however many rows it has.
func (f *Func) Bounded() bool { return f.bounded && f.external == nil || f.formula != nil }

// Equal reports whether f and g give the same result from the same rows.
func (f *Func) Equal(g *Func) bool {
	return f.Name == g.Name && f.Type == g.Type && f.seesNulls == g.seesNulls && slices.Equal(f.Args, g.Args) &&
		slices.EqualFunc(f.Params, g.Params, func(x, y vec.Value) bool { return x.Type == y.Type && x.Compare(y) == 0 })
}

// refuse is the error for arguments that are not of the sort wanted.
func (f *Func) refuse(want string) error {
	got := make([]string, len(f.Args))
	for i, t := range f.Args {
		got[i] = t.String()
	}
	return fault.New(fault.Type, "%s takes %s, not %s", f.Name, want, strings.Join(got, " and "))
}

// needNumbers refuses any argument that is not a number.
func (f *Func) needNumbers() error {
	if slices.ContainsFunc(f.Args, func(t types.Type) bool { return !t.IsNumber() }) {
		return f.refuse("numbers")
	}
	return nil
}
