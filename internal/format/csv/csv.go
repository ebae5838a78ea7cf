// Package csv reads delimited text: CSV, TSV and their kin, as people save them.
//
// Each file's separator, header and width are found from its top (sniff.go).
// record.go defines the grammar, a byte at a time. outline.go is a short cut
// through it on vector instructions, which gives up on any chunk that is not
// plain RFC 4180. Package text does the rest.
package csv

import (
	"bytes"
	"sync/atomic"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/text"
)

// maxFields leaves room for a trailing separator after the last column.
const maxFields = format.MaxColumns + 1

// layout is how one file is written.
type layout struct {
	dialect
	fields map[string]int // the field of each column's key
	names  []string
	spelt  []string // the names before repeats were given a suffix
	least  int      // fields that a record must have; it is NULL in the others
	shown  int      // names of columns; the rest are spare, and the top has nothing under them
	most   int      // fields that a record may have; those past the names are empty
	width  int      // fields in a usual record
}

// reader implements text.Format.
type reader struct {
	settings
	layouts []*layout
	last    atomic.Pointer[layout] // the one found most recently
}

// Open returns a source of the rows of some files.
func Open(env *flow.Env, files []format.File, options []format.Option) (*text.Source, error) {
	r := &reader{layouts: make([]*layout, len(files))}
	if err := r.parse(options); err != nil {
		return nil, err
	}
	source, err := text.Open(env, files, r, &r.Options)
	if err != nil {
		return nil, err
	}
	var spellings format.Spellings
	for i, l := range r.layouts {
		if l == nil || i > 0 && l == r.layouts[i-1] {
			continue
		}
		if err := spellings.Add(files[i].Name, l.spelt); err != nil {
			source.Close()
			return nil, err
		}
	}
	return source, nil
}

// Cut implements text.Format. It holds back the footer and one more line, so
// that the last chunk has the last record, and so that no other ends in blank
// lines that might be the end of the file, or between a CR and its LF.
func (r *reader) Cut(c *text.Chunk) int {
	d := r.layouts[c.File].dialect
	data := c.Data[:d.lastLines(c.Data, r.footer+1)]
	if d.quote == 0 || bytes.IndexByte(data, d.quote) < 0 {
		return len(data)
	}
	if end, ok := d.plainEnd(data); ok {
		return end
	}
	var rec record
	pos := 0
	for pos < len(data) {
		if d.read(data, pos, &rec); rec.flaw == unfinished {
			break
		}
		pos = rec.next
	}
	return pos
}
