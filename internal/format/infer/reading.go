package infer

import (
	"fmt"
	"math/bits"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/wide"
)

// maxScale is the most digits after the point in an inferred DECIMAL.
const maxScale = 12

// Reading is how a column's values are converted. Readings compare with ==.
type Reading struct {
	Type types.Type
	form form // dayFirst or decimalPoint wherever the choice changes no value
}

// Conventions are the forms that the columns of one read insist on. They settle
// a column whose own values fit two.
type Conventions struct{ forms forms }

// Add takes in what one column insists on.
func (c *Conventions) Add(e *Evidence, rules *Rules) {
	open := e.open(rules)
	if e.valued && bits.OnesCount8(uint8(open)) == 1 && e.Verdict(rules, Conventions{}).Type.Kind != types.Varchar {
		c.forms |= open
	}
}

func (e *Evidence) open(rules *Rules) forms { return rules.forms() &^ e.out }

// TwoWay reports whether the column's own values fit two readings, so that its
// verdict rests on the other columns.
func (e *Evidence) TwoWay(rules *Rules) bool {
	open := e.open(rules)
	return open&dateForms == dateForms && e.ordered.Found ||
		open&numberForms == numberForms && (e.plain.Found || e.twoWay.Found)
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
			options["decimal_separator"] = string(r.form.mark())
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
}

// Verdict resolves the evidence.
func (e *Evidence) Verdict(rules *Rules, others Conventions) Verdict {
	open := e.open(rules)
	switch {
	case rules.declared() && (open == 0 || !e.valued):
		// Under the form that lasted longest, the first value to fail is the culprit.
		return Verdict{Reading: Reading{rules.Type, e.lastStanding(rules.forms())}}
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
	return Verdict{Reading: Reading{Type: types.Of(types.Varchar)}, Cause: cause}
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
	case e.twoWay.Found || twin:
		v.Cause = e.twoWay
		v.Cause.merge(e.plain)
		v.Doubt = fmt.Sprintf("%q could hold a decimal mark or a thousands mark; give decimal_separator = '.' or decimal_separator = ','", v.Cause.Value)
	}
}

// dateType returns the type of a column of dates, or what makes it text.
func (e *Evidence) dateType() (types.Type, Witness) {
	switch {
	case e.precise:
		return types.Of(types.TimestampNS), e.distant
	case e.timed:
		return types.Of(types.Timestamp), Witness{}
	}
	return types.Of(types.Date), Witness{}
}

// numberType returns the type of a column of numbers, or what makes it text.
func (e *Evidence) numberType(d *digitCounts) (types.Type, Witness) {
	cause := e.currencies[1].Witness
	switch {
	case !e.quantity:
		return types.Of(types.BigInt), e.address
	case !d.fraction && !d.huge:
		return types.Of(types.BigInt), cause
	case !d.fraction:
		cause.merge(d.endless)
		return types.Of(types.HugeInt), cause
	case d.special || max(d.scale, d.written) > maxScale || d.whole+d.scale > wide.MaxDigits:
		return types.Of(types.Double), cause
	}
	return types.DecimalOf(wide.MaxDigits, d.scale), cause
}
