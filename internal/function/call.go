package function

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
)

// Short names for what every kernel uses.
type (
	call  = expr.Invocation
	row   = expr.Row
	kinds = []types.Kind
)

var (
	boolean = types.Of(types.Boolean)
	double  = types.Of(types.Double)
	hugeint = types.Of(types.HugeInt)
	bigint  = types.Of(types.BigInt)
	varchar = types.Of(types.Varchar)

	textList = types.ListOf(varchar)

	readInts    = (*expr.Operand).Ints
	readFloats  = (*expr.Operand).Floats
	readPeriods = (*expr.Operand).Periods
)

// A binder types a call. It returns neither an expression nor an error to
// leave the call to the name's other entries.
type binder = func(*site) (*expr.Expr, error)

// site is a call that is being typed.
type site struct {
	expr.Site
	registry *Registry
}

// call applies a built-in function or an operator, in the place of the one being typed.
func (s *site) call(name string, args ...*expr.Expr) (*expr.Expr, error) {
	return s.registry.Call(name, s.Offset, args...)
}

// Call applies a scalar function, or an operator as expr.Call spells it.
func (r *Registry) Call(name string, offset int, args ...*expr.Expr) (*expr.Expr, error) {
	if r.Find(Scalar, name) == nil && !expr.IsOperator(name) {
		return nil, r.Unknown(name, offset)
	}
	args, err := r.seeLists(name, offset, args)
	if err != nil {
		return nil, err
	}
	e, err := r.resolve(name, offset, args)
	if err != nil {
		return nil, fault.Locate(err, offset)
	}
	return e, nil
}

// resolve offers the call to each binder in turn, and then to the fixed signatures together.
func (r *Registry) resolve(name string, offset int, args []*expr.Expr) (*expr.Expr, error) {
	if entry := r.user(name); entry != nil {
		return entry.bind(&site{expr.Site{Name: name, Offset: offset, Args: args}, r})
	}
	var signatures []expr.Signature
	shown := name
	for _, entry := range r.lookup(name) {
		if entry.fn != nil {
			if signatures == nil {
				shown = entry.Names[0]
			}
			signatures = append(signatures, entry.signatures()...)
		} else if least, most := entry.Arity(); entry.bind != nil && least <= len(args) && len(args) <= most {
			e, err := entry.bind(&site{expr.Site{Name: entry.Names[0], Offset: offset, Args: slices.Clone(args)}, r})
			if e != nil || err != nil {
				return e, err
			}
		}
	}
	if signatures == nil && expr.IsOperator(name) {
		return expr.Call(name, offset, args...)
	}
	return (&expr.Site{Name: shown, Offset: offset, Args: args}).Resolve(signatures...)
}
