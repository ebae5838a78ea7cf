package expr

import (
	"math"
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// Kernel computes a function for one batch. It starts its result with one of
// the call's methods, and writes at least the rows that the call lists.
// Integer-like results may be written at 64 or 128 bits, and FLOAT ones as
// doubles; the call narrows them to their type.
type Kernel func(c *Invocation)

// Invocation is the node that runs a kernel.
type Invocation struct {
	ev     *Evaluator
	e      *Expr
	kernel Kernel
	inputs []node

	Args  []Operand
	N     int      // rows to compute: one if every argument is constant
	Sel   vec.Mask // the batch's rows that are wanted
	Live  vec.Mask // those of the N rows that are wanted and have no NULL argument
	Valid vec.Mask // the N rows that have no NULL argument
	Out   *vec.Vector
	Buf   vec.Buffer // the storage of Out

	constant        bool
	settled         bool // the result is a constant that was too large to fold, and holds for every batch
	list, nulls     []uint32
	ranges          []vec.Bounds
	validBuf, spare vec.Mask
	givenValid      vec.Mask
	narrowed        vec.Buffer
	result          vec.Vector
	nest            *nesting
	room            int  // bytes of buf's heap that are charged
	starved         bool // it may not grow, so the batch's other rows are dropped
}

func (b *builder) call(e *Expr) *Invocation {
	c := &Invocation{ev: b.ev, e: e, kernel: e.fn.Run, Args: make([]Operand, len(e.Args))}
	if e.fn.Open != nil {
		c.kernel = e.fn.Open()
	}
	return c
}

func (c *Invocation) eval(sel vec.Mask) *vec.Vector {
	if c.settled {
		c.result.Len = c.ev.batch.Len
		return &c.result
	}
	c.starved = false
	c.N, c.Sel, c.Valid, c.nulls, c.constant = c.ev.batch.Len, sel, nil, c.nulls[:0], !c.e.fn.Volatile
	for i, in := range c.inputs {
		v := in.eval(sel)
		c.Args[i].Vector, c.constant = v, c.constant && v.Const
		if !c.e.fn.SeesNulls {
			c.Valid = c.validBuf.And(c.Valid, Validity(v, &c.spare, c.N), c.N)
		}
	}
	if c.constant {
		c.N, c.Live = 1, c.Valid
	} else {
		c.Valid = c.ownValid()
		c.Live = c.spare.And(sel, c.Valid, c.N)
	}
	c.kernel(c)
	out := c.finish()
	c.settled = c.e.reads == noColumn && c.constant && c.Valid == nil && c.ev.err == nil &&
		!slices.ContainsFunc(c.Args, func(a Operand) bool { return a.IsNull(0) }) // which may stand for a failure
	for i := range c.Args {
		if a := c.Args[i].Vector; !a.Const && a.Phys == out.Phys {
			out.Ahead = a.Following()
		}
	}
	if c.e.fn.Bounds != nil && !out.Bounds.Known {
		c.ranges = c.ranges[:0]
		for _, a := range c.Args {
			if !a.Range().Known {
				return out
			}
			c.ranges = append(c.ranges, a.Range())
		}
		out.Bounds = c.e.fn.Bounds(c.ranges)
	}
	return out
}

// ownValid moves the validity to storage that the call may change.
func (c *Invocation) ownValid() vec.Mask {
	if c.Valid == nil {
		return nil
	}
	return copyMask(&c.validBuf, c.Valid, c.N)
}

func (c *Invocation) finish() *vec.Vector {
	if len(c.nulls) > 0 {
		c.Valid = copyMask(&c.validBuf, c.Valid, c.N)
		for _, i := range c.nulls {
			c.Valid.Clear(int(i))
		}
	}
	out := c.Out
	switch p := vec.PhysOf(c.e.Type); {
	case p == vec.F32 && out.Phys == vec.F64:
		out = c.narrowed.Reset(c.e.Type, p, c.N)
		dst := vec.Data[float32](out)
		for i, x := range vec.Data[float64](c.Out)[:c.N] {
			dst[i] = float32(x)
		}
	case p.IsInt() && out.Phys > p:
		out = c.narrowed.Convert(out, p)
	}
	c.result = *out
	c.result.Type, c.result.Len, c.result.Const, c.result.Valid = c.e.Type, c.ev.batch.Len, c.constant, c.Valid
	return &c.result
}

// Type is that of the result.
func (c *Invocation) Type() types.Type { return c.e.Type }

// Rows lists the rows that the kernel must compute.
func (c *Invocation) Rows() []uint32 {
	c.list = c.Live.Rows(c.list, c.N)
	return c.list
}

// Start starts a result whose slots have layout p.
func Start[T vec.Slot](c *Invocation, p vec.Phys) []T {
	c.Out = c.Buf.Reset(c.e.Type, p, c.N)
	return vec.Data[T](c.Out)
}

// Ints starts a result of integers, dates or times.
func (c *Invocation) Ints() []int64 { return Start[int64](c, vec.I64) }

// Wides starts a result of 128-bit integers.
func (c *Invocation) Wides() []wide.Int128 { return Start[wide.Int128](c, vec.I128) }

// Floats starts a result of floats.
func (c *Invocation) Floats() []float64 { return Start[float64](c, vec.F64) }

// Periods starts a result of intervals.
func (c *Invocation) Periods() []vec.Period { return Start[vec.Period](c, vec.Periods) }

// Bools starts a result of booleans.
func (c *Invocation) Bools() []bool { return vec.Cast[bool](Start[int8](c, vec.I8)) }

// Nulls starts a result for a kernel that makes every row NULL.
func (c *Invocation) Nulls() { c.Out = c.Buf.Flatten(c.Buf.Inner().Nulls(c.e.Type, c.N)) }

// Pass makes the first argument the result.
func (c *Invocation) Pass() { c.Out = c.Args[0].Vector }

// Texts starts a text result, and returns the heap to append the first row to.
func (c *Invocation) Texts() []byte {
	Start[vec.Span](c, vec.Spans)
	return c.Out.Heap
}

// MaxText is the longest text that a function builds.
const MaxText = 64 << 20

// TooLong is why a text of over MaxText bytes is not built.
const TooLong = "the result would be over 64 MiB long"

// Put makes row i the bytes that were appended to the heap, and returns the heap.
func (c *Invocation) Put(i uint32, heap []byte) []byte {
	if c.starved {
		return heap[:0]
	}
	if len(heap) > c.room && !c.charge(len(heap), cap(heap)) {
		return heap[len(c.Out.Heap):][:0] // past the rows so far
	}
	if len(heap)-len(c.Out.Heap) > MaxText && c.e.fn.Fails {
		c.Fail(i, TooLong)
		return c.Out.Heap
	}
	c.Buf.SetTail(int(i), heap)
	return heap
}

// Grow returns the heap with room for n more bytes, which it charges for before
// taking them. If it may not, the call has stopped and the heap is as it was.
func (c *Invocation) Grow(heap []byte, n int) (_ []byte, ok bool) {
	need := len(heap) + n
	if need <= cap(heap) || c.starved {
		return heap, !c.starved
	}
	size := need + len(heap)/2
	if !c.charge(need, size) {
		return heap, false
	}
	return append(make([]byte, 0, size), heap...), true
}

// Afford charges for a result of the given size that is not built by Put. If it
// may not be that large, the call has stopped, and must only return a harmless result.
func (c *Invocation) Afford(size int) bool {
	return !c.starved && (size <= c.room || c.charge(size, size+size/4))
}

// charge accounts for storage of the given capacity, of which used bytes are needed.
func (c *Invocation) charge(used, capacity int) bool {
	var err error
	switch limit := c.ev.textLimit; {
	case limit > 0 && used > limit && c.N > 1:
		err = ErrTooWide
	case int64(capacity) > math.MaxUint32:
		err = fault.New(fault.Limit, "%s makes over 4 GiB from %d rows", c.e.Name, c.N).At(c.e.Offset)
	case capacity > c.room:
		if err = c.ev.reserve(capacity - c.room); err == nil {
			c.room = capacity
		}
	}
	if err != nil {
		c.ev.abort(err)
		c.starved = true
	}
	return err == nil
}

// Hold charges for memory that the kernel keeps beside its result. If it reports false, the call has stopped.
func (c *Invocation) Hold(size int) bool {
	err := c.ev.reserve(size)
	if err != nil {
		c.ev.abort(err)
	}
	return err == nil
}

// Null makes row i NULL.
func (c *Invocation) Null(i uint32) { c.nulls = append(c.nulls, i) }

// Fail says why row i has no result.
func (c *Invocation) Fail(i uint32, reason string) { c.fail(i, reason, nil) }

// FailWith is Fail for a reason that errors.Is should find.
func (c *Invocation) FailWith(i uint32, cause error) { c.fail(i, cause.Error(), cause) }

// Catching reports whether the rows after one that fails still need their results.
func (c *Invocation) Catching() bool { return c.ev.failed != nil }

// Cancelled reports whether the statement is. If so the call has stopped, and must only return a harmless result.
func (c *Invocation) Cancelled() bool {
	env := c.ev.prog.env
	if env == nil || env.Ctx.Err() == nil {
		return false
	}
	c.ev.abort(env.Ctx.Err())
	return true
}

// Overdue is Cancelled for a kernel that has long been at work. If that is to fold a
// constant it stops too, and leaves the work to the running query, which can be cancelled.
func (c *Invocation) Overdue() bool {
	if c.ev.allowance > 0 {
		c.ev.abort(ErrTooWide)
		return true
	}
	return c.Cancelled()
}

func (c *Invocation) fail(i uint32, reason string, cause error) {
	c.Null(i)
	switch {
	case c.e.fn.Lenient:
	case c.constant:
		for _, row := range c.Sel.Rows(nil, c.ev.batch.Len) {
			c.report(int(row), reason, cause)
		}
	default:
		c.report(int(i), reason, cause)
	}
}

func (c *Invocation) report(row int, reason string, cause error) {
	ev := c.ev
	if ev.failed != nil {
		ev.failed.Set(row)
	} else if row < ev.errRow {
		args := make([]string, len(c.Args))
		for i := range args {
			args[i] = Shown(c.Args[i].Value(row))
		}
		if ev.err, ev.errRow = c.e.fn.err, row; ev.err == nil {
			if !c.e.fn.Bare {
				reason = c.e.spell(args) + ": " + reason
			}
			ev.err = &fault.Error{Kind: fault.Value, Msg: reason, Offset: c.e.Offset, Err: cause}
		}
	}
}

// read is how a kernel gets the slots of an operand, and write how it starts its result.
type (
	Reader[T any] = func(*Operand) View[T]
	Writer[T any] = func(*Invocation) []T
)

var (
	readInts    = (*Operand).Ints
	readFloats  = (*Operand).Floats
	readPeriods = (*Operand).Periods
)

// Unary applies f to the last argument, and fails for the given reason where
// f returns false. Any earlier arguments are constants that chose f.
func Unary[A, R any](a Reader[A], r Writer[R], reason string, f func(A) (R, bool)) Function {
	return Function{Fails: reason != "", Run: func(c *Invocation) {
		x, out := a(&c.Args[len(c.Args)-1]), r(c)
		for _, i := range c.Rows() {
			var ok bool
			if out[i], ok = f(x.At(i)); !ok {
				c.Fail(i, reason)
			}
		}
	}}
}

// Pairwise is unary for the last two arguments.
func Pairwise[A, B, R any](a Reader[A], b Reader[B], r Writer[R], reason string, f func(A, B) (R, bool)) Function {
	return Function{Fails: reason != "", Run: func(c *Invocation) {
		x, y, out := a(&c.Args[len(c.Args)-2]), b(&c.Args[len(c.Args)-1]), r(c)
		for _, i := range c.Rows() {
			var ok bool
			if out[i], ok = f(x.At(i), y.At(i)); !ok {
				c.Fail(i, reason)
			}
		}
	}}
}
