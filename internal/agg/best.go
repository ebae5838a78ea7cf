package agg

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// bindPosition binds first, last and any_value.
func bindPosition(f *Func) error {
	f.Type, f.Ordered, f.bounded, f.seesNulls = f.Args[0], true, true, f.Name != "any_value"
	f.newState = func(c Config) State { return newBest(c, 1, f.Name == "last", nil) }
	return nil
}

// bindArgExtreme binds arg_min and arg_max, and their forms that can pick a NULL.
func bindArgExtreme(f *Func) error {
	n, err := f.keepCount()
	f.idempotent, f.seesNulls = len(f.Params) == 0, strings.HasSuffix(f.Name, "_null")
	f.newState = func(c Config) State {
		return newBest(c, n, false, &Order{Type: f.Args[1], Desc: strings.HasPrefix(f.Name, "arg_max")})
	}
	return err
}

// best keeps each group's n first entries in byte order, or its n last. An entry
// is what ranks a row, if anything does but its value, followed by that value.
//
// A group's entries lie together in an arena, each behind a header. They pile up
// to 2n before being sorted and cut back.
type best struct {
	Config
	n      int
	last   bool
	by     *Order // the second argument is the rank
	groups []pile
	arena  []byte
	live   int // the bytes of the arena that groups own

	heads   []uint64
	entry   []byte
	spare   []byte
	entries [][]byte
}

type pile struct {
	// floor is the head that a row needs to stand a chance. A head is the first
	// thing that orders a row, cut to 64 bits; a better row's is no lower.
	floor            uint64
	off              int
	size, room, held uint32
}

// entryHeader is the size of the length and the head that precede an entry.
const entryHeader = 4 + 8

func newBest(c Config, n int, last bool, by *Order) *best {
	return &best{Config: c, n: n, last: last, by: by}
}

func (b *best) Grow(n int) (err error) {
	b.groups, err = mem.Grow(b.Env.Mem, b.groups, n)
	return err
}

func (b *best) Update(in *Input) error {
	lo, hi := 0, in.Len
	if b.Func.Ordered && len(b.Order) == 0 && in.Groups == nil && in.Positions == nil {
		// Only the first selected row from one end can win.
		for ; b.last && lo < hi && !in.Sel.Has(hi-1); hi-- {
		}
		for ; !b.last && lo < hi && !in.Sel.Has(lo); lo++ {
		}
		if b.last {
			lo = max(lo, hi-1)
		} else {
			hi = min(hi, lo+1)
		}
	}
	b.findHeads(in, lo, hi)
	for k := lo; k < hi; k++ {
		i := k
		if b.last { // later rows tend to win, and then spare the earlier ones
			i = hi - 1 - (k - lo)
		}
		g := in.Group(i)
		if b.heads[i] < b.groups[g].floor || !in.Sel.Has(i) {
			continue
		}
		b.entry = b.entry[:0]
		switch {
		case b.by != nil:
			b.entry = appendValue(appendKey(b.entry, in.Args[1], i, *b.by), in.Args[0], i)
		case b.Func.Ordered:
			b.entry = appendValue(appendRank(b.entry, in, i, b.Order), in.Args[0], i)
		default:
			b.entry = appendSorted(b.entry, in.Args[0], i)
		}
		if err := b.offer(g, b.heads[i], b.entry); err != nil {
			return err
		}
	}
	return nil
}

func (b *best) findHeads(in *Input, lo, hi int) {
	b.heads = vec.Resize(b.heads, in.Len)
	v, o := in.Args[0], Order{}
	switch {
	case b.by != nil:
		v, o = in.Args[1], *b.by
	case len(b.Order) > 0:
		v, o = in.Order[0], b.Order[0]
	case b.Func.Ordered:
		v = nil
	}
	var flip uint64
	if o.Desc == b.last {
		flip = ^flip
	}
	for i := lo; i < hi; i++ {
		switch {
		case v == nil:
			b.heads[i] = uint64(in.Position(i)) ^ flip
		case v.Valid.Has(i):
			b.heads[i] = headOf(v, i) ^ flip
		case o.NullsFirst == b.last:
			b.heads[i] = 0
		default:
			b.heads[i] = math.MaxUint64
		}
	}
}

// headOf maps values to words so that a greater value never gets a lesser one.
func headOf(v *vec.Vector, i int) uint64 {
	var x wide.Int128
	switch v.Phys {
	case vec.I64:
		return uint64(vec.Cast[int64](v.Data)[i]) ^ 1<<63
	case vec.F32, vec.F64:
		return uint64(floatRank(v.Float64(i)+0)) ^ 1<<63 // adding 0 makes -0 positive
	case vec.Spans:
		var prefix [8]byte
		if v.Child == nil {
			copy(prefix[:], v.Bytes(i))
		}
		return binary.BigEndian.Uint64(prefix[:])
	case vec.Periods:
		x = v.Period(i).Length()
	default:
		x = v.Int128(i)
	}
	if !x.IsInt64() {
		return ^uint64(x.Hi >> 63)
	}
	return x.Lo ^ 1<<63
}

// order compares two entries, the better first.
func (b *best) order(x, y []byte) int {
	if b.last {
		return bytes.Compare(y, x)
	}
	return bytes.Compare(x, y)
}

func (b *best) offer(group uint32, head uint64, entry []byte) error {
	p := &b.groups[group]
	if b.n == 1 {
		if p.held == 1 && b.order(entry, b.arena[p.off:][entryHeader:p.size]) >= 0 {
			return nil
		}
		p.floor, p.size, p.held = max(p.floor, head), 0, 0
	}
	size := int(p.size) + entryHeader + len(entry)
	if size > int(p.room) {
		if err := b.move(p, size); err != nil {
			return err
		}
	}
	dst := b.arena[p.off:][p.size:size]
	binary.LittleEndian.PutUint32(dst, uint32(len(entry)))
	binary.LittleEndian.PutUint64(dst[4:], head)
	copy(dst[entryHeader:], entry)
	if p.size, p.held = uint32(size), p.held+1; int(p.held) == 2*b.n {
		b.prune(p)
	}
	return nil
}

// move gives a pile room for size bytes at the end of the arena.
func (b *best) move(p *pile, size int) (err error) {
	if int64(size) > math.MaxInt32 {
		return fault.New(fault.Limit, "%s would keep over 2 GiB for one group", b.Func.Name)
	}
	if len(b.arena) > 2*b.live+1<<16 {
		packed, err := mem.Extend(b.Env.Mem, []byte(nil), b.live)
		if err != nil {
			return err
		}
		at := 0
		for g := range b.groups {
			q := &b.groups[g]
			copy(packed[at:], b.arena[q.off:][:q.size])
			q.off, at = at, at+int(q.room)
		}
		mem.Free(b.Env.Mem, b.arena)
		b.arena = packed
	}
	room, end := max(size, 2*int(p.room)), len(b.arena)
	if b.arena, err = mem.Extend(b.Env.Mem, b.arena, end+room); err != nil {
		return err
	}
	copy(b.arena[end:], b.arena[p.off:][:p.size])
	b.live += room - int(p.room)
	p.off, p.room = end, uint32(room)
	return nil
}

// splitPile overwrites dst with the entries of a pile's bytes, headers included.
func splitPile(dst [][]byte, src []byte) [][]byte {
	for dst = dst[:0]; len(src) > 0; {
		size := entryHeader + binary.LittleEndian.Uint32(src)
		dst, src = append(dst, src[:size]), src[size:]
	}
	return dst
}

func (b *best) pile(group uint32) []byte {
	return b.arena[b.groups[group].off:][:b.groups[group].size]
}

// prune sorts a pile and keeps its n best.
func (b *best) prune(p *pile) {
	b.spare = append(b.spare[:0], b.arena[p.off:][:p.size]...)
	b.entries = splitPile(b.entries, b.spare)
	slices.SortFunc(b.entries, func(x, y []byte) int { return b.order(x[entryHeader:], y[entryHeader:]) })
	p.size, p.held = 0, min(p.held, uint32(b.n))
	for _, e := range b.entries[:p.held] {
		p.size += uint32(copy(b.arena[p.off+int(p.size):], e))
	}
	if int(p.held) == b.n {
		p.floor = max(p.floor, binary.LittleEndian.Uint64(b.entries[b.n-1][4:]))
	}
}

func (b *best) Merge(src State, from, to []uint32) error {
	var entries [][]byte
	for i, g := range from {
		entries = splitPile(entries, src.(*best).pile(g))
		for _, e := range entries {
			if err := b.offer(to[i], binary.LittleEndian.Uint64(e[4:]), e[entryHeader:]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *best) Seal() error {
	for g := 0; b.n > 1 && g < len(b.groups); g++ {
		if b.groups[g].held > 1 {
			b.prune(&b.groups[g])
		}
	}
	return nil
}

// Encode writes the entries, best first.
func (b *best) Encode(dst []byte, group uint32) ([]byte, error) {
	b.entries = splitPile(b.entries, b.pile(group))
	for _, e := range b.entries {
		dst = append(dst, e[entryHeader:]...)
	}
	return dst, nil
}

// copyRank appends the part of an entry that precedes its value, and returns the rest.
func (b *best) copyRank(dst, src []byte, from *Origin) (out, rest []byte, err error) {
	switch {
	case b.by != nil:
		return copyKey(dst, src, *b.by, from.tens(1))
	case b.Func.Ordered:
		return copyRank(dst, src, b.Order, from, 1)
	}
	return dst, src, nil
}

func (b *best) Decode(group uint32, src []byte, from *Origin) (err error) {
	for len(src) > 0 {
		if b.entry, src, err = b.copyRank(b.entry[:0], src, from); err != nil {
			return err
		}
		if b.entry, src, err = copyValue(b.entry, src, b.Func.Args[0], from.tens(0)); err != nil {
			return err
		}
		// The lowest head is always safe: it only fails to raise the floor.
		if err = b.offer(group, 0, b.entry); err != nil {
			return err
		}
	}
	return nil
}

func (b *best) Finish(out *vec.Buffer, lo, hi int) (_ *vec.Vector, err error) {
	t, values, count := b.Func.Args[0], out, hi-lo
	list := b.Func.Type != t
	if list {
		values, count = out.Inner(), 0
		v := out.Reset(b.Func.Type, vec.Spans, hi-lo)
		v.Child = values.Vector()
		for i, p := range b.groups[lo:hi] {
			vec.Data[vec.Span](v)[i] = vec.Span{Off: uint32(count), Len: p.held}
			count += int(p.held)
		}
	}
	values.Reset(t, vec.PhysOf(t), count)
	at, here := 0, Origin{}
	for i := range hi - lo {
		if b.entries = splitPile(b.entries, b.pile(uint32(lo+i))); len(b.entries) == 0 {
			out.SetNull(i)
		}
		if !list {
			at = i
		}
		for _, e := range b.entries {
			if b.entry, e, err = b.copyRank(b.entry[:0], e[entryHeader:], &here); err != nil {
				return nil, err
			}
			if _, ok := readValue(values, at, e); !ok {
				return nil, errDamaged
			}
			at++
		}
	}
	return out.Vector(), nil
}

func (b *best) Reset() { b.groups, b.arena, b.live = b.groups[:0], b.arena[:0], 0 }

func (b *best) Free() {
	mem.Free(b.Env.Mem, b.groups)
	mem.Free(b.Env.Mem, b.arena)
}
