package expr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
	"github.com/sumac/sumac/internal/zone"
)

// PerSecond returns the units of a second in a type of timestamps.
func PerSecond(t types.Type) int64 {
	if t.Kind == types.TimestampNS {
		return 1e9
	}
	return calendar.MicrosPerSecond
}

// hasRules reports whether t is of instants whose wall times may not be UTC's.
func hasRules(t types.Type) bool { return t.Zone() > types.UnsetZone }

// Clocked is a function whose kernel is made around a clock of its own for zone z.
func Clocked(z types.Zone, around func(*zone.Clock) Function) *Function {
	fn := around(&zone.Clock{Zone: zone.Of(z)})
	fn.Run, fn.Open = nil, func() Kernel { return around(&zone.Clock{Zone: zone.Of(z)}).Run }
	return &fn
}

// castThroughWall casts between instants and a temporal type that has no zone, by way of the wall time.
func castThroughWall(e *Expr, t types.Type, lenient bool, offset int) (_ *Expr, err error) {
	zoned, result, convert := e.Type, e.Type.WithZone(types.NoZone), (*zone.Clock).Wall
	if t.IsZoned() {
		if e, err = cast(e, t.WithZone(types.NoZone), lenient, offset); err != nil {
			return nil, err
		}
		zoned, result, convert = t, t, (*zone.Clock).Instant
	}
	perSecond := PerSecond(zoned)
	fn := Clocked(zoned.Zone(), func(c *zone.Clock) Function {
		return Unary(readInts, (*Invocation).Ints, OutOfRange, func(x int64) (int64, bool) { return convert(c, x, perSecond) })
	})
	fn.Bounds = func(r []vec.Bounds) vec.Bounds { // no offset is as much as a day
		return arithmeticBounds(simd.Plus, r[0], vec.Between(-textconv.SecondsPerDay*perSecond, textconv.SecondsPerDay*perSecond))
	}
	name := "cast"
	if fn.Lenient = lenient; lenient {
		name = "try_cast"
	}
	if e, err = apply(name, offset, result, fn, e); err != nil {
		return nil, err
	}
	return cast(e, t, lenient, offset)
}

// CutZone splits text that ends with a space and a zone's name.
func CutZone(s string) (rest string, clock zone.Clock, found bool) {
	at := strings.LastIndexByte(s, ' ')
	if at < 0 || at+1 == len(s) || !isLetter(rune(s[at+1])) {
		return s, clock, false
	}
	id, found := zone.Find(s[at+1:])
	return s[:at], zone.Clock{Zone: zone.Of(id)}, found
}

// parseInstant reads a time that is by the clock of type t's zone, unless an offset or a zone's name follows it.
func parseInstant(s string, t types.Type) (int64, bool) {
	var m textconv.Moment
	clock := zone.Clock{Zone: zone.Of(t.Zone())}
	if !m.Parse(s, textconv.YearFirst) {
		var named bool
		if s, clock, named = CutZone(s); !named || !m.Parse(s, textconv.YearFirst) || m.Traits&textconv.Zoned != 0 {
			return 0, false
		}
	}
	if m.Traits&textconv.Zoned == 0 && !strings.EqualFold(s, "epoch") {
		m.Seconds -= clock.WallOffset(m.Seconds)
	}
	x := wide.Mul64(m.Seconds, PerSecond(t)).Add(wide.From64(int64(m.Nanos) / (1e9 / PerSecond(t))))
	return x.Int64(), x.IsInt64()
}

// temporalArithmetic types + - * and / on dates, times and intervals. With
// instants, months and days are the zone's, which need not be 24 hours long.
func (s *Site) temporalArithmetic() (*Expr, error) {
	at := slices.IndexFunc(s.Args, func(a *Expr) bool { return a.Type.IsZoned() })
	if at < 0 || len(s.Args) != 2 || s.Name != "+" && s.Name != "-" {
		return s.Resolve(temporalOperators()[s.Name]...)
	}
	t, other, interval := s.Args[at].Type, s.Args[1-at], types.Of(types.Interval)
	_, isSpan := parseInterval(other.Value.Text)
	if isSpan = other.Type == interval || other.Type.Kind == types.Null || other.IsText() && isSpan; isSpan && (at == 0 || s.Name == "+") {
		sign := map[string]int64{"+": 1, "-": -1}[s.Name]
		s.Args[0], s.Args[1] = s.Args[at], other
		if err := s.Coerce(1, interval); err != nil {
			return nil, err
		}
		return s.Apply(t, Clocked(t.Zone(), func(c *zone.Clock) Function {
			return Pairwise(readInts, readPeriods, (*Invocation).Ints, OutOfRange, func(x int64, p vec.Period) (int64, bool) {
				return shiftInstant(c, x, PerSecond(t), p, sign)
			})
		}))
	}
	if s.Name == "+" || !Passes(other.Type, types.Timestamp) && !other.IsText() {
		return nil, s.Mismatch()
	}
	if err := s.Instants(0, 1); err != nil {
		return nil, err
	}
	return s.Apply(interval, Clocked(t.Zone(), func(c *zone.Clock) Function {
		return Pairwise(readInts, readInts, (*Invocation).Periods, OutOfRange, func(a, b int64) (vec.Period, bool) { return between(c, b, a) })
	}))
}

// Instants converts some arguments, of which one at least is zoned, to instants in microseconds.
func (s *Site) Instants(which ...int) (err error) {
	t := types.TimestampTZ()
	for _, i := range which {
		t = t.WithZone(max(t.Zone(), s.Args[i].Type.Zone()))
	}
	for _, i := range which {
		if from := s.Args[i].Type; from.Kind == types.TimestampNS {
			s.Args[i], err = apply("floor_microseconds", s.Offset, t.WithZone(from.Zone()), new(FloorMicroseconds()), s.Args[i])
		}
		if err = cmp.Or(err, s.Coerce(i, t)); err != nil {
			return err
		}
	}
	return nil
}

// shiftInstant adds an interval's months and days by the wall clock, and then its
// time. It subtracts the time first, so that subtracting undoes adding.
func shiftInstant(c *zone.Clock, t, perSecond int64, p vec.Period, sign int64) (int64, bool) {
	perMicro := perSecond / calendar.MicrosPerSecond
	x, elapsed := wide.From64(t), wide.Mul64(p.Micros, sign*perMicro)
	if sign < 0 {
		x, elapsed = x.Add(elapsed), wide.Int128{}
	}
	if p.Micros = 0; p != (vec.Period{}) {
		from := calendar.FloorDiv(x.Int64(), perMicro)
		start, ok := c.Wall(from, calendar.MicrosPerSecond)
		wall, shifted := calendar.Shift(start, p, sign)
		// Of two instants with that wall time, days lead to the one with the same offset, and months to the later.
		moved, back := calendar.Subtract(wall, start-from)
		if shown, _ := c.Wall(moved, calendar.MicrosPerSecond); shown != wall || p.Days == 0 {
			moved, back = c.Instant(wall, calendar.MicrosPerSecond)
		}
		if !x.IsInt64() || !ok || !shifted || !back {
			return 0, false
		}
		x = wide.Mul64(moved, perMicro).Add(wide.From64(calendar.FloorMod(x.Int64(), perMicro)))
	}
	x = x.Add(elapsed)
	return x.Int64(), x.IsInt64()
}

// between returns the whole days on the wall clock from one instant to another, and the time that is left.
func between(c *zone.Clock, from, to int64) (vec.Period, bool) {
	if from > to {
		p, ok := between(c, to, from)
		return vec.Period{Days: -p.Days, Micros: -p.Micros}, ok
	}
	d, ok := calendar.Subtract(to, from)
	for days := int32(d/calendar.MicrosPerDay) + 2; ok; days-- {
		if reached, fits := shiftInstant(c, from, calendar.MicrosPerSecond, vec.Period{Days: days}, 1); fits && reached <= to {
			return vec.Period{Days: days, Micros: to - reached}, true
		}
	}
	return vec.Period{}, false
}

// compareInstants is makeComparable for instants of type t. Their order is the same from
// every zone, so a column is compared as it is stored, where a scan can use its bounds.
func (s *Site) compareInstants(t types.Type) error {
	for i := range s.Args {
		if err := s.Coerce(i, t); err != nil {
			return err
		}
	}
	stored := t.WithZone(types.UnsetZone)
	for i, a := range s.Args {
		if a.Name == "cast" && a.Args[0].Type == stored {
			s.Args[i] = a.Args[0]
		} else if err := s.Coerce(i, stored); err != nil {
			return err
		}
	}
	return nil
}
