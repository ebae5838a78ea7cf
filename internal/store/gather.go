package store

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// gather returns the given rows, in any order, in buf. Text stays where it is.
func (r *reader) gather(buf *vec.Buffer, rows []uint32) (*vec.Vector, error) {
	if r.inFrames {
		return r.unpackRows(buf, rows)
	}
	plainText := r.phys == vec.Spans
	for i := 0; i < len(rows) && r.unverified.Load() > 0; i++ {
		if _, err := r.state(r.seg.chunkOf(int(rows[i]))); err != nil {
			return nil, err
		}
	}
	out := buf.Gather(&r.whole, rows)
	if !plainText && r.nulls == 0 {
		return out, nil
	}
	var spans []vec.Span
	if plainText {
		spans = vec.Data[vec.Span](out)
	}
	// Spans count from their chunk's text, and can be moved to count from the column's.
	inPlace := r.text.size <= maxHeapBytes
	if inPlace {
		out.Heap = r.text.in(r.payload)
	}
	var state *chunkState
	var valid vec.Mask
	lo, hi := 0, 0
	for i, row := range rows {
		if int(row) < lo || int(row) >= hi {
			chunk := r.seg.chunkOf(int(row))
			lo, hi, state = r.seg.starts[chunk], r.seg.starts[chunk+1], &r.states[chunk]
			valid = vec.Cast[uint64](state.valid.in(r.payload))
		}
		if !valid.Has(int(row) - lo) {
			buf.SetNull(i)
		}
		switch {
		case !plainText:
		case state.text.size == 0:
			spans[i] = vec.Span{}
		case inPlace:
			spans[i].Off += uint32(state.text.off - r.text.off)
		case len(out.Heap)+int(spans[i].Len) > maxHeapBytes:
			return nil, errTooMuchText()
		default:
			buf.SetBytes(i, state.text.in(r.payload)[spans[i].Off:][:spans[i].Len])
		}
	}
	return out, nil
}

// resetFor starts a writable vector that can hold whatever a domain allows.
func resetFor(buf *vec.Buffer, t types.Type, d flow.Domain, n int) *vec.Vector {
	phys := vec.PhysOf(t)
	switch {
	case d.Dict != nil:
		phys = codePhys(d.Dict.Values.Len)
	case d.Bounds.Known:
		phys = vec.Narrowest(d.Bounds.Min, d.Bounds.Max)
	}
	out := buf.Reset(t, phys, n)
	out.Dict, out.Bounds = d.Dict, d.Bounds
	return out
}

// scatterRows copies each row i of v to row places[i] of the vector from resetFor.
func scatterRows(buf *vec.Buffer, places []uint32, v *vec.Vector, scratch *vec.Buffer) error {
	out, src := buf.Vector(), *v
	if out.Dict != nil {
		src.Dict = nil // the codes are the same
	}
	v = scratch.Convert(&src, out.Phys)
	switch size := out.Phys.Size(); {
	case out.Phys == vec.Spans:
		for i, place := range places {
			text := rawBytes(v, i)
			if len(out.Heap)+len(text) > maxHeapBytes {
				return errTooMuchText()
			}
			buf.SetBytes(int(place), text)
		}
	case size == 1:
		scatterSlots[int8](out, places, v)
	case size == 2:
		scatterSlots[int16](out, places, v)
	case size == 4:
		scatterSlots[int32](out, places, v)
	case size == 8:
		scatterSlots[int64](out, places, v)
	default:
		scatterSlots[[2]int64](out, places, v)
	}
	if v.Valid != nil || out.Valid != nil {
		valid := buf.Validity()
		for i, place := range places {
			if valid.Set(int(place)); !v.Valid.Has(i) {
				valid.Clear(int(place))
			}
		}
	}
	return nil
}

func scatterSlots[T any](out *vec.Vector, places []uint32, v *vec.Vector) {
	dst, src := vec.Cast[T](out.Data), vec.Cast[T](v.Data)
	for i, place := range places {
		dst[place] = src[i]
	}
}
