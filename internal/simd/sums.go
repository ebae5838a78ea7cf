package simd

import (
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

// digitsOf adds the digits of x to out, and reports whether they are all of it.
// If not, what it added is meaningless.
func (g *Grid) digitsOf(out *[MaxDigits]int64, x float64) bool {
	top := g.magic[g.digits-1][0]
	fits := (math.Float64bits(x+top)^math.Float64bits(top))>>52 == 0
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
func (g *Grid) Split(out []Lane, x, y []float64, mask []uint64) bool {
	m, n := maskBytes(mask, len(x)), vectorRows(len(x))
	out = out[:g.digits]
	_ = out[0][:len(x)]
	if n > 0 && y == nil && splitAVX2(&out[0][0], &x[0], nil, &m[0], n, &g.magic, g.digits) != 0 ||
		n > 0 && y != nil && splitProductsAVX2(&out[0][0], &x[0], &y[:n][0], &m[0], n, &g.magic, g.digits) != 0 {
		return false
	}
	return g.splitFrom(n, out, x, y, m)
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

// Total is Split for up to a batch, but stores only the sum of each digit.
func (g *Grid) Total(out *[MaxDigits]int64, x, y []float64, mask []uint64) bool {
	m, n := maskBytes(mask, len(x)), vectorRows(len(x))
	*out = [MaxDigits]int64{}
	const unmaskedDigits = 4 // the most for which the assembly takes a nil mask
	first := unsafe.SliceData(m)
	if mask == nil && g.digits <= unmaskedDigits {
		first = nil
	}
	if n > 0 && y == nil && totalAVX2(&out[0], &x[0], nil, first, n, &g.magic, g.digits) != 0 ||
		n > 0 && y != nil && totalProductsAVX2(&out[0], &x[0], &y[:n][0], first, n, &g.magic, g.digits) != 0 {
		return false
	}
	return g.totalFrom(n, out, x, y, m)
}

func (g *Grid) totalFrom(i int, out *[MaxDigits]int64, x, y []float64, mask []byte) bool {
	for ; i < len(x); i++ {
		if keep(mask, i) != 0 && !g.Row(out, x, y, i) {
			return false
		}
	}
	return true
}

// Full reports whether a sum has left [-2^62, 2^62), where a batch of digits
// can be added to it without overflow.
func Full(sum int64) bool { return sum+1<<62 < 0 }

// farRows is the size of a table, in words, from which prefetching its rows pays.
const farRows = 1 << 15

// Scatter adds terms[c][i] to rows[ids[i]×stride + c], for 1, 2, 4, 6 or 8
// columns and the first n ids; it looks at the ids that follow to prefetch. It
// reports whether any sum was Full on the way. The caller guarantees that ids are in range.
func Scatter(rows []int64, stride int, ids []uint32, n int, terms [][]int64) (full bool) {
	done := vectorRows(n)
	if done > 0 {
		var cols [8]*int64
		for c, t := range terms {
			cols[c] = &t[:n][0]
		}
		const ahead = 32
		later := ids[min(ahead, len(ids)-done):]
		full = scatterVectors(len(terms), len(rows) >= farRows, &rows[0], stride, &ids[0], &later[0], done, &cols) != 0
	}
	return scatterFrom(done, rows, stride, ids[:n], terms) || full
}

// scatterVectors calls its kernels by name: through a table, cols would escape to the heap.
func scatterVectors(width int, far bool, rows *int64, stride int, ids, later *uint32, n int, cols *[8]*int64) uint64 {
	switch {
	case width == 1 && far:
		return scatter1FarAVX2(rows, stride, ids, later, n, cols)
	case width == 1:
		return scatter1AVX2(rows, stride, ids, later, n, cols)
	case width == 2 && far:
		return scatter2FarAVX2(rows, stride, ids, later, n, cols)
	case width == 2:
		return scatter2AVX2(rows, stride, ids, later, n, cols)
	case width == 4 && far:
		return scatter4FarAVX2(rows, stride, ids, later, n, cols)
	case width == 4:
		return scatter4AVX2(rows, stride, ids, later, n, cols)
	case width == 6 && far:
		return scatter6FarAVX2(rows, stride, ids, later, n, cols)
	case width == 6:
		return scatter6AVX2(rows, stride, ids, later, n, cols)
	case width == 8 && far:
		return scatter8FarAVX2(rows, stride, ids, later, n, cols)
	case width == 8:
		return scatter8AVX2(rows, stride, ids, later, n, cols)
	}
	panic("simd: no kernel scatters that many columns")
}

func scatterFrom(start int, rows []int64, stride int, ids []uint32, terms [][]int64) bool {
	var full int64
	for c, t := range terms {
		for i := start; i < len(ids); i++ {
			sum := &rows[int(ids[i])*stride+c]
			*sum += t[i]
			full |= *sum + 1<<62
		}
	}
	return full < 0
}
