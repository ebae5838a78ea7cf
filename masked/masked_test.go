package masked_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac/masked"
)

type kernel struct {
	name   string
	start  int64
	step   func(slot int64, value int32) int64
	direct func(mask []uint64, keys []uint32, values []int32, out []int64)
	via    func(mask []uint64, index, table []uint32, values []int32, out []int64)
}

func add(slot int64, v int32) int64 { return slot + int64(v) }

var kernels = []kernel{
	{"Sum", 0, add, masked.Sum, masked.SumVia},
	{"Sum", math.MinInt64, add, masked.Sum, masked.SumVia},
	{"Sum", math.MaxInt64, add, masked.Sum, masked.SumVia},
	{"Min", math.MaxInt64, func(s int64, v int32) int64 { return min(s, int64(v)) }, masked.Min, masked.MinVia},
	{"Max", math.MinInt64, func(s int64, v int32) int64 { return max(s, int64(v)) }, masked.Max, masked.MaxVia},
	{"SumSym", masked.SymEmpty, func(s int64, v int32) int64 {
		if s == math.MinInt64 {
			return int64(v)
		}
		return s + int64(v)
	}, masked.SumSym, masked.SumSymVia},
	{"Count", 0, func(s int64, _ int32) int64 { return s + 1 },
		func(m []uint64, k []uint32, _ []int32, out []int64) { masked.Count(m, k, out) },
		func(m []uint64, i, t []uint32, _ []int32, out []int64) { masked.CountVia(m, i, t, out) }},
}

func fill[T any](n int, next func() T) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = next()
	}
	return s
}

func TestKernelsMatchScalarReference(t *testing.T) {
	const groups, tableLen = 9, 13
	r := rand.New(rand.NewPCG(1, 2))
	position := func(n uint32) func() uint32 {
		return func() uint32 {
			if r.IntN(20) == 0 {
				return math.MaxUint32
			}
			return r.Uint32N(n + 2)
		}
	}
	value := func() int32 { return []int32{math.MinInt32, math.MaxInt32, 0, 5, -5, int32(r.Uint32())}[r.IntN(6)] }
	densities := []func() uint64{
		r.Uint64,
		func() uint64 { return 0 },
		func() uint64 { return math.MaxUint64 },
		func() uint64 { return r.Uint64() & r.Uint64() & r.Uint64() },
	}
	for n := range 201 {
		for _, word := range densities {
			mask, values := fill((n+63)/64, word), fill(n, value)
			keys, index, table := fill(n, position(groups)), fill(n, position(tableLen)), fill(tableLen, position(groups))
			for _, k := range kernels {
				start := slices.Repeat([]int64{k.start}, groups)
				want, wantVia := slices.Clone(start), slices.Clone(start)
				for i := range n {
					if mask[i/64]>>(i%64)&1 == 0 {
						continue
					}
					if g := keys[i]; g < groups {
						want[g] = k.step(want[g], values[i])
					}
					if index[i] < tableLen && table[index[i]] < groups {
						g := table[index[i]]
						wantVia[g] = k.step(wantVia[g], values[i])
					}
				}
				got, gotVia := slices.Clone(start), slices.Clone(start)
				k.direct(mask, keys, values, got)
				k.via(mask, index, table, values, gotVia)
				if !slices.Equal(got, want) || !slices.Equal(gotVia, wantVia) {
					t.Fatalf("%s over %d rows: got %v and via %v, want %v and %v", k.name, n, got, gotVia, want, wantVia)
				}
			}
		}
	}
}

func TestSumReservesNoValue(t *testing.T) {
	out := []int64{math.MinInt64, math.MaxInt64}
	masked.Sum([]uint64{0b111}, []uint32{0, 1, 1}, []int32{7, 1, 2}, out)
	if want := []int64{math.MinInt64 + 7, math.MinInt64 + 2}; !slices.Equal(out, want) {
		t.Errorf("got %v, want %v", out, want)
	}
}

func TestMergeAndResolve(t *testing.T) {
	const e = masked.SymEmpty
	out := slices.Repeat([]int64{e, e, 4, 4, 0}, 14)
	masked.MergeSym(out, slices.Repeat([]int64{e, 3, e, -4, e}, 14))
	if want := slices.Repeat([]int64{e, 3, 4, 0, 0}, 14); !slices.Equal(out, want) {
		t.Fatalf("merged to %v", out)
	}
	present := []uint64{math.MaxUint64, math.MaxUint64}
	masked.ResolveSym(out, present)
	if want := slices.Repeat([]int64{0, 3, 4, 0, 0}, 14); !slices.Equal(out, want) {
		t.Errorf("resolved to %v", out)
	}
	for k := range 128 {
		if got, want := present[k/64]>>(k%64)&1 == 1, k < 70 && k%5 != 0; got != want {
			t.Errorf("group %d present: %v", k, got)
		}
	}
}

func TestMismatchedLengthsPanic(t *testing.T) {
	panics := func(want string, call func()) {
		t.Helper()
		defer func() {
			t.Helper()
			if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
				t.Errorf("panic %q, want %q", got, want)
			}
		}()
		call()
	}
	keys, values := make([]uint32, 65), make([]int32, 65)
	for _, k := range kernels {
		panics(k.name+": 65 rows need a mask of 2 words, not 1", func() { k.direct(make([]uint64, 1), keys, values, nil) })
		panics(k.name+"Via: 65 rows need a mask of 2 words, not 3", func() { k.via(make([]uint64, 3), keys, nil, values, nil) })
		if k.name != "Count" {
			panics(k.name+": 64 values for 65 rows", func() { k.direct(make([]uint64, 2), keys, values[1:], nil) })
			panics(k.name+"Via: 64 values for 65 rows", func() { k.via(make([]uint64, 2), keys, nil, values[1:], nil) })
		}
	}
	panics("MergeSym: a partial of 1 groups", func() { masked.MergeSym(nil, []int64{1}) })
	panics("ResolveSym: 1 rows need", func() { masked.ResolveSym([]int64{1}, nil) })
}

func TestKernelsDoNotAllocate(t *testing.T) {
	mask, keys, values, out := []uint64{0xff}, make([]uint32, 8), make([]int32, 8), make([]int64, 1)
	for _, k := range kernels {
		if n := testing.AllocsPerRun(10, func() { k.direct(mask, keys, values, out); k.via(mask, keys, keys, values, out) }); n != 0 {
			t.Errorf("%s allocates %v times", k.name, n)
		}
	}
}

func BenchmarkSum(b *testing.B) {
	const rows = 10_000_000
	r := rand.New(rand.NewPCG(3, 4))
	mask, values := fill((rows+63)/64, r.Uint64), fill(rows, r.Int32)
	for _, groups := range []uint32{100, 100_000} {
		keys, out := fill(rows, func() uint32 { return r.Uint32N(groups) }), make([]int64, groups)
		b.Run(fmt.Sprintf("groups=%d/masked", groups), func(b *testing.B) {
			for b.Loop() {
				masked.Sum(mask, keys, values, out)
			}
		})
		b.Run(fmt.Sprintf("groups=%d/loop", groups), func(b *testing.B) {
			for b.Loop() {
				obviousSum(mask, keys, values, out)
			}
		})
	}
}

func obviousSum(mask []uint64, keys []uint32, values []int32, out []int64) {
	for i, k := range keys {
		if mask[i/64]>>(i%64)&1 != 0 && int(k) < len(out) {
			out[k] += int64(values[i])
		}
	}
}
