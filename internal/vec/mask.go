package vec

import (
	"math/bits"
	"slices"

	"github.com/sumac/sumac/internal/simd"
)

// Mask holds one bit a row: row i is bit i%64 of word i/64. A nil Mask has
// every bit set. Bits past the last row are arbitrary.
type Mask []uint64

// Words is the length of a Mask of n rows.
func Words(n int) int { return (n + 63) >> 6 }

// Has reports whether row i is set.
func (m Mask) Has(i int) bool { return m == nil || m[i>>6]>>(i&63)&1 != 0 }

// Set sets row i.
func (m Mask) Set(i int) { m[i>>6] |= 1 << (i & 63) }

// Clear clears row i.
func (m Mask) Clear(i int) { m[i>>6] &^= 1 << (i & 63) }

// Word returns word w of a mask of n rows, with the bits past n cleared.
func (m Mask) Word(w, n int) uint64 {
	word := ^uint64(0)
	if m != nil {
		word = m[w]
	}
	if rest := n - w<<6; rest < 64 {
		word &= 1<<rest - 1
	}
	return word
}

// Count returns how many of the first n rows are set.
func (m Mask) Count(n int) int {
	if m == nil {
		return n
	}
	count := simd.CountBits(m[:n>>6])
	if n&63 != 0 {
		count += bits.OnesCount64(m.Word(n>>6, n))
	}
	return count
}

// Rows overwrites dst with the numbers of the set rows among the first n.
func (m Mask) Rows(dst []uint32, n int) []uint32 {
	dst = Resize(dst, n)
	if m != nil {
		return dst[:simd.SetRows(dst, m)]
	}
	for i := range dst {
		dst[i] = uint32(i)
	}
	return dst
}

// Fill resizes m to n rows, all set or all clear, and returns it.
func (m *Mask) Fill(n int, set bool) Mask {
	*m = Resize(*m, max(1, Words(n)))
	if !set {
		clear(*m)
		return *m
	}
	for i, words := 0, *m; i < len(words); i++ {
		words[i] = ^uint64(0)
	}
	return *m
}

// And returns the rows set in both a and b. It writes to m only when neither
// is nil, so the result may be a or b itself. Either may be m.
func (m *Mask) And(a, b Mask, n int) Mask {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	*m = Resize(*m, max(1, Words(n)))
	simd.AndBits((*m)[:Words(n)], a, b)
	return *m
}

// Invert flips every bit of m, those past its last row too. A nil mask stays nil.
func (m Mask) Invert() {
	for w := range m {
		m[w] = ^m[w]
	}
}

// CopyFrom copies n bits of src, from row from, to m's rows starting at to.
// It leaves m's other rows alone.
func (m Mask) CopyFrom(to int, src Mask, from, n int) {
	for n > 0 {
		k := min(n, 64-to&63, 64-from&63)
		field := ^uint64(0) >> (64 - k)
		word := field
		if src != nil {
			word &= src[from>>6] >> (from & 63)
		}
		m[to>>6] = m[to>>6]&^(field<<(to&63)) | word<<(to&63)
		to, from, n = to+k, from+k, n-k
	}
}

// Resize returns s with length n, reusing its storage when that is enough.
// It keeps the old elements; the others are arbitrary.
func Resize[S ~[]T, T any](s S, n int) S {
	if n <= cap(s) {
		return s[:n]
	}
	return slices.Grow(s, n-len(s))[:n]
}
