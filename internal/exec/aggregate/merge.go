package aggregate

import (
	"math"
	"slices"
	"sort"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/group"
	"github.com/sumac/sumac/internal/hashtable"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/sorter"
	"github.com/sumac/sumac/internal/vec"
)

// slotChunks merges tables that number their groups alike: direct or keyless ones.
type slotChunks struct {
	*grouped
	table    *agg.Table
	at, end  int
	own      []vec.Mask // by worker: its occupied slots in the chunk
	slots    []uint32   // those of any worker
	rank     []uint32   // by slot of the chunk: its place in slots
	from, to []uint32
	used     vec.Mask
	scratch  group.Scratch
}

func (c *slotChunks) open(morsel int) error {
	c.at = morsel * c.step
	c.end = min(c.at+c.step, c.largest.table.Len())
	return nil
}

func (c *slotChunks) fill() (bool, error) {
	lo, hi := c.at, min(c.end, c.at+vec.BatchRows)
	if c.at = hi; lo == hi {
		return false, nil
	}
	c.own, c.rank = vec.Resize(c.own, len(c.tables)), vec.Resize(c.rank, hi-lo)
	used := c.used.Fill(hi-lo, c.direct == nil)
	for i, w := range c.tables {
		for k, word := range w.table.Occupied(&c.own[i], lo, hi) {
			used[k] |= word
		}
	}
	c.slots = used.Rows(c.slots, hi-lo)
	for n, i := range c.slots {
		c.rank[i] = uint32(n)
	}
	offset(c.slots, lo)
	if err := c.table.Grow(len(c.slots)); err != nil {
		return false, err
	}
	for i, w := range c.tables {
		c.from = c.own[i].Rows(c.from, hi-lo)
		c.to = vec.Resize(c.to, len(c.from))
		simd.LookUp(vec.Cast[int32](c.to), vec.Cast[int32](c.rank), vec.Cast[int32](c.from))
		if err := c.table.Merge(w.table, offset(c.from, lo), c.to); err != nil {
			return false, err
		}
	}
	return true, nil
}

// offset adds first to each of some numbers.
func offset(rows []uint32, first int) []uint32 {
	for part := range slices.Chunk(rows, vec.BatchRows) {
		simd.AddKeys(part, vec.Cast[int32](part), uint32(-first), math.MaxUint32, 1, true)
	}
	return rows
}

func (c *slotChunks) keyColumns(lo, hi int) []*vec.Vector {
	if c.direct == nil {
		return nil
	}
	return c.direct.Keys(&c.scratch, c.slots[lo:hi])
}

func (c *slotChunks) close() {}

// keyChunks merges, by key, the workers' sorted groups and the sorter's rows.
type keyChunks struct {
	*grouped
	table *agg.Table
	list  hashtable.List // the keys of the table's groups
	buf   key.Buffer

	// The workers' groups in the morsel: gathered, then in order.
	gathered hashtable.List
	sources  []groupRef
	sorter   key.Sorter
	entries  key.Keys
	order    []uint32
	firsts   []uint32
	entry    int        // the next one
	from, to [][]uint32 // by worker: the merges that the chunk needs

	reader  *sorter.Reader
	pending *sorter.Batch // read, but for the next chunk
	starts  []uint32
	ids     []uint32
	batch   vec.Batch
}

type groupRef struct{ worker, id uint32 }

func newKeyChunks(r *grouped, table *agg.Table) *keyChunks {
	c := &keyChunks{
		grouped: r, table: table, list: hashtable.NewList(r.env.Mem), gathered: hashtable.NewList(r.env.Mem),
		from: make([][]uint32, len(r.tables)), to: make([][]uint32, len(r.tables)),
		batch: vec.Batch{Cols: make([]*vec.Vector, len(r.in.Types))},
	}
	if r.rows != nil {
		c.reader = r.rows.Reader()
	}
	return c
}

// before returns how many of the ascending keys belong to the morsels before m.
func (c *keyChunks) before(m int, keys key.Keys) (int, error) {
	switch {
	case c.rows != nil:
		return c.rows.Before(m, keys)
	case m == 0:
		return 0, nil
	case m == c.info.Morsels:
		return keys.Len(), nil
	}
	return sort.Search(keys.Len(), func(i int) bool { return keys.Compare(i, c.largest.sorted.list.Keys, m*c.step) >= 0 }), nil
}

func (c *keyChunks) open(morsel int) error {
	c.gathered.Reset()
	c.sources, c.order, c.entry, c.pending = c.sources[:0], nil, 0, nil
	for i, w := range c.tables {
		keys := w.sorted.list.Keys
		start, err := c.before(morsel, keys)
		if err != nil {
			return err
		}
		end, err := c.before(morsel+1, keys)
		if err != nil {
			return err
		}
		if start == end {
			continue
		}
		c.ids = offset(vec.Mask(nil).Rows(c.ids, end-start), start)
		if err := c.gathered.AddRows(keys, c.ids); err != nil {
			return err
		}
		for _, id := range w.sorted.ids[start:end] {
			c.sources = append(c.sources, groupRef{uint32(i), id})
		}
	}
	if len(c.sources) > 0 {
		c.entries, c.order = c.sorter.Sort(c.gathered.Keys, nil)
	}
	if c.reader != nil {
		c.reader.Open(c.rows.Morsel(morsel))
	}
	return nil
}

func (c *keyChunks) fill() (more bool, err error) {
	c.list.Reset()
	for i := range c.from {
		c.from[i], c.to[i] = c.from[i][:0], c.to[i][:0]
	}
	// The chunk ends where a batch starts with a new key.
	entriesLead := false
	for c.reader != nil {
		if c.pending == nil {
			if c.pending, err = c.reader.Next(); err != nil {
				return false, err
			}
		}
		if c.pending == nil || !c.pending.Continues && c.list.Len() > 0 {
			break
		}
		ahead := c.entry + c.step
		if entriesLead = ahead < len(c.order) && c.entries.Compare(ahead, c.pending.Keys, 0) < 0; entriesLead {
			break
		}
		if err := c.absorb(c.pending); err != nil {
			return false, err
		}
		c.pending = nil
	}
	if c.pending == nil || entriesLead {
		if err := c.takeEntries(); err != nil {
			return false, err
		}
	}
	if err := c.table.Grow(c.list.Len()); err != nil {
		return false, err
	}
	for i, w := range c.tables {
		if len(c.from[i]) > 0 {
			if err := c.table.Merge(w.table, c.from[i], c.to[i]); err != nil {
				return false, err
			}
		}
	}
	return c.list.Len() > 0, nil
}

// takeEntries adds whole groups of entries. The sorter's morsels take no account
// of entries, so one may have all of a table's, which are then taken in steps.
func (c *keyChunks) takeEntries() error {
	end := len(c.order)
	if c.reader != nil {
		end = min(end, c.entry+c.step)
	}
	for end > 0 && end < len(c.order) && c.entries.Compare(end, c.entries, end-1) == 0 {
		end++
	}
	return c.takeEntriesTo(end)
}

// takeEntriesTo adds the entries before end to the last group, or to new ones if their keys are later.
func (c *keyChunks) takeEntriesTo(end int) error {
	if c.entry == end {
		return nil
	}
	entries, group := c.entries.Slice(c.entry, end), uint32(c.list.Len()-1)
	if c.firsts = c.firsts[:0]; c.list.Len() == 0 || c.list.Compare(int(group), entries, 0) != 0 {
		c.firsts = append(c.firsts, 0)
	}
	c.firsts = entries.Starts(c.firsts)
	next := 0
	for i, at := range c.order[c.entry:end] {
		if next < len(c.firsts) && c.firsts[next] == uint32(i) {
			group, next = group+1, next+1
		}
		ref := c.sources[at]
		c.from[ref.worker], c.to[ref.worker] = append(c.from[ref.worker], ref.id), append(c.to[ref.worker], group)
	}
	c.entry = end
	return c.list.AddRows(entries, c.firsts)
}

// absorb takes in sorted rows, and the entries whose keys are not past theirs.
func (c *keyChunks) absorb(b *sorter.Batch) error {
	c.starts, c.ids = b.Starts(c.starts), vec.Resize(c.ids, b.Len)
	// ids first holds how many groups begin at or just before each row.
	clear(c.ids)
	id, counted := uint32(c.list.Len()-1), c.list.Len()
	for starts := c.starts; ; {
		due := c.entry < len(c.order) && c.entries.Compare(c.entry, b.Keys, b.Len-1) <= 0
		n := len(starts)
		if due {
			n = b.Keys.UpTo(starts, c.entries, c.entry)
		}
		if n > 0 {
			for _, row := range starts[:n] {
				c.ids[row] = 1
			}
			c.ids[starts[0]] += uint32(c.list.Len() - counted)
			if err := c.list.AddRows(b.Keys, starts[:n]); err != nil {
				return err
			}
			starts, counted = starts[n:], c.list.Len()
		}
		if !due {
			break
		}
		if err := c.takeEntriesTo(c.entry + 1); err != nil {
			return err
		}
	}
	for i, begun := range c.ids {
		id += begun
		c.ids[i] = id
	}
	if err := c.table.Grow(c.list.Len()); err != nil {
		return err
	}
	for i, col := range c.payload {
		c.batch.Cols[col] = b.Cols[i]
	}
	c.batch.Len = b.Len
	if err := c.update(c.table, &c.batch, c.ids, b.Positions); err != nil {
		return err
	}
	return c.env.Ctx.Err()
}

func (c *keyChunks) keyColumns(lo, hi int) []*vec.Vector {
	return c.codec.Decode(&c.buf, c.list.Slice(lo, hi))
}

func (c *keyChunks) close() {
	c.list.Free()
	c.gathered.Free()
	if c.reader != nil {
		c.reader.Close()
	}
}
