package join

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// A rangeIndex narrows the rows of a slot to those that may pass one or two inequalities.
// The residual then decides, so values are compared only by a word that never falls as they rise.
//
// Each slot's rows are sorted by the first inequality's column, which leaves a run of them.
// If the second has another column, as in x BETWEEN lo AND hi, a tree of greatest values
// finds the rows of that run that pass it, in time that follows their number.
type rangeIndex struct {
	tests  []physical.Inequality
	sorted []int64 // the first column, in the table's order
	// tree has the second column at leaves and up, complemented if it must be low; tree[i] is
	// the greater of tree[2i] and tree[2i+1]. It is nil if there is no second column.
	tree   []int64
	leaves uint32
}

// fewPerSlot is the most rows that slots may have on average and not be worth an index.
const fewPerSlot = 8

func newRangeIndex(t *table, tests []physical.Inequality) (x *rangeIndex, err error) {
	if t.unique {
		return nil, nil
	}
	slots := uint32(0)
	for s := range t.slots {
		slots += min(1, t.start[s+1]-t.start[s])
	}
	rows := t.start[t.slots]
	if rows <= fewPerSlot*slots && t.env.Tuning.Strategy == "" {
		return nil, nil
	}
	x = &rangeIndex{tests: tests}
	if x.sorted, err = t.sortSlots(t.columns[tests[0].Build]); err != nil || len(tests) == 1 || tests[1].Build == tests[0].Build {
		return x, err
	}
	x.leaves = 1 << bits.Len32(rows)
	if x.tree, err = hold[int64](t, 2*int(x.leaves)); err != nil {
		return x, err
	}
	second := t.columns[tests[1].Build]
	err = t.batches(int(x.leaves), func(_ *scratch, lo, hi int) {
		for i := lo; i < hi; i++ {
			word := int64(math.MinInt64)
			if i < int(rows) && !second.IsNull(int(t.order[i])) {
				word = directed(orderWord(second, int(t.order[i])), tests[1].Below)
			}
			x.tree[int(x.leaves)+i] = word
		}
	})
	for i := x.leaves - 1; i > 0; i-- {
		x.tree[i] = max(x.tree[2*i], x.tree[2*i+1])
	}
	return x, err
}

func directed(word int64, reverse bool) int64 {
	if reverse {
		return ^word
	}
	return word
}

// sortSlots sorts the rows of each slot by a column's words, and returns those in the new order.
// Rows that tie keep their order.
func (t *table) sortSlots(v *vec.Vector) ([]int64, error) {
	words, err := hold[int64](t, int(t.start[t.slots]))
	if err != nil {
		return nil, err
	}
	sorters := make([]key.Sorter, t.workers)
	return words, t.env.Pool.For(int(t.slots+vec.BatchRows-1)/vec.BatchRows, t.workersFor(len(words)), func(w, task int) error {
		s := &t.scratch[w]
		for slot := task * vec.BatchRows; slot < min(int(t.slots), (task+1)*vec.BatchRows); slot++ {
			rows, own := t.order[t.start[slot]:t.start[slot+1]], words[t.start[slot]:t.start[slot+1]]
			for i, row := range rows {
				own[i] = orderWord(v, int(row)) ^ math.MinInt64 // unsigned, for now
			}
			if keys := (key.Keys{Words: vec.Cast[uint64](own)}); len(rows) > 1 && !keys.Ascending(nil) {
				room := int64(len(rows)) * (key.SortBytes + 4)
				if err := cmp.Or(t.env.Ctx.Err(), t.env.Mem.Reserve(room)); err != nil {
					return err
				}
				sorted, order := sorters[w].Sort(keys, nil)
				copy(keys.Words, sorted.Words)
				s.rows = append(s.rows[:0], rows...)
				for i, from := range order {
					rows[i] = s.rows[from]
				}
				t.env.Mem.Release(room)
			}
			for i := range own {
				own[i] ^= math.MinInt64
			}
		}
		return nil
	})
}

// orderWord maps row i of v to a word that is no less for a greater value.
func orderWord(v *vec.Vector, i int) int64 {
	var x wide.Int128
	switch {
	case v.Type.IsBytes():
		var head [8]byte
		copy(head[:], v.Bytes(i))
		return int64(binary.BigEndian.Uint64(head[:]) ^ 1<<63)
	case v.Type.IsFloat():
		return simd.RankFloat(v.Float64(i) + 0) // -0 is 0
	case v.Type.Kind == types.UUID:
		return v.Int128(i).Hi
	case v.Type.Kind == types.Interval:
		x = v.Period(i).Length()
	default:
		x = v.Int128(i)
	}
	if x.IsInt64() {
		return x.Int64()
	}
	return math.MaxInt64 ^ x.Hi>>63
}

// narrow cuts each row's candidates down to a run, and stores what seek needs for it.
func (x *rangeIndex) narrow(b *vec.Batch, at, end []uint32, words []int64) {
	for k, test := range x.tests {
		v := b.Cols[test.Probe]
		for i := range b.Len {
			if at[i] == end[i] || !b.Sel.Has(i) || v.IsNull(i) {
				end[i] = at[i]
				continue
			}
			word, run := orderWord(v, i), x.sorted[at[i]:end[i]]
			switch {
			case k == 1 && x.tree != nil:
				words[i] = directed(word, test.Below)
			case test.Below:
				end[i] = at[i] + countUpTo(run, word)
			case word > math.MinInt64:
				at[i] += countUpTo(run, word-1)
			}
		}
	}
}

// countUpTo returns how many of some ascending words are at most the given one.
func countUpTo(words []int64, word int64) uint32 {
	lo, n := 0, len(words)
	for n > 1 {
		half := n / 2
		if words[lo+half-1] <= word {
			lo += half
		}
		n -= half
	}
	if n == 1 && words[lo] <= word {
		lo++
	}
	return uint32(lo)
}

// seek returns the first place from at up to end whose row may pass the second inequality, or end.
func (x *rangeIndex) seek(at, end uint32, word int64) uint32 {
	if x.tree == nil || at == end {
		return at
	}
	// Go right over ever larger subtrees until one has such a row, then down to its first.
	i, size := x.leaves+at, uint32(1)
	for x.tree[i] < word {
		if at += size; at >= end {
			return end
		}
		for i++; i%2 == 0; i /= 2 {
			size *= 2
		}
	}
	for i < x.leaves {
		if i *= 2; x.tree[i] < word {
			i++
		}
	}
	return min(i-x.leaves, end)
}
