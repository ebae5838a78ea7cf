package csv

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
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
	skippedRemark = text.Remark{
		One:  "this line starts with # and was skipped; give skip = 0 if it holds the names",
		Many: "a line like this one starts with # and was skipped, in %d files; give skip = 0 if it holds the names",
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
	if r.Columns != nil && d.delim == 0 {
		d.delim = separatorFor(len(r.Columns), d, data, pos, head.Last)
	}
	t := chooseDialect(d, data, pos, head.Last)
	if r.pad && len(t.rows) > 0 && t.rows[0].width > t.width {
		t.width = t.rows[0].width
	}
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
		case len(line) >= 5 && strings.EqualFold(line[:4], "sep=") && isSeparator(line[4:5]) && strings.Trim(line[5:], separators) == "":
			if d.delim == 0 {
				d.delim = line[4]
			}
		case data[pos] == '#' && s.skip < 0 && s.comment == 0:
			isValue := len(line) > 1 && line[1] != ' ' && line[1] != '#'
			if !inRun || !isValue {
				hashed.run = pos
			}
			hashed.last, inRun = pos, isValue
		case line != "" || s.literal:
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

// separatorFor returns the separator that gives the first row a number of fields,
// or else the nearest to that.
func separatorFor(fields int, d dialect, data []byte, pos int, whole bool) (best byte) {
	best, nearest := ',', maxFields
	for _, d.delim = range slices.Backward([]byte(separators)) {
		if t := readTop(d, data, pos, whole); len(t.rows) > 0 {
			if off := max(t.rows[0].width-fields, fields-t.rows[0].width); off < nearest && (off == 0 || t.rows[0].width > 1) {
				best, nearest = d.delim, off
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
