package masked

import (
	"fmt"
	"math"
	"math/bits"
)

// SymEmpty marks a group that no row has reached, so that it differs from one
// whose values cancel to zero. Fill out with it before the first Sym kernel.
//
// A sum of int32 values cannot reach the marker as long as each group has
// fewer than 2^32 rows, counting every call and every merged partial. Keeping
// to that limit is the caller's duty.
const SymEmpty int64 = math.MinInt64

// total returns the sum that a slot stands for.
func total(slot int64) int64 {
	if slot == SymEmpty {
		return 0
	}
	return slot
}

// SumSym is [Sum], but the first row of a group replaces [SymEmpty].
func SumSym(mask []uint64, keys []uint32, values []int32, out []int64) {
	checkValues("SumSym", mask, len(keys), values)
	for base, word := range words(mask, len(keys)) {
		for ; word != 0; word &= word - 1 {
			i := base + bits.TrailingZeros64(word)
			if k := keys[i]; within(k, len(out)) {
				out[k] = total(out[k]) + int64(values[i])
			}
		}
	}
}

// SumSymVia is [SumSym] with the key of row i taken from table[index[i]].
func SumSymVia(mask []uint64, index, table []uint32, values []int32, out []int64) {
	checkValues("SumSymVia", mask, len(index), values)
	for base, word := range words(mask, len(index)) {
		for ; word != 0; word &= word - 1 {
			i := base + bits.TrailingZeros64(word)
			if k, ok := lookUp(table, index[i], len(out)); ok {
				out[k] = total(out[k]) + int64(values[i])
			}
		}
	}
}

// MergeSym adds the partial result part into out. A group stays [SymEmpty] only
// if it is empty in both. It panics if the lengths differ.
func MergeSym(out, part []int64) {
	if len(out) != len(part) {
		panic(fmt.Sprintf("masked.MergeSym: a partial of %d groups for a result of %d", len(part), len(out)))
	}
	for k, sum := range part {
		if sum != SymEmpty {
			out[k] = total(out[k]) + sum
		}
	}
}

// ResolveSym replaces each [SymEmpty] in out with zero, and overwrites present
// with the mask of the groups that had a row. It panics unless present has
// (len(out)+63)/64 words.
func ResolveSym(out []int64, present []uint64) {
	checkMask("ResolveSym", present, len(out))
	clear(present)
	for k, sum := range out {
		if sum != SymEmpty {
			present[k/wordRows] |= 1 << (k % wordRows)
		}
		out[k] = total(sum)
	}
}
