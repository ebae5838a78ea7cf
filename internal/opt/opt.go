// Package opt rewrites a logical plan into one that costs less to run.
//
// It is a list of passes, one a file. None changes the rows, their order where
// that can be observed, or whether there is an error.
//
// The last promise takes care. Which rows an expression that can fail gets to see
// is settled from the text of the query, by work that is always done. All else
// may be switched off, or misled by statistics, so it never moves such an
// expression, nor thins the rows below one.
package opt

import (
	"slices"
	"sync"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A pass rewrites the trees of a plan.
type pass struct {
	name string
	run  func(*optimizer)
	// least is what takes the place of a pass that is switched off: the part of it that
	// gives the query its meaning, or the operators what they need. It may be nil.
	least func(*optimizer)
	// joins is set if the pass has nothing to do in a plan without joins.
	joins bool
}

var passes = []pass{
	{name: "exact", run: roundExactly, least: roundExactly},
	{name: "unnest", run: unnestSubqueries(true), least: unnestSubqueries(false)},
	{name: "pushdown", run: pushDown, least: pushDownGuards},
	{name: "share", run: shareRepeats, least: shareFences},
	{name: "gather", run: gatherCells},
	{name: "windows", run: spreadWindows},
	{name: "order", run: requireOrder(true), least: requireOrder(false)},
	{name: "prune", run: pruneColumns, least: pruneColumns},
	{name: "views", run: useViews},
	{name: "derive", run: deriveConditions, joins: true},
	{name: "top", run: keepTopRows},
	{name: "dependent", run: deriveFromGroups},
	{name: "reorder", run: orderJoins(true), least: orderJoins(false), joins: true},
	{name: "eager", run: aggregateEagerly, joins: true},
	{name: "sieve", run: placeSieves, joins: true},
	{name: "fetch", run: fetchLate},
	{name: "fields", run: narrowFields},
}

// Passes lists the names of the passes, in order.
func Passes() (names []string) {
	for _, p := range passes {
		names = append(names, p.name)
	}
	return names
}

// Options are what Optimize needs besides the plan.
type Options struct {
	// Without names the passes to switch off.
	Without []string
	// Mislead, unless it is 0, seeds wild errors in every estimate.
	Mislead uint64
	// KeyOrder has every grouping work as written, and give its groups in order, seen or not.
	KeyOrder bool
	// Split asks for a plan that can be cut at its first aggregation, and that gives
	// the same answer from states that were made by a plan with fewer rewrites.
	Split bool
	// FromView, unless it is nil, rewrites an aggregation to read a materialized view if it can.
	FromView func(*logical.Context, *logical.Aggregate) bool
}

// Optimize rewrites a plan in place. It returns the estimate of each node's rows, which is
// worked out when first asked for, and which any worker may ask for.
func Optimize(p *logical.Plan, options Options) (rows func(logical.Node) float64, err error) {
	o := &optimizer{Plan: p, Options: options}
	o.estimate = newEstimator(o)
	joins := false
	for _, pass := range passes {
		run := pass.run
		if slices.Contains(options.Without, pass.name) {
			run = pass.least
		}
		if run != nil && (joins || !pass.joins) {
			run(o)
		}
		if o.err != nil {
			return nil, o.err
		}
		if pass.name == "windows" { // no later pass makes the first join
			o.eachTree(func(root *logical.Node) { joins = joins || logical.AnyNode(*root, isJoin) })
		}
	}
	var mu sync.Mutex
	return func(n logical.Node) float64 {
		mu.Lock()
		defer mu.Unlock()
		return o.estimate.rows(n)
	}, nil
}

func isJoin(n logical.Node) bool {
	_, ok := n.(*logical.Join)
	return ok
}

type optimizer struct {
	*logical.Plan
	Options
	estimate *estimator
	err      error // the first; what is built after it is of no use, but harmless
}

var (
	boolean = types.Of(types.Boolean)
	bigint  = types.Of(types.BigInt)
	varchar = types.Of(types.Varchar)
	always  = expr.Const(vec.BoolOf(true))
	never   = expr.Const(vec.BoolOf(false))
)

// check returns e, or notes the error and returns a stand-in.
func (o *optimizer) check(e *expr.Expr, err error) *expr.Expr {
	if err == nil {
		return e
	}
	if o.err == nil {
		o.err = err
	}
	return expr.Const(vec.NullOf(types.Of(types.Null)))
}

// call applies an operator.
func (o *optimizer) call(name string, args ...*expr.Expr) *expr.Expr {
	return o.check(expr.Call(name, 0, args...))
}

// shared lists the Shareds that the plan reads, each after those that it reads.
func (o *optimizer) shared() (list []*logical.Shared) {
	values := map[int]*logical.Shared{}
	for _, init := range o.Inits {
		values[init.Subquery] = init.Rows
	}
	var seen map[*logical.Shared]bool
	var visit func(logical.Node)
	add := func(s *logical.Shared) {
		if s == nil || seen[s] {
			return
		}
		if seen == nil {
			seen = map[*logical.Shared]bool{}
		}
		seen[s] = true
		logical.Walk(s.Node, visit)
		list = append(list, s)
	}
	placeholders := logical.Visitor{Expr: func(e **expr.Expr) {
		(*e).Walk(func(e *expr.Expr) bool {
			if number, ok := e.Placeholder(); ok {
				add(values[number])
			}
			return true
		})
	}}
	visit = func(n logical.Node) {
		if r, ok := n.(*logical.Ref); ok {
			add(r.Shared)
		} else if len(values) > 0 {
			placeholders.Visit(n)
		}
	}
	logical.Walk(o.Root, visit)
	return list
}

// eachTree calls fn with the root of every tree, each after those that it reads.
func (o *optimizer) eachTree(fn func(root *logical.Node)) {
	for _, s := range o.shared() {
		fn(&s.Node)
	}
	fn(&o.Root)
}

// rewrite replaces every tree by f of it.
func (o *optimizer) rewrite(f func(logical.Node) logical.Node) {
	o.eachTree(func(root *logical.Node) { *root = f(*root) })
}

func (o *optimizer) anyCanFail(exprs []*expr.Expr) bool { return slices.ContainsFunc(exprs, o.CanFail) }

// size counts the nodes of some expressions, as far as just past most.
func size(most int, exprs ...*expr.Expr) (nodes int) {
	for _, e := range exprs {
		e.Walk(func(*expr.Expr) bool {
			nodes++
			return nodes <= most
		})
	}
	return nodes
}

// columnPair recognises a comparison of two columns by one of some operators.
func columnPair(cond *expr.Expr, ops ...string) (a, b int, ok bool) {
	if !slices.Contains(ops, cond.Name) || cond.Args[0].Op != expr.OpColumn || cond.Args[1].Op != expr.OpColumn {
		return 0, 0, false
	}
	return cond.Args[0].Column, cond.Args[1].Column, true
}
