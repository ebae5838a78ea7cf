package exec

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/plan"
	"github.com/sumac/sumac/internal/store"
)

// source returns what a scan reads. A table is told which columns are grouped
// by, for its indexes, and leaves out the chunks that its zones have answered for.
func (o *opener) source(n *plan.Scan) format.Source {
	table, ok := n.Source.(*store.Table)
	if !ok {
		return n.Source
	}
	view := o.uncovered[n]
	if delete(o.uncovered, n); view == nil {
		view = &store.Reading{Table: table}
	}
	for column := range o.grouped[n] {
		view.Keys = append(view.Keys, n.Columns[column])
	}
	return view
}

// aggregateStored runs n partly or wholly from a table's zones. It returns nil
// if they answer for no chunk.
func (o *opener) aggregateStored(env *flow.Env, n *plan.Aggregate) (flow.Stream, error) {
	scan := describedScan(n.Input)
	if scan == nil || env.Tuning.NoMetadata {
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
		call := aggCall(c, scan.Types())
		call.Args = inTable(c.Args)
		g.Calls = append(g.Calls, call)
	}
	covered, rest, err := table.Summarize(env, g)
	if len(covered) == 0 {
		return nil, err
	}
	a := &aggregation{env: env, node: n}
	for _, c := range covered {
		a.covered = append(a.covered, summarized{keys: c.Keys, rows: c.Rows, args: c.Args})
	}
	o.uncovered[scan] = rest
	in, err := o.open(n.Input)
	if err != nil {
		return nil, err
	}
	return a.run(in)
}

// describedScan returns the scan whose columns and predicates say all that n does, or nil.
func describedScan(n plan.Node) *plan.Scan {
	filter, filtered := n.(*plan.Filter)
	if filtered {
		n = filter.Input
	}
	scan, ok := n.(*plan.Scan)
	if !ok || filtered && !scan.Complete || !filtered && len(scan.Predicates) > 0 {
		return nil
	}
	return scan
}
