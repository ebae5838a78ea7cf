package exec

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/output"
	"github.com/sumac/sumac/internal/plan"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A statement is one command on its way from syntax tree to result.
type statement struct {
	engine     *Engine
	env        *flow.Env
	params     Params
	registered map[string]registration
	inputs     []*input
	onePass    bool // some source cannot be read again

	// Of the current attempt:
	snapshot *store.Snapshot
	tx       *store.Tx     // owns snapshot; nil unless the command changes tables
	draft    *output.Draft // the file that COPY is writing
	schema   []types.Field
	rows     flow.Stream
	affected int64
}

// newStatement is called with the engine's lock held.
func newStatement(e *Engine, env *flow.Env) *statement {
	if e.config.Notice != nil {
		var given sync.Map // an attempt may repeat the notices of the one before
		env.Notice = func(message string) {
			if _, repeated := given.LoadOrStore(message, true); !repeated {
				e.callback.Lock()
				defer e.callback.Unlock()
				e.config.Notice(message)
			}
		}
	}
	return &statement{engine: e, env: env, registered: maps.Clone(e.registered)}
}

func (s *statement) run(command sql.Command) error {
	return s.retry(func(now time.Time) error { return s.attempt(command, now) })
}

// retry repeats an attempt until the types that it was planned for have held,
// and commits it. Each repeat follows a settled type, so only files that keep
// changing can use up the attempts.
func (s *statement) retry(attempt func(now time.Time) error) error {
	now := time.Now()
	for n := 0; n < 8+2*len(s.inputs); n++ {
		err := pool.Guard(func() error { return attempt(now) })
		if s.env.Ctx.Err() != nil {
			return s.env.Ctx.Err()
		}
		changed, unsettled := s.settle(dependsOnTypes(err))
		if unsettled != nil && dependsOnTypes(err) {
			return unsettled
		}
		// Once types are settled, a type error can say what made a column text.
		explains := n == 0 && len(s.inputs) > 0 && fault.Is(err, fault.Type)
		if !changed && !explains && !errors.Is(err, format.ErrRetype) && !s.widenProducts(err) {
			if err != nil {
				return err
			}
			return s.commit()
		}
		s.abandon()
		for _, in := range s.inputs {
			clear(in.columns) // their numbers may have changed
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

// dependsOnTypes reports whether other column types could change an outcome.
func dependsOnTypes(err error) bool {
	for _, kind := range []fault.Kind{fault.Syntax, fault.Name, fault.IO, fault.Memory, fault.Denied} {
		if fault.Is(err, kind) {
			return false
		}
	}
	return true
}

// settle makes final the columns of every input and, if asked, the types of
// those used.
func (s *statement) settle(typs bool) (changed bool, err error) {
	for _, in := range s.inputs {
		var columns []int
		if typs {
			columns = slices.Sorted(maps.Keys(in.columns))
		}
		c, err := in.source.Settle(s.env, columns)
		if err != nil {
			return false, err
		}
		changed = changed || c
	}
	return changed, nil
}

// settleNow settles types in the middle of an attempt, and ends it if one changed.
func (s *statement) settleNow() error {
	changed, err := s.settle(true)
	if changed {
		return format.ErrRetype
	}
	return err
}

func (s *statement) attempt(command sql.Command, now time.Time) (err error) {
	switch command.(type) {
	case *sql.Query, *sql.Explain, *sql.Copy:
		s.snapshot, err = s.engine.store.Snapshot()
	default:
		if s.tx, err = s.begin(command); err == nil {
			s.snapshot = s.tx.Snapshot
		}
	}
	if err != nil {
		return err
	}
	bound, err := plan.Bind(command, s, now)
	if err != nil {
		return err
	}
	switch b := bound.(type) {
	case *plan.Query:
		s.schema = fields(b)
		s.rows, err = s.open(b.Root)
		return err
	case *plan.Explain:
		lines, err := s.explain(b)
		s.schema = []types.Field{{Name: "plan", Type: types.Of(types.Varchar)}}
		s.rows = textRows(s.env, lines)
		return err
	case *plan.Copy:
		return s.copyTo(b)
	}
	return s.change(bound)
}

func fields(q *plan.Query) []types.Field {
	schema := make([]types.Field, len(q.Names))
	for i, t := range q.Root.Types() {
		schema[i] = types.Field{Name: q.Names[i], Type: t}
	}
	return schema
}

func textRows(env *flow.Env, lines []string) flow.Stream {
	rows := make([][]vec.Value, len(lines))
	for i, line := range lines {
		rows[i] = []vec.Value{vec.TextOf(line)}
	}
	return constants(env, []types.Type{types.Of(types.Varchar)}, rows)
}

func (s *statement) open(root plan.Node) (flow.Stream, error) {
	return s.openWith(newOpener(s.env), root)
}

// openWith opens a plan. If there can be no second attempt at one of its
// sources, types are settled first.
func (s *statement) openWith(o *opener, root plan.Node) (flow.Stream, error) {
	if s.noteScans(root) {
		s.onePass = true
		if err := s.settleNow(); err != nil {
			return nil, err
		}
	}
	return o.open(root)
}

// noteScans records the columns that a plan reads, and reports whether any of
// its sources is one-pass.
func (s *statement) noteScans(node plan.Node) (onePass bool) {
	if n, ok := node.(*plan.Scan); ok {
		for _, column := range n.Columns {
			s.Use(n.Source, column)
		}
		_, onePass = n.Source.(OnePass)
	}
	for _, in := range node.Inputs() {
		onePass = s.noteScans(in) || onePass
	}
	return onePass
}

// verify returns err, or what better explains it, or says that a table's file
// was cut short while it was read.
func (s *statement) verify(err error) error {
	if s.snapshot == nil {
		return err
	}
	return s.snapshot.Verify(err)
}

// commit makes the attempt's effects visible.
func (s *statement) commit() error {
	switch err := s.verify(s.env.Ctx.Err()); {
	case err != nil:
		return err
	case s.tx != nil:
		return s.tx.Commit()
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
	if s.draft != nil {
		s.draft.Discard()
	}
	if s.tx != nil {
		s.tx.Close()
	} else if s.snapshot != nil {
		s.snapshot.Close()
	}
	s.rows, s.draft, s.tx, s.snapshot = nil, nil, nil, nil
}

func (s *statement) release() {
	s.abandon()
	for _, in := range s.inputs {
		in.source.Close()
	}
	s.inputs = nil
	s.env.Mem.Close()
}
