package flow

import (
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Collect reads s into one column for each of its own, in order, and returns
// them with the number of rows. The caller closes s and frees the columns.
func Collect(env *Env, s Stream) ([]*vec.Column, int, error) {
	typs := s.Info().Types
	all := newCollector(env, typs, nil)
	var stages []*collector
	err := Ordered(env, s, func() Stage {
		stages = append(stages, newCollector(env, typs, all))
		return stages[len(stages)-1]
	})
	if err != nil {
		stages = append(stages, all)
	}
	for _, c := range stages {
		for _, col := range c.cols {
			col.Free()
		}
	}
	return all.cols, all.rows, err
}

type collector struct {
	cols    []*vec.Column
	rows    int
	into    *collector
	compact vec.Compactor
}

func newCollector(env *Env, typs []types.Type, into *collector) *collector {
	c := &collector{into: into}
	for _, t := range typs {
		c.cols = append(c.cols, vec.NewColumn(env.Mem, t))
	}
	return c
}

func (c *collector) Add(b *vec.Batch) (bool, error) {
	const fullRows = 32 * vec.BatchRows
	b = c.compact.Compact(b)
	for i, col := range c.cols {
		if err := col.Append(b.Cols[i]); err != nil {
			return false, err
		}
	}
	c.rows += b.Len
	return c.rows >= fullRows, nil
}

func (c *collector) Flush() error {
	for i, col := range c.cols {
		if err := c.into.cols[i].Append(col.Vector()); err != nil {
			return err
		}
		col.Reset()
	}
	c.into.rows += c.rows
	c.rows = 0
	return nil
}
