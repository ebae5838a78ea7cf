package expr

import (
	"cmp"
	"math"

	"github.com/sumac/sumac/internal/vec"
)

// extreme is least (sign -1) or greatest (sign 1), which skip NULLs.
func extreme(sign int) *Function { return extremeBy(sign, pickOrder) }

func extremeBy(sign int, order func(a, b *vec.Vector, row int) int) *Function {
	return &Function{SeesNulls: true, Open: func() Kernel {
		var taken []vec.Mask
		return func(c *Invocation) {
			if c.extremeInts(sign) {
				return
			}
			taken = vec.Resize(taken, len(c.Args))
			for k := range taken {
				taken[k].Fill(c.N, false)
			}
			for _, row := range c.Rows() {
				i, best := int(row), 0
				for k := 1; k < len(c.Args); k++ {
					a, b := c.Args[k].Vector, c.Args[best].Vector
					if b.IsNull(i) || !a.IsNull(i) && order(a, b, i) == sign {
						best = k
					}
				}
				taken[best].Set(i)
			}
			c.merge(taken)
		}
	}}
}

// extremeInts is extreme for the usual case, of 64-bit integers with no NULLs.
func (c *Invocation) extremeInts(sign int) bool {
	for k := range c.Args {
		if a := &c.Args[k]; !a.Phys.IsInt() || a.Valid != nil || !a.Narrow() {
			return false
		}
	}
	out, bounds := c.Ints(), c.Args[0].Range()
	for k := range c.Args {
		x := c.Args[k].Ints()
		for i := range out {
			switch v := x.At(uint32(i)); {
			case k == 0:
				out[i] = v
			case sign < 0:
				out[i] = min(out[i], v)
			default:
				out[i] = max(out[i], v)
			}
		}
		bounds = bounds.Union(c.Args[k].Range())
	}
	c.Out.Bounds = bounds
	return true
}

// pickOrder is compareRow, with the ties between different values broken.
func pickOrder(a, b *vec.Vector, i int) int {
	order := compareRow(a, b, i)
	switch {
	case order != 0:
		return order
	case a.Type.IsFloat():
		return cmp.Compare(math.Copysign(1, a.Float64(i)), math.Copysign(1, b.Float64(i)))
	case a.Phys == vec.Periods:
		x, y := a.Period(i), b.Period(i)
		return cmp.Or(cmp.Compare(x.Months, y.Months), cmp.Compare(x.Days, y.Days))
	}
	return 0
}
