package function

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/vec"
)

// A picker gathers chosen rows of a list's child, and NULLs among them. It copies only their slots.
type picker struct {
	rows    []uint32
	absent  []uint32 // the places in rows that stand for NULL
	present vec.Mask
	single  bool
	buf     vec.Buffer
}

// pickedBytes is the most that picking one element takes.
const pickedBytes = 4 + 16

func (p *picker) start() { p.rows, p.absent, p.single = p.rows[:0], p.absent[:0], false }

func (p *picker) add(row uint32) { p.rows = append(p.rows, row) }

// addPlace adds the element at a place in a list, from 0, or NULL if it has none there.
func (p *picker) addPlace(list vec.Span, place int64) {
	if place < 0 || place >= int64(list.Len) {
		p.absent = append(p.absent, uint32(len(p.rows)))
	}
	p.add(list.Off + uint32(place))
}

// startOne begins to pick one element for each of the call's rows, which is NULL until setOne.
func (p *picker) startOne(c *call) {
	p.rows, p.single = vec.Resize(p.rows, c.N), true
	p.present.Fill(c.N, false)
}

func (p *picker) setOne(i, row uint32) {
	p.rows[i] = row
	p.present.Set(int(i))
}

func (p *picker) pick(child *vec.Vector) *vec.Vector {
	if !p.single {
		p.present.Fill(len(p.rows), true)
		for _, at := range p.absent {
			p.present.Clear(int(at))
		}
	}
	return p.buf.Pick(child, p.rows, p.present)
}

// lists makes the call's result, for each of whose rows choose adds elements of the first argument.
func (p *picker) lists(c *call, choose func(c *call, p *picker, list vec.Span, i uint32)) {
	spans, out := spansOf(c, 0), c.Nested()
	p.start()
	for _, i := range c.Rows() {
		start := len(p.rows)
		if choose(c, p, spans[i], i); !c.Room(len(p.rows) * pickedBytes) {
			return
		}
		out[i] = vec.Span{Off: uint32(start), Len: uint32(len(p.rows) - start)}
	}
	c.Out.Child = p.pick(c.Args[0].Child)
}

// picking is a function that needs no more than picker.lists.
func picking(fails bool, choose func(c *call, p *picker, list vec.Span, i uint32)) *expr.Function {
	return &expr.Function{Fails: fails, Open: func() expr.Kernel {
		var p picker
		return func(c *call) { p.lists(c, choose) }
	}}
}
