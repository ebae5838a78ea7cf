package key

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/vec"
)

// The bytes that structure a key.
const (
	listEnd, listElement = 0, 1
	escapedZero          = 0xff // follows a 00 that is part of the text
	tailMark             = 0xff
	tailEscape, tailNull = 0, 1 // follow tailMark
)

// Encode returns the keys of the n rows of cols, which are one vector of any
// form for each column. The keys may share the vectors' storage. A row outside
// its domain, as an unselected one may be, gets an arbitrary key.
func (c *Codec) Encode(b *Buffer, cols []*vec.Vector, n int) (Keys, error) {
	cols = c.flatten(b, cols)
	if c.packed {
		b.words = vec.Resize(b.words, n)
		c.pack(b, b.words, &c.segments[0], cols)
		return Keys{Words: b.words}, nil
	}
	if len(c.segments) == 1 && c.segments[0].kind == tailSegment && isOwnKey(cols[c.segments[0].col]) {
		return Of(cols[c.segments[0].col]), nil
	}
	if err := c.measure(b, cols, n); err != nil {
		return Keys{}, err
	}
	for i := range c.segments {
		switch s := &c.segments[i]; s.kind {
		case wordSegment:
			b.scratch = vec.Resize(b.scratch, n)
			c.pack(b, b.scratch, s, cols)
			putWords(b.heap, b.at, b.scratch, s.size())
		case textSegment:
			putText(b.heap, b.at, cols[s.col], s.flip, b.zeros)
		case listSegment:
			b.lists[s.col].put(b.heap, b.at, cols[s.col], s.flip)
		case tailSegment:
			putTail(b.heap, b.at, cols[s.col])
		}
	}
	return Keys{Spans: b.spans, Heap: b.heap}, nil
}

// flatten returns cols in the form that their lanes read.
func (c *Codec) flatten(b *Buffer, cols []*vec.Vector) []*vec.Vector {
	b.flat, b.inputs = vec.Resize(b.flat, len(c.cols)), vec.Resize(b.inputs, len(c.cols))
	for i := range c.cols {
		switch col := &c.cols[i]; {
		case col.coded():
			b.inputs[i] = cols[i]
		case vec.PhysOf(col.Type) == vec.I128 && !col.Domain.Bounds.Known:
			b.inputs[i] = b.flat[i].Convert(cols[i], vec.I128)
		case col.Type.IsFloat():
			b.inputs[i] = b.flat[i].Convert(cols[i], vec.PhysOf(col.Type))
		default:
			b.inputs[i] = b.flat[i].Flatten(cols[i])
		}
	}
	return b.inputs
}

func isOwnKey(v *vec.Vector) bool {
	if v.Valid.Count(v.Len) < v.Len {
		return false
	}
	for _, s := range vec.Data[vec.Span](v) {
		if s.Len > 0 && v.Heap[s.Off] == tailMark {
			return false
		}
	}
	return true
}

// measure lays the keys out in b.heap, and points b.at to the start of each.
func (c *Codec) measure(b *Buffer, cols []*vec.Vector, n int) error {
	b.scratch = vec.Resize(b.scratch, n)
	sizes, fixed := b.scratch, uint64(0)
	clear(sizes)
	b.zeros = false
	for i := range c.segments {
		switch s := &c.segments[i]; s.kind {
		case wordSegment:
			fixed += uint64(s.size())
		case listSegment:
			if err := b.list(s.col).measure(sizes, s.elem, cols[s.col]); err != nil {
				return err
			}
		default:
			b.zeros = measureText(sizes, cols[s.col], s.kind) || b.zeros
		}
	}
	b.spans, b.at = vec.Resize(b.spans, n), vec.Resize(b.at, n)
	end := uint64(0)
	for i, size := range sizes {
		b.spans[i], b.at[i] = vec.Span{Off: uint32(end), Len: uint32(size + fixed)}, uint32(end)
		end += size + fixed
	}
	if end > math.MaxUint32 {
		return fault.New(fault.Limit, "the keys of %d rows take over 4 GiB", n)
	}
	b.heap = vec.Resize(b.heap, int(end))
	return nil
}

// textOf returns row i of a flat vector with the given spans, or nothing for a NULL.
func textOf(v *vec.Vector, spans []vec.Span, i int) []byte {
	if !v.Valid.Has(i) {
		return nil
	}
	return v.Heap[spans[i].Off:][:spans[i].Len]
}

// measureText reports whether any text has a zero to escape.
func measureText(sizes []uint64, v *vec.Vector, kind segmentKind) (zeros bool) {
	spans := vec.Data[vec.Span](v)
	for i := range sizes {
		text := textOf(v, spans, i)
		size := len(text)
		switch {
		case kind == textSegment:
			if size += 2; bytes.IndexByte(text, 0) >= 0 {
				size, zeros = size+bytes.Count(text, []byte{0}), true
			}
		case size > 0 && text[0] == tailMark || !v.Valid.Has(i):
			size += 2
		}
		sizes[i] += uint64(size)
	}
	return zeros
}

func putWords(heap []byte, at []uint32, words []uint64, size uint32) {
	words = words[:len(at)]
	switch end := int(size); {
	case size == 8:
		for i, start := range at {
			binary.BigEndian.PutUint64(heap[start:int(start)+8], words[i])
			at[i] = start + 8
		}
	case size >= 4:
		// Two stores that may overlap cover any size from 4 to 8.
		for i, start := range at {
			dst, w := heap[start:int(start)+end], words[i]
			binary.BigEndian.PutUint32(dst, uint32(w>>((size-4)*8&63)))
			binary.BigEndian.PutUint32(dst[end-4:], uint32(w))
			at[i] = start + size
		}
	case size > 0:
		for i, start := range at {
			dst, w := heap[start:int(start)+end], words[i]
			dst[0], dst[end/2], dst[end-1] = byte(w>>((size-1)*8&63)), byte(w>>((size-1)/2*8&63)), byte(w)
			at[i] = start + size
		}
	}
}

func putText(heap []byte, at []uint32, v *vec.Vector, flip byte, zeros bool) {
	spans := vec.Data[vec.Span](v)
	for i, start := range at {
		text, dst := textOf(v, spans, i), heap[start:start]
		for zeros {
			zero := bytes.IndexByte(text, 0)
			if zero < 0 {
				break
			}
			dst, text = append(append(dst, text[:zero+1]...), escapedZero), text[zero+1:]
		}
		dst = append(append(dst, text...), 0, 0)
		flipBytes(dst, flip)
		at[i] += uint32(len(dst))
	}
}

func putTail(heap []byte, at []uint32, v *vec.Vector) {
	spans := vec.Data[vec.Span](v)
	for i, start := range at {
		text, dst := textOf(v, spans, i), heap[start:]
		switch {
		case !v.Valid.Has(i):
			dst[0], dst[1] = tailMark, tailNull
		case len(text) > 0 && text[0] == tailMark:
			dst[0], dst[1], dst = tailMark, tailEscape, dst[2:]
		}
		copy(dst, text)
	}
}

func flipBytes(s []byte, flip byte) {
	if flip != 0 {
		for i := range s {
			s[i] ^= flip
		}
	}
}
