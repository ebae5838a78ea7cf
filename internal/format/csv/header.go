package csv

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/format/text"
)

const (
	// maxTitleRows is how far down a header is looked for.
	maxTitleRows = 50
	// bodyRows is how many rows below a row it is compared with.
	bodyRows = 12
)

// look is what a row seems to be, beside those below it.
type look uint8

const (
	unclear       look = iota // words above words
	looksLikeHead             // a word above numbers, dates or booleans
	looksLikeData
)

func classify(cell string) infer.Class {
	if !utf8.ValidString(cell) {
		value, _ := text.Repair(nil, []byte(cell))
		cell = string(value)
	}
	return infer.Classify(cell)
}

func typed(cell string) bool { return classify(cell) > infer.Word }

// filled counts the cells that are not empty.
func filled(cells []string) (n int) {
	for _, cell := range cells {
		if cell != "" {
			n++
		}
	}
	return n
}

// below returns the cells of one field in the next few rows.
func (t *top) below(i, field int) (cells []string) {
	for j := i + 1; j < min(len(t.rows), i+1+bodyRows); j++ {
		if row := t.cellsOf(j); field < len(row) && classify(row[field]) != infer.Missing {
			cells = append(cells, row[field])
		}
	}
	return cells
}

func mostly(cells []string, is func(string) bool) bool {
	n := 0
	for _, cell := range cells {
		if is(cell) {
			n++
		}
	}
	return 2*n > len(cells)
}

func isYear(cell string) bool {
	year, err := strconv.Atoi(cell)
	return err == nil && 1800 <= year && year <= 2200
}

// placeholders stand for a missing value often enough that none marks a header.
var placeholders = []string{"?", "-", "--", "\u2013", "\u2014", ".", "..", "...", "*", "none", "nil", "n.a.", "missing", "unknown", "#value!", "#div/0!"}

// isName reports whether a cell is a word that could name a column of numbers.
func isName(cell string) bool {
	return classify(cell) == infer.Word && !slices.Contains(placeholders, strings.ToLower(cell))
}

// recurs reports whether a field of row i has the same cell further down.
func (t *top) recurs(i, field int) bool {
	for j := i + 1; j < len(t.rows); j++ {
		// A header is repeated whole where files were joined.
		if row := t.cellsOf(j); field < len(row) && row[field] == t.cellsOf(i)[field] && !slices.Equal(row, t.cellsOf(i)) {
			return true
		}
	}
	return false
}

func (t *top) judge(i int) look {
	look, _ := t.weigh(i)
	return look
}

// weigh compares row i with the rows below it, in the columns where those hold
// numbers, dates or booleans. It is sure of a header unless that looks like
// data in some way too.
func (t *top) weigh(i int) (_ look, sure bool) {
	var (
		words, strays int // a stray is a word that data has too
		labels        int // years or dates, as head the columns of a pivoted table
		values        int
		unlike        int // labels and values that are written otherwise than those below
		last          bool
	)
	cells := t.cellsOf(i)
	wordy := !slices.ContainsFunc(cells, typed)
	// Measures tend to come last, and in most headers the first one found settles it.
	for field, cell := range slices.Backward(cells) {
		class := classify(cell)
		if class == infer.Missing {
			continue
		}
		below := t.below(i, field)
		ofClass := mostly(below, func(c string) bool { return classify(c) == class })
		switch {
		case class == infer.Word && ofClass:
		case class == infer.Word && isName(cell) && mostly(below, typed) && wordy:
			return looksLikeHead, true
		case !mostly(below, typed):
			last = last || class != infer.Word && i+1 == len(t.rows)
		case class == infer.Word && isName(cell) && !t.recurs(i, field):
			words++
		case class == infer.Word:
			strays++
		default:
			if isYear(cell) && !mostly(below, isYear) || class != infer.Number && !ofClass {
				labels++
			} else {
				values++
			}
			if (!ofClass || !hasFraction(cell) && mostly(below, hasFraction)) && !slices.ContainsFunc(below, isName) {
				unlike++
			}
		}
	}
	switch {
	case words > 0 || labels > 1:
		return looksLikeHead, values == 0 || labels > 1 || unlike == labels+values || t.numbersColumns(i, true)
	case labels == 1 && values == 0 && unlike == 1 && len(cells) > 1, t.numbersColumns(i, unlike == values):
		return looksLikeHead, false
	case labels+values > 0 || last:
		return looksLikeData, true
	case strays > 0:
		return looksLikeHead, false
	}
	return unclear, false
}

func hasFraction(cell string) bool { return strings.ContainsAny(cell, ".,") }

// counting returns how many of the last cells count up by one, and from what.
func counting(cells []string) (n, from int) {
	for _, cell := range slices.Backward(cells) {
		x, err := strconv.Atoi(cell)
		if err != nil || n > 0 && x != from-1 {
			break
		}
		n, from = n+1, x
	}
	return n, from
}

// numbersColumns reports whether a row counts its columns from 0 or 1, as a data
// frame's does, after any names. A short count must stand above unlike numbers.
func (t *top) numbersColumns(i int, unlike bool) bool {
	cells := t.cellsOf(i)
	n, from := counting(cells)
	if n == 0 || from != 0 && from != 1 || i+1 == len(t.rows) || slices.ContainsFunc(cells[:len(cells)-n], typed) {
		return false
	}
	next, _ := counting(t.cellsOf(i + 1))
	corner := cells[0] == ""
	return unlike && (n > 1 || corner) || next < n && (n >= 5 || from == 0 && (n >= 3 || corner && n > 1))
}

// hasRowNames reports whether the first row is a header that lacks a name for a
// first column of distinct labels, as R writes tables. Its labels are quoted, or
// else set off by tabs or spaces, which no unquoted number could hold.
func (t *top) hasRowNames() bool {
	if len(t.rows) < 2 || t.rows[0].width == 0 || slices.ContainsFunc(t.cellsOf(0), func(cell string) bool { return classify(cell) != infer.Word }) {
		return false
	}
	quoted := func(i int) bool { return t.opens(t.data[t.rows[i].start]) }
	labels, ends := map[string]bool{}, 0
	for i := 1; i < len(t.rows); i++ {
		if t.rows[i].width != t.rows[0].width+1 || t.rows[i].afterBlank {
			return false
		}
		cells := t.cellsOf(i)
		bare := isSpace(t.delim) && t.tail == "" && t.rows[0].width > 1 && (classify(cells[0]) == infer.Word || cells[0] == strconv.Itoa(i))
		if labels[cells[0]] || (!quoted(0) || !quoted(i)) && !bare {
			return false
		}
		labels[cells[0]] = true
		ends += filled(cells[len(cells)-1:])
	}
	// Rows that end in a separator are one longer too, and so is a header below a title.
	return ends > 0 && (len(t.rows) == 2 || t.judge(1) != looksLikeHead) && (t.rows[0].width > 1 || t.judge(1) == looksLikeData)
}

// findHeader returns how many rows are a title. It skips rows only where the
// first is no good as a header and a later one is; otherwise a ragged file would
// lose its first rows in silence.
func (t *top) findHeader() int {
	used := 0 // the most fields that any usual row fills
	for i := 0; i < min(len(t.rows), maxTitleRows) && used < t.width; i++ {
		if t.rows[i].width == t.width {
			used = max(used, filled(t.cellsOf(i)))
		}
	}
	// A row of names has about the usual width, and fills most of it.
	names := func(i int) bool {
		cells := t.cellsOf(i)
		n := filled(cells)
		if len(cells) > 0 && cells[0] == "" {
			n++ // the corner, above row labels
		}
		return len(cells) >= used && filled(cells[min(len(cells), t.width):]) == 0 && (3*n > 2*used || n == used)
	}
	wordy := func(i int) bool { return !slices.ContainsFunc(t.cellsOf(i), typed) }
	if names(0) && (wordy(0) || t.judge(0) == looksLikeHead) && !t.titleOverOneColumn() {
		return 0
	}
	lone := true // each row so far fills one cell
	for i := 1; i < min(len(t.rows), maxTitleRows); i++ {
		lone = lone && filled(t.cellsOf(i-1)) <= 1
		if !names(i) {
			continue
		}
		switch look, apart := t.judge(i), t.rows[i].afterBlank; {
		case look == looksLikeHead && (apart || !names(i-1)):
			if apart || lone || wordy(i) {
				return i
			}
		case look == unclear && wordy(i) && !names(0) && (apart || lone):
			return i
		}
		// Details such as "Exported,2025-03-04" may be as wide as a narrow table.
		if !slices.ContainsFunc(t.rows[i+1:min(len(t.rows), i+bodyRows)], func(r row) bool { return r.afterBlank }) {
			break
		}
	}
	return 0
}

// titleOverOneColumn reports whether a file of one column starts with a line
// that a blank one sets apart from a header.
func (t *top) titleOverOneColumn() bool {
	return t.width == 1 && len(t.rows) > 2 && t.rows[1].afterBlank && t.judge(1) == looksLikeHead
}

// isOneColumn reports whether the separator splits the values but not their
// header, because it is part of them: "amount" above 1,5, or "tags" above a|b.
func (t *top) isOneColumn() bool {
	if len(t.rows) < 2 || t.rows[0].width != 1 || t.width == 1 && t.delim == ',' {
		return false
	}
	var lines []string
	for _, r := range t.rows[1:] {
		lines = append(lines, string(t.data[r.start:r.next]))
	}
	if t.delim == ',' {
		return mostly(lines, typed) && !slices.ContainsFunc(lines, func(line string) bool { return classify(line) == infer.Word })
	}
	return !t.rows[1].afterBlank && t.judge(1) == unclear && !strings.Contains(t.cellsOf(0)[0], " ")
}

// typedShare is the share of the last row's cells that are numbers, dates or
// booleans. The right separator leaves those whole. It is negative if the row is
// split at the tabs that line up text after another separator.
func (t *top) typedShare() float64 {
	cells := t.cellsOf(len(t.rows) - 1)
	if len(cells) > 1 && t.delim == '\t' && strings.TrimRight(cells[0], separators) != cells[0] {
		return -1
	}
	n := 0
	for _, cell := range cells {
		if typed(cell) {
			n++
		}
	}
	return float64(n) / float64(max(1, len(cells)))
}
