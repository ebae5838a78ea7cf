package store

import (
	"math/bits"
	"slices"
	"sort"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// gatherCost is about how many rows can be scanned in the time that one is
	// fetched by number. An index that leaves more than that share is passed over.
	gatherCost = 8
	// mergeCost multiplies it when many rows of several keys must be put in order.
	mergeCost = 4
)

// interval is the numbers from lo up to hi.
type interval struct{ lo, hi int }

// match returns, ascending and in the statement's memory, the rows of a part that may
// pass the sorted predicates on its most selective index. It returns nil if no
// index leaves at most limit rows.
func (t *Table) match(env *flow.Env, p *part, where []format.Predicate, limit int) (rows []uint32, err error) {
	if env.Tuning.NoIndex || limit == 0 || p.data.loose != nil {
		return nil, nil
	}
	var best *search
	for i, x := range t.Indexes {
		if !slices.ContainsFunc(where, func(p format.Predicate) bool { return p.Column == x.Columns[0] && searchable(p.Op) }) {
			continue
		}
		s := new(search)
		if s.ordering, err = p.ordering(i, x.Columns); err != nil {
			return nil, err
		}
		if err := pool.Guard(func() error { return s.run(x.Columns, where) }); err != nil {
			return nil, err
		}
		s.patched = p.patches.rowsOf(x.Columns)
		cost := s.matched + len(s.patched)
		if s.several && cost > vec.BatchRows {
			cost *= mergeCost
		}
		if cost <= limit {
			best, limit = s, cost
		}
	}
	if best == nil {
		return nil, nil
	}
	if rows, err = mem.Extend(env.Mem, rows, best.matched+len(best.patched)+1); err != nil {
		return nil, err
	}
	err = pool.Guard(func() (err error) {
		if err := best.collect(rows); err != nil {
			return err
		}
		if rows = append(rows[:best.matched], best.patched...); len(best.patched) > 0 || !slices.IsSorted(rows) {
			rows, err = sortRows(env, rows, p.data.rows)
		}
		return err
	})
	if err != nil {
		mem.Free(env.Mem, rows)
		return nil, err
	}
	if p.deleted.count > 0 {
		rows = slices.DeleteFunc(rows, func(row uint32) bool { return p.deleted.has(int(row)) })
	}
	return rows, nil
}

// sortRows sorts numbers below n, and drops repeats: through a mask, unless they are sparse.
func sortRows(env *flow.Env, rows []uint32, n int) ([]uint32, error) {
	const sparse = 1024
	if len(rows) <= n/sparse {
		slices.Sort(rows)
		return slices.Compact(rows), nil
	}
	mask, err := mem.Alloc[uint64](env.Mem, vec.Words(n))
	if err != nil {
		return rows, err
	}
	defer mem.Free(env.Mem, mask)
	for _, row := range rows {
		vec.Mask(mask).Set(int(row))
	}
	rows = rows[:0]
	for w, word := range mask {
		for ; word != 0; word &= word - 1 {
			rows = append(rows, uint32(w<<6+bits.TrailingZeros64(word)))
		}
	}
	return rows, nil
}

func searchable(op format.Op) bool { return op != format.NotEqual && op != format.IsNotNull }

// search is the use of one lookup.
type search struct {
	*ordering
	cellReader
	found   []interval // of places
	matched int
	several bool     // the rows found have more than one key
	patched []uint32 // rows whose keys the lookup does not know
}

// run narrows the places column by column, for as long as each has been pinned to
// single values, and those are few.
func (s *search) run(columns []int, where []format.Predicate) error {
	const mostKeys = 4096
	s.found = []interval{{0, s.count}}
	for i, column := range columns {
		pinned := false
		for _, p := range where {
			if p.Column != column || !searchable(p.Op) || i > 0 && len(s.found)*len(p.Values) > mostKeys {
				continue
			}
			pinned = pinned || p.Op == format.Equal || p.Op == format.IsNull
			var narrower []interval
			for _, x := range s.found {
				narrower = s.narrow(narrower, s.keys[i], x, p)
			}
			s.found = slices.DeleteFunc(narrower, func(x interval) bool { return x.lo >= x.hi })
		}
		if !pinned {
			s.several = true
			break
		}
	}
	for _, x := range s.found {
		s.matched += x.hi - x.lo
	}
	s.several = s.rows != nil && (s.several || len(s.found) > 1)
	return s.err
}

// narrow appends the places of x, in which a column ascends, that pass a predicate on it.
func (s *search) narrow(dst []interval, column *reader, x interval, p format.Predicate) []interval {
	// from returns the first place whose value compares with bound as at least least.
	from := func(bound vec.Value, least int) int {
		return x.lo + sort.Search(x.hi-x.lo, func(i int) bool {
			s.read(&s.cell, column, s.rowAt(s.ordering, x.lo+i))
			return compareValues(&s.cell, &bound) >= least
		})
	}
	null := vec.NullOf(column.typ)
	switch p.Op {
	case format.IsNull:
		return append(dst, interval{from(null, 0), x.hi})
	case format.Less:
		return append(dst, interval{x.lo, from(p.Values[0], 0)})
	case format.LessEqual:
		return append(dst, interval{x.lo, from(p.Values[0], 1)})
	case format.Greater:
		return append(dst, interval{from(p.Values[0], 1), from(null, 0)})
	case format.GreaterEqual:
		return append(dst, interval{from(p.Values[0], 0), from(null, 0)})
	}
	for _, value := range p.Values {
		x.lo = from(value, 0)
		dst = append(dst, interval{x.lo, from(value, 1)})
	}
	return dst
}

// collect copies the rows found to dst.
func (s *search) collect(dst []uint32) error {
	for _, x := range s.found {
		for ; s.rows == nil && x.lo < x.hi; x.lo++ {
			dst[0], dst = uint32(x.lo), dst[1:]
		}
		for x.lo < x.hi {
			seg := s.rows.seg
			chunk := seg.chunkOf(x.lo)
			v, err := s.rows.inPlace(chunk)
			if err != nil {
				return err
			}
			v = v.Slice(x.lo-seg.starts[chunk], min(v.Len, x.hi-seg.starts[chunk]))
			vec.Codes(dst, &v)
			dst, x.lo = dst[v.Len:], x.lo+v.Len
		}
	}
	return nil
}
