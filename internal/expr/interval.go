package expr

import (
	"math"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

func init() {
	const date, clock, stamp, nano, span = types.Date, types.Time, types.Timestamp, types.TimestampNS, types.Interval
	ints, periods := (*call).ints, (*call).periods

	define("-", kinds{date, date}, types.BigInt, pairwise(readInts, readInts, ints, "", subtract))
	for name, sign := range map[string]int64{"+": 1, "-": -1} {
		either := func(a, b, result types.Kind, fn function) {
			if define(name, kinds{a, b}, result, fn); sign > 0 {
				define(name, kinds{b, a}, result, swapped(fn))
			}
		}
		either(date, types.BigInt, date, pairwise(readInts, readInts, ints, outOfRange, func(d, n int64) (int64, bool) {
			return d + sign*n, fits32(n>>1) && fits32(d+sign*n)
		}))
		define(name, kinds{span, span}, span, pairwise(readPeriods, readPeriods, periods, outOfRange, func(a, b vec.Period) (vec.Period, bool) {
			x, y := scaledPeriod(a, 1), scaledPeriod(b, sign)
			return periodSum{x.months.Add(y.months), x.days.Add(y.days), x.micros.Add(y.micros)}.period()
		}))
		either(nano, span, nano, pairwise(readInts, readPeriods, ints, outOfRange, func(t int64, p vec.Period) (int64, bool) {
			moved, ok := shift(floorDiv(t, 1000), p, sign)
			r := wide.Mul64(moved, 1000).Add(wide.From64(floorMod(t, 1000)))
			return r.Int64(), ok && r.IsInt64()
		}))
		either(stamp, span, stamp, pairwise(readInts, readPeriods, ints, outOfRange, func(t int64, p vec.Period) (int64, bool) {
			return shift(t, p, sign)
		}))
		either(clock, span, clock, pairwise(readInts, readPeriods, ints, "", func(t int64, p vec.Period) (int64, bool) {
			return clockOf(t + sign*(p.Micros%microsPerDay)), true
		}))
		if sign > 0 {
			either(date, clock, stamp, pairwise(readInts, readInts, ints, outOfRange, instant))
		}
	}
	special("date_add", 2, 2, func(s *site) (*Expr, error) { return Call("+", s.offset, s.args...) })
	define("-", kinds{stamp, stamp}, span, pairwise(readInts, readInts, periods, outOfRange, func(a, b int64) (vec.Period, bool) {
		d, ok := subtract(a, b)
		return vec.Period{Days: int32(d / microsPerDay), Micros: d % microsPerDay}, ok
	}))
	define("-", kinds{span}, span, unary(readPeriods, periods, outOfRange, func(p vec.Period) (vec.Period, bool) {
		return scaledPeriod(p, -1).period()
	}))
	define("age", kinds{stamp, stamp}, span, pairwise(readInts, readInts, periods, "", age))

	whole := pairwise(readPeriods, readInts, periods, outOfRange, func(p vec.Period, n int64) (vec.Period, bool) {
		return scaledPeriod(p, n).period()
	})
	fractional := pairwise(readPeriods, readFloats, periods, outOfRange, func(p vec.Period, x float64) (vec.Period, bool) {
		return cascade(float64(float64(p.Months)*x), float64(float64(p.Days)*x), float64(float64(p.Micros)*x))
	})
	define("*", kinds{span, types.BigInt}, span, whole)
	define("*", kinds{types.BigInt, span}, span, swapped(whole))
	define("*", kinds{span, types.Double}, span, fractional)
	define("*", kinds{types.Double, span}, span, swapped(fractional))
	define("/", kinds{span, types.Double}, span, pairwise(readPeriods, readFloats, periods, "the divisor is zero, or the result out of range",
		func(p vec.Period, x float64) (vec.Period, bool) {
			return cascade(float64(p.Months)/x, float64(p.Days)/x, float64(p.Micros)/x)
		}))

	for name, u := range map[string]string{
		"to_millennia": "millennium", "to_centuries": "century", "to_decades": "decade", "to_years": "year", "to_quarters": "quarter",
		"to_months": "month", "to_weeks": "week", "to_days": "day", "to_hours": "hour", "to_minutes": "minute",
		"to_seconds": "second", "to_milliseconds": "millisecond", "to_microseconds": "microsecond",
	} {
		length := unitNamed(u).length
		define(name, kinds{types.BigInt}, span, unary(readInts, periods, outOfRange, func(n int64) (vec.Period, bool) {
			return scaledPeriod(length, n).period()
		}))
		if u == "second" || u == "millisecond" {
			define(name, kinds{types.Double}, span, unary(readFloats, periods, outOfRange, func(x float64) (vec.Period, bool) {
				n, ok := wholeMicros(x, float64(length.Micros))
				return micros(n), ok
			}))
		}
	}
}

// swapped is fn with its two arguments the other way round.
func swapped(fn function) function {
	run := fn.run
	fn.run = func(c *call) {
		c.args[0], c.args[1] = c.args[1], c.args[0]
		run(c)
		c.args[0], c.args[1] = c.args[1], c.args[0]
	}
	return fn
}

func scaledPeriod(p vec.Period, n int64) periodSum {
	return periodSum{wide.Mul64(int64(p.Months), n), wide.Mul64(int64(p.Days), n), wide.Mul64(p.Micros, n)}
}

// shift moves a timestamp by sign × p: first the months, then the days, then the time.
func shift(t int64, p vec.Period, sign int64) (int64, bool) {
	days := addMonths(dayOf(t), sign*int64(p.Months)) + sign*int64(p.Days)
	return instant(days+sign*(p.Micros/microsPerDay), clockOf(t)+sign*(p.Micros%microsPerDay))
}

// cascade makes an interval of fractional parts, passing each fraction down to
// the next unit at the precision that DuckDB and PostgreSQL do.
func cascade(months, days, micros float64) (vec.Period, bool) {
	if !(math.Abs(months) <= math.MaxInt32 && math.Abs(days) <= math.MaxInt32) {
		return vec.Period{}, false
	}
	sixPlaces := func(x float64) float64 { return math.RoundToEven(float64(x*1e6)) / 1e6 }
	wholeMonths, partMonth := math.Modf(months)
	wholeDays, partDay := math.Modf(days)
	monthDays, monthPartDay := math.Modf(sixPlaces(float64(partMonth * vec.DaysPerMonth)))
	seconds := sixPlaces(float64((partDay + monthPartDay) * 86400))
	carried := math.Trunc(seconds / 86400)
	seconds -= float64(carried * 86400)
	n, ok := wholeMicros(micros+float64(seconds*microsPerSecond), 1)
	total := int64(wholeDays + monthDays + carried)
	return vec.Period{Months: int32(wholeMonths), Days: int32(total), Micros: n}, ok && fits32(total)
}

// age subtracts field by field, borrowing from the earlier timestamp's month.
func age(a, b int64) (vec.Period, bool) {
	if a < b {
		p, _ := age(b, a)
		return scaledPeriod(p, -1).period()
	}
	monthA, monthB := monthNumber(dayOf(a)), monthNumber(dayOf(b))
	count, days, t := monthA-monthB, dayOf(a)-monthStart(monthA)-(dayOf(b)-monthStart(monthB)), clockOf(a)-clockOf(b)
	if t < 0 {
		days, t = days-1, t+microsPerDay
	}
	if days < 0 {
		count, days = count-1, days+monthLength(monthB)
	}
	return vec.Period{Months: int32(count), Days: int32(days), Micros: t}, true
}
