package window

import (
	"math"

	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// extreme is the method for min and max. Its queue has the rows of the frame that
// no later row beats, so the best is first, and each row enters and leaves once.
type extreme struct {
	call   *logical.WindowCall
	sheet  *Sheet
	keys   key.Keys // the best is least
	queue  []uint32
	head   int
	held   frame
	rows   []uint32
	picker picker
}

func (m *extreme) open(s *Sheet) error {
	col := m.call.Args[0]
	keys, err := share(s, m.call, "values", func() (*keyColumn, error) {
		column := valueColumn(s.cols[col])
		column.Desc = m.call.Func.Name == "max"
		return s.keysOf(col, key.New([]key.Column{column}))
	})
	if err == nil {
		m.sheet, m.keys, m.held = s, keys.keys, frame{}
	}
	return err
}

func (m *extreme) free() {
	if m.sheet != nil {
		mem.Free(m.sheet.env.Mem, m.queue)
	}
}

func (m *extreme) over(frames []frame) (*vec.Vector, error) {
	m.rows = vec.Resize(m.rows, len(frames))
	for i, fr := range frames {
		if fr.lo < m.held.lo || fr.hi < m.held.hi || fr.lo >= m.held.hi {
			m.queue, m.head, m.held.hi = m.queue[:0], 0, fr.lo
		}
		for row := m.held.hi; row < fr.hi; row++ {
			if err := m.push(row); err != nil {
				return nil, err
			}
		}
		for m.head < len(m.queue) && m.queue[m.head] < fr.lo {
			m.head++
		}
		if m.rows[i], m.held = noRow, fr; m.head < len(m.queue) {
			m.rows[i] = m.queue[m.head]
		}
	}
	return m.picker.pick(m.sheet.cols[m.call.Args[0]], m.rows), nil
}

func (m *extreme) push(row uint32) (err error) {
	if row&math.MaxUint16 == 0 {
		err = m.sheet.env.Ctx.Err()
	}
	if err != nil || !counts(m.sheet, m.call, row) {
		return err
	}
	n := len(m.queue)
	for n > m.head && m.keys.Compare(int(row), m.keys, int(m.queue[n-1])) <= 0 {
		n--
	}
	if n == cap(m.queue) && 2*m.head >= n {
		n, m.head = copy(m.queue, m.queue[m.head:n]), 0
	}
	if m.queue, err = mem.Extend(m.sheet.env.Mem, m.queue[:n], n+1); err == nil {
		m.queue[n] = row
	}
	return err
}
