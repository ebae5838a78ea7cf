package agg

import (
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Sums that share a word must not disturb each other: at the ends of their ranges, in
// a group that takes most rows, and when the values outgrow their parts.
func TestTalliedSums(t *testing.T) {
	const columns, batches = 4, 60
	bigint, tallied := types.Of(types.BigInt), 0
	sum, err := Bind("sum", []types.Type{bigint}, nil)
	check(t, err)
	count, err := Bind("count", []types.Type{bigint}, nil)
	check(t, err)
	for seed := range 8 * rounds(6) {
		r := rand.New(rand.NewPCG(3, seed))
		groups, info, calls := []int{9, 40, 700}[r.IntN(3)], flow.Info{}, []Call(nil)
		var size, habit [columns]int
		for c := range columns {
			info.Types, calls = append(info.Types, bigint), append(calls, Call{Func: sum, Args: []int{c}, Filter: NoFilter})
			size[c], habit[c] = []int{0, 1, 3, 4, 11, 17, 35, 36, 50, 63}[r.IntN(10)], r.IntN(3)
		}
		if seed%2 == 0 {
			calls = append(calls, Call{Func: count, Args: []int{0}, Filter: NoFilter})
		}
		table := NewSet(testEnv(t), info, calls).NewTable()
		check(t, table.Grow(groups))
		want, ids := make([][columns + 1]big.Int, groups), make([]uint32, vec.BatchRows)
		var bufs [columns]vec.Buffer
		for range batches {
			for i := range ids {
				ids[i] = uint32(r.IntN(groups) * (r.IntN(8) / 7))
				want[ids[i]][columns].Add(&want[ids[i]][columns], big.NewInt(1))
			}
			if r.IntN(40) == 0 {
				size[r.IntN(columns)] = r.IntN(64)
			}
			b := &vec.Batch{Len: len(ids)}
			for c := range bufs {
				v, least := bufs[c].Reset(bigint, vec.I64, len(ids)), int64(-1)<<size[c]
				for i, g := range ids {
					x := []int64{least, ^least, int64(r.Uint64()) >> (63 - size[c])}[habit[c]]
					vec.Data[int64](v)[i] = x
					want[g][c].Add(&want[g][c], big.NewInt(x))
				}
				b.Cols = append(b.Cols, v)
			}
			if check(t, table.Update(b, ids, nil)); table.sums.tally.rows != nil {
				tallied++
			}
		}
		check(t, table.Seal())
		got, err := table.Finish(0, groups)
		check(t, err)
		for g := range want {
			for c, v := range got {
				if v.Int128(g).Big().Cmp(&want[g][c]) != 0 {
					t.Fatalf("seed %d, group %d, call %d: got %v, want %v", seed, g, c, v.Value(g), &want[g][c])
				}
			}
		}
		table.Free()
	}
	if tallied < batches {
		t.Errorf("only %d batches went to a tally", tallied)
	}
}
