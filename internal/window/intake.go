package window

import (
	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// intake feeds ranges of a sheet's rows to groups of a table, in batches. Its
// columns are just those that the call reads, and a row's position is its place
// in the sheet.
type intake struct {
	call    *logical.WindowCall
	set     *agg.Set
	columns []int // of the sheet
	sheet   *Sheet

	table   *agg.Table
	retract bool

	rows, groups [vec.BatchRows]uint32
	n            int
	gaps         bool // the rows are not consecutive
	positions    []int64
	bufs         []vec.Buffer
	batch        vec.Batch
	err          error
}

func newIntake(env *flow.Env, typs []types.Type, call *logical.WindowCall, distinct bool) *intake {
	in := &intake{call: call}
	var info flow.Info
	use := func(col int) int {
		in.columns, info.Types = append(in.columns, col), append(info.Types, typs[col])
		return len(in.columns) - 1
	}
	c := agg.Call{Func: call.Func, Filter: agg.NoFilter, Distinct: distinct, Offset: call.Offset}
	for _, col := range call.Args {
		c.Args = append(c.Args, use(col))
	}
	if call.Filter != logical.None {
		c.Filter = use(call.Filter)
	}
	for _, k := range call.OrderBy {
		c.Order = append(c.Order, agg.Order{Column: use(k.Column), Type: typs[k.Column], Desc: k.Desc, NullsFirst: k.NullsFirst})
	}
	in.set = agg.NewSet(env, info, []agg.Call{c})
	return in
}

// sibling returns another intake for the same call and set.
func (in *intake) sibling() *intake {
	return &intake{call: in.call, set: in.set, columns: in.columns, sheet: in.sheet}
}

// add queues rows lo to hi for a group. Any error waits for flush.
func (in *intake) add(lo, hi, group uint32) {
	if lo >= hi {
		return
	}
	if in.n > 0 && in.rows[in.n-1]+1 != lo {
		in.gaps = true
	}
	for ; lo < hi; lo++ {
		in.rows[in.n], in.groups[in.n] = lo, group
		if in.n++; in.n == len(in.rows) {
			if in.send(); in.err != nil {
				return
			}
		}
	}
}

// addNext is add for the usual case, a single row that follows the last. It is
// short enough to be inlined, and reports whether it applied.
func (in *intake) addNext(lo, hi, group uint32) bool {
	n := in.n
	if hi-lo != 1 || uint(n-1) >= vec.BatchRows-2 || in.rows[n-1]+1 != lo {
		return false
	}
	in.rows[n], in.groups[n], in.n = lo, group, n+1
	return true
}

func (in *intake) flush() error {
	if in.n > 0 {
		in.send()
	}
	return in.err
}

func (in *intake) send() {
	rows, groups, gaps, b := in.rows[:in.n], in.groups[:in.n], in.gaps, &in.batch
	if in.n, in.gaps = 0, false; in.err == nil {
		in.err = in.sheet.env.Ctx.Err()
	}
	if in.err != nil {
		return
	}
	in.bufs, b.Cols, b.Len, b.Pos = vec.Resize(in.bufs, len(in.columns)), b.Cols[:0], len(rows), int64(rows[0])
	for i, col := range in.columns {
		if v := in.sheet.cols[col]; gaps {
			b.Cols = append(b.Cols, in.bufs[i].Gather(v, rows))
		} else {
			b.Cols = append(b.Cols, in.bufs[i].Slice(v, int(rows[0]), int(rows[0])+len(rows)))
		}
	}
	var positions []int64
	if gaps && in.call.Func.Ordered {
		in.positions = vec.Resize(in.positions, len(rows))
		for i, row := range rows {
			in.positions[i] = int64(row)
		}
		positions = in.positions
	}
	if in.retract {
		in.err = in.table.Retract(b, groups)
	} else {
		in.err = in.table.Update(b, groups, positions)
	}
}

// counts reports whether a row has a value that the call takes in.
func counts(s *Sheet, call *logical.WindowCall, row uint32) bool {
	if call.Filter != logical.None {
		if v := s.cols[call.Filter]; v.IsNull(int(row)) || v.Int64(int(row)) == 0 {
			return false
		}
	}
	return s.cols[call.Args[0]].Valid.Has(int(row))
}
