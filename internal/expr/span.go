package expr

import (
	"math"
	"slices"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// fewRows is the share of a batch, as one in so many, below which fetching the
// selected words alone leaves most of a column's cache lines unread.
const fewRows = 16

// span is the values, ends included, that pass some comparisons of one operand
// with constants. With no upper end it holds NaN, which is above infinity.
type span struct {
	operand  *Expr
	lo, hi   int64
	from, to float64
}

// spanOf returns the span of a comparison; for <>, that of what fails it.
func spanOf(r rule, left, right *Expr) (s span, ok bool) {
	if left.Op == OpConst {
		left, right, r.swap = right, left, !r.swap
	}
	c := &right.Value
	x, f := c.Int.Int64(), c.Float
	switch {
	case right.Op != OpConst || c.Null || r.nullIsValue:
		return s, false
	case left.Type.Kind == types.Double:
		ok = !math.IsNaN(f) && !math.IsInf(f, 0)
	case vec.PhysOf(left.Type).IsInt():
		ok = c.Int.IsInt64() && x != math.MinInt64 && x != math.MaxInt64
	}
	s = span{left, math.MinInt64, math.MaxInt64, math.Inf(-1), math.Inf(1)}
	switch {
	case !r.less:
		s = span{left, x, x, f, f}
	case r.swap && r.negate:
		s.hi, s.to = x, f
	case r.swap:
		s.lo, s.from = x+1, math.Nextafter(f, s.to)
	case r.negate:
		s.lo, s.from = x, f
	default:
		s.hi, s.to = x-1, math.Nextafter(f, s.from)
	}
	return s, ok
}

// spanAmong returns the span of the first of some conjuncts, narrowed by the others
// on its operand, and those that it stands for. It returns none unless there are several.
func (b *builder) spanAmong(parts []*Expr) (s span, merged []*Expr) {
	const reach = 32 // keeps a long list from taking quadratic time
	for i, p := range parts[:min(reach, len(parts))] {
		var t span
		// A costly operand is better served by a table of the whole comparison, and
		// moving one that can fail would change which errors are met.
		r, ok := comparisons[p.Name]
		if ok = ok && r.less && !p.costly && !p.fails && b.ev.prog.tables[p] == nil; ok {
			t, ok = spanOf(r, p.Args[0], p.Args[1])
		}
		switch {
		case i == 0 && !ok:
			return s, nil
		case i == 0:
			s, merged = t, []*Expr{p}
		case ok && Equal(s.operand, t.operand):
			s = span{s.operand, max(s.lo, t.lo), min(s.hi, t.hi), max(s.from, t.from), min(s.to, t.to)}
			merged = append(merged, p)
		}
	}
	if len(merged) == 1 {
		return s, nil
	}
	return s, merged
}

// conjuncts returns predicates for the operands of an AND, with one for all the
// bounds of an operand.
func (b *builder) conjuncts(parts []*Expr, exact bool) (tests []predicate) {
	for len(parts) > 0 {
		s, merged := b.spanAmong(parts)
		if merged == nil {
			tests, parts = append(tests, b.test(parts[0], exact)), parts[1:]
			continue
		}
		t, general := b.spanTest(s, false), &junction{ev: b.ev, exact: exact}
		for _, p := range merged {
			general.parts = append(general.parts, b.anyComparison(comparisons[p.Name], p.Args[0], p.Args[1]))
		}
		t.general, tests = general, append(tests, t)
		parts = slices.DeleteFunc(parts, func(p *Expr) bool { return slices.Contains(merged, p) })
	}
	return tests
}

// spanTest finds the rows in a span in one pass.
type spanTest struct {
	span
	outside bool // it finds the others
	input   node
	general predicate // for the layouts that have no kernel

	yes, passed vec.Mask
	rows        []uint32
	picked      vec.Buffer
}

func (b *builder) spanTest(s span, outside bool) *spanTest {
	if s.operand.Type.IsFloat() && math.IsInf(s.to, 1) {
		// The kernel puts NaN outside every span.
		s.from, s.to, outside = math.Inf(-1), math.Nextafter(s.from, math.Inf(-1)), !outside
	}
	return &spanTest{span: s, outside: outside, input: b.value(s.operand)}
}

func (t *spanTest) test(sel vec.Mask) (yes, known vec.Mask) {
	v := t.input.eval(sel)
	switch {
	case v.Const || v.Phys > vec.I64 && v.Phys != vec.F64:
		return t.general.test(sel)
	case v.Phys >= vec.I64 && sel.Count(v.Len)*fewRows < v.Len:
		t.rows = sel.Rows(t.rows, v.Len)
		t.mark(&t.passed, t.picked.Gather(v, t.rows))
		yes := t.yes.Fill(v.Len, false)
		for k, row := range t.rows {
			yes[row>>6] |= t.passed[k>>6] >> (k & 63) & 1 << (row & 63)
		}
	default:
		t.mark(&t.yes, v)
	}
	return t.yes.And(t.yes, v.Valid, v.Len), v.Valid
}

func (t *spanTest) mark(m *vec.Mask, v *vec.Vector) {
	if v.Phys == vec.F64 {
		*m = vec.Resize(*m, max(1, vec.Words(v.Len)))
		simd.Within(*m, Slots[float64](v), t.from, t.to, t.outside)
	} else {
		markInts(m, v, t.lo, t.hi, t.outside)
	}
}

// markInts sets m to the rows of v whose integer or code is from lo to hi, or else to the others.
func markInts(m *vec.Mask, v *vec.Vector, lo, hi int64, outside bool) {
	most := int64(math.MaxInt64) >> (64 - 8*v.Phys.Size())
	lo, hi, *m = max(lo, ^most), min(hi, most), vec.Resize(*m, max(1, vec.Words(v.Len)))
	switch {
	case lo > hi:
		m.Fill(v.Len, outside)
	case v.Phys == vec.I8:
		simd.Within(*m, Slots[int8](v), int8(lo), int8(hi), outside)
	case v.Phys == vec.I16:
		simd.Within(*m, Slots[int16](v), int16(lo), int16(hi), outside)
	case v.Phys == vec.I32:
		simd.Within(*m, Slots[int32](v), int32(lo), int32(hi), outside)
	default:
		simd.Within(*m, Slots[int64](v), lo, hi, outside)
	}
}
