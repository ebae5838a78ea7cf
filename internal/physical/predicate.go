package physical

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// comparison recognises a column compared with a constant that is not NULL.
func comparison(cond *expr.Expr) (op string, id int, v vec.Value, ok bool) {
	if logical.Mirrored[cond.Name] == "" {
		return "", 0, v, false
	}
	op, col, constant := cond.Name, cond.Args[0], cond.Args[1]
	if col.Op == expr.OpConst {
		op, col, constant = logical.Mirrored[op], constant, col
	}
	return op, col.Column, constant.Value, col.Op == expr.OpColumn && isValueOf(constant, col.Type)
}

func isValueOf(e *expr.Expr, t types.Type) bool {
	return e.Op == expr.OpConst && !e.Value.Null && e.Type == t
}

var predicateTests = map[string]format.Op{
	"=": format.Equal, "is not distinct from": format.Equal, "in": format.Equal, "<>": format.NotEqual,
	"<": format.Less, "<=": format.LessEqual, ">": format.Greater, ">=": format.GreaterEqual,
	"is null": format.IsNull, "is not null": format.IsNotNull,
}

// predicates restates for a source what it can of the conditions on its
// columns, and reports whether that was all of them.
func predicates(conds []*expr.Expr, index func(id int) int) (list []format.Predicate, complete bool) {
	add := func(id int, op format.Op, values ...vec.Value) {
		list = append(list, format.Predicate{Column: index(id), Op: op, Values: values})
	}
	for _, c := range conds {
		test, known := predicateTests[c.Name]
		onColumn := len(c.Args) > 0 && c.Args[0].Op == expr.OpColumn
		switch op, id, v, compares := comparison(c); {
		case compares:
			add(id, predicateTests[op], v)
		case c.Op == expr.OpColumn:
			add(c.Column, format.Equal, vec.BoolOf(true))
		case c.Name == "not" && onColumn:
			add(c.Args[0].Column, format.Equal, vec.BoolOf(false))
		case known && onColumn && !slices.ContainsFunc(c.Args[1:], func(e *expr.Expr) bool { return !isValueOf(e, c.Args[0].Type) }):
			add(c.Args[0].Column, test, seq.Map(c.Args[1:], func(e *expr.Expr) vec.Value { return e.Value })...)
		}
	}
	return list, len(list) == len(conds)
}
