package agg

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// TestQuickVarianceIsExactOrDeclines shrinks the spread against the mean until the
// estimate has no bits left. The exact finish is itself held against math/big.
func TestQuickVarianceIsExactOrDeclines(t *testing.T) {
	acct := mem.NewBudget(0, "").Begin()
	defer acct.Close()
	env, r := flow.NewEnv(t.Context(), 1, acct), rand.New(rand.NewPCG(3, 4))
	taken, declined := 0, 0
	for trial := range 300 {
		count, spread, unit := 1+r.IntN(600), math.Ldexp(1, 4-r.IntN(36)), math.Ldexp(1, r.IntN(500)-250)
		floats, ints, groups := make([]float64, vec.BatchRows), make([]int64, vec.BatchRows), make([]uint32, vec.BatchRows)
		for i := range groups {
			x := 1 + spread*r.NormFloat64()
			floats[i], ints[i], groups[i] = x*unit, int64(x*1e15), uint32(i%count)
		}
		v := vec.Flat(types.Of(types.Double), vec.F64, floats)
		if trial%3 == 0 {
			v = vec.Flat(types.DecimalOf(18, r.IntN(9)), vec.I64, ints)
		}
		f, err := Bind("var_samp", []types.Type{v.Type}, nil)
		if err != nil {
			t.Fatal(err)
		}
		table := NewSet(env, flow.Info{Types: f.Args}, []Call{{Func: f, Args: []int{0}, Filter: NoFilter}}).NewTable()
		if err := table.Grow(count); err != nil {
			t.Fatal(err)
		}
		if err := table.Update(&vec.Batch{Cols: []*vec.Vector{&v}, Len: v.Len}, groups, nil); err != nil {
			t.Fatal(err)
		}
		if _, err := table.Finish(0, count); err != nil {
			t.Fatal(err)
		}
		for i, n := range table.sums.totals.counts {
			g := moments{&table.sums.totals, i, n}
			for root, round := range map[bool]func(n, d *wide.Num) float64{false: wide.Ratio, true: wide.Root} {
				want := round(g.spread(0, 0, 1), g.scaled(g.pairs(ofSample), 0, 0))
				if got, ok := g.quickVariance(ofSample, root); !ok {
					declined++
				} else if taken++; got != want {
					t.Fatalf("trial %d, group %d, root %v: got %v, want %v", trial, i, root, got, want)
				}
			}
			g.release()
		}
		table.Free()
	}
	if taken < 10_000 || declined < 10_000 {
		t.Errorf("%d results were taken and %d declined", taken, declined)
	}
}
