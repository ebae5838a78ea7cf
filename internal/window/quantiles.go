package window

import (
	"math"
	"math/bits"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/sorter"
	"github.com/sumac/sumac/internal/vec"
)

// quantiles is the method for functions that read a few values by rank. The
// sheet's values are ranked once; a frame is then a set of those ranks.
type quantiles struct {
	env    *flow.Env
	call   *logical.WindowCall
	state  agg.State
	sheet  *Sheet
	order  *ranks
	set    rankSet
	held   frame
	frames []frame
	out    vec.Buffer
}

// newQuantiles returns nil if the call is of another kind.
func newQuantiles(env *flow.Env, call *logical.WindowCall) method {
	m := &quantiles{env: env, call: call}
	if m.state = agg.OverRanks(agg.Config{Env: env, Func: call.Func}, m); m.state == nil {
		return nil
	}
	return m
}

// ranks numbers the rows of a sheet by value.
type ranks struct{ rankOf, rowOf []uint32 }

func (r *ranks) free(acct *mem.Account) {
	mem.Free(acct, r.rankOf)
	mem.Free(acct, r.rowOf)
}

func (r *ranks) build(s *Sheet, v *vec.Vector) (err error) {
	if r.rankOf, err = mem.Extend(s.env.Mem, r.rankOf, s.Len()); err != nil {
		return err
	}
	if r.rowOf, err = mem.Extend(s.env.Mem, r.rowOf, s.Len()); err != nil {
		return err
	}
	rank := uint32(0)
	return s.eachSorted(v, key.New([]key.Column{valueColumn(v)}), func(b *sorter.Batch) {
		for _, row := range b.Positions {
			r.rankOf[row], r.rowOf[rank] = rank, uint32(row)
			rank++
		}
	})
}

func (m *quantiles) open(s *Sheet) (err error) {
	m.sheet, m.held = s, frame{}
	m.order, err = share(s, m.call, "ranks", func() (*ranks, error) {
		r := new(ranks)
		err := r.build(s, s.cols[m.call.Args[0]])
		if err != nil {
			r.free(s.env.Mem)
		}
		return r, err
	})
	if err != nil {
		return err
	}
	return m.set.reset(m.env.Mem, s.Len())
}

func (m *quantiles) free() {
	m.state.Free()
	mem.Free(m.env.Mem, m.set.words)
	mem.Free(m.env.Mem, m.set.tree)
}

func (m *quantiles) over(frames []frame) (*vec.Vector, error) {
	m.frames = frames
	v, err := m.state.Finish(&m.out, 0, len(frames))
	return v, fault.Locate(err, m.call.Offset)
}

// Open makes the set that of frame i.
func (m *quantiles) Open(i int) (int, error) {
	old, fr := m.held, m.frames[i]
	changes := [2]frame{old, fr}
	if max(old.lo, fr.lo) < min(old.hi, fr.hi) {
		changes = [2]frame{{min(old.lo, fr.lo), max(old.lo, fr.lo)}, {min(old.hi, fr.hi), max(old.hi, fr.hi)}}
	}
	for _, change := range changes {
		for row := change.lo; row < change.hi; row++ {
			if row&math.MaxUint16 == 0 && m.env.Ctx.Err() != nil {
				return 0, m.env.Ctx.Err()
			}
			if counts(m.sheet, m.call, row) {
				m.set.toggle(m.order.rankOf[row])
			}
		}
	}
	m.held = fr
	return m.set.size, nil
}

// At returns the open frame's value of the given rank.
func (m *quantiles) At(rank int) (*vec.Vector, int) {
	return m.sheet.cols[m.call.Args[0]], int(m.order.rowOf[m.set.nth(rank)])
}

// rankSet is a bit set, with a Fenwick tree of how many bits its words have.
type rankSet struct {
	words []uint64
	tree  []int32 // from 1
	size  int
}

func (s *rankSet) reset(acct *mem.Account, n int) (err error) {
	s.size = 0
	if s.words, err = mem.Grow(acct, s.words[:0], vec.Words(n)); err != nil {
		return err
	}
	s.tree, err = mem.Grow(acct, s.tree[:0], 1<<bits.Len(uint(len(s.words))))
	return err
}

func (s *rankSet) toggle(rank uint32) {
	s.words[rank>>6] ^= 1 << (rank & 63)
	change := int32(s.words[rank>>6]>>(rank&63)&1)*2 - 1
	s.size += int(change)
	for i := int(rank>>6) + 1; i < len(s.tree); i += i & -i {
		s.tree[i] += change
	}
}

// nth returns the member that n others precede.
func (s *rankSet) nth(n int) int {
	at := 0
	for step := len(s.tree) / 2; step > 0; step /= 2 {
		count := int(s.tree[at+step])
		skip := ^((n - count) >> 63)
		at, n = at+step&skip, n-count&skip
	}
	word := s.words[at]
	for ; n > 0; n-- {
		word &= word - 1
	}
	return at<<6 + bits.TrailingZeros64(word)
}
