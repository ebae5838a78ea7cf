package aggregate

import (
	"slices"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/hashtable"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// partitionWork is about the fewest groups and rows that a morsel of partitions has.
	partitionWork = 4 * vec.BatchRows
	// widestGroup is how many times its usual size a group may come to, with sums of widely spread numbers.
	widestGroup = 64
)

// mayScatter reports whether the groups can still be finished by hash.
func (g *grouping) mayScatter() bool {
	return g.unordered && !g.sorts.Load() && !g.env.Tuning.Spill && g.env.Mem.Used() < g.env.Mem.Share()/tablesPerShare
}

// scatters reports whether they will be, now that all the input is in.
func (g *grouping) scatters() bool {
	var work int64
	for _, w := range g.workers {
		if w != nil {
			work += int64(w.table.Len()) + w.scattered
		}
	}
	chunk := max(partitionWork, 2*work/partitions) * widestGroup * int64(g.set.GroupBytes())
	return g.mayScatter() && chunk*int64(g.env.Pool.Threads()) < g.env.Mem.Share()/tablesPerShare
}

// dealGroups puts the worker's groups in the order of their partitions, and drops the hash table.
func (w *groupWorker) dealGroups() (err error) {
	if w.scatter != nil {
		if err := w.scatter.seal(w.env); err != nil {
			return err
		}
		w.scatter.open.Free()
	}
	defer w.hash.Free()
	var order []uint32
	order, w.starts = new(dealer).deal(w.hash.Keys.Keys)
	w.sorted.list = hashtable.NewList(w.env.Mem)
	if len(order) == 0 {
		return nil
	}
	if w.sorted.ids, err = mem.Append(w.env.Mem, nil, order); err != nil {
		return err
	}
	return w.sorted.list.AddRows(w.hash.Keys.Keys, order)
}

// cutPartitions makes morsels of neighbouring partitions, and returns the groups and rows in all.
func (r *grouped) cutPartitions() (work int64) {
	least, since := int64(min(partitionWork, r.env.Tuning.Morsel())), int64(0)
	r.cuts = []int{0}
	for p := range partitions {
		if since += r.sizeOf(p, p+1); since >= least || p == partitions-1 {
			r.cuts, work, since = append(r.cuts, p+1), work+since, 0
		}
	}
	return work
}

// sizeOf counts the groups and rows of some partitions.
func (r *grouped) sizeOf(lo, hi int) (size int64) {
	for _, w := range r.tables {
		size += int64(w.starts[hi] - w.starts[lo])
		for i := 0; w.scatter != nil && i < len(w.scatter.runs); i++ {
			starts := &w.scatter.runs[i].starts
			size += int64(starts[hi] - starts[lo])
		}
	}
	return size
}

// hashChunks groups a morsel's scattered rows, and the workers' groups that belong with them.
type hashChunks struct {
	*grouped
	table   *agg.Table
	hash    *hashtable.Table
	lo, hi  int // the partitions that are left
	buf     key.Buffer
	bufs    []vec.Buffer
	payload vec.Batch
	batch   vec.Batch
}

func newHashChunks(r *grouped, table *agg.Table) *hashChunks {
	return &hashChunks{
		grouped: r, table: table, hash: hashtable.New(r.env),
		bufs: make([]vec.Buffer, len(r.payload)), batch: vec.Batch{Cols: make([]*vec.Vector, len(r.in.Types))},
	}
}

func (c *hashChunks) open(morsel int) error {
	c.lo, c.hi = c.cuts[morsel], c.cuts[morsel+1]
	return nil
}

func (c *hashChunks) fill() (bool, error) {
	lo, hi := c.lo, c.hi
	if c.lo = hi; lo == hi {
		return false, nil
	}
	c.hash.Reset()
	for _, w := range c.tables {
		for i := 0; w.scatter != nil && i < len(w.scatter.runs); i++ {
			r := &w.scatter.runs[i]
			if err := eachBatch(r.cols, int(r.starts[lo]), int(r.starts[hi]), c.bufs, &c.payload, c.absorb); err != nil {
				return false, err
			}
		}
	}
	for _, w := range c.tables {
		at := int(w.starts[lo])
		for from := range slices.Chunk(w.sorted.ids[at:w.starts[hi]], vec.BatchRows) {
			to, err := c.insert(w.sorted.list.Slice(at, at+len(from)))
			if at += len(from); err == nil {
				err = c.table.Merge(w.table, from, to)
			}
			if err != nil {
				return false, err
			}
		}
	}
	return c.hash.Len() > 0, c.env.Ctx.Err()
}

func (c *hashChunks) insert(keys key.Keys) ([]uint32, error) {
	ids, err := c.hash.Insert(keys)
	if err != nil {
		return nil, err
	}
	return ids, c.table.Grow(c.hash.Len())
}

// absorb takes in the rows of c.payload.
func (c *hashChunks) absorb(keys key.Keys) error {
	ids, err := c.insert(keys)
	if err != nil {
		return err
	}
	for i, col := range c.grouped.payload {
		c.batch.Cols[col] = c.payload.Cols[i]
	}
	c.batch.Len = len(ids)
	return c.update(c.table, &c.batch, ids, nil)
}

func (c *hashChunks) keyColumns(lo, hi int) []*vec.Vector {
	return c.codec.Decode(&c.buf, c.hash.Keys.Slice(lo, hi))
}

func (c *hashChunks) close() { c.hash.Free() }
