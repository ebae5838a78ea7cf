package csv

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/format/text"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

// maxTraced bounds a chunk that is outlined whole, at four bytes a field. A wide
// table's may be longer, at tracedField bytes for each column that is read.
const (
	maxTraced   = 1 << 20
	tracedField = 4 << 10
)

var skippedRows = text.Remark{
	One:  "ignore_errors skipped 1 malformed row, which is here",
	Many: "ignore_errors skipped %d malformed rows, of which this is the first",
}

// scanner implements text.Scanner.
type scanner struct {
	*reader
	src     *text.Source
	keys    []string
	remarks *text.Remarks

	chunk  text.Chunk
	layout *layout
	field  []int        // of each slot in this file, or -1
	shown  int          // names of the layout that are known to be columns
	shapes []text.Shape // the spare ones among those

	// A traced chunk is outlined whole, and batches are windows on that. Any
	// other is read a record at a time, a batch into the same arrays.
	outline
	starts []uint32 // of each record
	traced bool
	padded bool // some record is short, and repeats its last end
	step   int  // ends in each record
	lo, hi int  // the records of the batch
	pos    int  // the next byte to read, if not traced
	record record
	err    error // comes after the records before it

	slots []slot
}

type slot struct {
	infer.Fields
	quoted vec.Mask
}

// NewScanner implements text.Format.
func (r *reader) NewScanner(src *text.Source, keys []string, remarks *text.Remarks) text.Scanner {
	return &scanner{reader: r, src: src, keys: keys, remarks: remarks, field: make([]int, len(keys)), slots: make([]slot, len(keys))}
}

// Reset implements text.Scanner.
func (s *scanner) Reset(c *text.Chunk) (valid bool, err error) {
	s.chunk, s.lo, s.hi, s.pos, s.err, s.padded = *c, 0, 0, 0, nil, false
	if l := s.layouts[c.File]; l != s.layout {
		s.layout, s.shown = l, l.shown
		for i, key := range s.keys {
			field, ok := l.fields[key]
			if s.field[i] = field; !ok {
				s.field[i] = -1
			}
		}
	}
	d := s.layout.dialect
	if c.Last {
		s.chunk.Data = s.withoutFooter(d, c.Data)
		s.err = s.checkTotal()
	}
	data := s.chunk.Data
	s.traced = len(data) <= maxTraced+tracedField*len(s.keys) && d.standard(data) && s.trace(d, data) && s.regular()
	if !s.traced {
		s.seen, s.doubled = simd.CSVQuote|simd.CSVSpace|simd.CSVHigh, true
	}
	return s.seen&simd.CSVHigh == 0 || utf8.Valid(data), nil
}

// withoutFooter returns a last chunk's data up to the line end of its last record.
func (s *settings) withoutFooter(d dialect, data []byte) []byte {
	data = data[:d.lastLines(data, s.footer)]
	last := d.lastLines(data, 1)
	if d.blank(data[last:]) {
		return nil
	}
	data = data[:nextLine(data, last)]
	if !isLineEnd(data[len(data)-1]) {
		data = append(data, '\n')
	}
	return data
}

// regular finds where the traced records start, and reports whether each has
// the usual fields and none is blank.
func (s *scanner) regular() bool {
	l, data := s.layout, s.chunk.Data
	if s.step = l.width; len(s.ends) != s.lines*l.width {
		return false
	}
	s.starts = vec.Resize(s.starts, s.lines)
	start, last, extra := uint32(0), l.width-1, uint32(max(0, l.width-s.shown))
	for i := range s.starts {
		end := s.ends[last]
		if first := data[start]; (first <= ' ' || first == l.delim) && l.most > 1 && l.blank(data[start:end]) {
			return false
		}
		if extra > 0 && end-s.ends[last-int(extra)] != extra {
			return false
		}
		s.starts[i], start = start, end+1
		if data[end] != '\n' {
			if data[end] != '\r' {
				return false
			}
			if int(start) < len(data) && data[start] == '\n' {
				start++
			}
		}
		last += l.width
	}
	return true
}

// Next implements text.Scanner.
func (s *scanner) Next(limit int) (int, error) {
	if s.traced {
		s.lo, s.hi = s.hi, min(s.hi+limit, s.lines)
	} else {
		s.readRecords(limit)
	}
	if s.lo == s.hi {
		return 0, s.err
	}
	return s.hi - s.lo, nil
}

func (s *scanner) readRecords(limit int) {
	l, data, r := s.layout, s.chunk.Data, &s.record
	s.padded = false
	s.starts, s.ends, s.step = s.starts[:0], s.ends[:0], len(l.names)
	for s.pos < len(data) && len(s.starts) < limit && len(s.ends) < maxTraced {
		start := s.pos
		l.read(data, start, r)
		s.pos = r.next
		switch blank := l.blank(data[start:r.next]); {
		case r.next-start > text.MaxRecord+2:
			s.err, s.pos = s.src.TooLong(s.chunk.At(start)), len(data)
		case blank && l.most == 1:
			s.starts, s.ends = append(s.starts, uint32(start)), append(s.ends, uint32(start))
		case blank || r.flaw == sound && len(r.ends) == 0:
		case l.accepts(data, r):
			s.take(start)
		case s.IgnoreErrors:
			s.remarks.Add(skippedRows, s.chunk.At(start))
		default:
			s.err, s.pos = s.malformed(start), len(data)
		}
	}
	s.lo, s.hi = 0, len(s.starts)
}

// take adds the record that was just read to the batch.
func (s *scanner) take(start int) {
	l, ends := s.layout, s.record.ends
	ends = ends[:min(len(ends), s.step)]
	s.starts, s.ends = append(s.starts, uint32(start)), append(s.ends, ends...)
	for range s.step - len(ends) {
		s.ends, s.padded = append(s.ends, ends[len(ends)-1]), true
	}
	for ; s.shown < len(ends) && !l.vacant(s.chunk.Data[ends[s.shown-1]:ends[len(ends)-1]]); s.shown++ {
		s.shapes = append(s.shapes, text.Shape{Name: l.names[s.shown], First: infer.Place{File: s.chunk.File, Offset: int64(s.shown)}, Value: true})
	}
}

// vacant reports whether some fields hold nothing.
func (l *layout) vacant(fields []byte) bool {
	for pos := 0; pos < len(fields); pos++ {
		if l.separates(fields, pos) {
			pos += len(l.tail)
		} else if !l.opens(fields[pos]) && !isSpace(fields[pos]) {
			return false
		}
	}
	return true
}

// accepts reports whether a record has the fields that it must, and after the
// names nothing but the file's trailing separators.
func (l *layout) accepts(data []byte, r *record) bool {
	n := len(r.ends)
	return r.flaw == sound && l.least <= n && n <= l.most && (n <= len(l.names) || l.vacant(data[r.ends[len(l.names)-1]:r.ends[n-1]]))
}

func (s *scanner) malformed(start int) error {
	l, r := s.layout, &s.record
	if r.flaw != sound {
		column := ""
		if len(r.ends) < len(l.names) {
			column = l.names[len(r.ends)]
		}
		return s.src.Locate(r.quoteError(), s.chunk.At(r.at), column)
	}
	expected, padding := "1 field", ""
	if l.shown > 1 {
		expected = fmt.Sprint(l.shown, " fields")
	}
	if len(r.ends) < l.least {
		padding = " null_padding = true to end short rows in NULLs,"
	}
	return s.src.Locate(fault.New(fault.Input, "expected %s but found %d, with %s as the separator; give delim, skip or skip_footer to correct the layout,%s or ignore_errors = true to skip such rows",
		expected, len(r.ends), shown(l.separator()), padding), s.chunk.At(start), "")
}

// shown spells a separator as the option delim takes it.
func shown(separator string) string { return "'" + strings.ReplaceAll(separator, "\t", `\t`) + "'" }

func (r *record) quoteError() *fault.Error {
	what := "the quote that opens here is not closed"
	if r.flaw == overrun {
		what = `text follows a closing quote (a quote inside a quoted field is written "", or as \" if escape = '\' is given)`
	}
	return fault.New(fault.Input, "%s; give quote = '' if quotes are plain text, or ignore_errors = true to skip such rows", what)
}

// Fields implements text.Scanner.
func (s *scanner) Fields(i int) *infer.Fields {
	slot, field := &s.slots[i], s.field[i]
	starts := s.starts[s.lo:s.hi]
	spans := vec.Resize(slot.Spans, len(starts))
	slot.Fields = infer.Fields{Heap: s.chunk.Data, Spans: spans, Base: s.chunk.Place, Starts: starts}
	ends, step := s.ends[s.lo*s.step:], s.step
	switch {
	case field < 0 || field >= step:
		clear(spans)
	case field == 0:
		for row, start := range starts {
			spans[row] = vec.Span{Off: start, Len: ends[row*step] - start}
		}
	default:
		gap := uint32(s.layout.step())
		for row := range spans {
			end := ends[field]
			start := ends[field-1] + gap
			spans[row] = vec.Span{Off: start, Len: end - start}
			field += step
		}
		for row := 0; s.padded && row < len(spans); row++ {
			if spans[row].Len == -gap {
				spans[row] = vec.Span{}
			}
		}
	}
	if s.seen&(simd.CSVQuote|simd.CSVSpace) != 0 {
		s.strip(slot)
	}
	return &slot.Fields
}

// strip takes the quotes and spaces off a slot's fields.
func (s *scanner) strip(slot *slot) {
	d, data := s.layout.dialect, slot.Heap
	for row, span := range slot.Spans {
		if span.Len == 0 {
			continue
		}
		from, to := span.Off, span.Off+span.Len
		first, last := data[from], data[to-1]
		quoted := first == last && d.opens(first)
		switch {
		case quoted:
			from, to = from+1, to-1
		case first > ' ' && last > ' ':
			continue
		default:
			from, to, quoted = d.bare(data, from, to)
		}
		if quoted {
			if slot.Quoted == nil {
				slot.Quoted = slot.quoted.Fill(len(slot.Spans), false)
			}
			if slot.Quoted.Set(row); s.doubled {
				to = from + uint32(d.unescape(data[from:to]))
			}
		}
		slot.Spans[row] = vec.Span{Off: from, Len: to - from}
	}
}

// Filled implements text.Scanner.
func (s *scanner) Filled() ([]int, bool) { return nil, false }

// Held implements text.Scanner.
func (s *scanner) Held() int { return 4 * (cap(s.ends) + cap(s.starts)) }

// Added implements text.Scanner. The header names every column.
func (s *scanner) Added() []string { return nil }

// Shapes implements text.Scanner.
func (s *scanner) Shapes() []text.Shape { return s.shapes }
