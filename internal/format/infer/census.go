package infer

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
)

// Class is what a value looks like by itself.
type Class uint8

// The classes.
const (
	Missing Class = iota // blank, or a spelling of NULL
	Word
	Number
	Date
	Clock
	Boolean
	classCount
)

// String returns the class as a plural noun.
func (c Class) String() string {
	return [...]string{"missing values", "words", "numbers", "dates", "times", "booleans"}[c]
}

func classOf(t types.Type) Class {
	switch {
	case t.IsNumber():
		return Number
	case t.Kind == types.Boolean:
		return Boolean
	case t.Kind == types.Time:
		return Clock
	case t.IsTemporal():
		return Date
	}
	return Missing
}

// Classify returns the class of one value.
func Classify(value string) Class { return classify(&Rules{}, value, false) }

func classify(rules *Rules, value string, quoted bool) Class {
	if value = strings.TrimSpace(value); value == "" || markerOf(value) != 0 {
		return Missing
	}
	// Of all spellings, only "Mar 4, 2025" starts with a letter and ends with a digit.
	if (value[0]|0x20)-'a' < 26 && textconv.IsDigit(value[len(value)-1]) && rules.Dates == nil && !strings.Contains(value, " ") {
		return Word
	}
	var n textconv.Number
	if rules.number(&n, value, quoted, decimalPoint) || rules.number(&n, value, quoted, decimalComma) {
		return Number
	}
	var m textconv.Moment
	for f := dayFirst; f <= monthFirst; f++ {
		if rules.moment(&m, value, f) {
			return Date
		}
	}
	if rules.moment(&m, value, clock) {
		return Clock
	}
	if _, ok := rules.boolean(value, quoted); ok {
		return Boolean
	}
	return Word
}

const monthPattern = `(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)`

// unsortedDate matches text that is most likely a date, in a spelling whose
// order as text is not that of time.
var unsortedDate = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?(?:` +
		`\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\.\s?\d\d?\.\s?\d{4}|\d\d\.\d\d\.\d\d|(?:0?[1-9]|1[0-2])/(?:19|20)\d\d|` +
		`\d{4}[-/ ]` + monthPattern + `(?:[-/ ]\d\d?)?|(?:\d\d?(?:st|nd|rd|th|\.)?[-/ ]?)?` + monthPattern + `[-/ .,]*\d+(?:st|nd|rd|th)?(?:[-/]\d+)?` +
		`)(?:$|[ ,T:])`)
})

// Census counts the values of a column by class, to find the column that is
// text only because of a few strays.
type Census struct {
	counts [classCount]int64
	ended  bool // there were too many strays for counting on to be worth it
}

// enoughStrays is how many strays end a census in which they are the majority.
const enoughStrays = 64

func (c *Census) add(class Class) {
	c.counts[class]++
	if class == Word && c.counts[Word] >= enoughStrays {
		_, strays, total := c.split()
		c.ended = 2*strays > total
	}
}

// Merge adds the counts from other rows.
func (c *Census) Merge(other *Census) {
	for class, n := range other.counts {
		c.counts[class] += n
	}
	c.ended = c.ended || other.ended
}

func (c *Census) split() (usual Class, strays, total int64) {
	typed := c.counts[Number:]
	most := slices.Max(typed)
	for _, n := range c.counts[Word:] {
		total += n
	}
	return Number + Class(slices.Index(typed, most)), total - most, total
}

// Strays returns the usual class and the count of other values, if those are
// fewer than one in a hundred; otherwise the count is zero.
func (c *Census) Strays() (usual Class, strays, total int64) {
	if usual, strays, total = c.split(); c.ended || 100*strays >= total {
		strays = 0
	}
	return usual, strays, total
}

// Approximate reads a number with the given decimal mark, and returns it with
// the worth of its last digit.
func Approximate(value []byte, mark byte) (x, unit float64, ok bool) {
	var n textconv.Number
	if !n.Parse(strings.TrimSpace(textconv.Borrow(value)), textconv.Style(mark)) || n.Special != 0 {
		return 0, 0, false
	}
	x, ok = n.Float(64)
	return x, math.Pow10(n.Exp - n.Frac), ok
}

// UnsortedDate returns the first value with a digit in a column of text, if that
// is most likely a date and does not sort as one.
func (e *Evidence) UnsortedDate() Witness {
	if !e.numeral.Found || !unsortedDate().MatchString(e.numeral.Value) {
		return Witness{}
	}
	return e.numeral
}
