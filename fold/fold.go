// Package fold runs a reduction in parallel and gives the same bits with any
// number of workers, even if its step is not associative.
//
// The rows are cut into chunks whose bounds depend only on the row count. Each
// chunk is reduced on its own, and the partial results are combined from left
// to right. Fewer than 65,536 rows are one chunk. More are cut into chunks of
// the smallest multiple of 8,192 rows that makes at most 1,024 of them.
//
// The result is repeatable, not exact: it still depends on the order of the
// rows. For sums, means and variances that do not, use package exact.
package fold

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// These numbers decide the bits of every caller's result, so they never change.
const (
	splitRows = 65536
	chunkUnit = 8192
	maxChunks = 1024
)

// partial is the outcome of one chunk, padded so that workers finishing
// neighbouring chunks do not write to one cache line.
type partial[T any] struct {
	value    T
	err      error
	panicked any
	_        [64]byte
}

// nested is the context key that marks the inside of a Reduce.
type nested struct{}

// Reduce reduces rows 0 to n-1 on up to the given number of workers, the
// calling goroutine among them; zero or less means GOMAXPROCS.
//
// chunk reduces the rows from lo up to but not including hi, and may be called
// concurrently. It is called once, with an empty range, when n is zero. combine
// joins the result so far with that of the next chunk, on the calling
// goroutine. A Reduce given the context that chunk received runs the same
// chunks on one worker, since the others are already busy.
//
// Reduce returns the context's error if it is cancelled, or else the error of
// the earliest chunk that failed. A panic in chunk is raised again on the
// calling goroutine. Reduce panics if n is negative.
func Reduce[T any](
	ctx context.Context,
	n, workers int,
	chunk func(ctx context.Context, lo, hi int) (T, error),
	combine func(left, right T) T,
) (T, error) {
	if n < 0 {
		panic("fold.Reduce: negative row count")
	}
	size, count := layout(n)
	if workers <= 0 {
		workers = runtime.GOMAXPROCS(0)
	}
	workers = min(workers, count)
	if ctx.Value(nested{}) != nil {
		workers = 1
	} else {
		ctx = context.WithValue(ctx, nested{}, true)
	}

	// Chunks are claimed in order and a claimed chunk always runs, so every
	// chunk before a failed one has an outcome.
	partials := make([]partial[T], count)
	var next atomic.Int64
	var failed atomic.Bool
	work := func() {
		for !failed.Load() && ctx.Err() == nil {
			i := int(next.Add(1) - 1)
			if i >= count {
				return
			}
			lo := i * size
			if !partials[i].run(ctx, lo, lo+min(size, n-lo), chunk) {
				failed.Store(true)
			}
		}
	}
	var helpers sync.WaitGroup
	for range workers - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()

	if err := outcome(ctx, partials); err != nil {
		var zero T
		return zero, err
	}
	result := partials[0].value
	for i := 1; i < count; i++ {
		result = combine(result, partials[i].value)
	}
	return result, nil
}

// layout returns the rows in a full chunk and the number of chunks.
func layout(n int) (size, count int) {
	if n < splitRows {
		return n, 1
	}
	size = ((n-1)/(chunkUnit*maxChunks) + 1) * chunkUnit
	return size, (n-1)/size + 1
}

// run reduces one chunk and reports whether it succeeded.
func (p *partial[T]) run(ctx context.Context, lo, hi int, chunk func(context.Context, int, int) (T, error)) (ok bool) {
	defer func() { p.panicked = recover() }()
	p.value, p.err = chunk(ctx, lo, hi)
	return p.err == nil
}

// outcome raises the earliest panic, or returns the error that Reduce reports.
func outcome[T any](ctx context.Context, partials []partial[T]) error {
	err := ctx.Err()
	for i := range partials {
		if p := partials[i].panicked; p != nil {
			panic(p)
		}
		if err == nil {
			err = partials[i].err
		}
	}
	return err
}
