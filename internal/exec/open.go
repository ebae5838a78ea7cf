package exec

import (
	"sync"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/plan"
	"github.com/sumac/sumac/internal/store"
)

// An opener turns the nodes of one plan into streams.
type opener struct {
	env       *flow.Env
	grouped   map[plan.Node]map[int]bool    // the output columns that will be grouped by
	profiles  map[plan.Node]*profile        // nil unless under EXPLAIN ANALYZE
	given     map[plan.Node]flow.Stream     // nodes that are open already
	uncovered map[*plan.Scan]*store.Reading // the chunks that zones have not answered for
	long      *plan.Scan                    // the one under the aggregate being opened, if it may give long batches
}

func newOpener(env *flow.Env) *opener {
	return &opener{env: env, grouped: map[plan.Node]map[int]bool{}, uncovered: map[*plan.Scan]*store.Reading{}}
}

// open returns the stream of n, having done the work of every operator in it
// that needs all its input. The stream may be closed more than once.
func (o *opener) open(n plan.Node) (flow.Stream, error) {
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
	return closeWith(s, func() {}), nil
}

func (o *opener) openNode(env *flow.Env, n plan.Node) (s flow.Stream, err error) {
	if a, ok := n.(*plan.Aggregate); ok {
		o.long = longScan(a)
		defer func() { o.long = nil }()
		if s, err := o.aggregateStored(env, a); s != nil || err != nil {
			return s, err
		}
	}
	var in []flow.Stream
	defer func() {
		if s == nil || err != nil {
			for _, s := range in {
				s.Close()
			}
		}
	}()
	for _, input := range n.Inputs() {
		s, err := o.open(input)
		if err != nil {
			return nil, err
		}
		in = append(in, s)
	}
	return o.operate(env, n, in)
}

// operate applies n to its open inputs, which the stream returned owns.
func (o *opener) operate(env *flow.Env, node plan.Node, in []flow.Stream) (flow.Stream, error) {
	switch n := node.(type) {
	case *plan.Scan:
		return o.source(n).Scan(env, format.Request{Columns: n.Columns, Where: n.Predicates, Long: n == o.long})
	case *plan.Values:
		return constants(env, n.Types(), n.Rows), nil
	case *plan.Range:
		return series(env, n.Types()[0], n.Start, n.Step, n.Count), nil
	case *plan.Filter:
		return filter(env, in[0], n.Cond, false)
	case *plan.Project:
		return project(env, in[0], n.Types(), n.Exprs)
	case *plan.Number:
		return number(env, in[0], n.Types()), nil
	case *plan.Unnest:
		return unnest(env, in[0], n.Types(), n.Lists), nil
	case *plan.Limit:
		return limit(env, in[0], n.Offset, n.Count), nil
	case *plan.Sort:
		return sortRows(env, n, in[0])
	case *plan.Window:
		return windowRows(env, n, in[0])
	case *plan.UnionAll:
		return concat(in...), nil
	case *plan.Aggregate:
		return aggregate(env, n, in[0])
	case *plan.Join:
		return join(env, n, in[0], in[1], o.grouped[n])
	}
	return nil, fault.New(fault.Internal, "internal error: no operator for %s", node)
}

// traceKeys tells n's inputs which of their columns grouping keys are made of.
func (o *opener) traceKeys(node plan.Node) {
	mark := func(n plan.Node, column int) {
		if o.grouped[n] == nil {
			o.grouped[n] = map[int]bool{}
		}
		o.grouped[n][column] = true
	}
	if n, ok := node.(*plan.Aggregate); ok {
		for _, key := range n.Keys {
			mark(n.Input, key)
		}
	}
	for column := range o.grouped[node] {
		switch n := node.(type) {
		case *plan.Filter:
			mark(n.Input, column)
		case *plan.Project:
			n.Exprs[column].Walk(func(e *expr.Expr) bool {
				if e.Op == expr.OpColumn {
					mark(n.Input, e.Column)
				}
				return true
			})
		case *plan.Join:
			if column < len(n.LeftOut) {
				mark(n.Left, n.LeftOut[column])
			}
		}
	}
}

// closeWith returns s with a Close that acts once, and then calls after.
func closeWith(s flow.Stream, after func()) flow.Stream {
	return &closer{s, sync.OnceFunc(func() {
		s.Close()
		after()
	})}
}

type closer struct {
	flow.Stream
	close func()
}

func (c *closer) Close() { c.close() }
