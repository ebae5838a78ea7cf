package expr

import (
	"strconv"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
)

// Placeholder returns an expression that stands for a numbered subquery, which depends
// on the arguments. The planner replaces it before anything is evaluated.
func Placeholder(number int, t types.Type, fails bool, offset int, args ...*Expr) *Expr {
	e := Fail(t, fault.New(fault.Unsupported, "a subquery is not supported here").At(offset))
	fn := *e.fn
	fn.Fails, fn.SeesNulls = fails, true
	return (&Expr{Op: OpCall, Type: t, Name: PlaceholderName(number), Column: number, Offset: offset, fn: &fn}).WithArgs(args)
}

const placeholderPrefix = "subquery"

// PlaceholderName is how a Placeholder is spelled.
func PlaceholderName(number int) string { return placeholderPrefix + "#" + strconv.Itoa(number+1) }

// Placeholder reports whether e is one, and its number.
func (e *Expr) Placeholder() (number int, ok bool) {
	return e.Column, len(e.Name) > len(placeholderPrefix) && e.Name[len(placeholderPrefix)] == '#'
}

// FailsItself reports whether the outermost operation of e can raise an error.
func (e *Expr) FailsItself() bool { return e.Op == OpCall && e.fn.Fails && !e.fn.Lenient }
