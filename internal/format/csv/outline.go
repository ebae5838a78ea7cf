package csv

import (
	"math/bits"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

// stride is how many 64-byte blocks are classified in one call.
const stride = 64

// quoting follows the quotes of strict RFC 4180 through blocks of 64 bytes, a
// bit for each byte. There, a byte is inside a quoted field exactly when an odd
// number of quotes come before it. That holds while every opening quote follows
// a separator, a line end or a closing quote, and every closing quote is
// followed by one of those or an opening quote; odd records a breach.
type quoting struct {
	inside  uint64 // all ones or zero, after the last byte
	midway  uint64 // 1 if the last byte was ordinary text
	closed  uint64 // 1 if it was a closing quote
	odd     uint64
	doubled uint64 // not zero if a field has held a doubled quote
}

// step returns which bytes of a block are inside quotes.
func (q *quoting) step(m *simd.CSVMasks) uint64 {
	inside := m.Quote
	inside ^= inside << 1
	inside ^= inside << 2
	inside ^= inside << 4
	inside ^= inside << 8
	inside ^= inside << 16
	inside ^= inside<<32 ^ q.inside
	plain := ^(m.Delim | m.LF | m.CR | m.Quote)
	closers := m.Quote &^ inside
	afterCloser := closers<<1 | q.closed
	q.odd |= m.Quote&inside&(plain<<1|q.midway) | afterCloser&plain
	q.doubled |= afterCloser & m.Quote
	q.inside, q.midway, q.closed = uint64(int64(inside)>>63), plain>>63, closers>>63
	return inside
}

// plainEnd returns where the last whole record ends in data, which ends with a
// line end, provided that the quoting is strict.
func (d dialect) plainEnd(data []byte) (end int, ok bool) {
	if d.quote != '"' || !d.standard(data) {
		return 0, false
	}
	var q quoting
	var masks [stride]simd.CSVMasks
	for base := 0; base < len(data) && q.odd == 0; base += 64 * stride {
		blocks, _ := simd.CSVClassify(masks[:], data[base:], d.delim)
		for i := range blocks {
			if ends := (blocks[i].LF | blocks[i].CR) &^ q.step(&blocks[i]); ends != 0 {
				end = base + 64*i + bits.Len64(ends)
			}
		}
	}
	return end, q.odd == 0
}

// outline is where the fields of a chunk end, and what it holds.
type outline struct {
	ends    []uint32
	lines   int // how many of the ends are line ends
	seen    simd.CSVSeen
	doubled bool
}

// trace outlines data, which ends with a line end, provided that the quoting is strict.
func (o *outline) trace(d dialect, data []byte) bool {
	var q quoting
	var masks [stride]simd.CSVMasks
	var words [stride]uint64
	var afterCR uint64
	lines := 0
	o.ends, o.seen = o.ends[:0], 0
	for base := 0; base < len(data) && q.odd == 0; base += 64 * stride {
		blocks, seen := simd.CSVClassify(masks[:], data[base:], d.delim)
		if d.quote != '"' {
			seen &^= simd.CSVQuote
		}
		o.seen |= seen
		if seen&simd.CSVQuote != 0 || q.inside|q.closed != 0 {
			for i := range blocks {
				m := &blocks[i]
				outside := ^q.step(m)
				m.Delim, m.LF, m.CR = m.Delim&outside, m.LF&outside, m.CR&outside
			}
		} else {
			m := &blocks[len(blocks)-1]
			q.midway = ^(m.Delim | m.LF | m.CR) >> 63
		}
		for i := range blocks {
			m := &blocks[i]
			ends := m.CR | m.LF&^(m.CR<<1|afterCR)
			afterCR = m.CR >> 63
			lines += bits.OnesCount64(ends)
			words[i] = ends | m.Delim
		}
		have := len(o.ends)
		o.ends = vec.Resize(o.ends, have+64*len(blocks))
		o.ends = o.ends[:have+simd.Positions(o.ends[have:], words[:len(blocks)], uint32(base))]
	}
	o.lines, o.doubled = lines, q.doubled != 0
	return q.odd == 0 && q.inside == 0
}
