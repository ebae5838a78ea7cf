package join

import (
	"cmp"
	"math/bits"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// An attribute is a column of the build side as the join hands it on.
type attribute struct {
	v      *vec.Vector // flat, or codes into domain.Dict
	domain flow.Domain
}

// measuredRows is the most rows that are worth a pass to find their bounds, unless they will be grouped by.
const measuredRows = 1 << 20

// export prepares a column for output. If it will be grouped by, and is not a small range
// of integers already, its values are numbered now, once for each row here, rather than
// hashed for each row that matches. Text that is not yet coded is worth that only if repeats is set.
func (t *table) export(column int, grouped, repeats bool) (a attribute, err error) {
	v := *t.columns[column]
	a = attribute{&v, t.domains[column]}
	if t.rows == 0 {
		a.domain.Dict = nil // the join's NULLs are constants
		return a, nil
	}
	if a.domain.NoNulls = v.Valid.Count(v.Len) == v.Len; a.domain.NoNulls {
		v.Valid = nil
	}
	switch {
	case v.Dict != nil && grouped:
		return a, t.shrinkDictionary(&a)
	case v.Dict != nil || !grouped && t.rows > measuredRows:
		return a, nil
	}
	if v.Bounds, err = t.bounds(&v); err != nil {
		return a, err
	}
	a.domain.Bounds = v.Bounds
	const gaps = 8
	compact := v.Bounds.Known && uint64(v.Bounds.Max-v.Bounds.Min) < max(1<<8, gaps*uint64(t.rows))
	if grouped && repeats && !compact && logical.ExactKey(v.Type) && !v.Type.IsNested() && v.Valid.Count(v.Len) > 0 {
		return a, t.encode(&a)
	}
	return a, t.narrow(&v, v.Bounds)
}

// narrow makes slots as small as their bounds allow, so that more of them stay in the cache.
func (t *table) narrow(v *vec.Vector, slots vec.Bounds) error {
	p := vec.Narrowest(slots.Min, slots.Max)
	if !slots.Known || p >= v.Phys {
		return nil
	}
	data, err := hold[byte](t, v.Len*p.Size())
	if err != nil {
		return err
	}
	wide := vec.Vector{Phys: v.Phys, Len: v.Len, Data: v.Data}
	v.Phys, v.Data = p, data
	return t.batches(wide.Len, func(s *scratch, lo, hi int) {
		part := wide.Slice(lo, hi)
		copy(data[lo*p.Size():], s.flat.Convert(&part, p).Data)
	})
}

// shrinkDictionary leaves out the entries that no row uses, if that is most of them.
func (t *table) shrinkDictionary(a *attribute) error {
	codes := vec.Vector{Type: types.Of(types.Integer), Phys: a.v.Phys, Len: a.v.Len, Data: a.v.Data}
	dict, entries := a.v.Dict, uint32(a.v.Dict.Values.Len)
	if entries <= 2 || entries/sparseSlack > max(t.rows, smallSpan) {
		return nil
	}
	numbers, err := hold[uint32](t, codes.Len)
	if err == nil {
		err = t.batches(codes.Len, func(_ *scratch, lo, hi int) {
			part := codes.Slice(lo, hi)
			offsets(numbers[lo:hi], &part, 0, entries)
		})
	}
	l := &lane{span: entries}
	if err == nil {
		err = t.rankLane(l, numbers)
	}
	if err != nil || 2*l.size > entries {
		return err
	}
	used := make([]uint32, 0, l.size)
	for w, word := range l.ranks {
		for rest := uint32(word); rest != 0; rest &= rest - 1 {
			used = append(used, uint32(32*w+bits.TrailingZeros32(rest)))
		}
	}
	return t.recode(a, numbers, dict.Values, used, dict.Sorted)
}

// encode gives a flat column a sorted dictionary.
func (t *table) encode(a *attribute) error {
	numbers, err1 := hold[uint32](t, a.v.Len)
	codes, err2 := mem.Alloc[uint32](t.env.Mem, a.v.Len+1)
	defer mem.Free(t.env.Mem, codes)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	l := new(lane)
	if err := t.hashLane(l, a.v, numbers); err != nil {
		return err
	}
	l.table.Free()
	distinct := codes[:0]
	for row, number := range numbers {
		if number == uint32(row) {
			distinct = append(distinct, number)
		}
	}
	const bytesPerRow = key.SortBytes + 32
	if err := t.env.Mem.Reserve(int64(len(distinct)) * bytesPerRow); err != nil {
		return err
	}
	defer t.env.Mem.Release(int64(len(distinct)) * bytesPerRow)
	values := new(vec.Buffer).Gather(a.v, distinct)
	values.Valid = nil
	codec := key.New([]key.Column{{Type: values.Type, Domain: flow.Domain{NoNulls: true}}})
	keys, err := codec.Encode(new(key.Buffer), []*vec.Vector{values}, values.Len)
	if err != nil {
		return err
	}
	_, order := new(key.Sorter).Sort(keys, nil)
	entries := seq.Map(order, func(i uint32) uint32 { return distinct[i] })
	clear(codes)
	for code, row := range entries {
		codes[row] = uint32(code)
	}
	if err := t.batches(len(numbers), func(_ *scratch, lo, hi int) {
		simd.LookUp(vec.Cast[int32](numbers[lo:hi]), vec.Cast[int32](codes), vec.Cast[int32](numbers[lo:hi]))
	}); err != nil {
		return err
	}
	flat := *a.v
	return t.recode(a, numbers, &flat, entries, true)
}

// recode makes an attribute the given codes of a new dictionary, which has some rows of values.
func (t *table) recode(a *attribute, codes []uint32, values *vec.Vector, entries []uint32, sorted bool) error {
	all := *values
	all.Valid = nil
	data, err := hold[byte](t, len(entries)*all.Phys.Size())
	if err != nil {
		return err
	}
	all.GatherTo(data, nil, entries)
	all.Data, all.Len = data, len(entries)
	v := a.v
	v.Dict, v.Phys, v.Data, v.Heap = &vec.Dict{Values: &all, Sorted: sorted}, vec.I32, vec.Cast[byte](codes), nil
	a.domain.Dict = v.Dict
	return t.narrow(v, vec.Between(0, int64(len(entries)-1)))
}
