package store

import (
	"errors"
	"os"
)

// leftovers lists the files of ours that no current table has.
func (db *DB) leftovers() (names []string, err error) {
	all, err := db.folder.list()
	live := map[string]bool{}
	db.mu.Lock()
	for _, e := range db.current {
		addFiles(live, e.table)
	}
	db.mu.Unlock()
	for _, name := range all {
		if !live[name] && (name == draftName || isSegmentName(name)) {
			names = append(names, name)
		}
	}
	return names, err
}

// sweep removes what a crash or a failure left, under the folder's lock. Whatever
// it cannot remove is harmless, and a later sweep tries again.
func (db *DB) sweep() {
	f := db.folder
	names, err := db.leftovers()
	if err != nil || len(names) == 0 {
		return
	}
	// The files of a transaction that is still open are not leftovers.
	drafts := f.newLock(draftsName)
	defer func() { _ = drafts.Close() }() // as above
	if ok, _ := drafts.TryLock(); !ok {
		return
	}
	// Until the manifest is durable, a crash could bring back a version that needs them.
	if db.position().size > 0 {
		err = f.using("sync", manifestName, os.O_WRONLY, syncData)
	}
	if errors.Join(err, f.sync()) != nil {
		return
	}
	for _, name := range names {
		f.remove(name)
	}
}

// sweepIfIdle sweeps unless a writer is at work. A tidy folder is only read.
func (db *DB) sweepIfIdle() {
	if names, err := db.leftovers(); err == nil && len(names) > 0 {
		db.whileIdle(db.sweep)
	}
}
