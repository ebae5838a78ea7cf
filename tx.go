package sumac

import (
	"cmp"
	"context"
	"database/sql"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/session"
	syntax "github.com/sumac/sumac/internal/sql"
)

// Tx is a transaction. It sees the tables as they were when it began, with its own changes,
// and holds no one up. After an error it can only be rolled back.
//
// Once it has ended, its methods return [sql.ErrTxDone], or its context's error if that ended it.
type Tx struct {
	runner
	ctx     context.Context
	release func() bool // stops ctx from rolling it back

	ending sync.Mutex
	end    atomic.Pointer[error]
}

// Begin starts a transaction, which is rolled back if ctx ends before [Tx.Commit]. The options
// may be nil. Every level up to [sql.LevelSnapshot] gets snapshot isolation; a stricter one is refused.
func (db *DB) Begin(ctx context.Context, options *sql.TxOptions) (*Tx, error) {
	return begin(ctx, db.session.Conn(), options)
}

func begin(ctx context.Context, c *session.Conn, options *sql.TxOptions) (*Tx, error) {
	if options == nil {
		options = new(sql.TxOptions)
	}
	if level := options.Isolation; level < sql.LevelDefault || level > sql.LevelSnapshot {
		return nil, publicError(fault.New(fault.Unsupported, "transactions have snapshot isolation, and not the level %s", level), "")
	}
	if err := control(ctx, c, syntax.Control{Word: "BEGIN", ReadOnly: options.ReadOnly}); err != nil {
		return nil, err
	}
	tx := &Tx{ctx: ctx}
	tx.runner = runner{conn: c.Pin(func() error { return cmp.Or(tx.why(), sql.ErrTxDone) }), ended: tx.why}
	tx.ending.Lock()
	defer tx.ending.Unlock()
	tx.release = context.AfterFunc(ctx, func() { _ = tx.finish("ROLLBACK", ctx.Err()) }) // later calls report it
	return tx, nil
}

func control(ctx context.Context, c *session.Conn, command syntax.Control) error {
	_, err := c.Run(ctx, syntax.Statement{Command: &command, Text: command.Word}, session.Params{})
	return publicError(err, "")
}

// Commit makes the changes visible and durable, all or none. If another transaction has changed
// the same rows or claimed the same keys, it fails with [ConflictError], and the work can be done again.
func (tx *Tx) Commit() error { return tx.finish("COMMIT", sql.ErrTxDone) }

// Rollback undoes the changes. It can be deferred, as after a commit it only returns [sql.ErrTxDone].
func (tx *Tx) Rollback() error { return tx.finish("ROLLBACK", sql.ErrTxDone) }

func (tx *Tx) why() error {
	if why := tx.end.Load(); why != nil {
		return *why
	}
	return nil
}

func (tx *Tx) finish(word string, why error) error {
	tx.ending.Lock()
	defer tx.ending.Unlock()
	if !tx.end.CompareAndSwap(nil, &why) {
		return tx.why()
	}
	tx.release()
	err := control(tx.ctx, tx.conn, syntax.Control{Word: word})
	if open, _ := tx.conn.Transaction(); open {
		_ = control(tx.ctx, tx.conn, syntax.Control{Word: "ROLLBACK"}) // the first error says why
	}
	return err
}

// Stmt returns a statement that runs s, from the same database, in the transaction.
func (tx *Tx) Stmt(s *Stmt) *Stmt {
	inside := *s
	inside.runner = tx.runner
	return &inside
}
