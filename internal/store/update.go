package store

import (
	"maps"
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/vec"
)

// updates is what a transaction has updated in one table.
type updates struct {
	rows    partRows
	columns []int
}

// Update sets some columns of some rows, and counts those. The stream, which it
// closes, has a value for each column and then the id of the row, in a version that
// this statement has read. Of several values for one row the first is taken, unless
// repeated is an error to return.
func (tx *Tx) Update(env *flow.Env, of *Table, columns []int, in flow.Stream, repeated error) (int64, error) {
	t, err := tx.change(of.Name)
	if err != nil {
		in.Close()
		return 0, err
	}
	u := &updater{tx: tx, env: env, of: of, table: t, columns: columns, repeated: repeated, parts: slices.Clone(t.parts), last: -1}
	u.moves = slices.ContainsFunc(columns, func(column int) bool { return slices.Contains(t.PartitionBy, column) })
	defer func() { env.Mem.Release(u.reserved) }()
	written, err := u.run(portable.Pack(env, in))
	if err != nil || written.count() == 0 {
		return 0, err
	}
	tx.noteUpdates(t, written, columns)
	return written.count(), u.finish(written)
}

func (tx *Tx) noteUpdates(t *Table, written partRows, columns []int) {
	if !tx.optimistic {
		return
	}
	if tx.updates == nil {
		tx.updates = map[name]*updates{}
	}
	all := tx.updates[t.name()]
	if all == nil {
		all = &updates{rows: partRows{}}
		tx.updates[t.name()] = all
	}
	for id, rows := range written {
		all.rows[id] = all.rows[id].union(rows)
	}
	all.columns = slices.Compact(slices.Sorted(slices.Values(slices.Concat(all.columns, columns))))
}

// updater turns new values, in the order of their rows, into patches.
type updater struct {
	tx        *Tx
	env       *flow.Env
	of, table *Table
	order     *rowOrder // of the ids
	columns   []int
	repeated  error
	moves     bool // a partition column is among them

	parts    []part     // the table's, as patched so far
	patchers []*patcher // by part of the ids
	marks    []rowMarks // likewise
	last     int64      // the id before
	reserved int64

	ids         vec.Buffer
	rows, picks []uint32
}

func (u *updater) run(in flow.Stream) (written partRows, err error) {
	if in, err = sortBy(u.env, in, []int{len(u.columns)}); err != nil {
		return nil, err
	}
	defer in.Close()
	if u.order, err = u.of.order(); err != nil {
		return nil, err
	}
	u.patchers, u.marks = make([]*patcher, len(u.of.parts)), make([]rowMarks, len(u.of.parts))
	if err := flow.Drain(u.env, fewerWorkers{in, 1}, func(_ int, b *vec.Batch) error { return u.add(b) }); err != nil {
		return nil, err
	}
	written = partRows{}
	for i, m := range u.marks {
		if m != nil {
			written[u.of.parts[i].id] = m.set()
		}
	}
	return written, u.apply(false)
}

func (u *updater) add(b *vec.Batch) error {
	s, size := new(stretch), 0
	flush := func() {
		if len(u.rows) == 0 {
			return
		}
		if u.patchers[s.part] == nil {
			u.patchers[s.part] = &patcher{columns: u.columns}
		}
		p := u.patchers[s.part]
		size -= p.size
		p.add(u.rows, u.picks, b.Cols[:len(u.columns)])
		size += p.size
		u.rows, u.picks = u.rows[:0], u.picks[:0]
	}
	for i, id := range vec.Data[int64](u.ids.Convert(b.Cols[len(u.columns)], vec.I64))[:b.Len] {
		if id == u.last {
			if u.repeated != nil {
				return u.repeated
			}
			continue
		}
		if u.last = id; !s.has(id) {
			flush()
			if s = u.order.stretchOf(id); u.marks[s.part] == nil {
				u.marks[s.part] = newMarks(u.of.parts[s.part].data.rows)
			}
			// The runs of a loose part are in no order, and a patcher's rows must ascend.
			if p := u.patchers[s.part]; p != nil && u.of.parts[s.part].data.loose != nil {
				p.flush()
			}
		}
		row := s.row + int(id-s.id)
		u.marks[s.part].mark(row)
		u.rows, u.picks = append(u.rows, uint32(row)), append(u.picks, uint32(i))
	}
	flush()
	if err := u.env.Mem.Reserve(int64(size)); err != nil {
		return err
	}
	if u.reserved += int64(size); u.reserved > u.env.Mem.Share()/4 && !u.moves {
		return u.apply(true)
	}
	return nil
}

// apply lays the values so far over their parts. It folds them in where they are
// too many to keep, or everywhere if memory is tight.
func (u *updater) apply(tight bool) (err error) {
	for i, patcher := range u.patchers {
		at := u.table.partWith(u.of.parts[i].id)
		if patcher == nil || at < 0 {
			continue
		}
		p, newer := &u.parts[at], patcher.flush()
		p.patches, u.patchers[i] = p.patches.with(newer), nil
		if rows, size := (patches{}).with(newer).weight(); !u.moves && (tight || u.tx.mustFold(p, rows, size)) {
			if *p, err = u.tx.fold(u.env, u.table, *p); err != nil {
				return err
			}
		}
	}
	if tight {
		u.env.Mem.Release(u.reserved)
		u.reserved = 0
	}
	return nil
}

// finish makes the patched version current, and holds it to the table's rules.
func (u *updater) finish(written partRows) (err error) {
	tx, env, t := u.tx, u.env, u.table
	var after *Table
	if u.moves {
		after, err = u.move(written)
	} else {
		after = tx.put(t.with(u.parts))
	}
	if err != nil || len(t.Views) == 0 && !t.constrains(u.columns) {
		return err
	}
	added, err := written.selected(env, after)
	if err != nil {
		return err
	}
	u.reserved += 4 * written.count()
	for i := range after.parts {
		added[i].all = t.partWith(after.parts[i].id) < 0 // of the rows that moved
	}
	if err := after.enforce(env, added, u.columns); err != nil || len(t.Views) == 0 {
		return err
	}
	removed, err := written.selected(env, t)
	if err != nil {
		return err
	}
	u.reserved += 4 * written.count()
	return tx.observe(env, after, &Reading{Table: t, only: removed}, &Reading{Table: after, only: added})
}

// move puts the rows whose partition has changed at the end of their new one.
func (u *updater) move(written partRows) (*Table, error) {
	tx, env, t := u.tx, u.env, u.table
	patched, moved := tx.draft(t.with(u.parts)), partRows{}
	parts := slices.Clone(u.parts)
	for i := range parts {
		p := &parts[i]
		if written[p.id].count == 0 {
			continue
		}
		if err := p.data.load(); err != nil {
			return nil, err
		}
		marks := newMarks(p.data.rows)
		p.patches = maps.Clone(p.patches)
		for k, column := range t.PartitionBy {
			for _, x := range p.patches[column] {
				for j := 0; x != nil && j < len(x.rows); j++ {
					if row := int(x.rows[j]); peek(x.values, j).Compare(p.data.runOf(row).key[k]) != 0 {
						marks.mark(row)
					}
				}
			}
			delete(p.patches, column)
		}
		moved[p.id] = marks.set()
	}
	only, err := moved.selected(env, patched)
	if err != nil {
		return nil, err
	}
	u.reserved += 4 * moved.count()
	in, err := (&Reading{Table: patched, only: only}).Scan(env, t.allColumns())
	if err != nil {
		return nil, err
	}
	p, loose, err := tx.load(env, &t.Spec, in, tx.db.looseRows)
	if err != nil {
		return nil, err
	}
	if loose != nil {
		p.id = newPartID()
		tx.db.extend(&t.Spec, &p, loose)
	}
	if parts = without(parts, moved); p.data != nil {
		parts = append(parts, p)
	}
	return tx.put(t.with(parts)), nil
}

// mustFold reports whether a statement that patched so many rows of a part, with so
// many bytes, writes the part anew. A small update leaves that to a merge, unless
// its transaction keeps the merge away.
func (tx *Tx) mustFold(p *part, rows, size int) bool {
	const slack = 4
	if tx.optimistic {
		if allRows, allSize := p.patches.weight(); p.overPatched(allRows/slack, allSize/slack) {
			return true
		}
	}
	return p.overPatched(rows, size)
}

// overPatched reports whether such patches would cost scans, or the log, too much.
func (p *part) overPatched(rows, size int) bool {
	const share, mostBytes = 512, 4 << 20
	return rows > max(p.data.db.looseRows, p.data.rows/share) || size > max(mostBytes, p.data.rows/8)
}

// fold writes a part anew with its patches taken in. Its rows keep their numbers,
// so the deleted ones stay.
func (tx *Tx) fold(env *flow.Env, t *Table, p part) (part, error) {
	if p.data.loose != nil {
		return p, nil
	}
	whole := p
	whole.deleted = rowSet{}
	folded, err := tx.rewrite(env, t, []part{whole})
	folded.id, folded.deleted = p.id, p.deleted
	return folded, err
}

// rewrite makes one part of the rows of several, of which there is at least one.
func (tx *Tx) rewrite(env *flow.Env, t *Table, parts []part) (part, error) {
	in, err := (&Reading{Table: tx.draft(t.with(parts)), apart: true}).Scan(env, t.allColumns())
	if err != nil {
		return part{}, err
	}
	return tx.newPart(&t.Spec, &loader{shape: t.shape(), env: env}, in)
}
