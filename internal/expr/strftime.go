package expr

import (
	"strconv"
	"strings"
	"time"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
)

// directive is one step of a format: a % specifier, or else literal text.
type directive struct {
	verb    byte
	bare    bool // without padding
	spaced  bool // a name, with spaces after it to match the longest
	literal string
}

// layout is a format of strftime or strptime.
type layout []directive

var shorthands = map[byte]string{
	'c': "%Y-%m-%d %H:%M:%S", 'x': "%Y-%m-%d", 'F': "%Y-%m-%d", 'X': "%H:%M:%S", 'T': "%H:%M:%S", 'R': "%H:%M", 'h': "%b",
}

func parseLayout(format string) (l layout, err error) {
	for format != "" {
		literal, rest, found := strings.Cut(format, "%")
		if literal != "" {
			l = append(l, directive{literal: literal})
		}
		if !found {
			break
		}
		rest, bare := strings.CutPrefix(rest, "-")
		switch {
		case rest == "":
			return nil, fault.New(fault.Value, "the format ends in the middle of a %% specifier")
		case rest[0] == '%':
			l = append(l, directive{literal: "%"})
		case shorthands[rest[0]] != "":
			expanded, _ := parseLayout(shorthands[rest[0]])
			l = append(l, expanded...)
		case strings.Contains("aAbBdfgGHIjmMnpSuUVwWyYzZ", rest[:1]):
			l = append(l, directive{verb: rest[0], bare: bare})
		default:
			return nil, fault.New(fault.Value, "%q is not a specifier of a date format", "%"+rest[:boundary(rest, 1)])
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

// format appends the time that is nanos into the given day.
func (l layout) format(dst []byte, days, nanos int64) []byte {
	year, month, day := civil(days)
	seconds := nanos / 1e9
	for _, d := range l {
		text, x, width := d.literal, int64(0), 2
		switch d.verb {
		case 0:
		case 'a':
			text = dayName(weekday(days))[:3]
		case 'A':
			text = dayName(weekday(days))
		case 'b':
			text = monthName(month)[:3]
		case 'B':
			text = monthName(month)
		case 'p':
			text = [...]string{"AM", "PM"}[seconds/(12*3600)%2]
		case 'z':
			text = "+00"
		case 'Z':
			continue
		case 'Y':
			x, width = year, 4
		case 'G':
			x, width = isoYear(days), 4
		case 'y':
			x = max(year, -year) % 100
		case 'm':
			x = month
		case 'q':
			x, width = (month+2)/3, 1
		case 'd':
			x = day
		case 'j':
			x, width = dayOfYear(days), 3
		case 'w':
			x, width = weekday(days), 1
		case 'u':
			x, width = days-monday(days)+1, 1
		case 'U':
			x = (dayOfYear(days) + 6 - weekday(days)) / 7
		case 'W':
			x = (dayOfYear(days) + 6 - (days - monday(days))) / 7
		case 'V':
			x = isoWeek(days)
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
		case d.spaced:
			dst, _ = pad(dst, text, int64(len("September")), " ", false)
		case text != "":
			dst = append(dst, text...)
		case d.bare:
			dst = appendDigits(dst, x, 1)
		default:
			dst = appendDigits(dst, x, width)
		}
	}
	return dst
}

func init() {
	for name, verb := range map[string]byte{"monthname": 'B', "dayname": 'A'} {
		named(name).signatures = formatting(layout{{verb: verb}})
	}
	special("strftime", 2, 2, func(s *site) (*Expr, error) {
		if s.args[0].isText() && s.args[1].Type.Kind != types.Varchar {
			s.args[0], s.args[1] = s.args[1], s.args[0]
		}
		l, err := s.layout()
		if err != nil {
			return nil, err
		}
		return s.resolveAmong(formatting(l, types.Varchar)...)
	})
	special("strptime", 2, 2, bindStrptime(false))
	special("try_strptime", 2, 2, bindStrptime(true))
}

func (s *site) layout() (layout, error) {
	format, err := s.constantText(1, "format")
	if err != nil {
		return nil, err
	}
	return parseLayout(format)
}

// formatting returns the signatures that write their first argument in layout l.
func formatting(l layout, others ...types.Kind) (sigs []signature) {
	for _, k := range (kinds{types.Date, types.Timestamp, types.TimestampNS}) {
		sigs = append(sigs, signature{append(kinds{k}, others...), types.Varchar, &function{run: func(c *call) {
			t, heap, perDay := c.args[0].ints(), c.texts(), ticksPerDay[k]
			for _, i := range c.rows() {
				heap = c.put(i, l.format(heap, floorDiv(t.at(i), perDay), floorMod(t.at(i), perDay)*(nanosPerDay/perDay)))
			}
		}}})
	}
	return sigs
}
