package exec

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/plan"
	"github.com/sumac/sumac/internal/vec"
)

// A joiner streams the left side of a join past the table of its right side.
type joiner struct {
	*plan.Join
	env      *flow.Env
	table    *joinTable
	nearest  *asOfIndex    // for an ASOF join
	residual *expr.Program // over the columns tested
	tested   []int         // of both sides, numbered as in Join.Residual
	leftCols int

	// Right and full joins end with the right rows that nothing matched, which
	// are known once no left morsel is open.
	matched []atomic.Uint32 // a bit for each right row
	open    sync.WaitGroup
}

// join reads right, and returns the stream of n. Output columns in grouped will
// be grouped by.
func join(env *flow.Env, n *plan.Join, left, right flow.Stream, grouped map[int]bool) (flow.Stream, error) {
	j := &joiner{Join: n, env: env, leftCols: len(left.Info().Types)}
	if err := j.build(right, left.Info().Rows, grouped); err != nil {
		j.table.free()
		return nil, explainJoinMemory(err)
	}
	if err := j.compileResidual(); err != nil {
		j.table.free()
		return nil, err
	}
	env.Report("strategy", j.strategy())
	env.Report("held rows", fmt.Sprint(j.table.miss))
	info := j.info(left.Info())
	probe := &mapped{closeWith(left, j.table.free), info, j.cursor}
	if j.matched == nil {
		return probe, nil
	}
	return concat(probe, j.leftovers(info)), nil
}

func (j *joiner) keepsLeft() bool { return j.Kind == plan.Left || j.Kind == plan.Full }

// atMostOne reports whether the keys alone give each left row at most one match.
func (j *joiner) atMostOne() bool {
	return j.nearest != nil || j.table.next == nil && j.residual == nil
}

func (j *joiner) build(right flow.Stream, leftRows int64, grouped map[int]bool) (err error) {
	j.table, err = buildJoinTable(j.env, right, j.RightKeys)
	right.Close()
	if err != nil {
		return err
	}
	// Numbering a column's values pays only if they will be repeated.
	repeats := leftRows == flow.Unknown || leftRows >= int64(j.table.miss)
	for i, column := range j.RightOut {
		if err := j.table.export(column, repeats && grouped[len(j.LeftOut)+i]); err != nil {
			return err
		}
	}
	switch {
	case j.AsOf != nil:
		j.nearest, err = newAsOfIndex(j.table, j.AsOf)
	case j.Kind == plan.Right || j.Kind == plan.Full:
		j.matched, err = held[atomic.Uint32](j.table, int(j.table.miss)/32+1)
		clear(j.matched)
	}
	return err
}

// compileResidual renumbers the condition's columns, so that only those it
// tests need be gathered for a candidate pair.
func (j *joiner) compileResidual() (err error) {
	if j.Residual == nil {
		return nil
	}
	var info flow.Info
	cond := j.Residual.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpColumn {
			return nil
		}
		if !slices.Contains(j.tested, e.Column) {
			j.tested, info.Types = append(j.tested, e.Column), append(info.Types, e.Type)
		}
		return expr.Col(slices.Index(j.tested, e.Column), e.Type)
	})
	j.residual, err = expr.Compile(j.env, info, cond)
	return err
}

func (j *joiner) strategy() string {
	t := j.table
	if len(t.keys) == 0 {
		return "every pair"
	}
	if slices.ContainsFunc(slices.Concat(t.keys, t.pairs), func(x *keyIndex) bool { return x.direct == nil }) {
		return "hash"
	}
	return "direct"
}

func (j *joiner) info(left flow.Info) flow.Info {
	info := reshaped(left, j.Types())
	for i, column := range j.LeftOut {
		info.Domains[i] = left.Domain(column)
	}
	for i, a := range j.table.out {
		a.domain.NoNulls = a.domain.NoNulls && !j.keepsLeft()
		info.Domains[len(j.LeftOut)+i] = a.domain
	}
	if !j.atMostOne() {
		info.Rows = flow.Unknown
	}
	return info
}

func (j *joiner) cursor(in flow.Cursor) flow.Cursor {
	c := &joinCursor{joiner: j, in: in, finders: make([]finder, len(j.table.keys)+len(j.table.pairs))}
	c.bufs, c.out.Cols = make([]vec.Buffer, len(j.Types())), make([]*vec.Vector, len(j.Types()))
	if j.residual != nil {
		c.evaluator = j.residual.Evaluator()
		c.testBufs, c.test.Cols = make([]vec.Buffer, len(j.tested)), make([]*vec.Vector, len(j.tested))
	}
	return c
}

// leftovers returns the right rows that no left row matched.
func (j *joiner) leftovers(info flow.Info) flow.Stream {
	info.Domains, info.Rows = slices.Clone(info.Domains), int64(j.table.miss)
	for i := range j.LeftOut {
		info.Domains[i] = flow.Domain{Bounds: info.Domains[i].Bounds}
	}
	all := flow.Generate(j.env, info, func() flow.Filler {
		bufs, cols := make([]vec.Buffer, len(info.Types)), make([]*vec.Vector, len(info.Types))
		return func(row int64, n int) ([]*vec.Vector, error) {
			for i := range cols {
				if right := i - len(j.LeftOut); right >= 0 {
					cols[i] = bufs[i].Slice(j.table.out[right].v, int(row), int(row)+n)
				} else {
					cols[i] = nulls(&bufs[i], info.Types[i], n)
				}
			}
			return cols, nil
		}
	})
	return &mapped{all, all.Info(), func(in flow.Cursor) flow.Cursor {
		return &leftoverCursor{Cursor: in, j: j, morsel: flow.MorselRows(j.env, info.Rows)}
	}}
}

type leftoverCursor struct {
	flow.Cursor
	j           *joiner
	morsel, row int64
	sel         vec.Mask
	out         vec.Batch
}

func (c *leftoverCursor) Claim() (int, error) {
	m, err := c.Cursor.Claim()
	c.row = int64(m) * c.morsel
	return m, err
}

func (c *leftoverCursor) Next() (*vec.Batch, error) {
	c.j.open.Wait()
	b, err := c.Cursor.Next()
	if b == nil || err != nil {
		return nil, err
	}
	c.out = *b
	c.out.Sel = c.sel.Fill(b.Len, false)
	for i := range b.Len {
		if c.j.matched[c.row/32].Load()>>(c.row%32)&1 == 0 {
			c.sel.Set(i)
		}
		c.row++
	}
	return &c.out, nil
}
