package vec

import (
	"unsafe"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/wide"
)

// gatherSlots copies the given slots of v to dst.
func gatherSlots(dst []byte, v *Vector, rows []uint32) { lookUp(dst, v, Cast[int32](rows)) }

// gatherBits follows gatherSlots, which has checked the rows.
func gatherBits(dst, src Mask, rows []uint32) {
	for at := 0; at < len(rows); at += BatchRows {
		part := rows[at:min(len(rows), at+BatchRows)]
		dst[(at+len(part)-1)>>6] = 0
		simd.InBits(dst[at>>6:], Cast[uint32](src), part)
	}
}

// convertSlots copies src to dst, changing the layout.
func convertSlots(dst []byte, to Phys, src []byte, from Phys) {
	switch {
	case to == from:
		copy(dst, src)
	case from == F32 && to == F64:
		simd.ConvertFloats(Cast[float64](dst), Cast[float32](src))
	case !from.IsInt() || !to.IsInt():
		panic("vec: no conversion between these layouts")
	case from == I8:
		convertInts(dst, to, Cast[int8](src))
	case from == I16:
		convertInts(dst, to, Cast[int16](src))
	case from == I32:
		convertInts(dst, to, Cast[int32](src))
	case from == I64:
		convertInts(dst, to, Cast[int64](src))
	default:
		size := to.Size()
		for i := range len(src) / 16 {
			copy(dst[i*size:][:size], src[i*16:])
		}
	}
}

func convertInts[T Int](dst []byte, to Phys, src []T) {
	switch to {
	case I8:
		resize(Cast[int8](dst), src)
	case I16:
		resize(Cast[int16](dst), src)
	case I32:
		resize(Cast[int32](dst), src)
	case I64:
		simd.Convert(Cast[int64](dst), src)
	default:
		out := Cast[wide.Int128](dst)[:len(src)]
		for i, x := range src {
			out[i] = wide.From64(int64(x))
		}
	}
}

func resize[To, From Int](dst []To, src []From) {
	if unsafe.Sizeof(dst[0]) < unsafe.Sizeof(src[0]) {
		simd.Narrow(dst, src)
	} else {
		simd.Convert(dst, src)
	}
}

// decodeSlots copies to dst the dictionary's slot for each of v's codes.
func decodeSlots(dst []byte, v *Vector) {
	switch v.Phys {
	case I8:
		lookUp(dst, v.Dict.Values, Data[int8](v)[:v.Len])
	case I16:
		lookUp(dst, v.Dict.Values, Data[int16](v)[:v.Len])
	default:
		lookUp(dst, v.Dict.Values, Data[int32](v)[:v.Len])
	}
}

// lookUp copies the given slots of v to dst.
func lookUp[Code int8 | int16 | int32](dst []byte, v *Vector, codes []Code) {
	switch v.Phys.Size() {
	case 1:
		simd.LookUp(Cast[int8](dst), Cast[int8](v.Data), codes)
	case 2:
		simd.LookUp(Cast[int16](dst), Cast[int16](v.Data), codes)
	case 4:
		simd.LookUp(Cast[int32](dst), Cast[int32](v.Data), codes)
	case 8:
		simd.LookUp(Cast[int64](dst), Cast[int64](v.Data), codes)
	default:
		out, slots := Cast[wide.Int128](dst)[:len(codes)], Cast[wide.Int128](v.Data)
		for i, code := range codes {
			out[i] = slots[code]
		}
	}
}

// GatherTo copies the slots of the given rows of a flat vector to data, and, if
// it has a mask, their validity to valid. It is Buffer.Gather for a caller that
// has its own storage.
func (v *Vector) GatherTo(data []byte, valid Mask, rows []uint32) {
	if len(rows) == v.Len {
		simd.Touch(v.Data)
	}
	gatherSlots(data, v, rows)
	if v.Valid != nil {
		gatherBits(valid, v.Valid, rows)
	}
}
