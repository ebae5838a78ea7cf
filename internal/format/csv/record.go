package csv

import (
	"bytes"
	"strings"
)

// dialect is what it takes to find the records and fields of a file.
type dialect struct {
	delim   byte   // the separator, or its first byte
	tail    string // the rest of a longer one
	quote   byte   // opens a quoted field; zero for none
	escape  byte   // in one, makes a quote or itself plain; zero for none
	comment byte   // starts a line to ignore; zero for none
	trim    bool   // whether spaces around a field are dropped
	literal bool   // whether a line of spaces and separators is a record
}

// standard reports whether data has no mark that the vector scanner does not know.
func (d dialect) standard(data []byte) bool {
	has := func(c byte) bool { return c != 0 && bytes.IndexByte(data, c) >= 0 }
	return d.comment == 0 && d.tail == "" && !has(d.escape) && (d.quote == '"' || !has(d.quote))
}

func (d dialect) separator() string { return string([]byte{d.delim}) + d.tail }

// step is the distance from the end of a field to the start of the next.
func (d dialect) step() int { return 1 + len(d.tail) }

// separates reports whether a separator starts at data[pos].
func (d dialect) separates(data []byte, pos int) bool {
	return data[pos] == d.delim && len(data)-pos > len(d.tail) && string(data[pos+1:][:len(d.tail)]) == d.tail
}

func (d dialect) opens(c byte) bool { return c == d.quote && c != 0 }

// flaw says what, if anything, is wrong with a record's quoting.
type flaw uint8

const (
	sound      flaw = iota
	unfinished      // the data ends inside a quoted field
	unclosed        // a quoted field runs over a line end and then on into text
	overrun         // text follows a closing quote on the line where it opened
)

// record is the outline of one record.
type record struct {
	ends []uint32 // where each field ends: at its separator or line end
	next int      // where the next record starts
	flaw flaw
	at   int // the opening quote of the flawed field
}

// read outlines the record that starts at data[pos], a byte at a time. This is
// the definition of the format; the vector scanner is a short cut for records
// that hold no surprise.
//
// A quote opens a field only at its start, so the one in 5" is plain text. A
// flawed record ends with the line of the offending quote, whatever follows:
// that makes recovery independent of how the file was cut into chunks.
func (d dialect) read(data []byte, pos int, r *record) {
	r.ends, r.flaw = r.ends[:0], sound
	if d.comment != 0 && data[pos] == d.comment {
		r.next = nextLine(data, pos)
		return
	}
	for {
		if open := d.skipSpaces(data, pos); open < len(data) && d.opens(data[open]) {
			if pos, r.flaw = d.skipQuoted(data, open); r.flaw != sound {
				r.at, r.next = open, nextLine(data, open)
				return
			}
		}
		for pos < len(data) && !d.endsField(data, pos) {
			pos++
		}
		// A record past the limit is wrong whatever its count; stop storing it.
		if len(r.ends) <= maxFields {
			r.ends = append(r.ends, uint32(pos))
		}
		if pos == len(data) || data[pos] != d.delim {
			r.next = nextLine(data, pos)
			return
		}
		pos += d.step()
	}
}

// skipQuoted returns the end of the field whose opening quote is at open.
func (d dialect) skipQuoted(data []byte, open int) (int, flaw) {
	pos := open + 1
	for {
		i := bytes.IndexByte(data[pos:], d.quote)
		if i < 0 {
			return len(data), unfinished
		}
		run := 0 // of escapes before the quote
		for d.escape != 0 && run < i && data[pos+i-1-run] == d.escape {
			run++
		}
		if pos += i + 1; run%2 == 1 {
			continue
		}
		if pos == len(data) || data[pos] != d.quote {
			break
		}
		pos++
	}
	pos = d.skipSpaces(data, pos)
	switch {
	case pos == len(data) || d.endsField(data, pos):
		return pos, sound
	case bytes.ContainsAny(data[open:pos], "\r\n"):
		return pos, unclosed
	}
	return pos, overrun
}

func (d dialect) endsField(data []byte, pos int) bool {
	return isLineEnd(data[pos]) || d.separates(data, pos)
}

func (d dialect) skipSpaces(data []byte, pos int) int {
	for pos < len(data) && isSpace(data[pos]) && !d.separates(data, pos) {
		pos++
	}
	return pos
}

// blank reports whether a line holds only spaces and separators.
func (d dialect) blank(line []byte) bool { return d.trimBlank(line, len(line)) == 0 }

// trimBlank returns where data[:end] ends without the line ends, spaces and separators at its end.
func (d dialect) trimBlank(data []byte, end int) int {
	for end > 0 {
		switch c := data[end-1]; {
		case !d.literal && end >= d.step() && d.separates(data, end-d.step()):
			end -= d.step()
		case isLineEnd(c) || !d.literal && isSpace(c):
			end--
		default:
			return end
		}
	}
	return 0
}

// bare returns the bounds of a sound field without its quotes or the spaces
// around it. A quoted field may still hold doubled quotes.
func (d dialect) bare(data []byte, start, end uint32) (from, to uint32, quoted bool) {
	from, to = start, end
	for from < to && isSpace(data[from]) {
		from++
	}
	for from < to && isSpace(data[to-1]) {
		to--
	}
	switch {
	case to-from >= 2 && d.opens(data[from]):
		return from + 1, to - 1, true
	case d.trim:
		return from, to, false
	}
	return start, end, false
}

// unescape turns each "" of a quoted field into ", and drops each escape before
// a quote or another escape. It works in place, and returns the new length.
func (d dialect) unescape(field []byte) (n int) {
	if d.escape == 0 {
		if n = bytes.IndexByte(field, d.quote); n < 0 {
			return len(field)
		}
	}
	for i := n; i < len(field); i, n = i+1, n+1 {
		if c := field[i]; i+1 < len(field) && (c == d.quote || c == d.escape && c != 0 && (field[i+1] == d.quote || field[i+1] == c)) {
			i++
		}
		field[n] = field[i]
	}
	return n
}

// cells returns the fields of a sound record as strings.
func (d dialect) cells(data []byte, start int, r *record) []string {
	cells := make([]string, len(r.ends))
	line, base := string(data[start:r.next]), uint32(start)
	for i, end := range r.ends {
		from, to, quoted := d.bare(data, uint32(start), end)
		if cells[i], start = line[from-base:to-base], int(end)+d.step(); quoted {
			if strings.IndexByte(cells[i], d.quote) >= 0 || d.escape != 0 {
				cell := []byte(cells[i])
				cells[i] = string(cell[:d.unescape(cell)])
			}
		}
	}
	return cells
}

func isSpace(c byte) bool   { return c == ' ' || c == '\t' }
func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// nextLine returns where the line after the one holding data[pos] starts.
func nextLine(data []byte, pos int) int {
	for pos < len(data) && !isLineEnd(data[pos]) {
		pos++
	}
	if pos+1 < len(data) && data[pos] == '\r' && data[pos+1] == '\n' {
		return pos + 2
	}
	return min(pos+1, len(data))
}

// lastLines returns where the last n lines that are not blank start, or zero
// if there are fewer.
func (d dialect) lastLines(data []byte, n int) int {
	pos := len(data)
	for ; n > 0 && pos > 0; n-- {
		pos = d.trimBlank(data, pos)
		for pos > 0 && !isLineEnd(data[pos-1]) {
			pos--
		}
	}
	return pos
}
