// Package store keeps tables, in memory or in a folder.
//
// A table is a list of immutable segments. A segment has the same bytes in
// memory as in its mapped file, and a scan hands out slices of them. A change
// makes new segments and a new version of the table; a Snapshot holds the
// versions that were current when it was taken.
//
// Ownership is a chain of counts: the database and its snapshots hold tables,
// tables hold segments, and a segment alone owns its mapping or its memory.
// docs/table-format.md describes the files.
package store

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/mem"
)

// DB is a catalog of tables. It is safe for concurrent use.
type DB struct {
	budget *mem.Budget
	folder *folder       // nil if nothing is stored
	writer chan struct{} // holds a token while a Tx is open

	mu       sync.Mutex // also guards the counts in tables and segments
	closed   bool
	tables   []*Table // the current versions
	objects  []Object
	manifest []byte // what the stored ones were read from; nil to read them again
	versions map[*Table]struct{}
	segments map[*segment]struct{}
	mapped   map[string]*segment // by file name
	dicts    sync.Map            // of segments in memory: *heldDict by *vec.Dict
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

func newDB(f *folder, budget *mem.Budget) *DB {
	return &DB{
		budget: budget, folder: f, writer: make(chan struct{}, 1),
		versions: map[*Table]struct{}{}, segments: map[*segment]struct{}{}, mapped: map[string]*segment{},
	}
}

func openFolder(f *folder, budget *mem.Budget) (*DB, error) {
	if err := f.make(); err != nil {
		return nil, err
	}
	db := newDB(f, budget)
	if err := db.refresh(); err != nil {
		return nil, err
	}
	f.sweepIfIdle()
	return db, nil
}

// Close lets go of every table. One that a snapshot holds goes when that closes.
func (db *DB) Close() {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.closed = true
	db.install(nil)
}

// install makes tables, whose counts pass to the database, the current ones.
func (db *DB) install(tables []*Table) {
	releaseAll(db.tables)
	db.tables = tables
}

// refresh catches up with other processes. It maps every new file at once,
// since a writer may remove a file as soon as the next manifest is in place.
func (db *DB) refresh() error {
	if db.folder == nil {
		return nil
	}
	var tried []byte
	for {
		text, err := db.folder.readManifest()
		if err != nil || bytes.Equal(text, db.manifest) || bytes.Equal(text, tried) {
			return err
		}
		records, objects, err := decodeManifest(text, db.folder.path(manifestName))
		if err != nil {
			return err
		}
		tables := retainAll(slices.DeleteFunc(slices.Clone(db.tables), func(t *Table) bool { return !t.Temp }))
		var unopened error
		for _, r := range records {
			t := db.tableOf(r)
			tables = append(tables, t)
			for s := range t.files() {
				unopened = errors.Join(unopened, s.openErr)
			}
		}
		db.install(tables)
		db.objects = append(slices.DeleteFunc(slices.Clone(db.objects), func(o Object) bool { return !o.Temp }), objects...)
		if unopened == nil {
			db.manifest = text
			return nil
		}
		// A file that cannot be opened fails only its own table, and is tried
		// again next time. If it is missing, a newer manifest may be the reason.
		if db.manifest, tried = nil, text; !errors.Is(unopened, fs.ErrNotExist) {
			return nil
		}
	}
}

// Snapshot is the tables as they were at one moment. Whatever a scan of them
// returns is valid until Close.
type Snapshot struct {
	db      *DB
	tables  []*Table
	objects []Object

	mu   sync.Mutex
	used []*Table // those that Verify looks at, so that damage to one fails no other
}

// Snapshot returns the latest committed tables.
func (db *DB) Snapshot() (*Snapshot, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed {
		return nil, errClosed()
	}
	if err := db.refresh(); err != nil {
		return nil, err
	}
	return &Snapshot{db: db, tables: retainAll(slices.Clone(db.tables)), objects: db.objects}, nil
}

func errClosed() error { return fault.New(fault.IO, "the database is closed") }

// Close lets go of the tables. Closing again does nothing.
func (s *Snapshot) Close() {
	s.mu.Lock()
	s.used = nil
	s.mu.Unlock()
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	releaseAll(s.tables)
	s.tables = nil
}

// find returns the place of the named table, or -1. Tables in memory come
// first, so one of them hides a stored namesake that another process has made.
func (s *Snapshot) find(name string) int {
	return slices.IndexFunc(s.tables, func(t *Table) bool { return strings.EqualFold(t.Name, name) })
}

// Table returns the named table, matched in any letter case, or nil.
func (s *Snapshot) Table(name string) *Table {
	if i := s.find(name); i >= 0 {
		return s.use(s.tables[i])
	}
	return nil
}

func (s *Snapshot) use(t *Table) *Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.used, t) {
		s.used = append(s.used, t)
	}
	return t
}

// Names lists the tables in order.
func (s *Snapshot) Names() []string {
	names := make([]string, len(s.tables))
	for i, t := range s.tables {
		names[i] = t.Name
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// findIndex returns the places of the named index's table and of the index in it, or -1.
func (s *Snapshot) findIndex(name string) (table, index int) {
	for i, t := range s.tables {
		if j := slices.IndexFunc(t.indexes, func(x indexSpec) bool { return strings.EqualFold(x.name, name) }); j >= 0 {
			return i, j
		}
	}
	return -1, -1
}

// Indexed returns the table that has an index of that name, in any letter case, or nil.
func (s *Snapshot) Indexed(name string) *Table {
	if table, _ := s.findIndex(name); table >= 0 {
		return s.tables[table]
	}
	return nil
}

// Verify returns err, the outcome of work on the snapshot, unless a file was cut
// short or became unreadable under that work: then it returns an error that
// names the file. The last page of a cut file reads as zeros without a fault, so
// a result can be trusted only if Verify passes after it was copied or encoded.
func (s *Snapshot) Verify(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.used {
		for seg := range t.files() {
			if damage := seg.blame(err); damage != nil {
				return damage
			}
		}
	}
	return err
}
