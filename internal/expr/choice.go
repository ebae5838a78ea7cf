package expr

import (
	"math/bits"
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// choosing describes CASE and coalesce, which builder.choice computes.
var choosing = &Function{SeesNulls: true}

func bindNullif(s *Site) (*Expr, error) {
	same, err := Call("=", s.Offset, s.Args...)
	if err != nil {
		return nil, err
	}
	return Call("case", s.Offset, same, Const(vec.NullOf(s.Args[0].Type)), s.Args[0])
}

func unified(fn *Function) func(*Site) (*Expr, error) {
	return func(s *Site) (e *Expr, err error) {
		if s.Args, err = Unify(s.Offset, s.Args...); err != nil {
			return nil, err
		}
		return s.Apply(s.Args[0].Type, fn)
	}
}

// isResult reports whether argument i of a CASE with n arguments is a THEN or the ELSE.
func isResult(i, n int) bool { return i%2 == 1 || i == n-1 }

func bindCase(s *Site) (e *Expr, err error) {
	if len(s.Args)%2 == 0 {
		s.Args = append(s.Args, Const(vec.NullOf(types.Of(types.Null))))
	}
	var results []*Expr
	for i, a := range s.Args {
		if isResult(i, len(s.Args)) {
			results = append(results, a)
		} else if s.Args[i], err = Condition(a); err != nil {
			return nil, err
		}
	}
	if results, err = Unify(s.Offset, results...); err != nil {
		return nil, err
	}
	for i, r := range results {
		s.Args[min(2*i+1, len(s.Args)-1)] = r
	}
	return s.Apply(results[0].Type, choosing)
}

// labels is a CASE among text constants, recast as one among the codes of a
// sorted dictionary, so that grouping by it never touches the text.
type labels struct {
	codes *Expr
	dict  *vec.Dict
}

// prepareCase returns the domain of a CASE, given those of its arguments.
func (p *Program) prepareCase(e *Expr, args []flow.Domain) flow.Domain {
	d, labelled := flow.Domain{NoNulls: true}, e.Type.IsBytes()
	var entries []vec.Value
	for i, a := range e.Args {
		if !isResult(i, len(args)) {
			continue
		}
		if i == 1 {
			d.Bounds = args[i].Bounds
		}
		d.NoNulls, d.Bounds = d.NoNulls && args[i].NoNulls, d.Bounds.Union(args[i].Bounds)
		if labelled = labelled && a.Op == OpConst; labelled && !a.Value.Null {
			entries = append(entries, a.Value)
		}
	}
	if !labelled || len(entries) == 0 {
		return d
	}
	if p.labels[e] == nil {
		seq.SortFunc(entries, vec.Value.Compare)
		entries = slices.CompactFunc(entries, Identical)
		codes := *e
		codes.Type, codes.Args = types.Of(types.Integer), slices.Clone(e.Args)
		for i, a := range e.Args {
			if isResult(i, len(args)) {
				code, _ := slices.BinarySearchFunc(entries, a.Value, vec.Value.Compare)
				v := vec.IntOf(codes.Type, int64(code%len(entries)))
				v.Null = a.Value.Null
				codes.Args[i] = Const(v)
			}
		}
		p.labels[e] = &labels{&codes, &vec.Dict{Values: vec.FromValues(e.Type, entries), Sorted: true}}
	}
	d.Dict = p.labels[e].dict
	return d
}

// choice is CASE or coalesce. Each input is computed only for the rows that reach it.
type choice struct {
	*Invocation
	conditions []predicate // of a CASE: one for each input but the last
	dict       *vec.Dict   // if the inputs are its codes
	open       vec.Mask
	taken      []vec.Mask
}

func (b *builder) choice(e *Expr) node {
	defer b.scope()()
	x := new(choice)
	if l := b.ev.prog.labels[e]; l != nil {
		e, x.dict = l.codes, l.dict
	}
	x.Invocation = b.call(e)
	for i, a := range e.Args {
		if e.Name == "case" && !isResult(i, len(e.Args)) {
			x.conditions = append(x.conditions, b.test(a, false))
			continue
		}
		leave := b.scope()
		x.inputs = append(x.inputs, b.value(a))
		leave()
	}
	x.Args, x.taken = x.Args[:len(x.inputs)], make([]vec.Mask, len(x.inputs))
	return x
}

func (x *choice) eval(sel vec.Mask) *vec.Vector {
	x.N, x.starved = x.ev.batch.Len, false
	open := copyMask(&x.open, sel, x.N)
	for k, in := range x.inputs {
		x.Args[k].Vector = nil
		if none(open, x.N) {
			continue
		}
		taken := copyMask(&x.taken[k], open, x.N)
		if k < len(x.conditions) {
			yes, _ := x.conditions[k].test(open)
			if taken.And(taken, yes, x.N); none(taken, x.N) {
				continue
			}
		}
		x.Args[k].Vector = in.eval(taken)
		if x.conditions == nil {
			taken.And(taken, Validity(x.Args[k].Vector, &x.spare, x.N), x.N)
		}
		for w := range open {
			open[w] &^= taken[w]
		}
	}
	x.merge(x.taken)
	out := x.finish()
	if x.dict != nil {
		out.Type, out.Dict, out.Bounds = x.dict.Values.Type, x.dict, vec.Bounds{}
	}
	return out
}

// merge makes the result of the rows taken from each argument that is not nil.
// The other rows are NULL.
func (c *Invocation) merge(taken []vec.Mask) {
	c.Valid = c.validBuf.Fill(c.N, false)
	p, bounds, first := vec.PhysOf(c.e.Type), vec.Bounds{}, true
	for k, a := range c.Args {
		if a.Vector == nil {
			continue
		}
		valid := Validity(a.Vector, &c.spare, c.N)
		for w := range c.Valid {
			c.Valid[w] |= taken[k][w] & word(valid, w)
		}
		if first {
			bounds, first = a.Range(), false
		}
		bounds = bounds.Union(a.Range())
	}
	switch {
	case p == vec.I128 && !bounds.Known:
		scatter(c, c.Wides(), (*Operand).Wides, taken)
	case p.IsInt():
		scatter(c, c.Ints(), readInts, taken)
		c.Out.Bounds = bounds
	case c.e.Type.IsFloat():
		scatter(c, c.Floats(), readFloats, taken)
	case p == vec.Periods:
		scatter(c, c.Periods(), readPeriods, taken)
	case c.e.Type.IsNested():
		c.mergeNested(taken)
	default:
		c.mergeSpans(taken)
	}
	if c.Valid.Count(c.N) == c.N {
		c.Valid = nil
	}
}

func scatter[T any](c *Invocation, out []T, from Reader[T], taken []vec.Mask) {
	filled := false
	for k := len(c.Args) - 1; k >= 0; k-- {
		if c.Args[k].Vector == nil {
			continue
		}
		src := from(&c.Args[k])
		if !filled {
			// Copying every row of the last input is faster than picking some.
			for n := copy(out, src.Data); n < len(out); n *= 2 {
				copy(out[n:], out[:n])
			}
			filled = true
			continue
		}
		for w := range vec.Words(c.N) {
			for rest := taken[k].Word(w, c.N); rest != 0; rest &= rest - 1 {
				i := uint32(w<<6 + bits.TrailingZeros64(rest))
				out[i] = src.At(i)
			}
		}
	}
	if !filled {
		clear(out)
	}
}

func (c *Invocation) mergeSpans(taken []vec.Mask) {
	heap := c.Texts()
	for k := range c.Args {
		a := &c.Args[k]
		if a.Vector == nil {
			continue
		}
		c.Live = c.spare.And(taken[k], c.Valid, c.N)
		src := a.Texts()
		for _, i := range c.Rows() {
			heap = c.Put(i, append(heap, src.At(i)...))
		}
	}
}
