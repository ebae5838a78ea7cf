package simd

import (
	"math"
	"math/bits"
	"unsafe"
)

// The kernels here apply an operator to two operands, either of which may be a
// single value that stands for every row.

// Number is the type of a slot that the comparisons take.
type Number interface {
	int8 | int16 | int32 | int64 | float32 | float64
}

// stride is the rows that one turn of these kernels' loops takes.
const stride = 64

// strided returns an operand as the assembly reads it: its first turn, and the
// bytes from one turn to the next. A single value is spread over room.
func strided[T Number](x []T, room *[stride]T) (first *byte, step int) {
	if len(x) > 1 {
		return firstByte(x), stride * int(unsafe.Sizeof(x[0]))
	}
	for i := range room {
		room[i] = x[0]
	}
	return firstByte(room[:]), 0
}

// turns is how many whole turns of n rows go to assembly.
func turns[T Number](a, b []T, n int) int {
	if len(a) != 1 && len(a) < n || len(b) != 1 && len(b) < n {
		panic("simd: an operand is too short")
	}
	if hasAVX2 {
		return n / stride
	}
	return 0
}

// spread is the mask that turns a row number into an index of x.
func spread[T any](x []T) int {
	if len(x) == 1 {
		return 0
	}
	return -1
}

// Less sets the first n rows of mask to a < b. NaN is above every number.
func Less[T Number](mask []uint64, a, b []T, n int) {
	ma, mb := spread(a), spread(b)
	for w := compareTurns(mask, a, b, n, true); w*stride < n; w++ {
		var word uint64
		for i := w * stride; i < min(n, (w+1)*stride); i++ {
			x, y := a[i&ma], b[i&mb]
			word |= (bit(x < y) | bit(isNaN(y))&^bit(isNaN(x))) << (i & 63)
		}
		mask[w] = word
	}
}

// Equal sets the first n rows of mask to a = b. All NaNs are equal.
func Equal[T Number](mask []uint64, a, b []T, n int) {
	ma, mb := spread(a), spread(b)
	for w := compareTurns(mask, a, b, n, false); w*stride < n; w++ {
		var word uint64
		for i := w * stride; i < min(n, (w+1)*stride); i++ {
			x, y := a[i&ma], b[i&mb]
			word |= (bit(x == y) | bit(isNaN(x))&bit(isNaN(y))) << (i & 63)
		}
		mask[w] = word
	}
}

func isNaN[T Number](x T) bool { return x != x }

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func isFloat[T Number]() bool { return T(1)/2 != 0 }

// compareTurns fills the words of mask that the assembly can, and returns their number.
func compareTurns[T Number](mask []uint64, a, b []T, n int, less bool) int {
	t := turns(a, b, n)
	if t == 0 {
		return 0
	}
	var roomA, roomB [stride]T
	x, stepX := strided(a, &roomA)
	y, stepY := strided(b, &roomB)
	dst := firstByte(mask[:t])
	switch size := unsafe.Sizeof(a[0]); {
	case isFloat[T]() && size == 4:
		compareFloat32AVX2(dst, x, y, stepX, stepY, t, less)
	case isFloat[T]():
		compareFloat64AVX2(dst, x, y, stepX, stepY, t, less)
	case size == 1:
		compareInt8AVX2(dst, x, y, stepX, stepY, t, less)
	case size == 2:
		compareInt16AVX2(dst, x, y, stepX, stepY, t, less)
	case size == 4:
		compareInt32AVX2(dst, x, y, stepX, stepY, t, less)
	default:
		compareInt64AVX2(dst, x, y, stepX, stepY, t, less)
	}
	return t
}

// Within sets the first len(x) rows of mask to lo <= x <= hi, which NaN never is,
// or with outside to the opposite. For integers, lo must not be above hi.
func Within[T int8 | int16 | int32 | int64 | float64](mask []uint64, x []T, lo, hi T, outside bool) {
	flip, t := -bit(outside), turns(x, x, len(x))
	if t > 0 {
		dst, src, size := &mask[:t][0], firstByte(x), unsafe.Sizeof(lo)
		// Moving lo to the least integer leaves one signed comparison.
		least := int64(-1) << (8*size - 1)
		shift, last := least-int64(lo), least+int64(hi)-int64(lo)
		switch {
		case isFloat[T]():
			withinFloat64AVX2(dst, src, t, int64(math.Float64bits(float64(lo))), int64(math.Float64bits(float64(hi))), flip)
		case size == 1:
			withinInt8AVX2(dst, src, t, shift, last, ^flip)
		case size == 2:
			withinInt16AVX2(dst, src, t, shift, last, ^flip)
		case size == 4:
			withinInt32AVX2(dst, src, t, shift, last, ^flip)
		default:
			withinInt64AVX2(dst, src, t, shift, last, ^flip)
		}
	}
	for w := t; w*stride < len(x); w++ {
		var word uint64
		for i, v := range x[w*stride : min(len(x), (w+1)*stride)] {
			word |= bit(lo <= v) & bit(v <= hi) << (i & 63)
		}
		mask[w] = word ^ flip
	}
}

// AndBits stores a[i] & b[i] in each word of dst.
func AndBits(dst, a, b []uint64) {
	a, b = a[:len(dst)], b[:len(dst)]
	n := vectorRows(min(len(dst), maxRows))
	if n > 0 {
		andBitsAVX2(&dst[0], &a[0], &b[0], n)
	}
	for i := n; i < len(dst); i++ {
		dst[i] = a[i] & b[i]
	}
}

// CountBits returns how many bits are set.
func CountBits(words []uint64) (count int) {
	n := vectorRows(min(len(words), maxRows))
	if n > 0 {
		count = countBitsAVX2(&words[0], n)
	}
	for _, w := range words[n:] {
		count += bits.OnesCount64(w)
	}
	return count
}

// Operator is an operation of Arithmetic.
type Operator uint8

// The operators. Over is for floats only.
const (
	Plus Operator = iota
	Minus
	Times
	Over
)

// Arithmetic stores a op b in each row of dst. Integers wrap.
func Arithmetic[T int64 | float64](op Operator, dst, a, b []T) {
	t := turns(a, b, len(dst))
	if len(a) == 1 && len(b) == 1 {
		t = 0
	}
	if t > 0 {
		// The variants go by operator, and then by which operand is single.
		variant := 3*uint8(op) + uint8(bit(len(a) == 1)+2*bit(len(b) == 1))
		if isFloat[T]() {
			arithmeticFloat64AVX2(firstByte(dst), firstByte(a), firstByte(b), t, variant)
		} else {
			arithmeticInt64AVX2(firstByte(dst), firstByte(a), firstByte(b), t, variant)
		}
	}
	ma, mb := spread(a), spread(b)
	switch op {
	case Plus:
		for i := t * stride; i < len(dst); i++ {
			dst[i] = a[i&ma] + b[i&mb]
		}
	case Minus:
		for i := t * stride; i < len(dst); i++ {
			dst[i] = a[i&ma] - b[i&mb]
		}
	case Times:
		for i := t * stride; i < len(dst); i++ {
			dst[i] = a[i&ma] * b[i&mb]
		}
	case Over:
		for i := t * stride; i < len(dst); i++ {
			dst[i] = a[i&ma] / b[i&mb]
		}
	}
}

// SmallInt bounds the size of the integers that ToFloats converts.
const SmallInt = 1 << 51

// ToFloats stores each src[i] in dst[i]. Unless |src[i]| < SmallInt, dst[i] is arbitrary.
func ToFloats(dst []float64, src []int64) {
	dst = dst[:len(src)]
	n := vectorRows(len(src))
	if n > 0 {
		toFloatsAVX2(&dst[0], &src[0], n)
	}
	for i := n; i < len(src); i++ {
		dst[i] = float64(src[i])
	}
}
