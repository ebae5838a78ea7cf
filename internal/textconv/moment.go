package textconv

import (
	"strings"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/simd"
)

// SecondsPerDay is the length of every day.
const SecondsPerDay = 86400

// Order is a way to read a date.
type Order uint8

// The orders. Those of files also take the year first, or a month by its name.
const (
	YearFirst  Order = iota // and no other, as in SQL
	DayFirst                // 03/04/2025 is in April
	MonthFirst              // it is in March
)

// Traits is a set of facts about how a date or time was written.
type Traits uint32

// The traits.
const (
	Timed     Traits = 1 << iota // it has a time of day
	Precise                      // with more than six digits after the point
	Ordered                      // its value depends on whether the day or the month is first
	Dotted                       // as in 04.03.2025
	ShortYear                    // of two digits
	NamedMonth
	YearLast
	// Spaced is a date or time with more space in it than one, or another kind.
	Spaced
	// Reversible is a date with a short year that could also have that first.
	Reversible
	// Zoned is a time with an offset from UTC.
	Zoned

	slashed
	letterT
	noSeconds
	halfDay
	paddedPart // a day or month has a leading zero
	shortPart  // or has one digit
	paddedHour
	shortHour
	freehand // something else that can be written in several ways
)

// OneSpelling reports whether no value can have two spellings, among those
// whose traits have the given union and intersection. Offsets from UTC aside,
// it never says so wrongly.
func OneSpelling(some, all Traits) bool {
	const uniform = Timed | Dotted | ShortYear | YearLast | slashed | letterT | noSeconds | halfDay | Zoned
	both := func(t Traits) bool { return some&t == t }
	return (some^all)&uniform == 0 && some&(NamedMonth|Spaced|freehand) == 0 && !both(paddedPart|shortPart) && !both(paddedHour|shortHour)
}

// Moment is a parsed date, time of day or timestamp.
type Moment struct {
	Seconds int64 // since 1970 in UTC, or since midnight for a time of day
	Nanos   int32
	Traits  Traits
	Days    int32 // since 1970, as written, whatever the time and its offset
	// Lead and Tail are the first and last numbers of a date that is Reversible.
	Lead, Tail uint8
}

// Micros returns the moment in microseconds. That of a file cannot overflow.
func (m *Moment) Micros() int64 { return m.Seconds*1e6 + int64(m.Nanos/1000) }

// Parse reads a date, with or without a time and an offset from UTC.
func (m *Moment) Parse(text string, order Order) bool {
	if m.parseStandard(text) {
		return true
	}
	*m = Moment{}
	s := Scanner{Rest: text, inFile: order != YearFirst}
	var year, month, day int64
	switch {
	case s.inFile:
		year, month, day = s.fileDate(m, order)
	case EqualFold(text, "epoch"):
		return true
	default:
		year, month, day = s.sqlDate()
	}
	days, ok := calendar.DateOf(year, month, day)
	m.Days, m.Seconds = int32(days), days*SecondsPerDay
	if s.Rest == "" || s.Bad || !ok {
		return ok && !s.Bad
	}
	switch {
	case s.Accept('T'):
		m.Traits |= letterT
	case s.Accept('t'), s.inFile && s.AcceptWord(", "):
		m.Traits |= freehand
	default:
		s.Require(s.Accept(' ') || s.inFile && s.gap(m))
	}
	if !IsDigit(s.Peek()) && s.Spaces() {
		m.Traits |= Spaced
	}
	if s.timeOfDay(m); s.Rest != "" {
		if s.gap(m) || s.Rest != "Z" {
			m.Traits |= freehand
		}
		m.Seconds -= s.Offset()
		m.Traits |= Zoned
	}
	return s.Done()
}

// parseStandard is a short cut, with no loop, for the spellings that nearly all
// values have: 2025-03-04, perhaps with 05:06:07, a fraction and a Z.
func (m *Moment) parseStandard(text string) bool {
	const date, clock = len("2025-03-04"), len("T05:06:07")
	if len(text) < date {
		return false
	}
	century := (uint64(text[0]) | uint64(text[1])<<8) ^ 0x3030
	year, month, day, ok := triple(text[2:], '-')
	if !ok || simd.NonDigits(century) != 0 {
		return false
	}
	days, ok := calendar.DateOf(100*pair(century)+year, month, day)
	m.Seconds, m.Nanos, m.Traits, m.Days = days*SecondsPerDay, 0, paddedPart, int32(days)
	if len(text) < date+clock || !ok {
		return ok && len(text) == date
	}
	hour, minute, second, ok := triple(text[date+1:], ':')
	m.Seconds += hour*3600 + minute*60 + second
	if m.Traits |= Timed | paddedHour; text[date] == 'T' {
		m.Traits |= letterT
	} else if text[date] != ' ' {
		return false
	}
	rest := text[date+clock:]
	if rest != "" && rest[0] == '.' {
		s := Scanner{Rest: rest[1:]}
		m.Nanos, m.Traits = int32(s.Fraction(6)), m.Traits|freehand
		rest, ok = s.Rest, ok && !s.Bad
	}
	if rest == "Z" {
		rest, m.Traits = "", m.Traits|Zoned
	}
	return ok && rest == "" && hour < 24 && minute < 60 && second < 60
}

// ParseClock reads a time of day, as a file has it or as SQL does. SQL's may
// have an offset, which is dropped.
func (m *Moment) ParseClock(text string, inFile bool) bool {
	*m = Moment{}
	s := Scanner{Rest: text, inFile: inFile}
	if s.timeOfDay(m); !inFile && s.Rest != "" {
		s.Spaces()
		s.Offset()
	}
	return s.Done()
}

// gap skips spaces, and reports whether there were any.
func (s *Scanner) gap(m *Moment) bool {
	one := s.Accept(' ')
	if s.Spaces() {
		m.Traits |= Spaced
		return true
	}
	return one
}

// timeOfDay adds a time to m. SQL's may be 24:00:00, and a file's may have AM or PM.
func (s *Scanner) timeOfDay(m *Moment) {
	seconds, nanos, traits := s.Clock(2)
	if s.inFile && len(s.Rest) > 1 {
		const half = SecondsPerDay / 2
		before := *s
		spaced := s.gap(m)
		usual := spaced && (strings.HasPrefix(s.Rest, "AM") || strings.HasPrefix(s.Rest, "PM"))
		if pm := s.AcceptWord("pm"); pm || s.AcceptWord("am") {
			s.Require(3600 <= seconds && seconds < half+3600)
			seconds = seconds%half + half*int64(bit(pm))
			if traits |= halfDay; !usual {
				traits |= freehand
			}
		} else {
			*s = before
		}
	}
	s.Require(seconds < SecondsPerDay || !s.inFile && seconds == SecondsPerDay && nanos == 0)
	m.Seconds, m.Nanos, m.Traits = m.Seconds+seconds, int32(nanos), m.Traits|traits
}

func (s *Scanner) sqlDate() (year, month, day int64) {
	negative := s.Accept('-')
	year, _ = s.digits(4, 7) // with fewer digits, 03/04/25 would be in the year 3
	mark := s.Peek()
	s.Require(strings.IndexByte(`-/\ `, mark) >= 0)
	s.Expect(mark)
	month, _ = s.digits(1, 2)
	s.Expect(mark)
	day, _ = s.digits(1, 2)
	if negative {
		year = -year
	} else if s.AcceptWord(" (BC)") {
		year = 1 - year
	}
	return year, month, day
}

var monthNames = [...]string{
	"january", "february", "march", "april", "may", "june",
	"july", "august", "september", "october", "november", "december",
}

// monthName reads an English month, whole or shortened, and returns its number.
func (s *Scanner) monthName() int64 {
	for i, name := range monthNames {
		if s.AcceptWord(name[:3]) {
			if !s.AcceptWord(name[3:]) && name == "september" {
				s.AcceptWord("t")
			}
			return int64(i + 1)
		}
	}
	s.Bad = true
	return 0
}

// part reads a day or a month.
func (s *Scanner) part(m *Moment) int64 {
	x, count := s.digits(1, 2)
	m.notePart(x, count)
	return x
}

func (m *Moment) notePart(x int64, count int) {
	if count == 1 {
		m.Traits |= shortPart
	} else if x < 10 {
		m.Traits |= paddedPart
	}
}

// fileDate reads the dates that people write. Only 03/04/2025 and 03-04-2025,
// with either length of year, depend on the order.
func (s *Scanner) fileDate(m *Moment, order Order) (year, month, day int64) {
	if !IsDigit(s.Peek()) { // Mar 4, 2025
		m.Traits |= NamedMonth | YearLast
		month = s.monthName()
		s.Accept('.')
		s.Require(s.gap(m))
		day = s.part(m)
		s.Accept(',')
		s.Require(s.gap(m))
		return s.Int(4, 4, 9999), month, day
	}
	first, count := s.digits(1, 4)
	mark := s.Peek()
	s.Expect(mark)
	if mark == '/' {
		m.Traits |= slashed
	}
	if count == 4 && (mark == '-' || mark == '/') {
		month = s.part(m)
		s.Expect(mark)
		return first, month, s.part(m)
	}
	m.Traits |= YearLast
	m.notePart(first, count)
	switch {
	case count > 2:
		s.Bad = true
	case (mark == ' ' || mark == '-' || mark == '/') && !IsDigit(s.Peek()):
		m.Traits |= NamedMonth
		month = s.monthName()
	case mark == '.':
		m.Traits |= Dotted
		month = s.part(m)
	case mark == '-' || mark == '/':
		if month = s.part(m); month != first {
			m.Traits |= Ordered
		}
	default:
		s.Bad = true
	}
	s.Expect(mark)
	year, length := s.digits(2, 4)
	if s.Require(length != 3); length == 2 {
		// 1.2.10 is a version far more often than a date.
		s.Require(m.Traits&(Dotted|shortPart) != Dotted|shortPart)
		if _, ok := calendar.DateOf(yearOfShort(first), month, year); ok && count == 2 && m.Traits&NamedMonth == 0 {
			m.Traits |= Reversible
			m.Lead, m.Tail = uint8(first), uint8(year)
		}
		m.Traits |= ShortYear
		year = yearOfShort(year)
	}
	if m.Traits&Ordered != 0 && order == MonthFirst {
		return year, first, month
	}
	return year, month, first
}
