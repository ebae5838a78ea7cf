package aggregate

import (
	"slices"
	"strconv"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/exec/spool"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

// setsAtOnce is the most grouping sets that are filled together, in one pass. Each
// has tables and buffers for every worker, and perhaps a sorter.
const setsAtOnce = 32

// takesTurns reports whether the sets are grouped one after another. The states of files are
// known by their positions, which would be lost, and a product must be rounded before any row leaves.
func (a *aggregation) takesTurns() bool {
	return len(a.node.Sets) > setsAtOnce && a.turn == nil && (a.origin == nil || a.node.TakesStates) &&
		!slices.ContainsFunc(a.node.Calls, func(c logical.Call) bool { return c.Func.Name == "product" })
}

// inTurns keeps the input, and returns a stream with a morsel for each set. The worker
// that claims one groups the input for it, so only one set a worker is in memory. Where
// states are small, what is kept is those of the groups by all the keys.
func (a *aggregation) inTurns(in flow.Stream) (_ flow.Stream, err error) {
	each, quiet := *a, *a.env
	small := !slices.ContainsFunc(a.node.Calls, func(c logical.Call) bool { return !c.Func.Bounded() || c.Distinct || c.Func.Ordered })
	if small && a.origin == nil {
		finest := &aggregation{env: a.env, node: a.node.Finest(), giveStates: true, covered: a.covered}
		if in, err = finest.run(in); err != nil {
			return nil, err
		}
		node, own := *a.node, new(agg.Origin)
		node.TakesStates = true
		each.node, each.covered, each.origin = &node, nil, func(int64) *agg.Origin { return own }
	}
	rows, err := spool.Collect(a.env, in, spool.Spec{})
	if err != nil {
		return nil, err
	}
	a.env.Report("sets", strconv.Itoa(len(a.node.Sets))+", in turns")
	each.env, quiet.Report = &quiet, func(string, string) {}
	info := flow.Info{Types: a.resultTypes(), Rows: flow.Unknown, Morsels: len(a.node.Sets)}
	return &turns{each: each, rows: rows, columns: seq.Ints(len(in.Info().Types)), info: info}, nil
}

type turns struct {
	each    aggregation
	rows    *spool.Spool
	columns []int
	info    flow.Info
	next    flow.Counter
}

func (t *turns) Info() flow.Info { return t.info }

func (t *turns) Close() { t.rows.Close() }

func (t *turns) Cursor() (flow.Cursor, error) { return &turnCursor{turns: t}, nil }

type turnCursor struct {
	*turns
	set    int
	groups flow.Stream // of the set, once it is grouped
	in     flow.Cursor
	pos    flow.Position
	out    vec.Batch
}

func (c *turnCursor) Claim() (int, error) {
	c.Close()
	c.set = c.next.Claim(c.info.Morsels)
	c.pos.Start(c.set)
	return c.set, nil
}

func (c *turnCursor) group() (err error) {
	a, in := c.each, c.rows.Stream(c.columns)
	alone := in.Info()
	alone.Workers, a.turn = 1, &c.set
	if c.groups, err = a.run(stream.Described(in, alone)); err == nil {
		c.in, err = c.groups.Cursor()
	}
	return err
}

func (c *turnCursor) Next() (b *vec.Batch, err error) {
	if c.in == nil {
		err = c.group()
	} else {
		b, err = c.in.Next()
	}
	for b == nil && err == nil {
		if morsel, err := c.in.Claim(); morsel == flow.Done || err != nil {
			return nil, err
		}
		b, err = c.in.Next()
	}
	if err != nil {
		return nil, err
	}
	c.out = *b
	c.out.Pos = c.pos.Advance(b.Len)
	return &c.out, nil
}

func (c *turnCursor) Close() {
	if c.in != nil {
		c.in.Close()
	}
	if c.groups != nil {
		c.groups.Close()
	}
	c.in, c.groups = nil, nil
}
