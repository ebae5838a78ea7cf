package textconv

import "github.com/sumac/sumac/internal/simd"

// Scanner reads dates and times from the left. A mismatch sets Bad, which stays
// set, so a parser reads straight through and checks once.
type Scanner struct {
	Rest string
	Bad  bool
	// inFile chooses the spellings that a text file's column may have. They are
	// more than SQL's where people differ, and fewer where text that is no date
	// could be mistaken for one.
	inFile bool
}

// Done reports whether all the text has been read and has matched.
func (s *Scanner) Done() bool { return !s.Bad && s.Rest == "" }

// Require notes a mismatch unless ok.
func (s *Scanner) Require(ok bool) { s.Bad = s.Bad || !ok }

// Peek returns the next byte, or zero at the end.
func (s *Scanner) Peek() byte {
	if s.Rest == "" {
		return 0
	}
	return s.Rest[0]
}

// Accept skips c if it is next.
func (s *Scanner) Accept(c byte) bool {
	if s.Rest == "" || s.Rest[0] != c {
		return false
	}
	s.Rest = s.Rest[1:]
	return true
}

// Expect skips c, which must be next.
func (s *Scanner) Expect(c byte) { s.Require(s.Accept(c)) }

// AcceptWord skips some ASCII text, in any letter case, if it is next.
func (s *Scanner) AcceptWord(text string) bool {
	if len(s.Rest) < len(text) {
		return false
	}
	for i := range len(text) {
		if a, b := s.Rest[i], text[i]; a != b && (a^b != 0x20 || a|0x20-'a' >= 26) {
			return false
		}
	}
	s.Rest = s.Rest[len(text):]
	return true
}

// Spaces skips white space, and reports whether there was any. In a file that
// includes the no-break spaces which locales put before PM.
func (s *Scanner) Spaces() bool {
	before := len(s.Rest)
	for s.Rest != "" {
		if c := s.Rest[0]; c == ' ' || !s.inFile && IsSpace(c) {
			s.Rest = s.Rest[1:]
		} else if c < 0x80 || !s.inFile || !s.AcceptWord("\u00a0") && !s.AcceptWord("\u202f") {
			break
		}
	}
	return len(s.Rest) < before
}

// digits reads as many digits as it can, from least to most.
func (s *Scanner) digits(least, most int) (value int64, count int) {
	for count < len(s.Rest) && count < most && IsDigit(s.Rest[count]) {
		value = value*10 + int64(s.Rest[count]-'0')
		count++
	}
	s.Rest = s.Rest[count:]
	s.Require(count >= least)
	return value, count
}

// Int reads from least to most digits, whose value is at most limit.
func (s *Scanner) Int(least, most int, limit int64) int64 {
	x, _ := s.digits(least, most)
	s.Require(x <= limit)
	return x
}

// Fraction reads at most the given digits after a point, as nanoseconds.
func (s *Scanner) Fraction(most int) (nanos int64) {
	nanos, count := s.digits(1, min(most, 9))
	s.digits(0, most-count)
	return nanos * int64(powersOfTen[9-count])
}

// triple reads the 25-03-04 or 05:06:07 that eight or more bytes start with.
func triple(s string, mark byte) (a, b, c int64, ok bool) {
	const marks = 0xff<<16 | 0xff<<40
	w := Word(s) ^ (simd.Zeros&^marks | uint64(mark)*(1<<16|1<<40))
	ok = w&marks|simd.NonDigits(w) == 0
	w = w*10 + w>>8
	return int64(byte(w)), int64(byte(w >> 24)), int64(byte(w >> 48)), ok
}

func pair(w uint64) int64 { return int64(w&0xff*10 + w>>8&0xff) }

// Clock reads H:MM[:SS[.F]], with hours of up to the given digits.
func (s *Scanner) Clock(hourDigits int) (seconds, nanos int64, traits Traits) {
	var hour, minute, second int64
	var hasSeconds bool
	if len(s.Rest) >= 8 {
		hour, minute, second, hasSeconds = triple(s.Rest, ':')
	}
	if hasSeconds {
		s.Rest = s.Rest[8:]
	} else {
		second = 0
		least := 1 + int(bit(s.inFile)) // or a ratio such as 1:2 would be a time
		var count int
		if hour, count = s.digits(1, hourDigits); count == 1 {
			traits |= shortHour
		}
		s.Expect(':')
		minute, _ = s.digits(least, 2)
		if hasSeconds = s.Accept(':'); hasSeconds {
			second, _ = s.digits(least, 2)
		}
	}
	s.Require(minute < 60 && second < 60)
	if hour < 10 && traits == 0 {
		traits |= paddedHour
	}
	switch {
	case !hasSeconds:
		traits |= noSeconds
	case s.Accept('.') || s.inFile && s.Accept(','):
		before := len(s.Rest)
		nanos = s.Fraction(before)
		count := before - len(s.Rest)
		s.Require(count <= 9 || !s.inFile)
		if traits |= freehand; count > 6 {
			traits |= Precise
		}
	}
	return hour*3600 + minute*60 + second, nanos, traits | Timed
}

// Offset reads Z, UTC or ±HH[[:]MM[:SS]], as seconds east. A file may have GMT,
// and has no seconds.
func (s *Scanner) Offset() int64 {
	if s.Accept('Z') || s.Accept('z') || s.AcceptWord("utc") || s.inFile && s.AcceptWord("gmt") {
		return 0
	}
	sign := int64(-1)
	if !s.Accept('-') {
		sign = 1
		s.Expect('+')
	}
	seconds := 3600 * s.Int(2, 2, 23)
	if s.Accept(':') || IsDigit(s.Peek()) {
		if seconds += 60 * s.Int(2, 2, 59); !s.inFile && s.Accept(':') {
			seconds += s.Int(2, 2, 59)
		}
	}
	return sign * seconds
}

// yearOfShort returns the year that two digits stand for, as POSIX has it: from
// 1969 to 2068.
func yearOfShort(short int64) int64 { return 1969 + (short+31)%100 }
