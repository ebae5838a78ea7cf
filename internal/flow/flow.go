// Package flow is how rows move: one pull interface for sources and operators,
// and the drivers that run it on a pool.
//
// A Stream is cut into morsels numbered from 0 with no gaps; its row order is
// that of the morsels, then of the batches in each. Each worker opens a Cursor,
// claims the next morsel and reads it to its end. Between morsels it may close the
// cursor, and open another later. An operator that works row by row wraps the
// cursors of its input. One that needs all its input consumes it when opened, and
// is then a Stream of its result.
package flow

import (
	"sync/atomic"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Stream is rows that can be read once, in parallel.
type Stream interface {
	Info() Info
	// Cursor opens a reader for one worker. Workers call it concurrently.
	Cursor() (Cursor, error)
	// Close releases the stream and its inputs, after every cursor is closed,
	// whether or not it was read to the end.
	Close()
}

// Cursor is one worker's reader.
type Cursor interface {
	// Claim takes the lowest morsel that no cursor has taken, or returns Done.
	// With an error it returns the morsel that failed.
	Claim() (morsel int, err error)
	// Next returns the claimed morsel's next batch, or nil at its end. A batch
	// has at least one row, though perhaps none selected.
	Next() (*vec.Batch, error)
	Close()
}

// Done is what Claim returns when no morsel is left.
const Done = -1

// Unknown stands for a count that is not known.
const Unknown = -1

// Info is what is known of a stream before it is read.
type Info struct {
	Types   []types.Type
	Domains []Domain // one for each column, or nil if nothing is known
	Morsels int      // at most this many, or Unknown
	Rows    int64    // an estimate, or Unknown
	Workers int      // the most that are worth starting; 0 for no limit
}

// Domain returns what holds for column i.
func (in Info) Domain(i int) Domain {
	if in.Domains == nil {
		return Domain{}
	}
	return in.Domains[i]
}

// Domain is what is guaranteed of every selected row of one column. The zero
// Domain guarantees nothing.
type Domain struct {
	NoNulls bool
	Bounds  vec.Bounds // of the values of an integer-like type
	Dict    *vec.Dict  // every vector is a dictionary vector over this Dict, and not constant
}

// morselBits leaves room for 2^27 morsels of 2^36 rows.
const morselBits = 36

// Start is the position of a morsel's first row.
func Start(morsel int) int64 { return int64(morsel) << morselBits }

// Counter hands out the numbers of a known count of morsels.
type Counter struct{ next atomic.Int64 }

// Claim returns the next number below n, or Done.
func (c *Counter) Claim(n int) int {
	if m := c.next.Add(1) - 1; m < int64(n) {
		return int(m)
	}
	return Done
}
