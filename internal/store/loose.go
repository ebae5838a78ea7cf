package store

import (
	"context"
	"slices"
	"sync"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/vec"
)

// A small insert makes no file. Its rows go to the log, and to a loose part: one
// whose segment is laid out in memory only when it is first read. The last part of
// a table, if it is loose, grows by the next small insert, and its rows keep their
// numbers. So a loose segment is in the order of arrival, and not of partitions.
const (
	// An insert of up to looseRows and looseBytes is small.
	looseRows, looseBytes = 1024, 64 << 10
	// A loose part stops growing at 1/sealedAt of either, since growing copies it.
	sealedAt = 4
)

// growing reports whether a small insert would be added to the part, were it the last.
func (p *part) growing() bool {
	s := p.data
	return s.loose != nil && s.rows < s.db.looseRows/sealedAt && ownedSize(s.loose...) < looseBytes/sealedAt
}

// withLoose returns parts with some owned rows after them, and the number of the
// first of those in the last part.
func (db *DB) withLoose(spec *Spec, parts []part, cols []*vec.Vector) ([]part, int) {
	parts = slices.Clone(parts)
	if len(parts) == 0 || !parts[len(parts)-1].growing() {
		parts = append(parts, part{id: newPartID()})
	}
	p := &parts[len(parts)-1]
	db.extend(spec, p, cols)
	return parts, p.data.rows - cols[0].Len
}

// extend adds owned rows to a part that is loose, or has no segment yet.
func (db *DB) extend(spec *Spec, p *part, cols []*vec.Vector) {
	if cols = slices.Clone(cols); p.data != nil {
		for i, v := range p.data.loose {
			cols[i] = concat(v, cols[i])
		}
	}
	p.data = db.looseSegment(spec.shape(), cols, nil)
	p.lookups = make([]lookup, len(spec.Indexes))
	for i, x := range spec.Indexes {
		p.lookups[i] = db.looseLookup(p.data, x)
	}
}

// looseLookup has no rows segment: a loose part is searched by reading it.
func (db *DB) looseLookup(data *segment, x Index) lookup {
	if !x.coded() {
		return lookup{}
	}
	v := data.loose[x.Columns[0]]
	return lookup{keys: db.looseSegment(keysShape(v.Type), []*vec.Vector{v}, data)}
}

// looseSegment returns a segment of owned columns, or the keys of an index on one.
func (db *DB) looseSegment(sh shape, cols []*vec.Vector, indexed *segment) *segment {
	s := &segment{shape: sh, db: db, rows: cols[0].Len, loose: cols}
	s.load = sync.OnceValue(func() error {
		acct := db.scratch.Open()
		defer acct.Close()
		l := &loader{shape: sh, env: flow.NewEnv(context.Background(), 1, acct), unsorted: true}
		if indexed != nil {
			if err := indexed.load(); err != nil {
				return err
			}
			l.ofIndex, l.cuts = true, indexed.starts
			l.env.Tuning.BatchRows = 1 // so that no piece spans a cut
		}
		defer l.free()
		if err := l.stage(flow.FromVectors(l.env, cols, s.rows, nil, nil)); err != nil {
			return err
		}
		m, err := newImage(l)
		if err != nil {
			return err
		}
		defer m.freeWriters()
		return m.toHeap(s)
	})
	return s
}

// loosen returns the staged rows as owned columns, or nil if they are not few.
func (l *loader) loosen() []*vec.Vector {
	if l.rows.Load() > int64(l.fewRows) || len(l.pieces) == 0 {
		return nil
	}
	cols, size := make([]*vec.Vector, len(l.types)), 0
	var flat vec.Buffer
	for column, t := range l.types {
		var list []*vec.Vector
		for _, p := range l.pieces {
			if p.data == nil {
				return nil
			}
			c := &p.cells[column]
			v := c.vector(t, p.rows, p.data)
			switch {
			case int(c.nulls) == p.rows:
				v = *vec.Constant(vec.NullOf(t), p.rows)
			case c.coded && l.codings[column].given != nil:
				v.Dict = l.codings[column].given
			case c.coded:
				v.Dict = &vec.Dict{Values: l.stagers[p.worker].coders[column].entries.vector()}
			}
			if size += p.rows * vec.PhysOf(t).Size(); t.IsBytes() {
				size += textSize(flat.Flatten(&v))
			}
			if size > looseBytes {
				return nil
			}
			list = append(list, own(&v))
		}
		cols[column] = concat(list...)
	}
	return cols
}
