package store

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/vec"
)

// Insert appends the rows of in, which it closes, and counts them.
func (tx *Tx) Insert(env *flow.Env, name string, in flow.Stream) (int64, error) {
	t, err := tx.change(name)
	if err != nil {
		in.Close()
		return 0, err
	}
	p, loose, err := tx.load(env, &t.Spec, in, tx.db.looseRows)
	if err != nil || p.data == nil && loose == nil {
		return 0, err
	}
	after, added := tx.add(t, p, loose)
	if err := tx.admit(env, after, added); err != nil {
		return 0, err
	}
	return after.Rows() - t.Rows(), tx.mergeOwn(env, after)
}

// add puts a part, or else some owned rows, after the rows of t.
func (tx *Tx) add(t *Table, p part, loose []*vec.Vector) (*Table, selection) {
	if loose == nil {
		after := tx.put(t.with(append(t.parts[:len(t.parts):len(t.parts)], p)))
		added := make(selection, len(after.parts))
		added[len(t.parts)].all = true
		return after, added
	}
	parts, first := tx.db.withLoose(&t.Spec, t.parts, loose)
	added := make(selection, len(parts))
	added[len(parts)-1].rows = sequence(first, loose[0].Len)
	return tx.put(t.with(parts)), added
}

// admit holds added rows to the table's rules, and has its views take them in.
func (tx *Tx) admit(env *flow.Env, t *Table, added selection) error {
	if err := t.enforce(env, added, nil); err != nil {
		return err
	}
	return tx.observe(env, t, nil, &Reading{Table: t, only: added})
}

func (tx *Tx) observe(env *flow.Env, t *Table, removed, added *Reading) error {
	if len(t.Views) == 0 {
		return nil
	}
	c := Change{Table: t}
	if removed != nil {
		c.Removed = removed
	}
	if added != nil {
		c.Added = added
	}
	return tx.Observe(env, c)
}

// sequence returns n numbers from first on.
func sequence(first, n int) []uint32 {
	rows := make([]uint32, n)
	for i := range rows {
		rows[i] = uint32(first + i)
	}
	return rows
}

// load makes a part of rows in any order, and closes in. If there are at most few,
// it returns them as owned columns instead. With no rows it returns neither.
func (tx *Tx) load(env *flow.Env, spec *Spec, in flow.Stream, few int) (p part, loose []*vec.Vector, err error) {
	if in = portable.Pack(env, in); len(spec.PartitionBy) > 0 {
		if in, err = sortBy(env, in, spec.PartitionBy); err != nil {
			return p, nil, err
		}
	}
	l := &loader{shape: spec.shape(), env: env, fewRows: few}
	p, err = tx.newPart(spec, l, in)
	return p, l.loose, err
}

// newPart returns one indexed part of rows in partition order, and closes in. The
// part has no segment if the loader makes none.
func (tx *Tx) newPart(spec *Spec, l *loader, in flow.Stream) (p part, err error) {
	if p.data, err = tx.newSegment(spec, l, in); p.data == nil {
		return p, err
	}
	p.id = newPartID()
	for _, x := range spec.Indexes {
		lookup, err := tx.newLookup(l.env, spec, p.data, x)
		if err != nil {
			return part{}, err
		}
		p.lookups = append(p.lookups, lookup)
	}
	return p, nil
}

// newSegment loads in, and closes it. It returns nil if there are no rows, or they stay loose.
func (tx *Tx) newSegment(spec *Spec, l *loader, in flow.Stream) (*segment, error) {
	defer l.free()
	db := tx.db
	if l.stored = !spec.Temp; spec.Temp {
		l.lender = db
	}
	if err := l.stage(in); err != nil || len(l.pieces) == 0 || l.loose != nil {
		return nil, err
	}
	m, err := newImage(l)
	if err != nil {
		return nil, err
	}
	defer m.freeWriters()
	rows := int(l.rows.Load())
	if spec.Temp {
		s := &segment{shape: l.shape, db: db, rows: rows, acct: db.budgetOf(spec.Owner).Open(), load: func() error { return nil }}
		tx.hold(func() *segment { return s })
		if err := m.toMemory(s); err != nil {
			return nil, err
		}
		return s, nil
	}
	return tx.writeSegment(l.env, rows, l.shape, m.toFile)
}

// writeSegment has fill write a new file, makes it durable, and maps it.
func (tx *Tx) writeSegment(env *flow.Env, rows int, sh shape, fill func(*output) error) (*segment, error) {
	file, err := tx.newFile(env.Ctx)
	if err == nil {
		err = tx.db.folder.write(file, fill)
	}
	if err != nil {
		return nil, err
	}
	s := tx.hold(func() *segment { return tx.db.storedSegment(file, rows, sh) })
	if err := s.load(); err != nil {
		return nil, err
	}
	return s, nil
}

// hold keeps the segment that get returns, under db.mu, until the statement ends.
func (tx *Tx) hold(get func() *segment) *segment {
	tx.db.mu.Lock()
	defer tx.db.mu.Unlock()
	s := get()
	s.retain()
	tx.made = append(tx.made, s)
	return s
}
