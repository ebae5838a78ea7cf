// Package calendar is arithmetic on days and microseconds since 1970. The
// calendar is the Gregorian, carried back before its start, with a year 0.
package calendar

import (
	"math"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

const (
	MicrosPerSecond = 1_000_000
	MicrosPerMinute = 60 * MicrosPerSecond
	MicrosPerHour   = 60 * MicrosPerMinute
	MicrosPerDay    = vec.MicrosPerDay
	NanosPerDay     = 1000 * MicrosPerDay

	DaysPerEra = 146_097 // 400 years
	// Counting from 1 March of year 0 puts each leap day last in its year.
	daysToEpoch = 719_468
	// maxYear is past the last DATE, and far from overflowing a count of days.
	maxYear = 6_000_000
)

// TicksPerDay gives the units of a day in each type that holds a date.
var TicksPerDay = map[types.Kind]int64{types.Date: 1, types.Timestamp: MicrosPerDay, types.TimestampNS: NanosPerDay}

// FloorDiv returns a / b rounded down, for positive b.
func FloorDiv(a, b int64) int64 { return a/b + (a%b)>>63 }

// FloorMod is what FloorDiv leaves.
func FloorMod(a, b int64) int64 { return a%b + (a%b)>>63&b }

// Multiply returns a × b, and whether that fits.
func Multiply(a, b int64) (int64, bool) {
	p := wide.Mul64(a, b)
	return p.Int64(), p.IsInt64()
}

// Instant returns the timestamp that is micros into the given day.
func Instant(days, micros int64) (int64, bool) {
	t := wide.Mul64(days, MicrosPerDay).Add(wide.From64(micros))
	return t.Int64(), t.IsInt64()
}

// Fits32 reports whether x is in the range of an int32, as a DATE is.
func Fits32(x int64) bool { return math.MinInt32 <= x && x <= math.MaxInt32 }

// Civil returns the date that is the given days after 1970-01-01.
func Civil(days int64) (year, month, day int64) {
	era := FloorDiv(days+daysToEpoch, DaysPerEra)
	quarters := 4*uint32(days+daysToEpoch-era*DaysPerEra) + 3
	century := quarters / DaysPerEra
	quarters = quarters%DaysPerEra | 3
	years, dayOfYear := quarters/1461, quarters%1461/4
	// Every five months from March have 153 days.
	fifths := 5*dayOfYear + 2
	year, month, day = era*400+int64(century*100+years), int64(fifths/153+3), int64(fifths%153/5+1)
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

// MonthNumber counts months from January of year 0.
func MonthNumber(days int64) int64 {
	year, month, _ := Civil(days)
	return year*12 + month - 1
}

// MonthStart returns the first day of the month with the given MonthNumber.
func MonthStart(number int64) int64 {
	year, month := FloorDiv(number-2, 12), FloorMod(number-2, 12)
	return year*365 + FloorDiv(year, 4) - FloorDiv(year, 100) + FloorDiv(year, 400) + (153*month+2)/5 - daysToEpoch
}

// MonthLength returns the days in the month with the given MonthNumber.
func MonthLength(number int64) int64 { return MonthStart(number+1) - MonthStart(number) }

// DateOf returns the days since 1970-01-01, and whether there is such a DATE.
func DateOf(year, month, day int64) (int64, bool) {
	if uint64(year+maxYear) > 2*maxYear || uint64(month-1) > 11 || day < 1 || day > daysIn(month, year) {
		return 0, false
	}
	// Years are counted from March, so that a leap day comes last, and from a
	// whole number of 400-year cycles ago, so that they are positive.
	const (
		cycles = maxYear/400 + 1
		epoch  = cycles*DaysPerEra + daysToEpoch
	)
	early := uint32(month-3) >> 31
	y, m := uint32(year+400*cycles)-early, uint32(month)+12*early-3
	days := 365*int64(y) + int64(y/4-y/100+y/400+(153*m+2)/5) + day - 1 - epoch
	return days, Fits32(days)
}

var monthLengths = [...]int64{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

func daysIn(month, year int64) int64 {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return monthLengths[month-1]
}

// AddMonths keeps the day of the month, or takes the last that there is.
func AddMonths(days, months int64) int64 {
	if months == 0 {
		return days
	}
	year, month, day := Civil(days)
	number := year*12 + month - 1 + months
	return MonthStart(number) + min(day, MonthLength(number)) - 1
}

// YearOf returns the day's year.
func YearOf(days int64) int64 {
	year, _, _ := Civil(days)
	return year
}

// DayOfYear counts from 1.
func DayOfYear(days int64) int64 { return days - MonthStart(YearOf(days)*12) + 1 }

// Weekday counts from 0 on Sunday.
func Weekday(days int64) int64 { return FloorMod(days+4, 7) }

// Monday returns the start of the day's ISO week.
func Monday(days int64) int64 { return days - FloorMod(days+3, 7) }

// ISOYear returns the year of the day's ISO week, which is the one that has its Thursday.
func ISOYear(days int64) int64 { return YearOf(Monday(days) + 3) }

// ISOWeek counts from 1.
func ISOWeek(days int64) int64 { return (DayOfYear(Monday(days)+3)-1)/7 + 1 }

// ISOYearStart returns the Monday of week 1, which has 4 January.
func ISOYearStart(year int64) int64 { return Monday(MonthStart(year*12) + 3) }

// DayOf returns a timestamp's day.
func DayOf(t int64) int64 { return FloorDiv(t, MicrosPerDay) }

// ClockOf returns a timestamp's microseconds since midnight.
func ClockOf(t int64) int64 { return FloorMod(t, MicrosPerDay) }

// Subtract returns a - b, and whether that fits.
func Subtract(a, b int64) (int64, bool) {
	d := wide.From64(a).Sub(wide.From64(b))
	return d.Int64(), d.IsInt64()
}

// Shift moves a timestamp by sign × p: first the months, then the days, then the time.
func Shift(t int64, p vec.Period, sign int64) (int64, bool) {
	days := AddMonths(DayOf(t), sign*int64(p.Months)) + sign*int64(p.Days)
	return Instant(days+sign*(p.Micros/MicrosPerDay), ClockOf(t)+sign*(p.Micros%MicrosPerDay))
}
