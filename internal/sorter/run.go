package sorter

import (
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// blockBytes trades the number of reads against what a piece reads beyond its ends.
	blockBytes = 16 << 10
	// indexFraction is how many times longer a block is than its key in the index.
	indexFraction = 128
	// tieBits is the part of a tie that numbers the rows of one run.
	tieBits = 38
)

// run is sorted rows, held in memory or spilled.
type run struct {
	rows     int
	firstTie int64
	// If held, data and block are the rows. If spilled, block has the first key
	// and tie of each block of the file.
	data  []byte
	block block

	file      *mem.File
	index     *vec.Column
	entries   []entry
	largest   int       // the length of the longest block
	stretches []stretch // if it was merged a row at a time, in which case it has no index
	level     int       // how many times the rows were merged since they were first spilled
}

// entry locates one block of a spilled run.
type entry struct {
	extent      mem.Extent
	first, rows int
}

func (s *Sorter) newRun(rows int) *run {
	return &run{rows: rows, firstTie: s.serial.Add(1) << tieBits}
}

func (s *Sorter) free(runs []*run) {
	for _, r := range runs {
		mem.Free(s.env.Mem, r.data)
		if r.file != nil {
			r.file.Close()
			r.index.Free()
			mem.Free(s.env.Mem, r.entries)
			mem.Free(s.env.Mem, r.block.positions)
		}
		*r = run{}
	}
}

// writeRun merges runs into a new, spilled one.
func (s *Sorter) writeRun(runs []*run) (_ *run, err error) {
	w := runWriter{s: s, run: s.newRun(0)}
	if w.run.file, err = s.env.Mem.Spill(); err != nil {
		return nil, err
	}
	w.run.index = vec.NewColumn(s.env.Mem, s.types[0])
	if s.long.Load() {
		err = w.mergeRows(runs)
	} else {
		err = w.mergePieces(runs)
	}
	mem.Free(s.env.Mem, w.buf)
	if err != nil {
		s.free([]*run{w.run})
		return nil, err
	}
	return w.run, nil
}

func (w *runWriter) mergePieces(runs []*run) error {
	result, err := w.s.cut(runs)
	if err != nil {
		return err
	}
	defer result.free()
	reader := result.Reader()
	defer reader.Close()
	for piece := range result.Pieces() {
		if err := reader.load(piece); err != nil {
			return err
		}
		if err := w.write(reader.keys, reader.table.vectors, reader.table.explicit(reader.rows)); err != nil {
			return err
		}
	}
	w.run.block.keys = key.Of(w.run.index.Vector())
	return nil
}

// readBlock makes b one block of a spilled run, in buf, which it returns grown.
func (s *Sorter) readBlock(b *block, buf []byte, r *run, e entry) (_ []byte, err error) {
	if err := s.env.Ctx.Err(); err != nil {
		return buf, err
	}
	if buf, err = mem.Extend(s.env.Mem, buf[:0], e.extent.Len); err != nil {
		return buf, err
	}
	if err := r.file.Read(buf, e.extent); err != nil {
		return buf, err
	}
	b.read(s, buf, e.rows, r.firstTie+int64(e.first))
	return buf, nil
}

type runWriter struct {
	s   *Sorter
	run *run
	buf []byte
}

// write appends the given rows of cols, whose keys are keys, as blocks.
func (w *runWriter) write(keys key.Keys, cols []*vec.Vector, rows []uint32) error {
	if len(rows) == 0 {
		return nil
	}
	rowBytes := 1 + blockSize(cols, rows)/len(rows)
	for at := 0; at < len(rows); {
		target := min(blockBytes, w.s.quota/fanIn+minQuota/8)
		if keys.Words == nil {
			target = max(target, min(indexFraction*len(keys.Bytes(at)), w.s.quota/4))
		}
		n := target / rowBytes
		if limit := w.s.env.Tuning.MorselRows; limit > 0 {
			n = min(n, limit/3)
		}
		if at == 0 {
			n = w.run.stagger(n)
		}
		n = max(1, min(n, len(rows)-at))
		size := blockSize(cols, rows[at:at+n])
		for ; n > 1 && size > 2*target; size = blockSize(cols, rows[at:at+n]) {
			n /= 2
		}
		if err := w.writeBlock(size, keys.Slice(at, at+n), cols, rows[at:at+n]); err != nil {
			return err
		}
		at += n
	}
	return nil
}

func (w *runWriter) writeBlock(size int, keys key.Keys, cols []*vec.Vector, rows []uint32) (err error) {
	r, acct := w.run, w.s.env.Mem
	if w.buf, err = mem.Extend(acct, w.buf[:0], size); err != nil {
		return err
	}
	putBlock(w.buf, keys, cols, rows)
	extent, err := r.file.Write(w.buf)
	if err != nil {
		return err
	}
	n := len(r.entries)
	if r.entries, err = mem.Extend(acct, r.entries, n+1); err != nil {
		return err
	}
	if r.block.positions, err = mem.Extend(acct, r.block.positions, n+1); err != nil {
		return err
	}
	r.entries[n], r.block.positions[n] = entry{extent, r.rows, len(rows)}, r.firstTie+int64(r.rows)
	if w.s.spec.Stable {
		r.block.positions[n] = vec.Data[int64](cols[1])[rows[0]]
	}
	if r.rows, r.largest = r.rows+len(rows), max(r.largest, size); r.stretches != nil {
		return nil
	}
	first := keys.Slice(0, 1).Vector()
	return r.index.Append(&first)
}

// stagger returns a number below n that differs from run to run. Runs of like
// keys that were all sampled at the same ranks would leave wide gaps between samples.
func (r *run) stagger(n int) int {
	const golden = 0x9e3779b9
	return int(uint64(uint32(r.firstTie>>tieBits)*golden) * uint64(n) >> 32)
}
