package function

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

func (r *Registry) addDates() {
	for i := range calendar.Units {
		r.addPart(&calendar.Units[i])
	}
	r.bound("date_part,datepart", "(units VARCHAR[], t TIMESTAMP|TIME|INTERVAL) STRUCT", "those parts of t, as fields", bindDateParts)
	r.bound("date_part,datepart", "(unit VARCHAR, t TIMESTAMP|TIME|INTERVAL) BIGINT", "that part of t, as extract(unit FROM t) gives it", bindDatePart)
	r.bound("date_trunc,datetrunc", "(unit VARCHAR, t TIMESTAMP|INTERVAL) TIMESTAMP|INTERVAL", "the start of the unit that holds t, or an interval without its smaller parts", withUnit(truncations))
	r.bound("date_diff,datediff", "(unit VARCHAR, from TIMESTAMP|TIME, to TIMESTAMP|TIME) BIGINT", "the boundaries crossed; for weeks, the days between them over 7", withUnit(differences))
	r.bound("date_sub,datesub", "(unit VARCHAR, from TIMESTAMP|TIME, to TIMESTAMP|TIME) BIGINT", "the complete units between them", withUnit(wholeUnits))
	r.bound("date_add", "(t ANY, span INTERVAL) ANY", "t + span", operator("+"))
	r.bound("time_bucket", "(width INTERVAL, t DATE|TIMESTAMP|TIME, [origin TIMESTAMP|TIME|INTERVAL]) DATE|TIMESTAMP|TIME", "the start of the bucket that holds t", bindBucket)
	r.fixed("last_day", "(day DATE) DATE", "the last day of the month", expr.Unary(readInts, (*call).Ints, expr.OutOfRange, lastDay))
	r.fixed("last_day", "(t TIMESTAMP) DATE", "the last day of the month", expr.Rising(func(t int64) int64 { d, _ := lastDay(calendar.DayOf(t)); return d }))
	r.bound("days_in_month", "(t DATE|TIMESTAMP) BIGINT", "the days in t's month", then(alias("last_day"), "day"))
	r.fixed("julian", "(t TIMESTAMP) DOUBLE", "the Julian day number, with the time since midnight as a fraction", expr.Unary(readInts, (*call).Floats, "", julian))
	r.fixed("nanosecond", "(t TIMESTAMP_NS) BIGINT", "the seconds, in nanoseconds", expr.MapInts(func(t int64) int64 { return calendar.FloorMod(t, 60e9) }))
	r.bound("nanosecond", "(t TIMESTAMP|TIME|INTERVAL) BIGINT", "the seconds, in nanoseconds", bindNanosecond)
	r.fixed("floor_microseconds", "(t TIMESTAMP_NS) TIMESTAMP", "t rounded down, as functions that work in microseconds take it", expr.FloorMicroseconds())
	r.bound("date", "(x ANY) DATE", "x::DATE", func(s *site) (*expr.Expr, error) { return expr.Cast(s.Args[0], types.Of(types.Date), s.Offset) })
}

// otherParts are those that date_part takes beside the units.
var otherParts = []string{"epoch", "julian", "nanosecond", "timezone", "timezone_hour", "timezone_minute"}

func bindDatePart(s *site) (*expr.Expr, error) {
	if name := strings.ToLower(s.Args[0].Value.Text); s.Args[0].IsText() && slices.Contains(otherParts, name) {
		return s.call(name, s.Args[1])
	}
	u, err := s.unit()
	if err != nil {
		return nil, err
	}
	return s.call(u.Name(), s.Args[1])
}

func bindDateParts(s *site) (*expr.Expr, error) {
	units, t := s.Args[0], s.Args[1]
	if units.Type != textList || units.Op != expr.OpConst || len(units.Value.List) == 0 {
		return nil, nil
	}
	var fields []types.Field
	s.Args = nil
	for _, name := range units.Value.List {
		part, err := s.call("date_part", expr.Const(name), t)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(fields, func(f types.Field) bool { return strings.EqualFold(f.Name, name.Text) }) {
			return nil, fault.New(fault.Value, "the unit %s is listed twice", name.Text)
		}
		fields, s.Args = append(fields, types.Field{Name: name.Text, Type: part.Type}), append(s.Args, part)
	}
	return s.Apply(types.StructOf(fields), &expr.Function{Open: func() expr.Kernel {
		parts := make([]*vec.Vector, len(fields))
		return func(c *call) {
			for k := range parts {
				parts[k] = c.Args[k].Vector
			}
			c.Out = c.Buf.Pack(c.Type(), parts, c.N)
		}
	}})
}

func julian(t int64) (float64, bool) {
	const daysTo1970 = 2_440_588
	return wide.Quotient(wide.From64(t).Add(wide.Mul64(daysTo1970, calendar.MicrosPerDay)), wide.From64(calendar.MicrosPerDay), 0), true
}

func bindNanosecond(s *site) (*expr.Expr, error) {
	if s.Args[0].Type.Kind == types.TimestampNS {
		return nil, nil
	}
	micros, err := s.call("microsecond", s.Args...)
	if err != nil {
		return nil, s.Mismatch()
	}
	return s.call("*", micros, wholeConstant(1000))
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

// ofClock takes a unit of the clock from timestamps.
func ofClock(u *calendar.Unit) expr.Function {
	return expr.Function{
		Bounds: func([]vec.Bounds) vec.Bounds { return u.Span },
		Run: func(c *call) {
			x, out, f := c.Args[0].Ints(), c.Ints(), u.OfClock
			for _, i := range c.Rows() {
				out[i] = f(calendar.ClockOf(x.At(i)))
			}
		},
	}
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
		define(types.Timestamp, ofClock(u))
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
