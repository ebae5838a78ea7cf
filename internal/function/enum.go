package function

import (
	"slices"

	"github.com/sumac/sumac/internal/agg"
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
	r.bound("enum_range_boundary", "(from ANY, to ANY) VARCHAR[]", "the labels from one ENUM to another; NULL leaves that end open", bindEnumsBetween)
}

func bindEnumsBetween(s *site) (*expr.Expr, error) {
	ends, err := expr.Unify(s.Offset, s.Args...)
	if err != nil || !ends[0].Type.IsEnum() {
		return nil, s.Mismatch()
	}
	f := &formula{s: s}
	place := func(e *expr.Expr, open int64) *expr.Expr {
		return f.of("coalesce", f.of("+", expr.Ordinal(e), wholeConstant(1)), wholeConstant(open))
	}
	return f.result(f.of("list_slice", f.of("enum_range", ends[0]), place(ends[0], 1), place(ends[1], -1)))
}

// sortEnums is list_sort, or list_grade_up, where the elements hold ENUMs.
func (s *site) sortEnums(grades bool) (*expr.Expr, error) {
	list := s.Args[0]
	s.Args[0] = expr.Ordinal(list)
	places, err := s.call("list_grade_up", s.Args...)
	if err != nil || grades {
		return places, err
	}
	return s.call("list_select", list, places)
}

// aggregateEnums returns an aggregate that needs the order of such elements. For
// any other it returns nil, having made them text unless that one can keep them.
func (s *site) aggregateEnums(name string, params []vec.Value) (*expr.Expr, error) {
	if at := slices.Index([]string{"min", "max"}, name); at >= 0 && params == nil {
		f := &formula{s: s}
		return f.result(f.of("list_extract", f.of([]string{"list_sort", "list_reverse_sort"}[at], s.Args[0]), wholeConstant(1)))
	}
	keeps, err := agg.KeepsEnums(name)
	if !keeps {
		s.Args[0] = expr.Decay(s.Args[0])
	}
	return nil, err
}
