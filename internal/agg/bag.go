package agg

import (
	"encoding/binary"
	"slices"

	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// bag keeps every value of each group. It is all of a State but Finish, which
// reads a group in ascending order through open.
//
// A row is kept as a record: its arguments in the portable form, one after
// another. But a lone float, or an integer that fits 64 bits, is kept as a word,
// whose unsigned order is that of the values. A group may have both.
type bag struct {
	cfg     Config
	types   []types.Type // of the arguments, and of any ORDER BY keys that are kept with them
	recent  *recentRows  // nil unless only distinct rows matter
	groups  int
	words   shelf
	records shelf // each after its length, as a varint
	view    view

	convert     vec.Buffer
	rows, ids   []uint32
	batch       []uint64
	record, out []byte
}

func newBag(cfg Config) bag {
	return bag{cfg: cfg, types: slices.Clone(cfg.Func.Args), words: shelf{env: cfg.Env}, records: shelf{env: cfg.Env}, view: view{env: cfg.Env, crowded: cfg.Crowded}}
}

// holder is a State that is built on a bag.
type holder interface{ values() *bag }

func (b *bag) values() *bag { return b }

const (
	signBit          = 1 << 63
	negativeZeroRank = -1
)

func wordOf(x int64) uint64 { return uint64(x) ^ signBit }

func intOf(word uint64) int64 { return int64(word ^ signBit) }

// takesWords reports whether values are kept as words where they fit.
func (b *bag) takesWords() bool {
	return len(b.types) == 1 && vec.PhysOf(b.types[0]) <= vec.F64
}

// Grow leaves the shelves to grow when they are first used, as one may never be.
func (b *bag) Grow(n int) error {
	b.groups = n
	return nil
}

func (b *bag) Update(in *Input) error {
	v := in.Args[0]
	if b.takesWords() && v.Phys != vec.I128 && (v.Valid == nil || !b.cfg.Func.seesNulls) {
		return b.updateWords(in)
	}
	b.rows = in.Sel.Rows(b.rows, in.Len)
	for _, i := range b.rows {
		b.record = b.record[:0]
		for _, cols := range [][]*vec.Vector{in.Args, in.Order} {
			for _, v := range cols {
				if b.recent != nil && v.Type.IsFloat() {
					b.record = appendKey(b.record, v, int(i), Order{})
				} else {
					b.record = appendSorted(b.record, v, int(i))
				}
			}
		}
		if err := b.addValues(in.Group(int(i)), b.record); err != nil {
			return err
		}
	}
	return nil
}

func (b *bag) updateWords(in *Input) error {
	if err := b.words.grow(b.groups); err != nil {
		return err
	}
	b.batch = vec.Resize(b.batch, in.Len)
	words, groups := b.batch, in.Groups
	ranks := vec.Cast[int64](words)
	if v := in.Args[0]; v.Type.IsFloat() {
		simd.RankFloats(ranks, vec.Data[float64](b.convert.Convert(v, vec.F64))[:in.Len])
		for i := 0; b.recent != nil && i < len(ranks); i++ {
			if ranks[i] == negativeZeroRank {
				ranks[i] = 0
			}
		}
	} else {
		ranks = vec.Data[int64](b.convert.Convert(v, vec.I64))
	}
	for i, x := range ranks[:len(words)] {
		words[i] = wordOf(x)
	}
	if groups == nil {
		groups = groupZero[:]
	}
	b.ids = vec.Resize(b.ids, in.Len)
	if in.Sel != nil {
		simd.Compact(b.ids, groups[:in.Len], in.Sel)
		words, groups = words[:simd.Compact(words, words, in.Sel)], b.ids
	}
	if b.recent != nil {
		words, groups = words[:b.recent.dropWords(words, b.ids, groups)], b.ids
	}
	if len(words) == 0 {
		return nil
	}
	if allSame(groups[:len(words)]) {
		return b.words.add(groups[0], vec.Cast[byte](words))
	}
	return b.words.addWords(groups[:len(words)], words)
}

// addValues adds a row's arguments, given in the portable form.
func (b *bag) addValues(group uint32, values []byte) error {
	if !b.takesWords() {
		return b.addRecord(group, values)
	}
	x, _, ok := readInt(values)
	if !ok || !x.IsInt64() {
		return b.addRecord(group, values)
	}
	if err := b.words.grow(b.groups); err != nil {
		return err
	}
	b.out = binary.NativeEndian.AppendUint64(b.out[:0], wordOf(x.Int64()))
	return b.words.add(group, b.out)
}

func (b *bag) addRecord(group uint32, record []byte) error {
	if b.recent != nil && b.recent.hasRecord(group, record) {
		return nil
	}
	if err := b.records.grow(b.groups); err != nil {
		return err
	}
	b.out = append(binary.AppendUvarint(b.out[:0], uint64(len(record))), record...)
	return b.records.add(group, b.out)
}

func (b *bag) Merge(src State, from, to []uint32) error {
	other := src.(holder).values()
	for _, pair := range [][2]*shelf{{&b.words, &other.words}, {&b.records, &other.records}} {
		if len(pair[1].heads) == 0 {
			continue
		}
		if err := pair[0].grow(b.groups); err != nil {
			return err
		}
		if err := pair[0].merge(pair[1], from, to); err != nil {
			return err
		}
	}
	return nil
}

func (b *bag) Decode(group uint32, src []byte, from *Origin) (err error) {
	for len(src) > 0 {
		b.record = b.record[:0]
		for i := range b.types {
			if b.record, src, err = b.copyArg(b.record, src, i, from); err != nil {
				return err
			}
		}
		if err := b.addValues(group, b.record); err != nil {
			return err
		}
	}
	return nil
}

// copyArg is copyValue for argument i, and refuses what Update cannot have kept.
func (b *bag) copyArg(dst, src []byte, i int, from *Origin) (out, rest []byte, err error) {
	t := b.types[i]
	if out, rest, err = copyValue(dst, src, t, from.tens(i)); err != nil {
		return nil, nil, err
	}
	if src[0] == nullLast {
		if i < len(b.cfg.Func.Args) && !b.cfg.Func.seesNulls {
			return nil, nil, errDamaged
		}
	} else if x, _, _ := readInt(out[len(dst):]); vec.PhysOf(t) <= vec.F64 && vec.PhysOf(t) != vec.I128 && !x.IsInt64() {
		return nil, nil, errDamaged
	}
	return out, rest, nil
}

func (b *bag) Seal() error { return b.words.seal() }

// Encode writes the records in ascending order, one after another.
func (b *bag) Encode(dst []byte, group uint32) ([]byte, error) {
	defer b.view.close()
	if err := b.open(group); err != nil {
		return nil, err
	}
	err := b.view.scan(func(values key.Keys) error {
		for i := range values.Len() {
			dst = appendRecord(dst, values, i)
		}
		return nil
	})
	return dst, err
}

// appendRecord appends value i of a view in the portable form.
func appendRecord(dst []byte, values key.Keys, i int) []byte {
	if values.Words != nil {
		return appendInt(dst, wide.From64(intOf(values.Words[i])))
	}
	return append(dst, values.Bytes(i)...)
}

// open makes b.view the values of a group.
func (b *bag) open(group uint32) error { return b.view.open(&b.words, &b.records, group) }

// finishEach calls fn with b.view open on each group from lo to hi that has
// values, and with its row of out, which it makes NULL for the others.
func (b *bag) finishEach(out *vec.Buffer, lo, hi int, fn func(row int) error) (*vec.Vector, error) {
	t := b.cfg.Func.Type
	v := out.Reset(t, vec.PhysOf(t), hi-lo)
	clear(v.Data)
	defer b.view.close()
	for row := range hi - lo {
		if err := b.open(uint32(lo + row)); err != nil {
			return nil, err
		}
		if b.view.n == 0 {
			out.SetNull(row)
		} else if err := fn(row); err != nil {
			return nil, err
		}
	}
	return v, nil
}

func (b *bag) Reset() {
	if b.groups = 0; b.recent != nil {
		clear(b.recent.words)
		clear(b.recent.records)
	}
	b.words.reset()
	b.records.reset()
	b.view.close()
}

func (b *bag) Free() {
	b.words.free()
	b.records.free()
	b.view.free()
}
