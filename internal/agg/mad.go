package agg

import (
	"cmp"
	"math"
	"sort"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// bindMad is the median of the distances from the median, neither of them rounded.
func bindMad(f *Func) error {
	switch t := f.Args[0]; {
	case t.IsNumber():
		f.Type = types.Of(types.Double)
	case t.IsTemporal():
		f.Type = types.Of(types.Interval)
	default:
		return f.refuse("a number, a date, a time or an interval")
	}
	f.newState = func(cfg Config) State { return &madState{bag: newBag(cfg)} }
	return nil
}

type madState struct {
	bag
	median, left, right, sum extended
	scratch                  wide.Num
	value                    []byte
	err                      error // the first that reading a value met
}

// extended is an exact number, unless it is infinite or NaN.
type extended struct {
	num  wide.Num
	kind extendedKind
}

type extendedKind uint8

// The kinds, in the order of distances.
const (
	finiteNumber extendedKind = iota
	infiniteNumber
	notANumber
)

func (x *extended) add(y *extended) {
	x.num.Add(&x.num, &y.num)
	x.kind = max(x.kind, y.kind)
}

func (s *madState) Finish(out *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	s.err = nil
	return s.finishEach(out, lo, hi, func(row int) error {
		lower, upper := (s.view.n-1)/2, s.view.n/2
		s.read(&s.median, lower).add(s.read(&s.right, upper))
		s.median.num.Scale(-1)
		if s.sum.kind = notANumber; s.median.kind == finiteNumber {
			first := s.distance(lower)
			s.sum.num.Set(&first.num)
			s.sum.kind = first.kind
			s.sum.add(s.distance(upper))
		}
		switch {
		case s.err != nil:
			return s.err
		case s.sum.kind == finiteNumber:
			return storeRatio(out, row, s.cfg.Func.Args[0], &s.sum.num, s.scratch.SetInt64(2))
		case s.sum.kind == infiniteNumber:
			vec.Data[float64](out.Vector())[row] = math.Inf(1)
		default:
			vec.Data[float64](out.Vector())[row] = vec.NaN
		}
		return nil
	})
}

// read sets x to the value of the given rank.
func (s *madState) read(x *extended, rank int) *extended {
	if s.err == nil {
		s.value, s.err = s.view.at(s.value[:0], rank)
	}
	stored, _, _ := readInt(s.value)
	x.kind = finiteNumber
	switch f := rankFloat(stored.Int64()); {
	case !s.cfg.Func.Args[0].IsFloat():
		x.num.SetInt(stored)
	case f != f:
		x.kind = notANumber
	case math.IsInf(f, 0):
		x.kind = infiniteNumber
	default:
		x.num.SetFloat(f)
	}
	return x
}

// distance returns the distance from the median that has rank k, a middle one.
//
// The k+1 nearest values are neighbours in sorted order. As a window of that many
// slides up, its left end comes nearer and its right end recedes, so the best
// window is on one side or the other of where the two cross.
func (s *madState) distance(k int) *extended {
	windows := s.view.n - k
	cross := sort.Search(windows, func(i int) bool { return s.ends(i, i+k) <= 0 })
	if s.ends(max(0, cross-1), min(cross, windows-1)+k) < 0 && cross > 0 || cross == windows {
		return &s.left
	}
	return &s.right
}

// ends measures how far rank i is below the median and rank j above, and compares the two.
func (s *madState) ends(i, j int) int {
	s.read(&s.left, i).num.Sub(&s.median.num, &s.left.num)
	s.read(&s.right, j).num.Sub(&s.right.num, &s.median.num)
	if s.left.kind != finiteNumber || s.right.kind != finiteNumber {
		return cmp.Compare(s.left.kind, s.right.kind)
	}
	return s.scratch.Sub(&s.left.num, &s.right.num).Sign()
}
