package expr

import (
	"math"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// maxProductScale is the greatest scale of a product that stays DECIMAL.
const maxProductScale = 24

const byZero = "division by zero; nullif(divisor, 0) gives NULL instead"

// Numbers reads the arguments as numbers, and returns the type of their sum:
// BIGINT or wider. It is not a number if some argument is not.
func (s *Site) Numbers() (types.Type, error) {
	for _, a := range s.Args {
		if !a.Type.IsNumber() && a.Type.Kind != types.Null && !a.IsText() {
			return a.Type, nil
		}
	}
	args, t, err := meet(s.Args, s.Offset)
	if err != nil {
		return t, err
	}
	switch s.Args = args; {
	case t.Kind == types.Decimal:
		t.Precision = wide.MaxDigits
	case t.Kind < types.BigInt:
		t = bigint
	}
	return t, nil
}

func arithmetic(op simd.Operator) func(*Site) (*Expr, error) {
	onFloats := &Function{Cheap: true, Run: floatArithmetic(op)}
	onExact := &Function{Cheap: true, Fails: true, Run: exactArithmetic(op), Bounds: func(r []vec.Bounds) vec.Bounds {
		return arithmeticBounds(op, r[0], r[1])
	}}
	return func(s *Site) (*Expr, error) {
		t, err := s.Numbers()
		switch {
		case err != nil:
			return nil, err
		case len(s.Args) == 1 && op == simd.Plus && (t.IsNumber() || t.Kind == types.Interval):
			return s.Args[0], nil
		case !t.IsNumber():
			return s.temporalArithmetic()
		case len(s.Args) == 1 && t.IsFloat():
			return s.ApplyAs(t, t, &negateFloat)
		case len(s.Args) == 1:
			s.Args = []*Expr{Const(vec.IntOf(bigint, 0)), s.Args[0]}
		}
		if op == simd.Times && t.Kind == types.Decimal {
			if t.Scale = s.Args[0].Type.Scale + s.Args[1].Type.Scale; t.Scale <= maxProductScale {
				return s.Apply(t, onExact)
			}
			t = double
		}
		switch {
		case t.IsFloat():
			return s.ApplyAs(t, t, onFloats)
		case t.IsInteger():
			return s.Apply(t, onExact)
		}
		return s.applyScaled(t, onExact)
	}
}

// applyScaled brings exact operands to the scale of t, and applies fn.
func (s *Site) applyScaled(t types.Type, fn *Function) (*Expr, error) {
	for i, a := range s.Args {
		if a.Type.Scale != t.Scale {
			if err := s.Coerce(i, t); err != nil {
				return nil, err
			}
		}
	}
	return s.Apply(t, fn)
}

var negateFloat = Function{Cheap: true, Run: func(c *Invocation) {
	out := c.Floats()
	for i, x := range c.Args[0].Floats().Data {
		out[i] = -x
	}
}}

// floatArithmetic serves FLOAT too: a double holds enough digits that rounding twice is rounding once.
func floatArithmetic(op simd.Operator) Kernel {
	return func(c *Invocation) { simd.Arithmetic(op, c.Floats(), c.Args[0].Floats().Data, c.Args[1].Floats().Data) }
}

// arithmeticBounds returns the range of a op b, unknown if it passes 64 bits.
func arithmeticBounds(op simd.Operator, a, b vec.Bounds) vec.Bounds {
	r := vec.Between(math.MaxInt64, math.MinInt64)
	for _, x := range [...]int64{a.Min, a.Max} {
		for _, y := range [...]int64{b.Min, b.Max} {
			corner, _ := checked(op, wide.From64(x), wide.From64(y))
			if !corner.IsInt64() {
				return vec.Bounds{}
			}
			r.Min, r.Max = min(r.Min, corner.Int64()), max(r.Max, corner.Int64())
		}
	}
	return r
}

func checked(op simd.Operator, a, b wide.Int128) (wide.Int128, bool) {
	switch {
	case op == simd.Plus:
		return a.AddCheck(b)
	case op == simd.Minus:
		return a.SubCheck(b)
	case a.IsInt64() && b.IsInt64():
		return wide.Mul64(a.Int64(), b.Int64()), true
	}
	return a.MulCheck(b)
}

func overflows(t types.Type) string {
	if t.Kind == types.BigInt {
		return "the result overflows BIGINT; cast an operand to HUGEINT or DOUBLE"
	}
	return "the result overflows " + t.String() + "; cast an operand to DOUBLE"
}

// exactArithmetic stays in 64 bits if the operands' ranges, as given or else as
// measured, prove that no row can overflow.
func exactArithmetic(op simd.Operator) Kernel {
	return func(c *Invocation) {
		a, b := &c.Args[0], &c.Args[1]
		if a.Narrow() && b.Narrow() {
			x, y := a.Ints(), b.Ints()
			r := arithmeticBounds(op, a.span(), b.span())
			if !r.Known {
				r = arithmeticBounds(op, measure(x, c.Live), measure(y, c.Live))
			}
			if r.Known {
				simd.Arithmetic(op, c.Ints(), x.Data, y.Data)
				c.Out.Bounds = r
				return
			}
		}
		lo, hi := Limits(c.e.Type)
		x, y, out := a.Wides(), b.Wides(), c.Wides()
		for _, i := range c.Rows() {
			var ok bool
			if out[i], ok = checked(op, x.At(i), y.At(i)); !ok || !Within(out[i], lo, hi) {
				c.Fail(i, overflows(c.e.Type))
			}
		}
	}
}

var (
	floatDivide = Function{Cheap: true, Run: floatArithmetic(simd.Over)}
	exactDivide = Function{Cheap: true, Run: divideExactly}
)

func bindDivide(s *Site) (*Expr, error) {
	switch t, err := s.Numbers(); {
	case err != nil:
		return nil, err
	case isExact(t):
		return s.Apply(double, &exactDivide)
	case t.IsFloat():
		return s.ApplyAs(double, double, &floatDivide)
	}
	return s.temporalArithmetic()
}

func divideExactly(c *Invocation) {
	a, b := &c.Args[0], &c.Args[1]
	tens := int(b.Type.Scale) - int(a.Type.Scale)
	if x, ok := a.exactFloats(max(0, tens), c.Live); ok {
		if y, ok := b.exactFloats(max(0, -tens), c.Live); ok {
			out := c.Floats()
			simd.Arithmetic(simd.Over, out, x, y)
			simd.Arithmetic(simd.Plus, out, out, zeroFloat) // an exact zero has no sign
			return
		}
	}
	x, y, out := a.Wides(), b.Wides(), c.Floats()
	for _, i := range c.Rows() {
		out[i] = wide.Quotient(x.At(i), y.At(i), tens) + 0
	}
}

var zeroFloat = []float64{0}

// maxSmallTens is the highest power of ten below simd.SmallInt.
const maxSmallTens = 15

// exactFloats returns the stored integers times 10^tens as doubles, if that rounds none of the given rows.
func (o *Operand) exactFloats(tens int, rows vec.Mask) ([]float64, bool) {
	if tens > maxSmallTens || !o.Narrow() {
		return nil, false
	}
	x, factor := o.Ints(), wide.Pow10[tens].Int64()
	small := func(r vec.Bounds) bool { return max(^r.Min, r.Max) < simd.SmallInt/factor-1 }
	if !small(o.span()) && !small(measure(x, rows)) {
		return nil, false
	}
	o.f64 = vec.Resize(o.f64, len(x.Data))
	if simd.ToFloats(o.f64, x.Data); tens > 0 {
		simd.Arithmetic(simd.Times, o.f64, o.f64, []float64{float64(factor)})
	}
	return o.f64, true
}

func bindWholeDivide(s *Site) (*Expr, error) {
	switch t, err := s.Numbers(); {
	case err != nil:
		return nil, err
	case t.IsInteger():
		return s.Apply(t, &wholeQuotient)
	case t.Kind == types.Decimal:
		return s.Apply(double, &Function{Fails: true, Run: func(c *Invocation) {
			divideExactly(c)
			divisor := c.Args[1].Wides()
			for _, i := range c.Rows() {
				if divisor.At(i).IsZero() {
					c.Fail(i, byZero)
				}
			}
		}})
	case t.IsFloat():
		return s.ApplyAs(t, t, new(Pairwise(readFloats, readFloats, (*Invocation).Floats, byZero,
			func(x, y float64) (float64, bool) { return x / y, y != 0 })))
	}
	return nil, s.Mismatch()
}

func bindRemainder(s *Site) (*Expr, error) {
	switch t, err := s.Numbers(); {
	case err != nil:
		return nil, err
	case isExact(t):
		return s.applyScaled(t, &remainder)
	case t.IsFloat():
		return s.ApplyAs(t, t, new(Pairwise(readFloats, readFloats, (*Invocation).Floats, byZero,
			func(x, y float64) (float64, bool) { return math.Mod(x, y), y != 0 })))
	}
	return nil, s.Mismatch()
}

var wholeQuotient = Function{Fails: true, Run: func(c *Invocation) { quoRem(c, true) }, Bounds: func(r []vec.Bounds) vec.Bounds {
	switch a, b := r[0], r[1]; {
	case b.Min > 0:
		return vec.Between(min(a.Min/b.Min, a.Min/b.Max), max(a.Max/b.Min, a.Max/b.Max))
	case a.Min > math.MinInt64:
		return vec.Between(min(a.Min, -a.Max), max(a.Max, -a.Min))
	}
	return vec.Bounds{}
}}

var remainder = Function{Fails: true, Run: func(c *Invocation) { quoRem(c, false) }, Bounds: func(r []vec.Bounds) vec.Bounds {
	most := max(^r[1].Min, max(r[1].Max, 1)-1)
	return vec.Between(max(min(r[0].Min, 0), -most), min(max(r[0].Max, 0), most))
}}

func quoRem(c *Invocation, quotient bool) {
	a, b := &c.Args[0], &c.Args[1]
	// The one quotient that overflows is of the least integer by -1.
	if a.Narrow() && b.Narrow() {
		x, y := a.Ints(), b.Ints()
		if !quotient || b.span().Min >= 0 || measure(x, c.Live).Min > math.MinInt64 {
			out := c.Ints()
			for _, i := range c.Rows() {
				switch d := y.At(i); {
				case d == 0:
					c.Fail(i, byZero)
				case quotient:
					out[i] = x.At(i) / d
				default:
					out[i] = x.At(i) % d
				}
			}
			return
		}
	}
	least, _ := Limits(c.e.Type)
	x, y, out := a.Wides(), b.Wides(), c.Wides()
	for _, i := range c.Rows() {
		switch d := y.At(i); {
		case d.IsZero():
			c.Fail(i, byZero)
		case !quotient:
			_, out[i] = x.At(i).QuoRem(d)
		case x.At(i) == least && d == wide.From64(-1):
			c.Fail(i, overflows(c.e.Type))
		default:
			out[i], _ = x.At(i).QuoRem(d)
		}
	}
}

func bindAbs(s *Site) (*Expr, error) {
	switch t, err := s.Numbers(); {
	case err != nil:
		return nil, err
	case t.IsFloat():
		return s.Apply(t, &Function{Cheap: true, Run: func(c *Invocation) {
			out := c.Floats()
			for i, x := range c.Args[0].Floats().Data {
				out[i] = math.Abs(x)
			}
		}})
	case isExact(t):
		return s.Apply(t, &exactAbs)
	}
	return nil, s.Mismatch()
}

var exactAbs = Function{Cheap: true, Fails: true, Run: func(c *Invocation) {
	a := &c.Args[0]
	if a.Narrow() {
		if x := a.Ints(); measure(x, c.Live).Min > math.MinInt64 {
			out := c.Ints()
			for i, v := range x.Data {
				out[i] = max(v, -v)
			}
			return
		}
	}
	_, hi := Limits(c.e.Type)
	x, out := a.Wides(), c.Wides()
	for _, i := range c.Rows() {
		if out[i] = x.At(i); out[i].Hi < 0 {
			out[i] = out[i].Neg()
		}
		if !Within(out[i], wide.Int128{}, hi) {
			c.Fail(i, overflows(c.e.Type))
		}
	}
}, Bounds: func(r []vec.Bounds) vec.Bounds {
	if r[0].Min == math.MinInt64 {
		return vec.Bounds{}
	}
	return vec.Between(0, max(r[0].Max, -r[0].Min))
}}
