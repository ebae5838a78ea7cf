package expr

import (
	"math"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// direction is a way to round.
type direction uint8

const (
	halfAway direction = iota
	halfEven
	towardZero
	down
	up
)

func init() {
	special("round", 1, 2, rounding(halfAway))
	special("round_even,roundbankers", 1, 2, rounding(halfEven))
	special("trunc", 1, 2, rounding(towardZero))
	special("floor", 1, 1, rounding(down))
	special("ceil,ceiling", 1, 1, rounding(up))
}

// maxPlaces is past the digits of every type.
const maxPlaces = 400

func rounding(dir direction) func(*site) (*Expr, error) {
	return func(s *site) (*Expr, error) {
		x, places, constant := s.args[0], 0, true
		if len(s.args) == 2 {
			if !passes(s.args[1].Type, types.BigInt) {
				return nil, s.mismatch()
			}
			if err := s.coerce(1, bigint); err != nil {
				return nil, err
			}
			constant = s.args[1].Op == OpConst && !s.args[1].Value.Null
			places = int(min(max(s.args[1].Value.Int.Int64(), -maxPlaces), maxPlaces))
		}
		t := x.Type
		switch q := x.exactQuotient(); {
		case q != nil && dir == halfAway && constant && places <= wide.MaxDigits:
			return roundQuotient(q, types.DecimalOf(wide.MaxDigits, max(places, 0)), places, false, s.offset)
		case t.Kind == types.Null:
			return Const(vec.NullOf(bigint)), nil
		case t.IsFloat():
			return s.apply(t, &function{run: roundFloats(dir)})
		case !isExact(t):
			return nil, s.mismatch()
		case constant && places >= int(t.Scale):
			return x, nil
		case t.IsInteger():
			t.Kind = max(t.Kind, types.BigInt)
		case constant && places >= 0:
			t.Scale = uint8(places) // which frees a digit for the carry
		case constant:
			t = types.DecimalOf(wide.MaxDigits, 0)
		default:
			t.Precision = wide.MaxDigits
		}
		return s.apply(t, &function{fails: !constant || places < 0, run: roundExact(dir)})
	}
}

var noPlaces = viewOf([]int64{0})

func (c *call) places() view[int64] {
	if len(c.args) == 1 {
		return noPlaces
	}
	return c.args[1].ints()
}

// roundFloats scales, rounds and scales back in floating point, as DuckDB does.
func roundFloats(dir direction) kernel {
	round := [...]func(float64) float64{math.Round, math.RoundToEven, math.Trunc, math.Floor, math.Ceil}[dir]
	return func(c *call) {
		x, places, out := c.args[0].floats(), c.places(), c.floats()
		for _, i := range c.rows() {
			v, n := x.at(i), int(min(max(places.at(i), -maxPlaces), maxPlaces))
			switch p := math.Pow10(max(n, -n)); {
			case n >= 0:
				out[i] = round(float64(v*p)) / p
			case math.IsInf(p, 0) && !math.IsInf(v, 0):
				out[i] = v * 0
			default:
				out[i] = round(v/p) * p
			}
			if math.IsInf(out[i], 0) || math.IsNaN(out[i]) {
				out[i] = v
			}
		}
	}
}

// dropDigits returns x / 10^n, rounded.
func dropDigits(x wide.Int128, n int, dir direction) wide.Int128 {
	if n > wide.MaxDigits {
		return wide.Int128{} // below half; only floor and ceil would differ, and they drop no more than a scale
	}
	var q, r wide.Int128
	unit := wide.Pow10[n]
	if x.IsInt64() && unit.IsInt64() {
		q, r = wide.From64(x.Int64()/unit.Int64()), wide.From64(x.Int64()%unit.Int64())
	} else {
		q, r = x.QuoRem(unit)
	}
	step := wide.From64(1)
	if r.Hi < 0 {
		r, step = r.Neg(), step.Neg()
	}
	half := r.Cmp(unit.Sub(r))
	switch {
	case r.IsZero():
	case dir == halfAway && half >= 0, dir == halfEven && (half > 0 || half == 0 && q.Lo&1 != 0),
		dir == down && x.Hi < 0, dir == up && x.Hi >= 0:
		return q.Add(step)
	}
	return q
}

// addDigits returns x × 10^n, and whether that fits.
func addDigits(x wide.Int128, n int) (wide.Int128, bool) {
	switch {
	case n == 0 || x.IsZero():
		return x, true
	case n > wide.MaxDigits:
		return x, false
	}
	return x.MulCheck(wide.Pow10[n])
}

// scaleDown makes the result the first argument without its last n digits, if
// that can be done in 64 bits and is sure to fit.
func (c *call) scaleDown(n int, dir direction) bool {
	const room = 1 << 62
	a := &c.args[0]
	if dir == halfEven || !wide.Pow10[n].IsInt64() || !a.narrow() {
		return false
	}
	x, unit := a.ints(), wide.Pow10[n].Int64()
	r := measure(x, c.live)
	results := scaledBounds(vec.Between(r.Min/unit-1, r.Max/unit+1), 0, c.e.Type)
	if r.Min < -room || r.Max > room || !results.Known {
		return false
	}
	// Division truncates; these nudges, for positive and for negative values, make it round.
	nudge := [...][2]int64{halfAway: {unit / 2, -unit / 2}, down: {0, 1 - unit}, up: {unit - 1, 0}}[dir]
	out := c.ints()
	for i, v := range x.data {
		out[i] = (v + nudge[uint64(v)>>63]) / unit
	}
	c.out.Bounds = results
	return true
}

func roundExact(dir direction) kernel {
	return func(c *call) {
		from, to := int(c.args[0].Type.Scale), int(c.e.Type.Scale)
		if !c.e.fn.fails && c.scaleDown(from-to, dir) { // the places are constant, and those of the type
			return
		}
		lo, hi := limits(c.e.Type)
		x, places, out := c.args[0].wides(), c.places(), c.wides()
		for _, i := range c.rows() {
			keep := int(min(max(places.at(i), -maxPlaces), int64(from)))
			var ok bool
			if out[i], ok = addDigits(dropDigits(x.at(i), from-keep, dir), to-keep); !ok || !within(out[i], lo, hi) {
				c.fail(i, overflows(c.e.Type))
			}
		}
	}
}

// roundQuotient rounds the exact value of division q once, half away from zero, into the decimal type t.
func roundQuotient(q *Expr, t types.Type, places int, lenient bool, offset int) (*Expr, error) {
	name := "round_quotient"
	if lenient {
		name = "try_" + name
	}
	tens := int(q.Args[1].Type.Scale) - int(q.Args[0].Type.Scale) + places
	fn := &function{fails: true, lenient: lenient, run: func(c *call) {
		x, y, out := c.args[0].wides(), c.args[1].wides(), c.wides()
		for _, i := range c.rows() {
			if y.at(i).IsZero() {
				c.fail(i, byZero)
				continue
			}
			r, ok := wide.Divide(x.at(i), y.at(i), tens, wide.AwayFromZero)
			if ok {
				r, ok = addDigits(r, int(t.Scale)-places)
			}
			if out[i] = r; !ok || !r.FitsDigits(int(t.Precision)) {
				c.fail(i, overflows(t))
			}
		}
	}}
	return apply(name, offset, t, fn, q.Args[0], q.Args[1], Const(vec.IntOf(bigint, int64(places))))
}
