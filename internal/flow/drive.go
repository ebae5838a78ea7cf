package flow

import (
	"errors"
	"math"
	"sync"

	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/vec"
)

// Drain reads s to its end on env.Workers(s.Info()) workers, and calls fn with
// each batch. A worker sees its batches in order. Of several errors, that of the
// earliest morsel is returned. The caller closes s.
func Drain(env *Env, s Stream, fn func(worker int, b *vec.Batch) error) error {
	d := driver{env: env, batch: func(w, _ int, b *vec.Batch) error { return fn(w, b) }}
	return d.run(s)
}

// Stage is one worker's holding place for output that must leave in order.
type Stage interface {
	// Add takes in a batch, and reports whether the stage is full. Stages of
	// different workers run at once.
	Add(b *vec.Batch) (full bool, err error)
	// Flush passes on what was added, which may be nothing, and empties the
	// stage. Flushes run one at a time, in the stream's order.
	Flush() error
}

// Ordered reads s like Drain, through one Stage for each worker. A worker whose
// stage is full, or whose morsel has ended, waits for its turn, so memory is
// bounded however slow Flush is.
func Ordered(env *Env, s Stream, newStage func() Stage) error {
	stages := make([]Stage, env.Workers(s.Info()))
	for w := range stages {
		stages[w] = newStage()
	}
	d := driver{env: env}
	turn, changed := 0, sync.NewCond(new(sync.Mutex))
	flush := func(w, morsel int) error {
		changed.L.Lock()
		for turn != morsel && !d.first.Before(morsel) {
			changed.Wait()
		}
		changed.L.Unlock()
		if d.first.Before(morsel) {
			return errOvertaken
		}
		return stages[w].Flush()
	}
	d.batch = func(w, morsel int, b *vec.Batch) error {
		if full, err := stages[w].Add(b); err != nil || !full {
			return err
		}
		return flush(w, morsel)
	}
	d.end = flush
	d.after = func(morsel int, err error) {
		changed.L.Lock()
		defer changed.L.Unlock()
		if err == nil {
			turn = morsel + 1
		}
		changed.Broadcast()
	}
	return d.run(s)
}

// errOvertaken ends a morsel once an earlier one has failed, so it is never returned.
var errOvertaken = errors.New("an earlier morsel failed")

type driver struct {
	env   *Env
	first pool.Earliest
	batch func(worker, morsel int, b *vec.Batch) error
	end   func(worker, morsel int) error // optional
	after func(morsel int, err error)    // optional
}

func (d *driver) run(s Stream) error {
	err := d.env.Pool.Run(d.env.Workers(s.Info()), func(w int) error {
		c, err := s.Cursor()
		if err != nil {
			d.finish(0, err)
			return nil
		}
		defer c.Close()
		var pace pool.Pace
		for !d.first.Before(math.MaxInt) {
			morsel := 0
			err := pool.Guard(func() (err error) {
				if morsel, err = c.Claim(); err != nil || morsel == Done {
					return err
				}
				return d.read(c, w, morsel, &pace)
			})
			if morsel == Done && err == nil {
				break
			}
			d.finish(max(0, morsel), err)
			// Closing the cursor lets go of whatever the others might wait for.
			if d.env.Pool.Yields(w) || d.env.Tuning.Yield && w > 0 {
				return pool.ErrYield
			}
		}
		return nil
	})
	for _, err := range []error{d.env.Ctx.Err(), d.first.Err(), err} {
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) finish(morsel int, err error) {
	d.first.Note(morsel, err)
	if d.after != nil {
		d.after(morsel, err)
	}
}

func (d *driver) read(c Cursor, worker, morsel int, pace *pool.Pace) error {
	for batches := 0; ; batches++ {
		if batches%8 == 0 { // the lightest batch takes little longer than reading the clock
			d.env.Pool.Breathe(pace)
		}
		if d.first.Before(morsel) {
			return errOvertaken
		}
		if err := d.env.Ctx.Err(); err != nil {
			return err
		}
		b, err := c.Next()
		switch {
		case err != nil:
			return err
		case b != nil:
			if err := d.batch(worker, morsel, b); err != nil {
				return err
			}
		case d.end != nil:
			return d.end(worker, morsel)
		default:
			return nil
		}
	}
}
