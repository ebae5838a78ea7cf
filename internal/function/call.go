package function

import (
	"math"
	"slices"
	"strings"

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

// Parts returns the parameters of the entry's signature, and its result.
func (e *Entry) Parts() (params []string, result string) {
	end := strings.LastIndex(e.Signature, ") ")
	if end > 1 {
		params = strings.Split(e.Signature[1:end], ", ")
	}
	return params, e.Signature[end+2:]
}

// Arity returns the fewest and the most arguments that the entry takes.
func (e *Entry) Arity() (least, most int) {
	params, _ := e.Parts()
	for _, p := range params {
		switch {
		case p == "...":
			return least, math.MaxInt
		case p[0] != '[':
			least++
		}
	}
	return least, len(params)
}

// signatures spells out the choices in a fixed entry's signature.
func (e *Entry) signatures() (all []expr.Signature) {
	params, result := e.Parts()
	var extend func(chosen kinds)
	extend = func(chosen kinds) {
		n := len(chosen)
		if n == len(params) || params[n][0] == '[' {
			all = append(all, signature(chosen, kindNamed(result), e.fn))
		}
		if n < len(params) {
			_, choices, _ := strings.Cut(strings.Trim(params[n], "[]"), " ")
			for name := range strings.SplitSeq(choices, "|") {
				extend(append(slices.Clip(chosen), kindNamed(name)))
			}
		}
	}
	extend(nil)
	return all
}

func kindNamed(name string) types.Kind {
	for _, k := range [...]types.Kind{types.Varchar, types.BigInt, types.Double, types.Boolean, types.Timestamp, types.Date, types.Time, types.Interval,
		types.TimestampNS, types.Blob, types.TinyInt, types.SmallInt, types.Integer, types.HugeInt, types.Float, types.UUID} {
		if types.Of(k).String() == name {
			return k
		}
	}
	panic("function: a signature has the unknown type " + name)
}
