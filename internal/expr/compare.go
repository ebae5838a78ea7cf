package expr

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// rule builds a comparison from a < b or a = b. Every type's order is total, so
// the others follow by swapping and negating.
type rule struct{ less, swap, negate, nullIsValue bool }

var comparisons = map[string]rule{
	"=":  {},
	"<>": {negate: true},
	"<":  {less: true},
	">":  {less: true, swap: true},
	">=": {less: true, negate: true},
	"<=": {less: true, swap: true, negate: true},

	"is not distinct from": {nullIsValue: true},
	"is distinct from":     {nullIsValue: true, negate: true},
}

func bindComparison(s *Site) (*Expr, error) {
	if err := s.makeComparable(); err != nil {
		return nil, err
	}
	return s.Apply(boolean, &Function{Cheap: true, SeesNulls: comparisons[s.Name].nullIsValue})
}

// makeComparable gives the arguments one type, without overflow.
func (s *Site) makeComparable() (err error) {
	if at := slices.IndexFunc(s.Args, func(a *Expr) bool { return a.Op != OpConst }); at >= 0 && !comparisons[s.Name].less {
		for i, a := range s.Args { // so that a time from Go equals what storing it gave
			s.Args[i] = Adopt(a, s.Args[at].Type)
		}
	}
	args, t, err := meet(s.Args, s.Offset)
	if err != nil {
		return err
	}
	if s.Args = args; hasRules(t) {
		return s.compareInstants(t)
	}
	if s.constantsAdopt() {
		return nil
	}
	for i, a := range args {
		if t.Kind == types.Decimal && isExact(a.Type) && wholeDigits(a.Type) > wholeDigits(t) {
			args[i], err = apply("rescale", s.Offset, t, saturatingRescale, a)
		} else {
			err = s.Coerce(i, t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// constantsAdopt converts the constant arguments to the type of the only other
// one, and reports whether it could do that without changing their values.
func (s *Site) constantsAdopt() bool {
	var other *Expr
	for _, a := range s.Args {
		if a.Op != OpConst {
			if other != nil {
				return false
			}
			other = a
		}
	}
	if other == nil || other.Type.IsFloat() || other.Type.Kind == types.Null {
		return false
	}
	adopted := make([]*Expr, len(s.Args))
	for i, a := range s.Args {
		if adopted[i] = a; a.Type == other.Type {
			continue
		}
		v, err := Convert(a.Value, other.Type)
		if err != nil || a.Type.IsFloat() {
			return false
		}
		if !v.Null {
			if back, err := Convert(v, a.Type); err != nil || !Identical(back, a.Value) {
				return false
			}
		}
		adopted[i] = Const(v)
	}
	s.Args = adopted
	return true
}

// saturatingRescale raises a number's scale for a comparison. What does not fit
// becomes a value beyond every DECIMAL, which compares the same.
var saturatingRescale = &Function{Run: func(c *Invocation) {
	shift := int(c.e.Type.Scale - c.e.Args[0].Type.Scale)
	if c.scaleUp(shift) {
		return
	}
	lo, hi := Limits(types.Of(types.HugeInt))
	x, out := c.Args[0].Wides(), c.Wides()
	for _, i := range c.Rows() {
		var ok bool
		if out[i], ok = x.At(i).MulCheck(wide.Pow10[shift]); !ok {
			if out[i] = hi; x.At(i).Hi < 0 {
				out[i] = lo
			}
		}
	}
}, Cheap: true}

type comparison struct {
	rule
	ev          *Evaluator
	left, right node
	a, b        Operand

	yes, known, spareA, spareB, live, same vec.Mask
	rows                                   []uint32
}

func (b *builder) comparison(r rule, left, right *Expr) predicate {
	s, ok := spanOf(r, left, right)
	if !ok {
		return b.anyComparison(r, left, right)
	}
	t := b.spanTest(s, r.negate && !r.less)
	t.general = b.anyComparison(r, left, right)
	return t
}

func (b *builder) anyComparison(r rule, left, right *Expr) predicate {
	return &comparison{rule: r, ev: b.ev, left: b.value(left), right: b.value(right)}
}

func (c *comparison) test(sel vec.Mask) (yes, known vec.Mask) {
	n := c.ev.batch.Len
	c.a.Vector = c.left.eval(sel)
	c.b.Vector = c.right.eval(sel)
	a, b := &c.a, &c.b
	if c.swap {
		a, b = b, a
	}
	validA, validB := Validity(a.Vector, &c.spareA, n), Validity(b.Vector, &c.spareB, n)
	yes, known = c.yes.Fill(n, false), c.known.And(validA, validB, n)
	if !c.vectorised(a, b, n) {
		live := c.live.And(sel, known, n)
		if !c.less && a.Type.IsBytes() && a.Const != b.Const {
			live = c.sameLength(live, a, b, n)
		}
		c.rows = live.Rows(c.rows, n)
		c.byRow(a, b)
	}
	if c.nullIsValue {
		for w := range yes {
			yes[w] = yes[w]&word(known, w) | ^(word(validA, w) | word(validB, w))
		}
		known = nil
	}
	if c.negate {
		yes.Invert()
	}
	return c.yes.And(yes, known, n), known
}

// sameLength narrows live to the rows that could equal a constant text. For an empty one, it settles them all.
func (c *comparison) sameLength(live vec.Mask, a, b *Operand, n int) vec.Mask {
	if a.Const {
		a, b = b, a
	}
	// Read as a word, a span has its length on top.
	length, same := int64(len(b.Texts().At(0))), c.same.Fill(n, false)
	simd.Within(same, vec.Cast[int64](a.Data)[:n], length<<32, length<<32|math.MaxUint32, false)
	if length == 0 {
		copy(c.yes, same)
		clear(same)
	}
	return c.same.And(same, live, n)
}

// vectorised compares every row, if the layouts have a kernel.
func (c *comparison) vectorised(a, b *Operand, n int) bool {
	x, y := a.Vector, b.Vector
	if x.Phys.IsInt() && (x.Phys != y.Phys || x.Phys == vec.I128) {
		if !a.Narrow() || !b.Narrow() {
			return false
		}
		compareSlots(c, a.Ints().Data, b.Ints().Data, n)
		return true
	}
	switch {
	case x.Phys == vec.I8:
		compareSlots(c, Slots[int8](x), Slots[int8](y), n)
	case x.Phys == vec.I16:
		compareSlots(c, Slots[int16](x), Slots[int16](y), n)
	case x.Phys == vec.I32:
		compareSlots(c, Slots[int32](x), Slots[int32](y), n)
	case x.Phys == vec.I64:
		compareSlots(c, Slots[int64](x), Slots[int64](y), n)
	case x.Phys == vec.F32 && y.Phys == vec.F32:
		compareSlots(c, Slots[float32](x), Slots[float32](y), n)
	case x.Type.IsFloat():
		compareSlots(c, a.Floats().Data, b.Floats().Data, n)
	default:
		return false
	}
	return true
}

func compareSlots[T simd.Number](c *comparison, a, b []T, n int) {
	if c.less {
		simd.Less(c.yes, a, b, n)
	} else {
		simd.Equal(c.yes, a, b, n)
	}
}

func (c *comparison) byRow(a, b *Operand) {
	if a.Type.IsBytes() {
		x, y := a.Texts(), b.Texts()
		for _, i := range c.rows {
			if c.less && x.At(i) < y.At(i) || !c.less && x.At(i) == y.At(i) {
				c.yes.Set(int(i))
			}
		}
		return
	}
	for _, i := range c.rows {
		if order := compareRow(a.Vector, b.Vector, int(i)); c.less && order < 0 || !c.less && order == 0 {
			c.yes.Set(int(i))
		}
	}
}

// compareRow orders row i of two vectors of one type.
func compareRow(a, b *vec.Vector, i int) int {
	switch {
	case a.Phys.IsInt():
		return a.Int128(i).Cmp(b.Int128(i))
	case a.Type.IsFloat():
		return cmp.Compare(-b.Float64(i), -a.Float64(i)) // mirrored, to put NaN highest
	case a.Type.IsBytes():
		return strings.Compare(Borrow(a.Bytes(i)), Borrow(b.Bytes(i)))
	case a.Phys == vec.Periods:
		return a.Period(i).Length().Cmp(b.Period(i).Length())
	}
	return a.Compare(i, b, i)
}
