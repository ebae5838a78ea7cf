package sumac

import (
	"iter"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A goStream is an iterator as a source.
type goStream struct {
	name    string
	like    *goTable // only its types are used
	batches iter.Seq2[Table, error]
	used    atomic.Bool
}

func (s *goStream) Schema() []types.Field { return s.like.schema }

func (s *goStream) Rows() int64 { return flow.Unknown }

func (s *goStream) Close() {}

func (s *goStream) OnePass() {}

func (s *goStream) FromGo() {}

func (s *goStream) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	if s.used.Swap(true) {
		return nil, fault.New(fault.Unsupported, "%q is a stream, which has been read already; register it again, or copy it with CREATE TABLE", s.name)
	}
	return newPull(env, s.like.schema, req.Columns, func(yield func(chunk, error) bool) {
		c := &streamChunk{types: s.like.types}
		for batch, err := range s.batches {
			if err == nil {
				c.columns, err = s.columnsOf(batch)
			}
			if !yield(c, err) {
				return
			}
		}
	}), nil
}

func (s *goStream) columnsOf(batch Table) ([]*goColumn, error) {
	columns, err := goColumns(batch)
	if err != nil {
		return nil, err
	}
	if len(columns) != len(s.like.schema) {
		return nil, fault.New(fault.Type, "%q has %d columns, but a batch has %d", s.name, len(s.like.schema), len(columns))
	}
	for i, c := range columns {
		f := s.like.schema[i]
		if met, ok := meet(c.typ, f.Type); !strings.EqualFold(c.name, f.Name) || !ok || met != f.Type || c.plain() && c.typ != f.Type {
			return nil, fault.New(fault.Type, "column %d of %q is %s %s, but in a batch it is %s %s", i+1, s.name, f.Name, f.Type, c.name, c.typ)
		}
	}
	return columns, nil
}

// A chunk is the rows of one step of an iterator.
type chunk interface {
	len() int
	// load returns n rows of a column, valid until the next call.
	load(column, row, n int) (*vec.Vector, error)
}

type streamChunk struct {
	columns []*goColumn
	types   []goType
	loader  loader
}

func (c *streamChunk) len() int { return c.columns[0].rows }

func (c *streamChunk) load(column, row, n int) (*vec.Vector, error) {
	return c.loader.load(c.columns[column], c.types[column], row, n)
}

// A feed runs an iterator one step at a time, on a goroutine of its own. Unlike
// iter.Pull, it lets any worker ask though the caller is locked to a thread.
type feed struct {
	asks    chan struct{}
	batches chan chunk
	err     error // set before batches is closed
	ended   bool
	stop    func() // waits for the iterator to return
}

func newFeed(batches iter.Seq2[chunk, error]) *feed {
	f := &feed{asks: make(chan struct{}), batches: make(chan chunk)}
	f.stop = sync.OnceFunc(func() {
		close(f.asks)
		<-f.batches
	})
	go func() {
		defer close(f.batches)
		if _, asked := <-f.asks; !asked {
			return
		}
		f.err = fault.New(fault.Internal, "the iterator ended its goroutine")
		f.err = pool.Guard(func() error {
			for batch, err := range batches {
				if err != nil {
					return err
				}
				f.batches <- batch
				if _, asked := <-f.asks; !asked {
					break
				}
			}
			return nil
		})
	}()
	return f
}

// next returns the next batch, if there is one. The one before is then invalid.
func (f *feed) next() (batch chunk, ok bool, err error) {
	if !f.ended {
		f.asks <- struct{}{}
		if batch, ok = <-f.batches; ok {
			return batch, true, nil
		}
		f.ended = true
	}
	return nil, false, f.err
}

// A pull is the scan of an iterator. Claiming a morsel copies rows out of the
// caller's batches, which other workers then no longer wait for.
type pull struct {
	env    *flow.Env
	wanted []int
	types  []types.Type

	mu      sync.Mutex
	feed    *feed
	batch   chunk
	at      int // its next row
	morsel  int
	failure error // ends the morsel after the one with the last good rows
}

func newPull(env *flow.Env, schema []types.Field, wanted []int, batches iter.Seq2[chunk, error]) *pull {
	return &pull{env: env, wanted: wanted, types: typesOf(schema, wanted), feed: newFeed(batches)}
}

func (p *pull) Info() flow.Info {
	return flow.Info{Types: p.types, Morsels: flow.Unknown, Rows: flow.Unknown}
}

func (p *pull) Close() { p.feed.stop() }

func (p *pull) Cursor() (flow.Cursor, error) {
	c := &pullCursor{p: p, bufs: make([]vec.Buffer, len(p.types))}
	for _, t := range p.types {
		c.held = append(c.held, vec.NewColumn(p.env.Mem, t))
	}
	return c, nil
}

// advance moves to the caller's next batch, and reports whether there is one.
func (p *pull) advance() (ok bool, err error) {
	p.env.Pool.Idle(func() { p.batch, ok, err = p.feed.next() })
	if p.at = 0; !ok {
		return false, err
	}
	return true, p.env.Ctx.Err()
}

// take copies the next rows to held, and returns how many.
func (p *pull) take(held []*vec.Column) (rows int, err error) {
	for want := min(p.env.Tuning.Morsel(), 4*vec.BatchRows); rows < want; {
		if p.batch == nil || p.at == p.batch.len() {
			if ok, err := p.advance(); !ok || err != nil {
				return rows, err
			}
			continue
		}
		n := min(want-rows, vec.BatchRows, p.batch.len()-p.at)
		for i, column := range p.wanted {
			v, err := p.batch.load(column, p.at, n)
			if err == nil {
				err = held[i].Append(v)
			}
			if err != nil {
				return rows, err
			}
		}
		p.at, rows = p.at+n, rows+n
	}
	return rows, nil
}

type pullCursor struct {
	p        *pull
	held     []*vec.Column
	at, rows int
	pos      flow.Position
	bufs     []vec.Buffer
	out      vec.Batch
}

func (c *pullCursor) Claim() (int, error) {
	p := c.p
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, col := range c.held {
		col.Reset()
	}
	c.at, c.rows = 0, 0
	if p.failure == nil {
		p.failure = pool.Guard(func() (err error) {
			c.rows, err = p.take(c.held)
			return err
		})
	}
	if c.rows == 0 && p.failure == nil {
		return flow.Done, nil
	}
	c.pos.Start(p.morsel)
	if p.morsel++; c.rows == 0 {
		return p.morsel - 1, p.failure
	}
	return p.morsel - 1, nil
}

func (c *pullCursor) Next() (*vec.Batch, error) {
	n := min(c.p.env.Tuning.Batch(), c.rows-c.at)
	if n == 0 {
		return nil, nil
	}
	c.out = vec.Batch{Cols: c.out.Cols[:0], Len: n, Pos: c.pos.Advance(n)}
	for i, col := range c.held {
		c.out.Cols = append(c.out.Cols, c.bufs[i].Slice(col.Vector(), c.at, c.at+n))
	}
	c.at += n
	return &c.out, nil
}

func (c *pullCursor) Close() {
	for _, col := range c.held {
		col.Free()
	}
}
