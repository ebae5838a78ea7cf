package session

import (
	"errors"
	"sync"
	"time"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/catalog"
	"github.com/sumac/sumac/internal/exec"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/output"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A statement is one command on its way from syntax tree to result.
type statement struct {
	*catalog.Scope
	engine  *Engine
	session *Session
	env     *flow.Env
	params  Params
	onePass bool // some source cannot be read again
	// unsorted says that a plan lets groups come in any order, and keyOrder that none may.
	unsorted, keyOrder bool
	failed             map[int]error   // the subqueries that failed in earlier attempts
	within             *transaction    // nil unless it is in one from BEGIN
	numbers            sequences       // outside one
	planned            mem.Scratch     // the charge for its plans
	operators          []exec.Operator // of the plans that have ended, if the session profiles

	// Of the current attempt:
	tx       *store.Tx       // owns the scope's snapshot; nil unless the command changes tables
	private  bool            // it changes only what is the session's own, so tx is optimistic
	before   *store.Snapshot // the tables as tx had them at first, if they may be needed again
	draft    *output.Draft   // the file that COPY is writing
	queries  []*query
	schema   []types.Field
	rows     flow.Stream
	affected int64
}

func newStatement(session *Session, env *flow.Env) *statement {
	if notice := session.limits.Notice; notice != nil {
		var given sync.Map // an attempt may repeat the notices of the one before
		env.Notice = func(message string) {
			if _, repeated := given.LoadOrStore(message, true); !repeated {
				session.callback.Lock()
				defer session.callback.Unlock()
				notice(message)
			}
		}
	}
	return &statement{Scope: session.names.Scope(env), engine: session.engine, session: session, env: env, failed: map[int]error{}}
}

func (s *statement) run(command sql.Command) error {
	command, err := s.recall(command)
	if command == nil {
		return err
	}
	return s.retry(func(now time.Time) error { return s.attempt(command, now) })
}

// retry repeats an attempt until the types that it was planned for have held,
// and commits it. Each repeat follows a settled type, so only files that keep
// changing can use up the attempts.
func (s *statement) retry(attempt func(now time.Time) error) error {
	now := time.Now()
	for n := 0; n < 8+2*s.Inputs()+len(s.failed); n++ {
		err := pool.Guard(func() error { return attempt(now) })
		if s.env.Ctx.Err() != nil {
			return s.env.Ctx.Err()
		}
		changed, unsettled := s.Settle(dependsOnTypes(err))
		if unsettled != nil && dependsOnTypes(err) {
			return unsettled
		}
		// Once types are settled, a type error can say what made a column text.
		explains := n == 0 && s.Inputs() > 0 && fault.Is(err, fault.Type)
		if !changed && !explains && !errors.Is(err, format.ErrRetype) && !errors.Is(err, errSubquery) && !s.widenProducts(err) && !s.sortGroups(err) {
			if err != nil {
				return err
			}
			return s.commit()
		}
		s.abandon()
		s.operators = nil
		if s.ForgetUses(); changed || !errors.Is(err, errSubquery) {
			clear(s.failed)
		}
	}
	return fault.New(fault.Input, "the types of the input keep changing; is a file being written?")
}

// widenProducts reports whether err is a product that could not be rounded, and
// can be tried again with more bits.
func (s *statement) widenProducts(err error) bool {
	const factor, mostWords = 8, 1 << 14
	words := &s.env.Tuning.ProductWords
	if !errors.Is(err, agg.ErrUndecided) || s.onePass || *words >= mostWords {
		return false
	}
	*words = factor * max(*words, agg.ProductWords)
	return true
}

// sortGroups reports whether err may be only the first of several among groups that came
// in no order. The next attempt has them in order, and so always meets the same one.
func (s *statement) sortGroups(err error) bool {
	again := s.unsorted && !s.onePass && fault.Is(err, fault.Value)
	s.keyOrder, s.unsorted = s.keyOrder || again, false
	return again
}

// dependsOnTypes reports whether other column types could change an outcome.
func dependsOnTypes(err error) bool {
	for _, kind := range []fault.Kind{fault.Syntax, fault.Name, fault.IO, fault.Memory, fault.Denied} {
		if fault.Is(err, kind) {
			return false
		}
	}
	return true
}

// settleNow settles types in the middle of an attempt, and ends it if one changed.
func (s *statement) settleNow() error {
	changed, err := s.Settle(true)
	if changed {
		return format.ErrRetype
	}
	return err
}

func (s *statement) attempt(command sql.Command, now time.Time) (err error) {
	if err := s.start(command); err != nil {
		return err
	}
	if s.tx != nil {
		return s.changeWithIdentities(command, now)
	}
	bound, err := s.bind(command, now)
	if err != nil {
		return err
	}
	switch b := bound.(type) {
	case *bind.Query:
		s.schema = b.Fields()
		s.rows, err = s.open(b.Plan)
		return err
	case *bind.Explain:
		if s.session.limits.Tables != nil {
			return fault.New(fault.Denied, "EXPLAIN is not open to a session that is limited to some tables, as it tells of rows that views hide")
		}
		lines, err := s.explain(b)
		s.schema = planColumns
		s.rows = textRows(s.env, lines)
		return err
	case *bind.Setting:
		return s.set(b)
	case *bind.Copy:
		return s.copyTo(b)
	}
	return fault.New(fault.Internal, "internal error: cannot run a %T", bound)
}

func (s *statement) bind(command sql.Command, now time.Time) (bind.Statement, error) {
	return bind.Bind(command, s, s.functionsAt(now))
}

var planColumns = []types.Field{{Name: "plan", Type: types.Of(types.Varchar)}}

func textRows(env *flow.Env, lines []string) flow.Stream {
	rows := make([][]vec.Value, len(lines))
	for i, line := range lines {
		rows[i] = []vec.Value{vec.TextOf(line)}
	}
	return stream.Constants(env, []types.Type{types.Of(types.Varchar)}, rows)
}

// verify returns err, or what better explains it, or says that a table's file
// was cut short while it was read.
func (s *statement) verify(err error) error {
	if s.Snapshot == nil {
		return err
	}
	return s.Snapshot.Verify(err)
}

// commit makes the attempt's effects visible.
func (s *statement) commit() error {
	switch err := s.verify(s.env.Ctx.Err()); {
	case err != nil:
		return err
	case s.tx != nil:
		return s.finish()
	case s.draft != nil:
		return s.draft.Publish()
	}
	return nil
}

// abandon releases what an attempt holds, and undoes what it did not commit.
func (s *statement) abandon() {
	if s.rows != nil {
		s.rows.Close()
	}
	if s.closeRunners(); s.draft != nil {
		s.draft.Discard()
	}
	if s.tx != nil {
		s.leave()
	}
	if s.Snapshot != nil {
		s.Snapshot.Close()
	}
	s.rows, s.draft, s.Snapshot = nil, nil, nil
}

func (s *statement) closeRunners() {
	for _, q := range s.queries {
		if q.root != nil && s.session.limits.Profile {
			s.operators = append(s.operators, q.runner.Operators(q.root, q.inits)...)
		}
		q.runner.Close()
	}
	s.queries = nil
}

func (s *statement) release() {
	s.abandon()
	s.Close()
	s.env.Mem.Close()
}
