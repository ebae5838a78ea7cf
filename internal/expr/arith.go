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

func init() {
	special("+,add", 1, 2, arithmetic(simd.Plus))
	special("-,subtract", 1, 2, arithmetic(simd.Minus))
	special("*,multiply", 2, 2, arithmetic(simd.Times))
	special("/", 2, 2, bindDivide)
	special("//,divide", 2, 2, bindWholeDivide)
	special("%,mod", 2, 2, bindRemainder)
	special("abs,@", 1, 1, bindAbs)
}

// numbers reads the arguments as numbers, and returns the type of their sum:
// BIGINT or wider. It is not a number if some argument is not.
func (s *site) numbers() (types.Type, error) {
	for _, a := range s.args {
		if !a.Type.IsNumber() && a.Type.Kind != types.Null && !a.isText() {
			return a.Type, nil
		}
	}
	args, t, err := meet(s.args, s.offset)
	if err != nil {
		return t, err
	}
	switch s.args = args; {
	case t.Kind == types.Decimal:
		t.Precision = wide.MaxDigits
	case t.Kind < types.BigInt:
		t = bigint
	}
	return t, nil
}

func arithmetic(op simd.Operator) func(*site) (*Expr, error) {
	onFloats := &function{cheap: true, run: floatArithmetic(op)}
	onExact := &function{cheap: true, fails: true, run: exactArithmetic(op), bounds: func(r []vec.Bounds) vec.Bounds {
		return arithmeticBounds(op, r[0], r[1])
	}}
	return func(s *site) (*Expr, error) {
		t, err := s.numbers()
		switch {
		case err != nil:
			return nil, err
		case len(s.args) == 1 && op == simd.Plus && (t.IsNumber() || t.Kind == types.Interval):
			return s.args[0], nil
		case !t.IsNumber():
			return s.resolve()
		case len(s.args) == 1 && t.IsFloat():
			return s.applyAs(t, t, &negateFloat)
		case len(s.args) == 1:
			s.args = []*Expr{Const(vec.IntOf(bigint, 0)), s.args[0]}
		}
		if op == simd.Times && t.Kind == types.Decimal {
			if t.Scale = s.args[0].Type.Scale + s.args[1].Type.Scale; t.Scale <= maxProductScale {
				return s.apply(t, onExact)
			}
			t = double
		}
		switch {
		case t.IsFloat():
			return s.applyAs(t, t, onFloats)
		case t.IsInteger():
			return s.apply(t, onExact)
		}
		return s.applyScaled(t, onExact)
	}
}

// applyScaled brings exact operands to the scale of t, and applies fn.
func (s *site) applyScaled(t types.Type, fn *function) (*Expr, error) {
	for i, a := range s.args {
		if a.Type.Scale != t.Scale {
			if err := s.coerce(i, t); err != nil {
				return nil, err
			}
		}
	}
	return s.apply(t, fn)
}

var negateFloat = function{cheap: true, run: func(c *call) {
	out := c.floats()
	for i, x := range c.args[0].floats().data {
		out[i] = -x
	}
}}

// floatArithmetic serves FLOAT too: a double holds enough digits that rounding twice is rounding once.
func floatArithmetic(op simd.Operator) kernel {
	return func(c *call) { simd.Arithmetic(op, c.floats(), c.args[0].floats().data, c.args[1].floats().data) }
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
func exactArithmetic(op simd.Operator) kernel {
	return func(c *call) {
		a, b := &c.args[0], &c.args[1]
		if a.narrow() && b.narrow() {
			x, y := a.ints(), b.ints()
			r := arithmeticBounds(op, a.span(), b.span())
			if !r.Known {
				r = arithmeticBounds(op, measure(x, c.live), measure(y, c.live))
			}
			if r.Known {
				simd.Arithmetic(op, c.ints(), x.data, y.data)
				c.out.Bounds = r
				return
			}
		}
		lo, hi := limits(c.e.Type)
		x, y, out := a.wides(), b.wides(), c.wides()
		for _, i := range c.rows() {
			var ok bool
			if out[i], ok = checked(op, x.at(i), y.at(i)); !ok || !within(out[i], lo, hi) {
				c.fail(i, overflows(c.e.Type))
			}
		}
	}
}

var (
	floatDivide = function{cheap: true, run: floatArithmetic(simd.Over)}
	exactDivide = function{cheap: true, run: divideExactly}
)

func bindDivide(s *site) (*Expr, error) {
	switch t, err := s.numbers(); {
	case err != nil:
		return nil, err
	case isExact(t):
		return s.apply(double, &exactDivide)
	case t.IsFloat():
		return s.applyAs(double, double, &floatDivide)
	}
	return s.resolve()
}

// exactQuotient returns the division of integers or decimals that e is, or nil.
func (e *Expr) exactQuotient() *Expr {
	if e.Name == "/" && isExact(e.Args[0].Type) {
		return e
	}
	return e.quotient
}

func divideExactly(c *call) {
	a, b := &c.args[0], &c.args[1]
	tens := int(b.Type.Scale) - int(a.Type.Scale)
	if x, ok := a.exactFloats(max(0, tens), c.live); ok {
		if y, ok := b.exactFloats(max(0, -tens), c.live); ok {
			out := c.floats()
			simd.Arithmetic(simd.Over, out, x, y)
			simd.Arithmetic(simd.Plus, out, out, zeroFloat) // an exact zero has no sign
			return
		}
	}
	x, y, out := a.wides(), b.wides(), c.floats()
	for _, i := range c.rows() {
		out[i] = wide.Quotient(x.at(i), y.at(i), tens) + 0
	}
}

var zeroFloat = []float64{0}

// maxSmallTens is the highest power of ten below simd.SmallInt.
const maxSmallTens = 15

// exactFloats returns the stored integers times 10^tens as doubles, if that rounds none of the given rows.
func (o *operand) exactFloats(tens int, rows vec.Mask) ([]float64, bool) {
	if tens > maxSmallTens || !o.narrow() {
		return nil, false
	}
	x, factor := o.ints(), wide.Pow10[tens].Int64()
	small := func(r vec.Bounds) bool { return max(^r.Min, r.Max) < simd.SmallInt/factor-1 }
	if !small(o.span()) && !small(measure(x, rows)) {
		return nil, false
	}
	o.f64 = vec.Resize(o.f64, len(x.data))
	if simd.ToFloats(o.f64, x.data); tens > 0 {
		simd.Arithmetic(simd.Times, o.f64, o.f64, []float64{float64(factor)})
	}
	return o.f64, true
}

func bindWholeDivide(s *site) (*Expr, error) {
	switch t, err := s.numbers(); {
	case err != nil:
		return nil, err
	case t.IsInteger():
		return s.apply(t, &wholeQuotient)
	case t.Kind == types.Decimal:
		return s.apply(double, &function{fails: true, run: func(c *call) {
			divideExactly(c)
			divisor := c.args[1].wides()
			for _, i := range c.rows() {
				if divisor.at(i).IsZero() {
					c.fail(i, byZero)
				}
			}
		}})
	case t.IsFloat():
		return s.applyAs(t, t, new(pairwise(readFloats, readFloats, (*call).floats, byZero,
			func(x, y float64) (float64, bool) { return x / y, y != 0 })))
	}
	return nil, s.mismatch()
}

func bindRemainder(s *site) (*Expr, error) {
	switch t, err := s.numbers(); {
	case err != nil:
		return nil, err
	case isExact(t):
		return s.applyScaled(t, &remainder)
	case t.IsFloat():
		return s.applyAs(t, t, new(pairwise(readFloats, readFloats, (*call).floats, byZero,
			func(x, y float64) (float64, bool) { return math.Mod(x, y), y != 0 })))
	}
	return nil, s.mismatch()
}

var wholeQuotient = function{fails: true, run: func(c *call) { quoRem(c, true) }, bounds: func(r []vec.Bounds) vec.Bounds {
	switch a, b := r[0], r[1]; {
	case b.Min > 0:
		return vec.Between(min(a.Min/b.Min, a.Min/b.Max), max(a.Max/b.Min, a.Max/b.Max))
	case a.Min > math.MinInt64:
		return vec.Between(min(a.Min, -a.Max), max(a.Max, -a.Min))
	}
	return vec.Bounds{}
}}

var remainder = function{fails: true, run: func(c *call) { quoRem(c, false) }, bounds: func(r []vec.Bounds) vec.Bounds {
	most := max(^r[1].Min, max(r[1].Max, 1)-1)
	return vec.Between(max(min(r[0].Min, 0), -most), min(max(r[0].Max, 0), most))
}}

func quoRem(c *call, quotient bool) {
	a, b := &c.args[0], &c.args[1]
	// The one quotient that overflows is of the least integer by -1.
	if a.narrow() && b.narrow() {
		x, y := a.ints(), b.ints()
		if !quotient || b.span().Min >= 0 || measure(x, c.live).Min > math.MinInt64 {
			out := c.ints()
			for _, i := range c.rows() {
				switch d := y.at(i); {
				case d == 0:
					c.fail(i, byZero)
				case quotient:
					out[i] = x.at(i) / d
				default:
					out[i] = x.at(i) % d
				}
			}
			return
		}
	}
	least, _ := limits(c.e.Type)
	x, y, out := a.wides(), b.wides(), c.wides()
	for _, i := range c.rows() {
		switch d := y.at(i); {
		case d.IsZero():
			c.fail(i, byZero)
		case !quotient:
			_, out[i] = x.at(i).QuoRem(d)
		case x.at(i) == least && d == wide.From64(-1):
			c.fail(i, overflows(c.e.Type))
		default:
			out[i], _ = x.at(i).QuoRem(d)
		}
	}
}

func bindAbs(s *site) (*Expr, error) {
	switch t, err := s.numbers(); {
	case err != nil:
		return nil, err
	case t.IsFloat():
		return s.apply(t, &function{cheap: true, run: func(c *call) {
			out := c.floats()
			for i, x := range c.args[0].floats().data {
				out[i] = math.Abs(x)
			}
		}})
	case isExact(t):
		return s.apply(t, &exactAbs)
	}
	return nil, s.mismatch()
}

var exactAbs = function{cheap: true, fails: true, run: func(c *call) {
	a := &c.args[0]
	if a.narrow() {
		if x := a.ints(); measure(x, c.live).Min > math.MinInt64 {
			out := c.ints()
			for i, v := range x.data {
				out[i] = max(v, -v)
			}
			return
		}
	}
	_, hi := limits(c.e.Type)
	x, out := a.wides(), c.wides()
	for _, i := range c.rows() {
		if out[i] = x.at(i); out[i].Hi < 0 {
			out[i] = out[i].Neg()
		}
		if !within(out[i], wide.Int128{}, hi) {
			c.fail(i, overflows(c.e.Type))
		}
	}
}, bounds: func(r []vec.Bounds) vec.Bounds {
	if r[0].Min == math.MinInt64 {
		return vec.Bounds{}
	}
	return vec.Between(0, max(r[0].Max, -r[0].Min))
}}
