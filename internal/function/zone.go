package function

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/zone"
)

// A function that takes a TIMESTAMP sees a TIMESTAMPTZ as its wall time. The lines here
// come before those, for the functions that must see the instant.

func (r *Registry) addZones() {
	r.bound("timezone", "(zone VARCHAR, t TIMESTAMPTZ) TIMESTAMP", "t AT TIME ZONE zone: the wall time there. A plain TIMESTAMP is taken for UTC", bindAtTimeZone)
	r.bound("from_utc", "(t TIMESTAMP, zone VARCHAR) TIMESTAMP", "the wall time in the zone when it is t in UTC", converts((*zone.Clock).Wall, 0))
	r.bound("to_utc", "(t TIMESTAMP, zone VARCHAR) TIMESTAMP", "the time in UTC when it is t in the zone", converts((*zone.Clock).Instant, 0))
	r.bound("timezone", "(t TIMESTAMPTZ) BIGINT", "the seconds by which the session's zone is ahead of UTC at t", offsetPart(func(s int64) int64 { return s }))
	r.bound("timezone_hour", "(t TIMESTAMPTZ) BIGINT", "the hours of that offset", offsetPart(func(s int64) int64 { return s / 3600 }))
	r.bound("timezone_minute", "(t TIMESTAMPTZ) BIGINT", "the minutes of that offset", offsetPart(func(s int64) int64 { return s / 60 % 60 }))
	r.bound("make_timestamptz", "(n BIGINT) TIMESTAMPTZ", "the instant n microseconds into 1970", fromEpoch(alias("make_timestamp")))
	r.bound("make_timestamptz", "(year BIGINT, month BIGINT, day BIGINT, hour BIGINT, minute BIGINT, second DOUBLE, [zone VARCHAR]) TIMESTAMPTZ",
		"the instant at that wall time in the zone, by default the session's", bindMakeInstant)
	r.bound("to_timestamp", "(seconds NUMBER) TIMESTAMPTZ", "the instant that many seconds into 1970", fromEpoch(among(
		signature(kinds{types.BigInt}, types.Timestamp, new(times(calendar.MicrosPerSecond))),
		signature(kinds{types.Double}, types.Timestamp, new(expr.Unary(readFloats, (*call).Ints, expr.OutOfRange, secondsToMicros))))))
	for _, name := range []string{"epoch", "epoch_ms", "epoch_us", "epoch_ns"} {
		r.bound(name, "(t TIMESTAMPTZ) NUMBER", "as of the time in UTC", zoned(0, func(s *site) (*expr.Expr, error) { return s.call(name, s.inUTC(0)) }))
	}
	r.bound("date_trunc,datetrunc", "(unit VARCHAR, t TIMESTAMPTZ) TIMESTAMPTZ", "the start of the unit that holds t in the session's zone", zoned(1, truncateInstant))
	r.bound("date_diff,datediff", "(unit VARCHAR, from TIMESTAMPTZ, to TIMESTAMPTZ) BIGINT", "days and longer units by the wall clock, shorter ones as they elapse", zoned(1, countBetweenInstants))
	r.bound("date_sub,datesub", "(unit VARCHAR, from TIMESTAMPTZ, to TIMESTAMPTZ) BIGINT", "days and longer units by the wall clock, shorter ones as they elapse", zoned(1, countBetweenInstants))
	r.bound("time_bucket", "(width INTERVAL, t TIMESTAMPTZ, [zone VARCHAR|TIMESTAMPTZ|INTERVAL]) TIMESTAMPTZ", "the start of the bucket that holds t, in the zone, or else in UTC", zoned(1, bucketInstant))
}

// zoned leaves a call to the name's other lines unless an argument from the given one on is of instants.
func zoned(from int, bind binder) binder {
	return func(s *site) (*expr.Expr, error) {
		if !slices.ContainsFunc(s.Args[from:], func(a *expr.Expr) bool { return a.Type.IsZoned() }) {
			return nil, nil
		}
		return bind(s)
	}
}

// relabel returns the same counts of time, as instants seen from z or as plain timestamps.
// It can fail only as any cast does, in a tree of too many parts.
func relabel(e *expr.Expr, z types.Zone) *expr.Expr {
	for _, z := range []types.Zone{types.UnsetZone, z} {
		if cast, err := expr.Cast(e, e.Type.WithZone(z), e.Offset); err == nil {
			e = cast
		}
	}
	return e
}

// inUTC returns argument i, if it is of instants, as plain times in UTC.
func (s *site) inUTC(i int) *expr.Expr {
	if !s.Args[i].Type.IsZoned() {
		return s.Args[i]
	}
	return relabel(s.Args[i], types.NoZone)
}

// fromEpoch takes the times in UTC that bind gives for instants.
func fromEpoch(bind binder) binder {
	return func(s *site) (*expr.Expr, error) {
		e, err := bind(s)
		if err != nil {
			return nil, err
		}
		return relabel(e, s.registry.settings.zone()), nil
	}
}

// FindZone is the zone with a name that a query gives.
func FindZone(name string) (types.Zone, error) {
	id, ok := zone.Find(name)
	if !ok {
		return 0, fault.New(fault.Value, "%s: %s%s", expr.Shown(vec.TextOf(name)), zone.Unknown, fault.Suggest(name, zone.Names()))
	}
	return id, nil
}

func bindAtTimeZone(s *site) (*expr.Expr, error) {
	if t := s.Args[1].Type; t.Kind == types.Date {
		return nil, fault.New(fault.Type, "a DATE is no instant, so it has no time in another zone; cast it to TIMESTAMP to take it as midnight UTC")
	} else if isConverted(s.Args[1]) {
		return nil, fault.New(fault.Unsupported, "AT TIME ZONE of a local time would shift it a second time; to_utc(t, zone) converts it back")
	} else if !t.IsZoned() && t.Kind != types.Null && s.registry.settings.Notice != nil {
		s.registry.settings.Notice("AT TIME ZONE takes a plain TIMESTAMP for UTC and gives the wall time in the zone, where DuckDB and PostgreSQL go the other way; " +
			"write from_utc(t, zone) or to_utc(t, zone) to say which")
	}
	return converts((*zone.Clock).Wall, 1)(s)
}

// isConverted reports whether e plainly holds wall times that AT TIME ZONE gave.
func isConverted(e *expr.Expr) bool {
	if e.Name == "timezone" && len(e.Args) == 2 {
		return !strings.EqualFold(e.Args[0].Value.Text, "UTC")
	}
	return e.Type.IsTemporal() && !e.Type.IsZoned() && e.Name != "to_utc" && slices.ContainsFunc(e.Args, isConverted)
}

// converts moves the time in the given one of two arguments, in the zone that the other names.
func converts(convert func(c *zone.Clock, t, perSecond int64) (int64, bool), at int) binder {
	return func(s *site) (*expr.Expr, error) {
		if name := s.Args[1-at]; name.IsText() {
			if _, err := FindZone(name.Value.Text); err != nil {
				return nil, err
			}
		}
		if s.Name == "to_utc" && s.Args[at].Type.IsZoned() {
			return nil, fault.New(fault.Type, "to_utc takes a wall time, and a TIMESTAMPTZ is an instant already; write t AT TIME ZONE 'UTC'")
		}
		s.Args[at] = s.inUTC(at)
		var sigs []expr.Signature
		for _, k := range (kinds{types.TimestampNS, types.Timestamp}) {
			sigs = append(sigs, signature(slices.Insert(kinds{types.Varchar}, at, k), k, &expr.Function{Fails: true, Open: func() expr.Kernel {
				return conversion(convert, at, expr.PerSecond(types.Of(k)))
			}}))
		}
		if s.Args[at].Type.Kind != types.TimestampNS {
			sigs = sigs[1:]
		}
		return s.Resolve(sigs...)
	}
}

func conversion(convert func(c *zone.Clock, t, perSecond int64) (int64, bool), at int, perSecond int64) expr.Kernel {
	var name string
	var clock zone.Clock
	return func(c *call) {
		names, t, out := c.Args[1-at].Texts(), c.Args[at].Ints(), c.Ints()
		for _, i := range c.Rows() {
			if names.At(i) != name {
				name, clock = strings.Clone(names.At(i)), zone.Clock{}
				if id, ok := zone.Find(name); ok {
					clock.Zone = zone.Of(id)
				}
			}
			var ok bool
			if clock.Zone == nil {
				c.Fail(i, zone.Unknown)
			} else if out[i], ok = convert(&clock, t.At(i), perSecond); !ok {
				c.Fail(i, expr.OutOfRange)
			}
		}
	}
}

// offsetPart is 0 for a temporal type with no zone.
func offsetPart(part func(seconds int64) int64) binder {
	return func(s *site) (*expr.Expr, error) {
		t := s.Args[0].Type
		if !t.IsTemporal() && t.Kind != types.Null {
			return nil, nil
		} else if !t.IsZoned() {
			return s.Apply(bigint, &expr.Function{Run: func(c *call) { clear(c.Ints()) }})
		}
		return s.Apply(bigint, expr.Clocked(t.Zone(), func(c *zone.Clock) expr.Function {
			return expr.MapInts(func(x int64) int64 { return part(c.Offset(calendar.FloorDiv(x, expr.PerSecond(t)))) })
		}))
	}
}

func bindMakeInstant(s *site) (*expr.Expr, error) {
	const parts = 6
	wall, err := s.call("make_timestamp", s.Args[:parts]...)
	if err != nil {
		return nil, err
	} else if len(s.Args) == parts {
		return expr.Cast(wall, s.registry.settings.instants(), s.Offset)
	}
	s.Args = []*expr.Expr{wall, s.Args[parts]}
	return fromEpoch(alias("to_utc"))(s)
}

// truncateInstant keeps t's own offset for a unit shorter than a day, so that the
// hour which the clocks show twice is two hours.
func truncateInstant(s *site) (*expr.Expr, error) {
	u, err := s.unit()
	if err != nil || floorTo(u) == nil {
		return nil, err
	}
	if err := s.Instants(1); err != nil {
		return nil, err
	}
	if t := s.Args[1].Type; u.Length.Micros > 0 {
		return s.Apply(t, expr.Clocked(t.Zone(), func(c *zone.Clock) expr.Function {
			return expr.Unary(readInts, (*call).Ints, expr.OutOfRange, func(x int64) (int64, bool) {
				wall, ok := c.Wall(x, calendar.MicrosPerSecond)
				start := x - calendar.FloorMod(wall, u.Length.Micros)
				return start, ok && start <= x
			})
		}))
	}
	start, err := withUnit(truncations)(&site{expr.Site{Name: s.Name, Offset: s.Offset, Args: slices.Clone(s.Args)}, s.registry})
	if err != nil {
		return nil, err
	}
	return expr.Cast(start, s.Args[1].Type, s.Offset)
}

func countBetweenInstants(s *site) (*expr.Expr, error) {
	u, err := s.unit()
	if err != nil || u.Length.Micros == 0 {
		return nil, err
	}
	if err := s.Instants(1, 2); err != nil {
		return nil, err
	}
	for i := 1; i <= 2 && s.Name == "date_diff"; i++ { // the boundaries are the zone's
		if s.Args[i], err = s.call("date_trunc", s.Args[0], s.Args[i]); err != nil {
			return nil, err
		}
	}
	return s.call("date_sub", s.Args[0], s.inUTC(1), s.inUTC(2))
}

// spells reports whether argument i is a text constant that spells a value of type t.
func (s *site) spells(i int, t types.Type) bool {
	_, err := expr.Convert(s.Args[i].Value, t)
	return s.Args[i].IsText() && err == nil
}

func bucketInstant(s *site) (_ *expr.Expr, err error) {
	last, interval := len(s.Args)-1, types.Of(types.Interval)
	switch {
	case last == 1 || s.Args[2].Type == interval || s.spells(2, interval):
		err = s.Instants(1)
	case s.Args[2].Type != varchar || s.spells(2, types.TimestampTZ()):
		err = s.Instants(1, 2)
	default:
		return bucketInZone(s)
	}
	if err != nil {
		return nil, err
	}
	z := s.Args[1].Type.Zone()
	s.Args[1], s.Args[last] = s.inUTC(1), s.inUTC(last)
	start, err := bindBucket(s)
	if err != nil {
		return nil, err
	}
	return relabel(start, z), nil
}

// bucketInZone counts days and months by the zone's clock. A width of time alone elapses from its midnight in 2000.
func bucketInZone(s *site) (*expr.Expr, error) {
	name, err := s.ConstantText(2, "zone")
	if err != nil {
		return nil, err
	}
	z, err := FindZone(name)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.Coerce(0, types.Of(types.Interval)), s.Instants(1)); err != nil {
		return nil, err
	}
	const perSecond = calendar.MicrosPerSecond
	return s.Apply(s.Args[1].Type, expr.Clocked(z, func(c *zone.Clock) expr.Function {
		origin, _ := c.Instant(originMonday, perSecond)
		return expr.Function{Fails: true, Run: func(call *call) {
			widths, t, out := call.Args[0].Periods(), call.Args[1].Ints(), call.Ints()
			for _, i := range call.Rows() {
				start, ok := bucket(widths.At(i), t.At(i), origin, true)
				if widths.At(i).Micros == 0 {
					wall, fits := c.Wall(t.At(i), perSecond)
					wall, valid := bucket(widths.At(i), wall, 0, false)
					start, ok = c.Instant(wall, perSecond)
					ok = ok && fits && valid
				}
				if out[i] = start; !ok {
					call.Fail(i, badWidth)
				}
			}
		}}
	}))
}
