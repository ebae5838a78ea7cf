package expr

import (
	"math"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// The calendar is the Gregorian, carried back before its start, with a year 0.

const (
	microsPerSecond = 1_000_000
	microsPerMinute = 60 * microsPerSecond
	microsPerHour   = 60 * microsPerMinute
	microsPerDay    = vec.MicrosPerDay
	nanosPerDay     = 1000 * microsPerDay

	daysPerEra = 146_097 // 400 years
	// Counting from 1 March of year 0 puts each leap day last in its year.
	daysToEpoch = 719_468
	// maxYear is past the last DATE, and far from overflowing a count of days.
	maxYear = 6_000_000
)

var ticksPerDay = map[types.Kind]int64{types.Date: 1, types.Timestamp: microsPerDay, types.TimestampNS: nanosPerDay}

// floorDiv and floorMod are for positive b.
func floorDiv(a, b int64) int64 { return a/b + (a%b)>>63 }
func floorMod(a, b int64) int64 { return a%b + (a%b)>>63&b }

func multiply(a, b int64) (int64, bool) {
	p := wide.Mul64(a, b)
	return p.Int64(), p.IsInt64()
}

// instant returns the timestamp that is micros into the given day.
func instant(days, micros int64) (int64, bool) {
	t := wide.Mul64(days, microsPerDay).Add(wide.From64(micros))
	return t.Int64(), t.IsInt64()
}

func fits32(x int64) bool { return math.MinInt32 <= x && x <= math.MaxInt32 }

// civil returns the date that is the given days after 1970-01-01.
func civil(days int64) (year, month, day int64) {
	era := floorDiv(days+daysToEpoch, daysPerEra)
	quarters := 4*uint32(days+daysToEpoch-era*daysPerEra) + 3
	century := quarters / daysPerEra
	quarters = quarters%daysPerEra | 3
	years, dayOfYear := quarters/1461, quarters%1461/4
	// Every five months from March have 153 days.
	fifths := 5*dayOfYear + 2
	year, month, day = era*400+int64(century*100+years), int64(fifths/153+3), int64(fifths%153/5+1)
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

// monthNumber counts months from January of year 0.
func monthNumber(days int64) int64 {
	year, month, _ := civil(days)
	return year*12 + month - 1
}

// monthStart returns the first day of the month with the given monthNumber.
func monthStart(number int64) int64 {
	year, month := floorDiv(number-2, 12), floorMod(number-2, 12)
	return year*365 + floorDiv(year, 4) - floorDiv(year, 100) + floorDiv(year, 400) + (153*month+2)/5 - daysToEpoch
}

func monthLength(number int64) int64 { return monthStart(number+1) - monthStart(number) }

// dateOf returns the days since 1970-01-01, and whether there is such a DATE.
func dateOf(year, month, day int64) (int64, bool) {
	if year < -maxYear || year > maxYear || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	number := year*12 + month - 1
	days := monthStart(number) + day - 1
	return days, day <= monthLength(number) && fits32(days)
}

// addMonths keeps the day of the month, or takes the last that there is.
func addMonths(days, months int64) int64 {
	if months == 0 {
		return days
	}
	year, month, day := civil(days)
	number := year*12 + month - 1 + months
	return monthStart(number) + min(day, monthLength(number)) - 1
}

func yearOf(days int64) int64 {
	year, _, _ := civil(days)
	return year
}

func dayOfYear(days int64) int64 { return days - monthStart(yearOf(days)*12) + 1 }

// weekday counts from 0 on Sunday.
func weekday(days int64) int64 { return floorMod(days+4, 7) }

// monday returns the start of the day's ISO week.
func monday(days int64) int64 { return days - floorMod(days+3, 7) }

// An ISO week belongs to the year that has its Thursday.
func isoYear(days int64) int64 { return yearOf(monday(days) + 3) }
func isoWeek(days int64) int64 { return (dayOfYear(monday(days)+3)-1)/7 + 1 }

// isoYearStart returns the Monday of week 1, which has 4 January.
func isoYearStart(year int64) int64 { return monday(monthStart(year*12) + 3) }
