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
)

// radix sorts 64-bit words, stably, in cache.
//
// It counts on only the leading bits in which the words differ, enough of them
// that few words share a bucket, and then repairs the buckets that are still
// out of order. So the cost follows the number of rows, not the key's width.
type radix struct {
	low, high [1 << digitBits]uint32
	items     []uint32 // between the passes: the row number above the high digit
	words     []uint64
	local     []uint32
	rows      []uint32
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
		r.twoPasses(perm, src, base, shift, lowBits, highBits)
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

func (r *radix) twoPasses(perm []uint32, src []uint64, base uint64, shift, lowBits, highBits uint) {
	clear(r.low[:1<<lowBits])
	clear(r.high[:1<<highBits])
	r.items = vec.Resize(r.items, len(src))
	// Each loop is its own function with one variable shift, so that all it needs
	// stays in registers.
	digits(perm, src, base, shift)
	countDigits(&r.low, &r.high, perm, lowBits)
	offsets(r.low[:1<<lowBits])
	offsets(r.high[:1<<highBits])
	scatterLow(r.items, perm, &r.low, lowBits, highBits)
	scatterHigh(perm, r.items, &r.high, highBits)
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
	for _, w := range words {
		lo, hi = min(lo, w), max(hi, w)
	}
	return lo, hi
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

// offsets turns counts into the place where each bucket starts.
func offsets(counts []uint32) {
	sum := uint32(0)
	for i, c := range counts {
		counts[i] = sum
		sum += c
	}
}

func identity(perm []uint32) {
	for i := range perm {
		perm[i] = uint32(i)
	}
}
