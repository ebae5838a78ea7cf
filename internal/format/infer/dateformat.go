package infer

import (
	"strings"
	"time"

	"github.com/sumac/sumac/internal/fault"
)

// DateFormat is a spelling of dates that the user gave. The order of its day
// and month also settles 03/04/2025 in the built-in spellings, so one format
// serves a file's dates and its timestamps.
type DateFormat struct {
	layout              string
	ordered, monthFirst bool
}

// NewDateFormat checks a format in the manner of strptime.
func NewDateFormat(format string) (*DateFormat, error) {
	layout := strings.NewReplacer("%%", "%%", "%-", "%", "%F", "%Y-%m-%d", "%T", "%H:%M:%S").Replace(format)
	var fields []byte
	for i := 0; i < len(layout); i++ {
		if layout[i] != '%' {
			continue
		}
		if i++; i == len(layout) || !strings.Contains("YymbBdaAHIMSfpz%", layout[i:i+1]) {
			return nil, fault.New(fault.Unsupported, "dateformat %q has a field that is not one of %%Y %%y %%m %%b %%B %%d %%a %%A %%H %%I %%M %%S %%f %%p %%z", format)
		}
		fields = append(fields, layout[i])
	}
	order := string(fields)
	month, day := strings.IndexAny(order, "mbB"), strings.IndexByte(order, 'd')
	year := strings.IndexAny(order, "Yy")
	if year < 0 || month < 0 {
		return nil, fault.New(fault.Value, "dateformat %q must have a year and a month, like '%%d/%%m/%%Y'", format)
	}
	return &DateFormat{layout: layout, ordered: day >= 0 && year > max(day, month), monthFirst: month < day}, nil
}

func (f *DateFormat) parse(value []byte) (m moment, ok bool) {
	s := spelling{rest: value}
	year, month, day := 0, 0, 1
	var hour, minute, second int
	var half, pm bool
	for i := 0; i < len(f.layout) && !s.bad; i++ {
		if f.layout[i] != '%' {
			s.expect(f.layout[i])
			continue
		}
		switch i++; f.layout[i] {
		case 'Y':
			year, _ = s.digits(4, 4)
		case 'y': // 69 to 99 are in the twentieth century, as in POSIX
			year, _ = s.digits(2, 2)
			year += 1900 + 100*int(bit(year < 69))
		case 'm':
			month, _ = s.digits(1, 2)
		case 'b', 'B':
			month = s.monthName()
		case 'd':
			day, _ = s.digits(1, 2)
		case 'a', 'A':
			s.weekday()
		case 'H', 'I':
			hour, _ = s.digits(1, 2)
			m.timed = true
		case 'M':
			minute, _ = s.digits(1, 2)
		case 'S':
			second, _ = s.digits(1, 2)
		case 'f':
			s.fraction(&m)
		case 'p':
			half, pm = true, s.acceptWord("pm")
			s.bad = !pm && !s.acceptWord("am")
		case 'z':
			m.seconds -= s.zone()
		default:
			s.expect('%')
		}
	}
	if m.seconds += s.midnight(year, month, day); half {
		hour = s.halfDay(hour, pm)
	}
	if m.timed {
		s.addTime(&m, hour, minute, second)
	}
	return m, !s.bad && len(s.rest) == 0
}

func (s *spelling) weekday() {
	for day := range time.Weekday(7) {
		if name := strings.ToLower(day.String()); s.acceptWord(name) || s.acceptWord(name[:3]) {
			return
		}
	}
	s.bad = true
}
