package store

import (
	"iter"
	"slices"
	"sync"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Spec describes a table.
type Spec struct {
	Name        string
	Fields      []types.Field
	PartitionBy []int
	Temp        bool // kept in memory even though the database has a folder
}

// Table is one version of a table, and a format.Source. Its rows are ordered by
// partition value, then by segment, then as in the segment.
type Table struct {
	Spec
	indexes []indexSpec
	parts   []part // oldest first

	db         *DB
	refs       int
	order      func() (*rowOrder, error)
	shared     sharedDicts
	statistics sync.Map // by column
}

// part is a segment of rows, with one lookup for each of the table's indexes.
type part struct {
	data    *segment
	lookups []lookup
}

// newTable returns a version with a count of one. The caller holds db.mu.
func (db *DB) newTable(spec Spec, indexes []indexSpec, parts []part) *Table {
	t := &Table{Spec: spec, indexes: indexes, parts: parts, db: db, refs: 1}
	t.order = sync.OnceValues(t.sortChunks)
	t.shared.acct = db.budget.Open()
	for s := range t.files() {
		s.refs++
	}
	db.versions[t] = struct{}{}
	return t
}

// files yields every segment that the table holds, those of indexes included.
func (t *Table) files() iter.Seq[*segment] {
	return func(yield func(*segment) bool) {
		for _, p := range t.parts {
			if !yield(p.data) {
				return
			}
			for _, l := range p.lookups {
				if !yield(l.rows) || l.keys != nil && !yield(l.keys) {
					return
				}
			}
		}
	}
}

// retainAll and releaseAll are called with db.mu held.
func retainAll(tables []*Table) []*Table {
	for _, t := range tables {
		t.refs++
	}
	return tables
}

func releaseAll(tables []*Table) {
	for _, t := range tables {
		if t.refs--; t.refs > 0 {
			continue
		}
		for s := range t.files() {
			s.release()
		}
		t.shared.acct.Close()
		delete(t.db.versions, t)
	}
}

func comparePartitions(a, b []vec.Value) int { return slices.CompareFunc(a, b, vec.Value.Compare) }

// Schema returns the table's columns.
func (t *Table) Schema() []types.Field { return t.Fields }

// Rows is the exact number of rows.
func (t *Table) Rows() int64 { return countRows(t.parts) }

func countRows(parts []part) (n int64) {
	for _, p := range parts {
		n += int64(p.data.rows)
	}
	return n
}

// Scan reads the table, less the rows that zones or an index rule out.
func (t *Table) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	return (&Reading{Table: t}).Scan(env, req)
}

// Close does nothing: the snapshot owns the table.
func (t *Table) Close() {}

// shape is what the table's data segments must hold.
func (s *Spec) shape() shape {
	typs := make([]types.Type, len(s.Fields))
	for i, f := range s.Fields {
		typs[i] = f.Type
	}
	return shape{types: typs, partitionBy: s.PartitionBy}
}

// allColumns requests every column.
func (s *Spec) allColumns() format.Request {
	columns := make([]int, len(s.Fields))
	for i := range columns {
		columns[i] = i
	}
	return format.Request{Columns: columns}
}

// unopened reports whether one of the table's files could not be mapped.
func (t *Table) unopened() bool {
	for s := range t.files() {
		if s.openErr != nil {
			return true
		}
	}
	return false
}
