package agg

import (
	"fmt"
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// NoFilter is the Filter of a call that has none.
const NoFilter = -1

// Call is a function applied to columns of the input.
type Call struct {
	Func     *Func
	Args     []int
	Filter   int // a BOOLEAN column, or NoFilter
	Distinct bool
	Order    []Order
	Offset   int  // of the call in the SQL text, for errors
	Optional bool // encoded states may end before this call's
}

// Set is the calls of one aggregation, with what they have in common worked out.
// The tables of one Set can be merged. It is safe for concurrent use.
type Set struct {
	env        *flow.Env
	calls      []boundCall
	selections []selection
	measures   []*measure
	in         flow.Info
	uncounted  bool
	numbers    map[identity]int // of the selections and the measures
	witness    int              // a measure that is above zero once it has a row, or else rowCount
}

type boundCall struct {
	Call
	selection int
	// measures is nil unless the call is a formula; then it has the count and each term.
	measures []int
	// owns marks the measures that no earlier call has.
	owns []bool
}

// selection is the rows where a filter is true and some columns are not NULL.
type selection struct {
	filter int
	guards []int
}

// rowCount is the measure that every Set has: how many rows a group received.
const rowCount = 0

// NewSet prepares calls over an input with the given types and domains.
func NewSet(env *flow.Env, in flow.Info, calls []Call) *Set {
	s := &Set{env: env, in: in, numbers: map[identity]int{}}
	s.measure(s.selection(selection{filter: NoFilter}), nil, one)
	for _, c := range calls {
		c.Distinct = c.Distinct && !c.Func.idempotent || c.Func.distinct
		if !c.Func.Ordered {
			c.Order = nil
		}
		sel := selection{filter: c.Filter}
		for i, col := range c.Args {
			if !in.Domain(col).NoNulls && (i > 0 || !c.Func.seesNulls) {
				sel.guards = append(sel.guards, col)
			}
		}
		slices.Sort(sel.guards)
		b := boundCall{Call: c, selection: s.selection(sel)}
		if c.Func.formula != nil && !c.Distinct {
			for _, t := range append([]term{one}, c.Func.formula.terms...) {
				known := len(s.measures)
				b.measures = append(b.measures, s.measure(b.selection, c.Args, t))
				b.owns = append(b.owns, len(s.measures) > known)
			}
		}
		s.calls = append(s.calls, b)
	}
	return s
}

// identity is equal for selections, or for measures, that are the same.
type identity struct {
	isMeasure bool
	over      int    // a selection's filter, or a measure's selection
	columns   string // its guards or factors
	field     field
}

// number returns the number of a selection or a measure, which is next if it is new.
func (s *Set) number(id identity, columns []int, next int) int {
	id.columns = fmt.Sprint(columns)
	if n, ok := s.numbers[id]; ok {
		return n
	}
	s.numbers[id] = next
	return next
}

func (s *Set) selection(want selection) int {
	n := s.number(identity{over: want.filter}, want.guards, len(s.selections))
	if n == len(s.selections) {
		s.selections = append(s.selections, want)
	}
	return n
}

func (s *Set) measure(sel int, args []int, t term) int {
	var factors []int
	for arg, power := range t.powers {
		for range power {
			factors = append(factors, args[arg])
		}
	}
	slices.Sort(factors)
	n := s.number(identity{isMeasure: true, over: sel, field: t.field}, factors, len(s.measures))
	if n == len(s.measures) {
		s.measures = append(s.measures, newMeasure(sel, factors, t.field, s.in.Types))
	}
	return n
}

// ResultsOnly promises that no table will Encode, Decode or Retract, which lets
// them keep less. It precedes NewTable.
func (s *Set) ResultsOnly() {
	s.uncounted = !slices.ContainsFunc(s.calls, func(c boundCall) bool {
		return c.measures != nil && c.measures[0] == rowCount && !c.Func.formula.anyRows
	})
	for i, m := range s.measures[1:] {
		positive := len(m.factors) == 0 || len(m.factors) == 1 && !m.floats && m.field == whole &&
			s.in.Domain(m.factors[0]).Bounds.Known && s.in.Domain(m.factors[0]).Bounds.Min > 0
		if positive && s.selections[m.selection].filter == NoFilter && s.witness == rowCount {
			s.witness = 1 + i
		}
	}
}

// Positional reports whether any result follows row position.
func (s *Set) Positional() bool {
	return slices.ContainsFunc(s.calls, func(c boundCall) bool { return c.Func.Ordered && len(c.Order) == 0 && !c.Distinct })
}

// Subtracts reports whether the Set's tables offer Retract and Accumulate.
func (s *Set) Subtracts() bool {
	return !slices.ContainsFunc(s.calls, func(c boundCall) bool { return c.measures == nil })
}

// HoldsValues reports whether a group's state grows with its rows.
func (s *Set) HoldsValues() bool {
	return slices.ContainsFunc(s.calls, func(c boundCall) bool { return c.Distinct || !c.Func.bounded })
}

// HoldsText reports whether a group's state is as long as some of its values.
func (s *Set) HoldsText() bool {
	return slices.ContainsFunc(s.calls, func(c boundCall) bool {
		return c.measures == nil && (slices.ContainsFunc(c.Func.Args, isLong) ||
			slices.ContainsFunc(c.Order, func(o Order) bool { return isLong(o.Type) }))
	})
}

func isLong(t types.Type) bool { return vec.PhysOf(t) == vec.Spans }

// Columns lists the input columns that the calls read, ascending.
func (s *Set) Columns() []int {
	var cols []int
	for _, c := range s.calls {
		if cols = append(cols, c.Args...); c.Filter != NoFilter {
			cols = append(cols, c.Filter)
		}
		for _, o := range c.Order {
			cols = append(cols, o.Column)
		}
	}
	slices.Sort(cols)
	return slices.Compact(cols)
}

// TableBytes estimates what a table with no groups takes on the Go heap.
func (s *Set) TableBytes() int {
	const perTable, perColumn, perCall, perMeasure, perBag = 4 << 10, 450, 550, 750, 4 << 10
	size := perTable + perColumn*len(s.in.Types) + perCall*len(s.calls) + perMeasure*len(s.measures)
	for _, c := range s.calls {
		if c.Distinct {
			size += 2 * perTable
		}
		if c.Distinct || !c.Func.bounded {
			size += perBag
		}
	}
	return size
}

// GroupBytes estimates what one group costs, apart from values that it holds.
func (s *Set) GroupBytes() int {
	const perDigit, perState = 8, 32
	size := 0
	for _, m := range s.measures {
		if size += perDigit; m.floats {
			size += perDigit * (2*len(m.factors) - 1)
		}
	}
	for _, c := range s.calls {
		if c.measures == nil {
			size += perState
		}
		if x := c.Func.external; x != nil {
			size += x.GroupBytes
		}
	}
	return size
}
