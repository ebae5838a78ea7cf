package csv

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/text"
)

// separators are the candidates, in order of preference: a comma is the most
// likely of them to be part of a value.
const separators = "\t;|,"

const (
	// sniffRows is how many records the guesses rest on.
	sniffRows = 100
	// enoughRows is how many must be in view, unless the file has fewer or they
	// take more than enoughBytes.
	enoughRows  = 30
	enoughBytes = 1 << 20
)

var (
	skippedTitle = text.Remark{
		One:  "the lines above this one were taken for a title and skipped; give skip = 0 if they are part of the table",
		Many: "the lines above this one were taken for a title and skipped, in %d files; give skip = 0 if they are part of the table",
	}
	skippedRemark = text.Remark{
		One:  "this line starts with # and was skipped; give skip = 0 if it holds the names",
		Many: "a line like this one starts with # and was skipped, in %d files; give skip = 0 if it holds the names",
	}
	noHeader = text.Remark{
		One:  "the first row looks like data, so the columns are named column0, column1 and so on; give header = true if it holds names",
		Many: "the first row looks like data in %d files, so their columns are named column0, column1 and so on; give header = true if it holds names",
	}
)

// row is a record at the top of a file.
type row struct {
	start, next int
	width       int  // zero if its quoting is flawed
	afterBlank  bool // a blank line comes before it
	cells       []string
}

// top is the first records of a file under one dialect.
type top struct {
	dialect
	data  []byte
	rows  []row
	width int // the most common
	agree int // how many rows have it
}

func readTop(d dialect, data []byte, pos int, whole bool) *top {
	t := &top{dialect: d, data: data}
	var r record
	counts := map[int]int{}
	for afterBlank := false; pos < len(data) && len(t.rows) < sniffRows; pos = r.next {
		if d.read(data, pos, &r); !whole && r.flaw == unfinished {
			break
		}
		if blank := d.blank(data[pos:r.next]); blank || r.flaw == sound && len(r.ends) == 0 {
			afterBlank = afterBlank || blank
			continue
		}
		width := len(r.ends)
		if r.flaw != sound {
			width = 0
		}
		t.rows = append(t.rows, row{start: pos, next: r.next, width: width, afterBlank: afterBlank})
		afterBlank = false
		counts[width]++
	}
	// A tie goes to the wider, since titles are narrow.
	for width, count := range counts {
		if width > 0 && (count > t.agree || count == t.agree && width > t.width) {
			t.width, t.agree = width, count
		}
	}
	return t
}

func (t *top) cellsOf(i int) []string {
	row := &t.rows[i]
	if row.cells == nil && row.width > 0 {
		var r record
		t.read(t.data, row.start, &r)
		row.cells = t.cells(t.data, row.start, &r)
	}
	return row.cells
}

// Inspect implements text.Format.
func (r *reader) Inspect(src *text.Source, head *text.Chunk) (*text.Header, error) {
	data := head.Data
	if line := data[:nextLine(data, 0)]; bytes.IndexByte(line, 0) >= 0 {
		return nil, src.Locate(fault.New(fault.Unsupported, "this is not a text file: it starts with NUL bytes; if it is text, give encoding"), head.At(0), "")
	}
	if head.Last {
		data = data[:r.lastLines(data, r.footer)]
	} else {
		data = data[:r.lastLines(data, 1)]
	}
	d := r.dialect
	pos, hashed := r.skipPreamble(&d, data)
	t := chooseDialect(d, data, pos, head.Last)
	if !head.Last && len(t.rows) < enoughRows && (len(data) < enoughBytes || len(t.rows) < 2 && len(head.Data) <= text.MaxRecord) {
		return nil, nil
	}
	var header text.Header
	if hashed.last >= 0 {
		switch with := readTop(t.dialect, data, hashed.last, head.Last); {
		case len(t.rows) == 0 || r.commentedHeader(with, t):
			t = with
			// The lines above may be rows too, as when the first column holds #1001, #1002.
			if all := chooseDialect(d, data, hashed.run, head.Last); all.width > 1 && all.agree == len(all.rows) {
				t = all
			}
		case t.width > 1 && len(with.rows) > 0 && with.rows[0].width == t.width && t.judge(0) == unclear:
			header.Remarks.Add(skippedRemark, head.At(hashed.last))
		}
	}
	switch {
	case len(t.rows) > 0:
		return r.lay(src, head, t, &header)
	case head.Last:
		return &text.Header{Start: len(head.Data)}, nil
	}
	return nil, nil
}

// hashLines is where the lines that start with # are, above a table.
type hashLines struct {
	last int // -1 if there are none
	run  int // the first of those up to last in which text directly follows the #
}

// skipPreamble returns where the table may start, after the lines that skip
// names, a sep= line and lines that start with #.
func (s *settings) skipPreamble(d *dialect, data []byte) (pos int, hashed hashLines) {
	for i := 0; i < s.skip && pos < len(data); i++ {
		pos = nextLine(data, pos)
	}
	inRun := false
	for hashed.last = -1; pos < len(data); pos = nextLine(data, pos) {
		line := strings.Trim(string(data[pos:min(nextLine(data, pos), pos+16)]), "\"\r\n")
		switch {
		case len(line) >= 5 && strings.EqualFold(line[:4], "sep=") && isMark(line[4:5]) && strings.Trim(line[5:], separators) == "":
			if d.delim == 0 {
				d.delim = line[4]
			}
		case data[pos] == '#' && s.skip < 0 && s.comment == 0:
			isValue := len(line) > 1 && line[1] != ' ' && line[1] != '#'
			if !inRun || !isValue {
				hashed.run = pos
			}
			hashed.last, inRun = pos, isValue
		case line != "":
			return pos, hashed
		}
	}
	return pos, hashed
}

// commentedHeader reports whether the last line that starts with # belongs to
// the table below it, as in "#,name" or "# x,y".
func (s *settings) commentedHeader(with, without *top) bool {
	if len(with.rows) < 2 || with.rows[0].width != without.rows[0].width || with.rows[1].afterBlank {
		return false
	}
	if with.rows[0].width == 1 {
		return without.judge(0) == looksLikeData || !strings.Contains(with.cellsOf(0)[0], " ") && without.judge(0) == unclear
	}
	cells := with.cellsOf(0)
	return without.judge(0) == looksLikeData ||
		without.judge(0) == unclear && len(cells) > 0 && !strings.HasPrefix(cells[0], "# ") && filled(cells) > 1
}

// chooseDialect returns the top under the separator that gives the most rows
// one width, unless the dialect has a separator already.
func chooseDialect(d dialect, data []byte, pos int, whole bool) *top {
	if d.delim != 0 {
		return readTop(d, data, pos, whole)
	}
	var best *top
	for _, d.delim = range []byte(separators) {
		if d.delim != ',' && bytes.IndexByte(data[pos:], d.delim) < 0 {
			continue
		}
		t := readTop(d, data, pos, whole)
		if best == nil || t.score() > best.score() || t.score() == best.score() && (t.score() == 0 || t.typedShare() > best.typedShare()) {
			best = t
		}
	}
	if best.isOneColumn() {
		for _, d.delim = range []byte(separators) {
			if t := readTop(d, data, pos, whole); t.agree == len(t.rows) && t.width == 1 {
				return t
			}
		}
	}
	return best
}

// score is how well the separator explains the rows. One that splits only the
// first still beats none, so that a ragged file is called that.
func (t *top) score() int {
	switch {
	case t.width > 1:
		return 2 * t.agree
	case len(t.rows) > 0 && t.rows[0].width > 1:
		return 1
	}
	return 0
}

// lay finds the header among the top rows, and from it the file's layout.
func (r *reader) lay(src *text.Source, head *text.Chunk, t *top, header *text.Header) (*text.Header, error) {
	first := 0
	if r.skip < 0 && (r.header || !r.headerSet) {
		if first = t.findHeader(); first > 0 {
			header.Remarks.Add(skippedTitle, head.At(t.rows[first].start))
		}
	}
	row := t.rows[first]
	if row.width == 0 {
		var flawed record
		t.read(t.data, row.start, &flawed)
		return nil, src.Locate(flawed.quoteError(), head.At(flawed.at), "")
	}
	named := r.header
	if !r.headerSet {
		if named = t.judge(first) != looksLikeData; !named {
			header.Remarks.Add(noHeader, head.At(row.start))
		}
	}
	cells, body := t.cellsOf(first), first
	if header.Start = row.start; named {
		header.Start, body = row.next, first+1
	}
	l := &layout{dialect: t.dialect, width: row.width, fields: map[string]int{}}
	if t.width > l.width && t.emptyFrom(l.width, body) {
		l.width = t.width
	}
	count := row.width
	for count > 1 && cells[count-1] == "" && t.emptyFrom(count-1, body) {
		count--
	}
	if count > format.MaxColumns || row.width > maxFields {
		return nil, src.TooWide(head.At(row.start))
	}
	for field, cell := range cells[:count] {
		name, recoded := text.Repair(nil, []byte(cell))
		if !named {
			name = nil
		} else if recoded {
			header.Remarks.Add(text.Recoded, head.At(row.start))
		}
		l.addName(strings.TrimSpace(string(name)), field)
	}
	header.Names = l.names
	r.keep(head.File, l)
	return header, nil
}

// keep stores a file's layout. Files that are alike share one.
func (r *reader) keep(file int, l *layout) {
	if last := r.last.Load(); last != nil && last.dialect == l.dialect && last.width == l.width && slices.Equal(last.spelt, l.spelt) {
		l = last
	}
	r.layouts[file] = l
	r.last.Store(l)
}

// emptyFrom reports whether the rows from body on have nothing in or after a field.
func (t *top) emptyFrom(field, body int) bool {
	for i := body; i < len(t.rows); i++ {
		if t.rows[i].width > field && filled(t.cellsOf(i)[field:]) > 0 {
			return false
		}
	}
	return true
}

// addName names a field, by number if it has no name, and with a suffix if its
// name is taken.
func (l *layout) addName(name string, field int) {
	if name == "" {
		name = "column" + strconv.Itoa(field)
	}
	base := name
	for n := 1; ; n++ {
		if _, taken := l.fields[text.Key(name)]; !taken {
			break
		}
		if n > 100 {
			n = max(n, field) // so that thousands of one name are not quadratic
		}
		name = base + "_" + strconv.Itoa(n)
	}
	l.fields[text.Key(name)] = field
	l.names, l.spelt = append(l.names, name), append(l.spelt, base)
}
