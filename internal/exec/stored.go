package exec

import (
	"github.com/sumac/sumac/internal/exec/aggregate"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/store"
)

// source returns what a scan reads. A table is told which columns are grouped
// by, for its indexes, and leaves out the chunks that its zones have answered for.
func (o *opener) source(n *physical.Scan) format.Source {
	table, ok := n.Source.(*store.Table)
	if !ok {
		return n.Source
	}
	view := o.uncovered[n]
	if delete(o.uncovered, n); view == nil {
		view = &store.Reading{Table: table}
	}
	for column := range o.grouped[n] {
		if column < len(n.Columns) {
			view.Keys = append(view.Keys, n.Columns[column])
		}
	}
	return view
}

// aggregateStored runs n partly or wholly from a table's zones. It returns nil
// if they answer for no chunk.
func (o *opener) aggregateStored(env *flow.Env, n *physical.Aggregate) (flow.Stream, error) {
	scan := describedScan(n.Input)
	if scan == nil || scan.RowIDs || env.Tuning.NoMetadata {
		return nil, nil
	}
	table, ok := scan.Source.(*store.Table)
	if !ok {
		return nil, nil
	}
	inTable := func(columns []int) (numbers []int) {
		for _, column := range columns {
			numbers = append(numbers, scan.Columns[column])
		}
		return numbers
	}
	g := store.Grouping{Where: scan.Predicates, Keys: inTable(n.Keys)}
	for _, c := range n.Calls {
		call := aggregate.Call(c, scan.Types())
		call.Args = inTable(c.Args)
		g.Calls = append(g.Calls, call)
	}
	covered, rest, err := table.Summarize(env, g)
	if len(covered) == 0 {
		return nil, err
	}
	put(&o.uncovered, scan, rest)
	in, err := o.open(n.Input)
	if err != nil {
		return nil, err
	}
	return aggregate.WithSummaries(env, n, in, seq.Map(covered, func(c store.Covered) aggregate.Summarized {
		return aggregate.Summarized{Keys: c.Keys, Rows: c.Rows, Args: c.Args}
	}))
}

// describedScan returns the scan whose columns and predicates say all that n does, or nil.
func describedScan(n physical.Node) *physical.Scan {
	filter, filtered := n.(*physical.Filter)
	if filtered {
		n = filter.Input
	}
	scan, ok := n.(*physical.Scan)
	if !ok || filtered && !scan.Complete || !filtered && len(scan.Predicates) > 0 {
		return nil
	}
	return scan
}
