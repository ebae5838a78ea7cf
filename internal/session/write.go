package session

import (
	"slices"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/exec/spool"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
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

// A matcher finds the rows of a table that have the keys of a batch. It belongs to one worker.
type matcher struct {
	table   *store.Table
	env     *flow.Env
	indexes []int
	keys    int64 // about how many will be looked for
	columns []int // to fetch

	finders []*store.Finder
	reader  format.RowReader
	ids     []int64
	other   []int64
	found   vec.Mask
	out     []vec.Vector
}

// match takes a batch without a selection, whose first columns are the table's. It returns
// the id of each row's partner and then that row's columns, all NULL where there is none.
func (m *matcher) match(b *vec.Batch, nullsMatch bool) ([]vec.Vector, error) {
	m.ids, m.other, m.out = vec.Resize(m.ids, b.Len), vec.Resize(m.other, b.Len), m.out[:0]
	found, some := m.found.Fill(b.Len, false), int64(store.Absent)
	for i, index := range m.indexes {
		if i == len(m.finders) {
			finder, err := m.table.Finder(index, m.keys, nullsMatch)
			if err != nil {
				return nil, err
			}
			m.finders = append(m.finders, finder)
		}
		if err := m.finders[i].Find(seq.Pick(b.Cols, m.table.Indexes[index].Columns), m.other); err != nil {
			return nil, err
		}
		for row, id := range m.other {
			if id != store.Absent && !found.Has(row) {
				m.ids[row], some = id, id
				found.Set(row)
			}
		}
	}
	for row := range m.ids {
		if !found.Has(row) {
			m.ids[row] = max(0, some)
		}
	}
	ids := vec.Flat(types.Of(types.BigInt), vec.I64, m.ids)
	ids.Valid = found
	if m.out = append(m.out, ids); some == store.Absent || len(m.columns) == 0 {
		for _, column := range m.columns {
			m.out = append(m.out, *vec.Constant(vec.NullOf(m.table.Fields[column].Type), b.Len))
		}
		return m.out, nil
	}
	var err error
	if m.reader == nil {
		if m.reader, _, err = m.table.FetchFew(m.env, m.columns); err != nil {
			return nil, err
		}
	}
	cols, err := m.reader.Read(m.ids)
	for _, v := range cols {
		partner := *v
		partner.Valid = new(vec.Mask).And(v.Valid, found, b.Len)
		m.out = append(m.out, partner)
	}
	return m.out, err
}

func (m *matcher) close() {
	if m.reader != nil {
		m.reader.Close()
	}
}

// lookUp gives some columns of a bind.Keyed, from its rows.
func (s *statement) lookUp(k *bind.Keyed, in flow.Stream, columns []int) (flow.Stream, error) {
	if in == nil {
		return nil, fault.New(fault.Internal, "internal error: the rows of an upsert are read twice")
	}
	n, info := len(k.Table.Fields), in.Info()
	info.Types = seq.Map(seq.Pick(k.Schema(), columns), func(f types.Field) types.Type { return f.Type })
	info.Domains = nil
	fetched := seq.Map(seq.Keep(columns, func(column int) bool { return column > n }), func(column int) int { return column - n - 1 })
	return stream.Map(s.env, in, info, func() (stream.Step, func()) {
		m := &matcher{table: k.Table, env: s.env, indexes: k.Indexes, keys: info.Rows, columns: fetched}
		var compactor vec.Compactor
		var out vec.Batch
		return func(b *vec.Batch) (*vec.Batch, error) {
			if b = compactor.Compact(b); b.Len == 0 {
				return nil, nil
			}
			partners, err := m.match(b, false)
			if err != nil {
				return nil, err
			}
			out = vec.Batch{Cols: out.Cols[:0], Len: b.Len, Pos: b.Pos}
			for next, i := 1, 0; i < len(columns); i++ {
				switch column := columns[i]; {
				case column < n:
					out.Cols = append(out.Cols, b.Cols[column])
				case column == n:
					out.Cols = append(out.Cols, &partners[0])
				default:
					out.Cols, next = append(out.Cols, &partners[next]), next+1
				}
			}
			return &out, nil
		}, m.close
	}), nil
}
