package logical

import "math/bits"

// Set is a set of columns. The zero Set is empty.
type Set struct {
	first int // the word that words begins with
	words []uint64
}

// SetOf returns the set of some columns.
func SetOf(ids []int) (s Set) {
	s.Add(ids...)
	return s
}

// Add puts columns in the set.
func (s *Set) Add(ids ...int) {
	for _, id := range ids {
		w := id >> 6
		if s.words == nil {
			s.first = w
		} else if w < s.first {
			s.words, s.first = append(make([]uint64, s.first-w), s.words...), w
		}
		for w-s.first >= len(s.words) {
			s.words = append(s.words, 0)
		}
		s.words[w-s.first] |= 1 << (id & 63)
	}
}

// Has reports whether a column is in the set.
func (s Set) Has(id int) bool {
	w := uint(id>>6 - s.first)
	return w < uint(len(s.words)) && s.words[w]>>(id&63)&1 != 0
}

// Lacks is the opposite of Has.
func (s Set) Lacks(id int) bool { return !s.Has(id) }

// List returns the columns in ascending order.
func (s Set) List() (ids []int) {
	for w, word := range s.words {
		for ; word != 0; word &= word - 1 {
			ids = append(ids, (s.first+w)<<6+bits.TrailingZeros64(word))
		}
	}
	return ids
}
