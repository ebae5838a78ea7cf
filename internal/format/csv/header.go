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

// judge compares row i with the rows below it.
func (t *top) judge(i int) look {
	result, years := unclear, 0
	// Measures tend to come last, and the first one found settles most headers.
	for field, cell := range slices.Backward(t.cellsOf(i)) {
		class := classify(cell)
		if class == infer.Missing {
			continue
		}
		below := t.below(i, field)
		switch typedBelow := mostly(below, typed); {
		case class == infer.Word && typedBelow:
			return looksLikeHead
		case class == infer.Word:
		case typedBelow && (isYear(cell) && !mostly(below, isYear) || class != infer.Number && !mostly(below, func(c string) bool { return classify(c) == class })):
			// Years or dates head the columns of a pivoted table.
			if years++; years > 1 {
				return looksLikeHead
			}
			result = looksLikeData
		case typedBelow || i+1 == len(t.rows):
			result = looksLikeData
		}
	}
	return result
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
