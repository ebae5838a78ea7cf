package function

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// What the binders of several families share.

// operator is a function that is another spelling of an operator.
func operator(name string) binder {
	return func(s *site) (*expr.Expr, error) { return expr.Call(name, s.Offset, s.Args...) }
}

// alias is a function that is another under a new name.
func alias(name string) binder {
	return func(s *site) (*expr.Expr, error) { return s.call(name, s.Args...) }
}

// then applies one function after another to what bind gives.
func then(bind binder, names ...string) binder {
	return func(s *site) (*expr.Expr, error) {
		e, err := bind(s)
		for i := 0; i < len(names) && err == nil; i++ {
			e, err = s.call(names[i], e)
		}
		return e, err
	}
}

// among is a function with the first of the signatures that fits.
func among(signatures ...expr.Signature) binder {
	return func(s *site) (*expr.Expr, error) { return s.Resolve(signatures...) }
}

func signature(params kinds, result types.Kind, fn *expr.Function) expr.Signature {
	return expr.Signature{Params: params, Result: result, Fn: fn}
}

func wholeConstant(n int64) *expr.Expr { return expr.Const(vec.IntOf(bigint, n)) }

// wholes makes BIGINTs of arguments lo to hi, those that there are, and reports whether it could.
func (s *site) wholes(lo, hi int) bool {
	for k := lo; k < min(hi, len(s.Args)); k++ {
		if !expr.Passes(s.Args[k].Type, types.BigInt) && !s.Args[k].IsText() || s.Coerce(k, bigint) != nil {
			return false
		}
	}
	return true
}

// texts converts every argument to VARCHAR, which each must be, NULL apart.
func (s *site) texts() error {
	for i, a := range s.Args {
		if !expr.Passes(a.Type, types.Varchar) {
			return s.Mismatch()
		}
		if err := s.Coerce(i, varchar); err != nil {
			return err
		}
	}
	return nil
}

// A formula builds calls, and keeps the first error.
type formula struct {
	s   *site
	err error
}

func (f *formula) keep(e *expr.Expr, err error) *expr.Expr {
	if f.err == nil {
		f.err = err
	}
	return e
}

func (f *formula) result(e *expr.Expr) (*expr.Expr, error) {
	if f.err != nil {
		return nil, f.err
	}
	return e, nil
}

func (f *formula) of(name string, args ...*expr.Expr) *expr.Expr {
	if f.err != nil {
		return nil
	}
	return f.keep(f.s.call(name, args...))
}
