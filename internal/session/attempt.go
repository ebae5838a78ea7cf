package session

import (
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
)

// readOnly is of the statement's transaction, which may be the statement alone.
func (s *statement) readOnly() bool {
	if s.within != nil {
		return s.within.readOnly
	}
	return s.session.settings.Load().readOnly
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
	if s.readOnly() {
		return errReadOnly
	}
	if s.within == nil {
		tx, err := s.begin(command)
		if err == nil {
			s.enter(tx)
		}
		return err
	}
	x := s.session.subjectOf(command, s.within.tx.Snapshot)
	if err := s.session.allow(x); err != nil {
		return err
	}
	s.enter(s.within.tx)
	s.private, s.before = x.own && s.session.names.User != nil, s.tx.Fork()
	return nil
}

// read takes a snapshot of the tables, for an attempt that changes none.
func (s *statement) read() (err error) {
	if s.within != nil {
		s.Snapshot = s.within.tx.Fork()
		return nil
	}
	if s.Snapshot, err = s.engine.catalog.Store.Snapshot(); err == nil {
		s.Snapshot.As(s.session.names.User)
	}
	return err
}

// begin starts the transaction of a command that is one by itself. It takes the
// folder's lock only if it has to: a process that works on TEMP tables may be
// feeding a pipe to the one that holds it.
func (s *statement) begin(command sql.Command) (*store.Tx, error) {
	tables, user, limits := s.engine.catalog.Store, s.session.names.User, &s.session.limits
	// Work on what is private holds up no one, and meets no other writer. Nor does a refusal wait for one.
	if user != nil && (s.session.owns.Load() || makesTemp(command)) || limits.ReadOnly || limits.Tables != nil {
		tx, err := tables.BeginOptimistic()
		if err != nil {
			return nil, err
		}
		tx.As(user)
		x := s.session.subjectOf(command, tx.Snapshot)
		if s.private = x.own && user != nil; s.private {
			return tx, nil
		}
		if tx.Close(); s.session.allow(x) != nil {
			return nil, s.session.allow(x)
		}
	}
	tx, err := tables.BeginTemp(s.env.Ctx)
	if err != nil {
		return nil, err
	}
	tx.As(user)
	x := s.session.subjectOf(command, tx.Snapshot)
	if err = s.session.allow(x); err == nil && !x.temp {
		err = tx.LockFolder(s.env.Ctx)
	}
	if err == nil && !x.temp { // the tables may have changed during the wait
		err = s.session.allow(s.session.subjectOf(command, tx.Snapshot))
	}
	if err != nil {
		tx.Close()
		return nil, err
	}
	return tx, nil
}

// finish ends the attempt's part in its transaction, and keeps its changes. The rows
// of a RETURNING may still be read from the tables as they were before it.
func (s *statement) finish() error {
	tx := s.tx
	if s.private && tx.ChangesShared(s.before) {
		return fault.New(fault.Internal, "internal error: a change to what is the session's own has reached what is shared")
	}
	if s.within == nil {
		if s.private {
			if err := tx.Prepare(s.env); err != nil {
				return err
			}
		}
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
