package function

import (
	"math/bits"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

func (r *Registry) addIntegers() {
	r.bound("gcd,greatest_common_divisor", "(a INTEGER, b INTEGER) INTEGER", "the greatest common divisor", ofIntegers(gcd))
	r.bound("lcm,least_common_multiple", "(a INTEGER, b INTEGER) INTEGER", "the least common multiple", ofIntegers(lcm))
	r.fixed("factorial", "(n BIGINT) HUGEINT", "1 × 2 × … × n", expr.Unary(readInts, (*call).Wides, "n must be from 0 to 33; gamma(n + 1) goes further", factorial))
	r.fixed("binom", "(n BIGINT, k BIGINT) HUGEINT", "the ways to choose k of n", expr.Pairwise(readInts, readInts, (*call).Wides, "an argument is negative, or the result overflows HUGEINT", binomial))
	r.bound("bit_count", "(n INTEGER) SMALLINT", "the bits that are set, in the width of n's type", bindBitCount)
}

// ofIntegers is a function whose result is BIGINT, or HUGEINT if an argument is.
func ofIntegers(f func(a, b wide.Int128) (wide.Int128, bool)) binder {
	return func(s *site) (*expr.Expr, error) {
		t, err := s.Numbers()
		if err != nil || !t.IsInteger() {
			return nil, err
		}
		read := (*expr.Operand).Wides
		return s.Apply(t, new(expr.Pairwise(read, read, (*call).Wides, "the result overflows "+t.String(), func(a, b wide.Int128) (wide.Int128, bool) {
			x, ok := f(a, b)
			return x, ok && (t == hugeint || x.IsInt64())
		})))
	}
}

// size returns x without its sign, and whether that fits.
func size(x wide.Int128) (wide.Int128, bool) {
	if x.Hi < 0 {
		x = x.Neg()
	}
	return x, x.Hi >= 0
}

func gcd(a, b wide.Int128) (wide.Int128, bool) {
	for !b.IsZero() {
		_, rest := a.QuoRem(b)
		a, b = b, rest
	}
	return size(a)
}

func lcm(a, b wide.Int128) (wide.Int128, bool) {
	common, ok := gcd(a, b)
	if a.IsZero() || b.IsZero() || !ok {
		return wide.Int128{}, a.IsZero() || b.IsZero()
	}
	a, _ = a.QuoRem(common)
	if a, ok = a.MulCheck(b); !ok {
		return a, false
	}
	return size(a)
}

func factorial(n int64) (wide.Int128, bool) {
	x, ok := wide.From64(1), n >= 0
	for k := int64(2); ok && k <= n; k++ {
		x, ok = x.MulCheck(wide.From64(k))
	}
	return x, ok
}

// binomial divides before it multiplies, so that only a result too large overflows.
func binomial(n, k int64) (wide.Int128, bool) {
	if n < 0 || k < 0 || k > n {
		return wide.Int128{}, n >= 0 && k >= 0
	}
	x, ok := wide.From64(1), true
	for i := int64(1); ok && i <= min(k, n-k); i++ {
		common, _ := gcd(x, wide.From64(i))
		x, _ = x.QuoRem(common)
		x, ok = x.MulCheck(wide.From64((n - i + 1) / (i / common.Int64())))
	}
	return x, ok
}

func bindBitCount(s *site) (*expr.Expr, error) {
	t := s.Args[0].Type
	if !t.IsInteger() && t.Kind != types.Null {
		return nil, nil
	}
	unused := int64(128 - 8*vec.PhysOf(t).Size())
	return s.Apply(types.Of(types.SmallInt), new(expr.Unary((*expr.Operand).Wides, (*call).Ints, "", func(x wide.Int128) (int64, bool) {
		return int64(bits.OnesCount64(x.Lo)+bits.OnesCount64(uint64(x.Hi))) - unused&(x.Hi>>63), true
	})))
}
