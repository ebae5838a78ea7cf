package sort

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// maxTop is the largest n for which a heap beats sorting everything.
	maxTop = 1 << 15
	// topFraction is the part of a worker's share of memory that heaps may take.
	topFraction = 8
	maxTopBytes = 1 << 30
	// maxDirectTop is the most partitions that get a heap before they have a row.
	maxDirectTop = 1 << 20
	// minSweep is the fewest dead rows that are worth sweeping out.
	minSweep = 4 * vec.BatchRows
)

// topRows keeps the first n rows of each partition among one worker's rows, so
// that only those need sorting. Each partition has a heap with its worst row on
// top. Most rows lose to that one at a glance, and are never copied.
type topRows struct {
	o      *Ordering
	n      int
	codec  *key.Codec // of the keys that order a partition
	parts  *partitioner
	table  *flow.Table // the columns, then the key and the position, in order of arrival
	spare  *flow.Table
	heaps  []candidate // n for each partition
	sizes  []uint32
	bars   []uint64 // for each partition whose heap is full, the complement of its top's word
	live   int
	stored key.Keys

	// With one partition and several keys, the first alone rules out most rows.
	lead     *key.Codec
	leadBar  uint64 // the word of the worst row's first key
	leadKeys keyer
	worst    vec.Buffer
	passing  vec.Mask // the rows that pass that test or, where ties are kept, that may be among the first
	compact  vec.Compactor
	origins  []uint32 // where the rows in hand were in their batch, if some have been dropped

	keys      keyer
	words     []uint64
	rows      []uint32
	positions []int64
	column    vec.Vector
}

// A candidate is a row of the table, with its key's first 8 bytes.
type candidate struct {
	word uint64
	row  uint32
}

// newTopRows returns nil if n is None or too large to gain from.
func newTopRows(o *Ordering, in flow.Info, n int64) *topRows {
	if n == logical.None || n > maxTop {
		return nil
	}
	t := &topRows{o: o, n: max(1, int(n)), codec: key.New(keyColumns(in, o.keys[o.leading:]))}
	if o.leading == 0 && len(o.keys) > 1 && !o.KeepsTies {
		t.lead, t.leadBar = key.New(keyColumns(in, o.keys[:1])), math.MaxUint64
	}
	t.parts = newPartitioner(o.Env, in, o.keys[:o.leading], min(maxDirectTop, t.fitting()/2))
	typs := append(slices.Clone(in.Types), t.codec.Type(), types.Of(types.BigInt))
	domains := make([]flow.Domain, len(typs))
	copy(domains, in.Domains)
	t.table, t.spare = flow.NewTable(o.Env.Mem, typs, domains), flow.NewTable(o.Env.Mem, typs, domains)
	return t
}

// add takes in a batch, unless there is no room for it.
func (t *topRows) add(b *vec.Batch) (taken bool, err error) {
	t.origins = nil
	t.passing.Fill(b.Len, false)
	if t.lead != nil && t.leadBar != math.MaxUint64 {
		if b, err = t.byFirstKey(b); err != nil {
			return false, err
		}
	}
	selected := b.Sel.Count(b.Len)
	if selected == 0 {
		return true, nil
	}
	if selected < b.Len/2 && !t.o.KeepsTies {
		b = t.compact.Compact(b)
		t.origins = t.compact.Rows
	}
	ids, count, err := t.parts.assign(b)
	if err != nil {
		return false, err
	}
	if count+t.table.Size()/t.partitionBytes() > t.fitting() {
		return false, nil
	}
	if err := t.grow(count); err != nil {
		return false, err
	}
	keys, err := t.keys.encode(t.codec, t.o.keys[t.o.leading:], b)
	if err != nil {
		return false, err
	}
	words := t.wordsOf(keys)
	if t.sift(b, ids, words, keys); len(t.rows) == 0 {
		return true, nil
	}
	for i := 0; t.o.KeepsTies && i < len(t.rows); i++ {
		t.passing.Set(int(t.rows[i]))
	}
	first := t.table.Len()
	if err := t.store(b, keys); err != nil {
		return false, err
	}
	// Rows that keep getting better would each displace the one before.
	last := len(t.rows) - 1
	backwards := words[t.rows[last]] < words[t.rows[0]]
	for j := range t.rows {
		if backwards {
			j = last - j
		}
		t.push(ids[t.rows[j]], candidate{words[t.rows[j]], uint32(first + j)})
	}
	if t.o.cutoff != nil && t.live == t.n {
		t.o.cutoff.Tighten(t.table.Vectors()[t.o.keys[0].Column].Value(int(t.heaps[0].row)))
	}
	if t.lead != nil && t.live == t.n {
		worst := int(t.heaps[0].row)
		first := t.worst.Slice(t.table.Vectors()[t.o.keys[0].Column], worst, worst+1)
		if keys, err = t.lead.Encode(&t.leadKeys.buf, []*vec.Vector{first}, 1); err != nil {
			return false, err
		}
		t.leadBar = t.wordsOf(keys)[0]
	}
	if t.table.Len()-t.live > max(t.live, min(minSweep, t.o.Env.Tuning.Morsel())) {
		err = t.sweep()
	}
	return true, err
}

// byFirstKey returns the rows of a batch whose first key is no worse than the worst row's.
func (t *topRows) byFirstKey(b *vec.Batch) (*vec.Batch, error) {
	keys, err := t.leadKeys.encode(t.lead, t.o.keys[:1], b)
	if err != nil {
		return nil, err
	}
	// Read as signed numbers, the words from 2^63 up come first.
	if words, bar := vec.Cast[int64](t.wordsOf(keys)), int64(t.leadBar); bar >= 0 {
		simd.Within(t.passing, words, 0, bar, false)
	} else {
		simd.Within(t.passing, words, bar+1, -1, true)
	}
	if b.Sel != nil {
		simd.AndBits(t.passing[:vec.Words(b.Len)], t.passing, b.Sel)
	}
	if t.passing.Count(b.Len) == 0 {
		return &vec.Batch{}, nil
	}
	b = t.compact.Compact(&vec.Batch{Cols: b.Cols, Len: b.Len, Pos: b.Pos, Sel: t.passing})
	t.origins = t.compact.Rows
	return b, nil
}

// partitionBytes is about what a partition's heap and its key take.
func (t *topRows) partitionBytes() int { return 48 + 16*t.n }

// fitting is how many partitions there is room for.
func (t *topRows) fitting() int {
	room := min(t.o.Env.Mem.Share()/int64(t.o.Env.Pool.Threads())/topFraction, maxTopBytes)
	return int(room) / t.partitionBytes()
}

func (t *topRows) grow(partitions int) (err error) {
	acct := t.o.Env.Mem
	if t.heaps, err = mem.Extend(acct, t.heaps, partitions*t.n); err != nil {
		return err
	}
	if t.sizes, err = mem.Grow(acct, t.sizes, partitions); err != nil {
		return err
	}
	t.bars, err = mem.Grow(acct, t.bars, partitions)
	return err
}

func (t *topRows) wordsOf(keys key.Keys) []uint64 {
	if keys.Words != nil {
		return keys.Words
	}
	t.words = vec.Resize(t.words, keys.Len())
	for i := range t.words {
		var padded [8]byte
		copy(padded[:], keys.Bytes(i))
		t.words[i] = binary.BigEndian.Uint64(padded[:])
	}
	return t.words
}

// sift leaves in t.rows the selected rows that beat the worst of their partition.
// A tie loses, since a worker's rows come in order, unless the ordering keeps ties.
func (t *topRows) sift(b *vec.Batch, ids []uint32, words []uint64, keys key.Keys) {
	t.rows = vec.Resize(t.rows, b.Len)
	rows, kept := t.rows[:underBar(t.rows, ids, words, t.bars)], 0
	limit := 0
	if t.o.KeepsTies {
		limit = 1
	}
	for _, i := range rows {
		id := int(ids[i])
		wins := words[i] != ^t.bars[id] || int(t.sizes[id]) < t.n ||
			keys.Words == nil && bytes.Compare(keys.Bytes(int(i)), t.stored.Bytes(int(t.heaps[id*t.n].row))) < limit || keys.Words != nil && t.o.KeepsTies
		if wins && b.Sel.Has(int(i)) {
			rows[kept] = i
			kept++
		}
	}
	t.rows = rows[:kept]
}

func underBar(rows, ids []uint32, words, bars []uint64) (n int) {
	ids = ids[:len(words)]
	for i, w := range words {
		rows[n] = uint32(i)
		_, over := bits.Add64(w, bars[ids[i]], 0)
		n += int(over ^ 1)
	}
	return n
}

// store appends the rows that t.rows lists to the table.
func (t *topRows) store(b *vec.Batch, keys key.Keys) error {
	for c, v := range b.Cols {
		if err := t.table.Append(c, v, t.rows); err != nil {
			return err
		}
	}
	t.positions = vec.Resize(t.positions, len(t.rows))
	for j, i := range t.rows {
		if t.origins != nil {
			i = t.origins[i]
		}
		t.positions[j] = b.Pos + int64(i)
	}
	t.column = keys.Vector()
	if err := t.table.Append(len(b.Cols), &t.column, t.rows); err != nil {
		return err
	}
	t.column = vec.Flat(types.Of(types.BigInt), vec.I64, t.positions)
	err := t.table.Append(len(b.Cols)+1, &t.column, nil)
	t.stored = key.Of(t.table.Vectors()[len(b.Cols)])
	return err
}

func (t *topRows) before(a, b candidate) bool {
	if a.word != b.word {
		return a.word < b.word
	}
	return t.breakTie(a.row, b.row)
}

func (t *topRows) breakTie(a, b uint32) bool {
	return cmp.Or(t.stored.Compare(int(a), t.stored, int(b)), cmp.Compare(a, b)) < 0
}

func (t *topRows) push(id uint32, c candidate) {
	heap, at := t.heaps[int(id)*t.n:][:t.n], int(t.sizes[id])
	switch {
	case at < t.n:
		t.sizes[id]++
		t.live++
		for ; at > 0 && t.before(heap[(at-1)/2], c); at = (at - 1) / 2 {
			heap[at] = heap[(at-1)/2]
		}
	case t.before(c, heap[0]):
		at = 0
		for child := 1; child < t.n; at, child = child, 2*child+1 {
			if child+1 < t.n && t.before(heap[child], heap[child+1]) {
				child++
			}
			if !t.before(c, heap[child]) {
				break
			}
			heap[at] = heap[child]
		}
	default:
		return
	}
	if heap[at] = c; int(t.sizes[id]) == t.n {
		t.bars[id] = ^heap[0].word
	}
}

// eachHeap calls fn with the filled part of every heap.
func (t *topRows) eachHeap(fn func(heap []candidate)) {
	for id, size := range t.sizes {
		fn(t.heaps[id*t.n:][:size])
	}
}

// sweep drops the rows of the table that are in no heap, and keeps the order of the rest.
func (t *topRows) sweep() error {
	moved, err := mem.Alloc[uint32](t.o.Env.Mem, t.table.Len())
	if err != nil {
		return err
	}
	defer mem.Free(t.o.Env.Mem, moved)
	t.eachHeap(func(heap []candidate) {
		for _, c := range heap {
			moved[c.row] = 1
		}
	})
	cols := t.table.Vectors()
	for lo := 0; lo < len(moved); lo += vec.BatchRows {
		t.rows = vec.Resize(t.rows, vec.BatchRows)
		n, first := uint32(0), uint32(t.spare.Len())
		for i := lo; i < min(len(moved), lo+vec.BatchRows); i++ {
			t.rows[n] = uint32(i)
			moved[i], n = first+n, n+moved[i]
		}
		for c, v := range cols {
			if err := t.spare.Append(c, v, t.rows[:n]); err != nil {
				return err
			}
		}
	}
	t.eachHeap(func(heap []candidate) {
		for i := range heap {
			heap[i].row = moved[heap[i].row]
		}
	})
	t.table.Reset()
	t.table, t.spare = t.spare, t.table
	t.stored = key.Of(t.table.Vectors()[len(cols)-2])
	return t.o.Env.Ctx.Err()
}

// each calls fn with the rows that are kept, and their positions.
func (t *topRows) each(fn func(b *vec.Batch, positions []int64) error) error {
	if t.table.Len() > t.live {
		if err := t.sweep(); err != nil {
			return err
		}
	}
	cols := t.table.Vectors()
	for lo := 0; lo < t.live; lo += vec.BatchRows {
		b := vec.Batch{Len: min(vec.BatchRows, t.live-lo)}
		for _, v := range cols {
			part := v.Slice(lo, lo+b.Len)
			b.Cols = append(b.Cols, &part)
		}
		if err := fn(&b, vec.Data[int64](b.Cols[len(cols)-1])); err != nil {
			return err
		}
	}
	return nil
}

// free does nothing to nil.
func (t *topRows) free() {
	if t == nil {
		return
	}
	t.parts.free()
	t.table.Free()
	t.spare.Free()
	mem.Free(t.o.Env.Mem, t.heaps)
	mem.Free(t.o.Env.Mem, t.sizes)
	mem.Free(t.o.Env.Mem, t.bars)
}
