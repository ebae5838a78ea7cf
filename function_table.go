package sumac

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"unsafe"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// TableFunc returns a function for FROM. If R is a struct its exported fields are the columns,
// and otherwise it is the only one. Each row is copied as it is yielded.
//
// The arguments are constants, and may be given by name. One whose parameter is a pointer, an
// interface or a sql.Null may be left out; a NULL for any other gives no rows.
//
// A statement may call fn more than once, runs the iterator on a goroutine of its own, and reads
// some thousands of rows ahead. The context is the statement's. Cancellation waits for the
// iterator's current step, so one that can block should watch it.
func TableFunc[A, R any](fn func(ctx context.Context, args A) iter.Seq2[R, error]) Function {
	if fn == nil {
		return Function{}
	}
	return Function{define: func(name string, f Function) (*function.Entry, error) {
		s, err := newSignature(reflect.TypeFor[A](), false)
		if err != nil {
			return nil, err
		}
		members, err := membersOf(reflect.TypeFor[R](), name)
		switch {
		case err != nil:
			return nil, err
		case f.volatile:
			return nil, errNotScalar
		case members == nil:
			return nil, errors.New("a table needs a column")
		}
		schema, err := f.results(members)
		if err != nil {
			return nil, err
		}
		return function.NewTable(name, s.params, schema, func(values []vec.Value) (format.Source, error) {
			t := &tableCall[R]{name: name, schema: schema, members: members, rows: func(context.Context) iter.Seq2[R, error] { return func(func(R, error) bool) {} }}
			vectors := make([]*vec.Vector, len(values))
			for i, v := range values {
				if vectors[i] = vec.Constant(v, 1); v.Null && !s.params[i].Nullable {
					return t, nil
				}
			}
			t.rows = func(ctx context.Context) iter.Seq2[R, error] {
				var args []A // made afresh, as fn may change them
				var bad error
				if newArguments(s, &args).load(vectors, firstRows[:1], func(_ uint32, err error) { bad = err }); bad != nil {
					return func(yield func(R, error) bool) { yield(*new(R), bad) }
				}
				return fn(ctx, args[0])
			}
			return t, nil
		}), nil
	}}
}

// A tableCall is a table function with its arguments, as a source.
type tableCall[R any] struct {
	name    string
	schema  []types.Field
	members []reflect.StructField
	rows    func(context.Context) iter.Seq2[R, error]
}

func (t *tableCall[R]) Schema() []types.Field { return t.schema }

func (t *tableCall[R]) Rows() int64 { return flow.Unknown }

func (t *tableCall[R]) Close() {}

func (t *tableCall[R]) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	return newPull(env, t.schema, req.Columns, func(yield func(chunk, error) bool) {
		b, more := newRowBuffer(t.schema, env.Mem), true
		defer b.free()
		err := guarded(func() error {
			return t.fill(env.Ctx, b, func() bool {
				more = yield(b, nil)
				return more
			})
		})
		if more && yield(b, nil) && err != nil {
			if !fault.Is(err, fault.Memory) {
				err = fault.New(fault.Value, "%s: %w", t.name, err)
			}
			yield(nil, err)
		}
	}), nil
}

// fill copies the rows to b, and calls pass whenever that is full, until it returns false.
func (t *tableCall[R]) fill(ctx context.Context, b *rowBuffer, pass func() bool) (err error) {
	const mostBytes = 1 << 20
	puts := make([]putter, len(t.members))
	for k, m := range t.members {
		puts[k] = b.columns[k].putter(m.Type)
	}
	var row R
	put := func(k, at int) error { return puts[k](at, unsafe.Add(unsafe.Pointer(&row), t.members[k].Offset)) }
	for row, err = range t.rows(ctx) {
		if err == nil {
			err = b.addRow(put)
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
		if b.rows == vec.BatchRows || b.size >= mostBytes {
			if !pass() {
				break
			}
			b.reset()
		}
	}
	return nil
}
