package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func (s *source) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	if err := s.choose(env, s.survivors(req.Where)); err != nil {
		return nil, err
	}
	if s.stale(req.Columns) {
		return nil, format.ErrRetype
	}
	if len(s.files) > 1 {
		env.Report("files", fmt.Sprintf("%d of %d", len(s.active), len(s.files)))
	}
	if s.reader == nil {
		cols := make([]*vec.Vector, len(req.Columns))
		for i, c := range req.Columns {
			cols[i] = vec.FromValues(s.fields[c].Type, nil)
		}
		return flow.FromVectors(env, cols, 0, nil, nil), nil
	}

	where := s.inReader()
	inner := format.Request{RowIDs: req.RowIDs}
	if c := req.Cutoff; c != nil && where[c.Column] == c.Column && s.reader.Schema()[c.Column].Type == s.fields[c.Column].Type {
		inner.Cutoff = c
	}
	for i, c := range req.Columns {
		if where[c] >= 0 {
			inner.Columns, inner.Shapes = append(inner.Columns, where[c]), append(inner.Shapes, req.Shape(i))
		}
	}
	for _, p := range req.Where {
		if c := where[p.Column]; c >= 0 && s.reader.Schema()[c].Type == s.fields[p.Column].Type {
			p.Column = c
			inner.Where = append(inner.Where, p)
		}
	}
	in, err := s.reader.Scan(env, inner)
	if err != nil || len(inner.Columns) == len(req.Columns) {
		return in, err
	}

	out := &pathStream{Stream: in, info: in.Info()}
	out.info.Types, out.info.Domains = nil, nil
	next := 0
	for _, c := range req.Columns {
		var values []vec.Value
		var domain flow.Domain
		if where[c] >= 0 {
			domain = in.Info().Domain(next)
			next++
		} else {
			values = s.valuesByFile(s.fields[c])
			domain = domainOf(values)
		}
		out.values = append(out.values, values)
		out.info.Types = append(out.info.Types, s.fields[c].Type)
		out.info.Domains = append(out.info.Domains, domain)
	}
	return out, nil
}

// Blocks implements format.BlockFetcher, where the reader is all that there is to the source.
func (s *source) Blocks(column int) int {
	if r, ok := s.reader.(format.BlockFetcher); ok && len(s.keys) == 0 && s.nameColumn == "" {
		return r.Blocks(column)
	}
	return 0
}

// Fetch implements format.Fetcher, for columns that have Blocks.
func (s *source) Fetch(env *flow.Env, columns []int) (format.RowReader, []flow.Domain, error) {
	return s.reader.(format.Fetcher).Fetch(env, columns)
}

// valuesByFile returns what a column that is not the reader's holds in each of its files.
func (s *source) valuesByFile(field types.Field) []vec.Value {
	values := make([]vec.Value, len(s.active))
	key := s.key(field.Name)
	for i, f := range s.active {
		switch {
		case key != nil:
			values[i] = key.values[f]
		case field.Name == s.nameColumn:
			values[i] = vec.TextOf(strings.ToValidUTF8(s.files[f].Name, "\uFFFD"))
		default:
			values[i] = vec.NullOf(field.Type)
		}
	}
	return values
}

func domainOf(values []vec.Value) flow.Domain {
	present := slices.DeleteFunc(slices.Clone(values), func(x vec.Value) bool { return x.Null })
	return flow.Domain{NoNulls: len(present) == len(values), Bounds: vec.FromValues(values[0].Type, present).Bounds}
}

// pathStream puts constant columns among those of a reader.
type pathStream struct {
	flow.Stream
	info   flow.Info
	values [][]vec.Value // by column, then by file; nil for the reader's columns
}

func (s *pathStream) Info() flow.Info { return s.info }

func (s *pathStream) Cursor() (flow.Cursor, error) {
	in, err := s.Stream.Cursor()
	if err != nil {
		return nil, err
	}
	return &pathCursor{FileCursor: in.(format.FileCursor), values: s.values, file: -1, bufs: make([]vec.Buffer, len(s.values))}, nil
}

type pathCursor struct {
	format.FileCursor
	values [][]vec.Value
	file   int // whose values bufs hold
	bufs   []vec.Buffer
	out    vec.Batch
}

func (c *pathCursor) Next() (*vec.Batch, error) {
	b, err := c.FileCursor.Next()
	if b == nil || err != nil {
		return nil, err
	}
	file, read := c.File(), b.Cols
	c.out = vec.Batch{Cols: c.out.Cols[:0], Len: b.Len, Sel: b.Sel, Pos: b.Pos}
	for i, values := range c.values {
		if values == nil {
			c.out.Cols, read = append(c.out.Cols, read[0]), read[1:]
			continue
		}
		if file != c.file {
			c.bufs[i].Values(values[file].Type, values[file:file+1]).Const = true
		}
		v := c.bufs[i].Vector()
		v.Len = b.Len
		c.out.Cols = append(c.out.Cols, v)
	}
	c.file = file
	return &c.out, nil
}
