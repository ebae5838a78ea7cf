package store

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// TestInternAgainstMap uses values on both sides of ShortSize that differ only in
// their length or one byte, and enough of them that some share a tag.
func TestInternAgainstMap(t *testing.T) {
	acct := mem.NewBudget(0, "").Open()
	defer acct.Budget().Trim()
	defer acct.Close()
	text := types.Of(types.Blob)
	n, scratch := interner{entries: entryList{acct: acct, typ: text}}, new(internScratch)
	r, want := rand.New(rand.NewPCG(3, 3)), map[string]int32{}
	values, got := make([]vec.Value, vec.BatchRows), make([]int32, vec.BatchRows)
	for range 200 {
		for i := range values {
			b := []byte(strings.Repeat("\x00", r.IntN(2*simd.ShortSize)))
			for range min(len(b), r.IntN(8)) {
				b[r.IntN(len(b))] = byte(r.IntN(simd.ShortSize + 2))
			}
			values[i] = vec.Value{Type: text, Text: string(b)}
		}
		check(n.intern(got, vec.FromValues(text, values), scratch))
		for i, x := range values {
			if _, seen := want[x.Text]; !seen {
				want[x.Text] = int32(len(want))
			}
			if got[i] != want[x.Text] {
				t.Fatalf("%q is numbered %d, want %d", x.Text, got[i], want[x.Text])
			}
		}
	}
	if estimate := estimateDistinct([]*interner{&n, &n}); estimate < len(want)*4/5 || estimate > len(want)*6/5 {
		t.Errorf("%d distinct values are estimated at %d", len(want), estimate)
	}
}
