package store

import (
	"slices"

	"github.com/sumac/sumac/internal/flow"
)

// selection is some rows of a table, by part.
type selection []chosen

// chosen is all the rows of a part, or the listed ones, which ascend.
type chosen struct {
	all  bool
	rows []uint32
}

func (c *chosen) none() bool { return !c.all && len(c.rows) == 0 }

func (t *Table) everyRow() selection { return slices.Repeat(selection{{all: true}}, len(t.parts)) }

// partRows is some rows of a table, by the id of their part.
type partRows map[uint64]rowSet

func (r partRows) count() (n int64) {
	for _, s := range r {
		n += int64(s.count)
	}
	return n
}

// selected returns the rows as a selection of t, and charges the statement for it.
// The caller releases four bytes a row.
func (r partRows) selected(env *flow.Env, t *Table) (selection, error) {
	if err := env.Mem.Reserve(4 * r.count()); err != nil {
		return nil, err
	}
	sel := make(selection, len(t.parts))
	for i := range t.parts {
		if s := r[t.parts[i].id]; s.count > 0 {
			sel[i].rows = s.appendRows(make([]uint32, 0, s.count))
		}
	}
	return sel, nil
}
