// Package render writes results as text: CSV, TSV, JSON, JSON Lines, Markdown,
// an aligned table, a vertical list and a bar chart.
//
// Every format is a layout: fixed text around the cells of a row, and a rule
// that escapes one cell. Workers encode rows by it in parallel, and since a
// row's bytes depend on that row alone, the output cannot depend on threads or
// batch cuts. The table and the chart, which must see every row before they can
// align the first, hold the encoded rows and draw them at the end.
package render

import (
	"io"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
)

// Options adjusts the formats that each field names.
type Options struct {
	Width          int  // table, bars: the terminal's columns; 0 for no limit
	MaxRows        int  // table, bars: leave out the middle of a longer result; 0 for all
	EscapeFormulas bool // csv, tsv: keep a spreadsheet from running text as a formula
	// Terminal makes control characters visible in every format, and gives a table its
	// row of types and numbers aligned on the point.
	Terminal bool
	Color    bool // table, vertical, bars
	Dialect
}

// Dialect is how CSV and TSV are spelled. The zero Dialect is RFC 4180 with a header.
type Dialect struct {
	Delimiter, Quote string
	Escape           string // what comes before a quote inside quotes; by default, another
	Null             string
	NoHeader         bool
	DecimalComma     bool
	Date, Timestamp  textconv.Layout // nil for the usual form
}

// New returns a sink that writes rows of the schema to w in the named format.
// Its memory belongs to env's account, and is given back when that closes.
func New(env *flow.Env, name string, w io.Writer, schema []types.Field, opts Options) (format.Sink, error) {
	if opts.Terminal && (name == "json" || name == "jsonl") {
		w = visibleJSON{w}
	}
	switch name {
	case "csv":
		return newDelimited(env, w, schema, ",", opts), nil
	case "tsv":
		return newDelimited(env, w, schema, "\t", opts), nil
	case "json":
		return newJSON(env, w, schema), nil
	case "jsonl":
		return newJSONLines(env, w, schema), nil
	case "markdown":
		return newMarkdown(env, w, schema), nil
	case "table":
		return &grid{newHeld(env, w, schema, opts)}, nil
	case "vertical":
		return &vertical{newHeld(env, w, schema, opts)}, nil
	case "bars":
		return newBars(env, w, schema, opts)
	}
	return nil, fault.New(fault.Unsupported, "unknown output format %q", name)
}

// stream is a sink that passes rows on as they come.
type stream struct {
	env    *flow.Env
	w      io.Writer
	layout layout
	head   []byte
	foot   string
	// joint is the length of the separator that opens every row but the first.
	joint   int
	started bool
}

func (s *stream) Encoder() flow.Stage { return newEncoder(s.env, &s.layout, s.rows) }

func (s *stream) rows(text []byte) error {
	if !s.started {
		s.started, text = true, text[s.joint:]
		if err := write(s.w, s.head); err != nil {
			return err
		}
	}
	return write(s.w, text)
}

func (s *stream) Finish() error {
	if !s.started {
		return write(s.w, append(s.head, s.foot...))
	}
	return write(s.w, []byte(s.foot))
}

func write(w io.Writer, p []byte) error {
	if len(p) == 0 {
		return nil
	}
	_, err := w.Write(p)
	return writeError(err)
}

func writeError(err error) error {
	if err != nil && !fault.Is(err, fault.IO) {
		return fault.New(fault.IO, "cannot write the result: %w", err)
	}
	return err
}
