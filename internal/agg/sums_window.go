package agg

import (
	"math"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

// place gives a measure of floats its first window: around a block's terms, or
// if they are too far apart, around one of them.
func (s *sums) place(m, lo, hi int) error {
	x, y := s.doubles(m, lo, hi)
	mask := s.mask(m, lo)
	var all, first simd.Extent
	for i := range x {
		if mask.Has(i) {
			if all.Include(x, y, i); !first.Known {
				first = all
			}
		}
	}
	for _, e := range [...]simd.Extent{all, first} {
		if !e.Known {
			break
		}
		if fits, err := s.cover(m, e.Lo, e.Hi); fits || err != nil {
			return err
		}
	}
	return nil
}

// rescue adds the given rows of a block, which the lanes did not take.
func (s *sums) rescue(m int, groups []uint32, rows []uint32, lo, hi int) error {
	w, k, keepOut := &s.windows[m], s.work, false
	var x, y []float64
	if k.methods[m] == splitting {
		x, y = s.doubles(m, lo, hi)
		widened, err := s.adapt(m, x, y, rows)
		if err != nil {
			return err
		}
		keepOut = !widened
	}
	if keepOut && y == nil {
		var err error
		if rows, err = w.outliers.addFloats(s.groups, groups[lo:hi], x, rows, k.negate); err != nil {
			return err
		}
	}
	for _, i := range rows {
		if err := s.addRow(m, groups[lo+int(i)], lo+int(i), keepOut); err != nil {
			return err
		}
	}
	return nil
}

// adapt widens a window that is missed often, and reports whether it did.
func (s *sums) adapt(m int, x, y []float64, rows []uint32) (bool, error) {
	// A block with a miss costs about this many without.
	const missCost = 32
	w := &s.windows[m]
	if w.bypass > 0 {
		return false, nil
	}
	var e simd.Extent
	for _, i := range rows {
		e.Include(x, y, int(i))
	}
	if !e.Known {
		return false, nil
	}
	if w.missed++; w.missed*missCost < w.blocks || w.missed == 1 && len(rows) == 1 {
		return false, nil
	}
	fits, err := s.cover(m, e.Lo, e.Hi)
	if fits {
		w.blocks, w.missed = 0, 0
	} else if 2*len(rows) > len(x) {
		w.bypass = missCost * missCost
	}
	return fits, err
}

// addRow adds one row's term. With keepOut it does not widen the window for it.
func (s *sums) addRow(m int, group uint32, row int, keepOut bool) error {
	k, meas := s.work, s.measures[m]
	product, factor, spare := s.c.SetInt64(1), &s.a, &s.b
	// rough multiplies the signs of finite factors and the others as they are.
	rough := 1.0
	for _, col := range meas.factors {
		switch v := k.cols[col]; {
		case v.Phys == vec.Periods:
			p := v.Period(row)
			factor.SetInt64([...]int64{months: int64(p.Months), days: int64(p.Days), micros: p.Micros}[meas.field])
		case v.Phys.IsInt():
			factor.SetInt(v.Int128(row))
		default:
			x := v.Float64(row)
			if x-x != 0 {
				rough *= x
				continue
			}
			factor.SetFloat(x)
		}
		rough *= float64(factor.Sign())
		product, spare = spare.Mul(product, factor), product
	}
	count := int64(1)
	if k.negate {
		product.Negate()
		count = -1
	}
	switch {
	case math.IsNaN(rough):
		return s.depositSpecial(m, group, nans, count)
	case math.IsInf(rough, 1):
		return s.depositSpecial(m, group, positiveInfinities, count)
	case math.IsInf(rough, -1):
		return s.depositSpecial(m, group, negativeInfinities, count)
	case keepOut && rough != 0:
		return s.windows[m].outliers.addNum(group, product)
	}
	return s.deposit(m, group, product)
}
