package simd

import (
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
func turns[T Number](a, b []T, n int, comparing bool) int {
	if len(a) != 1 && len(a) < n || len(b) != 1 && len(b) < n {
		panic("simd: an operand is too short")
	}
	if hasAVX2 || hasNEON && comparing {
		return n / stride
	}
	return 0
}

// turnOf returns the rows of turn w of an operand, whose room strided has filled.
func turnOf[T Number](x []T, room *[stride]T, w int) *[stride]T {
	if len(x) >= (w+1)*stride {
		return (*[stride]T)(x[w*stride:])
	}
	if len(x) > 1 {
		copy(room[:], x[w*stride:])
	}
	return room
}

// lowBits is the part of word w of a mask that is among its first n rows.
func lowBits(w, n int) uint64 { return 1<<min(stride, n-w*stride) - 1 }

// Less sets the first n rows of mask to a < b. NaN is above every number.
func Less[T Number](mask []uint64, a, b []T, n int) {
	if w := compareTurns(mask, a, b, n, true); w*stride < n {
		compareGo(mask, a, b, w, n, true)
	}
}

// Equal sets the first n rows of mask to a = b. All NaNs are equal.
func Equal[T Number](mask []uint64, a, b []T, n int) {
	if w := compareTurns(mask, a, b, n, false); w*stride < n {
		compareGo(mask, a, b, w, n, false)
	}
}

func compareGo[T Number](mask []uint64, a, b []T, w, n int, less bool) {
	var roomA, roomB [stride]T
	strided(a, &roomA)
	strided(b, &roomB)
	for ; w*stride < n; w++ {
		x, y, word := turnOf(a, &roomA, w), turnOf(b, &roomB, w), uint64(0)
		if less {
			for i := stride - 1; i >= 0; i-- {
				word = 2*word + bit(!isNaN(x[i]))&^bit(x[i] >= y[i])
			}
		} else {
			for i := stride - 1; i >= 0; i-- {
				word = 2*word + (bit(x[i] == y[i]) | bit(isNaN(x[i]))&bit(isNaN(y[i])))
			}
		}
		mask[w] = word & lowBits(w, n)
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
	t := turns(a, b, n, true)
	if t == 0 {
		return 0
	}
	var roomA, roomB [stride]T
	x, stepX := strided(a, &roomA)
	y, stepY := strided(b, &roomB)
	dst := firstByte(mask[:t])
	switch size := unsafe.Sizeof(a[0]); {
	case hasNEON && isFloat[T]() && size == 4:
		compareFloat32NEON(dst, x, y, stepX, stepY, t, bit(less))
	case hasNEON && isFloat[T]():
		compareFloat64NEON(dst, x, y, stepX, stepY, t, bit(less))
	case hasNEON && size == 1:
		compareInt8NEON(dst, x, y, stepX, stepY, t, bit(less))
	case hasNEON && size == 2:
		compareInt16NEON(dst, x, y, stepX, stepY, t, bit(less))
	case hasNEON && size == 4:
		compareInt32NEON(dst, x, y, stepX, stepY, t, bit(less))
	case hasNEON:
		compareInt64NEON(dst, x, y, stepX, stepY, t, bit(less))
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
	flip, t := -bit(outside), turns(x, x, len(x), true)
	if t > 0 {
		dst, src, size := &mask[:t][0], firstByte(x), unsafe.Sizeof(lo)
		// Moving lo to the least integer leaves one signed comparison.
		least := int64(-1) << (8*size - 1)
		shift, last := least-int64(lo), least+int64(hi)-int64(lo)
		switch {
		case hasNEON && isFloat[T]():
			withinFloat64NEON(dst, src, t, bitsOf(float64(lo)), bitsOf(float64(hi)), flip)
		case hasNEON && size == 1:
			withinInt8NEON(dst, src, t, int64(lo), int64(hi), flip)
		case hasNEON && size == 2:
			withinInt16NEON(dst, src, t, int64(lo), int64(hi), flip)
		case hasNEON && size == 4:
			withinInt32NEON(dst, src, t, int64(lo), int64(hi), flip)
		case hasNEON:
			withinInt64NEON(dst, src, t, int64(lo), int64(hi), flip)
		case isFloat[T]():
			withinFloat64AVX2(dst, src, t, bitsOf(float64(lo)), bitsOf(float64(hi)), flip)
		case size == 1:
			withinInt8AVX2(dst, src, t, shift, last, ^flip)
		case hasAVX512 && size == 2:
			withinInt16AVX512(dst, src, t, int64(lo), int64(hi)-int64(lo), flip)
		case hasAVX512 && size == 4:
			withinInt32AVX512(dst, src, t, int64(lo), int64(hi)-int64(lo), flip)
		case hasAVX512:
			withinInt64AVX512(dst, src, t, int64(lo), int64(hi)-int64(lo), flip)
		case size == 2:
			withinInt16AVX2(dst, src, t, shift, last, ^flip)
		case size == 4:
			withinInt32AVX2(dst, src, t, shift, last, ^flip)
		default:
			withinInt64AVX2(dst, src, t, shift, last, ^flip)
		}
	}
	for w := t; w*stride < len(x); w++ {
		rows, word := x[w*stride:min(len(x), (w+1)*stride)], uint64(0)
		for i := len(rows) - 1; i >= 0; i-- {
			if v := rows[i]; isFloat[T]() {
				word = 2*word + bit(lo <= v)&bit(v <= hi)
			} else {
				word = 2*word + bit(uint64(int64(v)-int64(lo)) <= uint64(int64(hi)-int64(lo)))
			}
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
	t := turns(a, b, len(dst), false)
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
	if t*stride < len(dst) {
		arithmeticGo(op, dst, a, b, t)
	}
}

func arithmeticGo[T int64 | float64](op Operator, dst, a, b []T, w int) {
	var roomA, roomB [stride]T
	strided(a, &roomA)
	strided(b, &roomB)
	for ; w*stride < len(dst); w++ {
		out := dst[w*stride:][:min(stride, len(dst)-w*stride)]
		x, y := turnOf(a, &roomA, w)[:len(out)], turnOf(b, &roomB, w)[:len(out)]
		switch op {
		case Plus:
			for i := range out {
				out[i] = x[i] + y[i]
			}
		case Minus:
			for i := range out {
				out[i] = x[i] - y[i]
			}
		case Times:
			for i := range out {
				out[i] = x[i] * y[i]
			}
		case Over:
			for i := range out {
				out[i] = x[i] / y[i]
			}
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
