// Package key turns the key columns of a batch into one key a row, such that
// keys are equal when the rows are and sort as the rows do. It also turns keys
// back into columns, and sorts them.
//
// When the types and domains prove that all the columns fit in 64 bits, a key
// is one packed word. Otherwise it is a string that compares by bytes:
//
//	word segment   fixed-width columns, packed together, big-endian
//	text segment   the bytes, with 00 written as 00 FF, and then 00 00
//	list segment   01 and an element's key for each element, and then 00; a
//	               struct is one element, whose key is that of its fields
//	tail segment   a last, ascending text column with NULLs last: the bytes as
//	               they are, but FF 00 before a leading FF, and FF 01 for NULL
//
// A descending text or list segment has every bit flipped. As keys, -0 equals
// +0, all NaNs are one value above every number, and intervals are equal when
// their lengths are.
package key

import (
	"bytes"
	"cmp"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Column describes one column of a key.
type Column struct {
	Type       types.Type
	Domain     flow.Domain
	Desc       bool
	NullsFirst bool // wherever Desc puts the values
	// Strict tells apart values that are equal as keys: -0 is below +0, and
	// intervals of one length go by months, then days.
	Strict bool
}

// Lossless reports whether Decode gives back the values that were encoded. If
// not, it gives +0 for -0, and each interval with as much of its length in months,
// then days, as will go. A NaN always comes back as vec.NaN.
func (c Column) Lossless() bool {
	return c.Strict || !c.Type.Holds(func(t types.Type) bool { return t.IsFloat() || t.Kind == types.Interval })
}

// Keys is the keys of some rows, in one of the two forms. It owns nothing.
type Keys struct {
	Words []uint64   // if packed
	Spans []vec.Span // into Heap, if not
	Heap  []byte
}

// Len is the number of keys.
func (k Keys) Len() int { return len(k.Words) + len(k.Spans) }

// Bytes returns key i, which is not packed.
func (k Keys) Bytes(i int) []byte {
	s := k.Spans[i]
	return k.Heap[s.Off:][:s.Len:s.Len]
}

// Slice returns keys lo to hi.
func (k Keys) Slice(lo, hi int) Keys {
	if k.Words != nil {
		return Keys{Words: k.Words[lo:hi]}
	}
	return Keys{Spans: k.Spans[lo:hi], Heap: k.Heap}
}

// Compare orders key i against key j of other. It is for paths that are not hot.
func (k Keys) Compare(i int, other Keys, j int) int {
	if k.Words != nil {
		return cmp.Compare(k.Words[i], other.Words[j])
	}
	return bytes.Compare(k.Bytes(i), other.Bytes(j))
}

// UpTo returns how many of the given rows, whose keys ascend, are not past key j of
// other. It looks at each, so it suits a merge, which would pass them anyway.
func (k Keys) UpTo(rows []uint32, other Keys, j int) (n int) {
	if k.Words == nil {
		for n < len(rows) && bytes.Compare(k.Bytes(int(rows[n])), other.Bytes(j)) <= 0 {
			n++
		}
		return n
	}
	for last := other.Words[j]; n < len(rows) && k.Words[rows[n]] <= last; {
		n++
	}
	return n
}

// Ascending reports whether no key is below the one before. If second is not nil,
// it must ascend among equal keys.
func (k Keys) Ascending(second []int64) bool {
	if second == nil && k.Words != nil {
		return ascending(k.Words)
	}
	for i := 1; i < len(k.Words); i++ {
		if a, b := k.Words[i-1], k.Words[i]; a >= b && (a > b || second[i-1] > second[i]) {
			return false
		}
	}
	for i := 1; i < len(k.Spans); i++ {
		if order := bytes.Compare(k.Bytes(i-1), k.Bytes(i)); order > 0 || order == 0 && second != nil && second[i-1] > second[i] {
			return false
		}
	}
	return true
}

// Starts appends to dst each place i above 0 whose key differs from key i-1.
func (k Keys) Starts(dst []uint32) []uint32 {
	n := len(dst)
	dst = vec.Resize(dst, n+k.Len())
	for i := 1; i < len(k.Words); i++ {
		dst[n] = uint32(i)
		if k.Words[i] != k.Words[i-1] {
			n++
		}
	}
	for i := 1; i < len(k.Spans); i++ {
		if !bytes.Equal(k.Bytes(i), k.Bytes(i-1)) {
			dst[n] = uint32(i)
			n++
		}
	}
	return dst[:n]
}

// Vector views the keys as a BIGINT or a BLOB vector, so that they can be
// gathered and stored like any column.
func (k Keys) Vector() vec.Vector {
	if k.Words != nil {
		return vec.Flat(types.Of(types.BigInt), vec.I64, vec.Cast[int64](k.Words))
	}
	v := vec.Flat(types.Of(types.Blob), vec.Spans, k.Spans)
	v.Heap = k.Heap
	return v
}

// Of is the inverse of Keys.Vector.
func Of(v *vec.Vector) Keys {
	if v.Phys == vec.Spans {
		return Keys{Spans: vec.Data[vec.Span](v), Heap: v.Heap}
	}
	return Keys{Words: vec.Cast[uint64](v.Data)}
}

// Buffer is one worker's scratch space for one Codec. The zero Buffer is ready.
// What a method of Codec returns is valid until the same method is next called
// with the same Buffer.
type Buffer struct {
	zeros            bool // some text of the batch has a zero to escape
	words, leadWords []uint64
	spans, leadSpans []vec.Span
	heap             []byte
	scratch          []uint64
	ints             []int64
	at               []uint32 // the next byte of each key
	flat             []vec.Buffer
	inputs           []*vec.Vector
	out              []vec.Buffer
	cols             []*vec.Vector
	lists            []*listBuffer
}
