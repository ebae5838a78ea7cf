package format

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/vec"
)

// Fetcher is a Source whose rows can be read by the ids that Request.RowIDs gave.
type Fetcher interface {
	Source
	// Fetch returns one worker's reader of the given columns, and what holds of them.
	Fetch(env *flow.Env, columns []int) (RowReader, []flow.Domain, error)
}

// BlockFetcher is a Fetcher that must read through a block of rows to get at one.
type BlockFetcher interface {
	Fetcher
	// Blocks is how many a column has, or 0 if it cannot be fetched.
	Blocks(column int) int
}

// RowReader reads rows in any order, and any number of times.
type RowReader interface {
	// Read returns up to a batch of rows, valid until the next call.
	Read(ids []int64) ([]*vec.Vector, error)
	Close()
}
