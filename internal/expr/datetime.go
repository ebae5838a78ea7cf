package expr

import (
	"math"
	"math/bits"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

const noSuchTime = "there is no such date or time"

func dayOf(t int64) int64   { return floorDiv(t, microsPerDay) }
func clockOf(t int64) int64 { return floorMod(t, microsPerDay) }

func init() {
	for i := range units {
		definePart(&units[i])
	}
	named("week,weekofyear")
	named("day,dayofmonth")
	named("dayofweek,weekday")
	special("date_part,datepart", 2, 2, func(s *site) (*Expr, error) {
		if s.args[0].isText() && strings.EqualFold(s.args[0].Value.Text, "epoch") {
			return Call("epoch", s.offset, s.args[1])
		}
		u, err := s.unit()
		if err != nil {
			return nil, err
		}
		return Call(u.name(), s.offset, s.args[1])
	})
	special("date_trunc,datetrunc", 2, 2, withUnit(truncations))
	special("date_diff,datediff", 3, 3, withUnit(differences))
	special("date_sub,datesub", 3, 3, withUnit(wholeUnits))
	special("time_bucket", 2, 3, bindBucket)
	defineEpochs()
	defineMakers()
	define("last_day", kinds{types.Date}, types.Date, unary(readInts, (*call).ints, outOfRange, lastDay))
	define("last_day", kinds{types.Timestamp}, types.Date, rising(func(t int64) int64 { d, _ := lastDay(dayOf(t)); return d }))
	define("floor_microseconds", kinds{types.TimestampNS}, types.Timestamp, rising(func(t int64) int64 { return floorDiv(t, 1000) }))
	special("date", 1, 1, func(s *site) (*Expr, error) { return Cast(s.args[0], types.Of(types.Date), s.offset) })
}

func lastDay(days int64) (int64, bool) {
	last := monthStart(monthNumber(days)+1) - 1
	return last, fits32(last)
}

// byDay is a function of the day alone, for dates or timestamps. It remembers the results
// for the days that it has seen, since many rows fall on each.
func byDay(from types.Kind, f func(days int64) (int64, bool)) function {
	const remembered = 1024
	type memo struct {
		day    int32 // every timestamp's day fits
		filled bool
		result int64
	}
	return function{open: func() kernel {
		var memos []memo
		return func(c *call) {
			if size := min(remembered, 1<<bits.Len(uint(c.n))); len(memos) < size {
				memos = make([]memo, size)
			}
			x, out := c.args[len(c.args)-1].ints(), c.ints()
			for _, i := range c.rows() {
				day := x.at(i)
				if from == types.Timestamp {
					day = dayOf(day)
				}
				m := &memos[int(day)&(len(memos)-1)]
				if !m.filled || m.day != int32(day) {
					m.day = int32(day)
					if m.result, m.filled = f(day); !m.filled {
						c.fail(i, outOfRange)
					}
				}
				out[i] = m.result
			}
		}
	}}
}

// definePart defines the function that is named after a unit.
func definePart(u *unit) {
	part := func(from types.Kind, f func(int64) int64) {
		fn := rising(f)
		if u.ofDay != nil {
			fn.open = byDay(from, func(days int64) (int64, bool) { return u.ofDay(days), true }).open
		}
		if u.span.Known {
			fn.bounds = func([]vec.Bounds) vec.Bounds { return u.span }
		}
		define(u.name(), kinds{from}, types.BigInt, fn)
	}
	ofPeriod := u.ofPeriod
	if u.ofDay != nil {
		part(types.Date, u.ofDay)
		part(types.Timestamp, func(t int64) int64 { return u.ofDay(dayOf(t)) })
	} else {
		part(types.Timestamp, func(t int64) int64 { return u.ofClock(clockOf(t)) })
		part(types.Time, u.ofClock)
		ofPeriod = func(p vec.Period) int64 { return u.ofClock(p.Micros) }
	}
	if ofPeriod != nil {
		define(u.name(), kinds{types.Interval}, types.BigInt,
			unary(readPeriods, (*call).ints, "", func(p vec.Period) (int64, bool) { return ofPeriod(p), true }))
	}
}

// unit returns the unit that the first argument names.
func (s *site) unit() (*unit, error) {
	name, err := s.constantText(0, "unit")
	if err != nil {
		return nil, err
	}
	if u := unitNamed(name); u != nil {
		return u, nil
	}
	var names []string
	for i := range units {
		names = append(names, units[i].name())
	}
	return nil, fault.New(fault.Value, "%s is not a unit of time%s", shown(s.args[0].Value), fault.Suggest(name, names))
}

// withUnit types a function whose signatures depend on the unit in its first argument.
func withUnit(signatures func(*unit) []signature) func(*site) (*Expr, error) {
	return func(s *site) (*Expr, error) {
		u, err := s.unit()
		if err != nil {
			return nil, err
		}
		s.args[0] = Const(vec.TextOf(u.name()))
		if sigs := signatures(u); sigs != nil {
			return s.resolveAmong(sigs...)
		}
		return nil, fault.New(fault.Unsupported, "%s does not take the unit %s", s.name, u.name())
	}
}

// floorTo returns the start of the unit that holds a timestamp, or nil if the unit has none.
func (u *unit) floorTo() func(int64) (int64, bool) {
	switch n := u.length; {
	case n.Months > 0:
		return func(t int64) (int64, bool) {
			month := monthNumber(dayOf(t))
			if years := int64(n.Months / 12); years > 0 {
				month = floorDiv(month, 12) / years * years * 12 // towards year 0, as decade() counts
			}
			return instant(monthStart(month-floorMod(month, int64(n.Months))), 0)
		}
	case n.Days == 7:
		return func(t int64) (int64, bool) { return instant(monday(dayOf(t)), 0) }
	case n.Days == 1:
		return func(t int64) (int64, bool) { return instant(dayOf(t), 0) }
	case n.Micros > 0:
		return func(t int64) (int64, bool) { floor := t - floorMod(t, n.Micros); return floor, floor <= t }
	case u.name() == "isoyear":
		return func(t int64) (int64, bool) { return instant(isoYearStart(isoYear(dayOf(t))), 0) }
	}
	return nil
}

func truncations(u *unit) []signature {
	floor := u.floorTo()
	if floor == nil {
		return nil
	}
	period := func(p vec.Period) (vec.Period, bool) {
		switch n := u.length; {
		case n.Micros > 0:
			p.Micros -= p.Micros % n.Micros
		case n.Days > 0:
			p.Days, p.Micros = p.Days-p.Days%n.Days, 0
		case n.Months > 0:
			p = months(p.Months - p.Months%n.Months)
		default:
			p = months(p.Months - p.Months%12)
		}
		return p, true
	}
	fn := unary(readInts, (*call).ints, outOfRange, floor)
	if u.length.Micros == 0 {
		fn.open = byDay(types.Timestamp, func(days int64) (int64, bool) {
			t, ok := instant(days, 0)
			start, startOK := floor(t)
			return start, ok && startOK
		}).open
	}
	return []signature{
		{kinds{types.Varchar, types.Timestamp}, types.Timestamp, &fn},
		{kinds{types.Varchar, types.Interval}, types.Interval, new(unary(readPeriods, (*call).periods, "", period))},
	}
}

// betweenInstants returns the signatures of a count of units from one time to another.
func betweenInstants(u *unit, count func(from, to int64) (int64, bool)) []signature {
	fn := new(pairwise(readInts, readInts, (*call).ints, outOfRange, count))
	sigs := []signature{{kinds{types.Varchar, types.Timestamp, types.Timestamp}, types.BigInt, fn}}
	if u.length.Micros > 0 {
		sigs = append(sigs, signature{kinds{types.Varchar, types.Time, types.Time}, types.BigInt, fn})
	}
	return sigs
}

func subtract(a, b int64) (int64, bool) {
	d := wide.From64(a).Sub(wide.From64(b))
	return d.Int64(), d.IsInt64()
}

// differences counts the boundaries crossed; for weeks, as in DuckDB, whole weeks.
func differences(u *unit) []signature {
	var index func(t int64) int64
	per := int64(1)
	switch n := u.length; {
	case n.Months > 0:
		index = func(t int64) int64 { return floorDiv(monthNumber(dayOf(t)), int64(n.Months)) }
	case n.Days > 0:
		index, per = dayOf, int64(n.Days)
	case n.Micros > 0:
		index = func(t int64) int64 { return floorDiv(t, n.Micros) }
	case u.name() == "isoyear":
		index = func(t int64) int64 { return isoYear(dayOf(t)) }
	default:
		return nil
	}
	return betweenInstants(u, func(from, to int64) (int64, bool) {
		d, ok := subtract(index(to), index(from))
		return d / per, ok
	})
}

// wholeUnits counts the complete units.
func wholeUnits(u *unit) []signature {
	n := u.length
	if n == (vec.Period{}) {
		return nil
	}
	return betweenInstants(u, func(from, to int64) (int64, bool) {
		if n.Months == 0 {
			d, ok := subtract(to, from)
			return d / (int64(n.Days)*microsPerDay + n.Micros), ok
		}
		sign := int64(1)
		if to < from {
			from, to, sign = to, from, -1
		}
		count := monthNumber(dayOf(to)) - monthNumber(dayOf(from))
		if day := addMonths(dayOf(from), count); day > dayOf(to) || day == dayOf(to) && clockOf(from) > clockOf(to) {
			count--
		}
		return sign * count / int64(n.Months), true
	})
}

// Buckets start from the first Monday of 2000, or if they are months, from its January.
const (
	originMonday = 10_959 * microsPerDay
	originMonth  = 2000 * 12
)

const badWidth = "the width must be positive, and either months or days and time; and the bucket in range"

// bucket returns the start of the bucket that holds t, counting from origin if there is one.
func bucket(width vec.Period, t, origin int64, hasOrigin bool) (int64, bool) {
	if width.Months > 0 && width.Days == 0 && width.Micros == 0 {
		first, month := int64(originMonth), monthNumber(dayOf(t))
		if hasOrigin {
			first = monthNumber(dayOf(origin))
		}
		return instant(monthStart(month-floorMod(month-first, int64(width.Months))), 0)
	}
	length, ok := instant(int64(width.Days), width.Micros)
	if !ok || length <= 0 || width.Months != 0 {
		return 0, false
	}
	if !hasOrigin {
		origin = originMonday
	}
	return subtract(t, floorMod(floorMod(t, length)-floorMod(origin, length), length))
}

func bindBucket(s *site) (*Expr, error) {
	fn := &function{fails: true, run: func(c *call) {
		width, t, out := c.args[0].periods(), c.args[1].ints(), c.ints()
		var origin view[int64]
		var offset view[vec.Period]
		if len(c.args) == 3 && c.args[2].Phys == vec.Periods {
			offset = c.args[2].periods()
		} else if len(c.args) == 3 {
			origin = c.args[2].ints()
		}
		for _, i := range c.rows() {
			var ok bool
			switch {
			case origin.data != nil:
				out[i], ok = bucket(width.at(i), t.at(i), origin.at(i), true)
			case offset.data == nil:
				out[i], ok = bucket(width.at(i), t.at(i), 0, false)
			default:
				if out[i], ok = shift(t.at(i), offset.at(i), -1); ok {
					out[i], ok = bucket(width.at(i), out[i], 0, false)
				}
				if ok {
					out[i], ok = shift(out[i], offset.at(i), 1)
				}
			}
			if !ok {
				c.fail(i, badWidth)
			}
		}
	}}
	isDate := s.args[1].Type.Kind == types.Date && (len(s.args) == 2 || s.args[2].Type.Kind != types.Timestamp)
	e, err := s.resolveAmong(
		signature{kinds{types.Interval, types.Timestamp}, types.Timestamp, fn},
		signature{kinds{types.Interval, types.Timestamp, types.Timestamp}, types.Timestamp, fn},
		signature{kinds{types.Interval, types.Timestamp, types.Interval}, types.Timestamp, fn},
	)
	if err != nil || !isDate {
		return e, err
	}
	return Cast(e, types.Of(types.Date), s.offset)
}

func defineEpochs() {
	seconds := func(tens int) function {
		return unary(readInts, (*call).floats, "", func(t int64) (float64, bool) {
			return wide.Quotient(wide.From64(t), wide.From64(1), tens), true
		})
	}
	times := func(factor int64) function {
		return unary(readInts, (*call).ints, outOfRange, func(x int64) (int64, bool) { return multiply(x, factor) })
	}
	same := function{cheap: true, run: (*call).pass}
	define("epoch", kinds{types.TimestampNS}, types.Double, seconds(-9))
	define("epoch_ns", kinds{types.TimestampNS}, types.BigInt, same)
	for _, k := range (kinds{types.Timestamp, types.Time}) {
		define("epoch", kinds{k}, types.Double, seconds(-6))
		define("epoch_ms", kinds{k}, types.BigInt, rising(thousandths))
		define("epoch_us", kinds{k}, types.BigInt, same)
		define("epoch_ns", kinds{k}, types.BigInt, times(1000))
	}
	define("epoch", kinds{types.Interval}, types.Double, unary(readPeriods, (*call).floats, "", func(p vec.Period) (float64, bool) {
		const yearExcess = 5*microsPerDay + 6*microsPerHour // a year is 365.25 days here, not 12 × 30
		return wide.Quotient(p.Length().Add(wide.Mul64(int64(p.Months/12), yearExcess)), wide.From64(1), -6), true
	}))
	for name, tens := range map[string]int{"epoch_ms": -3, "epoch_us": 0, "epoch_ns": 3} {
		define(name, kinds{types.Interval}, types.BigInt, unary(readPeriods, (*call).ints, outOfRange, func(p vec.Period) (int64, bool) {
			x, ok := addDigits(dropDigits(p.Length(), max(0, -tens), towardZero), max(0, tens))
			return x.Int64(), ok && x.IsInt64()
		}))
	}
	define("epoch_ms", kinds{types.BigInt}, types.Timestamp, times(1000))
	define("make_timestamp_ms", kinds{types.BigInt}, types.Timestamp, times(1000))
	define("make_timestamp", kinds{types.BigInt}, types.Timestamp, same)
	define("make_timestamp_ns", kinds{types.BigInt}, types.TimestampNS, same)
	define("to_timestamp", kinds{types.BigInt}, types.Timestamp, times(microsPerSecond))
	define("to_timestamp", kinds{types.Double}, types.Timestamp, unary(readFloats, (*call).ints, outOfRange, func(x float64) (int64, bool) {
		return wholeMicros(x, microsPerSecond)
	}))
}

// wholeMicros returns x units of the given length, to the nearest microsecond.
func wholeMicros(x, unit float64) (int64, bool) {
	r := math.RoundToEven(float64(x * unit))
	if !(math.Abs(r) < 0x1p63) {
		return 0, false
	}
	return int64(r), true
}

// timeOf returns the microseconds since midnight, and whether there is such a TIME.
func timeOf(hour, minute int64, second float64) (int64, bool) {
	t, ok := wholeMicros(second, microsPerSecond)
	if !ok || hour < 0 || hour > 24 || minute < 0 || minute > 59 || t < 0 || t > microsPerMinute {
		return 0, false
	}
	t += hour*microsPerHour + minute*microsPerMinute
	return t, t <= microsPerDay
}

func defineMakers() {
	const whole = types.BigInt
	maker := func(date, clock bool) function {
		return function{fails: true, run: func(c *call) {
			var parts [5]view[int64]
			var second view[float64]
			for k := range c.args {
				if c.args[k].Type.IsFloat() {
					second = c.args[k].floats()
				} else {
					parts[k] = c.args[k].ints()
				}
			}
			out, hour := c.ints(), len(c.args)-3
			for _, i := range c.rows() {
				days, t, ok := int64(0), int64(0), true
				if date {
					days, ok = dateOf(parts[0].at(i), parts[1].at(i), parts[2].at(i))
				}
				if out[i] = days; ok && clock {
					if t, ok = timeOf(parts[hour].at(i), parts[hour+1].at(i), second.at(i)); ok {
						out[i], ok = instant(days, t)
					}
				}
				if !ok {
					c.fail(i, noSuchTime)
				}
			}
		}}
	}
	define("make_date", kinds{whole, whole, whole}, types.Date, maker(true, false))
	define("make_date", kinds{whole}, types.Date, unary(readInts, (*call).ints, outOfRange, func(d int64) (int64, bool) { return d, fits32(d) }))
	define("make_time", kinds{whole, whole, types.Double}, types.Time, maker(false, true))
	define("make_timestamp", kinds{whole, whole, whole, whole, whole, types.Double}, types.Timestamp, maker(true, true))
}
