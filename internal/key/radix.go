package key

import (
	"math/bits"

	"github.com/sumac/sumac/internal/vec"
)

const (
	// digitBits is the widest digit of a counting pass: two tables of this many
	// counters stay in the first-level cache.
	digitBits = 11
	digitMask = 1<<digitBits - 1
	// insertionRows is the size up to which counting costs more than it saves.
	insertionRows = 32
	// crowded is the rows to a bucket at which repairs cost as much as a third pass.
	crowded = 0.5
)

// radix sorts 64-bit words, stably, in cache.
//
// It counts on only the leading bits in which the words differ, enough of them
// that few words share a bucket, and then repairs the buckets that are still
// out of order. So the cost follows the number of rows, not the key's width.
type radix struct {
	extra, low, high [1 << digitBits]uint32
	early            []uint64 // after an extra pass: the row number above both digits
	items            []uint32 // between the two passes: the row number above the high digit
	words            []uint64
	local            []uint32
	rows             []uint32
}

// sort writes the words of src to dst in ascending order, and to perm the place
// in src of each.
func (r *radix) sort(dst []uint64, perm []uint32, src []uint64) {
	if len(src) <= insertionRows || ascending(src) {
		copy(dst, src)
		identity(perm)
		r.sortInPlace(dst, perm)
		return
	}
	base, shift := r.coarse(dst, perm, src)
	r.repair(dst, perm, base, shift)
}

// sortInPlace sorts words, moving rows with them.
func (r *radix) sortInPlace(words []uint64, rows []uint32) {
	n := len(words)
	if n <= insertionRows {
		insertion(words, rows)
		return
	}
	if ascending(words) {
		return
	}
	r.words, r.rows, r.local = append(r.words[:0], words...), append(r.rows[:0], rows...), vec.Resize(r.local, n)
	base, shift := r.coarse(words, r.local, r.words)
	old := r.rows
	for i, p := range r.local {
		rows[i] = old[p]
	}
	r.repair(words, rows, base, shift)
}

// coarse sorts src into dst by (word-base)>>shift.
func (r *radix) coarse(dst []uint64, perm []uint32, src []uint64) (base uint64, shift uint) {
	base, top := extremes(src)
	width := uint(bits.Len64(top - base))
	rowBits := uint(bits.Len(uint(len(src) - 1)))
	// Small inputs get small tables, since clearing and summing them is per call.
	digit := min(digitBits, rowBits/2+4)
	if width <= min(digitBits, rowBits+1) {
		r.onePass(perm, src, base, width)
	} else {
		highBits := min(digit, 32-rowBits, width/2)
		lowBits := min(digit, width-highBits)
		shift = width - highBits - lowBits
		shift = r.passes(perm, src, base, shift, lowBits, highBits)
	}
	dst = dst[:len(perm)]
	for i, p := range perm {
		dst[i] = src[p]
	}
	return base, shift
}

func (r *radix) onePass(perm []uint32, src []uint64, base uint64, width uint) {
	count := &r.low
	clear(count[:1<<width])
	for _, w := range src {
		count[(w-base)&digitMask]++
	}
	offsets(count[:1<<width])
	for i, w := range src {
		c := &count[(w-base)&digitMask]
		perm[*c] = uint32(i)
		*c++
	}
}

// passes sorts by two digits from the given shift up, and by a third below them
// if they tell too few rows apart, as with floats and text. It returns the shift
// of the lowest digit.
//
// Each loop is its own function with one variable shift, so that all it needs
// stays in registers.
func (r *radix) passes(perm []uint32, src []uint64, base uint64, shift, lowBits, highBits uint) uint {
	low, high := r.low[:1<<lowBits], r.high[:1<<highBits]
	clear(low)
	clear(high)
	r.items = vec.Resize(r.items, len(src))
	digits(perm, src, base, shift)
	countDigits(&r.low, &r.high, perm, lowBits)
	// How many other rows share a row's bucket, if the digits are independent.
	mates := float64(len(src)) * offsets(low) * offsets(high)
	if extraBits := min(shift, lowBits); extraBits > 0 && mates > crowded {
		shift -= extraBits
		r.early = vec.Resize(r.early, len(src))
		clear(r.extra[:1<<extraBits])
		digits(r.items, src, base, shift)
		scatterExtra(r.early, r.items, perm, &r.extra, 1<<extraBits-1)
		scatterEarly(r.items, r.early, &r.low, lowBits, highBits)
	} else {
		scatterLow(r.items, perm, &r.low, lowBits, highBits)
	}
	scatterHigh(perm, r.items, &r.high, highBits)
	return shift
}

//go:noinline
func scatterExtra(early []uint64, extra, digits []uint32, next *[1 << digitBits]uint32, mask uint32) {
	for _, d := range extra {
		next[d&mask&digitMask]++
	}
	offsets(next[:mask+1])
	digits = digits[:len(extra)]
	for row, d := range extra {
		c := &next[d&mask&digitMask]
		at := *c
		*c = at + 1
		early[at] = uint64(row)<<32 | uint64(digits[row])
	}
}

//go:noinline
func scatterEarly(items []uint32, early []uint64, next *[1 << digitBits]uint32, lowBits, highBits uint) {
	mask, step := uint32(1)<<lowBits-1, uint32(1)<<highBits
	_ = next[0]
	for _, e := range early {
		c := &next[uint32(e)&mask&digitMask]
		at := *c
		*c = at + 1
		items[at] = uint32(e>>32)*step | uint32(e)>>(lowBits&31)
	}
}

//go:noinline
func digits(dst []uint32, src []uint64, base uint64, shift uint) {
	dst = dst[:len(src)]
	for i, w := range src {
		dst[i] = uint32((w - base) >> (shift & 63))
	}
}

//go:noinline
func countDigits(low, high *[1 << digitBits]uint32, digits []uint32, lowBits uint) {
	mask := (uint32(1)<<lowBits - 1) & digitMask
	_, _ = low[0], high[0]
	for _, d := range digits {
		low[d&mask&digitMask]++
		high[d>>(lowBits&31)&digitMask]++
	}
}

//go:noinline
func scatterLow(items, digits []uint32, next *[1 << digitBits]uint32, lowBits, highBits uint) {
	mask, step := uint32(1)<<lowBits-1, uint32(1)<<highBits
	row := uint32(0)
	_ = next[0]
	for _, d := range digits {
		c := &next[d&mask&digitMask]
		at := *c
		*c = at + 1
		items[at] = row | d>>(lowBits&31)
		row += step
	}
}

//go:noinline
func scatterHigh(perm, items []uint32, next *[1 << digitBits]uint32, highBits uint) {
	mask := uint32(1)<<highBits - 1
	_ = next[0]
	for _, item := range items {
		c := &next[item&mask&digitMask]
		at := *c
		*c = at + 1
		perm[at] = item >> (highBits & 31)
	}
}

// repair finishes words that are sorted by (word-base)>>shift.
func (r *radix) repair(words []uint64, rows []uint32, base uint64, shift uint) {
	if shift == 0 {
		return
	}
	for i := descent(words, 1); i < len(words); i = descent(words, i) {
		bucket := (words[i] - base) >> shift
		lo := i - 1
		for lo > 0 && (words[lo-1]-base)>>shift == bucket {
			lo--
		}
		for i < len(words) && (words[i]-base)>>shift == bucket {
			i++
		}
		r.sortInPlace(words[lo:i], rows[lo:i])
	}
}

// descent returns the first place from i on whose word is below the one before.
func descent(words []uint64, i int) int {
	if i >= len(words) {
		return len(words)
	}
	prev := words[i-1]
	for j, w := range words[i:] {
		if w < prev {
			return i + j
		}
		prev = w
	}
	return len(words)
}

func ascending(words []uint64) bool { return descent(words, 1) == len(words) }

//go:noinline
func extremes(words []uint64) (lo, hi uint64) {
	lo, hi = words[0], words[0]
	// Two chains of comparisons overlap.
	lo2, hi2 := words[len(words)-1], words[len(words)-1]
	for ; len(words) >= 2; words = words[2:] {
		lo, hi, lo2, hi2 = min(lo, words[0]), max(hi, words[0]), min(lo2, words[1]), max(hi2, words[1])
	}
	return min(lo, lo2), max(hi, hi2)
}

func insertion(words []uint64, rows []uint32) {
	rows = rows[:len(words)]
	for i := 1; i < len(words); i++ {
		w, row := words[i], rows[i]
		j := i
		for ; j > 0 && words[j-1] > w; j-- {
			words[j], rows[j] = words[j-1], rows[j-1]
		}
		words[j], rows[j] = w, row
	}
}

// offsets turns counts into the place where each bucket starts. It returns the
// chance that two rows share a bucket.
func offsets(counts []uint32) float64 {
	sum, squares := uint32(0), uint64(0)
	for i, c := range counts {
		counts[i] = sum
		sum, squares = sum+c, squares+uint64(c)*uint64(c)
	}
	return float64(squares-uint64(sum)) / float64(uint64(sum)*uint64(sum))
}

func identity(perm []uint32) {
	for i := range perm {
		perm[i] = uint32(i)
	}
}
