package store

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/seq"
)

// Snapshot is the tables as they were at one moment. Whatever a scan of them
// returns is valid until Close.
type Snapshot struct {
	db   *DB
	user atomic.Pointer[User]

	// These are guarded by db.mu.
	pin *pin          // nil once closed
	own map[name]item // a transaction's changes; each holds a count of its table

	mu   sync.Mutex
	used map[*Table]struct{} // those that Verify looks at, so that damage to one fails no other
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
	return &Snapshot{db: db, pin: db.pin()}, nil
}

func errClosed() error { return fault.New(fault.IO, "the database is closed") }

// Fork returns a snapshot of what s shows now, with a life of its own.
func (s *Snapshot) Fork() *Snapshot {
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	s.pin.count++
	return (&Snapshot{db: s.db, pin: s.pin, own: retainAll(s.own)}).inherit(s)
}

// retainAll returns a copy of items with counts of its own. The caller holds db.mu.
func retainAll(items map[name]item) map[name]item {
	for _, x := range items {
		if x.table != nil {
			x.table.refs++
		}
	}
	return maps.Clone(items)
}

// Close lets go of the tables. Closing again does nothing.
func (s *Snapshot) Close() {
	s.forget()
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	if s.pin == nil {
		return
	}
	for _, x := range s.own {
		x.table.release()
	}
	s.db.unpin(s.pin)
	s.pin, s.own = nil, nil
}

func (s *Snapshot) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used = nil
}

func (s *Snapshot) get(n name) item {
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	if x, ok := s.own[n]; ok || s.pin == nil {
		return x
	}
	return s.db.at(s.pin, n)
}

// find looks first among the user's own, then in memory. So a TEMP item hides a namesake
// that another user or process has made.
func (s *Snapshot) find(kind ObjectKind, text string) item {
	n, u := nameOf(kind, true, text), s.user.Load()
	if u != nil {
		if x := s.get(n.of(u)); x.exists() || !u.sees(n) {
			return x
		}
	}
	if x := s.get(n); x.exists() || s.db.folder == nil {
		return x
	}
	n.temp = false
	return s.get(n)
}

// items lists every item of a kind, by name.
func (s *Snapshot) items(kind ObjectKind) (list []item) {
	s.db.mu.Lock()
	all := s.db.allAt(s.pin)
	maps.Copy(all, s.own)
	s.db.mu.Unlock()
	for n, x := range all {
		if n.kind == kind && x.exists() && s.user.Load().sees(n) {
			list = append(list, x)
		}
	}
	seq.SortFunc(list, func(a, b item) int { return strings.Compare(a.text(), b.text()) })
	return list
}

func (s *Snapshot) names(kind ObjectKind) (names []string) {
	for _, x := range s.items(kind) {
		if x.table == nil || !x.table.isStates() {
			names = append(names, x.text())
		}
	}
	return slices.Compact(names)
}

// Table returns the named table, matched in any letter case, or nil.
func (s *Snapshot) Table(name string) *Table {
	if t := s.find(tableKind, name).table; t != nil {
		return s.use(t)
	}
	return nil
}

func (s *Snapshot) use(t *Table) *Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used == nil {
		s.used = map[*Table]struct{}{}
	}
	s.used[t] = struct{}{}
	return t
}

// HasFolder reports whether the database stores its tables.
func (s *Snapshot) HasFolder() bool { return s.db.folder != nil }

// Names lists the tables in order.
func (s *Snapshot) Names() []string { return s.names(tableKind) }

// findIndex returns the named index's table and its place there, or nil.
func (s *Snapshot) findIndex(name string) (*Table, int) {
	for _, x := range s.items(tableKind) {
		if i := slices.IndexFunc(x.table.Indexes, func(x Index) bool {
			return x.Kind <= UniqueIndex && strings.EqualFold(x.Name, name)
		}); i >= 0 {
			return x.table, i
		}
	}
	return nil, -1
}

// Indexed returns the table that has an index of that name, in any letter case, or
// nil. The names of constraints are not those of indexes.
func (s *Snapshot) Indexed(name string) *Table {
	t, _ := s.findIndex(name)
	return t
}

// Verify returns err, the outcome of work on the snapshot, unless a file was cut
// short or became unreadable under that work: then it returns an error that
// names the file. The last page of a cut file reads as zeros without a fault, so
// a result can be trusted only if Verify passes after it was copied or encoded.
func (s *Snapshot) Verify(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for t := range s.used {
		for seg := range t.files() {
			if damage := seg.blame(err); damage != nil {
				return damage
			}
		}
	}
	return err
}
