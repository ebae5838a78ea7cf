// Package states describes a file of partial states: the groups of a query whose
// aggregates have not been finished. Its layout is in docs/guide/partial.md.
package states

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
)

// Version is the newest version of the format, and the one written. It must rise
// with any change to how a state is encoded, or to which states a query has.
const Version = 1

// Codec is the container of these files. It is plugged in, since it links Arrow.
type Codec struct {
	NewSink func(env *flow.Env, w io.Writer, h Header, fields []types.Field) (format.Sink, error)
	// Inspect reads a file's header, and verifies its checksum.
	Inspect func(env *flow.Env, f format.File) (Part, error)
	// Open returns the rows of files, through format.FileCursors.
	Open func(env *flow.Env, files []format.File) (format.Source, error)
}

// Part is a file that has been inspected.
type Part struct {
	format.File
	Header
	Fields []types.Field // of its rows
}

// Header is enough to plan a query again without its input.
type Header struct {
	Query   string
	Columns []Column // of the input
}

// Column is a column of the input.
type Column struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	Used bool   `json:"used,omitempty"`
	// Conventions are the options of a text reader that its values depended on.
	Conventions map[string]string `json:"conventions,omitempty"`
}

// Type is a type that is stored as SQL spells it.
type Type struct{ types.Type }

// MarshalText implements encoding.TextMarshaler.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Type) UnmarshalText(text []byte) (err error) {
	t.Type, err = types.Parse(string(text))
	return err
}

const (
	versionKey = "sumac.version"
	queryKey   = "sumac.query"
	columnsKey = "sumac.columns"
)

// Metadata returns h as pairs of keys and values.
func (h Header) Metadata() (keys, values []string, err error) {
	columns, err := json.Marshal(h.Columns)
	return []string{versionKey, queryKey, columnsKey}, []string{strconv.Itoa(Version), h.Query, string(columns)}, err
}

// ParseHeader undoes Metadata. An error that is not a fault.Error means damage.
func ParseHeader(metadata map[string]string) (h Header, err error) {
	text, ok := metadata[versionKey]
	if !ok {
		return h, ErrOtherFile
	}
	switch version, err := strconv.Atoi(text); {
	case err != nil || version < 1:
		return h, fmt.Errorf("the version is %q", text)
	case version > Version:
		return h, fault.New(fault.Unsupported, "the states have format version %d, and this build reads up to %d; use a newer Sumac", version, Version)
	}
	h.Query = metadata[queryKey]
	if err = json.Unmarshal([]byte(metadata[columnsKey]), &h.Columns); err == nil && len(h.Columns) > format.MaxColumns {
		err = fmt.Errorf("%d columns", len(h.Columns))
	}
	return h, err
}

// ErrOtherFile is the error for a file of any other kind.
var ErrOtherFile = fault.New(fault.Input, "not a file of partial states; make one with sumac partial")
