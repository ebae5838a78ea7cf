package function

import (
	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

const noSuchTime = "there is no such date or time"

func (r *Registry) addEpochs() {
	same := expr.Function{Cheap: true, Run: (*call).Pass}
	r.fixed("epoch", "(t TIMESTAMP_NS) DOUBLE", "the seconds since 1970", seconds(-9))
	r.fixed("epoch", "(t TIMESTAMP|TIME) DOUBLE", "the seconds since 1970, or since midnight", seconds(-6))
	r.fixed("epoch", "(span INTERVAL) DOUBLE", "the length in seconds", expr.Unary(readPeriods, (*call).Floats, "", periodSeconds))
	r.fixed("epoch_ms", "(t TIMESTAMP|TIME) BIGINT", "the milliseconds since 1970, or since midnight", expr.Rising(expr.Thousandths))
	r.fixed("epoch_ms", "(span INTERVAL) BIGINT", "the length in milliseconds", periodLength(-3))
	r.fixed("epoch_us", "(t TIMESTAMP|TIME) BIGINT", "the microseconds since 1970, or since midnight", same)
	r.fixed("epoch_us", "(span INTERVAL) BIGINT", "the length in microseconds", periodLength(0))
	r.fixed("epoch_ns", "(t TIMESTAMP_NS) BIGINT", "the nanoseconds since 1970", same)
	r.fixed("epoch_ns", "(t TIMESTAMP|TIME) BIGINT", "the nanoseconds since 1970, or since midnight", times(1000))
	r.fixed("epoch_ns", "(span INTERVAL) BIGINT", "the length in nanoseconds", periodLength(3))
	r.fixed("make_timestamp_ms,epoch_ms", "(n BIGINT) TIMESTAMP", "the time n milliseconds into 1970", times(1000))
	r.fixed("make_timestamp", "(n BIGINT) TIMESTAMP", "the time n microseconds into 1970", same)
	r.fixed("make_timestamp_ns", "(n BIGINT) TIMESTAMP_NS", "the time n nanoseconds into 1970", same)
	r.fixed("make_date", "(year BIGINT, month BIGINT, day BIGINT) DATE", "the date with those parts", maker(true, false))
	r.fixed("make_date", "(n BIGINT) DATE", "the date n days into 1970", expr.Unary(readInts, (*call).Ints, expr.OutOfRange, daysToDate))
	r.fixed("make_time", "(hour BIGINT, minute BIGINT, second DOUBLE) TIME", "the time with those parts", maker(false, true))
	r.fixed("make_timestamp", "(year BIGINT, month BIGINT, day BIGINT, hour BIGINT, minute BIGINT, second DOUBLE) TIMESTAMP", "the timestamp with those parts", maker(true, true))
}

func daysToDate(days int64) (int64, bool) { return days, calendar.Fits32(days) }

func secondsToMicros(x float64) (int64, bool) { return expr.WholeMicros(x, calendar.MicrosPerSecond) }

// seconds multiplies a count by 10^tens.
func seconds(tens int) expr.Function {
	return expr.Unary(readInts, (*call).Floats, "", func(t int64) (float64, bool) {
		return wide.Quotient(wide.From64(t), wide.From64(1), tens), true
	})
}

func times(factor int64) expr.Function {
	return expr.Unary(readInts, (*call).Ints, expr.OutOfRange, func(x int64) (int64, bool) { return calendar.Multiply(x, factor) })
}

func periodSeconds(p vec.Period) (float64, bool) {
	const yearExcess = 5*calendar.MicrosPerDay + 6*calendar.MicrosPerHour // a year is 365.25 days here, not 12 × 30
	return wide.Quotient(p.Length().Add(wide.Mul64(int64(p.Months/12), yearExcess)), wide.From64(1), -6), true
}

// periodLength gives an interval's microseconds times 10^tens.
func periodLength(tens int) expr.Function {
	return expr.Unary(readPeriods, (*call).Ints, expr.OutOfRange, func(p vec.Period) (int64, bool) {
		x, ok := expr.AddDigits(expr.DropDigits(p.Length(), max(0, -tens), expr.TowardZero), max(0, tens))
		return x.Int64(), ok && x.IsInt64()
	})
}

// timeOf returns the microseconds since midnight, and whether there is such a TIME.
func timeOf(hour, minute int64, second float64) (int64, bool) {
	t, ok := expr.WholeMicros(second, calendar.MicrosPerSecond)
	if !ok || hour < 0 || hour > 24 || minute < 0 || minute > 59 || t < 0 || t > calendar.MicrosPerMinute {
		return 0, false
	}
	t += hour*calendar.MicrosPerHour + minute*calendar.MicrosPerMinute
	return t, t <= calendar.MicrosPerDay
}

// maker builds a value from the three parts of a date, the three of a time, or both.
func maker(date, clock bool) expr.Function {
	return expr.Function{Fails: true, Run: func(c *call) {
		var parts [5]expr.View[int64]
		var second expr.View[float64]
		for k := range c.Args {
			if c.Args[k].Type.IsFloat() {
				second = c.Args[k].Floats()
			} else {
				parts[k] = c.Args[k].Ints()
			}
		}
		out, hour := c.Ints(), len(c.Args)-3
		for _, i := range c.Rows() {
			days, t, ok := int64(0), int64(0), true
			if date {
				days, ok = calendar.DateOf(parts[0].At(i), parts[1].At(i), parts[2].At(i))
			}
			if out[i] = days; ok && clock {
				if t, ok = timeOf(parts[hour].At(i), parts[hour+1].At(i), second.At(i)); ok {
					out[i], ok = calendar.Instant(days, t)
				}
			}
			if !ok {
				c.Fail(i, noSuchTime)
			}
		}
	}}
}
