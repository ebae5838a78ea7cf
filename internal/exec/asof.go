package exec

import (
	"cmp"
	"sort"

	"github.com/sumac/sumac/internal/plan"
	"github.com/sumac/sumac/internal/vec"
)

// An asOfIndex picks, among the right rows with equal keys, the one whose time
// is nearest to a left row's. Any ordered type serves as time.
type asOfIndex struct {
	*plan.AsOf
	miss  uint32
	times *vec.Vector
	// rows[start[name]:start[name+1]] are the rows with that name and a time, from
	// the farthest to the nearest, ties in their own order. The last that
	// qualifies is the match.
	start, rows []uint32
	// words holds the time of each entry of rows, if times fit 64 bits,
	// complemented in a forward join so that they always ascend.
	words []int64
}

func newAsOfIndex(t *joinTable, spec *plan.AsOf) (*asOfIndex, error) {
	x := &asOfIndex{AsOf: spec, miss: t.miss, times: t.rows(spec.Right)}
	var err1, err2 error
	x.start, err1 = held[uint32](t, int(t.miss)+2)
	x.rows, err2 = held[uint32](t, int(t.miss))
	if err := cmp.Or(err1, err2); err != nil {
		return nil, err
	}
	x.rows = x.rows[:0]
	steps := 0
	cancelled := func() bool {
		steps++
		return steps%vec.BatchRows == 0 && t.env.Ctx.Err() != nil
	}
	for name := range t.miss {
		if cancelled() {
			return nil, t.env.Ctx.Err()
		}
		x.start[name] = uint32(len(x.rows))
		if t.first[name] != name {
			continue
		}
		for row := name; row != t.miss; row = t.after(row) {
			if cancelled() {
				return nil, t.env.Ctx.Err()
			}
			if !x.times.IsNull(int(row)) {
				x.rows = append(x.rows, row)
			}
		}
		err := sortRowNumbers(t.env, x.rows[x.start[name]:], func(a, b uint32) int {
			return cmp.Or(x.compare(a, x.times, int(b)), cmp.Compare(a, b))
		})
		if err != nil {
			return nil, err
		}
	}
	x.start[t.miss], x.start[t.miss+1] = uint32(len(x.rows)), uint32(len(x.rows))
	if vec.PhysOf(x.times.Type) > vec.I64 && !x.times.Type.IsFloat() {
		return x, nil
	}
	if x.words, err1 = held[int64](t, len(x.rows)); err1 != nil {
		return nil, err1
	}
	return x, t.env.Batches(len(x.words), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			x.words[i] = x.word(x.times, int(x.rows[i]))
		}
	})
}

// compare is negative if a right row lies on the matching side of row i of v.
func (x *asOfIndex) compare(row uint32, v *vec.Vector, i int) int {
	if x.Forward {
		return compareKeys(v, i, x.times, int(row))
	}
	return compareKeys(x.times, int(row), v, i)
}

func (x *asOfIndex) word(v *vec.Vector, i int) int64 {
	w := wideKey(v, i).Int64()
	if x.Forward {
		return ^w
	}
	return w
}

// find replaces each name by the matching row for the time in v, or by miss.
func (x *asOfIndex) find(v *vec.Vector, sel vec.Mask, names []uint32) {
	for i, name := range names {
		lo, hi := int(x.start[name]), int(x.start[name+1])
		names[i] = x.miss
		if lo == hi || !sel.Has(i) || v.IsNull(i) {
			continue
		}
		if n := x.qualifying(lo, hi, v, i); n > 0 {
			names[i] = x.rows[lo+n-1]
		}
	}
}

// qualifying counts the entries from lo to hi that could match row i of v.
func (x *asOfIndex) qualifying(lo, hi int, v *vec.Vector, i int) int {
	if x.words == nil {
		return sort.Search(hi-lo, func(k int) bool {
			c := x.compare(x.rows[lo+k], v, i)
			return c > 0 || c == 0 && x.Strict
		})
	}
	words, w := x.words[lo:hi], x.word(v, i)
	if x.Strict {
		return sort.Search(len(words), func(k int) bool { return words[k] >= w })
	}
	return sort.Search(len(words), func(k int) bool { return words[k] > w })
}
