package agg

import (
	"math"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// outliers holds sums over a measure's whole range, for the groups that need one.
type outliers struct {
	acct       *mem.Account
	low, width int
	index      []uint32 // by group: 1 + the number of its sum, or 0; it may be short
	digits     []int64
	added      int

	backlog backlog
	most    int // groups
	work    *outlierWork
}

// outlierWork is the scratch space for a block of doubles.
type outlierWork struct {
	groups, offsets [simd.Block]uint32
	words           [simd.Block]uint64
	digits          [3]simd.Lane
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
		o.added = n + 1 // a swept digit is as large as one addition
	}
}

// open returns a group's digits, ready for one addition.
func (o *outliers) open(group uint32) (wide.Long, error) {
	o.expect(1)
	return o.place(group)
}

// place returns a group's digits, which it makes if there are none.
func (o *outliers) place(group uint32) (_ wide.Long, err error) {
	if digits := o.of(group); digits != nil {
		return digits, nil
	}
	if int64(len(o.digits)+o.width) > math.MaxUint32 {
		return nil, fault.New(fault.Limit, "one worker's sums of widely spread numbers would take over 32 GiB")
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
// it. It leaves in rows, and returns, those that are not finite. There are n groups.
func (o *outliers) addFloats(n int, groups []uint32, x []float64, rows []uint32, negate bool) ([]uint32, error) {
	if o.work == nil {
		o.work = new(outlierWork)
	}
	o.most = n
	k, rest, kept, flip := o.work, rows[:0], 0, uint64(0)
	if negate {
		flip = signBit
	}
	words := vec.Cast[uint64](x)
	simd.Touch(vec.Cast[byte](x[len(x):min(cap(x), 2*len(x))]))
	for _, i := range rows {
		const infinity = 0x7ff << 53 // without its sign
		if word := words[i]; word<<1-1 < infinity-1 {
			k.groups[kept%simd.Block], k.words[kept%simd.Block] = groups[i], word^flip
			kept++
		} else if word<<1 != 0 {
			rest = append(rest, i)
		}
	}
	return rest, o.backlog.add(o.acct, n, 8*o.width, k.groups[:kept], k.words[:kept], o.takeFloats)
}

// takeFloats adds finite doubles, given as their bits.
func (o *outliers) takeFloats(groups []uint32, words []uint64) error {
	if want := o.most * o.width; o.backlog.room > 0 && cap(o.digits) < want && o.backlog.waiting() > o.most {
		// Most groups will need a sum, and growing by steps would copy them all.
		digits, err := mem.Extend(o.acct, o.digits, want)
		if err == nil {
			o.digits = digits[:len(o.digits)]
		}
	}
	k := o.work
	for n := 0; len(groups) > 0; groups, words = groups[n:], words[n:] {
		n = min(len(groups), simd.Block)
		offsets, index, width := k.offsets[:n], o.index, uint32(o.width)
		for i, g := range groups[:n] {
			if int(g) >= len(index) || index[g] == 0 {
				if _, err := o.place(g); err != nil {
					return err
				}
				index = o.index
			}
			offsets[i] = (index[g] - 1) * width
		}
		o.expect(n)
		simd.CutLong(&k.digits, offsets, vec.Cast[float64](words[:n]), o.low)
		simd.Scatter(o.digits, 1, offsets, n, [][]int64{k.digits[0][:], k.digits[1][:], k.digits[2][:]}, simd.Ahead{})
	}
	return nil
}

// size is the most bytes that the sums of n groups take once they are settled.
func (o *outliers) size(n int) int64 {
	return 8 * int64(min(n*o.width, len(o.digits)+o.backlog.waiting()*o.width))
}

// settle makes the sums readable, by adding what was put off.
func (o *outliers) settle() error {
	return o.backlog.finish(o.acct, o.takeFloats)
}

func (o *outliers) addNum(group uint32, x *wide.Num) error {
	digits, err := o.open(group)
	if err == nil {
		digits.AddNum(x, o.low)
	}
	return err
}

// merge adds group from[i] of src to group to[i].
func (o *outliers) merge(src *outliers, from, to []uint32) error {
	if len(src.index) == 0 {
		return nil
	}
	o.expect(src.added)
	for i, g := range from {
		if terms := src.of(g); terms != nil {
			digits, err := o.place(to[i])
			if err != nil {
				return err
			}
			simd.Arithmetic(simd.Plus, digits, digits, terms)
		}
	}
	return nil
}

// accumulate adds to each of n groups all those before it.
func (o *outliers) accumulate(n int) error {
	for g := uint32(1); int(g) < n && int(g) <= len(o.index); g++ {
		if o.of(g-1) == nil {
			continue
		}
		digits, err := o.open(g)
		if err != nil {
			return err
		}
		// Each side is under 2^62, so their sum fits until the sweep.
		for d, x := range o.of(g - 1) {
			digits[d] += x
		}
		if digits.Sweep(); isZero(digits) {
			o.index[g] = 0
		}
	}
	return nil
}

func (o *outliers) value(z *wide.Num, group uint32) *wide.Num {
	return z.SetDigits(o.of(group), wide.LongBits, o.low)
}

func (o *outliers) reset() {
	o.backlog.free(o.acct)
	o.index, o.digits, o.added = o.index[:0], o.digits[:0], 0
}

func (o *outliers) free() {
	o.backlog.free(o.acct)
	mem.Free(o.acct, o.index)
	mem.Free(o.acct, o.digits)
	o.index, o.digits, o.added = nil, nil, 0
}
