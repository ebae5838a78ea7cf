package simd

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

// eachLength calls fn with every short length and some long ones, with and without
// a mask. The assembly takes whole vectors and its twin the rest, so both run.
func eachLength(most int, fn func(r *rand.Rand, n int, mask []uint64, selected func(int) bool)) {
	for n := 0; n <= most; n += 1 + n/70*37 {
		r := rand.New(rand.NewPCG(1, uint64(n)))
		fn(r, n, nil, func(int) bool { return true })
		mask := random(r, n/64+1, (*rand.Rand).Uint64)
		fn(r, n, mask, func(i int) bool { return mask[i/64]>>(i%64)&1 != 0 })
	}
}

func random[T any](r *rand.Rand, n int, next func(*rand.Rand) T) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = next(r)
	}
	return s
}

func anyInt[T integer](r *rand.Rand) T { return T(r.Uint64()) >> r.IntN(2) }

func TestGridDigitsAreExact(t *testing.T) {
	eachLength(Block, func(r *rand.Rand, n int, mask []uint64, selected func(int) bool) {
		digits, low, product := 1+r.IntN(MaxDigits), r.IntN(400)-300, r.IntN(2) == 0
		g, room := NewGrid(low, digits), digits*DigitBits
		width, unit := min(room, 53), low
		if product {
			width, unit = min(room/2, 53), 0
		}
		fitting := func(unit, room int) func(*rand.Rand) float64 {
			return func(r *rand.Rand) float64 {
				return math.Ldexp(float64(int64(r.Uint64())>>(64-width)), unit+r.IntN(room-width+1))
			}
		}
		var x, y []float64
		if x = random(r, n, fitting(unit, room)); product {
			x, y = random(r, n, fitting(0, room/2)), random(r, n, fitting(low, room/2))
			if r.IntN(2) == 0 {
				low -= low & 1
				g, x = NewGrid(low, digits), random(r, n, fitting(low/2, room/2))
				y = x
			}
		}
		for i := range x {
			if !selected(i) {
				x[i] = math.NaN()
			}
		}
		lanes, twin := make([]Lane, digits), make([]Lane, digits)
		var total Total
		var sums [MaxDigits]int64
		ends := [2]float64{math.Inf(1), math.Inf(-1)}
		if !g.Split(lanes, x, y, mask, 0) || !g.Total(&total, x, y, mask, 0) || !g.splitFrom(0, twin, x, y, maskBytes(mask, n)) {
			t.Fatalf("%d rows in %d digits did not fit", n, digits)
		}
		for i := range x {
			got, want := new(big.Float).SetPrec(1000), new(big.Float).SetPrec(1000)
			for d := range lanes {
				digit := new(big.Float).SetInt64(lanes[d][i])
				got.Add(got, digit.SetMantExp(digit, low+d*DigitBits))
				sums[d] += lanes[d][i]
			}
			if selected(i) {
				ends = [2]float64{min(ends[0], x[i]), max(ends[1], x[i])}
				if want.SetFloat64(x[i]); product {
					want.Mul(want, big.NewFloat(y[i]))
				}
			}
			if got.Cmp(want) != 0 {
				t.Fatalf("row %d of %d: digits make %v, want %v", i, n, got, want)
			}
		}
		plain := make([]Lane, digits)
		if !g.splitGo(plain, x, y, mask) || !slices.Equal(plain, twin) {
			t.Fatalf("%d rows in %d digits: the plain forms of Split disagree", n, digits)
		}
		if sums != total.Digits || !product && ends != total.Ends || !slices.Equal(lanes, twin) {
			t.Fatalf("%d rows: Split, its twin and Total disagree", n)
		}
	})
}

func TestGridNoticesEveryMiss(t *testing.T) {
	for digits := 1; digits <= MaxDigits; digits++ {
		g, top := NewGrid(0, digits), math.Ldexp(1.01, digits*DigitBits)
		for _, bad := range [][2]float64{
			{0.5, 1}, {5e-324, 1}, {top, 1}, {-top, 1}, {-1e300, 1}, {math.Inf(1), 1}, {math.NaN(), 1},
			{1e-200, 1e-200}, {1e200, 1e200}, {0, math.Inf(1)}, {1<<27 + 1, (1<<27 + 1) * 0x1p-20},
		} {
			for at := range 75 {
				x, y := make([]float64, 75), make([]float64, 75)
				x[at], y[at] = bad[0], bad[1]
				lanes, total := make([]Lane, digits), new(Total)
				if g.Split(lanes, x, y, nil, 0) || g.Total(total, x, y, nil, 0) ||
					bad[1] == bad[0] && (g.Split(lanes, x, x, nil, 0) || g.Total(total, x, x, nil, 0)) ||
					bad[1] == 1 && (g.Split(lanes, x, nil, nil, 0) || g.Total(total, x, nil, nil, 0)) {
					t.Fatalf("%v in row %d was taken for %d digits", bad, at, digits)
				}
			}
		}
	}
}

func TestCutLong(t *testing.T) {
	eachLength(Block, func(r *rand.Rand, n int, _ []uint64, _ func(int) bool) {
		low, offsets := -1074-r.IntN(60), random(r, n, func(r *rand.Rand) uint32 { return r.Uint32N(1000) })
		x := random(r, n, func(r *rand.Rand) float64 {
			return math.Float64frombits(r.Uint64()&(1<<63|1<<52-1) | []uint64{0, 1, 2046, r.Uint64N(2047)}[r.IntN(4)]<<52)
		})
		var digits [3]Lane
		before := slices.Clone(offsets)
		CutLong(&digits, offsets, x, low)
		for i, want := range x {
			got := new(big.Float).SetPrec(200)
			for d := range digits {
				digit := new(big.Float).SetInt64(digits[d][i])
				got.Add(got, digit.SetMantExp(digit, low+32*(int(offsets[i]-before[i])+d)))
			}
			if got.Cmp(big.NewFloat(want)) != 0 || max(digits[0][i], -digits[0][i], digits[1][i], -digits[1][i]) >= 1<<32 {
				t.Fatalf("row %d of %d: digits make %v, want %v", i, n, got, want)
			}
		}
	})
}

func TestScatter(t *testing.T) {
	eachLength(Block, func(r *rand.Rand, n int, _ []uint64, _ func(int) bool) {
		width, stride, groups := 1+r.IntN(MaxColumns), 8+r.IntN(3), []int{3, FarRows}[r.IntN(2)]
		ids := random(r, n+r.IntN(50), func(r *rand.Rand) uint32 { return r.Uint32N(uint32(groups)) })
		terms := make([][]int64, width)
		for c := range terms {
			terms[c] = random(r, n, func(r *rand.Rand) int64 { return int64(r.Uint64()) >> 12 })
		}
		got := make([]int64, groups*stride)
		if n > 0 {
			got[int(ids[r.IntN(n)])*stride+r.IntN(width)] = []int64{1<<62 - 1, -1 << 62}[r.IntN(2)]
		}
		want, wantFull, unchecked := slices.Clone(got), false, slices.Clone(got)
		for c := range terms {
			for i, x := range terms[c] {
				want[int(ids[i])*stride+c] += x
				wantFull = wantFull || Full(want[int(ids[i])*stride+c])
			}
		}
		if full := Scatter(got, stride, ids, n, terms, Ahead{}); full != wantFull || !slices.Equal(got, want) {
			t.Fatalf("%d rows of %d columns: wrong sums, or full is %v", n, width, full)
		}
		if groups == FarRows {
			Scale(ids, ids[:n], uint32(stride), 0)
			ScatterAt(unchecked, ids[:n], terms, Ahead{})
		} else {
			apart := len(unchecked) + r.IntN(8)
			copies := make([]int64, Copies*apart)
			Scale(ids, ids[:n], uint32(stride), uint32(apart))
			ScatterAt(copies, ids[:n], terms, Ahead{})
			if Collect(unchecked, copies); slices.Max(copies) != 0 || slices.Min(copies) != 0 {
				t.Fatalf("%d rows of %d columns: the copies were not cleared", n, width)
			}
		}
		if !slices.Equal(unchecked, want) || AnyFull(want) != slices.ContainsFunc(want, Full) {
			t.Fatalf("%d rows of %d columns: wrong sums by offsets, or AnyFull is wrong", n, width)
		}
	})
}

func TestScatterFew(t *testing.T) {
	eachLength(Block, func(r *rand.Rand, n int, _ []uint64, _ func(int) bool) {
		width, groups := 1+r.IntN(12), 1+r.IntN(8)
		stride, present := width+r.IntN(3), random(r, 1+r.IntN(12), func(r *rand.Rand) uint32 { return r.Uint32N(uint32(groups)) })
		ids := random(r, n, func(r *rand.Rand) uint32 { return present[r.IntN(len(present))] })
		got, terms := random(r, groups*stride, anyInt[int64]), make([][]int64, width)
		want := slices.Clone(got)
		for c := range terms {
			terms[c] = random(r, n, anyInt[int64])
			for i, x := range terms[c] {
				want[int(ids[i])*stride+c] += x
			}
		}
		if ScatterFew(got, stride, ids, terms, Ahead{}); !slices.Equal(got, want) {
			t.Fatalf("%d rows of %d columns in %d groups: wrong sums", n, width, groups)
		}
	})
}

func TestPartition(t *testing.T) {
	eachLength(2000, func(r *rand.Rand, n int, _ []uint64, _ func(int) bool) {
		words := random(r, n+1, func(r *rand.Rand) uint64 { return r.Uint64() >> r.IntN(64) })
		pivot, words, first := words[n], words[:n], r.IntN(n+1)
		want := slices.Sorted(slices.Values(words))
		below := Partition(words, first, Partition(words[:first], 0, 0, pivot), pivot)
		slices.Sort(words[:below])
		slices.Sort(words[below:])
		if at, _ := slices.BinarySearch(want, pivot); below != at || !slices.Equal(words, want) {
			t.Fatalf("%d words: %d are below, want %d; or they are in the wrong places", n, below, at)
		}
	})
}

func checkField[T integer](t *testing.T) {
	eachLength(maxRows, func(r *rand.Rand, n int, _ []uint64, _ func(int) bool) {
		words, got := random(r, n, (*rand.Rand).Uint64), make([]T, n)
		shift, mask, offset := r.UintN(64), r.Uint64(), r.Uint64()
		Field(got, words, shift, mask, offset)
		if !slices.EqualFunc(got, words, func(x T, w uint64) bool { return x == T(w>>shift&mask-offset) }) {
			t.Fatalf("wrong %T of %d words", got, n)
		}
	})
}

func checkScatterInts[T integer](t *testing.T) {
	eachLength(2000, func(r *rand.Rand, n int, _ []uint64, _ func(int) bool) {
		got := make([]int64, 1+r.IntN(1<<r.IntN(12)))
		ids := random(r, n, func(r *rand.Rand) uint32 { return r.Uint32N(uint32(len(got))) })
		x := random(r, n, func(r *rand.Rand) T { return T(r.Uint64() >> 14) })
		got[r.IntN(len(got))] = 1<<62 - 1
		want := slices.Clone(got)
		for i, g := range ids {
			want[g] += int64(x[i])
		}
		if full := ScatterInts(got, ids, x); !slices.Equal(got, want) || !full && slices.ContainsFunc(want, Full) {
			t.Fatalf("%d rows of %T: wrong sums, or a full one is missed", n, x)
		}
	})
}

func TestFieldsAndLoneSums(t *testing.T) {
	for _, check := range []func(*testing.T){
		checkField[int8], checkField[int16], checkField[int32], checkField[int64], checkScatterInts[int8], checkScatterInts[int64],
	} {
		check(t)
	}
}

func TestHalvesAndPacking(t *testing.T) {
	eachLength(maxRows, func(r *rand.Rand, n int, mask []uint64, selected func(int) bool) {
		cols := [3][]int64{random(r, n, anyInt[int64]), random(r, n, anyInt[int64]), random(r, n, anyInt[int64])}
		shifts, packed, sum := [3]uint64{r.Uint64N(64), r.Uint64N(64), 0}, make([]int64, n), new(big.Int)
		for i, x := range cols[0] {
			if packed[i] = x<<shifts[0] + cols[1][i]<<shifts[1] + cols[2][i]; selected(i) {
				sum.Add(sum, big.NewInt(x))
			}
		}
		highs, lows := SumHalves(cols[0], mask)
		if got := new(big.Int).Lsh(big.NewInt(highs), 32); got.Add(got, big.NewInt(lows)).Cmp(sum) != 0 {
			t.Fatalf("%d rows: halves make %v, want %v", n, got, sum)
		}
		if PackInts(cols[0], &cols, &shifts); !slices.Equal(cols[0], packed) {
			t.Fatalf("%d rows are packed wrongly", n)
		}
	})
}

func TestIntegerKernels(t *testing.T) {
	eachLength(maxRows, func(r *rand.Rand, n int, mask []uint64, selected func(int) bool) {
		x, y := random(r, n, anyInt[int64]), random(r, n, anyInt[int64])
		kept, products, ranks := make([]int64, n), make([]int64, n), make([]int64, n)
		floats := make([]float64, n)
		for i := range x {
			floats[i] = []float64{math.Float64frombits(uint64(x[i])), math.NaN(), -math.NaN(), 0, math.Copysign(0, -1)}[r.IntN(5)]
		}
		SelectInts(kept, x, mask)
		MultiplyInts(products, x, y, mask)
		RankFloats(ranks, floats)
		var sum int64
		want, first := [2]int64{math.MaxInt64, math.MinInt64}, -1
		for i, v := range x {
			if selected(i) {
				want, first = [2]int64{min(want[0], v), max(want[1], v)}, i
			} else {
				v = 0
			}
			if sum += v; kept[i] != v || products[i] != int64(int32(v))*int64(int32(y[i])) || ranks[i] != RankFloat(floats[i]) {
				t.Fatalf("row %d of %d is wrong", i, n)
			}
		}
		var got [2]int64
		got[0], got[1] = MinMax(x, mask)
		if got != want || SumInts(x, mask) != sum {
			t.Fatalf("%d rows: extremes %v, want %v; or a wrong sum", n, got, want)
		}
		if first < 0 {
			return
		}
		for i := range floats {
			if selected(i) {
				floats[i] = float64(x[i])
			}
		}
		if lo, hi := MinMaxFloats(floats, mask, first); lo != float64(want[0]) || hi != float64(want[1]) {
			t.Fatalf("%d doubles: extremes %v and %v, want %v", n, lo, hi, want)
		}
		if at := r.IntN(n); selected(at) {
			floats[at] = math.NaN()
			if lo, hi := MinMaxFloats(floats, mask, first); !math.IsNaN(lo) || !math.IsNaN(hi) {
				t.Fatalf("%d doubles: the NaN in row %d went unseen", n, at)
			}
		}
	})
}

func testWidth[T integer](t *testing.T) {
	eachLength(maxRows+100, func(r *rand.Rand, n int, mask []uint64, _ func(int) bool) {
		x, before := random(r, n, anyInt[T]), random(r, n, (*rand.Rand).Uint32)
		ids, longs, ints := slices.Clone(before), make([]int64, n), make([]int32, n)
		least, last := uint32(anyInt[T](r)), r.Uint32()>>r.IntN(32)
		Convert(longs, x)
		Convert(ints, x)
		words, shift := make([]uint64, n), r.UintN(64)
		AddShifted(words, x, mask == nil, shift, 5)
		AddShifted(words, x, false, 0, 0)
		AddKeys(ids, x, least, last, 7, mask == nil)
		for i, v := range x {
			want := min(uint32(v)-least, last) * 7
			word := -uint64(v)<<shift + 5 + uint64(v)
			if mask != nil {
				want, word = want+before[i], uint64(v)<<shift+5+uint64(v)
			}
			if words[i] != word || longs[i] != int64(v) || ints[i] != int32(v) || ids[i] != want {
				t.Fatalf("%T: row %d of %d is wrong", v, i, n)
			}
		}
	})
}

func TestEveryWidth(t *testing.T) {
	testWidth[int8](t)
	testWidth[int16](t)
	testWidth[int32](t)
	testWidth[int64](t)
	eachLength(100, func(r *rand.Rand, n int, _ []uint64, _ func(int) bool) {
		src, dst := random(r, n, (*rand.Rand).Float32), make([]float64, n)
		ConvertFloats(dst, src)
		if !slices.EqualFunc(dst, src, func(a float64, b float32) bool { return a == float64(b) }) {
			t.Fatalf("%d floats: got %v from %v", n, dst, src)
		}
	})
}

func TestProbeHomes(t *testing.T) {
	eachLength(maxRows, func(r *rand.Rand, n int, _ []uint64, selected func(int) bool) {
		bits := 1 + r.UintN(15)
		seed, slots, tags := r.Uint64(), make([]Slot, 1<<bits), random(r, n, func(r *rand.Rand) uint64 { return r.Uint64() >> r.IntN(70) })
		for i, tag := range tags {
			if selected(i) {
				slots[Home(tag, seed, bits)+r.Uint32N(HomeSlots)] = Slot{tag, uint32(i + 1), r.Uint32()}
			}
		}
		ids, extras, absent := make([]uint32, n), make([]uint32, n), random(r, n/64+1, (*rand.Rand).Uint64)
		ProbeHomes(slots, seed, bits, tags, ids, extras, absent)
		for i, tag := range tags {
			var want Slot
			home := slots[Home(tag, seed, bits):][:HomeSlots]
			if at := slices.IndexFunc(home, func(s Slot) bool { return s.Tag == tag && s.ID != 0 }); at >= 0 {
				want = home[at]
			}
			if ids[i] != want.ID-1 || extras[i] != want.Extra || absent[i/64]>>(i%64)&1 != 0 != (want.ID == 0) {
				t.Fatalf("row %d of %d: got id %d, want %+v", i, n, ids[i], want)
			}
		}
	})
}

// Keys that differ in a few bits, wherever those are, must spread as random ones do.
func TestHomesSpread(t *testing.T) {
	const bits, keys = 14, 1 << 12
	r := rand.New(rand.NewPCG(2, 3))
	for shift := range 53 {
		for _, step := range []uint64{1, 1001, 1<<32 + 1} {
			seed, counts, crowded := r.Uint64(), make([]int, 1<<bits), 0
			for k := range uint64(keys) {
				home := Home(k*step<<shift, seed, bits)
				if counts[home]++; counts[home] > HomeSlots {
					crowded++
				}
			}
			if crowded > keys/10 { // a thirtieth is expected
				t.Errorf("steps of %d<<%d: %d of %d keys are past their homes", step, shift, crowded, keys)
			}
		}
	}
}

func TestPickingRows(t *testing.T) {
	eachLength(maxRows, func(r *rand.Rand, n int, mask []uint64, selected func(int) bool) {
		words, halves, rows := random(r, n, (*rand.Rand).Uint64), random(r, n, (*rand.Rand).Uint32), make([]uint32, n)
		var wantWords []uint64
		var wantHalves, wantRows []uint32
		for i := range n {
			if selected(i) {
				wantWords, wantHalves, wantRows = append(wantWords, words[i]), append(wantHalves, halves[i]), append(wantRows, uint32(i))
			}
		}
		if !slices.Equal(words[:Compact(words, words, mask)], wantWords) || !slices.Equal(halves[:Compact(halves, halves, mask)], wantHalves) ||
			!slices.Equal(rows[:SetRows(rows, mask)], wantRows) {
			t.Fatalf("the wrong ones of %d rows were picked", n)
		}
	})
}
