package bind

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// An ENUM is held as its text. This file gives it the order of its labels, and makes it
// VARCHAR for everything that could not keep to them.

func holdsEnum(e *expr.Expr) bool { return e != nil && e.Type.HoldsEnum() }

var (
	ordersValues = []string{"<", "<=", ">", ">=", "least", "greatest"}
	passesEnums  = []string{
		"case", "coalesce", "nullif", "if", "ifnull", "try", "typeof", "pg_typeof", "cast_to_type", "list_value", "row",
		"enum_code", "enum_first", "enum_last", "enum_range", "enum_range_boundary",
		"=", "<>", "in", "is null", "is not null", "is distinct from", "is not distinct from",
	}
)

// keepsEnums reports whether a function takes ENUMs as they are. One of nested values moves them about whole.
func (b *binder) keepsEnums(name string, args []*expr.Expr) bool {
	if e := b.functions.Find(function.Scalar, name); e != nil && slices.Contains(passesEnums, e.Names[0]) {
		return true
	}
	return slices.Contains(passesEnums, name) || slices.ContainsFunc(args, func(e *expr.Expr) bool { return e.Type.IsNested() && e.Type.HoldsEnum() })
}

// orderEnums is a call that orders its arguments, of which one holds an ENUM.
func (b *binder) orderEnums(name string, offset int, args []*expr.Expr) (_ *expr.Expr, err error) {
	t := args[slices.IndexFunc(args, holdsEnum)].Type
	switch foreign := func(e *expr.Expr) bool { return e.Type != t && e.Type.Kind != types.Null && !e.IsText() }; {
	case t.IsNested():
		args, err = expr.Unify(offset, args...)
	case slices.ContainsFunc(args, foreign):
		args = seq.Map(args, expr.Decay)
	default:
		args, err = seq.MapErr(args, func(e *expr.Expr) (*expr.Expr, error) { return expr.Cast(e, t, offset) })
	}
	if err != nil {
		return nil, fault.Locate(err, offset)
	}
	c := checker{binder: b, offset: offset}
	if at := slices.Index([]string{"least", "greatest"}, name); at >= 0 && args[0].Type.IsEnum() {
		label := c.check(expr.Label(c.call(name, seq.Map(args, expr.Ordinal)...), t))
		return label, c.err
	} else if at >= 0 && holdsEnum(args[0]) {
		best := c.call([]string{"list_min", "list_max"}[at], c.call("list_value", args...))
		return best, c.err
	}
	result, err := b.functions.Call(name, offset, seq.Map(args, expr.Ordinal)...)
	return result, fault.Locate(err, offset)
}

// overEnums restates an aggregate that has an ENUM in its arguments, and returns its name.
func (a *application) overEnums(name string, params []vec.Value) (string, error) {
	if name == "min" || name == "max" {
		name, a.args, a.distinct = "arg_"+name, []*expr.Expr{a.args[0], a.args[0]}, a.distinct && len(params) > 0
	}
	keeps, err := agg.KeepsEnums(name)
	for i, arg := range a.args {
		if strings.HasPrefix(name, "arg_") && i == 1 {
			a.args[i] = expr.Ordinal(arg)
		} else if !keeps {
			a.args[i] = expr.Decay(arg)
		}
	}
	return name, fault.Locate(err, a.offset)
}

func enumType(labels []string, offset int) (types.Type, error) {
	sorted := slices.Sorted(slices.Values(labels))
	for i := 1; i < len(sorted); i++ {
		if sorted[i] == sorted[i-1] {
			return types.Type{}, fault.New(fault.Value, "an ENUM cannot have the label %q twice", sorted[i]).At(offset)
		}
	}
	if len(labels) == 0 || len(labels) > maxLabels {
		return types.Type{}, fault.New(fault.Limit, "an ENUM has from 1 to %d labels", maxLabels).At(offset)
	}
	return types.EnumOf(labels), nil
}

// maxLabels keeps small the type, which every table that uses it spells out.
const maxLabels = 1 << 16

// enumOfQuery makes an ENUM of a query's values in order, less NULLs and repeats.
func (b *binder) enumOfQuery(q *sql.Query) (types.Type, error) {
	r, err := b.query(q)
	if err == nil && len(r.fields) != 1 {
		err = fault.New(fault.Type, "the query of an ENUM must return one column").At(q.Offset)
	}
	if err != nil {
		return types.Type{}, err
	}
	rows, err := b.run(r.node, []int{b.use(r.fields[0].id).Column}, "an ENUM", q.Offset)
	if err != nil {
		return types.Type{}, err
	}
	var labels []string
	seen := map[string]bool{}
	for _, row := range rows {
		if label := row[0].String(); !row[0].Null && !seen[label] {
			labels, seen[label] = append(labels, label), true
		}
	}
	return enumType(labels, q.Offset)
}
