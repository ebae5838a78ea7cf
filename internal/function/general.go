package function

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/vec"
)

func (r *Registry) addGeneral() {
	r.bound("coalesce,ifnull,nvl", "(x T, ...) T", "the first that is not NULL", operator("coalesce"))
	r.bound("nullif", "(a T, b T) T", "NULL if a = b, and otherwise a", operator("nullif"))
	r.bound("if,iff", "(condition BOOLEAN, a T, b T) T", "a where the condition is true, and otherwise b", operator("case"))
	r.bound("least", "(x T, ...) T", "the least of those that are not NULL", operator("least"))
	r.bound("greatest", "(x T, ...) T", "the greatest of those that are not NULL", operator("greatest"))
	r.bound("try", "(x T) T", "x, or NULL where computing it raises an error", operator("try"))
	r.bound("typeof", "(x ANY) VARCHAR", "the name of its type", bindTypeof)
}

func bindTypeof(s *site) (*expr.Expr, error) {
	return expr.Const(vec.TextOf(s.Args[0].Type.String())), nil
}
