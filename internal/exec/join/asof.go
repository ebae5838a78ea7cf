package join

import (
	"bytes"
	"math"
	"slices"
	"sort"

	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// An asOfIndex picks, among the build rows with equal keys, the one whose time is nearest
// to a probe row's. Any ordered type serves as time.
//
// The rows of each slot are sorted by time, with ties in their own order.
type asOfIndex struct {
	*logical.AsOf
	table *table
	times *vec.Vector
	words []int64 // of the times, in that order
	exact bool    // equal words are equal times
}

func newAsOfIndex(t *table, spec *logical.AsOf) (x *asOfIndex, err error) {
	x = &asOfIndex{AsOf: spec, table: t, times: t.columns[spec.Right]}
	x.exact = vec.PhysOf(x.times.Type) <= vec.I64 || x.times.Type.IsFloat()
	if x.times.Valid != nil { // a row with no time is in no slot
		strikeOut(t.slot, x.times.Valid, t.slots)
		t.unique = true
	}
	if err = t.listed(); err == nil {
		x.words, err = t.sortSlots(x.times)
	}
	for slot := uint32(0); slot < t.slots && !x.exact && err == nil; slot++ {
		slices.SortStableFunc(t.order[t.start[slot]:t.start[slot+1]], func(a, b uint32) int { return x.compare(a, x.times, int(b)) })
		err = t.env.Ctx.Err()
	}
	return x, err
}

// compare orders a build row's time against row i of v.
func (x *asOfIndex) compare(row uint32, v *vec.Vector, i int) int {
	switch {
	case v.Type.IsBytes():
		return bytes.Compare(x.times.Bytes(int(row)), v.Bytes(i))
	case v.Type.Kind == types.Interval:
		return x.times.Period(int(row)).Length().Cmp(v.Period(i).Length())
	}
	return x.times.Int128(int(row)).Cmp(v.Int128(i))
}

// find replaces each slot by the matching row for the time in v, or by no row.
func (x *asOfIndex) find(v *vec.Vector, sel vec.Mask, slots []uint32) {
	t := x.table
	for i, slot := range slots {
		lo, hi := t.start[slot], t.start[slot+1]
		if slots[i] = t.rows; lo == hi || !sel.Has(i) || v.IsNull(i) {
			continue
		}
		at := lo + x.upTo(lo, hi, v, i, x.Strict == x.Forward)
		if x.Forward && at < hi { // of the nearest, the last
			at += x.upTo(at, hi, x.times, int(t.order[at]), true)
		} else if x.Forward || at == lo {
			continue
		}
		slots[i] = t.order[at-1]
	}
}

// upTo counts the rows from lo to hi whose time is before that in row i of v, or equal if orEqual is set.
func (x *asOfIndex) upTo(lo, hi uint32, v *vec.Vector, i int, orEqual bool) uint32 {
	if !x.exact {
		return uint32(sort.Search(int(hi-lo), func(k int) bool {
			order := x.compare(x.table.order[lo+uint32(k)], v, i)
			return order > 0 || order == 0 && !orEqual
		}))
	}
	switch word := orderWord(v, i); {
	case orEqual:
		return countUpTo(x.words[lo:hi], word)
	case word > math.MinInt64:
		return countUpTo(x.words[lo:hi], word-1)
	}
	return 0
}
