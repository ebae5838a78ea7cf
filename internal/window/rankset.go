package window

import (
	"math"
	"math/bits"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/sorter"
	"github.com/sumac/sumac/internal/vec"
)

// rankedFrame holds a frame as a set of the ranks of its values. The sheet's are ranked once.
type rankedFrame struct {
	env     *flow.Env
	call    *logical.WindowCall
	sheet   *Sheet
	order   *ranks
	set     rankSet
	held    frame
	toggled func(rank uint32, in bool) // if set, is told of each change
}

func (m *rankedFrame) free() {
	mem.Free(m.env.Mem, m.set.words)
	mem.Free(m.env.Mem, m.set.tree)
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

func (m *rankedFrame) open(s *Sheet) (err error) {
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

func (m *rankedFrame) moveTo(fr frame) error {
	old := m.held
	changes := [2]frame{old, fr}
	if max(old.lo, fr.lo) < min(old.hi, fr.hi) {
		changes = [2]frame{{min(old.lo, fr.lo), max(old.lo, fr.lo)}, {min(old.hi, fr.hi), max(old.hi, fr.hi)}}
	}
	for _, change := range changes {
		for row := change.lo; row < change.hi; row++ {
			if row&math.MaxUint16 == 0 && m.env.Ctx.Err() != nil {
				return m.env.Ctx.Err()
			}
			if counts(m.sheet, m.call, row) {
				rank := m.order.rankOf[row]
				if in := m.set.toggle(rank); m.toggled != nil {
					m.toggled(rank, in)
				}
			}
		}
	}
	m.held = fr
	return nil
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

func (s *rankSet) toggle(rank uint32) (in bool) {
	s.words[rank>>6] ^= 1 << (rank & 63)
	change := int32(s.words[rank>>6]>>(rank&63)&1)*2 - 1
	s.size += int(change)
	for i := int(rank>>6) + 1; i < len(s.tree); i += i & -i {
		s.tree[i] += change
	}
	return change > 0
}

// below returns how many members are less than rank.
func (s *rankSet) below(rank uint32) int {
	n := bits.OnesCount64(s.words[rank>>6] & (1<<(rank&63) - 1))
	for i := int(rank >> 6); i > 0; i &= i - 1 {
		n += int(s.tree[i])
	}
	return n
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
