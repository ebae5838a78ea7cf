package textconv

import (
	"strings"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/wide"
)

// fields is what a text says of a time. Those that it does not give are -1, or else their defaults.
type fields struct {
	year, month, day, dayOfYear int64
	isoYear, week, weekday      int64
	weekVerb                    byte
	hour, half                  int64
	seconds, nanos, offset      int64
	fullYear                    bool // %Y takes no fewer than four digits
}

// name reads one of count names from first on, whole or by three letters, and returns its number.
func (s *Scanner) name(spell func(int64) string, first, count int64, short bool) int64 {
	for n := first; n < first+count; n++ {
		if name := spell(n); short && s.AcceptWord(name[:3]) || !short && s.AcceptWord(name) {
			return n
		}
	}
	s.Bad = true
	return first
}

// literal matches text, in which any run of spaces stands for any other.
func (s *Scanner) literal(text string) {
	for i := 0; i < len(text) && !s.Bad; i++ {
		switch {
		case IsSpace(text[i]):
			s.Require(i > 0 && IsSpace(text[i-1]) || s.Rest == "" || IsSpace(s.Rest[0]))
			s.Spaces()
		case s.Rest != "" && s.Rest[0] == text[i]:
			s.Rest = s.Rest[1:]
		default:
			s.Bad = true
		}
	}
}

func (f *fields) scan(sc *Scanner, d Directive) {
	switch d.Verb {
	case 0:
		sc.literal(d.Literal)
	case 'a', 'A':
		f.weekday = sc.name(dayName, 0, 7, d.Verb == 'a')
	case 'w':
		f.weekday = sc.Int(1, 1, 6)
	case 'u':
		f.weekday = sc.Int(1, 1, 7) % 7
	case 'b', 'B':
		f.month = sc.name(monthName, 1, 12, d.Verb == 'b')
	case 'Y':
		least := 1
		if f.fullYear {
			least = 4
		}
		f.year = sc.Int(least, 4, 9999)
	case 'y':
		f.year = yearOfShort(sc.Int(1, 2, 99))
	case 'G':
		f.isoYear = sc.Int(1, 4, 9999)
	case 'm':
		f.month = sc.Int(1, 2, 12)
	case 'd':
		f.day = sc.Int(1, 2, 31)
	case 'j':
		f.dayOfYear = sc.Int(1, 3, 366)
	case 'U', 'W', 'V':
		f.week, f.weekVerb = sc.Int(1, 2, 53), d.Verb
	case 'H':
		f.hour = sc.Int(1, 2, 23)
	case 'I':
		f.hour = sc.Int(1, 2, 12)
		sc.Require(f.hour > 0)
	case 'p':
		if f.half = 0; !sc.AcceptWord("AM") {
			f.half = 12
			sc.Require(sc.AcceptWord("PM"))
		}
	case 'M':
		f.seconds += 60 * sc.Int(1, 2, 59)
	case 'S':
		f.seconds += sc.Int(1, 2, 59)
	case 'g':
		f.nanos = sc.Fraction(3)
	case 'f':
		f.nanos = sc.Fraction(6)
	case 'n':
		f.nanos = sc.Fraction(9)
	case 'z', 'Z':
		f.offset = sc.Offset()
	}
}

func (f *fields) date() (days int64, ok bool) {
	days, ok = calendar.DateOf(f.year, f.month, f.day)
	january := calendar.MonthStart(f.year * 12)
	// into is how far the weekday is into a week that starts on the given one.
	into := func(first int64) int64 {
		if f.weekday < 0 {
			return 0
		}
		return calendar.FloorMod(f.weekday-first, 7)
	}
	switch {
	case f.dayOfYear >= 0:
		days = january + f.dayOfYear - 1
		return days, calendar.YearOf(days) == f.year
	case f.weekVerb == 'V' || f.isoYear >= 0:
		days = calendar.ISOYearStart(f.isoYear) + 7*(f.week-1) + into(1)
		return days, f.isoYear >= 0 && calendar.ISOYear(days) == f.isoYear
	case f.weekVerb != 0:
		var first int64
		if f.weekVerb == 'W' {
			first = 1
		}
		return january + calendar.FloorMod(first-calendar.Weekday(january), 7) + 7*(f.week-1) + into(first), true
	}
	return days, ok
}

// Parse returns a timestamp in units of the given nanoseconds.
func (l Layout) Parse(s string, unit int64) (int64, bool) {
	seconds, nanos, ok := l.read(s, false)
	t := wide.Mul64(seconds, 1e9/unit).Add(wide.From64(nanos / unit))
	return t.Int64(), ok && t.IsInt64()
}

func (l Layout) read(s string, fullYear bool) (seconds, nanos int64, ok bool) {
	sc := Scanner{Rest: s}
	f := fields{year: 1900, month: 1, day: 1, week: 1, dayOfYear: -1, isoYear: -1, weekday: -1, half: -1, fullYear: fullYear}
	for i, d := range l {
		if i == 0 {
			d.Literal = strings.TrimLeft(d.Literal, " ") // as the text is trimmed
		}
		f.scan(&sc, d)
	}
	if f.half >= 0 {
		sc.Require(f.hour <= 12)
		f.hour = f.hour%12 + f.half
	}
	days, ok := f.date()
	return days*SecondsPerDay + f.hour*3600 + f.seconds - f.offset, f.nanos, ok && sc.Done()
}

// TimeFormat is a format of strptime, for readers of text files.
type TimeFormat struct{ layout Layout }

// NewTimeFormat checks a format.
func NewTimeFormat(format string) (TimeFormat, error) {
	l, err := ParseLayout(format)
	return TimeFormat{l}, err
}

// Outline returns the format with each specifier as a % and one letter, and with
// the shorthands spelled out. It leaves out any literal %.
func (f TimeFormat) Outline() string {
	var b strings.Builder
	for _, d := range f.layout {
		if d.Verb != 0 {
			b.Write([]byte{'%', d.Verb})
		} else if d.Literal != "%" {
			b.WriteString(d.Literal)
		}
	}
	return b.String()
}

// Parse returns the time since 1970. Unlike strptime, it does not take 03/04/25
// for a day of the year 25.
func (f TimeFormat) Parse(text string) (seconds, nanos int64, ok bool) {
	return f.layout.read(text, true)
}
