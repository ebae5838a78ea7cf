package aggregate

import (
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/group"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/sorter"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// Direct tables may have this many slots in all for each input row, beyond a
	// few that are always cheap. Past that, clearing and reading them costs more
	// than they save.
	slotsPerRow, freeSlots = 2, 1 << 12
	// Hashing a row costs about as much as clearing and reading slotsPerHash slots.
	slotsPerHash = 6
	// blindSlots is the limit when the number of rows is unknown.
	blindSlots = 1 << 16
	// tablesPerShare leaves most of a statement's memory to the sorter.
	tablesPerShare = 4
	// A table of up to smallTable groups and smallText bytes of text is held whatever the memory.
	smallTable, smallText = 1 << 12, 1 << 20
	// A hash table takes no more keys once it has TrialGroups and nearly every row
	// brought one, or once it has MaxGroups. Sorting then costs less.
	TrialGroups, MaxGroups = 1 << 16, 1 << 18
	// Where far more are expected, and the rest can be scattered, it keeps to hotGroups, which stay in the cache.
	hotGroups = 1 << 14
	// A closed table is still tried for each row while one in hitsWanted is in it.
	hitsWanted = 4
	// A direct table takes batches whole unless under one row in directSparse is selected.
	directSparse = 3
)

// A grouping groups the input by one set of keys. Each worker fills a table of
// its own. Rows whose keys it has no room for go to a sorter, which can spill, and
// the two are merged in key order as the result is read.
type grouping struct {
	*aggregation
	set     *agg.Set
	number  int   // of the grouping set
	keys    []int // indexes into the node's keys
	columns []int // of the input, for each of those
	types   []types.Type
	codec   *key.Codec
	direct  *group.Direct // nil if keys are hashed, or there are none
	payload []int         // the input columns that the sorter carries
	in      flow.Info
	// unordered allows a finish by hash, until sorts says that some rows have gone to the sorter.
	unordered  bool
	sorts      atomic.Bool
	manyGroups bool // are expected

	workers []*groupWorker // nil for one that got no batch
	start   sync.Once
	sorter  *sorter.Sorter // nil until needed
}

func newGrouping(a *aggregation, set *agg.Set, in flow.Info, number int, keys []int, sets int) *grouping {
	env := a.env
	g := &grouping{aggregation: a, set: set, number: number, keys: keys, in: in, workers: make([]*groupWorker, env.Workers(in))}
	if g.payload = set.Columns(); a.origin != nil {
		g.payload = []int{len(a.node.Keys)}
	}
	var cols []key.Column
	var domains []flow.Domain
	for _, k := range keys {
		col := k
		if a.origin == nil {
			col = a.node.Keys[k]
		}
		g.columns, g.types, domains = append(g.columns, col), append(g.types, in.Types[col]), append(domains, in.Domain(col))
		cols = append(cols, key.Column{Type: in.Types[col], Domain: in.Domain(col)})
	}
	g.codec = key.New(cols)

	limit := int64(blindSlots)
	if in.Rows != flow.Unknown && env.Tuning.Strategy != flow.Direct {
		limit = freeSlots + slotsPerRow*min(in.Rows, 1<<40)/int64(len(g.workers))
	}
	limit = min(limit, env.Mem.Share()/int64(tablesPerShare*sets*len(g.workers)*set.GroupBytes()))
	if s := env.Tuning.Strategy; len(keys) > 0 && (s == "" || s == flow.Direct) {
		g.direct = group.NewDirect(g.types, domains, int(limit))
	}
	g.settle()
	return g
}

func (g *grouping) settle() {
	g.unordered = g.node.Unordered && len(g.keys) > 0 && g.direct == nil && !g.set.Positional() && !g.set.HoldsText()
	g.manyGroups = g.unordered && g.node.Estimate() > 2*MaxGroups
}

// reconsider gives up direct tables, before any has a row, if the first batch and the
// optimiser agree that a filter leaves far fewer rows than those have slots.
func (g *grouping) reconsider(first *vec.Batch) {
	if g.direct == nil || g.direct.Slots() <= blindSlots || g.env.Tuning.Strategy != "" || len(g.covered) > 0 {
		return
	}
	affordable := float64(g.direct.Slots()*len(g.workers)) / slotsPerHash
	if float64(g.in.Rows)*float64(first.Sel.Count(first.Len)) < affordable*float64(first.Len) && g.node.Input.Estimate() < affordable {
		g.direct = nil
		g.settle()
	}
}

func (g *grouping) worker(i int) *groupWorker {
	if g.workers[i] == nil {
		w := &groupWorker{grouping: g, table: g.set.NewTable()}
		if len(g.keys) > 0 && g.direct == nil {
			w.hash = group.NewHash(g.env, g.codec)
			w.table.Dense()
		}
		w.bypass = w.hash != nil && g.env.Tuning.Strategy == flow.Sort
		g.workers[i] = w
	}
	return g.workers[i]
}

func (g *grouping) startSorter() {
	spec := sorter.Spec{Codec: g.codec, Stable: g.origin != nil || g.set.Positional(), Rivals: len(g.groupings) - 1}
	for _, col := range g.payload {
		spec.Types, spec.Domains = append(spec.Types, g.in.Types[col]), append(spec.Domains, g.in.Domain(col))
	}
	g.sorter = sorter.New(g.env, spec)
}

// update takes in a batch laid out as the input is, whether rows or states.
func (g *grouping) update(t *agg.Table, b *vec.Batch, ids []uint32, positions []int64) error {
	if g.origin == nil {
		return t.Update(b, ids, positions)
	}
	states, at := b.Cols[g.payload[0]], agg.Input{Pos: b.Pos, Positions: positions}
	for i := range b.Len {
		if !b.Sel.Has(i) {
			continue
		}
		state := g.padding
		if !states.IsNull(i) {
			state = states.Bytes(i)
		}
		if err := t.Decode(groupOf(ids, i), state, g.origin(at.Position(i))); err != nil {
			return err
		}
	}
	return nil
}

func (g *grouping) free() {
	for _, w := range g.workers {
		if w != nil {
			w.free()
		}
	}
	if g.sorter != nil {
		g.sorter.Close()
	}
}

// A groupWorker is one worker's part of a grouping.
type groupWorker struct {
	*grouping
	table  *agg.Table
	hash   *group.Hash
	writer *sorter.Writer
	bypass bool  // every row goes to the sorter
	rows   int64 // that the table has taken
	// Since the hash table closed: the rows tried, and those that were in it.
	tried, hits int64
	onTrial     bool // it closed for not reducing, and opens again if it does after all
	hotOnly     bool // it closed at hotGroups, and opens again if the scattered keys repeat
	sorted      sortedGroups

	scatter   *scatter
	scattered int64  // rows
	starts    bounds // of the partitions of sorted, in a finish by hash

	compact, compactRest vec.Compactor
	scratch              group.Scratch
	keyBuf               key.Buffer
	keyCols              []*vec.Vector
	mask                 vec.Mask
	part, rest, out      vec.Batch
}

func (w *groupWorker) add(b *vec.Batch) error {
	if w.origin != nil && w.node.Sets != nil && !w.node.TakesStates {
		b = w.ownStates(b)
	}
	selected := b.Sel.Count(b.Len)
	switch {
	case selected == 0:
		return nil
	case selected == b.Len:
		w.part = vec.Batch{Cols: b.Cols, Len: b.Len, Pos: b.Pos}
		b = &w.part
	case w.hash != nil || w.direct != nil && selected < b.Len/directSparse:
		b = w.compact.Compact(b)
	}
	if w.findKeys(b); w.bypass {
		return w.setAside(b, b.Sel)
	}
	ids, err := w.assign(w.keyCols, b.Len)
	if err != nil {
		return err
	}
	if w.hash != nil && w.hash.Closed {
		return w.divide(b, ids)
	}
	if err := w.update(w.table, b, ids, nil); err != nil {
		return err
	}
	w.rows += int64(selected)
	w.adapt(b)
	return nil
}

func (w *groupWorker) findKeys(b *vec.Batch) {
	w.keyCols = w.keyCols[:0]
	for _, col := range w.columns {
		w.keyCols = append(w.keyCols, b.Cols[col])
	}
}

// ownStates selects the states of this grouping's set.
func (w *groupWorker) ownStates(b *vec.Batch) *vec.Batch {
	sets, own := b.Cols[len(b.Cols)-1], w.mask.Fill(b.Len, false)
	for i := range b.Len {
		if b.Sel.Has(i) && sets.Int64(i) == int64(w.number) {
			own.Set(i)
		}
	}
	w.part = vec.Batch{Cols: b.Cols, Len: b.Len, Pos: b.Pos, Sel: own}
	return &w.part
}

// assign returns each row's group in the table, or nil if there are no keys.
func (w *groupWorker) assign(keys []*vec.Vector, n int) ([]uint32, error) {
	switch {
	case w.direct != nil:
		return w.direct.IDs(&w.scratch, keys, n), w.table.Grow(w.direct.Slots())
	case w.hash == nil:
		return nil, w.table.Grow(1)
	}
	ids, err := w.hash.IDs(keys, n)
	if err != nil {
		return nil, err
	}
	return ids, w.table.Grow(w.hash.Len())
}

// adapt stops the table from growing when it no longer reduces, or must not.
func (w *groupWorker) adapt(last *vec.Batch) {
	if len(w.keys) == 0 {
		return
	}
	env, groups := w.env, int64(w.table.Len())
	tight := env.Mem.Used() > env.Mem.Share()/tablesPerShare
	wide := tight && groups*w.rowText(last) > smallText
	switch {
	case (tight || env.Tuning.Spill) && w.set.HoldsValues(), w.outgrown():
		w.bypass = true
	case (wide || groups > smallTable && env.Mem.Tight()) && w.set.HoldsText():
		w.bypass = true // even groups that it has may grow, as the empty slots of a direct table do
	case w.hash == nil:
	// Keys count fourfold: their heap doubles as it grows, and is briefly held twice.
	case env.Tuning.Spill || wide || tight && (groups > smallTable || groups*int64(w.set.GroupBytes()) > smallText) || 4*int64(len(w.hash.Keys.Heap)) > max(smallText, w.room()):
		w.hash.Closed, w.onTrial = true, false
	case env.Tuning.Strategy != flow.Hash:
		w.onTrial = w.tried == 0 && groups >= TrialGroups && 20*groups > 19*w.rows
		w.hotOnly = groups >= hotGroups && w.manyGroups && w.mayScatter() && w.tried == 0
		w.hash.Closed = w.onTrial || w.hotOnly || groups >= MaxGroups
	}
}

// outgrown reports whether sums of widely spread numbers have filled the table's
// part of the memory. They count double, since their array doubles as it grows.
func (w *groupWorker) outgrown() bool {
	size := w.table.OutlierBytes()
	return size > 0 && 2*size > w.room()
}

// room is the table's part of the statement's memory.
func (w *groupWorker) room() int64 {
	return w.env.Mem.Share() / int64(tablesPerShare*len(w.groupings)*len(w.workers))
}

// swells reports whether the groups of a closed table would outgrow it with more rows like these.
func (w *groupWorker) swells(b *vec.Batch) bool {
	return w.set.HoldsValues() && w.env.Tight() || w.outgrown() ||
		w.set.HoldsText() && int64(w.table.Len())*w.rowText(b) > max(smallText, w.room())
}

// rowText estimates how much text a group would keep of one of the batch's rows.
func (w *groupWorker) rowText(b *vec.Batch) (bytes int64) {
	const samples = 32
	measure := func(cols []int) {
		for _, col := range cols {
			for v, k := b.Cols[col], 0; k < samples && v.Type.IsBytes(); k++ {
				if row := k * b.Len / samples; b.Sel.Has(row) && !v.IsNull(row) {
					bytes += int64(len(v.Bytes(row)))
				}
			}
		}
	}
	if measure(w.columns); w.set.HoldsText() {
		measure(w.payload)
	}
	return bytes / samples
}

// divide gives the rows whose keys a closed table has to it, and sorts the others.
func (w *groupWorker) divide(b *vec.Batch, ids []uint32) error {
	mask := w.mask.Fill(b.Len, false)
	signed := vec.Cast[int32](ids) // in which Absent is -1
	simd.Within(mask, signed, -1, -1, true)
	for i, id := range signed {
		signed[i] = id &^ (id >> 31)
	}
	hits := mask.Count(b.Len)
	w.tried, w.hits = w.tried+int64(b.Len), w.hits+int64(hits)
	w.bypass = w.tried >= TrialGroups && w.hits < w.tried/hitsWanted || w.swells(b)
	if w.onTrial && w.tried >= TrialGroups && !w.bypass { // the first rows were misleading
		w.onTrial, w.hash.Closed = false, false
	}
	if hits > 0 {
		w.out = vec.Batch{Cols: b.Cols, Len: b.Len, Pos: b.Pos, Sel: mask}
		if err := w.update(w.table, &w.out, ids, nil); err != nil {
			return err
		}
		w.out.Cols = nil
	}
	if w.rows += int64(hits); hits == b.Len {
		return nil
	}
	for i := range mask {
		mask[i] = ^mask[i]
	}
	if 2*hits > b.Len && w.unordered && w.origin == nil { // and so no position matters
		w.rest = vec.Batch{Cols: b.Cols, Len: b.Len, Pos: b.Pos, Sel: mask}
		b, mask = w.compactRest.Compact(&w.rest), nil
		w.findKeys(b)
	}
	return w.setAside(b, mask)
}

// setAside keeps the selected rows for the finish.
func (w *groupWorker) setAside(b *vec.Batch, sel vec.Mask) error {
	keys, err := w.codec.Encode(&w.keyBuf, w.keyCols, b.Len)
	if err != nil {
		return err
	}
	w.out = vec.Batch{Cols: w.out.Cols[:0], Len: b.Len, Pos: b.Pos, Sel: sel}
	for _, col := range w.payload {
		w.out.Cols = append(w.out.Cols, b.Cols[col])
	}
	if w.mayScatter() {
		if w.scattered += int64(sel.Count(b.Len)); w.scatter == nil {
			w.scatter = newScatter(w.grouping)
		}
		err := w.scatter.add(w.env, keys, &w.out)
		if w.hotOnly && w.scatter.repeats { // the estimate was far too high
			w.hotOnly, w.bypass, w.hash.Closed, w.tried, w.hits = false, false, false, 1, 0
		}
		return err
	}
	if err := w.startWriter(); err != nil {
		return err
	}
	return w.writer.Add(keys, &w.out)
}

// startWriter gets the worker ready to sort, and gives the sorter what it has scattered.
func (w *groupWorker) startWriter() error {
	if w.writer != nil {
		return nil
	}
	w.sorts.Store(true)
	w.start.Do(w.startSorter)
	if w.writer = w.sorter.Writer(); w.scatter == nil {
		return nil
	}
	return w.scatter.drain(w.writer.Add)
}

func (w *groupWorker) free() {
	if w.scatter != nil {
		w.scatter.free()
	}
	w.table.Free()
	w.sorted.free(w.env.Mem)
	if w.hash != nil {
		w.hash.Free()
	}
}
