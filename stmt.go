package sumac

import (
	"context"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/session"
	"github.com/sumac/sumac/internal/sql"
)

// Stmt is a prepared statement. It is safe for concurrent use, and holds nothing that must be closed.
//
// Each run plans it for the values of its parameters and the tables as they then are, so it
// gives just what its text would, also after a table has been altered or replaced.
type Stmt struct {
	runner      runner
	script      script
	description session.Description
}

// Prepare checks one statement's syntax, names and types, and runs nothing. The types of its parameters
// are inferred from their use. To declare some instead, give values like those to come; nil declares nothing.
func (db *DB) Prepare(ctx context.Context, query string, like ...any) (*Stmt, error) {
	return db.runner().Prepare(ctx, query, like...)
}

// Prepare is as [DB.Prepare].
func (r runner) Prepare(ctx context.Context, query string, like ...any) (*Stmt, error) {
	c, done, err := r.connect()
	if err != nil {
		return nil, err
	}
	defer done()
	s := &Stmt{runner: r, script: script{text: query}}
	if err := s.describe(ctx, c, like); err != nil {
		c.Refuse(ctx, query, err)
		return nil, publicError(err, query)
	}
	return s, nil
}

func (s *Stmt) describe(ctx context.Context, c *session.Conn, like []any) error {
	statements, err := sql.Parse(s.script.text)
	switch s.script.statements = statements; {
	case err != nil:
		return err
	case len(statements) == 0:
		return errNoStatement
	case len(statements) > 1:
		return fault.New(fault.Syntax, "only one statement can be prepared at a time").At(statements[1].Offset)
	}
	params, err := parameters(like)
	if err == nil {
		s.description, err = c.Describe(ctx, statements[0], params)
	}
	return err
}

// Params describes the parameters: the numbered ones, which have no name, then the others in
// order of name. One of which nothing can be inferred, as in SELECT ?, has the type NULL.
// A value of another type may still be given; it is never rounded to this one.
func (s *Stmt) Params() []Column { return columnsOf(s.description.Params) }

// Columns describes the result as it was when the statement was prepared, for parameters of
// the types in [Stmt.Params]. It is empty if there are no rows, or if a parameter's value
// decides the columns, as the name of a file does.
func (s *Stmt) Columns() []Column { return columnsOf(s.description.Columns) }

// Query is as [DB.Query].
func (s *Stmt) Query(ctx context.Context, args ...any) (*Rows, error) {
	return s.runner.query(ctx, s.script, args)
}

// Exec is as [DB.Exec].
func (s *Stmt) Exec(ctx context.Context, args ...any) (int64, error) {
	return s.runner.exec(ctx, s.script, args)
}
