// Package join runs joins. The build side is collected and indexed on every worker, and
// the probe side streams past it. A build that does not fit in memory is spilled by the hash
// of its keys, as the probe side then is, and the two are joined a part at a time.
package join

import (
	"slices"
	"strconv"
	"sync"

	"github.com/sumac/sumac/internal/exec/spool"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Build is the build side of a join, ready for any number of probes.
type Build struct {
	env     *flow.Env
	node    *physical.Join
	rows    *spool.Spool
	held    *joiner // nil if the rows spilled
	filters []*Filter
}

// NewBuild reads the build side of a join, and takes over its stream. The output columns
// in grouped will be grouped by. The caller closes the result.
func NewBuild(env *flow.Env, n *physical.Join, in flow.Stream, grouped map[int]bool) (*Build, error) {
	rows, err := spool.Collect(env, in, partitioned(n, n.Build.Types(), func(k physical.Key) int { return k.Build }))
	if err != nil {
		return nil, err
	}
	b := &Build{env: env, node: n, rows: rows, filters: make([]*Filter, len(n.Keys))}
	if env.Report("build rows", strconv.FormatInt(rows.Info().Rows, 10)); rows.Spilled() {
		return b, nil
	}
	if b.held, err = newJoiner(env, env.Pool.Threads(), n, rows.Info(), rows.Vectors(), grouped); err != nil {
		b.Close()
		return nil, err
	}
	env.Report("strategy", b.held.strategy())
	return b, nil
}

// Empty reports whether the join has no rows, whatever its probe side has.
func (b *Build) Empty() bool {
	n := b.node
	return b.rows.Info().Rows == 0 && (n.Flipped || !n.Kind.KeepsLeft())
}

// Probe returns the stream of the join, which owns in. The Build must outlive it.
func (b *Build) Probe(in flow.Stream) (flow.Stream, error) {
	if b.held == nil {
		return b.probeSpilled(in)
	}
	return b.held.probe(in)
}

// Close frees the build.
func (b *Build) Close() {
	if b.held != nil {
		b.held.table.free()
	}
	b.rows.Close()
}

// A joiner is a table and what a join needs besides to probe it.
type joiner struct {
	*physical.Join
	env     *flow.Env
	table   *table
	out     []attribute
	nearest *asOfIndex
	ranges  *rangeIndex

	residual *expr.Program // over the columns tested
	tested   []int         // of both sides, numbered as in Join.Residual

	// matched has a bit for each row that has found a partner, if the join needs to know; or for
	// each slot, where the keys alone decide. They are all known once no probe morsel is open.
	matched []uint32
	open    sync.WaitGroup
}

// newJoiner indexes some rows. The caller frees the result's table, even if there is an error.
func newJoiner(env *flow.Env, workers int, n *physical.Join, info flow.Info, columns []*vec.Vector, grouped map[int]bool) (j *joiner, err error) {
	j = &joiner{Join: n, env: env}
	if j.table, err = newTable(env, workers, info, columns, n.Keys, j.keysDecide() && !n.Kind.Pairs()); err != nil {
		return j, err
	}
	t := j.table
	for i, column := range n.BuildOut {
		isKey := grouped[len(n.ProbeOut)+i]
		a, err := t.export(column, isKey, isKey && n.Estimate() >= 2*float64(t.rows))
		if j.out = append(j.out, a); err != nil {
			return j, err
		}
	}
	switch {
	case n.AsOf != nil:
		j.nearest, err = newAsOfIndex(t, n.AsOf)
	case n.Ranges != nil:
		j.ranges, err = newRangeIndex(t, n.Ranges)
	}
	if err == nil && (n.Flipped || n.Kind.KeepsRight()) {
		j.matched, err = hold[uint32](t, int(max(t.rows, t.slots))/32+1)
	}
	if err != nil {
		return j, err
	}
	return j, j.compileResidual()
}

// keysDecide reports whether every pair with equal keys is a match.
func (j *joiner) keysDecide() bool { return j.Residual == nil && j.AsOf == nil }

// keepsProbe reports whether a probe row with no partner makes a row.
func (j *joiner) keepsProbe() bool { return !j.Flipped && j.Kind.KeepsLeft() }

// compileResidual renumbers the condition's columns, so that only those it
// tests need be gathered for a candidate pair.
func (j *joiner) compileResidual() (err error) {
	if j.Residual == nil {
		return nil
	}
	var info flow.Info
	probeColumns := len(j.Probe.Types())
	cond := j.Residual.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpColumn {
			return nil
		}
		// A column of the build side is numbered from the end, since a spilled probe side has more.
		column := e.Column
		if column >= probeColumns {
			column = ^(column - probeColumns)
		}
		if !slices.Contains(j.tested, column) {
			j.tested, info.Types = append(j.tested, column), append(info.Types, e.Type)
		}
		return expr.Col(slices.Index(j.tested, column), e.Type)
	})
	j.residual, err = expr.Compile(j.env, info, cond)
	return err
}

func (j *joiner) strategy() string {
	t, name := j.table, "direct"
	lanes := slices.Concat(t.lanes, seq.Map(t.folds, func(f fold) *lane { return f.lane }))
	switch {
	case slices.ContainsFunc(lanes, func(l *lane) bool { return l.table != nil }):
		name = "hash"
	case slices.ContainsFunc(lanes, func(l *lane) bool { return l.ranks != nil }):
		name = "bitmap"
	case len(j.Keys) == 0 && j.ranges == nil && j.nearest == nil:
		return "every pair"
	case len(j.Keys) == 0:
		return "range"
	}
	return name + logical.When(j.ranges != nil, ", then range")
}

// info describes the output, given the probe side.
func (j *joiner) info(probe flow.Info) flow.Info {
	info := probe
	info.Types, info.Domains = nil, nil
	for _, column := range j.ProbeOut {
		info.Types, info.Domains = append(info.Types, probe.Types[column]), append(info.Domains, probe.Domain(column))
	}
	for _, a := range j.out {
		a.domain.NoNulls = a.domain.NoNulls && !j.keepsProbe()
		info.Types, info.Domains = append(info.Types, a.v.Type), append(info.Domains, a.domain)
	}
	if j.Kind == logical.Mark {
		info.Types = append(info.Types, types.Of(types.Boolean))
		info.Domains = append(info.Domains, flow.Domain{NoNulls: true, Bounds: vec.Between(0, 1)})
	}
	// An operator above takes this for the most that there can be, when it weighs a table against them.
	expected := int64(min(j.Estimate(), 1<<60))
	switch {
	case info.Rows == flow.Unknown:
	case j.Kind.Pairs() && !j.table.unique && j.nearest == nil:
		info.Rows = expected
	case !j.keepsProbe():
		const doubt = 8
		info.Rows = min(info.Rows, doubt*expected)
	}
	return info
}

func (j *joiner) probe(in flow.Stream) (flow.Stream, error) {
	guard, err := j.compileGuard(in.Info())
	if err != nil {
		in.Close()
		return nil, err
	}
	clear(j.matched)
	info := j.info(in.Info())
	pairs := stream.Wrap(in, info, func(c flow.Cursor) flow.Cursor { return j.cursor(c, guard) })
	switch {
	case j.Flipped:
		defer pairs.Close()
		return j.leftovers(info), flow.Drain(j.env, pairs, func(int, *vec.Batch) error { return nil })
	case j.matched != nil:
		return stream.Concat(pairs, j.leftovers(info)), nil
	}
	return pairs, nil
}

func (j *joiner) compileGuard(probe flow.Info) (*expr.Program, error) {
	if j.Guard == nil {
		return nil, nil
	}
	return expr.Compile(j.env, probe, j.Guard)
}

// leftovers returns the rows of the build side that the join gives by themselves.
func (j *joiner) leftovers(info flow.Info) flow.Stream {
	info.Domains, info.Rows, info.Workers = slices.Clone(info.Domains), int64(j.table.rows), 0
	for i := range j.ProbeOut {
		info.Domains[i] = flow.Domain{Bounds: info.Domains[i].Bounds}
	}
	all := flow.Generate(j.env, info, func() flow.Filler {
		bufs, cols := make([]vec.Buffer, len(info.Types)), make([]*vec.Vector, len(info.Types))
		return func(row int64, n int) ([]*vec.Vector, error) {
			for i := range j.ProbeOut {
				cols[i] = bufs[i].Nulls(info.Types[i], n)
			}
			for i, a := range j.out {
				i += len(j.ProbeOut)
				cols[i] = bufs[i].Slice(a.v, int(row), int(row)+n)
			}
			return cols, nil
		}
	})
	return stream.Wrap(all, all.Info(), func(in flow.Cursor) flow.Cursor {
		return &leftoverCursor{Cursor: in, j: j, morsel: flow.MorselRows(j.env, info.Rows)}
	})
}

type leftoverCursor struct {
	flow.Cursor
	j           *joiner
	morsel, row int64
	found       vec.Mask
	mark        vec.Buffer
	selector    stream.Selector
}

func (c *leftoverCursor) Claim() (int, error) {
	m, err := c.Cursor.Claim()
	c.row = int64(m) * c.morsel
	return m, err
}

func (c *leftoverCursor) Next() (*vec.Batch, error) {
	j := c.j
	for j.open.Wait(); ; {
		b, err := c.Cursor.Next()
		if b == nil || err != nil {
			return nil, err
		}
		c.found.Fill(b.Len, false)
		for i := range b.Len {
			bit := uint32(c.row) + uint32(i)
			if j.marksSlots() {
				bit = j.table.slot[bit]
			}
			c.found[i>>6] |= uint64(j.matched[bit/32]>>(bit%32)&1) << (i & 63)
		}
		switch c.row += int64(b.Len); j.Kind {
		case logical.Mark:
			b.Cols[len(b.Cols)-1] = truth(&c.mark, c.found, b.Len)
			return b, nil
		case logical.Semi:
		default:
			c.found.Invert()
		}
		if b = c.selector.Keep(b, c.found); b != nil {
			return b, nil
		}
	}
}

// marksSlots reports whether matched goes by slot.
func (j *joiner) marksSlots() bool { return j.Flipped && j.keysDecide() }

// truth returns a mask as a BOOLEAN vector.
func truth(buf *vec.Buffer, m vec.Mask, n int) *vec.Vector {
	v := buf.Reset(types.Of(types.Boolean), vec.I8, n)
	for i := range v.Data {
		v.Data[i] = byte(m.Word(i>>6, n) >> (i & 63) & 1)
	}
	v.Bounds = vec.Between(0, 1)
	return v
}
