package function

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func (r *Registry) addEnums() {
	of := func(f func(e *expr.Expr, labels []vec.Value) *expr.Expr) func(*site) (*expr.Expr, error) {
		return func(s *site) (*expr.Expr, error) {
			if !s.Args[0].Type.IsEnum() {
				return nil, s.Mismatch()
			}
			return f(s.Args[0], seq.Map(s.Args[0].Type.Labels(), vec.TextOf)), nil
		}
	}
	r.bound("enum_code", "(x ANY) BIGINT", "the position of an ENUM among its labels, from 0", of(func(e *expr.Expr, _ []vec.Value) *expr.Expr {
		return expr.Ordinal(e)
	}))
	r.bound("enum_first", "(x ANY) VARCHAR", "the first label of an ENUM's type", of(func(_ *expr.Expr, labels []vec.Value) *expr.Expr {
		return expr.Const(labels[0])
	}))
	r.bound("enum_last", "(x ANY) VARCHAR", "the last label of an ENUM's type", of(func(_ *expr.Expr, labels []vec.Value) *expr.Expr {
		return expr.Const(labels[len(labels)-1])
	}))
	r.bound("enum_range", "(x ANY) VARCHAR[]", "the labels of an ENUM's type", of(func(_ *expr.Expr, labels []vec.Value) *expr.Expr {
		return expr.Const(vec.Value{Type: types.ListOf(varchar), List: labels})
	}))
}
