package main

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const (
	slabBytes = 4 << 20
	// A dictionary is copied once the result has a row for one in entriesPerRow of its entries.
	entriesPerRow = 64
)

// keeper copies a result out of the engine, as the peers build theirs: in
// parallel, as chunks of columns, with the coded text of a long result still coded.
type keeper struct {
	shelves []*shelf // one for each worker
	dicts   sync.Map // from each dictionary met to its copy
}

type keptBatch struct {
	pos  int64
	cols []vec.Vector
}

type shelf struct {
	acct    *mem.Account
	free    []byte
	err     error
	compact vec.Compactor
	flat    vec.Buffer
	rows    int
	batches []keptBatch
}

func newKeeper(acct *mem.Account, workers int) *keeper {
	k := new(keeper)
	for range workers {
		k.shelves = append(k.shelves, &shelf{acct: acct})
	}
	return k
}

func (k *keeper) add(worker int, b *vec.Batch) error {
	s := k.shelves[worker]
	b = s.compact.Compact(b)
	kept := keptBatch{b.Pos, make([]vec.Vector, len(b.Cols))}
	s.rows += b.Len
	for c, v := range b.Cols {
		if v.Dict != nil && s.rows*entriesPerRow < v.Dict.Values.Len {
			v = s.flat.Flatten(v)
		}
		kept.cols[c] = s.vector(v)
		if v.Dict == nil {
			continue
		}
		dict, met := k.dicts.Load(v.Dict)
		if !met {
			if dict, met = k.dicts.LoadOrStore(v.Dict, new(vec.Dict)); !met {
				values := s.vector(v.Dict.Values)
				dict.(*vec.Dict).Values = &values
			}
		}
		kept.cols[c].Dict = dict.(*vec.Dict)
	}
	s.batches = append(s.batches, kept)
	return s.err
}

func (k *keeper) inOrder() (all []keptBatch) {
	for _, s := range k.shelves {
		all = append(all, s.batches...)
	}
	slices.SortFunc(all, func(a, b keptBatch) int { return cmp.Compare(a.pos, b.pos) })
	return all
}

// take returns n bytes of the current slab. After an error they come from the heap.
func (s *shelf) take(n int) []byte {
	padded := (n + 15) &^ 15
	if padded > len(s.free) {
		var err error
		if s.free, err = mem.Extend(s.acct, []byte(nil), max(padded, slabBytes)); err != nil {
			s.free, s.err = make([]byte, padded), err
		}
	}
	taken := s.free[:n:n]
	s.free = s.free[padded:]
	return taken
}

func (s *shelf) clone(b []byte) []byte { return append(s.take(len(b))[:0], b...) }

// vector copies v, but for its dictionary.
func (s *shelf) vector(v *vec.Vector) vec.Vector {
	out := *v
	out.Data = s.clone(v.Data)
	if v.Valid != nil {
		out.Valid = vec.Cast[uint64](s.clone(vec.Cast[byte](v.Valid[:min(len(v.Valid), vec.Words(v.Len))])))
	}
	if v.Type.Kind == types.List {
		s.err = errors.New("a benchmark's result cannot hold lists")
	} else if v.Phys == vec.Spans {
		out.Heap = s.text(vec.Data[vec.Span](&out), v.Heap)
	}
	return out
}

// text copies the bytes that spans use, and points them at the copy.
func (s *shelf) text(spans []vec.Span, heap []byte) []byte {
	size := 0
	for _, span := range spans {
		size += int(span.Len)
	}
	if len(heap) <= size {
		return s.clone(heap)
	}
	text := s.take(size)[:0]
	for i, span := range spans {
		spans[i].Off = uint32(len(text))
		text = append(text, heap[span.Off:][:span.Len]...)
	}
	return text
}
