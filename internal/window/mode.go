package window

import (
	"math"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// mode is the method for the most frequent value. Values that are equal as keys are one
// class, which the rank of its least member names. A tournament holds the count of each.
type mode struct {
	rankedFrame
	classes rowList  // by rank
	scores  []uint64 // a tree from 1 of the greatest: a count, over the complement of its class
	rows    []uint32
	picker  picker
}

func newMode(env *flow.Env, call *logical.WindowCall) *mode {
	m := &mode{rankedFrame: rankedFrame{env: env, call: call}}
	m.toggled = m.count
	return m
}

func (m *mode) open(s *Sheet) (err error) {
	if err = m.rankedFrame.open(s); err != nil {
		return err
	}
	if m.classes, err = share(s, m.call, "classes", m.classify); err != nil {
		return err
	}
	m.scores, err = mem.Grow(m.env.Mem, m.scores[:0], 2*s.Len())
	return err
}

func (m *mode) classify() (rowList, error) {
	numbers, err := numberValues(m.sheet, m.call)
	if err != nil {
		return nil, err
	}
	defer numbers.free(m.env.Mem)
	classes, err := mem.Extend(m.env.Mem, rowList(nil), m.sheet.Len())
	for rank := range classes {
		if classes[rank] = uint32(rank); rank > 0 && numbers[m.order.rowOf[rank]] == numbers[m.order.rowOf[rank-1]] {
			classes[rank] = classes[rank-1]
		}
	}
	return classes, err
}

func (m *mode) count(rank uint32, in bool) {
	class := m.classes[rank]
	at := len(m.scores)/2 + int(class)
	count := m.scores[at]>>32 - 1
	if in {
		count += 2
	}
	for score := count<<32 | uint64(^class); at > 0 && m.scores[at] != score; at /= 2 {
		m.scores[at], score = score, max(score, m.scores[at^1])
	}
}

func (m *mode) over(frames []frame) (*vec.Vector, error) {
	m.rows = vec.Resize(m.rows, len(frames))
	for i, fr := range frames {
		if err := m.moveTo(fr); err != nil {
			return nil, err
		}
		if m.rows[i] = noRow; m.set.size > 0 {
			m.rows[i] = m.order.rowOf[m.set.nth(m.set.below(math.MaxUint32-uint32(m.scores[1])))]
		}
	}
	return m.picker.pick(m.sheet.cols[m.call.Args[0]], m.rows), nil
}

func (m *mode) free() {
	m.rankedFrame.free()
	mem.Free(m.env.Mem, m.scores)
}
