package arrowipc

import (
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/fetch"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// part is record batches of one schema: in a file, or else in memory.
type part struct {
	name    string
	leaves  []leaf
	file    *ipcFile
	batches []arrow.RecordBatch
}

type source struct {
	*typed.Union
	parts []part
	rows  int64
}

// Open returns IPC files or streams as one source.
func Open(env *flow.Env, files []format.File) (format.Source, error) {
	s := &source{parts: make([]part, len(files))}
	columns := make([][]typed.Column, len(files))
	err := fetch.Each(env, files, 8, func(i int) error {
		f, err := openFile(env, files[i])
		if err == nil {
			s.parts[i] = part{name: f.Name, leaves: flatten(f.Schema.Fields()), file: f}
			columns[i] = columnsOf(s.parts[i].leaves)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, p := range s.parts {
		for b := range p.file.batches {
			s.rows += p.file.rows(b)
		}
	}
	if s.Union, err = typed.Unite(files, columns); err == nil {
		s.Announce(env)
	}
	return s, err
}

// FromBatches returns a source that reads record batches where they lie, for
// any number of statements at once. Errors call it name.
func FromBatches(name string, schema *arrow.Schema, batches []arrow.RecordBatch) (_ format.Source, err error) {
	p := part{name: name, leaves: flatten(schema.Fields()), batches: batches}
	s := &source{parts: []part{p}}
	for i, b := range batches {
		if !b.Schema().Equal(schema) {
			return nil, fault.New(fault.Type, "record batch %d of %q does not have the schema given", i, name)
		}
		s.rows += b.NumRows()
	}
	s.Union, err = typed.Unite([]format.File{{Name: name}}, [][]typed.Column{columnsOf(p.leaves)})
	return s, err
}

func (s *source) Rows() int64 { return s.rows }

func (s *source) Close() {}

// morsel is some rows of one record batch: all of them, if it must be read first.
type morsel struct{ part, batch, lo, hi int }

type stream struct {
	*source
	env     *flow.Env
	info    flow.Info
	columns []int
	shape   func(i int) types.Type
	morsels []morsel
	next    flow.Counter
	cut     sync.Once
	size    typed.CursorSize
}

func (s *source) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	types, err := s.Types(req.Columns)
	if err != nil {
		return nil, err
	}
	st := &stream{source: s, env: env, columns: req.Columns, shape: req.Shape}
	var held int64
	for i, p := range s.parts {
		if p.file != nil && len(req.Columns) > 0 {
			held = max(held, p.file.held())
		}
		for b, batch := range p.batches {
			for lo, n := 0, int(batch.NumRows()); lo < n; lo += env.Tuning.Morsel() {
				st.morsels = append(st.morsels, morsel{i, b, lo, min(n, lo+env.Tuning.Morsel())})
			}
		}
		for b := 0; p.file != nil && b < len(p.file.batches); b++ {
			st.morsels = append(st.morsels, morsel{i, b, 0, int(p.file.rows(b))})
		}
	}
	st.size = typed.SizeCursor(env, len(req.Columns), s.rows, held)
	st.info = flow.Info{Types: types, Morsels: len(st.morsels), Rows: s.rows, Workers: st.size.Workers}
	env.Progress.Total.Add(s.rows)
	return st, nil
}

func (s *stream) Info() flow.Info { return s.info }

func (s *stream) Close() {}

func (s *stream) Cursor() (flow.Cursor, error) {
	if err := s.env.Mem.Reserve(s.size.Bytes); err != nil {
		return nil, err
	}
	n := len(s.columns)
	c := &cursor{s: s, converters: make([]converter, n), wideners: make([]typed.Widener, n)}
	c.out.Cols = make([]*vec.Vector, n)
	return c, nil
}

type cursor struct {
	s          *stream
	morsel     // what is left of it
	reader     *batchReader
	record     arrow.RecordBatch
	converters []converter
	wideners   []typed.Widener
	out        vec.Batch
}

func (c *cursor) File() int { return c.part }

func (c *cursor) Claim() (number int, err error) {
	if number = c.s.next.Claim(len(c.s.morsels)); number == flow.Done {
		return number, nil
	}
	if c.s.morsels[number].part != c.part {
		c.closeFile()
	}
	c.morsel, c.out.Pos, c.out.Len = c.s.morsels[number], flow.Start(number), 0
	p := &c.s.parts[c.part]
	switch {
	case p.file == nil:
		c.record = p.batches[c.batch]
		return number, nil
	case len(c.converters) == 0 || c.hi == 0:
		return number, nil
	case c.reader == nil:
		if c.reader, err = p.file.newReader(c.s.env.Mem); err != nil {
			return number, err
		}
	}
	c.record, err = c.reader.batch(c.batch)
	return number, err
}

const shortArray = "an array has fewer bytes than its length or its offsets say"

func (c *cursor) Next() (*vec.Batch, error) {
	n := min(c.hi-c.lo, c.s.size.Batch)
	if n == 0 {
		return nil, nil
	}
	for i, column := range c.s.columns {
		if err := guard(shortArray, func() (err error) { c.out.Cols[i], err = c.read(i, n); return err }); err != nil {
			return nil, typed.Place(err, title, c.s.parts[c.part].name, c.s.Schema()[column].Name)
		}
	}
	c.lo, c.out.Pos, c.out.Len = c.lo+n, c.out.Pos+int64(c.out.Len), n
	c.s.env.Progress.Done.Add(int64(n))
	c.s.env.Progress.Read.Add(flow.Size(c.out.Cols))
	return &c.out, nil
}

func (c *cursor) read(i, n int) (*vec.Vector, error) {
	place, t := c.s.Place(c.part, c.s.columns[i]), c.s.info.Types[i]
	if place < 0 {
		return c.wideners[i].Nulls(t, n), nil
	}
	v, err := c.converters[i].column(&c.s.parts[c.part].leaves[place], c.s.shape(i), c.record, c.lo, n)
	if err != nil {
		return nil, err
	}
	if c.converters[i].cut() {
		c.s.cut.Do(func() { c.s.env.Notice(typed.CutNotice) })
	}
	return c.wideners[i].Widen(v, t)
}

func (c *cursor) Close() {
	c.closeFile()
	c.s.env.Mem.Release(c.s.size.Bytes)
}

func (c *cursor) closeFile() {
	if c.reader != nil {
		c.reader.close()
		c.reader = nil
	}
}
