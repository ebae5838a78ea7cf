package typed

import (
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func TestNamesThatDifferInCaseMustLineUp(t *testing.T) {
	for files, ok := range map[string]bool{"aA aA": true, "aA baA": true, "aA a": true, "a A": true, "aA Aa": false, "aA A": false, "A aA": false} {
		var columns [][]Column
		for file := range strings.FieldsSeq(files) {
			var own []Column
			for _, name := range file {
				own = append(own, Column{Field: types.Field{Name: string(name), Type: types.Of(types.Integer)}})
			}
			columns = append(columns, own)
		}
		if _, err := Unite(make([]format.File, len(columns)), columns); (err == nil) != ok || !ok && !fault.Is(err, fault.Input) {
			t.Errorf("%s: %v", files, err)
		}
	}
}

func TestFloat16(t *testing.T) {
	for bits := range 1 << 15 {
		exp, frac := bits>>10, float64(bits&1023)
		want := math.Ldexp(1024+frac, exp-25)
		switch exp {
		case 0:
			want = math.Ldexp(frac, -24)
		case 31:
			want = map[bool]float64{true: math.Inf(1), false: math.NaN()}[frac == 0]
		}
		got, negative := float64(Float16(uint16(bits))), float64(Float16(uint16(bits)|1<<15))
		if vec.DoubleOf(got).Compare(vec.DoubleOf(want)) != 0 || math.Float64bits(negative) != math.Float64bits(got)|1<<63 {
			t.Fatalf("%#x: got %v and %v, want %v", bits, got, negative, want)
		}
	}
}

func TestBigEndian(t *testing.T) {
	for size := 1; size <= 18; size++ {
		for _, digits := range [][2]byte{{0, 0x7f}, {0, 0x80}, {0x7f, 0xff}, {0x80, 0}, {0xff, 0x80}, {0xff, 0x7f}} {
			b := append([]byte{digits[0]}, slices.Repeat(digits[1:], size-1)...)
			want := new(big.Int).SetBytes(b)
			if b[0] >= 0x80 {
				want.Sub(want, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
			}
			fits := new(big.Int).Rsh(want, 127).BitLen() == 0 || new(big.Int).Rsh(want, 127).Cmp(big.NewInt(-1)) == 0
			if got, ok := BigEndian(b); ok != fits || ok && got.Big().Cmp(want) != 0 {
				t.Errorf("%x: got %v, %t; want %v", b, got, ok, want)
			}
		}
	}
}

func TestUnitsNeverWrap(t *testing.T) {
	for _, c := range []struct {
		t      types.Type
		unit   Unit
		stored int64
	}{
		{types.Of(types.Timestamp), Unit{Times: 1000}, math.MaxInt64/1000 + 1},
		{types.Of(types.Timestamp), Unit{Times: 1000}, math.MinInt64},
		{types.Of(types.Time), Unit{Over: 1000}, -1},
		{types.Of(types.Date), Unit{Over: 86_400_000}, math.MaxInt64},
		{types.DecimalOf(4, 2), Unit{}, -10_000},
	} {
		raw := vec.Flat(c.t, vec.I64, []int64{0, c.stored})
		if v, err := new(Ints).Values(&raw, c.unit); err == nil {
			t.Errorf("%d as %s: got %v", c.stored, c.t, v.Value(1))
		}
		raw.Valid = vec.Mask{1}
		if _, err := new(Ints).Values(&raw, c.unit); err != nil {
			t.Errorf("%d under a NULL: %v", c.stored, err)
		}
	}
}

func TestDistinct(t *testing.T) {
	var got []string
	for _, f := range Distinct([]types.Field{{Name: "x"}, {Name: "X"}, {Name: "x_1"}, {Name: "x"}}) {
		got = append(got, f.Name)
	}
	if want := []string{"x", "X_2", "x_1", "x_3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
