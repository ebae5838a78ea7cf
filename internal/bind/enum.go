package bind

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// An ENUM is held as its text. This file gives it the order of its labels, and makes it
// VARCHAR for everything that could not keep to them.

func isEnum(e *expr.Expr) bool { return e != nil && e.Type.IsEnum() }

// keepsEnums has the functions that take an ENUM as it is.
var keepsEnums = []string{
	"case", "coalesce", "nullif", "if", "ifnull", "try", "typeof", "pg_typeof", "cast_to_type", "enum_code", "enum_first", "enum_last", "enum_range",
	"=", "<>", "in", "is null", "is not null", "is distinct from", "is not distinct from",
}

// callOfEnums is call with an ENUM among the arguments.
func (b *binder) callOfEnums(name string, offset int, args []*expr.Expr) (*expr.Expr, error) {
	t := args[slices.IndexFunc(args, isEnum)].Type
	picks := name == "least" || name == "greatest"
	foreign := func(e *expr.Expr) bool { return e.Type != t && e.Type.Kind != types.Null && !e.IsText() }
	if !picks && !slices.Contains([]string{"<", "<=", ">", ">="}, name) || slices.ContainsFunc(args, foreign) {
		return b.call(name, offset, seq.Map(args, expr.Decay)...)
	}
	labels, err := seq.MapErr(args, func(e *expr.Expr) (*expr.Expr, error) { return expr.Cast(e, t, offset) })
	if err != nil {
		return nil, err
	}
	result, err := b.call(name, offset, seq.Map(labels, expr.Ordinal)...)
	if err != nil || !picks {
		return result, err
	}
	return expr.Label(result, t)
}

// overEnums restates an aggregate that has an ENUM among its arguments, and returns its name.
func (a *application) overEnums(name string, params []vec.Value) (string, error) {
	if name == "min" || name == "max" {
		name, a.args, a.distinct = "arg_"+name, []*expr.Expr{a.args[0], a.args[0]}, a.distinct && len(params) > 0
	}
	ranks := strings.HasPrefix(name, "arg_")
	if name == "median" || strings.Contains(name, "quantile") {
		return "", fault.New(fault.Unsupported, "%s of an ENUM is not supported; take that of its enum_code", name).At(a.offset)
	}
	keeps := len(params) == 0 && (ranks || slices.Contains([]string{"first", "last", "any_value", "mode", "count"}, name))
	for i, arg := range a.args {
		if ranks && i == 1 {
			a.args[i] = expr.Ordinal(arg)
		} else if !keeps {
			a.args[i] = expr.Decay(arg)
		}
	}
	return name, nil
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

// typeOf resolves a type that may be, or hold, one that CREATE TYPE has named.
func (b *binder) typeOf(t *sql.TypeName) (types.Type, error) {
	switch {
	case t.Members != nil:
		return nestedType(t, b.typeOf)
	case t.Labels != nil:
		return enumType(t.Labels, t.Offset)
	}
	text, err := b.catalog.Definition(store.TypeObject, t.Name)
	switch {
	case err != nil:
		return types.Type{}, fault.Locate(err, t.Offset)
	case text == "" || t.Args != nil:
		return resolveType(t)
	}
	b.spent += len(text) / 8
	return types.Parse(text)
}

// CreateType names a type.
type CreateType struct {
	*sql.CreateType
	Spelling string
}

func (*CreateType) statement() {}

func (b *binder) createType(c *sql.CreateType) (_ Statement, err error) {
	if written, ok := sql.ParseType(c.Name.Text); !ok {
		return nil, fault.New(fault.Name, "the name of a type must be a plain word").At(c.Name.Offset)
	} else if _, err := resolveType(written); err == nil {
		return nil, fault.New(fault.Name, "there is already a type named %q", c.Name.Text).At(c.Name.Offset)
	}
	var t types.Type
	if c.Query == nil {
		t, err = b.typeOf(c.Type)
	} else {
		t, err = b.enumOfQuery(c.Query)
	}
	return &CreateType{c, t.String()}, err
}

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
