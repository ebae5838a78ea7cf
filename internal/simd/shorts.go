package simd

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// The kernels here find the numbers of values in a Directory, in passes over at
// most a batch. Each starts loading what the next reads, and none waits on a
// branch, so the cache misses of many rows overlap.

// Short is a value of under ShortSize bytes, padded with zeros, with its length
// plus one in the last byte. It hashes and compares without a further load.
type Short struct{ Lo, Hi uint64 }

// ShortSize is the least length that is not short.
const ShortSize = 16

const shortMix = 0x9e3779b97f4a7c15

// Bucket is a cache line of a hash table. It fills from the front.
type Bucket struct {
	Tags    [8]uint32 // hashes with the lowest bit set; zero in an empty place
	Numbers [8]int32
}

// Directory is a hash table of numbered values.
type Directory struct {
	Buckets []Bucket // a power of two of them
	Shorts  []Short  // by number, up to the last short value; zero for a long one
}

// shift turns a tag into its bucket. As that keeps the top bits, growing needs no hashing.
func (d *Directory) shift() uint64 { return uint64(33 - bits.Len(uint(len(d.Buckets)))) }

// Home is the bucket where the search for a tag starts.
func (d *Directory) Home(tag uint32) int { return int(uint64(tag) >> d.shift()) }

// shortMasks has, for each length, the bits that a Short keeps and those that it sets.
var shortMasks = func() (masks [ShortSize][4]uint64) {
	for n := range masks {
		masks[n] = [4]uint64{1<<(8*n) - 1, 1<<(8*max(0, n-8)) - 1, 0, uint64(n+1) << 56}
	}
	return masks
}()

// Hash fills tags and shorts up to the first long value, and returns its row. A
// span is an offset in text below a length, 32 bits each.
func (d *Directory) Hash(tags []uint32, shorts []Short, spans []uint64, text []byte, seed Short) int {
	tags, shorts = tags[:len(spans)], shorts[:len(spans)]
	i := 0
	if hasAVX2 && len(spans) > 0 {
		i = hashShortsAVX2(&tags[0], firstByte(shorts), &spans[0], len(spans), unsafe.SliceData(text), len(text)-ShortSize,
			&shortMasks, &[3]uint64{seed.Lo, seed.Hi, shortMix}, firstByte(d.Buckets), d.shift())
	}
	var padded [ShortSize]byte
	for ; i < len(spans) && spans[i]>>32 < ShortSize; i++ {
		rest, mask := text[uint32(spans[i]):], &shortMasks[spans[i]>>32]
		if len(rest) < ShortSize {
			copy(padded[:], rest)
			rest = padded[:]
		}
		x := Short{binary.LittleEndian.Uint64(rest) & mask[0], binary.LittleEndian.Uint64(rest[8:])&mask[1] | mask[3]}
		hi, lo := bits.Mul64(x.Lo^seed.Lo, x.Hi^seed.Hi)
		tags[i], shorts[i] = uint32((hi^lo)*shortMix>>32)|1, x
	}
	return i
}

// Guess stores the first number that has each tag in its home bucket, or -1.
func (d *Directory) Guess(numbers []int32, tags []uint32) {
	numbers = numbers[:len(tags)]
	n := vectorRows(len(tags))
	if n > 0 {
		known := firstByte(d.Buckets) // only to be prefetched
		if len(d.Shorts) > 0 {
			known = firstByte(d.Shorts)
		}
		guessNumbersAVX2(&numbers[0], &tags[0], n, firstByte(d.Buckets), d.shift(), known)
	}
	for i := n; i < len(tags); i++ {
		b, number := &d.Buckets[d.Home(tags[i])], int32(-1)
		for k := len(b.Tags) - 1; k >= 0; k-- {
			if x := b.Numbers[k]; b.Tags[k] == tags[i] {
				number = x
			}
		}
		numbers[i] = number
	}
}

// Confirm returns the first row whose number is not that of its short.
func (d *Directory) Confirm(numbers []int32, shorts []Short) int {
	shorts = shorts[:len(numbers)]
	if hasAVX2 && len(numbers) > 0 && len(d.Shorts) > 0 {
		return confirmShortsAVX2(&numbers[0], firstByte(shorts), len(numbers), firstByte(d.Shorts), len(d.Shorts))
	}
	for i, number := range numbers {
		if uint(number) >= uint(len(d.Shorts)) || d.Shorts[number] != shorts[i] {
			return i
		}
	}
	return len(numbers)
}

// SameEnds returns the first row that is not of 8 to 16 bytes, or whose bytes in
// text are not also at its offset in held. Spans are as for Hash.
func SameEnds(spans []uint64, text []byte, offs []uint32, held []byte) int {
	offs = offs[:len(spans)]
	if hasAVX2 && len(spans) > 0 {
		return sameEndsAVX2(&spans[0], len(spans), unsafe.SliceData(text), &offs[0], unsafe.SliceData(held), len(held))
	}
	for i, span := range spans {
		n, at := int(span>>32), int(offs[i])
		if n < 8 || n > 16 || at+n > len(held) || string(text[uint32(span):][:n]) != string(held[at:at+n]) {
			return i
		}
	}
	return len(spans)
}
