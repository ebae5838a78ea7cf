package expr

import "github.com/sumac/sumac/internal/vec"

// node computes an expression for the rows of the current batch that sel has.
// The other rows of its result are arbitrary but harmless.
type node interface {
	eval(sel vec.Mask) *vec.Vector
}

// predicate is a node for a BOOLEAN that answers in masks: the rows that are
// true, never nil, and the rows that are not NULL.
type predicate interface {
	test(sel vec.Mask) (yes, known vec.Mask)
}

// builder makes one evaluator's nodes. Equal expressions share a node where the
// first is sure to have been computed, for at least the same rows, by the time
// the second is asked for. So nodes are evaluated in the order they are built,
// and whatever runs on a narrower selection, or may not run, is built in a scope.
type builder struct {
	ev     *Evaluator
	shared map[uint64]*shared
	added  []uint64
	nodes  int // built so far

	direct  bool  // inside a lookup, where only the program's tables are of use
	current *Expr // the innermost lookup
}

func newBuilder(ev *Evaluator) *builder {
	return &builder{ev: ev, shared: map[uint64]*shared{}}
}

// charge counts the nodes against the memory limit, if they are very many.
func (b *builder) charge() error {
	const free, nodeBytes = 512, 1200
	if b.nodes <= free || b.ev.prog.env == nil {
		return nil
	}
	return b.ev.reserve(b.nodes * nodeBytes)
}

// scope returns a function that forgets the nodes built since.
func (b *builder) scope() (leave func()) {
	mark := len(b.added)
	return func() {
		for _, hash := range b.added[mark:] {
			delete(b.shared, hash)
		}
		b.added = b.added[:mark]
	}
}

func (b *builder) share(e *Expr) *shared {
	s := b.shared[e.hash]
	if s != nil && Equal(s.e, e) {
		return s
	}
	b.nodes++
	fresh := &shared{ev: b.ev, e: e, inner: b.build(e)}
	if s == nil {
		b.shared[e.hash], b.added = fresh, append(b.added, e.hash)
	}
	return fresh
}

// output returns a node whose vectors may have any form.
func (b *builder) output(e *Expr) node {
	// Only this very expression's node is sure to use the dictionary that its domain names.
	if p := b.ev.prog; p.tables[e] != nil || p.labels[e] != nil {
		return b.build(e)
	}
	return b.share(e)
}

// value returns a node whose vectors are never dictionary vectors.
func (b *builder) value(e *Expr) node { return decoded{b.share(e)} }

func (b *builder) build(e *Expr) node {
	switch {
	case e.Op == OpColumn:
		return column{b.ev, e.Column}
	case e.Op == OpConst:
		return &constant{b.ev, vec.Constant(e.Value, 0)}
	case b.looksUp(e):
		return b.lookup(e, func(l *lookup) { l.node = b.build(e) })
	case e.Name == "case" || e.Name == "coalesce":
		return b.choice(e)
	case e.Name == "try":
		return b.catch(e.Args[0])
	}
	if p := b.predicate(e, true); p != nil {
		return &truthValue{ev: b.ev, p: p}
	}
	c := b.call(e)
	for _, a := range e.Args {
		c.inputs = append(c.inputs, b.value(a))
	}
	return c
}

// test returns a predicate for e. Unless exact, it need not tell false from NULL.
func (b *builder) test(e *Expr, exact bool) predicate {
	if b.looksUp(e) {
		return b.lookup(e, func(l *lookup) { l.predicate = b.test(e, exact) })
	}
	if p := b.predicate(e, exact); p != nil {
		return p
	}
	return &truthTest{ev: b.ev, input: b.value(e)}
}

// predicate returns nil unless e is an operator that computes masks.
func (b *builder) predicate(e *Expr, exact bool) predicate {
	switch e.Name {
	case "and", "or":
		return b.junction(e.Args, e.Name == "or", exact)
	case "not":
		return &negation{ev: b.ev, input: b.test(e.Args[0], true)}
	case "is null", "is not null":
		return &nullTest{ev: b.ev, input: b.share(e.Args[0]), want: e.Name == "is null"}
	case "in":
		return b.membership(e, exact)
	}
	if rule, ok := comparisons[e.Name]; ok {
		return b.comparison(rule, e.Args[0], e.Args[1])
	}
	return nil
}

// shared computes its expression once a batch, and decodes it at most once.
type shared struct {
	ev          *Evaluator
	e           *Expr
	inner       node
	epoch       uint64
	result, raw *vec.Vector
	buf         vec.Buffer
}

func (s *shared) eval(sel vec.Mask) *vec.Vector {
	if s.epoch != s.ev.epoch {
		s.epoch, s.raw, s.result = s.ev.epoch, s.inner.eval(sel), nil
	}
	return s.raw
}

type decoded struct{ *shared }

func (d decoded) eval(sel vec.Mask) *vec.Vector {
	v := d.shared.eval(sel)
	if v.Dict == nil {
		return v
	}
	if d.result == nil {
		d.result = d.buf.Flatten(v)
	}
	return d.result
}

type column struct {
	ev    *Evaluator
	index int
}

func (c column) eval(vec.Mask) *vec.Vector { return c.ev.batch.Cols[c.index] }

type constant struct {
	ev *Evaluator
	v  *vec.Vector
}

func (c *constant) eval(vec.Mask) *vec.Vector {
	c.v.Len = c.ev.batch.Len
	return c.v
}
