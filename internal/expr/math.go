package expr

import (
	"math"

	"github.com/sumac/sumac/internal/dmath"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

func init() {
	one, two := kinds{types.Double}, kinds{types.Double, types.Double}
	for names, f := range map[string]func(float64) float64{
		"sqrt": math.Sqrt, "cbrt": dmath.Cbrt, "exp": dmath.Exp,
		"ln": dmath.Log, "log": dmath.Log10, "log10": dmath.Log10, "log2": dmath.Log2,
		"sin": dmath.Sin, "cos": dmath.Cos, "tan": dmath.Tan, "cot": dmath.Cot,
		"asin": dmath.Asin, "acos": dmath.Acos, "atan": dmath.Atan,
		"sinh": dmath.Sinh, "cosh": dmath.Cosh, "tanh": dmath.Tanh,
		"degrees": func(x float64) float64 { return x * (180 / math.Pi) },
		"radians": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		define(names, one, types.Double, function{run: func(c *call) {
			x, out := c.args[0].floats(), c.floats()
			for _, i := range c.rows() {
				out[i] = f(x.at(i))
			}
		}})
	}
	for names, f := range map[string]func(x, y float64) float64{"pow,power,**,^": dmath.Pow, "log": dmath.LogBase, "atan2": dmath.Atan2} {
		define(names, two, types.Double, function{run: func(c *call) {
			x, y, out := c.args[0].floats(), c.args[1].floats(), c.floats()
			for _, i := range c.rows() {
				out[i] = f(x.at(i), y.at(i))
			}
		}})
	}
	for name, f := range map[string]func(float64) bool{
		"isnan":    math.IsNaN,
		"isinf":    func(x float64) bool { return math.IsInf(x, 0) },
		"isfinite": func(x float64) bool { return math.Abs(x) <= math.MaxFloat64 },
	} {
		define(name, one, types.Boolean, unary(readFloats, (*call).bools, "", func(x float64) (bool, bool) { return f(x), true }))
	}
	define("pi", nil, types.Double, function{run: func(c *call) { c.floats()[0] = math.Pi }})
	// No exact number that is not zero becomes a zero double.
	define("sign", one, types.TinyInt, unary(readFloats, (*call).ints, "", func(x float64) (int64, bool) {
		if x == 0 || math.IsNaN(x) {
			return 0, true
		}
		return int64(math.Copysign(1, x)), true
	}))
	special("width_bucket", 4, 4, bindWidthBucket)

	bitwise("&", func(a, b uint64) uint64 { return a & b })
	bitwise("|", func(a, b uint64) uint64 { return a | b })
	bitwise("xor", func(a, b uint64) uint64 { return a ^ b })
	special("~", 1, 1, func(s *site) (*Expr, error) { return Call("xor", s.offset, s.args[0], Const(vec.IntOf(bigint, -1))) })
	whole := kinds{types.BigInt, types.BigInt}
	define("<<", whole, types.BigInt, pairwise(readInts, readInts, (*call).ints, "an operand is negative, or the result overflows BIGINT",
		func(x, n int64) (int64, bool) { return x << uint64(n), x >= 0 && n >= 0 && x<<n>>n == x }))
	define(">>", whole, types.BigInt, pairwise(readInts, readInts, (*call).ints, "", func(x, n int64) (int64, bool) {
		if n < 0 || n >= 64 {
			return 0, true
		}
		return x >> n, true
	}))
}

func bitwise(name string, f func(a, b uint64) uint64) {
	narrow := pairwise(readInts, readInts, (*call).ints, "", func(a, b int64) (int64, bool) { return int64(f(uint64(a), uint64(b))), true })
	huge := pairwise((*operand).wides, (*operand).wides, (*call).wides, "", func(a, b wide.Int128) (wide.Int128, bool) {
		return wide.Int128{Lo: f(a.Lo, b.Lo), Hi: int64(f(uint64(a.Hi), uint64(b.Hi)))}, true
	})
	special(name, 2, 2, func(s *site) (*Expr, error) {
		switch t, err := s.numbers(); {
		case err != nil:
			return nil, err
		case t.Kind == types.BigInt:
			return s.apply(t, &narrow)
		case t.Kind == types.HugeInt:
			return s.apply(t, &huge)
		}
		return nil, s.mismatch()
	})
}

// bindWidthBucket numbers count equal buckets from low to high: 0 is below them, and count + 1 above.
func bindWidthBucket(s *site) (*Expr, error) {
	var failure error
	call := func(name string, args ...*Expr) *Expr {
		e, err := Call(name, s.offset, args...)
		if err != nil {
			failure, e = s.mismatch(), args[0]
		}
		return e
	}
	x, low, high, count := s.args[0], s.args[1], s.args[2], s.args[3]
	if !passes(count.Type, types.BigInt) {
		return nil, s.mismatch()
	}
	place := call("floor", call("/", call("*", call("-", x, low), count), call("-", high, low)))
	inside := call("case", call("<", place, Const(vec.IntOf(bigint, 0))), Const(vec.IntOf(bigint, -1)), call(">", place, count), count, place)
	if failure != nil {
		return nil, failure
	}
	return Cast(call("+", inside, Const(vec.IntOf(bigint, 1))), bigint, s.offset)
}
