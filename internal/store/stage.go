package store

import (
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// maxHeapBytes is the most text that spans can address.
	maxHeapBytes = math.MaxUint32
	// Slabs double between these sizes, so that a small insert stays small.
	minSlab, maxSlab = 4 << 10, 4 << 20
)

// noValues is the bounds of nothing: its union with other bounds is those.
var noValues = vec.Between(math.MaxInt64, math.MinInt64)

func errTooMuchText() error {
	return fault.New(fault.Limit, "%d rows of one column hold over %s of text", vec.BatchRows, mem.Size(maxHeapBytes))
}

// piece is up to a batch of rows of one partition, on their way into a segment.
type piece struct {
	pos    int64
	rows   int
	worker int
	key    []vec.Value
	cells  []cell
	data   []byte     // nil once spilled
	spill  mem.Extent // its Len is the size of the data in either place
}

// cell is one column of a piece: its mask, slots and text, in that order. Cells
// are never spilled, so they are small.
type cell struct {
	off   int
	text  uint32 // bytes of plain text; for a cell that was coded in vain, set by measure
	nulls uint16
	phys  vec.Phys
	coded bool
}

// vector returns the cell within its piece's data. Codes are left as integers.
func (c *cell) vector(t types.Type, rows int, data []byte) vec.Vector {
	mask := extent{c.off, maskSize(rows, int(c.nulls))}
	slots := extent{mask.off + mask.size, rows * c.phys.Size()}
	v := vec.Vector{Type: t, Phys: c.phys, Len: rows, Valid: vec.Cast[uint64](mask.in(data)), Data: slots.in(data)}
	if c.phys == vec.Spans {
		v.Heap = data[slots.off+slots.size:][:c.text]
	}
	return v
}

// stager is one worker's part of the first pass of a load.
type stager struct {
	*loader
	number int
	pieces []piece
	coders []coder      // by column
	bounds []vec.Bounds // likewise, of integer-like values
	bits   []int64      // likewise, about how many they would take in frames
	cells  []cell       // not yet given to a piece
	slabs  [][]byte
	key    []vec.Value // the partition of the last piece

	data                []byte // the piece being made
	compactor           vec.Compactor
	slice, flat, narrow vec.Buffer
	scratch             internScratch
	ranger              ranger
}

// coder is how one worker codes one column.
type coder struct {
	interner
	rows   int
	gaveUp bool
	near   bool    // the first integers were close together
	seen   *sketch // of every value, while they are left plain because none has repeated
	used   []bool  // of the entries of the stream's own dictionary, if that is kept
}

func (s *stager) add(b *vec.Batch) error {
	b = s.compactor.Compact(b)
	for lo := 0; lo < b.Len; {
		hi := min(b.Len, lo+s.chunkRows)
		if len(s.partitionBy) > 0 {
			if s.key == nil || !s.inPartition(b, lo) {
				s.key = nil
				for _, column := range s.partitionBy {
					s.key = append(s.key, b.Cols[column].Value(lo))
				}
			}
			hi = s.partitionEnd(b, lo, hi)
		}
		if err := s.addPiece(b, lo, hi); err != nil {
			return err
		}
		lo = hi
	}
	return nil
}

// partitionEnd returns the first row from lo up to hi that is in another partition, or hi.
func (s *stager) partitionEnd(b *vec.Batch, lo, hi int) int {
	if !s.unsorted {
		return lo + sort.Search(hi-lo, func(i int) bool { return !s.inPartition(b, lo+i) })
	}
	for lo < hi && s.inPartition(b, lo) {
		lo++
	}
	return lo
}

func (s *stager) inPartition(b *vec.Batch, row int) bool {
	for i, column := range s.partitionBy {
		if b.Cols[column].Value(row).Compare(s.key[i]) != 0 {
			return false
		}
	}
	return true
}

func (s *stager) addPiece(b *vec.Batch, lo, hi int) (err error) {
	n := len(s.types)
	if len(s.cells) < n {
		s.cells = make([]cell, n*min(1+len(s.pieces), 64))
	}
	p := piece{pos: b.Pos + int64(lo), rows: hi - lo, worker: s.number, key: s.key, cells: s.cells[:n:n]}
	s.cells = s.cells[n:]
	if s.rows.Add(int64(p.rows)) > maxSegmentRows {
		return fault.New(fault.Limit, "one statement can add at most %d rows to a table; use several INSERTs", maxSegmentRows)
	}
	s.data = s.data[:0]
	for i := range p.cells {
		if err := s.addCell(&p.cells[i], i, s.slice.Slice(b.Cols[i], lo, hi)); err != nil {
			return err
		}
	}
	if err := s.reserve(sizeOf(p.cells) + sizeOf([]piece{p})); err != nil {
		return err
	}
	if p.spill.Len = len(s.data); s.env.Tight() {
		p.spill, err = s.spill(s.data)
	} else {
		p.data, err = s.keep(s.data)
	}
	s.pieces = append(s.pieces, p)
	return err
}

// keep copies data to a slab.
func (s *stager) keep(data []byte) ([]byte, error) {
	n := len(s.slabs)
	if n == 0 || cap(s.slabs[n-1])-len(s.slabs[n-1]) < len(data) {
		size := min(minSlab<<min(n, 16), maxSlab, int(s.env.Mem.Share())/(16*len(s.stagers)))
		slab, err := mem.Extend(s.env.Mem, []byte(nil), max(size, len(data)))
		if err != nil {
			return nil, err
		}
		s.slabs, n = append(s.slabs, slab[:0]), n+1
	}
	off := len(s.slabs[n-1])
	s.slabs[n-1] = append(s.slabs[n-1], data...)
	return s.slabs[n-1][off:], nil
}

func (s *stager) freeSlabs() {
	for _, slab := range s.slabs {
		mem.Free(s.env.Mem, slab)
	}
	s.slabs = nil
}

// grow returns n more bytes of the piece, and pads it for the next word.
func (s *stager) grow(n int) (b []byte, err error) {
	off := len(s.data)
	if s.data, err = mem.Extend(s.env.Mem, s.data, off+alignUp(n, 8)); err != nil {
		return nil, err
	}
	return s.data[off : off+n], nil
}

func alignUp(n, unit int) int { return (n + unit - 1) &^ (unit - 1) }

func (s *stager) addCell(c *cell, column int, v *vec.Vector) (err error) {
	if v.Const || !v.Type.IsBytes() {
		v = s.flat.Flatten(v)
	}
	c.off, c.nulls = len(s.data), uint16(v.Len-v.Valid.Count(v.Len))
	if c.nulls == 0 {
		v.Valid = nil // v is in one of the stager's buffers
	}
	mask, err := s.grow(maskSize(v.Len, int(c.nulls)))
	if err != nil {
		return err
	}
	copy(vec.Cast[uint64](mask), v.Valid)
	var bounds vec.Bounds
	if v.IsFlat() && v.Phys.IsInt() && int(c.nulls) < v.Len {
		bounds = s.ranger.bounds(v)
		s.bounds[column] = s.bounds[column].Union(bounds)
		s.bits[column] += int64(v.Len * frameWidth(bounds))
		if c := &s.coders[column]; c.entries.n <= 1 && lieClose(s.bounds[column]) {
			c.near = true
		}
	}
	if v.Phys == vec.Spans {
		fetchScattered(v)
	}
	switch coding := s.codings[column]; {
	case coding != nil && coding.given != nil:
		c.coded = true
		if !s.shares(coding) {
			err = s.markUsed(&s.coders[column], v)
		}
	case coding != nil && s.stillCoding(column) && s.paused(column):
		v = s.narrow.Flatten(v)
		if s.coders[column].seen.add(v); v.Type.IsBytes() {
			return s.addText(c, v)
		}
		v = s.narrow.Convert(v, vec.I64) // with room for codes
	case coding != nil && s.stillCoding(column):
		c.coded = true
		v, err = s.code(&s.coders[column], v)
		s.stillCoding(column) // a table of many columns cannot wait for the next piece to free what is given up
	case v.Type.IsBytes():
		return s.addText(c, s.narrow.Flatten(v))
	case v.Phys.IsInt() && int(c.nulls) == v.Len:
		v = s.narrow.Convert(v, vec.I8)
	case bounds.Known:
		v = s.narrow.Convert(v, vec.Narrowest(bounds.Min, bounds.Max))
	}
	if err != nil {
		return err
	}
	c.phys = v.Phys
	slots, err := s.grow(v.Len * v.Phys.Size())
	if err != nil {
		return err
	}
	copy(slots, v.Data)
	clearNulls(slots, v)
	return nil
}

// lieClose reports whether integers are too close together to be ids. One alone, as
// at the start of sorted rows, is measured from zero.
func lieClose(b vec.Bounds) bool {
	if b.Min == b.Max {
		b = b.Union(vec.Between(0, 0))
	}
	return uint64(b.Max-b.Min)>>scatteredBits == 0
}

// fetchScattered starts loading text that lies all over a large heap, as a join's does.
func fetchScattered(v *vec.Vector) {
	if spans := vec.Data[vec.Span](v); vec.Scattered(spans) {
		for part := range slices.Chunk(vec.Cast[uint64](spans), simd.PrefetchRows) {
			simd.PrefetchTexts(v.Heap, part)
		}
	}
}

// clearNulls keeps whatever lay under v's NULLs out of the table.
func clearNulls(slots []byte, v *vec.Vector) {
	if v.Valid == nil {
		return
	}
	size := v.Phys.Size()
	for w := range vec.Words(v.Len) {
		for nulls := vec.Mask(nil).Word(w, v.Len) &^ v.Valid[w]; nulls != 0; nulls &= nulls - 1 {
			clear(slots[(w<<6+bits.TrailingZeros64(nulls))*size:][:size])
		}
	}
}

func (s *stager) addText(c *cell, v *vec.Vector) error {
	c.phys = vec.Spans
	if err := c.measure(v); err != nil {
		return err
	}
	slots := v.Len * vec.Spans.Size()
	b, err := s.grow(slots + int(c.text))
	if err == nil {
		packText(vec.Cast[vec.Span](b[:slots]), b[slots:], 0, v)
	}
	return err
}

// measure sets text from the valid rows of a flat vector.
func (c *cell) measure(v *vec.Vector) error {
	size := textSize(v)
	if size > maxHeapBytes {
		return errTooMuchText()
	}
	c.text = uint32(size)
	return nil
}

// packText copies the valid rows of a flat vector to heap[off:], and returns where they end.
// Text that lies end to end already is moved in one piece.
func packText(spans []vec.Span, heap []byte, off int, v *vec.Vector) int {
	from, to := 0, 0 // the text that is yet to be copied, which ends at off
	for i, span := range vec.Data[vec.Span](v) {
		if !v.Valid.Has(i) {
			span.Len = 0
		}
		if int(span.Off) != to && span.Len > 0 {
			copy(heap[off-(to-from):], v.Heap[from:to])
			from, to = int(span.Off), int(span.Off)
		}
		spans[i] = vec.Span{Off: uint32(off), Len: span.Len}
		off, to = off+int(span.Len), to+int(span.Len)
	}
	copy(heap[off-(to-from):], v.Heap[from:to])
	return off
}

func (s *stager) markUsed(c *coder, v *vec.Vector) (err error) {
	if c.used == nil {
		if c.used, err = mem.Alloc[bool](s.env.Mem, v.Dict.Values.Len); err != nil {
			return err
		}
	}
	s.scratch.codes = vec.Codes(s.scratch.codes, v)
	for i, code := range s.scratch.codes {
		if v.Valid.Has(i) {
			c.used[code] = true
		}
	}
	return nil
}

// paused reports whether text or ids are left plain for now. Once many values have all
// but never repeated, counting them is far cheaper than coding them in vain.
func (s *stager) paused(column int) bool {
	c, t := &s.coders[column], s.types[column]
	if c.seen != nil || s.codings[column].required {
		return c.seen != nil
	}
	if repeats := c.rows - c.entries.n; t.IsBytes() && c.entries.n >= smallDictionary/2 && repeats < c.rows/32 ||
		t.IsInteger() && c.rows >= idTrial && repeats < c.rows/idRepeats {
		c.seen = new(sketch)
		c.seen.add(c.entries.vector())
	}
	return c.seen != nil
}

// codeLate codes the cells that were left plain. Codes take the place of their slots.
func (s *stager) codeLate(column int) (err error) {
	for i := range s.pieces {
		p := &s.pieces[i]
		c, data := &p.cells[column], p.data
		if c.coded || !s.stillCoding(column) {
			continue
		}
		if err := s.env.Ctx.Err(); err != nil {
			return err
		}
		if data == nil {
			if s.data, err = mem.Extend(s.env.Mem, s.data[:0], p.spill.Len); err != nil {
				return err
			}
			if data, err = s.data, s.spillFile.Read(s.data, p.spill); err != nil {
				return err
			}
		}
		v := c.vector(s.types[column], p.rows, data)
		codes, err := s.code(&s.coders[column], &v)
		if err != nil {
			return err
		}
		copy(v.Data, codes.Data)
		if c.coded, c.phys, c.text = true, codes.Phys, 0; p.data == nil {
			if p.spill, err = s.spill(data); err != nil {
				return err
			}
		}
	}
	return nil
}

// stillCoding reports whether a dictionary may yet pay, and fit.
func (s *stager) stillCoding(column int) bool {
	const maxText = 1 << 30
	c, coding := &s.coders[column], s.codings[column]
	if coding.required {
		return true
	}
	varied := c.entries.typ.IsFloat() && c.entries.n > fewDoubles || c.entries.typ.IsInteger() && c.near
	// A large dictionary gives way before a small one.
	crowded := s.internBytes.Load() > s.env.Mem.Share()/4 && c.size() > s.env.Mem.Share()/int64(8*len(s.stagers)*len(s.types))
	if !c.gaveUp && (varied || crowded || len(c.entries.data) > maxText/len(s.stagers) || s.env.Tuning.Spill || coding.dropped.Load()) {
		before := c.size()
		c.gaveUp = true
		c.freeze()
		coding.dropped.Store(true)
		s.internBytes.Add(c.size() - before)
	}
	return !c.gaveUp
}

// code returns the numbers that the worker gives to v's values.
func (s *stager) code(c *coder, v *vec.Vector) (*vec.Vector, error) {
	c.rows += v.Len
	if numbers := c.recall(&s.narrow, v); numbers != nil {
		return numbers, nil
	}
	numbers, before := s.narrow.Reset(v.Type, vec.I32, v.Len), c.size()
	if err := c.intern(vec.Data[int32](numbers), v, &s.scratch); err != nil {
		return nil, err
	}
	if grown := c.size() - before; grown != 0 {
		s.internBytes.Add(grown)
	}
	return s.narrow.Inner().Convert(numbers, codePhys(max(1, c.entries.n))), nil
}
