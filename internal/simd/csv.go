package simd

import (
	"encoding/binary"
	"math/bits"
)

// CSVMasks marks the bytes that give structure to a block of 64: byte i is bit i.
type CSVMasks struct{ Delim, LF, CR, Quote uint64 }

// CSVSeen is a set of the kinds of byte that call for more work on fields.
type CSVSeen uint64

// The kinds of byte.
const (
	CSVQuote CSVSeen = 1 << iota
	CSVSpace         // a space or a tab that is not the separator
	CSVHigh          // not ASCII
)

// CSVClassify fills dst with the masks of as much of data as it has room for, and
// returns the part filled. Bits past the end of data are clear. delim is not zero.
func CSVClassify(dst []CSVMasks, data []byte, delim byte) ([]CSVMasks, CSVSeen) {
	if !hasAVX2 && !hasNEON {
		return csvClassifyGo(dst, data, delim)
	}
	var seen uint64
	n := min(len(dst), len(data)/64)
	if n > 0 {
		seen = classifyBlocks(&dst[0], &data[0], 64*n, delim)
	}
	if n < len(dst) && 64*n < len(data) {
		var tail [64]byte
		copy(tail[:], data[64*n:])
		seen |= classifyBlocks(&dst[n], &tail[0], 64, delim)
		n++
	}
	return dst[:n], CSVSeen(seen)
}

func classifyBlocks(dst *CSVMasks, data *byte, n int, delim byte) uint64 {
	if hasNEON {
		return csvClassifyNEON(&dst.Delim, data, n, uint64(delim))
	}
	return csvClassifyAVX2(&dst.Delim, data, n, uint64(delim))
}

func csvClassifyGo(dst []CSVMasks, data []byte, delim byte) ([]CSVMasks, CSVSeen) {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	// equal sets the top bit of each byte of w that is c.
	equal := func(w uint64, c byte) uint64 {
		w ^= uint64(c) * ones
		return ^(w&^tops + 0x7f*ones | w) & tops
	}
	// gather moves the top bits of eight bytes into the top byte.
	gather := func(w uint64) uint64 { return w * 0x0002040810204081 &^ (1<<56 - 1) }
	var quotes, spaces, high uint64
	var tail [64]byte
	dst = dst[:min(len(dst), (len(data)+63)/64)]
	for i := range dst {
		block := data[64*i:]
		if len(block) < 64 {
			copy(tail[:], block)
			block = tail[:]
		}
		var m CSVMasks
		for k := 0; k < 64; k += 8 {
			w := binary.LittleEndian.Uint64(block[k:])
			delims := equal(w, delim)
			m.Delim = m.Delim>>8 | gather(delims)
			m.LF = m.LF>>8 | gather(equal(w, '\n'))
			m.CR = m.CR>>8 | gather(equal(w, '\r'))
			m.Quote = m.Quote>>8 | gather(equal(w, '"'))
			spaces |= (equal(w, ' ') | equal(w, '\t')) &^ delims
			high |= w & tops
		}
		dst[i] = m
		quotes |= m.Quote
	}
	return dst, CSVSeen(min(quotes, 1))*CSVQuote | CSVSeen(min(spaces, 1))*CSVSpace | CSVSeen(min(high, 1))*CSVHigh
}

// Positions lists the set bits of words, counting from base, and returns how many
// there are. dst has room for 64 to each word, and may be overwritten that far.
func Positions(dst []uint32, words []uint64, base uint32) int {
	if dst = dst[:64*len(words)]; hasAVX2 && len(words) > 0 {
		return positionsAVX2(&dst[0], &words[0], len(words), uint64(base))
	}
	return positionsGo(dst, words, base)
}

func positionsGo(dst []uint32, words []uint64, base uint32) (n int) {
	for _, word := range words {
		for ; word != 0; word &= word - 1 {
			dst[n] = base + uint32(bits.TrailingZeros64(word))
			n++
		}
		base += 64
	}
	return n
}
