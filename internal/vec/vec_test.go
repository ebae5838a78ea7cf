package vec_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
)

func wantValues(t *testing.T, what string, v *vec.Vector, want []vec.Value) {
	t.Helper()
	if v.Len != len(want) {
		t.Fatalf("%s of %s: %d rows, want %d", what, v.Type, v.Len, len(want))
	}
	for i, x := range want {
		if got := v.Value(i); !sample.Same(got, x) {
			t.Fatalf("%s of %s: row %d is %s, want %s", what, v.Type, i, got, x)
		}
	}
}

func TestValuesSurviveEveryChangeOfForm(t *testing.T) {
	r, acct := rand.New(rand.NewPCG(1, 2)), mem.NewBudget(64<<20, "").Begin()
	defer acct.Close()
	var buf vec.Buffer
	var builder vec.Builder
	for _, typ := range slices.Concat(sample.Types, sample.Nested) {
		column, all := vec.NewColumn(acct, typ), []vec.Value(nil)
		for range 20 {
			values := sample.Values(r, typ, 1+r.IntN(200), r.IntN(2) == 0)
			v := sample.Vector(r, typ, values, sample.Domain(r, typ, values))
			wantValues(t, "Flatten", buf.Flatten(v), values)
			if vec.PhysOf(typ).IsInt() {
				wantValues(t, "Convert", buf.Convert(v, vec.I128), values)
			}
			builder.Start(typ)
			for i := range values {
				builder.Append(v, i)
			}
			wantValues(t, "Builder", builder.Vector(), values)
			for k, f := range typ.Fields() {
				field := slices.Repeat([]vec.Value{vec.NullOf(f.Type)}, len(values))
				for i, x := range values {
					if !x.Null {
						field[i] = x.List[k]
					}
				}
				wantValues(t, "Field", buf.Field(v, k), field)
			}
			lo := r.IntN(len(values))
			wantValues(t, "Slice", buf.Slice(v, lo, len(values)), values[lo:])

			sel, kept := new(vec.Mask).Fill(len(values), true), []vec.Value(nil)
			for i, x := range values {
				if r.IntN(2) == 0 {
					sel.Clear(i)
				} else {
					kept = append(kept, x)
				}
			}
			wantValues(t, "Compact", new(vec.Compactor).Compact(&vec.Batch{Cols: []*vec.Vector{v}, Len: v.Len, Sel: sel}).Cols[0], kept)

			if err := column.Append(v); err != nil {
				t.Fatal(err)
			}
			all = append(all, values...)
		}
		wantValues(t, "Append", column.Vector(), all)
		if column.Free(); acct.Used() != 0 {
			t.Fatalf("a freed %s column holds %d bytes", typ, acct.Used())
		}
	}
}

func TestMaskCopyTouchesOnlyItsRows(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	random := func() vec.Mask { return vec.Mask{r.Uint64(), r.Uint64(), r.Uint64(), r.Uint64()} }
	for range 500 {
		src, old, from, to, n := random(), random(), r.IntN(128), r.IntN(128), r.IntN(129)
		dst := slices.Clone(old)
		dst.CopyFrom(to, src, from, n)
		var set []uint32
		for i := range 256 {
			want := old.Has(i)
			if to <= i && i < to+n {
				want = src.Has(from + i - to)
			}
			if dst.Has(i) != want {
				t.Fatalf("%d rows from %d to %d: row %d", n, from, to, i)
			}
			if want && i < n {
				set = append(set, uint32(i))
			}
		}
		if dst.Count(n) != len(set) || !slices.Equal(dst.Rows(nil, n), set) {
			t.Fatalf("the first %d rows of %x", n, dst)
		}
	}
}

func TestRangeIsNoWiderThanTheSlots(t *testing.T) {
	v := vec.Flat(types.Of(types.BigInt), vec.I8, []int8{1})
	for bounds, want := range map[vec.Bounds]vec.Bounds{
		{}:                             vec.Between(-128, 127),
		vec.Between(0, 9):              vec.Between(0, 9),
		vec.Between(-3, math.MaxInt64): vec.Between(-3, 127),
	} {
		if v.Bounds = bounds; v.Range() != want {
			t.Errorf("%v: got %v, want %v", bounds, v.Range(), want)
		}
	}
}

func TestText(t *testing.T) {
	text, one := types.Of(types.Varchar), vec.IntOf(types.Of(types.Integer), 1)
	pair, counts := []vec.Value{vec.TextOf("x=y"), one}, types.MapOf(text, one.Type)
	for want, x := range map[string]vec.Value{
		`{'it\'s': 'x=y', 'n': 1}`:   {Type: types.StructOf([]types.Field{{Name: "it's", Type: text}, {Name: "n", Type: one.Type}}), List: pair},
		"(1,)":                       {Type: types.TupleOf(one.Type), List: pair[1:]},
		"[{'x=y'=1}]":                {Type: types.ListOf(counts), List: []vec.Value{{Type: counts, List: []vec.Value{{Type: counts.ElemType(), List: pair}}}}},
		"-0.05":                      vec.IntOf(types.DecimalOf(9, 2), -5),
		"1e+16":                      vec.DoubleOf(1e16),
		"0.0001":                     vec.DoubleOf(1e-4),
		"-Infinity":                  vec.DoubleOf(math.Inf(-1)),
		"1969-12-31 23:59:59.999999": vec.IntOf(types.Of(types.Timestamp), -1),
		"1 year 2 months -00:00:01":  {Type: types.Of(types.Interval), Period: vec.Period{Months: 14, Micros: -1e6}},
		"[a, 'null', NULL]":          {Type: types.ListOf(text), List: []vec.Value{vec.TextOf("a"), vec.TextOf("null"), vec.NullOf(text)}},
	} {
		if got := x.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
