package infer

import (
	"regexp"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
)

// DateFormat is a spelling of dates that the user gave. The order of its day
// and month also settles 03/04/2025 in the built-in spellings, so one format
// serves a file's dates and its timestamps.
type DateFormat struct {
	format              expr.TimeFormat
	timed, precise      bool
	ordered, monthFirst bool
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
	parsed, err := expr.NewTimeFormat(format)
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
	return &DateFormat{
		format: parsed, timed: find("HIMSgfnz") >= 0, precise: find("n") >= 0,
		ordered: min(day, month) >= 0 && year > max(day, month), monthFirst: month < day,
		rival: rivals[strings.Replace(outline[:min(len(outline), len("%Y-%m-%d"))], ".%y", ".%Y", 1)],
	}, nil
}

// parse reads a value by the format, or else as a built-in spelling.
func (f *DateFormat) parse(value []byte, monthFirst bool) (moment, bool) {
	if seconds, nanos, ok := f.format.Parse(value); ok {
		return moment{seconds: seconds, nanos: nanos, timed: f.timed, precise: f.precise}, true
	}
	if f.rival != nil && f.rival.Match(value) {
		return moment{}, false
	}
	return parseMoment(value, monthFirst)
}
