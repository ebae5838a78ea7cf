package expr

import (
	"math/big"
	"strings"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// Scanner reads text from the left. After a mismatch, bad stays set.
type Scanner struct {
	S   string
	bad bool
}

// Accept skips prefix, in any letter case, if it is next.
func (sc *Scanner) Accept(prefix string) bool {
	if len(sc.S) < len(prefix) || !strings.EqualFold(sc.S[:len(prefix)], prefix) {
		return false
	}
	sc.S = sc.S[len(prefix):]
	return true
}

func (sc *Scanner) expect(prefix string) { sc.require(sc.Accept(prefix)) }

func (sc *Scanner) require(ok bool) { sc.bad = sc.bad || !ok }

func (sc *Scanner) atDigit() bool { return sc.S != "" && isDigit(sc.S[0]) }

func (sc *Scanner) spaces() {
	for sc.S != "" && isSpace(sc.S[0]) {
		sc.S = sc.S[1:]
	}
}

func (sc *Scanner) done() bool { return !sc.bad && sc.S == "" }

// number reads least to most digits, whose value is at most limit.
func (sc *Scanner) number(least, most int, limit int64) (x int64) {
	n := 0
	for ; n < most && sc.atDigit(); n++ {
		x, sc.S = x*10+int64(sc.S[0]-'0'), sc.S[1:]
	}
	sc.require(n >= least && x <= limit)
	return x
}

// fraction reads at most the given digits after a point, as nanoseconds.
func (sc *Scanner) fraction(digits int) (nanos int64) {
	sc.require(sc.atDigit())
	for unit := int64(1e8); digits > 0 && sc.atDigit(); unit, digits = unit/10, digits-1 {
		nanos += unit * sc.number(1, 1, 9)
	}
	return nanos
}

func (sc *Scanner) date() int64 {
	negative := sc.Accept("-")
	year := sc.number(4, 7, calendar.MaxYear) // with fewer digits, 03/04/25 would be in the year 3
	if sc.S == "" || !strings.Contains(`-/\ `, sc.S[:1]) {
		sc.bad = true
		return 0
	}
	separator := sc.S[:1]
	sc.expect(separator)
	month := sc.number(1, 2, 12)
	sc.expect(separator)
	day := sc.number(1, 2, 31)
	if negative {
		year = -year
	} else if sc.Accept(" (BC)") {
		year = 1 - year
	}
	days, ok := calendar.DateOf(year, month, day)
	sc.require(ok)
	return days
}

// clock reads H:MM[:SS[.F]], with hours of up to the given digits.
func (sc *Scanner) clock(hourDigits int) (seconds, nanos int64) {
	seconds = 3600 * sc.number(1, hourDigits, 1<<62)
	sc.expect(":")
	seconds += 60 * sc.number(1, 2, 59)
	if sc.Accept(":") {
		if seconds += sc.number(1, 2, 59); sc.Accept(".") {
			nanos = sc.fraction(len(sc.S))
		}
	}
	return seconds, nanos
}

// timeOfDay returns nanoseconds, up to 24:00:00.
func (sc *Scanner) timeOfDay() int64 {
	seconds, nanos := sc.clock(2)
	nanos += seconds * 1e9
	sc.require(nanos <= calendar.NanosPerDay)
	return nanos
}

// offset reads Z, UTC or ±HH[[:]MM[:SS]], as seconds east.
func (sc *Scanner) offset() int64 {
	if sc.Accept("Z") || sc.Accept("UTC") {
		return 0
	}
	sign := int64(-1)
	if !sc.Accept("-") {
		sign = 1
		sc.expect("+")
	}
	seconds := 3600 * sc.number(2, 2, 23)
	if sc.Accept(":") || sc.atDigit() {
		if seconds += 60 * sc.number(2, 2, 59); sc.Accept(":") {
			seconds += sc.number(2, 2, 59)
		}
	}
	return sign * seconds
}

// dateTime reads a date, and any time of day and offset that follow it.
func (sc *Scanner) dateTime() (days, nanos, offset int64) {
	if sc.Accept("epoch") {
		return 0, 0, 0
	}
	if days = sc.date(); sc.S != "" {
		sc.require(sc.Accept("T") || sc.Accept(" "))
		sc.spaces()
		nanos = sc.timeOfDay()
	}
	if sc.spaces(); sc.S != "" {
		offset = sc.offset()
	}
	return days, nanos, offset
}

func parseDate(s string) (int64, bool) {
	sc := Scanner{S: s}
	days, _, _ := sc.dateTime()
	return days, sc.done()
}

// parseTimestamp returns a count of units of the given nanoseconds.
func parseTimestamp(s string, unit int64) (int64, bool) {
	sc := Scanner{S: s}
	days, nanos, offset := sc.dateTime()
	t := wide.Mul64(days*86400-offset, 1e9/unit).Add(wide.From64(nanos / unit))
	return t.Int64(), sc.done() && t.IsInt64()
}

func parseTime(s string) (int64, bool) {
	sc := Scanner{S: s}
	nanos := sc.timeOfDay()
	if sc.spaces(); sc.S != "" {
		sc.offset()
	}
	if sc.done() {
		return nanos / 1000, true
	}
	t, ok := parseTimestamp(s, 1000)
	return calendar.FloorMod(t, calendar.MicrosPerDay), ok
}

// parseInterval reads text such as "1 year 2.5 days 03:04:05 ago". A bare number is seconds.
func parseInterval(s string) (vec.Period, bool) {
	var total periodSum
	sc := Scanner{S: s}
	sc.Accept("@")
	for first := true; !sc.bad; first = false {
		sc.spaces()
		if !first && sc.Accept("ago") {
			total = periodSum{total.months.Neg(), total.days.Neg(), total.micros.Neg()}
			break
		}
		if !first && sc.S == "" {
			break
		}
		var n number
		n.negative, sc.S = cutSign(sc.S)
		if digits, rest := cutDigits(sc.S); strings.HasPrefix(rest, ":") {
			seconds, nanos := sc.clock(min(len(digits), 10))
			micros := wide.Mul64(seconds, calendar.MicrosPerSecond).Add(wide.From64(nanos / 1000))
			if n.negative {
				micros = micros.Neg()
			}
			total.micros = total.micros.Add(micros)
			continue
		}
		if n.whole, sc.S = cutDigits(sc.S); sc.Accept(".") {
			n.fraction, sc.S = cutDigits(sc.S)
		}
		sc.spaces()
		word := sc.S[:len(sc.S)-len(strings.TrimLeftFunc(sc.S, isLetter))]
		if sc.S = sc.S[len(word):]; first && word == "" && sc.S == "" {
			word = "second"
		}
		u := calendar.UnitNamed(word)
		sc.require(n.whole != "" && u != nil && total.addAmount(n, u.Length))
	}
	p, ok := total.Period()
	return p, ok && sc.done()
}

func isLetter(r rune) bool { return 'a' <= r|0x20 && r|0x20 <= 'z' }

// periodSum is an interval with room to add up.
type periodSum struct{ months, days, micros wide.Int128 }

// Period returns the sum, and whether it fits.
func (p periodSum) Period() (vec.Period, bool) {
	return vec.Period{Months: int32(p.months.Lo), Days: int32(p.days.Lo), Micros: p.micros.Int64()},
		p.months.IsInt64() && calendar.Fits32(p.months.Int64()) && p.days.IsInt64() && calendar.Fits32(p.days.Int64()) && p.micros.IsInt64()
}

// addAmount adds n of a unit. A fraction of a month becomes whole days, and of a day, microseconds.
func (p *periodSum) addAmount(n number, unit vec.Period) bool {
	const places = 9
	x, ok := n.scaled(places)
	if !ok || !x.FitsDigits(19+places) || unit == (vec.Period{}) {
		return false
	}
	times := func(x wide.Int128, k int64) (whole, rest wide.Int128) {
		q, r := new(big.Int).QuoRem(new(big.Int).Mul(x.Big(), big.NewInt(k)), wide.Pow10[places].Big(), new(big.Int))
		whole, _ = wide.FromBig(q)
		return whole, wide.From64(r.Int64())
	}
	months, partMonth := times(x, int64(unit.Months))
	days, partDay := times(x, int64(unit.Days))
	micros, _ := times(x, unit.Micros)
	if unit.Months < 12 {
		extra, _ := times(partMonth, vec.DaysPerMonth)
		days = days.Add(extra)
	}
	extra, _ := times(partDay, calendar.MicrosPerDay)
	*p = periodSum{p.months.Add(months), p.days.Add(days), p.micros.Add(micros).Add(extra)}
	return true
}
