package agg

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/sorter"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

const (
	// viewBytes is the largest group that is sorted in one piece. A larger one
	// goes through the external sorter.
	viewBytes = 1 << 20
	// viewFraction is how many times a group must fit in the free memory for that.
	viewFraction = 32
	// selectFraction is the same for words that are only selected from.
	selectFraction = 3
)

var (
	wordCodec   = key.New([]key.Column{{Type: types.Of(types.BigInt), Domain: flow.Domain{NoNulls: true}}})
	recordCodec = key.New([]key.Column{{Type: types.Of(types.Blob)}})
)

// view is one group of a bag in ascending order: as words if it has no records,
// and otherwise all as records. It sorts only when it has to.
type view struct {
	env     *flow.Env
	crowded bool // as in Config
	n       int
	loaded  key.Keys // every value, unless they are in the external sorter
	sorted  bool
	ranked  Ranked // if set, the values are there instead

	words    []uint64
	spans    []vec.Span
	heap     []byte
	sorter   *key.Sorter // borrowed until close
	reserved int64

	external *sorter.Sorter
	result   *sorter.Result
	reader   *sorter.Reader
}

// room is how much more memory one worker may fairly take.
func (v *view) room() int64 {
	if v.env.Tuning.Spill {
		return 0
	}
	return (v.env.Mem.Share() - v.env.Mem.Used()) / int64(v.env.Pool.Threads())
}

func (v *view) open(words, records *shelf, group uint32) (err error) {
	if v.forget(); v.ranked != nil {
		v.loaded = key.Keys{}
		v.n, err = v.ranked.Open(int(group))
		return err
	}
	if items, ok := words.sole(group); ok && len(records.heads) == 0 && len(items) <= 8*cap(v.words) && v.env.Tuning.MorselRows == 0 {
		v.words = append(v.words[:0], vec.Cast[uint64](items)...)
		v.loaded, v.n = key.Keys{Words: v.words}, len(v.words)
		return nil
	}
	v.loaded = key.Keys{}
	wordBytes, recordBytes := words.size(group), records.size(group)
	size := wordBytes + recordBytes
	v.words, v.spans, v.heap = v.words[:0], v.spans[:0], v.heap[:0]
	fits := size <= pageBytes && v.env.Tuning.MorselRows == 0
	switch {
	case fits || size == 0:
		fits = true
	case recordBytes == 0:
		fits = size <= v.room()/selectFraction
	default:
		fits = size <= min(viewBytes, v.room()/viewFraction)
	}
	var writer *sorter.Writer
	if !fits {
		writer = v.startExternal(recordBytes == 0)
	} else if recordBytes == 0 {
		if v.words, err = mem.Extend(v.env.Mem, v.words, int(size/8)); err != nil {
			return err
		}
		v.words = v.words[:0]
	}
	if err := words.each(group, func(items []byte) error {
		return v.takeWords(vec.Cast[uint64](items), recordBytes > 0, writer)
	}); err != nil {
		return err
	}
	if err := records.each(group, func(items []byte) error { return v.takeRecords(items, writer) }); err != nil {
		return err
	}
	if !fits {
		return v.finishExternal(writer)
	}
	if v.loaded = (key.Keys{Words: v.words}); recordBytes > 0 {
		v.loaded = key.Keys{Spans: v.spans, Heap: v.heap}
	}
	v.n = v.loaded.Len()
	return nil
}

func (v *view) startExternal(words bool) *sorter.Writer {
	spec := sorter.Spec{Codec: recordCodec}
	if words {
		spec.Codec = wordCodec
	}
	v.external = sorter.New(v.env, spec)
	return v.external.Writer()
}

func (v *view) finishExternal(w *sorter.Writer) (err error) {
	if err := v.flush(w); err != nil {
		return err
	}
	if v.result, err = v.external.Finish(); err != nil {
		return err
	}
	v.n, v.reader = int(v.result.Rows()), v.result.Reader()
	return nil
}

func (v *view) takeWords(words []uint64, asRecords bool, w *sorter.Writer) error {
	switch {
	case asRecords:
		var buf [9]byte
		for _, word := range words {
			if err := v.takeRecord(appendInt(buf[:0], wide.From64(intOf(word))), w); err != nil {
				return err
			}
		}
	case w == nil:
		v.words = append(v.words, words...)
	default:
		for batch := range slices.Chunk(words, vec.BatchRows) {
			if err := w.Add(key.Keys{Words: batch}, &vec.Batch{Len: len(batch)}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *view) takeRecords(items []byte, w *sorter.Writer) error {
	for len(items) > 0 {
		size, n := binary.Uvarint(items)
		if err := v.takeRecord(items[n:][:size], w); err != nil {
			return err
		}
		items = items[n+int(size):]
	}
	return nil
}

func (v *view) takeRecord(record []byte, w *sorter.Writer) error {
	v.spans = append(v.spans, vec.Span{Off: uint32(len(v.heap)), Len: uint32(len(record))})
	if v.heap = append(v.heap, record...); w == nil || len(v.heap) < pageBytes && len(v.spans) < vec.BatchRows {
		return nil
	}
	return v.flush(w)
}

func (v *view) flush(w *sorter.Writer) error {
	keys := key.Keys{Spans: v.spans, Heap: v.heap}
	if v.spans, v.heap = v.spans[:0], v.heap[:0]; keys.Len() == 0 {
		return nil
	}
	return w.Add(keys, &vec.Batch{Len: keys.Len()})
}

// order sorts the loaded values, or hands them to the external sorter.
func (v *view) order() error {
	if v.sorted || v.external != nil || v.ranked != nil {
		return nil
	}
	if v.sorted = v.loaded.Words != nil && v.n < sortBelow; v.sorted {
		slices.Sort(v.loaded.Words)
		return nil
	}
	if more := int64(v.n)*key.SortBytes - v.reserved; more > pageBytes {
		if v.loaded.Words != nil && (8*v.n > viewBytes || more > v.room()/selectFraction) {
			w := v.startExternal(true)
			if err := v.takeWords(v.loaded.Words, false, w); err != nil {
				return err
			}
			mem.Free(v.env.Mem, v.words)
			v.words, v.loaded = nil, key.Keys{}
			return v.finishExternal(w)
		}
		if err := v.env.Mem.Reserve(more); err != nil {
			return err
		}
		v.reserved += more
	}
	if v.sorter == nil {
		v.sorter = sorters.Get().(*key.Sorter)
	}
	v.loaded, _ = v.sorter.Sort(v.loaded, nil)
	v.sorted = true
	return nil
}

// scan calls fn with the values in ascending order, at most a batch at a time.
func (v *view) scan(fn func(values key.Keys) error) error {
	if err := v.order(); err != nil {
		return err
	}
	if v.external != nil {
		return v.scanPieces(0, v.result.Pieces(), fn)
	}
	for at := 0; at < v.n; at += vec.BatchRows {
		if err := fn(v.loaded.Slice(at, min(v.n, at+vec.BatchRows))); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) scanPieces(lo, hi int, fn func(values key.Keys) error) error {
	for v.reader.Open(lo, hi); ; {
		b, err := v.reader.Next()
		if b == nil {
			return err
		}
		if err := fn(b.Keys); err != nil {
			return err
		}
	}
}

// at appends the value of the given rank, from 0, in the portable form.
func (v *view) at(dst []byte, rank int) ([]byte, error) {
	if v.ranked != nil {
		values, row := v.ranked.At(rank)
		return appendValue(dst, values, row), nil
	}
	if err := v.order(); err != nil {
		return nil, err
	}
	if v.external == nil {
		return appendRecord(dst, v.loaded, rank), nil
	}
	piece, before, err := v.reader.Locate(int64(rank))
	if err != nil {
		return nil, err
	}
	rank -= int(before)
	err = v.scanPieces(piece, piece+1, func(values key.Keys) error {
		if 0 <= rank && rank < values.Len() {
			dst = appendRecord(dst, values, rank)
		}
		rank -= values.Len()
		return nil
	})
	return dst, err
}

// pair returns in the portable form the value of the given rank and, if next is
// set, the one after it.
func (v *view) pair(a, b []byte, rank int, next bool) (_, _ []byte, err error) {
	if v.loaded.Words != nil {
		x, y, err := v.wordPair(rank, next)
		return appendInt(a, wide.From64(x)), appendInt(b, wide.From64(y)), err
	}
	if a, err = v.at(a, rank); err == nil && next {
		b, err = v.at(b, rank+1)
	}
	return a, b, err
}

// wordPair is pair for loaded words, and gives their integers. Without next it gives
// one twice. Unsorted words are selected from, which is far cheaper than sorting them.
func (v *view) wordPair(rank int, next bool) (a, b int64, err error) {
	words := v.loaded.Words
	if !v.sorted {
		err = selectWord(v.env.Ctx, words, rank)
	}
	switch a = intOf(words[rank]); {
	case !next:
		return a, a, err
	case v.sorted:
		return a, intOf(words[rank+1]), err
	}
	return a, intOf(slices.Min(words[rank+1:])), err
}

// close lets go of the open group.
// sorters are lent to views, since each is large and a query may have thousands of calls.
var sorters = sync.Pool{New: func() any { return new(key.Sorter) }}

// close ends a run of groups.
func (v *view) close() {
	if v.forget(); v.sorter != nil {
		sorters.Put(v.sorter)
		v.sorter, v.loaded = nil, key.Keys{}
	}
	if v.crowded {
		mem.Free(v.env.Mem, v.words)
		v.env.Mem.Release(v.reserved)
		*v = view{env: v.env, crowded: true, ranked: v.ranked}
	}
}

func (v *view) forget() {
	if v.n, v.sorted = 0, false; v.external == nil && 8*cap(v.words) <= viewBytes {
		return
	}
	if v.reader != nil {
		v.reader.Close()
	}
	if v.external != nil {
		v.external.Close()
	}
	if 8*cap(v.words) > viewBytes {
		mem.Free(v.env.Mem, v.words)
		v.words = nil
	}
	v.loaded = key.Keys{}
	v.external, v.result, v.reader = nil, nil, nil
}

func (v *view) free() {
	v.close()
	mem.Free(v.env.Mem, v.words)
	v.env.Mem.Release(v.reserved)
	*v = view{env: v.env, crowded: v.crowded}
}
