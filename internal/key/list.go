package key

import (
	"math"

	"github.com/sumac/sumac/internal/vec"
)

// listBuffer holds the elements of one nested column while they are coded.
type listBuffer struct {
	inner  Buffer
	gather vec.Buffer
	walk   vec.Walk
	elems  Keys // of the valid rows, in order
	copied Keys // for decoding, unflipped
}

func (b *Buffer) list(col int) *listBuffer {
	for len(b.lists) <= col {
		b.lists = append(b.lists, nil)
	}
	if b.lists[col] == nil {
		b.lists[col] = new(listBuffer)
	}
	return b.lists[col]
}

// lengthOf is the number of elements in row i, which is 0 for a NULL.
func lengthOf(v *vec.Vector, i int) int {
	if !v.Valid.Has(i) {
		return 0
	}
	return int(vec.Data[vec.Span](v)[i].Len)
}

// measure encodes the elements, and adds the size of each list to sizes.
func (l *listBuffer) measure(sizes []uint64, elem *Codec, v *vec.Vector) (err error) {
	if l.walk.Start(v, nil); l.walk.Next(math.MaxInt) {
		if l.elems, err = elem.Encode(&l.inner, l.walk.TakeAll(&l.gather), len(l.walk.Rows)); err != nil {
			return err
		}
	}
	next := 0
	for i := range sizes {
		sizes[i]++
		for range lengthOf(v, i) {
			sizes[i] += 1 + uint64(l.elems.Spans[next].Len)
			next++
		}
	}
	return nil
}

func (l *listBuffer) put(heap []byte, at []uint32, v *vec.Vector, flip byte) {
	next := 0
	for i, start := range at {
		dst := heap[start:start]
		for range lengthOf(v, i) {
			dst = append(append(dst, listElement), l.elems.Bytes(next)...)
			next++
		}
		dst = append(dst, listEnd)
		flipBytes(dst, flip)
		at[i] += uint32(len(dst))
	}
}

func (l *listBuffer) get(out *vec.Buffer, s *segment, heap []byte, at []uint32) {
	v := out.Vector()
	elems := Keys{Spans: l.copied.Spans[:0], Heap: l.copied.Heap[:0]}
	for i, p := range at {
		first := len(elems.Spans)
		for p++; heap[p-1]^s.flip == listElement; p++ {
			size := skip(s.elem.segments, heap[p:], s.flip)
			elems.Spans = append(elems.Spans, vec.Span{Off: uint32(len(elems.Heap)), Len: size})
			elems.Heap = append(elems.Heap, heap[p:][:size]...)
			p += size
		}
		vec.Data[vec.Span](v)[i] = vec.Span{Off: uint32(first), Len: uint32(len(elems.Spans) - first)}
		at[i] = p
	}
	flipBytes(elems.Heap, s.flip)
	l.copied = elems
	out.SetChildren(s.elem.Decode(&l.inner, elems), elems.Len())
}
