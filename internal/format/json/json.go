// Package json reads records that are JSON objects: one after another, as in
// JSON Lines, or the elements of one array.
//
// Each key is a column, and the members of a nested object are columns named
// a.b. An array is its own JSON text, and so is an object that is kept whole.
// Package text does the typing.
package json

import (
	"bytes"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/text"
	"github.com/sumac/sumac/internal/jsontext"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// reader implements text.Format.
type reader struct {
	text.Options
	array   []bool // whether each file is one array
	flatten bool   // the members of objects are columns
	whole   string // unless empty, the name of the one column, which has each record
	names
}

const wholeName = "json"

// Objects are the options that give each record as its JSON text.
var Objects = []format.Option{
	{Name: "records", Value: vec.BoolOf(false)},
	{Name: "columns", Keys: []string{wholeName}, Value: vec.Value{Type: types.ListOf(types.JSON()), List: []vec.Value{vec.NullOf(types.JSON())}}},
}

// Open returns a source of the records of some files.
func Open(env *flow.Env, files []format.File, options []format.Option) (*text.Source, error) {
	r := &reader{array: make([]bool, len(files)), flatten: true}
	r.Rules.Strings, r.Rules.Mark = true, '.'
	var records string
	err := r.Parse(options, text.Setters{
		"flatten":       text.SetBool(&r.flatten),
		"records":       text.OneOf(&records, "auto", "true", "false"),
		"maximum_depth": text.OneOf(new(string), "-1"),
		// The layout is plain from the first byte, so it can only be confirmed.
		"format":              text.OneOf(new(string), "auto", "array", "newline_delimited", "nd", "unstructured"),
		"maximum_object_size": text.Ignore, "maximum_sample_files": text.Ignore,
		"field_appearance_threshold": text.Ignore, "map_inference_threshold": text.Ignore,
	})
	if err == nil && r.Positional() {
		err = fault.New(fault.Type, "the keys of JSON have no order, so types must name them, like {'zip': 'VARCHAR'}")
	}
	if err != nil {
		return nil, err
	}
	if records == "false" {
		if len(r.Columns) > 1 {
			return nil, fault.New(fault.Type, "with records = false there is one column, but columns has %d", len(r.Columns))
		}
		r.flatten, r.whole = false, append(r.ColumnNames(), wholeName)[0]
	}
	return text.Open(env, files, r, &r.Options)
}

// Inspect implements text.Format.
func (r *reader) Inspect(src *text.Source, head *text.Chunk) (*text.Header, error) {
	data := textconv.Borrow(head.Data)
	start := jsontext.SkipSpace(data, 0)
	first := start
	if start < len(data) && data[start] == '[' {
		r.array[head.File] = true
		start++
		first = jsontext.SkipSpace(data, start)
	}
	switch array := r.array[head.File]; {
	case first == len(data) && !head.Last:
		return nil, nil
	case array && (first == len(data) || data[first] != '{' && data[first] != ']'):
		return nil, src.Locate(fault.New(fault.Input, "expected an array of JSON objects, but found %s", jsontext.Found(data, first)), head.At(first), "")
	}
	return &text.Header{Start: start}, nil
}

// Cut implements text.Format.
func (r *reader) Cut(c *text.Chunk) int {
	if !r.array[c.File] {
		// Brackets cannot be counted across lines that are to be skipped.
		if end := lastSeam(c.Data); end > 0 || r.IgnoreErrors {
			return end
		}
	}
	// The last byte stays behind, so that there is a last chunk to hold the ].
	return lastObjectEnd(textconv.Borrow(c.Data[:max(0, len(c.Data)-1)]))
}

// lastSeam finds the last { that has only white space, with a line end in it,
// between itself and a }. No string holds a line end and no value follows
// another without a comma, so in valid JSON a new record starts there.
func lastSeam(data []byte) int {
	for open := len(data); open > 0; {
		if open = bytes.LastIndexByte(data[:open], '{'); open < 0 {
			break
		}
		before := bytes.TrimRight(data[:open], " \t\r\n")
		if bytes.HasSuffix(before, []byte("}")) && bytes.ContainsAny(data[len(before):open], "\r\n") {
			return open
		}
	}
	return 0
}

// lastObjectEnd finds the end of the last outermost object by counting brackets.
func lastObjectEnd(data string) (end int) {
	depth := 0
	for pos := 0; pos < len(data) && depth >= 0; pos++ {
		switch data[pos] {
		case '"':
			for pos = jsontext.PlainRun(data, pos+1); pos < len(data) && data[pos] == '\\'; {
				pos = jsontext.PlainRun(data, min(pos+2, len(data)))
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				end = pos + 1
			}
		}
	}
	return end
}
