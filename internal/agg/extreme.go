package agg

import (
	"math"
	"slices"
	"unsafe"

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

	wide   vec.Buffer
	ranks  []int64
	rows   []uint32
	narrow []uint32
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
	if e.isNarrow() {
		raiseAll(e, groups[:in.Len], e.narrowScores(v, in.Len), in.Sel, 0)
		return nil
	}
	e.ranks = vec.Resize(e.ranks, in.Len)
	if v.Type.IsFloat() { // no float scores 0
		simd.RankFloats(e.ranks, vec.Data[float64](e.wide.Convert(v, vec.F64))[:in.Len])
		raiseAll(e, groups[:in.Len], vec.Cast[uint64](e.ranks), in.Sel, e.flip)
		return nil
	}
	copy(e.ranks, vec.Data[int64](e.wide.Convert(v, vec.I64)))
	lo, hi := simd.MinMax(e.ranks, in.Sel)
	for i := 0; min(e.score(lo), e.score(hi)) == 0 && i < in.Len; i++ {
		if in.Sel.Has(i) && e.score(e.ranks[i]) == 0 {
			if err := e.offer(groups[i], 0); err != nil {
				return err
			}
		}
	}
	raiseAll(e, groups[:in.Len], vec.Cast[uint64](e.ranks), in.Sel, e.flip)
	return nil
}

func (e *extremes[S]) isNarrow() bool { return unsafe.Sizeof(S(0)) < 8 }

// narrowScores returns the scores of n rows, where those fit 32 bits.
func (e *extremes[S]) narrowScores(v *vec.Vector, n int) []uint32 {
	e.narrow = vec.Resize(e.narrow, n)
	origin := e.rank(0)
	least, step := uint32(origin), uint32(e.rank(1)-origin)
	switch v.Phys {
	case vec.I8:
		simd.AddKeys(e.narrow, vec.Data[int8](v)[:n], least, math.MaxUint32, step, true)
	case vec.I16:
		simd.AddKeys(e.narrow, vec.Data[int16](v)[:n], least, math.MaxUint32, step, true)
	case vec.I32:
		simd.AddKeys(e.narrow, vec.Data[int32](v)[:n], least, math.MaxUint32, step, true)
	default:
		simd.AddKeys(e.narrow, vec.Data[int64](e.wide.Convert(v, vec.I64))[:n], least, math.MaxUint32, step, true)
	}
	return e.narrow
}

// raiseAll offers each selected word, flipped, to its group. It may overwrite words.
func raiseAll[S score, W uint32 | uint64](e *extremes[S], groups []uint32, words []W, sel vec.Mask, flip uint64) {
	if sel != nil {
		e.rows = vec.Resize(e.rows, len(words))
		words, groups = words[:simd.Compact(words, words, sel)], e.rows[:simd.Compact(e.rows, groups, sel)]
	}
	const nearBytes = 512 << 10
	step := len(words)
	if len(e.scores)*int(unsafe.Sizeof(S(0))) > nearBytes {
		step = simd.PrefetchRows
	}
	for lo := 0; lo < len(words); lo += step {
		hi := min(len(words), lo+step)
		simd.Prefetch(e.scores, e.n, groups[hi:])
		switch e.n {
		case 1:
			raiseOne(e.scores, groups[lo:hi], words[lo:hi], W(flip))
		case 2:
			raiseTwo(vec.Cast[[2]S](e.scores), groups[lo:hi], words[lo:hi], W(flip))
		default:
			for i, word := range words[lo:hi] {
				if score, slots := uint64(word)^flip, e.scores[int(groups[lo+i])*e.n:][:e.n]; score > uint64(slots[e.n-1]) {
					insert(slots, score)
				}
			}
		}
	}
}

//go:noinline
func raiseOne[S score, W uint32 | uint64](scores []S, groups []uint32, words []W, flip W) {
	words = words[:len(groups)]
	for i, g := range groups {
		scores[g] = S(max(W(scores[g]), words[i]^flip))
	}
}

//go:noinline
func raiseTwo[S score, W uint32 | uint64](scores [][2]S, groups []uint32, words []W, flip W) {
	words = words[:len(groups)]
	for i, g := range groups {
		slots, score := &scores[g], words[i]^flip
		held := W(slots[0])
		first := max(held, score)
		slots[0], slots[1] = S(first), S(max(W(slots[1]), held^score^first))
	}
}

func insert[S score](slots []S, score uint64) {
	for k, held := range slots {
		kept := max(uint64(held), score)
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
	if e.n <= 2 && len(other.zeros) == 0 {
		e.ranks = vec.Resize(e.ranks, len(from))
		words := vec.Cast[uint64](e.ranks)
		for k := range e.n {
			scores, n := other.scores, e.n
			for i, g := range from {
				words[i] = uint64(scores[int(g)*n+k])
			}
			raiseAll(e, to, words, nil, 0)
		}
		return nil
	}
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
	var spans []vec.Span
	if list {
		values = out.Inner()
		v := out.Reset(e.f.Type, vec.Spans, hi-lo)
		v.Child, spans = values.Vector(), vec.Data[vec.Span](v)
	}
	e.rows = e.rows[:0]
	if !list && !slices.Contains(e.scores[lo:hi], 0) {
		e.ranks = vec.Resize(e.ranks, hi-lo)
		for i, ranks, s := 0, e.ranks, e.scoring; i < len(ranks); i++ {
			ranks[i] = s.rank(uint64(e.scores[lo+i]))
		}
		lo = hi
	}
	for i := range hi - lo {
		held := e.held(uint32(lo + i))
		if len(held) == 0 {
			e.rows = append(e.rows, uint32(i))
		}
		if list {
			spans[i] = vec.Span{Off: uint32(len(e.ranks)), Len: uint32(len(held))}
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
		simd.Narrow(vec.Data[int8](v)[at:], ranks)
	case vec.I16:
		simd.Narrow(vec.Data[int16](v)[at:], ranks)
	case vec.I32:
		simd.Narrow(vec.Data[int32](v)[at:], ranks)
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
