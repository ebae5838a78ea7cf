package expr

import (
	"cmp"
	"math"
	"math/big"
	"strings"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// A step of a calculation works on the top of a stack of exact values.
type step = byte

const (
	push     step = 'x' // the next leaf
	plus     step = '+'
	minus    step = '-'
	times    step = '*'
	over     step = '/'
	negate   step = 'n'
	absolute step = 'a'
)

// A calculation is the arithmetic of a formula, in postfix order. Its leaves are integers,
// decimals and fractions. Its result is rounded, or else is a fraction.
type calculation struct {
	steps    []step
	leaves   []*Expr
	rounding *rounding
}

const exactPrefix = "exact_"

// IsCalculation reports whether e works on exact values, so that its result does not
// depend on the scales of its arguments.
func (e *Expr) IsCalculation() bool { return strings.HasPrefix(e.Name, exactPrefix) }

// call returns the expression for c. The steps are part of its name, so that Equal compares them.
func (c calculation) call(name string, t types.Type, offset int, more ...*Expr) *Expr {
	fn := &Function{Fails: isExact(t), Lenient: c.rounding != nil && c.rounding.lenient, calculation: &c}
	fn.Open = func() Kernel { return (&calculator{calculation: &c}).run }
	return (&Expr{Op: OpCall, Type: t, Name: exactPrefix + name + ":" + string(c.steps), Offset: offset, fn: fn}).WithArgs(append(c.leaves, more...))
}

// spell writes the calculation as the query did.
func (c *calculation) spell(t types.Type, args []string) string {
	var stack []string
	for i, op := range c.steps {
		switch top := len(stack) - 1; op {
		case push:
			if stack = append(stack, args[0]); strings.Contains(args[0], " ") && len(c.steps) > 1 {
				stack[top+1] = "(" + args[0] + ")"
			}
			args = args[1:]
		case negate:
			stack[top] = "(- " + stack[top] + ")"
		case absolute:
			stack[top] = "abs(" + stack[top] + ")"
		default:
			text := stack[top-1] + " " + string(op) + " " + stack[top]
			if i < len(c.steps)-1 {
				text = "(" + text + ")"
			}
			stack = append(stack[:top-1], text)
		}
	}
	switch {
	case c.rounding == nil:
		return "exact(" + stack[0] + ")"
	case strings.HasSuffix(c.rounding.name, "cast"):
		return strings.ToUpper(c.rounding.name) + "(" + stack[0] + " AS " + t.String() + ")"
	}
	return c.rounding.name + "(" + stack[0] + ", " + args[0] + ")"
}

// terms is the numerators or the denominators of a batch. They stay in 64 bits while the
// ranges prove that they can.
type terms struct {
	ints   []int64 // nil if they are wide; one for each row, or a single one
	bounds vec.Bounds
	wides  []wide.Int128
}

var unitTerms = constantTerms(wide.From64(1))

func constantTerms(x wide.Int128) terms {
	if x.IsInt64() {
		return terms{ints: []int64{x.Int64()}, bounds: vec.Between(x.Int64(), x.Int64())}
	}
	return terms{wides: []wide.Int128{x}}
}

func (t terms) len() int { return len(t.ints) + len(t.wides) }

func (t terms) isOne() bool { return len(t.ints) == 1 && t.ints[0] == 1 }

func (t *terms) at(i uint32) wide.Int128 {
	if t.ints != nil {
		return wide.From64(t.ints[min(int(i), len(t.ints)-1)])
	}
	return t.wides[min(int(i), len(t.wides)-1)]
}

// quotients is an exact value for each row: num / den / 10^scale.
type quotients struct {
	num, den terms
	scale    int
}

// A calculator runs a calculation a batch at a time, in up to 128 bits. The rows that
// outgrow those or divide by zero are then done singly, at any length.
type calculator struct {
	*calculation
	*Invocation
	rows  []uint32
	long  vec.Mask // the rows to do singly
	stack []quotients
	ints  arena[int64]
	wides arena[wide.Int128]
}

// An arena lends slices, and takes back those that are no longer on the stack.
type arena[T any] struct{ free, lent [][]T }

func (a *arena[T]) take(n int) (s []T) {
	if last := len(a.free) - 1; last >= 0 {
		s, a.free = a.free[last], a.free[:last]
	}
	s = vec.Resize(s, n)
	a.lent = append(a.lent, s)
	return s
}

func (a *arena[T]) reclaim(stack []quotients, of func(*terms) []T) {
	kept := a.lent[:0]
	for _, s := range a.lent {
		held := false
		for i := range stack {
			num, den := of(&stack[i].num), of(&stack[i].den)
			held = held || len(num) > 0 && &num[0] == &s[0] || len(den) > 0 && &den[0] == &s[0]
		}
		if held {
			kept = append(kept, s)
		} else {
			a.free = append(a.free, s)
		}
	}
	a.lent = kept
}

func (k *calculator) reclaim() {
	k.ints.reclaim(k.stack, func(t *terms) []int64 { return t.ints })
	k.wides.reclaim(k.stack, func(t *terms) []wide.Int128 { return t.wides })
}

func (k *calculator) run(c *Invocation) {
	k.Invocation, k.rows, k.stack = c, c.Rows(), k.stack[:0]
	k.long.Fill(c.N, false)
	for i, leaf := 0, 0; i < len(k.steps) && len(k.rows) > 0; i++ {
		k.reclaim()
		switch top := len(k.stack) - 1; k.steps[i] {
		case push:
			k.stack, leaf = append(k.stack, k.leaf(&c.Args[leaf])), leaf+1
		case negate:
			k.stack[top].num = k.combine(simd.Minus, constantTerms(wide.Int128{}), k.stack[top].num)
		case absolute:
			k.stack[top].num, k.stack[top].den = k.magnitudes(k.stack[top].num), k.magnitudes(k.stack[top].den)
		default:
			k.stack = append(k.stack[:top-1], k.operate(k.steps[i], k.stack[top-1], k.stack[top]))
		}
	}
	if len(k.rows) == 0 {
		k.stack = append(k.stack, quotients{num: unitTerms, den: unitTerms})
	}
	if k.rounding == nil {
		k.encode(k.stack[0])
	} else {
		k.round(k.stack[0])
	}
}

func (k *calculator) leaf(a *Operand) quotients {
	q := quotients{den: unitTerms, scale: int(a.Type.Scale)}
	switch {
	case a.Type == Fraction:
		q.num, q.den = k.decode(a)
	case a.Narrow():
		q.num = terms{ints: a.Ints().Data, bounds: a.span()}
	default:
		q.num = terms{wides: a.Wides().Data}
	}
	return q
}

func (k *calculator) decode(a *Operand) (num, den terms) {
	num.wides, den.wides = k.wides.take(k.N), k.wides.take(k.N)
	for _, i := range k.rows {
		var ok bool
		if num.wides[i], den.wides[i], ok = wide.ReadFraction(a.Bytes(int(i))); !ok || den.wides[i].IsZero() {
			k.long.Set(int(i))
		}
	}
	return k.narrow(num), k.narrow(den)
}

// narrow returns wide terms in 64 bits, if all of them fit.
func (k *calculator) narrow(t terms) terms {
	ints := k.ints.take(k.N)
	for _, i := range k.rows {
		if !t.wides[i].IsInt64() {
			return t
		}
		ints[i] = t.wides[i].Int64()
	}
	return terms{ints: ints, bounds: measure(viewOf(ints), k.Live)}
}

func (k *calculator) operate(op step, a, b quotients) quotients {
	if op == over {
		k.markZeros(b.num)
		b = quotients{b.den, b.num, -b.scale}
	}
	if op == over || op == times {
		return quotients{k.multiply(a.num, b.num), k.multiply(a.den, b.den), a.scale + b.scale}
	}
	scale := max(a.scale, b.scale)
	x, y, den := k.shift(a.num, scale-a.scale), k.shift(b.num, scale-b.scale), a.den
	if len(a.den.ints) != 1 || len(b.den.ints) != 1 || a.den.ints[0] != b.den.ints[0] {
		x, y, den = k.multiply(x, b.den), k.multiply(y, a.den), k.multiply(a.den, b.den)
	}
	if op == plus {
		return quotients{k.combine(simd.Plus, x, y), den, scale}
	}
	return quotients{k.combine(simd.Minus, x, y), den, scale}
}

func (k *calculator) markZeros(t terms) {
	if t.ints != nil && (t.bounds.Min > 0 || measure(viewOf(t.ints), k.Live).Min > 0) {
		return
	}
	for _, i := range k.rows {
		if t.at(i).IsZero() {
			k.long.Set(int(i))
		}
	}
}

// shift multiplies by 10^n, for n of at least zero.
func (k *calculator) shift(t terms, n int) terms {
	if n > wide.MaxDigits {
		k.long.Fill(k.N, true)
	}
	if n == 0 || n > wide.MaxDigits {
		return t
	}
	return k.multiply(t, constantTerms(wide.Pow10[n]))
}

func (k *calculator) multiply(a, b terms) terms {
	switch {
	case a.isOne():
		return b
	case b.isOne():
		return a
	}
	return k.combine(simd.Times, a, b)
}

func (k *calculator) combine(op simd.Operator, a, b terms) terms {
	n := max(a.len(), b.len())
	if a.ints != nil && b.ints != nil {
		r := arithmeticBounds(op, a.bounds, b.bounds)
		if !r.Known {
			r = arithmeticBounds(op, measure(viewOf(a.ints), k.Live), measure(viewOf(b.ints), k.Live))
		}
		if r.Known {
			out := k.ints.take(n)
			simd.Arithmetic(op, out, a.ints, b.ints)
			return terms{ints: out, bounds: r}
		}
	}
	out := k.wides.take(k.N)
	for _, i := range k.rows {
		var ok bool
		if out[i], ok = checked(op, a.at(i), b.at(i)); !ok {
			k.long.Set(int(i))
		}
	}
	return terms{wides: out}
}

func (k *calculator) magnitudes(t terms) terms {
	if t.ints != nil && measure(viewOf(t.ints), k.Live).Min >= 0 {
		return t
	}
	out := k.wides.take(k.N)
	for _, i := range k.rows {
		if out[i] = t.at(i); out[i].Hi < 0 {
			out[i] = out[i].Neg()
		}
		if out[i].Hi < 0 {
			k.long.Set(int(i))
		}
	}
	return k.narrow(terms{wides: out})
}

// unscaled returns the terms of q × 10^places.
func (k *calculator) unscaled(q quotients, places int) (num, den terms) {
	return k.shift(q.num, max(0, places-q.scale)), k.shift(q.den, max(0, q.scale-places))
}

func (k *calculator) encode(q quotients) {
	num, den := k.unscaled(q, 0)
	heap := k.Texts()
	for _, i := range k.rows {
		if k.long.Has(int(i)) {
			heap = k.Put(i, k.singly(i).Append(heap))
		} else {
			heap = k.Put(i, wide.AppendFraction(heap, num.at(i), den.at(i)))
		}
	}
}

// mostBits bounds the terms of an exact value, about 4,900 digits. Squaring a number at each of a few
// dozen levels would otherwise never end. A longer one goes on as the nearest DOUBLE.
const mostBits = 1 << 14

// singly computes one row at any length. Infinities and NaN follow the rules of DOUBLE.
func (k *calculator) singly(row uint32) wide.Real {
	var stack []wide.Real
	leaves := k.Args
	for _, op := range k.steps {
		switch top := len(stack) - 1; op {
		case push:
			stack, leaves = append(stack, realAt(&leaves[0], int(row))), leaves[1:]
		case negate, absolute:
			if op == negate || signOf(stack[top]) < 0 {
				stack[top] = operateOnReals(times, stack[top], wide.RealOf(-1))
			}
		default:
			stack = append(stack[:top-1], operateOnReals(op, stack[top-1], stack[top]))
		}
	}
	return stack[0]
}

func realAt(a *Operand, row int) wide.Real {
	if a.Type == Fraction {
		return wide.ReadReal(a.Bytes(row))
	}
	return wide.Real{Rat: new(big.Rat).SetFrac(a.Value(row).Int.Big(), wide.Pow10[a.Type.Scale].Big())}
}

// signOf stands for x where the other operand is not finite, or is a zero divisor.
func signOf(x wide.Real) float64 {
	if x.Rat == nil {
		return x.Special
	}
	return float64(x.Rat.Sign())
}

func operateOnReals(op step, a, b wide.Real) wide.Real {
	if a.Rat == nil || b.Rat == nil || op == over && b.Rat.Sign() == 0 {
		switch x, y := signOf(a), signOf(b); op {
		case plus:
			return wide.RealOf(x + y)
		case minus:
			return wide.RealOf(x - y)
		case times:
			return wide.RealOf(x * y)
		default:
			return wide.RealOf(x / y)
		}
	}
	x := wide.Real{Rat: new(big.Rat)}
	switch op {
	case plus:
		x.Rat.Add(a.Rat, b.Rat)
	case minus:
		x.Rat.Sub(a.Rat, b.Rat)
	case times:
		x.Rat.Mul(a.Rat, b.Rat)
	default:
		x.Rat.Quo(a.Rat, b.Rat)
	}
	if max(x.Rat.Num().BitLen(), x.Rat.Denom().BitLen()) > mostBits {
		return wide.RealOf(x.Float())
	}
	return x
}

// compareFractions orders as DOUBLEs are ordered: NaN is equal to itself, and the greatest.
func compareFractions(a, b *vec.Vector, row int) int {
	an, ad, aShort := wide.ReadFraction(a.Bytes(row))
	bn, bd, bShort := wide.ReadFraction(b.Bytes(row))
	if signs := ad.Sign() * bd.Sign(); aShort && bShort && signs != 0 {
		x, xFits := checked(simd.Times, an, bd)
		if y, yFits := checked(simd.Times, bn, ad); xFits && yFits {
			return signs * x.Cmp(y)
		}
	}
	x, y := wide.ReadReal(a.Bytes(row)), wide.ReadReal(b.Bytes(row))
	if x.Rat != nil && y.Rat != nil {
		return x.Rat.Cmp(y.Rat)
	}
	return cmp.Compare(-signOf(y), -signOf(x)) // which puts NaN first
}

var (
	leastFraction    = extremeBy(-1, compareFractions)
	greatestFraction = extremeBy(1, compareFractions)

	fractionUnless = Function{SeesNulls: true, Run: func(c *Invocation) {
		a, b, heap := c.Args[0].Vector, c.Args[1].Vector, c.Texts()
		for _, i := range c.Rows() {
			if row := int(i); a.IsNull(row) || !b.IsNull(row) && compareFractions(a, b, row) == 0 {
				c.Null(i)
			} else {
				heap = c.Put(i, append(heap, a.Bytes(row)...))
			}
		}
	}}

	nearestDouble = Function{Run: func(c *Invocation) {
		out := c.Floats()
		for _, i := range c.Rows() {
			if num, den, ok := wide.ReadFraction(c.Args[0].Bytes(int(i))); ok {
				out[i] = wide.Quotient(num, den, 0) + 0
			} else {
				out[i] = wide.ReadReal(c.Args[0].Bytes(int(i))).Float()
			}
		}
	}}

	fromDouble = Function{Run: func(c *Invocation) {
		x, places, heap := c.Args[0].Floats(), max(0, c.places().At(0)), c.Texts()
		for _, i := range c.Rows() {
			if units := math.Round(x.At(i) * math.Pow10(int(places))); len(c.Args) == 2 && math.Abs(units) < mostExact {
				heap = c.Put(i, wide.AppendFraction(heap, wide.From64(int64(units)), wide.Pow10[places]))
			} else {
				heap = c.Put(i, wide.RealOf(x.At(i)).Append(heap))
			}
		}
	}}
)

const (
	maxExactTens = 22      // the highest power of ten that a double holds
	mostExact    = 1 << 50 // below this, an error of two roundings is less than a half
)
