package csv

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/format/text"
	"github.com/sumac/sumac/internal/types"
)

var (
	skippedTitle = text.Remark{
		One:  "the lines above this one were taken for a title and skipped; give skip = 0 if they are part of the table",
		Many: "the lines above this one were taken for a title and skipped, in %d files; give skip = 0 if they are part of the table",
	}
	noHeader = text.Remark{
		One:  "the first row looks like data, so the columns are named column0, column1 and so on; give header = true if it holds names",
		Many: "the first row looks like data in %d files, so their columns are named column0, column1 and so on; give header = true if it holds names",
	}
	likelyHeader = text.Remark{
		One:  "this row was taken for the header; give header = false if it is data, or header = true if not",
		Many: "a row like this one was taken for the header, in %d files; give header = false if it is data, or header = true if not",
	}
	rowNames = text.Remark{
		One:  "the header is one name short, so the first field of each row was taken for its name, as R writes them, and is column0; give names if that is wrong",
		Many: "the header is one name short in %d files, so the first field of each row was taken for its name, as R writes them, and is column0; give names if that is wrong",
	}
)

// lay finds the header among the top rows, and from it the file's layout.
func (r *reader) lay(src *text.Source, head *text.Chunk, t *top, header *text.Header) (*text.Header, error) {
	mayName := r.header || !r.headerSet
	labelled := mayName && r.Columns == nil && !r.pad && t.hasRowNames()
	first := 0
	if r.skip < 0 && mayName && !labelled {
		if first = t.findHeader(); first > 0 {
			header.Remarks.Add(skippedTitle, head.At(t.rows[first].start))
		}
	}
	row := t.rows[first]
	at := head.At(row.start)
	if row.width == 0 {
		var flawed record
		t.read(t.data, row.start, &flawed)
		return nil, src.Locate(flawed.quoteError(), head.At(flawed.at), "")
	}
	named := labelled || r.isHeader(t, first, &header.Remarks, at)
	cells, body := t.cellsOf(first), first
	if header.Start = row.start; named {
		header.Start, body = row.next, first+1
	}
	if labelled {
		cells = append([]string{""}, cells...)
		if r.given == nil {
			header.Remarks.Add(rowNames, at)
		}
	}
	if r.Columns != nil {
		cells = r.given
	}
	if len(r.given) > len(cells) {
		if !r.pad {
			return nil, src.Locate(fault.New(fault.Input, "names lists %d columns, but this row has %d", len(r.given), len(cells)), at, "")
		}
		cells = r.given
	}
	l := r.measure(t, cells, body)
	if l.shown > format.MaxColumns || len(cells) > maxFields {
		return nil, src.TooWide(at)
	}
	for field, cell := range cells {
		name, recoded := text.Repair(nil, []byte(cell))
		switch {
		case field < len(r.given):
			name = []byte(r.given[field])
		case !named:
			name = nil
		case recoded:
			header.Remarks.Add(text.Recoded, at)
		}
		switch {
		case r.Columns != nil:
			l.addName(string(name), field)
		case r.normalize:
			l.addName(normalize(string(name)), field)
		default:
			l.addName(strings.TrimSpace(string(name)), field)
		}
	}
	header.Names, header.Spare, header.Continental = l.names, len(l.names)-l.shown, l.delim == ';'
	r.keep(head.File, l)
	return header, nil
}

// isHeader reports whether a row holds names, and remarks on a close call.
func (r *reader) isHeader(t *top, i int, remarks *text.Remarks, at infer.Place) bool {
	cells := t.cellsOf(i)
	switch n := len(r.given); {
	case r.headerSet:
		return r.header
	case n > 0 && n <= len(cells) && slices.EqualFunc(cells[:n], r.given, func(cell, name string) bool { return strings.EqualFold(strings.TrimSpace(cell), name) }):
		return true
	case r.Columns != nil:
		// A row is data unless it cannot be.
		for field, c := range r.Columns[:min(n, len(cells))] {
			simple := c.Type.IsNumber() || c.Type.Kind == types.Date || c.Type.Kind == types.Timestamp
			if simple && isName(cells[field]) && !slices.Contains(r.Rules.Nulls, cells[field]) && r.Rules.Dates == nil {
				remarks.Add(likelyHeader, at)
				return true
			}
		}
		return false
	}
	look, sure := t.weigh(i)
	switch {
	case look == looksLikeData && r.given == nil:
		remarks.Add(noHeader, at)
	case look == looksLikeHead && !sure, look == unclear && r.given != nil:
		remarks.Add(likelyHeader, at)
	}
	return look != looksLikeData
}

// measure returns the layout, without its names, of the rows from body on. The
// cells are the file's first.
//
// Empty cells at the end of those may be columns with no name, or only separators
// that end each row. They are spare: whether they are columns rests on all the rows.
func (r *reader) measure(t *top, cells []string, body int) *layout {
	l := &layout{dialect: t.dialect, least: len(cells), most: len(cells), width: len(cells), fields: map[string]int{}}
	for l.least > max(1, len(r.given)) && cells[l.least-1] == "" {
		l.least--
	}
	used := 0 // the most fields that a row below needs
	for i := body; i < len(t.rows); i++ {
		if t.rows[i].width > max(used, l.least) {
			row := t.cellsOf(i)
			for len(row) > 0 && row[len(row)-1] == "" {
				row = row[:len(row)-1]
			}
			used = max(used, len(row))
		}
	}
	if l.shown = min(len(cells), max(l.least, used)); t.width > l.most && used <= l.most && r.Columns == nil {
		l.most = t.width
	}
	if r.pad {
		l.least = 1
	}
	if l.least <= t.width && t.width <= l.most {
		l.width = t.width
	}
	return l
}

// keep stores a file's layout. Files that are alike share one.
func (r *reader) keep(file int, l *layout) {
	counts := func(l *layout) [4]int { return [...]int{l.least, l.shown, l.most, l.width} }
	if last := r.last.Load(); last != nil && last.dialect == l.dialect && counts(last) == counts(l) && slices.Equal(last.spelt, l.spelt) {
		l = last
	}
	r.layouts[file] = l
	r.last.Store(l)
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
