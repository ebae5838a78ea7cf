package sumac

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/vec"
)

// ScalarFunc returns a function that gives a value for each row. A row with a NULL argument
// gives NULL without a call, unless that parameter is a pointer, an interface or a sql.Null.
func ScalarFunc[A, R any](fn func(args A) (R, error)) Function {
	if fn == nil {
		return Function{}
	}
	return scalarFunc(reflect.TypeFor[A](), false, func(k *scalarKernel[R], s signature) {
		var args []A
		k.args = newArguments(s, &args)
		k.apply = func(rows []uint32, out []R) {
			const patience = 128 // rows between two looks at the context
			for i := 0; i < len(rows) && !k.stopped; {
				err := guarded(func() (err error) {
					for args, end := args, min(i+patience, len(rows)); i < end; i++ {
						if out[i], err = fn(args[i]); err != nil {
							return err
						}
					}
					return nil
				})
				if err != nil {
					k.fail(rows[i], err)
					i++
				}
				k.stopped = k.stopped || k.call.Cancelled()
			}
		}
	})
}

// BatchFunc is [ScalarFunc] for some thousands of rows at a time, which saves a call for each. Its A
// is a slice, or a struct of slices, as long as results. The slices are reused once it returns.
// After an error it is called with parts of the batch, to find the rows at fault.
func BatchFunc[A, R any](fn func(args A, results []R) error) Function {
	if fn == nil {
		return Function{}
	}
	return scalarFunc(reflect.TypeFor[A](), true, func(k *scalarKernel[R], s signature) {
		var args A
		k.args = newArguments(s, &args)
		k.apply = func(rows []uint32, out []R) {
			clear(out)
			err := guarded(func() error { return fn(args, out[:len(out):len(out)]) })
			if err == nil {
				return
			}
			failures := k.failures
			for _, half := range [][2]int{{0, len(rows) / 2}, {len(rows) / 2, len(rows)}} {
				if k.stopped = k.stopped || k.call.Cancelled(); len(rows) > 1 && !k.stopped {
					k.apply(k.args.load(k.vectors, rows[half[0]:half[1]], k.fail), out[half[0]:half[1]])
				}
			}
			if k.failures == failures && !k.stopped { // one row is left, or none alone is to blame
				k.fail(rows[0], err)
			}
		}
	})
}

func scalarFunc[R any](a reflect.Type, byColumn bool, open func(*scalarKernel[R], signature)) Function {
	return Function{define: func(name string, f Function) (*function.Entry, error) {
		s, err := newSignature(a, byColumn)
		if err != nil {
			return nil, err
		}
		t, column, err := result[R](f)
		if err != nil {
			return nil, err
		}
		return function.NewScalar(name, s.params, t, &expr.Function{
			Fails: true, Volatile: f.volatile, SeesNulls: slices.ContainsFunc(s.params, func(p function.Param) bool { return p.Nullable }),
			Open: func() expr.Kernel {
				k := &scalarKernel[R]{column: column, slots: newSlots(t)}
				open(k, s)
				return k.run
			},
		}), nil
	}}
}

// A scalarKernel is one worker's calls of a function at one place in a query.
type scalarKernel[R any] struct {
	args *arguments
	// apply computes the results of the rows that args has, and fails those that it must.
	apply func(rows []uint32, out []R)

	call     *expr.Invocation
	vectors  []*vec.Vector
	failures int
	failedAt uint32 // the row of the last
	stopped  bool   // no more results are wanted

	live, spare  vec.Mask
	rows, places []uint32
	results      []R
	column       goColumn // of the results
	slots        *slots
	dense        vec.Buffer
}

func (k *scalarKernel[R]) fail(row uint32, err error) {
	k.call.FailWith(row, err)
	k.failures, k.failedAt, k.stopped = k.failures+1, row, !k.call.Catching()
}

func (k *scalarKernel[R]) run(c *expr.Invocation) {
	k.call, k.failures, k.stopped, k.vectors = c, 0, false, k.vectors[:0]
	live := c.Live
	for i, a := range c.Args {
		if k.vectors = append(k.vectors, a.Vector); k.args.params[i].Nullable || c.Valid != nil {
			continue
		}
		if valid := expr.Validity(a.Vector, &k.spare, c.N); valid != nil {
			live = k.live.And(live, slices.Clone(valid), c.N)
			for row := range c.N {
				if !valid.Has(row) {
					c.Null(uint32(row))
				}
			}
		}
	}
	// A row whose argument is bad does not stop the call: one before it may fail too.
	rows := k.args.load(k.vectors, listRows(&k.rows, live, c.N), c.FailWith)
	if len(rows) == 0 {
		c.Nulls()
		return
	}
	k.results = vec.Resize(k.results, len(rows))
	if k.apply(rows, k.results); k.stopped {
		done := 0
		if k.failures > 0 {
			done, _ = slices.BinarySearch(rows, k.failedAt)
		}
		for _, row := range rows[done:] {
			c.Null(row)
		}
		rows = rows[:done]
	}
	k.store(rows)
}

// store makes the results the call's, in the rows that they are for.
func (k *scalarKernel[R]) store(rows []uint32) {
	c := k.call
	k.column.base, k.column.rows = unsafe.Pointer(unsafe.SliceData(k.results)), len(rows)
	k.slots.refill(&k.column, func(i int, err error) { c.FailWith(rows[i], err) })
	if len(rows) == 0 || !c.Afford(k.slots.extraBytes()) {
		c.Nulls()
		return
	}
	c.Out = k.slots.vector(&k.dense, 0, len(rows))
	for i := 0; c.Out.Valid != nil && i < len(rows); i++ {
		if !c.Out.Valid.Has(i) {
			c.Null(rows[i])
		}
	}
	if len(rows) < c.N {
		k.places = vec.Resize(k.places, c.N)
		clear(k.places)
		for i, row := range rows {
			k.places[row] = uint32(i)
		}
		c.Out = c.Buf.Gather(c.Out, k.places)
	}
}
