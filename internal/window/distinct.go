package window

import (
	"math"

	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/sorter"
	"github.com/sumac/sumac/internal/types"
)

// tally counts the copies of each value in a sliding frame, so that a DISTINCT
// sum can take in just the first to enter and give up just the last to leave.
type tally struct {
	call   *logical.WindowCall
	sheet  *Sheet
	values rowList // each row's value, numbered
	copies []uint32
}

// tallies reports whether any copy of a value adds the same to the call's sums.
// Equal intervals may differ in their parts.
func tallies(call *logical.WindowCall) bool {
	return len(call.Args) == 1 && (call.Func.Args[0].Kind != types.Interval || call.Func.Name == "count")
}

func (t *tally) open(s *Sheet) (err error) {
	t.sheet = s
	if t.values, err = share(s, t.call, "numbers", func() (rowList, error) { return numberValues(s, t.call) }); err != nil {
		return err
	}
	t.copies, err = mem.Grow(s.env.Mem, t.copies[:0], s.Len())
	return err
}

// numberValues gives each row the first row whose argument is equal to its own as a key.
func numberValues(s *Sheet, call *logical.WindowCall) (rowList, error) {
	values, err := mem.Extend(s.env.Mem, rowList(nil), s.Len())
	if err != nil {
		return nil, err
	}
	v, first := s.cols[call.Args[0]], uint32(0)
	column := valueColumn(v)
	column.Strict = false
	var starts []uint32
	err = s.eachSorted(v, key.New([]key.Column{column}), func(b *sorter.Batch) {
		starts = b.Starts(starts)
		next := starts
		for i, row := range b.Positions {
			if len(next) > 0 && int(next[0]) == i {
				first, next = uint32(row), next[1:]
			}
			values[row] = first
		}
	})
	if err != nil {
		values.free(s.env.Mem)
	}
	return values, err
}

// pass counts rows lo to hi in or out, as the intake does, and gives it those
// that change the set of values.
func (t *tally) pass(in *intake, lo, hi, group uint32) {
	for row := lo; row < hi && in.err == nil; row++ {
		if row&math.MaxUint16 == 0 {
			in.err = t.sheet.env.Ctx.Err()
		}
		if !counts(t.sheet, t.call, row) {
			continue
		}
		copies := &t.copies[t.values[row]]
		if in.retract {
			*copies--
		}
		if *copies == 0 {
			in.add(row, row+1, group)
		}
		if !in.retract {
			*copies++
		}
	}
}

// forget empties the tally of the frame that it holds.
func (t *tally) forget(held frame) {
	for _, value := range t.values[held.lo:held.hi] {
		t.copies[value] = 0
	}
}

func (t *tally) free() {
	if t.sheet != nil {
		mem.Free(t.sheet.env.Mem, t.copies)
	}
}
