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
	implied := 0
	for _, c := range conds {
		test, known := predicateTests[c.Name]
		onColumn := len(c.Args) > 0 && c.Args[0].Op == expr.OpColumn
		switch op, id, v, compares := comparison(c); {
		case compares:
			add(id, predicateTests[op], v)
		case c.Name == "or":
			lists := listsIn(c.Args, index)
			list, implied = append(list, lists...), implied+len(lists)
		case c.Op == expr.OpColumn:
			add(c.Column, format.Equal, vec.BoolOf(true))
		case c.Name == "not" && onColumn:
			add(c.Args[0].Column, format.Equal, vec.BoolOf(false))
		case known && onColumn && !slices.ContainsFunc(c.Args[1:], func(e *expr.Expr) bool { return !isValueOf(e, c.Args[0].Type) }):
			add(c.Args[0].Column, test, seq.Map(c.Args[1:], func(e *expr.Expr) vec.Value { return e.Value })...)
		}
	}
	return list, len(list)-implied == len(conds)
}

// listsIn returns, for each column that every one of some alternatives holds to a few
// values, the list of them all. So an OR of keys can use an index.
func listsIn(alternatives []*expr.Expr, index func(id int) int) (lists []format.Predicate) {
	for i, e := range alternatives {
		own, _ := predicates(e.Conjuncts(), index)
		if own = seq.Keep(own, func(p format.Predicate) bool { return p.Op == format.Equal }); i == 0 {
			lists = own
			continue
		}
		var kept []format.Predicate
		for _, p := range lists {
			if at := slices.IndexFunc(own, func(q format.Predicate) bool { return q.Column == p.Column }); at >= 0 {
				p.Values = append(p.Values, own[at].Values...)
				kept = append(kept, p)
			}
		}
		lists = kept
	}
	return lists
}
