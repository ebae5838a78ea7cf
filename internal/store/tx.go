package store

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Tx is the database's one writer. Its Snapshot starts as the latest tables and
// shows its own changes, which no one else sees before Commit. After an error
// it can only be closed.
type Tx struct {
	*Snapshot
	lock    *flock.Flock
	lockErr error // why stored tables cannot be changed, as in a read-only folder
	stored  bool  // whether one has been

	// What was replaced or newly made stays until Close: a statement may still read it.
	retired []*Table
	made    []*segment
	closed  bool
}

// Begin waits for the other writers, in any process, or until ctx ends.
func (db *DB) Begin(ctx context.Context) (*Tx, error) { return db.begin(ctx, db.folder != nil) }

// BeginTemp is Begin for a change to tables in memory alone. It neither waits
// for other processes nor holds them up.
func (db *DB) BeginTemp(ctx context.Context) (*Tx, error) { return db.begin(ctx, false) }

var errNotLocked = fault.New(fault.Internal, "internal error: a stored table is changed without the folder's lock")

func (db *DB) begin(ctx context.Context, lock bool) (*Tx, error) {
	select {
	case db.writer <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	tx := &Tx{Snapshot: &Snapshot{db: db}, lockErr: errNotLocked}
	if lock {
		tx.lock, tx.lockErr = db.folder.lock(ctx)
	}
	snapshot, err := db.Snapshot()
	if err == nil {
		tx.Snapshot, err = snapshot, ctx.Err()
	}
	if err != nil {
		tx.Close()
		return nil, err
	}
	return tx, nil
}

// Close ends the transaction, and discards it unless it was committed.
func (tx *Tx) Close() {
	if tx.closed {
		return
	}
	db := tx.db
	tx.closed = true
	tx.Snapshot.Close()
	db.mu.Lock()
	releaseAll(tx.retired)
	for _, s := range tx.made {
		s.release()
	}
	db.mu.Unlock()
	if tx.lock != nil {
		db.folder.sweep()
		_ = tx.lock.Close() // closing drops the lock whatever it returns
	}
	<-db.writer
}

// Commit makes the changes visible and durable, and closes the transaction. If
// it fails they did not happen, unless the error says otherwise.
func (tx *Tx) Commit() error {
	defer tx.Close()
	if err := tx.Verify(nil); err != nil {
		return err
	}
	db := tx.db
	var manifest []byte
	if tx.stored {
		manifest = encodeManifest(tx.tables, tx.objects)
		if err := db.folder.replaceManifest(manifest); err != nil {
			return err
		}
	}
	db.mu.Lock()
	if !db.closed {
		db.manifest = manifest // if nil, the next snapshot reads it again
		if slices.ContainsFunc(tx.tables, (*Table).unopened) {
			db.manifest = nil
		}
		db.install(retainAll(slices.Clone(tx.tables)))
		db.objects = tx.objects
	}
	db.mu.Unlock()
	if tx.stored {
		if err := db.folder.sync(); err != nil {
			return fault.New(fault.IO, "the change is made, but a power failure could undo it: %w", err)
		}
	}
	return nil
}

// touch must precede any change to a table.
func (tx *Tx) touch(spec *Spec) error {
	if spec.Temp || tx.stored {
		return nil
	}
	if tx.lockErr != nil {
		return tx.lockErr
	}
	tx.stored = true
	return tx.db.folder.ensureManifest()
}

// change returns the named table, ready to be replaced.
func (tx *Tx) change(name string) (*Table, error) {
	t := tx.Table(name)
	if t == nil {
		return nil, fault.New(fault.Name, "there is no table %q", name)
	}
	return t, tx.touch(&t.Spec)
}

// draft returns a version that lives until Close.
func (tx *Tx) draft(spec Spec, indexes []indexSpec, parts []part) *Table {
	tx.db.mu.Lock()
	defer tx.db.mu.Unlock()
	t := tx.db.newTable(spec, indexes, parts)
	tx.retired = append(tx.retired, t)
	return t
}

// replace puts a draft in the place of a table. Either may be nil.
func (tx *Tx) replace(old, draft *Table) {
	if old != nil {
		tx.tables = slices.DeleteFunc(tx.tables, func(t *Table) bool { return t == old })
		tx.retired = append(tx.retired, old)
	}
	if draft == nil {
		return
	}
	tx.retired = slices.DeleteFunc(tx.retired, func(t *Table) bool { return t == draft })
	at := len(tx.tables)
	if draft.Temp {
		at = 0
	}
	tx.tables = slices.Insert(tx.tables, at, draft)
}

// Create makes a table of the rows of in, which it closes, and counts them.
func (tx *Tx) Create(env *flow.Env, spec Spec, replace bool, in flow.Stream) (int64, error) {
	spec.Temp = spec.Temp || tx.db.folder == nil
	old := tx.Table(spec.Name)
	if err := tx.MayCreate(spec, replace); err != nil {
		in.Close()
		return 0, err
	}
	parts, err := tx.addRows(env, &spec, nil, in)
	if err != nil {
		return 0, err
	}
	if old != nil && old.Temp && !spec.Temp {
		tx.replace(old, nil)
		old = tx.Table(spec.Name) // it may have hidden a stored namesake
	}
	tx.replace(old, tx.draft(spec, nil, parts))
	return countRows(parts), nil
}

// MayCreate returns the error that Create would give before it read a row.
func (tx *Tx) MayCreate(spec Spec, replace bool) error {
	spec.Temp = spec.Temp || tx.db.folder == nil
	for _, f := range spec.Fields {
		if f.Type.Kind == types.List {
			return fault.New(fault.Unsupported, "a table cannot hold the list column %q; unnest it, or cast it to VARCHAR", f.Name)
		}
	}
	if v, ok := tx.View(spec.Name); ok {
		return fault.New(fault.Name, "there is already a view named %q", v.Name)
	}
	switch old := tx.Table(spec.Name); {
	case old == nil:
	case spec.Temp && !old.Temp:
		return fault.New(fault.Name, "%q is a stored table, which a TEMP table cannot replace; choose another name", old.Name)
	case !replace:
		return fault.New(fault.Name, "there is already a table named %q; use CREATE OR REPLACE TABLE", old.Name)
	}
	return tx.touch(&spec)
}

// Insert appends the rows of in, which it closes, and counts them.
func (tx *Tx) Insert(env *flow.Env, name string, in flow.Stream) (int64, error) {
	t, err := tx.change(name)
	if err != nil {
		in.Close()
		return 0, err
	}
	added, err := tx.addRows(env, &t.Spec, t.indexes, in)
	if err != nil || len(added) == 0 {
		return 0, err
	}
	parts := slices.Concat(t.parts, added)
	if from := compactFrom(parts); from < len(parts) {
		merged, err := tx.rewrite(env, t, parts[from:], nil)
		if err != nil {
			return 0, err
		}
		parts = slices.Concat(parts[:from], merged)
	}
	tx.replace(t, tx.draft(t.Spec, t.indexes, parts))
	return countRows(added), nil
}

// compactFrom returns where the parts that are due to be merged begin: the
// newest few, once they outweigh the oldest of them. A row's part thus at least
// doubles each time that the row is rewritten, and a table of n small inserts
// has O(log n) parts. Large parts are left alone.
func compactFrom(parts []part) int {
	const fewest, large = 4, 1 << 22
	from, newer := len(parts), 0
	for i := len(parts) - 1; i >= 0 && parts[i].data.rows < large; i-- {
		if len(parts)-i >= fewest && parts[i].data.rows <= newer {
			from = i
		}
		newer += parts[i].data.rows
	}
	return from
}

// Drop removes a table and its indexes.
func (tx *Tx) Drop(name string) error {
	t, err := tx.change(name)
	if err != nil {
		return err
	}
	tx.replace(t, nil)
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.used = slices.DeleteFunc(tx.used, func(u *Table) bool { return u == t }) // a damaged table can be dropped
	return nil
}

// Delete removes the rows that filter selects from a scan for req, and counts
// them. The filter owns its input, and changes nothing in a batch but Sel. Each
// segment that loses some of its rows is written anew.
func (tx *Tx) Delete(env *flow.Env, name string, req format.Request, filter func(flow.Stream) (flow.Stream, error)) (int64, error) {
	t, err := tx.change(name)
	if err != nil {
		return 0, err
	}
	doomed := make([]vec.Mask, len(t.parts))
	for i, p := range t.parts {
		if doomed[i], err = mem.Alloc[uint64](env.Mem, vec.Words(p.data.rows)); err != nil {
			return 0, err
		}
		defer mem.Free(env.Mem, doomed[i])
	}
	if err := t.mark(env, doomed, req, filter); err != nil {
		return 0, err
	}
	var parts []part
	for i, p := range t.parts {
		switch doomed[i].Count(p.data.rows) {
		case 0:
			parts = append(parts, p)
		case p.data.rows:
		default:
			rest, err := tx.rewrite(env, t, t.parts[i:i+1], doomed[i])
			if err != nil {
				return 0, err
			}
			parts = append(parts, rest...)
		}
	}
	tx.replace(t, tx.draft(t.Spec, t.indexes, parts))
	return t.Rows() - countRows(parts), nil
}

// mark sets, in each part's mask, the rows that filter selects.
func (t *Table) mark(env *flow.Env, masks []vec.Mask, req format.Request, filter func(flow.Stream) (flow.Stream, error)) error {
	s, err := (&Reading{Table: t}).scan(env, req)
	if err != nil {
		return err
	}
	selected, err := filter(s)
	if err != nil {
		return err
	}
	defer selected.Close()
	lists := make([][]uint32, env.Workers(selected.Info()))
	return flow.Drain(env, selected, func(w int, b *vec.Batch) error {
		m, at := s.locate(b)
		first := t.parts[m.part].data.starts[m.chunk] + m.lo
		lists[w] = b.Sel.Rows(lists[w], b.Len)
		for _, i := range lists[w] {
			row := first + at + int(i)
			if m.rows != nil {
				row = int(m.rows[at+int(i)])
			}
			atomic.OrUint64(&masks[m.part][row>>6], 1<<(row&63)) // morsels may share a word
		}
		return nil
	})
}

// rewrite makes one part of the rows of several, less the deleted rows if there is only one.
func (tx *Tx) rewrite(env *flow.Env, t *Table, parts []part, deleted vec.Mask) ([]part, error) {
	view := &Reading{Table: tx.use(tx.draft(t.Spec, t.indexes, parts)), deleted: deleted}
	in, err := view.Scan(env, t.allColumns())
	if err != nil {
		return nil, err
	}
	return tx.newPart(env, &t.Spec, t.indexes, in)
}

// addRows is newPart for rows in any order.
func (tx *Tx) addRows(env *flow.Env, spec *Spec, indexes []indexSpec, in flow.Stream) (_ []part, err error) {
	if len(spec.PartitionBy) > 0 {
		if in, err = sortBy(env, in, spec.PartitionBy); err != nil {
			return nil, err
		}
	}
	return tx.newPart(env, spec, indexes, in)
}

// newPart returns one indexed part, or none if in has no rows. It closes in.
func (tx *Tx) newPart(env *flow.Env, spec *Spec, indexes []indexSpec, in flow.Stream) ([]part, error) {
	data, err := tx.newSegment(spec, &loader{shape: spec.shape(), env: env}, in)
	if data == nil {
		return nil, err
	}
	p := part{data: data}
	for _, x := range indexes {
		l, err := tx.newLookup(env, spec, data, x.column)
		if err != nil {
			return nil, err
		}
		p.lookups = append(p.lookups, l)
	}
	return []part{p}, nil
}

// newSegment loads in, and closes it. It returns nil if there are no rows.
func (tx *Tx) newSegment(spec *Spec, l *loader, in flow.Stream) (*segment, error) {
	defer l.free()
	if spec.Temp {
		l.lender = tx.db
	}
	if err := l.stage(in); err != nil || len(l.pieces) == 0 {
		return nil, err
	}
	m, err := newImage(l)
	if err != nil {
		return nil, err
	}
	defer m.freeWriters()
	db, rows, name := tx.db, int(l.rows.Load()), newSegmentName()
	var s *segment
	if spec.Temp {
		s = &segment{shape: l.shape, db: db, table: spec.Name, rows: rows, acct: db.budget.Open(), load: func() error { return nil }}
		err = m.toMemory(s)
	} else if err := m.toFile(db.folder, name); err != nil {
		return nil, err
	}
	db.mu.Lock()
	if s == nil {
		s = db.mapSegment(spec.Name, name, rows, l.shape)
	}
	db.segments[s] = struct{}{}
	s.refs++
	db.mu.Unlock()
	tx.made = append(tx.made, s)
	if err == nil {
		err = s.load()
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}
