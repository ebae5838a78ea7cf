package join

import (
	"cmp"
	"math"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A table is the build side of a join, in memory and indexed by its keys.
//
// Each key has a lane. Several lanes' numbers are the digits of one word, which has a
// lane of its own. The last lane's number is the slot of the rows with those keys.
type table struct {
	env     *flow.Env
	workers int
	rows    uint32 // also stands for no row
	columns []*vec.Vector
	domains []flow.Domain

	lanes []*lane
	folds []fold
	slots uint32   // also stands for no slot
	slot  []uint32 // of each row

	// If no two rows share a slot, first has the row of each, and one more; it is nil if
	// each row's slot is its own number. Otherwise the rows of slot s are
	// order[start[s]:start[s+1]].
	unique       bool
	first        []uint32
	start, order []uint32

	scratch []scratch
	frees   []func()
}

// A fold makes one number of those of some lanes, and of the fold before it.
type fold struct {
	end  int // of its lanes
	lane *lane
}

const (
	// parallelRows is the fewest rows that are worth another worker.
	parallelRows = 1 << 15
	// mostParts bounds the workers that each look at every row to find their own.
	mostParts = 8
)

// newTable indexes some rows. If anyRow is set, one row of each slot stands for all. The
// caller frees the table, even if there is an error.
func newTable(env *flow.Env, workers int, info flow.Info, columns []*vec.Vector, keys []physical.Key, anyRow bool) (t *table, err error) {
	t = &table{env: env, workers: workers, rows: uint32(info.Rows), columns: columns, domains: info.Domains, scratch: make([]scratch, workers)}
	if info.Rows >= mostSpan {
		return t, fault.New(fault.Limit, "over %d rows of one side of a join would have to be held at once", mostSpan)
	}
	if t.slot, err = hold[uint32](t, int(t.rows)); err != nil {
		return t, err
	}
	if len(keys) == 0 || t.rows == 0 {
		t.slots, err = 1, t.batches(len(t.slot), func(_ *scratch, lo, hi int) { clear(t.slot[lo:hi]) })
	} else {
		err = t.number(keys)
	}
	if err != nil {
		return t, err
	}
	return t, t.group(anyRow)
}

// hold allocates n arbitrary elements that last as long as t.
func hold[T any](t *table, n int) ([]T, error) {
	s, err := mem.Extend(t.env.Mem, []T(nil), n)
	t.frees = append(t.frees, func() { mem.Free(t.env.Mem, s) })
	return s, err
}

func (t *table) free() {
	for _, free := range t.frees {
		free()
	}
	t.frees = nil
}

func (t *table) workersFor(rows int) int { return min(t.workers, 1+rows/parallelRows) }

// batches calls fn with the rows below n, a batch at a time, on as many workers as they are worth.
func (t *table) batches(n int, fn func(s *scratch, lo, hi int)) error {
	const task = 8 * vec.BatchRows
	return t.env.Pool.For((n+task-1)/task, t.workersFor(n), func(w, i int) error {
		for lo := i * task; lo < min(n, (i+1)*task); lo += vec.BatchRows {
			fn(&t.scratch[w], lo, min(n, lo+vec.BatchRows))
		}
		return nil
	})
}

// bounds returns the least and greatest value of a column, if they are integers of 64 bits.
func (t *table) bounds(v *vec.Vector) (vec.Bounds, error) {
	if !vec.PhysOf(v.Type).IsInt() {
		return vec.Bounds{}, nil
	}
	var mu sync.Mutex
	least, most, fits := int64(math.MaxInt64), int64(math.MinInt64), true
	err := t.batches(v.Len, func(s *scratch, lo, hi int) {
		part := v.Slice(lo, hi)
		flat, wide := s.flat.Flatten(&part), false
		for i := 0; flat.Phys == vec.I128 && !wide && i < flat.Len; i++ {
			wide = flat.Valid.Has(i) && !flat.Int128(i).IsInt64()
		}
		b := s.flat.Inner().Measure(flat)
		mu.Lock()
		defer mu.Unlock()
		if fits = fits && !wide; b.Known {
			least, most = min(least, b.Min), max(most, b.Max)
		}
	})
	switch {
	case !fits:
		return vec.Bounds{}, err
	case least > most:
		return vec.Between(0, 0), err
	}
	return vec.Between(least, most), err
}

// number makes the lanes, and finds each row's slot.
func (t *table) number(keys []physical.Key) error {
	add := func(k physical.Key) (*lane, error) {
		l, err := t.newLane(t.columns[k.Build], k.NullsEqual, len(keys) == 1, t.slot)
		t.lanes = append(t.lanes, l)
		return l, err
	}
	if len(keys) == 1 {
		l, err := add(keys[0])
		if err == nil {
			t.slots = l.size
		}
		return err
	}
	words, err1 := mem.Alloc[int64](t.env.Mem, int(t.rows))
	defer mem.Free(t.env.Mem, words)
	valid, err2 := hold[uint64](t, vec.Words(int(t.rows)))
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	vec.Mask(valid).CopyFrom(0, nil, 0, int(t.rows))
	combinations := uint64(1)
	addDigit := func(l *lane) error {
		combinations *= uint64(l.size) + 1
		return t.batches(len(words), func(_ *scratch, lo, hi int) {
			appendDigit(words[lo:hi], t.slot[lo:hi], l.size)
			for i, number := range t.slot[lo:hi] {
				if number == l.size {
					vec.Mask(valid).Clear(lo + i)
				}
			}
		})
	}
	for i, k := range keys {
		l, err := add(k)
		if err == nil {
			err = addDigit(l)
		}
		if err != nil {
			return err
		}
		last := i == len(keys)-1
		if !last && combinations <= 1<<32 { // the next digit has under 31 bits
			continue
		}
		// A hashed lane goes on reading its keys, so it gets a copy.
		own, err := hold[int64](t, len(words))
		if err != nil {
			return err
		}
		copy(own, words)
		v := vec.Flat(types.Of(types.BigInt), vec.I64, own)
		v.Valid = valid
		if l, err = t.newLane(&v, false, last, t.slot); err != nil {
			return err
		}
		if t.folds, t.slots, combinations = append(t.folds, fold{i + 1, l}), l.size, 1; !last {
			clear(words)
			if err := addDigit(l); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendDigit shifts words up by a digit that is at most size.
func appendDigit(words []int64, digits []uint32, size uint32) {
	radix := int64(size) + 1
	for i, digit := range digits[:len(words)] {
		words[i] = words[i]*radix + int64(digit)
	}
}

// A finder is one worker's space for looking up keys.
type finder struct {
	lanes []scratch
	words []int64
}

// find stores the slot of each row of a batch. A word with the digit of an absent value
// is no row's, so nothing else need remember that.
func (t *table) find(f *finder, b *vec.Batch, keys []physical.Key, slots []uint32) error {
	f.lanes = vec.Resize(f.lanes, len(t.lanes)+len(t.folds))
	switch len(t.lanes) {
	case 0:
		clear(slots)
		return nil
	case 1:
		return t.lanes[0].find(t.env.Mem, &f.lanes[0], b.Cols[keys[0].Probe], slots)
	}
	f.words = vec.Resize(f.words, b.Len)
	clear(f.words)
	i := 0
	for k, fold := range t.folds {
		for ; i < fold.end; i++ {
			if err := t.lanes[i].find(t.env.Mem, &f.lanes[i], b.Cols[keys[i].Probe], slots); err != nil {
				return err
			}
			appendDigit(f.words, slots, t.lanes[i].size)
		}
		v := vec.Flat(types.Of(types.BigInt), vec.I64, f.words)
		if err := fold.lane.find(t.env.Mem, &f.lanes[len(t.lanes)+k], &v, slots); err != nil || i == len(t.lanes) {
			return err
		}
		clear(f.words)
		appendDigit(f.words, slots, fold.lane.size)
	}
	return nil
}

func (f *finder) free(acct *mem.Account) {
	for i := range f.lanes {
		f.lanes[i].entries.free(acct)
	}
}

// bySlot has each worker take a range of slots, and calls fn with the rows that have those,
// in order, for as long as it returns true.
func (t *table) bySlot(fn func(rows []uint32) bool) error {
	parts := min(t.workersFor(int(t.rows)), mostParts)
	return t.env.Pool.For(parts, parts, func(w, p int) error {
		s, first, end := &t.scratch[w], int32(int(t.slots)*p/parts), int32(int(t.slots)*(p+1)/parts)
		for lo := 0; lo < len(t.slot) && first < end; lo += vec.BatchRows {
			slots := t.slot[lo:min(len(t.slot), lo+vec.BatchRows)]
			s.mask = vec.Resize(s.mask, vec.Words(len(slots)))
			simd.Within(s.mask, vec.Cast[int32](slots), first, end-1, false)
			s.rows = s.mask.Rows(s.rows, len(slots))
			for i := range s.rows {
				s.rows[i] += uint32(lo)
			}
			if err := t.env.Ctx.Err(); err != nil || !fn(s.rows) {
				return err
			}
		}
		return nil
	})
}

// group lists the rows of each slot.
func (t *table) group(anyRow bool) (err error) {
	var other, shared atomic.Bool
	other.Store(t.slots != t.rows)
	if !other.Load() {
		err = t.batches(len(t.slot), func(_ *scratch, lo, hi int) {
			for i, slot := range t.slot[lo:hi] {
				if slot != uint32(lo+i) {
					other.Store(true)
					return
				}
			}
		})
	}
	if t.unique = true; err != nil || !other.Load() {
		return err
	}
	first, err := hold[uint32](t, int(t.slots)+2)
	if err == nil {
		err = t.batches(len(first), func(_ *scratch, lo, hi int) {
			for i := range first[lo:hi] {
				first[lo+i] = t.rows
			}
		})
	}
	if err == nil {
		err = t.bySlot(func(rows []uint32) bool {
			taken := false
			for _, row := range rows {
				at := &first[t.slot[row]]
				taken, *at = taken || *at != t.rows, row
			}
			if taken && !anyRow {
				shared.Store(true)
			}
			return !shared.Load()
		})
	}
	if err != nil || !shared.Load() {
		t.first = first
		return err
	}
	return t.list(first)
}

// list sorts the rows by slot, by counting. It takes over an array of two more than the slots.
func (t *table) list(start []uint32) (err error) {
	clear(start)
	t.unique = false
	if t.order, err = hold[uint32](t, int(t.rows)); err == nil {
		err = t.bySlot(func(rows []uint32) bool {
			for _, row := range rows {
				start[t.slot[row]+1]++
			}
			return true
		})
	}
	if err != nil {
		return err
	}
	// Each slot's start waits one place on, and moves to its end as its rows are placed.
	total := uint32(0)
	for i, count := range start[1:] {
		start[i+1] = total
		total += count
	}
	t.start = start
	return t.bySlot(func(rows []uint32) bool {
		for _, row := range rows {
			at := &start[t.slot[row]+1]
			t.order[*at] = row
			*at++
		}
		return true
	})
}

// listed makes sure that the rows are in start and order, even if none share a slot.
func (t *table) listed() error {
	if !t.unique {
		return nil
	}
	start, err := hold[uint32](t, int(t.slots)+2)
	if err != nil {
		return err
	}
	return t.list(start)
}

// rowsOf replaces slots of a unique table by their rows.
func (t *table) rowsOf(slots []uint32) {
	if t.first != nil {
		simd.LookUp(vec.Cast[int32](slots), vec.Cast[int32](t.first), vec.Cast[int32](slots))
	}
}
