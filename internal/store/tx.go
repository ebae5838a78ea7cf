package store

import (
	"context"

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
		return tx.lockFolder(ctx)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return db.Snapshot()
}

// LockFolder turns a transaction from BeginTemp, which has changed nothing, into one from Begin.
func (tx *Tx) LockFolder(ctx context.Context) error {
	if tx.db.folder == nil {
		return nil
	}
	latest, err := tx.lockFolder(ctx)
	if err == nil {
		tx.Snapshot.Close()
		tx.Snapshot = latest.inherit(tx.Snapshot)
	}
	return err
}

// lockFolder keeps other processes out too, if it can, and returns the latest tables.
func (tx *Tx) lockFolder(ctx context.Context) (*Snapshot, error) {
	db := tx.db
	tx.lock, tx.lockErr = db.folder.lock(ctx, lockName, false)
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
