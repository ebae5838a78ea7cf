package join

import (
	"cmp"
	"math/bits"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/hashtable"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Filter knows most of the values that one key of a build does not have. Close integers
// are in a bitmap, which is exact; any other values are hashed into one, with two bits each.
type Filter struct {
	keepsNulls bool
	bounds     vec.Bounds
	values     []vec.Value // all of them, if they are few
	span       uint32      // of offsets from the least value; 0 if values are hashed
	bitmap     []uint32
	codec      *key.Codec // for hashing
}

const (
	// fewValues is the most that a scan is told of one by one, for its indexes.
	fewValues = 64
	// bloomBits is the least number of bits for each row, which lets through about one in fifty.
	bloomBits = 16
)

// Filter returns the filter of a key, or nil if there is none.
func (b *Build) Filter(k int) (f *Filter, err error) {
	if b.held == nil || b.filters[k] != nil {
		return b.filters[k], nil
	}
	t := b.held.table
	v := t.columns[b.node.Keys[k].Build]
	f = &Filter{keepsNulls: b.node.Keys[k].NullsEqual && v.Valid.Count(v.Len) < v.Len}
	if f.bounds, err = t.bounds(v); err != nil {
		return nil, err
	}
	for i := 0; v.Len <= fewValues && i < v.Len && !v.Type.IsNested(); i++ {
		if !v.IsNull(i) {
			f.values = append(f.values, v.Value(i))
		}
	}
	if span := uint64(f.bounds.Max - f.bounds.Min); f.bounds.Known && span < min(mostSpan, max(mediumSpan, sparseSlack*uint64(v.Len))) {
		f.span = uint32(span + 1)
		f.bitmap, err = t.bitmap(f.span, v.Len, func(s *scratch, lo, hi int) []uint32 {
			part := v.Slice(lo, hi)
			s.numbers = vec.Resize(s.numbers, hi-lo)
			offsets(s.numbers, s.flat.Flatten(&part), f.bounds.Min, f.span)
			strikeOut(s.numbers, part.Valid, f.span)
			return s.numbers
		})
	} else {
		err = f.fillBloom(t, v)
	}
	t.frees = append(t.frees, func() { mem.Free(t.env.Mem, f.bitmap) })
	if fault.Is(err, fault.Memory) {
		return nil, nil // the join can do without
	}
	b.filters[k] = f
	return f, err
}

func (f *Filter) fillBloom(t *table, v *vec.Vector) (err error) {
	f.codec = key.New([]key.Column{{Type: v.Type, Domain: flow.Domain{NoNulls: true}}})
	if f.bitmap, err = mem.Alloc[uint32](t.env.Mem, 1<<bits.Len(uint(v.Len*bloomBits/32))); err != nil {
		return err
	}
	var first pool.Earliest
	err = t.batches(v.Len, func(s *scratch, lo, hi int) {
		part := v.Slice(lo, hi)
		hashes, err := f.hash(s, &part)
		first.Note(lo, err)
		for _, h := range hashes {
			word, mask := f.place(h)
			setBits(word, mask)
		}
	})
	return cmp.Or(err, first.Err())
}

func (f *Filter) hash(s *scratch, v *vec.Vector) ([]uint64, error) {
	var keys key.Keys
	var err error
	if s.column[0] = v; v.Type.IsBytes() {
		keys = key.Of(s.flat.Flatten(v))
	} else if keys, err = f.codec.Encode(&s.keys, s.column[:], v.Len); err != nil {
		return nil, err
	}
	s.hashes = vec.Resize(s.hashes, v.Len)
	hashtable.Hash(s.hashes, keys)
	return s.hashes, nil
}

func (f *Filter) place(hash uint64) (word *uint32, mask uint32) {
	return &f.bitmap[hash>>32&uint64(len(f.bitmap)-1)], 1<<(hash&31) | 1<<(hash>>5&31)
}

// Predicates restates for a source what it can of the filter, on one of its columns.
func (f *Filter) Predicates(column int, t types.Type) []format.Predicate {
	switch {
	case f.keepsNulls:
	case f.values != nil:
		return []format.Predicate{{Column: column, Op: format.Equal, Values: f.values}}
	case f.bounds.Known:
		return []format.Predicate{
			{Column: column, Op: format.GreaterEqual, Values: []vec.Value{vec.IntOf(t, f.bounds.Min)}},
			{Column: column, Op: format.LessEqual, Values: []vec.Value{vec.IntOf(t, f.bounds.Max)}},
		}
	}
	return nil
}

// test sets the rows of v that may be among the values.
func (f *Filter) test(acct *mem.Account, s *scratch, v *vec.Vector) (pass vec.Mask, err error) {
	s.numbers, s.mask = vec.Resize(s.numbers, v.Len), vec.Resize(s.mask, vec.Words(v.Len))
	if v.Const {
		v = s.constant.Flatten(v)
	}
	bloom := func(v *vec.Vector, found []uint32) error {
		hashes, err := f.hash(s, v)
		for i, h := range hashes {
			word, mask := f.place(h)
			found[i] = uint32((uint64(*word&mask^mask) - 1) >> 63)
		}
		return err
	}
	switch {
	case f.span > 0:
		offsets(s.numbers, s.flat.Flatten(v), f.bounds.Min, f.span)
		simd.InBits(s.mask, f.bitmap, s.numbers)
	case s.entries.covers(acct, v):
		err = s.entries.lookUp(v, s.numbers, bloom)
	default:
		err = bloom(v, s.numbers)
	}
	if f.span == 0 {
		simd.Within(s.mask, vec.Cast[int32](s.numbers), 1, 1, false)
	}
	for w := 0; v.Valid != nil && w < len(s.mask); w++ {
		if s.mask[w] &= v.Valid[w]; f.keepsNulls {
			s.mask[w] |= ^v.Valid[w]
		}
	}
	return s.mask, err
}
