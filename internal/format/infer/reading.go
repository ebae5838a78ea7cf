package infer

import (
	"fmt"
	"math/bits"

	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/wide"
)

const (
	// maxScale is the most digits after the point in an inferred DECIMAL. More
	// are taken for the noise of a double.
	maxScale = 12
	// maxLongScale is the most if some value has more digits than a double is printed with.
	maxLongScale = 18
)

// Reading is how a column's values are converted. Readings compare with ==.
type Reading struct {
	Type types.Type
	form form // dayFirst or decimalPoint wherever the choice changes no value
}

// Conventions are the forms that the columns of one read insist on. They settle
// a column whose own values fit two.
type Conventions struct {
	forms forms
	// Continental says that the files are of the kind that is saved where a point
	// marks thousands: with semicolons between fields, or dates like 14.03.2025.
	Continental bool
}

// Add takes in what one column insists on.
func (c *Conventions) Add(e *Evidence, rules *Rules) {
	open := e.open(rules)
	if e.valued && bits.OnesCount8(uint8(open)) == 1 && e.Verdict(rules, Conventions{}).Type.Kind != types.Varchar {
		c.forms |= open
	}
	if open&dateForms != 0 && e.traits&textconv.Dotted != 0 {
		c.Continental = true
	}
}

func (e *Evidence) open(rules *Rules) forms { return rules.forms() &^ e.out }

// TwoWay reports whether the column's own values fit two readings, so that its
// verdict rests on the other columns.
func (e *Evidence) TwoWay(rules *Rules) bool {
	open := e.open(rules)
	return open&dateForms == dateForms && e.ordered.Found ||
		open&numberForms == numberForms && (e.pointed.Found || e.twoWay.Found)
}

// The keys of Options that need more than a choice between two readings.
const (
	// Currency is no option: it is the sign that was dropped from the numbers.
	Currency = "currency"
	// NullMarkers is anyMarker for a column of nothing but markers, which are
	// NULL, and empty for one of text, where they would be values.
	NullMarkers = "nullstr"
	anyMarker   = "NA"
)

// Options returns what the values of a reading depended on, by the name of the
// option that would force it. Files that differ in one cannot be read as one column.
func (e *Evidence) Options(r Reading) map[string]string {
	options := map[string]string{}
	switch class := classOf(r.Type); {
	case r.Type.Kind == types.Null && e.Markers != 0:
		options[NullMarkers] = anyMarker
	case r.Type.Kind == types.Varchar:
		options[NullMarkers] = ""
	case class == Number:
		if e.digits[r.form-decimalPoint].marked {
			options["decimal_separator"] = string(rune(r.form.style()))
		}
		if sign := e.currencies[0]; sign.Found {
			options[Currency] = string(sign.symbol)
		}
	case class == Date && e.ordered.Found && r.form == dayFirst:
		options["dateformat"] = "%d/%m/%Y"
	case class == Date && e.ordered.Found:
		options["dateformat"] = "%m/%d/%Y"
	}
	return options
}

// Verdict is what a column's evidence comes to.
type Verdict struct {
	Reading
	// Cause is the first value that made the column text, or that is in doubt.
	Cause Witness
	// Doubt, if not empty, says why the reading is a toss-up, and what settles it.
	Doubt string
	// Notice, if not empty, says what was guessed about the Cause that could surprise.
	Notice string
}

// Verdict resolves the evidence.
func (e *Evidence) Verdict(rules *Rules, others Conventions) Verdict {
	open := e.open(rules)
	switch {
	case rules.declared() && (open == 0 || !e.valued):
		// Under the form that lasted longest, the first value to fail is the culprit.
		return Verdict{Reading: Reading{rules.Type, e.lastStanding(rules.forms())}}
	case e.shape != nil && !rules.declared():
		return Verdict{Reading: Reading{Type: e.shapedType()}, Cause: e.misfits[e.lastStanding(rules.forms())]}
	case !e.valued && e.blank.Found:
		return text(e.blank)
	case !e.valued:
		return Verdict{}
	case open == 0:
		return text(e.misfits[e.lastStanding(rules.forms())])
	}
	v := Verdict{Reading: Reading{rules.Type, form(bits.TrailingZeros8(uint8(open)))}}
	if e.TwoWay(rules) {
		e.choose(&v, others)
	}
	if v.form <= monthFirst && e.short.Found && rules.Dates == nil {
		e.weighShortYears(&v)
		if v.Doubt != "" && !rules.declared() {
			return text(v.Cause)
		}
	}
	if rules.declared() {
		return v
	}
	var cause Witness
	switch v.form {
	case boolean:
		v.Type = types.Of(types.Boolean)
	case clock:
		v.Type = types.Of(types.Time)
	case dayFirst, monthFirst:
		v.Type, cause = e.dateType()
	default:
		v.Type, cause = e.numberType(&e.digits[v.form-decimalPoint])
	}
	if cause.Found {
		return text(cause)
	}
	return v
}

func text(cause Witness) Verdict {
	return Verdict{Reading: Text(), Cause: cause}
}

// lastStanding returns the form, of those given, that was ruled out last.
func (e *Evidence) lastStanding(among forms) form {
	last := form(bits.TrailingZeros8(uint8(among))) % formCount
	for f := range formCount {
		if among.has(f) && e.misfits[f].Compare(e.misfits[last].Place) > 0 {
			last = f
		}
	}
	return last
}

// choose picks between v's form and its twin, which is the next.
func (e *Evidence) choose(v *Verdict, others Conventions) {
	first, twin := others.forms.has(v.form), others.forms.has(v.form+1)
	switch {
	case first != twin:
		if twin {
			v.form++
		}
	case v.form == dayFirst:
		v.Cause = e.ordered
		v.Doubt = fmt.Sprintf("%q could have the day or the month first; give dateformat = '%%d/%%m/%%Y' or dateformat = '%%m/%%d/%%Y'", v.Cause.Value)
	case e.twoWay.Found || twin || others.Continental && !e.currencies[0].Found:
		v.Cause = e.twoWay
		v.Cause.merge(e.pointed)
		v.Doubt = fmt.Sprintf("%q could hold a decimal mark or a thousands mark; give decimal_separator = '.' or decimal_separator = ','", v.Cause.Value)
	case e.padded.Found && e.bare:
		// Whatever pads 1.25 to three places would pad 980 too.
		v.Cause = e.padded
		v.Notice = fmt.Sprintf("the point in %q is read as a decimal mark; give decimal_separator = ',' if it marks thousands, or '.' if not", v.Cause.Value)
	}
}

// weighShortYears says what is guessed about dates with years of two digits.
// Most that have the day first could also have the year first. They are taken
// to have it last if the last numbers lie closer together than the first.
func (e *Evidence) weighShortYears(v *Verdict) {
	span := func(set uint32) int { return bits.Len32(set) - bits.TrailingZeros32(set) }
	order, format := "day", "%d/%m/%y"
	if v.form == monthFirst {
		order, format = "month", "%m/%d/%y"
	}
	if v.Doubt != "" || e.lacking&textconv.Reversible == 0 && span(e.leads) <= span(e.tails) {
		v.Cause = e.short
		v.Doubt = fmt.Sprintf("%q could have the day, the month or the year first; give dateformat, such as '%s'", v.Cause.Value, format)
		return
	}
	v.Cause = e.short
	v.Notice = fmt.Sprintf("%q is read as a date with the %s first and a year from 1969 to 2068; give dateformat, such as '%s', to say so or otherwise", v.Cause.Value, order, format)
}

// WasText reports whether a reading is of dates in a spelling that the first
// release left as text. Queries written for that may treat them as text.
func (e *Evidence) WasText(r Reading) bool {
	return r.Type.IsTemporal() && e.traits&(textconv.ShortYear|textconv.Spaced) != 0
}

// MonthFirst reports whether 03/04/2025 is read as in March.
func (r Reading) MonthFirst() bool { return r.form == monthFirst }

// Text is the reading that keeps each value as it is written.
func Text() Reading { return Reading{Type: types.Of(types.Varchar)} }

// dateType returns the type of a column of dates, or what makes it text.
func (e *Evidence) dateType() (types.Type, Witness) {
	zone := types.NoZone
	if e.traits&textconv.Zoned != 0 {
		zone = types.UnsetZone
	}
	switch {
	case e.traits&textconv.Precise != 0:
		return types.Of(types.TimestampNS).WithZone(zone), e.distant
	case e.traits&textconv.Timed != 0:
		return types.Of(types.Timestamp).WithZone(zone), Witness{}
	}
	return types.Of(types.Date), Witness{}
}

// numberType returns the type of a column of numbers, or what makes it text.
func (e *Evidence) numberType(d *digitCounts) (types.Type, Witness) {
	cause := e.currencies[1].Witness
	switch {
	case !e.quantity:
		cause = e.address
	case e.phone.Found && !e.amounts:
		cause = e.phone
	case !d.fraction:
		cause.merge(d.endless)
	}
	return d.numberType(), cause
}

func (d *digitCounts) numberType() types.Type {
	places := maxScale
	if d.long {
		places = maxLongScale
	}
	switch {
	case !d.fraction && !d.huge:
		return types.Of(types.BigInt)
	case !d.fraction:
		return types.Of(types.HugeInt)
	case d.special || max(d.scale, d.written) > places || d.whole+d.scale > wide.MaxDigits:
		return types.Of(types.Double)
	}
	return types.DecimalOf(wide.MaxDigits, d.scale)
}
