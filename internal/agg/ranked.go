package agg

import "github.com/sumac/sumac/internal/vec"

// Ranked is groups whose values someone else holds in ascending order, as a
// sliding window does.
type Ranked interface {
	// Open turns to a group, and returns how many values it has. None is NULL.
	// Groups are opened in ascending order.
	Open(group int) (int, error)
	// At returns the place of the open group's value of the given rank, from 0.
	At(rank int) (v *vec.Vector, row int)
}

// OverRanks returns a State whose Finish reads its groups from r and needs no
// filling, or nil if f needs more than a few values by rank.
func OverRanks(cfg Config, r Ranked) State {
	if cfg.Func.newState == nil {
		return nil
	}
	s := cfg.Func.newState(cfg)
	switch s.(type) {
	case *quantileState, *madState:
		s.(holder).values().view.ranked = r
		return s
	}
	s.Free()
	return nil
}

// HoldsValues reports whether a state of the table keeps every row, so that
// merging it saves nothing over updating.
func (t *Table) HoldsValues() bool {
	for _, s := range t.states {
		if _, ok := s.(holder); ok {
			return true
		}
	}
	return false
}
