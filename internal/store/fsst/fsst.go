// Package fsst compresses short texts one by one, so that each can be read alone.
// A table of up to 255 symbols, of 1 to 8 bytes, is learnt from a sample; a text is
// then a byte for each symbol, and two for a byte that starts none. It follows Boncz,
// Neumann and Leis, "FSST: Fast Random Access String Compression" (2020).
package fsst

import (
	"cmp"
	"encoding/binary"
	"maps"

	"github.com/sumac/sumac/internal/seq"
)

const (
	escape    = 255 // the code before a byte that stands for itself
	maxLength = 8
	hashBits  = 12
	rounds    = 6

	// TableSize is the size of a Table's bytes.
	TableSize = escape * (maxLength + 1)
)

// symbol is some bytes, the first of them lowest.
type symbol struct {
	bytes  uint64
	length uint8
}

func (s symbol) mask() uint64 { return ^uint64(0) >> (64 - 8*s.length) }

func (s symbol) then(t symbol) symbol {
	joined := symbol{s.bytes | t.bytes<<(8*s.length), min(maxLength, s.length+t.length)}
	joined.bytes &= joined.mask()
	return joined
}

// Table decodes texts.
type Table struct {
	bytes   [256]uint64
	lengths [256]uint8
}

// Append appends the table's bytes: each symbol's eight, and then its length.
func (t *Table) Append(dst []byte) []byte {
	for code := range escape {
		dst = append(binary.LittleEndian.AppendUint64(dst, t.bytes[code]), t.lengths[code])
	}
	return dst
}

// Parse is the inverse of Append. It returns nil if b is no table.
func Parse(b []byte) *Table {
	if len(b) != TableSize {
		return nil
	}
	t := new(Table)
	for code := range escape {
		entry := b[code*(maxLength+1):]
		if t.bytes[code], t.lengths[code] = binary.LittleEndian.Uint64(entry), entry[maxLength]; t.lengths[code] > maxLength {
			return nil
		}
	}
	return t
}

// Room is how many bytes Decode may write for so many codes.
func Room(codes int) int { return maxLength * (codes + 1) }

// Decode writes the text of some codes at dst[at:], and returns where it ends. It may
// overwrite the eight bytes after that.
func (t *Table) Decode(dst []byte, at int, codes []byte) int {
	for i := 0; i < len(codes); i++ {
		if code := codes[i]; code != escape {
			binary.LittleEndian.PutUint64(dst[at:], t.bytes[code])
			at += int(t.lengths[code])
		} else if i++; i < len(codes) {
			dst[at] = codes[i]
			at++
		}
	}
	return at
}

// match is a symbol's code, and the bytes that it takes.
type match struct{ code, length uint8 }

// Encoder encodes texts. It is safe for concurrent use.
type Encoder struct {
	Table
	// Of symbols that start with the same three bytes, or hash alike, there is only one.
	long [1 << hashBits]struct {
		bytes, mask uint64
		match
	}
	single [1 << 8]match
	short  [1 << 16]match // for each two bytes
}

func slot(word uint64) uint64 { return word & 0xffffff * 0x9e3779b97f4a7c15 >> (64 - hashBits) }

// fill makes the table of the first candidates that fit.
func (e *Encoder) fill(candidates []symbol) {
	e.Table = Table{}
	for i := range e.long {
		e.long[i].bytes, e.long[i].mask, e.long[i].match = 1, 0, match{} // which no word matches
	}
	for i := range e.single {
		e.single[i] = match{escape, 1}
	}
	code := uint8(0)
	for _, s := range candidates {
		if code == escape {
			break
		}
		if entry := &e.long[slot(s.bytes)]; s.length > 2 {
			if entry.length > 0 {
				continue
			}
			entry.bytes, entry.mask, entry.match = s.bytes, s.mask(), match{code, s.length}
		} else if s.length == 1 {
			e.single[s.bytes] = match{code, 1}
		}
		e.bytes[code], e.lengths[code] = s.bytes, s.length
		code++
	}
	for i := 0; i < len(e.short); i += len(e.single) {
		copy(e.short[i:], e.single[:])
	}
	for c := range code {
		if e.lengths[c] == 2 {
			e.short[e.bytes[c]] = match{c, 2}
		}
	}
}

// find returns the longest symbol that starts a word, of which only so many bytes count.
func (e *Encoder) find(word uint64, left int) match {
	if entry := &e.long[slot(word)]; word&entry.mask == entry.bytes && int(entry.length) <= left {
		return entry.match
	}
	if left > 1 {
		return e.short[uint16(word)]
	}
	return e.single[uint8(word)]
}

// load reads the word at text[i:]. It may look past the text's length, but not its capacity.
func load(text []byte, i int) uint64 {
	if i+maxLength <= cap(text) {
		return binary.LittleEndian.Uint64(text[i : i+maxLength])
	}
	var padded [maxLength]byte
	copy(padded[:], text[i:])
	return binary.LittleEndian.Uint64(padded[:])
}

// Encode writes the codes of a text at dst[at:], which must have room for twice its
// length, and returns where they end.
func (e *Encoder) Encode(dst []byte, at int, text []byte) int {
	for i := 0; i < len(text); at++ {
		m := e.find(load(text, i), len(text)-i)
		if dst[at] = m.code; m.code == escape {
			at++
			dst[at] = text[i]
		}
		i += int(m.length)
	}
	return at
}

// Train learns a table. Each round encodes the sample, and keeps those symbols, and
// joins of two neighbours, that would cover the most bytes.
func Train(sample [][]byte) *Encoder {
	e := new(Encoder)
	e.fill(nil)
	for round := range rounds {
		gains := map[symbol]int{}
		for _, text := range sample {
			var last symbol
			for i := 0; i < len(text); i += int(last.length) {
				word := load(text, i)
				s := symbol{length: e.find(word, len(text)-i).length}
				s.bytes = word & s.mask()
				// A single byte is worth more than its length: without it, it takes two.
				const singleWorth = 4
				if s.length == 1 {
					gains[s] += singleWorth
				} else {
					gains[s] += int(s.length)
					gains[symbol{word & 0xff, 1}]++
				}
				if joined := last.then(s); i > 0 && last.length < maxLength && round < rounds-1 {
					gains[joined] += int(joined.length)
				}
				last = s
			}
		}
		e.fill(seq.SortedFunc(maps.Keys(gains), func(a, b symbol) int {
			return cmp.Or(gains[b]-gains[a], cmp.Compare(a.bytes, b.bytes), cmp.Compare(a.length, b.length))
		}))
	}
	return e
}
