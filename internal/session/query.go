package session

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/catalog"
	"github.com/sumac/sumac/internal/exec"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/opt"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

// A query is an optimised plan on its way to running.
type query struct {
	*statement
	plan    *logical.Plan
	planner *physical.Planner
	runner  *exec.Runner
	inits   []*physical.Shared
	root    physical.Node // once it has started
}

// errSubquery ends an attempt in which a subquery failed that was computed ahead. The
// next attempt leaves that error to the first row that needs the subquery, if any does.
var errSubquery = errors.New("a subquery has failed")

// optimize rewrites a plan, and notes the columns that it reads.
func (s *statement) optimize(plan *logical.Plan, split bool) (*query, error) {
	if err := s.chargePlan(plan); err != nil {
		return nil, err
	}
	t := s.env.Tuning
	plan.Failed = s.failed
	rows, err := opt.Optimize(plan, opt.Options{Without: strings.Fields(t.Without), Mislead: t.Mislead, KeyOrder: s.keyOrder, Split: split, FromView: s.answerFromView})
	if err != nil {
		return nil, err
	}
	s.unsorted = s.unsorted || plan.Unsorted
	q := &query{statement: s, plan: plan, planner: physical.NewPlanner(plan.Context, rows), runner: exec.NewRunner(s.env)}
	if s.queries = append(s.queries, q); s.session.limits.Profile {
		q.runner.Profile()
	}
	return q, nil
}

// chargePlan counts a very large plan against the memory limit. Its syntax, its nodes and
// their streams all grow with its number of columns.
func (s *statement) chargePlan(plan *logical.Plan) error {
	const free, columnBytes = 512, 1200
	if len(plan.Columns) <= free {
		return nil
	}
	return s.planned.Cover(s.env.Mem, len(plan.Columns)*columnBytes)
}

// open runs a plan as far as its rows.
func (s *statement) open(plan *logical.Plan) (flow.Stream, error) {
	q, err := s.optimize(plan, false)
	if err != nil {
		return nil, err
	}
	root, err := q.start()
	if err != nil {
		return nil, err
	}
	return q.runner.Open(root)
}

// start computes the subqueries that stand alone, and returns the tree that is left, with their values in it.
func (q *query) start() (physical.Node, error) {
	if err := q.noteScans(); err != nil {
		return nil, err
	}
	for _, init := range q.plan.Inits {
		err := q.compute(init)
		if fault.Is(err, fault.Value) && !q.onePass && !q.unsorted {
			q.failed[init.Subquery], err = err, errSubquery
		}
		if err != nil {
			return nil, err
		}
	}
	q.root = q.planner.Tree(q.plan.Root, q.plan.Output)
	return q.root, nil
}

func (q *query) compute(init logical.Init) error {
	shared := q.planner.Shared(init.Rows)
	q.inits = append(q.inits, shared)
	rows, err := q.runner.Shared(shared)
	if err != nil || !init.Value {
		return err
	}
	values, err := q.values(rows.Stream([]int{0}))
	s, value := q.plan.Subqueries[init.Subquery], vec.NullOf(shared.Root.Types()[0])
	switch {
	case err != nil:
		return err
	case s.Kind == logical.Exists:
		value = vec.BoolOf(len(values) > 0)
	case len(values) > 1:
		return logical.TooManyRows(s.Offset)
	case len(values) == 1:
		value = values[0][0]
	}
	if q.planner.Values == nil {
		q.planner.Values = map[int]vec.Value{}
	}
	q.planner.Values[init.Subquery] = value
	return nil
}

// noteScans records the columns that the plan reads. If there can be no second attempt
// at one of its sources, types are settled now.
func (q *query) noteScans() error {
	onePass, seen := false, map[*logical.Shared]bool{}
	var note func(logical.Node)
	follow := func(s *logical.Shared) {
		if !seen[s] {
			seen[s] = true
			logical.Walk(s.Node, note)
		}
	}
	note = func(node logical.Node) {
		switch n := node.(type) {
		case *logical.Ref:
			follow(n.Shared)
		case *logical.Scan:
			for _, id := range n.Columns {
				q.Use(n.Source, q.plan.Columns[id].Index)
			}
			_, once := n.Source.(catalog.OnePass)
			onePass = onePass || once
		}
	}
	logical.Walk(q.plan.Root, note)
	for _, init := range q.plan.Inits {
		follow(init.Rows)
	}
	if q.onePass = q.onePass || onePass; onePass {
		return q.settleNow()
	}
	return nil
}

// valueSize is about how many bytes v takes.
func valueSize(v vec.Value) int {
	size := 96 + len(v.Text)
	for _, member := range v.List {
		size += valueSize(member)
	}
	return size
}

// values reads a stream into memory, and closes it.
func (s *statement) values(in flow.Stream) (rows [][]vec.Value, err error) {
	defer in.Close()
	deliver := func(b *vec.Batch) error {
		size := 0
		for i := range b.Len {
			row := make([]vec.Value, len(b.Cols))
			for c, v := range b.Cols {
				row[c] = v.Value(i)
				size += valueSize(row[c])
			}
			rows = append(rows, row)
		}
		return s.env.Mem.Reserve(int64(size))
	}
	err = flow.Ordered(s.env, in, func() flow.Stage { return &pager{acct: s.env.Mem, deliver: deliver} })
	return rows, err
}

// explain returns the lines that describe a plan, running it first if asked to.
func (s *statement) explain(e *bind.Explain) ([]string, error) {
	start := time.Now()
	q, err := s.optimize(e.Query.Plan, false)
	if err != nil {
		return nil, err
	}
	if !e.Analyze {
		inits := seq.Map(q.plan.Inits, func(init logical.Init) *physical.Shared { return q.planner.Shared(init.Rows) })
		return exec.NewRunner(s.env).Explain(q.planner.Tree(q.plan.Root, q.plan.Output), inits), nil
	}
	planning := time.Since(start)
	q.runner.Profile()
	root, err := q.start()
	if err != nil {
		return nil, err
	}
	rows, err := q.runner.Open(root)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	if err := flow.Drain(s.env, rows, func(int, *vec.Batch) error { return nil }); err != nil {
		return nil, err
	}
	total := fmt.Sprintf("Total: %s, optimising: %s, threads: %d, peak memory: %s, spilled: %s",
		exec.Brief(time.Since(start)), exec.Brief(planning), s.env.Pool.Threads(), mem.Size(s.env.Mem.Peak()), mem.Size(s.env.Mem.Spilled()))
	return append(q.runner.Explain(root, q.inits), total), nil
}

// Run, Param and Eval complete the statement's scope to a bind.Catalog.
