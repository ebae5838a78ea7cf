// Package spool keeps the rows of a stream, to be read any number of times: in memory
// while they fit, and otherwise in the sorter, by partition and then by position.
package spool

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sorter"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// Rows stay in memory up to this part of the statement's share. They are briefly held
	// twice as they are put together, and then may get an index.
	perShare = 4
	// indexBytes is about what such an index takes for each row.
	indexBytes = 16
	// Rows of under fewBytes stay whatever the memory, and those of over mostBytes never do,
	// since one column's text cannot pass 4 GiB.
	fewBytes, mostBytes = 1 << 20, 3 << 30
	// A worker starts another chunk at either of these, so that growing one copies little.
	chunkRows, chunkBytes = 1 << 16, 4 << 20
	// parallelRows is the fewest that are worth putting together on several workers.
	parallelRows = 1 << 15
)

// Partitioner stores the partition of each row of a batch. It belongs to one worker.
type Partitioner func(b *vec.Batch, partitions []uint64) error

// Spec says how rows are kept.
type Spec struct {
	// Partitions and NewPartitioner deal spilled rows out. With none, all are in one.
	Partitions     int
	NewPartitioner func() Partitioner
	// Spill sends the rows to the sorter however few they are.
	Spill bool
}

// Spool is the rows of a stream.
type Spool struct {
	env  *flow.Env
	spec Spec
	info flow.Info
	in   flow.Stream // kept open for its dictionaries, or nil

	workers []*worker
	bytes   atomic.Int64
	spills  atomic.Bool

	// In memory:
	tables  []*flow.Table
	vectors []*vec.Vector

	// Spilled:
	start  sync.Once
	sorter *sorter.Sorter
	result *sorter.Result
	counts []int64
}

type worker struct {
	chunks  []*flow.Table
	pieces  []piece
	filled  int // rows in the last chunk
	rows    []uint32
	bufs    []vec.Buffer
	split   Partitioner
	words   []uint64
	writer  *sorter.Writer
	counts  []int64
	total   int64
	nextPos int64
}

// A piece is rows of one morsel that lie together in a chunk.
type piece struct {
	chunk  *flow.Table
	lo, hi int
	pos    int64
}

// Collect reads a stream to its end, and takes it over. The caller closes the result.
func Collect(env *flow.Env, in flow.Stream, spec Spec) (*Spool, error) {
	s := &Spool{env: env, spec: spec, info: in.Info(), in: in}
	s.info.Domains = seq.Map(seq.Ints(len(s.info.Types)), s.info.Domain)
	s.spec.Partitions = max(1, spec.Partitions)
	s.spills.Store(spec.Spill || env.Tuning.Spill)
	for range env.Workers(s.info) {
		s.workers = append(s.workers, new(worker))
	}
	err := flow.Drain(env, in, func(w int, b *vec.Batch) error { return s.add(s.workers[w], b) })
	if !slices.ContainsFunc(s.info.Domains, func(d flow.Domain) bool { return d.Dict != nil }) {
		in.Close()
		s.in = nil
	}
	s.info.Rows, s.info.Workers = 0, 0
	for _, w := range s.workers {
		s.info.Rows += w.total
	}
	if err == nil && s.Spilled() {
		err = s.finishSpill()
	} else if err == nil {
		err = s.gather()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Spool) add(w *worker, b *vec.Batch) error {
	n := b.Sel.Count(b.Len)
	if n == 0 {
		return nil
	}
	// Rows are numbered afresh within their morsel, so that a piece needs only its first position.
	morsel := flow.Start(int(b.Pos / flow.Start(1)))
	first := w.total == 0 || w.nextPos < morsel
	if first {
		w.nextPos = morsel
	}
	pos := w.nextPos
	w.total, w.nextPos = w.total+int64(n), pos+int64(b.Len)
	if s.Spilled() {
		return cmp.Or(s.flush(w), s.write(w, &vec.Batch{Cols: b.Cols, Len: b.Len, Sel: b.Sel, Pos: pos}))
	}
	if last := len(w.chunks) - 1; last < 0 || w.filled >= chunkRows || w.chunks[last].Size() >= chunkBytes {
		w.chunks, w.filled, first = append(w.chunks, flow.NewTable(s.env.Mem, s.info.Types, s.info.Domains)), 0, true
	}
	chunk := w.chunks[len(w.chunks)-1]
	if first {
		w.pieces = append(w.pieces, piece{chunk, w.filled, w.filled, pos})
	}
	var rows []uint32
	if n < b.Len {
		w.rows = b.Sel.Rows(w.rows, b.Len)
		rows = w.rows
	}
	before := chunk.Size()
	for i, v := range b.Cols {
		if err := chunk.Append(i, v, rows); err != nil {
			return err
		}
	}
	w.filled += n
	w.pieces[len(w.pieces)-1].hi = w.filled
	bytes := s.bytes.Add(int64(chunk.Size() - before + n*indexBytes))
	if bytes > fewBytes && (bytes > min(s.env.Mem.Share()/perShare, mostBytes) || s.env.Mem.Tight()) {
		s.spills.Store(true)
	}
	return nil
}

// gather puts the pieces together, in order.
func (s *Spool) gather() error {
	var pieces []piece
	for _, w := range s.workers {
		pieces = append(pieces, w.pieces...)
	}
	if len(pieces) > 0 && pieces[0].chunk == pieces[len(pieces)-1].chunk { // one worker's, which are in order
		s.vectors = pieces[0].chunk.Vectors()
		return nil
	}
	seq.SortFunc(pieces, func(a, b piece) int { return cmp.Compare(a.pos, b.pos) })
	whole := map[*flow.Table][]*vec.Vector{}
	for _, p := range pieces {
		whole[p.chunk] = p.chunk.Vectors()
	}
	for i := range s.info.Types {
		s.tables = append(s.tables, flow.NewTable(s.env.Mem, s.info.Types[i:i+1], s.info.Domains[i:i+1]))
	}
	s.vectors = make([]*vec.Vector, len(s.tables))
	defer s.freeChunks()
	return s.env.Pool.For(len(s.tables), 1+int(s.info.Rows/parallelRows), func(_, i int) error {
		var buf vec.Buffer
		t := s.tables[i]
		for k, p := range pieces {
			err := cmp.Or(s.env.Ctx.Err(), t.Append(0, buf.Slice(whole[p.chunk][i], p.lo, p.hi), nil))
			if k == 0 && err == nil {
				err = t.Expect(int(s.info.Rows))
			}
			if err != nil {
				return err
			}
		}
		s.vectors[i] = t.Vectors()[0]
		return nil
	})
}

func (s *Spool) freeChunks() {
	for _, w := range s.workers {
		w.free()
	}
}

func (w *worker) free() {
	for _, c := range w.chunks {
		c.Free()
	}
	w.chunks, w.pieces = nil, nil
}

// Info describes the rows. Their number is exact.
func (s *Spool) Info() flow.Info { return s.info }

// Spilled reports whether the rows went to the sorter.
func (s *Spool) Spilled() bool { return s.spills.Load() }

// Vectors returns the whole columns of rows that did not spill.
func (s *Spool) Vectors() []*vec.Vector { return s.vectors }

// Stream returns some columns of the rows, by partition and then in order. The spool must outlive it.
func (s *Spool) Stream(columns []int) flow.Stream {
	info := flow.Info{Types: seq.Pick(s.info.Types, columns), Domains: seq.Pick(s.info.Domains, columns), Rows: s.info.Rows}
	if !s.Spilled() {
		return flow.FromVectors(s.env, seq.Pick(s.vectors, columns), int(info.Rows), info.Domains, nil)
	}
	info.Morsels = s.result.Pieces()
	return &spilledStream{s: s, info: info, columns: columns}
}

// Close frees the rows. Closing again does nothing.
func (s *Spool) Close() {
	s.freeChunks()
	for _, t := range s.tables {
		t.Free()
	}
	if s.sorter != nil {
		s.sorter.Close()
	}
	if s.in != nil {
		s.in.Close()
	}
	s.tables, s.in = nil, nil
}
