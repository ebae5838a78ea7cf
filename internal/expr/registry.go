package expr

import (
	"maps"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// function is how a typed call is computed.
type function struct {
	run  kernel
	open func() kernel // instead of run, for a kernel that keeps state between batches

	// bounds gives a range of the results from known ranges of the arguments.
	bounds func(args []vec.Bounds) vec.Bounds

	err error // if set, what a failure raises

	seesNulls bool // otherwise any NULL argument makes the result NULL
	fails     bool // the kernel may call fail
	lenient   bool // a failure gives NULL, not an error
	cheap     bool // no slower than looking the result up in a table
}

type kinds = []types.Kind

// signature is a function over fixed types.
type signature struct {
	params kinds
	result types.Kind
	fn     *function
}

// definition is all that one name stands for.
type definition struct {
	name       string
	signatures []signature
	bind       func(*site) (*Expr, error) // for typing that signatures cannot state
}

var definitions = map[string]*definition{}

// named returns the definition of a name and its aliases, separated by commas.
func named(names string) *definition {
	all := strings.Split(names, ",")
	d := definitions[all[0]]
	if d == nil {
		d = &definition{name: all[0]}
	}
	for _, name := range all {
		definitions[name] = d
	}
	return d
}

// define adds a signature. The first that the arguments fit is chosen.
func define(names string, params kinds, result types.Kind, fn function) {
	d := named(names)
	d.signatures = append(d.signatures, signature{params, result, &fn})
}

// special has calls with least to most arguments typed by bind.
func special(names string, least, most int, bind func(*site) (*Expr, error)) {
	named(names).bind = func(s *site) (*Expr, error) {
		if n := len(s.args); n < least || n > most {
			return nil, s.mismatch()
		}
		return bind(s)
	}
}

// Exists reports whether Call knows the lower-case name.
func Exists(name string) bool { return definitions[name] != nil }

// Names returns the names of the functions, in order, without the operators.
func Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(definitions)), func(name string) bool {
		return name == "case" || (&Expr{Name: name}).isOperator()
	})
}

// Call applies a function or an operator, given by its lower-case name.
//
// The operators are spelled as in SQL: "+", "<>", "and", "like", "is not null",
// "is distinct from". "in" takes the operand and then the list; "case" takes
// each condition and its result, and then perhaps the ELSE.
//
// Both operands of a comparison come out with one type: the other operand's,
// if one is a constant which that type holds exactly.
func Call(name string, offset int, args ...*Expr) (*Expr, error) {
	d := definitions[name]
	if d == nil {
		return nil, fault.New(fault.Name, "there is no function %q%s", name, fault.Suggest(name, Names())).At(offset)
	}
	s := &site{d, offset, slices.Clone(args)}
	bind := d.bind
	if bind == nil {
		bind = (*site).resolve
	}
	e, err := bind(s)
	if err != nil {
		return nil, fault.Locate(err, offset)
	}
	return e, nil
}

// site is a call that is being typed.
type site struct {
	*definition
	offset int
	args   []*Expr
}

func (s *site) apply(t types.Type, fn *function) (*Expr, error) {
	return apply(s.name, s.offset, t, fn, s.args...)
}

// applyAs converts every argument to type from, and then applies fn.
func (s *site) applyAs(from, result types.Type, fn *function) (*Expr, error) {
	for i := range s.args {
		if err := s.coerce(i, from); err != nil {
			return nil, err
		}
	}
	return s.apply(result, fn)
}

func (s *site) coerce(i int, t types.Type) (err error) {
	s.args[i], err = coerce(s.args[i], t, s.offset)
	return err
}

func (s *site) resolve() (*Expr, error) { return s.resolveAmong(s.signatures...) }

// resolveAmong picks a signature, one that reads no text constant as another type if it can.
func (s *site) resolveAmong(signatures ...signature) (*Expr, error) {
	var misread error
	for _, parse := range []bool{false, true} {
		for _, sig := range signatures {
			if !slices.EqualFunc(s.args, sig.params, func(a *Expr, k types.Kind) bool {
				return passes(a.Type, k) || parse && a.isText()
			}) {
				continue
			}
			args, err := sig.convert(s.args, s.offset)
			if err == nil {
				return apply(s.name, s.offset, types.Of(sig.result), sig.fn, args...)
			}
			if misread == nil {
				misread = err
			}
		}
	}
	if misread != nil {
		return nil, misread
	}
	return nil, s.mismatch(signatures...)
}

func (sig signature) convert(args []*Expr, offset int) (out []*Expr, err error) {
	out = slices.Clone(args)
	for i, k := range sig.params {
		if out[i].Type.Kind == types.TimestampNS && k == types.Timestamp {
			// A cast rounds, which could move the instant into the next day.
			out[i], err = Call("floor_microseconds", offset, out[i])
		} else {
			out[i], err = coerce(out[i], types.Of(k), offset)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

// passes reports whether an argument of type t converts implicitly to a parameter of kind k.
func passes(t types.Type, k types.Kind) bool {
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

// mismatch is the error for arguments that the function does not take.
func (s *site) mismatch(signatures ...signature) error {
	typs, hint := make([]string, len(s.args)), ""
	for i, a := range s.args {
		if typs[i] = a.Type.String(); a.Type.Kind == types.Varchar {
			hint = "; text needs a cast to be used as a number or a date, such as CAST(x AS DOUBLE)"
		}
	}
	call := &Expr{Name: s.name}
	if call.isOperator() && len(typs) > 0 {
		return fault.New(fault.Type, "there is no operator for %s%s", call.spell(typs), hint)
	}
	if signatures != nil {
		forms := make([]string, len(signatures))
		for i, sig := range signatures {
			params := make([]string, len(sig.params))
			for j, k := range sig.params {
				params[j] = types.Of(k).String()
			}
			forms[i] = "(" + strings.Join(params, ", ") + ")"
		}
		hint = "; it takes " + strings.Join(forms, " or ")
	}
	return fault.New(fault.Type, "%s does not take (%s)%s", s.name, strings.Join(typs, ", "), hint)
}

// constantText returns argument i, which selects what the function does.
func (s *site) constantText(i int, what string) (string, error) {
	if !s.args[i].isText() {
		return "", fault.New(fault.Unsupported, "the %s of %s must be constant text", what, s.name)
	}
	return s.args[i].Value.Text, nil
}
