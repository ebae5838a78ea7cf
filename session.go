package sumac

import (
	"context"
	"database/sql"
	"iter"

	"github.com/sumac/sumac/internal/session"
)

// Session is one user of a database, such as a tenant or a client's connection. It has its own
// limits, settings, variables, TEMP tables and registered data, and at most one open transaction.
// It also sees the TEMP tables and registered data of the [DB] itself.
//
// A Session is safe for concurrent use. Its statements start one at a time, and the rows of
// several may be open together. Making one takes a few microseconds.
type Session struct {
	runner
	sharer
	own *session.Session
}

type sharer = session.Sharer

// Session returns a new session, which the caller closes. It takes the options of [Open], but
// for folders, formats, URLs and the hook. They can only narrow what the database allows, and
// SQL can only narrow them further.
func (db *DB) Session(options ...Option) (*Session, error) {
	s, err := db.engine.NewSession(configOf(options))
	if err != nil {
		return nil, publicError(err, "")
	}
	return &Session{runner{conn: s.Conn()}, session.NewSharer(s), s}, nil
}

// Close stops the session's statements, which fail with [ErrClosed], rolls back its
// transaction and drops its TEMP tables. It may be called more than once.
func (s *Session) Close() error {
	s.own.Interrupt()
	s.conn.Close()
	s.own.Close()
	return nil
}

// Transaction reports whether one is open, and whether it has failed, so that it can only be rolled back.
func (s *Session) Transaction() (open, failed bool) { return s.conn.Transaction() }

// Begin is as [DB.Begin]. Until the transaction ends, the session's own statements are part of it.
func (s *Session) Begin(ctx context.Context, options *sql.TxOptions) (*Tx, error) {
	return begin(ctx, s.conn, options)
}

// Register is as [DB.Register], for this session alone.
func (s *Session) Register(name string, data any) error { return register(s.own, name, data) }

// RegisterStream is as [DB.RegisterStream], for this session alone.
func (s *Session) RegisterStream(name string, like Table, batches iter.Seq2[Table, error]) error {
	return registerStream(s.own, name, like, batches)
}

// Unregister removes a name that the session registered, if there is one.
func (s *Session) Unregister(name string) error { return publicError(s.own.Register(name, nil), "") }
