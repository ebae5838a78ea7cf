package hashtable

import (
	"math/bits"
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// parallelKeys is the fewest keys that are worth loading on several workers.
	parallelKeys = 1 << 15
	// mostParts bounds those workers, since each looks at every key to find its own.
	mostParts = 8
)

// Load returns a table of keys that stay where they are, on up to so many workers. A key's
// id is the number of one of the rows that have it, and Load stores each row's in ids.
// Rows outside valid get Absent. The table takes no more keys, and any number of workers
// may Find in it.
//
// Each worker takes the keys whose search starts in its part of the slots. The few whose
// search would run past the end of that part are left for last.
func Load(env *flow.Env, workers int, keys key.Keys, valid vec.Mask, ids []uint32) (t *Table, err error) {
	n := keys.Len()
	t = New(env)
	t.Keys.Keys, t.borrowed, t.Closed = keys, true, true
	size := 1 << bits.Len(uint(max(min(4*n, roomySlots-1), n+n/2, 8)))
	if t.slots, err = mem.Extend(t.acct, t.slots, size); err != nil {
		return t, err
	}
	t.setBits(size)
	parts := 1
	if n >= parallelKeys && !t.collide {
		parts = 1 << (bits.Len(uint(min(workers, mostParts))) - 1)
	}
	batches, tags := (n+vec.BatchRows-1)/vec.BatchRows, keys.Words
	if tags == nil {
		if tags, err = mem.Extend(t.acct, tags, n); err != nil {
			return t, err
		}
		defer mem.Free(t.acct, tags)
		err = env.Pool.For(batches, parts, func(_, b int) error {
			lo := b * vec.BatchRows
			t.tag(tags[lo:], keys.Slice(lo, min(n, lo+vec.BatchRows)))
			return nil
		})
	}
	late := make([][]uint32, parts)
	if err == nil {
		err = env.Pool.For(parts, parts, func(_, p int) error {
			first, end := uint32(p*(size/parts)), uint32((p+1)*(size/parts))
			clear(t.slots[first:end])
			var rows, homes [vec.BatchRows + 1]uint32
			for b := range batches {
				// Workers start apart, so that they do not write neighbouring ids at once.
				lo := (b + p*batches/parts) % batches * vec.BatchRows
				count := 0
				for i, tag := range tags[lo:min(n, lo+vec.BatchRows)] {
					home := simd.Home(tag, seed, t.bits)
					rows[count], homes[count] = uint32(lo+i), home
					count += int((uint64(home-first) - uint64(end-first)) >> 63)
				}
				for k, row := range rows[:count] {
					if k%simd.PrefetchRows == 0 {
						simd.Prefetch(t.slots, 1, homes[min(count, k+simd.PrefetchRows):count])
					}
					if ids[row] = Absent; valid.Has(int(row)) && !t.place(ids, row, tags[row], homes[k], end) {
						late[p] = append(late[p], row)
					}
				}
				if err := env.Ctx.Err(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for _, row := range slices.Concat(late...) {
		if err == nil && !t.place(ids, row, tags[row], simd.Home(tags[row], seed, t.bits), uint32(size)) {
			t.place(ids, row, tags[row], 0, uint32(size))
		}
	}
	return t, err
}

// place looks for a row's key in the slots from at up to end, and puts it in the first empty one.
func (t *Table) place(ids []uint32, row uint32, tag uint64, at, end uint32) bool {
	keys := &t.Keys.Keys
	for ; at < end; at++ {
		s := &t.slots[at]
		if s.ID == 0 {
			if s.Tag, s.ID = tag, row+1; keys.Words == nil {
				s.Extra = keys.Spans[row].Off
			}
		} else if s.Tag != tag || keys.Words == nil && tag&hashedTag != 0 && string(keys.Bytes(int(row))) != string(keys.Bytes(int(s.ID-1))) {
			continue
		}
		ids[row] = s.ID - 1
		return true
	}
	return false
}
