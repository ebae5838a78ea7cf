package flow

import (
	"context"
	"sync/atomic"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/vec"
)

// Env is what one statement runs with. A copy may change Notice and Report.
type Env struct {
	Ctx    context.Context
	Pool   *pool.Pool
	Mem    *mem.Account
	Tuning Tuning
	// Notice tells the user something that is not an error. It is safe for concurrent use.
	Notice func(message string)
	// Report adds a line to the current operator's entry in EXPLAIN ANALYZE.
	Report func(name, value string)
	// Progress counts the input of the statement's scans.
	Progress *Progress
}

// Progress is how far scans have come, in bytes or a like measure. A scan adds
// to Total when it opens and to Done as it goes. Read is always in bytes: those
// of files, and of the values that tables give.
type Progress struct{ Done, Total, Read atomic.Int64 }

// Size is the bytes of some columns' values. A dictionary counts only by its codes.
func Size(cols []*vec.Vector) (size int64) {
	for _, v := range cols {
		if size += int64(len(v.Data)); v.IsFlat() {
			size += int64(v.TotalWeight(nil))
		}
	}
	return size
}

// NewEnv returns an environment that drops notices and reports.
func NewEnv(ctx context.Context, threads int, acct *mem.Account) *Env {
	acct.Heed(ctx)
	tuning, _ := ctx.Value(tuningKey{}).(Tuning)
	return &Env{
		Ctx: ctx, Pool: pool.New(ctx, threads), Mem: acct, Tuning: tuning,
		Notice: func(string) {}, Report: func(string, string) {}, Progress: new(Progress),
	}
}

// Strategy is a way to group rows.
type Strategy string

// The strategies that can be forced. Direct applies only where keys have a small range.
const (
	Direct Strategy = "direct"
	Hash   Strategy = "hash"
	Sort   Strategy = "sort"
)

// Tuning overrides choices that never change an answer, so that tests can show
// that. The zero Tuning leaves them all to the engine.
type Tuning struct {
	BatchRows  int      // rows in a batch, up to vec.BatchRows
	MorselRows int      // rows in a morsel; for text, bytes are scaled to match
	Strategy   Strategy // how to group
	Collide    bool     // make most hashes equal
	Spill      bool     // spill whatever can be, at once
	Yield      bool     // have helpers give up their threads after every morsel
	NoMetadata bool     // scan even where stored summaries could answer
	NoIndex    bool     // ignore indexes
	// Without names the passes of the optimiser to switch off, with spaces between.
	Without string
	// Mislead, unless it is 0, seeds wild errors in its estimates.
	Mislead uint64
	// ProductWords widens the significand of products, in 64-bit words.
	ProductWords int
}

// Batch is the number of rows that a source should put in a batch.
func (t Tuning) Batch() int {
	if t.BatchRows > 0 {
		return min(t.BatchRows, vec.BatchRows)
	}
	return vec.BatchRows
}

// Morsel is the number of rows that a source should put in a morsel.
func (t Tuning) Morsel() int {
	if t.MorselRows > 0 {
		return t.MorselRows
	}
	return 32 * vec.BatchRows
}

type tuningKey struct{}

// WithTuning returns a context whose statements run with t.
func WithTuning(ctx context.Context, t Tuning) context.Context {
	return context.WithValue(ctx, tuningKey{}, t)
}

// Tight reports whether whatever can spill should.
func (e *Env) Tight() bool { return e.Tuning.Spill || e.Mem.Tight() }

// BatchFor is the number of rows in a batch for a step that keeps width values for each.
// Those are not counted, so a very wide step takes fewer rows.
func (e *Env) BatchFor(width int) int {
	const narrow, valueBytes, stepsPerShare, least = 64, 16, 32, 64
	if width <= narrow {
		return vec.BatchRows
	}
	rows := e.Mem.Share() / int64(stepsPerShare*valueBytes*width*e.Pool.Threads())
	return int(max(least, min(rows&^(least-1), vec.BatchRows)))
}

// Batches calls fn with the rows below n, a batch at a time, until the statement
// is cancelled. It is how one worker passes over rows that are held in memory.
func (e *Env) Batches(n int, fn func(lo, hi int)) error {
	for lo := 0; lo < n; lo += vec.BatchRows {
		if err := e.Ctx.Err(); err != nil {
			return err
		}
		fn(lo, min(n, lo+vec.BatchRows))
	}
	return nil
}

// Workers is how many workers Drain and Ordered give a stream.
func (e *Env) Workers(in Info) int {
	n := e.Pool.Threads()
	if in.Morsels != Unknown {
		n = min(n, in.Morsels)
	}
	if in.Workers > 0 {
		n = min(n, in.Workers)
	}
	return max(1, n)
}
