package store

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// cachedEntries is the size up to which a dictionary is taken to be in cache.
const cachedEntries = 4096

// short is a value of under shortSize bytes, padded with zeros, with its length
// plus one in the last byte. It hashes and compares without a call or a further
// load. The zero short stands for any longer value.
type short struct{ lo, hi uint64 }

const shortSize = 16

var (
	seed      = maphash.MakeSeed()
	shortSeed = short{rand.Uint64(), rand.Uint64()}

	shortMasks = func() (masks [shortSize]short) {
		for n := range masks {
			masks[n] = short{1<<(8*n) - 1, 1<<(8*max(0, n-8)) - 1}
		}
		return masks
	}()
)

// interner numbers the distinct values that one worker sees in one column.
type interner struct {
	entries entryList
	// A slot is the top half of a hash above an entry's number plus one. Its
	// place is the hash's top bits, so growing needs no hashing.
	slots  []uint64
	shorts []short // by entry, up to the last short one

	dict  *vec.Dict // of the last dictionary vector
	known []int32   // for each of dict's codes, the entry's number plus one, or zero
}

// internScratch is a worker's room for one batch.
type internScratch struct {
	flat, misses vec.Buffer
	rows, codes  []uint32
	tags         [vec.BatchRows]uint32
	shorts       [vec.BatchRows]short
	numbers      [vec.BatchRows]int32
	spans        []vec.Span
	warm         uint64
}

func (n *interner) size() int64 {
	return sizeOf(n.slots) + sizeOf(n.shorts) + sizeOf(n.known) + sizeOf(n.entries.spans) + sizeOf(n.entries.data)
}

// freeze gives back all but the entries.
func (n *interner) freeze() {
	mem.Free(n.entries.acct, n.slots)
	mem.Free(n.entries.acct, n.known)
	mem.Free(n.entries.acct, n.shorts)
	n.slots, n.shorts, n.known, n.dict = nil, nil, nil, nil
}

// intern writes the number of each valid row of v to out, and any that exists, or zero, for a NULL.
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
	spans, text := s.spansOf(v)
	tags, shorts, out := s.tags[:len(spans)], s.shorts[:len(spans)], out[:len(spans)]
	anyLong := hashAll(tags, shorts, spans, text)
	s.warm += n.guess(out, tags, anyLong)
	for i, number := range out {
		if uint(number) < uint(len(n.shorts)) && n.shorts[number] == shorts[i] && shorts[i].hi != 0 {
			continue
		}
		raw := text[spans[i].Off:][:spans[i].Len]
		if !v.Valid.Has(i) || number >= 0 && bytes.Equal(raw, n.entries.at(int(number))) {
			out[i] = max(0, number)
			continue
		}
		number, err := n.findOrAdd(tags[i], shorts[i], raw)
		if err != nil {
			return err
		}
		out[i] = number
	}
	return nil
}

// hashAll fills tags and shorts, and reports whether any value is not short.
func hashAll(tags []uint32, shorts []short, spans []vec.Span, text []byte) (anyLong bool) {
	var padded [shortSize]byte
	for i, span := range spans {
		rest := text[span.Off:]
		if span.Len >= shortSize {
			tags[i], shorts[i], anyLong = uint32(maphash.Bytes(seed, rest[:span.Len])>>32), short{}, true
			continue
		}
		if len(rest) < shortSize {
			copy(padded[:], rest)
			rest = padded[:]
		}
		mask := &shortMasks[span.Len]
		x := short{le.Uint64(rest) & mask.lo, le.Uint64(rest[8:])&mask.hi | uint64(span.Len+1)<<56}
		hi, lo := bits.Mul64(x.lo^shortSeed.lo, x.hi^shortSeed.hi)
		tags[i], shorts[i] = uint32((hi^lo)*0x9e3779b97f4a7c15>>32), x
	}
	return anyLong
}

// guess writes to out the first entry with each tag, or -1, and brings what will
// confirm it into the cache. The result keeps those loads from being optimised away.
func (n *interner) guess(out []int32, tags []uint32, anyLong bool) (warm uint64) {
	slots, shift, large := n.slots, n.shift(), n.entries.n > cachedEntries
	if large {
		for _, tag := range tags {
			warm += slots[tag>>shift]
		}
	}
	for i, tag := range tags {
		out[i] = int32(slots[n.probe(tag, tag>>shift)]) - 1
	}
	if shorts := n.shorts; large && shorts != nil {
		for _, number := range out {
			warm += shorts[min(uint(number), uint(len(shorts)-1))].hi
		}
	}
	if spans, text := n.entries.spans, n.entries.data; large && anyLong && spans != nil {
		for _, number := range out {
			warm += uint64(spans[max(0, number)].Off)
		}
		for _, number := range out {
			warm += uint64(text[min(int(spans[max(0, number)].Off), len(text)-1)])
		}
	}
	return warm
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

func (n *interner) findOrAdd(tag uint32, x short, raw []byte) (_ int32, err error) {
	at := n.probe(tag, tag>>n.shift())
	for ; n.slots[at] != 0; at = n.probe(tag, at+1) {
		if number := int32(n.slots[at]) - 1; bytes.Equal(raw, n.entries.at(int(number))) {
			return number, nil
		}
	}
	if err := n.entries.add(raw); err != nil {
		return 0, err
	}
	if x.hi != 0 {
		if n.shorts, err = mem.Grow(n.entries.acct, n.shorts, n.entries.n); err != nil {
			return 0, err
		}
		n.shorts[n.entries.n-1] = x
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
