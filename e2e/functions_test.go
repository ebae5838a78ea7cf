package e2e

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac"
)

// The parts are worked out again here, one unit at a time, in rationals.
func TestAllocateAgainstBig(t *testing.T) {
	db, r := open(t), rand.New(rand.NewPCG(1, 2))
	var rows, want []string
	for group := range 60 {
		total, sum := new(big.Int).Rsh(new(big.Int).Lsh(big.NewInt(r.Int64()), 60), uint(r.IntN(120))), new(big.Int)
		weights := make([]*big.Int, 1+r.IntN(9))
		for i := range weights {
			weights[i] = big.NewInt(1 + r.Int64N([]int64{3, 1e18}[group%2]))
			sum.Add(sum, weights[i])
		}
		parts, owed, left := make([]*big.Int, len(weights)), make([]*big.Rat, len(weights)), new(big.Int).Set(total)
		for i, w := range weights {
			share := new(big.Rat).SetFrac(new(big.Int).Mul(total, w), sum)
			parts[i] = new(big.Int).Quo(share.Num(), share.Denom())
			owed[i] = share.Sub(share, new(big.Rat).SetInt(parts[i]))
			left.Sub(left, parts[i])
		}
		for range left.Int64() {
			i := slices.Index(owed, slices.MaxFunc(owed, (*big.Rat).Cmp))
			parts[i], owed[i] = parts[i].Add(parts[i], big.NewInt(1)), big.NewRat(-1, 1)
		}
		for i, w := range weights {
			rows, want = append(rows, fmt.Sprintf("(%d, '%s'::HUGEINT, %s)", group, total, w)), append(want, fmt.Sprintf("%s|%s", parts[i], new(big.Int).Neg(parts[i])))
		}
	}
	wantLines(t, db, "SELECT allocate(total, w) OVER p, allocate(-total, w) OVER p FROM (VALUES "+strings.Join(rows, ", ")+") v(g, total, w) WINDOW p AS (PARTITION BY g)", want...)
}

func TestSeededValuesFollowRowsAtAnyThreadCount(t *testing.T) {
	const summary = "SELECT sum(r * (i + 1)), count(DISTINCT r) = count(*), count(DISTINCT u) = count(*), abs(avg(r) - 0.5) < 0.02 FROM (SELECT i, random() AS r, uuid() AS u FROM %s)"
	for _, from := range []string{
		"range(150000) t(i)",
		"range(150000) t(i) WHERE i % 7 = 0",
		"(SELECT i FROM range(150000) t(i) GROUP BY i)",
		"(SELECT i FROM range(150000) t(i) ORDER BY i % 10)",
		"(SELECT i + j AS i FROM range(75000) t(i) JOIN range(6) u(j) ON i % 3 = j % 3)",
		"(SELECT i FROM range(150000) t(i) WHERE random() < 0.5)",
		"(SELECT unnest([i, -i]) AS i FROM range(75000) t(i))",
	} {
		results := map[string]bool{}
		for _, threads := range []int{1, 3} {
			db := open(t, sumac.WithThreads(threads))
			draw := func() (sum string) {
				sum, checks, _ := strings.Cut(lines(t, t.Context(), db, fmt.Sprintf(summary, from))[0], "|")
				if checks != "true|true|true" {
					t.Errorf("from %s: distinct, distinct and even are %s", from, checks)
				}
				return sum
			}
			wantLines(t, db, "SELECT setseed(0.25)", "NULL")
			results[draw()], results[draw()] = true, true
		}
		if len(results) != 2 {
			t.Errorf("from %s: two statements after one seed gave %v", from, results)
		}
	}
}
