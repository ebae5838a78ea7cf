//go:build !purego

package simd

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// BenchmarkAVX512 times each kernel that has an AVX-512 form with and without it, in
// turns, and reports the median gain. A form must gain 15% to be kept.
func BenchmarkAVX512(b *testing.B) {
	if !hasAVX512 {
		b.Skip("this CPU has no AVX-512")
	}
	defer func() { hasAVX512 = true }()
	const n = 4 * Block
	r := rand.New(rand.NewPCG(1, 2))
	ints, words, mask := random(r, n, anyInt[int64]), random(r, n, (*rand.Rand).Uint64), random(r, n/64, (*rand.Rand).Uint64)
	halves, shorts := random(r, n, anyInt[int32]), random(r, n, anyInt[int16])
	codes := random(r, n, func(r *rand.Rand) int8 { return int8(r.IntN(16)) })
	few := random(r, n, func(r *rand.Rand) uint32 { return r.Uint32N(4) })
	x := random(r, Block, func(r *rand.Rand) float64 { return float64(r.IntN(1 << 20)) })
	y := slices.Clone(x)
	out, ids, bits, spare, bytes := make([]int64, n), make([]uint32, n), make([]uint64, n/64), make([]uint64, n), make([]int8, n)
	grid, lanes, total, terms := NewGrid(-20, 3), make([]Lane, 3), new(Total), slices.Repeat([][]int64{ints}, 8)
	for _, k := range []struct {
		name string
		run  func()
	}{
		{"split", func() { grid.Split(lanes, x, nil, nil, 0) }},
		{"split squares", func() { grid.Split(lanes, x, x, nil, 0) }},
		{"split products", func() { grid.Split(lanes, x, y, nil, 0) }},
		{"total", func() { grid.Total(total, x, nil, nil, 0) }},
		{"total squares", func() { grid.Total(total, x, x, nil, 0) }},
		{"total products", func() { grid.Total(total, x, y, nil, 0) }},
		{"few groups", func() {
			if AreFew(4) {
				ScatterFew(out[:32], 8, few[:Block], terms, Ahead{})
				return
			}
			Scale(ids, few[:Block], 8, 32)
			ScatterAt(out, ids[:Block], terms, Ahead{})
		}},
		{"look up", func() { LookUp(out, ints, codes) }},
		{"partition", func() { Partition(spare[:copy(spare, words)], 0, 0, 1<<63) }},
		{"keys 8", func() { AddKeys(ids, codes, 0, 99, 7, true) }},
		{"keys 16", func() { AddKeys(ids, shorts, 0, 99, 7, false) }},
		{"keys 32", func() { AddKeys(ids, halves, 0, 99, 7, false) }},
		{"field 8", func() { Field(bytes, words, 5, 127, 1) }},
		{"field 64", func() { Field(out, words, 5, 127, 1) }},
		{"within 16", func() { Within(bits, shorts, 0, 99, false) }},
		{"within 32", func() { Within(bits, halves, 0, 99, false) }},
		{"within 64", func() { Within(bits, ints, 0, 99, false) }},
		{"compact 32", func() { Compact(ids, few, mask) }},
		{"compact 64", func() { Compact(out, ints, mask) }},
		{"set rows", func() { SetRows(ids, mask) }},
		{"multiply", func() { MultiplyInts(out, ints, ints, mask) }},
		{"min and max", func() { MinMax(ints, nil) }},
	} {
		b.Run(k.name, func(b *testing.B) {
			timed := func(wide bool) float64 {
				hasAVX512 = wide
				start := time.Now()
				for range 1000 {
					k.run()
				}
				return time.Since(start).Seconds()
			}
			var gains []float64
			for b.Loop() {
				gains = append(gains, timed(false)/timed(true))
			}
			slices.Sort(gains)
			b.ReportMetric(gains[len(gains)/2], "gain")
		})
	}
}
