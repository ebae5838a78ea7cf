package simd

import "math"

// Slot is an entry of an open-addressed hash table.
type Slot struct {
	Tag   uint64
	ID    uint32 // plus one, and under 2^31; 0 in an empty slot
	Extra uint32 // 0 in an empty slot
}

const (
	// Absent is the id of a tag that was not found.
	Absent = math.MaxUint32
	// HomeSlots is the number of slots that ProbeHomes looks at.
	HomeSlots = 2
	// MaxSlotBits bounds the size of a table, so that an offset in words fits 32 bits.
	MaxSlotBits = 31

	golden = 0x9e3779b1
)

// Home is where the search for a tag starts, in a table of 2^bits slots. The
// product of a seeded tag's halves is a universal hash, and the rest spreads its bits.
func Home(tag, seed uint64, bits uint) uint32 {
	tag ^= seed
	product := tag >> 32 * uint64(uint32(tag))
	return uint32(uint64(uint32(product^product>>32)*golden)>>((33-bits)&63)) * HomeSlots
}

// ProbeHomes looks for each of a batch of tags in its first HomeSlots alone. It stores
// the id and Extra of the first match, or else Absent and 0 and sets the row's bit in
// absent. It has no branch on what it loads, so the cache misses of many rows overlap.
func ProbeHomes(slots []Slot, seed uint64, bits uint, tags []uint64, ids, extras []uint32, absent []uint64) {
	_ = slots[1<<bits-1]
	ids, extras = ids[:len(tags)], extras[:len(tags)]
	mask, n := maskBytes(absent, len(tags)), vectorRows(len(tags))
	clear(mask)
	if n > 0 {
		homesAVX2(&ids[0], &tags[0], n, &[3]uint64{seed, golden, uint64(33 - bits)})
		if 2*len(slots) > FarRows {
			probeFarAVX2(firstByte(slots), &tags[0], &ids[0], &extras[0], &mask[0], n)
		} else {
			probeAVX2(firstByte(slots), &tags[0], &ids[0], &extras[0], &mask[0], n)
		}
	}
	for i := n; i < len(tags); i++ {
		var found Slot
		for _, s := range slots[Home(tags[i], seed, bits):][:HomeSlots] {
			if s.Tag == tags[i] && found.ID == 0 {
				found = s
			}
		}
		ids[i], extras[i] = found.ID-1, found.Extra
		mask[i>>3] |= byte(ids[i]>>31) << (i & 7)
	}
}
