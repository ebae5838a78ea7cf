package store

import (
	"iter"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
)

// Table is one version of a table, and a format.Source. Its rows are ordered by
// partition value, then by part, then as in the part.
type Table struct {
	version

	db         *DB
	refs       int
	order      func() (*rowOrder, error)
	shared     sharedDicts
	statistics sync.Map // by column
}

// version is what a Table is made of. It holds no counts, so it is freely copied.
type version struct {
	Spec
	parts []part // oldest first

	// These are random, and tell versions apart even after the manifest is read anew.
	defined uint64 // changes with the Spec
	content uint64 // changes with the Spec or the rows
	stamp   uint64 // changes with anything, as when parts are merged

	epoch *epoch
}

// part is a segment of rows, and what has become of them since it was written.
type part struct {
	// id stays for as long as the part's rows keep their numbers. It is not stored.
	id      uint64
	data    *segment
	lookups []lookup // one for each of the table's indexes
	deleted rowSet
	patches patches
}

func (p *part) live() int { return p.data.rows - p.deleted.count }

// newVersion returns an empty table.
func newVersion(spec Spec) version {
	return version{Spec: spec, epoch: new(epoch)}.redefined(spec, nil)
}

// with returns a version that has other rows.
func (v version) with(parts []part) version {
	v.parts, v.content, v.stamp = parts, rand.Uint64(), rand.Uint64()
	return v
}

func (v version) redefined(spec Spec, parts []part) version {
	v.Spec, v.defined = spec, rand.Uint64()
	return v.with(parts)
}

// partWith returns the place of a part, or -1.
func (v *version) partWith(id uint64) int {
	return slices.IndexFunc(v.parts, func(p part) bool { return p.id == id })
}

// newTable returns a version with a count of one, and maps its files. The caller holds db.mu.
func (db *DB) newTable(v version) *Table {
	t := &Table{version: v, db: db, refs: 1}
	t.order = sync.OnceValues(func() (*rowOrder, error) { return orderOf(t.parts) })
	t.shared.acct = db.budget.Open()
	for s := range t.segments() {
		s.retain()
	}
	db.versions[t] = struct{}{}
	return t
}

// segments yields every segment that the table holds, those of indexes included.
func (v *version) segments() iter.Seq[*segment] {
	return func(yield func(*segment) bool) {
		for i := range v.parts {
			if !yield(v.parts[i].data) {
				return
			}
			for _, l := range v.parts[i].lookups {
				if l.rows != nil && !yield(l.rows) || l.keys != nil && !yield(l.keys) {
					return
				}
			}
		}
	}
}

// files yields the segments that are stored.
func (v *version) files() iter.Seq[*segment] {
	return func(yield func(*segment) bool) {
		for s := range v.segments() {
			if s.stored() && !yield(s) {
				return
			}
		}
	}
}

// release is called with db.mu held. The table may be nil.
func (t *Table) release() {
	if t == nil {
		return
	}
	if t.refs--; t.refs > 0 {
		return
	}
	for s := range t.segments() {
		s.release()
	}
	t.shared.acct.Close()
	delete(t.db.versions, t)
}

// Schema returns the table's columns.
func (t *Table) Schema() []types.Field { return t.Fields }

// Rows is the exact number of rows.
func (t *Table) Rows() int64 { return countRows(t.parts) }

func countRows(parts []part) (n int64) {
	for i := range parts {
		n += int64(parts[i].live())
	}
	return n
}

// Scan reads the table, less the rows that zones or an index rule out.
func (t *Table) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	return (&Reading{Table: t}).Scan(env, req)
}

// Close does nothing: the snapshot owns the table.
func (t *Table) Close() {}

// unopened reports whether one of the table's files could not be mapped.
func (v *version) unopened() bool {
	for s := range v.files() {
		if s.openErr != nil {
			return true
		}
	}
	return false
}
