package sorter

import (
	"bytes"
	"cmp"

	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A block is sorted rows in one piece of memory, read in place. A held run is one
// block, and a spilled run many. Blocks never leave the process that wrote them.
// Each column, and then each part of it, starts at a multiple of 8 bytes:
//
//	header | slots | validity, if any | text, or a column for each child of a nested type
type block struct {
	cols      []vec.Vector
	keys      key.Keys
	positions []int64 // nil if the sort is not stable
	firstTie  int64
}

type header struct {
	extra uint32 // bytes of text, or rows of the children
	phys  vec.Phys
	nulls bool
	_     [2]byte
}

const headerBytes = 8

func padded(n int) int { return (n + 7) &^ 7 }

// blockSize returns the length of the block of the given rows of flat vectors
// whose NULLs have empty spans, as a vec.Column's do.
func blockSize(cols []*vec.Vector, rows []uint32) (size int) {
	for _, v := range cols {
		size += headerBytes + padded(len(rows)*v.Phys.Size())
		if v.Valid != nil {
			size += 8 * vec.Words(len(rows))
		}
		switch {
		case v.Child != nil:
			size += blockSize(v.Children(), elements(v, rows))
		case v.Phys == vec.Spans && len(rows) == v.Len:
			size += padded(len(v.Heap))
		case v.Phys == vec.Spans:
			spans := vec.Data[vec.Span](v)
			for _, r := range rows {
				size += int(spans[r].Len)
			}
			size = padded(size)
		}
	}
	return size
}

// elements returns the rows of v.Child that the given rows hold.
func elements(v *vec.Vector, rows []uint32) (elems []uint32) {
	spans := vec.Data[vec.Span](v)
	for _, r := range rows {
		for j := range spans[r].Len {
			elems = append(elems, spans[r].Off+j)
		}
	}
	return elems
}

// putBlock writes the given rows of cols. Keys is those rows of cols[0].
func putBlock(dst []byte, keys key.Keys, cols []*vec.Vector, rows []uint32) {
	if keys.Words != nil {
		vec.Cast[header](dst)[0] = header{phys: vec.I64}
		dst, cols = dst[headerBytes+copy(dst[headerBytes:], vec.Cast[byte](keys.Words)):], cols[1:]
	}
	for _, v := range cols {
		dst = putColumn(dst, v, rows)
	}
}

// putColumn returns what is left of dst.
func putColumn(dst []byte, v *vec.Vector, rows []uint32) []byte {
	h := &vec.Cast[header](dst)[0]
	*h = header{phys: v.Phys, nulls: v.Valid != nil}
	slots, valid, rest := h.split(dst, len(rows))
	v.GatherTo(slots, valid, rows)
	if v.Phys != vec.Spans {
		return rest
	}
	spans, end := vec.Cast[vec.Span](slots), uint32(0)
	for i, s := range spans {
		if v.Child == nil {
			copy(rest[end:], v.Heap[s.Off:][:s.Len])
		}
		spans[i].Off = end
		end += s.Len
	}
	if h.extra = end; v.Child != nil {
		elems := elements(v, rows)
		for _, child := range v.Children() {
			rest = putColumn(rest, child, elems)
		}
		return rest
	}
	return rest[padded(int(end)):]
}

// split finds the parts of a column of n rows that starts with h.
func (h *header) split(column []byte, n int) (slots []byte, valid vec.Mask, rest []byte) {
	size := n * h.phys.Size()
	slots, rest = column[headerBytes:][:size], column[headerBytes+padded(size):]
	if h.nulls {
		valid, rest = vec.Cast[uint64](rest[:8*vec.Words(n)]), rest[8*vec.Words(n):]
	}
	return slots, valid, rest
}

// read makes b a view of the n rows in data.
func (b *block) read(s *Sorter, data []byte, n int, firstTie int64) {
	b.cols, b.firstTie = vec.Resize(b.cols, len(s.types)), firstTie
	for i, t := range s.types {
		data = readColumn(&b.cols[i], s.domains[i].Stored(t), data, n)
	}
	if b.keys = key.Of(&b.cols[0]); s.spec.Stable {
		b.positions = vec.Data[int64](&b.cols[1])
	}
}

func readColumn(v *vec.Vector, t types.Type, data []byte, n int) []byte {
	h := vec.Cast[header](data)[0]
	*v = vec.Vector{Type: t, Phys: h.phys, Len: n}
	v.Data, v.Valid, data = h.split(data, n)
	if t.IsNested() {
		children := make([]*vec.Vector, len(t.Children()))
		for k, f := range t.Children() {
			children[k] = new(vec.Vector)
			data = readColumn(children[k], f.Type, data, int(h.extra))
		}
		v.Child = vec.ChildOf(t, children, int(h.extra))
		return data
	}
	v.Heap = data[:h.extra]
	return data[padded(int(h.extra)):]
}

// A point is a place in the order of all rows, which is by key and then by tie.
// A row's tie is its position in a stable sort, and otherwise the number of its
// run and its place there. The point (k, beforeAll) is below every row with key k.
type point struct {
	word  uint64
	bytes []byte
	tie   int64
}

const beforeAll = -1

func pointOf(keys key.Keys, i int, tie int64) point {
	if keys.Words != nil {
		return point{word: keys.Words[i], tie: tie}
	}
	return point{bytes: keys.Bytes(i), tie: tie}
}

func (p point) compare(q point) int {
	return cmp.Or(cmp.Compare(p.word, q.word), bytes.Compare(p.bytes, q.bytes), cmp.Compare(p.tie, q.tie))
}

func (b *block) tie(i int) int64 {
	if b.positions != nil {
		return b.positions[i]
	}
	return b.firstTie + int64(i)
}

func (b *block) point(i int) point { return pointOf(b.keys, i, b.tie(i)) }

// below reports whether row i comes before p.
func (b *block) below(i int, p *point) bool {
	if words := b.keys.Words; words != nil {
		return words[i] < p.word || words[i] == p.word && b.tie(i) < p.tie
	}
	order := bytes.Compare(b.keys.Bytes(i), p.bytes)
	return order < 0 || order == 0 && b.tie(i) < p.tie
}

// search returns how many rows come before p, given that the first lo do.
func (b *block) search(lo int, p *point) int {
	hi := b.keys.Len()
	switch {
	case lo == hi || !b.below(lo, p):
		return lo
	case b.below(hi-1, p):
		return hi
	}
	for lo < hi {
		if mid := int(uint(lo+hi) >> 1); b.below(mid, p) {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

// between returns the rows from one point up to another. Nil is no limit.
func (b *block) between(from, to *point) (lo, hi int) {
	if from != nil {
		lo = b.search(0, from)
	}
	if to == nil {
		return lo, b.keys.Len()
	}
	return lo, b.search(lo, to)
}
