package infer

import (
	"slices"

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
	switch r.Mark {
	case '.':
		open &^= 1 << decimalComma
	case ',':
		open &^= 1 << decimalPoint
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

func (r *Rules) number(n *number, value []byte, quoted bool, f form) bool {
	switch {
	case !n.parse(value, f.mark()):
		return false
	case !r.declared() && (n.padded || r.Strings && quoted && n.special == 0):
		return false
	case n.wholeDigits() >= maxWholeDigits:
		_, finite := n.float(64)
		return finite
	}
	return true
}

func (r *Rules) moment(value []byte, f form) (moment, bool) {
	if r.Dates != nil {
		return r.Dates.parse(value, f == monthFirst)
	}
	return parseMoment(value, f == monthFirst)
}

// The spellings of a boolean. Only the first of each makes a column BOOLEAN.
var (
	trueWords  = []string{"true", "t", "yes", "y", "1"}
	falseWords = []string{"false", "f", "no", "n", "0"}
)

func (r *Rules) boolean(value []byte, quoted bool) (truth, ok bool) {
	words := len(trueWords)
	if !r.declared() {
		if words = 1; r.Strings && quoted {
			return false, false
		}
	}
	is := func(word string) bool { return equalFold(value, word) }
	truth = slices.ContainsFunc(trueWords[:words], is)
	return truth, truth || slices.ContainsFunc(falseWords[:words], is)
}

func floorDiv(x, unit int64) int64 {
	if x%unit < 0 {
		return x/unit - 1
	}
	return x / unit
}
