package expr

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/vec"
)

// unit is a part of a date, a time or an interval. A nil function means that
// the type has no such part.
type unit struct {
	names  string     // separated by spaces
	length vec.Period // zero for a part that is only a label, such as the weekday

	ofDay    func(days int64) int64
	ofClock  func(micros int64) int64 // of a time of day, or of an interval's microseconds
	ofPeriod func(vec.Period) int64
	span     vec.Bounds // of the values; unknown if they rise with the date
}

func months(n int32) vec.Period { return vec.Period{Months: n} }
func micros(n int64) vec.Period { return vec.Period{Micros: n} }

// ordinal numbers spans of years from 1, which starts with year 1, and from -1 before.
func ordinal(years int64) func(int64) int64 {
	return func(days int64) int64 {
		if y := yearOf(days); y <= 0 {
			return y/years - 1
		}
		return (yearOf(days)-1)/years + 1
	}
}

func wholeMonths(n int32) func(vec.Period) int64 {
	return func(p vec.Period) int64 { return int64(p.Months / n) }
}

var units = []unit{
	{names: "millennium millennia millenniums mil mils", length: months(12000), ofDay: ordinal(1000), ofPeriod: wholeMonths(12000)},
	{names: "century centuries cent c", length: months(1200), ofDay: ordinal(100), ofPeriod: wholeMonths(1200)},
	{names: "decade decades dec decs", length: months(120), ofDay: func(d int64) int64 { return yearOf(d) / 10 }, ofPeriod: wholeMonths(120)},
	{names: "year years y yr yrs", length: months(12), ofDay: yearOf, ofPeriod: wholeMonths(12)},
	{
		names: "quarter quarters", length: months(3), span: vec.Between(1, 4),
		ofDay:    func(d int64) int64 { return floorMod(monthNumber(d), 12)/3 + 1 },
		ofPeriod: func(p vec.Period) int64 { return int64(p.Months%12/3 + 1) },
	},
	{
		names: "month months mon mons", length: months(1), span: vec.Between(1, 12),
		ofDay:    func(d int64) int64 { _, month, _ := civil(d); return month },
		ofPeriod: func(p vec.Period) int64 { return int64(p.Months % 12) },
	},
	{names: "week weeks w weekofyear", length: vec.Period{Days: 7}, span: vec.Between(1, 53), ofDay: isoWeek},
	{
		names: "day days d dayofmonth", length: vec.Period{Days: 1}, span: vec.Between(1, 31),
		ofDay:    func(d int64) int64 { _, _, day := civil(d); return day },
		ofPeriod: func(p vec.Period) int64 { return int64(p.Days) },
	},
	{names: "hour hours h hr hrs", length: micros(microsPerHour), span: vec.Between(0, 24), ofClock: func(t int64) int64 { return t / microsPerHour }},
	{names: "minute minutes m min mins", length: micros(microsPerMinute), span: vec.Between(0, 59), ofClock: func(t int64) int64 { return t / microsPerMinute % 60 }},
	{names: "second seconds s sec secs", length: micros(microsPerSecond), span: vec.Between(0, 59), ofClock: func(t int64) int64 { return t / microsPerSecond % 60 }},
	{names: "millisecond milliseconds ms msec msecs msecond mseconds", length: micros(1000), span: vec.Between(0, 59_999), ofClock: func(t int64) int64 { return t % microsPerMinute / 1000 }},
	{names: "microsecond microseconds us usec usecs usecond useconds", length: micros(1), span: vec.Between(0, 59_999_999), ofClock: func(t int64) int64 { return t % microsPerMinute }},
	{names: "dayofweek dow weekday", span: vec.Between(0, 6), ofDay: weekday},
	{names: "isodow", span: vec.Between(1, 7), ofDay: func(d int64) int64 { return d - monday(d) + 1 }},
	{names: "dayofyear doy", span: vec.Between(1, 366), ofDay: dayOfYear},
	{names: "isoyear", ofDay: isoYear},
	{names: "yearweek", ofDay: func(d int64) int64 { return isoYear(d)*100 + isoWeek(d) }},
	{names: "era", ofDay: func(d int64) int64 { return min(max(yearOf(d), 0), 1) }},
}

func (u *unit) name() string {
	name, _, _ := strings.Cut(u.names, " ")
	return name
}

// unitNamed returns nil for an unknown name.
func unitNamed(name string) *unit {
	i := slices.IndexFunc(units, func(u unit) bool {
		for n := range strings.SplitSeq(u.names, " ") {
			if strings.EqualFold(n, name) {
				return true
			}
		}
		return false
	})
	if i < 0 {
		return nil
	}
	return &units[i]
}
