package calendar

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/vec"
)

// Unit is a part of a date, a time or an interval. A nil function means that
// the type has no such part.
type Unit struct {
	names  string     // separated by spaces
	Length vec.Period // zero for a part that is only a label, such as the weekday

	OfDay    func(days int64) int64
	OfClock  func(micros int64) int64 // of a time of day, or of an interval's microseconds
	OfPeriod func(vec.Period) int64
	Span     vec.Bounds // of the values; unknown if they rise with the date
}

// Months returns an interval of n months.
func Months(n int32) vec.Period { return vec.Period{Months: n} }

// Micros returns an interval of n microseconds.
func Micros(n int64) vec.Period { return vec.Period{Micros: n} }

// ordinal numbers spans of years from 1, which starts with year 1, and from -1 before.
func ordinal(years int64) func(int64) int64 {
	return func(days int64) int64 {
		if y := YearOf(days); y <= 0 {
			return y/years - 1
		}
		return (YearOf(days)-1)/years + 1
	}
}

func wholeMonths(n int32) func(vec.Period) int64 {
	return func(p vec.Period) int64 { return int64(p.Months / n) }
}

// Units has every unit, the longest first.
var Units = []Unit{
	{names: "millennium millennia millenniums mil mils", Length: Months(12000), OfDay: ordinal(1000), OfPeriod: wholeMonths(12000)},
	{names: "century centuries cent c", Length: Months(1200), OfDay: ordinal(100), OfPeriod: wholeMonths(1200)},
	{names: "decade decades dec decs", Length: Months(120), OfDay: func(d int64) int64 { return YearOf(d) / 10 }, OfPeriod: wholeMonths(120)},
	{names: "year years y yr yrs", Length: Months(12), OfDay: YearOf, OfPeriod: wholeMonths(12)},
	{
		names: "quarter quarters", Length: Months(3), Span: vec.Between(1, 4),
		OfDay:    func(d int64) int64 { return FloorMod(MonthNumber(d), 12)/3 + 1 },
		OfPeriod: func(p vec.Period) int64 { return int64(p.Months%12/3 + 1) },
	},
	{
		names: "month months mon mons", Length: Months(1), Span: vec.Between(1, 12),
		OfDay:    func(d int64) int64 { _, month, _ := Civil(d); return month },
		OfPeriod: func(p vec.Period) int64 { return int64(p.Months % 12) },
	},
	{names: "week weeks w weekofyear", Length: vec.Period{Days: 7}, Span: vec.Between(1, 53), OfDay: ISOWeek},
	{
		names: "day days d dayofmonth", Length: vec.Period{Days: 1}, Span: vec.Between(1, 31),
		OfDay:    func(d int64) int64 { _, _, day := Civil(d); return day },
		OfPeriod: func(p vec.Period) int64 { return int64(p.Days) },
	},
	{names: "hour hours h hr hrs", Length: Micros(MicrosPerHour), Span: vec.Between(0, 24), OfClock: func(t int64) int64 { return t / MicrosPerHour }},
	{names: "minute minutes m min mins", Length: Micros(MicrosPerMinute), Span: vec.Between(0, 59), OfClock: func(t int64) int64 { return t / MicrosPerMinute % 60 }},
	{names: "second seconds s sec secs", Length: Micros(MicrosPerSecond), Span: vec.Between(0, 59), OfClock: func(t int64) int64 { return t / MicrosPerSecond % 60 }},
	{names: "millisecond milliseconds ms msec msecs msecond mseconds", Length: Micros(1000), Span: vec.Between(0, 59_999), OfClock: func(t int64) int64 { return t % MicrosPerMinute / 1000 }},
	{names: "microsecond microseconds us usec usecs usecond useconds", Length: Micros(1), Span: vec.Between(0, 59_999_999), OfClock: func(t int64) int64 { return t % MicrosPerMinute }},
	{names: "dayofweek dow weekday", Span: vec.Between(0, 6), OfDay: Weekday},
	{names: "isodow", Span: vec.Between(1, 7), OfDay: func(d int64) int64 { return d - Monday(d) + 1 }},
	{names: "dayofyear doy", Span: vec.Between(1, 366), OfDay: DayOfYear},
	{names: "isoyear", OfDay: ISOYear},
	{names: "yearweek", OfDay: func(d int64) int64 { return ISOYear(d)*100 + ISOWeek(d) }},
	{names: "era", OfDay: func(d int64) int64 { return min(max(YearOf(d), 0), 1) }},
}

// Name returns the unit's first name.
func (u *Unit) Name() string {
	name, _, _ := strings.Cut(u.names, " ")
	return name
}

// UnitNamed returns nil for an unknown name.
func UnitNamed(name string) *Unit {
	i := slices.IndexFunc(Units, func(u Unit) bool {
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
	return &Units[i]
}
