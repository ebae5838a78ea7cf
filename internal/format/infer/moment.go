package infer

import (
	"encoding/binary"
	"math"

	"github.com/sumac/sumac/internal/simd"
)

const (
	secondsPerDay   = 86400
	microsPerSecond = 1_000_000
	nanosPerSecond  = 1_000_000_000
)

// moment is a parsed date, time of day or timestamp, in UTC.
type moment struct {
	seconds int64 // since 1970, or since midnight for a time of day
	nanos   int64
	timed   bool // a time of day was written
	precise bool // with more than six digits after the point
	ordered bool // the value depends on whether the day or the month is first
}

func (m moment) micros() int64 { return m.seconds*microsPerSecond + m.nanos/1000 }

// fitsNanos reports whether the moment can be counted in 64 bits of nanoseconds.
func (m moment) fitsNanos() bool {
	const (
		maxSeconds, maxNanos = math.MaxInt64 / nanosPerSecond, math.MaxInt64 % nanosPerSecond
		minSeconds, minNanos = -maxSeconds - 1, nanosPerSecond - maxNanos - 1
	)
	return (m.seconds < maxSeconds || m.seconds == maxSeconds && m.nanos <= maxNanos) &&
		(m.seconds > minSeconds || m.seconds == minSeconds && m.nanos >= minNanos)
}

// spelling is the unread rest of a value. A mismatch sets bad, so a parser
// reads straight through and checks once.
type spelling struct {
	rest []byte
	bad  bool
}

// digits reads as many digits as it can, from least to most.
func (s *spelling) digits(least, most int) (value, count int) {
	for count < len(s.rest) && count < most && isDigit(s.rest[count]) {
		value = value*10 + int(s.rest[count]-'0')
		count++
	}
	s.rest = s.rest[count:]
	s.bad = s.bad || count < least
	return value, count
}

// triple reads 2025-03-04 or 05:06:07, with a first part of four or two digits,
// if that comes next. Nearly all values are spelled so, and it has no loop.
func (s *spelling) triple(first int, mark byte) (a, b, c int, ok bool) {
	if len(s.rest) < first+6 {
		return 0, 0, 0, false
	}
	const marks = 0xff<<16 | 0xff<<40
	w := binary.LittleEndian.Uint64(s.rest[first-2:]) ^ (simd.Zeros&^marks | uint64(mark)*(1<<16|1<<40))
	var century uint64
	if first == 4 {
		century = uint64(binary.LittleEndian.Uint16(s.rest) ^ 0x3030)
	}
	if w&marks|simd.NonDigits(w)|simd.NonDigits(century) != 0 {
		return 0, 0, 0, false
	}
	pair := func(w uint64) int { return int(w&0xff*10 + w>>8&0xff) }
	s.rest = s.rest[first+6:]
	return 100*pair(century) + pair(w), pair(w >> 24), pair(w >> 48), true
}

func (s *spelling) peek() byte {
	if len(s.rest) == 0 {
		return 0
	}
	return s.rest[0]
}

func (s *spelling) accept(c byte) bool {
	if len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *spelling) expect(c byte) { s.bad = !s.accept(c) || s.bad }

func (s *spelling) acceptWord(word string) bool {
	if len(s.rest) < len(word) || !equalFold(s.rest[:len(word)], word) {
		return false
	}
	s.rest = s.rest[len(word):]
	return true
}

var monthNames = [...]string{
	"january", "february", "march", "april", "may", "june",
	"july", "august", "september", "october", "november", "december",
}

func (s *spelling) monthName() int {
	for i, name := range monthNames {
		if s.acceptWord(name) || i == 8 && s.acceptWord("sept") || s.acceptWord(name[:3]) {
			return i + 1
		}
	}
	s.bad = true
	return 0
}

// date reads a date with a four-digit year. Only 03/04/2025 and 03-04-2025
// depend on monthFirst.
func (s *spelling) date(monthFirst bool) (year, month, day int, ordered bool) {
	if !isDigit(s.peek()) { // Mar 4, 2025
		month = s.monthName()
		s.accept('.')
		s.expect(' ')
		day, _ = s.digits(1, 2)
		s.accept(',')
		s.expect(' ')
		year, _ = s.digits(4, 4)
		return year, month, day, false
	}
	first, count := s.digits(1, 4)
	mark := s.peek()
	s.expect(mark)
	switch {
	case count == 4 && (mark == '-' || mark == '/'):
		month, _ = s.digits(1, 2)
		s.expect(mark)
		day, _ = s.digits(1, 2)
		return first, month, day, false
	case count > 2:
		s.bad = true
	case (mark == ' ' || mark == '-' || mark == '/') && !isDigit(s.peek()):
		month = s.monthName()
	case mark == '.' || mark == '-' || mark == '/':
		month, _ = s.digits(1, 2)
		ordered = mark != '.' && month != first
	default:
		s.bad = true
	}
	s.expect(mark)
	year, _ = s.digits(4, 4)
	if ordered && monthFirst {
		return year, first, month, true
	}
	return year, month, first, ordered
}

// clock reads a time of day and adds it to m.
func (s *spelling) clock(m *moment) {
	hour, minute, second, hasSeconds := s.triple(2, ':')
	if !hasSeconds {
		hour, _ = s.digits(1, 2)
		s.expect(':')
		minute, _ = s.digits(2, 2)
		if hasSeconds = s.accept(':'); hasSeconds {
			second, _ = s.digits(2, 2)
		}
	}
	if hasSeconds && (s.accept('.') || s.accept(',')) {
		s.fraction(m)
	}
	if len(s.rest) > 1 {
		pm := s.acceptWord(" pm") || s.acceptWord("pm")
		if pm || s.acceptWord(" am") || s.acceptWord("am") {
			hour = s.halfDay(hour, pm)
		}
	}
	s.addTime(m, hour, minute, second)
}

func (s *spelling) fraction(m *moment) {
	fraction, count := s.digits(1, 9)
	m.nanos = int64(fraction) * int64(powersOfTen[9-min(count, 9)])
	m.precise = count > 6
}

func (s *spelling) halfDay(hour int, pm bool) int {
	s.bad = s.bad || hour < 1 || hour > 12
	return hour%12 + 12*int(bit(pm))
}

// midnight returns the start of a day in seconds since 1970.
func (s *spelling) midnight(year, month, day int) int64 {
	if s.bad = s.bad || month < 1 || month > 12 || day < 1 || day > daysIn(month, year); s.bad {
		return 0
	}
	// Years are counted from March, so that a leap day comes last, and from 400
	// BC, so that they are positive.
	early := bit(month < 3)
	y, m := uint32(year)+400-early, uint32(month)+12*early-3
	const epoch = 865_565 // 1970-01-01 in that count of days
	return (int64(365*y+y/4-y/100+y/400+(153*m+2)/5) + int64(day-1) - epoch) * secondsPerDay
}

func (s *spelling) addTime(m *moment, hour, minute, second int) {
	s.bad = s.bad || hour > 23 || minute > 59 || second > 59
	m.seconds += int64(hour*3600 + minute*60 + second)
	m.timed = true
}

// zone reads an offset from UTC and returns it in seconds.
func (s *spelling) zone() int64 {
	s.accept(' ')
	if s.acceptWord("z") || s.acceptWord("utc") || s.acceptWord("gmt") {
		return 0
	}
	sign := 1
	if s.accept('-') {
		sign = -1
	} else {
		s.expect('+')
	}
	hour, count := s.digits(2, 4)
	minute := 0
	if count == 4 {
		hour, minute = hour/100, hour%100
	} else if s.accept(':') {
		minute, _ = s.digits(2, 2)
	}
	s.bad = s.bad || count == 3 || hour > 23 || minute > 59
	return int64(sign * (hour*3600 + minute*60))
}

// parseMoment reads a date, with or without a time and a zone.
func parseMoment(text []byte, monthFirst bool) (moment, bool) {
	s := spelling{rest: text}
	year, month, day, standard := s.triple(4, '-')
	ordered := false
	if !standard {
		year, month, day, ordered = s.date(monthFirst)
	}
	m := moment{seconds: s.midnight(year, month, day), ordered: ordered}
	if s.bad {
		return moment{}, false
	}
	if s.accept('T') || s.accept(' ') || s.accept('t') || s.acceptWord(", ") {
		s.clock(&m)
		if len(s.rest) > 0 {
			m.seconds -= s.zone()
		}
	}
	return m, !s.bad && len(s.rest) == 0
}

// parseClock reads a time of day, to the microsecond.
func parseClock(text []byte) (moment, bool) {
	s := spelling{rest: text}
	var m moment
	s.clock(&m)
	return m, !s.bad && len(s.rest) == 0 && !m.precise
}

func daysIn(month, year int) int {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1]
}
