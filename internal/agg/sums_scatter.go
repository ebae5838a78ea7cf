package agg

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

// In a tiny table an addition would often wait for the one before, to the same
// group. Neighbouring rows therefore go to different copies of it.
const tinyGroups, tinyLanes = 16, 128

// scatter adds the terms of rows lo to hi to their groups.
func (s *sums) scatter(groups []uint32, lo, hi int) (err error) {
	k, n := s.work, hi-lo
	if k.negate {
		for i, terms := range k.terms {
			for row, x := range terms {
				k.lanes[i][row] = -x
			}
			k.terms[i] = k.lanes[i][:n]
		}
	}
	if s.stride == 0 {
		return nil
	}
	if k.small && simd.AreFew(s.groups) {
		simd.ScatterFew(s.rows, s.stride, groups[lo:hi], trimmed(k.terms), s.following(hi))
		return nil
	}
	rows, stride, terms, relieve := s.rows, s.stride, k.terms, s.relieve
	if tallied, err := s.tallies(n); err != nil {
		return err
	} else if t := &s.tally; tallied {
		rows, stride, terms, relieve = t.rows[:s.groups*t.stride], t.stride, t.pack(k.terms, n), s.relieveTally
	}
	full := k.addRows(rows, stride, groups[lo:], n, terms, s.following(hi))
	for i := lo; full && i < hi && err == nil; i++ {
		err = relieve(groups[i])
	}
	return err
}

var oneBytes = slices.Repeat([]int8{1}, simd.TotalRows)

// scatterLone adds rows lo to hi as they lie in their column, if the table is of one
// lane and fits a near cache. It declines runs of a group, whose rows would wait for each other.
func (s *sums) scatterLone(groups []uint32, lo, hi int) (done bool, err error) {
	k, ids := s.work, groups[lo:hi]
	m := slices.IndexFunc(k.methods, func(m method) bool { return m != marking })
	if s.stride != 1 || m != len(k.methods)-1 || k.negate || s.mask(m, lo) != nil || s.groups <= tinyGroups || s.groups >= simd.FarRows ||
		k.methods[m] != counting && k.methods[m] != oneDigit || inRuns(ids) {
		return false, nil
	}
	var full bool
	if k.methods[m] == counting {
		full = simd.ScatterInts(s.rows, ids, oneBytes)
	} else {
		switch v := k.cols[s.measures[m].factors[0]]; v.Phys {
		case vec.I8:
			full = simd.ScatterInts(s.rows, ids, vec.Data[int8](v)[lo:])
		case vec.I16:
			full = simd.ScatterInts(s.rows, ids, vec.Data[int16](v)[lo:])
		case vec.I32:
			full = simd.ScatterInts(s.rows, ids, vec.Data[int32](v)[lo:])
		case vec.I64:
			full = simd.ScatterInts(s.rows, ids, vec.Data[int64](v)[lo:])
		default:
			return false, nil
		}
	}
	s.touched = true
	for i := 0; full && i < len(ids) && err == nil; i++ {
		err = s.relieve(ids[i])
	}
	return true, err
}

// inRuns guesses, from a few rows, that long stretches are of one group.
func inRuns(ids []uint32) bool {
	middle := len(ids) / 2
	return allSame(ids[middle:min(len(ids), middle+16)])
}

// addRows is simd.Scatter for any number of columns. It may leave a small table's full lanes unreported.
func (k *workspace) addRows(table []int64, stride int, groups []uint32, n int, terms [][]int64, ahead simd.Ahead) (full bool) {
	rows, offsets, apart := table, groups[:n], 0
	if k.small && len(rows) <= min(tinyLanes, tinyGroups*stride) {
		apart = (len(rows) + 7) &^ 7
		rows = k.copies[:simd.Copies*apart]
	}
	if k.small && (stride > 1 || apart > 0) {
		offsets = k.offsets[:n]
		simd.Scale(offsets, groups[:n], uint32(stride), uint32(apart))
	}
	for at := 0; at < len(terms); at += simd.MaxColumns {
		switch terms := trimmed(terms[at:min(at+simd.MaxColumns, len(terms))]); {
		case len(terms) == 0:
		case k.small:
			simd.ScatterAt(rows[at:], offsets, terms, ahead)
		default:
			full = simd.Scatter(rows[at:], stride, groups, n, terms, ahead) || full
		}
	}
	if apart > 0 {
		simd.Collect(table, rows)
	}
	return full
}

func isZeroLane(terms []int64) bool { return &terms[0] == &zeroLane[0] }

// trimmed leaves out the last lanes, if they have nothing to add.
func trimmed(terms [][]int64) [][]int64 {
	for len(terms) > 0 && isZeroLane(terms[len(terms)-1]) {
		terms = terms[:len(terms)-1]
	}
	return terms
}

// following is where two of the columns of doubles go on from a row, past what
// splitting the rows before has prefetched.
func (s *sums) following(row int) (ahead simd.Ahead) {
	found := 0
	for m := 0; m < len(s.measures) && found < len(ahead); m++ {
		if s.work.methods[m] != splitting {
			continue
		}
		v := s.work.cols[s.measures[m].factors[0]]
		if at := uintptr(unsafe.Pointer(unsafe.SliceData(v.Data))) + uintptr(8*row) + simd.SplitAhead; v.Phys == vec.F64 && v.Ahead == 0 && at != ahead[0] {
			ahead[found], found = at, found+1
		}
	}
	near := uintptr(unsafe.Pointer(&zeroLane))
	return simd.Ahead{cmp.Or(ahead[0], near), cmp.Or(ahead[1], ahead[0], near)}
}
