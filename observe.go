package sumac

import (
	"context"
	"time"

	"github.com/sumac/sumac/internal/exec"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/session"
)

// Statement describes one that has begun.
type Statement struct {
	SQL     string // with stars over the secrets of URLs, and without the values of parameters
	Label   string // see [WithLabel]
	Started time.Time
}

// Stats is what a statement has done.
type Stats struct {
	Rows     int64 // of its result, as far as they were made
	Affected int64 // as [Rows.Affected]
	// BytesRead counts what was read of files, and the values that scans took from tables.
	BytesRead    int64
	BytesSpilled int64
	PeakMemory   int64
	Elapsed      time.Duration
	// Operators is its plan in outline. It is set at the statement's end, under [WithProfile].
	Operators []Operator
}

// Operator is one step of a plan, with the figures of EXPLAIN ANALYZE.
type Operator struct {
	Name  string
	Depth int // its inputs follow it, one deeper
	Rows  int64
	// Open is the time that passed before it could give a row, as while a join builds its table.
	// Stream is the time that workers then spent in it, added up.
	Open, Stream time.Duration
}

// Stats returns the statement's figures so far, which are whole once the rows have ended or are closed.
func (r *Rows) Stats() Stats { return publicStats(r.result.Stats()) }

func publicStats(s session.Stats) Stats {
	stats := Stats{Rows: s.Rows, Affected: s.Affected, BytesRead: s.BytesRead, BytesSpilled: s.BytesSpilled, PeakMemory: s.PeakMemory, Elapsed: s.Elapsed}
	if s.Operators != nil {
		stats.Operators = seq.Map(s.Operators, func(o exec.Operator) Operator { return Operator(o) })
	}
	return stats
}

// Status is the state of a database at one moment.
type Status struct {
	MemoryUsed, MemoryLimit int64
	// Running lists the statements of all sessions that are at work or have open rows, oldest first.
	Running []Statement
	// LogBytes is the size of the commits since the folder's last checkpoint.
	LogBytes int64
	// Merges is how many tables are having their parts merged, or are waiting for that.
	Merges int
}

// Status returns the state of the database. It waits for no statement.
func (db *DB) Status() Status {
	s := db.engine.Status()
	return Status{s.MemoryUsed, s.MemoryLimit, seq.Map(s.Running, func(r session.Running) Statement { return Statement(r) }), s.LogBytes, s.Merges}
}

// WithHook has start called as each statement begins, in any session, with the statement's
// context. The function that it returns, unless nil, is called once at the end, which for a
// query is when its rows end or are closed. SQL that does not parse counts as one statement.
//
// Calls for different statements may overlap. They may ask for [DB.Status], but must not run SQL.
func WithHook(start func(context.Context, Statement) (end func(Stats, error))) Option {
	if start == nil {
		return func(c *session.Config) { c.Hook = nil }
	}
	return func(c *session.Config) {
		c.Hook = func(ctx context.Context, r session.Running) func(session.Stats, error) {
			end := start(ctx, Statement(r))
			if end == nil {
				return nil
			}
			return func(s session.Stats, err error) { end(publicStats(s), publicError(err, "")) }
		}
	}
}

// WithProfile has each statement time its operators, for [Stats]. That takes two readings
// of the clock for each batch in each operator.
func WithProfile() Option { return func(c *session.Config) { c.Profile = true } }

// WithLabel names a session in each [Statement]. SQL reads the label as current_setting('label')
// and cannot change it, so one view can give each tenant its own rows.
func WithLabel(label string) Option { return func(c *session.Config) { c.Label = label } }
