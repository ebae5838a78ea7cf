package parquet

import (
	"bytes"
	"slices"

	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// chunk is one column of the row group that is being written.
type chunk struct {
	acct       *mem.Account
	route      route
	meta       writtenMeta // without its offsets
	head, data []byte      // the dictionary page and the others, as they are stored
	dictionary dictionary
	unbounded  bool // some page had no extremes to give
}

func newChunk(acct *mem.Account, r route, codec pq.CompressionCodec) chunk {
	c := chunk{acct: acct, route: r, meta: writtenMeta{Type: r.leaf.Type.V, Path: r.names, Codec: codec}}
	c.reset()
	return c
}

// reset empties the chunk and keeps its storage.
func (c *chunk) reset() {
	c.meta = writtenMeta{Type: c.meta.Type, Path: c.meta.Path, Codec: c.meta.Codec, Encodings: append(c.meta.Encodings[:0], pq.Plain, pq.RLE)}
	c.meta.Statistics.NaNs.Valid = c.meta.Type == pq.Float || c.meta.Type == pq.Double
	c.head, c.data, c.unbounded = c.head[:0], c.data[:0], false
	c.dictionary.reset()
}

func (c *chunk) free() {
	mem.Free(c.acct, c.head)
	mem.Free(c.acct, c.data)
	c.dictionary.scratch.Release(c.acct)
}

// note widens the chunk's statistics to values that are not NULL, where it is
// easy for every reader to use them safely.
func (c *chunk) note(v *vec.Vector) {
	s := &c.meta.Statistics
	switch v.Phys {
	case vec.F32:
		s.NaNs.V += countNaNs(vec.Data[float32](v))
	case vec.F64:
		s.NaNs.V += countNaNs(vec.Data[float64](v))
	}
	if v.Len == 0 || c.unbounded {
		return
	}
	switch lo, hi := s.Min, s.Max; v.Phys {
	case vec.I32:
		s.Min, s.Max = numberExtremes(vec.Data[int32](v), lo, hi)
	case vec.I64:
		s.Min, s.Max = numberExtremes(vec.Data[int64](v), lo, hi)
	case vec.F32:
		s.Min, s.Max = numberExtremes(vec.Data[float32](v), lo, hi)
	case vec.F64:
		s.Min, s.Max = numberExtremes(vec.Data[float64](v), lo, hi)
	case vec.Spans:
		s.Min, s.Max = textExtremes(v, lo, hi)
	}
	c.unbounded = s.Min == nil
}

func countNaNs[T float32 | float64](values []T) (n int64) {
	for _, x := range values {
		if x != x {
			n++
		}
	}
	return n
}

// textExtremes widens lo and hi, which may be nil, or gives none if they would be
// empty or long.
func textExtremes(v *vec.Vector, lo, hi []byte) (_, _ []byte) {
	const longest = 256
	if lo == nil {
		lo, hi = v.Bytes(0), v.Bytes(0)
	}
	for _, s := range vec.Data[vec.Span](v) {
		if b := v.Heap[s.Off:][:s.Len]; bytes.Compare(b, lo) < 0 {
			lo = b
		} else if bytes.Compare(b, hi) > 0 {
			hi = b
		}
	}
	if len(lo) == 0 || max(len(lo), len(hi)) > longest {
		return nil, nil
	}
	return bytes.Clone(lo), bytes.Clone(hi)
}

// numberExtremes widens lo and hi, which may be nil, or gives none if there is a
// NaN, which min and max pass on. The format asks that a zero minimum be -0, and a
// zero maximum +0.
func numberExtremes[T int32 | int64 | float32 | float64](values []T, lo, hi []byte) (_, _ []byte) {
	least, most := slices.Min(values), slices.Max(values)
	if least != least {
		return nil, nil
	}
	if lo != nil {
		least, most = min(least, vec.Cast[T](lo)[0]), max(most, vec.Cast[T](hi)[0])
	}
	var zero T
	if least == 0 {
		least = -zero
	}
	if most == 0 {
		most = zero
	}
	return vec.Cast[byte]([]T{least}), vec.Cast[byte]([]T{most})
}

const (
	// maxEntries is an eighth of a full row group.
	maxEntries = groupBlocks * pageRows / 8
	// entryBytes is about what an entry takes in the index, beside its text.
	entryBytes = 64
)

// dictionary numbers a chunk's distinct text in order of appearance. Once that
// stops paying, the pages that follow are plain.
type dictionary struct {
	index   map[string]uint32
	page    []byte
	entries int
	values  int // offered so far
	closed  bool
	scratch mem.Scratch
}

func (d *dictionary) reset() {
	clear(d.index)
	d.page, d.entries, d.values, d.closed = d.page[:0], 0, 0, false
}

// encode reports whether it has filled in the codes of a page's values.
func (d *dictionary) encode(acct *mem.Account, v *vec.Vector, codes []uint32) (bool, error) {
	if d.closed || v.Len == 0 || !v.Type.IsBytes() {
		return false, nil
	}
	if d.index == nil {
		d.index = map[string]uint32{}
	}
	d.values += v.Len
	page, limit := d.page, min(maxEntries, d.values/2)
	for i, s := range vec.Data[vec.Span](v) {
		text := v.Heap[s.Off:][:s.Len]
		code, ok := d.index[string(text)]
		if !ok {
			if d.closed = len(d.index) >= limit || len(page)+len(text) > pageText; d.closed {
				break
			}
			code, page = uint32(len(d.index)), appendSized(page, text)
			d.index[string(text)] = code
		}
		codes[i] = code
	}
	if d.closed {
		d.page = page[:len(d.page)]
	} else {
		d.page, d.entries = page, len(d.index)
	}
	err := d.scratch.Cover(acct, 2*len(page)+entryBytes*len(d.index))
	return !d.closed && err == nil, err
}
