package expr

import (
	"math"
	"math/big"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/wide"
)

// roundsAway reports whether a quotient that was cut towards zero must go one further. Half
// compares the remainder, which is not zero, with half the divisor.
func (dir Direction) roundsAway(half int, odd bool) bool {
	return dir == HalfAway && half >= 0 || dir == HalfEven && (half > 0 || half == 0 && odd)
}

// round makes the result q rounded to the places in the last argument.
func (k *calculator) round(q quotients) {
	t, all := k.Type(), k.Args[len(k.Args)-1].Ints()
	placesAt := func(i uint32) int { return int(min(max(all.At(i), -maxPlaces), maxPlaces)) }
	places := placesAt(0)
	if len(all.Data) == 1 && places >= 0 {
		num, den := k.unscaled(q, places)
		if q = (quotients{num, den, places}); k.roundNarrow(num, den, places) {
			return
		}
	}
	var floats []float64
	var exact []wide.Int128
	var lo, hi wide.Int128
	if t == double {
		floats = k.Floats()
	} else {
		exact = k.Wides()
		lo, hi = Limits(t)
	}
	for _, i := range k.rows {
		places := placesAt(i)
		x, ok := wide.Int128{}, !k.long.Has(int(i)) && max(places, -places) <= wide.MaxDigits
		if ok {
			x, ok = divide(q.num.at(i), q.den.at(i), places-q.scale, k.rounding.dir)
		}
		if ok && t == double {
			floats[i] = wide.Quotient(x, wide.From64(1), -places) + 0
			continue
		}
		if ok {
			x, ok = AddDigits(x, int(t.Scale)-places)
		} else if r := roundReal(k.singly(i), places, k.rounding.dir); t == double {
			floats[i] = r.Float()
			continue
		} else if r.Rat == nil {
			k.Fail(i, byZero)
			continue
		} else {
			x, ok = wide.FromBig(r.Rat.Mul(r.Rat, wide.Tens(int(t.Scale))).Num())
		}
		if exact[i] = x; !ok || !Within(x, lo, hi) {
			k.Fail(i, overflows(t))
		}
	}
}

// roundNarrow makes the result num / den rounded, in units of 10^-places, if the terms
// are exact as doubles and it is sure to fit.
func (k *calculator) roundNarrow(num, den terms, places int) bool {
	if num.ints == nil || den.ints == nil || places > maxExactTens || !none(k.long, k.N) {
		return false
	}
	t, x, y := k.Type(), viewOf(num.ints), viewOf(den.ints)
	xs, ys := measure(x, k.Live), measure(y, k.Live)
	if max(^xs.Min, xs.Max, ^ys.Min, ys.Max) >= mostExact {
		return false
	}
	// With such terms, a quotient that is not whole or a half is too far from one to be
	// rounded to it by the division.
	out := k.Floats()
	for _, i := range k.rows {
		out[i] = float64(x.At(i)) / float64(y.At(i))
	}
	switch k.rounding.dir {
	case HalfAway:
		for _, i := range k.rows {
			out[i] = math.Trunc(out[i] + math.Copysign(belowHalf, out[i]))
		}
	case HalfEven:
		for _, i := range k.rows {
			out[i] = math.RoundToEven(out[i])
		}
	default:
		for _, i := range k.rows {
			out[i] = math.Trunc(out[i])
		}
	}
	if t == double {
		simd.Arithmetic(simd.Over, out, out, []float64{math.Pow10(places)})
		simd.Arithmetic(simd.Plus, out, out, zeroFloat) // an exact zero has no sign
		return true
	}
	ints := k.ints.take(k.N)
	for _, i := range k.rows {
		ints[i] = int64(out[i])
	}
	r := scaledBounds(measure(viewOf(ints), k.Live), 0, t)
	copy(k.Ints(), ints)
	k.Out.Bounds = r
	return r.Known
}

// belowHalf is the double before 0.5. Adding it carries a half to the next integer, and nothing less.
const belowHalf = 0.5 - 0x1p-54

// divide rounds num / den × 10^tens to an integer, and reports whether it could in 128 bits.
func divide(num, den wide.Int128, tens int, dir Direction) (wide.Int128, bool) {
	num, numFits := AddDigits(num, max(0, tens))
	den, denFits := AddDigits(den, max(0, -tens))
	if !numFits || !denFits || !num.FitsDigits(wide.MaxDigits) || !den.FitsDigits(wide.MaxDigits) {
		return num, false
	}
	if den.Hi < 0 {
		num, den = num.Neg(), den.Neg()
	}
	q, r := num.QuoRem(den)
	if r.Hi < 0 {
		r = r.Neg()
	}
	if dir.roundsAway(r.Cmp(den.Sub(r)), q.Lo&1 != 0) {
		q = q.Add(wide.From64(int64(num.Sign())))
	}
	return q, true
}

func roundReal(x wide.Real, places int, dir Direction) wide.Real {
	if x.Rat == nil {
		return x
	}
	unit := wide.Tens(places)
	scaled := new(big.Rat).Mul(x.Rat, unit)
	q, r := new(big.Int).QuoRem(scaled.Num(), scaled.Denom(), new(big.Int))
	if dir.roundsAway(r.Lsh(r, 1).CmpAbs(scaled.Denom()), q.Bit(0) != 0) {
		q.Add(q, big.NewInt(int64(scaled.Sign())))
	}
	return wide.Real{Rat: scaled.Quo(scaled.SetInt(q), unit)}
}
