package infer

import (
	"regexp"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/textconv"
)

// DateFormat is a spelling of dates that the user gave. The order of its day
// and month also settles 03/04/2025 in the built-in spellings, so one format
// serves a file's dates and its timestamps.
type DateFormat struct {
	format              textconv.TimeFormat
	traits              textconv.Traits
	ordered, monthFirst bool
	shortYear           bool
	next                *DateFormat // is tried after this one
	// rival is the start of a built-in spelling that the format reads the other
	// way round, if there is one. It must not get the values that the format
	// refuses, or one column would be read in both orders.
	rival *regexp.Regexp
}

// rivals maps the start of a format to the built-in spelling that looks the same.
var rivals = map[string]*regexp.Regexp{
	"%m.%d.%Y": regexp.MustCompile(`^\d\d?\.\d\d?\.`),
	"%Y-%d-%m": regexp.MustCompile(`^\d{4}-`),
	"%Y/%d/%m": regexp.MustCompile(`^\d{4}/`),
}

// NewDateFormat checks a format of strptime.
func NewDateFormat(format string) (*DateFormat, error) {
	parsed, err := textconv.NewTimeFormat(format)
	if err != nil {
		return nil, fault.New(fault.Value, "dateformat: %w", err)
	}
	outline := parsed.Outline()
	// find returns where the first of some specifiers is, or -1.
	find := func(letters string) int {
		for i := 1; i < len(outline); i++ {
			if outline[i-1] == '%' && strings.Contains(letters, outline[i:i+1]) {
				return i
			}
		}
		return -1
	}
	year, month, day := find("YyG"), find("mbB"), find("d")
	if year < 0 || month < 0 && find("jUVW") < 0 {
		return nil, fault.New(fault.Value, "dateformat %q must have a year and a month, like '%%d/%%m/%%Y'", format)
	}
	var traits textconv.Traits
	if find("HIMSgfnz") >= 0 {
		traits |= textconv.Timed
	}
	if find("n") >= 0 {
		traits |= textconv.Precise
	}
	if find("zZ") >= 0 {
		traits |= textconv.Zoned
	}
	return &DateFormat{
		format: parsed, traits: traits, shortYear: find("y") >= 0,
		ordered: min(day, month) >= 0 && year > max(day, month), monthFirst: month < day,
		rival: rivals[strings.Replace(outline[:min(len(outline), len("%Y-%m-%d"))], ".%y", ".%Y", 1)],
	}, nil
}

// Or returns a format that tries f and then other, which may be nil.
func (f *DateFormat) Or(other *DateFormat) *DateFormat {
	both := *f
	if both.next = other; other != nil && !f.ordered {
		both.ordered, both.monthFirst, both.shortYear = other.ordered, other.monthFirst, other.shortYear
	}
	return &both
}

// parse reads a value by the format, or else as a built-in spelling. That has
// a year of two digits only if the format has one in the same place.
func (f *DateFormat) parse(m *textconv.Moment, value string, order textconv.Order) bool {
	for g := f; g != nil; g = g.next {
		if seconds, nanos, ok := g.format.Parse(value); ok {
			*m = textconv.Moment{Seconds: seconds, Nanos: int32(nanos), Traits: g.traits}
			return true
		}
	}
	for g := f; g != nil; g = g.next {
		if g.rival != nil && g.rival.MatchString(value) {
			return false
		}
	}
	return m.Parse(value, order) && (m.Traits&textconv.ShortYear == 0 || f.shortYear && f.ordered)
}
