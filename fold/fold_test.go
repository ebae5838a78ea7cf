package fold_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/sumac/sumac/fold"
)

// sumRows adds values of mixed sign and size, so that any regrouping shows.
func sumRows(_ context.Context, lo, hi int) (float64, error) {
	sum := 0.0
	for i := lo; i < hi; i++ {
		h := uint64(i+1) * 0x9e3779b97f4a7c15
		h = (h ^ h>>31) * 0xbf58476d1ce4e5b9
		sum += math.Float64frombits(h&^(0x7ff<<52) | (1000+h>>20%40)<<52)
	}
	return sum, nil
}

func plus(a, b float64) float64 { return a + b }

// chunkSums is the reference: the serial sum of each run of size rows.
func chunkSums(n, size int) []float64 {
	var sums []float64
	for lo := 0; lo < n; lo += size {
		s, _ := sumRows(context.Background(), lo, min(lo+size, n))
		sums = append(sums, s)
	}
	return sums
}

func leftToRight(sums []float64) float64 {
	total := 0.0
	for _, s := range sums {
		total += s
	}
	return total
}

func TestSameBitsAtAnyWorkerCount(t *testing.T) {
	for _, c := range []struct{ n, size int }{{131_073, 8192}, {8_400_000, 16384}} {
		sums := chunkSums(c.n, c.size)
		want := leftToRight(sums)
		for _, workers := range []int{0, 1, 2, 5, 8} {
			if got, err := fold.Reduce(t.Context(), c.n, workers, sumRows, plus); err != nil || got != want {
				t.Errorf("%d rows, %d workers: got %v, %v; want %v", c.n, workers, got, err, want)
			}
		}

		// The data must tell the right schedule from each tempting wrong one.
		slices.Reverse(sums)
		for name, wrong := range map[string][]float64{
			"a reversed fold":  sums,
			"one serial pass":  chunkSums(c.n, c.n),
			"a chunk a worker": chunkSums(c.n, c.n/5+1),
		} {
			if leftToRight(wrong) == want {
				t.Errorf("%d rows: %s would pass", c.n, name)
			}
		}
	}
}

func bounds(ctx context.Context, n, workers int) ([][2]int, error) {
	return fold.Reduce(ctx, n, workers,
		func(_ context.Context, lo, hi int) ([][2]int, error) { return [][2]int{{lo, hi}}, nil },
		func(a, b [][2]int) [][2]int { return append(a, b...) })
}

func TestChunkBounds(t *testing.T) {
	for _, c := range []struct{ n, size, count int }{
		{0, 0, 1}, {1, 1, 1}, {65_535, 65_535, 1}, {65_536, 8192, 8}, {131_073, 8192, 17},
		{1 << 23, 8192, 1024}, {1<<23 + 1, 16384, 513}, {math.MaxInt, math.MaxInt/1024 + 1, 1024},
	} {
		for _, workers := range []int{1, 5} {
			got, err := bounds(t.Context(), c.n, workers)
			if err != nil || len(got) != c.count {
				t.Fatalf("%d rows: %d chunks, %v; want %d", c.n, len(got), err, c.count)
			}
			for i, b := range got {
				if want := [2]int{i * c.size, i*c.size + min(c.size, c.n-i*c.size)}; b != want {
					t.Fatalf("%d rows: chunk %d is %v, want %v", c.n, i, b, want)
				}
			}
		}
	}
}

func TestNestedCallIsSerial(t *testing.T) {
	const n = 131_073
	got, err := fold.Reduce(t.Context(), 1, 8, func(ctx context.Context, _, _ int) (float64, error) {
		var running atomic.Int32
		return fold.Reduce(ctx, n, 8, func(ctx context.Context, lo, hi int) (float64, error) {
			defer running.Add(-1)
			if running.Add(1) > 1 {
				return 0, errors.New("two chunks at once")
			}
			runtime.Gosched()
			return sumRows(ctx, lo, hi)
		}, plus)
	}, plus)
	if want := leftToRight(chunkSums(n, 8192)); err != nil || got != want {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestCancellation(t *testing.T) {
	for _, workers := range []int{1, 5} {
		ctx, cancel := context.WithCancel(t.Context())
		var ran atomic.Int32
		got, err := fold.Reduce(ctx, 1<<23, workers, func(context.Context, int, int) (float64, error) {
			cancel()
			ran.Add(1)
			return 1, nil
		}, plus)
		if got != 0 || !errors.Is(err, context.Canceled) || int(ran.Load()) > workers {
			t.Errorf("%d workers: got %v, %v after %d chunks", workers, got, err, ran.Load())
		}
	}
}

func TestEarliestErrorWins(t *testing.T) {
	_, err := fold.Reduce(t.Context(), 1<<20, 8, func(_ context.Context, lo, _ int) (float64, error) {
		runtime.Gosched()
		if lo >= 3*8192 {
			return 0, fmt.Errorf("row %d", lo)
		}
		return 1, nil
	}, plus)
	if fmt.Sprint(err) != "row 24576" {
		t.Errorf("got %v", err)
	}
}

func TestPanicReachesCaller(t *testing.T) {
	defer func() {
		if got := recover(); got != "broken step" {
			t.Errorf("recovered %v", got)
		}
	}()
	_, _ = fold.Reduce(t.Context(), 1<<20, 4, func(context.Context, int, int) (float64, error) { panic("broken step") }, plus)
}

func BenchmarkReduce(b *testing.B) {
	for _, workers := range []int{1, 2} {
		b.Run(fmt.Sprintf("workers=%d", workers), func(b *testing.B) {
			for b.Loop() {
				if _, err := fold.Reduce(b.Context(), 10_000_000, workers, sumRows, plus); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// The length of a vector by repeated math.Hypot rounds at each step, so its
// bits depend on how the steps are grouped. Reduce fixes the grouping.
func ExampleReduce() {
	xs := make([]float64, 1_000_000)
	for i := range xs {
		xs[i] = 1 / float64(i+1)
	}
	length := func(_ context.Context, lo, hi int) (float64, error) {
		norm := 0.0
		for _, x := range xs[lo:hi] {
			norm = math.Hypot(norm, x)
		}
		return norm, nil
	}
	one, _ := fold.Reduce(context.Background(), len(xs), 1, length, math.Hypot)
	eight, _ := fold.Reduce(context.Background(), len(xs), 8, length, math.Hypot)
	fmt.Printf("%.5f %v\n", one, one == eight)
	// Output: 1.28255 true
}
