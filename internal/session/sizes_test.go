package session

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sumac/sumac/internal/agg/oracle"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func valuesOf(n int, value func(i int) vec.Value) []vec.Value {
	values := make([]vec.Value, n)
	for i := range values {
		values[i] = value(i)
	}
	return values
}

// A table gives long batches to aggregates that have no key.
func TestLongBatches(t *testing.T) {
	const n = 2*vec.LongRows + 3001
	double, bigint := types.Of(types.Double), types.Of(types.BigInt)
	for seed := range uint64(4) {
		r := rand.New(rand.NewPCG(12, seed))
		c, number, share := &columns{r: r}, oracle.Types[1+2*seed], oneOf(r, 5, 60, 100)
		x, keep := oracle.Column(r, double, n), valuesOf(n, func(int) vec.Value { return vec.BoolOf(r.IntN(100) < share) })
		if seed%2 == 0 { // these fit a window, but for one, so the sum's kernel finds most of the ends
			x = valuesOf(n, func(int) vec.Value { return vec.DoubleOf(float64(r.Int64N(1e9)) / 64 * float64(int(seed)-3)) })
			x[r.IntN(n)] = vec.DoubleOf(oneOf(r, 1, 1e300, -1e300, math.NaN()))
		}
		c.add("x", double, x)
		c.add("y", number, oracle.Column(r, number, n))
		c.add("shifted", double, valuesOf(n, func(i int) vec.Value {
			v := x[i]
			if v.Float += 1.5; math.IsNaN(v.Float) {
				v.Float = vec.NaN
			}
			return v
		}))
		c.add("keep", types.Of(types.Boolean), keep)
		want := reference(c, 0, keep, []oracle.Call{
			{Name: "min", Result: double}, {Name: "sum", Result: double}, {Name: "max", Result: double}, {Name: "avg", Result: double},
			{Name: "count", Result: bigint}, {Name: "max", Result: number}, {Name: "last", Result: number}, {Name: "sum", Result: double},
			{Name: "list", Result: types.ListOf(number)},
		}, []int{0, 0, 0, 1, 1, 1, 1, 2, 1})
		got, _ := way{threads: 2, tuning: flow.Tuning{NoMetadata: true}}.query(t, c, `CREATE TABLE u AS FROM t;
			SELECT min(x), sum(x), max(x), avg(y), count(y), max(y), last(y), sum(x + 1.5), list(y) FROM u WHERE keep`)
		sameRows(t, fmt.Sprint("seed ", seed), got, want)
	}
}

// Values bound for many groups wait in a backlog, whose bins grow and overflow.
func TestManyGroupsOfManyValues(t *testing.T) {
	const n, groups = 100_000, 27_000
	r := rand.New(rand.NewPCG(13, 0))
	c, double, bigint := &columns{r: r}, types.Of(types.Double), types.Of(types.BigInt)
	c.add("k", bigint, valuesOf(n, func(i int) vec.Value { return vec.IntOf(bigint, r.Int64N(oneOf[int64](r, 3, groups, groups))) }))
	c.add("x", double, valuesOf(n, func(int) vec.Value { return vec.DoubleOf(math.Ldexp(r.NormFloat64(), r.IntN(1200)-600)) }))
	keep := valuesOf(n, func(int) vec.Value { return vec.BoolOf(true) })
	want := reference(c, 1, keep, []oracle.Call{{Name: "sum", Result: double}, {Name: "median", Result: double}}, []int{1, 1})
	for _, w := range []way{{threads: 1}, {threads: 2, tuning: flow.Tuning{Strategy: flow.Hash}}, {threads: 2, memory: 96 << 20}} {
		got, _ := w.query(t, c, "SELECT k, sum(x), median(x) FROM t GROUP BY k")
		sameRows(t, fmt.Sprintf("%+v", w), got, want)
	}
}
