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
	session *Session
	running sync.Mutex // held while a statement runs up to its first row

	mu     sync.Mutex
	open   *transaction
	closed bool
}

// transaction is what BEGIN starts.
type transaction struct {
	tx       *store.Tx
	readOnly bool
	failed   atomic.Bool
	numbers  sequences
}

// Conn returns a connection with no transaction. The caller closes it.
func (s *Session) Conn() *Conn { return &Conn{session: s} }

// InTransaction reports whether a transaction is open.
func (c *Conn) InTransaction() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.open != nil
}

// Fail leaves the open transaction, if there is one, fit only to be rolled back.
func (c *Conn) Fail() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open != nil {
		c.open.failed.Store(true)
	}
}

// Close rolls back the open transaction, if there is one, once no statement is starting.
func (c *Conn) Close() {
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
func (c *Conn) end() *transaction {
	c.mu.Lock()
	t := c.open
	c.open = nil
	c.mu.Unlock()
	if t != nil {
		c.session.engine.transactions.Delete(c)
	}
	return t
}

var errFailed = fault.New(fault.Transaction, "the transaction has failed, and only ROLLBACK can follow")

// Run runs a statement up to its first row, or to its end if it has no rows.
func (c *Conn) Run(ctx context.Context, command sql.Command, params Params) (*Result, error) {
	c.running.Lock()
	defer c.running.Unlock()
	c.mu.Lock()
	t, closed := c.open, c.closed
	failed := t != nil && t.failed.Load()
	c.mu.Unlock()
	if closed {
		return nil, ErrClosed
	}
	control, controls := command.(*sql.Control)
	if controls && control.Word == "ROLLBACK" {
		ctx = context.WithoutCancel(ctx)
	}
	r, err := c.session.begin(ctx)
	if err != nil {
		return nil, err
	}
	r.params, r.within = params, t
	run := func() error { return r.run(command) }
	switch {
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
		s.engine.transactions.Store(c, nil)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.open = &transaction{tx: tx, readOnly: control.ReadOnly}
		return nil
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

// enter makes a transaction that of the attempt.
func (s *statement) enter(tx *store.Tx) {
	s.tx, s.Snapshot, tx.Observe = tx, tx.Snapshot, s.maintain
}

// start gives an attempt at a command its snapshot and, if it changes anything, its transaction.
func (s *statement) start(command sql.Command) error {
	switch command.(type) {
	case *sql.Query, *sql.Explain, *sql.Copy, *sql.Setting:
		return s.read()
	case *sql.Vacuum:
		if s.within != nil {
			return fault.New(fault.Transaction, "VACUUM cannot run inside a transaction")
		}
	}
	if s.within == nil {
		tx, err := s.begin(command)
		if err == nil {
			s.enter(tx)
		}
		return err
	}
	if s.within.readOnly {
		return fault.New(fault.Transaction, "the transaction is READ ONLY")
	}
	s.enter(s.within.tx)
	s.before = s.tx.Fork()
	return nil
}

// read takes a snapshot of the tables, for an attempt that changes none.
func (s *statement) read() (err error) {
	if s.within != nil {
		s.Snapshot = s.within.tx.Fork()
		return nil
	}
	s.Snapshot, err = s.engine.catalog.Store.Snapshot()
	return err
}

// begin starts the transaction of a command that is one by itself. It takes the
// folder's lock only if it has to: a process that works on TEMP tables may be
// feeding a pipe to the one that holds it.
func (s *statement) begin(command sql.Command) (*store.Tx, error) {
	tx, err := s.engine.catalog.Store.BeginTemp(s.env.Ctx)
	if err != nil || changesTemp(command, tx.Snapshot) {
		return tx, err
	}
	if err := tx.LockFolder(s.env.Ctx); err != nil {
		tx.Close()
		return nil, err
	}
	return tx, nil
}

func changesTemp(command sql.Command, tables *store.Snapshot) bool {
	var target *store.Table
	switch c := command.(type) {
	case *sql.CreateTable:
		return c.Temp
	case *sql.CreateView:
		return c.Temp
	case *sql.CreateType:
		return c.Temp
	case *sql.CreateMacro:
		return c.Temp
	case *sql.CreateSequence:
		return c.Temp
	case interface{ Changed() sql.Ident }:
		target = tables.Table(c.Changed().Text)
	case *sql.Drop:
		if kind, ok := objectKinds[c.What]; ok {
			o, _ := tables.Object(kind, c.Name.Text)
			return o.Temp
		}
		if target = tables.Table(c.Name.Text); c.What == "INDEX" {
			target = tables.Indexed(c.Name.Text)
		}
	}
	return target != nil && target.Temp
}

// finish ends the attempt's part in its transaction, and keeps its changes. The rows
// of a RETURNING may still be read from the tables as they were before it.
func (s *statement) finish() error {
	tx := s.tx
	if s.within == nil {
		if err := tx.Commit(); err != nil {
			return err
		}
	}
	if s.rows == nil {
		s.closeRunners()
	}
	if s.within != nil {
		tx.EndStatement()
	}
	s.tx, s.Snapshot, s.before = nil, s.before, nil
	return nil
}

// leave ends the attempt's part in its transaction, and undoes its changes.
func (s *statement) leave() {
	if s.within == nil {
		s.tx.Close()
	} else {
		s.tx.Restore(s.before)
		s.tx.EndStatement()
	}
	s.tx, s.Snapshot, s.before = nil, s.before, nil
}
