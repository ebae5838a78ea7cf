package infer

import (
	"math"
	"net/netip"
	"strings"

	"github.com/sumac/sumac/internal/textconv"
)

// observer adds values to evidence.
type observer struct {
	Evidence
	rules  Rules
	number textconv.Number
	moment textconv.Moment
}

// observe takes in a field that is not NULL, and returns its value without
// surrounding spaces, or nothing if it is NULL in any column but one of text.
func (o *observer) observe(field string, quoted bool, at Place) string {
	value := strings.TrimSpace(field)
	if value == "" {
		o.blank.note(field, at)
		return ""
	}
	if marker := markerOf(value); marker != 0 && !o.rules.Literal {
		o.Markers |= marker
		o.marker.note(value, at)
		return ""
	}
	o.valued, o.spaced = true, o.spaced || len(value) < len(field)
	open := allForms &^ o.out
	fitted := o.fit(value, quoted, at, open&o.rules.forms())
	for f := range formCount {
		if (open &^ fitted).has(f) {
			o.out |= 1 << f
			o.misfits[f].note(field, at)
		}
	}
	return value
}

// fit returns those of the given forms that a value fits.
func (o *observer) fit(value string, quoted bool, at Place, try forms) (fitted forms) {
	for f := range formCount {
		if try.has(f) && o.fits(f, value, quoted, at) {
			fitted |= 1 << f
		}
	}
	if fitted&numberForms != numberForms {
		return fitted
	}
	switch comma, symbol := strings.Contains(value, ","), o.number.Currency; {
	case !comma && !strings.Contains(value, "."):
		o.bare = o.bare || o.number.Digits > 0
	case symbol == 0 && !comma:
		if o.pointed.note(value, at); strings.HasSuffix(value, "0") {
			o.padded.note(value, at)
		}
	// No one who writes these symbols first has a decimal comma and three places
	// after it. But pesos are written $1.250, and so is the price of fuel.
	case strings.ContainsRune("$£¥₹₩", symbol) && (comma || symbol != '$') && strings.IndexRune(value, symbol) < strings.IndexAny(value, ".,"):
		o.pointed.note(value, at)
	default:
		o.twoWay.note(value, at)
	}
	return fitted
}

func (o *observer) fits(f form, value string, quoted bool, at Place) bool {
	switch f {
	case boolean:
		_, ok := o.rules.boolean(value, quoted)
		return ok
	case clock, dayFirst, monthFirst:
		ok := o.rules.moment(&o.moment, value, f)
		if ok {
			o.addMoment(&o.moment, value, at)
		}
		return ok
	}
	ok := o.rules.number(&o.number, value, quoted, f)
	if ok {
		o.addNumber(&o.digits[f-decimalPoint], value, at)
	}
	return ok
}

func (o *observer) addNumber(d *digitCounts, value string, at Place) {
	n, marked := &o.number, strings.ContainsAny(value, ".,")
	if d.add(n) {
		d.endless.note(value, at)
	}
	d.special, d.marked = d.special || n.Special != 0, d.marked || marked
	o.ornaments |= n.Ornaments
	if o.quantity = o.quantity || o.rules.Mark != 0 || !isAddress(value); !o.quantity {
		o.address.note(value, at)
	}
	// An international number has at most 15 digits, and hardly any under 9.
	if n.Ornaments&^textconv.Grouped == textconv.Plus && !marked && 9 <= n.Digits && n.Digits <= 15 {
		o.phone.note(value, at)
	} else {
		o.amounts = o.amounts || isAmount(n) || marked || n.Ornaments&(textconv.Plus|textconv.Unusual) != 0
	}
	if n.Currency != 0 && n.Currency != o.currencies[0].symbol && n.Currency != o.currencies[1].symbol {
		o.addCurrency(currencySign{Witness{at, shorten(value), true}, n.Currency})
	}
}

func isAmount(n *textconv.Number) bool { return !n.Integer || n.Negative && n.Digits > 0 }

func isAddress(value string) bool {
	if strings.Count(value, ".") != 3 {
		return false
	}
	_, err := netip.ParseAddr(value)
	return err == nil
}

func (e *Evidence) addMoment(m *textconv.Moment, value string, at Place) {
	e.traits, e.lacking = e.traits|m.Traits, e.lacking|^m.Traits
	e.addReversible(m)
	if m.Traits&textconv.Ordered != 0 {
		e.ordered.note(value, at)
	}
	if m.Traits&textconv.ShortYear != 0 {
		e.short.note(value, at)
	}
	if !fitsNanos(m) {
		e.distant.note(value, at)
	}
}

func (e *Evidence) addReversible(m *textconv.Moment) {
	if m.Traits&textconv.Reversible != 0 {
		e.leads, e.tails = e.leads|1<<m.Lead, e.tails|1<<m.Tail
	}
}

const nanosPerSecond = 1_000_000_000

// fitsNanos reports whether a moment can be counted in 64 bits of nanoseconds.
func fitsNanos(m *textconv.Moment) bool {
	const (
		maxSeconds, maxNanos = math.MaxInt64 / nanosPerSecond, math.MaxInt64 % nanosPerSecond
		minSeconds, minNanos = -maxSeconds - 1, nanosPerSecond - maxNanos - 1
	)
	return (m.Seconds < maxSeconds || m.Seconds == maxSeconds && m.Nanos <= maxNanos) &&
		(m.Seconds > minSeconds || m.Seconds == minSeconds && m.Nanos >= minNanos)
}
