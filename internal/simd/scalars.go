package simd

// The kernels here apply an operator to two operands, either of which may be a
// single value that stands for every row.

// Number is the type of a slot that the comparisons take.
type Number interface {
	int8 | int16 | int32 | int64 | float32 | float64
}

// stride is the rows that one turn of these kernels' loops takes.
const stride = 64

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
	for w := 0; w*stride < n; w++ {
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
	for w := 0; w*stride < n; w++ {
		var word uint64
		for i := w * stride; i < min(n, (w+1)*stride); i++ {
			x, y := a[i&ma], b[i&mb]
			word |= (bit(x == y) | bit(isNaN(x))&bit(isNaN(y))) << (i & 63)
		}
		mask[w] = word
	}
}

func isNaN[T Number](x T) bool { return x != x } //nolint:staticcheck // true of NaN, and free for integers

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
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
	ma, mb := spread(a), spread(b)
	switch op {
	case Plus:
		for i := 0; i < len(dst); i++ {
			dst[i] = a[i&ma] + b[i&mb]
		}
	case Minus:
		for i := 0; i < len(dst); i++ {
			dst[i] = a[i&ma] - b[i&mb]
		}
	case Times:
		for i := 0; i < len(dst); i++ {
			dst[i] = a[i&ma] * b[i&mb]
		}
	case Over:
		for i := 0; i < len(dst); i++ {
			dst[i] = a[i&ma] / b[i&mb]
		}
	}
}

// SmallInt bounds the size of the integers that ToFloats converts.
const SmallInt = 1 << 51

// ToFloats stores each src[i] in dst[i]. Unless |src[i]| < SmallInt, dst[i] is arbitrary.
func ToFloats(dst []float64, src []int64) {
	dst = dst[:len(src)]
	for i := 0; i < len(src); i++ {
		dst[i] = float64(src[i])
	}
}
