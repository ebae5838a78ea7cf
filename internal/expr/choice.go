package expr

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// choosing describes CASE and coalesce, which builder.choice computes.
var choosing = &function{seesNulls: true}

func init() {
	special("case", 2, math.MaxInt, bindCase)
	special("if,iff", 3, 3, func(s *site) (*Expr, error) { return Call("case", s.offset, s.args...) })
	special("coalesce,ifnull,nvl", 1, math.MaxInt, unified(choosing))
	special("least", 1, math.MaxInt, unified(extreme(-1)))
	special("greatest", 1, math.MaxInt, unified(extreme(1)))
	special("nullif", 2, 2, func(s *site) (*Expr, error) {
		same, err := Call("=", s.offset, s.args...)
		if err != nil {
			return nil, err
		}
		return Call("case", s.offset, same, Const(vec.NullOf(s.args[0].Type)), s.args[0])
	})
	special("typeof", 1, 1, func(s *site) (*Expr, error) { return Const(vec.TextOf(s.args[0].Type.String())), nil })
}

func unified(fn *function) func(*site) (*Expr, error) {
	return func(s *site) (e *Expr, err error) {
		if s.args, err = Unify(s.offset, s.args...); err != nil {
			return nil, err
		}
		return s.apply(s.args[0].Type, fn)
	}
}

// isResult reports whether argument i of a CASE with n arguments is a THEN or the ELSE.
func isResult(i, n int) bool { return i%2 == 1 || i == n-1 }

func bindCase(s *site) (e *Expr, err error) {
	if len(s.args)%2 == 0 {
		s.args = append(s.args, Const(vec.NullOf(types.Of(types.Null))))
	}
	var results []*Expr
	for i, a := range s.args {
		if isResult(i, len(s.args)) {
			results = append(results, a)
		} else if s.args[i], err = Condition(a); err != nil {
			return nil, err
		}
	}
	if results, err = Unify(s.offset, results...); err != nil {
		return nil, err
	}
	for i, r := range results {
		s.args[min(2*i+1, len(s.args)-1)] = r
	}
	return s.apply(results[0].Type, choosing)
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
		slices.SortFunc(entries, vec.Value.Compare)
		entries = slices.CompactFunc(entries, identical)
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
	*call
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
	x.call = b.call(e)
	for i, a := range e.Args {
		if e.Name == "case" && !isResult(i, len(e.Args)) {
			x.conditions = append(x.conditions, b.test(a, false))
			continue
		}
		leave := b.scope()
		x.inputs = append(x.inputs, b.value(a))
		leave()
	}
	x.args, x.taken = x.args[:len(x.inputs)], make([]vec.Mask, len(x.inputs))
	return x
}

func (x *choice) eval(sel vec.Mask) *vec.Vector {
	x.n = x.ev.batch.Len
	open := copyMask(&x.open, sel, x.n)
	for k, in := range x.inputs {
		x.args[k].Vector = nil
		if none(open, x.n) {
			continue
		}
		taken := copyMask(&x.taken[k], open, x.n)
		if k < len(x.conditions) {
			yes, _ := x.conditions[k].test(open)
			if taken.And(taken, yes, x.n); none(taken, x.n) {
				continue
			}
		}
		x.args[k].Vector = in.eval(taken)
		if x.conditions == nil {
			taken.And(taken, validity(x.args[k].Vector, &x.spare, x.n), x.n)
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
func (c *call) merge(taken []vec.Mask) {
	c.valid = c.validBuf.Fill(c.n, false)
	p, bounds, first := vec.PhysOf(c.e.Type), vec.Bounds{}, true
	for k, a := range c.args {
		if a.Vector == nil {
			continue
		}
		valid := validity(a.Vector, &c.spare, c.n)
		for w := range c.valid {
			c.valid[w] |= taken[k][w] & word(valid, w)
		}
		if first {
			bounds, first = a.Range(), false
		}
		bounds = bounds.Union(a.Range())
	}
	switch {
	case p == vec.I128 && !bounds.Known:
		scatter(c, c.wides(), (*operand).wides, taken)
	case p.IsInt():
		scatter(c, c.ints(), readInts, taken)
		c.out.Bounds = bounds
	case c.e.Type.IsFloat():
		scatter(c, c.floats(), readFloats, taken)
	case p == vec.Periods:
		scatter(c, c.periods(), readPeriods, taken)
	default:
		c.mergeSpans(taken)
	}
	if c.valid.Count(c.n) == c.n {
		c.valid = nil
	}
}

func scatter[T any](c *call, out []T, from read[T], taken []vec.Mask) {
	filled := false
	for k := len(c.args) - 1; k >= 0; k-- {
		if c.args[k].Vector == nil {
			continue
		}
		src := from(&c.args[k])
		if !filled {
			// Copying every row of the last input is faster than picking some.
			for n := copy(out, src.data); n < len(out); n *= 2 {
				copy(out[n:], out[:n])
			}
			filled = true
			continue
		}
		for w := range vec.Words(c.n) {
			for rest := taken[k].Word(w, c.n); rest != 0; rest &= rest - 1 {
				i := uint32(w<<6 + bits.TrailingZeros64(rest))
				out[i] = src.at(i)
			}
		}
	}
	if !filled {
		clear(out)
	}
}

func (c *call) mergeSpans(taken []vec.Mask) {
	var lists []vec.Value
	if c.e.Type.Kind == types.List {
		lists = make([]vec.Value, c.n)
	}
	heap := c.texts()
	for k := range c.args {
		a := &c.args[k]
		if a.Vector == nil {
			continue
		}
		c.live = c.spare.And(taken[k], c.valid, c.n)
		src := a.texts()
		for _, i := range c.rows() {
			if lists != nil {
				lists[i] = a.Value(int(i))
			} else {
				heap = c.put(i, append(heap, src.at(i)...))
			}
		}
	}
	if lists != nil {
		c.out = c.buf.Values(c.e.Type, lists)
	}
}

// extreme is least (sign -1) or greatest (sign 1), which skip NULLs.
func extreme(sign int) *function {
	return &function{seesNulls: true, open: func() kernel {
		var taken []vec.Mask
		return func(c *call) {
			if c.extremeInts(sign) {
				return
			}
			taken = vec.Resize(taken, len(c.args))
			for k := range taken {
				taken[k].Fill(c.n, false)
			}
			for _, row := range c.rows() {
				i, best := int(row), 0
				for k := 1; k < len(c.args); k++ {
					a, b := c.args[k].Vector, c.args[best].Vector
					if b.IsNull(i) || !a.IsNull(i) && pickOrder(a, b, i) == sign {
						best = k
					}
				}
				taken[best].Set(i)
			}
			c.merge(taken)
		}
	}}
}

// extremeInts is extreme for the usual case, of 64-bit integers with no NULLs.
func (c *call) extremeInts(sign int) bool {
	for k := range c.args {
		if a := &c.args[k]; !a.Phys.IsInt() || a.Valid != nil || !a.narrow() {
			return false
		}
	}
	out, bounds := c.ints(), c.args[0].Range()
	for k := range c.args {
		x := c.args[k].ints()
		for i := range out {
			switch v := x.at(uint32(i)); {
			case k == 0:
				out[i] = v
			case sign < 0:
				out[i] = min(out[i], v)
			default:
				out[i] = max(out[i], v)
			}
		}
		bounds = bounds.Union(c.args[k].Range())
	}
	c.out.Bounds = bounds
	return true
}

// pickOrder is compareRow, with the ties between different values broken.
func pickOrder(a, b *vec.Vector, i int) int {
	order := compareRow(a, b, i)
	switch {
	case order != 0:
		return order
	case a.Type.IsFloat():
		return cmp.Compare(math.Copysign(1, a.Float64(i)), math.Copysign(1, b.Float64(i)))
	case a.Phys == vec.Periods:
		x, y := a.Period(i), b.Period(i)
		return cmp.Or(cmp.Compare(x.Months, y.Months), cmp.Compare(x.Days, y.Days))
	}
	return 0
}
