package aggregate

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/hashtable"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const (
	partitionBits = 8
	partitions    = 1 << partitionBits
	// A run is dealt out once it has runRows or runBytes, so that it is still in the cache.
	runRows, runBytes = 1<<17 - vec.BatchRows, 4 << 20
	// The keys of the first run are counted in a bitmap of censusBits.
	censusBits = 1 << 20
)

// A scatter holds the rows that one worker's table had no room for, where nobody sees the order
// of the groups. They are dealt out by hash, which costs less than sorting them, and each
// partition is later grouped by itself in the cache. It does not spill: when memory is short,
// its rows move to the sorter.
type scatter struct {
	types   []types.Type // the key, then the payload
	domains []flow.Domain
	open    *flow.Table
	dealer  dealer
	runs    []run
	rows    []uint32
	key     vec.Vector
	// repeats says that under two thirds of the first run's keys were distinct, so a table could hold them all.
	repeats bool
}

// A run is some rows in the order of their partitions.
type run struct {
	*flow.Table
	cols   []*vec.Vector
	starts bounds
}

// bounds has where each partition starts, and where the last ends.
type bounds [partitions + 1]uint32

// A dealer orders keys by partition.
type dealer struct {
	hashes []uint64
	parts  []uint8
	order  []uint32
	seen   vec.Mask // unless nil, a bit is set for each hash
}

// deal returns the numbers of the keys in that order, valid until the next call.
func (d *dealer) deal(keys key.Keys) (order []uint32, starts bounds) {
	n := keys.Len()
	d.hashes, d.parts, d.order = vec.Resize(d.hashes, vec.BatchRows), vec.Resize(d.parts, n), vec.Resize(d.order, n)
	var next [partitions]uint32
	for lo := 0; lo < n; lo += vec.BatchRows {
		parts := d.parts[lo:min(n, lo+vec.BatchRows)]
		hashtable.Hash(d.hashes, keys.Slice(lo, lo+len(parts)))
		for i, hash := range d.hashes[:len(parts)] {
			p := uint8(hash >> (64 - partitionBits))
			parts[i] = p
			next[p]++
		}
		for i := 0; d.seen != nil && i < len(parts); i++ {
			d.seen.Set(int(d.hashes[i] % censusBits))
		}
	}
	for p, count := range next {
		next[p], starts[p+1] = starts[p], starts[p]+count
	}
	for i, p := range d.parts {
		d.order[next[p]] = uint32(i)
		next[p]++
	}
	return d.order, starts
}

func newScatter(g *grouping) *scatter {
	s := &scatter{types: []types.Type{g.codec.Type()}, domains: []flow.Domain{{}}}
	for _, col := range g.payload {
		s.types, s.domains = append(s.types, g.in.Types[col]), append(s.domains, g.in.Domain(col))
	}
	s.open = flow.NewTable(g.env.Mem, s.types, s.domains)
	return s
}

// add copies the selected rows of a payload, and their keys.
func (s *scatter) add(env *flow.Env, keys key.Keys, payload *vec.Batch) error {
	var rows []uint32
	if payload.Sel.Count(payload.Len) < payload.Len {
		s.rows = payload.Sel.Rows(s.rows, payload.Len)
		rows = s.rows
	}
	s.key = keys.Vector()
	err := s.open.Append(0, &s.key, rows)
	for i := 0; i < len(payload.Cols) && err == nil; i++ {
		err = s.open.Append(1+i, payload.Cols[i], rows)
	}
	if err == nil && (s.open.Len() >= min(runRows, 4*env.Tuning.Morsel()) || s.open.Size() >= runBytes) {
		err = s.seal(env)
	}
	return err
}

// seal makes a run of the open rows.
func (s *scatter) seal(env *flow.Env) error {
	if s.open.Len() == 0 {
		return nil
	}
	cols := s.open.Vectors()
	if len(s.runs) == 0 {
		s.dealer.seen.Fill(censusBits, false)
	}
	order, starts := s.dealer.deal(key.Of(cols[0]))
	if seen := s.dealer.seen; seen != nil {
		s.repeats, s.dealer.seen = 3*seen.Count(censusBits) < 2*len(order), nil
	}
	s.runs = append(s.runs, run{Table: flow.NewTable(env.Mem, s.types, s.domains), starts: starts})
	r := &s.runs[len(s.runs)-1]
	if err := r.ExpectText(0, len(cols[0].Heap)); err != nil {
		return err
	}
	for lo := 0; lo < len(order); lo += vec.BatchRows {
		for i, v := range cols {
			if err := r.Append(i, v, order[lo:min(len(order), lo+vec.BatchRows)]); err != nil {
				return err
			}
		}
		if lo == 0 {
			if err := r.Expect(len(order)); err != nil {
				return err
			}
		}
	}
	r.cols = r.Vectors()
	s.open.Reset()
	return env.Ctx.Err()
}

// eachBatch gives fn the rows from lo up to hi of some columns, of which the first is keys.
func eachBatch(cols []*vec.Vector, lo, hi int, bufs []vec.Buffer, payload *vec.Batch, fn func(key.Keys) error) error {
	for ; lo < hi; lo += vec.BatchRows {
		end := min(hi, lo+vec.BatchRows)
		*payload = vec.Batch{Cols: payload.Cols[:0], Len: end - lo}
		for i, v := range cols[1:] {
			payload.Cols = append(payload.Cols, bufs[i].Slice(v, lo, end))
		}
		if err := fn(key.Of(cols[0]).Slice(lo, end)); err != nil {
			return err
		}
	}
	return nil
}

// drain gives fn every row, and frees each run as it goes.
func (s *scatter) drain(fn func(key.Keys, *vec.Batch) error) (err error) {
	defer s.free()
	bufs, payload := make([]vec.Buffer, len(s.types)), new(vec.Batch)
	for _, r := range append(s.runs, run{Table: s.open}) {
		if err == nil {
			err = eachBatch(r.Vectors(), 0, r.Len(), bufs, payload, func(keys key.Keys) error { return fn(keys, payload) })
		}
		r.Free()
	}
	return err
}

func (s *scatter) free() {
	s.open.Free()
	for _, r := range s.runs {
		r.Free()
	}
	s.runs = nil
}
