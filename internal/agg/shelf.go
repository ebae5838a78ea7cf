package agg

import (
	"cmp"
	"encoding/binary"
	"slices"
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
	room      int // its length
	first     int // the length of a first chunk
	overflows map[uint32]*overflow
	held      []*overflow // those with pages in memory
	file      *mem.File
	backlog   backlog  // of words
	counts    []uint32 // by group: scratch space, left as zeros
}

// chunk is a stretch of a slab, filled from start to at. The bytes before it
// hold the chunk that came before; the zero chunk ends the chain.
type chunk struct{ slab, start, at, end uint32 }

// overflow is the pages of one large group.
type overflow struct {
	bytes   int64
	blocks  [][]byte // each holds whole items
	extents []mem.Extent
	loans   []loan
}

// loan is a large group of another shelf, which was merged without copying it.
type loan struct {
	shelf *shelf
	group uint32
}

func (s *shelf) grow(n int) (err error) {
	if n > len(s.heads) {
		s.heads, err = mem.Grow(s.env.Mem, s.heads, n)
		// Each chunk costs a cache miss to read, so they start longer where groups are few.
		s.first = min(maxFirstChunk, min(firstChunks, int(s.env.Mem.Share()>>6))/n)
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
	const headAndLine = chunkHeader + 64
	return s.backlog.add(s.env.Mem, len(s.heads), headAndLine, groups, words, s.takeWords)
}

// seal ends the filling.
func (s *shelf) seal() error {
	err := s.backlog.finish(s.env.Mem, s.takeWords)
	mem.Free(s.env.Mem, s.counts)
	s.counts = nil
	return err
}

func (s *shelf) takeWords(groups []uint32, words []uint64) error {
	binned := s.backlog.room > 0
	if !binned && len(words) > 0 && groups[0] < groups[len(groups)-1] && slices.IsSorted(groups) {
		return s.takeRuns(groups, words)
	}
	if binned {
		if err := s.reserveWords(groups); err != nil {
			return err
		}
	}
	for len(words) > 0 {
		n := len(words)
		if !binned {
			n = min(n, simd.PrefetchRows)
			s.prefetch(groups[n:len(words)], false)
		}
		for i := putWords(s.heads, s.slabs, groups[:n], words); i < n; i += putWords(s.heads, s.slabs, groups[i:n], words[i:]) {
			if err := s.reserve(groups[i], 8); err != nil {
				return err
			}
		}
		groups, words = groups[n:], words[n:]
	}
	return nil
}

// takeRuns is takeWords for groups that ascend, as those of sorted rows do.
func (s *shelf) takeRuns(groups []uint32, words []uint64) error {
	for len(groups) > 0 {
		n := 1
		for n < len(groups) && groups[n] == groups[0] {
			n++
		}
		h, items := &s.heads[groups[0]], vec.Cast[byte](words[:n])
		if h.end == 0 && len(items) < pageBytes {
			if err := s.startChunk(h, len(items)); err != nil {
				return err
			}
			h.at += uint32(copy(s.slabs[h.slab][h.at:], items))
		} else if err := s.add(groups[0], items); err != nil {
			return err
		}
		groups, words = groups[n:], words[n:]
	}
	return nil
}

// reserveWords makes room for a word for each of some groups, which repeat, so
// that a group's words lie together.
func (s *shelf) reserveWords(groups []uint32) (err error) {
	if s.counts, err = mem.Grow(s.env.Mem, s.counts, len(s.heads)); err != nil {
		return err
	}
	counts := s.counts
	for _, g := range groups {
		counts[g] += 8
	}
	for _, g := range groups {
		size := counts[g]
		if size == 0 {
			continue
		}
		counts[g] = 0
		if h := &s.heads[g]; size > h.end-h.at && h.end-h.start < pageBytes {
			if err := s.startChunk(h, int(min(max(size, 2*(h.end-h.start)), pageBytes))); err != nil {
				return err
			}
			simd.Touch(s.slabs[h.slab][h.start:min(h.end, h.start+size)])
		}
	}
	return nil
}

// prefetch starts loading the head chunks of some groups: where they start, or
// else where their next words will go.
func (s *shelf) prefetch(groups []uint32, starts bool) {
	if len(s.heads) < nearGroups || len(s.slabs) == 0 || len(groups) < simd.PrefetchRows {
		return
	}
	simd.Prefetch(s.heads, 1, groups[simd.PrefetchRows:])
	var places [simd.PrefetchRows]uintptr
	for i, g := range groups[:len(places)] {
		h := s.head(g)
		if starts {
			h.at = h.start - chunkHeader
		}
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
	return s.startChunk(h, min(max(minChunk, s.first, size, 2*length), pageBytes))
}

// startChunk puts an empty chunk at the head of a chain.
func (s *shelf) startChunk(h *chunk, length int) error {
	length = (length + 7) &^ 7
	if s.used+chunkHeader+length > s.room {
		if err := s.addSlab(chunkHeader + length); err != nil {
			return err
		}
	}
	last, start := len(s.slabs)-1, uint32(s.used+chunkHeader)
	vec.Cast[chunk](s.slabs[last][s.used:])[0] = *h
	*h = chunk{slab: uint32(last), start: start, at: start, end: start + uint32(length)}
	s.used = int(h.end)
	return nil
}

func (s *shelf) addSlab(size int) error {
	slab, err := mem.Extend(s.env.Mem, []byte(nil), max(size, s.nextBlock(s.room)))
	if err != nil {
		return err
	}
	s.slabs, s.used, s.room = append(s.slabs, slab[:cap(slab)]), 0, cap(slab)
	return nil
}

// nextBlock is how much to allocate after a block of the given size has filled.
func (s *shelf) nextBlock(last int) int {
	const blocksPerShare = 64
	return max(minSlab, min(2*last, maxSlab, int(s.env.Mem.Share()/blocksPerShare)/s.env.Pool.Threads()))
}

func (s *shelf) overflow(group uint32) *overflow {
	p := s.overflows[group]
	if p == nil {
		if s.overflows == nil {
			s.overflows = map[uint32]*overflow{}
		}
		p = new(overflow)
		s.overflows[group] = p
	}
	return p
}

func (s *shelf) addPage(group uint32, items []byte) error {
	p := s.overflow(group)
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
	for _, l := range p.loans {
		if err := l.shelf.each(l.group, fn); err != nil {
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

// merge takes group from[i] of src into group to[i].
func (s *shelf) merge(src *shelf, from, to []uint32) error {
	for i, g := range from {
		if i%simd.PrefetchRows == 0 {
			src.prefetch(from[i:], true)
		}
		size := src.size(g)
		if size >= pageBytes || src.overflows[g] != nil {
			p := s.overflow(to[i])
			p.bytes, p.loans = p.bytes+size, append(p.loans, loan{src, g})
			continue
		}
		h := &s.heads[to[i]]
		if int(size) > int(h.end-h.at) {
			if err := s.startChunk(h, int(size)); err != nil {
				return err
			}
		}
		for c := src.head(g); c.end != 0; c = src.before(c) {
			h.at += uint32(copy(s.slabs[h.slab][h.at:], src.items(c)))
		}
	}
	return nil
}

// sole returns a group's items if they are all in one piece.
func (s *shelf) sole(group uint32) (items []byte, ok bool) {
	c := s.head(group)
	if c.end == 0 || len(s.overflows) > 0 || s.before(c).end != 0 {
		return nil, false
	}
	return s.items(c), true
}

// reset drops every group, and keeps the last slab.
func (s *shelf) reset() {
	s.backlog.free(s.env.Mem)
	mem.Free(s.env.Mem, s.counts)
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
	*s = shelf{env: s.env, heads: s.heads[:0], slabs: s.slabs, room: s.room}
}

func (s *shelf) free() {
	s.reset()
	for _, slab := range s.slabs {
		mem.Free(s.env.Mem, slab)
	}
	mem.Free(s.env.Mem, s.heads)
	*s = shelf{env: s.env}
}
