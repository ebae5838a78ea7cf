package sumac

import (
	"context"
	"iter"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/session"
	"github.com/sumac/sumac/internal/sql"
)

// A runner runs SQL on one connection. A [Session] and a [Tx] are runners.
type runner struct {
	// Exactly one is set. With only a session, each call gets a connection of its own.
	conn    *session.Conn
	session *session.Session
	// ended, unless nil, returns an error once the runner may no longer be used.
	ended func() error
}

// connect returns the connection for one call, and what to call at its end.
func (r runner) connect() (c *session.Conn, done func(), err error) {
	if r.conn == nil {
		c = r.session.Conn()
		return c, c.Close, nil
	}
	if r.ended != nil {
		err = r.ended()
	}
	return r.conn, func() {}, err
}

// Query is as [DB.Query].
func (r runner) Query(ctx context.Context, query string, args ...any) (*Rows, error) {
	return r.query(ctx, script{text: query}, args)
}

func (r runner) query(ctx context.Context, s script, args []any) (*Rows, error) {
	c, done, err := r.start(ctx, &s, args)
	if err != nil {
		return nil, err
	}
	defer done()
	if len(s.statements) == 0 {
		return nil, publicError(errNoStatement, "")
	}
	last := len(s.statements) - 1
	if _, err := s.exec(ctx, c, s.statements[:last]); err != nil {
		return nil, err
	}
	return s.run(ctx, c, s.statements[last])
}

var errNoStatement = fault.New(fault.Syntax, "there is no statement to run")

// Exec is as [DB.Exec].
func (r runner) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	return r.exec(ctx, script{text: query}, args)
}

func (r runner) exec(ctx context.Context, s script, args []any) (int64, error) {
	c, done, err := r.start(ctx, &s, args)
	if err != nil {
		return 0, err
	}
	defer done()
	return s.exec(ctx, c, s.statements)
}

// Script is as [DB.Script].
func (r runner) Script(ctx context.Context, text string, args ...any) iter.Seq2[*Rows, error] {
	return func(yield func(*Rows, error) bool) {
		s := script{text: text}
		c, done, err := r.start(ctx, &s, args)
		if err != nil {
			yield(nil, err)
			return
		}
		defer done()
		step := func(statement sql.Statement) bool {
			rows, err := s.run(ctx, c, statement)
			if err != nil {
				yield(nil, err)
				return false
			}
			defer rows.Close()
			return yield(rows, nil)
		}
		for _, statement := range s.statements {
			if !step(statement) {
				return
			}
		}
	}
}

// start connects, and readies a script to run.
func (r runner) start(ctx context.Context, s *script, args []any) (c *session.Conn, done func(), err error) {
	if c, done, err = r.connect(); err != nil {
		return nil, nil, err
	}
	if err = s.parse(args); err == nil {
		err = r.checkControls(s.statements)
	}
	if err != nil {
		c.Refuse(ctx, s.text, err)
		done()
		return nil, nil, publicError(err, s.text)
	}
	return c, done, nil
}

// checkControls refuses to leave open a transaction that no later call could end, or to end that of a Tx.
func (r runner) checkControls(statements []sql.Statement) error {
	var begin *sql.Control
	for _, statement := range statements {
		switch control, ok := statement.Command.(*sql.Control); {
		case !ok:
		case control.Word == "BEGIN":
			begin = control
		case control.Word != "COMMIT" && control.Word != "ROLLBACK":
		case r.ended != nil:
			return fault.New(fault.Transaction, "a Tx is ended by its methods, not by %s", control.Word).At(control.Offset)
		default:
			begin = nil
		}
	}
	if begin != nil && r.conn == nil {
		return fault.New(fault.Transaction, "this transaction does not end in the call that begins it; for one that spans calls, use DB.Begin or DB.Session").At(begin.Offset)
	}
	return nil
}

// A script is SQL, and once it is parsed, its statements and the values of their parameters.
type script struct {
	text       string
	statements []sql.Statement
	params     session.Params
}

func (s *script) parse(args []any) (err error) {
	if s.statements == nil {
		if s.statements, err = sql.Parse(s.text); err != nil {
			return err
		}
	}
	if s.params, err = parameters(args); err != nil {
		return err
	}
	wanted := 0
	for _, statement := range s.statements {
		wanted = max(wanted, statement.Params)
	}
	if given := len(s.params.Numbered); given != wanted {
		return fault.New(fault.Name, "the number of parameters is %d, but the number of values given is %d", wanted, given)
	}
	return nil
}

func (s *script) run(ctx context.Context, c *session.Conn, statement sql.Statement) (*Rows, error) {
	result, err := c.Run(ctx, statement, s.params)
	if err != nil {
		return nil, publicError(err, s.text)
	}
	return newRows(result, s.text), nil
}

func (s *script) exec(ctx context.Context, c *session.Conn, statements []sql.Statement) (affected int64, err error) {
	for _, statement := range statements {
		rows, err := s.run(ctx, c, statement)
		if err == nil {
			err = rows.discard()
		}
		if err != nil {
			return affected, err
		}
		affected += rows.result.Affected()
	}
	return affected, nil
}
