package function

import (
	"cmp"
	"math/bits"
	"strings"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func (r *Registry) addDates() {
	for i := range calendar.Units {
		r.addPart(&calendar.Units[i])
	}
	r.bound("date_part,datepart", "(unit VARCHAR, t TIMESTAMP|TIME|INTERVAL) BIGINT", "that part of t, as extract(unit FROM t) gives it", bindDatePart)
	r.bound("date_trunc,datetrunc", "(unit VARCHAR, t TIMESTAMP|INTERVAL) TIMESTAMP|INTERVAL", "the start of the unit that holds t, or an interval without its smaller parts", withUnit(truncations))
	r.bound("date_diff,datediff", "(unit VARCHAR, from TIMESTAMP|TIME, to TIMESTAMP|TIME) BIGINT", "the boundaries crossed; for weeks, the days between them over 7", withUnit(differences))
	r.bound("date_sub,datesub", "(unit VARCHAR, from TIMESTAMP|TIME, to TIMESTAMP|TIME) BIGINT", "the complete units between them", withUnit(wholeUnits))
	r.bound("date_add", "(t ANY, span INTERVAL) ANY", "t + span", operator("+"))
	r.bound("time_bucket", "(width INTERVAL, t TIMESTAMP, [origin TIMESTAMP|INTERVAL]) TIMESTAMP", "the start of the bucket that holds t", bindBucket)
	r.fixed("last_day", "(day DATE) DATE", "the last day of the month", expr.Unary(readInts, (*call).Ints, expr.OutOfRange, lastDay))
	r.fixed("last_day", "(t TIMESTAMP) DATE", "the last day of the month", expr.Rising(func(t int64) int64 { d, _ := lastDay(calendar.DayOf(t)); return d }))
	r.fixed("floor_microseconds", "(t TIMESTAMP_NS) TIMESTAMP", "t rounded down, as functions that work in microseconds take it", expr.FloorMicroseconds())
	r.bound("date", "(x ANY) DATE", "x::DATE", func(s *site) (*expr.Expr, error) { return expr.Cast(s.Args[0], types.Of(types.Date), s.Offset) })
}

func bindDatePart(s *site) (*expr.Expr, error) {
	if s.Args[0].IsText() && strings.EqualFold(s.Args[0].Value.Text, "epoch") {
		return s.call("epoch", s.Args[1])
	}
	u, err := s.unit()
	if err != nil {
		return nil, err
	}
	return s.call(u.Name(), s.Args[1])
}

func lastDay(days int64) (int64, bool) {
	last := calendar.MonthStart(calendar.MonthNumber(days)+1) - 1
	return last, calendar.Fits32(last)
}

// byDay is a function of the day alone, for dates or timestamps. It remembers the results
// for the days that it has seen, since many rows fall on each.
func byDay(from types.Kind, f func(days int64) (int64, bool)) expr.Function {
	const remembered = 1024
	type memo struct {
		day    int32 // every timestamp's day fits
		filled bool
		result int64
	}
	return expr.Function{Open: func() expr.Kernel {
		var memos []memo
		return func(c *call) {
			if size := min(remembered, 1<<bits.Len(uint(c.N))); len(memos) < size {
				memos = make([]memo, size)
			}
			x, out := c.Args[len(c.Args)-1].Ints(), c.Ints()
			for _, i := range c.Rows() {
				day := x.At(i)
				if from == types.Timestamp {
					day = calendar.DayOf(day)
				}
				m := &memos[int(day)&(len(memos)-1)]
				if !m.filled || m.day != int32(day) {
					m.day = int32(day)
					if m.result, m.filled = f(day); !m.filled {
						c.Fail(i, expr.OutOfRange)
					}
				}
				out[i] = m.result
			}
		}
	}}
}

// parts describes the units that are not simply a field of the calendar or the clock, and gives their other names.
var parts = map[string]struct{ aliases, description string }{
	"week":        {",weekofyear", "the ISO week, from 1 to 53"},
	"day":         {",dayofmonth", "the day of the month"},
	"millisecond": {"", "the seconds, in milliseconds"},
	"microsecond": {"", "the seconds, in microseconds"},
	"dayofweek":   {",weekday", "the weekday, from 0 for Sunday"},
	"isodow":      {"", "the weekday, from 1 for Monday"},
	"dayofyear":   {"", "the day of the year, from 1"},
	"isoyear":     {"", "the year that the ISO week belongs to"},
	"yearweek":    {"", "the ISO year and week, as in 202510"},
	"era":         {"", "0 before year 1, and 1 from then on"},
}

// addPart adds the function that is named after a unit.
func (r *Registry) addPart(u *calendar.Unit) {
	var sigs []expr.Signature
	var takes []string
	define := func(from types.Kind, fn expr.Function) {
		sigs, takes = append(sigs, signature(kinds{from}, types.BigInt, &fn)), append(takes, types.Of(from).String())
	}
	part := func(from types.Kind, f func(int64) int64) {
		fn := expr.Rising(f)
		if u.OfDay != nil {
			fn.Open = byDay(from, func(days int64) (int64, bool) { return u.OfDay(days), true }).Open
		}
		if u.Span.Known {
			fn.Bounds = func([]vec.Bounds) vec.Bounds { return u.Span }
		}
		define(from, fn)
	}
	ofPeriod := u.OfPeriod
	if u.OfDay != nil {
		part(types.Date, u.OfDay)
		part(types.Timestamp, func(t int64) int64 { return u.OfDay(calendar.DayOf(t)) })
	} else {
		part(types.Timestamp, func(t int64) int64 { return u.OfClock(calendar.ClockOf(t)) })
		part(types.Time, u.OfClock)
		ofPeriod = func(p vec.Period) int64 { return u.OfClock(p.Micros) }
	}
	if ofPeriod != nil {
		define(types.Interval, expr.Unary(readPeriods, (*call).Ints, "", func(p vec.Period) (int64, bool) { return ofPeriod(p), true }))
	}
	p := parts[u.Name()]
	r.bound(u.Name()+p.aliases, "(t "+strings.Join(takes, "|")+") BIGINT", cmp.Or(p.description, "the "+u.Name()+" of t"), among(sigs...))
}

// unit returns the unit that the first argument names.
func (s *site) unit() (*calendar.Unit, error) {
	name, err := s.ConstantText(0, "unit")
	if err != nil {
		return nil, err
	}
	if u := calendar.UnitNamed(name); u != nil {
		return u, nil
	}
	var names []string
	for i := range calendar.Units {
		names = append(names, calendar.Units[i].Name())
	}
	return nil, fault.New(fault.Value, "%s is not a unit of time%s", expr.Shown(s.Args[0].Value), fault.Suggest(name, names))
}

// withUnit types a function whose signatures depend on the unit in its first argument.
func withUnit(signatures func(*calendar.Unit) []expr.Signature) binder {
	return func(s *site) (*expr.Expr, error) {
		u, err := s.unit()
		if err != nil {
			return nil, err
		}
		s.Args[0] = expr.Const(vec.TextOf(u.Name()))
		if sigs := signatures(u); sigs != nil {
			return s.Resolve(sigs...)
		}
		return nil, fault.New(fault.Unsupported, "%s does not take the unit %s", s.Name, u.Name())
	}
}

// floorTo returns the start of the unit that holds a timestamp, or nil if the unit has none.
func floorTo(u *calendar.Unit) func(int64) (int64, bool) {
	switch n := u.Length; {
	case n.Months > 0:
		return func(t int64) (int64, bool) {
			month := calendar.MonthNumber(calendar.DayOf(t))
			if years := int64(n.Months / 12); years > 0 {
				month = calendar.FloorDiv(month, 12) / years * years * 12 // towards year 0, as decade() counts
			}
			return calendar.Instant(calendar.MonthStart(month-calendar.FloorMod(month, int64(n.Months))), 0)
		}
	case n.Days == 7:
		return func(t int64) (int64, bool) { return calendar.Instant(calendar.Monday(calendar.DayOf(t)), 0) }
	case n.Days == 1:
		return func(t int64) (int64, bool) { return calendar.Instant(calendar.DayOf(t), 0) }
	case n.Micros > 0:
		return func(t int64) (int64, bool) { floor := t - calendar.FloorMod(t, n.Micros); return floor, floor <= t }
	case u.Name() == "isoyear":
		return func(t int64) (int64, bool) {
			return calendar.Instant(calendar.ISOYearStart(calendar.ISOYear(calendar.DayOf(t))), 0)
		}
	}
	return nil
}

func truncations(u *calendar.Unit) []expr.Signature {
	floor := floorTo(u)
	if floor == nil {
		return nil
	}
	period := func(p vec.Period) (vec.Period, bool) {
		switch n := u.Length; {
		case n.Micros > 0:
			p.Micros -= p.Micros % n.Micros
		case n.Days > 0:
			p.Days, p.Micros = p.Days-p.Days%n.Days, 0
		case n.Months > 0:
			p = calendar.Months(p.Months - p.Months%n.Months)
		default:
			p = calendar.Months(p.Months - p.Months%12)
		}
		return p, true
	}
	fn := expr.Unary(readInts, (*call).Ints, expr.OutOfRange, floor)
	if u.Length.Micros == 0 {
		fn.Open = byDay(types.Timestamp, func(days int64) (int64, bool) {
			t, ok := calendar.Instant(days, 0)
			start, startOK := floor(t)
			return start, ok && startOK
		}).Open
	}
	return []expr.Signature{
		signature(kinds{types.Varchar, types.Timestamp}, types.Timestamp, &fn),
		signature(kinds{types.Varchar, types.Interval}, types.Interval, new(expr.Unary(readPeriods, (*call).Periods, "", period))),
	}
}

// betweenInstants returns the signatures of a count of units from one time to another.
func betweenInstants(u *calendar.Unit, count func(from, to int64) (int64, bool)) []expr.Signature {
	fn := new(expr.Pairwise(readInts, readInts, (*call).Ints, expr.OutOfRange, count))
	sigs := []expr.Signature{signature(kinds{types.Varchar, types.Timestamp, types.Timestamp}, types.BigInt, fn)}
	if u.Length.Micros > 0 {
		sigs = append(sigs, signature(kinds{types.Varchar, types.Time, types.Time}, types.BigInt, fn))
	}
	return sigs
}

// differences counts the boundaries crossed; for weeks, as in DuckDB, whole weeks.
func differences(u *calendar.Unit) []expr.Signature {
	var index func(t int64) int64
	per := int64(1)
	switch n := u.Length; {
	case n.Months > 0:
		index = func(t int64) int64 {
			return calendar.FloorDiv(calendar.MonthNumber(calendar.DayOf(t)), int64(n.Months))
		}
	case n.Days > 0:
		index, per = calendar.DayOf, int64(n.Days)
	case n.Micros > 0:
		index = func(t int64) int64 { return calendar.FloorDiv(t, n.Micros) }
	case u.Name() == "isoyear":
		index = func(t int64) int64 { return calendar.ISOYear(calendar.DayOf(t)) }
	default:
		return nil
	}
	return betweenInstants(u, func(from, to int64) (int64, bool) {
		d, ok := calendar.Subtract(index(to), index(from))
		return d / per, ok
	})
}

// wholeUnits counts the complete units.
func wholeUnits(u *calendar.Unit) []expr.Signature {
	n := u.Length
	if n == (vec.Period{}) {
		return nil
	}
	return betweenInstants(u, func(from, to int64) (int64, bool) {
		if n.Months == 0 {
			d, ok := calendar.Subtract(to, from)
			return d / (int64(n.Days)*calendar.MicrosPerDay + n.Micros), ok
		}
		sign := int64(1)
		if to < from {
			from, to, sign = to, from, -1
		}
		count := calendar.MonthNumber(calendar.DayOf(to)) - calendar.MonthNumber(calendar.DayOf(from))
		if day := calendar.AddMonths(calendar.DayOf(from), count); day > calendar.DayOf(to) || day == calendar.DayOf(to) && calendar.ClockOf(from) > calendar.ClockOf(to) {
			count--
		}
		return sign * count / int64(n.Months), true
	})
}

// Buckets start from the first Monday of 2000, or if they are months, from its January.
const (
	originMonday = 10_959 * calendar.MicrosPerDay
	originMonth  = 2000 * 12
)

const badWidth = "the width must be positive, and either months or days and time; and the bucket in range"

// bucket returns the start of the bucket that holds t, counting from origin if there is one.
func bucket(width vec.Period, t, origin int64, hasOrigin bool) (int64, bool) {
	if width.Months > 0 && width.Days == 0 && width.Micros == 0 {
		first, month := int64(originMonth), calendar.MonthNumber(calendar.DayOf(t))
		if hasOrigin {
			first = calendar.MonthNumber(calendar.DayOf(origin))
		}
		return calendar.Instant(calendar.MonthStart(month-calendar.FloorMod(month-first, int64(width.Months))), 0)
	}
	length, ok := calendar.Instant(int64(width.Days), width.Micros)
	if !ok || length <= 0 || width.Months != 0 {
		return 0, false
	}
	if !hasOrigin {
		origin = originMonday
	}
	return calendar.Subtract(t, calendar.FloorMod(calendar.FloorMod(t, length)-calendar.FloorMod(origin, length), length))
}

func bindBucket(s *site) (*expr.Expr, error) {
	fn := &expr.Function{Fails: true, Run: func(c *call) {
		width, t, out := c.Args[0].Periods(), c.Args[1].Ints(), c.Ints()
		var origin expr.View[int64]
		var offset expr.View[vec.Period]
		if len(c.Args) == 3 && c.Args[2].Phys == vec.Periods {
			offset = c.Args[2].Periods()
		} else if len(c.Args) == 3 {
			origin = c.Args[2].Ints()
		}
		for _, i := range c.Rows() {
			var ok bool
			switch {
			case origin.Data != nil:
				out[i], ok = bucket(width.At(i), t.At(i), origin.At(i), true)
			case offset.Data == nil:
				out[i], ok = bucket(width.At(i), t.At(i), 0, false)
			default:
				if out[i], ok = calendar.Shift(t.At(i), offset.At(i), -1); ok {
					out[i], ok = bucket(width.At(i), out[i], 0, false)
				}
				if ok {
					out[i], ok = calendar.Shift(out[i], offset.At(i), 1)
				}
			}
			if !ok {
				c.Fail(i, badWidth)
			}
		}
	}}
	isDate := s.Args[1].Type.Kind == types.Date && (len(s.Args) == 2 || s.Args[2].Type.Kind != types.Timestamp)
	e, err := s.Resolve(
		signature(kinds{types.Interval, types.Timestamp}, types.Timestamp, fn),
		signature(kinds{types.Interval, types.Timestamp, types.Timestamp}, types.Timestamp, fn),
		signature(kinds{types.Interval, types.Timestamp, types.Interval}, types.Timestamp, fn),
	)
	if err != nil || !isDate {
		return e, err
	}
	return expr.Cast(e, types.Of(types.Date), s.Offset)
}
