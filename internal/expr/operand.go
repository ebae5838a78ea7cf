package expr

import (
	"unsafe"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// view reads a flat or a constant vector alike, with no branch.
type view[T any] struct {
	data []T // a slot for each row, or a single one
	mask uint32
}

func (v view[T]) at(i uint32) T { return v.data[i&v.mask] }

func viewOf[T any](data []T) view[T] {
	if len(data) == 1 {
		return view[T]{data, 0}
	}
	return view[T]{data, ^uint32(0)}
}

// texts is a view of strings that borrow the vector's heap.
type texts struct {
	spans view[vec.Span]
	heap  string
}

func (t texts) at(i uint32) string {
	s := t.spans.at(i)
	return t.heap[s.Off:][:s.Len]
}

// borrow views b as a string, which must not outlive b's contents.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// operand is a flat or constant vector, with room to widen it.
type operand struct {
	*vec.Vector
	i64  []int64
	i128 []wide.Int128
	f64  []float64
}

func slots[T vec.Slot](v *vec.Vector) []T {
	if v.Const {
		return vec.Data[T](v)[:1]
	}
	return vec.Data[T](v)[:v.Len]
}

func widen[T vec.Int](dst *[]int64, src []T) {
	*dst = vec.Resize(*dst, len(src))
	simd.Convert(*dst, src)
}

// ints reads integers that are known to fit 64 bits.
func (o *operand) ints() view[int64] {
	switch o.Phys {
	case vec.I8:
		widen(&o.i64, slots[int8](o.Vector))
	case vec.I16:
		widen(&o.i64, slots[int16](o.Vector))
	case vec.I32:
		widen(&o.i64, slots[int32](o.Vector))
	case vec.I64:
		return viewOf(slots[int64](o.Vector))
	default:
		src := slots[wide.Int128](o.Vector)
		o.i64 = vec.Resize(o.i64, len(src))
		for i, x := range src {
			o.i64[i] = x.Int64()
		}
	}
	return viewOf(o.i64)
}

// narrow reports whether ints loses nothing.
func (o *operand) narrow() bool {
	if o.Phys != vec.I128 || o.Bounds.Known {
		return true
	}
	var excess int64
	for _, x := range slots[wide.Int128](o.Vector) {
		excess |= x.Hi ^ x.Int64()>>63
	}
	return excess == 0
}

// span returns bounds of a narrow operand that cost nothing to find.
func (o *operand) span() vec.Bounds {
	if r := o.Range(); r.Known {
		return r
	}
	return vec.Between(-1<<63, 1<<63-1)
}

// measure returns the tightest bounds of the given rows of v.
func measure(v view[int64], rows vec.Mask) vec.Bounds {
	if v.mask == 0 {
		rows = nil
	}
	if lo, hi := simd.MinMax(v.data, rows); lo <= hi {
		return vec.Between(lo, hi)
	}
	return vec.Between(0, 0)
}

func (o *operand) wides() view[wide.Int128] {
	if o.Phys == vec.I128 {
		return viewOf(slots[wide.Int128](o.Vector))
	}
	src := o.ints().data
	o.i128 = vec.Resize(o.i128, len(src))
	for i, x := range src {
		o.i128[i] = wide.From64(x)
	}
	return viewOf(o.i128)
}

func (o *operand) floats() view[float64] {
	if o.Phys == vec.F64 {
		return viewOf(slots[float64](o.Vector))
	}
	src := slots[float32](o.Vector)
	o.f64 = vec.Resize(o.f64, len(src))
	simd.ConvertFloats(o.f64, src)
	return viewOf(o.f64)
}

func (o *operand) texts() texts { return texts{viewOf(slots[vec.Span](o.Vector)), borrow(o.Heap)} }

func (o *operand) periods() view[vec.Period] { return viewOf(slots[vec.Period](o.Vector)) }

// validity returns the rows of v that are not NULL, whatever its form. It may write to scratch.
func validity(v *vec.Vector, scratch *vec.Mask, n int) vec.Mask {
	switch {
	case !v.Const:
		return v.Valid
	case v.IsNull(0):
		return scratch.Fill(n, false)
	}
	return nil
}

// word is word w of a mask that may be nil, with any bits past the last row.
func word(m vec.Mask, w int) uint64 {
	if m == nil {
		return ^uint64(0)
	}
	return m[w]
}

// none reports whether a mask of n rows is empty.
func none(m vec.Mask, n int) bool {
	for w := range vec.Words(n) {
		if m.Word(w, n) != 0 {
			return false
		}
	}
	return true
}

// copyMask overwrites dst with the first n rows of src.
func copyMask(dst *vec.Mask, src vec.Mask, n int) vec.Mask {
	if src == nil {
		return dst.Fill(n, true)
	}
	*dst = append((*dst)[:0], src[:vec.Words(n)]...)
	return *dst
}
