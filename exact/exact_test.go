package exact_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/exact"
	"github.com/sumac/sumac/internal/agg/oracle"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// hard returns seeded values, also as rows for the oracle.
func hard(r *rand.Rand, kind types.Kind, n int) (rows [][]vec.Value, floats []float64, ints []int64) {
	for _, v := range oracle.Column(r, types.Of(kind), n) {
		if !v.Null {
			rows, floats, ints = append(rows, []vec.Value{v}), append(floats, v.Float), append(ints, v.Int.Int64())
		}
	}
	return rows, floats, ints
}

func same(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

func want(name string, rows [][]vec.Value) float64 {
	x, _ := oracle.Aggregate(oracle.Call{Name: name, Result: types.Of(types.Double)}, rows)
	if x.Null && name != "sum" {
		return math.NaN()
	}
	return x.Float
}

func TestAgainstBig(t *testing.T) {
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(1, seed))
		n := []int{0, 1, 2, 63, 64, 200, 2200}[seed%7]
		rows, x, _ := hard(r, types.Double, n)
		var whole, merged exact.Accumulator
		whole.Add(x...)
		for part := range slices.Chunk(x, 1+r.IntN(n+1)) {
			var a, b exact.Accumulator
			a.Add(part...)
			data, _ := a.MarshalBinary()
			if err := b.UnmarshalBinary(data); err != nil {
				t.Fatal(err)
			}
			b.Merge(&merged)
			merged = b
		}
		for name, got := range map[string][2]float64{
			"sum": {exact.Sum(x), merged.Sum()}, "avg": {exact.Mean(x), merged.Mean()},
			"var_samp": {exact.Variance(x), merged.Variance()}, "stddev_samp": {exact.StdDev(x), merged.StdDev()},
		} {
			if want := want(name, rows); !same(got[0], want) || !same(got[1], want) {
				t.Errorf("seed %d: %s is %v, want %v", seed, name, got, want)
			}
		}
		a, _ := whole.MarshalBinary()
		if b, _ := merged.MarshalBinary(); !bytes.Equal(a, b) {
			t.Errorf("seed %d: the bytes depend on the split", seed)
		}
		rows, _, ints := hard(r, types.BigInt, n)
		if got, want := exact.MeanInt64(ints), want("avg", rows); !same(got, want) {
			t.Errorf("seed %d: MeanInt64 is %v, want %v", seed, got, want)
		}
	}
}

func TestAgreesWithSQL(t *testing.T) {
	db, err := sumac.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	for seed := range uint64(20) {
		_, x, _ := hard(rand.New(rand.NewPCG(2, seed)), types.Double, 10_000)
		type row struct{ X float64 }
		table := make([]row, len(x))
		for i := range x {
			table[i].X = x[i]
		}
		if err := db.Register("t", table); err != nil {
			t.Fatal(err)
		}
		rows, err := db.Query(t.Context(), "SELECT sum(x), avg(x), variance(x), stddev(x) FROM t")
		if err != nil || !rows.Next() {
			t.Fatal(err)
		}
		var got [4]float64
		if err := rows.Scan(&got[0], &got[1], &got[2], &got[3]); err != nil {
			t.Fatal(err)
		}
		rows.Close()
		for i, v := range [4]float64{exact.Sum(x), exact.Mean(x), exact.Variance(x), exact.StdDev(x)} {
			if math.Float64bits(v) != math.Float64bits(got[i]) {
				t.Errorf("seed %d, function %d: %v here, %v in SQL", seed, i, v, got[i])
			}
		}
	}
}

// Version 1, two values, their sum 1 × 2^1 and the sum of their squares 5 × 2^-1.
var frozen = []byte{1, 0, 2, 2, 2, 1, 2, 1, 5}

func TestReadsVersionOne(t *testing.T) {
	var a exact.Accumulator
	if err := a.UnmarshalBinary(frozen); err != nil || a.Sum() != 2 || a.Variance() != 0.5 {
		t.Errorf("got sum %v, variance %v, error %v; want those of 0.5 and 1.5", a.Sum(), a.Variance(), err)
	}
	for n := range len(frozen) {
		if a.UnmarshalBinary(frozen[:n]) == nil {
			t.Errorf("the first %d bytes were accepted", n)
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	f.Add(frozen)
	f.Fuzz(func(t *testing.T, data []byte) {
		var a, b exact.Accumulator
		if a.UnmarshalBinary(data) != nil {
			return
		}
		again, _ := a.MarshalBinary()
		if err := b.UnmarshalBinary(again); err != nil || !same(a.StdDev(), b.StdDev()) {
			t.Errorf("what was read does not survive being written: %v", err)
		}
	})
}

var sink float64

func BenchmarkSum(b *testing.B) {
	r, x := rand.New(rand.NewPCG(3, 3)), make([]float64, 10_000_000)
	for i := range x {
		x[i] = r.NormFloat64()
	}
	b.Run("exact", func(b *testing.B) {
		for b.Loop() {
			sink = exact.Sum(x)
		}
	})
	b.Run("loop", func(b *testing.B) {
		for b.Loop() {
			sink = plainSum(x)
		}
	})
}

//go:noinline
func plainSum(x []float64) (sum float64) {
	for _, v := range x {
		sum += v
	}
	return sum
}
