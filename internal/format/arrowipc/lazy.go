package arrowipc

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// lazySource is a table whose owner supplies the columns that a scan reads.
type lazySource struct {
	*typed.Union
	name string
	rows int64
	open func(ctx context.Context, columns []int) (array.RecordReader, error)
}

// Lazy returns a source of so many rows that calls open for each scan. A struct is one column.
func Lazy(name string, schema *arrow.Schema, rows int64, open func(context.Context, []int) (array.RecordReader, error)) (format.Source, error) {
	if schema.NumFields() == 0 || rows < 0 {
		return nil, fault.New(fault.Value, "%q cannot be a table: it has %d columns and %d rows", name, schema.NumFields(), rows)
	}
	union, err := typed.Unite([]format.File{{Name: name}}, [][]typed.Column{columnsOf(wholeLeaves(schema))})
	return &lazySource{union, name, rows, open}, err
}

// wholeLeaves returns one column for each field of a schema.
func wholeLeaves(schema *arrow.Schema) []leaf {
	leaves := make([]leaf, schema.NumFields())
	for i := range leaves {
		leaves[i] = newLeaf(schema.Field(i), "")
		leaves[i].path = []int{i}
	}
	return leaves
}

func (s *lazySource) Rows() int64 { return s.rows }

func (s *lazySource) Close() {}

func (s *lazySource) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	typs, err := s.Types(req.Columns)
	if err != nil {
		return nil, err
	}
	info := flow.Info{Types: typs, Morsels: flow.Unknown, Rows: s.rows}
	if len(typs) == 0 || s.rows == 0 {
		return flow.Generate(env, info, func() flow.Filler {
			return func(int64, int) ([]*vec.Vector, error) { return nil, nil }
		}), nil
	}
	size := typed.SizeCursor(env, len(typs), s.rows, 0)
	info.Workers = int(min(int64(size.Workers), 1+s.rows/int64(env.Tuning.Morsel())))
	env.Progress.Total.Add(s.rows)
	return &lazyStream{lazySource: s, env: env, req: req, info: info, size: size}, nil
}

// A lazyStream cuts a reader's batches into morsels, which workers read where they lie.
type lazyStream struct {
	*lazySource
	env  *flow.Env
	req  format.Request
	info flow.Info
	size typed.CursorSize
	cut  sync.Once

	mu      sync.Mutex
	reader  array.RecordReader // opened by the first claim
	leaves  []leaf
	record  arrow.RecordBatch
	at, end int   // the rows of record that no cursor has claimed
	seen    int64 // rows in the batches so far
	morsels int
	ended   bool
}

func (s *lazyStream) Info() flow.Info { return s.info }

func (s *lazyStream) Close() {
	if s.reader != nil {
		s.reader.Release()
	}
}

// advance moves to the reader's next batch, or sets ended.
func (s *lazyStream) advance() error {
	if s.reader == nil {
		reader, err := s.open(s.env.Ctx, slices.Clone(s.req.Columns))
		if err != nil {
			return err
		}
		s.reader = reader
	}
	if s.ended = !s.reader.Next(); s.ended {
		if err := s.reader.Err(); err != nil || s.seen == s.rows {
			return err
		}
		return fault.New(fault.Input, "%q has %d rows, but its reader gave %d", s.name, s.rows, s.seen)
	}
	record := s.reader.RecordBatch()
	if s.record == nil || record.Schema() != s.record.Schema() {
		s.leaves = wholeLeaves(record.Schema())
		if !slices.EqualFunc(s.leaves, s.info.Types, func(l leaf, t types.Type) bool { return l.Type == t && l.Refusal == "" }) {
			return fault.New(fault.Type, "a record batch of %q does not have the columns that were asked for", s.name)
		}
	}
	s.record, s.at, s.end, s.seen = record, 0, int(record.NumRows()), s.seen+record.NumRows()
	return s.env.Ctx.Err()
}

func (s *lazyStream) Cursor() (flow.Cursor, error) {
	if err := s.env.Mem.Reserve(s.size.Bytes); err != nil {
		return nil, err
	}
	c := &lazyCursor{s: s, converters: make([]converter, len(s.info.Types))}
	c.out.Cols = make([]*vec.Vector, len(c.converters))
	return c, nil
}

type lazyCursor struct {
	s          *lazyStream
	record     arrow.RecordBatch // retained
	leaves     []leaf
	lo, hi     int
	pos        flow.Position
	converters []converter
	out        vec.Batch
}

func (c *lazyCursor) Claim() (int, error) {
	s := c.s
	c.release()
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.at == s.end && !s.ended {
		var err error
		if s.env.Pool.Idle(func() { err = pool.Guard(s.advance) }); err != nil {
			s.at, s.ended = s.end, true
			return s.morsels, err
		}
	}
	if s.ended {
		return flow.Done, nil
	}
	c.record, c.leaves, c.lo, c.hi = s.record, s.leaves, s.at, min(s.end, s.at+s.env.Tuning.Morsel())
	c.record.Retain()
	c.pos.Start(s.morsels)
	s.at, s.morsels = c.hi, s.morsels+1
	return s.morsels - 1, nil
}

func (c *lazyCursor) Next() (*vec.Batch, error) {
	s := c.s
	n := min(c.hi-c.lo, s.size.Batch)
	if n == 0 {
		return nil, nil
	}
	for i := range c.converters {
		err := guard(shortArray, func() (err error) {
			c.out.Cols[i], err = c.converters[i].column(&c.leaves[i], s.req.Shape(i), c.record, c.lo, n)
			return err
		})
		if err != nil {
			return nil, typed.Place(err, title, s.name, s.Schema()[s.req.Columns[i]].Name)
		}
		if c.converters[i].cut() {
			s.cut.Do(func() { s.env.Notice(typed.CutNotice) })
		}
	}
	c.lo, c.out.Pos, c.out.Len = c.lo+n, c.pos.Advance(n), n
	s.env.Progress.Done.Add(int64(n))
	return &c.out, nil
}

func (c *lazyCursor) release() {
	if c.record != nil {
		c.record.Release()
		c.record, c.lo = nil, c.hi
	}
}

func (c *lazyCursor) Close() {
	c.release()
	c.s.env.Mem.Release(c.s.size.Bytes)
}
