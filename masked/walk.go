package masked

import (
	"fmt"
	"iter"
)

const wordRows = 64

// words is the walker under every kernel. It yields the first row of each mask
// word and the word, with the bits past the last row cleared. Kernels visit the
// set bits themselves, which costs one unpredictable branch a word, where
// testing each row costs one a row.
func words(mask []uint64, rows int) iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for w, word := range mask {
			base := w * wordRows
			if left := rows - base; left < wordRows {
				word &= 1<<uint(left) - 1
			}
			if !yield(base, word) {
				return
			}
		}
	}
}

func wordsFor(rows int) int { return (rows + wordRows - 1) / wordRows }

func checkMask(kernel string, mask []uint64, rows int) {
	if want := wordsFor(rows); len(mask) != want {
		panic(fmt.Sprintf("masked.%s: %d rows need a mask of %d words, not %d", kernel, rows, want, len(mask)))
	}
}

func checkValues(kernel string, mask []uint64, rows int, values []int32) {
	if len(values) != rows {
		panic(fmt.Sprintf("masked.%s: %d values for %d rows", kernel, len(values), rows))
	}
	checkMask(kernel, mask, rows)
}

// within reports whether i indexes a slice of length n.
func within(i uint32, n int) bool { return uint(i) < uint(n) }

// lookUp returns table[i], and whether both i and that key are in range.
func lookUp(table []uint32, i uint32, groups int) (uint32, bool) {
	if !within(i, len(table)) {
		return 0, false
	}
	return table[i], within(table[i], groups)
}
