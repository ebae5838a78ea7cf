package store

import (
	"maps"
	"os"
	"path/filepath"

	"github.com/sumac/sumac/internal/fault"
)

// Commit makes the changes visible and durable, and closes the transaction. If
// it fails they did not happen, unless the error says otherwise. A transaction
// from BeginOptimistic must have been through Prepare.
func (tx *Tx) Commit() error {
	defer tx.Close()
	if err := tx.Verify(nil); err != nil {
		return err
	}
	if !tx.writing {
		if len(tx.own) > 0 {
			return errNotLocked
		}
		return nil
	}
	db := tx.db
	c := tx.changes()
	durable, err := db.publish(c, tx.lock != nil)
	if err != nil {
		// Only the manifest can tell whether a failed write left a record.
		tx.unpublished, tx.uncertain = nil, true
		return err
	}
	for file := range c.added {
		delete(tx.unpublished, file)
	}
	// The next writer goes on while this one waits for the disk.
	tx.unlock()
	if err := durable(); err != nil {
		return fault.New(fault.IO, "the change is made, but a power failure could undo it: %w", err)
	}
	for file := range c.dropped {
		db.folder.remove(file)
	}
	for n, x := range c.items {
		db.merger.consider(n, x.table)
	}
	return nil
}

// changeSet is one commit.
type changeSet struct {
	items          map[name]item
	record         []byte // nil if nothing stored changes
	added, dropped map[string]bool
	erases         bool
}

func (tx *Tx) changes() *changeSet {
	c := &changeSet{items: map[name]item{}, added: map[string]bool{}, dropped: map[string]bool{}, erases: tx.erases}
	var steps encoder
	count := 0
	for n, after := range tx.own {
		before := tx.committed(n)
		if before == after {
			continue
		}
		if c.items[n] = after; n.temp {
			continue
		}
		encodeStep(&steps, n.kind, before, after)
		count++
		addFiles(c.dropped, before.table)
		addFiles(c.added, after.table)
	}
	for file := range c.dropped {
		if c.added[file] {
			delete(c.added, file)
			delete(c.dropped, file)
		}
	}
	if count > 0 || c.erases {
		var e encoder
		e.count(count)
		c.record = append(e.buf, steps.buf...)
	}
	return c
}

func addFiles(set map[string]bool, t *Table) {
	if t != nil {
		for s := range t.files() {
			set[s.name] = true
		}
	}
}

// publish writes a commit and makes it visible. It returns what waits until it is
// durable, which must be called. The caller holds the writer's token.
func (db *DB) publish(c *changeSet, locked bool) (durable func() error, err error) {
	db.mu.Lock()
	log, closed := db.log, db.closed
	db.mu.Unlock()
	g := db.group
	switch {
	case closed:
		return nil, errClosed()
	case c.record == nil && locked && g != nil && g.trusted():
		// What the transaction read may be the reason that it changed nothing.
		written, _, _ := g.state()
		durable = func() error { return g.await(written, nil) }
	case c.record == nil:
		durable = func() error { return nil }
	case log.fits(c.record) && !c.erases && (g == nil || g.generation != log.generation || g.trusted()):
		log, durable, err = db.appendRecord(log, c.record, len(c.added) > 0)
	default:
		log, durable, err = db.checkpoint(log, c.items)
	}
	if err != nil {
		return nil, err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if c.record != nil {
		db.log = log
	}
	if len(c.items) > 0 && !db.closed {
		for n, x := range c.items {
			if before := db.current[n].table; before != nil && x.table != nil && before.content == x.table.content {
				db.noteMerge(&before.version, &x.table.version)
			}
		}
		db.install(retainAll(c.items))
	}
	return durable, nil
}

func (db *DB) appendRecord(log logPosition, record []byte, newFiles bool) (logPosition, func() error, error) {
	f, g := db.folder, db.group
	// The names of new segments must reach the disk before a record that lists them.
	// So must that of a manifest, whose maker may have died just after renaming it.
	if known := g != nil && g.generation == log.generation; newFiles || !known {
		if err := f.sync(); err != nil {
			return log, nil, err
		}
		if !known {
			g = newSyncGroup(log.generation)
			db.group = g
		}
	}
	out, err := f.open("open", manifestName, os.O_WRONLY)
	if err != nil {
		return log, nil, err
	}
	_, synced, _ := g.state()
	framed, after := log.frame(record, synced)
	if err := out.writeAt(framed, log.end); err != nil {
		_ = out.writeAt(make([]byte, headSize), log.end) // in case the record is whole
		out.close()
		return log, nil, err
	}
	g.wrote(after.end)
	return after, func() error {
		defer out.close()
		return g.await(after.end, out.syncData)
	}, nil
}

// checkpoint replaces the manifest with one of the current items and some changes.
func (db *DB) checkpoint(log logPosition, changes map[name]item) (logPosition, func() error, error) {
	f := db.folder
	if log.generation == 0 {
		_ = syncDir(filepath.Dir(f.dir)) // for the folder's own name; the parent need not be readable
	}
	db.mu.Lock()
	items := db.allCurrent()
	db.mu.Unlock()
	maps.Copy(items, changes)
	text, log := newManifest(encodeCheckpoint(items), log)
	if err := f.replaceManifest(text); err != nil {
		return log, nil, err
	}
	g := newSyncGroup(log.generation)
	g.err = f.sync()
	db.group, db.swept = g, false
	err := g.err
	return log, func() error { return err }, nil
}

// allCurrent is called with db.mu held.
func (db *DB) allCurrent() map[name]item {
	items := make(map[name]item, len(db.current))
	for n, e := range db.current {
		items[n] = e.item
	}
	return items
}

// rewriteManifest makes a checkpoint with no changes. The caller holds both locks.
func (db *DB) rewriteManifest() error {
	log, durable, err := db.checkpoint(db.position(), nil)
	if err != nil {
		return err
	}
	db.mu.Lock()
	db.log = log
	db.mu.Unlock()
	return durable()
}

func (db *DB) position() logPosition {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.log
}

// seal adds an empty record that vouches for this process's last commits, so that
// damage to them is not taken for a crash. It need not last, or even be written.
func (db *DB) seal() {
	select {
	case db.writer <- struct{}{}:
		defer func() { <-db.writer }()
	default:
		return
	}
	g := db.group
	if db.group = nil; g == nil {
		return
	}
	_, synced, _ := g.state()
	if synced == 0 {
		return
	}
	db.whileIdle(func() {
		log := db.position()
		if log.generation != g.generation || log.end+headSize > log.size {
			return
		}
		if out, err := db.folder.open("open", manifestName, os.O_WRONLY); err == nil {
			framed, _ := log.frame(nil, synced)
			_ = out.writeAt(framed, log.end)
			out.close()
		}
	})
}

// whileIdle calls fn with the folder's lock and the latest tables, unless a writer is at work.
func (db *DB) whileIdle(fn func()) {
	lock := db.folder.newLock(lockName)
	defer func() { _ = lock.Close() }() // closing drops the lock whatever it returns
	if ok, _ := lock.TryLock(); !ok {
		return
	}
	db.mu.Lock()
	err := db.refresh()
	db.mu.Unlock()
	if err == nil {
		fn()
	}
}
