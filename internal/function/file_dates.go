package function

import (
	"strings"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
)

// FileDates reads a column of text that a file's reader has found to spell dates or
// times of type t. Whatever else it holds is a spelling of NULL.
func FileDates(text *expr.Expr, t types.Type, monthFirst bool, offset int) (*expr.Expr, error) {
	s, order := expr.Site{Name: "day_first", Offset: offset, Args: []*expr.Expr{text}}, textconv.DayFirst
	if monthFirst {
		s.Name, order = "month_first", textconv.MonthFirst
	}
	fn := expr.Parser((*call).Ints, "it is no date", func(value string) (int64, bool) {
		var m textconv.Moment
		if value = strings.TrimSpace(value); t.Kind == types.Time {
			ok := m.ParseClock(value, true)
			return m.Micros(), ok
		}
		switch ok := m.Parse(value, order); t.Kind {
		case types.Date:
			return calendar.FloorDiv(m.Seconds, textconv.SecondsPerDay), ok
		case types.Timestamp:
			return m.Micros(), ok
		default:
			return m.Seconds*1e9 + int64(m.Nanos), ok
		}
	})
	fn.Lenient = true
	return s.Apply(t, &fn)
}
