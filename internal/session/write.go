package session

import (
	"slices"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/exec/spool"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/vec"
)

// openGuarded runs a plan, and acts on the first message of each of its guards.
func (s *statement) openGuarded(g bind.Guarded) (flow.Stream, error) {
	for _, notice := range g.Notices {
		s.env.Notice(notice)
	}
	in, err := s.open(g.Plan)
	if err != nil || g.Guards == nil {
		return in, err
	}
	return stream.Map(s.env, in, in.Info(), func() (stream.Step, func()) {
		return func(b *vec.Batch) (*vec.Batch, error) {
			var failure error
			end := b.Len // the earliest row is the one to report
			for _, guard := range g.Guards {
				messages, row := b.Cols[guard.Column], 0
				for row < end && (messages.IsNull(row) || !b.Sel.Has(row)) {
					row++
				}
				switch {
				case row == end:
				case guard.Notice:
					s.env.Notice(messages.Value(row).Text)
				case guard.Widen != nil:
					failure, end = guard.Widen, row
				default:
					failure, end = fault.New(fault.Constraint, "%s", messages.Value(row).Text), row
				}
			}
			if failure != nil {
				return nil, failure
			}
			return b, nil
		}, func() {}
	}), nil
}

// columnsOf returns some columns of a stream, which it takes over.
func (s *statement) columnsOf(in flow.Stream, columns []int) flow.Stream {
	if slices.Equal(columns, seq.Ints(len(in.Info().Types))) {
		return in
	}
	return stream.Columns(s.env, in, columns)
}

func (s *statement) write(w *bind.Write) (err error) {
	if w.Table == nil {
		return errNoTable(w.Name)
	}
	if w.Returning != nil && s.before == nil {
		s.before = s.tx.Fork()
	}
	if w.Keyed != nil {
		rows, err := s.openGuarded(w.Keyed.Guarded)
		if err != nil {
			return err
		}
		w.Keyed.Open = func(columns []int) (flow.Stream, error) {
			in := rows
			rows = nil
			return s.lookUp(w.Keyed, in, columns)
		}
		defer func() {
			if rows != nil {
				rows.Close()
			}
		}()
	}
	in, err := s.openGuarded(w.Guarded)
	if err != nil {
		return err
	}
	kept, count, err := s.apply(w.Table, w.Edits, in, w.Returning != nil)
	if s.affected = count; kept != nil {
		s.schema, s.rows = w.Fields, stream.OnClose(kept.Stream(w.Returning), kept.Close)
	}
	return err
}

// apply makes the changes that some rows describe, which it closes, and counts them. If
// keep is set it returns the rows too, and the caller closes them.
func (s *statement) apply(table *store.Table, e bind.Edits, in flow.Stream, keep bool) (_ *spool.Spool, count int64, err error) {
	var actions []sql.Action
	for action, does := range e.Does {
		if does {
			actions = append(actions, sql.Action(action))
		}
	}
	if len(actions) == 1 && !keep {
		count, err = s.act(table, e, actions[0], in)
		return nil, count, err
	}
	rows, err := spool.Collect(s.env, in, spool.Spec{})
	if err != nil {
		return nil, 0, err
	}
	// Rows go first and come last, so that a key can pass from one to another.
	for i := 0; i < len(actions) && err == nil && rows.Info().Rows > 0; i++ {
		some := rows.Stream(seq.Ints(len(rows.Info().Types)))
		if len(actions) > 1 {
			if some, err = s.rowsFor(rows, some, e.Action, actions[i]); some == nil {
				continue
			}
		}
		var n int64
		n, err = s.act(table, e, actions[i], some)
		count += n
	}
	if keep && err == nil {
		return rows, count, nil
	}
	rows.Close()
	return nil, count, err
}

// rowsFor returns those of the rows that have an action, or nil if plainly none has. It takes over in.
func (s *statement) rowsFor(rows *spool.Spool, in flow.Stream, column int, action sql.Action) (flow.Stream, error) {
	if !rows.Spilled() && rows.Info().Rows == 1 {
		if rows.Vectors()[column].Int64(0) == int64(action) {
			return in, nil
		}
		in.Close()
		return nil, nil
	}
	cond, err := expr.Call("=", 0, expr.Col(column, in.Info().Types[column]), logical.Integer(int(action)))
	if err != nil {
		in.Close()
		return nil, err
	}
	some, err := stream.Filter(s.env, in, cond)
	if err != nil {
		in.Close()
	}
	return some, err
}

func (s *statement) act(table *store.Table, e bind.Edits, action sql.Action, in flow.Stream) (int64, error) {
	switch action {
	case sql.DoDelete:
		return s.tx.DeleteRows(s.env, table, s.columnsOf(in, []int{e.ID}))
	case sql.DoUpdate:
		return s.tx.Update(s.env, table, e.Updated, s.columnsOf(in, append(seq.Pick(e.Values, e.Updated), e.ID)), e.Repeated)
	}
	return s.tx.Insert(s.env, table.Name, s.columnsOf(in, e.Values))
}
