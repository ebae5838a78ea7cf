package main

/*
#cgo CFLAGS: -O2
#cgo amd64 CFLAGS: -mavx2
#include <stddef.h>

typedef double lanes __attribute__((vector_size(32), aligned(8)));

static double plain_sum(const double *x, size_t n) {
	lanes a = {0}, b = {0}, c = {0}, d = {0};
	size_t i = 0;
	for (; i + 16 <= n; i += 16) {
		const lanes *p = (const lanes *)(x + i);
		a += p[0], b += p[1], c += p[2], d += p[3];
	}
	a += b + c + d;
	double sum = a[0] + a[1] + a[2] + a[3];
	for (; i < n; i++) sum += x[i];
	return sum;
}
*/
import "C"

import (
	"math"
	"sync"

	"github.com/sumac/sumac/internal/mem"
)

// calibrationBytes is more than any cache holds.
const calibrationBytes = 512 << 20

// plainPass is an inexact vector sum of doubles, which runs as fast as memory
// can be read. Its data is in the same kind of pages as the engine's.
type plainPass struct {
	acct *mem.Account
	data []float64
}

func newPlainPass(bytes int64) (*plainPass, error) {
	p := &plainPass{acct: mem.NewBudget(0, "").Open()}
	var err error
	p.data, err = mem.Alloc[float64](p.acct, int(bytes/8))
	for i := range p.data {
		p.data[i] = 1 // an untouched page would be read from cache
	}
	return p, err
}

// sum adds up the first bytes of the data.
func (p *plainPass) sum(bytes int64, threads int) (total float64) {
	data, sums := p.data[:bytes/8], make([]float64, threads)
	var wg sync.WaitGroup
	for t := range threads {
		part := data[len(data)*t/threads : len(data)*(t+1)/threads]
		wg.Go(func() { sums[t] = float64(C.plain_sum((*C.double)(&part[0]), C.size_t(len(part)))) })
	}
	wg.Wait()
	for _, s := range sums {
		total += s
	}
	return total
}

func (p *plainPass) run(bytes int64, threads int) (float64, error) {
	return timed(func() error {
		p.sum(bytes, threads)
		return nil
	})
}

func (p *plainPass) close() {
	p.acct.Close()
	p.acct.Budget().Trim()
}

// calibrate returns the bytes a second at which the threads can read memory.
func calibrate(threads, rows int) (float64, error) {
	size := min(calibrationBytes, 128*int64(max(rows, 10_000))) // a small trial need not wait
	p, err := newPlainPass(size)
	defer p.close()
	best := math.Inf(1)
	for i := 0; i < 7 && err == nil; i++ {
		var elapsed float64
		elapsed, err = p.run(size, threads)
		best = min(best, elapsed)
	}
	return float64(size) / best, err
}
