package function

import (
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

const maxBins = 1_000_000

func bindBins(s *site) (*expr.Expr, error) {
	t := bigint
	if !expr.Passes(s.Args[0].Type, types.BigInt) || !expr.Passes(s.Args[1].Type, types.BigInt) {
		t = double
	}
	for i, want := range []types.Type{t, t, bigint, boolean} {
		if !expr.Passes(s.Args[i].Type, want.Kind) {
			return nil, nil
		} else if err := s.Coerce(i, want); err != nil {
			return nil, err
		}
	}
	return s.Apply(types.ListOf(t), &expr.Function{Fails: true, Open: func() expr.Kernel {
		var b vec.Builder
		return func(c *call) {
			b.Start(c.Type())
			for i := range c.N {
				if !c.Live.Has(i) || !c.Afford(b.Size()) {
					b.Null()
					continue
				}
				if !addBounds(b.Part(0), asWritten(c.Args[0].Value(i)), asWritten(c.Args[1].Value(i)), c.Args[2].Int64(i), c.Args[3].Int64(i) != 0) {
					c.Fail(uint32(i), "the ends must be finite and in order, the bounds in range, and the count from 1 to 1,000,000")
				}
				b.Close()
			}
			c.Out = b.Vector()
		}
	}})
}

// asWritten returns the number that x prints as, or nil if it is not finite.
func asWritten(x vec.Value) *big.Rat {
	r, _ := new(big.Rat).SetString(x.String())
	return r
}

// roundStep returns 1, 2 or 5 times a power of ten, whichever is near x.
func roundStep(x *big.Rat) *big.Rat {
	text := new(big.Float).SetRat(x).Text('e', 3)
	_, exponent, _ := strings.Cut(text, "e")
	digit, _ := slices.BinarySearch([]string{"1.5", "3", "7.5"}, text)
	step, _ := new(big.Rat).SetString([...]string{"1", "2", "5", "10"}[digit] + "e" + exponent)
	return step
}

func floorOf(x *big.Rat) *big.Int { return new(big.Int).Div(x.Num(), x.Denom()) }

// addBounds adds the distinct upper ends of the bins.
func addBounds(to *vec.Builder, low, high *big.Rat, n int64, round bool) bool {
	if low == nil || high == nil || low.Cmp(high) > 0 || n < 1 || n > maxBins {
		return false
	}
	step, at := new(big.Rat).Sub(high, low), new(big.Rat).Set(low)
	if step.Quo(step, big.NewRat(n, 1)); round && step.Sign() > 0 {
		step = roundStep(step)
		at.Mul(at.SetInt(floorOf(at.Quo(at, step))), step)
	}
	for first := to.Len(); first == to.Len() || at.Cmp(high) < 0; {
		whole := floorOf(at.Add(at, step))
		x, _ := at.Float64()
		switch last := to.Len() - 1; {
		case math.IsInf(x, 0) || to.Type() == bigint && !whole.IsInt64():
			return false
		case to.Type() == bigint && (last < first || to.Vector().Int64(last) != whole.Int64()):
			to.Int(wide.From64(whole.Int64()))
		case to.Type() == double && (last < first || to.Vector().Float64(last) != x):
			to.Float(x)
		}
	}
	return true
}

// bindWidthBucket numbers count equal buckets from low to high: 0 is below them, and count + 1 above.
func bindWidthBucket(s *site) (*expr.Expr, error) {
	x, low, high, count := s.Args[0], s.Args[1], s.Args[2], s.Args[3]
	f := &formula{s: s}
	place := f.of("floor", f.of("/", f.of("*", f.of("-", x, low), count), f.of("-", high, low)))
	inside := f.of("case", f.of("<", place, wholeConstant(0)), wholeConstant(-1), f.of(">", place, count), count, place)
	number := f.of("+", inside, wholeConstant(1))
	if f.err != nil || !expr.Passes(count.Type, types.BigInt) {
		return nil, s.Mismatch()
	}
	return expr.Cast(number, bigint, s.Offset)
}
