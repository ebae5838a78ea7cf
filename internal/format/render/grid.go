package render

import (
	"fmt"
	"slices"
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
	slots, err := g.slots()
	if err != nil {
		return err
	}
	if g.opts.Width > 0 {
		room := g.opts.Width - 1
		slots = omitMiddle(slots, room)
		shrink(slots, room-cellFrame*len(slots))
	}

	g.rule(slots, "┌", "┬", "┐")
	g.row(slots, g.names())
	g.rule(slots, "├", "┼", "┤")
	if err := g.each(func(cells [][]byte) { g.row(slots, cells) }); err != nil {
		return err
	}
	g.rule(slots, "└", "┴", "┘")
	g.noteRows()
	if slices.ContainsFunc(slots, func(s slot) bool { return s.column == omitted }) {
		g.out.text(fmt.Sprintf("%d columns (%d shown)\n", len(g.schema), len(slots)-1))
	}
	return g.out.flush()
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
	for _, s := range slots {
		g.out.text(left)
		g.out.repeat("─", s.width+2)
		left = joint
	}
	g.out.text(right + "\n")
}

func (g *grid) row(slots []slot, cells [][]byte) {
	for _, s := range slots {
		g.out.text("│ ")
		if s.column == omitted {
			g.out.text(ellipsis)
		} else {
			g.out.cell(cells[s.column], s.width, s.right)
		}
		g.out.text(" ")
	}
	g.out.text("│\n")
}
