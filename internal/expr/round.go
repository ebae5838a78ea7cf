package expr

import (
	"math"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// Direction is a way to round.
type Direction uint8

const (
	HalfAway Direction = iota
	HalfEven
	TowardZero
	Down
	Up
)

// maxPlaces is past the digits of every type.
const maxPlaces = 400

// Rounding returns the binder of a function that rounds its first argument, to the places in any second.
func Rounding(dir Direction) func(*Site) (*Expr, error) {
	return func(s *Site) (*Expr, error) {
		x, places, constant := s.Args[0], 0, true
		if len(s.Args) == 2 {
			if !Passes(s.Args[1].Type, types.BigInt) {
				return nil, s.Mismatch()
			}
			if err := s.Coerce(1, bigint); err != nil {
				return nil, err
			}
			constant = s.Args[1].Op == OpConst && !s.Args[1].Value.Null
			places = int(min(max(s.Args[1].Value.Int.Int64(), -maxPlaces), maxPlaces))
		}
		t := x.Type
		r := &rounding{name: s.Name, dir: dir}
		switch {
		case x.exactQuotient() != nil && dir == HalfAway && constant && places <= wide.MaxDigits:
			return r.of(x, Const(vec.IntOf(bigint, int64(places))), types.DecimalOf(wide.MaxDigits, max(places, 0)), s.Offset, noFractions), nil
		case t.Kind == types.Null:
			return Const(vec.NullOf(bigint)), nil
		case t.IsFloat():
			if dir > TowardZero || dir == TowardZero && len(s.Args) == 1 {
				r = nil // cutting to a whole number is for buckets, not for cents
			}
			return s.Apply(t, &Function{Run: roundFloats(dir), rounding: r})
		case !isExact(t):
			return nil, s.Mismatch()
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
		return s.Apply(t, &Function{Fails: !constant || places < 0, Run: roundExact(dir)})
	}
}

var noPlaces = viewOf([]int64{0})

func (c *Invocation) places() View[int64] {
	if len(c.Args) == 1 {
		return noPlaces
	}
	return c.Args[1].Ints()
}

// roundFloats scales, rounds and scales back in floating point, as DuckDB does.
func roundFloats(dir Direction) Kernel {
	round := [...]func(float64) float64{math.Round, math.RoundToEven, math.Trunc, math.Floor, math.Ceil}[dir]
	return func(c *Invocation) {
		x, places, out := c.Args[0].Floats(), c.places(), c.Floats()
		for _, i := range c.Rows() {
			v, n := x.At(i), int(min(max(places.At(i), -maxPlaces), maxPlaces))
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

// DropDigits returns x / 10^n, rounded.
func DropDigits(x wide.Int128, n int, dir Direction) wide.Int128 {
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
	case dir.roundsAway(half, q.Lo&1 != 0), dir == Down && x.Hi < 0, dir == Up && x.Hi >= 0:
		return q.Add(step)
	}
	return q
}

// AddDigits returns x × 10^n, and whether that fits.
func AddDigits(x wide.Int128, n int) (wide.Int128, bool) {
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
func (c *Invocation) scaleDown(n int, dir Direction) bool {
	const room = 1 << 62
	a := &c.Args[0]
	if dir == HalfEven || !wide.Pow10[n].IsInt64() || !a.Narrow() {
		return false
	}
	x, unit := a.Ints(), wide.Pow10[n].Int64()
	r := measure(x, c.Live)
	results := scaledBounds(vec.Between(r.Min/unit-1, r.Max/unit+1), 0, c.e.Type)
	if r.Min < -room || r.Max > room || !results.Known {
		return false
	}
	// Division truncates; these nudges, for positive and for negative values, make it round.
	nudge := [...][2]int64{HalfAway: {unit / 2, -unit / 2}, Down: {0, 1 - unit}, Up: {unit - 1, 0}}[dir]
	out := c.Ints()
	for i, v := range x.Data {
		out[i] = (v + nudge[uint64(v)>>63]) / unit
	}
	c.Out.Bounds = results
	return true
}

func roundExact(dir Direction) Kernel {
	return func(c *Invocation) {
		from, to := int(c.Args[0].Type.Scale), int(c.e.Type.Scale)
		if !c.e.fn.Fails && c.scaleDown(from-to, dir) { // the places are constant, and those of the type
			return
		}
		lo, hi := Limits(c.e.Type)
		x, places, out := c.Args[0].Wides(), c.places(), c.Wides()
		for _, i := range c.Rows() {
			keep := int(min(max(places.At(i), -maxPlaces), int64(from)))
			var ok bool
			if out[i], ok = AddDigits(DropDigits(x.At(i), from-keep, dir), to-keep); !ok || !Within(out[i], lo, hi) {
				c.Fail(i, overflows(c.e.Type))
			}
		}
	}
}
