package sumac

import (
	"errors"
	"io"
	"iter"
	"reflect"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/render"
	"github.com/sumac/sumac/internal/output"
	"github.com/sumac/sumac/internal/session"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Rows is the result of a statement. Rows are made as they are read, so a result
// may be larger than memory, and an error may come after some of them.
//
// Read them in one way only: with [Rows.Next], [Rows.All], [Structs],
// [Rows.Batches], [Rows.Write] or [Rows.WriteFile]. Each closes the Rows when it
// ends. Rows are for one goroutine at a time.
type Rows struct {
	handle
	result *session.Result
	query  string

	batch *vec.Batch
	row   int
	done  bool
	err   error
}

type handle = session.Handle

func newRows(result *session.Result, query string) *Rows {
	r := &Rows{result: result, query: query, done: len(result.Schema()) == 0}
	r.handle = session.NewHandle(result, r.finish)
	return r
}

// Column describes a column of a result.
type Column struct {
	Name string
	Type Type
}

// Columns describes the result. It is empty for a statement that has none.
func (r *Rows) Columns() []Column { return columnsOf(r.result.Schema()) }

func columnsOf(fields []types.Field) []Column {
	columns := make([]Column, len(fields))
	for i, f := range fields {
		columns[i] = Column{f.Name, Type{f.Type}}
	}
	return columns
}

// Next moves to the next row, and reports whether there is one. When it returns
// false, check [Rows.Err].
func (r *Rows) Next() bool {
	if r.row++; r.batch != nil && r.row < r.batch.Len {
		if err := r.result.Err(); err != nil {
			r.finish(err)
		}
		return !r.done
	}
	return r.nextBatch()
}

func (r *Rows) nextBatch() bool {
	if r.done {
		return false
	}
	var err error
	if r.batch, err = r.result.Next(); r.batch == nil {
		r.finish(err)
	}
	r.row = 0
	return !r.done
}

func (r *Rows) finish(err error) {
	if !r.done {
		r.batch, r.done, r.err = nil, true, publicError(err, r.query)
		r.result.Close()
	}
}

// Err returns the error that ended the rows, if any.
func (r *Rows) Err() error { return r.err }

// Close stops the statement and releases what it holds. It may be called more
// than once.
func (r *Rows) Close() { r.finish(nil) }

// Scan copies the current row to the variables that dest points at, one for each
// column. No value is changed to fit: what a variable cannot hold is an error.
//
//	*any                 every value, as [Type.GoType] says; NULL is nil
//	*string, *[]byte     text and bytes, and the text form of every other type
//	*bool                BOOLEAN
//	*int, *uint8, …      whole numbers in range
//	*float64, *float32   floats, and other numbers that print the same as a float
//	*big.Int, *big.Rat   whole numbers; finite numbers
//	*[Decimal]           integers and DECIMAL
//	*time.Time           DATE and timestamps, in UTC
//	*time.Duration       TIME, and INTERVAL with no months
//	*[Interval]          INTERVAL
//	*[]T                 a list or a tuple
//	*map[K]V             a map, or a struct if K is a string
//	a struct's pointer   a struct, by the names of its fields, or a tuple
//	**T                  as *T; NULL is nil
//	sql.Scanner          as from package driver, so sql.Null[T] works
func (r *Rows) Scan(dest ...any) error {
	if r.batch == nil {
		return errors.New("there is no current row to scan; call Next first")
	}
	return scanColumns(r.result.Schema(), dest, func(column int) error {
		return scanValue(dest[column], r.batch.Cols[column], r.row)
	})
}

// All yields each row as a new slice of values, as if scanned into *any.
func (r *Rows) All() iter.Seq2[[]any, error] {
	return each(r, r.Next, func() ([]any, error) {
		row := make([]any, len(r.batch.Cols))
		for i, v := range r.batch.Cols {
			row[i] = goValue(v, r.row)
		}
		return row, nil
	})
}

// Structs yields each row as a struct. Every column is scanned into the field of
// its name, which is found as by [DB.Register].
func Structs[T any](r *Rows) iter.Seq2[T, error] {
	var row T
	dest, err := fieldsFor(reflect.ValueOf(&row).Elem(), r.result.Schema())
	if err != nil {
		r.finish(err)
	}
	return each(r, r.Next, func() (T, error) {
		var zero T
		row = zero
		err := r.Scan(dest...)
		return row, err
	})
}

// Batches yields the rows a few thousand at a time, by column. A batch is valid
// until the next.
func (r *Rows) Batches() iter.Seq2[*Batch, error] {
	b := &Batch{schema: r.result.Schema()}
	return each(r, r.nextBatch, func() (*Batch, error) {
		b.batch = r.batch
		return b, nil
	})
}

// each yields get after every successful next. An error is the last thing yielded.
func each[T any](r *Rows, next func() bool, get func() (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		defer r.Close()
		for next() {
			if item, err := get(); err != nil {
				r.finish(err)
			} else if !yield(item, nil) {
				return
			}
		}
		if r.err != nil {
			var zero T
			yield(zero, r.err)
		}
	}
}

// Affected is how many rows a statement stored, changed, deleted or copied.
func (r *Rows) Affected() int64 { return r.result.Affected() }

// Output says how to write a result.
type Output struct {
	// Format is csv, tsv, json, jsonl, markdown, table, vertical, bars, parquet or, with
	// their packages' options, arrow or xlsx. If empty, it is csv for [Rows.Write] and
	// follows the extension for [Rows.WriteFile].
	Format string
	// Width is the most terminal columns that a table or bars may take; 0 for any.
	Width int
	// MaxRows makes a table or bars leave out the middle of a longer result; 0 shows all.
	MaxRows int
	// EscapeFormulas marks text in csv and tsv that a spreadsheet would run.
	EscapeFormulas bool
	// Terminal says that a person reads the output: control characters are made visible
	// in every format, and a table gets a row of types and numbers aligned on the point.
	Terminal bool
	// Color lets a table, vertical or bars use escape sequences for bold and dim text.
	Color bool
}

func (o Output) internal() output.Options {
	return output.Options{Format: o.Format, Options: render.Options{Width: o.Width, MaxRows: o.MaxRows, EscapeFormulas: o.EscapeFormulas, Terminal: o.Terminal, Color: o.Color}}
}

// Write encodes the rows in parallel and writes them to w, in order. Calls of w
// come from any goroutine but never overlap.
func (r *Rows) Write(w io.Writer, out Output) error {
	return r.consume(func() error { return r.result.Write(w, out.internal()) })
}

// WriteFile is like [Rows.Write] to a file, which is replaced whole or left as it
// was. A name that ends in .gz or .zst has it compressed.
func (r *Rows) WriteFile(path string, out Output) error {
	return r.consume(func() error { return r.result.WriteFile(path, out.internal()) })
}

func (r *Rows) discard() error {
	if r.done {
		return nil
	}
	return r.consume(func() error { return r.result.Drain(func(int, *vec.Batch) error { return nil }) })
}

func (r *Rows) consume(fn func() error) error {
	switch {
	case len(r.result.Schema()) == 0:
		return publicError(fault.New(fault.Type, "the statement has no result to write"), "")
	case r.done:
		return ErrClosed
	case r.batch != nil:
		return errors.New("the rows are already being read with Next")
	}
	r.finish(fn())
	return r.err
}
