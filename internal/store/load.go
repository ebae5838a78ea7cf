package store

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// smallDictionary is the size up to which text is coded even if nothing repeats,
// so that small inserts can share a dictionary with the rest of their table.
const smallDictionary = 1 << 16

// fewDoubles is the most distinct values for which a DOUBLE column is coded. Its
// rows then take a byte each, and a condition on it is worked out once an entry.
const fewDoubles = 1 << 7

// A BIGINT column is coded if it looks like ids that recur: neighbouring values lie over
// scatteredBits apart, and on average each comes twice. Coding pauses while, after idTrial
// rows, under one in idRepeats is a repeat.
const scatteredBits, idTrial, idRepeats = 40, 1 << 16, 128

// loader makes one segment from a stream that is in partition order.
//
// Widths and dictionaries depend on every row, so there are two passes, both
// parallel. The first stages narrow pieces, in memory or, when that is tight, in
// a spill file. The second writes each chunk straight to its final place.
type loader struct {
	shape
	env *flow.Env
	// ofIndex leaves out the zones. With cuts it also codes the column whatever
	// its type, and starts the chunks at those rows.
	ofIndex bool
	cuts    []int
	// Up to fewRows are not made a segment, but left in loose.
	fewRows int
	loose   []*vec.Vector
	// unsorted allows partitions in any order, and more than once.
	unsorted bool
	stored   bool // the segment goes to a file
	// lender, set for a segment in memory, knows the dictionaries that it can share.
	lender *DB

	chunkRows   int
	codings     []*coding // by column; nil where there is no dictionary
	stagers     []*stager
	pieces      []*piece // in order, after the first pass
	rows        atomic.Int64
	internBytes atomic.Int64
	reserved    atomic.Int64

	spillOnce sync.Once
	spillFile *mem.File
	spillErr  error
}

// coding is the making of one column's dictionary.
type coding struct {
	given    *vec.Dict // the stream's own, which saves hashing and sorting
	lent     *heldDict // given's owner, if the segment may hold that and copy nothing
	required bool
	dropped  atomic.Bool // the column will be plain
	union                // recode goes by worker
}

// affordable is how many workers a statement's memory allows for rows of so many columns.
func affordable(env *flow.Env, columns int) int {
	const perWorker, perColumn = 4 << 20, 256 << 10
	return max(1, min(env.Pool.Threads(), int(env.Mem.Share())/(perWorker+perColumn*columns)))
}

// fewerWorkers is a stream that is read by at most so many.
type fewerWorkers struct {
	flow.Stream
	most int
}

func (s fewerWorkers) Info() flow.Info {
	info := s.Stream.Info()
	if info.Workers == 0 || info.Workers > s.most {
		info.Workers = s.most
	}
	return info
}

// stage runs the first pass, and closes in.
func (l *loader) stage(in flow.Stream) error {
	defer in.Close()
	in = fewerWorkers{in, affordable(l.env, len(l.types))}
	info := in.Info()
	l.chunkRows = min(l.env.Tuning.Morsel(), maxChunkRows)
	l.codings = make([]*coding, len(l.types))
	mayBeLong := info.Rows == flow.Unknown || info.Rows > int64(l.chunkRows)
	for i, t := range l.types {
		if !t.IsBytes() && (t.Kind != types.Double && t.Kind != types.BigInt || !mayBeLong) && l.cuts == nil {
			continue
		}
		l.codings[i] = &coding{required: l.cuts != nil, union: union{entries: entryList{acct: l.env.Mem, typ: t}}}
		if d := info.Domain(i).Dict; d != nil && d.Sorted && t.IsBytes() {
			// One that must be copied may be too large, and is then treated as any text.
			if lent := l.lender.borrow(d); lent != nil || int64(ownedSize(d.Values)) < l.env.Mem.Share()/4 {
				l.codings[i].given, l.codings[i].lent = d, lent
			}
		}
	}
	for w := range l.env.Workers(info) {
		s := &stager{loader: l, number: w, coders: make([]coder, len(l.types)), bounds: slices.Repeat([]vec.Bounds{noValues}, len(l.types))}
		s.bits = make([]int64, len(l.types))
		for i, t := range l.types {
			s.coders[i].entries = entryList{acct: l.env.Mem, typ: t}
		}
		l.stagers = append(l.stagers, s)
	}
	if err := flow.Drain(l.env, in, func(w int, b *vec.Batch) error { return l.stagers[w].add(b) }); err != nil {
		return err
	}
	for _, s := range l.stagers {
		for i := range s.pieces {
			l.pieces = append(l.pieces, &s.pieces[i])
		}
	}
	seq.SortStableFunc(l.pieces, func(a, b *piece) int { return cmp.Compare(a.pos, b.pos) })
	// The stream's dictionaries may be mapped, and go when it closes.
	return l.env.Pool.Run(1, func(int) error {
		if l.loose = l.loosen(); l.loose != nil {
			return nil
		}
		for i, c := range l.codings {
			if c == nil || len(l.pieces) == 0 {
				continue
			}
			if err := l.settle(i, c); err != nil {
				return err
			}
		}
		return nil
	})
}

// settle makes a column's dictionary, or drops it.
func (l *loader) settle(column int, c *coding) error {
	if c.given != nil {
		if l.shares(c) {
			c.recode, c.sorted = make([][]int32, len(l.stagers)), true
			return nil
		}
		return l.keepUsed(column, c)
	}
	if err := l.resume(column, c); err != nil {
		return err
	}
	var interners []*interner
	var lists []*vec.Vector
	entries := 0
	for _, s := range l.stagers {
		n := &s.coders[column].interner
		interners, lists, entries = append(interners, n), append(lists, n.entries.vector()), entries+n.entries.n
	}
	if limit := l.mostEntries(column); !c.required && !c.dropped.Load() && entries > limit && estimateDistinct(interners) > limit {
		c.dropped.Store(true)
	}
	numbers := !c.required && !c.entries.typ.IsBytes()
	if numbers && l.rows.Load() <= int64(l.chunkRows) {
		c.dropped.Store(true) // too little is saved to pay for decoding
	}
	for _, n := range interners {
		n.freeze()
	}
	if c.dropped.Load() {
		return nil
	}
	if err := c.unite(l.env, lists); err != nil {
		return err
	}
	// Sorting gives every NaN the same bits, and a table keeps those that it was given.
	if n := c.entries.n; numbers && c.entries.typ.IsFloat() && (n > fewDoubles || !c.sorted || n > 0 && math.IsNaN(c.entries.vector().Float64(n-1))) ||
		numbers && c.entries.typ.IsInteger() && (n == 0 || 2*int64(n) > l.rows.Load()) {
		c.dropped.Store(true)
		return nil
	}
	for w, n := range interners {
		if n.entries.free(); len(c.recode[w]) == 0 {
			c.recode[w] = []int32{0} // for the NULLs
		}
	}
	return c.entries.pad()
}

// shares reports whether the segment holds the very dictionary that it was given.
// A few rows get one of their own, which is cheaper to group by and to keep.
func (l *loader) shares(c *coding) bool {
	const sparse = 4
	return c.lent != nil && l.rows.Load()*sparse >= int64(c.given.Values.Len)
}

// entriesOf returns the entries of a settled dictionary.
func (l *loader) entriesOf(c *coding) *vec.Vector {
	if l.shares(c) {
		return c.given.Values
	}
	return c.entries.vector()
}

// resume codes the cells that workers left plain, if their values did repeat in the end.
func (l *loader) resume(column int, c *coding) error {
	var all sketch
	paused := false
	for _, s := range l.stagers {
		paused = paused || s.coders[column].seen != nil
	}
	if !paused || c.dropped.Load() {
		return nil
	}
	for _, s := range l.stagers {
		if coder := &s.coders[column]; coder.seen != nil {
			all.merge(coder.seen)
		} else {
			all.add(coder.entries.vector())
		}
	}
	if all.count() > float64(l.mostEntries(column)) {
		c.dropped.Store(true)
		return nil
	}
	return l.env.Pool.For(len(l.stagers), len(l.stagers), func(_, w int) error { return l.stagers[w].codeLate(column) })
}

// mostEntries is the size past which a column's dictionary does not pay.
func (l *loader) mostEntries(column int) int {
	if l.types[column].IsInteger() {
		return max(smallDictionary, int(l.rows.Load())/2)
	}
	return max(smallDictionary, int(l.rows.Load())/4*3)
}

// keepUsed makes the dictionary of those entries of the stream's that some row has.
func (l *loader) keepUsed(column int, c *coding) (err error) {
	values := c.given.Values
	if c.all, err = mem.Alloc[int32](l.env.Mem, values.Len); err != nil {
		return err
	}
	for _, s := range l.stagers {
		for code, used := range s.coders[column].used {
			if used {
				c.all[code] = 1
			}
		}
	}
	for code, used := range c.all {
		if used == 0 {
			continue
		}
		c.all[code] = int32(c.entries.n)
		if err := c.entries.add(rawBytes(values, code)); err != nil {
			return err
		}
	}
	if c.entries.n == values.Len {
		c.recode = make([][]int32, len(l.stagers))
	} else {
		c.recode = slices.Repeat([][]int32{c.all}, len(l.stagers))
	}
	c.sorted = true
	return c.entries.pad()
}

// dictionary returns the column's settled coding, or nil if it is plain.
func (l *loader) dictionary(column int) *coding {
	if c := l.codings[column]; c != nil && !c.dropped.Load() {
		return c
	}
	return nil
}

func (l *loader) reserve(n int64) error {
	err := l.env.Mem.Reserve(n)
	if err == nil {
		l.reserved.Add(n)
	}
	return err
}

func (l *loader) spill(data []byte) (mem.Extent, error) {
	l.spillOnce.Do(func() { l.spillFile, l.spillErr = l.env.Mem.Spill() })
	if l.spillErr != nil {
		return mem.Extent{}, l.spillErr
	}
	return l.spillFile.Write(data)
}

// spillAll moves every piece out of memory.
func (l *loader) spillAll() (err error) {
	for _, p := range l.pieces {
		if p.data == nil {
			continue
		}
		if p.spill, err = l.spill(p.data); err != nil {
			return err
		}
		p.data = nil
	}
	for _, s := range l.stagers {
		s.freeSlabs()
	}
	return nil
}

func (l *loader) free() {
	for _, s := range l.stagers {
		s.freeSlabs()
		mem.Free(l.env.Mem, s.data)
		for i := range s.coders {
			s.coders[i].freeze()
			s.coders[i].entries.free()
			mem.Free(l.env.Mem, s.coders[i].used)
		}
	}
	for _, c := range l.codings {
		if c != nil {
			c.free()
			c.lent.release()
		}
	}
	if l.spillFile != nil {
		l.spillFile.Close()
	}
	l.env.Mem.Release(l.reserved.Load())
}
