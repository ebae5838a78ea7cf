// Package sorter is the external, parallel sort of rows by key.
//
// Each worker adds batches to its own Writer, which sorts them a cache-sized run
// at a time. When memory is tight, a writer merges the runs that it holds into
// one long run in a spill file. Finish samples all the runs and cuts the key
// space into cache-sized pieces. A Reader gathers a piece from every run and sorts
// it again, which costs less than a many-way merge, and lets any worker read any
// piece, any number of times.
//
// A piece may end among equal keys, so that one enormous key streams. A morsel is
// the pieces from one change in the codec's leading columns to a later one.
package sorter

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// runRows is just under a power of two, so that a run with its last batch
	// fills a size class of the allocator.
	runRows = 1<<17 - 2*vec.BatchRows
	// A piece grows with the number of runs, so that finding its ends in each
	// run stays cheap beside copying what lies between them.
	minPieceRows, maxPieceRows = 1 << 15, 1 << 19
	sliceRows                  = 512
	// A worker's working set is a part of its share of memory, within these limits.
	minQuota, maxQuota = 32 << 10, 32 << 20
	quotasPerShare     = 12
	// parallelRows is the least work that is worth waking a helper for.
	parallelRows = 1 << 14
)

// Spec describes the rows to sort.
type Spec struct {
	Codec   *key.Codec
	Types   []types.Type  // of the payload columns
	Domains []flow.Domain // of the payload columns, or nil
	// Stable keeps each row's position, and orders equal keys by it. Otherwise
	// their order depends on the schedule.
	Stable bool
	// Rivals is how many other sorters the same workers fill at the same time.
	Rivals int
}

// Sorter is one sort. Its methods are safe for concurrent use.
type Sorter struct {
	env     *flow.Env
	spec    Spec
	types   []types.Type // the key, the position if stable, and the payload
	domains []flow.Domain
	payload int // the first payload column
	quota   int // bytes that a worker may use for the run or piece in hand
	serial  atomic.Int64
	long    atomic.Bool // the keys of some run were too long to keep any in memory

	mu      sync.Mutex
	writers []*Writer
	result  *Result
}

// New returns an empty sorter, which the caller closes.
func New(env *flow.Env, spec Spec) *Sorter {
	s := &Sorter{env: env, spec: spec, types: []types.Type{spec.Codec.Type()}}
	if spec.Stable {
		s.types = append(s.types, types.Of(types.BigInt))
	}
	s.payload = len(s.types)
	s.types = append(s.types, spec.Types...)
	s.domains = make([]flow.Domain, len(s.types))
	copy(s.domains[s.payload:], spec.Domains)
	s.quota = int(max(minQuota, min(s.workerShare()/quotasPerShare, maxQuota)))
	return s
}

func (s *Sorter) workerShare() int64 {
	return s.env.Mem.Share() / int64(s.env.Pool.Threads()*(1+s.spec.Rivals))
}

// Writer returns a new writer, for one worker's use until Finish.
func (s *Sorter) Writer() *Writer {
	w := &Writer{s: s, table: s.newTable(), inOrder: true}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writers = append(s.writers, w)
	return w
}

// Finish ends the input, once no writer is in use. The result lives until Close.
func (s *Sorter) Finish() (*Result, error) {
	pending := 0
	for _, w := range s.writers {
		pending += w.table.Len()
	}
	err := s.env.Pool.For(len(s.writers), 1+pending/parallelRows, func(_, i int) error {
		defer s.writers[i].table.free()
		return s.writers[i].seal()
	})
	if err != nil {
		return nil, err
	}
	var runs []*run
	for _, w := range s.writers {
		runs = append(append(runs, w.spilled...), w.held...)
	}
	if s.long.Load() && (s.env.Tight() || slices.ContainsFunc(runs, func(r *run) bool { return r.file != nil })) {
		s.result, err = s.mergeAll()
	} else {
		s.result, err = s.cut(runs)
	}
	return s.result, err
}

// Close frees the rows, after every reader is closed. Closing again does nothing.
func (s *Sorter) Close() {
	for _, w := range s.writers {
		w.table.free()
		s.free(w.held)
		s.free(w.spilled)
	}
	if s.result != nil {
		s.result.free()
	}
	s.writers, s.result = nil, nil
}

// table is unsorted rows in the stored layout, and the means to sort them.
type table struct {
	*flow.Table
	s       *Sorter
	vectors []*vec.Vector // as of the last sort
	sorter  key.Sorter
	every   []uint32 // 0, 1, 2 ...
	scratch mem.Scratch
}

func (s *Sorter) newTable() table {
	return table{Table: flow.NewTable(s.env.Mem, s.types, s.domains), s: s}
}

// sort returns the keys in order, and the row of each, or nil if that is their order now.
func (t *table) sort(byPosition bool) (key.Keys, []uint32, error) {
	t.vectors = t.Vectors()
	var positions []int64
	if byPosition {
		positions = vec.Data[int64](t.vectors[1])
	}
	keys := key.Of(t.vectors[0])
	if keys.Ascending(positions) {
		return keys, nil, t.s.env.Ctx.Err()
	}
	if err := t.scratch.Cover(t.s.env.Mem, t.Len()*key.SortBytes); err != nil {
		return key.Keys{}, nil, err
	}
	keys, rows := t.sorter.Sort(keys, positions)
	return keys, rows, t.s.env.Ctx.Err()
}

// explicit returns rows, or for nil, the list of them all.
func (t *table) explicit(rows []uint32) []uint32 {
	if rows != nil {
		return rows
	}
	for i := len(t.every); i < t.Len(); i++ {
		t.every = append(t.every, uint32(i))
	}
	return t.every[:t.Len()]
}

func (t *table) free() {
	t.Free()
	t.scratch.Release(t.s.env.Mem)
	t.sorter = key.Sorter{}
}
