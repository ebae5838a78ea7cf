package expr

import (
	"math/big"
	"strings"

	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// scanner reads text from the left. After a mismatch, bad stays set.
type scanner struct {
	s   string
	bad bool
}

// accept skips prefix, in any letter case, if it is next.
func (sc *scanner) accept(prefix string) bool {
	if len(sc.s) < len(prefix) || !strings.EqualFold(sc.s[:len(prefix)], prefix) {
		return false
	}
	sc.s = sc.s[len(prefix):]
	return true
}

func (sc *scanner) expect(prefix string) { sc.require(sc.accept(prefix)) }

func (sc *scanner) require(ok bool) { sc.bad = sc.bad || !ok }

func (sc *scanner) atDigit() bool { return sc.s != "" && isDigit(sc.s[0]) }

func (sc *scanner) spaces() {
	for sc.s != "" && isSpace(sc.s[0]) {
		sc.s = sc.s[1:]
	}
}

func (sc *scanner) done() bool { return !sc.bad && sc.s == "" }

// number reads least to most digits, whose value is at most limit.
func (sc *scanner) number(least, most int, limit int64) (x int64) {
	n := 0
	for ; n < most && sc.atDigit(); n++ {
		x, sc.s = x*10+int64(sc.s[0]-'0'), sc.s[1:]
	}
	sc.require(n >= least && x <= limit)
	return x
}

// fraction reads at most the given digits after a point, as nanoseconds.
func (sc *scanner) fraction(digits int) (nanos int64) {
	sc.require(sc.atDigit())
	for unit := int64(1e8); digits > 0 && sc.atDigit(); unit, digits = unit/10, digits-1 {
		nanos += unit * sc.number(1, 1, 9)
	}
	return nanos
}

func (sc *scanner) date() int64 {
	negative := sc.accept("-")
	year := sc.number(4, 7, maxYear) // with fewer digits, 03/04/25 would be in the year 3
	if sc.s == "" || !strings.Contains(`-/\ `, sc.s[:1]) {
		sc.bad = true
		return 0
	}
	separator := sc.s[:1]
	sc.expect(separator)
	month := sc.number(1, 2, 12)
	sc.expect(separator)
	day := sc.number(1, 2, 31)
	if negative {
		year = -year
	} else if sc.accept(" (BC)") {
		year = 1 - year
	}
	days, ok := dateOf(year, month, day)
	sc.require(ok)
	return days
}

// clock reads H:MM[:SS[.F]], with hours of up to the given digits.
func (sc *scanner) clock(hourDigits int) (seconds, nanos int64) {
	seconds = 3600 * sc.number(1, hourDigits, 1<<62)
	sc.expect(":")
	seconds += 60 * sc.number(1, 2, 59)
	if sc.accept(":") {
		if seconds += sc.number(1, 2, 59); sc.accept(".") {
			nanos = sc.fraction(len(sc.s))
		}
	}
	return seconds, nanos
}

// timeOfDay returns nanoseconds, up to 24:00:00.
func (sc *scanner) timeOfDay() int64 {
	seconds, nanos := sc.clock(2)
	nanos += seconds * 1e9
	sc.require(nanos <= nanosPerDay)
	return nanos
}

// offset reads Z, UTC or ±HH[[:]MM[:SS]], as seconds east.
func (sc *scanner) offset() int64 {
	if sc.accept("Z") || sc.accept("UTC") {
		return 0
	}
	sign := int64(-1)
	if !sc.accept("-") {
		sign = 1
		sc.expect("+")
	}
	seconds := 3600 * sc.number(2, 2, 23)
	if sc.accept(":") || sc.atDigit() {
		if seconds += 60 * sc.number(2, 2, 59); sc.accept(":") {
			seconds += sc.number(2, 2, 59)
		}
	}
	return sign * seconds
}

// dateTime reads a date, and any time of day and offset that follow it.
func (sc *scanner) dateTime() (days, nanos, offset int64) {
	if sc.accept("epoch") {
		return 0, 0, 0
	}
	if days = sc.date(); sc.s != "" {
		sc.require(sc.accept("T") || sc.accept(" "))
		sc.spaces()
		nanos = sc.timeOfDay()
	}
	if sc.spaces(); sc.s != "" {
		offset = sc.offset()
	}
	return days, nanos, offset
}

func parseDate(s string) (int64, bool) {
	sc := scanner{s: s}
	days, _, _ := sc.dateTime()
	return days, sc.done()
}

// parseTimestamp returns a count of units of the given nanoseconds.
func parseTimestamp(s string, unit int64) (int64, bool) {
	sc := scanner{s: s}
	days, nanos, offset := sc.dateTime()
	t := wide.Mul64(days*86400-offset, 1e9/unit).Add(wide.From64(nanos / unit))
	return t.Int64(), sc.done() && t.IsInt64()
}

func parseTime(s string) (int64, bool) {
	sc := scanner{s: s}
	nanos := sc.timeOfDay()
	if sc.spaces(); sc.s != "" {
		sc.offset()
	}
	if sc.done() {
		return nanos / 1000, true
	}
	t, ok := parseTimestamp(s, 1000)
	return floorMod(t, microsPerDay), ok
}

// parseInterval reads text such as "1 year 2.5 days 03:04:05 ago". A bare number is seconds.
func parseInterval(s string) (vec.Period, bool) {
	var total periodSum
	sc := scanner{s: s}
	sc.accept("@")
	for first := true; !sc.bad; first = false {
		sc.spaces()
		if !first && sc.accept("ago") {
			total = periodSum{total.months.Neg(), total.days.Neg(), total.micros.Neg()}
			break
		}
		if !first && sc.s == "" {
			break
		}
		var n number
		n.negative, sc.s = cutSign(sc.s)
		if digits, rest := cutDigits(sc.s); strings.HasPrefix(rest, ":") {
			seconds, nanos := sc.clock(min(len(digits), 10))
			micros := wide.Mul64(seconds, microsPerSecond).Add(wide.From64(nanos / 1000))
			if n.negative {
				micros = micros.Neg()
			}
			total.micros = total.micros.Add(micros)
			continue
		}
		if n.whole, sc.s = cutDigits(sc.s); sc.accept(".") {
			n.fraction, sc.s = cutDigits(sc.s)
		}
		sc.spaces()
		word := sc.s[:len(sc.s)-len(strings.TrimLeftFunc(sc.s, isLetter))]
		if sc.s = sc.s[len(word):]; first && word == "" && sc.s == "" {
			word = "second"
		}
		u := unitNamed(word)
		sc.require(n.whole != "" && u != nil && total.addAmount(n, u.length))
	}
	p, ok := total.period()
	return p, ok && sc.done()
}

func isLetter(r rune) bool { return 'a' <= r|0x20 && r|0x20 <= 'z' }

// periodSum is an interval with room to add up.
type periodSum struct{ months, days, micros wide.Int128 }

func (p periodSum) period() (vec.Period, bool) {
	return vec.Period{Months: int32(p.months.Lo), Days: int32(p.days.Lo), Micros: p.micros.Int64()},
		p.months.IsInt64() && fits32(p.months.Int64()) && p.days.IsInt64() && fits32(p.days.Int64()) && p.micros.IsInt64()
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
	extra, _ := times(partDay, microsPerDay)
	*p = periodSum{p.months.Add(months), p.days.Add(days), p.micros.Add(micros).Add(extra)}
	return true
}
