// Package infer gives types to values that arrive as text, and converts them.
//
// A value can be read in several forms: as a number with a decimal point or a
// decimal comma, as a date with the day or the month first, and so on. The
// Evidence for a column records which forms every value so far has fitted, and
// how many digits they needed. Evidence only grows, and merging it is
// commutative, so the Reading that it resolves to does not depend on the order
// of the rows or on how they were shared among workers.
//
// A Reader converts batches under a Reading, and gathers evidence from exactly
// those values that could change it.
package infer

import (
	"bytes"
	"cmp"
	"net/netip"
	"strings"
	"unicode/utf8"
)

// form is one way to read a value.
type form uint8

// The forms, in order of preference.
const (
	dayFirst form = iota
	monthFirst
	decimalPoint
	decimalComma
	boolean
	clock
	formCount
)

// forms is a set of forms.
type forms uint8

const (
	dateForms   forms = 1<<dayFirst | 1<<monthFirst
	numberForms forms = 1<<decimalPoint | 1<<decimalComma
	allForms    forms = 1<<formCount - 1
)

func (s forms) has(f form) bool { return s>>f&1 != 0 }

// mark is the decimal mark of a number form.
func (f form) mark() byte {
	if f == decimalComma {
		return ','
	}
	return '.'
}

// Place is where a record starts: the number of its file, and its offset in
// that file's decoded text.
type Place struct {
	File   int
	Offset int64
}

// Compare orders places as the input does.
func (p Place) Compare(q Place) int {
	return cmp.Or(cmp.Compare(p.File, q.File), cmp.Compare(p.Offset, q.Offset))
}

// Witness is the earliest value that showed something. The zero Witness is absent.
type Witness struct {
	Place
	Value string // shortened, for messages
	Found bool
}

// note keeps the value if it is the first; values come in input order.
func (w *Witness) note(value []byte, at Place) {
	if !w.Found {
		*w = Witness{at, Shorten(value), true}
	}
}

func (w *Witness) merge(other Witness) {
	if other.Found && (!w.Found || other.Compare(w.Place) < 0) {
		*w = other
	}
}

// Shorten returns enough of a value for a message.
func Shorten(value []byte) string {
	const most = 60
	if len(value) <= most {
		return string(value)
	}
	end := most
	for end > most-utf8.UTFMax && !utf8.RuneStart(value[end]) {
		end--
	}
	return string(value[:end]) + "..."
}

// markers are the spellings of NULL among numbers, dates and booleans.
var markers = [...]string{"na", "n/a", "#n/a", "null", `\n`}

// Markers is a set of the spellings of NULL.
type Markers uint8

// First returns a marker of a set that is not empty.
func (m Markers) First() string {
	for i, marker := range markers {
		if m>>i&1 != 0 {
			return strings.ToUpper(marker)
		}
	}
	return ""
}

func markerOf(value []byte) Markers {
	if len(value) <= 4 {
		for i, marker := range markers {
			if equalFold(value, marker) {
				return 1 << i
			}
		}
	}
	return 0
}

// digitCounts is the room that a column's numbers need under one form.
type digitCounts struct {
	whole, scale int
	written      int     // the most digits written after the point
	fraction     bool    // some number is not written as an integer
	marked       bool    // some number has a point or a comma
	special      bool    // NaN or an infinity
	huge         bool    // an integer beyond 64 bits
	endless      Witness // an integer beyond 128 bits
}

func (d *digitCounts) add(n *number, value []byte, at Place) {
	d.whole, d.scale, d.written = max(d.whole, n.wholeDigits()), max(d.scale, n.scale()), max(d.written, n.frac)
	d.fraction = d.fraction || !n.integer
	d.special = d.special || n.special != 0
	d.marked = d.marked || bytes.ContainsAny(value, ".,")
	if n.integer && !n.within(int64Limit) {
		d.huge = true
		if !n.within(int128Limit) {
			d.endless.note(value, at)
		}
	}
}

func (d *digitCounts) merge(o *digitCounts) {
	d.whole, d.scale, d.written = max(d.whole, o.whole), max(d.scale, o.scale), max(d.written, o.written)
	d.fraction, d.special, d.huge = d.fraction || o.fraction, d.special || o.special, d.huge || o.huge
	d.marked = d.marked || o.marked
	d.endless.merge(o.endless)
}

// currencySign is the first value with one currency symbol.
type currencySign struct {
	Witness
	symbol rune
}

// Evidence is what some of a column's values have shown. The zero Evidence has
// seen nothing.
type Evidence struct {
	// Markers are the spellings of NULL that were met.
	Markers Markers

	valued  bool               // there was a value that is not NULL, a marker or blank
	blank   Witness            // an empty string
	out     forms              // the forms that some value does not fit
	misfits [formCount]Witness // for each of those, the first such value

	digits     [2]digitCounts  // under a decimal point, then a decimal comma
	currencies [2]currencySign // the two earliest distinct symbols
	plain      Witness         // a number like 1.250, which reads both ways
	twoWay     Witness         // any other number that does, like 1,250
	address    Witness         // a number that is also an IP address, like 192.168.100.200
	quantity   bool            // some number is not

	ordered Witness // a date that reads both ways
	timed   bool    // a date has a time of day
	precise bool    // which has nanoseconds
	distant Witness // a date outside the range of TIMESTAMP_NS
}

// Merge adds other evidence of the same column.
func (e *Evidence) Merge(o *Evidence) {
	e.Markers |= o.Markers
	e.out |= o.out
	e.valued, e.timed, e.precise = e.valued || o.valued, e.timed || o.timed, e.precise || o.precise
	for f := range e.misfits {
		e.misfits[f].merge(o.misfits[f])
	}
	for i := range e.digits {
		e.digits[i].merge(&o.digits[i])
		e.addCurrency(o.currencies[i])
	}
	e.blank.merge(o.blank)
	e.plain.merge(o.plain)
	e.address.merge(o.address)
	e.quantity = e.quantity || o.quantity
	e.twoWay.merge(o.twoWay)
	e.ordered.merge(o.ordered)
	e.distant.merge(o.distant)
}

// MakeText records a value that can only be text.
func (e *Evidence) MakeText(w Witness) {
	e.valued, e.out = true, allForms
	for f := range e.misfits {
		e.misfits[f].merge(w)
	}
}

// IsText reports whether the column is text whatever its other values are.
func (e *Evidence) IsText() bool { return e.out == allForms }

func (e *Evidence) addCurrency(c currencySign) {
	first, second := &e.currencies[0], &e.currencies[1]
	switch {
	case !c.Found:
	case c.symbol == first.symbol:
		first.merge(c.Witness)
	case !first.Found || c.Compare(first.Place) < 0:
		*first, *second = c, *first
	case !second.Found || c.Compare(second.Place) < 0:
		*second = c
	}
}

// observer adds values to evidence.
type observer struct {
	Evidence
	rules  Rules
	number number
}

// observe takes in a field that is not NULL, and returns its value without
// surrounding spaces, or nil if it is NULL in any column but one of text.
func (o *observer) observe(field []byte, quoted bool, at Place) []byte {
	value := bytes.TrimSpace(field)
	if len(value) == 0 {
		o.blank.note(field, at)
		return nil
	}
	if marker := markerOf(value); marker != 0 {
		o.Markers |= marker
		return nil
	}
	o.valued = true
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
func (o *observer) fit(value []byte, quoted bool, at Place, try forms) (fitted forms) {
	for f := range formCount {
		if try.has(f) && o.fits(f, value, quoted, at) {
			fitted |= 1 << f
		}
	}
	if fitted&numberForms == numberForms && bytes.ContainsAny(value, ".,") {
		if o.number.currency == 0 && bytes.IndexByte(value, ',') < 0 {
			o.plain.note(value, at)
		} else {
			o.twoWay.note(value, at)
		}
	}
	return fitted
}

func (o *observer) fits(f form, value []byte, quoted bool, at Place) bool {
	switch f {
	case boolean:
		_, ok := o.rules.boolean(value, quoted)
		return ok
	case clock:
		_, ok := parseClock(value)
		return ok
	case dayFirst, monthFirst:
		m, ok := o.rules.moment(value, f)
		if ok {
			o.addMoment(m, value, at)
		}
		return ok
	}
	n := &o.number
	if !o.rules.number(n, value, quoted, f) {
		return false
	}
	o.digits[f-decimalPoint].add(n, value, at)
	if o.quantity = o.quantity || o.rules.Mark != 0 || !isAddress(value); !o.quantity {
		o.address.note(value, at)
	}
	if n.currency != 0 && n.currency != o.currencies[0].symbol && n.currency != o.currencies[1].symbol {
		o.addCurrency(currencySign{Witness{at, Shorten(value), true}, n.currency})
	}
	return true
}

func isAddress(value []byte) bool {
	_, err := netip.ParseAddr(string(value))
	return err == nil
}

func (e *Evidence) addMoment(m moment, value []byte, at Place) {
	e.timed, e.precise = e.timed || m.timed, e.precise || m.precise
	if m.ordered {
		e.ordered.note(value, at)
	}
	if !m.fitsNanos() {
		e.distant.note(value, at)
	}
}
