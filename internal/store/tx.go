package store

import (
	"context"
	"slices"

	"github.com/gofrs/flock"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
)

// Tx is a transaction. Its Snapshot starts as the latest tables and shows its own
// changes, which no one else sees before Commit. After an error it can only be closed.
type Tx struct {
	*Snapshot
	// Observe is told of each change to the rows of a table that has Views.
	Observe func(env *flow.Env, c Change) error

	optimistic bool
	writing    bool         // it holds the writer's token
	lock       *flock.Flock // the folder's
	lockErr    error        // why stored tables cannot be changed, as in a read-only folder
	drafting   *flock.Flock // keeps other processes from sweeping its files away

	updates     map[name]*updates // what Prepare needs beyond the versions
	unpublished map[string]bool   // the files that it wrote
	erases      bool              // the commit must leave no earlier record in the log
	uncertain   bool              // Commit failed, so only a sweep may remove them

	// What was replaced or newly made stays until EndStatement: it may still be read.
	retired []*Table
	made    []*segment
	earlier *Snapshot // what it saw before Prepare
	closed  bool
}

// Change is what one operation did to the rows of a table. An update is both a removal and an addition.
type Change struct {
	Table          *Table        // afterwards
	Removed, Added format.Source // either may be nil
}

// Begin waits for the other writers, in any process, or until ctx ends. The
// transaction keeps them out in turn, so it can have no conflict.
func (db *DB) Begin(ctx context.Context) (*Tx, error) { return db.begin(ctx, db.folder != nil) }

// BeginTemp is Begin for a change to tables in memory alone. It neither waits
// for other processes nor holds them up.
func (db *DB) BeginTemp(ctx context.Context) (*Tx, error) { return db.begin(ctx, false) }

// BeginOptimistic begins a transaction that waits for no one, and holds no one up,
// until Prepare. That fails with a conflict if another has changed the same rows.
func (db *DB) BeginOptimistic() (*Tx, error) {
	tx := &Tx{Snapshot: &Snapshot{db: db}, optimistic: true}
	db.mu.Lock()
	db.optimistic++
	db.mu.Unlock()
	snapshot, err := db.Snapshot()
	if err != nil {
		tx.Close()
		return nil, err
	}
	tx.Snapshot = snapshot
	return tx, nil
}

var errNotLocked = fault.New(fault.Internal, "internal error: a table is changed without the writer's lock")

func (db *DB) begin(ctx context.Context, stored bool) (*Tx, error) {
	tx := &Tx{Snapshot: &Snapshot{db: db}}
	snapshot, err := tx.exclude(ctx, stored)
	if err != nil {
		tx.Close()
		return nil, err
	}
	tx.Snapshot = snapshot
	return tx, nil
}

// exclude makes tx the only writer, and returns the latest tables.
func (tx *Tx) exclude(ctx context.Context, stored bool) (*Snapshot, error) {
	db := tx.db
	select {
	case db.writer <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if tx.writing, tx.lockErr = true, errNotLocked; stored {
		tx.lock, tx.lockErr = db.folder.lock(ctx, lockName, false)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	snapshot, err := db.Snapshot()
	if err != nil || tx.lock == nil {
		return snapshot, err
	}
	db.mu.Lock()
	db.locked = true
	db.mu.Unlock()
	if !db.swept {
		db.swept = true
		db.sweep()
	}
	return snapshot, nil
}

func (tx *Tx) unlock() {
	db := tx.db
	if tx.lock != nil {
		db.mu.Lock()
		db.locked = false
		tidy := tx.uncertain && db.refresh() == nil
		db.mu.Unlock()
		if tidy {
			tx.stopDrafting()
			db.sweep()
		}
		_ = tx.lock.Close() // closing drops the lock whatever it returns
	}
	if tx.writing {
		<-db.writer
	}
	tx.lock, tx.writing = nil, false
}

func (tx *Tx) stopDrafting() {
	if tx.drafting != nil {
		_ = tx.drafting.Close() // as above
		tx.drafting = nil
	}
}

// Close ends the transaction, and discards it unless it was committed.
func (tx *Tx) Close() {
	if tx.closed {
		return
	}
	tx.closed = true
	tx.Snapshot.Close()
	if tx.earlier != nil {
		tx.earlier.Close()
	}
	tx.EndStatement()
	for file := range tx.unpublished {
		tx.db.folder.remove(file)
	}
	tx.unlock()
	tx.stopDrafting()
	if tx.optimistic {
		tx.db.mu.Lock()
		tx.db.optimistic--
		tx.db.mu.Unlock()
	}
}

// EndStatement lets go of the versions that the transaction has replaced. Nothing
// that was read through it is valid afterwards; what was read through a Fork is.
func (tx *Tx) EndStatement() {
	tx.forget()
	tx.db.mu.Lock()
	defer tx.db.mu.Unlock()
	for _, t := range tx.retired {
		t.release()
	}
	for _, s := range tx.made {
		s.release()
	}
	tx.retired, tx.made = nil, nil
}

// Restore undoes the changes made since a Fork of the transaction was taken.
func (tx *Tx) Restore(to *Snapshot) {
	tx.db.mu.Lock()
	defer tx.db.mu.Unlock()
	for _, x := range tx.own {
		tx.retired = append(tx.retired, x.table)
	}
	tx.own = retainAll(to.own)
}

// mayChange must precede any change to what is in memory, or is not.
func (tx *Tx) mayChange(temp bool) error {
	if temp {
		return nil
	}
	return tx.lockErr
}

// newFile returns the name for a segment that is about to be written.
func (tx *Tx) newFile(ctx context.Context) (_ string, err error) {
	db := tx.db
	switch log := db.position(); {
	case tx.lock != nil && log.generation == 0:
		err = db.rewriteManifest()
	case tx.lock == nil && tx.drafting == nil:
		// A release that knows only version 1 would sweep without regard to drafting.
		if log.size == 0 {
			err = db.upgrade(ctx)
		}
		if err == nil {
			tx.drafting, err = db.folder.lock(ctx, draftsName, true)
		}
	}
	if err != nil {
		return "", err
	}
	if tx.unpublished == nil {
		tx.unpublished = map[string]bool{}
	}
	file := newSegmentName()
	tx.unpublished[file] = true
	return file, nil
}

// upgrade gives the folder a manifest of the current version.
func (db *DB) upgrade(ctx context.Context) error {
	tx, err := db.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Close()
	if tx.lockErr != nil || db.position().size > 0 {
		return tx.lockErr
	}
	return db.rewriteManifest()
}

// committed returns what had a name when the transaction's snapshot was taken.
func (tx *Tx) committed(n name) item {
	tx.db.mu.Lock()
	defer tx.db.mu.Unlock()
	return tx.db.at(tx.pin, n)
}

// change returns the named table, ready to be replaced.
func (tx *Tx) change(name string) (*Table, error) {
	t := tx.Table(name)
	if t == nil {
		return nil, fault.New(fault.Name, "there is no table %q", name)
	}
	return t, tx.mayChange(t.Temp)
}

// draft returns a table that lives until the statement ends.
func (tx *Tx) draft(v version) *Table {
	tx.db.mu.Lock()
	t := tx.db.newTable(v)
	tx.retired = append(tx.retired, t)
	tx.db.mu.Unlock()
	return tx.use(t)
}

// set gives a name to an item, or to nothing.
func (tx *Tx) set(n name, x item) {
	tx.db.mu.Lock()
	defer tx.db.mu.Unlock()
	if tx.own == nil {
		tx.own = map[name]item{}
	}
	if x.table != nil {
		x.table.refs++
	}
	tx.retired, tx.own[n] = append(tx.retired, tx.own[n].table), x
}

// put makes a version the one that its name stands for.
func (tx *Tx) put(v version) *Table {
	t := tx.draft(v)
	tx.set(t.name(), item{table: t})
	return t
}

// Create makes a table of the rows of in, which it closes, and counts them. With
// no stream the table is empty.
func (tx *Tx) Create(env *flow.Env, spec Spec, replace bool, in flow.Stream) (int64, error) {
	spec.Temp = spec.Temp || tx.db.folder == nil
	if err := tx.MayCreate(spec, replace); err != nil {
		if in != nil {
			in.Close()
		}
		return 0, err
	}
	v := newVersion(spec)
	if in != nil {
		p, _, err := tx.load(env, &spec, in, 0)
		if err != nil {
			return 0, err
		}
		if p.data != nil {
			v.parts = []part{p}
		}
	}
	tx.set(nameOf(tableKind, true, spec.Name), item{}) // a TEMP one would hide it
	t := tx.put(v)
	return t.Rows(), t.enforce(env, t.everyRow(), nil)
}

// MayCreate returns the error that Create would give before it read a row.
func (tx *Tx) MayCreate(spec Spec, replace bool) error {
	spec.Temp = spec.Temp || tx.db.folder == nil
	if err := spec.checkNested(); err != nil {
		return err
	}
	if v, ok := tx.View(spec.Name); ok {
		return fault.New(fault.Name, "there is already a view named %q", v.Name)
	}
	switch old := tx.find(tableKind, spec.Name).table; {
	case old == nil:
	case spec.Temp && !old.Temp:
		return fault.New(fault.Name, "%q is a stored table, which a TEMP table cannot replace; choose another name", old.Name)
	case !replace:
		return fault.New(fault.Name, "there is already a table named %q; use CREATE OR REPLACE TABLE", old.Name)
	}
	return tx.mayChange(spec.Temp)
}

// Drop removes a table and its indexes.
func (tx *Tx) Drop(name string) error {
	t, err := tx.change(name)
	if err != nil {
		return err
	}
	tx.set(t.name(), item{})
	tx.mu.Lock()
	defer tx.mu.Unlock()
	delete(tx.used, t) // a damaged table can be dropped
	return nil
}

// Redefine gives a table another Spec, with the same types and partitions. It builds
// the indexes that are new, and holds the rows to the rules that are.
func (tx *Tx) Redefine(env *flow.Env, name string, spec Spec) error {
	t, err := tx.change(name)
	if err == nil {
		err = spec.checkNested()
	}
	if err != nil {
		return err
	}
	parts := slices.Clone(t.parts)
	if spec.name() != t.name() {
		if err := tx.MayCreate(spec, false); err != nil {
			return err
		}
		tx.set(t.name(), item{})
		for i := range parts {
			parts[i].id = newPartID() // a record knows only the parts of its own name
		}
	}
	for i := range parts {
		parts[i].lookups = nil
	}
	added := Spec{Name: spec.Name, Fields: spec.Fields, Rules: make([]Rule, len(spec.Fields))}
	for column := range added.Rules {
		added.Rules[column].NotNull = spec.Rule(column).NotNull && !t.Rule(column).NotNull
	}
	var fresh []int
	for number, x := range spec.Indexes {
		old := slices.IndexFunc(t.Indexes, func(y Index) bool { return x.Kind == y.Kind && slices.Equal(x.Columns, y.Columns) })
		if old < 0 {
			fresh = append(fresh, number)
		}
		for i := range parts {
			var l lookup
			if old >= 0 {
				l = t.parts[i].lookups[old]
			} else if l, err = tx.newLookup(env, &spec, parts[i].data, x); err != nil {
				return err
			}
			parts[i].lookups = append(parts[i].lookups, l)
		}
	}
	t = tx.put(t.redefined(spec, parts))
	if err := t.requireValues(env, &added, t.everyRow(), nil); err != nil {
		return err
	}
	for _, number := range fresh {
		if err := t.requireUnique(env, number, t.everyRow()); err != nil {
			return err
		}
	}
	return nil
}
