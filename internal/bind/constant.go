package bind

import (
	"math"
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

const (
	maxDigits       = wide.MaxDigits
	maxLiteralScale = 12 // a literal with more digits after the point is a DOUBLE
)

func (k *block) literal(e *sql.Expr) (vec.Value, error) {
	switch e.Kind {
	case sql.Number:
		return number(e.Text)
	case sql.String:
		return vec.TextOf(e.Text), nil
	case sql.Bool:
		return vec.BoolOf(e.Text == "true"), nil
	case sql.Param:
		v, err := k.catalog.Param(e.Number, e.Text)
		k.goTimes = k.goTimes || v.FromGo && v.Type.Holds(hasNanos)
		return v, err
	}
	return vec.NullOf(types.Of(types.Null)), nil
}

// number gives a literal the narrowest of INTEGER, BIGINT, HUGEINT and DECIMAL
// that keeps its digits, or else DOUBLE.
func number(text string) (vec.Value, error) {
	var n textconv.Number
	if !n.Parse(text, textconv.SQL) {
		return vec.Value{}, fault.New(fault.Syntax, "%s is not a number", logical.Shorten(text))
	}
	if n.Ornaments&textconv.Exponent == 0 && n.Frac <= maxLiteralScale {
		x, _, fits := n.Scaled(n.Frac)
		point, digits := !n.Integer, n.WholeDigits()+n.Frac
		switch {
		case point && digits <= maxDigits:
			precision := min(max(n.WholeDigits(), 1)+n.Frac, maxDigits) // 0.5 has two digits
			return vec.Value{Type: types.DecimalOf(precision, n.Frac), Int: x}, nil
		case point || !fits:
		case !x.IsInt64():
			return vec.Value{Type: types.Of(types.HugeInt), Int: x}, nil
		case x.Int64() < math.MinInt32 || x.Int64() > math.MaxInt32:
			return vec.Value{Type: bigint, Int: x}, nil
		default:
			return vec.Value{Type: types.Of(types.Integer), Int: x}, nil
		}
	}
	x, finite := n.Float(64)
	if !finite {
		return vec.Value{}, fault.New(fault.Value, "%s is too large for a DOUBLE", logical.Shorten(text))
	}
	return vec.DoubleOf(x), nil
}

// list evaluates the values of an option that is written as a struct.
func (k *block) list(elements []*sql.Expr) (vec.Value, error) {
	exprs, err := k.exprs(elements, place{name: "a list"})
	if err == nil {
		exprs, err = seq.MapErr(exprs, k.resolveSubqueries)
	}
	if err != nil || len(exprs) == 0 {
		return vec.Value{Type: types.ListOf(types.Of(types.Null))}, err
	}
	for i, e := range exprs {
		if len(logical.References(e)) > 0 {
			return vec.Value{}, fault.New(fault.Unsupported, "an option must be a constant").At(elements[i].Offset)
		}
	}
	values, err := k.unify(elements[0].Offset, exprs)
	if err != nil {
		return vec.Value{}, err
	}
	return vec.Value{Type: types.ListOf(values[0].Type), List: values}, nil
}

// unify evaluates constant expressions in their common type.
func (b *binder) unify(offset int, exprs []*expr.Expr) ([]vec.Value, error) {
	exprs, err := expr.Unify(offset, exprs...)
	if err != nil {
		return nil, fault.Locate(err, offset)
	}
	return seq.MapErr(exprs, b.catalog.Eval)
}

// constantIn evaluates an expression that must read none of the block's columns.
func (k *block) constantIn(e *sql.Expr, p place, what string) (vec.Value, error) {
	defer k.unknown.asConstant()()
	bound, err := k.expr(e, p)
	if err == nil {
		bound, err = k.resolveSubqueries(bound)
	}
	if err != nil {
		return vec.Value{}, err
	}
	if len(logical.References(bound)) > 0 {
		return vec.Value{}, fault.New(fault.Unsupported, "%s must be a constant", what).At(e.Offset)
	}
	v, err := k.catalog.Eval(bound)
	return v, fault.Locate(err, e.Offset)
}

func (b *binder) constant(e *sql.Expr, clause string) (vec.Value, error) {
	return b.newBlock(nil).constantIn(e, place{name: clause}, clause)
}

func (b *binder) constantAs(e *sql.Expr, t types.Type, clause string) (vec.Value, error) {
	if e.Kind == sql.Param && b.unknown != nil {
		return b.unknown.constantAs(e, t), nil
	}
	v, err := b.constant(e, clause)
	if err == nil {
		v, err = expr.Convert(v, t)
	}
	return v, fault.Locate(err, e.Offset)
}

// namedArgument takes apart name = value or name := value.
func namedArgument(e *sql.Expr) (name *sql.Expr, value *sql.Expr, ok bool) {
	switch {
	case e.Kind == sql.Named:
		return e, e.Args[0], true
	case e.Kind == sql.Operator && e.Text == "=" && isWord(e.Args[0]):
		return &sql.Expr{Text: fold(e.Args[0].Path[0]), Offset: e.Args[0].Offset}, e.Args[1], true
	}
	return nil, nil, false
}

func isWord(e *sql.Expr) bool { return e.Kind == sql.Column && len(e.Path) == 1 }

func (b *binder) options(args []*sql.Expr) ([]format.Option, error) {
	seen := map[string]bool{}
	return seq.MapErr(args, func(arg *sql.Expr) (o format.Option, err error) {
		name, value, ok := namedArgument(arg)
		if !ok {
			return o, fault.New(fault.Syntax, "expected an option, as name = value; several paths go in one list").At(arg.Offset)
		}
		if seen[name.Text] {
			return o, fault.New(fault.Name, "option %q is given twice", name.Text).At(name.Offset)
		}
		seen[name.Text] = true
		o = format.Option{Name: name.Text, Offset: name.Offset}
		if value.Kind == sql.Struct {
			o.Keys = value.Path
			o.Value, err = b.newBlock(nil).list(seq.Map(value.Args, b.wordAsText))
		} else {
			o.Value, err = b.constant(b.wordAsText(value), "an option")
		}
		if err == nil && slices.Contains([]string{"types", "hive_types", "columns", "column_types", "dtypes"}, o.Name) {
			o.Value, err = typesOption(o.Value, value.Offset)
		}
		return o, err
	})
}

// wordAsText lets an option's value go unquoted, as in FORMAT parquet.
func (b *binder) wordAsText(e *sql.Expr) *sql.Expr {
	if isWord(e) && b.parameters.find(e.Path[0]) == nil {
		return &sql.Expr{Kind: sql.String, Text: e.Path[0], Offset: e.Offset}
	}
	return e
}
