package exec

import (
	"cmp"
	"context"
	"errors"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/plan"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func TestEveryPassOfAJoinBuildHeedsCancellation(t *testing.T) {
	const rows = 5 * vec.BatchRows
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	acct := mem.NewBudget(64<<20, "").Begin()
	defer acct.Close()
	env := flow.NewEnv(ctx, 1, acct)
	keys, order := make([]int64, rows), make([]uint32, rows)
	for i := range keys {
		keys[i], order[i] = int64(i*7919%rows), uint32(i*7919%rows)
	}
	col := vec.Flat(types.Of(types.BigInt), vec.I64, keys)
	table, err := buildJoinTable(env, flow.FromVectors(env, []*vec.Vector{&col}, rows, nil, nil), []int{0})
	if err != nil {
		t.Fatal(err)
	}
	cancel()
	passes := map[string]error{
		"fill":   fillWith(env, make([]uint32, rows), 1),
		"link":   table.link(),
		"narrow": table.narrow(attribute{v: new(col)}, vec.Between(0, rows)),
		"sort":   sortRowNumbers(env, order, cmp.Compare[uint32]),
	}
	_, passes["bounds"] = exactBounds(env, &col)
	_, passes["distinct"] = table.distinct()
	_, passes["as of"] = newAsOfIndex(table, &plan.AsOf{})
	_, passes["growth"] = mem.Extend(acct, largeSlice(t, acct), 20<<20)
	for name, err := range passes {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func largeSlice(t *testing.T, acct *mem.Account) []byte {
	s, err := mem.Alloc[byte](acct, 10<<20)
	if err != nil {
		t.Fatal(err)
	}
	return s
}
