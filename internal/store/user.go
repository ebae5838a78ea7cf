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
}

// NewUser returns a user whose tables are charged to a budget. Unless only is nil, it
// lists the shared tables, views and sequences that the user sees.
func NewUser(budget *mem.Budget, only []string) *User {
	u := &User{budget: budget}
	if only != nil {
		u.only = map[string]bool{}
		for _, text := range only {
			u.only[nameOf(tableKind, false, text).folded] = true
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
	if n.owner != nil {
		return n.owner == u
	}
	return !u.Limited() || n.kind == MacroObject || n.kind == TypeObject || n.kind == SchemaObject || u.only[strings.TrimPrefix(n.folded, statesPrefix)]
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
