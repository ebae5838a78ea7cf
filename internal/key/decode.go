package key

import (
	"bytes"
	"encoding/binary"

	"github.com/sumac/sumac/internal/vec"
)

// Decode returns the columns of about a batch of keys. They may share the keys'
// heap. Integers are as narrow as their domains allow, and a column with a sorted
// dictionary is a dictionary vector again.
func (c *Codec) Decode(b *Buffer, k Keys) []*vec.Vector {
	c.reset(b, k.Len())
	if c.packed {
		c.unpack(b, k.Words, &c.segments[0])
		return b.cols
	}
	b.at = vec.Resize(b.at, len(k.Spans))
	for i, s := range k.Spans {
		b.at[i] = s.Off
	}
	for i := range c.segments {
		switch s := &c.segments[i]; s.kind {
		case wordSegment:
			b.scratch = vec.Resize(b.scratch, len(b.at))
			getWords(b.scratch, k.Heap, b.at, s.size())
			c.unpack(b, b.scratch, s)
		case textSegment:
			getText(&b.out[s.col], k.Heap, b.at, s.flip)
		case listSegment:
			b.list(s.col).get(&b.out[s.col], s, k.Heap, b.at)
		case tailSegment:
			getTail(&b.out[s.col], k, b.at)
		}
	}
	return b.cols
}

// reset makes an output vector of n rows for each column.
func (c *Codec) reset(b *Buffer, n int) {
	b.out, b.cols = vec.Resize(b.out, len(c.cols)), vec.Resize(b.cols, len(c.cols))
	for i := range c.cols {
		col := &c.cols[i]
		p, d := vec.PhysOf(col.Type), c.Domain(i)
		switch {
		case d.Dict != nil:
			p = vec.Narrowest(0, int64(d.Dict.Values.Len-1))
		case p.IsInt() && d.Bounds.Known:
			p = min(p, vec.Narrowest(d.Bounds.Min, d.Bounds.Max))
		}
		v := b.out[i].Reset(col.Type, p, n)
		v.Dict, v.Bounds, b.cols[i] = d.Dict, d.Bounds, v
	}
}

func getWords(dst []uint64, heap []byte, at []uint32, size uint32) {
	shift := 64 - 8*size
	for i, start := range at {
		dst[i] = load(heap[start:]) >> shift
		at[i] = start + size
	}
}

// load returns the first 8 bytes of s as a big-endian number, padded with zeros.
func load(s []byte) uint64 {
	if len(s) >= 8 {
		return binary.BigEndian.Uint64(s)
	}
	var padded [8]byte
	copy(padded[:], s)
	return binary.BigEndian.Uint64(padded[:])
}

func getText(out *vec.Buffer, heap []byte, at []uint32, flip byte) {
	for i, start := range at {
		text, src := out.Vector().Heap, heap[start:]
		from := len(text)
		for more := true; more; {
			zero := bytes.IndexByte(src, flip)
			text, more = append(text, src[:zero]...), src[zero+1] != flip
			if more {
				text = append(text, flip)
			}
			src = src[zero+2:]
		}
		flipBytes(text[from:], flip)
		out.SetTail(i, text)
		at[i] = uint32(len(heap) - len(src))
	}
}

func getTail(out *vec.Buffer, k Keys, at []uint32) {
	v := out.Vector()
	v.Heap = k.Heap
	spans := vec.Data[vec.Span](v)
	for i, start := range at {
		end := k.Spans[i].Off + k.Spans[i].Len
		if start < end && k.Heap[start] == tailMark {
			if k.Heap[start+1] == tailNull {
				out.SetNull(i)
			}
			start += 2
		}
		spans[i] = vec.Span{Off: start, Len: end - start}
	}
}

// skip returns how many bytes the segments, of which none is a tail, take at the
// start of key. The whole key may be flipped, as a descending list's elements are.
func skip(segments []segment, key []byte, flipped byte) uint32 {
	at := uint32(0)
	for i := range segments {
		s := &segments[i]
		flip := s.flip ^ flipped
		switch s.kind {
		case wordSegment:
			at += s.size()
		case textSegment:
			for more := true; more; more = key[at-1] != flip {
				at += uint32(bytes.IndexByte(key[at:], flip)) + 2
			}
		default:
			for at++; key[at-1]^flip == listElement; at++ {
				at += skip(s.elem.segments, key[at:], flip)
			}
		}
	}
	return at
}
