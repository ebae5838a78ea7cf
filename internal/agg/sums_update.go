package agg

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// method is how a measure's terms become digits in one batch.
type method uint8

const (
	counting     method = iota
	marking             // no digits: rows are only marked as seen
	oneDigit            // an integer that fits a digit
	smallProduct        // a product of 32-bit integers that fits a digit
	wideInteger         // any integer, cut into digits
	splitting           // a double, or a product of two, split on the grid
	rowByRow            // anything, through wide.Num
)

// workspace is the scratch space of updates.
type workspace struct {
	cols    []*vec.Vector
	masks   []vec.Mask
	negate  bool
	methods []method    // by measure
	misses  [][]uint32  // by measure: the rows of the block that its lanes did not take
	lanes   []simd.Lane // storage for terms
	terms   [][]int64   // by lane: what each row of the block adds
	operand [2]simd.Lane
	totals  []int64 // by lane
	total   simd.Total
	unshown vec.Mask
	marked  []uint32
	// A small table is searched for full lanes after the batch, not at each addition.
	small   bool
	offsets [simd.Block]uint32
	copies  [simd.Copies * tinyLanes]int64 // of a tiny table; zeros between blocks
	sizes   []int                          // by measure: b such that its integers lie in [-2^b, 2^b]
	widened [][]int64                      // by column: the block's integers, if some lane has them
}

var (
	zeroLane simd.Lane
	onesLane = func() (l simd.Lane) {
		for i := range l {
			l[i] = 1
		}
		return l
	}()
	groupZero [vec.LongRows]uint32
)

func (s *sums) update(cols []*vec.Vector, masks []vec.Mask, groups []uint32, n int, negate bool) error {
	if s.work == nil {
		m := len(s.measures)
		s.work = &workspace{methods: make([]method, m), sizes: make([]int, m), misses: make([][]uint32, m), widened: make([][]int64, len(cols))}
	}
	k := s.work
	k.cols, k.masks, k.negate = cols, masks, negate
	for m := range s.measures {
		if err := s.choose(m, n); err != nil {
			return err
		}
	}
	if groups == nil {
		groups = groupZero[:n]
	}
	if s.uncounted {
		s.mark(groups[:n])
	}
	for lo := 0; lo < n; lo += simd.TotalRows {
		if err := s.updateRows(groups[:n], lo, min(n, lo+simd.TotalRows)); err != nil {
			return err
		}
	}
	return nil
}

// updateRows adds rows lo to hi, which are few enough that no lane can overflow.
func (s *sums) updateRows(groups []uint32, lo, hi int) error {
	if allSame(groups[lo:hi]) {
		if done, err := s.updateWhole(groups[lo], lo, hi); done || err != nil {
			return err
		}
	}
	if done, err := s.scatterLone(groups, lo, hi); done {
		return err
	}
	k := s.work
	k.small = s.groups <= hi-lo && s.groups*s.stride <= max(2*(hi-lo), tinyGroups*s.stride)
	for ; lo < hi; lo += simd.Block {
		if err := s.updateBlock(groups, lo, min(hi, lo+simd.Block)); err != nil {
			return err
		}
	}
	if k.small && (simd.AnyFull(s.tally.rows) || simd.AnyFull(s.rows)) {
		for g := range uint32(s.groups) {
			if err := cmp.Or(s.relieve(g), s.relieveTally(g)); err != nil {
				return err
			}
		}
	}
	return nil
}

// updateWhole adds rows that are all of one group with one call of a kernel for
// each measure, if every one is a count or fits its window as it lies.
func (s *sums) updateWhole(group uint32, lo, hi int) (done bool, err error) {
	k, n := s.work, hi-lo
	k.totals = vec.Resize(k.totals, s.stride)
	clear(k.totals)
	// Higher powers come later. Taken first, their arithmetic hides the wait for memory.
	for m := len(s.windows) - 1; m >= 0; m-- {
		w, factors := &s.windows[m], s.measures[m].factors
		digits := &k.total.Digits
		clear(digits[:])
		switch method := k.methods[m]; {
		case method == marking:
		case method == counting:
			digits[0] = int64(s.mask(m, lo).Count(n))
		case method == oneDigit || method == wideInteger:
			if !totalIntegers(digits, k.cols[factors[0]], s.mask(m, lo), lo, hi, method == wideInteger) {
				return false, nil
			}
		case method != splitting || w.digits == 0 || w.bypass > 0 || k.cols[factors[0]].Phys != vec.F64 ||
			k.cols[factors[len(factors)-1]].Phys != vec.F64 || !s.totalSplit(m, lo, hi):
			return false, nil
		case len(factors) == 1:
			s.ends.of(factors[0], s.measures[m].selection).include(lo, hi, k.total.Ends)
		}
		w.blocks += n / simd.Block
		copy(k.totals[w.at:], digits[:w.digits])
	}
	for i := 0; k.negate && i < len(k.totals); i++ {
		k.totals[i] = -k.totals[i]
	}
	if addLanes(s.change(group), k.totals) {
		err = s.relieve(group)
	}
	return true, err
}

// farSeen is the number of groups whose marks leave the nearer caches.
const farSeen = 1 << 20

// mark notes that groups have a row, unless all are known to have one.
func (s *sums) mark(groups []uint32) {
	at := bytes.IndexByte(s.seen[s.allSeen:], 0)
	if at < 0 {
		s.allSeen = len(s.seen)
		return
	}
	s.allSeen += at
	k, seen, mask := s.work, s.seen, s.mask(rowCount, 0)
	if s.witness != rowCount {
		shown := s.mask(s.witness, 0)
		if shown == nil {
			return
		}
		rest := k.unshown.Fill(len(groups), false)
		for w := range rest {
			rest[w] = mask.Word(w, len(groups)) &^ shown[w]
		}
		mask = rest
	}
	if allSame(groups) {
		seen[groups[0]] |= byte(min(1, mask.Count(len(groups))))
		return
	}
	if mask != nil {
		k.marked = vec.Resize(k.marked, len(groups))
		groups = k.marked[:simd.Compact(k.marked, groups, mask)]
	}
	for part := range slices.Chunk(groups, simd.PrefetchRows) {
		groups = groups[len(part):]
		if len(seen) > farSeen {
			simd.Prefetch(seen, 1, groups)
		}
		for _, g := range part {
			seen[g] = 1
		}
	}
}

// choose picks measure m's method for the batch, and makes room for integers.
func (s *sums) choose(m, n int) error {
	meas, k := s.measures[m], s.work
	switch {
	case m == rowCount && s.uncounted:
		k.methods[m] = marking
		return nil
	case len(meas.factors) == 0:
		k.methods[m] = counting
		return nil
	case len(meas.factors) > 2 || meas.field != whole:
		k.methods[m] = rowByRow
		return nil
	}
	size, widest := 0, 0 // in bits, of the product and of one factor
	for _, col := range meas.factors {
		if v := k.cols[col]; v.Phys.IsInt() {
			b := s.magnitude(v, k.masks[meas.selection], n)
			size, widest = size+b, max(widest, b)
		}
	}
	switch single := len(meas.factors) == 1; {
	case single && !meas.floats && size <= digitBits:
		k.methods[m] = oneDigit
	case single && !meas.floats:
		k.methods[m] = wideInteger
	case !meas.floats && size <= digitBits && widest < 32:
		k.methods[m] = smallProduct
	case widest <= 53:
		k.methods[m] = splitting
	default:
		k.methods[m] = rowByRow
	}
	if k.sizes[m] = size; meas.floats {
		return nil
	}
	_, err := s.cover(m, 0, max(1, size))
	return err
}

// magnitude returns b such that the selected rows of v lie in [-2^b, 2^b].
func (s *sums) magnitude(v *vec.Vector, mask vec.Mask, n int) int {
	r := v.Range()
	if v.Phys == vec.I64 && !v.Bounds.Known {
		lo, hi := simd.MinMax(vec.Data[int64](v)[:n], mask)
		r = vec.Between(min(lo, 0), max(hi, 0))
	}
	if r.Known {
		return bits.Len64(uint64(max(^r.Min, r.Max, 0)))
	}
	var hi, lo uint64
	for i, x := range vec.Data[wide.Int128](v)[:n] {
		if sign := uint64(x.Hi >> 63); mask.Has(i) {
			hi, lo = hi|(uint64(x.Hi)^sign), lo|(x.Lo^sign)
		}
	}
	if hi != 0 {
		return 64 + bits.Len64(hi)
	}
	return bits.Len64(lo)
}

func (s *sums) updateBlock(groups []uint32, lo, hi int) error {
	k, n := s.work, hi-lo
	for m := range s.windows {
		if k.methods[m] == splitting && s.windows[m].digits == 0 {
			if err := s.place(m, lo, hi); err != nil {
				return err
			}
		}
	}
	if s.touched = true; s.stride > crowd {
		if err := s.charge.Cover(s.acct, s.stride*8*len(zeroLane)); err != nil {
			return err
		}
	}
	k.lanes, k.terms = vec.Resize(k.lanes, s.stride), vec.Resize(k.terms, s.stride)
	for i := range k.terms {
		k.terms[i] = zeroLane[:n]
	}
	clear(k.widened)
	// Rows that are all of one group are summed in registers, not in its row.
	single := allSame(groups[lo:hi])
	full := false
	for m := range s.windows {
		k.misses[m] = k.misses[m][:0]
		if single {
			full = s.total(m, s.row(groups[lo]), lo, hi) || full
		} else {
			s.fill(m, lo, hi)
		}
	}
	var err error
	if !single {
		err = s.scatter(groups, lo, hi)
	} else if full {
		err = s.relieve(groups[lo])
	}
	if err != nil {
		return err
	}
	for m, rows := range k.misses {
		if len(rows) > 0 {
			if err := s.rescue(m, groups, rows, lo, hi); err != nil {
				return err
			}
		}
	}
	return nil
}

func allSame(groups []uint32) bool {
	// What is left of groupZero ends where it does.
	if len(groups) == 1 || &groups[:cap(groups)][cap(groups)-1] == &groupZero[len(groupZero)-1] {
		return true
	}
	b := vec.Cast[byte](groups)
	return groups[0] == groups[len(groups)-1] && string(b[4:]) == string(b[:len(b)-4])
}

// mask returns measure m's selection from row lo, a multiple of 64, on.
func (s *sums) mask(m, lo int) vec.Mask {
	if mask := s.work.masks[s.measures[m].selection]; mask != nil {
		return mask[lo>>6:]
	}
	return nil
}

// total adds measure m's terms to one row, and reports whether a lane is full.
func (s *sums) total(m int, row []int64, lo, hi int) bool {
	w, k := &s.windows[m], s.work
	digits := &k.total.Digits
	clear(digits[:])
	switch {
	case k.methods[m] == counting:
		digits[0] = int64(s.mask(m, lo).Count(hi - lo))
	case k.methods[m] == splitting && w.digits > 0 && w.bypass == 0 && s.totalSplit(m, lo, hi):
		w.blocks++
	default:
		s.fill(m, lo, hi)
		for d := range w.digits {
			digits[d] = simd.SumInts(k.terms[w.at+d], nil)
		}
	}
	if k.negate {
		for d := range digits {
			digits[d] = -digits[d]
		}
	}
	return addLanes(row[w.at:], digits[:w.digits])
}

func (s *sums) totalSplit(m, lo, hi int) bool {
	x, y := s.doubles(m, lo, hi)
	return s.grid(m).Total(&s.work.total, x, y, s.mask(m, lo), s.ahead(m, lo))
}

func (s *sums) grid(m int) *simd.Grid {
	w := &s.windows[m]
	if w.grid == nil {
		w.grid = simd.NewGrid(w.low, w.digits)
	}
	return w.grid
}
