package simd

import (
	"math"
	"math/bits"
)

// Slot is an entry of an open-addressed hash table.
type Slot struct {
	Tag   uint64
	ID    uint32 // plus one, and under 2^31; 0 in an empty slot
	Extra uint32
}

// Absent is the id of a tag that was not found.
const Absent = math.MaxUint32

const mixFirst, mixSecond = 0x9e3779b97f4a7c15, 0xd6e8feb86659fd93

// Home is where the search for a tag starts, in a table of 2^(64 - shift) slots.
func Home(tag, seed uint64, shift uint) uint32 {
	hi, lo := bits.Mul64(tag^seed, mixFirst)
	return uint32((hi ^ lo) * mixSecond >> (shift & 63))
}

// ProbeHomes looks for each of a batch of tags in its home slot alone. It stores
// the id and Extra that it finds, or else Absent and 0 and sets the row's bit in
// absent. It has no branch on what it loads, so the cache misses of many rows overlap.
func ProbeHomes(slots []Slot, seed uint64, shift uint, tags []uint64, ids, extras []uint32, absent []uint64) {
	_ = slots[1<<(64-shift)-1]
	ids, extras = ids[:len(tags)], extras[:len(tags)]
	mask, n := maskBytes(absent, len(tags)), vectorRows(len(tags))
	clear(mask)
	if n > 0 {
		homesAVX2(&ids[0], &tags[0], n, seed, uint64(shift), mixFirst, mixSecond)
		for lo := 0; lo < n; lo += PrefetchRows {
			hi := min(n, lo+PrefetchRows)
			Prefetch(slots, 1, ids[hi:n])
			probeAVX2(firstByte(slots), &tags[lo], &ids[lo], &extras[lo], hi-lo)
		}
		absentAVX2(&mask[0], &ids[0], n)
	}
	for i := n; i < len(tags); i++ {
		s := slots[Home(tags[i], seed, shift)]
		if s.Tag != tags[i] {
			s = Slot{}
		}
		ids[i], extras[i] = s.ID-1, s.Extra
		mask[i>>3] |= byte(ids[i]>>31) << (i & 7)
	}
}
