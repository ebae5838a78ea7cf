package infer

import (
	"slices"

	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
)

// Rules are what the user or the format has decided about a column.
type Rules struct {
	// Type is the column's type, or of kind Null if that is to be inferred.
	Type types.Type
	// Mark is the decimal mark, or zero if that is to be inferred.
	Mark byte
	// Dates is tried before the built-in spellings of dates. It may be nil.
	Dates *DateFormat
	// Nulls are further spellings of NULL, in text too.
	Nulls []string
	// Strings says that quotes make a value a string, as in JSON: never a
	// boolean or a finite number, unless Type says so.
	Strings bool
	// Literal says that nothing is guessed: no NA is NULL, a number has no
	// currency, and a date's order is the one that Dates gives.
	Literal bool
	// Thousands allows marks between thousands, although Literal is set.
	Thousands bool
	// QuotedValues says that nothing in quotes is one of the Nulls.
	QuotedValues bool
	// NotNull makes an empty field of text the empty string.
	NotNull bool
}

func (r *Rules) declared() bool { return r.Type.Kind != types.Null }

// forms returns the forms that the rules leave open.
func (r *Rules) forms() forms {
	open := allForms
	switch kind := r.Type.Kind; {
	case !r.declared():
	case r.Type.IsNumber():
		open = numberForms
	case kind == types.Date || kind == types.Timestamp || kind == types.TimestampNS:
		open = dateForms
	default:
		return 0
	}
	switch {
	case r.Mark == ',':
		open &^= 1 << decimalPoint
	case r.Mark == '.' || r.Literal:
		open &^= 1 << decimalComma
	}
	switch {
	case r.Dates == nil || !r.Dates.ordered:
	case r.Dates.monthFirst:
		open &^= 1 << dayFirst
	default:
		open &^= 1 << monthFirst
	}
	return open
}

// maxWholeDigits is the most digits before the point in a finite double.
const maxWholeDigits = 309

func (r *Rules) number(n *textconv.Number, value string, quoted bool, f form) bool {
	switch {
	case !n.Parse(value, f.style()):
		return false
	case !r.declared() && (n.Ornaments&textconv.Padded != 0 || r.Strings && quoted && n.Special == 0):
		return false
	case r.Literal && (n.Currency != 0 || n.Ornaments&textconv.Grouped != 0 && !r.Thousands):
		return false
	case n.WholeDigits() >= maxWholeDigits:
		_, finite := n.Float(64)
		return finite
	}
	return true
}

// moment reads a date, or under the form clock a time of day to the microsecond.
func (r *Rules) moment(m *textconv.Moment, value string, f form) bool {
	switch {
	case f == clock:
		return m.ParseClock(value, true) && m.Traits&textconv.Precise == 0
	case r.Dates != nil:
		return r.Dates.parse(m, value, f.order())
	}
	return m.Parse(value, f.order()) && (!r.Literal || m.Traits&(textconv.Ordered|textconv.ShortYear) == 0)
}

// The spellings of a boolean. Only the first of each makes a column BOOLEAN.
var (
	trueWords  = []string{"true", "t", "yes", "y", "1"}
	falseWords = []string{"false", "f", "no", "n", "0"}
)

func (r *Rules) boolean(value string, quoted bool) (truth, ok bool) {
	words := len(trueWords)
	if !r.declared() {
		if words = 1; r.Strings && quoted {
			return false, false
		}
	}
	is := func(word string) bool { return textconv.EqualFold(value, word) }
	truth = slices.ContainsFunc(trueWords[:words], is)
	return truth, truth || slices.ContainsFunc(falseWords[:words], is)
}
