package vec

import "github.com/sumac/sumac/internal/simd"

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
