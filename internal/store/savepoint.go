package store

import "maps"

// Savepoint is a transaction's changes up to some moment. Whoever makes one closes it.
type Savepoint struct {
	*Snapshot
	updates map[name]*updates
}

// Savepoint marks the present, between two statements.
func (tx *Tx) Savepoint() Savepoint { return Savepoint{tx.Fork(), cloneUpdates(tx.updates)} }

// RollBackTo undoes the changes made since a savepoint, which stays valid. They then conflict with no other's.
func (tx *Tx) RollBackTo(s Savepoint) {
	tx.Restore(s.Snapshot)
	tx.EndStatement()
	tx.updates = cloneUpdates(s.updates)
}

func cloneUpdates(all map[name]*updates) map[name]*updates {
	clone := make(map[name]*updates, len(all))
	for table, u := range all {
		clone[table] = &updates{maps.Clone(u.rows), u.columns} // neither a set of rows nor the columns change in place
	}
	return clone
}
