package function

import (
	"strings"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/vec"
)

func (r *Registry) addIntervals() {
	r.fixed("age", "(to TIMESTAMP, from TIMESTAMP) INTERVAL", "the difference in years, months, days and time", expr.Pairwise(readInts, readInts, (*call).Periods, "", age))
	r.fixed("normalized_interval", "(span INTERVAL) INTERVAL", "the same length, with as much of it in months, then days, as will go", expr.Unary(readPeriods, (*call).Periods, expr.OutOfRange, normalized))
	for units := range strings.FieldsSeq("millennia centuries decades years quarters months weeks days hours minutes seconds milliseconds microseconds") {
		length := calendar.UnitNamed(units).Length
		r.fixed("to_"+units, "(n BIGINT) INTERVAL", "n "+units, expr.Unary(readInts, (*call).Periods, expr.OutOfRange, func(n int64) (vec.Period, bool) {
			return expr.ScaledPeriod(length, n).Period()
		}))
		if units == "seconds" || units == "milliseconds" {
			r.fixed("to_"+units, "(x DOUBLE) INTERVAL", "x "+units, expr.Unary(readFloats, (*call).Periods, expr.OutOfRange, func(x float64) (vec.Period, bool) {
				n, ok := expr.WholeMicros(x, float64(length.Micros))
				return calendar.Micros(n), ok
			}))
		}
	}
}

// age subtracts field by field, borrowing from the earlier timestamp's month.
func age(a, b int64) (vec.Period, bool) {
	if a < b {
		p, _ := age(b, a)
		return expr.ScaledPeriod(p, -1).Period()
	}
	monthA, monthB := calendar.MonthNumber(calendar.DayOf(a)), calendar.MonthNumber(calendar.DayOf(b))
	count, days, t := monthA-monthB, calendar.DayOf(a)-calendar.MonthStart(monthA)-(calendar.DayOf(b)-calendar.MonthStart(monthB)), calendar.ClockOf(a)-calendar.ClockOf(b)
	if t < 0 {
		days, t = days-1, t+calendar.MicrosPerDay
	}
	if days < 0 {
		count, days = count-1, days+calendar.MonthLength(monthB)
	}
	return vec.Period{Months: int32(count), Days: int32(days), Micros: t}, true
}

func normalized(p vec.Period) (vec.Period, bool) {
	days := int64(p.Days) + calendar.DayOf(p.Micros)
	months := int64(p.Months) + calendar.FloorDiv(days, vec.DaysPerMonth)
	return vec.Period{Months: int32(months), Days: int32(calendar.FloorMod(days, vec.DaysPerMonth)), Micros: calendar.ClockOf(p.Micros)}, calendar.Fits32(months)
}
