package expr

import (
	"math"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// kernel computes a function for one batch. It starts its result with one of
// the call's methods, and writes at least the rows that the call lists.
// Integer-like results may be written at 64 or 128 bits, and FLOAT ones as
// doubles; the call narrows them to their type.
type kernel func(c *call)

// call is the node that runs a kernel.
type call struct {
	ev     *Evaluator
	e      *Expr
	kernel kernel
	inputs []node

	args []operand
	n    int      // rows to compute: one if every argument is constant
	sel  vec.Mask // the batch's rows that are wanted
	live vec.Mask // those of the n rows that are wanted and have no NULL argument
	out  *vec.Vector

	constant        bool
	valid           vec.Mask
	list, nulls     []uint32
	ranges          []vec.Bounds
	validBuf, spare vec.Mask
	buf, narrowed   vec.Buffer
	result          vec.Vector
	room            int  // bytes of buf's heap that are charged
	starved         bool // it may not grow, so the batch's other rows are dropped
}

func (b *builder) call(e *Expr) *call {
	c := &call{ev: b.ev, e: e, kernel: e.fn.run, args: make([]operand, len(e.Args))}
	if e.fn.open != nil {
		c.kernel = e.fn.open()
	}
	return c
}

func (c *call) eval(sel vec.Mask) *vec.Vector {
	c.n, c.sel, c.valid, c.nulls, c.constant = c.ev.batch.Len, sel, nil, c.nulls[:0], true
	for i, in := range c.inputs {
		v := in.eval(sel)
		c.args[i].Vector, c.constant = v, c.constant && v.Const
		if !c.e.fn.seesNulls {
			c.valid = c.validBuf.And(c.valid, validity(v, &c.spare, c.n), c.n)
		}
	}
	if c.constant {
		c.n, c.live = 1, c.valid
	} else {
		c.valid = c.ownValid()
		c.live = c.spare.And(sel, c.valid, c.n)
	}
	c.kernel(c)
	out := c.finish()
	for i := range c.args {
		if a := c.args[i].Vector; !a.Const && a.Phys == out.Phys {
			out.Ahead = a.Following()
		}
	}
	if c.e.fn.bounds != nil && !out.Bounds.Known {
		c.ranges = c.ranges[:0]
		for _, a := range c.args {
			if !a.Range().Known {
				return out
			}
			c.ranges = append(c.ranges, a.Range())
		}
		out.Bounds = c.e.fn.bounds(c.ranges)
	}
	return out
}

// ownValid moves the validity to storage that the call may change.
func (c *call) ownValid() vec.Mask {
	if c.valid == nil {
		return nil
	}
	return copyMask(&c.validBuf, c.valid, c.n)
}

func (c *call) finish() *vec.Vector {
	if len(c.nulls) > 0 {
		c.valid = copyMask(&c.validBuf, c.valid, c.n)
		for _, i := range c.nulls {
			c.valid.Clear(int(i))
		}
	}
	out := c.out
	switch p := vec.PhysOf(c.e.Type); {
	case p == vec.F32 && out.Phys == vec.F64:
		out = c.narrowed.Reset(c.e.Type, p, c.n)
		dst := vec.Data[float32](out)
		for i, x := range vec.Data[float64](c.out)[:c.n] {
			dst[i] = float32(x)
		}
	case p.IsInt() && out.Phys > p:
		out = c.narrowed.Convert(out, p)
	}
	c.result = *out
	c.result.Type, c.result.Len, c.result.Const, c.result.Valid = c.e.Type, c.ev.batch.Len, c.constant, c.valid
	return &c.result
}

// rows lists the rows that the kernel must compute.
func (c *call) rows() []uint32 {
	c.list = c.live.Rows(c.list, c.n)
	return c.list
}

func start[T vec.Slot](c *call, p vec.Phys) []T {
	c.out = c.buf.Reset(c.e.Type, p, c.n)
	return vec.Data[T](c.out)
}

func (c *call) ints() []int64         { return start[int64](c, vec.I64) }
func (c *call) wides() []wide.Int128  { return start[wide.Int128](c, vec.I128) }
func (c *call) floats() []float64     { return start[float64](c, vec.F64) }
func (c *call) periods() []vec.Period { return start[vec.Period](c, vec.Periods) }
func (c *call) bools() []bool         { return vec.Cast[bool](start[int8](c, vec.I8)) }

// pass makes the first argument the result.
func (c *call) pass() { c.out = c.args[0].Vector }

// texts starts a text result, and returns the heap to append the first row to.
func (c *call) texts() []byte {
	start[vec.Span](c, vec.Spans)
	c.starved = false
	return c.out.Heap
}

// maxText is the longest text that a function builds.
const maxText = 64 << 20

const tooLong = "the result would be over 64 MiB long"

// put makes row i the bytes that were appended to the heap, and returns the heap.
func (c *call) put(i uint32, heap []byte) []byte {
	if c.starved {
		return heap[:0]
	}
	if len(heap) > c.room {
		if err := c.makeRoom(heap); err != nil {
			c.ev.abort(err)
			c.starved = true
			return heap[len(c.out.Heap):][:0] // past the rows so far
		}
	}
	if len(heap)-len(c.out.Heap) > maxText && c.e.fn.fails {
		c.fail(i, tooLong)
		return c.out.Heap
	}
	c.buf.SetTail(int(i), heap)
	return heap
}

// makeRoom charges for a heap that has grown, if it may.
func (c *call) makeRoom(heap []byte) error {
	if limit := c.ev.textLimit; limit > 0 && len(heap) > limit && c.n > 1 {
		return ErrTooWide
	}
	if int64(cap(heap)) > math.MaxUint32 {
		return fault.New(fault.Limit, "%s makes over 4 GiB of text from %d rows", c.e.Name, c.n).At(c.e.Offset)
	}
	if err := c.ev.reserve(cap(heap) - c.room); err != nil {
		return err
	}
	c.room = cap(heap)
	return nil
}

// null makes row i NULL.
func (c *call) null(i uint32) { c.nulls = append(c.nulls, i) }

// fail says why row i has no result.
func (c *call) fail(i uint32, reason string) {
	c.null(i)
	switch {
	case c.e.fn.lenient:
	case c.constant:
		for _, row := range c.sel.Rows(nil, c.ev.batch.Len) {
			c.report(int(row), reason)
		}
	default:
		c.report(int(i), reason)
	}
}

func (c *call) report(row int, reason string) {
	ev := c.ev
	if ev.failed != nil {
		ev.failed.Set(row)
	} else if row < ev.errRow {
		args := make([]string, len(c.args))
		for i := range args {
			args[i] = shown(c.args[i].Value(row))
		}
		if ev.err, ev.errRow = c.e.fn.err, row; ev.err == nil {
			ev.err = fault.New(fault.Value, "%s: %s", c.e.spell(args), reason).At(c.e.Offset)
		}
	}
}

// read is how a kernel gets the slots of an operand, and write how it starts its result.
type (
	read[T any]  = func(*operand) view[T]
	write[T any] = func(*call) []T
)

var (
	readInts    = (*operand).ints
	readFloats  = (*operand).floats
	readPeriods = (*operand).periods
)

// unary applies f to the last argument, and fails for the given reason where
// f returns false. Any earlier arguments are constants that chose f.
func unary[A, R any](a read[A], r write[R], reason string, f func(A) (R, bool)) function {
	return function{fails: reason != "", run: func(c *call) {
		x, out := a(&c.args[len(c.args)-1]), r(c)
		for _, i := range c.rows() {
			var ok bool
			if out[i], ok = f(x.at(i)); !ok {
				c.fail(i, reason)
			}
		}
	}}
}

// pairwise is unary for the last two arguments.
func pairwise[A, B, R any](a read[A], b read[B], r write[R], reason string, f func(A, B) (R, bool)) function {
	return function{fails: reason != "", run: func(c *call) {
		x, y, out := a(&c.args[len(c.args)-2]), b(&c.args[len(c.args)-1]), r(c)
		for _, i := range c.rows() {
			var ok bool
			if out[i], ok = f(x.at(i), y.at(i)); !ok {
				c.fail(i, reason)
			}
		}
	}}
}
