package expr

import (
	"math"
	"slices"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// Set is the values on the right of an IN. One goroutine fills it, before
// Compile; after that it is only read.
type Set struct {
	typ     types.Type
	hasNull bool
	fixed   map[wide.Int128]struct{}
	texts   map[string]struct{}
}

// entryCost is the most that a map holds for a 16-byte key, while it grows.
const entryCost = 48

// NewSet returns an empty set of values of type t.
func NewSet(t types.Type) *Set {
	return &Set{typ: t, fixed: map[wide.Int128]struct{}{}, texts: map[string]struct{}{}}
}

// Add puts in every row of v, which has the set's type, and charges the account.
func (s *Set) Add(acct *mem.Account, v *vec.Vector) error {
	before, text := s.len(), 0
	for i := range v.Len {
		switch {
		case v.IsNull(i):
			s.hasNull = true
		case vec.PhysOf(s.typ) != vec.Spans:
			s.fixed[fixedKey(v, i)] = struct{}{}
		case !s.has(v, i):
			member := string(s.textKey(nil, v, i))
			s.texts[member] = struct{}{}
			text += len(member)
		}
	}
	return acct.Reserve(int64((s.len()-before)*entryCost + text))
}

func (s *Set) len() int { return len(s.fixed) + len(s.texts) }

// fixedKey is equal for the values that compare equal.
func fixedKey(v *vec.Vector, i int) wide.Int128 {
	switch {
	case v.Type.IsFloat():
		x := v.Float64(i) + 0 // -0 becomes +0
		if math.IsNaN(x) {
			x = vec.NaN
		}
		return wide.Int128{Lo: math.Float64bits(x)}
	case v.Type.Kind == types.Interval:
		return v.Period(i).Length()
	}
	return v.Int128(i)
}

// textKey is fixedKey for text and nested values. It may use room.
func (s *Set) textKey(room []byte, v *vec.Vector, i int) []byte {
	if s.typ.IsBytes() {
		return v.Bytes(i)
	}
	return portable.AppendKey(room, v, i)
}

func (s *Set) has(v *vec.Vector, i int) (ok bool) {
	if s.typ.IsBytes() {
		_, ok = s.texts[Borrow(v.Bytes(i))]
	} else if s.typ.IsNested() {
		_, ok = s.texts[string(s.textKey(make([]byte, 0, 64), v, i))]
	} else {
		_, ok = s.fixed[fixedKey(v, i)]
	}
	return ok
}

var searching = &Function{SeesNulls: true}

func bindIn(s *Site) (*Expr, error) {
	if err := s.makeComparable(); err != nil {
		return nil, err
	}
	return s.Apply(boolean, searching)
}

// InSet returns e IN set, with e converted to the set's type.
func InSet(e *Expr, set *Set, offset int) (*Expr, error) {
	if _, ok := Common(e.Type, set.typ); !ok && !e.IsText() {
		return nil, clash(e.Type, set.typ, offset)
	}
	e, err := coerce(e, set.typ, offset)
	if err != nil {
		return nil, err
	}
	return (&Expr{Op: OpCall, Type: boolean, Name: "in set", Offset: offset, fn: searching, set: set}).WithArgs([]*Expr{e}), nil
}

// Up to these lengths, comparing with each member of a list is faster than hashing.
const (
	shortList     = 16
	shortTextList = 3
)

// prepareLists makes a set of each long list of constants in root.
func (p *Program) prepareLists(root *Expr) (err error) {
	root.Walk(func(e *Expr) bool {
		if e.Name != "in" || p.sets[e] != nil {
			return err == nil
		}
		t, list := e.Args[0].Type, e.Args[1:]
		short := len(list) <= shortTextList || len(list) <= shortList && !t.IsBytes()
		if short || slices.ContainsFunc(list, func(a *Expr) bool { return a.Op != OpConst }) {
			return true
		}
		p.sets[e] = NewSet(t)
		for i := 0; err == nil && i < len(list); i++ {
			err = p.sets[e].Add(p.account(), vec.Constant(list[i].Value, 1))
		}
		return err == nil
	})
	return err
}

func (b *builder) membership(e *Expr, exact bool) predicate {
	set := e.set
	if set == nil {
		set = b.ev.prog.sets[e]
	}
	if set != nil {
		return &membership{ev: b.ev, input: b.value(e.Args[0]), set: set}
	}
	defer b.scope()()
	j := &junction{ev: b.ev, or: true, exact: exact}
	for _, a := range e.Args[1:] {
		j.parts = append(j.parts, b.comparison(comparisons["="], e.Args[0], a))
	}
	return j
}

type membership struct {
	ev               *Evaluator
	input            node
	set              *Set
	yes, spare, live vec.Mask
	rows             []uint32
}

func (m *membership) test(sel vec.Mask) (yes, known vec.Mask) {
	n, v := m.ev.batch.Len, m.input.eval(sel)
	yes, known = m.yes.Fill(n, false), Validity(v, &m.spare, n)
	m.rows = m.live.And(sel, known, n).Rows(m.rows, n)
	for _, i := range m.rows {
		if m.set.has(v, int(i)) {
			yes.Set(int(i))
		}
	}
	switch {
	case m.set.hasNull:
		return yes, yes
	case m.set.len() == 0:
		return yes, nil // not even NULL is in the empty set
	}
	return yes, known
}
