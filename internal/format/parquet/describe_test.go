package parquet

import (
	"fmt"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	ft "github.com/sumac/sumac/internal/format/formattest"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func TestEstimatesAreNearTheTruth(t *testing.T) {
	before := blockSize
	t.Cleanup(func() { blockSize = before })
	blockSize.Rows = 500
	const rows = 6000
	var ids, small, cities []vec.Value
	for i := range int64(rows) {
		ids, small = append(ids, ints(10*i)...), append(small, ints(i*7%50)...)
		small[i].Null = i%4 == 3
		cities = append(cities, vec.TextOf(fmt.Sprintf("%08x", uint32(i*13%40)*2654435761)))
	}
	bigint := types.Of(types.BigInt)
	table := new(ft.Table).Add("id", bigint, ids...).Add("small", bigint, small...).Add("city", types.Of(types.Varchar), cities...)
	src, err := Open(ft.Env(t, 1, flow.Tuning{}), []format.File{ft.File("f", table.Bytes(t, NewSink))})
	if err != nil {
		t.Fatal(err)
	}
	for c, want := range []struct {
		distinct, nulls, width float64
		max                    string
	}{{rows, 0, 0, "59990"}, {50, 0.25, 0, "49"}, {40, 0, 8, "fa8cfb85"}} {
		got := src.(format.Described).Statistics(c)
		if got.Distinct < want.distinct/3 || got.Distinct > want.distinct*3 || got.Nulls != want.nulls || got.Width != want.width ||
			!got.Ranged || got.Max.String() != want.max {
			t.Errorf("column %d: got %+v, want %+v", c, got, want)
		}
	}
}
