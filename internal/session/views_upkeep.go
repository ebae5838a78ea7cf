package session

import (
	"slices"
	"sync"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/matview"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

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
