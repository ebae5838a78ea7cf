// Package format is the interface between the engine and whatever holds rows:
// one for reading and one for writing. Its subpackages implement them.
package format

import (
	"errors"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// MaxColumns is the most columns that a source or a result may have.
const MaxColumns = 20_000

// Source is a table, or a set of files, as one statement sees it. It can be
// scanned more than once, unless it says otherwise with an error.
type Source interface {
	Schema() []types.Field
	// Rows estimates the number of rows, or is flow.Unknown.
	Rows() int64
	Scan(env *flow.Env, req Request) (flow.Stream, error)
	// Close releases the source, after its streams are closed.
	Close()
}

// Request is what a scan needs.
type Request struct {
	// Columns are indexes into the schema, in the order wanted. There may be none.
	Columns []int
	// Shapes, unless nil, has for each of Columns its type without the fields of structs
	// that nothing reads, or the zero Type. The source may make those fields NULL.
	Shapes []types.Type
	// Where holds conditions that the engine will apply to every row. The
	// source may leave out rows that fail one, and need not.
	Where []Predicate
	// Cutoff, unless nil, is one more such condition.
	Cutoff *Cutoff
	// Long allows batches of up to vec.LongRows.
	Long bool
	// RowIDs, asked only of a Fetcher, adds a last BIGINT column that names each
	// row. The ids ascend in the source's order, and have bounds.
	RowIDs bool
}

// Shape returns the shape of the ith of Columns, or the zero Type if all of it is read.
func (r Request) Shape(i int) types.Type {
	if r.Shapes == nil {
		return types.Type{}
	}
	return r.Shapes[i]
}

// Batch is the most rows that a batch may have.
func (r Request) Batch(t flow.Tuning) int {
	if r.Long && t.BatchRows == 0 {
		return vec.LongRows
	}
	return t.Batch()
}

// ErrRetype ends a scan that met a value which contradicts a guessed type.
var ErrRetype = errors.New("a column's guessed type does not hold for every row")

// Guesser is a Source whose types are guesses until every row has been seen.
type Guesser interface {
	Source
	// Settle makes the types of the given columns final, and reports whether
	// Schema changed. It reads the input unless a scan has been through all of
	// it for those columns. It gives their notices, once.
	Settle(env *flow.Env, columns []int) (changed bool, err error)
	// WhyText describes the first value that made a settled column text, with
	// its place, or is empty.
	WhyText(column int) string
}

// Sink writes a result. Encoders work in parallel; the bytes written must not
// depend on how the rows were cut into batches or dealt to encoders.
type Sink interface {
	// Encoder returns one worker's stage. Its batches have no selection.
	// Nothing is written before the first Flush or Finish.
	Encoder() flow.Stage
	// Finish writes whatever is left. It is not called after a failure.
	Finish() error
}
