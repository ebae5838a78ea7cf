package simd

import (
	"cmp"
	"math"
	"math/bits"
	"unsafe"

	"github.com/sumac/sumac/internal/wide"
)

const (
	// DigitBits is the distance between the units of neighbouring digits. No
	// digit exceeds 2^DigitBits in size, so a batch of them sums to at most 2^62.
	DigitBits = 51
	// MaxDigits is the most digits in a Grid.
	MaxDigits = 8
	// MinUnit and MaxUnit bound the exponents of a Grid's units. Inside them no
	// step of a split overflows, and the error of a product is never subnormal.
	MinUnit, MaxUnit = -900, 900
	// Block is the most rows that are split or scattered at once, which keeps
	// their digits in the first-level cache.
	Block = 512
	// SplitAhead is how many bytes further on Split prefetches.
	SplitAhead = 2048
	// TotalRows is the most rows whose digits are summed at once.
	TotalRows = 1 << (62 - DigitBits)
)

// Lane holds one digit of each row of a block. The padding keeps neighbouring
// lanes out of each other's cache sets.
type Lane [Block + 8]int64

// Grid splits doubles into signed integer digits, where digit d counts units of
// 2^(low + d×DigitBits). Adding 1.5 × 2^52 units to a number rounds it to a
// whole count of units, which then stands in the low bits of the sum.
type Grid struct {
	digits int
	magic  [MaxDigits][4]float64
}

// NewGrid returns the grid of the given digits whose lowest unit is 2^low.
func NewGrid(low, digits int) *Grid {
	g := &Grid{digits: digits}
	for d := range digits {
		m := math.Ldexp(1.5, 52+low+d*DigitBits)
		g.magic[d] = [4]float64{m, m, m, m}
	}
	return g
}

// Extent is what a grid must span to hold some terms: they are multiples of 2^Lo
// and less than 2^Hi in size. The zero Extent has none.
type Extent struct {
	Lo, Hi int
	Known  bool
}

// Include widens e to x[i], or to x[i] × y[i] if y is not nil, unless that is
// zero or not finite.
func (e *Extent) Include(x, y []float64, i int) {
	lo, hi := 0, 0
	for _, factor := range [2][]float64{x, y} {
		if factor == nil {
			break
		}
		if factor[i] == 0 || math.IsInf(factor[i], 0) || math.IsNaN(factor[i]) {
			return
		}
		m, exp := wide.Unpack(math.Abs(factor[i]))
		lo, hi = lo+exp+bits.TrailingZeros64(uint64(m)), hi+exp+bits.Len64(uint64(m))
	}
	if !e.Known {
		*e = Extent{lo, hi, true}
	}
	e.Lo, e.Hi = min(e.Lo, lo), max(e.Hi, hi)
}

// reaches reports whether x is small enough for the top digit.
func (g *Grid) reaches(x float64) bool {
	top := g.magic[g.digits-1][0]
	return (math.Float64bits(x+top)^math.Float64bits(top))>>52 == 0
}

// digitsOf adds the digits of x to out, and reports whether they are all of it.
// If not, what it added is meaningless.
func (g *Grid) digitsOf(out *[MaxDigits]int64, x float64) bool {
	fits := g.reaches(x)
	for d := g.digits - 1; d >= 0; d-- {
		m := g.magic[d][0]
		t := x + m
		out[d] += int64(math.Float64bits(t) - math.Float64bits(m))
		x -= t - m
	}
	return fits && x == 0
}

// productDigits is digitsOf for the unrounded x × y.
func (g *Grid) productDigits(out *[MaxDigits]int64, x, y float64) bool {
	p := float64(x * y)
	return g.digitsOf(out, p) && g.digitsOf(out, math.FMA(x, y, -p)) && (p != 0 || x == 0 || y == 0)
}

// Row adds the digits of x[i], or of x[i] × y[i] if y is not nil, to out, and
// reports whether they are all of it.
func (g *Grid) Row(out *[MaxDigits]int64, x, y []float64, i int) bool {
	if y == nil {
		return g.digitsOf(out, x[i])
	}
	return g.productDigits(out, x[i], y[i])
}

// Split stores digit d of x[i], or of x[i] × y[i] if y is not nil, in out[d][i];
// an unselected row has zeros. It takes at most a Block. It reports whether
// every selected value fitted the grid; if not, out is meaningless.
//
// Meanwhile it prefetches as many bytes as x has, from the address ahead, or if
// that is 0, from further on in x.
func (g *Grid) Split(out []Lane, x, y []float64, mask []uint64, ahead uintptr) bool {
	ahead = cmp.Or(ahead, furtherOn(x, SplitAhead))
	m, n := maskBytes(mask, len(x)), anyVectorRows(len(x))
	out = out[:g.digits]
	_ = out[0][:len(x):Block]
	var missed uint64
	switch lanes, selected := &out[0][0], g.kernelMask(mask); {
	case n == 0:
		return g.splitGo(out, x, y, mask)
	case hasNEON && y == nil:
		missed = splitNEON(lanes, &x[0], nil, &m[0], n, &g.magic, g.digits)
	case hasNEON:
		missed = splitProductsNEON(lanes, &x[0], &y[:n][0], &m[0], n, &g.magic, g.digits)
	case hasAVX512 && y == nil:
		missed = splitAVX512(lanes, &x[0], nil, &m[0], n, &g.magic, g.digits, ahead)
	case hasAVX512 && &y[:n][0] == &x[0]:
		missed = splitSquaresAVX512(lanes, &x[0], nil, &m[0], n, &g.magic, g.digits, ahead)
	case hasAVX512:
		missed = splitProductsAVX512(lanes, &x[0], &y[0], &m[0], n, &g.magic, g.digits, ahead)
	case y == nil:
		missed = splitAVX2(lanes, &x[0], nil, selected, n, &g.magic, g.digits, ahead)
	case &y[:n][0] == &x[0]:
		missed = splitSquaresAVX2(lanes, &x[0], nil, selected, n, &g.magic, g.digits, ahead)
	default:
		missed = splitProductsAVX2(lanes, &x[0], &y[0], selected, n, &g.magic, g.digits, ahead)
	}
	return missed == 0 && g.splitFrom(n, out, x, y, m)
}

func furtherOn(x []float64, bytes uintptr) uintptr {
	return uintptr(unsafe.Pointer(unsafe.SliceData(x))) + bytes
}

// kernelMask is nil where the assembly has a loop that needs none.
func (g *Grid) kernelMask(mask []uint64) *byte {
	const unmaskedDigits = 4
	if mask == nil && g.digits <= unmaskedDigits {
		return nil
	}
	return unsafe.SliceData(maskBytes(mask, 0))
}

func (g *Grid) splitFrom(i int, out []Lane, x, y []float64, mask []byte) bool {
	for ; i < len(x); i++ {
		var digits [MaxDigits]int64
		if keep(mask, i) != 0 && !g.Row(&digits, x, y, i) {
			return false
		}
		for d := range out {
			out[d][i] = digits[d]
		}
	}
	return true
}

// Total is what one pass finds out about a batch.
type Total struct {
	Digits [MaxDigits]int64 // the sum of each
	// Ends is the least and the greatest selected x, if there is no y. A zero has either sign.
	Ends [2]float64
}

// Total is Split for up to TotalRows, but keeps only sums.
func (g *Grid) Total(out *Total, x, y []float64, mask []uint64, ahead uintptr) bool {
	ahead = cmp.Or(ahead, furtherOn(x, 8192))
	m, n := maskBytes(mask, len(x)), anyVectorRows(len(x))
	*out = Total{Ends: [2]float64{math.Inf(1), math.Inf(-1)}}
	var missed uint64
	switch sums, selected := &out.Digits[0], g.kernelMask(mask); {
	case n == 0 && len(x) >= 64 && g.digits <= fewDigits:
		return g.totalGo(out, x, y, mask)
	case n == 0:
	case hasNEON:
		if y == nil {
			missed = totalNEON(sums, &x[0], &out.Ends, &m[0], n, &g.magic, g.digits)
		} else {
			missed = totalProductsNEON(sums, &x[0], &y[:n][0], &m[0], n, &g.magic, g.digits)
		}
		for d := range g.digits {
			out.Digits[d] -= int64(n) * bitsOf(g.magic[d][0])
		}
	case hasAVX512 && y == nil:
		missed = totalAVX512(sums, &x[0], &out.Ends, &m[0], n, &g.magic, g.digits, ahead)
	case hasAVX512 && &y[:n][0] == &x[0]:
		missed = totalSquaresAVX512(sums, &x[0], nil, &m[0], n, &g.magic, g.digits, ahead)
	case hasAVX512:
		missed = totalProductsAVX512(sums, &x[0], &y[0], &m[0], n, &g.magic, g.digits, ahead)
	case y == nil:
		missed = totalAVX2(sums, &x[0], &out.Ends, selected, n, &g.magic, g.digits, ahead)
	case &y[:n][0] == &x[0]:
		missed = totalSquaresAVX2(sums, &x[0], nil, selected, n, &g.magic, g.digits, ahead)
	default:
		missed = totalProductsAVX2(sums, &x[0], &y[0], selected, n, &g.magic, g.digits, ahead)
	}
	if lo, hi := out.Ends[0], out.Ends[1]; lo <= hi && !(g.reaches(lo) && g.reaches(hi)) {
		return false
	}
	for i := n; i < len(x); i++ {
		if keep(m, i) != 0 && !g.Row(&out.Digits, x, y, i) {
			return false
		}
	}
	widenEnds(&out.Ends, x, m, n)
	return missed == 0
}

// CutLong cuts a Block of finite doubles into the three digits that each adds to a
// wide.Long whose unit is 2^low, and adds to offsets[i] the place of the first.
func CutLong(out *[3]Lane, offsets []uint32, x []float64, low int) {
	const leastExp = -1074
	offsets = offsets[:len(x)]
	_ = out[0][:len(x)]
	n := vectorRows(len(x))
	if n > 0 {
		cutLongAVX2(&out[0][0], &offsets[0], &x[0], n, uint64(leastExp-low))
	}
	for i := n; i < len(x); i++ {
		mant, exp := wide.Unpack(x[i])
		sign, bit := mant>>63, uint(exp-low)
		size, shift := uint64(mant^sign-sign), bit%wide.LongBits
		for d, digit := range [...]uint64{uint64(uint32(size << shift)), size << shift >> wide.LongBits, size >> (64 - shift)} {
			out[d][i] = int64(digit) ^ sign - sign
		}
		offsets[i] += uint32(bit / wide.LongBits)
	}
}
