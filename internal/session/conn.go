package session

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
)

// Conn is a run of statements in a session, among which a transaction can stay open. Its
// statements start one at a time.
type Conn struct {
	*link
	// These are set by Pin.
	only  *transaction
	ended func() error
}

// link is what a Conn shares with those pinned from it.
type link struct {
	session *Session
	running sync.Mutex // held while a statement runs up to its first row

	mu     sync.Mutex
	open   *transaction
	closed bool
}

// transaction is what BEGIN starts.
type transaction struct {
	tx       *store.Tx
	readOnly bool // guarded by the Conn's running
	asked    bool // for that, so it cannot be undone
	failed   atomic.Bool
	numbers  sequences

	savepoints []savepoint // oldest first; guarded by the Conn's running
}

// Conn returns a connection with no transaction. The caller closes it.
func (s *Session) Conn() *Conn { return &Conn{link: &link{session: s}} }

// Pin returns the connection for its open transaction alone. Once that has ended, however it
// did, statements fail with the error of ended, rather than run outside it.
func (c *Conn) Pin(ended func() error) *Conn {
	t, _ := c.current()
	return &Conn{c.link, t, ended}
}

// Transaction reports whether one is open, and whether it has failed.
func (c *Conn) Transaction() (open, failed bool) {
	t, _ := c.current()
	return t != nil, t != nil && t.failed.Load()
}

func (c *Conn) current() (*transaction, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, ErrClosed
	}
	if c.ended != nil && (c.open == nil || c.open != c.only) {
		return nil, c.ended()
	}
	return c.open, nil
}

// Refuse counts a text that cannot be run as a failed statement, of which the open
// transaction would otherwise lack a part.
func (c *Conn) Refuse(ctx context.Context, text string, err error) {
	if c.Fail(); c.session.engine.config.Hook == nil {
		return
	}
	if r, closed := c.session.begin(ctx, text); closed == nil {
		_ = r.do(func() error { return err }) // the caller has it
		r.Close()
	}
}

// Fail leaves the open transaction, if there is one, fit only to be rolled back.
func (c *Conn) Fail() {
	if t, _ := c.current(); t != nil {
		t.failed.Store(true)
	}
}

// Close rolls back the open transaction, if there is one, once no statement is starting.
func (c *link) Close() {
	c.running.Lock()
	defer c.running.Unlock()
	if t := c.end(); t != nil {
		t.tx.Close()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
}

// end takes the open transaction, or nil, from the connection.
func (c *link) end() *transaction {
	c.mu.Lock()
	t := c.open
	c.open = nil
	c.mu.Unlock()
	if t != nil {
		t.release(0)
		c.session.engine.transactions.Delete(c)
	}
	return t
}

var (
	errFailed   = fault.New(fault.Transaction, "the transaction has failed, and only ROLLBACK can follow")
	errReadOnly = fault.New(fault.Transaction, "the transaction is READ ONLY")
)

func errNoTransaction(control *sql.Control) error {
	return fault.New(fault.Transaction, "there is no transaction for %s; write BEGIN first", control.Word)
}

// Run runs a statement up to its first row, or to its end if it has no rows.
func (c *Conn) Run(ctx context.Context, statement sql.Statement, params Params) (*Result, error) {
	c.running.Lock()
	defer c.running.Unlock()
	t, err := c.current()
	if err != nil {
		return nil, err
	}
	command, failed := statement.Command, t != nil && t.failed.Load()
	control, controls := command.(*sql.Control)
	if controls && control.Word == "ROLLBACK" {
		ctx = context.WithoutCancel(ctx)
	}
	r, err := c.session.begin(ctx, statement.Text)
	if err != nil {
		return nil, err
	}
	r.params, r.within = params, t
	run := func() error { return r.run(command) }
	switch {
	case controls && control.Savepoint != "":
		run = func() error { return fault.Locate(t.savepoint(control), control.Offset) }
	case controls && control.Word == "SET TRANSACTION":
		run = func() error { return fault.Locate(t.setModes(control), control.Offset) }
	case controls && (control.Word != "BEGIN" || t == nil):
		run = func() error { return fault.Locate(c.control(r.statement, control), control.Offset) }
	case failed:
		run = func() error { return errFailed }
	case controls:
		run = func() error { return fault.New(fault.Transaction, "a transaction is open already").At(control.Offset) }
	}
	if err := r.do(run); err != nil {
		c.Fail()
		r.Close()
		return nil, err
	}
	if len(r.schema) == 0 {
		r.Close()
	}
	return r, nil
}

func (c *Conn) control(s *statement, control *sql.Control) error {
	if control.Word == "BEGIN" {
		tx, err := s.engine.catalog.Store.BeginOptimistic()
		if err != nil {
			return err
		}
		tx.As(s.session.names.User)
		s.engine.transactions.Store(c.link, nil)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.open = &transaction{tx: tx, readOnly: s.readOnly()}
		return c.open.setModes(control)
	}
	t := c.end()
	if t == nil {
		return fault.New(fault.Transaction, "there is no transaction to %s", control.Word)
	}
	defer t.tx.Close()
	switch {
	case control.Word == "ROLLBACK":
		return nil
	case t.failed.Load():
		return fault.New(fault.Transaction, "the transaction had failed, so it was rolled back")
	}
	// Bringing views up to date again takes a statement.
	s.within = nil
	s.enter(t.tx)
	defer s.abandon()
	if err := t.tx.Verify(t.tx.Prepare(s.env)); err != nil {
		return err
	}
	return t.tx.Commit()
}

func (t *transaction) setModes(control *sql.Control) error {
	switch {
	case t == nil:
		return errNoTransaction(control)
	case t.failed.Load():
		return errFailed
	case control.ReadOnly:
		t.readOnly, t.asked = true, true
	case control.ReadWrite && t.asked:
		return errReadOnly
	case control.ReadWrite:
		t.readOnly = false
	}
	return nil
}
