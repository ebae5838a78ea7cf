// Package store keeps tables, in memory or in a folder.
//
// A table is a list of parts. Each is an immutable segment, the set of its rows
// that are deleted, and patches for those that are updated. A change makes a new
// version of the table, which shares all that it can with the last; a Snapshot
// holds the versions that were current when it was taken. A commit is one record
// in the manifest's log, and parts are merged in the background.
//
// Ownership is a chain of counts: the catalog and snapshots hold tables, tables
// hold segments, and a segment alone owns its mapping or its memory.
// docs/internals/table-format.md describes the files.
package store

import (
	"errors"
	"io/fs"
	"math"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/mem"
)

// DB is a catalog of tables. It is safe for concurrent use.
type DB struct {
	budget    *mem.Budget
	scratch   *mem.Budget // for laying out a loose part, which is small and must not fail
	folder    *folder     // nil if nothing is stored
	looseRows int         // the most rows of a small insert
	writer    chan struct{}
	merger    merger
	copies    atomic.Int64 // the size of the plain copies of packed columns
	dicts     sync.Map     // of segments in memory: *heldDict by *vec.Dict

	// These belong to the holder of writer's token.
	group *syncGroup // of the last manifest that this process wrote to
	swept bool

	mu sync.Mutex // also guards the counts in tables and segments
	catalog
	closed     bool
	log        logPosition // how far the manifest has been read
	locked     bool        // this process holds the folder's lock, and has caught up
	stale      bool        // a file could not be opened, so the manifest is read anew
	optimistic int         // open transactions that hold no lock
	versions   map[*Table]struct{}
	segments   map[*segment]struct{}
	mapped     map[string]*segment // by file name
}

// Open opens the database in dir, which is made if it is missing. With no dir,
// every table is kept in memory.
func Open(dir string, budget *mem.Budget) (*DB, error) {
	if dir == "" {
		return newDB(nil, budget), nil
	}
	f, err := newFolder(dir)
	if err != nil {
		return nil, err
	}
	return openFolder(f, budget)
}

// OpenToRead opens a folder that exists, and changes nothing in it unless a transaction does.
func OpenToRead(dir string, budget *mem.Budget) (*DB, error) {
	f, err := newFolder(dir)
	if err == nil {
		_, err = f.list()
	}
	if err != nil {
		return nil, err
	}
	db := newDB(f, budget)
	if err := db.refresh(); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// Backlog returns the bytes of the commits since the last checkpoint, and the number of
// tables that wait for a merge or are in one.
func (db *DB) Backlog() (logBytes int64, merges int) {
	log, m := db.position(), &db.merger
	m.mu.Lock()
	defer m.mu.Unlock()
	if merges = len(m.queue); m.busy {
		merges++
	}
	return int64(log.end - log.start), merges
}

func newDB(f *folder, budget *mem.Budget) *DB {
	db := &DB{
		budget: budget, scratch: mem.NewBudget(math.MaxInt64/2, ""), folder: f, looseRows: looseRows,
		writer: make(chan struct{}, 1), catalog: catalog{current: map[name]entry{}},
		versions: map[*Table]struct{}{}, segments: map[*segment]struct{}{}, mapped: map[string]*segment{},
	}
	db.merger.init(db)
	return db
}

func openFolder(f *folder, budget *mem.Budget) (*DB, error) {
	if err := f.make(); err != nil {
		return nil, err
	}
	db := newDB(f, budget)
	if err := db.refresh(); err != nil {
		db.Close()
		return nil, err
	}
	db.sweepIfIdle()
	return db, nil
}

// Close finishes the merges that are due, and lets go of every table. One that a
// snapshot holds goes when that closes.
func (db *DB) Close() {
	db.merger.close()
	db.seal()
	db.mu.Lock()
	defer db.mu.Unlock()
	db.closed = true
	dropped := map[name]item{}
	for n := range db.current {
		dropped[n] = item{}
	}
	db.install(dropped)
	db.scratch.Trim()
}

// refresh catches up with other processes. It maps every new file at once, since
// a writer may remove a file as soon as a commit has no more use for it. The
// caller holds db.mu.
func (db *DB) refresh() error {
	if db.folder == nil || db.locked {
		return nil
	}
	for tried := (logPosition{end: -1}); ; tried = db.log {
		from := db.log
		if db.stale {
			from = logPosition{}
		}
		news, err := db.folder.readLog(from)
		if err != nil || news.logPosition == tried || news.logPosition == db.log && !db.stale {
			return err
		}
		items, err := db.replay(news)
		if err != nil {
			return err
		}
		var unopened error
		for _, x := range items {
			if x.table != nil {
				for s := range x.table.files() {
					unopened = errors.Join(unopened, s.openErr)
				}
			}
		}
		db.install(items)
		// A file that cannot be opened fails only its own table, and is tried
		// again next time. If it is missing, a newer commit may be the reason.
		if db.log, db.stale = news.logPosition, unopened != nil; !errors.Is(unopened, fs.ErrNotExist) {
			return nil
		}
	}
}
