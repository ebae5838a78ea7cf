package bind

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// rowOf returns the fields of a row value, or else the expression alone.
func rowOf(e *sql.Expr) []*sql.Expr {
	if e.Kind == sql.Row {
		return e.Args
	}
	return []*sql.Expr{e}
}

// comparisonName is the function of a comparison, as the parser spells it; empty for any other operator.
func comparisonName(op string) string {
	switch op = strings.ToLower(op); op {
	case "!=":
		return "<>"
	case "=", "<", "<=", ">", ">=", "is distinct from", logical.NotDistinct:
		return op
	}
	return ""
}

// comparesRows reports whether e is a comparison or an IN list with a row value in it.
func comparesRows(e *sql.Expr) bool {
	return (e.Kind == sql.Between || e.Kind == sql.In && e.Query == nil || e.Kind == sql.Operator && comparisonName(e.Text) != "") &&
		slices.ContainsFunc(e.Args, func(a *sql.Expr) bool { return a.Kind == sql.Row }) &&
		!slices.ContainsFunc(e.Args, func(a *sql.Expr) bool { return a.Kind != sql.Row && a.Kind != sql.Null && a.Kind != sql.Subquery })
}

// rowComparison spells out a comparison of row values, field by field.
func (k *block) rowComparison(e *sql.Expr, p place) (*expr.Expr, error) {
	width := len(rowOf(e.Args[slices.IndexFunc(e.Args, func(a *sql.Expr) bool { return a.Kind == sql.Row })]))
	rows, err := seq.MapErr(e.Args, func(a *sql.Expr) ([]*expr.Expr, error) { return k.row(a, p, width) })
	if err != nil {
		return nil, err
	}
	c := checker{binder: k.binder, offset: e.Offset}
	for _, field := range rows[0] {
		k.share(field, 3*len(rows))
	}
	compare := func(op string, i int) *expr.Expr {
		if e.Args[0].Kind != sql.Row || e.Args[i].Kind != sql.Row { // that row may itself be NULL
			return c.compareRows(op, rows[0], rows[i], c.nullsUnknown)
		}
		return c.compareRows(op, rows[0], rows[i], c.nullsLast)
	}
	var result *expr.Expr
	switch e.Kind {
	case sql.In:
		result = c.call("or", seq.Map(seq.Ints(len(rows))[1:], func(i int) *expr.Expr { return compare("=", i) })...)
	case sql.Between:
		result = c.call("and", compare(">=", 1), compare("<=", 2))
	default:
		result = compare(comparisonName(e.Text), 1)
	}
	return result, c.err
}

// row binds a row value, NULL, or a subquery of one row.
func (k *block) row(e *sql.Expr, p place, width int) (fields []*expr.Expr, err error) {
	switch e.Kind {
	case sql.Null:
		return slices.Repeat([]*expr.Expr{expr.Const(vec.NullOf(types.Of(types.Null)))}, width), nil
	case sql.Subquery:
		r, err := k.subqueryRelation(e, p, width)
		return seq.Map(r.fields, func(f field) *expr.Expr {
			k.use(f.id)
			return k.placeholder(k.addSubquery(logical.Scalar, r.node, []int{f.id}, e.Offset))
		}), err
	}
	if len(rowOf(e)) != width {
		return nil, fault.New(fault.Type, "a row of %d values cannot be compared with one of %d", width, len(rowOf(e))).At(e.Offset)
	}
	return k.exprs(e.Args, p)
}

// nullsUnknown compares two fields as any values are.
func (c *checker) nullsUnknown(op string, a, b *expr.Expr) *expr.Expr { return c.call(op, a, b) }

// nullsLast compares two fields as those of structs are: NULL equals NULL, and follows every value.
func (c *checker) nullsLast(op string, a, b *expr.Expr) *expr.Expr {
	switch op {
	case "=", logical.NotDistinct:
		return c.call(logical.NotDistinct, a, b)
	case "<>", "is distinct from":
		return c.call("is distinct from", a, b)
	case ">", ">=":
		op, a, b = logical.Mirrored[op], b, a
	}
	if op == "<" {
		return c.call("coalesce", c.call(op, a, b), c.call("is not null", a))
	}
	return c.call("coalesce", c.call(op, a, b), c.call("is null", b))
}

// compareRows compares two rows. They are equal if every field is, and otherwise the first that differs decides.
func (c *checker) compareRows(op string, a, b []*expr.Expr, field func(op string, a, b *expr.Expr) *expr.Expr) *expr.Expr {
	each := func(op string) []*expr.Expr {
		return seq.Map(seq.Ints(len(a)), func(i int) *expr.Expr { return field(op, a[i], b[i]) })
	}
	switch op {
	case "=", logical.NotDistinct:
		return c.call("and", each(op)...)
	case "<>", "is distinct from":
		return c.call("or", each(op)...)
	}
	result := field(op, a[len(a)-1], b[len(a)-1])
	for i := len(a) - 2; i >= 0; i-- {
		result = c.call("or", field(op[:1], a[i], b[i]), c.call("and", field("=", a[i], b[i]), result))
	}
	return result
}
