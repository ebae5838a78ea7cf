package store

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// An owned vector is flat, at its type's full width, on the Go heap, and never
// changed. The few rows that are in no segment yet are held so.

// own returns an owned copy of a vector of any form.
func own(v *vec.Vector) *vec.Vector {
	var buf vec.Buffer
	v = buf.Convert(v, vec.PhysOf(v.Type))
	out := &vec.Vector{Type: v.Type, Phys: v.Phys, Len: v.Len, Data: alignedBytes(v.Len * v.Phys.Size())}
	if v.Valid.Count(v.Len) < v.Len {
		out.Valid = slices.Clone(v.Valid[:vec.Words(v.Len)])
	}
	if v.Phys == vec.Spans {
		out.Heap = make([]byte, textSize(v))
		packText(vec.Cast[vec.Span](out.Data), out.Heap, 0, v)
		return out
	}
	copy(out.Data, v.Data)
	clearNulls(out.Data, out)
	return out
}

func alignedBytes(n int) []byte { return vec.Cast[byte](make([]uint64, (n+7)/8))[:n] }

// textSize is the bytes in the valid rows of a flat vector of text.
func textSize(v *vec.Vector) (size int) {
	for i, span := range vec.Data[vec.Span](v)[:v.Len] {
		if v.Valid.Has(i) {
			size += int(span.Len)
		}
	}
	return size
}

func ownedSize(cols ...*vec.Vector) (size int) {
	for _, v := range cols {
		size += len(v.Data) + len(v.Heap)
	}
	return size
}

// ownRows returns an owned copy of some rows of v.
func ownRows(v *vec.Vector, rows []uint32) *vec.Vector { return own(new(vec.Buffer).Gather(v, rows)) }

// concat joins owned vectors of one type, of which there is at least one.
func concat(list ...*vec.Vector) *vec.Vector {
	if len(list) == 1 {
		return list[0]
	}
	out, text, nulls := &vec.Vector{Type: list[0].Type, Phys: list[0].Phys}, 0, false
	for _, v := range list {
		out.Len, text, nulls = out.Len+v.Len, text+len(v.Heap), nulls || v.Valid != nil
	}
	if out.Data, out.Heap = alignedBytes(out.Len*out.Phys.Size()), make([]byte, 0, text); nulls {
		out.Valid = make(vec.Mask, vec.Words(out.Len))
	}
	row := 0
	for _, v := range list {
		copy(out.Data[row*out.Phys.Size():], v.Data)
		if nulls {
			out.Valid.CopyFrom(row, v.Valid, 0, v.Len)
		}
		for i := 0; len(out.Heap) > 0 && i < v.Len; i++ {
			vec.Cast[vec.Span](out.Data)[row+i].Off += uint32(len(out.Heap))
		}
		out.Heap, row = append(out.Heap, v.Heap...), row+v.Len
	}
	return out
}

// sameCell reports whether rows of two vectors of one layout, which are flat, have the same bits.
func sameCell(a *vec.Vector, i int, b *vec.Vector, j int) bool {
	if a.IsNull(i) || b.IsNull(j) {
		return a.IsNull(i) == b.IsNull(j)
	}
	return bytes.Equal(rawBytes(a, i), rawBytes(b, j))
}

// peek is Vector.Value, but text is not copied, so the value is only as lasting as v.
func peek(v *vec.Vector, i int) vec.Value {
	if !v.Type.IsBytes() || v.IsNull(i) {
		return v.Value(i)
	}
	text := v.Bytes(i)
	return vec.Value{Type: v.Type, Text: unsafe.String(unsafe.SliceData(text), len(text))}
}

// vector writes the rows of an owned vector from lo on.
func (e *encoder) vector(v *vec.Vector, lo int) {
	for i := lo; i < v.Len; i++ {
		if e.flag(v.Valid.Has(i)); !v.Valid.Has(i) {
			continue
		}
		if v.Phys == vec.Spans {
			e.bytes(rawBytes(v, i))
		} else {
			e.buf = append(e.buf, rawBytes(v, i)...)
		}
	}
}

func (d *decoder) vector(t types.Type, n int) *vec.Vector {
	v := &vec.Vector{Type: t, Phys: vec.PhysOf(t), Len: n}
	v.Data = alignedBytes(n * v.Phys.Size())
	for i := range n {
		switch {
		case !d.flag():
			if v.Valid == nil {
				v.Valid.Fill(n, true)
			}
			v.Valid.Clear(i)
		case v.Phys == vec.Spans:
			text := d.bytes()
			vec.Cast[vec.Span](v.Data)[i] = vec.Span{Off: uint32(len(v.Heap)), Len: uint32(len(text))}
			v.Heap = append(v.Heap, text...)
		default:
			copy(rawBytes(v, i), d.take(v.Phys.Size()))
		}
	}
	return v
}
