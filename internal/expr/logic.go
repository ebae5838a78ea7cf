package expr

import (
	"slices"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

// logical describes the operators that builder.predicate computes.
var logical = &Function{SeesNulls: true, Cheap: true}

func bindNot(s *Site) (e *Expr, err error) {
	if s.Args[0], err = Condition(s.Args[0]); err != nil {
		return nil, err
	}
	return s.Apply(boolean, logical)
}

func bindNullTest(s *Site) (*Expr, error) { return s.Apply(boolean, logical) }

func bindJunction(s *Site) (*Expr, error) {
	var parts []*Expr
	for _, a := range s.Args {
		a, err := Condition(a)
		switch {
		case err != nil:
			return nil, err
		case a.Name == s.Name:
			parts = append(parts, a.Args...)
		default:
			parts = append(parts, a)
		}
	}
	if s.Args = parts; len(parts) == 1 {
		return parts[0], nil
	}
	return s.Apply(boolean, logical)
}

// And returns the conjunction of BOOLEAN expressions: true if there are none.
func And(exprs ...*Expr) *Expr {
	var parts []*Expr
	for _, e := range exprs {
		parts = append(parts, e.Conjuncts()...)
	}
	switch len(parts) {
	case 0:
		return Const(vec.BoolOf(true))
	case 1:
		return parts[0]
	}
	return (&Expr{Op: OpCall, Type: boolean, Name: "and", fn: logical}).WithArgs(parts)
}

// Conjuncts returns the operands of an AND, or else e alone.
func (e *Expr) Conjuncts() []*Expr {
	if e.Name == "and" {
		return slices.Clone(e.Args)
	}
	return []*Expr{e}
}

// junction is AND or OR. Each part sees only the rows that are still open.
type junction struct {
	ev        *Evaluator
	parts     []predicate
	or, exact bool

	open    vec.Mask
	decided vec.Mask // some part was true (OR) or false (AND)
	neutral vec.Mask // every part was the opposite
}

func (b *builder) junction(parts []*Expr, or, exact bool) predicate {
	defer b.scope()()
	// The parts that cannot fail go first, to guard the others wherever they were written.
	ordered := make([]*Expr, 0, len(parts))
	for _, fails := range []bool{false, true} {
		for _, p := range parts {
			if p.fails == fails {
				ordered = append(ordered, p)
			}
		}
	}
	j := &junction{ev: b.ev, or: or, exact: exact}
	if !or {
		j.parts = b.conjuncts(ordered, exact)
		return j
	}
	for _, p := range ordered {
		j.parts = append(j.parts, b.test(p, exact))
	}
	return j
}

// narrow is test for an AND that need not tell false from NULL.
func (j *junction) narrow(open vec.Mask, n int) vec.Mask {
	for _, p := range j.parts {
		yes, _ := p.test(open)
		if open = j.open.And(open, yes, n); none(open, n) {
			break
		}
	}
	return open
}

func (j *junction) test(sel vec.Mask) (yes, known vec.Mask) {
	n := j.ev.batch.Len
	if !j.or && !j.exact {
		return j.narrow(sel, n), nil
	}
	open, decided, neutral := copyMask(&j.open, sel, n), j.decided.Fill(n, false), j.neutral.Fill(n, true)
	for _, p := range j.parts {
		yes, known := p.test(open)
		for w := range open {
			decides, abstains := word(known, w)&^yes[w], yes[w]
			if j.or {
				decides, abstains = abstains, decides
			}
			decided[w] |= decides & open[w]
			neutral[w] &= abstains
			open[w] &^= decides
		}
		if none(open, n) {
			break
		}
	}
	for w := range open {
		open[w] = decided[w] | neutral[w]
	}
	if j.or {
		return decided, open
	}
	return neutral, open
}

type negation struct {
	ev    *Evaluator
	input predicate
	yes   vec.Mask
}

func (x *negation) test(sel vec.Mask) (yes, known vec.Mask) {
	yes, known = x.input.test(sel)
	for w := range copyMask(&x.yes, known, x.ev.batch.Len) {
		x.yes[w] &^= yes[w]
	}
	return x.yes, known
}

type nullTest struct {
	ev    *Evaluator
	input node
	want  bool
	yes   vec.Mask
}

func (x *nullTest) test(sel vec.Mask) (yes, known vec.Mask) {
	n := x.ev.batch.Len
	yes = copyMask(&x.yes, Validity(x.input.eval(sel), &x.yes, n), n)
	if x.want {
		yes.Invert()
	}
	return yes, nil
}

// truthTest turns BOOLEAN vectors into masks.
type truthTest struct {
	ev         *Evaluator
	input      node
	yes, spare vec.Mask
	buf        vec.Buffer
}

func (x *truthTest) test(sel vec.Mask) (yes, known vec.Mask) { return x.masks(x.input.eval(sel)) }

var zeroByte = []int8{0}

func (x *truthTest) masks(v *vec.Vector) (yes, known vec.Mask) {
	n := x.ev.batch.Len
	simd.Less(x.yes.Fill(n, false), zeroByte, Slots[int8](x.buf.Convert(v, vec.I8)), n)
	known = Validity(v, &x.spare, n)
	return x.yes.And(x.yes, known, n), known
}

// truthValue turns masks into BOOLEAN vectors.
type truthValue struct {
	ev  *Evaluator
	p   predicate
	buf vec.Buffer
}

func (x *truthValue) eval(sel vec.Mask) *vec.Vector {
	n := x.ev.batch.Len
	yes, known := x.p.test(sel)
	out := x.buf.Reset(boolean, vec.I8, (n+7)&^7)
	eights := vec.Cast[uint64](out.Data)
	for i, b := range vec.Cast[byte](yes)[:len(eights)] {
		// Byte k keeps bit k of b; the addition carries that bit to the top of its byte.
		spread := uint64(b) * 0x0101010101010101 & 0x8040201008040201
		eights[i] = (spread + 0x7f7f7f7f7f7f7f7f) >> 7 & 0x0101010101010101
	}
	out.Len, out.Data, out.Valid, out.Bounds = n, out.Data[:n], known, vec.Between(0, 1)
	return out
}
