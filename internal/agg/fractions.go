package agg

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// The names of the sum and the mean of fractions, which no query can call.
const (
	FractionSum  = "exact_sum"
	FractionMean = "exact_avg"
)

// OfFractions returns the sum or the mean of DOUBLEs as a function of their exact values. It
// takes and gives fractions, and gives NULL for a group that is too long for its state. For any
// other function it reports false.
func (f *Func) OfFractions() (*Func, bool) {
	name := map[string]string{"sum": FractionSum, "avg": FractionMean}[f.Name]
	if name == "" || f.Args[0].Kind != types.Double {
		return nil, false
	}
	blob := types.Of(types.Blob)
	return &Func{Name: name, Args: []types.Type{blob}, Type: blob, bounded: true, newState: func(c Config) State {
		return &fractionSums{acct: c.Env.Mem, mean: name == FractionMean}
	}}, true
}

// A fractionSum is (gains − losses) / unit, where unit is the least common multiple of the
// denominators in lowest terms. All three only grow, so whether they fit does not depend on
// the order of the rows.
type fractionSum struct {
	gains, losses wide.Int128
	unit          int64 // zero with no rows
	count         int64
}

// tooLong is the unit of a sum that has outgrown its state, or has met an infinity or NaN.
const tooLong = -1

func gcd(a, b uint64) uint64 {
	if a == 0 || b == 0 {
		return a | b
	}
	twos := bits.TrailingZeros64(a | b)
	for a >>= bits.TrailingZeros64(a); b != 0; {
		b >>= bits.TrailingZeros64(b)
		a, b = min(a, b), max(a, b)-min(a, b)
	}
	return a << twos
}

func (s *fractionSum) merge(o fractionSum) {
	switch {
	case o.unit == 0 || s.unit == tooLong:
		return
	case s.unit == 0 || o.unit == tooLong:
		*s = o
		return
	}
	common := int64(gcd(uint64(s.unit), uint64(o.unit)))
	unit := wide.Mul64(s.unit, o.unit/common)
	fits := unit.IsInt64()
	add := func(own, other wide.Int128) wide.Int128 {
		x, xFits := own.MulCheck(wide.From64(o.unit / common))
		y, yFits := other.MulCheck(wide.From64(s.unit / common))
		sum, sumFits := x.AddCheck(y)
		fits = fits && xFits && yFits && sumFits
		return sum
	}
	if *s = (fractionSum{add(s.gains, o.gains), add(s.losses, o.losses), unit.Int64(), s.count + o.count}); !fits {
		s.unit = tooLong
	}
}

// addNarrow takes in num / den, for a den above zero.
func (s *fractionSum) addNarrow(num, den int64) {
	size, side := uint64(num), &s.gains
	if num < 0 {
		size, side = -size, &s.losses
	}
	// As a rule the value is a whole number of units already.
	if hi, lo := bits.Mul64(size, uint64(s.unit)); s.unit > 0 && hi < uint64(den) {
		if units, rest := bits.Div64(hi, lo, uint64(den)); rest == 0 {
			var fits bool
			if *side, fits = side.AddCheck(wide.Int128{Lo: units}); !fits {
				s.unit = tooLong
			}
			s.count++
			return
		}
	}
	common := gcd(size, uint64(den))
	s.addLowest(wide.Int128{Lo: size / common}, num < 0, den/int64(common))
}

func (s *fractionSum) addLowest(size wide.Int128, negative bool, den int64) {
	if negative {
		s.merge(fractionSum{losses: size, unit: den, count: 1})
	} else {
		s.merge(fractionSum{gains: size, unit: den, count: 1})
	}
}

func (s *fractionSum) add(fraction []byte) {
	num, den, short := wide.ReadFraction(fraction)
	if den.Hi < 0 {
		num, den, short = num.Neg(), den.Neg(), num.IsInt64()
	}
	if short && num.IsInt64() && den.IsInt64() && den.Int64() > 0 {
		s.addNarrow(num.Int64(), den.Int64())
		return
	}
	if x := wide.ReadReal(fraction).Rat; x != nil && x.Denom().IsInt64() {
		negative := x.Sign() < 0
		if size, fits := wide.FromBig(x.Abs(x).Num()); fits {
			s.addLowest(size, negative, x.Denom().Int64())
			return
		}
	}
	s.unit = tooLong
}

type fractionSums struct {
	acct *mem.Account
	mean bool
	sums []fractionSum
}

func (f *fractionSums) Grow(n int) (err error) {
	f.sums, err = mem.Grow(f.acct, f.sums, n)
	return err
}

func (f *fractionSums) Update(in *Input) error {
	for i := range in.Len {
		if s := &f.sums[in.Group(i)]; s.unit != tooLong && in.Sel.Has(i) {
			s.add(in.Args[0].Bytes(i))
		}
	}
	return nil
}

func (f *fractionSums) Merge(src State, from, to []uint32) error {
	for i, g := range from {
		f.sums[to[i]].merge(src.(*fractionSums).sums[g])
	}
	return nil
}

func (f *fractionSums) Seal() error { return nil }

// Encode writes nothing for no rows, a zero for a sum that is too long, and otherwise the unit,
// the count, and the low and high words of the gains and the losses, as unsigned varints.
func (f *fractionSums) Encode(dst []byte, group uint32) ([]byte, error) {
	switch s := f.sums[group]; s.unit {
	case 0:
	case tooLong:
		dst = append(dst, 0)
	default:
		for _, word := range [...]uint64{uint64(s.unit), uint64(s.count), s.gains.Lo, uint64(s.gains.Hi), s.losses.Lo, uint64(s.losses.Hi)} {
			dst = binary.AppendUvarint(dst, word)
		}
	}
	return dst, nil
}

// Decode needs no rescaling, since a fraction has no scale.
func (f *fractionSums) Decode(group uint32, src []byte, _ *Origin) error {
	if len(src) == 0 {
		return nil
	}
	if len(src) == 1 && src[0] == 0 {
		f.abandon(group)
		return nil
	}
	var w [6]uint64
	for i := range w {
		var used int
		if w[i], used = binary.Uvarint(src); used <= 0 {
			return errDamaged
		}
		src = src[used:]
	}
	if len(src) > 0 || min(w[0], w[1]) == 0 || max(w[0], w[1], w[3], w[5]) > math.MaxInt64 {
		return errDamaged
	}
	f.sums[group].merge(fractionSum{wide.Int128{Lo: w[2], Hi: int64(w[3])}, wide.Int128{Lo: w[4], Hi: int64(w[5])}, int64(w[0]), int64(w[1])})
	return nil
}

// abandon gives up a group, some of whose rows it will not see.
func (f *fractionSums) abandon(group uint32) { f.sums[group].unit = tooLong }

func (f *fractionSums) Finish(out *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	v := out.Reset(types.Of(types.Blob), vec.Spans, hi-lo)
	for i, s := range f.sums[lo:hi] {
		if s.unit <= 0 {
			out.SetNull(i)
			continue
		}
		if !f.mean {
			s.count = 1
		}
		out.SetTail(i, wide.AppendFraction(v.Heap, s.gains.Sub(s.losses), wide.Mul64(s.unit, s.count)))
	}
	return v, nil
}

func (f *fractionSums) Reset() { f.sums = f.sums[:0] }

func (f *fractionSums) Free() { mem.Free(f.acct, f.sums) }
