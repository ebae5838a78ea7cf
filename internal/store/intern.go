package store

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// cachedEntries is the size up to which a dictionary is taken to be in cache.
	cachedEntries = 4096
	// internRows is how many rows go through the passes together: few enough that
	// what one pass has fetched is still near for the next.
	internRows = 256
	// perBucket is the most entries that a bucket holds on average. Under one in a
	// hundred is then outside its home.
	perBucket = 4
	// unknown stands for a number that has not been found.
	unknown = -1
)

var (
	seed      = maphash.MakeSeed()
	shortSeed = simd.Short{Lo: rand.Uint64(), Hi: rand.Uint64()}
)

// interner numbers the distinct values that one worker sees in one column.
type interner struct {
	entries entryList
	simd.Directory

	dict  *vec.Dict // of the last dictionary vector
	known []int32   // for each of dict's codes, the entry's number, or unknown
}

// internScratch is a worker's room for one batch.
type internScratch struct {
	flat, misses vec.Buffer
	rows, codes  []uint32
	tags         []uint32
	shorts       []simd.Short
	numbers      []int32
	spans        []vec.Span
	warm         uint64
}

func (n *interner) size() int64 {
	return sizeOf(n.Buckets) + sizeOf(n.Shorts) + sizeOf(n.known) + sizeOf(n.entries.spans) + sizeOf(n.entries.data)
}

// freeze gives back all but the entries.
func (n *interner) freeze() {
	mem.Free(n.entries.acct, n.Buckets)
	mem.Free(n.entries.acct, n.known)
	mem.Free(n.entries.acct, n.Shorts)
	n.Directory, n.known, n.dict = simd.Directory{}, nil, nil
}

// recall returns the numbers of v's rows, in buf, if v has the last dictionary
// and only codes that have been seen. Otherwise it returns nil.
func (n *interner) recall(buf *vec.Buffer, v *vec.Vector) *vec.Vector {
	if v.Dict == nil || v.Dict != n.dict || v.Const {
		return nil
	}
	out := buf.Reset(v.Type, codePhys(max(1, n.entries.n)), v.Len)
	recode(out.Data, out.Phys, v, n.known)
	if buf.Measure(out).Min == unknown {
		return nil
	}
	out.Valid = v.Valid
	return out
}

// intern writes the number of each valid row of v to out, and any that exists, or zero, for a NULL.
func (n *interner) intern(out []int32, v *vec.Vector, s *internScratch) (err error) {
	phys := vec.PhysOf(n.entries.typ)
	if v.Dict == nil || v.Const {
		return n.internFlat(out, s.flat.Convert(v, phys), s)
	}
	if v.Dict != n.dict {
		if n.known, err = mem.Extend(n.entries.acct, n.known[:0], v.Dict.Values.Len); err != nil {
			return err
		}
		for code := range n.known {
			n.known[code] = unknown
		}
		n.dict = v.Dict
	}
	s.codes, s.rows = vec.Codes(s.codes, v), s.rows[:0]
	simd.LookUp(out, n.known, vec.Cast[int32](s.codes))
	for i, code := range s.codes {
		if !v.Valid.Has(i) {
			out[i] = 0
		} else if out[i] == unknown {
			s.rows = append(s.rows, code)
		}
	}
	if len(s.rows) == 0 {
		return nil
	}
	misses := *s.flat.Convert(s.misses.Gather(v.Dict.Values, s.rows), phys)
	misses.Valid = nil
	s.numbers = vec.Resize(s.numbers, misses.Len)
	if err := n.internFlat(s.numbers, &misses, s); err != nil {
		return err
	}
	next := 0
	for i, code := range s.codes {
		if out[i] == unknown {
			out[i], n.known[code] = s.numbers[next], s.numbers[next]
			next++
		}
	}
	return nil
}

func (n *interner) internFlat(out []int32, v *vec.Vector, s *internScratch) error {
	if err := n.reserve(n.entries.n + v.Len); err != nil {
		return err
	}
	all, text := s.spansOf(v)
	for first := 0; first < len(all); first += internRows {
		spans := all[first:min(len(all), first+internRows)]
		s.tags, s.shorts = vec.Resize(s.tags, len(spans)), vec.Resize(s.shorts, len(spans))
		tags, shorts, out := s.tags, s.shorts, out[first:][:len(spans)]
		anyLong := n.hash(tags, shorts, spans, text)
		if anyLong && n.entries.n > cachedEntries {
			s.warm += n.guessLong(out, tags)
		} else {
			n.Guess(out, tags)
		}
		for i := 0; i < len(spans); i++ {
			if spans[i].Len < simd.ShortSize {
				if i += n.Confirm(out[i:], shorts[i:]); i == len(spans) {
					break
				}
			}
			number, raw := out[i], text[spans[i].Off:][:spans[i].Len]
			if !v.Valid.Has(first+i) || number != unknown && bytes.Equal(raw, n.entries.at(int(number))) {
				out[i] = max(0, number)
				continue
			}
			number, err := n.findOrAdd(tags[i], shorts[i], raw)
			if err != nil {
				return err
			}
			out[i] = number
		}
	}
	return nil
}

// hash fills tags and shorts, and reports whether any value is not short.
func (n *interner) hash(tags []uint32, shorts []simd.Short, spans []vec.Span, text []byte) (anyLong bool) {
	for i := 0; i < len(spans); {
		if span := spans[i]; span.Len < simd.ShortSize {
			i += n.Hash(tags[i:], shorts[i:], vec.Cast[uint64](spans[i:]), text, shortSeed)
		} else {
			// No entry has this Short, so it is never confirmed.
			tags[i], shorts[i] = uint32(maphash.Bytes(seed, text[span.Off:][:span.Len])>>32)|1, simd.Short{Lo: 1}
			i, anyLong = i+1, true
		}
	}
	return anyLong
}

// guessLong is Guess, and brings what will confirm long values into the cache.
// The result keeps those loads from being optimised away.
func (n *interner) guessLong(out []int32, tags []uint32) (warm uint64) {
	for _, tag := range tags {
		warm += uint64(n.Buckets[n.Home(tag)].Tags[0])
	}
	n.Guess(out, tags)
	if spans, text := n.entries.spans, n.entries.data; spans != nil {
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

// find returns the first place, from a tag's home on, that is empty or whose entry matches.
func (n *interner) find(tag uint32, matches func(number int32) bool) (*simd.Bucket, int) {
	for at := n.Home(tag); ; at = (at + 1) & (len(n.Buckets) - 1) {
		b := &n.Buckets[at]
		for k, t := range &b.Tags {
			if t == 0 || t == tag && matches(b.Numbers[k]) {
				return b, k
			}
		}
	}
}

func (n *interner) findOrAdd(tag uint32, x simd.Short, raw []byte) (_ int32, err error) {
	b, k := n.find(tag, func(number int32) bool { return bytes.Equal(raw, n.entries.at(int(number))) })
	if b.Tags[k] != 0 {
		return b.Numbers[k], nil
	}
	if err := n.entries.add(raw); err != nil {
		return 0, err
	}
	if len(raw) < simd.ShortSize {
		if n.Shorts, err = mem.Grow(n.entries.acct, n.Shorts, n.entries.n); err != nil {
			return 0, err
		}
		n.Shorts[n.entries.n-1] = x
	}
	b.Tags[k], b.Numbers[k] = tag, int32(n.entries.n-1)
	return b.Numbers[k], nil
}

// reserve makes room for so many entries.
func (n *interner) reserve(entries int) error {
	if entries <= perBucket*len(n.Buckets) {
		return nil
	}
	buckets, err := mem.Alloc[simd.Bucket](n.entries.acct, 1<<bits.Len(uint(entries/perBucket)))
	if err != nil {
		return err
	}
	old := n.Buckets
	n.Buckets = buckets
	for i := range old {
		for k, tag := range &old[i].Tags {
			if tag == 0 {
				break
			}
			b, place := n.find(tag, func(int32) bool { return false })
			b.Tags[place], b.Numbers[place] = tag, old[i].Numbers[k]
		}
	}
	mem.Free(n.entries.acct, old)
	return nil
}

// estimateDistinct estimates the size of the interners' union, from the values
// whose hashes fall in one small share of the range.
func estimateDistinct(interners []*interner) int {
	const shareBits = 8
	sample := map[uint32]struct{}{}
	for _, n := range interners {
		for _, b := range n.Buckets[:len(n.Buckets)>>(shareBits-1)] {
			for _, tag := range b.Tags {
				if tag != 0 && tag>>(32-shareBits) == 0 {
					sample[tag] = struct{}{}
				}
			}
		}
	}
	return len(sample) << shareBits
}
