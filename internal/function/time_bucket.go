package function

import (
	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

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
	if s.Args[1].Type.Kind == types.Time {
		return bucketClock(s, fn)
	}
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

// bucketClock finds the buckets of times of day, as if they were on the first day of 1970.
func bucketClock(s *site, ofTimestamps *expr.Function) (*expr.Expr, error) {
	fn := &expr.Function{Fails: true, Run: func(c *call) {
		ofTimestamps.Run(c)
		out := vec.Data[int64](c.Out)
		for _, i := range c.Rows() {
			out[i] = calendar.ClockOf(out[i])
		}
	}}
	return s.Resolve(
		signature(kinds{types.Interval, types.Time}, types.Time, fn),
		signature(kinds{types.Interval, types.Time, types.Time}, types.Time, fn),
		signature(kinds{types.Interval, types.Time, types.Interval}, types.Time, fn),
	)
}
