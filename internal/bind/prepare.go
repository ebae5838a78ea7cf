package bind

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// ParamName is the number of a parameter, or its name in lower case.
type ParamName struct {
	Number int
	Name   string
}

// unknowns is the parameters of a statement that is bound before their values are given.
// Each stands as a NULL, and takes its type from the first use that implies one.
type unknowns struct {
	types map[ParamName]types.Type
	made  map[*expr.Expr]ParamName
	// Where a NULL will not do, as for the unit of date_trunc, a plausible value is tried.
	// An untyped one takes the type of sample, which is NULL in the first round.
	sample    types.Type
	constants int  // how deep binding is in what must be a constant
	decisive  bool // the value of one could make the difference between success and failure
	learnt    bool
}

var errUnknownFile = errors.New("a parameter says which file to read, or how")

// Prepare is Bind without the values of the parameters, whose types it infers unless they are declared. The statement
// is only fit to be described. It is nil if that much depends on their values.
func Prepare(command sql.Command, declared map[ParamName]types.Type, names Catalog, functions *function.Registry) (Statement, map[ParamName]types.Type, error) {
	params := map[ParamName]types.Type{}
	maps.Copy(params, declared)
	for samples := []types.Type{{Kind: types.Null}, bigint, varchar}; len(samples) > 0; {
		b := newBinder(names, functions)
		b.unknown = &unknowns{types: params, made: map[*expr.Expr]ParamName{}, sample: samples[0]}
		switch bound, err := b.statement(command); {
		case b.unknown.learnt && len(b.unknown.made) > 1: // an earlier use had no type yet
		case err == nil || !b.unknown.decisive:
			return bound, params, err
		default:
			samples = samples[1:]
		}
	}
	return nil, params, nil
}

func (u *unknowns) has(e *expr.Expr) bool {
	_, ok := u.made[e]
	return ok
}

func (u *unknowns) untyped(e *expr.Expr) bool {
	return u != nil && u.has(e) && e.Type.Kind == types.Null
}

// count is how many uses of parameters have been bound.
func (u *unknowns) count() int {
	if u == nil {
		return 0
	}
	return len(u.made)
}

func (u *unknowns) param(e *sql.Expr) *expr.Expr {
	name := ParamName{e.Number, strings.ToLower(e.Text)}
	t, ok := u.types[name]
	if !ok {
		t = types.Of(types.Null)
		u.types[name] = t
	}
	if u.decisive = u.decisive || u.constants > 0; u.constants > 0 && t.Kind == types.Null {
		t = u.sample
	}
	return u.standIn(name, t)
}

func (u *unknowns) standIn(name ParamName, t types.Type) *expr.Expr {
	v := vec.NullOf(t)
	if u.sample.Kind != types.Null {
		v = plausible(t)
	}
	e := expr.Const(v)
	u.made[e] = name
	return e
}

func plausible(t types.Type) vec.Value {
	if t == varchar {
		return vec.TextOf("day")
	}
	if v, err := expr.Convert(vec.IntOf(bigint, 1), t); err == nil && t.IsNumber() {
		return v
	}
	return vec.NullOf(t)
}

// usedAs returns e, which if it is a parameter with no type now has t.
func (u *unknowns) usedAs(e *expr.Expr, t types.Type) *expr.Expr {
	if !u.untyped(e) || t.Kind == types.Null {
		return e
	}
	name := u.made[e]
	if u.types[name].Kind == types.Null {
		u.types[name], u.learnt = t, true
	}
	return u.standIn(name, u.types[name])
}

// selectedAs gives the types of some columns to the parameters that a query has alone in their places.
func (u *unknowns) selectedAs(body sql.Body, columns []types.Type) {
	if u == nil {
		return
	}
	switch body := body.(type) {
	case *sql.Query:
		u.selectedAs(body.Body, columns)
	case *sql.SetOp:
		for i := 0; i < len(body.Parts) && !body.ByName; i++ {
			u.selectedAs(body.Parts[i], columns)
		}
	case *sql.Select:
		for i, item := range body.Items {
			if len(body.Items) == len(columns) && item.Expr.Kind == sql.Param {
				u.usedAs(u.param(item.Expr), columns[i])
			}
		}
	}
}

// asConstant marks what is bound until the returned function is called as needed for its value.
func (u *unknowns) asConstant() (done func()) {
	if u == nil {
		return func() {}
	}
	u.constants++
	return func() { u.constants-- }
}

func (u *unknowns) constantAs(e *sql.Expr, t types.Type) vec.Value {
	u.usedAs(u.param(e), t)
	u.decisive = u.decisive || !t.IsNumber()
	return plausible(t)
}

// memberOf infers either of a value and a list from the other.
func (u *unknowns) memberOf(pair []*expr.Expr) {
	if pair[1].Type.Kind == types.List {
		pair[0] = u.usedAs(pair[0], pair[1].Type.ElemType())
	} else if u.untyped(pair[1]) && pair[0].Type.Kind != types.Null {
		pair[1] = u.usedAs(pair[1], types.ListOf(roomy(pair[0])))
	}
}

// roomy is the type for a parameter beside e. That of a literal says little of the values to come.
func roomy(e *expr.Expr) types.Type {
	if e.Op == expr.OpConst && e.Type.Kind == types.Integer && !e.Value.Null {
		return bigint
	}
	return e.Type
}

// alike are the functions, beside operators, whose arguments have one type.
var alike = []string{"in", "case", "coalesce", "ifnull", "nullif", "least", "greatest", "is distinct from", "is not distinct from"}

// callOfUnknowns gives each untyped parameter the likeliest type that the function takes.
func (b *binder) callOfUnknowns(name string, offset int, args []*expr.Expr) (*expr.Expr, error) {
	u, args := b.unknown, slices.Clone(args)
	isOperator := name != "||" && !strings.ContainsFunc(name, unicode.IsLetter)
	for i, arg := range args {
		if !u.untyped(arg) {
			continue
		}
		candidates := likelyTypes(name, isOperator || slices.Contains(alike, name), args, i)
		// A column is the stricter test, since constant text passes for any type.
		for _, probe := range []func(types.Type) *expr.Expr{
			func(t types.Type) *expr.Expr { return expr.Col(0, t) },
			func(t types.Type) *expr.Expr { return expr.Const(plausible(t)) },
		} {
			if at := slices.IndexFunc(candidates, func(t types.Type) bool {
				args[i] = probe(t)
				_, err := b.functions.Call(name, offset, slices.Clone(args)...)
				return err == nil
			}); at >= 0 {
				arg = u.usedAs(arg, candidates[at])
				break
			}
		}
		args[i] = arg
	}
	e, err := b.callKnown(name, offset, args...)
	u.decisive = u.decisive || err != nil && !isOperator
	return e, err
}

// likelyTypes lists those for one argument of a call, the likeliest first.
func likelyTypes(name string, alike bool, args []*expr.Expr, at int) []types.Type {
	isCondition := func(i int) bool { return name == "case" && i%2 == 0 && i+1 < len(args) }
	if name == "and" || name == "or" || name == "not" || isCondition(at) {
		return []types.Type{boolean}
	}
	var others, members, lists []types.Type
	for i, arg := range args {
		if t := roomy(arg); t.Kind != types.Null && !isCondition(i) && !slices.Contains(others, t) {
			if others, lists = append(others, t), append(lists, types.ListOf(t)); t.Kind == types.List {
				members = append(members, t.ElemType())
			}
		}
	}
	usual := []types.Type{types.Of(types.Double), bigint, types.Of(types.Timestamp), types.Of(types.Interval)}
	switch {
	case strings.HasPrefix(name, "is ") && len(args) == 1, alike && others == nil:
		return nil
	case alike:
		return slices.Concat(others, usual, []types.Type{varchar})
	}
	return slices.Concat(members, []types.Type{varchar}, others, usual, lists)
}
