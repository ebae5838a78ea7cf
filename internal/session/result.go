package session

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Result is a statement that has run as far as its rows. They can be read once,
// by one of Next, Drain, Write and WriteFile. Only Close may be called
// concurrently with other methods.
type Result struct {
	*statement
	parent    context.Context
	cancel    context.CancelCauseFunc
	stopTimer context.CancelFunc // nil if there is no timeout
	helpers   sync.WaitGroup

	text    string
	started time.Time
	given   atomic.Int64 // rows
	final   atomic.Pointer[Stats]

	mu      sync.Mutex // held by do
	closed  bool
	outcome error
	ended   func(Stats, error) // from the hook
	solo    *solo              // unless nil, Next needs no feeder

	// Between Next and the goroutine that feeds it:
	batches chan *vec.Batch
	wanted  chan struct{}
	failure error // set before batches is closed
	over    bool  // a solo has given its last
}

// Schema lists the columns. There are none if the statement has no rows.
func (r *Result) Schema() []types.Field { return r.schema }

// Affected is how many rows the statement stored, deleted or copied.
func (r *Result) Affected() int64 { return r.affected }

// do runs fn while the statement's memory cannot be freed.
func (r *Result) do(fn func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.Err()
	if err == nil {
		if err = r.verify(pool.Guard(fn)); err == nil {
			return nil
		}
		err = cmp.Or(r.Err(), err)
	}
	// A reader that closes the rows early has not failed.
	if !errors.Is(err, ErrClosed) || r.schema == nil {
		r.outcome = cmp.Or(r.outcome, err)
	}
	if r.within != nil && !errors.Is(err, ErrClosed) {
		r.within.failed.Store(true)
	}
	return err
}

var errRead = errors.New("the rows have been read already")

// consume hands the rows to fn, and closes them.
func (r *Result) consume(fn func(rows flow.Stream) error) error {
	return r.do(func() error {
		if r.rows == nil || r.solo != nil {
			return errRead
		}
		defer func() {
			r.rows.Close()
			r.rows = nil
		}()
		return fn(counted(r.rows, &r.given))
	})
}

// Drain passes every batch to fn, from several workers at once.
func (r *Result) Drain(fn func(worker int, b *vec.Batch) error) error {
	return r.consume(func(rows flow.Stream) error { return flow.Drain(r.env, rows, fn) })
}

// Next returns the next batch, or nil at the end. It is flat and has no
// selection, and is a copy on the Go heap that is reused after the next call.
func (r *Result) Next() (*vec.Batch, error) {
	if r.over {
		return nil, r.failure
	}
	if r.batches == nil {
		var b *vec.Batch
		if r.failure = r.do(func() (err error) { b, err = r.step(); return err }); r.failure != nil {
			b, r.batches = nil, nil
		}
		if r.batches == nil {
			r.over = b == nil
			return b, r.failure
		}
		if !r.start(r.feed) {
			r.failure = ErrClosed
			close(r.batches)
		}
	} else {
		select {
		case r.wanted <- struct{}{}:
		default: // the feeder has ended
		}
	}
	if b, ok := <-r.batches; ok {
		return b, nil
	}
	return nil, r.failure
}

// step is Next for rows that have one worker. For others it only makes the feeder's channels.
func (r *Result) step() (b *vec.Batch, err error) {
	switch {
	case r.solo != nil:
	case r.rows == nil:
		return nil, errRead
	case r.env.Workers(r.rows.Info()) > 1:
		r.batches, r.wanted = make(chan *vec.Batch), make(chan struct{}, 1)
		return nil, nil
	default:
		if r.solo, err = newSolo(r.env, r.rows); err != nil {
			return nil, err
		}
	}
	if b, err = r.solo.next(); b != nil {
		r.given.Add(int64(b.Len))
	}
	return b, err
}

// start runs fn on a goroutine that Close waits for, unless it is too late.
func (r *Result) start(fn func()) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.helpers.Go(fn)
	}
	return !r.closed
}

// feed runs the stream for Next. The worker whose turn it is rests while the
// caller has its batch, so one thread means one thread.
func (r *Result) feed() {
	defer close(r.batches)
	ctx := r.env.Ctx
	deliver := func(b *vec.Batch) error {
		if err := r.verify(ctx.Err()); err != nil {
			return err
		}
		r.env.Pool.Idle(func() {
			select {
			case r.batches <- b:
			case <-ctx.Done():
			}
			select {
			case <-r.wanted:
			case <-ctx.Done():
			}
		})
		return ctx.Err()
	}
	r.failure = r.consume(func(rows flow.Stream) error {
		return flow.Ordered(r.env, rows, func() flow.Stage { return &pager{acct: r.env.Mem, deliver: deliver} })
	})
}

// Err returns why the statement was stopped, if it was.
func (r *Result) Err() error {
	if r.env.Ctx.Err() == nil {
		return nil
	}
	if err := r.env.Ctx.Err(); errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return cmp.Or(r.parent.Err(), ErrClosed)
}

// Close stops the statement and releases what it holds. Closing again does nothing.
func (r *Result) Close() {
	stopped := r.Err()
	r.cancel(ErrClosed)
	var ended func(Stats, error)
	r.mu.Lock()
	if !r.closed {
		r.closed, ended = true, r.ended
		if r.solo != nil && r.solo.cursor != nil && !errors.Is(stopped, ErrClosed) { // between two steps
			r.outcome = cmp.Or(r.outcome, stopped)
		}
		r.solo.close()
		r.release()
		final := r.Stats()
		final.Operators = r.operators
		r.final.Store(&final)
	}
	outcome := r.outcome
	r.mu.Unlock()
	if r.helpers.Wait(); r.stopTimer != nil {
		r.stopTimer()
	}
	r.engine.mu.Lock()
	delete(r.engine.open, r)
	r.engine.mu.Unlock()
	if ended != nil {
		ended(r.Stats(), outcome)
	}
}
