package csv

import (
	"bytes"
	"math"
	"slices"
	"unicode"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/format/text"
)

// isTotal recognises labels such as "Total", "Grand total:", "Subtotal (3)" and "Sum".
func isTotal(label []byte) bool {
	notLetter := func(r rune) bool { return !unicode.IsLetter(r) }
	cut := func(word string) bool {
		found := len(label) >= len(word) && bytes.EqualFold(label[:len(word)], []byte(word))
		if found {
			label = label[len(word):]
		}
		return found
	}
	if label = bytes.TrimFunc(label, notLetter); cut("sum") {
		return len(label) == 0
	}
	if cut("grand") || cut("overall") || cut("sub") {
		label = bytes.TrimLeftFunc(label, notLetter)
	}
	return (cut("totals") || cut("total")) && (len(label) == 0 || bytes.IndexFunc(label, notLetter) == 0)
}

var unmatchedTotal = text.Remark{
	One: "the last row is labelled as a total but is not the sum of the rows above, so it was read as data; give skip_footer = 1 to leave it out",
}

// tally adds up one field of the rows above a total, under one decimal mark.
// Floats do: a total is often rounded, so it can only be matched to its last digit.
type tally struct {
	field       int
	mark        byte
	total, unit float64
	sum, size   float64
}

func (t *tally) matches() bool {
	return t.total != 0 && math.Abs(t.sum-t.total) <= t.unit/2+float64(t.size*1e-12)
}

// checkTotal returns an error if the last line of the last chunk is the total
// of the file's other rows. Only a row so labelled costs a pass over the file.
func (s *scanner) checkTotal() error {
	l, data, r := s.layout, s.chunk.Data, &s.record
	last := l.lastLines(data, 1)
	if len(data) == 0 || s.keepTotal {
		return nil
	}
	if l.read(data, last, r); !l.accepts(data, r) {
		return nil
	}
	cells := l.cells(data, last, r)
	label := slices.IndexFunc(cells, func(cell string) bool { return cell != "" })
	if label < 0 || !isTotal([]byte(cells[label])) {
		return nil
	}
	var tallies []tally
	for field, cell := range cells {
		number, _ := text.Repair(nil, []byte(cell))
		for _, mark := range []byte(".,") {
			if total, unit, ok := infer.Approximate(number, mark); ok {
				tallies = append(tallies, tally{field: field, mark: mark, total: total, unit: unit})
			}
		}
	}
	if len(tallies) == 0 {
		return nil
	}
	at := s.chunk.At(last)
	rows, labelled, err := s.addUp(tallies, label, at)
	if err != nil {
		return err
	}
	match := slices.IndexFunc(tallies, func(t tally) bool { return t.matches() })
	// One field of a single row above, such as a year, may well be the same by chance.
	if match >= 0 && (rows > 1 || !slices.ContainsFunc(tallies, func(t tally) bool { return !t.matches() })) {
		return s.src.Locate(fault.New(fault.Input, "the last row, labelled %q, is the sum of the rows above and would be counted twice; give skip_footer = %d to leave it out, or skip_footer = 0 to keep every row",
			infer.Shorten([]byte(cells[label])), s.footer+1), at, l.names[tallies[match].field])
	}
	if !labelled {
		s.remarks.Add(unmatchedTotal, at)
	}
	return nil
}

// addUp sums the records before a place, and reports whether any of them is
// labelled as a total too. Those are subtotals, and are left out.
func (s *scanner) addUp(tallies []tally, label int, before infer.Place) (rows int, labelled bool, err error) {
	l, r := s.layout, &s.record
	var number []byte
	err = s.src.Chunks(before.File, func(c *text.Chunk) bool {
		for pos := 0; pos < len(c.Data) && c.At(pos).Offset < before.Offset; pos = r.next {
			if l.read(c.Data, pos, r); !l.accepts(c.Data, r) {
				continue
			}
			cell := func(field int) []byte {
				start := uint32(pos)
				if field >= len(r.ends) {
					return nil
				}
				if field > 0 {
					start = r.ends[field-1] + uint32(l.step())
				}
				from, to, _ := l.bare(c.Data, start, r.ends[field])
				return c.Data[from:to]
			}
			if isTotal(cell(label)) {
				labelled = true
				continue
			}
			rows++
			for i := range tallies {
				t := &tallies[i]
				number, _ = text.Repair(number[:0], cell(t.field))
				if x, _, ok := infer.Approximate(number, t.mark); ok {
					t.sum, t.size = t.sum+x, t.size+math.Abs(x)
				}
			}
		}
		return true
	})
	return rows, labelled, err
}
