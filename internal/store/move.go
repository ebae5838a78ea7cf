package store

import (
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/sumac/sumac/internal/seq"
)

// epoch is the versions of a table between two merges, in which rows keep their
// numbers. An open transaction follows the chain of epochs to find where its rows
// are now; when no version has an old epoch any more, that is collected.
type epoch struct {
	// These are set once, with db.mu held.
	next *epoch
	move *move // nil if it cannot be known
}

// move is what a merge did to the numbers of rows. Merging keeps the order of the
// rows that are not deleted, so their rank leads from the old parts to the new.
type move struct {
	from   []movedPart
	into   uint64 // the id of the new part
	rows   int    // in it
	absent rowSet // of it, deleted as it was made
}

type movedPart struct {
	id        uint64
	deleted   rowSet
	stretches []stretch // each id is the rank of the stretch's first row
}

func newPartID() uint64 { return rand.Uint64() }

func newMove(parts []part, into *part) (*move, error) {
	m := &move{into: into.id, rows: into.data.rows, absent: into.deleted}
	var stretches []stretch
	for i := range parts {
		m.from = append(m.from, movedPart{id: parts[i].id, deleted: parts[i].deleted})
		stretches = append(stretches, stretch{part: i, count: parts[i].data.rows})
	}
	if len(into.data.partitionBy) > 0 {
		order, err := orderOf(parts)
		if err != nil {
			return nil, err
		}
		stretches = order.stretches
	}
	var rank int64
	for _, s := range stretches {
		p := &m.from[s.part]
		s.id, rank = rank, rank+int64(s.count-p.deleted.within(s.row, s.row+s.count))
		p.stretches = append(p.stretches, s)
	}
	for _, p := range m.from {
		seq.SortFunc(p.stretches, func(a, b stretch) int { return a.row - b.row })
	}
	return m, nil
}

// place returns the new number of a row, which was not deleted, of the ith old part.
func (m *move) place(i, row int) int {
	p := &m.from[i]
	s := &p.stretches[sort.Search(len(p.stretches), func(i int) bool { return p.stretches[i].row > row })-1]
	rank := int(s.id) + row - s.row - p.deleted.within(s.row, row)
	if m.absent.count == 0 {
		return rank
	}
	return sort.Search(m.rows, func(row int) bool { return row+1-m.absent.within(0, row+1) > rank })
}

// noteMerge starts a new epoch if after, which has the rows of before, has them in
// other parts, and a transaction may need to know. The caller holds db.mu.
func (db *DB) noteMerge(before, after *version) {
	at := slices.IndexFunc(after.parts, func(p part) bool { return before.partWith(p.id) < 0 })
	if at < 0 || db.optimistic == 0 {
		return
	}
	after.epoch = new(epoch)
	before.epoch.next = after.epoch
	end := at + 1 + len(before.parts) - len(after.parts)
	if end <= at || end > len(before.parts) || slices.ContainsFunc(after.parts[at+1:], func(p part) bool { return before.partWith(p.id) < 0 }) {
		return
	}
	old := before.parts[at:end]
	// The partitions of a file that came and went between two readings are not known.
	if len(after.PartitionBy) == 0 || !slices.ContainsFunc(old, func(p part) bool { return p.data.stored() && p.data.refs == 0 }) {
		before.epoch.move, _ = newMove(old, &after.parts[at])
	}
}

// route is the moves that lead from one version of a table to a later one.
type route []*move

// routeTo reports false if rows cannot be followed.
func (t *Table) routeTo(later *Table) (r route, ok bool) {
	t.db.mu.Lock()
	defer t.db.mu.Unlock()
	for e := t.epoch; e != later.epoch; e = e.next {
		if e.move == nil {
			return nil, false
		}
		r = append(r, e.move)
	}
	return r, true
}

// follow returns where a row has gone, or false if it was deleted on the way.
func (r route) follow(id uint64, row int) (uint64, int, bool) {
	for _, m := range r {
		i := slices.IndexFunc(m.from, func(p movedPart) bool { return p.id == id })
		if i < 0 {
			continue
		}
		if m.from[i].deleted.has(row) {
			return 0, 0, false
		}
		id, row = m.into, m.place(i, row)
	}
	return id, row, true
}
