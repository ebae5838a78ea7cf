package expr

import (
	"errors"
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Program is expressions made ready for one stream. Its workers share it.
type Program struct {
	env     *flow.Env // nil while folding constants
	exprs   []*Expr
	domains []flow.Domain

	tables   map[*Expr]*table   // results worked out for all that a column can hold
	fillings map[*Expr]*filling // tables that wait until the rows show them to be worth it
	labels   map[*Expr]*labels  // CASEs that choose among text constants
	sets     map[*Expr]*set     // long IN lists
}

// Compile prepares expressions over the columns of a stream.
func Compile(env *flow.Env, in flow.Info, exprs ...*Expr) (*Program, error) {
	p := &Program{env: env, exprs: exprs, tables: map[*Expr]*table{}, fillings: map[*Expr]*filling{}, labels: map[*Expr]*labels{}, sets: map[*Expr]*set{}}
	for _, e := range exprs {
		if err := p.prepareLists(e); err != nil {
			return nil, err
		}
		d, err := p.prepare(e, in)
		if err != nil {
			return nil, err
		}
		p.domains = append(p.domains, d)
	}
	return p, nil
}

// Counts reports whether the results depend on the rows before. The program must
// then be given each row once, in order, by one worker at a time.
func (p *Program) Counts() (counts bool) {
	for _, e := range p.exprs {
		e.Walk(func(e *Expr) bool {
			counts = counts || e.volatile && e.fn.Counts
			return e.volatile
		})
	}
	return counts
}

// Width is about how many vectors an evaluator keeps.
func (p *Program) Width() (calls int) {
	for _, e := range p.exprs {
		calls += e.size / 2
	}
	return calls
}

// Domains returns what is guaranteed of each expression's results.
func (p *Program) Domains() []flow.Domain { return p.domains }

// prepare does the work that all batches share, and returns e's domain.
func (p *Program) prepare(e *Expr, in flow.Info) (d flow.Domain, err error) {
	switch e.Op {
	case OpColumn:
		return in.Domain(e.Column), nil
	case OpConst:
		return flow.Domain{NoNulls: !e.Value.Null, Bounds: vec.Constant(e.Value, 1).Bounds}, nil
	}
	if e.reads >= 0 {
		t, err := p.streamTable(e, in)
		if err != nil {
			return d, err
		}
		if t != nil {
			return t.domain(in.Domain(e.reads)), nil
		}
	}
	if p.fillings[e] != nil { // and so its parts need no tables
		column := in.Domain(e.reads)
		in, column.Dict = flow.Info{Domains: make([]flow.Domain, e.reads+1)}, nil
		in.Domains[e.reads] = column
	}
	args := make([]flow.Domain, len(e.Args))
	for i, a := range e.Args {
		if args[i], err = p.prepare(a, in); err != nil {
			return d, err
		}
	}
	if e.Name == "case" {
		return p.prepareCase(e, args), nil
	}
	d.NoNulls = !e.fn.Lenient && (e.fn.Cheap || e.fn.Bounds != nil)
	ranges, known := make([]vec.Bounds, len(args)), e.fn.Bounds != nil
	for i, a := range args {
		d.NoNulls = d.NoNulls && a.NoNulls
		ranges[i], known = a.Bounds, known && a.Bounds.Known
	}
	if e.Type.Kind == types.Boolean {
		d.Bounds = vec.Between(0, 1)
	} else if known {
		d.Bounds = e.fn.Bounds(ranges)
	}
	return d, nil
}

// Evaluator runs a Program for one worker. What it returns is valid until its next call.
//
// With an error it also returns a batch, in which only the rows before the bad
// one are selected. Passing those on before raising the error keeps what a
// query does independent of where its batches happen to end.
type Evaluator struct {
	prog   *Program
	values []node
	filter predicate

	batch *vec.Batch
	epoch uint64 // counts batches, so that a shared node knows when it is fresh
	out   vec.Batch
	sel   vec.Mask

	err    error
	errRow int
	failed vec.Mask // if not nil, takes the bad rows in place of err

	textLimit int // the most that one call may build for several rows; 0 for no limit
	allowance int // while folding, the most that may be reserved
	reserved  int64
	lookups   []*lookup
	closers   []func()
	own       *flow.Env // where the program has none and a kernel needs one
}

// Evaluator returns a new evaluator, which must be closed.
func (p *Program) Evaluator() *Evaluator { return &Evaluator{prog: p} }

// ErrTooWide asks for the same rows again, in smaller batches.
var ErrTooWide = errors.New("a batch makes too much text")

// Splitting is Evaluator for a caller that heeds ErrTooWide.
func (p *Program) Splitting() *Evaluator {
	if p.Counts() {
		return p.Evaluator()
	}
	const least, most, perShare = 256 << 10, 16 << 20, 32
	room := p.env.Mem.Share() / int64(perShare*p.env.Pool.Threads())
	return &Evaluator{prog: p, textLimit: int(max(least, min(room, most)))}
}

// Project returns a batch with a column for each expression, and b's selection.
func (ev *Evaluator) Project(b *vec.Batch) (*vec.Batch, error) {
	var tooLarge error
	if ev.values == nil {
		builder := newBuilder(ev)
		for _, e := range ev.prog.exprs {
			ev.values = append(ev.values, builder.output(e))
		}
		tooLarge = builder.charge()
	}
	if ev.start(b); tooLarge != nil {
		ev.abort(tooLarge)
		b = &vec.Batch{Cols: b.Cols, Len: b.Len, Sel: make(vec.Mask, vec.Words(b.Len)), Pos: b.Pos}
	}
	ev.out = vec.Batch{Cols: ev.out.Cols[:0], Len: b.Len, Sel: b.Sel, Pos: b.Pos}
	for _, n := range ev.values {
		ev.out.Cols = append(ev.out.Cols, n.eval(b.Sel))
	}
	return ev.finish()
}

// Filter returns b with only those rows selected for which the program's one
// expression, a BOOLEAN, is true.
func (ev *Evaluator) Filter(b *vec.Batch) (*vec.Batch, error) {
	if ev.filter == nil {
		ev.filter = newBuilder(ev).test(ev.prog.exprs[0], false)
	}
	ev.start(b)
	yes, _ := ev.filter.test(b.Sel)
	ev.out = *b
	ev.out.Sel = ev.sel.And(b.Sel, yes, b.Len)
	return ev.finish()
}

func (ev *Evaluator) start(b *vec.Batch) {
	ev.batch, ev.err, ev.errRow = b, nil, b.Len
	ev.epoch++
}

func (ev *Evaluator) finish() (*vec.Batch, error) {
	if ev.err != nil {
		before := make(vec.Mask, vec.Words(ev.out.Len))
		before.CopyFrom(0, ev.out.Sel, 0, ev.errRow)
		ev.out.Sel = before
	}
	return &ev.out, ev.err
}

// abort stops the batch with an error that belongs to no row.
func (ev *Evaluator) abort(err error) { ev.err, ev.errRow = err, 0 }

func (p *Program) account() *mem.Account {
	if p.env == nil {
		return nil
	}
	return p.env.Mem
}

// reserve charges n more bytes of scratch space.
func (ev *Evaluator) reserve(n int) error {
	if acct := ev.prog.account(); acct != nil {
		if err := acct.Reserve(int64(n)); err != nil {
			return err
		}
	} else if ev.allowance > 0 && ev.reserved+int64(n) > int64(ev.allowance) {
		return ErrTooWide
	}
	ev.reserved += int64(n)
	return nil
}

// Close gives back the evaluator's memory.
func (ev *Evaluator) Close() {
	for _, l := range ev.lookups {
		l.drop()
	}
	for _, free := range slices.Backward(ev.closers) {
		free()
	}
	ev.closers = nil
	if ev.reserved > 0 && ev.prog.env != nil {
		ev.prog.account().Release(ev.reserved)
		ev.reserved = 0
	}
}
