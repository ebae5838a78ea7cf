package session

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/sumac/sumac/internal/exec/aggregate"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/states"
	"github.com/sumac/sumac/internal/portable"
)

// maxShards keeps the files that are open at once within any system's limit.
const maxShards = 1000

// States is a Result whose rows are partial states. They can be written once.
type States struct {
	result *Result
	header states.Header
	split  *split
}

// start begins a statement that needs the codec of state files, and runs fn in it.
func (s *Session) start(ctx context.Context, text string, fn func(*statement) error) (*Result, error) {
	if s.engine.config.States == nil {
		return nil, fault.New(fault.Unsupported, "partial states need the database to be opened with arrowio.WithArrow()")
	}
	r, err := s.begin(ctx, text)
	if err != nil {
		return nil, err
	}
	if err := r.do(func() error { return fn(r.statement) }); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Partial runs a query as far as the states of its first aggregation.
func (s *Session) Partial(ctx context.Context, text string) (st *States, err error) {
	query, err := parseQuery(text)
	if err != nil {
		return nil, err
	}
	st = &States{header: states.Header{Query: text}}
	st.result, err = s.start(ctx, text, func(s *statement) error {
		err := s.retry(func(now time.Time) (err error) {
			if err = s.read(); err != nil {
				return err
			}
			if st.split, err = s.split(query, nil, now); err != nil {
				return err
			}
			if err := st.split.query.noteScans(); err != nil {
				return err
			}
			in, err := st.split.query.runner.Open(st.split.cut.Input)
			if err != nil {
				return err
			}
			s.schema = st.split.fields()
			if s.rows, err = aggregate.States(s.env, st.split.cut, in); err == nil {
				s.rows = portable.Pack(s.env, s.rows)
			}
			return err
		})
		if err == nil {
			st.header.Query, st.header.Columns = s.redacted(text), st.split.columns()
		}
		return err
	})
	return st, err
}

// redacted returns a query with no secret in the URLs that it has read. A merge does
// not read those, and any other URL in it is data.
func (s *statement) redacted(query string) string {
	for _, path := range s.Paths() {
		for _, spelt := range []string{path, strings.ReplaceAll(path, "'", "''")} {
			if format.Scheme(spelt) != "" {
				query = strings.ReplaceAll(query, spelt, format.Redact("'" + spelt)[1:])
			}
		}
	}
	return query
}

// Query is the text that the offsets in errors refer to.
func (st *States) Query() string { return st.header.Query }

// Close releases the states. Closing again does nothing.
func (st *States) Close() { st.result.Close() }

func (st *States) newSink(w io.Writer) (format.Sink, error) {
	s := st.result.statement
	return s.engine.config.States.NewSink(s.env, w, st.header, s.schema)
}

// Write writes the states to w.
func (st *States) Write(w io.Writer) error {
	return st.result.consume(func(rows flow.Stream) error {
		sink, err := st.newSink(w)
		if err == nil {
			_, err = st.result.writer().Pour(sink, rows)
		}
		return err
	})
}

// WriteFile replaces a file by the states, or leaves it as it was.
func (st *States) WriteFile(path string) error {
	return st.result.consume(func(rows flow.Stream) error { return st.result.writer().States(path, st.newSink, rows) })
}

// WriteShards makes the folder dir, and deals the groups to up to n files in it.
func (st *States) WriteShards(dir string, n int) error {
	if n < 1 || n > maxShards {
		return fault.New(fault.Limit, "the number of shards must be from 1 to %d, not %d", maxShards, n)
	}
	if !st.split.byKey {
		n = 1
	}
	return st.result.consume(func(rows flow.Stream) error {
		return st.result.writer().Shards(dir, n, len(st.split.cut.Keys), st.newSink, rows)
	})
}
