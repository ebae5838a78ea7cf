package window

import (
	"cmp"
	"math"
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/vec"
)

// offset is the functions that return a value of another row.
type offset struct {
	framer
	counted  rowList // the rows that have a value, under IGNORE NULLS
	skips    bool
	rows     []uint32
	choice   []uint32
	picker   picker
	count    [2]vec.Buffer
	defaults vec.Buffer
	both     *vec.Column // the values picked, and then the defaults
}

func newOffset(env *flow.Env, n *physical.Window, call *logical.WindowCall) *offset {
	return &offset{framer: framer{call: call, order: n.OrderBy}, both: vec.NewColumn(env.Mem, n.Input.Types()[call.Args[0]])}
}

func (f *offset) free() { f.both.Free() }

func (f *offset) open(s *Sheet) (err error) {
	valid := s.cols[f.call.Args[0]].Valid
	if f.skips = f.call.IgnoreNulls && valid != nil; f.skips {
		f.counted, err = share(s, f.call, "counted", func() (rowList, error) {
			rows, err := mem.Extend(s.env.Mem, rowList(nil), s.Len())
			if err != nil {
				return nil, err
			}
			return valid.Rows(rows, s.Len()), nil
		})
	}
	if err != nil {
		return err
	}
	return f.framer.open(s)
}

// step returns the nth counted row from an edge: forwards from the row at the
// edge if n is positive, else backwards from the row before it. That is missing
// if it lies outside within.
func (f *offset) step(edge uint32, n int64, within frame, missing uint32) uint32 {
	at := int64(edge)
	if f.skips {
		at = int64(f.counted.before(edge))
	}
	if at += max(-math.MaxInt32, min(n, math.MaxUint32)); n > 0 {
		at--
	}
	if f.skips {
		if at < 0 || at >= int64(len(f.counted)) {
			return missing
		}
		at = int64(f.counted[at])
	}
	if at < int64(within.lo) || at >= int64(within.hi) {
		return missing
	}
	return uint32(at)
}

// counts returns the call's second argument.
func (f *offset) counts(r *stretch) ([]int64, vec.Mask) {
	v := f.count[1].Convert(f.count[0].Slice(r.cols[f.call.Args[1]], r.lo, r.hi), vec.I64)
	return vec.Data[int64](v), v.Valid
}

func (f *offset) compute(r *stretch) (*vec.Vector, error) {
	f.rows = vec.Resize(f.rows, r.hi-r.lo)
	if f.call.Kind == logical.Lag || f.call.Kind == logical.Lead {
		return f.shift(r)
	}
	frames, err := f.find(r)
	if err != nil {
		return nil, err
	}
	switch cuts := f.exclude(r, frames); {
	case cuts != nil:
		f.pickFromCuts(r, cuts)
	case f.call.Kind == logical.FirstValue:
		for i, fr := range frames {
			f.rows[i] = f.step(fr.lo, 1, fr, noRow)
		}
	case f.call.Kind == logical.LastValue:
		for i, fr := range frames {
			f.rows[i] = f.step(fr.hi, -1, fr, noRow)
		}
	default:
		counts, valid := f.counts(r)
		for i, fr := range frames {
			if f.rows[i] = noRow; valid.Has(i) && counts[i] > 0 {
				f.rows[i] = f.step(fr.lo, counts[i], fr, noRow)
			}
		}
	}
	return f.picker.pick(r.cols[f.call.Args[0]], f.rows), nil
}

// size is how many counted rows a frame has.
func (f *offset) size(fr frame) int64 {
	if !f.skips {
		return int64(fr.hi - fr.lo)
	}
	return int64(f.counted.before(fr.hi) - f.counted.before(fr.lo))
}

func (f *offset) pickFromCuts(r *stretch, cuts []cut) {
	var counts []int64
	var valid vec.Mask
	if f.call.Kind == logical.NthValue {
		counts, valid = f.counts(r)
	}
	for i, c := range cuts {
		n := int64(1)
		if f.call.Kind == logical.LastValue {
			n = f.size(c[0]) + f.size(c[1]) + f.size(c[2])
		} else if counts != nil {
			n = counts[i]
		}
		f.rows[i] = noRow
		for k := 0; k < len(c) && n > 0 && valid.Has(i); k++ {
			f.rows[i] = f.step(c[k].lo, n, c[k], noRow)
			n -= f.size(c[k])
		}
	}
}

func (f *offset) shift(r *stretch) (*vec.Vector, error) {
	counts, valid := f.counts(r)
	for i, p := range r.partitions() {
		row, n, part := uint32(r.lo+i), max(counts[i], -math.MaxInt64), frame{r.parts[p], r.parts[p+1]}
		if f.call.Kind == logical.Lag {
			n = -n
		}
		switch {
		case !valid.Has(i):
			f.rows[i] = noRow
		case n == 0:
			f.rows[i] = row
		case n > 0:
			f.rows[i] = f.step(row+1, n, part, defaultRow)
		default:
			f.rows[i] = f.step(row, n, part, defaultRow)
		}
	}
	values, defaults := r.cols[f.call.Args[0]], f.defaults.Slice(r.cols[f.call.Args[2]], r.lo, r.hi)
	if defaults.Valid.Count(defaults.Len) == 0 || !slices.Contains(f.rows, defaultRow) {
		return f.picker.pick(values, f.rows), nil
	}
	f.choice = vec.Resize(f.choice, len(f.rows))
	for i, row := range f.rows {
		if f.choice[i] = uint32(i); row == defaultRow {
			f.choice[i] += uint32(len(f.rows))
		}
	}
	f.both.Reset()
	if err := cmp.Or(f.both.Append(f.picker.pick(values, f.rows)), f.both.Append(defaults)); err != nil {
		return nil, err
	}
	return f.picker.pick(f.both.Vector(), f.choice), nil
}
