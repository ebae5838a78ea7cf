package join

import (
	"cmp"
	"math"
	"math/bits"
	"sync/atomic"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/hashtable"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

// A lane numbers the values of one column of the build side from 0, and gives its size
// to every other value. The numbers need not all be in use.
//
//	offset  close integers: the value less the least
//	ranked  integers with gaps: how many of those that occur are lower, from a bitmap
//	hashed  anything: one of the rows that have the value
type lane struct {
	size uint32 // includes the number of NULL, if that has one
	null uint32 // the number of NULL: size, unless NULL equals NULL

	least int64
	span  uint32 // of offsets; 0 for a hashed lane
	// ranks has a word for each 32 offsets, and one more: their bits below the count of those before.
	ranks []uint64

	table *hashtable.Table
	codec *key.Codec // for a type whose values are not their own keys
}

const (
	// An array by offset may have denseSlack slots for each row, or any number up to smallSpan.
	denseSlack, smallSpan = 4, 1 << 17
	// A bitmap may have sparseSlack bits for each row, or any number up to mediumSpan.
	sparseSlack, mediumSpan = 64, 1 << 23
	mostSpan                = math.MaxInt32 - 2
)

// newLane numbers a column, and stores each row's number. If compact is set, the numbers
// will index an array, and must not be far more than the rows.
func (t *table) newLane(v *vec.Vector, nullsEqual, compact bool, numbers []uint32) (l *lane, err error) {
	l = new(lane)
	bounds, err := t.bounds(v)
	if err != nil {
		return nil, err
	}
	rows, span := uint64(v.Len), uint64(bounds.Max-bounds.Min)
	dense := span < max(smallSpan, denseSlack*rows) || !compact
	if !bounds.Known || span >= mostSpan || t.env.Tuning.Strategy == flow.Hash || !dense && span >= max(mediumSpan, sparseSlack*rows) {
		l.size, err = uint32(rows), t.hashLane(l, v, numbers)
	} else {
		l.least, l.span, l.size = bounds.Min, uint32(span+1), uint32(span+1)
		err = t.batches(v.Len, func(s *scratch, lo, hi int) {
			part := v.Slice(lo, hi)
			offsets(numbers[lo:hi], s.flat.Flatten(&part), l.least, l.span)
			strikeOut(numbers[lo:hi], part.Valid, l.span)
		})
		if err == nil && (!dense || t.env.Tuning.Strategy == flow.Sort) {
			err = t.rankLane(l, numbers)
		}
	}
	if l.null = l.size; nullsEqual {
		l.size++
	}
	return l, err
}

func (t *table) rankLane(l *lane, numbers []uint32) error {
	bitmap, err := t.bitmap(l.span, len(numbers), func(_ *scratch, lo, hi int) []uint32 { return numbers[lo:hi] })
	defer mem.Free(t.env.Mem, bitmap)
	if err == nil {
		l.ranks, err = hold[uint64](t, len(bitmap))
	}
	if err != nil {
		return err
	}
	l.size = 0
	for i, word := range bitmap {
		l.ranks[i] = uint64(l.size)<<32 | uint64(word)
		l.size += uint32(bits.OnesCount32(word))
	}
	return t.batches(len(numbers), func(_ *scratch, lo, hi int) { rank(numbers[lo:hi], l.ranks, l.size) })
}

// bitmap returns a bit for each offset below span that occurs, and one more that is clear.
// The caller frees it.
func (t *table) bitmap(span uint32, rows int, offsets func(s *scratch, lo, hi int) []uint32) ([]uint32, error) {
	bitmap, err := mem.Alloc[uint32](t.env.Mem, int(span/32+1))
	if err != nil {
		return nil, err
	}
	shared := t.workersFor(rows) > 1
	err = t.batches(rows, func(s *scratch, lo, hi int) {
		// Keys often come in order, and then one write serves many.
		at, word := uint32(0), uint32(0)
		for _, offset := range offsets(s, lo, hi) {
			switch {
			case !shared:
				bitmap[offset/32] |= 1 << (offset % 32)
			case offset/32 != at:
				setBits(&bitmap[at], word)
				at, word = offset/32, 0
				fallthrough
			default:
				word |= 1 << (offset % 32)
			}
		}
		setBits(&bitmap[at], word)
	})
	bitmap[span/32] &^= 1 << (span % 32)
	return bitmap, err
}

// setBits reads first, which keeps the cache line shared once the bits are set.
func setBits(word *uint32, mask uint32) {
	if atomic.LoadUint32(word)&mask != mask {
		atomic.OrUint32(word, mask)
	}
}

// rank replaces each offset by its rank, or by miss if it does not occur.
func rank(offsets []uint32, ranks []uint64, miss uint32) {
	for i, offset := range offsets {
		word := ranks[offset/32]
		upTo := uint32(word) << (^offset & 31) // its own bit is the top one
		number := uint32(word>>32) + uint32(bits.OnesCount32(upTo)) - 1
		if int32(upTo) >= 0 {
			number = miss
		}
		offsets[i] = number
	}
}

// offsets stores each value of a flat vector less least, or span if that is not below span.
func offsets(dst []uint32, v *vec.Vector, least int64, span uint32) {
	// In 32 bits, a value far outside could wrap round into the span.
	const reach = math.MaxInt32
	r := v.Range()
	near := r.Known && (r.Min >= least || uint64(least-r.Min) <= reach) && (r.Max <= least || uint64(r.Max-least) <= 2*reach)
	switch {
	case v.Phys == vec.I8 && near:
		simd.AddKeys(dst, vec.Data[int8](v)[:len(dst)], uint32(least), span, 1, true)
	case v.Phys == vec.I16 && near:
		simd.AddKeys(dst, vec.Data[int16](v)[:len(dst)], uint32(least), span, 1, true)
	case v.Phys == vec.I32 && near:
		simd.AddKeys(dst, vec.Data[int32](v)[:len(dst)], uint32(least), span, 1, true)
	case v.Phys == vec.I64 && near:
		simd.AddKeys(dst, vec.Data[int64](v)[:len(dst)], uint32(least), span, 1, true)
	case v.Phys == vec.I64:
		for i, x := range vec.Data[int64](v)[:len(dst)] {
			dst[i] = uint32(min(uint64(x-least), uint64(span)))
		}
	default:
		for i := range dst {
			if x := v.Int128(i); x.IsInt64() {
				dst[i] = uint32(min(uint64(x.Int64()-least), uint64(span)))
			} else {
				dst[i] = span
			}
		}
	}
}

// hashLane gives each row the number of a row with the same value.
func (t *table) hashLane(l *lane, v *vec.Vector, numbers []uint32) (err error) {
	if !v.Type.IsBytes() && vec.PhysOf(v.Type) > vec.I64 {
		l.codec = key.New([]key.Column{{Type: v.Type, Domain: flow.Domain{NoNulls: true}}})
	}
	var keys key.Keys
	if v.IsFlat() && (v.Type.IsBytes() || l.codec == nil && v.Phys == vec.I64) {
		keys = key.Of(v)
	} else if keys, err = t.keysOf(l, v); err != nil {
		return err
	}
	l.table, err = hashtable.Load(t.env, t.workers, keys, v.Valid, numbers)
	if t.frees = append(t.frees, l.table.Free); err != nil || v.Valid == nil {
		return err
	}
	return t.batches(v.Len, func(_ *scratch, lo, hi int) { strikeOut(numbers[lo:hi], v.Valid[lo/64:], uint32(v.Len)) })
}

// keysOf returns the keys of a whole column, which last as long as the table.
func (t *table) keysOf(l *lane, v *vec.Vector) (keys key.Keys, err error) {
	if l.codec != nil {
		list, all := hashtable.NewList(t.env.Mem), seq.Map(seq.Ints(vec.BatchRows), func(i int) uint32 { return uint32(i) })
		t.frees = append(t.frees, list.Free)
		var s scratch
		for lo := 0; lo < v.Len && err == nil; lo += vec.BatchRows {
			part := v.Slice(lo, min(v.Len, lo+vec.BatchRows))
			if keys, err = l.keys(&s, &part); err == nil {
				err = cmp.Or(list.AddRows(keys, all[:part.Len]), t.env.Ctx.Err())
			}
		}
		return list.Keys, err
	}
	// Words and spans are both eight bytes.
	words, err := hold[uint64](t, v.Len)
	if err != nil {
		return keys, err
	}
	if keys.Words = words; v.Type.IsBytes() {
		keys = key.Keys{Spans: vec.Cast[vec.Span](words), Heap: v.Dict.Values.Heap}
	}
	return keys, t.batches(v.Len, func(s *scratch, lo, hi int) {
		part := v.Slice(lo, hi)
		copy(words[lo:hi], vec.Cast[uint64](s.flat.Convert(&part, max(vec.I64, part.ValuePhys())).Data))
	})
}

// keys returns the keys of a batch of values.
func (l *lane) keys(s *scratch, v *vec.Vector) (key.Keys, error) {
	switch {
	case l.codec != nil:
		s.column[0] = v
		return l.codec.Encode(&s.keys, s.column[:], v.Len)
	case v.Type.IsBytes():
		return key.Of(s.flat.Flatten(v)), nil
	}
	return key.Of(s.flat.Convert(v, vec.I64)), nil
}

// scratch is one worker's space for one lane.
type scratch struct {
	flat     vec.Buffer
	keys     key.Buffer
	column   [1]*vec.Vector
	probe    hashtable.Probe
	numbers  []uint32
	hashes   []uint64
	constant vec.Buffer
	rows     []uint32
	mask     vec.Mask
	entries  entryCache
}

// find stores the number of each row's value.
func (l *lane) find(acct *mem.Account, s *scratch, v *vec.Vector, numbers []uint32) (err error) {
	switch {
	case l.span > 0:
		v = s.flat.Flatten(v)
		if offsets(numbers, v, l.least, l.span); l.ranks != nil {
			rank(numbers, l.ranks, l.null)
		}
	case s.entries.covers(acct, v):
		err = s.entries.lookUp(v, numbers, func(values *vec.Vector, found []uint32) error { return l.hash(s, values, found) })
	default:
		err = l.hash(s, v, numbers)
	}
	if l.null != l.size { // so far, what is absent has the number of NULL
		for i, number := range numbers {
			if number == l.null {
				numbers[i] = l.size
			}
		}
	}
	if v.Const && v.IsNull(0) {
		strikeOut(numbers, s.mask.Fill(v.Len, false), l.null)
	} else if !v.Const {
		strikeOut(numbers, v.Valid, l.null)
	}
	return err
}

func (l *lane) hash(s *scratch, v *vec.Vector, numbers []uint32) error {
	keys, err := l.keys(s, v)
	if err == nil {
		// Absent is the greatest id.
		simd.AddKeys(numbers, vec.Cast[int32](l.table.Find(&s.probe, keys)), 0, l.null, 1, true)
	}
	return err
}

// strikeOut sets the numbers of the rows outside keep to miss.
func strikeOut(numbers []uint32, keep vec.Mask, miss uint32) {
	if keep == nil {
		return
	}
	for w := range vec.Words(len(numbers)) {
		for out := vec.Mask(nil).Word(w, len(numbers)) &^ keep[w]; out != 0; out &= out - 1 {
			numbers[w<<6+bits.TrailingZeros64(out)] = miss
		}
	}
}

// An entryCache remembers a number for each entry of a dictionary that has been met.
type entryCache struct {
	dict    *vec.Dict
	unpaid  int      // rows to see of dict before the cache is worth its clearing
	numbers []uint32 // plus one; 0 if not yet known
	codes   []uint32
	missed  vec.Mask
	rows    []uint32
	found   []uint32
	values  vec.Buffer
}

func (c *entryCache) covers(acct *mem.Account, v *vec.Vector) bool {
	const entriesPerRow = 16
	if v.Dict == nil || v.Const {
		return false
	}
	if c.dict != v.Dict {
		c.dict, c.unpaid, c.numbers = v.Dict, v.Dict.Values.Len, c.numbers[:0]
	}
	if len(c.numbers) == 0 {
		if c.unpaid -= entriesPerRow * v.Len; c.unpaid > 0 {
			return false
		}
		var err error
		if c.numbers, err = mem.Grow(acct, c.numbers, c.dict.Values.Len); err != nil {
			c.unpaid = math.MaxInt // it can do without
		}
	}
	return len(c.numbers) > 0
}

// lookUp stores each row's number, and has find work out those that are not known.
func (c *entryCache) lookUp(v *vec.Vector, numbers []uint32, find func(values *vec.Vector, found []uint32) error) error {
	signed := vec.Cast[int32](numbers)
	c.codes = vec.Codes(c.codes, v)
	simd.LookUp(signed, vec.Cast[int32](c.numbers), vec.Cast[int32](c.codes))
	simd.AddKeys(numbers, signed, 1, math.MaxUint32, 1, true) // takes one from each, which leaves -1 for a miss
	if least, _ := simd.Extremes(signed); least >= 0 {
		return nil
	}
	c.missed = vec.Resize(c.missed, vec.Words(v.Len))
	simd.Within(c.missed, signed, -1, -1, false)
	c.rows = c.missed.Rows(c.rows, v.Len)
	c.found = vec.Resize(c.found, len(c.rows))
	values := c.values.Gather(v, c.rows)
	values.Valid = nil
	if err := find(values, c.found); err != nil {
		return err
	}
	for k, i := range c.rows {
		numbers[i], c.numbers[c.codes[i]] = c.found[k], c.found[k]+1
	}
	return nil
}

func (c *entryCache) free(acct *mem.Account) { mem.Free(acct, c.numbers) }
