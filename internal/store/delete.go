package store

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/vec"
)

// DeleteRows removes the rows whose ids are the last column of in, which it closes,
// and counts them. The ids are those of a version that this statement has read.
func (tx *Tx) DeleteRows(env *flow.Env, of *Table, in flow.Stream) (int64, error) {
	defer in.Close()
	order, err := of.order()
	if err != nil {
		return 0, err
	}
	marks := make([]rowMarks, len(of.parts))
	for i := range marks {
		marks[i] = newMarks(of.parts[i].data.rows)
	}
	bufs := make([]vec.Buffer, env.Workers(in.Info()))
	err = flow.Drain(env, in, func(w int, b *vec.Batch) error {
		s := new(stretch)
		for i, id := range vec.Data[int64](bufs[w].Convert(b.Cols[len(b.Cols)-1], vec.I64))[:b.Len] {
			if !b.Sel.Has(i) {
				continue
			}
			if !s.has(id) {
				s = order.stretchOf(id)
			}
			marks[s.part].mark(s.row + int(id-s.id))
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	doomed := partRows{}
	for i, m := range marks {
		doomed[of.parts[i].id] = m.set()
	}
	return tx.remove(env, of.Name, doomed)
}

// Truncate removes every row, and counts them.
func (tx *Tx) Truncate(env *flow.Env, name string) (int64, error) {
	t, err := tx.change(name)
	if err != nil || len(t.parts) == 0 {
		return 0, err
	}
	return t.Rows(), tx.observe(env, tx.put(t.with(nil)), &Reading{Table: t}, nil)
}

func (tx *Tx) remove(env *flow.Env, name string, doomed partRows) (int64, error) {
	t, err := tx.change(name)
	if err != nil || doomed.count() == 0 {
		return 0, err
	}
	after := tx.put(t.with(without(t.parts, doomed)))
	if len(t.Views) > 0 {
		removed, err := doomed.selected(env, t)
		if err != nil {
			return 0, err
		}
		defer env.Mem.Release(4 * doomed.count())
		if err := tx.observe(env, after, &Reading{Table: t, only: removed}, nil); err != nil {
			return 0, err
		}
	}
	return t.Rows() - after.Rows(), nil
}

// without deletes some rows, and leaves out the parts that have no others.
func without(parts []part, doomed partRows) (rest []part) {
	for _, p := range parts {
		if p.deleted = p.deleted.union(doomed[p.id]); p.live() > 0 {
			rest = append(rest, p)
		}
	}
	return rest
}
