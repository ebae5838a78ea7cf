package session

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/matview"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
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

func (tablesOnly) SettingNames() []string { return nil }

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
