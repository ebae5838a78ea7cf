package files

import (
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/text"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// The columns of a table that has a row for each file.
const (
	nameOfFile = iota
	contentOfFile
	sizeOfFile
)

// wholeSchemas has the columns of each function that gives such a table.
var wholeSchemas = map[string][]types.Field{
	"glob":      {{Name: "file", Type: types.Of(types.Varchar)}},
	"read_text": withContent(types.Varchar),
	"read_blob": withContent(types.Blob),
}

func withContent(kind types.Kind) []types.Field {
	return []types.Field{
		{Name: "filename", Type: types.Of(types.Varchar)}, {Name: "content", Type: types.Of(kind)}, {Name: "size", Type: types.Of(types.BigInt)},
	}
}

// wholeFiles is a source with a row for each file.
type wholeFiles struct {
	found  *source
	schema []types.Field
}

func (c Config) openWhole(env *flow.Env, function string, paths []string, options []format.Option) (format.Guesser, error) {
	if len(options) > 0 {
		return nil, fault.New(fault.Name, "%s has no option %q", function, options[0].Name).At(options[0].Offset)
	}
	found := &source{config: c, keepEmpty: true, mayLack: function == "glob"}
	if err := found.find(env, paths); err != nil {
		found.Close()
		return nil, err
	}
	return &wholeFiles{found, wholeSchemas[function]}, nil
}

func (w *wholeFiles) Schema() []types.Field                 { return w.schema }
func (w *wholeFiles) Rows() int64                           { return int64(len(w.found.files)) }
func (w *wholeFiles) Settle(*flow.Env, []int) (bool, error) { return false, nil }
func (w *wholeFiles) WhyText(int) string                    { return "" }
func (w *wholeFiles) Close()                                { w.found.Close() }

func (w *wholeFiles) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	return &wholeStream{env: env, files: w.found.files, columns: req.Columns, types: seq.Map(req.Columns, func(c int) types.Type { return w.schema[c].Type })}, nil
}

// wholeStream has a morsel for each file.
type wholeStream struct {
	env     *flow.Env
	files   []format.File
	columns []int
	types   []types.Type
	next    flow.Counter
}

// Info asks for one worker, so that one file at a time counts against the memory limit.
func (s *wholeStream) Info() flow.Info {
	return flow.Info{Types: s.types, Morsels: len(s.files), Rows: int64(len(s.files)), Workers: 1}
}

func (s *wholeStream) Cursor() (flow.Cursor, error) {
	return &wholeCursor{wholeStream: s, bufs: make([]vec.Buffer, len(s.columns))}, nil
}

func (s *wholeStream) Close() {}

type wholeCursor struct {
	*wholeStream
	file int // that is claimed and not yet given, or Done
	bufs []vec.Buffer
	held mem.Scratch
	out  vec.Batch
}

func (c *wholeCursor) Claim() (int, error) {
	c.file = c.next.Claim(len(c.files))
	return c.file, nil
}

func (c *wholeCursor) Next() (*vec.Batch, error) {
	if c.file == flow.Done {
		return nil, nil
	}
	f := c.files[c.file]
	c.out, c.file = vec.Batch{Cols: c.out.Cols[:0], Len: 1, Pos: flow.Start(c.file)}, flow.Done
	for i, column := range c.columns {
		buf, t := &c.bufs[i], c.types[i]
		switch column {
		case nameOfFile:
			buf.Values(t, []vec.Value{vec.TextOf(strings.ToValidUTF8(f.Name, "\uFFFD"))})
		case sizeOfFile:
			buf.Values(t, []vec.Value{vec.IntOf(t, f.Size)})
		case contentOfFile:
			if err := c.read(f, buf, t); err != nil {
				return nil, err
			}
		}
		c.out.Cols = append(c.out.Cols, buf.Vector())
	}
	return &c.out, nil
}

// read makes a file's bytes the one value of a buffer.
func (c *wholeCursor) read(f format.File, buf *vec.Buffer, t types.Type) error {
	if f.Size > text.MaxRecord {
		return fault.New(fault.Limit, "the file is over the limit of 64 MiB for one value; read_csv reads it by lines").In(f.Name, 0, "")
	}
	if err := c.held.Cover(c.env.Mem, int(f.Size)); err != nil {
		return err
	}
	h, err := f.Open()
	if err != nil {
		return err
	}
	defer h.Close() //nolint:errcheck // it was only read
	content := slices.Grow(buf.Reset(t, vec.Spans, 1).Heap, int(f.Size))[:f.Size]
	if _, err := io.ReadFull(io.NewSectionReader(h, 0, f.Size), content); err != nil {
		if placed, ok := errors.AsType[*fault.Error](err); ok {
			return placed
		}
		return fault.New(fault.IO, "the file cannot be read: %w", err).In(f.Name, 0, "")
	}
	if t.Kind == types.Varchar && !utf8.Valid(content) {
		return fault.New(fault.Input, "the file is not UTF-8 text; read_blob gives its bytes").In(f.Name, 0, "")
	}
	buf.SetTail(0, content)
	return nil
}

func (c *wholeCursor) Close() { c.held.Release(c.env.Mem) }
