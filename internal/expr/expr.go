// Package expr types scalar expressions and evaluates them a batch at a time.
//
// The constructors (Col, Const, Call, Cast, and a Site for package function)
// are the only way to make an Expr. They check types, insert the implicit casts
// and fold constants.
// Compile turns expressions into a Program, and each worker takes an Evaluator
// from it.
//
// Evaluation follows the selection: a row that the batch, a CASE or an earlier
// operand of AND or OR excludes never raises an error, and of several bad rows
// the earliest is reported. No result depends on the form or width of a vector.
package expr

import (
	"hash/maphash"
	"math"
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Op is the sort of node that an Expr is.
type Op uint8

// The sorts of node.
const (
	OpColumn Op = iota
	OpConst
	OpCall
)

// Expr is a typed expression. It is immutable, so trees may share parts.
type Expr struct {
	Op     Op
	Type   types.Type
	Column int       // of OpColumn
	Value  vec.Value // of OpConst
	Name   string    // of OpCall: the operator, or the function's first name
	Args   []*Expr
	Offset int // 1-based place in the SQL text, for errors; 0 if none

	fn     *Function
	origin *Expr // the formula, or the comparison of formulas, that this constant was folded from

	// These summarise the whole tree.
	hash     uint64
	size     int
	reads    int // its one column, noColumn or manyColumns
	fails    bool
	costly   bool
	volatile bool
	formula  bool // see IsFormula
	pending  bool // Exactly may have something to do here or below
}

const (
	noColumn    = -1
	manyColumns = -2

	// maxSize bounds the nodes of a tree, shared parts counted each time: nested
	// forms that repeat an operand would otherwise take exponential time.
	maxSize = 1 << 22
)

var seed = maphash.MakeSeed()

// Col returns a reference to column i of the input.
func Col(i int, t types.Type) *Expr {
	return &Expr{Op: OpColumn, Type: t, Column: i, hash: maphash.Comparable(seed, i), size: 1, reads: i, formula: t == double}
}

// Const returns a constant. A VARCHAR one is read as another type where its use asks for that.
func Const(v vec.Value) *Expr {
	hash := maphash.String(seed, v.Text) + v.Int.Lo + math.Float64bits(v.Float) + uint64(v.Period.Micros)
	return &Expr{Op: OpConst, Type: v.Type, Value: v, hash: hash, size: 1, reads: noColumn, formula: v.Null && v.Type == double}
}

// Fail returns an expression of type t that raises err for any row that reaches it.
func Fail(t types.Type, err error) *Expr {
	fn := &Function{Fails: true, err: err, Run: func(c *Invocation) {
		c.Out = c.Buf.Values(t, []vec.Value{vec.NullOf(t)})
		c.Fail(0, "")
	}}
	return (&Expr{Op: OpCall, Type: t, Name: "error", fn: fn}).WithArgs(nil)
}

// apply returns a call whose arguments already have the types that fn takes.
func apply(name string, offset int, t types.Type, fn *Function, args ...*Expr) (*Expr, error) {
	if fn.Volatile {
		fn = new(*fn) // the copy's address tells this call from every other
	}
	e := (&Expr{Op: OpCall, Type: t, Name: name, Offset: offset, fn: fn}).WithArgs(args)
	if e.size > maxSize {
		return nil, fault.New(fault.Limit, "the expression has over %d parts once it is written out", maxSize).At(offset)
	}
	return e, nil
}

// WithArgs returns e with other arguments of the same types, folded if they are constants.
func (e *Expr) WithArgs(args []*Expr) *Expr {
	if e.Op != OpCall {
		return e
	}
	c := *e
	c.Args = args
	c.hash, c.size, c.reads = maphash.String(seed, c.Name), 1, noColumn
	c.fails, c.costly = c.fn.Fails && !c.fn.Lenient, !c.fn.Cheap
	if c.volatile = c.fn.Volatile; c.fn.Body != nil {
		c.hash, c.size = c.hash+c.fn.Body.hash, c.size+c.fn.Body.size
	}
	c.formula, c.pending = c.isFormula(), c.isPending()
	constant := !c.volatile
	for _, a := range args {
		if a.Op == OpConst && a.Value.Null && !c.fn.SeesNulls {
			return Const(vec.NullOf(c.Type))
		}
		constant = constant && a.Op == OpConst
		c.hash = maphash.Comparable(seed, [2]uint64{c.hash, a.hash})
		c.size = min(c.size+a.size, maxSize+1)
		c.fails, c.costly = c.fails || a.fails, c.costly || a.costly
		c.volatile, c.pending = c.volatile || a.volatile, c.pending || a.pending
		if c.reads == noColumn {
			c.reads = a.reads
		} else if a.reads != noColumn && a.reads != c.reads {
			c.reads = manyColumns
		}
	}
	if c.volatile {
		c.reads = manyColumns // no table of one column's values can stand for it
	}
	if c.fails = c.fails && c.Name != "try"; !constant {
		return &c
	}
	if c.isPending() {
		return c.exactly(noFractions)
	}
	v, ok := c.fold()
	if !ok {
		return &c
	}
	folded := Const(v)
	if folded.Offset = c.Offset; c.formula || c.Name == "=" && args[0].formula {
		folded.origin, folded.formula = &c, c.formula
	}
	return folded
}

// maxFolded is the most bytes by which a folded constant may outgrow its arguments.
const maxFolded = 16 << 10

// fold returns the value of a call whose arguments are constants. It leaves an
// error to the first row that gets this far, if any does, and a large value to the
// running query, whose memory is counted.
func (e *Expr) fold() (vec.Value, bool) {
	most := maxFolded
	for _, a := range e.Args {
		if e.Type.IsNested() {
			most += weight(a.Value)
		} else {
			most = max(most, weight(a.Value))
		}
	}
	return e.foldWithin(most)
}

// foldWithin returns the value of an expression that reads no column, unless it fails or takes more than so many bytes.
func (e *Expr) foldWithin(most int) (vec.Value, bool) {
	ev := Evaluator{prog: &Program{exprs: []*Expr{e}}, allowance: 4 * most} // storage grows by doubling
	defer ev.Close()
	out, err := ev.Project(&vec.Batch{Len: 1})
	if err != nil || out.Cols[0].Weight(0) > most {
		return vec.Value{}, false
	}
	return out.Cols[0].Value(0), true
}

// weight is at least the bytes that v takes in a vector.
func weight(v vec.Value) int {
	const widestSlot = 16
	size := widestSlot + len(v.Text)
	for _, x := range v.List {
		size += weight(x)
	}
	return size
}

// CanFail reports whether some input could make e raise an error.
func (e *Expr) CanFail() bool { return e.fails }

// Volatile reports whether e holds a call, such as random(), that gives another
// value each time. Such an expression is never folded, and the optimiser must
// neither copy nor move it. Two volatile calls are Equal only if one was
// rewritten from the other.
func (e *Expr) Volatile() bool { return e.volatile }

// Walk visits e and, wherever visit returns true, its arguments.
func (e *Expr) Walk(visit func(*Expr) bool) {
	if visit(e) {
		for _, a := range e.Args {
			a.Walk(visit)
		}
	}
}

// Rewrite returns e with parts replaced, outermost first. The function returns
// an expression of the same type, or nil to look inside.
func (e *Expr) Rewrite(replace func(*Expr) *Expr) *Expr {
	if r := replace(e); r != nil {
		return r
	}
	args := make([]*Expr, len(e.Args))
	for i, a := range e.Args {
		args[i] = a.Rewrite(replace)
	}
	if slices.Equal(args, e.Args) {
		return e
	}
	return e.WithArgs(args)
}

// Equal reports whether a and b have the same structure, wherever they were written.
func Equal(a, b *Expr) bool {
	return a == b || a.hash == b.hash && a.Op == b.Op && a.Type == b.Type && a.Column == b.Column && a.Name == b.Name &&
		a.pending == b.pending && sameBody(a, b) && (!a.volatile || !a.fn.Volatile || a.fn == b.fn) && Identical(a.Value, b.Value) && slices.EqualFunc(a.Args, b.Args, Equal)
}

// Hash is the same for expressions that are Equal. It differs between processes.
func (e *Expr) Hash() uint64 { return e.hash }

// Identical reports whether two values of one type have the same bits.
func Identical(a, b vec.Value) bool {
	return a.Null == b.Null && a.Int == b.Int && math.Float64bits(a.Float) == math.Float64bits(b.Float) &&
		a.Text == b.Text && a.Period == b.Period && slices.EqualFunc(a.List, b.List, Identical)
}

// Eval returns the value of an expression that reads no column.
func Eval(e *Expr) (vec.Value, error) { return EvalIn(nil, e) }

// EvalIn is Eval within a statement's memory limit. A value that was too large
// to be folded stays charged to the statement.
func EvalIn(env *flow.Env, e *Expr) (vec.Value, error) {
	if e.Op == OpConst {
		return e.Value, nil
	}
	ev := (&Program{env: env, exprs: []*Expr{e}}).Evaluator()
	defer ev.Close()
	out, err := ev.Project(&vec.Batch{Len: 1})
	if err == nil && env != nil {
		err = env.Mem.Reserve(int64(out.Cols[0].Weight(0)))
	}
	if err != nil {
		return vec.Value{}, err
	}
	return out.Cols[0].Value(0), nil
}

// Convert casts a value, such as text to the value that it spells.
func Convert(v vec.Value, t types.Type) (vec.Value, error) {
	e, err := Cast(Const(v), t, 0)
	if err != nil {
		return vec.Value{}, err
	}
	return Eval(e)
}
