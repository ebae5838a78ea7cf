package store

import (
	"bytes"
	"hash/maphash"
	"math/bits"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// cachedEntries is the size up to which a dictionary is taken to be in cache.
const cachedEntries = 4096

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
	spans        []vec.Span
	warm         uint64 // keeps loads that only fill the cache from being optimised away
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

// internFlat works in short passes, each of whose loads are independent, so that
// their cache misses overlap.
func (n *interner) internFlat(out []int32, v *vec.Vector, s *internScratch) error {
	if err := n.reserve(n.entries.n + v.Len); err != nil {
		return err
	}
	slots, shift := n.slots, n.shift()
	spans, text := s.spansOf(v)
	tags, warm := s.tags[:len(spans)], uint64(0)
	out = out[:len(spans)]
	for i, span := range spans {
		tags[i] = uint32(maphash.Bytes(seed, text[span.Off:][:span.Len]) >> 32)
	}
	for _, tag := range tags {
		warm += slots[tag>>shift]
	}
	for i, tag := range tags {
		out[i] = int32(slots[n.probe(tag, tag>>shift)]) - 1
	}
	if n.entries.n > cachedEntries && n.entries.spans != nil {
		known, data := n.entries.spans, n.entries.data
		for _, number := range out {
			warm += uint64(known[max(0, number)].Off)
		}
		for _, number := range out {
			warm += uint64(data[min(int(known[max(0, number)].Off), len(data)-1)])
		}
	}
	s.warm = warm
	for i, span := range spans {
		raw := text[span.Off:][:span.Len]
		if !v.Valid.Has(i) {
			out[i] = 0
		} else if out[i] < 0 || !bytes.Equal(raw, n.entries.at(int(out[i]))) {
			number, err := n.findOrAdd(tags[i], raw)
			if err != nil {
				return err
			}
			out[i] = number
		}
	}
	return nil
}

// spansOf returns the text of a flat vector, or its slots as if they were text.
func (s *internScratch) spansOf(v *vec.Vector) ([]vec.Span, []byte) {
	if v.Phys == vec.Spans {
		return vec.Data[vec.Span](v), v.Heap
	}
	size := uint32(v.Phys.Size())
	s.spans = s.spans[:0]
	for i := range uint32(v.Len) {
		s.spans = append(s.spans, vec.Span{Off: i * size, Len: size})
	}
	return s.spans, v.Data
}

// shift turns a tag into its place.
func (n *interner) shift() uint { return uint(33-bits.Len(uint(len(n.slots)))) & 31 }

// probe returns the first place, from at on, that is empty or has the tag.
func (n *interner) probe(tag, at uint32) uint32 {
	for mask := uint32(len(n.slots) - 1); ; at++ {
		if slot := n.slots[at&mask]; uint32(slot>>32) == tag || slot == 0 {
			return at & mask
		}
	}
}

func (n *interner) findOrAdd(tag uint32, raw []byte) (int32, error) {
	at := n.probe(tag, tag>>n.shift())
	for ; n.slots[at] != 0; at = n.probe(tag, at+1) {
		if number := int32(n.slots[at]) - 1; bytes.Equal(raw, n.entries.at(int(number))) {
			return number, nil
		}
	}
	if err := n.entries.add(raw); err != nil {
		return 0, err
	}
	n.slots[at] = uint64(tag)<<32 | uint64(n.entries.n)
	return int32(n.entries.n - 1), nil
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
