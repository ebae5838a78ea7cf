package json

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/format/text"
	"github.com/sumac/sumac/internal/jsontext"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/vec"
)

// batchFields ends a batch early if its records keep adding columns, since each keeps
// buffers as long as the batch that it was met in.
const batchFields = 32 << 10

var skippedLines = text.Remark{
	One:  "ignore_errors skipped 1 malformed line, which is here",
	Many: "ignore_errors skipped %d malformed lines, of which this is the first",
}

// column is the members whose names have one key.
type column struct {
	text.Shape
	slot     *slot // nil if its values are not kept
	wanted   bool  // it was asked for, rather than added
	verbatim bool  // its values are wanted as JSON, of whatever kind

	record  int64   // the last that had it
	by      *member // and how that spelt it
	respelt bool    // some record has spelt it in two ways
}

// scanner implements text.Scanner.
type scanner struct {
	*reader
	src     *text.Source
	remarks *text.Remarks

	root               member
	columns            map[string]*column
	members, nameBytes int
	slots              []*slot
	added              []string
	filled             []int                  // the slots that the batch has values in
	padded             []int                  // and the others that have been given their NULLs
	met                map[string]infer.Place // where each path was first
	clashed            map[string]bool
	records            int64

	chunk  text.Chunk
	data   string // the chunk's
	pos    int
	closed bool     // the file's array has ended
	starts []uint32 // of the batch's records
	flaw   flaw
	err    error // comes after the records before it
}

// NewScanner implements text.Format.
func (r *reader) NewScanner(src *text.Source, keys []string, remarks *text.Remarks) text.Scanner {
	s := &scanner{reader: r, src: src, remarks: remarks, columns: map[string]*column{}, met: map[string]infer.Place{}, clashed: map[string]bool{}}
	for _, key := range keys {
		s.columns[key] = &column{slot: s.newSlot(), wanted: true}
	}
	return s
}

func (s *scanner) newSlot() *slot {
	s.slots = append(s.slots, &slot{number: len(s.slots)})
	return s.slots[len(s.slots)-1]
}

// meet returns the column of a name that is at pos. One that the source does
// not know gets a slot, so that this same pass can type it.
func (s *scanner) meet(name string, pos int) *column {
	key := text.Key(name)
	c := s.columns[key]
	if c == nil {
		c = &column{}
		if s.columns[key] = c; s.Columns == nil && !s.src.Knows(key) {
			c.slot, s.added = s.newSlot(), append(s.added, name)
		}
	}
	if c.Name == "" {
		t := s.TypeOf(key)
		c.verbatim = t.IsJSON() || t.IsNested()
		c.Name, c.First = name, s.chunk.At(pos)
	}
	return c
}

// Reset implements text.Scanner.
func (s *scanner) Reset(c *text.Chunk) (valid bool, err error) {
	s.chunk, s.pos, s.closed, s.err = *c, 0, false, nil
	s.data = textconv.Borrow(c.Data)
	return utf8.Valid(c.Data), nil
}

// Next implements text.Scanner.
func (s *scanner) Next(limit int) (int, error) {
	s.starts = s.starts[:0]
	for _, list := range [...][]int{s.filled, s.padded} {
		for _, i := range list {
			s.slots[i].reset()
		}
	}
	s.filled, s.padded = s.filled[:0], s.padded[:0]
	for s.err == nil && len(s.starts) < limit && len(s.starts)*len(s.added) < batchFields && s.findRecord() {
		s.readRecord()
	}
	if len(s.starts) == 0 {
		return 0, s.err
	}
	return len(s.starts), nil
}

// findRecord moves over what separates records, and reports whether one follows.
func (s *scanner) findRecord() bool {
	data, first := s.data, s.chunk.First && s.pos == 0
	s.pos = jsontext.SkipSpace(data, s.pos)
	switch {
	case !s.array[s.chunk.File] || s.pos == len(data) && (s.closed || !s.chunk.Last):
		return s.pos < len(data)
	case s.closed:
		s.expect(s.pos, "nothing after the array")
	case s.pos < len(data) && data[s.pos] == ']':
		s.pos, s.closed = s.pos+1, true
		return s.findRecord()
	case first:
		return true
	case s.pos < len(data) && data[s.pos] == ',':
		s.pos = jsontext.SkipSpace(data, s.pos+1)
		return true
	default:
		s.expect(s.pos, "',' or ']'")
	}
	s.err = s.malformed(s.pos)
	return false
}

// record reads a record, or with no root only checks it.
func (s *scanner) record(root *member) int {
	if s.pos == len(s.chunk.Data) || s.chunk.Data[s.pos] != '{' {
		return s.expect(s.pos, "an object")
	}
	var end int
	switch {
	case root == nil:
		end = s.skip(s.pos, 0)
	case s.whole != "":
		if root.column == nil {
			root.column = s.meet(s.whole, s.pos)
		}
		end = s.value(s.pos, root, 0)
	default:
		end = s.object(s.pos, root, 1)
	}
	if end-s.pos > text.MaxRecord {
		return s.refuse(s.src.TooLong(s.chunk.At(s.pos)))
	}
	return end
}

func (s *scanner) readRecord() {
	// A line that is skipped must leave no column behind, so it is checked first.
	if s.IgnoreErrors && !s.array[s.chunk.File] && s.record(nil) < 0 && s.flaw.err == nil {
		s.remarks.Add(skippedLines, s.chunk.At(s.pos))
		rest := s.chunk.Data[s.pos:]
		if s.pos = len(s.chunk.Data); bytes.ContainsAny(rest, "\r\n") {
			s.pos -= len(rest) - bytes.IndexAny(rest, "\r\n")
		}
		return
	}
	s.starts = append(s.starts, uint32(s.pos))
	s.records++
	if end := s.record(&s.root); end >= 0 {
		s.pos = end
		return
	}
	s.starts, s.err = s.starts[:len(s.starts)-1], s.malformed(s.pos)
}

// malformed returns the error for the flaw in what starts at a position.
func (s *scanner) malformed(start int) error {
	f, data := s.flaw, s.data
	if f.err != nil {
		return f.err
	}
	what, advice := jsontext.Found(data, f.pos), ""
	if f.pos == len(data) && !s.chunk.Last {
		what = "'{'" // which the next chunk starts with
	}
	if !s.array[s.chunk.File] {
		advice = "; give ignore_errors = true to skip such lines"
		// A record that is cut off shows only at the start of the next line.
		if f.pos == len(data) || data[f.pos] == '{' {
			f.pos = max(start, len(strings.TrimRight(data[:f.pos], " \t\r\n")))
		}
	}
	return s.src.Locate(fault.New(fault.Input, "invalid JSON: expected %s but found %s%s", f.expected, what, advice), s.chunk.At(f.pos), "")
}

// Fields implements text.Scanner.
func (s *scanner) Fields(i int) *infer.Fields {
	slot := s.slots[i]
	if len(slot.Spans) == 0 {
		s.padded = append(s.padded, i)
	}
	slot.finish(s.chunk.Data, len(s.starts))
	slot.Base, slot.Starts = s.chunk.Place, s.starts
	return &slot.Fields
}

// Filled implements text.Scanner.
func (s *scanner) Filled() ([]int, bool) { return s.filled, true }

// memberBytes is about what a member takes with its column, besides its names.
const memberBytes = 400

// Held implements text.Scanner.
func (s *scanner) Held() int { return s.members*memberBytes + 3*s.nameBytes }

// Added implements text.Scanner.
func (s *scanner) Added() []string { return s.added }

// Shapes implements text.Scanner.
func (s *scanner) Shapes() (shapes []text.Shape) {
	s.report(s.met, s.clashed)
	for _, c := range s.columns {
		if c.Name != "" && (c.wanted || s.Columns == nil) {
			shapes = append(shapes, c.Shape)
		}
	}
	return shapes
}

// valueKind is what a field was in JSON.
type valueKind uint8

const (
	scalar valueKind = iota // or null, or missing
	plainString
	escapedString
	objectText // whose members are columns
	rawText
)

// slot gathers one column of a batch. Its spans reach only to the last record
// that had a value, until finish.
type slot struct {
	infer.Fields
	number               int
	quoted, escaped, raw vec.Mask
	hasEscape            bool
	heap                 []byte
}

func (s *slot) reset() {
	s.Spans, s.Quoted, s.Raw, s.hasEscape = s.Spans[:0], nil, nil, false
}

// set stores a row's value, unless it has one already.
func (s *slot) set(row, from, to int, kind valueKind) bool {
	if len(s.Spans) > row {
		return false
	}
	s.pad(row)
	if kind != scalar {
		if s.Quoted == nil {
			s.Quoted = s.quoted.Fill(vec.BatchRows, false)
		}
		s.Quoted.Set(row)
	}
	if kind == rawText {
		if s.Raw == nil {
			s.Raw = s.raw.Fill(vec.BatchRows, false)
		}
		s.Raw.Set(row)
	}
	if kind == plainString || kind == escapedString {
		from, to = from+1, to-1
	}
	if kind == escapedString {
		if !s.hasEscape {
			s.escaped.Fill(vec.BatchRows, false)
		}
		s.hasEscape = true
		s.escaped.Set(row)
	}
	s.Spans = append(s.Spans, vec.Span{Off: uint32(from), Len: uint32(to - from)})
	return true
}

func (s *slot) pad(rows int) {
	for len(s.Spans) < rows {
		s.Spans = append(s.Spans, vec.Span{})
	}
}

// finish makes the fields of a batch whole. Strings are not unescaped in place,
// because an object's text may hold them too.
func (s *slot) finish(data []byte, rows int) {
	s.pad(rows)
	if s.Spans, s.Heap = s.Spans[:rows], data; !s.hasEscape {
		return
	}
	heap := s.heap[:0]
	for row := range s.Spans {
		start := len(heap)
		if s.escaped.Has(row) {
			heap = jsontext.Unescape(heap, textconv.Borrow(s.Bytes(row)))
		} else {
			heap = append(heap, s.Bytes(row)...)
		}
		s.Spans[row] = vec.Span{Off: uint32(start), Len: uint32(len(heap) - start)}
	}
	s.heap, s.Heap = heap, heap
}
