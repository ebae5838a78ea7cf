package function

import (
	"slices"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/zone"
)

func (r *Registry) addTimeFormats() {
	r.bound("monthname", "(t DATE|TIMESTAMP) VARCHAR", "the month's English name", among(formatting(textconv.Layout{{Verb: 'B'}})...))
	r.bound("dayname", "(t DATE|TIMESTAMP) VARCHAR", "the weekday's English name", among(formatting(textconv.Layout{{Verb: 'A'}})...))
	r.bound("strftime", "(t DATE|TIMESTAMP, format VARCHAR) VARCHAR", "t written in a format of % specifiers", bindStrftime)
	r.bound("to_char", "(t DATE|TIMESTAMP, template VARCHAR) VARCHAR", "t written in a template such as YYYY-MM-DD", bindToChar)
	r.bound("strptime", "(s VARCHAR, format VARCHAR|VARCHAR[]) TIMESTAMP", "the time that s spells in the format, or in the first of a list that fits", bindStrptime(false))
	r.bound("try_strptime", "(s VARCHAR, format VARCHAR|VARCHAR[]) TIMESTAMP", "strptime, but NULL for text that does not fit", bindStrptime(true))
}

func bindStrftime(s *site) (*expr.Expr, error) {
	if s.Args[0].IsText() && s.Args[1].Type.Kind != types.Varchar {
		s.Args[0], s.Args[1] = s.Args[1], s.Args[0]
	}
	l, err := s.layout()
	if err != nil {
		return nil, err
	}
	t := s.Args[0].Type
	if t.Zone() <= types.UnsetZone {
		return s.Resolve(formatting(l, types.Varchar)...)
	}
	return s.Apply(varchar, expr.Clocked(t.Zone(), func(clock *zone.Clock) expr.Function {
		return expr.Function{Run: func(c *call) {
			x, heap, perSecond := c.Args[0].Ints(), c.Texts(), expr.PerSecond(t)
			for _, i := range c.Rows() {
				second := calendar.FloorDiv(x.At(i), perSecond)
				offset := clock.Offset(second)
				nanos := calendar.FloorMod(second+offset, textconv.SecondsPerDay)*1e9 + calendar.FloorMod(x.At(i), perSecond)*(1e9/perSecond)
				heap = c.Put(i, l.FormatIn(heap, calendar.FloorDiv(second+offset, textconv.SecondsPerDay), nanos, clock.Location.String(), offset))
			}
		}}
	}))
}

func (s *site) layout() (textconv.Layout, error) {
	format, err := s.ConstantText(1, "format")
	if err != nil {
		return nil, err
	}
	return textconv.ParseLayout(format)
}

// formatting returns the signatures that write their first argument in layout l.
func formatting(l textconv.Layout, others ...types.Kind) (sigs []expr.Signature) {
	for _, k := range (kinds{types.Date, types.Timestamp, types.TimestampNS}) {
		sigs = append(sigs, signature(append(kinds{k}, others...), types.Varchar, &expr.Function{Run: func(c *call) {
			t, heap, perDay := c.Args[0].Ints(), c.Texts(), calendar.TicksPerDay[k]
			for _, i := range c.Rows() {
				heap = c.Put(i, l.Format(heap, calendar.FloorDiv(t.At(i), perDay), calendar.FloorMod(t.At(i), perDay)*(calendar.NanosPerDay/perDay)))
			}
		}}))
	}
	return sigs
}

// layouts returns the format in the second argument, or each of a list of them.
func (s *site) layouts() (all []textconv.Layout, err error) {
	formats := s.Args[1]
	if formats.Type != textList || formats.Op != expr.OpConst {
		l, err := s.layout()
		return []textconv.Layout{l}, err
	}
	for _, format := range formats.Value.List {
		l, err := textconv.ParseLayout(format.Text)
		if err != nil {
			return nil, err
		}
		all = append(all, l)
	}
	return all, nil
}

func bindStrptime(lenient bool) binder {
	return func(s *site) (*expr.Expr, error) {
		layouts, err := s.layouts()
		if err != nil || !expr.Passes(s.Args[0].Type, types.Varchar) {
			return nil, err
		}
		result, unit := types.Of(types.Timestamp), int64(1000)
		if slices.Contains(slices.Concat(layouts...), textconv.Directive{Verb: 'n'}) {
			result, unit = types.Of(types.TimestampNS), 1
		}
		if slices.ContainsFunc(slices.Concat(layouts...), givesZone) {
			result = result.WithZone(s.registry.Zone())
		}
		fn := expr.Parser((*call).Ints, "the text does not fit the format; try_strptime gives NULL instead", func(text string) (int64, bool) {
			for _, l := range layouts {
				if t, ok := parseIn(l, text, unit, result.Zone()); ok {
					return t, true
				}
			}
			return 0, false
		})
		fn.Lenient = lenient
		return s.Apply(result, &fn)
	}
}

// parseIn reads a time by the clock of zone z, unless the layout gives an offset, or ends with a zone's name.
func parseIn(l textconv.Layout, text string, unit int64, z types.Zone) (int64, bool) {
	t, ok := l.Parse(text, unit)
	if z == types.NoZone {
		return t, ok
	}
	clock := zone.Clock{Zone: zone.Of(z)}
	if n := len(l); !ok && n > 0 && l[n-1].Verb == 'Z' {
		var named bool
		if text, clock, named = expr.CutZone(text); named {
			t, ok = l[:n-1].Parse(text, unit)
		}
	} else if slices.ContainsFunc(l, givesZone) {
		return t, ok
	}
	if !ok {
		return 0, false
	}
	return clock.Instant(t, 1e9/unit)
}

func givesZone(d textconv.Directive) bool { return d.Verb == 'z' || d.Verb == 'Z' }
