package sumac

import (
	"context"
	"iter"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/session"
	"github.com/sumac/sumac/internal/sql"
)

// Conn runs statements one after another, so that a transaction from BEGIN can stay open
// between its calls. It has settings of its own. Making one costs next to nothing.
type Conn struct {
	conn *session.Conn
	// brief is set if it serves one call of a DB, and so must leave no transaction open.
	brief bool
}

// Conn returns a new connection to the database. The caller closes it.
func (db *DB) Conn() *Conn { return &Conn{conn: db.engine.NewSession().Conn()} }

func (db *DB) briefConn() *Conn { return &Conn{conn: db.session.Conn(), brief: true} }

// Close rolls back the open transaction, if there is one. Rows that are open can still be read.
func (c *Conn) Close() error {
	c.conn.Close()
	return nil
}

// InTransaction reports whether a transaction is open, even if it has failed.
func (c *Conn) InTransaction() bool { return c.conn.InTransaction() }

// Query is [DB.Query] on the connection.
func (c *Conn) Query(ctx context.Context, query string, args ...any) (*Rows, error) {
	s, err := c.parse(query, args)
	if err != nil {
		return nil, err
	}
	if len(s.statements) == 0 {
		return nil, publicError(fault.New(fault.Syntax, "there is no statement to run"), "")
	}
	last := len(s.statements) - 1
	if _, err := c.exec(ctx, s, s.statements[:last]); err != nil {
		return nil, err
	}
	return c.run(ctx, s, s.statements[last])
}

// Exec is [DB.Exec] on the connection.
func (c *Conn) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	s, err := c.parse(query, args)
	if err != nil {
		return 0, err
	}
	return c.exec(ctx, s, s.statements)
}

// Script is [DB.Script] on the connection.
func (c *Conn) Script(ctx context.Context, script string, args ...any) iter.Seq2[*Rows, error] {
	return func(yield func(*Rows, error) bool) {
		s, err := c.parse(script, args)
		if err != nil {
			yield(nil, err)
			return
		}
		step := func(statement sql.Statement) bool {
			rows, err := c.run(ctx, s, statement)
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

// parse counts an error as one of the open transaction, of which a part would otherwise be missing.
func (c *Conn) parse(text string, args []any) (*script, error) {
	s, err := parse(text, args)
	if err != nil {
		c.conn.Fail()
		return nil, err
	}
	var begin *sql.Control
	for _, statement := range s.statements {
		if control, ok := statement.Command.(*sql.Control); ok && c.brief {
			if begin = control; control.Word != "BEGIN" {
				begin = nil
			}
		}
	}
	if begin != nil {
		return nil, publicError(fault.New(fault.Transaction,
			"this transaction does not end in the call that begins it; for one that spans calls, use DB.Conn").At(begin.Offset), text)
	}
	return s, nil
}

func (c *Conn) run(ctx context.Context, s *script, statement sql.Statement) (*Rows, error) {
	result, err := c.conn.Run(ctx, statement.Command, s.params)
	if err != nil {
		return nil, publicError(err, s.text)
	}
	return newRows(result, s.text), nil
}

func (c *Conn) exec(ctx context.Context, s *script, statements []sql.Statement) (affected int64, err error) {
	for _, statement := range statements {
		rows, err := c.run(ctx, s, statement)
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
