package expr

import (
	"math"
	"sync"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// WholeMicros returns x units of the given length, to the nearest microsecond.
func WholeMicros(x, unit float64) (int64, bool) {
	r := math.RoundToEven(float64(x * unit))
	if !(math.Abs(r) < 0x1p63) {
		return 0, false
	}
	return int64(r), true
}

// temporalOperators gives the signatures of + - * and / on dates, times and intervals.
var temporalOperators = sync.OnceValue(func() map[string][]Signature {
	all := map[string][]Signature{}
	define := func(name string, params kinds, result types.Kind, fn Function) {
		all[name] = append(all[name], Signature{params, result, &fn})
	}
	const date, clock, stamp, nano, span = types.Date, types.Time, types.Timestamp, types.TimestampNS, types.Interval
	ints, periods := (*Invocation).Ints, (*Invocation).Periods

	define("-", kinds{date, date}, types.BigInt, Pairwise(readInts, readInts, ints, "", calendar.Subtract))
	for name, sign := range map[string]int64{"+": 1, "-": -1} {
		either := func(a, b, result types.Kind, fn Function) {
			if define(name, kinds{a, b}, result, fn); sign > 0 {
				define(name, kinds{b, a}, result, swapped(fn))
			}
		}
		either(date, types.BigInt, date, Pairwise(readInts, readInts, ints, OutOfRange, func(d, n int64) (int64, bool) {
			return d + sign*n, calendar.Fits32(n>>1) && calendar.Fits32(d+sign*n)
		}))
		define(name, kinds{span, span}, span, Pairwise(readPeriods, readPeriods, periods, OutOfRange, func(a, b vec.Period) (vec.Period, bool) {
			x, y := ScaledPeriod(a, 1), ScaledPeriod(b, sign)
			return periodSum{x.months.Add(y.months), x.days.Add(y.days), x.micros.Add(y.micros)}.Period()
		}))
		either(nano, span, nano, Pairwise(readInts, readPeriods, ints, OutOfRange, func(t int64, p vec.Period) (int64, bool) {
			moved, ok := calendar.Shift(calendar.FloorDiv(t, 1000), p, sign)
			r := wide.Mul64(moved, 1000).Add(wide.From64(calendar.FloorMod(t, 1000)))
			return r.Int64(), ok && r.IsInt64()
		}))
		either(stamp, span, stamp, Pairwise(readInts, readPeriods, ints, OutOfRange, func(t int64, p vec.Period) (int64, bool) {
			return calendar.Shift(t, p, sign)
		}))
		either(clock, span, clock, Pairwise(readInts, readPeriods, ints, "", func(t int64, p vec.Period) (int64, bool) {
			return calendar.ClockOf(t + sign*(p.Micros%calendar.MicrosPerDay)), true
		}))
		if sign > 0 {
			either(date, clock, stamp, Pairwise(readInts, readInts, ints, OutOfRange, calendar.Instant))
		}
	}
	define("-", kinds{stamp, stamp}, span, Pairwise(readInts, readInts, periods, OutOfRange, func(a, b int64) (vec.Period, bool) {
		d, ok := calendar.Subtract(a, b)
		return vec.Period{Days: int32(d / calendar.MicrosPerDay), Micros: d % calendar.MicrosPerDay}, ok
	}))
	define("-", kinds{span}, span, Unary(readPeriods, periods, OutOfRange, func(p vec.Period) (vec.Period, bool) {
		return ScaledPeriod(p, -1).Period()
	}))

	whole := Pairwise(readPeriods, readInts, periods, OutOfRange, func(p vec.Period, n int64) (vec.Period, bool) {
		return ScaledPeriod(p, n).Period()
	})
	fractional := Pairwise(readPeriods, readFloats, periods, OutOfRange, func(p vec.Period, x float64) (vec.Period, bool) {
		return cascade(float64(float64(p.Months)*x), float64(float64(p.Days)*x), float64(float64(p.Micros)*x))
	})
	define("*", kinds{span, types.BigInt}, span, whole)
	define("*", kinds{types.BigInt, span}, span, swapped(whole))
	define("*", kinds{span, types.Double}, span, fractional)
	define("*", kinds{types.Double, span}, span, swapped(fractional))
	define("/", kinds{span, types.Double}, span, Pairwise(readPeriods, readFloats, periods, "the divisor is zero, or the result out of range",
		func(p vec.Period, x float64) (vec.Period, bool) {
			return cascade(float64(p.Months)/x, float64(p.Days)/x, float64(p.Micros)/x)
		}))
	return all
})

// swapped is fn with its two arguments the other way round.
func swapped(fn Function) Function {
	run := fn.Run
	fn.Run = func(c *Invocation) {
		c.Args[0], c.Args[1] = c.Args[1], c.Args[0]
		run(c)
		c.Args[0], c.Args[1] = c.Args[1], c.Args[0]
	}
	return fn
}

// ScaledPeriod returns p × n, which may not fit an interval.
func ScaledPeriod(p vec.Period, n int64) periodSum {
	return periodSum{wide.Mul64(int64(p.Months), n), wide.Mul64(int64(p.Days), n), wide.Mul64(p.Micros, n)}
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
	n, ok := WholeMicros(micros+float64(seconds*calendar.MicrosPerSecond), 1)
	total := int64(wholeDays + monthDays + carried)
	return vec.Period{Months: int32(wholeMonths), Days: int32(total), Micros: n}, ok && calendar.Fits32(total)
}
