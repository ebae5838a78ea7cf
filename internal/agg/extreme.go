package agg

import (
	"math"
	"math/bits"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// maxInline is the most values that a group keeps in an array of its own.
const maxInline = 16

// bindExtreme binds min and max, of one value or of n.
func bindExtreme(f *Func) error {
	n, err := f.keepCount()
	if err != nil {
		return err
	}
	greatest := f.Name == "max"
	f.idempotent = len(f.Params) == 0
	f.newState = func(c Config) State {
		if p := vec.PhysOf(f.Args[0]); n > maxInline || p > vec.I64 && !f.Args[0].IsFloat() && !c.Bounds.Known {
			return newBest(c, n, greatest, nil)
		}
		s := scoring{flip: math.MaxInt64}
		if greatest {
			s.flip = 1 << 63
		}
		span := uint64(c.Bounds.Max - c.Bounds.Min)
		if !c.Bounds.Known || span >= math.MaxUint32 {
			return &extremes[uint64]{acct: c.Env.Mem, f: f, n: n, scoring: s}
		}
		switch s.base = min(s.score(c.Bounds.Min), s.score(c.Bounds.Max)) - 1; {
		case span < math.MaxUint8:
			return &extremes[uint8]{acct: c.Env.Mem, f: f, n: n, scoring: s}
		case span < math.MaxUint16:
			return &extremes[uint16]{acct: c.Env.Mem, f: f, n: n, scoring: s}
		}
		return &extremes[uint32]{acct: c.Env.Mem, f: f, n: n, scoring: s}
	}
	return nil
}

// keepCount sets the type of a function that picks one value of its first
// argument, or with a constant n, a list of n. It returns how many.
func (f *Func) keepCount() (int, error) {
	const most = 1_000_000
	if f.Type, f.bounded = f.Args[0], true; len(f.Params) == 0 {
		return 1, nil
	}
	n := f.Params[0]
	if n.Null || !n.Type.IsInteger() || n.Int.Sign() <= 0 || wide.From64(most).Less(n.Int) {
		return 0, fault.New(fault.Type, "the number of values that %s keeps must be an integer from 1 to %d, not %s", f.Name, most, n)
	}
	f.Type, f.bounded = types.ListOf(f.Type), n.Int.Int64() <= maxInline
	return int(n.Int.Int64()), nil
}

// scoring maps a value's rank to a score, which is higher for a better value.
// Where the values have known bounds, scores start at 1, and may be narrow.
type scoring struct{ flip, base uint64 }

func (s scoring) score(rank int64) uint64 { return uint64(rank) ^ s.flip - s.base }

func (s scoring) rank(score uint64) int64 { return int64(score + s.base ^ s.flip) }

type score interface {
	uint8 | uint16 | uint32 | uint64
}

// extremes keeps the n best values that fit a word, as scores. An empty slot, 0,
// loses to all but one of them.
type extremes[S score] struct {
	scoring
	acct   *mem.Account
	f      *Func
	n      int
	scores []S     // n for each group, best first
	zeros  []uint8 // by group: how many values scored 0, up to n; it may be short

	wide  vec.Buffer
	ranks []int64
	rows  []uint32
}

func (e *extremes[S]) Grow(n int) (err error) {
	e.scores, err = mem.Grow(e.acct, e.scores, n*e.n)
	return err
}

func (e *extremes[S]) Update(in *Input) error {
	v := in.Args[0]
	if in.Groups == nil && e.n == 1 {
		return e.updateOne(in)
	}
	groups := in.Groups
	if groups == nil {
		groups = groupZero[:in.Len]
	}
	var ranks []int64
	if v.Type.IsFloat() {
		e.ranks = vec.Resize(e.ranks, in.Len)
		ranks = e.ranks
		simd.RankFloats(ranks, vec.Data[float64](e.wide.Convert(v, vec.F64))[:in.Len])
	} else {
		ranks = vec.Data[int64](e.wide.Convert(v, vec.I64))[:in.Len]
	}
	if in.Sel != nil {
		e.rows, e.ranks = vec.Resize(e.rows, in.Len), vec.Resize(e.ranks, in.Len)
		ranks, groups = e.ranks[:simd.Compact(e.ranks, ranks, in.Sel)], e.rows[:simd.Compact(e.rows, groups[:in.Len], in.Sel)]
	}
	least := uint64(math.MaxUint64)
	for lo := 0; lo < len(ranks); lo += simd.PrefetchRows {
		hi := min(len(ranks), lo+simd.PrefetchRows)
		simd.Prefetch(e.scores, e.n, groups[hi:])
		least = min(least, raise(e.scores, e.n, groups[lo:hi], ranks[lo:hi], e.scoring))
	}
	for i := 0; least == 0 && i < len(ranks); i++ {
		if e.score(ranks[i]) == 0 {
			if err := e.offer(groups[i], 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// raise offers each rank to its group, and returns the least score.
func raise[S score](scores []S, n int, groups []uint32, ranks []int64, s scoring) uint64 {
	groups = groups[:len(ranks)]
	least := uint64(math.MaxUint64)
	switch n {
	case 1:
		for i, r := range ranks {
			score, best := s.score(r), &scores[groups[i]]
			*best, least = S(larger(uint64(*best), score)), min(least, score)
		}
	case 2:
		for i, r := range ranks {
			score, slots := s.score(r), (*[2]S)(scores[2*int(groups[i]):])
			first := larger(uint64(slots[0]), score)
			slots[1] = S(larger(uint64(slots[1]), uint64(slots[0])^score^first))
			slots[0], least = S(first), min(least, score)
		}
	default:
		for i, r := range ranks {
			score, slots := s.score(r), scores[int(groups[i])*n:][:n]
			if least = min(least, score); score > uint64(slots[n-1]) {
				insert(slots, score)
			}
		}
	}
	return least
}

// larger is max without a branch, which would wait for a cache miss and then guess wrong.
func larger(a, b uint64) uint64 {
	_, borrow := bits.Sub64(a, b, 0)
	return a ^ (a^b)&-borrow
}

func insert[S score](slots []S, score uint64) {
	for k, held := range slots {
		kept := larger(uint64(held), score)
		slots[k], score = S(kept), score^uint64(held)^kept
	}
}

func (e *extremes[S]) updateOne(in *Input) error {
	v, first := in.Args[0], 0
	for first < in.Len && !in.Sel.Has(first) {
		first++
	}
	if first == in.Len {
		return nil
	}
	var lo, hi int64
	ranks := vec.Resize(e.ranks, in.Len)
	if e.ranks = ranks; v.Type.IsFloat() {
		x := vec.Data[float64](e.wide.Convert(v, vec.F64))[:in.Len]
		ends := &in.ends.values
		if in.ends.rows < in.Len {
			ends[0], ends[1] = simd.MinMaxFloats(x, in.Sel, first)
			in.ends.rows = in.Len
		}
		// Only ranks tell the zeros apart, and put NaN last.
		best := max(e.score(floatRank(ends[0])), e.score(floatRank(ends[1])))
		if math.Abs(rankFloat(e.rank(best))) > 0 {
			return e.offer(0, best)
		}
		simd.RankFloats(ranks, x)
		lo, hi = simd.MinMax(ranks, in.Sel)
	} else {
		lo, hi = e.endsOf(v, in)
	}
	return e.offer(0, max(e.score(lo), e.score(hi)))
}

func (e *extremes[S]) endsOf(v *vec.Vector, in *Input) (lo, hi int64) {
	switch whole := in.Sel == nil && v.IsFlat(); {
	case whole && v.Phys == vec.I8:
		return simd.Extremes(vec.Data[int8](v)[:in.Len])
	case whole && v.Phys == vec.I16:
		return simd.Extremes(vec.Data[int16](v)[:in.Len])
	case whole && v.Phys == vec.I32:
		return simd.Extremes(vec.Data[int32](v)[:in.Len])
	}
	return simd.MinMax(vec.Data[int64](e.wide.Convert(v, vec.I64))[:in.Len], in.Sel)
}

func (e *extremes[S]) offer(group uint32, score uint64) (err error) {
	if score != 0 {
		insert(e.scores[int(group)*e.n:][:e.n], score)
		return nil
	}
	if e.zeros, err = mem.Grow(e.acct, e.zeros, max(len(e.zeros), int(group)+1)); err == nil {
		e.zeros[group] = min(e.zeros[group]+1, uint8(e.n))
	}
	return err
}

// held returns a group's scores, best first.
func (e *extremes[S]) held(group uint32) []S {
	slots, n := e.scores[int(group)*e.n:][:e.n], 0
	for n < len(slots) && slots[n] != 0 {
		n++
	}
	if int(group) < len(e.zeros) {
		n = min(e.n, n+int(e.zeros[group]))
	}
	return slots[:n]
}

func (e *extremes[S]) Merge(src State, from, to []uint32) error {
	other := src.(*extremes[S])
	for i, g := range from {
		for _, score := range other.held(g) {
			if err := e.offer(to[i], uint64(score)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *extremes[S]) Seal() error { return nil }

// Encode writes the values, best first, as appendValue does.
func (e *extremes[S]) Encode(dst []byte, group uint32) ([]byte, error) {
	for _, score := range e.held(group) {
		dst = appendInt(dst, wide.From64(e.rank(uint64(score))))
	}
	return dst, nil
}

func (e *extremes[S]) Decode(group uint32, src []byte, from *Origin) error {
	for len(src) > 0 {
		x, rest, ok := readInt(src)
		x, err := rescale(x, from.tens(0))
		if t := e.f.Args[0]; !ok || err != nil || !x.IsInt64() || !t.IsFloat() && !fits(x, t) {
			return errDamaged
		}
		if err := e.offer(group, e.score(x.Int64())); err != nil {
			return err
		}
		src = rest
	}
	return nil
}

func (e *extremes[S]) Finish(out *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	e.ranks = e.ranks[:0]
	values, list := out, e.f.Type.Kind == types.List
	if list {
		values = out.Inner()
		out.Reset(e.f.Type, vec.Spans, hi-lo).Child = values.Vector()
	}
	e.rows = e.rows[:0]
	for i := range hi - lo {
		held := e.held(uint32(lo + i))
		if len(held) == 0 {
			e.rows = append(e.rows, uint32(i))
		}
		if list {
			vec.Data[vec.Span](out.Vector())[i] = vec.Span{Off: uint32(len(e.ranks)), Len: uint32(len(held))}
		} else {
			held = held[:1]
		}
		for _, score := range held {
			e.ranks = append(e.ranks, e.rank(uint64(score)))
		}
	}
	putRanks(values.Reset(e.f.Args[0], vec.PhysOf(e.f.Args[0]), len(e.ranks)), 0, e.ranks)
	for _, i := range e.rows {
		out.SetNull(int(i))
	}
	return out.Vector(), nil
}

// putRanks stores the values that have the given ranks in v, from row at on.
func putRanks(v *vec.Vector, at int, ranks []int64) {
	switch v.Phys {
	case vec.I8:
		simd.Convert(vec.Data[int8](v)[at:], ranks)
	case vec.I16:
		simd.Convert(vec.Data[int16](v)[at:], ranks)
	case vec.I32:
		simd.Convert(vec.Data[int32](v)[at:], ranks)
	case vec.I64:
		copy(vec.Data[int64](v)[at:], ranks)
	case vec.I128:
		for i, dst := 0, vec.Data[wide.Int128](v)[at:]; i < len(ranks); i++ {
			dst[i] = wide.From64(ranks[i])
		}
	case vec.F32:
		for i, dst := 0, vec.Data[float32](v)[at:]; i < len(ranks); i++ {
			dst[i] = float32(rankFloat(ranks[i]))
		}
	default:
		for i, dst := 0, vec.Data[float64](v)[at:]; i < len(ranks); i++ {
			dst[i] = rankFloat(ranks[i])
		}
	}
}

func (e *extremes[S]) Reset() { e.scores, e.zeros = e.scores[:0], e.zeros[:0] }

func (e *extremes[S]) Free() {
	mem.Free(e.acct, e.scores)
	mem.Free(e.acct, e.zeros)
}
