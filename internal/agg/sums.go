package agg

import (
	"math"
	"sync/atomic"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// An exact sum is a few signed digits in int64 lanes, each counting units 2^51
// times those of the one below. The lanes of all a query's sums make one row for
// each group, so that one vector addition updates several:
//
//	| count | Σx: digit 0, digit 1 | Σx²: digit 0, 1, 2, NaNs, +∞s, -∞s | padding |
//
// A sum's digits are a window on the whole range of exponents, placed where its
// values are and widened when they keep missing it. What lies outside goes to a
// sparse table of full-range sums. Between updates every lane is under 2^62 in
// size and a batch adds at most that, so none overflows.
const digitBits = simd.DigitBits

// measure is one sum, of the product of some columns over a selection of rows.
type measure struct {
	selection int
	factors   []int // none to count rows
	field     field
	floats    bool // whether a factor is a float
	// Every sum of up to 2^64 terms is a multiple of 2^low and less than 2^high.
	low, high int
	// anchor is the exponent of some digit's unit. Tables share it, so that their
	// lanes line up. The first to see a value sets it.
	anchor atomic.Int64
}

const unanchored = math.MinInt64

func newMeasure(sel int, factors []int, f field, typs []types.Type) *measure {
	m := &measure{selection: sel, factors: factors, field: f, high: 64}
	for _, col := range factors {
		if typs[col].IsFloat() {
			m.floats, m.low, m.high = true, m.low-1074, m.high+1024
		} else {
			m.high += 128
		}
	}
	if m.floats {
		m.anchor.Store(unanchored)
	}
	return m
}

// window is where one table keeps one measure.
type window struct {
	low, digits int  // digit d counts units of 2^(low + d×digitBits)
	special     bool // three lanes follow the digits, counting the terms that are not finite
	at, room    int  // the first lane, and how many are set aside from there
	grid        *simd.Grid
	outliers    outliers

	blocks, missed int // blocks seen, and those with a value outside the window
	bypass         int // blocks for which the kernel is not worth trying
}

// The lanes that count terms which are not finite.
const (
	nans = iota
	positiveInfinities
	negativeInfinities
	specialLanes
)

func (w *window) lanes() int {
	if w.special {
		return w.digits + specialLanes
	}
	return w.digits
}

func (w *window) high() int { return w.low + w.digits*digitBits }

// sums holds every measure of a Set for some groups.
type sums struct {
	acct     *mem.Account
	measures []*measure
	windows  []window
	groups   int
	stride   int
	rows     []int64
	tally    tally
	layouts  int  // how often the rows have been laid out afresh
	touched  bool // whether any lane may be other than zero
	// Where no result needs the number of rows, it gets no lane. A byte then says
	// whether a group has any, as do all before allSeen. It leaves out the rows that
	// the witness takes, since that sum shows them.
	uncounted bool
	witness   int
	seen      []byte
	allSeen   int
	dense     bool // every group is made for a row, and so starts as seen

	work   *workspace  // for updates
	charge mem.Scratch // of its lanes, if they are many
	ends   knownEnds   // of the batch
	totals totals      // for finishing
	a, b   wide.Num
	c      wide.Num
}

func newSums(set *Set) sums {
	s := sums{acct: set.env.Mem, measures: set.measures, windows: make([]window, len(set.measures)), uncounted: set.uncounted, witness: set.witness}
	for i, m := range s.measures {
		w := &s.windows[i]
		w.outliers = newOutliers(s.acct, m)
		if w.at = s.stride; !m.floats && (i != rowCount || !s.uncounted) {
			w.digits, w.room = 1, 1
			s.stride++
		}
	}
	s.stride = padded(s.stride)
	return s
}

// padded is the stride for a number of lanes: whole vectors of two or four.
func padded(lanes int) int {
	if lanes == 1 {
		return 1
	}
	return (lanes + 1) &^ 1
}

func (s *sums) row(group uint32) []int64 { return s.rows[int(group)*s.stride:][:s.stride] }

// change returns a group's row for writing.
func (s *sums) change(group uint32) []int64 {
	s.touched = true
	return s.row(group)
}

func (s *sums) grow(n int) (err error) {
	if s.uncounted {
		if s.seen, err = mem.Grow(s.acct, s.seen, n); err != nil {
			return err
		}
		for s.dense && s.allSeen < n {
			s.allSeen += copy(s.seen[s.allSeen:n], vec.Cast[byte](oneBytes))
		}
	}
	if s.rows, err = mem.Grow(s.acct, s.rows, n*s.stride); err == nil {
		s.groups = n
	}
	return err
}

// cover widens measure m's window to the exponents lo to hi, and reports whether
// a window that wide is possible.
func (s *sums) cover(m, lo, hi int) (bool, error) {
	w := &s.windows[m]
	if w.digits > 0 {
		if lo >= w.low && hi <= w.high() {
			return true, nil
		}
		lo, hi = min(lo, w.low), max(hi, w.high())
	}
	if hi-lo > simd.MaxDigits*digitBits {
		return false, nil
	}
	// Room on top for larger values and for long sums; the rest is left below.
	const headroom = 10
	s.measures[m].anchor.CompareAndSwap(unanchored, int64(hi+headroom))
	low := lo - ((lo-int(s.measures[m].anchor.Load()))%digitBits+digitBits)%digitBits
	digits := (hi - low + digitBits - 1) / digitBits
	if digits > simd.MaxDigits || low < simd.MinUnit || low+digits*digitBits > simd.MaxUnit {
		return false, nil
	}
	return true, s.reshape(m, low, digits, w.special)
}

// reshape gives measure m a window that contains its present one.
func (s *sums) reshape(m, low, digits int, special bool) error {
	if err := s.endTally(); err != nil {
		return err
	}
	w := s.windows[m]
	w.low, w.digits, w.special, w.grid = low, digits, special, nil
	old := &s.windows[m]
	if w.lanes() > old.room {
		if err := s.makeRoom(m, w.lanes()); err != nil {
			return err
		}
	}
	up := (old.low - low) / digitBits
	if old.digits == 0 {
		up = 0
	}
	for g := 0; s.touched && g < s.groups && (up > 0 || old.special); g++ {
		lanes := s.row(uint32(g))[old.at:][:old.room]
		if isZero(lanes) {
			continue
		}
		copy(lanes[digits:], lanes[old.digits:old.lanes()])
		copy(lanes[up:], lanes[:old.digits])
		clear(lanes[:up])
		clear(lanes[up+old.digits : digits])
	}
	w.at, w.room = old.at, old.room
	*old = w
	return nil
}

// makeRoom lays the rows out afresh, with the given number of lanes for measure m.
// Doing that for each of very many measures would take quadratic time, so after
// the first few times it makes as much room for all those like m.
func (s *sums) makeRoom(m, lanes int) error {
	const singly = 16
	room := func(i int) int {
		a, b := s.measures[i], s.measures[m]
		if i == m || s.layouts >= singly && a.floats == b.floats && len(a.factors) == len(b.factors) {
			return max(lanes, s.windows[i].room)
		}
		return s.windows[i].room
	}
	// Each move is of lanes that stay together.
	type move struct{ from, to, n int }
	moves, used := []move{{}}, 0
	for i := range s.windows {
		w := &s.windows[i]
		moves[len(moves)-1].n += w.room
		if used += room(i); room(i) > w.room {
			moves = append(moves, move{from: w.at + w.room, to: used})
		}
	}
	stride := padded(used)
	rows, err := mem.Alloc[int64](s.acct, s.groups*stride)
	if err != nil {
		return err
	}
	for g := 0; s.touched && g < s.groups; g++ {
		src, dst := s.row(uint32(g)), rows[g*stride:][:stride]
		if isZero(src) {
			continue // and its page of the new table may stay untouched
		}
		for _, x := range moves {
			copy(dst[x.to:], src[x.from:][:x.n])
		}
	}
	mem.Free(s.acct, s.rows)
	s.rows, s.stride, used = rows, stride, 0
	for i := range s.windows {
		w := &s.windows[i]
		w.at, w.room = used, room(i)
		used += w.room
	}
	s.layouts++
	return nil
}

func isZero(lanes []int64) bool {
	var bits int64
	for _, x := range lanes {
		bits |= x
	}
	return bits == 0
}

// relieve brings a group's full lanes back into range, by carrying to the next
// digit, or from the top one, to the outliers.
func (s *sums) relieve(group uint32) error {
	row := s.row(group)
	for m := range s.windows {
		w := &s.windows[m]
		digits := row[w.at:][:w.digits]
		for d, x := range digits {
			switch {
			case !simd.Full(x):
			case d+1 < len(digits) && !simd.Full(digits[d+1]):
				digits[d], digits[d+1] = x&(1<<digitBits-1), digits[d+1]+x>>digitBits
				if simd.Full(digits[d+1]) {
					return s.relieve(group)
				}
			default:
				if err := w.outliers.add(group, x, w.low+d*digitBits); err != nil {
					return err
				}
				digits[d] = 0
			}
		}
	}
	return nil
}

// deposit adds any exact number to a group's sum.
func (s *sums) deposit(m int, group uint32, x *wide.Num) error {
	if x.Sign() == 0 {
		return nil
	}
	lo, hi := x.Span()
	fits, err := s.cover(m, lo, hi)
	if err != nil {
		return err
	}
	w := &s.windows[m]
	if !fits {
		return w.outliers.addNum(group, x)
	}
	full := false
	for d := range w.digits {
		lane := &s.change(group)[w.at+d]
		*lane += x.Digit(w.low+d*digitBits, digitBits)
		full = full || simd.Full(*lane)
	}
	if full {
		return s.relieve(group)
	}
	return nil
}

// depositSpecial counts n terms of one of the kinds that are not finite. The count
// is at most that of rows, so it needs no relief.
func (s *sums) depositSpecial(m int, group uint32, kind int, n int64) error {
	w := &s.windows[m]
	if !w.special {
		if err := s.reshape(m, w.low, w.digits, true); err != nil {
			return err
		}
	}
	s.change(group)[w.at+w.digits+kind] += n
	return nil
}

// settle adds the terms that were put off. It precedes any reading.
func (s *sums) settle() error {
	if err := s.endTally(); err != nil {
		return err
	}
	for m := range s.windows {
		if err := s.windows[m].outliers.settle(); err != nil {
			return err
		}
	}
	return nil
}

// value sets z to the sum of a group's finite terms.
func (s *sums) value(z *wide.Num, m int, group uint32) *wide.Num {
	w := &s.windows[m]
	digits := s.row(group)[w.at:][:w.digits]
	if w.outliers.of(group) == nil {
		return z.SetDigits(digits, digitBits, w.low)
	}
	return z.Add(s.a.SetDigits(digits, digitBits, w.low), w.outliers.value(&s.b, group))
}

// specials returns a group's counts of terms that are not finite.
func (s *sums) specials(m int, group uint32) (counts [specialLanes]int64) {
	if w := &s.windows[m]; w.special {
		copy(counts[:], s.row(group)[w.at+w.digits:])
	}
	return counts
}

// occupied sets in mask those of groups lo to hi that have had a row.
func (s *sums) occupied(mask *vec.Mask, lo, hi int) vec.Mask {
	all := s.uncounted && hi <= s.allSeen
	w, bits := &s.windows[rowCount], mask.Fill(hi-lo, all)
	if hi = min(hi, s.groups); lo >= hi || all {
		return bits
	}
	if s.uncounted {
		w = &s.windows[s.witness]
		simd.Within(bits, vec.Cast[int8](s.seen[lo:hi]), 1, 1, false)
	}
	rows, stride := s.rows, s.stride
	if stride == 1 && !s.uncounted {
		simd.Within(bits, rows[lo:hi], 0, 0, true)
	}
	for lane := w.at; lane < w.at+w.digits && (stride > 1 || s.uncounted); lane++ {
		for first := lo; first < hi; first += 64 {
			var word uint64
			for at := (min(hi, first+64)-1)*stride + lane; at >= first*stride; at -= stride {
				word = 2*word + uint64(rows[at]|-rows[at])>>63
			}
			bits[(first-lo)>>6] |= word
		}
	}
	for g := lo; g < min(hi, len(w.outliers.index)); g++ {
		if w.outliers.of(uint32(g)) != nil {
			bits.Set(g - lo)
		}
	}
	return bits
}

func (s *sums) reset() {
	s.tally.free(s.acct)
	s.groups, s.rows, s.seen, s.allSeen = 0, s.rows[:0], s.seen[:0], 0
	for m := range s.windows {
		s.windows[m].outliers.reset()
	}
}

func (s *sums) rest() {
	s.work = nil
	s.charge.Release(s.acct)
}

func (s *sums) free() {
	s.tally.free(s.acct)
	s.charge.Release(s.acct)
	mem.Free(s.acct, s.rows)
	mem.Free(s.acct, s.seen)
	s.groups, s.rows, s.seen, s.allSeen = 0, nil, nil, 0
	for m := range s.windows {
		s.windows[m].outliers.free()
	}
}
