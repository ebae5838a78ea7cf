// Package pool runs one statement's work on several threads. The caller is
// worker zero, so work given one thread starts no goroutine, and every helper
// has ended when a call returns. Calls may nest. The pools of a Crew share its
// threads, which helpers give up and take again between tasks.
package pool

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/fault"
)

// Pool is one statement's use of a crew, and a context that stops it.
type Pool struct {
	ctx     context.Context
	crew    *Crew
	team    *Team
	threads int
	helpers atomic.Int64
	allowed atomic.Int64 // in each call, the workers below this number have a thread
	demand
}

// New returns a pool that has the given number of threads to itself.
func New(ctx context.Context, threads int) *Pool { return NewCrew(threads).Pool(ctx) }

// Threads is the most workers that a call uses.
func (p *Pool) Threads() int { return p.threads }

// Afford leaves the pool no more threads than the given bytes of memory have room
// for, since each worker has buffers of its own. It is called before any work.
func (p *Pool) Afford(memory int64) *Pool {
	const workerBytes, least = 8 << 20, 2
	p.threads = int(min(int64(p.threads), max(least, memory/workerBytes)))
	return p
}

// Helpers counts the goroutines started so far.
func (p *Pool) Helpers() int { return int(p.helpers.Load()) }

// Fault is a memory fault in a worker, as when a mapped file is cut short.
type Fault struct{ Addr uintptr }

func (f *Fault) Error() string { return fmt.Sprintf("mapped memory at %#x cannot be read", f.Addr) }

// Guard calls fn, and returns a panic or a memory fault in it as an error.
func Guard(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch r := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = &Fault{r.Addr()}
		default:
			err = fault.New(fault.Internal, "internal error: %v (%s)", r, panicSite())
		}
	}()
	return fn()
}

// ErrYield is how a worker gives up its thread. It must then hold nothing that
// another worker could wait for.
var ErrYield = errors.New("the worker gave up its thread")

// Run calls fn on each of up to the given number of workers, and returns the error
// of the lowest-numbered one that failed. A helper is called once it has a thread,
// and again after each ErrYield, unless worker zero has returned by then. So worker
// zero must go on until no work is left to take.
func (p *Pool) Run(workers int, fn func(worker int) error) error {
	errs := make([]error, max(1, min(workers, p.Threads())))
	p.adjust(len(errs), 0)
	defer p.adjust(-len(errs), 0)
	work := func(w int) error { return Guard(func() error { return fn(w) }) }
	var wg sync.WaitGroup
	var over bool
	for w := 1; w < len(errs); w++ {
		p.helpers.Add(1)
		wg.Go(func() {
			for p.await(w, &over) {
				if err := work(w); !errors.Is(err, ErrYield) {
					errs[w] = err
					return
				}
			}
		})
	}
	errs[0] = work(0)
	p.dismiss(&over)
	wg.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// For calls fn for each i below n on up to the given number of workers, which
// take them in order. It returns the error of the lowest i that failed, or the
// context's.
func (p *Pool) For(n, workers int, fn func(worker, i int) error) error {
	var next atomic.Int64
	var first Earliest
	err := p.Run(min(n, workers), func(w int) error {
		for pace := new(Pace); !p.Yields(w); p.Breathe(pace) {
			i := int(next.Add(1) - 1)
			if i >= n || first.Before(i) {
				return nil
			}
			if err := p.ctx.Err(); err != nil {
				return err
			}
			first.Note(i, Guard(func() error { return fn(w, i) }))
		}
		return ErrYield
	})
	if err != nil {
		return err
	}
	return first.Err()
}

// Earliest keeps, of the errors of numbered tasks, that of the lowest number,
// so that what is reported does not depend on the schedule.
type Earliest struct {
	mu    sync.Mutex
	after atomic.Int64 // the failed task's number plus one; 0 if none
	err   error
}

// Note records the outcome of task i.
func (e *Earliest) Note(i int, err error) {
	if err == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.Before(i + 1) {
		e.after.Store(int64(i) + 1)
		e.err = err
	}
}

// Before reports whether a task before i has failed, which makes i pointless.
func (e *Earliest) Before(i int) bool {
	after := e.after.Load()
	return after != 0 && after <= int64(i)
}

// Err returns the error kept.
func (e *Earliest) Err() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.err
}
