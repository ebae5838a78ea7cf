package window

import (
	"cmp"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/vec"
)

// sliding is the method for exact sums. Each frame's group first gets the
// difference from the frame before, and then the sum of all the differences.
type sliding struct {
	enter, leave *intake
	table, carry *agg.Table
	tally        *tally    // nil unless the call is DISTINCT
	held         frame     // the rows that carry's last group has
	ids          [2]uint32 // that group, and group 0
}

func newSliding(in *intake) *sliding {
	m := &sliding{enter: in, leave: in.sibling(), table: in.set.NewTable(), carry: in.set.NewTable()}
	if m.leave.retract = true; in.call.Distinct {
		m.tally = &tally{call: in.call}
	}
	return m
}

func (m *sliding) open(s *Sheet) error {
	m.enter.sheet, m.leave.sheet, m.held = s, s, frame{}
	if m.tally != nil {
		return m.tally.open(s)
	}
	return nil
}

func (m *sliding) free() {
	m.table.Free()
	m.carry.Free()
	if m.tally != nil {
		m.tally.free()
	}
}

func (m *sliding) pass(in *intake, lo, hi, group uint32) {
	if m.tally != nil {
		m.tally.pass(in, lo, hi, group)
	} else {
		in.add(lo, hi, group)
	}
}

func (m *sliding) over(frames []frame) (*vec.Vector, error) {
	t, at := m.table, m.held
	t.Reset()
	if err := t.Grow(len(frames)); err != nil {
		return nil, err
	}
	if first := frames[0]; max(at.lo, first.lo) >= min(at.hi, first.hi) {
		if at = (frame{first.lo, first.lo}); m.tally != nil {
			m.tally.forget(m.held)
		}
	} else if err := t.Merge(m.carry, m.ids[:1], m.ids[1:]); err != nil {
		return nil, err
	}
	enter, leave := m.enter, m.leave
	enter.table, leave.table = t, t
	for i, fr := range frames {
		// Rows enter before any leave, so that no tally falls below zero.
		if m.tally != nil || !enter.addNext(at.hi, fr.hi, uint32(i)) {
			m.pass(enter, at.hi, fr.hi, uint32(i))
		}
		if fr.lo < at.lo || fr.hi < at.hi {
			m.pass(enter, fr.lo, at.lo, uint32(i))
			m.pass(leave, fr.hi, at.hi, uint32(i))
		}
		if at.lo < fr.lo && (m.tally != nil || !leave.addNext(at.lo, fr.lo, uint32(i))) {
			m.pass(leave, at.lo, fr.lo, uint32(i))
		}
		at = fr
	}
	if err := cmp.Or(enter.flush(), leave.flush(), t.Accumulate(), t.Seal()); err != nil {
		return nil, err
	}
	m.table, m.carry, m.held, m.ids[0] = m.carry, t, at, uint32(len(frames)-1)
	results, err := t.Finish(0, len(frames))
	if err != nil {
		return nil, err
	}
	return results[0], nil
}
