package exact

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/wide"
)

var nan = math.Float64frombits(0x7ff8 << 48)

// The range of a sum of up to 2^63 doubles; that of their squares is twice as wide.
const (
	leastExp  = -1074
	rangeBits = 1074 + 1024 + 64
)

// Which values that are not finite have been seen.
const (
	sawNaN = 1 << iota
	sawPositive
	sawNegative
)

// Accumulator holds the exact count, sum and sum of squares of some values, in
// under 2 kB. The zero Accumulator is empty and ready, and a copy is independent
// of the original. Give each goroutine its own, and Merge them.
type Accumulator struct {
	count   int64
	special byte
	added   int // to the sums since their carries were swept
	sum     [rangeBits/wide.LongBits + 4]int64
	squares [2*rangeBits/wide.LongBits + 4]int64
}

// Add takes in values. One call with many is much faster than many calls.
func (a *Accumulator) Add(x ...float64) { a.add(x, true) }

func (a *Accumulator) add(x []float64, squares bool) {
	const batch = 4 * simd.Block
	var sumWindow, squareWindow window
	a.count += int64(len(x))
	for part := range slices.Chunk(x, batch) {
		a.reserve(2 * batch)
		if !sumWindow.add(a.sum[:], leastExp, part, nil) {
			for _, v := range part {
				a.addOne(v)
			}
		}
		if squares && !squareWindow.add(a.squares[:], 2*leastExp, part, part) {
			for _, v := range part {
				a.addSquare(v)
			}
		}
	}
}

// reserve makes room for n additions.
func (a *Accumulator) reserve(n int) {
	if a.added += n; a.added >= wide.SweepEvery {
		wide.Long(a.sum[:]).Sweep()
		wide.Long(a.squares[:]).Sweep()
		a.added = n
	}
}

func (a *Accumulator) addOne(v float64) {
	switch {
	case math.IsNaN(v):
		a.special |= sawNaN
	case math.IsInf(v, 1):
		a.special |= sawPositive
	case math.IsInf(v, -1):
		a.special |= sawNegative
	default:
		m, exp := wide.Unpack(v)
		wide.Long(a.sum[:]).Add(m, exp-leastExp)
	}
}

func (a *Accumulator) addSquare(v float64) {
	if v-v == 0 {
		m, exp := wide.Unpack(v)
		square, bit := wide.Mul64(m, m), 2*(exp-leastExp)
		wide.Long(a.squares[:]).Add(int64(square.Lo<<1>>1), bit)
		wide.Long(a.squares[:]).Add(square.Hi<<1|int64(square.Lo>>63), bit+63)
	}
}

// window is the grid on which the batches of one call are split.
type window struct {
	extent      simd.Extent
	grid        *simd.Grid
	low, digits int
	rest        int // batches for which the kernel is not worth trying
}

// add adds a batch of terms to a sum whose unit is 2^exp, and reports whether the
// vector kernel could take them all.
func (w *window) add(sum wide.Long, exp int, x, y []float64) bool {
	const fewest, restAfterMiss = 64, 16
	if w.rest--; len(x) < fewest || w.rest > 0 {
		return false
	}
	var total simd.Total
	// A few values usually show where the others are; failing that, ask them all.
	for _, sample := range [...]int{0, fewest, len(x)} {
		if w.place(x[:sample], y) && w.grid.Total(&total, x, y, nil, 0) {
			for d, digit := range total.Digits[:w.digits] {
				sum.Add(digit, w.low+d*simd.DigitBits-exp)
			}
			return true
		}
	}
	*w = window{rest: restAfterMiss}
	return false
}

// place widens the grid to the given terms, and reports whether there is one.
func (w *window) place(x, y []float64) bool {
	const headroom = 4
	if len(x) == 0 {
		return w.grid != nil
	}
	for i := range x {
		w.extent.Include(x, y, i)
	}
	top := w.extent.Hi + headroom
	w.digits = (top-w.extent.Lo)/simd.DigitBits + 1
	w.low, w.grid = top-w.digits*simd.DigitBits, nil
	if w.digits <= simd.MaxDigits && w.low >= simd.MinUnit && top <= simd.MaxUnit {
		w.grid = simd.NewGrid(w.low, w.digits)
	}
	return w.grid != nil
}

// Merge takes in every value that b has.
func (a *Accumulator) Merge(b *Accumulator) {
	sum, squares := b.totals()
	a.count, a.special = a.count+b.count, a.special|b.special
	a.reserve(1)
	wide.Long(a.sum[:]).AddNum(sum, leastExp)
	wide.Long(a.squares[:]).AddNum(squares, 2*leastExp)
}

func (a *Accumulator) totals() (sum, squares *wide.Num) {
	return new(wide.Num).SetDigits(a.sum[:], wide.LongBits, leastExp), new(wide.Num).SetDigits(a.squares[:], wide.LongBits, 2*leastExp)
}

// Count returns the number of values.
func (a *Accumulator) Count() int64 { return a.count }

// Sum returns what the function Sum would for the values.
func (a *Accumulator) Sum() float64 { return a.over(1) }

// Mean returns what the function Mean would for the values.
func (a *Accumulator) Mean() float64 { return a.over(a.count) }

func (a *Accumulator) over(n int64) float64 {
	switch {
	case a.special == sawPositive:
		return math.Inf(1)
	case a.special == sawNegative:
		return math.Inf(-1)
	case a.special != 0 || n == 0:
		return nan
	}
	sum, _ := a.totals()
	return wide.Ratio(sum, new(wide.Num).SetInt64(n))
}

// Variance returns what the function Variance would for the values.
func (a *Accumulator) Variance() float64 { return a.spread(wide.Ratio) }

// StdDev returns what the function StdDev would for the values.
func (a *Accumulator) StdDev() float64 { return a.spread(wide.Root) }

func (a *Accumulator) spread(round func(n, d *wide.Num) float64) float64 {
	if a.special != 0 || a.count < 2 {
		return nan
	}
	sum, squares := a.totals()
	squares.Mul(squares, new(wide.Num).SetInt64(a.count))
	return round(squares.Sub(squares, sum.Mul(sum, sum)), new(wide.Num).SetInt(wide.Mul64(a.count, a.count-1)))
}

const encodingVersion = 1

// MarshalBinary returns bytes that depend only on which values were added, and
// that every later release reads.
func (a *Accumulator) MarshalBinary() ([]byte, error) {
	sum, squares := a.totals()
	return squares.Append(sum.Append(binary.AppendUvarint([]byte{encodingVersion, a.special}, uint64(a.count)))), nil
}

var errDamaged = errors.New("exact: the bytes are not those of an Accumulator")

// UnmarshalBinary replaces a with what MarshalBinary wrote. After an error a is unchanged.
func (a *Accumulator) UnmarshalBinary(data []byte) error {
	if len(data) > 0 && data[0] > encodingVersion {
		return errors.New("exact: the Accumulator was written by a newer release")
	}
	if len(data) < 2 || data[0] != encodingVersion || data[1] > sawNaN|sawPositive|sawNegative {
		return errDamaged
	}
	count, used := binary.Uvarint(data[2:])
	if used <= 0 || count > math.MaxInt64 {
		return errDamaged
	}
	b := Accumulator{count: int64(count), special: data[1], added: 1}
	data = data[2+used:]
	for i, sum := range []wide.Long{b.sum[:], b.squares[:]} {
		var x wide.Num
		var ok bool
		if data, ok = x.Decode(data); !ok {
			return errDamaged
		}
		if degree := i + 1; x.Sign() != 0 {
			if lo, hi := x.Span(); lo < degree*leastExp || hi > degree*1024+64 {
				return errDamaged
			}
			sum.AddNum(&x, degree*leastExp)
		}
	}
	if len(data) > 0 {
		return errDamaged
	}
	*a = b
	return nil
}
