package store

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/store/fsst"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// The kinds of block. Only the first is required, and the symbols of packed text; a
// reader skips a kind that it does not know. The first three have one entry for each chunk.
const (
	chunksBlock     = 1
	extremesBlock   = 2
	sumsBlock       = 3
	sketchBlock     = 4
	symbolsBlock    = 5
	entryPagesBlock = 6
)

// columnLayout is a column's entry in the directory. The slots of all its chunks
// are one array, unless they are packed; a chunk's validity mask and plain text are its own.
type columnLayout struct {
	typ     types.Type
	phys    vec.Phys // of the slots: values, or codes
	nulls   int
	bounds  vec.Bounds
	packed  bool
	array   extent // of the slots; empty if they are packed
	entries dictLayout
	blocks  []block
}

// dictLayout places a column's dictionary, which has no slots if there is none.
type dictLayout struct {
	slots, text extent
	sorted      bool // false if some entries differ in their bits alone, as -0 and 0 do
	sum         uint64
}

type block struct {
	kind int
	extent
	sum uint64
}

// chunkLayout is a chunk's entry in the chunks block.
type chunkLayout struct {
	nulls       int
	valid, text extent
	sum         uint64 // of its slots, mask and text

	// Only in a packed column:
	slots     extent
	plainText int // the size of its text, unpacked
}

func (c *columnLayout) coded() bool { return c.entries.slots.size > 0 }

func (c *columnLayout) dictLen() int { return c.entries.slots.size / vec.PhysOf(c.typ).Size() }

func (c *columnLayout) block(kind int) (block, bool) {
	if i := slices.IndexFunc(c.blocks, func(b block) bool { return b.kind == kind }); i >= 0 {
		return c.blocks[i], true
	}
	return block{}, false
}

func (c *columnLayout) encode() []byte {
	var e encoder
	e.typ(c.typ)
	e.count(int(c.phys))
	e.count(c.nulls)
	e.flag(c.bounds.Known)
	e.word(uint64(c.bounds.Min))
	e.word(uint64(c.bounds.Max))
	e.extent(c.array)
	e.extent(c.entries.slots)
	e.extent(c.entries.text)
	e.flag(c.entries.sorted)
	e.word(c.entries.sum)
	e.count(len(c.blocks))
	for _, b := range c.blocks {
		e.count(b.kind)
		e.extent(b.extent)
		e.word(b.sum)
	}
	e.flag(c.packed)
	return e.buf
}

func (l *chunkLayout) encode(e *encoder) {
	e.count(l.nulls)
	e.extent(l.valid)
	e.extent(l.text)
	if e.word(l.sum); l.slots.size > 0 {
		e.extent(l.slots)
		e.count(l.plainText)
	}
}

// column is one column of a segment. Each of its functions verifies and decodes
// its part of the segment on the first call.
type column struct {
	columnLayout
	seg    *segment
	number int

	chunks     func() (*layout, error)
	dictionary func() (*vec.Dict, error)  // nil if the column is not coded
	extremes   func() ([]extremes, error) // nil if the block is absent
	sums       func() ([][]byte, error)   // likewise
	profile    func() (profile, error)
	symbols    func() (*fsst.Table, error) // nil unless it is packed text
	entryPages func() (*entryPages, error) // nil if the block is absent

	entriesVerified atomic.Bool
	unpacked        atomic.Int64 // rows, since it was last considered for a copy
	copy            atomic.Pointer[plainCopy]
}

func (c *column) init(s *segment, number int, d *decoder) {
	c.seg, c.number = s, number
	c.typ, c.phys, c.nulls = d.typ(), vec.Phys(d.upTo(int(vec.Periods))), d.upTo(s.rows)
	c.bounds = vec.Bounds{Known: d.flag(), Min: int64(d.word()), Max: int64(d.word())}
	size := len(s.payload)
	c.array = d.extent(size)
	c.entries = dictLayout{slots: d.extent(size), text: d.extent(size), sorted: d.flag(), sum: d.word()}
	if s.dicts != nil && s.dicts[number] != nil {
		dict := s.dicts[number].dict
		c.entries = dictLayout{slots: extent{size: len(dict.Values.Data)}, text: extent{size: len(dict.Values.Heap)}, sorted: dict.Sorted}
	}
	for range d.items() {
		c.blocks = append(c.blocks, block{kind: d.upTo(math.MaxInt32), extent: d.extent(len(s.blocks)), sum: d.word()})
	}
	d.require(c.typ == s.types[number] && (c.array.off|c.entries.slots.off)%8 == 0)
	// Version 1 has no flag, and always has the array.
	if c.packed = c.array.size == 0 && d.flag(); c.packed {
		d.require(c.phys <= vec.I64 || c.phys == vec.Spans)
	} else {
		d.require(c.array.size == s.rows*c.phys.Size())
	}
	if c.coded() {
		d.require(c.phys <= vec.I32 && c.entries.slots.size%vec.PhysOf(c.typ).Size() == 0)
	} else {
		d.require(c.phys == vec.PhysOf(c.typ) || c.phys.IsInt() && vec.PhysOf(c.typ).IsInt())
	}
	c.chunks = once(s, c.readChunks)
	c.dictionary = once(s, c.readDictionary)
	c.extremes = once(s, c.readExtremes)
	c.sums = once(s, c.readSums)
	c.profile = once(s, c.readProfile)
	c.symbols = once(s, c.readSymbols)
	c.entryPages = once(s, c.readEntryPages)
}

func once[T any](s *segment, read func() (T, error)) func() (T, error) {
	return sync.OnceValues(func() (x T, err error) {
		err = s.guard(func() (err error) {
			x, err = read()
			return err
		})
		return x, err
	})
}

func (c *column) verify(b block) error {
	if checksum(b.in(c.seg.blocks)) != b.sum {
		return c.seg.damaged("the checksum of block %d of column %d does not match", b.kind, c.number+1)
	}
	return nil
}

// readBlock decodes each chunk's entry in a block. It returns nil if there is no
// such block. The entries own their bytes, so they outlast damage to the file.
func readBlock[T any](c *column, kind int, decode func(d *decoder, chunk int, into *T)) ([]T, error) {
	b, ok := c.block(kind)
	if !ok {
		return nil, nil
	}
	if err := c.verify(b); err != nil {
		return nil, err
	}
	d := decoder{buf: slices.Clone(b.in(c.seg.blocks))}
	entries := make([]T, c.seg.chunks())
	for chunk := range entries {
		decode(&d, chunk, &entries[chunk])
	}
	if d.bad {
		return nil, c.seg.damaged("block %d of column %d is malformed", kind, c.number+1)
	}
	c.seg.parsed.Add(sizeOf(entries) + int64(b.size))
	return entries, nil
}

func (c *column) readChunks() (_ *layout, err error) {
	all, size := &layout{payload: c.seg.payload, slots: c.array}, len(c.seg.payload)
	all.states, err = readBlock(c, chunksBlock, func(d *decoder, chunk int, into *chunkState) {
		rows := c.seg.chunkRows(chunk)
		l := chunkLayout{nulls: d.upTo(rows), valid: d.extent(size), text: d.extent(size), sum: d.word()}
		if l.plainText = l.text.size; c.packed {
			l.slots, l.plainText = d.extent(size), d.upTo(maxHeapBytes)
			d.require(l.slots.size > framesOf(rows)*frameHead && l.slots.off%8 == 0)
		}
		d.require(l.valid.size == maskSize(rows, l.nulls) && l.valid.off%8 == 0)
		into.chunkLayout = l
		if into.verified.Store(!c.seg.stored()); c.seg.stored() {
			all.unverified.Add(1)
		}
		all.text = all.text.cover(l.text)
	})
	if err == nil && all.states == nil {
		err = c.seg.damaged("column %d lacks its list of chunks", c.number+1)
	}
	return all, err
}

// maskSize is the size in bytes of a chunk's validity mask.
func maskSize(rows, nulls int) int {
	if nulls == 0 {
		return 0
	}
	return 8 * vec.Words(rows)
}

func (c *column) readSums() ([][]byte, error) {
	return readBlock(c, sumsBlock, func(d *decoder, _ int, into *[]byte) { *into = d.bytes() })
}

func (c *column) readDictionary() (*vec.Dict, error) {
	if !c.coded() {
		return nil, nil
	}
	if c.seg.dicts != nil {
		return c.seg.dicts[c.number].dict, nil
	}
	dict := c.storedDict()
	if checksum(dict.Values.Data, dict.Values.Heap) != c.entries.sum {
		return nil, c.damagedDictionary()
	}
	c.entriesVerified.Store(true)
	return dict, nil
}

// storedDict returns the dictionary in the payload, unverified.
func (c *column) storedDict() *vec.Dict {
	slots, text := c.entries.slots.in(c.seg.payload), c.entries.text.in(c.seg.payload)
	values := &vec.Vector{Type: c.typ, Phys: vec.PhysOf(c.typ), Len: c.dictLen(), Data: slots, Heap: text, Bounds: c.bounds}
	return &vec.Dict{Values: values, Sorted: c.entries.sorted}
}

func (c *column) damagedDictionary() error {
	return c.seg.damaged("the checksum of the dictionary of column %d does not match", c.number+1)
}

// chunkOf returns the chunk that holds a row.
func (s *segment) chunkOf(row int) int {
	chunk := int(s.signposts[row>>signpostBits])
	for s.starts[chunk+1] <= row {
		chunk++
	}
	return chunk
}
