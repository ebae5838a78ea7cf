package expr

import (
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

func bitwise(f func(a, b uint64) uint64) func(*Site) (*Expr, error) {
	return func(s *Site) (*Expr, error) {
		switch t, err := s.Numbers(); {
		case err != nil:
			return nil, err
		case t.Kind == types.BigInt:
			return s.Apply(t, new(Pairwise(readInts, readInts, (*Invocation).Ints, "", func(a, b int64) (int64, bool) {
				return int64(f(uint64(a), uint64(b))), true
			})))
		case t.Kind == types.HugeInt:
			wides := (*Operand).Wides
			return s.Apply(t, new(Pairwise(wides, wides, (*Invocation).Wides, "", func(a, b wide.Int128) (wide.Int128, bool) {
				return wide.Int128{Lo: f(a.Lo, b.Lo), Hi: int64(f(uint64(a.Hi), uint64(b.Hi)))}, true
			})))
		}
		return nil, s.Mismatch()
	}
}

func bindComplement(s *Site) (*Expr, error) {
	return Call("xor", s.Offset, s.Args[0], Const(vec.IntOf(bigint, -1)))
}

func (s *Site) shift(reason string, f func(x, n int64) (int64, bool)) (*Expr, error) {
	fn := Pairwise(readInts, readInts, (*Invocation).Ints, reason, f)
	return s.Resolve(Signature{kinds{types.BigInt, types.BigInt}, types.BigInt, &fn})
}

func bindShiftLeft(s *Site) (*Expr, error) {
	return s.shift("an operand is negative, or the result overflows BIGINT",
		func(x, n int64) (int64, bool) { return x << uint64(n), x >= 0 && n >= 0 && x<<n>>n == x })
}

func bindShiftRight(s *Site) (*Expr, error) {
	return s.shift("", func(x, n int64) (int64, bool) {
		if n < 0 || n >= 64 {
			return 0, true
		}
		return x >> n, true
	})
}
