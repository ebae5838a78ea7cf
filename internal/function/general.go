package function

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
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
	r.bound("pg_typeof", "(x ANY) VARCHAR", "the name of its type, in small letters", then(bindTypeof, "lower"))
	r.bound("cast_to_type", "(x ANY, example T) T", "x cast to the example's type", func(s *site) (*expr.Expr, error) { return expr.Cast(s.Args[0], s.Args[1].Type, s.Offset) })
	r.bound("error", "(message VARCHAR) T", "raises an error for any row that reaches it", bindError)
	r.bound("assert_true", "(condition BOOLEAN, [message VARCHAR]) T", "NULL where the condition is true, and otherwise an error", bindAssert)
}

func bindTypeof(s *site) (*expr.Expr, error) {
	return expr.Const(vec.TextOf(s.Args[0].Type.String())), nil
}

func bindError(s *site) (*expr.Expr, error) {
	if err := s.texts(); err != nil {
		return nil, err
	}
	return s.Apply(types.Of(types.Null), &expr.Function{Fails: true, Bare: true, Run: func(c *call) {
		messages := c.Args[0].Texts()
		c.Nulls()
		for _, i := range c.Rows() {
			c.Fail(i, messages.At(i))
		}
	}})
}

func bindAssert(s *site) (*expr.Expr, error) {
	message := expr.Const(vec.TextOf("an assertion failed"))
	message, err := s.call("concat_ws", append([]*expr.Expr{expr.Const(vec.TextOf(": ")), message}, s.Args[1:]...)...)
	if err == nil {
		message, err = s.call("error", message)
	}
	if err != nil {
		return nil, err
	}
	return s.call("case", s.Args[0], expr.Const(vec.NullOf(boolean)), message)
}
