package exec

import (
	"bytes"
	"math"
	"math/bits"
	"math/rand/v2"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// hashSeed keeps anyone from preparing keys that collide.
var hashSeed = rand.Uint64()

// A keyIndex finds, for a value, the first row of one column that equals it.
// That row's number names the value, and the number of rows, called miss, names
// every value that is absent or NULL.
//
// Close integers index an array. Other values that fit a word are their own tag
// in an open-addressed table; the rest are tagged by their hash, and compared.
type keyIndex struct {
	env  *flow.Env
	col  *vec.Vector // flat
	miss uint32

	min    int64
	direct []uint32 // by value minus min, then one miss
	serial bool     // direct[i] is i throughout, as for ids that count the rows

	slots   []keySlot
	shift   uint
	hashed  bool   // equal tags do not imply equal values
	tagMask uint64 // the bits of a hash that count
}

type keySlot struct {
	tag uint64
	row uint32 // plus one; 0 in an empty slot
}

// An array is used when it has at most directSlack slots for each row, where it
// is no larger than a hash table would be, or when it is small anyway.
const (
	directSlack = 8
	directSmall = 1 << 16
)

// indexColumn indexes the flat vector col, and fills first with each row's name.
func indexColumn(env *flow.Env, col *vec.Vector, first []uint32) (x *keyIndex, err error) {
	x = &keyIndex{env: env, col: col, miss: uint32(col.Len), tagMask: math.MaxUint64}
	b, err := exactBounds(env, col)
	if err != nil {
		return x, err
	}
	if span := uint64(b.Max - b.Min); b.Known && env.Tuning.Strategy != flow.Hash && span < max(directSmall, directSlack*uint64(col.Len)) {
		x.min = b.Min
		if x.direct, err = mem.Extend(env.Mem, x.direct, int(span)+2); err == nil {
			err = fillWith(env, x.direct, x.miss)
		}
	} else {
		x.hashed = !b.Known && !col.Type.IsFloat()
		if env.Tuning.Collide {
			x.tagMask = 3
		}
		size := max(1, bits.Len(uint(col.Len+col.Len/2)))
		x.shift = uint(64 - size)
		// Cleared in order, fresh pages do not all fault within the first batches.
		if x.slots, err = mem.Extend(env.Mem, x.slots, 1<<size); err == nil {
			err = fillWith(env, x.slots, keySlot{})
		}
	}
	if err != nil {
		return x, err
	}
	var f finder
	x.serial = len(x.direct) == col.Len+1
	return x, env.Batches(col.Len, func(lo, hi int) {
		part := col.Slice(lo, hi)
		f.add(x, &part, uint32(lo), first[lo:])
		// No later row takes a slot from an earlier one.
		for i := lo; x.serial && i < hi; i++ {
			x.serial = x.direct[i] == uint32(i)
		}
	})
}

// fillWith sets every element of s to x.
func fillWith[T any](env *flow.Env, s []T, x T) error {
	return env.Batches(len(s), func(lo, hi int) {
		for i := range s[lo:hi] {
			s[lo+i] = x
		}
	})
}

// exactBounds returns the least and greatest value of a flat vector, if they
// are integers of 64 bits.
func exactBounds(env *flow.Env, v *vec.Vector) (vec.Bounds, error) {
	if !v.Phys.IsInt() {
		return vec.Bounds{}, nil
	}
	least, most, fits := int64(math.MaxInt64), int64(math.MinInt64), true
	var buf vec.Buffer
	err := env.Batches(v.Len, func(lo, hi int) {
		part := v.Slice(lo, hi)
		for i := 0; v.Phys == vec.I128 && fits && i < part.Len; i++ {
			fits = !part.Valid.Has(i) || part.Int128(i).IsInt64()
		}
		if b := buf.Measure(&part); b.Known {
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

func (x *keyIndex) free() {
	mem.Free(x.env.Mem, x.direct)
	mem.Free(x.env.Mem, x.slots)
}

// home is the first slot to try for a tag.
func (x *keyIndex) home(tag uint64) uint32 {
	hi, lo := bits.Mul64(tag^hashSeed, 0x9e3779b97f4a7c15)
	return uint32((hi ^ lo) * 0xd6e8feb86659fd93 >> (x.shift & 63))
}

// slot returns where row i of v, with the given tag, is or would go.
func (x *keyIndex) slot(tag uint64, v *vec.Vector, i int) *keySlot {
	for at := x.home(tag); ; at = (at + 1) & uint32(len(x.slots)-1) {
		s := &x.slots[at]
		if s.row == 0 || s.tag == tag && (!x.hashed || sameKey(x.col, int(s.row-1), v, i)) {
			return s
		}
	}
}

// sameKey compares rows of two flat vectors.
func sameKey(a *vec.Vector, i int, b *vec.Vector, j int) bool {
	if a.Type.IsBytes() {
		s, t := vec.Cast[vec.Span](a.Data)[i], vec.Cast[vec.Span](b.Data)[j]
		return bytes.Equal(a.Heap[s.Off:][:s.Len], b.Heap[t.Off:][:t.Len])
	}
	return wideKey(a, i) == wideKey(b, j)
}

// wideKey returns a number that compares as row i of v does. v is not text.
func wideKey(v *vec.Vector, i int) wide.Int128 {
	switch {
	case v.Type.Kind == types.Interval:
		return v.Period(i).Length()
	case v.Type.IsFloat():
		return wide.From64(floatKey(v.Float64(i)))
	}
	return v.Int128(i)
}

// floatKey orders doubles as keys: the zeros are equal, and so are all NaNs,
// which are greatest.
func floatKey(x float64) int64 {
	switch {
	case math.IsNaN(x):
		return math.MaxInt64
	case x < 0:
		return -int64(math.Float64bits(-x))
	}
	return int64(math.Float64bits(math.Abs(x)))
}

// A finder is one worker's scratch space for one keyIndex.
type finder struct {
	flat, words vec.Buffer
	named       vec.Buffer
	tags        []uint64
	usable      vec.Mask
	rows, at    []uint32 // the rows still being looked for, and their next slots
	seen        []keySlot

	dict    *vec.Dict
	unpaid  int      // rows to see of dict before translating it is worth while
	entries []uint32 // the name of each entry of dict, once translated
	codes   []uint32
}

// tag returns the tags of the flat vector v, and the rows that can match at all.
func (f *finder) tag(x *keyIndex, v *vec.Vector) ([]uint64, vec.Mask) {
	if v.Phys.IsInt() && !x.hashed {
		usable := v.Valid
		if v.Phys == vec.I128 {
			usable = f.usable.Fill(v.Len, false)
			for i, n := range vec.Data[wide.Int128](v) {
				if n.IsInt64() && v.Valid.Has(i) {
					usable.Set(i)
				}
			}
		}
		return vec.Cast[uint64](f.words.Convert(v, vec.I64).Data), usable
	}
	f.tags = vec.Resize(f.tags, v.Len)
	switch {
	case v.Type.IsFloat():
		for i, n := range vec.Data[float64](f.words.Convert(v, vec.F64)) {
			f.tags[i] = uint64(floatKey(n))
		}
	case v.Type.IsBytes():
		for i, s := range vec.Data[vec.Span](v) {
			f.tags[i] = xxh3.HashSeed(v.Heap[s.Off:][:s.Len], hashSeed) & x.tagMask
		}
	default:
		for i := range f.tags {
			key := [1]wide.Int128{wideKey(v, i)}
			f.tags[i] = xxh3.HashSeed(vec.Cast[byte](key[:]), hashSeed) & x.tagMask
		}
	}
	return f.tags, v.Valid
}

// add enters the rows of v, which start at the given row of the column.
func (f *finder) add(x *keyIndex, v *vec.Vector, start uint32, first []uint32) {
	tags, usable := f.tag(x, v)
	for i, tag := range tags {
		switch {
		case !usable.Has(i):
			first[i] = x.miss
		case x.direct != nil:
			name := &x.direct[tag-uint64(x.min)]
			*name = min(*name, start+uint32(i))
			first[i] = *name
		default:
			s := x.slot(tag, v, i)
			if s.row == 0 {
				*s = keySlot{tag, start + uint32(i) + 1}
			}
			first[i] = s.row - 1
		}
	}
}

// find fills names for the rows of v. Those outside sel get some row, or miss.
func (f *finder) find(x *keyIndex, v *vec.Vector, sel vec.Mask, names []uint32) {
	if v.Dict == nil || v.Const || !f.translate(x, v) {
		f.findFlat(x, f.flat.Flatten(v), sel, names)
		return
	}
	f.codes = vec.Codes(f.codes, v)
	for i, code := range f.codes {
		names[i] = f.entries[code]
	}
	strikeOut(names, v.Valid, x.miss)
}

// confirm sets to miss the names whose row of col does not equal the row of v.
// The last row of col is the one numbered miss.
func (f *finder) confirm(col, v *vec.Vector, names []uint32) {
	miss := uint32(col.Len - 1)
	named, v := f.named.Gather(col, names), f.flat.Flatten(v)
	if max(named.Phys, v.Phys) <= vec.I64 {
		want := vec.Data[int64](f.named.Inner().Convert(named, vec.I64))
		for i, x := range vec.Data[int64](f.words.Convert(v, vec.I64)) {
			names[i] = max(names[i], miss*uint32(nonzero(uint64(x^want[i]))))
		}
	} else {
		for i, name := range names {
			if name != miss && !sameKey(named, i, v, i) {
				names[i] = miss
			}
		}
	}
	strikeOut(names, named.Valid, miss)
	strikeOut(names, v.Valid, miss)
}

// translate looks up each entry of v's dictionary, once enough of its rows have
// come to pay for that and if there is room, and reports whether that is done.
func (f *finder) translate(x *keyIndex, v *vec.Vector) bool {
	if f.dict != v.Dict {
		f.dict, f.unpaid, f.entries = v.Dict, v.Dict.Values.Len, f.entries[:0]
	}
	if len(f.entries) > 0 {
		return true
	}
	if f.unpaid -= 4 * v.Len; f.unpaid > 0 {
		return false
	}
	values := *v.Dict.Values
	values.Valid = nil
	var err error
	if f.entries, err = mem.Extend(x.env.Mem, f.entries, values.Len); err != nil {
		f.unpaid = math.MaxInt
		return false
	}
	if err := x.env.Batches(values.Len, func(lo, hi int) {
		part := values.Slice(lo, hi)
		f.findFlat(x, &part, nil, f.entries[lo:hi])
	}); err != nil {
		f.entries = f.entries[:0] // the driver meets the same error
	}
	return len(f.entries) > 0 || values.Len == 0
}

func (f *finder) findFlat(x *keyIndex, v *vec.Vector, sel vec.Mask, names []uint32) {
	usable := v.Valid
	switch {
	case x.direct == nil:
		var tags []uint64
		tags, usable = f.tag(x, v)
		f.findHashed(x, v, tags, sel, names)
	case v.Phys == vec.I8:
		findDirect(x, vec.Data[int8](v), names)
	case v.Phys == vec.I16:
		findDirect(x, vec.Data[int16](v), names)
	case v.Phys == vec.I32:
		findDirect(x, vec.Data[int32](v), names)
	default:
		var tags []uint64
		tags, usable = f.tag(x, v)
		findDirect(x, vec.Cast[int64](tags), names)
	}
	strikeOut(names, usable, x.miss)
}

// findHashed tries one slot for every row before it tries a second for any, and
// takes no branch on what it finds, so that the cache misses overlap.
func (f *finder) findHashed(x *keyIndex, v *vec.Vector, tags []uint64, sel vec.Mask, names []uint32) {
	for i := range names {
		names[i] = x.miss
	}
	f.rows = sel.Rows(f.rows, len(tags))
	f.at = vec.Resize(f.at, len(f.rows))
	rows, at, slots := f.rows, f.at, x.slots
	for k, i := range rows {
		at[k] = x.home(tags[i])
	}
	for wrap := uint32(len(slots) - 1); len(rows) > 0; {
		f.seen = vec.Resize(f.seen, len(rows))
		for k, a := range at[:len(rows)] {
			f.seen[k] = slots[a]
		}
		left := 0
		for k, s := range f.seen {
			i := rows[k]
			names[i] = min(s.row-1, x.miss) // an empty slot wraps round
			rows[left], at[left] = i, (at[k]+1)&wrap
			left += nonzero(s.tag^tags[i]) & nonzero(uint64(s.row))
		}
		rows = rows[:left]
	}
	if !x.hashed {
		return
	}
	for i, name := range names {
		if name != x.miss && !sameKey(x.col, int(name), v, i) {
			names[i] = min(x.slot(tags[i], v, i).row-1, x.miss)
		}
	}
}

func nonzero(x uint64) int { return int((x | -x) >> 63) }

// findDirect relies on wraparound: a key below min lands past the end too.
func findDirect[T vec.Int](x *keyIndex, keys []T, names []uint32) {
	table, lo := x.direct, x.min
	last := uint64(len(table) - 1)
	names = names[:len(keys)]
	if unsafe.Sizeof(keys[0]) <= 4 && last <= math.MaxInt32 && lo >= math.MinInt32 && lo <= math.MaxInt32-int64(last) {
		// Every key and the whole range fit 32 bits, so a difference that wraps is past the end.
		simd.AddKeys(names, keys, uint32(lo), uint32(last), 1, true)
		if !x.serial {
			simd.LookUp(vec.Cast[int32](names), vec.Cast[int32](table), vec.Cast[int32](names))
		}
		return
	}
	if x.serial {
		for i, key := range keys {
			names[i] = uint32(clamp(uint64(int64(key)-lo), last))
		}
		return
	}
	for i, key := range keys {
		names[i] = table[clamp(uint64(int64(key)-lo), last)]
	}
}

// clamp is min without a branch, which the compiler would keep ahead of a load.
func clamp(a, limit uint64) uint64 {
	over, below := bits.Sub64(a, limit, 0)
	return limit + over&-below
}

// strikeOut sets the names of the rows outside keep to miss.
func strikeOut(names []uint32, keep vec.Mask, miss uint32) {
	if keep == nil {
		return
	}
	for w := range vec.Words(len(names)) {
		for out := vec.Mask(nil).Word(w, len(names)) &^ keep[w]; out != 0; out &= out - 1 {
			names[w<<6+bits.TrailingZeros64(out)] = miss
		}
	}
}

func (f *finder) free(acct *mem.Account) { mem.Free(acct, f.entries) }
