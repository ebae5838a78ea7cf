package sumac

import (
	"context"
	"io"

	"github.com/sumac/sumac/internal/session"
)

// States is the groups of a query whose aggregates are not yet finished. States
// of parts of an input merge into the very bytes of one query over all of it.
//
// Write them once, with [States.Write], [States.WriteFile] or [States.WriteShards].
// Each closes the States. All this needs a database opened with arrowio.WithArrow.
type States struct{ states *session.States }

// Partial runs a query as far as the states of its first aggregation. The query
// reads one table or set of files, and before it aggregates only filters rows
// and computes columns.
func (db *DB) Partial(ctx context.Context, query string) (*States, error) {
	states, err := db.session.Partial(ctx, query)
	if err != nil {
		return nil, publicError(err, query)
	}
	return &States{states}, nil
}

// Merge merges files of states, and finishes their query. They must come from
// one query, apart from what it reads. Aggregates that follow position, such as
// first, follow the order of the paths, each of which may be a glob or a folder.
func (db *DB) Merge(ctx context.Context, paths ...string) (*Rows, error) {
	result, query, err := db.session.Merge(ctx, paths)
	if err != nil {
		return nil, publicError(err, query)
	}
	return newRows(result, query), nil
}

// MergePartial is like [DB.Merge] but gives states again, to be merged with others later.
func (db *DB) MergePartial(ctx context.Context, paths ...string) (*States, error) {
	states, err := db.session.MergeStates(ctx, paths)
	if err != nil {
		return nil, publicError(err, states.Query())
	}
	return &States{states}, nil
}

// Write writes the states to w.
func (s *States) Write(w io.Writer) error { return s.finish(s.states.Write(w)) }

// WriteFile writes the states to a file, which is replaced whole or left as it was.
func (s *States) WriteFile(path string) error { return s.finish(s.states.WriteFile(path)) }

// WriteShards makes the folder dir and deals the groups, by their keys, to files
// in it named 0.part to n-1.part. Merging the files of each name separately gives,
// between them, the rows of the whole answer.
//
// A shard with no groups is left out, except for the first. All groups go to the
// first if the query needs them together: for ORDER BY, LIMIT, a window, a second
// aggregation or a grand total.
func (s *States) WriteShards(dir string, n int) error { return s.finish(s.states.WriteShards(dir, n)) }

// Close releases the states. It may be called more than once.
func (s *States) Close() { s.states.Close() }

func (s *States) finish(err error) error {
	s.Close()
	return publicError(err, s.states.Query())
}
