package agg

import (
	"cmp"
	"encoding/binary"
	"unsafe"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

// Sizes in bytes.
const (
	chunkHeader      = 16
	minChunk         = 16
	pageBytes        = 16 << 10 // a full chunk this long becomes a page
	minSlab, maxSlab = 4 << 10, 4 << 20
	// A first chunk has up to maxFirstChunk, while all of them fit in firstChunks.
	maxFirstChunk, firstChunks = 512, 8 << 20
)

// nearGroups is the number of groups whose open chunks stay in cache.
const nearGroups = 1 << 9

// shelf holds an unordered pile of items for each group. An item is some bytes,
// and is never split.
//
// A group's items are in a chain of ever longer chunks, cut from slabs. Once a
// chunk is as long as a page, it is copied out whenever it fills, and used again.
// Pages go to a file when memory is tight, so a large group needs little memory;
// to spill many small groups is the operator's job.
type shelf struct {
	env       *flow.Env
	heads     []chunk
	slabs     [][]byte
	used      int // of the last slab
	overflows map[uint32]*overflow
	held      []*overflow // those with pages in memory
	file      *mem.File
}

// chunk is a stretch of a slab, filled from start to at. The bytes before it
// hold the chunk that came before; the zero chunk ends the chain.
type chunk struct{ slab, start, at, end uint32 }

// overflow is the pages of one large group.
type overflow struct {
	bytes   int64
	blocks  [][]byte // each holds whole items
	extents []mem.Extent
}

func (s *shelf) grow(n int) (err error) {
	if n > len(s.heads) {
		s.heads, err = mem.Grow(s.env.Mem, s.heads, n)
	}
	return err
}

// add copies one or more whole items to a group.
func (s *shelf) add(group uint32, items []byte) error {
	switch {
	case len(items) == 0:
		return nil
	case len(items) >= pageBytes:
		return s.addPage(group, items)
	}
	if err := s.reserve(group, len(items)); err != nil {
		return err
	}
	h := &s.heads[group]
	h.at += uint32(copy(s.slabs[h.slab][h.at:], items))
	return nil
}

// addWords adds each word to its group, on a shelf whose items are all words.
func (s *shelf) addWords(groups []uint32, words []uint64) error {
	for len(words) > 0 {
		n := min(len(words), simd.PrefetchRows)
		s.prefetch(groups[n:len(words)])
		for i := putWords(s.heads, s.slabs, groups[:n], words); i < n; i += putWords(s.heads, s.slabs, groups[i:n], words[i:]) {
			if err := s.reserve(groups[i], 8); err != nil {
				return err
			}
		}
		groups, words = groups[n:], words[n:]
	}
	return nil
}

// prefetch starts loading the places where the next words of some groups will go.
func (s *shelf) prefetch(groups []uint32) {
	if len(s.heads) < nearGroups || len(s.slabs) == 0 || len(groups) < simd.PrefetchRows {
		return
	}
	simd.Prefetch(s.heads, 1, groups[simd.PrefetchRows:])
	var places [simd.PrefetchRows]uintptr
	for i, g := range groups[:len(places)] {
		h := &s.heads[g]
		places[i] = uintptr(unsafe.Pointer(unsafe.SliceData(s.slabs[h.slab]))) + uintptr(h.at)
	}
	simd.PrefetchAddresses(&places)
}

// putWords stops at the first word whose group's chunk is full, and returns its place.
func putWords(heads []chunk, slabs [][]byte, groups []uint32, words []uint64) int {
	words = words[:len(groups)]
	for i, g := range groups {
		h := &heads[g]
		at := h.at
		if at == h.end {
			return i
		}
		h.at = at + 8
		binary.NativeEndian.PutUint64(slabs[h.slab][at:at+8], words[i])
	}
	return len(groups)
}

// reserve makes room for size bytes, at most a page, in a group's chunk.
func (s *shelf) reserve(group uint32, size int) error {
	h := &s.heads[group]
	length := int(h.end - h.start)
	switch {
	case size <= int(h.end-h.at):
		return nil
	case length >= pageBytes:
		full := s.items(*h)
		h.at = h.start
		return s.addPage(group, full)
	}
	// Each chunk costs a cache miss to read, so they start longer where groups are few.
	first := min(maxFirstChunk, firstChunks/len(s.heads), int(s.env.Mem.Share()>>6)/len(s.heads))
	length = (min(max(minChunk, first, size, 2*length), pageBytes) + 7) &^ 7
	if err := s.reserveSlab(chunkHeader + length); err != nil {
		return err
	}
	last, start := len(s.slabs)-1, uint32(s.used+chunkHeader)
	vec.Cast[chunk](s.slabs[last][s.used:])[0] = *h
	*h = chunk{slab: uint32(last), start: start, at: start, end: start + uint32(length)}
	s.used = int(h.end)
	return nil
}

func (s *shelf) reserveSlab(size int) error {
	last := 0
	if len(s.slabs) > 0 {
		last = len(s.slabs[len(s.slabs)-1])
	}
	if s.used+size <= last {
		return nil
	}
	slab, err := mem.Extend(s.env.Mem, []byte(nil), max(size, s.nextBlock(last)))
	if err != nil {
		return err
	}
	s.slabs, s.used = append(s.slabs, slab[:cap(slab)]), 0
	return nil
}

// nextBlock is how much to allocate after a block of the given size has filled.
func (s *shelf) nextBlock(last int) int {
	const blocksPerShare = 64
	return max(minSlab, min(2*last, maxSlab, int(s.env.Mem.Share()/blocksPerShare)/s.env.Pool.Threads()))
}

func (s *shelf) addPage(group uint32, items []byte) error {
	p := s.overflows[group]
	if p == nil {
		if s.overflows == nil {
			s.overflows = map[uint32]*overflow{}
		}
		p = new(overflow)
		s.overflows[group] = p
	}
	p.bytes += int64(len(items))
	if s.env.Tight() {
		if err := s.spill(); err != nil {
			return err
		}
		return s.write(p, items)
	}
	last := len(p.blocks) - 1
	if last < 0 || len(p.blocks[last])+len(items) > cap(p.blocks[last]) {
		block, err := mem.Extend(s.env.Mem, []byte(nil), max(len(items), s.nextBlock(int(min(p.bytes/8, maxSlab)))))
		if err != nil {
			return err
		}
		if last++; last == 0 {
			s.held = append(s.held, p)
		}
		p.blocks = append(p.blocks, block[:0])
	}
	p.blocks[last] = append(p.blocks[last], items...)
	return nil
}

// spill moves every page to the file.
func (s *shelf) spill() error {
	for _, p := range s.held {
		for len(p.blocks) > 0 {
			if err := s.write(p, p.blocks[0]); err != nil {
				return err
			}
			mem.Free(s.env.Mem, p.blocks[0])
			p.blocks = p.blocks[1:]
		}
	}
	s.held = s.held[:0]
	return nil
}

func (s *shelf) write(p *overflow, items []byte) (err error) {
	if s.file == nil {
		if s.file, err = s.env.Mem.Spill(); err != nil {
			return err
		}
	}
	extent, err := s.file.Write(items)
	p.extents = append(p.extents, extent)
	return err
}

func (s *shelf) items(c chunk) []byte { return s.slabs[c.slab][c.start:c.at] }

func (s *shelf) before(c chunk) chunk {
	return vec.Cast[chunk](s.slabs[c.slab][c.start-chunkHeader : c.start])[0]
}

func (s *shelf) head(group uint32) chunk {
	if int(group) >= len(s.heads) {
		return chunk{}
	}
	return s.heads[group]
}

// size is the length of all a group's items.
func (s *shelf) size(group uint32) (size int64) {
	for c := s.head(group); c.end != 0; c = s.before(c) {
		size += int64(c.at - c.start)
	}
	if p := s.overflows[group]; p != nil {
		size += p.bytes
	}
	return size
}

// each calls fn with all of a group's items, some at a time. It changes nothing,
// so many may call it at once.
func (s *shelf) each(group uint32, fn func(items []byte) error) (err error) {
	for c := s.head(group); c.end != 0 && err == nil; c = s.before(c) {
		err = fn(s.items(c))
	}
	p := s.overflows[group]
	if p == nil || err != nil {
		return err
	}
	for _, block := range p.blocks {
		if err := cmp.Or(s.env.Ctx.Err(), fn(block)); err != nil {
			return err
		}
	}
	var buf []byte
	defer func() { mem.Free(s.env.Mem, buf) }()
	for _, e := range p.extents {
		if buf, err = mem.Extend(s.env.Mem, buf[:0], e.Len); err != nil {
			return err
		}
		if err := cmp.Or(s.env.Ctx.Err(), s.file.Read(buf, e)); err != nil {
			return err
		}
		if err := fn(buf); err != nil {
			return err
		}
	}
	return nil
}

// merge copies a group of src.
func (s *shelf) merge(src *shelf, from, to uint32) error {
	size := src.size(from)
	if size == 0 {
		return nil
	}
	if size < pageBytes {
		if err := s.reserve(to, int(size)); err != nil {
			return err
		}
	}
	return src.each(from, func(items []byte) error { return s.add(to, items) })
}

// reset drops every group, and keeps the last slab.
func (s *shelf) reset() {
	for _, p := range s.held {
		for _, block := range p.blocks {
			mem.Free(s.env.Mem, block)
		}
	}
	if s.file != nil {
		s.file.Close()
	}
	for ; len(s.slabs) > 1; s.slabs = s.slabs[1:] {
		mem.Free(s.env.Mem, s.slabs[0])
	}
	*s = shelf{env: s.env, heads: s.heads[:0], slabs: s.slabs}
}

func (s *shelf) free() {
	s.reset()
	for _, slab := range s.slabs {
		mem.Free(s.env.Mem, slab)
	}
	mem.Free(s.env.Mem, s.heads)
	*s = shelf{env: s.env}
}
