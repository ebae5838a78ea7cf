package key

import (
	"bytes"
	"math/bits"

	"github.com/sumac/sumac/internal/vec"
)

// SortBytes is about how much scratch space a Sorter keeps for each row.
const SortBytes = 48

// Sorter sorts keys that fit in cache: up to some hundred thousand, though any
// number below 2^28 works. The zero Sorter is ready.
type Sorter struct {
	radix  radix
	perm   []uint32
	words  []uint64
	spans  []vec.Span
	ties   []tie
	second []int64
}

// tie is a range of the permutation whose keys share their first depth bytes.
type tie struct{ lo, hi, depth uint32 }

// Sort returns the keys in ascending order, and the place in k of each. Equal
// keys are ordered by second, which is not negative, or if that is nil, stay in
// their order. The results are valid until the next call, and share k's heap.
func (s *Sorter) Sort(k Keys, second []int64) (Keys, []uint32) {
	n := k.Len()
	s.perm, s.words, s.second = vec.Resize(s.perm, n), vec.Resize(s.words, n), second
	if k.Words != nil {
		s.radix.sort(s.words, s.perm, k.Words)
		if second != nil {
			s.breakWordTies()
		}
		return Keys{Words: s.words}, s.perm
	}
	identity(s.perm)
	s.ties = append(s.ties[:0], tie{0, uint32(n), 0})
	for n > 1 && len(s.ties) > 0 {
		t := s.ties[len(s.ties)-1]
		s.ties = s.ties[:len(s.ties)-1]
		s.refine(k, t)
	}
	s.spans = vec.Resize(s.spans, n)
	for i, p := range s.perm {
		s.spans[i] = k.Spans[p]
	}
	return Keys{Spans: s.spans, Heap: k.Heap}, s.perm
}

func (s *Sorter) breakWordTies() {
	for lo, hi := nextTie(s.words, 0); lo < hi; lo, hi = nextTie(s.words, hi) {
		words, w := s.words[lo:hi], s.words[lo]
		s.bySecond(words, s.perm[lo:hi])
		for i := range words {
			words[i] = w
		}
	}
}

// bySecond sorts rows whose keys are equal, and overwrites words.
func (s *Sorter) bySecond(words []uint64, rows []uint32) {
	for i, r := range rows {
		words[i] = uint64(s.second[r])
	}
	s.radix.sortInPlace(words, rows)
}

// nextTie returns the first run of two or more equal words from the given place
// on, or an empty range.
func nextTie(words []uint64, from int) (lo, hi int) {
	for lo = from; lo+1 < len(words); lo++ {
		if w := words[lo]; w == words[lo+1] {
			for hi = lo + 2; hi < len(words) && words[hi] == w; {
				hi++
			}
			return lo, hi
		}
	}
	return 0, 0
}

// chunkBytes is how much of a key one word holds. The word's last byte counts
// the bytes that are left, up to chunkBytes+1, so a key sorts before its extensions.
const chunkBytes = 7

// refine sorts a tie by the next bytes in which its keys differ.
func (s *Sorter) refine(k Keys, t tie) {
	words, rows := s.words[t.lo:t.hi], s.perm[t.lo:t.hi]
	depth := t.depth + commonPrefix(k, rows, t.depth)
	for i, r := range rows {
		span := k.Spans[r]
		left := min(span.Len-depth, chunkBytes+1)
		keep := ^(^uint64(0) >> (8 * min(left, chunkBytes) & 63))
		words[i] = load(k.Heap[span.Off+depth:])&keep | uint64(left)
	}
	s.radix.sortInPlace(words, rows)
	for lo, hi := nextTie(words, 0); lo < hi; lo, hi = nextTie(words, hi) {
		switch {
		case byte(words[lo]) > chunkBytes:
			s.ties = append(s.ties, tie{t.lo + uint32(lo), t.lo + uint32(hi), depth + chunkBytes})
		case s.second != nil:
			s.bySecond(words[lo:hi], rows[lo:hi])
		}
	}
}

// commonPrefix returns how many bytes after the first depth the keys all share.
func commonPrefix(k Keys, rows []uint32, depth uint32) uint32 {
	prefix := k.Bytes(int(rows[len(rows)-1]))[depth:]
	for _, r := range rows[:len(rows)-1] {
		other := k.Bytes(int(r))[depth:]
		if bytes.HasPrefix(other, prefix) {
			continue
		}
		n, limit := 0, min(len(prefix), len(other))
		for ; n < limit; n += 8 {
			if diff := load(prefix[n:]) ^ load(other[n:]); diff != 0 {
				n += bits.LeadingZeros64(diff) / 8
				break
			}
		}
		if prefix = prefix[:min(n, limit)]; len(prefix) == 0 {
			break
		}
	}
	return uint32(len(prefix))
}
