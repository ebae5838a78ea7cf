package group

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/hashtable"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
)

// Batches differ in form and range, so the memo starts, grows and is dropped.
func TestHashGivesEqualKeysOneID(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, collide := range []bool{false, true} {
		for _, typ := range sample.Types {
			env := flow.NewEnv(flow.WithTuning(t.Context(), flow.Tuning{Collide: collide}), 1, mem.NewBudget(64<<20, "").Begin())
			h := NewHash(env, key.New([]key.Column{{Type: typ}}))
			var seen []vec.Value
			var seenIDs []uint32
			for batch := range 16 {
				h.Closed = batch >= 12
				values := sample.Values(r, typ, 1+r.IntN(100), r.IntN(2) == 0)
				ids, err := h.IDs([]*vec.Vector{sample.Vector(r, typ, values, sample.Domain(r, typ, values))}, len(values))
				if err != nil {
					t.Fatal(err)
				}
				for i, x := range values {
					at := slices.IndexFunc(seen, func(y vec.Value) bool { return x.Compare(y) == 0 })
					switch {
					case at >= 0 && ids[i] == seenIDs[at], at < 0 && h.Closed && ids[i] == hashtable.Absent:
					case at < 0 && !h.Closed && int(ids[i]) < h.Len() && !slices.Contains(seenIDs, ids[i]):
						seen, seenIDs = append(seen, x), append(seenIDs, ids[i])
					default:
						t.Fatalf("%s, batch %d: %s got id %d", typ, batch, x, ids[i])
					}
				}
			}
			if h.Len() != len(seen) {
				t.Errorf("%s: %d ids for %d keys", typ, h.Len(), len(seen))
			}
			if h.Free(); env.Mem.Used() != 0 {
				t.Errorf("%s: a freed table holds %d bytes", typ, env.Mem.Used())
			}
			env.Mem.Close()
		}
	}
}

func TestDirectNumbersKeysInOrderAndBack(t *testing.T) {
	bigint := types.Of(types.BigInt)
	for _, least := range []int64{math.MinInt64, -1, math.MaxUint32, math.MaxInt64 - 2} {
		var columns [2][]vec.Value
		for _, a := range []vec.Value{vec.IntOf(bigint, least), vec.IntOf(bigint, least+1), vec.IntOf(bigint, least+2), vec.NullOf(bigint)} {
			for _, b := range []bool{false, true} {
				columns[0], columns[1] = append(columns[0], a), append(columns[1], vec.BoolOf(b))
			}
		}
		typs := []types.Type{bigint, types.Of(types.Boolean)}
		domains := []flow.Domain{{Bounds: vec.Between(least, least+2)}, {NoNulls: true}}
		if NewDirect(typs, domains, 7) != nil {
			t.Fatal("eight slots passed a limit of seven")
		}
		d := NewDirect(typs, domains, 8)
		ids := d.IDs(new(Scratch), []*vec.Vector{vec.FromValues(typs[0], columns[0]), vec.FromValues(typs[1], columns[1])}, 8)
		if !slices.Equal(ids, []uint32{0, 1, 2, 3, 4, 5, 6, 7}) {
			t.Fatalf("from %d: ids %v", least, ids)
		}
		for k, v := range d.Keys(new(Scratch), ids) {
			for i, want := range columns[k] {
				if !sample.Same(v.Value(i), want) {
					t.Errorf("from %d: key %d of id %d is %s, want %s", least, k, i, v.Value(i), want)
				}
			}
		}
	}
	if NewDirect([]types.Type{bigint}, []flow.Domain{{Bounds: vec.Between(math.MinInt64, math.MaxInt64)}}, math.MaxInt) != nil {
		t.Error("the width of the whole range wrapped around")
	}
}
