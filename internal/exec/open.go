// Package exec runs physical plans. Each node is opened as a flow.Stream. An operator that
// needs all of an input does that work when it is opened; the others wrap the cursors of
// their input. The larger operators have packages of their own, below this one.
package exec

import (
	"slices"
	"sync"

	"github.com/sumac/sumac/internal/exec/aggregate"
	"github.com/sumac/sumac/internal/exec/join"
	"github.com/sumac/sumac/internal/exec/sort"
	"github.com/sumac/sumac/internal/exec/spool"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/exec/window"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/store"
)

// Runner opens the trees of one statement, which may share rows.
type Runner struct {
	env       *flow.Env
	shared    map[*physical.Shared]*spool.Spool
	profiles  map[physical.Node]*profile // nil unless under EXPLAIN ANALYZE
	profiling sync.Mutex
	given     map[physical.Node]flow.Stream
}

// NewRunner returns a runner, which the caller closes after its streams.
func NewRunner(env *flow.Env) *Runner { return &Runner{env: env} }

// Close frees the rows that were shared.
func (r *Runner) Close() {
	for _, rows := range r.shared {
		rows.Close()
	}
	r.shared = nil
}

// Give has a stream stand for a node.
func (r *Runner) Give(n physical.Node, s flow.Stream) {
	r.given = map[physical.Node]flow.Stream{n: s}
}

// Open returns the stream of a tree. It may be closed more than once.
func (r *Runner) Open(root physical.Node) (flow.Stream, error) {
	return (&opener{Runner: r}).open(root)
}

// Shared returns shared rows, having computed them if this is their first use.
func (r *Runner) Shared(s *physical.Shared) (*spool.Spool, error) {
	if rows := r.shared[s]; rows != nil {
		return rows, nil
	}
	in, err := r.Open(s.Root)
	if err != nil {
		return nil, err
	}
	rows, err := spool.Collect(r.env, in, spool.Spec{})
	if err != nil {
		return nil, err
	}
	if r.shared == nil {
		r.shared = map[*physical.Shared]*spool.Spool{}
	}
	r.shared[s] = rows
	return rows, nil
}

// An opener turns the nodes of one tree into streams.
type opener struct {
	*Runner
	grouped   map[physical.Node]map[int]bool        // the output columns that will be grouped by
	uncovered map[*physical.Scan]*store.Reading     // the chunks that zones have not answered for
	sieved    map[*physical.Scan][]format.Predicate // what the builds above have to say
	cutoffs   map[*physical.Scan]*format.Cutoff     // and the top-Ns
	long      *physical.Scan                        // the one under the aggregate being opened, if it may give long batches
	builds    map[*physical.Join]*join.Build        // of the joins whose probe side is being opened

	// In the step of a Recursive:
	working map[int]*spool.Spool
	kept    map[*physical.Join]*join.Build // builds that serve every round
}

// put sets an entry of a map that may not exist yet.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (o *opener) open(n physical.Node) (flow.Stream, error) {
	if err := o.env.Ctx.Err(); err != nil {
		return nil, err
	}
	if s := o.given[n]; s != nil {
		return s, nil
	}
	o.traceKeys(n)
	open := o.openNode
	if o.profiles != nil {
		open = o.openProfiled
	}
	s, err := open(o.env, n)
	if err != nil {
		return nil, err
	}
	return stream.OnClose(s, func() {}), nil
}

func (o *opener) openNode(env *flow.Env, node physical.Node) (s flow.Stream, err error) {
	switch n := node.(type) {
	case *physical.Aggregate:
		o.long = longScan(n)
		defer func() { o.long = nil }()
		if s, err := o.aggregateStored(env, n); s != nil || err != nil {
			return s, err
		}
	case *physical.Join:
		return o.join(env, n)
	case *physical.Sieve:
		return o.sieve(env, n)
	case *physical.Sort:
		cutoff := o.placeCutoff(n)
		in, err := o.open(n.Input)
		if err != nil {
			return nil, err
		}
		return sort.Rows(env, in, n.Keys, n.Limit, cutoff)
	case *physical.Recursive:
		return o.recursive(env, n)
	}
	var in []flow.Stream
	defer func() {
		if s == nil || err != nil {
			for _, s := range in {
				s.Close()
			}
		}
	}()
	for _, input := range node.Inputs() {
		s, err := o.open(input)
		if err != nil {
			return nil, err
		}
		in = append(in, s)
	}
	return o.operate(env, node, in)
}

// operate applies a node to its open inputs, which the stream returned owns.
func (o *opener) operate(env *flow.Env, node physical.Node, in []flow.Stream) (flow.Stream, error) {
	switch n := node.(type) {
	case *physical.Scan:
		where := slices.Concat(n.Predicates, o.sieved[n])
		return o.source(n).Scan(env, format.Request{Columns: n.Columns, Shapes: n.Shapes, Where: where, Cutoff: o.cutoffs[n], Long: n == o.long, RowIDs: n.RowIDs})
	case *physical.Fetch:
		return fetch(env, n, in[0])
	case *physical.Values:
		return stream.Constants(env, n.Types(), n.Rows), nil
	case *physical.Range:
		return stream.Series(env, n.Types()[0], n.Start, n.Step, n.Count), nil
	case *physical.Filter:
		return stream.Filter(env, in[0], n.Cond)
	case *physical.Project:
		return stream.ProjectExpecting(env, in[0], n.Exprs, n.Estimate)
	case *physical.Number:
		return stream.Number(env, in[0], n.Types()), nil
	case *physical.Unnest:
		return stream.Unnest(env, in[0], n.Types(), n.Lists), nil
	case *physical.Limit:
		return stream.Limit(env, in[0], n.Offset, n.Count), nil
	case *physical.Window:
		return window.Rows(env, n, in[0])
	case *physical.Union:
		return stream.Concat(in...), nil
	case *physical.Aggregate:
		return aggregate.Rows(env, n, in[0])
	case *physical.Working:
		return o.working[n.Query].Stream(seq.Ints(len(n.Types()))), nil
	case *physical.Ref:
		rows, err := o.Shared(n.Shared)
		if err != nil {
			return nil, err
		}
		return rows.Stream(n.Columns), nil
	}
	return nil, fault.New(fault.Internal, "internal error: no operator for %s", node)
}

// traceKeys tells a node's inputs which of their columns grouping keys are made of.
func (o *opener) traceKeys(node physical.Node) {
	mark := func(n physical.Node, column int) {
		if o.grouped[n] == nil {
			put(&o.grouped, n, map[int]bool{})
		}
		o.grouped[n][column] = true
	}
	if n, ok := node.(*physical.Aggregate); ok {
		for i, key := range n.Keys {
			if n.TakesStates {
				key = i
			}
			mark(n.Input, key)
		}
	}
	for column := range o.grouped[node] {
		switch n := node.(type) {
		case *physical.Filter:
			mark(n.Input, column)
		case *physical.Sieve:
			mark(n.Input, n.Columns[column])
		case *physical.Project:
			logical.EachColumn(n.Exprs[column], func(id int) { mark(n.Input, id) })
		case *physical.Join:
			if column < len(n.ProbeOut) {
				mark(n.Probe, n.ProbeOut[column])
			}
		}
	}
}
