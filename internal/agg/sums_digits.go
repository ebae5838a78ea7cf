package agg

import (
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// fill points measure m's terms at its digits for rows lo to hi, and lists the
// rows that it leaves out.
func (s *sums) fill(m, lo, hi int) {
	w, k, meas, mask, n := &s.windows[m], s.work, s.measures[m], s.mask(m, lo), hi-lo
	lanes, terms := k.lanes[w.at:][:w.digits], k.terms[w.at:][:w.digits]
	switch k.methods[m] {
	case marking:
		return
	case counting, oneDigit:
		if terms[0] = onesLane[:n]; k.methods[m] == oneDigit {
			terms[0] = integers(k.cols[meas.factors[0]], lo, hi, &lanes[0])
			if mask == nil {
				k.widened[meas.factors[0]] = terms[0]
			}
		}
		if mask != nil {
			simd.SelectInts(lanes[0][:], terms[0], mask)
			terms[0] = lanes[0][:n]
		}
		return
	case smallProduct:
		var factors [2][]int64
		for i, col := range meas.factors {
			if factors[i] = k.widened[col]; i > 0 && col == meas.factors[0] {
				factors[i] = factors[0]
			} else if factors[i] == nil {
				factors[i] = integers(k.cols[col], lo, hi, &k.operand[i])
			}
		}
		simd.MultiplyInts(lanes[0][:], factors[0], factors[1], mask)
		terms[0] = lanes[0][:n]
		return
	case wideInteger:
		cutIntegers(lanes, k.cols[meas.factors[0]], mask, lo, hi)
	case splitting:
		if w.digits > 0 && w.bypass == 0 {
			s.split(m, lanes, lo, hi)
			break
		}
		if w.bypass = max(0, w.bypass-1); w.digits == 0 && s.allZero(m, lo, hi) {
			return
		}
		fallthrough
	default:
		k.misses[m] = mask.Rows(k.misses[m], n)
		return
	}
	for d := range terms {
		terms[d] = lanes[d][:n]
	}
}

func (s *sums) split(m int, lanes []simd.Lane, lo, hi int) {
	x, y := s.doubles(m, lo, hi)
	grid, mask, k := s.grid(m), s.mask(m, lo), s.work
	if s.windows[m].blocks++; grid.Split(lanes, x, y, mask, s.ahead(m, lo)) {
		return
	}
	for i := range x {
		var digits [simd.MaxDigits]int64
		if mask.Has(i) && !grid.Row(&digits, x, y, i) {
			digits = [simd.MaxDigits]int64{}
			k.misses[m] = append(k.misses[m], uint32(i))
		}
		for d := range lanes {
			lanes[d][i] = digits[d]
		}
	}
}

// ahead is what to prefetch while measure m's doubles are read from row lo on. If
// they were computed they are in cache, and it is the next batch of their source.
func (s *sums) ahead(m, lo int) uintptr {
	if v := s.work.cols[s.measures[m].factors[0]]; v.Ahead != 0 && v.Phys == vec.F64 {
		return v.Ahead + uintptr(8*lo)
	}
	return 0
}

// integers returns rows lo to hi of v, whose selected values fit, as int64.
func integers(v *vec.Vector, lo, hi int, tmp *simd.Lane) []int64 {
	out := tmp[:hi-lo]
	switch v.Phys {
	case vec.I8:
		simd.Convert(out, vec.Data[int8](v)[lo:hi])
	case vec.I16:
		simd.Convert(out, vec.Data[int16](v)[lo:hi])
	case vec.I32:
		simd.Convert(out, vec.Data[int32](v)[lo:hi])
	case vec.I64:
		return vec.Data[int64](v)[lo:hi]
	default:
		for i, x := range vec.Data[wide.Int128](v)[lo:hi] {
			out[i] = x.Int64()
		}
	}
	return out
}

// totalIntegers sums rows lo to hi of v into one digit, or two if it is wide, and
// reports whether there is a kernel for that.
func totalIntegers(digits *[simd.MaxDigits]int64, v *vec.Vector, mask vec.Mask, lo, hi int, isWide bool) bool {
	switch {
	case v.Phys == vec.I64 && isWide:
		highs, lows := simd.SumHalves(vec.Data[int64](v)[lo:hi], mask)
		digits[0], digits[1] = lows+highs&(1<<(digitBits-32)-1)<<32, highs>>(digitBits-32)
	case v.Phys == vec.I64:
		digits[0] = simd.SumInts(vec.Data[int64](v)[lo:hi], mask)
	case mask != nil || v.Phys > vec.I64:
		return false
	case v.Phys == vec.I8:
		digits[0], _, _ = simd.Moments(vec.Data[int8](v)[lo:hi])
	case v.Phys == vec.I16:
		digits[0], _, _ = simd.Moments(vec.Data[int16](v)[lo:hi])
	default:
		digits[0], _, _ = simd.Moments(vec.Data[int32](v)[lo:hi])
	}
	return true
}

// cutIntegers stores the digits of each selected row, which the lanes can hold.
func cutIntegers(lanes []simd.Lane, v *vec.Vector, mask vec.Mask, lo, hi int) {
	const low = 1<<digitBits - 1
	if v.Phys == vec.I64 {
		for i, x := range vec.Data[int64](v)[lo:hi] {
			lanes[0][i], lanes[1][i] = x&low, x>>digitBits
		}
		for d := 2; d < len(lanes); d++ {
			clear(lanes[d][:hi-lo])
		}
	} else {
		for i, x := range vec.Data[wide.Int128](v)[lo:hi] {
			for d := range len(lanes) - 1 {
				lanes[d][i] = int64(x.Lo & low)
				x = wide.Int128{Lo: x.Lo>>digitBits | uint64(x.Hi)<<(64-digitBits), Hi: x.Hi >> digitBits}
			}
			lanes[len(lanes)-1][i] = x.Int64()
		}
	}
	for d := 0; mask != nil && d < len(lanes); d++ {
		simd.SelectInts(lanes[d][:], lanes[d][:hi-lo], mask)
	}
}

// allZero reports whether the first factor is zero, and any second finite, in
// every selected row of a block.
func (s *sums) allZero(m, lo, hi int) bool {
	x, y := s.doubles(m, lo, hi)
	mask := s.mask(m, lo)
	for i, v := range x {
		if (v != 0 || y != nil && y[i]-y[i] != 0) && mask.Has(i) {
			return false
		}
	}
	return true
}

// doubles returns measure m's one or two factors, which are exact as doubles.
func (s *sums) doubles(m, lo, hi int) (x, y []float64) {
	k, factors := s.work, s.measures[m].factors
	x = doubles(k.cols[factors[0]], lo, hi, &k.operand[0])
	switch {
	case len(factors) == 1:
		return x, nil
	case factors[0] == factors[1]:
		return x, x
	}
	return x, doubles(k.cols[factors[1]], lo, hi, &k.operand[1])
}

func doubles(v *vec.Vector, lo, hi int, tmp *simd.Lane) []float64 {
	if v.Phys == vec.F64 {
		return vec.Data[float64](v)[lo:hi]
	}
	out := vec.Cast[float64](tmp[:hi-lo])
	if v.Phys == vec.F32 {
		simd.ConvertFloats(out, vec.Data[float32](v)[lo:hi])
		return out
	}
	for i, x := range integers(v, lo, hi, tmp) {
		out[i] = float64(x)
	}
	return out
}
