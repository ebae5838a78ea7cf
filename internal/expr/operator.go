package expr

import (
	"math"
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/simd"
)

// operator is how a call of one of the language's own forms is typed.
type operator struct {
	name        string
	least, most int // arguments
	bind        func(*Site) (*Expr, error)
}

const many = math.MaxInt

// operatorNamed returns an operator with no binder for an unknown name.
func operatorNamed(name string) operator {
	switch name {
	case "+":
		return operator{name, 1, 2, arithmetic(simd.Plus)}
	case "-":
		return operator{name, 1, 2, arithmetic(simd.Minus)}
	case "*":
		return operator{name, 2, 2, arithmetic(simd.Times)}
	case "/":
		return operator{name, 2, 2, bindDivide}
	case "//":
		return operator{name, 2, 2, bindWholeDivide}
	case "%":
		return operator{name, 2, 2, bindRemainder}
	case "abs", "@":
		return operator{"abs", 1, 1, bindAbs}
	case "&":
		return operator{name, 2, 2, bitwise(func(a, b uint64) uint64 { return a & b })}
	case "|":
		return operator{name, 2, 2, bitwise(func(a, b uint64) uint64 { return a | b })}
	case "xor":
		return operator{name, 2, 2, bitwise(func(a, b uint64) uint64 { return a ^ b })}
	case "~":
		return operator{name, 1, 1, bindComplement}
	case "<<":
		return operator{name, 2, 2, bindShiftLeft}
	case ">>":
		return operator{name, 2, 2, bindShiftRight}
	case "||":
		return operator{name, 2, 2, bindConcatenation}
	case "like", "ilike":
		return operator{name, 2, 3, bindLike}
	case "==":
		return operatorNamed("=")
	case "!=":
		return operatorNamed("<>")
	case "=", "<>", "<", ">", "<=", ">=", "is distinct from", "is not distinct from":
		return operator{name, 2, 2, bindComparison}
	case "in":
		return operator{name, 2, many, bindIn}
	case "and", "or":
		return operator{name, 1, many, bindJunction}
	case "not":
		return operator{name, 1, 1, bindNot}
	case "is null", "is not null":
		return operator{name, 1, 1, bindNullTest}
	case "case":
		return operator{name, 2, many, bindCase}
	case "coalesce":
		return operator{name, 1, many, unified(choosing)}
	case "nullif":
		return operator{name, 2, 2, bindNullif}
	case "least":
		return operator{name, 1, many, unified(extreme(-1))}
	case "greatest":
		return operator{name, 1, many, unified(extreme(1))}
	case "try":
		return operator{name, 1, 1, bindTry}
	}
	return operator{}
}

// IsOperator reports whether Call knows the lower-case name.
func IsOperator(name string) bool { return operatorNamed(name).bind != nil }

// Call applies an operator, given by its lower-case name. Named functions are
// package function's.
//
// The operators are spelled as in SQL: "+", "<>", "and", "like", "is not null",
// "is distinct from". "in" takes the operand and then the list; "case" takes
// each condition and its result, and then perhaps the ELSE. The forms that
// choose among their arguments count as operators too: "coalesce", "nullif",
// "least", "greatest", "abs" and "try".
//
// Both operands of a comparison come out with one type: the other operand's,
// if one is a constant which that type holds exactly.
func Call(name string, offset int, args ...*Expr) (*Expr, error) {
	op := operatorNamed(name)
	if op.bind == nil {
		return nil, fault.New(fault.Name, "there is no operator %q", name).At(offset)
	}
	s := &Site{op.name, offset, slices.Clone(args)}
	if len(args) < op.least || len(args) > op.most {
		return nil, fault.Locate(s.Mismatch(), offset)
	}
	e, err := op.bind(s)
	if err != nil {
		return nil, fault.Locate(err, offset)
	}
	return e, nil
}
