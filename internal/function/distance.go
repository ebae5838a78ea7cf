package function

import (
	"math/bits"
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/vec"
)

// These compare bytes, as DuckDB's do, so a character beyond ASCII counts several times.

func (r *Registry) addDistances() {
	r.fixed("levenshtein,editdist3", "(a VARCHAR, b VARCHAR) BIGINT", "the fewest insertions, deletions and replacements of bytes that turn a into b", compares((*call).Ints, (*comparer).levenshtein))
	r.fixed("damerau_levenshtein", "(a VARCHAR, b VARCHAR) BIGINT", "levenshtein, where swapping two neighbours is one step too", compares((*call).Ints, (*comparer).damerau))
	r.fixed("hamming,mismatches", "(a VARCHAR, b VARCHAR) BIGINT", "the places at which two texts of one length differ", compares((*call).Ints, (*comparer).hamming))
	r.fixed("jaccard", "(a VARCHAR, b VARCHAR) DOUBLE", "the share of the distinct bytes in either that are in both", compares((*call).Floats, (*comparer).jaccard))
	r.fixed("jaro_similarity", "(a VARCHAR, b VARCHAR, [cutoff DOUBLE]) DOUBLE", "Jaro's similarity, from 0 to 1; 0 if it is below the cutoff", withCutoff(compares((*call).Floats, (*comparer).jaro)))
	r.fixed("jaro_winkler_similarity", "(a VARCHAR, b VARCHAR, [cutoff DOUBLE]) DOUBLE", "jaro_similarity, raised for a common start", withCutoff(compares((*call).Floats, (*comparer).jaroWinkler)))
}

// maxPairs bounds the product of two lengths, which the work of a comparison grows with.
const maxPairs = 100_000_000

const tooManyPairs = "the product of the two lengths is over the limit of 100,000,000"

// comparer is the scratch space of one kernel.
type comparer struct {
	c     *call
	cells []int32
}

// room returns n zeroed cells, or nil if the call has stopped for want of them.
func (w *comparer) room(n int) []int32 {
	if !w.c.Afford(4 * n) {
		return nil
	}
	w.cells = vec.Resize(w.cells, n)
	clear(w.cells)
	return w.cells
}

func compares[T any](result expr.Writer[T], f func(w *comparer, a, b string) (T, string)) expr.Function {
	return expr.Function{Fails: true, Open: func() expr.Kernel {
		var w comparer
		return func(c *call) {
			w.c = c
			a, b, out := c.Args[0].Texts(), c.Args[1].Texts(), result(c)
			for _, i := range c.Rows() {
				var reason string
				if out[i], reason = f(&w, a.At(i), b.At(i)); reason != "" {
					c.Fail(i, reason)
				}
			}
		}
	}}
}

func withCutoff(fn expr.Function) expr.Function {
	open := fn.Open
	fn.Open = func() expr.Kernel {
		run := open()
		return func(c *call) {
			if run(c); len(c.Args) < 3 {
				return
			}
			cutoff, out := c.Args[2].Floats(), vec.Data[float64](c.Out)
			for _, i := range c.Rows() {
				if out[i] < cutoff.At(i) {
					out[i] = 0
				}
			}
		}
	}
	return fn
}

func (w *comparer) levenshtein(a, b string) (int64, string) {
	if len(a)*len(b) > maxPairs {
		return 0, tooManyPairs
	}
	if len(a) < len(b) {
		a, b = b, a
	}
	row := w.room(len(b) + 1)
	if row == nil {
		return 0, ""
	}
	for j := range row {
		row[j] = int32(j)
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j+1]+1, row[j]+1)
		}
	}
	return int64(row[len(b)]), ""
}

// damerau follows Lowrance and Wagner, so a swapped pair may be edited further.
func (w *comparer) damerau(a, b string) (int64, string) {
	if len(a)*len(b) > maxPairs {
		return 0, tooManyPairs
	}
	width := len(b) + 1
	d := w.room((len(a) + 1) * width)
	if d == nil {
		return 0, ""
	}
	for j := range width {
		d[j] = int32(j)
	}
	var lastRow [256]int // where each byte last was in a, from 1
	for i := 1; i <= len(a); i++ {
		row, above, lastColumn := d[i*width:], d[(i-1)*width:], 0
		row[0] = int32(i)
		for j := 1; j < width; j++ {
			k, l, cost := lastRow[b[j-1]], lastColumn, int32(1)
			if a[i-1] == b[j-1] {
				cost, lastColumn = 0, j
			}
			if row[j] = min(above[j-1]+cost, above[j]+1, row[j-1]+1); k > 0 && l > 0 {
				row[j] = min(row[j], d[(k-1)*width+l-1]+int32(i-k+j-l-1))
			}
		}
		lastRow[a[i-1]] = i
	}
	return int64(d[len(d)-1]), ""
}

func (*comparer) hamming(a, b string) (n int64, reason string) {
	if len(a) != len(b) || a == "" {
		return 0, "the texts must have the same number of bytes, and not be empty"
	}
	for i := range len(a) {
		if a[i] != b[i] {
			n++
		}
	}
	return n, ""
}

func (*comparer) jaccard(a, b string) (float64, string) {
	if a == "" || b == "" {
		return 0, "neither text may be empty"
	}
	var sets [2][4]uint64
	for k, s := range [...]string{a, b} {
		for _, c := range []byte(s) {
			sets[k][c>>6] |= 1 << (c & 63)
		}
	}
	both, either := 0, 0
	for i, x := range sets[0] {
		both, either = both+bits.OnesCount64(x&sets[1][i]), either+bits.OnesCount64(x|sets[1][i])
	}
	return float64(both) / float64(either), ""
}

func (w *comparer) jaro(a, b string) (float64, string) {
	if len(a)*len(b) > maxPairs {
		return 0, tooManyPairs
	}
	marks := w.room(len(a) + len(b))
	if len(marks) == 0 {
		return 0, ""
	}
	inA, inB, reach, common := marks[:len(a)], marks[len(a):], max(max(len(a), len(b))/2-1, 0), 0
	for j := range len(b) {
		for i := max(0, j-reach); i < min(len(a), j+reach+1); i++ {
			if inA[i] == 0 && a[i] == b[j] {
				inA[i], inB[j], common = 1, 1, common+1
				break
			}
		}
	}
	if common == 0 {
		return 0, ""
	}
	misplaced, i := 0, 0
	for j := range len(b) {
		if inB[j] == 0 {
			continue
		}
		if i += slices.Index(inA[i:], 1); a[i] != b[j] {
			misplaced++
		}
		i++
	}
	m := float64(common)
	return (m/float64(len(a)) + m/float64(len(b)) + float64(common-misplaced/2)/m) / 3, ""
}

func (w *comparer) jaroWinkler(a, b string) (float64, string) {
	const threshold, longestStart, weight = 0.7, 4, 0.1
	x, reason := w.jaro(a, b)
	same := 0
	for x > threshold && same < min(len(a), len(b), longestStart) && a[same] == b[same] {
		same++
	}
	return x + float64(float64(same)*weight*(1-x)), reason
}
