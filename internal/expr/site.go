package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Function is how a typed call is computed.
type Function struct {
	Run  Kernel
	Open func() Kernel // instead of Run, for a kernel that keeps state between batches

	// Bounds gives a range of the results from known ranges of the arguments.
	Bounds func(args []vec.Bounds) vec.Bounds

	Body *Expr // what it computes for each element of a list; see ApplyBody

	err error // if set, what a failure raises

	rounding     *rounding    // if set, the function rounds a float
	calculation  *calculation // if set, what it computes
	approximates bool         // see Approximate

	SeesNulls bool // otherwise any NULL argument makes the result NULL
	Fails     bool // the kernel may call Fail
	Bare      bool // a failure's reason is all of its message
	Lenient   bool // a failure gives NULL, not an error
	Cheap     bool // no slower than looking the result up in a table
	Volatile  bool // two calls with the same arguments may differ, as those of random() do
	Counts    bool // it is Volatile, and its results follow from how many rows it has seen
}

type kinds = []types.Kind

// Signature is a function over fixed types.
type Signature struct {
	Params []types.Kind
	Result types.Kind
	Fn     *Function
}

// Site is a call that is being typed. A binder may change its arguments.
type Site struct {
	Name   string
	Offset int
	Args   []*Expr
}

// Apply returns the call, of type t, with the arguments as they are.
func (s *Site) Apply(t types.Type, fn *Function) (*Expr, error) {
	return apply(s.Name, s.Offset, t, fn, s.Args...)
}

// ApplyAs converts every argument to type from, and then applies fn.
func (s *Site) ApplyAs(from, result types.Type, fn *Function) (*Expr, error) {
	for i := range s.Args {
		if err := s.Coerce(i, from); err != nil {
			return nil, err
		}
	}
	return s.Apply(result, fn)
}

// Coerce converts argument i to type t.
func (s *Site) Coerce(i int, t types.Type) (err error) {
	s.Args[i], err = coerce(s.Args[i], t, s.Offset)
	return err
}

// Resolve picks a signature, one that reads no text constant as another type if it can.
func (s *Site) Resolve(signatures ...Signature) (*Expr, error) {
	var misread error
	for _, parse := range []bool{false, true} {
		for _, sig := range signatures {
			if !slices.EqualFunc(s.Args, sig.Params, func(a *Expr, k types.Kind) bool {
				return Passes(a.Type, k) || parse && a.IsText()
			}) {
				continue
			}
			args, err := sig.convert(s.Args, s.Offset)
			if err == nil {
				return apply(s.Name, s.Offset, types.Of(sig.Result), sig.Fn, args...)
			}
			if misread == nil {
				misread = err
			}
		}
	}
	if misread != nil {
		return nil, misread
	}
	return nil, s.Mismatch(signatures...)
}

func (sig Signature) convert(args []*Expr, offset int) (out []*Expr, err error) {
	out = slices.Clone(args)
	for i, k := range sig.Params {
		if out[i].Type.Kind == types.TimestampNS && k == types.Timestamp {
			// A cast rounds, which could move the instant into the next day.
			if out[i], err = coerce(out[i], types.Of(types.TimestampNS), offset); err == nil {
				out[i], err = apply("floor_microseconds", offset, types.Of(k), new(FloorMicroseconds()), out[i])
			}
		} else {
			out[i], err = coerce(out[i], types.Of(k), offset)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

// Passes reports whether an argument of type t converts implicitly to a parameter of kind k.
func Passes(t types.Type, k types.Kind) bool {
	switch {
	case t.Kind == k || t.Kind == types.Null:
		return true
	case k == types.BigInt:
		return t.IsInteger()
	case k == types.Double:
		return t.IsNumber()
	}
	return k == types.Timestamp && (t.Kind == types.Date || t.Kind == types.TimestampNS)
}

// Mismatch is the error for arguments that the function does not take.
func (s *Site) Mismatch(signatures ...Signature) error {
	typs, hint := make([]string, len(s.Args)), ""
	for i, a := range s.Args {
		if typs[i] = a.Type.String(); a.Type.Kind == types.Varchar {
			hint = "; text needs a cast to be used as a number or a date, such as CAST(x AS DOUBLE)"
		}
	}
	call := &Expr{Name: s.Name}
	if call.isOperator() && len(typs) > 0 {
		return fault.New(fault.Type, "there is no operator for %s%s", call.spell(typs), hint)
	}
	if signatures != nil {
		forms := make([]string, len(signatures))
		for i, sig := range signatures {
			params := make([]string, len(sig.Params))
			for j, k := range sig.Params {
				params[j] = types.Of(k).String()
			}
			forms[i] = "(" + strings.Join(params, ", ") + ")"
		}
		hint = "; it takes " + strings.Join(forms, " or ")
	}
	return fault.New(fault.Type, "%s does not take (%s)%s", s.Name, strings.Join(typs, ", "), hint)
}

// ConstantText returns argument i, which selects what the function does.
func (s *Site) ConstantText(i int, what string) (string, error) {
	const mostMiB = 1 // no memory limit counts it
	size := ""
	if a := s.Args[i]; a.Op == OpCall && a.reads == noColumn { // too long to have been folded
		if v, ok := a.foldWithin(mostMiB << 20); ok {
			s.Args[i] = Const(v)
		} else {
			size = fmt.Sprintf(", and if it is computed, at most %d MiB", mostMiB)
		}
	}
	if !s.Args[i].IsText() {
		return "", fault.New(fault.Unsupported, "the %s of %s must be constant text%s", what, s.Name, size)
	}
	return s.Args[i].Value.Text, nil
}

// FloorMicroseconds turns a TIMESTAMP_NS into the TIMESTAMP at or before it.
func FloorMicroseconds() Function {
	return Rising(func(t int64) int64 { return calendar.FloorDiv(t, 1000) })
}
