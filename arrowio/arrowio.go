// Package arrowio connects Sumac to Apache Arrow: record batches as tables,
// results as record batches, and Arrow IPC files. It is a package of its own so
// that programs which do not need Arrow do not link its library.
//
// Results keep their types, but for HUGEINT, which becomes decimal128(38, 0).
package arrowio

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/arrowipc"
	"github.com/sumac/sumac/internal/format/files"
	"github.com/sumac/sumac/internal/session"
)

// WithArrow lets a database read and write Arrow IPC files and streams, and the
// files of partial states, which are such streams.
func WithArrow() sumac.Option {
	return func(c *session.Config) {
		c.States = &arrowipc.States
		c.Plugins = append(c.Plugins,
			files.Plugin{Format: files.Arrow, Open: arrowipc.Open, Sink: arrowipc.NewFileSink},
			files.Plugin{Format: files.ArrowStream, Sink: arrowipc.NewStreamSink})
	}
}

// Register lets SQL read record batches, which all have the given schema, as one
// table. A field of a struct is the column a.b. The database need not have been
// opened [WithArrow].
//
// The batches are neither copied nor retained. Release them only once the name
// is unregistered and the statements that read it are closed.
func Register(db *sumac.DB, name string, schema *arrow.Schema, batches ...arrow.RecordBatch) error {
	return db.Register(name, func() (format.Source, error) { return arrowipc.FromBatches(name, schema, batches) })
}

// Lazy returns data to register: a table of the given schema and number of rows, of
// which nothing is fetched until a statement scans it. Errors call it name. Unlike in
// [Register], a struct is one column.
//
// Each scan calls open, perhaps concurrently, with the indexes of the fields that it needs,
// and releases the reader that it gets. That must give those columns in that order, and
// heed ctx if it can block. Its batches are read in place, and retained meanwhile.
func Lazy(name string, schema *arrow.Schema, rows int64, open func(ctx context.Context, columns []int) (array.RecordReader, error)) any {
	return func() (format.Source, error) { return arrowipc.Lazy(name, schema, rows, open) }
}

// Arguments returns one row of a batch as the arguments of a query, a column each. They
// keep their types, such as DATE and UUID, which no Go value has.
func Arguments(batch arrow.RecordBatch, row int) ([]any, error) {
	if row < 0 || int64(row) >= batch.NumRows() {
		return nil, fmt.Errorf("a batch of %d rows has no row %d", batch.NumRows(), row)
	}
	values, err := arrowipc.Row(batch, row)
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = v
	}
	return args, err
}

// NewReader returns rows, none of which has been read, as record batches. A batch
// has its own memory, so one that is retained outlives the reader and the database.
// Releasing the reader closes the rows.
func NewReader(rows *sumac.Rows) array.RecordReader {
	result := session.ResultOf(rows)
	r := &reader{rows: rows, result: result, schema: arrowipc.Schema(result.Schema(), nil)}
	r.references.Store(1)
	return r
}

type reader struct {
	rows       *sumac.Rows
	result     *session.Result
	schema     *arrow.Schema
	builder    arrowipc.Builder
	references atomic.Int64
	batch      arrow.RecordBatch
	done       bool
}

func (r *reader) Next() bool {
	if r.batch = nil; r.done || r.schema.NumFields() == 0 {
		return false
	}
	b, err := r.result.Next()
	if b != nil {
		r.batch, err = r.builder.Batch(r.schema, b.Cols)
	}
	if r.done = r.batch == nil; r.done {
		session.Finish(r.rows, err)
	}
	return !r.done
}

func (r *reader) Schema() *arrow.Schema { return r.schema }

func (r *reader) RecordBatch() arrow.RecordBatch { return r.batch }

// Record is the interface's older name for RecordBatch.
func (r *reader) Record() arrow.RecordBatch { return r.batch }

func (r *reader) Err() error { return r.rows.Err() }

func (r *reader) Retain() { r.references.Add(1) }

func (r *reader) Release() {
	if r.references.Add(-1) == 0 {
		r.batch, r.done = nil, true
		r.rows.Close()
	}
}
