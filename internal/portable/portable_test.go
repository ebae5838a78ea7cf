package portable

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
)

func TestBytesSortAndReadBackAsTheirValues(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var out vec.Buffer
	for _, typ := range slices.Concat(sample.Types, sample.Nested) {
		for range 10 {
			values := sample.Values(r, typ, 40, true)
			v := sample.Vector(r, typ, values, flow.Domain{})
			back := out.Reset(typ, vec.PhysOf(typ), v.Len)
			for i, x := range values {
				written, j := Append(nil, v, i), r.IntN(v.Len)
				if got, want := bytes.Compare(AppendKey(nil, v, i), AppendKey(nil, v, j)), x.Compare(values[j]); got != want {
					t.Fatalf("%s and %s compare as %d", x, values[j], got)
				}
				if rest, ok := Read(&out, i, append(written, 7)); !ok || len(rest) != 1 || !sample.Same(back.Value(i), x) {
					t.Fatalf("%s reads back as %s", x, back.Value(i))
				}
				for k := range written {
					written[k] ^= 0xff
				}
				if rest, ok := Skip(typ, written, 0xff); !ok || len(rest) != 0 {
					t.Fatalf("%s is not skipped", x)
				}
				if _, ok := Skip(typ, written[:r.IntN(len(written))], 0xff); ok {
					t.Fatalf("a part of %s is skipped", x)
				}
			}
		}
	}
}

// The bytes were worked out by hand from the package's description.
func TestTheFormIsFrozen(t *testing.T) {
	const want = "80" + "80" + "80" + "80610000" + "80" + "8107" + "7efd" + "ff" + "00" + "00" + "883ff0000000000000"
	typ, _ := types.Parse("STRUCT(m MAP(VARCHAR, INTEGER[]), x DOUBLE)")
	written, _ := hex.DecodeString(want)
	var b vec.Builder
	b.Start(typ)
	if _, ok := Build(&b, written); !ok || b.Vector().Value(0).String() != "{'m': {a=[7, -3, NULL]}, 'x': 1}" {
		t.Fatalf("read %v", b.Vector().Value(0))
	}
	if got := hex.EncodeToString(Append(nil, b.Vector(), 0)); got != want {
		t.Errorf("wrote %s", got)
	}
}
