package aggregate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/hashtable"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/sorter"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// HelperGroups is the least number of groups that repays starting a helper.
	HelperGroups = 4000
	// A group that holds values costs as much to finish as one more for each
	// valuesPerGroup of them.
	valuesPerGroup = 8
	// morselWork is about how many groups' worth of work a morsel of the result is.
	morselWork = 2 * vec.BatchRows
	// A morsel is copied several times as it is finished, so one of long text has fewer groups.
	stepsPerShare = 16
)

// A grouped is the stream of one grouping's result. Its morsels are ranges of
// keys. A cursor merges a range of every worker's table into a small one of its
// own, and rounds and builds rows from that, so nothing shared is written.
type grouped struct {
	*grouping
	info   flow.Info
	tables []*groupWorker // the workers that ran
	rows   *sorter.Result // nil if nothing went to the sorter
	// byKey is set when tables are read through their sorted keys. Otherwise they
	// all number their groups alike, in key order.
	byKey   bool
	cuts    []int // in a finish by hash, the first partition of each morsel, and the end
	largest *groupWorker
	step    int // the groups of the largest table in a morsel
	next    flow.Counter
}

func (g *grouping) finish() (flow.Stream, error) {
	if len(g.keys) == 0 { // there is a group even if no row came
		if err := g.worker(0).table.Grow(1); err != nil {
			return nil, err
		}
	}
	r := &grouped{grouping: g, byKey: len(g.keys) > 0 && g.direct == nil || g.sorter != nil, largest: g.worker(0)}
	var held int64
	for _, w := range g.workers {
		if w == nil {
			continue
		}
		if r.tables, held = append(r.tables, w), held+w.rows; w.table.Len() > r.largest.table.Len() {
			r.largest = w
		}
	}
	if g.scatters() {
		return r.finishByHash()
	}
	groups := int64(r.largest.table.Len())
	work := groups
	if g.set.HoldsValues() {
		work += held / valuesPerGroup
	}
	r.step = int(max(1, morselWork*groups/max(1, work)))
	if g.set.HoldsText() || !g.codec.Packed() {
		room := g.env.Mem.Share() / int64(stepsPerShare*g.env.Pool.Threads())
		r.step = int(max(1, min(int64(r.step), groups*room/(1+g.env.Mem.Used()))))
	}
	if rows := g.env.BatchFor(len(g.calls)); rows < vec.BatchRows {
		r.step = min(r.step, rows)
	}
	if g.env.Tuning.MorselRows > 0 {
		r.step = g.env.Tuning.MorselRows
	}
	r.info = flow.Info{Rows: groups, Morsels: (int(groups) + r.step - 1) / r.step}

	err := g.env.Pool.For(len(r.tables), r.helpers(work), func(_, i int) error { return r.seal(r.tables[i]) })
	if err == nil && g.sorter != nil {
		if r.rows, err = g.sorter.Finish(); err == nil {
			r.info.Rows, r.info.Morsels, work = groups+r.rows.Rows(), r.rows.Morsels(), work+r.rows.Rows()
		}
	}
	if err != nil {
		return nil, err
	}
	r.info.Workers = min(r.helpers(work), r.affordable())
	r.describe()
	return r, r.rehearse()
}

func (r *grouped) finishByHash() (flow.Stream, error) {
	err := r.env.Pool.For(len(r.tables), r.helpers(int64(r.largest.table.Len())), func(_, i int) error {
		return cmp.Or(r.tables[i].table.Seal(), r.tables[i].dealGroups())
	})
	if err != nil {
		return nil, err
	}
	work := r.cutPartitions()
	r.info = flow.Info{Rows: work, Morsels: len(r.cuts) - 1, Workers: r.helpers(work)}
	r.describe()
	return r, r.rehearse()
}

// rehearse rounds any products once ahead of time, so that one which needs more
// bits is found while the statement can still start again.
func (r *grouped) rehearse() error {
	if r.giveStates || !slices.ContainsFunc(r.calls, func(c agg.Call) bool { return c.Func.Name == "product" }) {
		return nil
	}
	err := flow.Drain(r.env, r, func(int, *vec.Batch) error { return nil })
	r.next = flow.Counter{}
	return err
}

// helpers is how many workers some work is worth. It follows the workers that
// read the input, unless that was one and left a great deal.
func (r *grouped) helpers(work int64) int {
	ran := len(r.tables)
	if work > 16*morselWork {
		ran = r.env.Pool.Threads()
	}
	return int(max(1, min(int64(ran), work/HelperGroups)))
}

// affordable is how many workers have room to finish groups at once, where the sums
// are of widely spread numbers. Each has a table of about morselWork groups.
func (r *grouped) affordable() int {
	chunk := int64(1)
	for _, w := range r.tables {
		chunk = max(chunk, morselWork*w.table.OutlierBytes()/int64(max(1, w.table.Len())))
	}
	return int(max(1, min(r.env.Mem.Share()/tablesPerShare/chunk, int64(r.env.Pool.Threads()))))
}

func (r *grouped) seal(w *groupWorker) error {
	defer w.table.Rest()
	if err := w.table.Seal(); err != nil || !r.byKey {
		return err
	}
	if w.scatter != nil {
		if err := w.startWriter(); err != nil {
			return err
		}
	}
	return w.sortGroups()
}

func (a *aggregation) resultTypes() []types.Type {
	typs, nkeys := a.node.Types(), len(a.node.Keys)
	if a.giveStates && !a.node.GivesStates {
		return slices.Replace(slices.Clone(typs), nkeys, nkeys+len(a.node.Calls), types.Of(types.Blob))
	}
	return typs
}

// describe fills in the columns of the result, and reports the strategy.
func (r *grouped) describe() {
	typs := r.resultTypes()
	r.info.Types, r.info.Domains = typs, make([]flow.Domain, len(typs))
	for i, k := range r.keys {
		switch {
		case r.spelling[k] != physical.None:
		case r.byKey:
			r.info.Domains[k] = r.codec.Domain(i)
		default:
			r.info.Domains[k] = r.direct.Domain(i)
		}
	}
	strategy := "keyless"
	if r.direct != nil {
		strategy = fmt.Sprintf("direct, %d slots", r.direct.Slots())
	} else if len(r.keys) > 0 {
		strategy = fmt.Sprintf("hash, %d groups in the largest table", r.largest.table.Len())
	}
	if r.rows != nil {
		strategy += fmt.Sprintf("; sort, %d rows", r.rows.Rows())
	}
	if r.cuts != nil {
		strategy += fmt.Sprintf("; partitions, %d rows and groups", r.info.Rows)
	}
	r.env.Report("strategy", strategy)
	r.env.Report("workers", fmt.Sprintf("%d to group, %d to finish", len(r.tables), r.env.Workers(r.info)))
}

func (r *grouped) Info() flow.Info { return r.info }

// Close does nothing: the aggregation frees its groupings.
func (r *grouped) Close() {}

func (r *grouped) Cursor() (flow.Cursor, error) {
	c := &groupCursor{grouped: r, table: r.set.NewTable()}
	if len(r.keys) > 0 {
		c.table.Dense()
	}
	switch {
	case r.cuts != nil:
		c.chunks = newHashChunks(r, c.table)
	case r.byKey:
		c.chunks = newKeyChunks(r, c.table)
	default:
		c.chunks = &slotChunks{grouped: r, table: c.table}
	}
	return c, nil
}

// A chunker merges one morsel into a table, some whole groups at a time.
type chunker interface {
	open(morsel int) error
	// fill puts the next groups in the empty table, and reports
	// whether the morsel had any more.
	fill() (bool, error)
	// keyColumns returns the keys of groups lo to hi of the table.
	keyColumns(lo, hi int) []*vec.Vector
	close()
}

type groupCursor struct {
	*grouped
	chunks chunker
	table  *agg.Table
	at     int // the table's next group
	states vec.Buffer
	consts []*vec.Vector // by column, where it is the same in every row
	out    vec.Batch
}

func (c *groupCursor) Claim() (int, error) {
	m := c.next.Claim(c.info.Morsels)
	if m == flow.Done {
		return m, nil
	}
	c.table.Reset()
	c.at, c.out.Pos, c.out.Len = 0, flow.Start(m), 0
	return m, c.chunks.open(m)
}

func (c *groupCursor) Next() (*vec.Batch, error) {
	for c.at == c.table.Len() {
		c.table.Reset()
		c.at = 0
		more, err := c.chunks.fill()
		if err == nil {
			err = c.table.Seal()
		}
		if err != nil || !more {
			return nil, err
		}
	}
	lo, hi := c.at, min(c.table.Len(), c.at+min(c.env.Tuning.Batch(), c.env.BatchFor(len(c.calls))))
	var results []*vec.Vector
	if !c.giveStates {
		var err error
		if results, hi, err = c.results(lo, hi); err != nil {
			return nil, err
		}
	}
	c.at, c.out.Pos, c.out.Len = hi, c.out.Pos+int64(c.out.Len), hi-lo
	c.startColumns()
	for i, v := range c.chunks.keyColumns(lo, hi) {
		c.out.Cols[c.keys[i]] = v
	}
	values := c.out.Cols[len(c.node.Keys):]
	if c.giveStates {
		var err error
		values[0], err = c.encode(lo, hi)
		return &c.out, err
	}
	copy(values, results[:len(c.node.Calls)])
	for _, k := range c.keys {
		if call := c.spelling[k]; call != physical.None {
			c.out.Cols[k] = results[call]
		}
	}
	return &c.out, nil
}

// results finishes groups from lo to at most hi, and returns where it stopped. The
// groups before a bad one go first, so that neither the error nor a LIMIT depends
// on where batches are cut.
func (c *groupCursor) results(lo, hi int) (_ []*vec.Vector, end int, err error) {
	for {
		results, err := c.table.Finish(lo, hi)
		if hi == lo+1 || !fault.Is(err, fault.Value) {
			return results, hi, err
		}
		hi = (lo + hi) / 2
	}
}

// startColumns makes every key NULL, and fills in the number of the set.
func (c *groupCursor) startColumns() {
	if typs := c.info.Types; c.consts == nil {
		c.consts, c.out.Cols = make([]*vec.Vector, len(typs)), make([]*vec.Vector, len(typs))
		if c.node.Sets != nil {
			for k := range c.node.Keys {
				c.consts[k] = vec.Constant(vec.NullOf(typs[k]), 1)
			}
			c.consts[len(typs)-1] = vec.Constant(vec.IntOf(types.Of(types.BigInt), int64(c.number)), 1)
		}
	}
	for i, v := range c.consts {
		if v != nil {
			v.Len, c.out.Cols[i] = c.out.Len, v
		}
	}
}

func (c *groupCursor) encode(lo, hi int) (*vec.Vector, error) {
	v := c.states.Reset(types.Of(types.Blob), vec.Spans, hi-lo)
	for i := range hi - lo {
		heap, err := c.table.Encode(v.Heap, uint32(lo+i))
		if err != nil {
			return nil, err
		}
		c.states.SetTail(i, heap)
	}
	return v, nil
}

func (c *groupCursor) Close() {
	c.chunks.close()
	c.table.Free()
}

// sortedGroups is the groups of one worker's table, in key order.
type sortedGroups struct {
	list hashtable.List
	ids  []uint32
}

// sortGroups fills in w.sorted, and drops the hash table.
func (w *groupWorker) sortGroups() (err error) {
	acct, s := w.env.Mem, &w.sorted
	s.list = hashtable.NewList(acct)
	if w.hash == nil {
		if s.ids, err = mem.Extend(acct, s.ids, w.table.Len()); err != nil {
			return err
		}
		s.ids = s.ids[:0]
		for lo := 0; lo < w.table.Len(); lo += vec.BatchRows {
			hi, n := min(w.table.Len(), lo+vec.BatchRows), len(s.ids)
			s.ids = s.ids[:n+len(offset(w.table.Occupied(&w.mask, lo, hi).Rows(s.ids[n:], hi-lo), lo))]
		}
		for ids := range slices.Chunk(s.ids, vec.BatchRows) {
			keys, err := w.codec.Encode(&w.keyBuf, w.direct.Keys(&w.scratch, ids), len(ids))
			for i := 0; i < len(ids) && err == nil; i++ {
				err = s.list.Add(keys, i)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	s.list, w.hash.Keys = w.hash.Keys, s.list
	w.hash.Free()
	if s.list.Len() == 0 {
		return nil
	}
	scratch := int64(s.list.Len()) * key.SortBytes
	if err := acct.Reserve(scratch); err != nil {
		return err
	}
	defer acct.Release(scratch)
	keys, ids := new(key.Sorter).Sort(s.list.Keys, nil)
	copy(s.list.Words, keys.Words)
	copy(s.list.Spans, keys.Spans)
	s.ids, err = mem.Extend(acct, s.ids, len(ids))
	copy(s.ids, ids)
	return err
}

func (s *sortedGroups) free(acct *mem.Account) {
	s.list.Free()
	mem.Free(acct, s.ids)
	s.ids = nil
}
