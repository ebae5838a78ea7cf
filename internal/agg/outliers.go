package agg

import (
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/wide"
)

// outliers holds sums over a measure's whole range, for the groups that need one.
type outliers struct {
	acct       *mem.Account
	low, width int
	index      []uint32 // by group: 1 + the number of its sum, or 0; it may be short
	digits     []int64
	added      int
}

func newOutliers(acct *mem.Account, m *measure) outliers {
	// A lane's unit can lie a digit below the least term.
	low := m.low - digitBits
	return outliers{acct: acct, low: low, width: wide.LongDigits(m.high - low)}
}

// of returns a group's digits, or nil if it has none.
func (o *outliers) of(group uint32) wide.Long {
	if int(group) >= len(o.index) || o.index[group] == 0 {
		return nil
	}
	return o.digits[int(o.index[group]-1)*o.width:][:o.width]
}

// expect makes every sum ready for n additions.
func (o *outliers) expect(n int) {
	if o.added += n; o.added >= wide.SweepEvery {
		for at := 0; at < len(o.digits); at += o.width {
			wide.Long(o.digits[at:][:o.width]).Sweep()
		}
		o.added = n
	}
}

// open returns a group's digits, ready for one addition.
func (o *outliers) open(group uint32) (_ wide.Long, err error) {
	o.expect(1)
	if digits := o.of(group); digits != nil {
		return digits, nil
	}
	if o.index, err = mem.Grow(o.acct, o.index, max(len(o.index), int(group)+1)); err != nil {
		return nil, err
	}
	if o.digits, err = mem.Grow(o.acct, o.digits, len(o.digits)+o.width); err != nil {
		return nil, err
	}
	o.index[group] = uint32(len(o.digits) / o.width)
	return o.of(group), nil
}

// add adds x × 2^exp to a group's sum.
func (o *outliers) add(group uint32, x int64, exp int) error {
	digits, err := o.open(group)
	if err == nil {
		digits.Add(x, exp-o.low)
	}
	return err
}

// addFloats adds x[i] to group groups[i] for the given rows of a block, or subtracts
// it. It leaves in rows, and returns, those that are not finite.
func (o *outliers) addFloats(groups []uint32, x []float64, rows []uint32, negate bool) ([]uint32, error) {
	var adds [simd.Block]struct {
		mant      int64
		at, shift int
	}
	var lines [simd.Block]uint32
	n, rest, index := 0, rows[:0], o.index
	for _, i := range rows {
		v, g := x[i], groups[i]
		if v-v != 0 {
			rest = append(rest, i)
			continue
		} else if v == 0 {
			continue
		}
		if int(g) >= len(index) || index[g] == 0 {
			if _, err := o.open(g); err != nil {
				return nil, err
			}
			index = o.index
		}
		if negate {
			v = -v
		}
		mant, exp := wide.Unpack(v)
		bit, a := uint(exp-o.low), &adds[n%simd.Block]
		a.mant, a.at, a.shift = mant, int(index[g]-1)*o.width+int(bit/wide.LongBits), int(bit%wide.LongBits)
		lines[n%simd.Block] = uint32(uint(a.at+1) / lineWords)
		n++
	}
	o.expect(n)
	digits := wide.Long(o.digits)
	simd.Prefetch(digits, lineWords, lines[:n])
	for lo := 0; lo < n; lo += simd.PrefetchRows {
		hi := min(n, lo+simd.PrefetchRows)
		simd.Prefetch(digits, lineWords, lines[hi:n])
		for _, a := range adds[lo:hi] {
			digits[a.at:].Add(a.mant, a.shift%wide.LongBits)
		}
	}
	return rest, nil
}

// lineWords is the number of digits in a cache line.
const lineWords = 8

func (o *outliers) addNum(group uint32, x *wide.Num) error {
	digits, err := o.open(group)
	if err == nil {
		digits.AddNum(x, o.low)
	}
	return err
}

// merge adds group from of src, which may be o, to group to.
func (o *outliers) merge(src *outliers, from, to uint32) error {
	if src.of(from) == nil {
		return nil
	}
	digits, err := o.open(to)
	if err != nil {
		return err
	}
	// Each side is under 2^62, so their sum fits until the sweep.
	for d, x := range src.of(from) {
		digits[d] += x
	}
	if digits.Sweep(); isZero(digits) {
		o.index[to] = 0
	}
	return nil
}

func (o *outliers) value(z *wide.Num, group uint32) *wide.Num {
	return z.SetDigits(o.of(group), wide.LongBits, o.low)
}

func (o *outliers) reset() { o.index, o.digits, o.added = o.index[:0], o.digits[:0], 0 }

func (o *outliers) free() {
	mem.Free(o.acct, o.index)
	mem.Free(o.acct, o.digits)
	o.index, o.digits, o.added = nil, nil, 0
}
