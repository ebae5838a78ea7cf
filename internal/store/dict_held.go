package store

import (
	"sync/atomic"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// heldDict is the dictionary of a column in memory. It has an account and a count
// of its own, so that a table made from another shares it and can outlive that one.
type heldDict struct {
	dict *vec.Dict
	db   *DB
	acct *mem.Account
	refs atomic.Int64
}

// holdDict copies entries, and returns them with a count of one.
func (db *DB) holdDict(budget *mem.Budget, entries *vec.Vector, sorted bool, bounds vec.Bounds) (*heldDict, error) {
	acct := budget.Open()
	room, err := mem.Extend(acct, []byte(nil), len(entries.Data)+len(entries.Heap))
	if err != nil {
		acct.Close()
		return nil, err
	}
	values, n := *entries, copy(room, entries.Data)
	copy(room[n:], entries.Heap)
	values.Data, values.Heap, values.Bounds = room[:n:n], room[n:], bounds
	d := &heldDict{dict: &vec.Dict{Values: &values, Sorted: sorted}, db: db, acct: acct}
	d.refs.Store(1)
	db.dicts.Store(d.dict, d)
	return d, nil
}

// borrow adds a count to the holder of a dictionary that the caller is reading. It
// returns nil if there is none, or no database.
func (db *DB) borrow(dict *vec.Dict) *heldDict {
	if db == nil {
		return nil
	}
	found, ok := db.dicts.Load(dict)
	if !ok {
		return nil
	}
	d := found.(*heldDict)
	d.refs.Add(1)
	return d
}

func (d *heldDict) release() {
	if d != nil && d.refs.Add(-1) == 0 {
		d.db.dicts.Delete(d.dict)
		d.acct.Close()
	}
}
