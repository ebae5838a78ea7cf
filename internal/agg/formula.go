package agg

import (
	"math"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// term is what is summed for each row: the product of some arguments.
type term struct {
	powers [2]uint8 // of the first and second argument; both zero to count
	field  field
}

// field picks the integer that stands for an argument which is an interval.
type field uint8

const (
	whole field = iota
	months
	days
	micros
)

// The terms, where x is the first argument and y the second.
var (
	one = term{}
	x1  = term{powers: [2]uint8{1, 0}}
	x2  = term{powers: [2]uint8{2, 0}}
	x3  = term{powers: [2]uint8{3, 0}}
	x4  = term{powers: [2]uint8{4, 0}}
	y1  = term{powers: [2]uint8{0, 1}}
	y2  = term{powers: [2]uint8{0, 2}}
	xy  = term{powers: [2]uint8{1, 1}}
)

// formula is a function of the count of rows and the exact sums of some terms,
// over the rows that have no NULL argument.
type formula struct {
	terms []term
	// anyRows is set if finish asks of a count only whether it is zero.
	anyRows bool
	// finish builds the results of t's groups in out.
	finish func(t *totals, out *vec.Buffer) error
}

// totals is a formula's view of a batch of groups. Terms are numbered as the
// formula lists them, and groups from zero.
type totals struct {
	f      *Func
	counts []int64

	sums     *sums
	measures []int
	first    uint32
	filled   vec.Mask
	lanes    [2][]int64
	compact  []wide.Int128
	nums     []*wide.Num
	used     int
}

func (s *sums) finish(c *boundCall, out *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	t := &s.totals
	t.f, t.sums, t.measures, t.first = c.Func, s, c.measures[1:], uint32(lo)
	t.counts = vec.Resize(t.counts, hi-lo)
	w := &s.windows[c.measures[0]]
	if w.digits == 0 {
		simd.Convert(t.counts, vec.Cast[int8](s.seen[lo:hi]))
		if s.allSeen < hi {
			for _, i := range s.occupied(new(vec.Mask), lo, hi).Rows(nil, hi-lo) {
				t.counts[i] = 1
			}
		}
	}
	if w.digits > 0 {
		s.readLane(t.counts, lo, w.at)
	}
	if w.digits > 1 || len(w.outliers.index) > lo {
		for i := range t.counts {
			n, ok := s.value(&s.c, c.measures[0], uint32(lo+i)).Int()
			if !ok || !n.IsInt64() {
				return nil, fault.New(fault.Limit, "a group has more than 2^63 rows")
			}
			t.counts[i] = n.Int64()
		}
	}
	return out.Vector(), c.Func.formula.finish(t, out)
}

// readLane copies a lane of the groups from first on.
func (s *sums) readLane(dst []int64, first, lane int) {
	rows, stride, at := s.rows, s.stride, first*s.stride+lane
	for i := range dst {
		dst[i], at = rows[at], at+stride
	}
}

// start makes out a vector of the function's type, NULL for groups with no rows.
func (t *totals) start(out *vec.Buffer, p vec.Phys) *vec.Vector {
	v := out.Reset(t.f.Type, p, len(t.counts))
	if simd.Within(t.filled.Fill(v.Len, false), t.counts, 0, 0, true); t.filled.Count(v.Len) < v.Len {
		copy(out.Validity(), t.filled)
	}
	return v
}

// num returns a scratch number that lasts until release.
func (t *totals) num() *wide.Num {
	if t.used == len(t.nums) {
		t.nums = append(t.nums, new(wide.Num))
	}
	t.used++
	return t.nums[t.used-1]
}

func (t *totals) release() { t.used = 0 }

// sum returns the sum of group i's finite values of a term, as stored: a
// decimal's scale is not applied.
func (t *totals) sum(term, i int) *wide.Num {
	return t.sums.value(t.num(), t.measures[term], t.first+uint32(i))
}

// special returns the sum of group i's other values of a term: 0 if it has none.
func (t *totals) special(term, i int) float64 {
	if !t.sums.windows[t.measures[term]].special {
		return 0
	}
	switch c := t.sums.specials(t.measures[term], t.first+uint32(i)); {
	case c[nans] != 0 || c[positiveInfinities] != 0 && c[negativeInfinities] != 0:
		return vec.NaN
	case c[positiveInfinities] != 0:
		return math.Inf(1)
	case c[negativeInfinities] != 0:
		return math.Inf(-1)
	}
	return 0
}

// digits returns every group's sum of a term as (low + high × 2^digitBits) × 2^exp, with no
// high if it has one digit. It returns no low if they may not all be finite and that small.
func (t *totals) digits(term int) (low, high []int64, exp int) {
	s := t.sums
	w := &s.windows[t.measures[term]]
	if w.digits == 0 || w.digits > len(t.lanes) || w.special {
		return nil, nil, 0
	}
	for i := int(t.first); i < min(len(w.outliers.index), int(t.first)+len(t.counts)); i++ {
		if w.outliers.index[i] != 0 {
			return nil, nil, 0
		}
	}
	var lanes [2][]int64
	for d := range w.digits {
		t.lanes[d] = vec.Resize(t.lanes[d], len(t.counts))
		lanes[d] = t.lanes[d]
		s.readLane(lanes[d], int(t.first), w.at+d)
	}
	return lanes[0], lanes[1], w.low
}

// joined returns row i of what digits gave, in one piece.
func joined(low, high []int64, i int) wide.Int128 {
	if high == nil {
		return wide.From64(low[i])
	}
	return wide.From64(low[i]).Add(wide.Int128{Lo: uint64(high[i]) << digitBits, Hi: high[i] >> (64 - digitBits)})
}

// times returns the product of some numbers.
func (t *totals) times(x *wide.Num, more ...*wide.Num) *wide.Num {
	for _, y := range more {
		x = t.num().Mul(x, y)
	}
	return x
}

func (t *totals) minus(x, y *wide.Num) *wide.Num { return t.num().Sub(x, y) }

func (t *totals) plus(x, y *wide.Num) *wide.Num { return t.num().Add(x, y) }

func (t *totals) int(n int64) *wide.Num { return t.num().SetInt64(n) }

// scaled returns x times the power of ten by which each of the given arguments is stored.
func (t *totals) scaled(x *wide.Num, args ...int) *wide.Num {
	for _, arg := range args {
		if scale := t.f.Args[arg].Scale; scale > 0 {
			x = t.times(x, t.num().SetInt(wide.Pow10[scale]))
		}
	}
	return x
}
