package agg

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/sumac/sumac/internal/wide"
)

// These work on a group's states as Table.Encode writes them, for a view that is kept current.

// WhyNotKept says why the state of a call cannot be kept current as rows come and go,
// or is empty if it can.
func (f *Func) WhyNotKept(distinct bool) string {
	switch {
	case distinct && !f.idempotent || f.distinct || !f.bounded:
		return "would have to keep every value"
	case f.Ordered:
		return "depends on the order of the rows"
	case f.formula == nil && !f.idempotent && f.Name != "bit_xor" && f.Name != FractionSum && f.Name != FractionMean:
		return "has no exact state of a fixed size"
	}
	return ""
}

// SameState reports whether f and g make the same state of the same rows, as sum and avg do.
func (f *Func) SameState(g *Func) bool {
	if f.formula == nil || g.formula == nil {
		return f.Equal(g)
	}
	return f.seesNulls == g.seesNulls && slices.Equal(f.Args, g.Args) && slices.Equal(f.formula.terms, g.formula.terms)
}

// splitStates returns a group's count of rows, and appends the state of each call to calls.
func splitStates(calls [][]byte, src []byte, n *wide.Num) (rows []byte, _ [][]byte, err error) {
	rest, ok := n.Decode(src)
	if !ok {
		return nil, nil, errDamaged
	}
	for rows = src[:len(src)-len(rest)]; len(rest) > 0; {
		size, used := binary.Uvarint(rest)
		if used <= 0 || size > uint64(len(rest)-used) {
			return nil, nil, errDamaged
		}
		calls, rest = append(calls, rest[used:][:size]), rest[used+int(size):]
	}
	return rows, calls, nil
}

// RowCount, among the calls that a Picker takes, stands for count(*), which every group has.
const RowCount = -1

// Picker cuts the states of some calls out of those of more. The zero Picker is ready.
type Picker struct {
	calls [][]byte
	n     wide.Num
}

// Append appends the states that a group would have with only the given calls.
func (p *Picker) Append(dst, src []byte, calls []int) (_ []byte, err error) {
	var rows []byte
	if rows, p.calls, err = splitStates(p.calls[:0], src, &p.n); err != nil {
		return nil, err
	}
	dst = append(dst, rows...)
	for _, call := range calls {
		switch {
		case call == RowCount:
			dst = appendState(dst, rows)
		case call < len(p.calls):
			dst = appendState(dst, p.calls[call])
		default:
			return nil, errDamaged
		}
	}
	return dst, nil
}

// Remainder is what is left of a group from which rows were taken.
type Remainder uint8

// The outcomes.
const (
	SomeRows Remainder = iota
	NoRows
	// Stale says that a state which cannot subtract may have changed, as a minimum does when
	// its row goes. The group must be computed again.
	Stale
)

// Subtract appends the states of a group less those of some of its rows. Sums are
// integers, so the result has the very bytes that the other rows alone would give.
func (s *Set) Subtract(dst, whole, part []byte) ([]byte, Remainder, error) {
	var x, y, left wide.Num
	_, had, err := splitStates(nil, whole, &x)
	if err != nil {
		return nil, 0, err
	}
	_, lost, err := splitStates(nil, part, &y)
	if err != nil || len(had) != len(s.calls) || len(lost) != len(s.calls) || left.Sub(&x, &y).Sign() < 0 {
		return nil, 0, errDamaged
	}
	if left.Sign() == 0 {
		return dst, NoRows, nil
	}
	start := len(dst)
	dst = left.Append(dst)
	var state []byte
	for i, c := range s.calls {
		a, b := had[i], lost[i]
		if c.measures == nil {
			extreme := (c.Func.Name == "min" || c.Func.Name == "max") && len(c.Func.Params) == 0
			if len(b) > 0 && (!extreme || bytes.Equal(a, b)) {
				return dst[:start], Stale, nil
			}
			dst = appendState(dst, a)
			continue
		}
		state = state[:0]
		for _, m := range c.measures {
			floats := s.measures[m].floats
			specials, restA, okA := decodeSum(&x, a, floats)
			gone, restB, okB := decodeSum(&y, b, floats)
			if a, b = restA, restB; !okA || !okB {
				return nil, 0, errDamaged
			}
			for kind := range specials {
				specials[kind] -= gone[kind]
			}
			if state = left.Sub(&x, &y).Append(state); floats {
				state = appendSpecials(state, specials)
			}
		}
		dst = appendState(dst, state)
	}
	return dst, SomeRows, nil
}
