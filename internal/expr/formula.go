package expr

import (
	"slices"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// A formula is a DOUBLE that is made of integers and decimals by + - * /, abs, CASE,
// coalesce, nullif, least, greatest and round. It has an exact value, and that is what a
// rounding sees. The rounding is restated as a call whose arguments are the formula's
// exact leaves, and which does the arithmetic between them in fractions:
//
//	round(a * (b / c) + d, 2)    →    exact round "xxx/*x+" (a, b, c, d, 2)
//
// Where an exact value must be chosen among others, or be a column, it is a fraction: a
// BLOB as package wide writes it. Only the plan knows whether a DOUBLE column holds a
// formula, so all but constants and plain quotients wait for Exactly.

// Fraction is the type of an exact value.
var Fraction = types.Of(types.Blob)

// A rounding is how a call rounds its first argument, to the places in any second.
type rounding struct {
	name    string // of the function or the cast
	dir     Direction
	lenient bool
}

// Fractions gives the exact value of a DOUBLE column or subquery, or nil if it has none.
type Fractions func(*Expr) *Expr

func noFractions(*Expr) *Expr { return nil }

// isFormula reports whether a call is a formula, provided that its DOUBLE columns are.
func (e *Expr) isFormula() bool {
	if e.Type != double {
		return false
	}
	if _, waits := e.Placeholder(); waits || e.fn == &nearestDouble {
		return true
	}
	if e.isPending() || e.fn.calculation != nil {
		places := e.places()
		return places.Op == OpConst && Within(places.Value.Int, wide.From64(-maxPlaces), wide.From64(maxExactTens))
	}
	switch e.Name {
	case "cast":
		return isExact(e.Args[0].Type) && !e.fn.approximates
	case "+", "-", "*", "/", "abs", "case", "coalesce", "least", "greatest":
		for i, a := range e.Args {
			if !a.formula && !isExact(a.Type) && (e.Name != "case" || isResult(i, len(e.Args))) {
				return false
			}
		}
		return true
	}
	return false
}

// IsFormula reports whether e has an exact value, provided that its DOUBLE columns do.
func (e *Expr) IsFormula() bool { return e.formula }

func (e *Expr) isPending() bool { return e.Op == OpCall && e.fn.rounding != nil && e.Args[0].formula }

// Approximate is the cast of an exact number to DOUBLE that a query asks for. Unlike one
// that an operator brings about, it gives an ordinary DOUBLE.
func Approximate(e *Expr, offset int) (*Expr, error) {
	fn := conversion(e.Type, double)
	fn.approximates = true
	return apply("cast", offset, double, &fn, e)
}

// exactQuotient returns the division of integers or decimals that e is, or nil.
func (e *Expr) exactQuotient() *Expr {
	if e = e.unfolded(); e.Name == "/" && isExact(e.Args[0].Type) {
		return e
	}
	return nil
}

func (e *Expr) unfolded() *Expr {
	if e.origin != nil {
		return e.origin
	}
	return e
}

// Exactly returns e with each rounding of a formula done on its exact value. No type changes.
func Exactly(e *Expr, of Fractions) *Expr {
	return e.Rewrite(func(e *Expr) *Expr {
		if !e.pending {
			return e
		}
		if !e.isPending() {
			return nil
		}
		if exact := e.exactly(of); exact != nil {
			return Exactly(exact, of) // its leaves may round too
		}
		return nil
	})
}

// places is how many a rounding keeps.
func (e *Expr) places() *Expr {
	if len(e.Args) == 1 {
		return Const(vec.IntOf(bigint, int64(e.Type.Scale)))
	}
	return e.Args[len(e.Args)-1]
}

// exactly restates a pending rounding, or returns nil if some part is an ordinary DOUBLE.
func (e *Expr) exactly(of Fractions) *Expr {
	r, x, places := *e.fn.rounding, e.Args[0], e.places()
	if r.lenient || places.Op != OpConst {
		return r.of(x, places, e.Type, e.Offset, of)
	}
	// Rounding each branch of a choice saves making fractions.
	return restate(x, e.Type, func(x *Expr) *Expr { return r.of(x, places, e.Type, e.Offset, of) })
}

// of returns the rounding of x into type t, or nil.
func (r rounding) of(x, places *Expr, t types.Type, offset int, of Fractions) *Expr {
	var c calculation
	if !c.add(x, of) {
		return nil
	}
	c.rounding = &r
	return c.call(r.name, t, offset, places)
}

// FractionOf returns the exact value of e, or nil if it has none.
func FractionOf(e *Expr, of Fractions) *Expr {
	return restate(e, Fraction, func(e *Expr) *Expr {
		var c calculation
		switch {
		case !c.add(e, of):
			return nil
		case len(c.steps) == 1 && c.leaves[0].Type == Fraction:
			return c.leaves[0]
		}
		return c.call("fraction", Fraction, e.Offset)
	})
}

// isNullif recognises the CASE that nullif stands for, where it compares formulas.
func (e *Expr) isNullif() bool {
	if e.Name != "case" || len(e.Args) != 3 || e.Args[1].Op != OpConst || !e.Args[1].Value.Null {
		return false
	}
	same := e.Args[0].unfolded()
	return same.Name == "=" && Equal(same.Args[0], e.Args[2]) && same.Args[1].formula
}

// restate applies f, which gives type t or nil, to e, or to each result if e is a CASE or
// coalesce. Conditions stay as they are.
func restate(e *Expr, t types.Type, f func(*Expr) *Expr) *Expr {
	if e = e.unfolded(); !e.formula {
		return nil
	}
	if e.Name != "case" && e.Name != "coalesce" || e.isNullif() {
		return f(e)
	}
	return restateResults(e, t, f)
}

func restateResults(e *Expr, t types.Type, f func(*Expr) *Expr) *Expr {
	choice, args := *e, slices.Clone(e.Args)
	for i, a := range args {
		if e.Name == "case" && !isResult(i, len(args)) {
			continue
		}
		if args[i] = restate(a, t, f); args[i] == nil {
			return nil
		}
	}
	choice.Type = t
	return choice.WithArgs(args)
}

// pick returns the exact value of a least, greatest or nullif, or nil.
func pick(name string, fn *Function, operands []*Expr, of Fractions) *Expr {
	args := make([]*Expr, len(operands))
	for i, a := range operands {
		if args[i] = FractionOf(a, of); args[i] == nil {
			return nil
		}
	}
	return (&Expr{Op: OpCall, Type: Fraction, Name: exactPrefix + name, fn: fn}).WithArgs(args)
}

// add appends the steps that compute e, and reports whether it has an exact value.
func (c *calculation) add(e *Expr, of Fractions) bool {
	e = e.unfolded()
	leaf := e
	switch _, waits := e.Placeholder(); {
	case isExact(e.Type):
	case !e.formula:
		return false
	case e.Op == OpConst:
		leaf = Const(vec.NullOf(Fraction))
	case e.Op == OpColumn || waits:
		leaf = of(e)
	case e.Name == "cast" || e.fn == &nearestDouble:
		leaf = e.Args[0]
	case e.fn.calculation != nil:
		leaf = doubleAsFraction(e, e.places())
	case e.isPending():
		rounded := e.exactly(of)
		return rounded != nil && c.add(rounded, of)
	case e.Name == "least":
		leaf = pick(e.Name, leastFraction, e.Args, of)
	case e.Name == "greatest":
		leaf = pick(e.Name, greatestFraction, e.Args, of)
	case e.isNullif():
		if leaf = pick("nullif", &fractionUnless, e.Args[0].unfolded().Args, of); leaf != nil {
			break
		}
		fallthrough // it compares with an ordinary DOUBLE
	case e.Name == "case" || e.Name == "coalesce":
		leaf = restateResults(e, Fraction, func(e *Expr) *Expr { return FractionOf(e, of) })
	default:
		for _, a := range e.Args {
			if !c.add(a, of) {
				return false
			}
		}
		op := e.Name[0]
		if op == minus && len(e.Args) == 1 {
			op = negate
		}
		c.steps = append(c.steps, op)
		return true
	}
	c.steps, c.leaves = append(c.steps, push), append(c.leaves, leaf)
	return leaf != nil
}

// NearestDouble returns a fraction as a DOUBLE, whose exact value it still is.
func NearestDouble(fraction *Expr) *Expr {
	return (&Expr{Op: OpCall, Type: double, Name: "nearest_double", fn: &nearestDouble}).WithArgs([]*Expr{fraction})
}

// DoubleAsFraction returns the value of an ordinary DOUBLE as a fraction.
func DoubleAsFraction(e *Expr) *Expr { return doubleAsFraction(e) }

// doubleAsFraction takes a DOUBLE and, if that has been rounded, the places that it was rounded to.
func doubleAsFraction(args ...*Expr) *Expr {
	return (&Expr{Op: OpCall, Type: Fraction, Name: exactPrefix + "double", fn: &fromDouble}).WithArgs(args)
}
