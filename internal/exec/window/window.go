// Package window runs window functions over a stream: it sorts the rows, deals their
// partitions to workers, and restores their order. The functions are in internal/window.
package window

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/exec/sort"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/seq"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/window"
)

const (
	// A sorter's morsel is shared between workers if it has at least sharedPieces
	// pieces, and is too large a part of one worker's rows or memory.
	sharedPieces   = 4
	sharedFraction = 8
)

// Rows sorts in by partition and order, computes the calls, and unless that
// cannot be seen, sorts the rows back to where they were.
func Rows(env *flow.Env, n *physical.Window, in flow.Stream) (flow.Stream, error) {
	var keys []logical.SortKey
	for _, col := range n.PartitionBy {
		keys = append(keys, logical.SortKey{Column: col})
	}
	keys = append(keys, n.OrderBy...)
	o := sort.New(env, in.Info(), keys, len(n.PartitionBy), sort.Numbered)
	o.KeepsTies = slices.ContainsFunc(n.Calls, func(c logical.WindowCall) bool { return c.Kind == logical.Rank })
	if err := o.Consume(in, n.Top); err != nil {
		return nil, err
	}
	w := newWindowStream(o, n)
	if n.Unordered || len(keys) == 0 || o.Presorted {
		return w, nil
	}
	s, err := w.restore()
	if err != nil {
		w.Close()
		return nil, err
	}
	return stream.OnClose(s, w.Close), nil
}

// windowStream computes windows as it is read, in sorted order.
type windowStream struct {
	o     *sort.Ordering
	node  *physical.Window
	info  flow.Info
	tasks []windowTask // one for each morsel
	next  flow.Counter
	// positioned has batches end with one more column: each row's position in the input.
	positioned bool
}

// A windowTask is all the rows of some pieces, or one part of them.
type windowTask struct {
	lo, hi int
	shared *sharedSheet // nil if the task is the whole
	part   int
}

// A sharedSheet is loaded by all workers when the first needs it, and freed when
// its last part is done.
type sharedSheet struct {
	sheet  *window.Sheet
	parts  int
	before *sharedSheet // is freed before this one is loaded
	load   func() error
	unread sync.WaitGroup
	left   atomic.Int64
}

func newWindowStream(o *sort.Ordering, n *physical.Window) *windowStream {
	w := &windowStream{o: o, node: n}
	threads, result := o.Env.Pool.Threads(), o.Result
	limit := min(result.Pieces()/threads, int(o.Env.Mem.Share()/int64(threads*max(1, result.PieceBytes())))) / sharedFraction
	var before *sharedSheet
	for m := range result.Morsels() {
		task := windowTask{}
		task.lo, task.hi = result.Morsel(m)
		pieces := task.hi - task.lo
		if threads == 1 || pieces < max(sharedPieces, limit) {
			w.tasks = append(w.tasks, task)
			continue
		}
		s := &sharedSheet{sheet: window.NewSheet(o.Env, o.Info, o.Codec), parts: pieces, before: before}
		s.load = sync.OnceValue(func() error { return s.fill(o, task.lo, task.hi) })
		s.unread.Add(1)
		s.left.Store(int64(pieces))
		for part := range pieces {
			w.tasks = append(w.tasks, windowTask{shared: s, part: part})
		}
		before = s
	}
	w.info = flow.Info{Types: n.Types(), Domains: make([]flow.Domain, len(n.Types())), Morsels: len(w.tasks), Rows: result.Rows()}
	copy(w.info.Domains, o.Info.Domains)
	for i, call := range n.Calls {
		if call.Kind == logical.RowNumber || call.Kind == logical.Rank || call.Kind == logical.DenseRank {
			w.info.Domains[len(o.Info.Types)+i] = flow.Domain{NoNulls: true, Bounds: vec.Between(1, max(1, result.Rows()))}
		}
	}
	return w
}

// fill sorts pieces on every worker, and appends them in turn.
func (s *sharedSheet) fill(o *sort.Ordering, lo, hi int) error {
	if s.before != nil {
		s.before.unread.Wait()
	}
	reader := o.Reader()
	defer reader.Close()
	if err := expect(s.sheet, reader, lo, hi); err != nil {
		return err
	}
	err := flow.Ordered(o.Env, o.Pieces(lo, hi), func() flow.Stage { return &sheetStage{sheet: s.sheet} })
	s.sheet.Seal()
	return err
}

// expect tells a sheet how many rows some pieces have, if they are many.
func expect(sheet *window.Sheet, r *sort.Reader, lo, hi int) error {
	if hi-lo < sharedPieces {
		return nil
	}
	first, err := r.Before(lo)
	if err != nil {
		return err
	}
	end, err := r.Before(hi)
	sheet.Expect(end - first)
	return err
}

func (s *sharedSheet) release() {
	if s.left.Add(-1) == 0 {
		s.sheet.Free()
		s.unread.Done()
	}
}

// sheetStage is always full, so the batch that it borrows is still there at Flush.
type sheetStage struct {
	sheet *window.Sheet
	batch *vec.Batch
}

func (s *sheetStage) Add(b *vec.Batch) (bool, error) {
	s.batch = b
	return true, nil
}

func (s *sheetStage) Flush() (err error) {
	if s.batch != nil {
		err, s.batch = s.sheet.Append(s.batch), nil
	}
	return err
}

func (w *windowStream) Info() flow.Info { return w.info }

func (w *windowStream) Cursor() (flow.Cursor, error) {
	o := w.o
	return &windowCursor{w: w, reader: o.Reader(), own: window.NewSheet(o.Env, o.Info, o.Codec), eval: window.NewEvaluator(o.Env, w.node)}, nil
}

func (w *windowStream) Close() {
	for _, task := range w.tasks {
		if task.shared != nil {
			task.shared.sheet.Free()
		}
	}
	w.o.Close()
}

type windowCursor struct {
	w         *windowStream
	reader    *sort.Reader
	own, open *window.Sheet
	eval      *window.Evaluator
	task      windowTask
	started   bool
	at, end   int
	pos       int64
	positions vec.Vector
}

func (c *windowCursor) Claim() (int, error) {
	c.release()
	m := c.w.next.Claim(len(c.w.tasks))
	if m != flow.Done {
		c.task, c.started, c.pos = c.w.tasks[m], false, flow.Start(m)
	}
	return m, nil
}

func (c *windowCursor) release() {
	if c.task.shared != nil {
		c.task.shared.release()
		c.task.shared = nil
	}
}

// start gets the task's rows ready.
func (c *windowCursor) start() error {
	sheet, parts := c.own, 1
	if s := c.task.shared; s != nil {
		sheet, parts = s.sheet, s.parts
		c.own.Free()
		if err := s.load(); err != nil {
			return err
		}
	} else if err := c.load(); err != nil {
		return err
	}
	c.at, c.end = sheet.Len()*c.task.part/parts, sheet.Len()*(c.task.part+1)/parts
	if c.at == c.end || sheet == c.open && sheet != c.own {
		return nil
	}
	c.open = sheet
	return c.eval.Open(sheet)
}

func (c *windowCursor) load() error {
	c.own.Reset()
	if err := expect(c.own, c.reader, c.task.lo, c.task.hi); err != nil {
		return err
	}
	for c.reader.Open(c.task.lo, c.task.hi); ; {
		b, err := c.reader.Next()
		if b == nil {
			c.own.Seal()
			return err
		}
		if err := c.own.Append(b); err != nil {
			return err
		}
	}
}

func (c *windowCursor) Next() (*vec.Batch, error) {
	if !c.started {
		c.started = true
		if err := c.start(); fault.Is(err, fault.Memory) {
			return nil, fault.New(fault.Memory, "each partition of a window must fit in memory: %w", err)
		} else if err != nil {
			return nil, err
		}
	}
	if c.at == c.end {
		c.release()
		return nil, nil
	}
	n := min(c.end-c.at, c.w.o.Env.Tuning.Batch())
	top := c.w.node.Top
	if c.w.o.KeepsTies {
		top = physical.None
	}
	b, positions, err := c.eval.Compute(c.at, c.at+n, top)
	if err != nil {
		return nil, err
	}
	b.Pos, c.at, c.pos = c.pos, c.at+n, c.pos+int64(n)
	if c.w.positioned {
		c.positions = vec.Flat(types.Of(types.BigInt), vec.I64, positions)
		b.Cols = append(b.Cols, &c.positions)
	}
	return b, nil
}

func (c *windowCursor) Close() {
	c.release()
	c.eval.Free()
	c.own.Free()
	c.reader.Close()
}

// restore reads w, frees its rows, and returns them in the order of the input.
func (w *windowStream) restore() (flow.Stream, error) {
	env, last := w.o.Env, len(w.info.Types)
	info := w.info
	info.Types = append(slices.Clone(info.Types), types.Of(types.BigInt))
	info.Domains = append(slices.Clone(info.Domains), flow.Domain{NoNulls: true})
	w.positioned = true
	o := sort.New(env, info, []logical.SortKey{{Column: last}}, 0, sort.Unique)
	if err := o.Consume(unowned{w, info}, physical.None); err != nil {
		return nil, err
	}
	w.o.FreeRows()
	return stream.OnClose(stream.Columns(env, o.Pieces(0, o.Result.Pieces()), seq.Ints(last)), o.Close), nil
}

// unowned lends a stream, under another description, to one who closes it.
type unowned struct {
	flow.Stream
	info flow.Info
}

func (s unowned) Info() flow.Info { return s.info }

func (unowned) Close() {}
