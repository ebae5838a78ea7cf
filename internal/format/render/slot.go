package render

import "bytes"

// leastWidth is how far text and names may shrink.
const leastWidth = 12

// slot is a place in the drawing.
type slot struct {
	column       int // of the result, or omitted
	width, least int
	needs        int // to show its name and its cells whole
	right        bool
	fraction     int // the most that a number has from its point on, if they are aligned there
}

// slots returns a slot for each column, wide enough for every cell and its headings.
func (h *held) slots(aligned bool, headings ...[][]byte) ([]slot, error) {
	widest, whole, fraction := make([]int, len(h.schema)), make([]int, len(h.schema)), make([]int, len(h.schema))
	err := h.each(func(cells [][]byte) {
		for c, cell := range cells {
			if widest[c] = max(widest[c], displayWidth(cell)); aligned && h.schema[c].Type.IsFloat() && isNumeral(cell) {
				whole[c], fraction[c] = max(whole[c], len(cell)-fractionOf(cell)), max(fraction[c], fractionOf(cell))
			}
		}
	})
	slots := make([]slot, len(h.schema))
	for c, field := range h.schema {
		t, cells := field.Type, max(widest[c], whole[c]+fraction[c])
		s := slot{column: c, width: max(1, cells), right: t.IsNumber(), fraction: fraction[c]}
		for _, heading := range headings {
			s.width = max(s.width, displayWidth(heading[c]))
		}
		s.least = min(s.width, leastWidth)
		if t.IsNumber() || t.IsTemporal() {
			s.least = max(s.least, cells) // part of a number would mislead
		}
		s.needs = max(cells, displayWidth(headings[0][c]))
		slots[c] = s
	}
	return slots, err
}

func isNumeral(cell []byte) bool { return len(cell) > 0 && cell[len(cell)-1]-'0' <= 9 }

// fractionOf is the length of a number from its point, or from where that would be.
func fractionOf(number []byte) int {
	if at := bytes.IndexAny(number, ".e"); at >= 0 {
		return len(number) - at
	}
	return 0
}

// shrink narrows the widest slots until all fit room or can shrink no more.
func shrink(slots []slot, room int) {
	total := 0
	for i := range slots {
		s := &slots[i]
		s.width = max(s.least, min(s.width, room))
		total += s.width
	}
	for ; total > room; total-- {
		var widest *slot
		for i := range slots {
			if s := &slots[i]; s.width > s.least && (widest == nil || s.width > widest.width) {
				widest = s
			}
		}
		if widest == nil {
			return
		}
		widest.width--
	}
}
