package hashtable

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/vec"
)

// keysOf spells numbers as words, or as texts on both sides of each length at which the table changes its ways.
func keysOf(numbers []int, text bool) (keys key.Keys) {
	for _, n := range numbers {
		if !text {
			keys.Words = append(keys.Words, uint64(n)<<20)
			continue
		}
		s := strings.Repeat("x", []int{0, 3, 11, 12, 30, 300}[n%6]) + fmt.Sprint(n)
		keys.Spans, keys.Heap = append(keys.Spans, vec.Span{Off: uint32(len(keys.Heap)), Len: uint32(len(s))}), append(keys.Heap, s...)
	}
	return keys
}

func TestLoadedTableAgreesWithAMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for round, rows := range []int{1, 1, 300, 300, 300, 300, parallelKeys + 77, parallelKeys + 77} {
		acct := mem.NewBudget(0, "").Open()
		env := &flow.Env{Ctx: t.Context(), Mem: acct, Pool: pool.New(t.Context(), 4), Tuning: flow.Tuning{Collide: round/2 == 2}}
		numbers, valid, held, text := make([]int, rows), make(vec.Mask, vec.Words(rows)), map[int]bool{}, round%2 == 1
		for i := range numbers {
			if numbers[i] = r.IntN(rows); r.IntN(9) > 0 {
				valid.Set(i)
				held[numbers[i]] = true
			}
		}
		ids := make([]uint32, rows)
		table, err := Load(env, 4, keysOf(numbers, text), valid, ids)
		if err != nil {
			t.Fatal(err)
		}
		idOf := map[int]uint32{}
		for i, id := range ids {
			earlier, seen := idOf[numbers[i]]
			switch {
			case !valid.Has(i) && id == Absent:
			case !valid.Has(i) || id == Absent || numbers[id] != numbers[i] || seen && earlier != id:
				t.Fatalf("round %d: row %d has the id %d", round, i, id)
			default:
				idOf[numbers[i]] = id
			}
		}
		sought := make([]int, vec.BatchRows)
		for i := range sought {
			sought[i] = r.IntN(rows + 1)
		}
		for i, id := range table.Find(new(Probe), keysOf(sought, text)) {
			if held[sought[i]] != (id != Absent) || id != Absent && id != idOf[sought[i]] {
				t.Fatalf("round %d: %d is found as %d", round, sought[i], id)
			}
		}
		if table.Free(); acct.Used() != 0 {
			t.Errorf("round %d: %d bytes are still held", round, acct.Used())
		}
	}
}
