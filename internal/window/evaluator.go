package window

import (
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/vec"
)

// A function computes one call for one worker.
type function interface {
	// open starts on a sheet.
	open(s *Sheet) error
	// compute returns the values of some rows, valid until the next call.
	compute(r *stretch) (*vec.Vector, error)
	free()
}

// A stretch is at most a batch of a sheet's rows.
type stretch struct {
	*Sheet
	lo, hi     int
	part, peer []uint32 // each row's place in the sheet's lists; filled on demand
}

func (r *stretch) partitions() []uint32 {
	if len(r.part) == 0 {
		r.part = spread(r.part, r.parts, r.lo, r.hi)
	}
	return r.part
}

func (r *stretch) peerSets() []uint32 {
	if len(r.peer) == 0 {
		r.peer = spread(r.peer, r.peers, r.lo, r.hi)
	}
	return r.peer
}

// spread returns, for each row from lo to hi, which of starts it follows.
func spread(dst, starts []uint32, lo, hi int) []uint32 {
	dst = vec.Resize(dst, hi-lo)
	clear(dst)
	next, _ := slices.BinarySearch(starts, uint32(lo+1))
	for _, start := range starts[next:] {
		if int(start) >= hi {
			break
		}
		dst[int(start)-lo] = 1
	}
	at := uint32(next - 1)
	for i, step := range dst {
		at += step
		dst[i] = at
	}
	return dst
}

// Evaluator is one worker's means to compute the calls of a window.
type Evaluator struct {
	functions []function
	rows      stretch
	bufs      []vec.Buffer
	out       vec.Batch
}

// NewEvaluator returns an evaluator, which the caller frees.
func NewEvaluator(env *flow.Env, n *physical.Window) *Evaluator {
	e := new(Evaluator)
	for i := range n.Calls {
		var f function
		switch call := &n.Calls[i]; call.Kind {
		case logical.WindowAggregate:
			f = newAggregate(env, n, call)
		case logical.Lag, logical.Lead, logical.FirstValue, logical.LastValue, logical.NthValue:
			f = newOffset(env, n, call)
		case logical.Allocate:
			f = &allocation{call: call}
		default:
			f = &ranking{call: call}
		}
		e.functions = append(e.functions, f)
	}
	return e
}

// Open turns to a sealed sheet that has rows.
func (e *Evaluator) Open(s *Sheet) error {
	e.rows.Sheet, e.bufs = s, vec.Resize(e.bufs, len(s.cols))
	for _, f := range e.functions {
		if err := f.open(s); err != nil {
			return err
		}
	}
	return nil
}

// Compute returns rows lo to hi of the sheet, at most a batch, with a column for
// each call after their own, and their positions in the input. Unless top is
// None, only the first so many rows of each partition are selected.
func (e *Evaluator) Compute(lo, hi int, top int64) (*vec.Batch, []int64, error) {
	r := &e.rows
	r.lo, r.hi, r.part, r.peer = lo, hi, r.part[:0], r.peer[:0]
	e.out.Cols, e.out.Len = e.out.Cols[:0], hi-lo
	for c, v := range r.cols {
		e.out.Cols = append(e.out.Cols, e.bufs[c].Slice(v, lo, hi))
	}
	last := len(r.cols) - 1
	positions := vec.Data[int64](e.out.Cols[last])
	e.out.Cols = e.out.Cols[:last]
	for _, f := range e.functions {
		v, err := f.compute(r)
		if err != nil {
			return nil, nil, err
		}
		e.out.Cols = append(e.out.Cols, v)
	}
	if top != logical.None {
		e.out.Sel.Fill(hi-lo, false)
		for i, p := range r.partitions() {
			if int64(lo+i)-int64(r.parts[p]) < top {
				e.out.Sel.Set(i)
			}
		}
	}
	return &e.out, positions, nil
}

// Free gives the evaluator's storage back.
func (e *Evaluator) Free() {
	for _, f := range e.functions {
		f.free()
	}
}
