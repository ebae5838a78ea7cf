package render

// leastWidth is how far text and names may shrink.
const leastWidth = 12

// slot is a place in the drawing.
type slot struct {
	column       int // of the result, or omitted
	width, least int
	right        bool
}

// slots returns a slot for each column, wide enough for its name and every cell.
func (h *held) slots() ([]slot, error) {
	widest := make([]int, len(h.schema))
	err := h.each(func(cells [][]byte) {
		for c, cell := range cells {
			widest[c] = max(widest[c], displayWidth(cell))
		}
	})
	slots := make([]slot, len(h.schema))
	for c, name := range h.names() {
		t := h.schema[c].Type
		s := slot{column: c, width: max(1, widest[c], displayWidth(name)), right: t.IsNumber()}
		s.least = min(s.width, leastWidth)
		if t.IsNumber() || t.IsTemporal() {
			s.least = max(s.least, widest[c]) // part of a number would mislead
		}
		slots[c] = s
	}
	return slots, err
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
