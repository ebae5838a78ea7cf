package flow

import "github.com/sumac/sumac/internal/vec"

// maxMorsels keeps the morsel numbers of a generated stream within what
// positions can hold, with room for a union of several.
const maxMorsels = 1 << 22

// Filler returns the columns of n rows starting at the given one, valid until
// its next call.
type Filler func(row int64, n int) ([]*vec.Vector, error)

// Generate returns a stream of info.Rows rows, any run of which a worker's
// Filler can make.
func Generate(env *Env, info Info, newFiller func() Filler) Stream {
	g := &generated{info: info, batch: int64(env.Tuning.Batch()), newFiller: newFiller}
	g.morsel = MorselRows(env, info.Rows)
	g.info.Morsels = int(info.Rows / g.morsel)
	if info.Rows%g.morsel != 0 {
		g.info.Morsels++
	}
	return g
}

// MorselRows is the size of the morsels into which Generate cuts so many rows.
func MorselRows(env *Env, rows int64) int64 {
	return max(int64(env.Tuning.Morsel()), rows/maxMorsels+1)
}

type generated struct {
	info          Info
	batch, morsel int64
	newFiller     func() Filler
	next          Counter
}

func (g *generated) Info() Info { return g.info }

func (g *generated) Cursor() (Cursor, error) {
	return &generatedCursor{g: g, fill: g.newFiller()}, nil
}

func (g *generated) Close() {}

type generatedCursor struct {
	g        *generated
	fill     Filler
	at, left int64
	pos      Position
	out      vec.Batch
}

func (c *generatedCursor) Claim() (int, error) {
	m := c.g.next.Claim(c.g.info.Morsels)
	c.at = int64(m) * c.g.morsel
	c.left = min(c.g.morsel, c.g.info.Rows-c.at)
	c.pos.Start(m)
	return m, nil
}

func (c *generatedCursor) Next() (*vec.Batch, error) {
	n := int(min(c.g.batch, c.left))
	if n == 0 {
		return nil, nil
	}
	cols, err := c.fill(c.at, n)
	if err != nil {
		return nil, err
	}
	c.at, c.left = c.at+int64(n), c.left-int64(n)
	c.out = vec.Batch{Cols: cols, Len: n, Pos: c.pos.Advance(n)}
	return &c.out, nil
}

func (c *generatedCursor) Close() {}

// Position numbers the rows of a cursor that has no input positions to keep.
type Position int64

// Start moves to the first row of a morsel, which may be Done.
func (p *Position) Start(morsel int) { *p = Position(Start(max(0, morsel))) }

// Advance returns the position of the next n rows.
func (p *Position) Advance(n int) int64 {
	*p += Position(n)
	return int64(*p) - int64(n)
}
