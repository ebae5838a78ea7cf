package exec

import (
	"maps"
	"slices"

	"github.com/sumac/sumac/internal/exec/cte"
	"github.com/sumac/sumac/internal/exec/join"
	"github.com/sumac/sumac/internal/exec/spool"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/physical"
)

// join builds first, so that the sieves of the probe side have its keys.
func (o *opener) join(env *flow.Env, n *physical.Join) (flow.Stream, error) {
	build, release := o.kept[n], func() {}
	if build == nil {
		in, err := o.open(n.Build)
		if err == nil {
			build, err = join.NewBuild(env, n, in, o.grouped[n])
		}
		if err != nil {
			return nil, err
		}
		if o.kept != nil && !iterates(n.Build) {
			o.kept[n] = build
		} else {
			release = build.Close
		}
	}
	if build.Empty() && n.Optional {
		release()
		return stream.Constants(env, n.Types(), nil), nil
	}
	put(&o.builds, n, build)
	rows, err := o.open(n.Probe)
	if delete(o.builds, n); err == nil {
		rows, err = build.Probe(rows)
	}
	if err != nil {
		release()
		return nil, err
	}
	return stream.OnClose(rows, release), nil
}

func (o *opener) sieve(env *flow.Env, n *physical.Sieve) (flow.Stream, error) {
	var tests []join.Test
	var where []format.Predicate
	for _, t := range n.Tests {
		f, err := o.builds[t.Join].Filter(t.Key)
		if err != nil {
			return nil, err
		}
		if f == nil {
			continue
		}
		if tests = append(tests, join.Test{Column: t.Column, Filter: f}); n.Scan != nil {
			where = append(where, f.Predicates(n.Scan.Columns[t.Column], n.Input.Types()[t.Column])...)
		}
	}
	put(&o.sieved, n.Scan, where)
	in, err := o.open(n.Input)
	if err != nil {
		return nil, err
	}
	return join.Sieve(env, in, tests, n.Columns), nil
}

// iterates reports whether a tree reads the last round of any Recursive.
func iterates(n physical.Node) bool {
	_, ok := n.(*physical.Working)
	return ok || slices.ContainsFunc(n.Inputs(), iterates)
}

func (o *opener) recursive(env *flow.Env, n *physical.Recursive) (flow.Stream, error) {
	anchor, err := o.open(n.Anchor)
	if err != nil {
		return nil, err
	}
	// Rounds are opened as they are read, when other streams may be too. What they share is computed now.
	if err := o.shareAll(n.Step); err != nil {
		anchor.Close()
		return nil, err
	}
	inner := &opener{Runner: o.Runner, working: maps.Clone(o.working), kept: map[*physical.Join]*join.Build{}}
	step := func(last *spool.Spool) (flow.Stream, error) {
		put(&inner.working, n.Query, last)
		return inner.open(n.Step)
	}
	return cte.Recursive(env, anchor, n.Distinct, step, func() {
		for _, build := range inner.kept {
			build.Close()
		}
	}), nil
}

func (o *opener) shareAll(node physical.Node) (err error) {
	if n, ok := node.(*physical.Ref); ok {
		_, err = o.Shared(n.Shared)
	}
	for _, in := range node.Inputs() {
		if err == nil {
			err = o.shareAll(in)
		}
	}
	return err
}
