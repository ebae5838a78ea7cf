package expr

import (
	"unsafe"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// View reads a flat or a constant vector alike, with no branch.
type View[T any] struct {
	Data []T // a slot for each row, or a single one
	mask uint32
}

// At returns row i.
func (v View[T]) At(i uint32) T { return v.Data[i&v.mask] }

func viewOf[T any](data []T) View[T] {
	if len(data) == 1 {
		return View[T]{data, 0}
	}
	return View[T]{data, ^uint32(0)}
}

// Texts is a view of strings that borrow the vector's heap.
type Texts struct {
	spans View[vec.Span]
	heap  string
}

// At returns row i.
func (t Texts) At(i uint32) string {
	s := t.spans.At(i)
	return t.heap[s.Off:][:s.Len]
}

// Around returns a stretch of the heap that holds the given rows, unless most of it is other text.
func (t Texts) Around(rows []uint32) (stretch string, ok bool) {
	lo, hi, size := len(t.heap), 0, 0
	for _, i := range rows {
		s := t.spans.At(i)
		lo, hi, size = min(lo, int(s.Off)), max(hi, int(s.Off+s.Len)), size+int(s.Len)
	}
	return t.heap[min(lo, hi):hi], hi-lo <= 2*size
}

// Borrow views b as a string, which must not outlive b's contents.
func Borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Operand is a flat or constant vector, with room to widen it.
type Operand struct {
	*vec.Vector
	i64  []int64
	i128 []wide.Int128
	f64  []float64
}

// Slots returns a slot for each row of v, or just one if v is constant.
func Slots[T vec.Slot](v *vec.Vector) []T {
	if v.Const {
		return vec.Data[T](v)[:1]
	}
	return vec.Data[T](v)[:v.Len]
}

func widen[T vec.Int](dst *[]int64, src []T) {
	*dst = vec.Resize(*dst, len(src))
	simd.Convert(*dst, src)
}

// Ints reads integers that are known to fit 64 bits.
func (o *Operand) Ints() View[int64] {
	switch o.Phys {
	case vec.I8:
		widen(&o.i64, Slots[int8](o.Vector))
	case vec.I16:
		widen(&o.i64, Slots[int16](o.Vector))
	case vec.I32:
		widen(&o.i64, Slots[int32](o.Vector))
	case vec.I64:
		return viewOf(Slots[int64](o.Vector))
	default:
		src := Slots[wide.Int128](o.Vector)
		o.i64 = vec.Resize(o.i64, len(src))
		for i, x := range src {
			o.i64[i] = x.Int64()
		}
	}
	return viewOf(o.i64)
}

// Narrow reports whether ints loses nothing.
func (o *Operand) Narrow() bool {
	if o.Phys != vec.I128 || o.Bounds.Known {
		return true
	}
	var excess int64
	for _, x := range Slots[wide.Int128](o.Vector) {
		excess |= x.Hi ^ x.Int64()>>63
	}
	return excess == 0
}

// span returns bounds of a narrow operand that cost nothing to find.
func (o *Operand) span() vec.Bounds {
	if r := o.Range(); r.Known {
		return r
	}
	return vec.Between(-1<<63, 1<<63-1)
}

// measure returns the tightest bounds of the given rows of v.
func measure(v View[int64], rows vec.Mask) vec.Bounds {
	if v.mask == 0 {
		rows = nil
	}
	if lo, hi := simd.MinMax(v.Data, rows); lo <= hi {
		return vec.Between(lo, hi)
	}
	return vec.Between(0, 0)
}

// Wides reads integers of any width.
func (o *Operand) Wides() View[wide.Int128] {
	if o.Phys == vec.I128 {
		return viewOf(Slots[wide.Int128](o.Vector))
	}
	src := o.Ints().Data
	o.i128 = vec.Resize(o.i128, len(src))
	for i, x := range src {
		o.i128[i] = wide.From64(x)
	}
	return viewOf(o.i128)
}

// Floats reads floats of either width.
func (o *Operand) Floats() View[float64] {
	if o.Phys == vec.F64 {
		return viewOf(Slots[float64](o.Vector))
	}
	src := Slots[float32](o.Vector)
	o.f64 = vec.Resize(o.f64, len(src))
	simd.ConvertFloats(o.f64, src)
	return viewOf(o.f64)
}

var oneEmptyText = []vec.Span{{}}

// Texts reads text or blobs, or a column of the type NULL, which passes for either.
func (o *Operand) Texts() Texts {
	if o.Type.Kind == types.Null {
		return Texts{spans: viewOf(oneEmptyText)}
	}
	return Texts{viewOf(Slots[vec.Span](o.Vector)), Borrow(o.Heap)}
}

// Periods reads intervals.
func (o *Operand) Periods() View[vec.Period] { return viewOf(Slots[vec.Period](o.Vector)) }

// Validity returns the rows of v that are not NULL, whatever its form. It may write to scratch.
func Validity(v *vec.Vector, scratch *vec.Mask, n int) vec.Mask {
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
