package expr

import (
	"math/big"
	"strings"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

func parseDate(s string) (int64, bool) {
	var m textconv.Moment
	ok := m.Parse(s, textconv.YearFirst)
	return int64(m.Days), ok
}

// parseTimestamp returns a count of units of the given nanoseconds.
func parseTimestamp(s string, unit int64) (int64, bool) {
	var m textconv.Moment
	ok := m.Parse(s, textconv.YearFirst)
	t := wide.Mul64(m.Seconds, 1e9/unit).Add(wide.From64(int64(m.Nanos) / unit))
	return t.Int64(), ok && t.IsInt64()
}

func parseTime(s string) (int64, bool) {
	if m := (textconv.Moment{}); m.ParseClock(s, false) {
		return m.Micros(), true
	}
	t, ok := parseTimestamp(s, 1000)
	return calendar.FloorMod(t, calendar.MicrosPerDay), ok
}

// parseInterval reads text such as "1 year 2.5 days 03:04:05 ago". A bare number is seconds.
func parseInterval(s string) (vec.Period, bool) {
	var total periodSum
	sc := textconv.Scanner{Rest: s}
	sc.Accept('@')
	for first := true; !sc.Bad; first = false {
		sc.Spaces()
		if !first && sc.AcceptWord("ago") {
			total = periodSum{total.months.Neg(), total.days.Neg(), total.micros.Neg()}
			break
		}
		if !first && sc.Rest == "" {
			break
		}
		negative, unsigned := textconv.CutSign(sc.Rest)
		rest := strings.TrimLeft(unsigned, "0123456789.")
		if strings.HasPrefix(rest, ":") {
			sc.Rest = unsigned
			seconds, nanos, _ := sc.Clock(10)
			micros := wide.Mul64(seconds, calendar.MicrosPerSecond).Add(wide.From64(nanos / 1000))
			if negative {
				micros = micros.Neg()
			}
			total.micros = total.micros.Add(micros)
			continue
		}
		n, ok := scanNumber(sc.Rest[:len(sc.Rest)-len(rest)])
		sc.Require(ok && isDigit(unsigned[0]))
		sc.Rest = rest
		sc.Spaces()
		word := sc.Rest[:len(sc.Rest)-len(strings.TrimLeftFunc(sc.Rest, isLetter))]
		if sc.Rest = sc.Rest[len(word):]; first && word == "" && sc.Rest == "" {
			word = "second"
		}
		u := calendar.UnitNamed(word)
		sc.Require(!sc.Bad && u != nil && total.addAmount(&n, u.Length))
	}
	p, ok := total.Period()
	return p, ok && sc.Done()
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
func (p *periodSum) addAmount(n *textconv.Number, unit vec.Period) bool {
	const places = 9
	x, _, ok := n.Scaled(places)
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
