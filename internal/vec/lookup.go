package vec

import (
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/wide"
)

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
