package plan

import (
	"slices"

	"github.com/sumac/sumac/internal/types"
)

// DistinctFirst returns another way to run calls that are all DISTINCT over one
// argument: plain calls over a finer grouping, which is its Input, and whose last
// key is the argument. It returns nil for any other node.
func (a *Aggregate) DistinctFirst() *Aggregate {
	typs := a.Input.Types()
	if len(a.Calls) == 0 || a.Sets != nil || slices.ContainsFunc(a.Calls, func(c Call) bool {
		return !c.Distinct || c.Filter != None || c.Func.Ordered || len(c.Args) != 1 || !slices.Equal(c.Args, a.Calls[0].Args) ||
			c.Func.Name != "count" && !isExactKey(typs[c.Args[0]])
	}) {
		return nil
	}
	finer := &Aggregate{Input: a.Input, Keys: append(slices.Clone(a.Keys), a.Calls[0].Args[0])}
	finer.types = mapSlice(finer.Keys, func(col int) types.Type { return typs[col] })
	outer := &Aggregate{output: a.output, Input: finer}
	for i := range a.Keys {
		outer.Keys = append(outer.Keys, i)
	}
	outer.Calls = mapSlice(a.Calls, func(c Call) Call {
		c.Distinct, c.Args, c.OrderBy = false, []int{len(a.Keys)}, nil
		return c
	})
	return outer
}
