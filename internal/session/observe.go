package session

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sumac/sumac/internal/exec"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

// Running describes a statement that has begun.
type Running struct {
	SQL, Label string
	Started    time.Time
}

// Stats is what a statement has done.
type Stats struct {
	Rows, Affected, BytesRead, BytesSpilled, PeakMemory int64
	Elapsed                                             time.Duration
	Operators                                           []exec.Operator
}

// Status is the state of an engine.
type Status struct {
	MemoryUsed, MemoryLimit, LogBytes int64
	Merges                            int
	Running                           []Running // oldest first
}

// Status returns the state of the engine now.
func (e *Engine) Status() Status {
	st := Status{MemoryUsed: e.budget.Used(), MemoryLimit: e.budget.Limit()}
	st.LogBytes, st.Merges = e.catalog.Store.Backlog()
	e.mu.Lock()
	open := slices.Collect(maps.Keys(e.open))
	e.mu.Unlock()
	for _, r := range open {
		if r.text != "" {
			st.Running = append(st.Running, r.running())
		}
	}
	seq.SortFunc(st.Running, func(a, b Running) int { return a.Started.Compare(b.Started) })
	return st
}

func (r *Result) running() Running {
	return Running{SQL: format.Redact(r.text), Label: r.session.limits.Label, Started: r.started}
}

// observe tells the hook of the statement. That may have been closed meanwhile, with its database.
func (r *Result) observe(hook func(context.Context, Running) func(Stats, error)) {
	told := false
	defer func() {
		if !told {
			r.Close() // the hook has panicked
		}
	}()
	end := hook(r.parent, r.running())
	r.mu.Lock()
	closed := r.closed
	r.ended, told = end, true
	r.mu.Unlock()
	if closed && end != nil {
		end(r.Stats(), ErrClosed)
	}
}

// Stats returns the figures so far. They are whole once the result is closed.
func (r *Result) Stats() Stats {
	if final := r.final.Load(); final != nil {
		return *final
	}
	return Stats{
		Rows: r.given.Load(), Affected: r.affected, Elapsed: time.Since(r.started),
		BytesRead: r.env.Progress.Read.Load(), BytesSpilled: r.env.Mem.Spilled(), PeakMemory: r.env.Mem.Peak(),
	}
}

// counted returns rows that add to a count as they are read.
func counted(rows flow.Stream, count *atomic.Int64) flow.Stream {
	return stream.Wrap(rows, rows.Info(), func(c flow.Cursor) flow.Cursor { return &countingCursor{c, count} })
}

type countingCursor struct {
	flow.Cursor
	count *atomic.Int64
}

func (c *countingCursor) Next() (*vec.Batch, error) {
	b, err := c.Cursor.Next()
	if b != nil {
		c.count.Add(int64(b.Sel.Count(b.Len)))
	}
	return b, err
}
