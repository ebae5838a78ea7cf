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

// interval is the codes, or the places in a lookup's rows, from lo up to hi.
type interval struct{ lo, hi int }

// match returns, ascending and in the statement's memory, the rows of a part that
// pass the sorted predicates on its most selective index. It returns nil if no
// index leaves at most limit rows.
func (t *Table) match(env *flow.Env, p part, where []format.Predicate, limit int) (rows []uint32, err error) {
	if env.Tuning.NoIndex || limit == 0 {
		return nil, nil
	}
	var best *search
	for i, x := range t.indexes {
		if !slices.ContainsFunc(where, func(p format.Predicate) bool { return p.Column == x.column && searchable(p.Op) }) {
			continue
		}
		s := new(search)
		if err := pool.Guard(func() error { return s.run(p.lookups[i], &p.data.cols[x.column], where) }); err != nil {
			return nil, err
		}
		cost := s.count
		if s.distinct > 1 && cost > vec.BatchRows {
			cost *= mergeCost
		}
		if cost <= limit {
			best, limit = s, cost
		}
	}
	if best == nil {
		return nil, nil
	}
	if rows, err = mem.Extend(env.Mem, rows, best.count+1); err != nil {
		return nil, err
	}
	rows = rows[:best.count]
	err = pool.Guard(func() error {
		if err := best.collect(rows); err != nil || best.distinct == 1 {
			return err
		}
		return sortRows(env, rows, p.data.rows)
	})
	if err != nil {
		mem.Free(env.Mem, rows)
		return nil, err
	}
	return rows, nil
}

// sortRows sorts distinct numbers below n: through a mask, unless they are sparse.
func sortRows(env *flow.Env, rows []uint32, n int) error {
	const sparse = 1024
	if len(rows) <= n/sparse {
		slices.Sort(rows)
		return nil
	}
	mask, err := mem.Alloc[uint64](env.Mem, vec.Words(n))
	if err != nil {
		return err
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
	return nil
}

func searchable(op format.Op) bool { return op != format.NotEqual && op != format.IsNotNull }

// search is the use of one lookup.
type search struct {
	keys, rows *reader
	found      []interval
	count      int // of rows
	distinct   int // of keys
	err        error
}

func (s *search) run(l lookup, data *column, where []format.Predicate) error {
	keys, err := l.keyColumn(data)
	if err != nil {
		return err
	}
	if s.keys, err = keys.open(); err != nil {
		return err
	}
	if err := l.rows.load(); err != nil {
		return err
	}
	if s.rows, err = l.rows.cols[0].open(); err != nil {
		return err
	}
	for _, codes := range passingCodes(s.keys.whole.Dict.Values, data.number, where) {
		x := interval{s.firstPlace(codes.lo), s.firstPlace(codes.hi)}
		s.found, s.count = append(s.found, x), s.count+x.hi-x.lo
		s.distinct += codes.hi - codes.lo
	}
	return s.err
}

// passingCodes returns disjoint intervals that hold the codes which pass the
// predicates on a column. NULL counts as the code after the last.
func passingCodes(entries *vec.Vector, column int, where []format.Predicate) []interval {
	equalTo := func(x vec.Value) interval {
		return interval{
			sort.Search(entries.Len, func(i int) bool { return entries.Value(i).Compare(x) >= 0 }),
			sort.Search(entries.Len, func(i int) bool { return entries.Value(i).Compare(x) > 0 }),
		}
	}
	within := interval{0, entries.Len + 1}
	passing := []interval{within}
	for _, p := range where {
		if p.Column != column {
			continue
		}
		x := interval{0, entries.Len}
		switch p.Op {
		case format.IsNull:
			x = interval{entries.Len, entries.Len + 1}
		case format.Less:
			x.hi = equalTo(p.Values[0]).lo
		case format.LessEqual:
			x.hi = equalTo(p.Values[0]).hi
		case format.Greater:
			x.lo = equalTo(p.Values[0]).hi
		case format.GreaterEqual:
			x.lo = equalTo(p.Values[0]).lo
		case format.Equal:
			passing = passing[:0]
			for _, value := range p.Values {
				passing = append(passing, equalTo(value))
			}
		}
		within = interval{max(within.lo, x.lo), min(within.hi, x.hi)}
	}
	for i, x := range passing {
		passing[i] = interval{max(within.lo, x.lo), min(within.hi, x.hi)}
	}
	return slices.DeleteFunc(passing, func(x interval) bool { return x.lo >= x.hi })
}

// firstPlace returns where the rows with that code or a greater one begin.
func (s *search) firstPlace(code int) int {
	return sort.Search(s.rows.seg.rows, func(place int) bool {
		var row, have int
		var valid bool
		if s.err == nil {
			row, _, s.err = s.rows.slot(place)
		}
		if s.err == nil {
			have, valid, s.err = s.keys.slot(row)
		}
		if !valid {
			have = s.keys.whole.Dict.Values.Len
		}
		return have >= code
	})
}

// collect copies the rows found to dst.
func (s *search) collect(dst []uint32) error {
	seg := s.rows.seg
	for _, x := range s.found {
		for x.lo < x.hi {
			chunk := seg.chunkOf(x.lo)
			v, err := s.rows.chunk(chunk)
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
