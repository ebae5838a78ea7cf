package store

import (
	"context"
	"strings"

	"github.com/sumac/sumac/internal/mem"
)

// User is one to whom TEMP tables and objects can be private, and from whom shared ones
// can be hidden. The nil User owns what is shared, and sees all of it.
type User struct {
	budget *mem.Budget
	only   map[string]bool
	// schemas has those that hold what is in only. The name of another could be another user's.
	schemas map[string]bool
}

// NewUser returns a user whose tables are charged to a budget. Unless only is nil, it
// lists the shared tables, views and sequences that the user sees.
func NewUser(budget *mem.Budget, only []string) *User {
	u := &User{budget: budget}
	if only != nil {
		u.only, u.schemas = map[string]bool{}, map[string]bool{}
		for _, text := range only {
			folded := nameOf(tableKind, false, text).folded
			u.only[folded] = true
			if schema, _, ok := strings.Cut(folded, "."); ok {
				u.schemas[schema] = true
			}
		}
	}
	return u
}

// Limited reports whether some shared tables may be hidden from the user.
func (u *User) Limited() bool { return u != nil && u.only != nil }

// Sees reports whether the user would see a shared table of that name.
func (u *User) Sees(table string) bool {
	return !u.Limited() || u.sees(nameOf(tableKind, false, table))
}

func (u *User) sees(n name) bool {
	switch {
	case n.owner != nil:
		return n.owner == u
	case !u.Limited() || n.kind == MacroObject || n.kind == TypeObject:
		return true
	case n.kind == SchemaObject:
		return u.schemas[n.folded]
	}
	return u.only[strings.TrimPrefix(n.folded, statesPrefix)]
}

// Shown returns a view's query, or nothing if that could name what is hidden from the snapshot's user.
func (s *Snapshot) Shown(v View) string {
	if v.Owner == nil && s.user.Load().Limited() {
		return ""
	}
	return v.SQL
}

// ChangesShared reports whether the transaction has changed anything shared, other than by drawing
// numbers, since a Fork of it was taken. With none, that is since it began.
func (tx *Tx) ChangesShared(since *Snapshot) bool {
	tx.db.mu.Lock()
	defer tx.db.mu.Unlock()
	for n, x := range tx.own {
		if n.owner != nil || n.kind == SequenceObject && x.exists() {
			continue
		}
		if since == nil {
			return true
		}
		if was, ok := since.own[n]; !ok || was != x {
			return true
		}
	}
	return false
}

// As shows the snapshot as a user sees it, until the returned function is called.
func (s *Snapshot) As(u *User) (restore func()) {
	before := s.user.Swap(u)
	return func() { s.user.Store(before) }
}

// inherit gives s the user of another snapshot.
func (s *Snapshot) inherit(from *Snapshot) *Snapshot {
	s.user.Store(from.user.Load())
	return s
}

func (db *DB) budgetOf(owner *User) *mem.Budget {
	if owner == nil {
		return db.budget
	}
	return owner.budget
}

// unhide removes what would hide a new item from its maker.
func (tx *Tx) unhide(n name) {
	if n.owner == nil {
		n.temp = true
		tx.set(n, item{})
		n.owner = tx.user.Load()
		tx.set(n, item{})
	}
}

// Disown takes away all that is private to a user, who is running nothing that changes it.
// If share is set, that becomes everyone's, in place of any TEMP namesake.
func (db *DB) Disown(u *User, share bool) error {
	tx, err := db.BeginTemp(context.Background())
	if err != nil {
		return err
	}
	defer tx.Close()
	db.mu.Lock()
	all := db.allAt(tx.pin)
	db.mu.Unlock()
	for n, x := range all {
		if n.owner != u {
			continue
		}
		tx.set(n, item{})
		switch n.owner = nil; {
		case !share:
		case x.table != nil:
			spec := x.table.Clone()
			spec.Owner = nil
			tx.put(x.table.redefined(spec, x.table.parts))
		default:
			o := *x.object
			o.Owner = nil
			tx.set(n, item{object: &o})
		}
	}
	return tx.Commit()
}
