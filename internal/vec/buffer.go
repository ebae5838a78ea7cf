package vec

import (
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/wide"
)

// Buffer is reusable storage for one vector of about a batch. Every method that
// returns a vector invalidates the one returned before, so that vector must not
// be its argument. Methods return their argument when it already has the form
// asked for, and share its Heap, Child and Dict. The zero Buffer is ready.
type Buffer struct {
	v     Vector
	data  []uint64
	valid Mask
	heap  []byte
	inner *Buffer
	nest  *nest
}

// Reset returns a writable flat vector of n valid rows. Slots hold arbitrary
// data, but for spans, which are empty. The children of a nested type are Builder's.
func (b *Buffer) Reset(t types.Type, p Phys, n int) *Vector {
	b.start(t, p, n)
	if p == Spans {
		clear(b.v.Data)
		b.v.Heap = b.heap[:0]
	}
	if t.IsNested() && p == Spans {
		b.Builder().Start(t)
		b.v.Child = b.Builder().v.Child
	}
	return &b.v
}

func (b *Buffer) start(t types.Type, p Phys, n int) *Vector {
	size := n * p.Size()
	b.data = Resize(b.data, (size+7)/8)
	// Setting the fields in place spares building the vector and copying it.
	b.v = Vector{}
	b.v.Type, b.v.Phys, b.v.Len, b.v.Data = t, p, n, Cast[byte](b.data)[:size]
	return &b.v
}

// like starts a vector whose slots will be copies of v's.
func (b *Buffer) like(v *Vector, n int) *Vector {
	out := b.start(v.Type, v.Phys, n)
	out.Heap, out.Child, out.Dict, out.Bounds = v.Heap, v.Child, v.Dict, v.Bounds
	return out
}

// Vector returns the vector that the buffer holds.
func (b *Buffer) Vector() *Vector { return &b.v }

// Validity gives the vector from Reset a writable mask, all valid at first.
func (b *Buffer) Validity() Mask {
	if b.v.Valid == nil {
		b.v.Valid = b.valid.Fill(b.v.Len, true)
	}
	return b.v.Valid
}

// SetNull makes row i of the vector from Reset NULL.
func (b *Buffer) SetNull(i int) { b.Validity().Clear(i) }

// SetBytes copies s to row i of the vector from Reset.
func (b *Buffer) SetBytes(i int, s []byte) { b.SetTail(i, append(b.v.Heap, s...)) }

// SetTail takes the vector's Heap with bytes appended, and makes those row i.
func (b *Buffer) SetTail(i int, heap []byte) {
	off := len(b.v.Heap)
	Cast[Span](b.v.Data)[i] = Span{uint32(off), uint32(len(heap) - off)}
	b.v.Heap, b.heap = heap, heap
}

// SetInt stores x, which must fit the layout, in row i of the vector from Reset.
func (b *Buffer) SetInt(i int, x wide.Int128) {
	switch b.v.Phys {
	case I8:
		b.v.Data[i] = byte(x.Lo)
	case I16:
		Cast[int16](b.v.Data)[i] = int16(x.Lo)
	case I32:
		Cast[int32](b.v.Data)[i] = int32(x.Lo)
	case I64:
		Cast[int64](b.v.Data)[i] = int64(x.Lo)
	default:
		Data[wide.Int128](&b.v)[i] = x
	}
}

// Values returns a flat vector of the given values of type t.
func (b *Buffer) Values(t types.Type, values []Value) *Vector {
	p, bounds := PhysOf(t), Bounds{}
	if p.IsInt() {
		if bounds = boundsOf(values); bounds.Known {
			p = min(p, I64)
		}
	}
	v := b.Reset(t, p, len(values))
	v.Bounds = bounds
	var elems []Value
	for i, x := range values {
		if x.Null {
			b.SetNull(i)
		}
		switch {
		case p == F32:
			Data[float32](v)[i] = float32(x.Float)
		case p == F64:
			Data[float64](v)[i] = x.Float
		case p == Periods:
			Data[Period](v)[i] = x.Period
		case t.Kind == types.Struct:
			if !x.Null {
				Data[Span](v)[i] = Span{uint32(len(elems)), 1}
				elems = append(elems, x)
			}
		case t.IsNested():
			Data[Span](v)[i] = Span{uint32(len(elems)), uint32(len(x.List))}
			elems = append(elems, x.List...)
		case p == Spans:
			b.SetTail(i, append(v.Heap, x.Text...))
		default:
			b.SetInt(i, x.Int)
		}
	}
	switch {
	case t.Kind == types.Struct:
		b.setFieldValues(elems)
	case t.IsNested():
		v.Child = b.Inner().Values(t.ElemType(), elems)
	}
	return v
}

func boundsOf(values []Value) (b Bounds) {
	for i, x := range values {
		if !x.Int.IsInt64() {
			return Bounds{}
		}
		if i == 0 {
			b = Between(x.Int.Int64(), x.Int.Int64())
		}
		b = b.Union(Between(x.Int.Int64(), x.Int.Int64()))
	}
	return b
}

// Inner returns a second buffer that lives with b, such as for a list's child.
// Convert overwrites it.
func (b *Buffer) Inner() *Buffer {
	if b.inner == nil {
		b.inner = new(Buffer)
	}
	return b.inner
}

// Slice returns rows lo to hi of v, copying at most the validity bits.
func (b *Buffer) Slice(v *Vector, lo, hi int) *Vector {
	b.v = *v
	if b.v.Len = hi - lo; v.Const {
		return &b.v
	}
	size, valid := v.Phys.Size(), v.Valid
	b.v.Data = v.Data[lo*size : hi*size]
	switch {
	case valid == nil:
	case lo&63 == 0:
		b.v.Valid = valid[lo>>6:]
	default:
		b.v.Valid = nil
		b.Validity().CopyFrom(0, valid, lo, hi-lo)
	}
	return &b.v
}

// Gather returns the given rows of v, in v's form.
func (b *Buffer) Gather(v *Vector, rows []uint32) *Vector {
	if v.Const {
		b.v = *v
		b.v.Len = len(rows)
		return &b.v
	}
	out := b.like(v, len(rows))
	gatherSlots(out.Data, v, rows)
	if v.Valid != nil {
		gatherBits(b.Validity(), v.Valid, rows)
	}
	return out
}

// Flatten returns v in flat form.
func (b *Buffer) Flatten(v *Vector) *Vector {
	switch {
	case v.Const:
		src, i := v.Resolve(0)
		out := b.like(src, v.Len)
		size := src.Phys.Size()
		for n := copy(out.Data, src.Data[i*size:][:size]); n < len(out.Data); n *= 2 {
			copy(out.Data[n:], out.Data[:n])
		}
		if v.IsNull(0) {
			out.Valid = b.valid.Fill(v.Len, false)
		}
		return out
	case v.Dict != nil:
		out := b.like(v.Dict.Values, v.Len)
		decodeSlots(out.Data, v)
		out.Type, out.Valid = v.Type, v.Valid
		if v.Bounds.Known {
			out.Bounds = v.Bounds
		}
		return out
	}
	return v
}

// Convert returns v flat and in layout p: another integer width, which the
// valid, selected values must fit, or F64 for F32, or the one that it has.
func (b *Buffer) Convert(v *Vector, p Phys) *Vector {
	if v.ValuePhys() == p {
		return b.Flatten(v)
	}
	if !v.IsFlat() {
		v = b.Inner().Flatten(v)
	}
	out := b.start(v.Type, p, v.Len)
	out.Valid, out.Bounds = v.Valid, v.Bounds
	if v.Phys < p {
		out.Bounds = v.Range()
	}
	convertSlots(out.Data, p, v.Data, v.Phys)
	return out
}

// ValuePhys is the layout of v's values: its dictionary's, if it has one.
func (v *Vector) ValuePhys() Phys {
	if v.Dict != nil {
		return v.Dict.Values.Phys
	}
	return v.Phys
}

// Codes overwrites dst with the codes of a dictionary vector that is not constant.
func Codes(dst []uint32, v *Vector) []uint32 {
	dst = Resize(dst, v.Len)
	convertSlots(Cast[byte](dst), I32, v.Data, v.Phys)
	return dst
}

// Compactor drops the unselected rows of batches. The zero Compactor is ready.
type Compactor struct {
	Rows []uint32 // where each row of the last result came from
	bufs []Buffer
	out  Batch
}

// Compact returns b's selected rows as a batch with no selection, valid until
// the next call. Positions change but keep their order.
func (c *Compactor) Compact(b *Batch) *Batch {
	if b.Sel == nil {
		return b
	}
	c.Rows = b.Sel.Rows(c.Rows, b.Len)
	c.bufs = Resize(c.bufs, len(b.Cols))
	c.out = Batch{Cols: c.out.Cols[:0], Len: len(c.Rows), Pos: b.Pos}
	for i, v := range b.Cols {
		c.out.Cols = append(c.out.Cols, c.bufs[i].compact(v, b.Sel, c.Rows))
	}
	return &c.out
}

// compact is Gather for rows that a mask also names. Where it can, it reads v from
// end to end, which unless they are sparse costs less than skipping through it.
func (b *Buffer) compact(v *Vector, sel Mask, rows []uint32) *Vector {
	const sparse = 16
	size := v.Phys.Size()
	if v.Const || size != 4 && size != 8 || len(rows) < v.Len/sparse {
		return b.Gather(v, rows)
	}
	out := b.like(v, v.Len)
	if size == 4 {
		simd.Compact(Cast[uint32](out.Data), Cast[uint32](v.Data)[:v.Len], sel)
	} else {
		simd.Compact(Cast[uint64](out.Data), Cast[uint64](v.Data)[:v.Len], sel)
	}
	if out.Len, out.Data = len(rows), out.Data[:size*len(rows)]; v.Valid != nil {
		gatherBits(b.Validity(), v.Valid, rows)
	}
	return out
}
