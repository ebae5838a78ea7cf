package key

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
)

func compareRows(cols []Column, values [][]vec.Value, i, j int) int {
	for c, col := range cols {
		x, y := values[c][i], values[c][j]
		order := sample.Order(x, y, col.Desc, col.NullsFirst)
		if col.Strict && !x.Null && !y.Null {
			if order = sample.Compare(x, y); col.Desc {
				order = -order
			}
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

func TestKeysOrderAndDecodeAsTheirRows(t *testing.T) {
	forms, all := map[bool]int{}, slices.Concat(sample.Types, sample.Nested)
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 0))
		n := 1 + r.IntN(140)
		cols := make([]Column, r.IntN(4))
		values, vectors := make([][]vec.Value, len(cols)), make([]*vec.Vector, len(cols))
		for c := range cols {
			typ := all[r.IntN(len(all))]
			values[c] = sample.Values(r, typ, n, r.IntN(2) == 0)
			cols[c] = Column{typ, sample.Domain(r, typ, values[c]), r.IntN(3) == 0, r.IntN(3) == 0, r.IntN(3) == 0}
			vectors[c] = sample.Vector(r, typ, values[c], cols[c].Domain)
		}
		leading := r.IntN(len(cols) + 1)
		codec, b := NewLeading(cols, leading), new(Buffer)
		forms[codec.Packed()]++
		keys, err := codec.Encode(b, vectors, n)
		if err != nil {
			t.Fatal(err)
		}
		cut := codec.Leading(b, keys)
		for range 4 * n {
			i, j := r.IntN(n), r.IntN(n)
			if got, want := keys.Compare(i, keys, j), compareRows(cols, values, i, j); got != want {
				t.Fatalf("seed %d: rows %d and %d compare as %d, want %d", seed, i, j, got, want)
			}
			want := compareRows(cols[:leading], values, i, j)
			if cut.Compare(i, cut, j) != want || cut.Compare(i, keys, j) > 0 != (want > 0) {
				t.Fatalf("seed %d: the leading keys of rows %d and %d are out of order", seed, i, j)
			}
		}
		if codec.Packed() && slices.Max(keys.Words)>>codec.Bits() != 0 {
			t.Fatalf("seed %d: a key has over %d bits", seed, codec.Bits())
		}
		for c, v := range codec.Decode(b, keys) {
			for i, want := range values[c] {
				if got := v.Value(i); got.Compare(want) != 0 || cols[c].Lossless() && !sample.Same(got, want) {
					t.Fatalf("seed %d: column %d, row %d decodes as %v, want %v", seed, c, i, got, want)
				}
			}
			if v.Dict != codec.Domain(c).Dict {
				t.Fatalf("seed %d: column %d lost its dictionary", seed, c)
			}
		}
	}
	if forms[true] < 100 || forms[false] < 100 {
		t.Errorf("the seeds do not cover both forms: %v", forms)
	}
}

func TestBits(t *testing.T) {
	bounded := func(lo, hi int64, noNulls bool) Column {
		return Column{Type: types.Of(types.BigInt), Domain: flow.Domain{NoNulls: noNulls, Bounds: vec.Between(lo, hi)}}
	}
	for _, c := range []struct {
		cols []Column
		bits int // -1 if not packed
	}{
		{nil, 0},
		{[]Column{bounded(1, 128, true)}, 7},
		{[]Column{bounded(1, 128, false)}, 8},
		{[]Column{bounded(5, 5, true), bounded(-3, 3, false)}, 3},
		{[]Column{{Type: types.Of(types.Double)}}, 64},
		{[]Column{{Type: types.Of(types.Date)}}, 33},
		{[]Column{{Type: types.Of(types.BigInt), Domain: flow.Domain{NoNulls: true}}}, 64},
		{[]Column{{Type: types.Of(types.BigInt)}}, -1},
	} {
		if codec := New(c.cols); codec.Packed() != (c.bits >= 0) || codec.Packed() && codec.Bits() != c.bits {
			t.Errorf("%v: packed %v in %d bits, want %d", c.cols, codec.Packed(), codec.Bits(), c.bits)
		}
	}
}

func randomWords(r *rand.Rand, n int) []uint64 {
	words, mask, clusters := make([]uint64, n), r.Uint64()>>r.IntN(64), 1+r.Uint64N(5)
	for i := range words {
		words[i] = r.Uint64()&mask + r.Uint64N(clusters)*0x3fff_ffff_0000_1234
	}
	return words
}

func TestSortIsStable(t *testing.T) {
	var s Sorter
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 1))
		n := []int{0, 1, 2, insertionRows, insertionRows + 1, 300, 2049, 5000}[r.IntN(8)]
		if seed < 4 {
			n = 70_000
		}
		keys := Keys{Words: randomWords(r, n)}
		if r.IntN(8) == 0 {
			slices.Sort(keys.Words)
		}
		if seed%2 == 1 {
			var text Keys
			prefix := bytes.Repeat([]byte{0}, r.IntN(20))
			for _, w := range keys.Words {
				start := len(text.Heap)
				text.Heap = fmt.Appendf(append(text.Heap, prefix[:len(prefix)-int(w%2)*len(prefix)/2]...), "%.*s", w%23, fmt.Sprintf("%o", w))
				text.Spans = append(text.Spans, vec.Span{Off: uint32(start), Len: uint32(len(text.Heap) - start)})
			}
			keys = text
		}
		var second []int64
		want := make([]uint32, n)
		identity(want)
		if r.IntN(2) == 0 {
			for _, p := range r.Perm(n) {
				second = append(second, int64(p)<<20)
			}
			slices.SortFunc(want, func(i, j uint32) int { return cmp.Compare(second[i], second[j]) })
		}
		slices.SortStableFunc(want, func(i, j uint32) int { return keys.Compare(int(i), keys, int(j)) })
		sorted, perm := s.Sort(keys, second)
		if !slices.Equal(perm, want) {
			t.Fatalf("seed %d: wrong order of %d keys", seed, n)
		}
		var starts []uint32
		for i, p := range perm {
			if sorted.Compare(i, keys, int(p)) != 0 {
				t.Fatalf("seed %d: sorted key %d is not key %d", seed, i, p)
			}
			if i > 0 && keys.Compare(int(p), keys, int(perm[i-1])) != 0 {
				starts = append(starts, uint32(i))
			}
		}
		if !slices.Equal(sorted.Starts(nil), starts) {
			t.Fatalf("seed %d: wrong starts", seed)
		}
	}
}

func BenchmarkSort(b *testing.B) {
	const n = 1 << 15
	r := rand.New(rand.NewPCG(1, 2))
	var words, doubles, text Keys
	floats := make([]float64, n)
	for i := range n {
		words.Words, floats[i] = append(words.Words, r.Uint64()), r.NormFloat64()
		text.Spans = append(text.Spans, vec.Span{Off: uint32(len(text.Heap)), Len: 32})
		text.Heap = fmt.Appendf(text.Heap, "%016x%016x", r.Uint64(), r.Uint64())
	}
	v := vec.Flat(types.Of(types.Double), vec.F64, floats)
	doubles, _ = New([]Column{{Type: v.Type}}).Encode(new(Buffer), []*vec.Vector{&v}, n)
	for name, keys := range map[string]Keys{"words": words, "doubles": doubles, "text": text} {
		b.Run(name, func(b *testing.B) {
			var s Sorter
			for b.Loop() {
				s.Sort(keys, nil)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/row")
		})
	}
}
