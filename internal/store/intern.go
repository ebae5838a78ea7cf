package store

import (
	"bytes"
	"hash/maphash"
	"math/bits"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

var seed = maphash.MakeSeed()

// interner numbers the distinct values that one worker sees in one column.
type interner struct {
	entries entryList
	// A slot is the top half of a hash above an entry's number plus one. Its
	// place is the hash's top bits, so growing needs no hashing.
	slots []uint64

	dict  *vec.Dict // of the last dictionary vector
	known []int32   // for each of dict's codes, the entry's number plus one, or zero
}

// internScratch is a worker's room for one batch.
type internScratch struct {
	flat, misses vec.Buffer
	rows, codes  []uint32
	tags         [vec.BatchRows]uint32
	numbers      [vec.BatchRows]int32
	warm         uint64
}

func (n *interner) size() int64 {
	return sizeOf(n.slots) + sizeOf(n.known) + sizeOf(n.entries.spans) + sizeOf(n.entries.data)
}

// freeze gives back all but the entries.
func (n *interner) freeze() {
	mem.Free(n.entries.acct, n.slots)
	mem.Free(n.entries.acct, n.known)
	n.slots, n.known, n.dict = nil, nil, nil
}

// intern writes the number of each valid row of v to out, and zero for a NULL.
func (n *interner) intern(out []int32, v *vec.Vector, s *internScratch) (err error) {
	phys := n.entries.typ.Phys()
	if v.Dict == nil || v.Const {
		return n.internFlat(out, s.flat.Convert(v, phys), s)
	}
	if v.Dict != n.dict {
		if n.known, err = mem.Grow(n.entries.acct, n.known[:0], v.Dict.Values.Len); err != nil {
			return err
		}
		n.dict = v.Dict
	}
	s.codes, s.rows = vec.Codes(s.codes, v), s.rows[:0]
	for i, code := range s.codes {
		if out[i] = n.known[code] - 1; !v.Valid.Has(i) {
			out[i] = 0
		} else if out[i] < 0 {
			s.rows = append(s.rows, code)
		}
	}
	if len(s.rows) == 0 {
		return nil
	}
	misses := *s.flat.Convert(s.misses.Gather(v.Dict.Values, s.rows), phys)
	misses.Valid = nil
	if err := n.internFlat(s.numbers[:misses.Len], &misses, s); err != nil {
		return err
	}
	next := 0
	for i, code := range s.codes {
		if out[i] < 0 {
			out[i], n.known[code] = s.numbers[next], s.numbers[next]+1
			next++
		}
	}
	return nil
}

func (n *interner) internFlat(out []int32, v *vec.Vector, s *internScratch) error {
	if err := n.reserve(n.entries.n + v.Len); err != nil {
		return err
	}
	slots, tags := n.slots, s.tags[:v.Len]
	shift, mask := 33-bits.Len(uint(len(slots))), uint32(len(slots)-1)
	for i := range tags {
		tags[i] = uint32(maphash.Bytes(seed, rawBytes(v, i)) >> 32)
	}
	// Loads that do not depend on each other overlap their cache misses.
	for _, tag := range tags {
		s.warm += slots[tag>>shift]
	}
	for i, tag := range tags {
		if !v.Valid.Has(i) {
			out[i] = 0
			continue
		}
		raw := rawBytes(v, i)
		for at := tag >> shift; ; at = (at + 1) & mask {
			if slots[at] == 0 {
				if err := n.entries.add(raw); err != nil {
					return err
				}
				slots[at] = uint64(tag)<<32 | uint64(n.entries.n)
			} else if uint32(slots[at]>>32) != tag || !bytes.Equal(raw, n.entries.at(int(uint32(slots[at]))-1)) {
				continue
			}
			out[i] = int32(slots[at]) - 1
			break
		}
	}
	return nil
}

// reserve keeps the table at most half full with so many entries.
func (n *interner) reserve(entries int) error {
	if 2*entries <= len(n.slots) {
		return nil
	}
	width := bits.Len(uint(2 * entries))
	slots, err := mem.Alloc[uint64](n.entries.acct, 1<<width)
	if err != nil {
		return err
	}
	for _, slot := range n.slots {
		if slot == 0 {
			continue
		}
		at := int(slot >> (64 - width))
		for slots[at] != 0 {
			at = (at + 1) & (len(slots) - 1)
		}
		slots[at] = slot
	}
	mem.Free(n.entries.acct, n.slots)
	n.slots = slots
	return nil
}

// estimateDistinct estimates the size of the interners' union, from the values
// whose hashes fall in one small share of the range.
func estimateDistinct(interners []*interner) int {
	const shareBits = 8
	sample := map[uint32]struct{}{}
	for _, n := range interners {
		for _, slot := range n.slots[:len(n.slots)>>(shareBits-1)] {
			if slot != 0 && slot>>(64-shareBits) == 0 {
				sample[uint32(slot>>32)] = struct{}{}
			}
		}
	}
	return len(sample) << shareBits
}
