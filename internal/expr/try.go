package expr

import "github.com/sumac/sumac/internal/vec"

// catching describes TRY, which gives NULL for a row where any part of its argument fails.
var catching = &Function{Lenient: true, Cheap: true}

func bindTry(s *Site) (*Expr, error) {
	if !s.Args[0].fails {
		return s.Args[0], nil
	}
	return s.Apply(s.Args[0].Type, catching)
}

type catch struct {
	ev            *Evaluator
	input         node
	failed, valid vec.Mask
	buf           vec.Buffer
	result        vec.Vector
}

func (b *builder) catch(e *Expr) node {
	defer b.scope()() // outside, the same expression must raise its errors
	return &catch{ev: b.ev, input: b.value(e)}
}

func (c *catch) eval(sel vec.Mask) *vec.Vector {
	n, outer := c.ev.batch.Len, c.ev.failed
	c.ev.failed = c.failed.Fill(n, false)
	v := c.input.eval(sel)
	if c.ev.failed = outer; none(c.failed, n) {
		return v
	}
	c.result = *c.buf.Flatten(v)
	c.failed.Invert()
	c.result.Valid = c.valid.And(c.result.Valid, c.failed, n)
	return &c.result
}
