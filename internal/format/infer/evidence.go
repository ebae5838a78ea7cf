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
	"cmp"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/textconv"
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

// style is how a number form is spelled.
func (f form) style() textconv.Style {
	if f == decimalComma {
		return textconv.DecimalComma
	}
	return textconv.DecimalPoint
}

// order is that of a date form.
func (f form) order() textconv.Order {
	if f == monthFirst {
		return textconv.MonthFirst
	}
	return textconv.DayFirst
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
func (w *Witness) note(value string, at Place) {
	if !w.Found {
		*w = Witness{at, shorten(value), true}
	}
}

func (w *Witness) merge(other Witness) {
	if other.Found && (!w.Found || other.Compare(w.Place) < 0) {
		*w = other
	}
}

// Shorten returns enough of a value for a message.
func Shorten(value []byte) string { return shorten(textconv.Borrow(value)) }

// shorten returns a copy, since values are borrowed from a chunk.
func shorten(value string) string {
	const most = 60
	if len(value) <= most {
		return strings.Clone(value)
	}
	end := most
	for end > most-utf8.UTFMax && !utf8.RuneStart(value[end]) {
		end--
	}
	return value[:end] + "..."
}

// markers are the spellings of NULL among numbers, dates and booleans.
var markers = [...]string{"na", "n/a", "#n/a", "null", `\n`}

// Markers is a set of the spellings of NULL.
type Markers uint8

// Each yields the markers of a set, each as a set of one.
func (m Markers) Each(yield func(Markers) bool) {
	for ; m != 0 && yield(m&-m); m &= m - 1 {
	}
}

// String returns the first marker of a set that is not empty.
func (m Markers) String() string { return strings.ToUpper(markers[bits.TrailingZeros8(uint8(m))]) }

func markerOf(value string) Markers {
	if len(value) <= 4 {
		for i, marker := range markers {
			if textconv.EqualFold(value, marker) {
				return 1 << i
			}
		}
	}
	return 0
}

// doubleDigits is the most significant digits that it takes to print a double.
const doubleDigits = 17

// digitCounts is the room that a column's numbers need under one form.
type digitCounts struct {
	whole, scale int
	written      int     // the most digits written after the point
	fraction     bool    // some number is not written as an integer
	marked       bool    // some number has a point or a comma
	special      bool    // NaN or an infinity
	long         bool    // more than doubleDigits, and no exponent
	huge         bool    // an integer beyond 64 bits
	endless      Witness // an integer beyond 128 bits
}

// add takes in a number, and reports whether it is an integer beyond 128 bits.
func (d *digitCounts) add(n *textconv.Number) (endless bool) {
	d.whole, d.scale, d.written = max(d.whole, n.WholeDigits()), max(d.scale, n.Scale()), max(d.written, n.Frac)
	d.fraction = d.fraction || !n.Integer
	if n.Digits <= doubleDigits {
		return false
	}
	d.long = d.long || n.Ornaments&textconv.Exponent == 0
	if !n.Integer {
		return false
	}
	x, _, ok := n.Scaled(0)
	d.huge = d.huge || !ok || !x.IsInt64()
	return !ok
}

func (d *digitCounts) merge(o *digitCounts) {
	d.whole, d.scale, d.written = max(d.whole, o.whole), max(d.scale, o.scale), max(d.written, o.written)
	d.fraction, d.special, d.huge = d.fraction || o.fraction, d.special || o.special, d.huge || o.huge
	d.marked, d.long = d.marked || o.marked, d.long || o.long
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

	marker  Witness            // the first of those
	empty   bool               // some field has nothing in it
	valued  bool               // there was a value that is not NULL, a marker or blank
	blank   Witness            // an empty string
	numeral Witness            // the first text with a digit, unless many words come before it
	spaced  bool               // some value has spaces around it
	out     forms              // the forms that some value does not fit
	misfits [formCount]Witness // for each of those, the first such value

	digits     [2]digitCounts     // under a decimal point, then a decimal comma
	ornaments  textconv.Ornaments // that some number has
	currencies [2]currencySign    // the two earliest distinct symbols
	pointed    Witness            // a number that reads both ways, but as a rule with a decimal point: 1.250, $1,250
	padded     Witness            // one of those with a point and a last zero
	bare       bool               // some number but zero has no mark at all
	twoWay     Witness            // any other number that reads both ways, like 1,250
	address    Witness            // a number that is also an IP address, like 192.168.100.200
	quantity   bool               // some number is not
	phone      Witness            // a number that is also a telephone's, like +442079460000
	amounts    bool               // some number has a sign, mark or symbol that none of those has

	traits, lacking textconv.Traits // that some date or time has, and that some has not
	ordered         Witness         // a date that reads both ways
	short           Witness         // a date with a year of two digits
	leads, tails    uint32          // a bit for each first and last number of the reversible ones
	distant         Witness         // a date outside the range of TIMESTAMP_NS

	shape     *shape // of the arrays and objects of JSON; no two Evidences share one
	shapeless bool   // some value is neither
}

// Merge adds other evidence of the same column.
func (e *Evidence) Merge(o *Evidence) {
	e.Markers |= o.Markers
	e.out |= o.out
	e.ornaments |= o.ornaments
	e.traits, e.lacking = e.traits|o.traits, e.lacking|o.lacking
	e.leads, e.tails = e.leads|o.leads, e.tails|o.tails
	e.empty, e.valued, e.spaced = e.empty || o.empty, e.valued || o.valued, e.spaced || o.spaced
	e.bare, e.quantity, e.amounts = e.bare || o.bare, e.quantity || o.quantity, e.amounts || o.amounts
	for f := range e.misfits {
		e.misfits[f].merge(o.misfits[f])
	}
	for i := range e.digits {
		e.digits[i].merge(&o.digits[i])
		e.addCurrency(o.currencies[i])
	}
	e.shapeless = e.shapeless || o.shapeless
	e.mergeShape(o.shape)
	theirs := o.witnesses()
	for i, w := range e.witnesses() {
		w.merge(*theirs[i])
	}
}

func (e *Evidence) witnesses() [11]*Witness {
	return [...]*Witness{&e.marker, &e.numeral, &e.blank, &e.pointed, &e.padded, &e.twoWay, &e.address, &e.phone, &e.ordered, &e.short, &e.distant}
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
