package session

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/matview"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func (s *statement) createView(c *bind.CreateView) error {
	old, exists := s.tx.View(c.Name.Text)
	c.View.Owner = s.owner(c.View.Temp)
	switch {
	case exists && c.IfNotExists:
		return nil
	case exists && !c.Replace:
		return fault.New(fault.Name, "there is already a view named %q", old.Name)
	case exists && (c.View.Owner == nil || old.Owner != nil): // otherwise it is hidden, not replaced
		if err := s.dropStates(old); err != nil {
			return err
		}
	}
	if !c.Materialized {
		return s.tx.SetView(c.View)
	}
	d, err := s.define(c.View.SQL, time.Time{})
	if err != nil {
		return fault.Locate(err, c.Name.Offset)
	}
	// The clock is a constant to a statement, so it shows only as a difference between two.
	for _, later := range []time.Time{time.UnixMicro(1_234_567_890_123_456), time.Now()} {
		if other, err := s.define(c.View.SQL, later); err != nil || other.Signature() != d.Signature() {
			return fault.New(fault.Unsupported, "this view cannot be materialized: its groups depend on the clock").At(c.Name.Offset)
		}
	}
	if c.View.Temp && !d.Table.Temp {
		return fault.New(fault.Unsupported, "a materialized view of a stored table cannot be TEMP, since other processes change the table").At(c.Name.Offset)
	}
	if c.View.Owner != nil && d.Table.Owner == nil {
		return fault.New(fault.Unsupported, "a materialized view of a shared table cannot be TEMP, since other sessions change the table").At(c.Name.Offset)
	}
	c.View.Temp, c.View.Owner = d.Table.Temp, d.Table.Owner
	spec := d.Table.Clone()
	spec.Views = append(spec.Views, c.View.Name)
	if err := s.tx.SetView(c.View); err != nil {
		return err
	}
	if err := s.tx.Redefine(s.env, spec.Name, spec); err != nil {
		return err
	}
	return s.rebuild(d, c.View.Name, c.View.SQL, d.Table)
}

func (s *statement) dropView(name string) error {
	v, _ := s.tx.View(name)
	if err := s.dropStates(v); err != nil {
		return err
	}
	return s.tx.DropView(name)
}

// dropStates makes a view plain, if it is materialized.
func (s *statement) dropStates(view store.View) error {
	if s.tx.States(view) == nil {
		return nil
	}
	defer s.tx.As(view.Owner)()
	if t := s.tx.Viewed(view); t != nil {
		spec := t.Clone()
		spec.Views = slices.DeleteFunc(spec.Views, func(name string) bool { return strings.EqualFold(name, view.Name) })
		if err := s.tx.Redefine(s.env, spec.Name, spec); err != nil {
			return err
		}
	}
	return s.tx.Drop(store.StatesName(view.Name))
}

// tablesOnly is a scope in which a query means the same to every session and process.
type tablesOnly struct{ *statement }

var errOfView = fault.New(fault.Unsupported, "this view cannot be materialized: it reads another view, which could be replaced; name the table itself")

func (t tablesOnly) View(string) (store.View, bool) { return store.View{}, false }

func (t tablesOnly) Table(name string) (format.Source, error) {
	if table := t.Snapshot.Table(name); table != nil && table.Derived == "" {
		return table, nil
	}
	if _, ok := t.Snapshot.View(name); ok {
		return nil, errOfView
	}
	return t.statement.Table(name)
}

// define binds a view's query, whatever the session's settings.
func (s *statement) define(query string, now time.Time) (*matview.Definition, error) {
	q, err := sql.ParseQuery(query, 0)
	if err != nil {
		return nil, err
	}
	bound, err := bind.Bind(q, bind.Sealed(tablesOnly{s}, "a materialized view"), s.engine.catalog.Functions.In(function.Settings{Now: now}))
	if e, ok := errors.AsType[*fault.Error](err); ok {
		unplaced := *e // its place is in another text
		unplaced.Offset = 0
		return nil, &unplaced
	} else if err != nil {
		return nil, err
	}
	return matview.Define(bound.(*bind.Query).Plan)
}

// view returns a materialized view as the statement sees it now.
func (s *statement) view(name string) (matview.View, error) {
	v := matview.View{Name: name, States: s.Snapshot.Table(store.StatesName(name))}
	if v.States == nil {
		return v, fault.New(fault.Internal, "internal error: the materialized view %q has no states", name)
	}
	var err error
	v.Definition, err = s.define(v.States.Derived, time.Time{})
	return v, inView(err, name)
}

func inView(err error, name string) error {
	if e, ok := errors.AsType[*fault.Error](err); ok && e.File == "" {
		return fault.New(e.Kind, "in the materialized view %q: %s", name, e.Msg)
	}
	return err
}

// answerFromView is the optimiser's way to the views.
func (s *statement) answerFromView(ctx *logical.Context, a *logical.Aggregate) bool {
	return matview.Answer(ctx, a, func(t *store.Table) (views []matview.View) {
		defer s.Snapshot.As(t.Owner)()
		for _, name := range t.Views {
			if v, err := s.view(name); err == nil && v.Table == t && v.Fits(v.States) {
				views = append(views, v)
			}
		}
		return views
	})
}

// rebuildViews follows a change to a table's definition. Unless its rows are new, it only
// remakes the views that now mean something else.
func (s *statement) rebuildViews(table string, newRows bool) error {
	t := s.tx.Table(table)
	for _, name := range t.Views {
		v, err := s.view(name)
		if err == nil && (t.Temp != v.States.Temp || t.Owner != v.States.Owner) {
			err = refuseViewed(t, "replaced")
		}
		if err == nil && (newRows || !v.Fits(v.States)) {
			err = s.rebuild(v.Definition, name, v.States.Derived, t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *statement) statesOf(d *matview.Definition, rows format.Source, groups [][]vec.Value) (flow.Stream, error) {
	plan, err := d.Plan(rows, groups)
	if err != nil {
		return nil, err
	}
	return s.open(plan)
}

// rebuild makes a view's states from all the rows of its table.
func (s *statement) rebuild(d *matview.Definition, name, query string, table *store.Table) error {
	in, err := s.statesOf(d, table, nil)
	if err == nil {
		_, err = s.tx.Create(s.env, d.Spec(name, query), true, in)
	}
	return inView(err, name)
}

// mostStale is the most groups that are computed again by name. Past it, all are.
const mostStale = 512

// maintain brings the views of a table up to date with a change to its rows.
func (s *statement) maintain(_ *flow.Env, c store.Change) error {
	s.Snapshot = s.tx.Snapshot // which a commit replaces
	defer s.Snapshot.As(c.Table.Owner)()
	for _, name := range c.Table.Views {
		v, err := s.view(name)
		if err != nil {
			return err
		}
		u := &upkeep{statement: s, view: v}
		whole := !v.Fits(v.States) || c.Table.Rows() == 0
		// Rows come before they go, so that no count is ever negative.
		if !whole && c.Added != nil {
			err = u.combine(c.Added, nil, adding)
		}
		if !whole && c.Removed != nil && err == nil {
			err = u.combine(c.Removed, nil, subtracting)
		}
		switch {
		case err != nil:
		case whole || len(u.stale) > mostStale:
			if err := s.rebuild(v.Definition, name, v.States.Derived, c.Table); err != nil {
				return err
			}
		case len(u.stale) > 0:
			err = u.combine(c.Table, u.stale, replacing)
		}
		if err != nil {
			return inView(err, name)
		}
	}
	return nil
}

// combination is what the states of some rows do to those that a view holds.
type combination uint8

const (
	adding combination = iota
	subtracting
	replacing
)

// upkeep is one view's part in one change.
type upkeep struct {
	*statement
	view matview.View

	mu    sync.Mutex
	stale [][]vec.Value // the keys of groups that must be computed again; one more than mostStale at most
}

// combine aggregates some rows, finds each group in the view, and writes what becomes of it.
func (u *upkeep) combine(rows format.Source, groups [][]vec.Value, how combination) error {
	in, err := u.statesOf(u.view.Definition, rows, groups)
	if err != nil {
		return err
	}
	states, keys, bigint := u.tx.Table(u.view.States.Name), u.view.Keys(), types.Of(types.BigInt)
	edits := bind.Edits{Values: seq.Ints(keys + 1), Updated: []int{keys}, ID: keys + 1, Action: keys + 2}
	edits.Does[sql.DoUpdate], edits.Does[sql.DoInsert], edits.Does[sql.DoDelete] = true, how == adding, how == subtracting
	info, set := in.Info(), u.view.Set(u.env)
	info.Types, info.Domains = append(slices.Clip(info.Types), bigint, bigint), nil
	in, err = u.withPartners(in, info, &partners{table: states, columns: []int{keys}}, []int{0}, func(m *matcher) (stream.Step, func()) {
		c := &combiner{upkeep: u, how: how, matcher: m, set: set, sums: set.NewTable()}
		return c.step, c.sums.Free
	})
	if err != nil {
		return err
	}
	_, _, err = u.apply(states, edits, in, false)
	return err
}

// combiner is one worker of combine.
type combiner struct {
	*upkeep
	how     combination
	matcher *matcher
	set     *agg.Set
	sums    *agg.Table

	states, actions vec.Buffer
	sel             vec.Mask
	out             vec.Batch
}

var errViewDamaged = fault.New(fault.Input, "its states do not match its table; make it again with CREATE OR REPLACE MATERIALIZED VIEW")

func (c *combiner) step(b *vec.Batch) (*vec.Batch, error) {
	partners, err := c.matcher.match(b)
	if err != nil {
		return nil, err
	}
	keys := c.view.Keys()
	ids, held, delta := &partners[0], &partners[1], b.Cols[keys]
	if c.how == adding {
		if err := c.add(held, delta); err != nil {
			return nil, err
		}
	}
	states, actions := c.states.Reset(delta.Type, vec.Spans, b.Len), c.actions.Reset(ids.Type, vec.I8, b.Len)
	sel := c.sel.Fill(b.Len, true)
	for i := range b.Len {
		heap, action, left := states.Heap, sql.DoUpdate, agg.SomeRows
		switch {
		case c.how == adding:
			if heap, err = c.sums.Encode(heap, uint32(i)); ids.IsNull(i) {
				action = sql.DoInsert
			}
		case ids.IsNull(i):
			err = errViewDamaged
		case c.how == replacing:
			heap = append(heap, delta.Bytes(i)...)
		default:
			heap, left, err = c.set.Subtract(heap, held.Bytes(i), delta.Bytes(i))
		}
		if err != nil {
			return nil, err
		}
		switch left {
		case agg.NoRows:
			action = sql.DoDelete
		case agg.Stale:
			sel.Clear(i)
			c.noteStale(seq.Map(b.Cols[:keys], func(v *vec.Vector) vec.Value { return v.Value(i) }))
		}
		c.states.SetTail(i, heap)
		actions.Data[i] = byte(action)
	}
	c.out = vec.Batch{Cols: append(append(c.out.Cols[:0], b.Cols[:keys]...), states, ids, actions), Len: b.Len, Sel: sel, Pos: b.Pos}
	return &c.out, nil
}

// add leaves in sums, for each row, the states of both vectors.
func (c *combiner) add(held, delta *vec.Vector) error {
	c.sums.Reset()
	err := c.sums.Grow(delta.Len)
	for i := 0; i < delta.Len && err == nil; i++ {
		if err = c.sums.Decode(uint32(i), delta.Bytes(i), new(agg.Origin)); err == nil && !held.IsNull(i) {
			err = c.sums.Decode(uint32(i), held.Bytes(i), new(agg.Origin))
		}
	}
	if err != nil {
		return err
	}
	return c.sums.Seal()
}

func (u *upkeep) noteStale(key []vec.Value) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.stale) <= mostStale {
		u.stale = append(u.stale, key)
	}
}

// checkViews computes every materialized view afresh, and compares the bytes of its states.
func (s *statement) checkViews() error {
	if err := s.read(); err != nil {
		return err
	}
	var errs []error
	for _, table := range s.Snapshot.Names() {
		for _, name := range s.Snapshot.Table(table).Views {
			v, err := s.view(name)
			if err == nil && v.Fits(v.States) { // otherwise its states are never read
				err = inView(s.checkView(v), name)
			}
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (s *statement) checkView(v matview.View) error {
	in, err := s.statesOf(v.Definition, v.Table, nil)
	if err != nil {
		return err
	}
	var groups atomic.Int64
	in, err = s.withPartners(in, in.Info(), &partners{table: v.States, columns: []int{v.Keys()}}, []int{0}, func(m *matcher) (stream.Step, func()) {
		return func(b *vec.Batch) (*vec.Batch, error) {
			groups.Add(int64(b.Len))
			partners, err := m.match(b)
			for i := 0; i < b.Len && err == nil; i++ {
				if held := &partners[1]; held.IsNull(i) || !bytes.Equal(held.Bytes(i), b.Cols[v.Keys()].Bytes(i)) {
					err = errViewDamaged
				}
			}
			return nil, err
		}, func() {}
	})
	if err != nil {
		return err
	}
	defer in.Close()
	if err := flow.Drain(s.env, in, func(int, *vec.Batch) error { return nil }); err != nil || groups.Load() == v.States.Rows() {
		return err
	}
	return errViewDamaged
}
