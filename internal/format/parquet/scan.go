package parquet

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/fetch"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// morsel is a row group.
type morsel struct {
	file  int
	group *rowGroup
	first int64 // the number of its first row, among those of all the files
}

// morsels lists the row groups.
func (s *source) morsels() (all []morsel) {
	var rows int64
	for f := range s.files {
		for g := range s.files[f].groups {
			m := morsel{f, &s.files[f].groups[g], rows}
			all, rows = append(all, m), rows+m.group.Rows
		}
	}
	return all
}

type stream struct {
	*source
	env     *flow.Env
	info    flow.Info
	req     format.Request
	morsels []morsel
	next    flow.Counter
	cut     sync.Once
	ahead   *fetch.Ahead
	size    typed.CursorSize
}

func (s *source) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	return s.scan(env, req, s.morsels())
}

func (s *source) scan(env *flow.Env, req format.Request, among []morsel) (flow.Stream, error) {
	typs, err := s.Types(req.Columns)
	if err != nil {
		return nil, err
	}
	st := &stream{source: s, env: env, req: req, info: flow.Info{Types: typs}}
	for _, m := range among {
		if m.group.Rows > 0 && !s.excludes(m, req.Where) {
			st.morsels = append(st.morsels, m)
			st.info.Rows += m.group.Rows
		}
	}
	st.info.Morsels = len(st.morsels)
	for _, c := range req.Columns {
		st.info.Domains = append(st.info.Domains, s.domain(st.morsels, c))
	}
	if req.RowIDs {
		st.info.Types = append(typs, types.Of(types.BigInt))
		st.info.Domains = append(st.info.Domains, flow.Domain{NoNulls: true, Bounds: vec.Between(0, s.Rows())})
	}
	st.plan()
	env.Report("row groups", fmt.Sprintf("%d of %d", len(st.morsels), len(among)))
	if len(st.morsels) > 0 && slices.ContainsFunc(typs, types.Type.IsNested) {
		f := st.morsels[0].file
		env.Report("fields", fmt.Sprintf("%d of %d", len(st.chunks(f)), len(s.files[f].stored)))
	}
	env.Progress.Total.Add(st.info.Rows)
	return st, nil
}

// plan says what the scan will read, and how many workers there is memory for.
func (s *stream) plan() {
	// Writers aim at pages of this size, for the values and for the dictionary.
	const usualPage = 1 << 20
	files := make([]format.File, len(s.files))
	for f := range files {
		files[f] = s.files[f].File
	}
	var spans []fetch.Span
	var largest, rows int64
	for _, m := range s.morsels {
		var pages int64
		for _, chunk := range s.chunks(m.file) {
			meta := &m.group.Columns[chunk].Meta
			if files[m.file].Remote {
				spans = append(spans, fetch.Span{File: m.file, Off: meta.start(), Len: meta.Size})
			}
			if s.files[m.file].duckDB {
				pages += meta.Size + max(0, meta.Expanded)
			} else {
				pages += min(meta.Size, usualPage) + min(max(0, meta.Expanded), 2*usualPage)
			}
		}
		largest, rows = max(largest, pages), max(rows, m.group.Rows)
	}
	s.ahead = fetch.Plan(s.env, files, spans)
	s.size = typed.SizeCursor(s.env, len(s.req.Columns), rows, largest)
	s.info.Workers = s.size.Workers
}

// tree returns what is wanted of the ith column of a file, or nil if that is flat or not there.
func (s *stream) tree(file, i int) *node {
	if l := s.leaf(file, s.req.Columns[i]); l != nil && l.tree != nil {
		return l.tree.narrowed(s.req.Shape(i))
	}
	return nil
}

// chunks lists what the scan reads of each row group of a file.
func (s *stream) chunks(file int) (chunks []int) {
	for i, column := range s.req.Columns {
		if tree := s.tree(file, i); tree != nil {
			chunks = tree.chunks(chunks)
		} else if l := s.leaf(file, column); l != nil && l.Type.Kind != types.Null {
			chunks = append(chunks, l.chunk)
		}
	}
	return chunks
}

func (s *stream) Info() flow.Info { return s.info }

func (s *stream) Close() { s.ahead.Close() }

func (s *stream) Cursor() (flow.Cursor, error) {
	if err := s.env.Mem.Reserve(s.size.Bytes); err != nil {
		return nil, err
	}
	n := len(s.req.Columns)
	c := &cursor{s: s, file: -1, columns: make([]column, n), nested: make([]*nestedColumn, n), wideners: make([]typed.Widener, n)}
	c.out.Cols = make([]*vec.Vector, len(s.info.Types))
	shared := &scratch{acct: s.env.Mem, local: !slices.ContainsFunc(s.files, func(f file) bool { return f.Remote }), readAhead: 16 * s.size.Batch}
	for i := range c.columns {
		c.columns[i].pages.scratch = shared
	}
	return c, nil
}

type cursor struct {
	s        *stream
	file     int
	handle   format.Handle
	rows     int64 // left in the row group
	row      int64 // the number of the next
	ids      vec.Buffer
	columns  []column
	nested   []*nestedColumn // for those of columns whose leaf has a tree
	wideners []typed.Widener
	out      vec.Batch
}

type countedHandle struct {
	format.Handle
	read *atomic.Int64
}

func (h countedHandle) ReadAt(p []byte, offset int64) (int, error) {
	n, err := h.Handle.ReadAt(p, offset)
	h.read.Add(int64(n))
	return n, err
}

func (c *cursor) File() int { return c.file }

func (c *cursor) Claim() (int, error) {
	number := c.s.next.Claim(len(c.s.morsels))
	if number == flow.Done {
		return number, nil
	}
	m := c.s.morsels[number]
	if test := c.s.req.Cutoff.Predicate(); test != nil && c.s.excludes(m, []format.Predicate{*test}) {
		c.rows = 0
		c.s.env.Progress.Done.Add(m.group.Rows)
		return number, nil
	}
	if m.file != c.file && len(c.columns) > 0 {
		c.closeFile()
		var err error
		if c.handle, err = c.s.ahead.Open(m.file); err != nil {
			return number, err
		}
		c.handle = countedHandle{c.handle, &c.s.env.Progress.Read}
	}
	c.file, c.rows, c.row = m.file, m.group.Rows, m.first
	c.out.Pos, c.out.Len = flow.Start(number), 0
	for i := range c.columns {
		col := &c.columns[i]
		if col.leaf = c.s.leaf(m.file, c.s.req.Columns[i]); col.leaf != nil && col.leaf.Type.Kind == types.Null {
			col.leaf = nil
		}
		if tree := c.s.tree(m.file, i); tree != nil {
			if c.nested[i] == nil {
				c.nested[i] = &nestedColumn{scratch: col.pages.scratch}
			}
			c.nested[i].start(c.handle, &c.s.files[m.file], m.group, tree)
		} else if col.leaf != nil {
			col.start(c.handle, &m.group.Columns[col.leaf.chunk].Meta)
		}
	}
	return number, nil
}

// Next ends a batch where any column's page does, so that each vector has one
// encoding and can point into its page.
func (c *cursor) Next() (*vec.Batch, error) {
	n := int(min(c.rows, int64(c.s.size.Batch)))
	if n == 0 {
		return nil, nil
	}
	for i := range c.columns {
		if col := &c.columns[i]; col.leaf != nil && col.leaf.tree != nil {
			n = min(n, c.nested[i].step)
		} else if col.leaf != nil {
			ready, err := col.ready(c.rows)
			if err != nil {
				return nil, c.fail(i, err)
			}
			n = min(n, ready)
		}
	}
	for i := range c.columns {
		v, err := c.read(i, n)
		if err != nil {
			return nil, c.fail(i, err)
		}
		c.out.Cols[i] = v
	}
	if c.s.req.RowIDs {
		c.out.Cols[len(c.columns)] = c.rowIDs(n)
	}
	c.rows, c.row = c.rows-int64(n), c.row+int64(n)
	c.out.Pos, c.out.Len = c.out.Pos+int64(c.out.Len), n
	c.s.env.Progress.Done.Add(int64(n))
	return &c.out, nil
}

func (c *cursor) read(i, n int) (v *vec.Vector, err error) {
	col, t := &c.columns[i], c.s.info.Types[i]
	if col.leaf == nil {
		return c.wideners[i].Nulls(t, n), nil
	}
	if col.leaf.tree != nil {
		v, err = c.nested[i].read(n, int64(n) == c.rows)
	} else {
		v, err = col.read(n)
	}
	if err != nil {
		return nil, err
	}
	if !holds(c.s.info.Domains[i], v) {
		return nil, errors.New("the values contradict the statistics in the footer")
	}
	if col.cut() || c.nested[i] != nil && c.nested[i].cut() {
		c.s.cut.Do(func() { c.s.env.Notice(typed.CutNotice) })
	}
	return c.wideners[i].Widen(v, t)
}

func (c *cursor) fail(i int, err error) error {
	return typed.Place(err, title, c.s.files[c.file].Name, c.columns[i].leaf.Name)
}

func (c *cursor) closeFile() {
	if c.handle != nil {
		_ = c.handle.Close() // it was only read
	}
	c.file, c.handle = -1, nil
}

func (c *cursor) Close() {
	c.closeFile()
	for i := range c.columns {
		if c.columns[i].free(); c.nested[i] != nil {
			c.nested[i].free()
		}
	}
	c.s.env.Mem.Release(c.s.size.Bytes)
}
