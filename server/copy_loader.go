package server

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/types/pg"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/zone"
)

// endMark, alone on a line, ends the data.
const endMark = `\.`

// A loader cuts the data of a COPY into batches of text.
type loader struct {
	*dialect
	in      *bufio.Reader
	columns []column
	limit   int // on the bytes of a row
	failure error
	line    int64 // the number of the current row, a header included

	// The current row: its fields one after another, and where each ends.
	row    []byte
	fields []field

	// The current batch.
	lines []int64
	texts [][]string
	valid [][]bool
}

type field struct {
	end  int
	null bool
}

func (l *loader) table() sumac.Table {
	t := sumac.Table{{Name: "line", Values: l.lines}}
	for k := range l.columns {
		t = append(t, sumac.Series{Name: "c" + strconv.Itoa(k), Values: l.texts[k], Valid: l.valid[k]})
	}
	return t
}

func (l *loader) malformed(format string, args ...any) error {
	return within(failed(badCopyFormat, format, args...), "line %d", l.line)
}

// preamble reads what comes before the rows.
func (l *loader) preamble() error {
	if l.binary {
		r, err := l.bytes(len(binarySignature) + 8)
		if err != nil {
			return err
		}
		if string(r.bytes(len(binarySignature))) != binarySignature || r.int()>>16 != 0 {
			return failed(badCopyFormat, "the data does not begin as that of a binary COPY does")
		}
		_, err = l.bytes(r.int())
		return err
	}
	if !l.header {
		return nil
	}
	if more, err := l.next(); err != nil || !more || !l.matchHeader {
		return err
	}
	if len(l.fields) != len(l.columns) {
		return l.malformed("the header has %d fields, but there are %d columns", len(l.fields), len(l.columns))
	}
	start := 0
	for k, f := range l.fields {
		if name := string(l.row[start:f.end]); !strings.EqualFold(name, l.columns[k].name) {
			return l.malformed("the header has %q in the place of %q", name, l.columns[k].name)
		}
		start = f.end
	}
	return nil
}

// fill reads the next batch, which is empty at the end.
func (l *loader) fill() error {
	const rows, bytes = 4096, 1 << 20
	l.lines = l.lines[:0]
	for k := range l.columns {
		l.texts[k], l.valid[k] = l.texts[k][:0], l.valid[k][:0]
	}
	for size := 0; len(l.lines) < rows && size < bytes; size += len(l.row) + len(l.fields) {
		if more, err := l.next(); err != nil || !more {
			return err
		}
		if len(l.fields) != len(l.columns) {
			return l.malformed("the row has %d fields, but there are %d columns", len(l.fields), len(l.columns))
		}
		row, start := string(l.row), 0
		for k, f := range l.fields {
			var text string
			if !f.null {
				var err error
				if text, err = l.spell(l.columns[k].oid, row[start:f.end]); err != nil {
					return within(err, "line %d, column %q", l.line, l.columns[k].name)
				}
			}
			l.texts[k], l.valid[k], start = append(l.texts[k], text), append(l.valid[k], !f.null), f.end
		}
		l.lines = append(l.lines, l.line)
	}
	return nil
}

// spell returns a field as text that the engine can cast.
func (l *loader) spell(oid pg.OID, data string) (string, error) {
	var v vec.Value
	var err error
	switch t, array := pg.Find(oid); {
	case l.binary:
		utc, _ := zone.Find("UTC")
		if v, err = (param{oid: oid}).decode([]byte(data), true, 0); err == nil && v.Type.Holds(types.Type.IsZoned) {
			v, err = convert(v, v.Type.SeenFrom(utc)) // so that the text has an offset
		}
	case array:
		v, err = parseArray(data, types.Of(types.Varchar), func(element string) (vec.Value, error) {
			text, err := respell(t.OID, element)
			return vec.TextOf(text), err
		})
	default:
		return respell(oid, data)
	}
	if err != nil {
		return "", err
	}
	return v.String(), nil
}

// next reads a row, and reports whether there was one.
func (l *loader) next() (more bool, err error) {
	l.line++
	read := l.textRow
	if l.binary {
		read = l.binaryRow
	}
	if l.row, l.fields = l.row[:0], l.fields[:0]; l.in == nil {
		return false, nil
	}
	if more, err = read(); err == nil && !more {
		var extra int64
		if extra, err = io.Copy(io.Discard, l.in); err == nil && extra > 0 {
			err = l.malformed("there is data after the mark of its end")
		}
		l.in = nil
	}
	return more, err
}

func (l *loader) tooLong() error {
	return within(failed(limitExceeded, "the row is over the limit of %d bytes", l.limit), "line %d", l.line)
}

// bytes adds n bytes to the row, and returns them.
func (l *loader) bytes(n int) (*reader, error) {
	if n < 0 {
		return nil, l.malformed("a length cannot be %d", n)
	} else if n > l.limit-len(l.row) {
		return nil, l.tooLong()
	}
	start := len(l.row)
	for len(l.row) < start+n {
		chunk, err := l.in.Peek(min(start+n-len(l.row), bufferSize))
		if errors.Is(err, io.EOF) {
			return nil, l.malformed("the data ends in the middle of a row")
		} else if err != nil {
			return nil, err
		}
		l.row = append(l.row, chunk...)
		_, _ = l.in.Discard(len(chunk)) // it is buffered
	}
	return &reader{data: l.row[start:]}, nil
}

// number reads one that is no part of the row.
func (l *loader) number(size int) (int, error) {
	r, err := l.bytes(size)
	if err != nil {
		return 0, err
	}
	if l.row = l.row[:len(l.row)-size]; size == 2 {
		return int(int16(order.Uint16(r.data))), nil
	}
	return r.int(), nil
}

func (l *loader) binaryRow() (more bool, err error) {
	if _, err := l.in.Peek(1); errors.Is(err, io.EOF) {
		return false, nil
	}
	count, err := l.number(2)
	for k := 0; err == nil && k < count; k++ {
		var n int
		if n, err = l.number(4); err == nil && n != -1 {
			_, err = l.bytes(n)
		}
		l.fields = append(l.fields, field{len(l.row), n == -1})
	}
	return count != -1, err
}

// textRow reads up to a line break that is not escaped or in quotes.
func (l *loader) textRow() (more bool, err error) {
	var quoting bool
	f := openField{plain: true}
	for size := 0; ; size++ {
		b, err := l.in.ReadByte()
		switch ended := errors.Is(err, io.EOF); {
		case err != nil && !ended:
			return false, err
		case ended && quoting:
			return false, l.malformed("a quoted field is never closed")
		case ended && size == 0:
			return false, nil
		case size > l.limit:
			return false, l.tooLong()
		case quoting:
			quoting = l.quoted(b)
		case ended || b == '\n' || b == '\r':
			if b == '\r' && !l.accept('\n') {
				return false, l.malformed("a carriage return must be escaped or quoted, unless it is before a line feed")
			}
			if len(l.fields) == 0 && f.plain && string(l.row) == endMark {
				return false, nil
			}
			l.endField(f)
			return true, nil
		case b == l.delimiter:
			l.endField(f)
			if len(l.fields) > len(l.columns)+sql.MaxColumns {
				return false, l.malformed("the row has far more fields than the %d columns", len(l.columns))
			}
			f = openField{start: len(l.row), plain: true}
		case l.csv && b == l.quote:
			quoting, f.plain = true, false
		case !l.csv && b == '\\':
			// The escape stays until the field's end, since NULL is known by how it is written.
			if l.row = append(l.row, b); l.peek() >= 0 {
				b, _ = l.in.ReadByte()
				l.row, size = append(l.row, b), size+1
			}
		default:
			l.row = append(l.row, b)
		}
	}
}

// An openField is one that is being read. It is plain if none of it is in quotes.
type openField struct {
	start int
	plain bool
}

// peek returns the next byte, or -1. An error comes again at the next read.
func (l *loader) peek() int {
	if next, err := l.in.Peek(1); err == nil {
		return int(next[0])
	}
	return -1
}

func (l *loader) accept(b byte) bool {
	found := l.peek() == int(b)
	if found {
		_, _ = l.in.Discard(1)
	}
	return found
}

// quoted takes a byte between quotes, and reports whether those are still open.
func (l *loader) quoted(b byte) bool {
	switch {
	case b == l.escape && l.accept(l.quote):
		b = l.quote
	case b == l.escape && l.accept(l.escape):
	case b == l.quote:
		return false
	}
	l.row = append(l.row, b)
	return true
}

func (l *loader) endField(f openField) {
	k := min(len(l.fields), len(l.columns)-1)
	null := string(l.row[f.start:]) == l.null && (f.plain && !l.forceNotNull[k] || !f.plain && l.forceNull[k])
	if !l.csv {
		l.row = l.row[:f.start+unescape(l.row[f.start:])]
	}
	l.fields = append(l.fields, field{len(l.row), null})
}

// unescape replaces the text format's escapes in place, and returns the new length.
func unescape(text []byte) (n int) {
	// number reads up to some digits at i, and returns where they end.
	number := func(i, digits, base int) (value byte, end int) {
		for end = i; end < min(i+digits, len(text)); end++ {
			digit, err := strconv.ParseUint(string(text[end]), base, 8)
			if err != nil {
				break
			}
			value = value*byte(base) + byte(digit)
		}
		return value, end
	}
	for i := 0; i < len(text); n++ {
		b, end := text[i], i+1
		if b == '\\' && end < len(text) {
			b, end = text[i+1], i+2
			if at := strings.IndexByte(controlLetters, b); at >= 0 {
				b = controls[at]
			} else if '0' <= b && b <= '7' {
				b, end = number(i+1, 3, 8)
			} else if b == 'x' {
				if value, after := number(end, 2, 16); after > end {
					b, end = value, after
				}
			}
		}
		text[n], i = b, end
	}
	return n
}
