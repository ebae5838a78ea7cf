package store

import (
	"slices"
	"sync"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/store/fsst"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// arrayAlign starts each column's slots on a cache line.
	arrayAlign = 64
	// maxChunkBytes ends a chunk of wide rows early, as each worker holds one whole.
	maxChunkBytes = 16 << 20
)

// image is the second pass of a load: the plan of a segment's bytes, and their writing.
type image struct {
	*loader
	starts  []int
	runs    []run
	groups  [][]*piece // by chunk
	cols    []columnLayout
	chunks  [][]chunkResult // by column, then chunk
	symbols []*fsst.Encoder // by column; nil unless it is packed text

	mu   sync.Mutex
	size int // of the payload

	// The payload goes to one of these.
	memory []byte
	file   *output

	writers []chunkWriter
}

type chunkResult struct {
	chunkLayout
	extremes extremes
	sums     []byte
}

func newImage(l *loader) (*image, error) {
	m := &image{loader: l, size: headerSize, writers: make([]chunkWriter, affordable(l.env, len(l.types)))}
	for w := range m.writers {
		m.writers[w] = chunkWriter{image: m, summers: map[types.Type]*agg.Summarizer{}}
	}
	if err := m.parallel(len(l.pieces), (*chunkWriter).measure); err != nil {
		m.freeWriters()
		return nil, err
	}
	m.cut()
	if m.symbols = make([]*fsst.Encoder, len(l.types)); m.mayPack() {
		if err := m.parallel(len(l.types), (*chunkWriter).learn); err != nil {
			m.freeWriters()
			return nil, err
		}
	}
	for i := range l.types {
		m.place(i)
	}
	return m, nil
}

func (m *image) parallel(n int, fn func(w *chunkWriter, i int) error) error {
	return m.env.Pool.For(n, min(len(m.writers), 1+int(m.rows.Load())/m.chunkRows), func(w, i int) error { return fn(&m.writers[w], i) })
}

func (m *image) freeWriters() {
	for i := range m.writers {
		w := &m.writers[i]
		mem.Free(m.env.Mem, w.staged)
		for _, s := range w.summers {
			s.Free()
		}
		for _, b := range slices.Concat(w.scratch[:], w.packed[:]) {
			mem.Free(m.env.Mem, b)
		}
	}
}

// cut deals the pieces into chunks, and the chunks into runs.
func (m *image) cut() {
	limit := min(maxChunkBytes, int(m.env.Mem.Share())/(16*len(m.writers)))
	row, size, first := 0, 0, 0
	for i, p := range m.pieces {
		pieceSize := p.spill.Len
		for _, c := range p.cells {
			if c.coded {
				pieceSize += int(c.text)
			}
		}
		n := len(m.starts)
		newRun := i == 0 || compareKeys(p.key, m.pieces[i-1].key) != 0
		if newRun {
			m.runs = append(m.runs, run{first: n, key: p.key})
		}
		if newRun || m.cuts != nil && row == m.cuts[n] ||
			m.cuts == nil && (row+p.rows-m.starts[n-1] > m.chunkRows || size+pieceSize > limit) {
			m.starts, m.groups = append(m.starts, row), append(m.groups, nil)
			size, first = 0, i
		}
		m.groups[len(m.groups)-1], m.runs[len(m.runs)-1].end = m.pieces[first:i+1], len(m.groups)
		row, size = row+p.rows, size+pieceSize
	}
	m.starts = append(m.starts, row)
}

func (m *image) allot(size, align int) extent {
	if size == 0 {
		return extent{}
	}
	x := extent{alignUp(m.size, align), size}
	m.size = x.off + size
	return x
}

// place chooses a column's width, and where its bytes go.
func (m *image) place(column int) {
	c := columnLayout{typ: m.types[column], phys: vec.PhysOf(m.types[column])}
	chunks := make([]chunkResult, len(m.groups))
	for chunk, group := range m.groups {
		for _, p := range group {
			cell := &p.cells[column]
			chunks[chunk].nulls += int(cell.nulls)
			chunks[chunk].text.size += int(cell.text)
		}
		c.nulls += chunks[chunk].nulls
	}
	if c.phys.IsInt() {
		c.bounds = noValues
		for _, s := range m.stagers {
			c.bounds = c.bounds.Union(s.bounds[column])
		}
		if c.bounds == noValues {
			c.bounds = vec.Between(0, 0)
		}
	}
	dict := m.dictionary(column)
	switch {
	case dict != nil:
		c.phys = codePhys(m.entriesOf(dict).Len)
	case c.bounds.Known:
		c.phys = vec.Narrowest(c.bounds.Min, c.bounds.Max)
	case c.phys.IsInt():
		c.phys = vec.I128
	}
	if c.packed = m.symbols[column] != nil || m.packsIntegers(column, &c); !c.packed {
		c.array = m.allot(int(m.rows.Load())*c.phys.Size(), arrayAlign)
	}
	for chunk := range chunks {
		l := &chunks[chunk]
		l.valid = m.allot(maskSize(m.starts[chunk+1]-m.starts[chunk], l.nulls), 8)
		if l.plainText = l.text.size; !c.packed {
			l.text = m.allot(l.text.size, 1)
		}
	}
	if dict != nil && m.lender == nil {
		v := dict.entries.vector()
		c.entries = dictLayout{slots: m.allot(len(v.Data), arrayAlign), text: m.allot(len(v.Heap), 1), sorted: dict.sorted}
	}
	m.cols, m.chunks = append(m.cols, c), append(m.chunks, chunks)
}

func (m *image) put(b []byte, x extent) error {
	if len(b) == 0 {
		return nil
	}
	if m.file != nil {
		return m.file.writeAt(b, x.off)
	}
	copy(x.in(m.memory), b)
	return nil
}

// write writes the payload, and returns the metadata.
func (m *image) write() (blocks, directory []byte, err error) {
	if err := m.put(header(segmentMagic), extent{0, headerSize}); err != nil {
		return nil, nil, err
	}
	if err := m.parallel(len(m.groups), (*chunkWriter).writeChunk); err != nil {
		return nil, nil, err
	}
	var e encoder
	for i := range m.cols {
		if err := m.writeDictionary(i); err != nil {
			return nil, nil, err
		}
		m.addBlock(&e, i, chunksBlock, func(r *chunkResult) { r.encode(&e) })
		if symbols := m.symbols[i]; symbols != nil {
			e.buf = symbols.Append(e.buf)
			m.endBlock(&e, i, symbolsBlock, len(e.buf)-fsst.TableSize)
		}
		if dict := m.dictionary(i); m.stored && dict != nil && m.types[i].IsBytes() && ownedSize(dict.entries.vector()) >= pagedFrom*m.chunkRows {
			off := len(e.buf)
			encodeEntryPages(&e, dict.entries.vector())
			m.endBlock(&e, i, entryPagesBlock, off)
		}
		if m.ofIndex {
			continue
		}
		m.addBlock(&e, i, extremesBlock, func(r *chunkResult) { r.extremes.encode(&e) })
		if m.chunks[i][0].sums != nil {
			m.addBlock(&e, i, sumsBlock, func(r *chunkResult) { e.bytes(r.sums) })
		}
		if m.sketched(i) {
			m.addSketch(&e, i)
		}
	}
	return e.buf, encodeDirectory(m.starts, m.runs, m.cols), nil
}

func (m *image) writeDictionary(column int) error {
	dict := m.dictionary(column)
	if dict == nil || m.lender != nil {
		return nil
	}
	v, l := dict.entries.vector(), &m.cols[column].entries
	l.sum = checksum(v.Data, v.Heap)
	if err := m.put(v.Data, l.slots); err != nil {
		return err
	}
	return m.put(v.Heap, l.text)
}

func (m *image) addBlock(e *encoder, column, kind int, encode func(*chunkResult)) {
	off := len(e.buf)
	for i := range m.chunks[column] {
		encode(&m.chunks[column][i])
	}
	m.endBlock(e, column, kind, off)
}

// sketched reports whether a column's distinct values are counted as it is written.
// Those of a short one, or of one in memory, are sampled if they are ever asked for.
func (m *image) sketched(column int) bool {
	return m.file != nil && !m.ofIndex && m.rows.Load() > maxChunkRows && !m.cols[column].coded()
}

func (m *image) addSketch(e *encoder, column int) {
	var all sketch
	for i := range m.writers {
		if list := m.writers[i].sketches; list != nil && list[column] != nil {
			all.merge(list[column])
		}
	}
	e.buf = append(e.buf, all[:]...)
	m.endBlock(e, column, sketchBlock, len(e.buf)-len(all))
}

// endBlock makes a block of what was encoded from off on.
func (m *image) endBlock(e *encoder, column, kind, off int) {
	b := block{kind: kind, extent: extent{off, len(e.buf) - off}, sum: checksum(e.buf[off:])}
	m.cols[column].blocks = append(m.cols[column].blocks, b)
}

// toMemory writes the segment to memory of its own.
func (m *image) toMemory(s *segment) (err error) {
	budget := s.acct.Budget()
	// A block is rounded up by at most a quarter.
	if int64(m.size+m.size/4) > budget.Free()-int64(min(m.size, maxChunkBytes)*len(m.writers)) {
		if err := m.spillAll(); err != nil {
			return err
		}
	}
	if m.memory, err = mem.Extend(s.acct, m.memory, m.size); err != nil {
		return err
	}
	blocks, directory, err := m.write()
	if err != nil {
		return err
	}
	s.payload, s.blocks = m.memory, slices.Clip(blocks)
	if err := s.acct.Reserve(int64(len(blocks))); err != nil {
		return err
	}
	s.dicts = make([]*heldDict, len(m.cols))
	for i := range m.cols {
		switch c := m.dictionary(i); {
		case c == nil:
		case m.shares(c):
			s.dicts[i] = s.db.borrow(c.given)
		default:
			if s.dicts[i], err = s.db.holdDict(budget, c.entries.vector(), c.sorted, m.cols[i].bounds); err != nil {
				return err
			}
		}
	}
	return s.readDirectory(directory)
}

// toHeap lays out a loose segment.
func (m *image) toHeap(s *segment) error {
	m.memory = alignedBytes(m.size)
	blocks, directory, err := m.write()
	if err != nil {
		return err
	}
	s.payload, s.blocks = m.memory, blocks
	s.parsed.Add(int64(len(s.payload) + len(blocks)))
	return s.readDirectory(directory)
}

// toFile writes the segment to a file.
func (m *image) toFile(out *output) error {
	m.file = out
	blocks, directory, err := m.write()
	if err != nil {
		return err
	}
	return out.writeAt(appendTail(header(segmentMagic), blocks, directory), m.size)
}
