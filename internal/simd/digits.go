package simd

import (
	"math"
	"unsafe"
)

// The plain Go forms of Split and Total.

// A count is an array whose length the compiler knows, so that it writes a function
// once for each and drops the tests of that length.
type count interface {
	[1]byte | [2]byte | [3]byte | [4]byte | [5]byte | [6]byte | [7]byte | [8]byte
}

// fewDigits is the most digits whose magic numbers stay in registers.
const fewDigits = 4

func (g *Grid) splitGo(out []Lane, x, y []float64, mask []uint64) bool {
	if g.digits > fewDigits || y != nil && g.digits == 1 {
		return g.splitFrom(0, out, x, y, maskBytes(mask, len(x)))
	}
	if mask != nil {
		if x = selectFloats(&out[0], x, mask); y != nil {
			y = selectFloats(&out[1], y[:len(x)], mask)
		}
	}
	switch g.digits {
	case 1:
		return splitFew[[1]byte](g, out, x, y)
	case 2:
		return splitFew[[2]byte](g, out, x, y)
	case 3:
		return splitFew[[3]byte](g, out, x, y)
	}
	return splitFew[[4]byte](g, out, x, y)
}

func selectFloats(room *Lane, x []float64, mask []uint64) []float64 {
	SelectInts(room[:], unsafe.Slice((*int64)(unsafe.Pointer(unsafe.SliceData(x))), len(x)), mask)
	return unsafe.Slice((*float64)(unsafe.Pointer(room)), len(x))
}

// peel returns x less its digit, and that digit plus the bits of magic.
func peel(x, magic float64) (float64, int64) {
	t := x + magic
	return x - (t - magic), int64(math.Float64bits(t))
}

// splitFew reads each row of x and y before it writes that row of out.
func splitFew[Digits count](g *Grid, out []Lane, x, y []float64) bool {
	n := len(*new(Digits))
	m0, m1, m2, top := g.magic[0][0], g.magic[1][0], g.magic[2][0], g.magic[n-1][0]
	b0, b1, b2, topBits := bitsOf(m0), bitsOf(m1), bitsOf(m2), bitsOf(top)
	out0, out1, out2, outTop := &out[0], &out[min(1, n-1)], &out[min(2, n-1)], &out[n-1]
	var over, left, d, e int64
	if x = x[:min(len(x), Block)]; y == nil {
		for i, v := range x {
			v, d = peel(v, top)
			outTop[i], over = d-topBits, over|(d^topBits)
			if n > 3 {
				v, d = peel(v, m2)
				out2[i] = d - b2
			}
			if n > 2 {
				v, d = peel(v, m1)
				out1[i] = d - b1
			}
			if n > 1 {
				v, d = peel(v, m0)
				out0[i] = d - b0
			}
			left |= bitsOf(v)
		}
		return over>>52 == 0 && left<<1 == 0
	}
	y = y[:len(x)]
	for i, a := range x {
		b := y[i]
		v := float64(a * b)
		if bitsOf(v)<<1 == 0 { // a product that underflows leaves no other trace
			left |= int64(bit(a != 0) & bit(b != 0))
		}
		low := math.FMA(a, b, -v)
		v, d = peel(v, top)
		outTop[i], over = d-topBits, over|(d^topBits)
		if n > 3 {
			v, d = peel(v, m2)
			low, e = peel(low, m2)
			out2[i] = d + e - 2*b2
		}
		if n > 2 {
			v, d = peel(v, m1)
			low, e = peel(low, m1)
			out1[i] = d + e - 2*b1
		}
		v, d = peel(v, m0)
		low, e = peel(low, m0)
		out0[i] = d + e - 2*b0
		left |= bitsOf(v) | bitsOf(low)
	}
	return over>>52 == 0 && left<<1 == 0
}

func bitsOf(x float64) int64 { return int64(math.Float64bits(x)) }

func (g *Grid) totalGo(out *Total, x, y []float64, mask []uint64) bool {
	var lanes [fewDigits]Lane
	for len(x) > 0 {
		n := min(len(x), Block)
		if !g.splitGo(lanes[:g.digits], x[:n], y, mask) {
			return false
		}
		for d := range g.digits {
			out.Digits[d] += SumInts(lanes[d][:n], nil)
		}
		if y == nil {
			widenEnds(&out.Ends, x[:n], maskBytes(mask, n), 0)
		} else {
			y = y[n:]
		}
		if x = x[n:]; mask != nil {
			mask = mask[n/64:]
		}
	}
	return true
}
