package physical

import (
	"slices"

	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
)

// Finest returns the grouping of a's input by all the keys of its sets.
func (a *Aggregate) Finest() *Aggregate {
	finest := &Aggregate{Input: a.Input, RowTypes: a.RowTypes, Keys: a.Keys, Calls: a.Calls, GivesStates: true}
	finest.types = append(slices.Clone(a.types[:len(a.Keys)]), types.Of(types.Blob))
	return finest
}

// DistinctFirst returns another way to run calls that are all DISTINCT over one
// argument: plain calls over a finer grouping, which is its Input, and whose last
// key is the argument. It returns nil for any other node.
func (a *Aggregate) DistinctFirst() *Aggregate {
	typs := a.RowTypes
	if len(a.Calls) == 0 || a.Sets != nil || a.TakesStates || a.GivesStates || slices.ContainsFunc(a.Calls, func(c logical.Call) bool {
		return !c.Distinct || c.Filter != None || c.Func.Ordered || len(c.Args) != 1 || !slices.Equal(c.Args, a.Calls[0].Args) ||
			c.Func.Name != "count" && !logical.ExactKey(typs[c.Args[0]])
	}) {
		return nil
	}
	finer := &Aggregate{Input: a.Input, RowTypes: typs, Unordered: true, Keys: append(slices.Clone(a.Keys), a.Calls[0].Args[0])}
	finer.rows = a.Input.Estimate
	finer.types = seq.Map(finer.Keys, func(col int) types.Type { return typs[col] })
	outer := &Aggregate{output: a.output, Input: finer, RowTypes: finer.types, Unordered: a.Unordered}
	for i := range a.Keys {
		outer.Keys = append(outer.Keys, i)
	}
	outer.Calls = seq.Map(a.Calls, func(c logical.Call) logical.Call {
		c.Distinct, c.Args, c.OrderBy = false, []int{len(a.Keys)}, nil
		return c
	})
	return outer
}
