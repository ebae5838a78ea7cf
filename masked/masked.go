// Package masked holds grouped reductions over the rows that a bit mask
// selects. It needs no SQL and links none of the engine.
//
// Row i is selected when bit i%64 of mask[i/64] is set. A mask for n rows has
// exactly (n+63)/64 words, and its bits past row n are ignored. A kernel panics
// if the mask or the values do not match the number of rows.
//
// Each kernel has two forms. The direct form takes the group of row i from
// keys[i]. The Via form takes it from table[index[i]], as when a fact row is
// grouped by an attribute of the dimension row it points to. A row whose index
// is outside table, or whose key is outside out, is dropped.
//
// Kernels update out and never clear it, so a column can be fed in pieces.
// They do not allocate.
//
// Only the names with Sym in them reserve a value: see [SymEmpty].
package masked

import "math/bits"

// Sum adds each selected value to out[keys[i]], wrapping around on overflow.
func Sum(mask []uint64, keys []uint32, values []int32, out []int64) {
	checkValues("Sum", mask, len(keys), values)
	for base, word := range words(mask, len(keys)) {
		for ; word != 0; word &= word - 1 {
			i := base + bits.TrailingZeros64(word)
			if k := keys[i]; within(k, len(out)) {
				out[k] += int64(values[i])
			}
		}
	}
}

// SumVia is [Sum] with the key of row i taken from table[index[i]].
func SumVia(mask []uint64, index, table []uint32, values []int32, out []int64) {
	checkValues("SumVia", mask, len(index), values)
	for base, word := range words(mask, len(index)) {
		for ; word != 0; word &= word - 1 {
			i := base + bits.TrailingZeros64(word)
			if k, ok := lookUp(table, index[i], len(out)); ok {
				out[k] += int64(values[i])
			}
		}
	}
}

// Count adds one to out[keys[i]] for each selected row.
func Count(mask []uint64, keys []uint32, out []int64) {
	checkMask("Count", mask, len(keys))
	for base, word := range words(mask, len(keys)) {
		for ; word != 0; word &= word - 1 {
			i := base + bits.TrailingZeros64(word)
			if k := keys[i]; within(k, len(out)) {
				out[k]++
			}
		}
	}
}

// CountVia is [Count] with the key of row i taken from table[index[i]].
func CountVia(mask []uint64, index, table []uint32, out []int64) {
	checkMask("CountVia", mask, len(index))
	for base, word := range words(mask, len(index)) {
		for ; word != 0; word &= word - 1 {
			i := base + bits.TrailingZeros64(word)
			if k, ok := lookUp(table, index[i], len(out)); ok {
				out[k]++
			}
		}
	}
}

// Min lowers out[keys[i]] to each selected value that is below it. To find the
// plain minimum, fill out with math.MaxInt64 first.
func Min(mask []uint64, keys []uint32, values []int32, out []int64) {
	checkValues("Min", mask, len(keys), values)
	for base, word := range words(mask, len(keys)) {
		for ; word != 0; word &= word - 1 {
			i := base + bits.TrailingZeros64(word)
			if k := keys[i]; within(k, len(out)) {
				out[k] = min(out[k], int64(values[i]))
			}
		}
	}
}

// MinVia is [Min] with the key of row i taken from table[index[i]].
func MinVia(mask []uint64, index, table []uint32, values []int32, out []int64) {
	checkValues("MinVia", mask, len(index), values)
	for base, word := range words(mask, len(index)) {
		for ; word != 0; word &= word - 1 {
			i := base + bits.TrailingZeros64(word)
			if k, ok := lookUp(table, index[i], len(out)); ok {
				out[k] = min(out[k], int64(values[i]))
			}
		}
	}
}

// Max raises out[keys[i]] to each selected value that is above it. To find the
// plain maximum, fill out with math.MinInt64 first.
func Max(mask []uint64, keys []uint32, values []int32, out []int64) {
	checkValues("Max", mask, len(keys), values)
	for base, word := range words(mask, len(keys)) {
		for ; word != 0; word &= word - 1 {
			i := base + bits.TrailingZeros64(word)
			if k := keys[i]; within(k, len(out)) {
				out[k] = max(out[k], int64(values[i]))
			}
		}
	}
}

// MaxVia is [Max] with the key of row i taken from table[index[i]].
func MaxVia(mask []uint64, index, table []uint32, values []int32, out []int64) {
	checkValues("MaxVia", mask, len(index), values)
	for base, word := range words(mask, len(index)) {
		for ; word != 0; word &= word - 1 {
			i := base + bits.TrailingZeros64(word)
			if k, ok := lookUp(table, index[i], len(out)); ok {
				out[k] = max(out[k], int64(values[i]))
			}
		}
	}
}
