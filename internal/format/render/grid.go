package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	// cellFrame is the padding and the rule that come with each column.
	cellFrame = 3
	// omitted stands in a slot for the columns left out.
	omitted = -1
)

// grid draws an aligned table.
type grid struct{ *held }

func (g *grid) Finish() error {
	headings := [][][]byte{g.names()}
	if g.opts.Terminal {
		headings = append(headings, nil)
		for _, field := range g.schema {
			headings[1] = append(headings[1], appendPrintable(nil, []byte(strings.ToLower(field.Type.String()))))
		}
	}
	slots, err := g.slots(g.opts.Terminal, headings...)
	if err != nil {
		return err
	}
	if g.opts.Width > 0 {
		room := g.opts.Width - 1
		// The name of a type gives way before any value does.
		if total(slots) > room {
			for i := range slots {
				slots[i].width = max(slots[i].needs, slots[i].least)
			}
		}
		slots = omitMiddle(slots, room)
		shrink(slots, room-cellFrame*len(slots))
	}

	g.rule(slots, "┌", "┬", "┐")
	for i, heading := range headings {
		g.row(slots, heading, []style{bold, dim}[i])
	}
	g.rule(slots, "├", "┼", "┤")
	if err := g.each(func(cells [][]byte) { g.row(slots, cells, plain) }); err != nil {
		return err
	}
	g.rule(slots, "└", "┴", "┘")
	g.noteRows()
	if slices.ContainsFunc(slots, func(s slot) bool { return s.column == omitted }) {
		g.note(fmt.Sprintf("%d columns (%d shown)", len(g.schema), len(slots)-1))
	}
	if g.opts.Terminal && slices.ContainsFunc(slots, func(s slot) bool { return s.column == omitted || s.width < s.needs }) {
		g.note("cut to fit; .mode vertical or --format vertical shows it all")
	}
	return g.out.flush()
}

func total(slots []slot) (width int) {
	for _, s := range slots {
		width += s.width + cellFrame
	}
	return width
}

// omitMiddle keeps as many slots as can shrink into room, taking them from both
// ends, since keys are on the left and aggregates on the right. The first stays.
func omitMiddle(slots []slot, room int) []slot {
	need := 0
	for _, s := range slots {
		need += s.least + cellFrame
	}
	if need <= room || len(slots) == 1 {
		return slots
	}
	gap := slot{column: omitted, width: 1, least: 1}
	room -= slots[0].least + gap.width + 2*cellFrame
	left, right := 1, 0
	for {
		next, side := slots[left], &left
		if right < left {
			next, side = slots[len(slots)-1-right], &right
		}
		if room -= next.least + cellFrame; room < 0 {
			return slices.Concat(slots[:left], []slot{gap}, slots[len(slots)-right:])
		}
		*side++
	}
}

func (g *grid) rule(slots []slot, left, joint, right string) {
	var line strings.Builder
	for _, s := range slots {
		line.WriteString(left + strings.Repeat("─", s.width+2))
		left = joint
	}
	g.note(line.String() + right)
}

// row draws a heading in its style, or plain cells.
func (g *grid) row(slots []slot, cells [][]byte, heading style) {
	for _, s := range slots {
		g.out.styled(dim, "│")
		g.out.text(" ")
		if s.column == omitted {
			g.out.text(ellipsis + " ")
			continue
		}
		cell, after := cells[s.column], 0
		if heading == plain && s.fraction > 0 && isNumeral(cell) {
			after = s.fraction - fractionOf(cell)
		}
		g.out.cell(cell, s.width-after, s.right, cmp.Or(heading, styleOf(cell)))
		g.out.repeat(" ", after+1)
	}
	g.note("│")
}
