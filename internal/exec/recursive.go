package exec

import (
	"maps"
	"slices"

	"github.com/sumac/sumac/internal/exec/cte"
	"github.com/sumac/sumac/internal/exec/join"
	"github.com/sumac/sumac/internal/exec/spool"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/physical"
)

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
