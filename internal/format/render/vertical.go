package render

import "fmt"

// vertical draws each row as a list of names and values, and cuts nothing.
type vertical struct{ *held }

func (v *vertical) Finish() error {
	names, width := v.names(), 1
	for _, name := range names {
		width = max(width, displayWidth(name))
	}
	// The head has the odd row of those shown.
	number, head := 0, v.opts.MaxRows-v.opts.MaxRows/2
	err := v.each(func(cells [][]byte) {
		if number++; v.elided() && number == head+1 {
			number = v.rows - v.opts.MaxRows/2
			v.out.styled(dim, ellipsis)
			v.out.text("\n")
			head = -1
			return
		}
		v.out.styled(dim, fmt.Sprintf("─ row %d ───", number))
		v.out.text("\n")
		for c, cell := range cells {
			v.out.cell(names[c], width, false, bold)
			v.out.styled(dim, " │ ")
			v.out.styled(styleOf(cell), string(cell))
			v.out.text("\n")
		}
	})
	if err != nil {
		return err
	}
	v.noteRows()
	return v.out.flush()
}
