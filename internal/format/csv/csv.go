// Package csv reads delimited text: CSV, TSV and their kin, as people save them.
//
// Each file's separator, header and width are found from its top (sniff.go).
// record.go defines the grammar, a byte at a time. outline.go is a short cut
// through it on vector instructions, which gives up on any chunk that is not
// plain RFC 4180. Package text does the rest.
package csv

import (
	"bytes"
	"math"
	"sync/atomic"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/text"
)

// maxFields leaves room for a trailing separator after the last column.
const maxFields = format.MaxColumns + 1

// settings are the options of read_csv.
type settings struct {
	text.Options
	dialect           // its delim is zero if that is to be guessed
	header, headerSet bool
	skip              int // negative if that is to be guessed
	footer            int
	keepTotal         bool // skip_footer = 0 was given, so the last row is data whatever its label
}

// layout is how one file is written.
type layout struct {
	dialect
	fields map[string]int // the field of each column's key
	names  []string
	spelt  []string // the names before repeats were given a suffix
	width  int      // fields in a usual record; those past the names are empty
}

// reader implements text.Format.
type reader struct {
	settings
	layouts []*layout
	last    atomic.Pointer[layout] // the one found most recently
}

// Open returns a source of the rows of some files.
func Open(env *flow.Env, files []format.File, options []format.Option) (*text.Source, error) {
	r := &reader{settings: settings{dialect: dialect{quotes: true, trim: true}, skip: -1}, layouts: make([]*layout, len(files))}
	err := r.Parse(options, text.Setters{
		"delim": r.setDelim, "sep": r.setDelim, "delimiter": r.setDelim,
		"quote":   r.setQuote,
		"comment": r.setComment,
		"trim":    text.SetBool(&r.trim),
		"skip":    setCount(&r.skip),
		"skip_footer": func(option format.Option) error {
			r.keepTotal = option.Value.Int.IsZero()
			return setCount(&r.footer)(option)
		},
		"header": func(option format.Option) error {
			r.headerSet = true
			return text.SetBool(&r.header)(option)
		},
	})
	if err != nil {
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
			return nil, err
		}
	}
	return source, nil
}

// isMark reports whether s is one character that can separate fields or start
// a comment.
func isMark(s string) bool {
	return len(s) == 1 && s[0] != 0 && s[0] < 0x80 && s[0] != '"' && !isLineEnd(s[0])
}

func (s *settings) setDelim(option format.Option) error {
	switch delim := option.Value.Text; {
	case delim == `\t`:
		s.delim = '\t'
	case isMark(delim):
		s.delim = delim[0]
	default:
		return text.Invalid(option, `one ASCII character, or '\t' for a tab`)
	}
	return nil
}

func (s *settings) setQuote(option format.Option) error {
	v := option.Value
	if !v.Type.IsBytes() || v.Text != `"` && v.Text != "" {
		return text.Invalid(option, `'"', or '' if no field is quoted`)
	}
	s.quotes = v.Text != ""
	return nil
}

func (s *settings) setComment(option format.Option) error {
	if !isMark(option.Value.Text) {
		return text.Invalid(option, "one ASCII character")
	}
	s.comment = option.Value.Text[0]
	return nil
}

func setCount(dst *int) func(format.Option) error {
	return func(option format.Option) error {
		v := option.Value
		if v.Null || !v.Type.IsInteger() || v.Int.Hi != 0 || v.Int.Lo >= math.MaxInt32 {
			return text.Invalid(option, "a number of lines")
		}
		*dst = int(v.Int.Lo)
		return nil
	}
}

// Cut implements text.Format. It holds back the footer and one more line, so
// that the last chunk has the last record, and so that no other ends in blank
// lines that might be the end of the file, or between a CR and its LF.
func (r *reader) Cut(c *text.Chunk) int {
	d := r.layouts[c.File].dialect
	data := c.Data[:d.lastLines(c.Data, r.footer+1)]
	if !d.quotes || bytes.IndexByte(data, '"') < 0 {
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
