package textconv

import (
	"strconv"
	"strings"
	"time"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/chars"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/zone"
)

// Directive is one step of a format: a % specifier, or else literal text.
type Directive struct {
	Verb    byte
	Bare    bool // without padding
	Spaced  bool // a name, with spaces after it to match the longest
	Literal string
}

// Layout is a format of strftime or strptime.
type Layout []Directive

var shorthands = map[byte]string{
	'c': "%Y-%m-%d %H:%M:%S", 'x': "%Y-%m-%d", 'F': "%Y-%m-%d", 'X': "%H:%M:%S", 'T': "%H:%M:%S", 'R': "%H:%M", 'h': "%b",
}

// ParseLayout reads a format of % specifiers.
func ParseLayout(format string) (l Layout, err error) {
	for format != "" {
		literal, rest, found := strings.Cut(format, "%")
		if literal != "" {
			l = append(l, Directive{Literal: literal})
		}
		if !found {
			break
		}
		rest, bare := strings.CutPrefix(rest, "-")
		switch {
		case rest == "":
			return nil, fault.New(fault.Value, "the format ends in the middle of a %% specifier")
		case rest[0] == '%':
			l = append(l, Directive{Literal: "%"})
		case shorthands[rest[0]] != "":
			expanded, _ := ParseLayout(shorthands[rest[0]])
			l = append(l, expanded...)
		case strings.Contains("aAbBdfgGHIjmMnpSuUVwWyYzZ", rest[:1]):
			l = append(l, Directive{Verb: rest[0], Bare: bare})
		default:
			return nil, fault.New(fault.Value, "%q is not a specifier of a date format", "%"+rest[:chars.Boundary(rest, 1)])
		}
		format = rest[1:]
	}
	return l, nil
}

func monthName(month int64) string { return time.Month(month).String() }
func dayName(weekday int64) string { return time.Weekday(weekday).String() }

func appendDigits(dst []byte, x int64, width int) []byte {
	for limit := int64(10); width > 1 && x >= 0; width, limit = width-1, limit*10 {
		if x < limit {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, x, 10)
}

// Format appends the time that is nanos into the given day.
func (l Layout) Format(dst []byte, days, nanos int64) []byte {
	return l.FormatIn(dst, days, nanos, "", 0)
}

// FormatIn is Format for a wall time in the named zone, which is offset seconds ahead of UTC.
func (l Layout) FormatIn(dst []byte, days, nanos int64, name string, offset int64) []byte {
	year, month, day := calendar.Civil(days)
	seconds := nanos / 1e9
	for _, d := range l {
		text, x, width := d.Literal, int64(0), 2
		switch d.Verb {
		case 0:
		case 'a':
			text = dayName(calendar.Weekday(days))[:3]
		case 'A':
			text = dayName(calendar.Weekday(days))
		case 'b':
			text = monthName(month)[:3]
		case 'B':
			text = monthName(month)
		case 'p':
			text = [...]string{"AM", "PM"}[seconds/(12*3600)%2]
		case 'z':
			dst = zone.AppendOffset(dst, offset)
			continue
		case 'Z':
			dst = append(dst, name...)
			continue
		case 'Y':
			x, width = year, 4
		case 'G':
			x, width = calendar.ISOYear(days), 4
		case 'y':
			x = max(year, -year) % 100
		case 'm':
			x = month
		case 'q':
			x, width = (month+2)/3, 1
		case 'd':
			x = day
		case 'j':
			x, width = calendar.DayOfYear(days), 3
		case 'w':
			x, width = calendar.Weekday(days), 1
		case 'u':
			x, width = days-calendar.Monday(days)+1, 1
		case 'U':
			x = (calendar.DayOfYear(days) + 6 - calendar.Weekday(days)) / 7
		case 'W':
			x = (calendar.DayOfYear(days) + 6 - (days - calendar.Monday(days))) / 7
		case 'V':
			x = calendar.ISOWeek(days)
		case 'H':
			x = seconds / 3600
		case 'I':
			x = (seconds/3600+11)%12 + 1
		case 'M':
			x = seconds / 60 % 60
		case 'S':
			x = seconds % 60
		case 'g':
			x, width = nanos%1e9/1e6, 3
		case 'f':
			x, width = nanos%1e9/1e3, 6
		case 'n':
			x, width = nanos%1e9, 9
		}
		switch {
		case d.Spaced:
			dst = append(append(dst, text...), "         "[len(text):]...) // as long as September
		case text != "":
			dst = append(dst, text...)
		case d.Bare:
			dst = appendDigits(dst, x, 1)
		default:
			dst = appendDigits(dst, x, width)
		}
	}
	return dst
}
