package function

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func (r *Registry) addClocks() {
	r.bound("now,get_current_timestamp,current_timestamp,transaction_timestamp", "() TIMESTAMPTZ", "the instant at which the statement began", func(s *site) (*expr.Expr, error) { return s.now(), nil })
	r.bound("localtimestamp,current_localtimestamp", "() TIMESTAMP", "the wall time then, in the session's zone", nowAs(types.Timestamp))
	r.bound("current_date,today", "() DATE", "the day then", nowAs(types.Date))
	r.bound("localtime,current_time,current_localtime,get_current_time", "() TIME", "the time of day then", nowAs(types.Time))
	r.bound("ago", "(span INTERVAL) TIMESTAMPTZ", "now() - span", bindAgo)
	r.bound("age", "(from TIMESTAMP) INTERVAL", "age(current_date, from)", bindAgeToday)
}

// IsBareClock reports whether the name is of a function that SQL calls without parentheses.
func IsBareClock(name string) bool {
	return slices.Contains([]string{"current_timestamp", "localtimestamp", "current_date", "current_time", "localtime"}, name)
}

func (s *site) now() *expr.Expr {
	return expr.Const(vec.IntOf(s.registry.settings.instants(), s.registry.settings.Now.UnixMicro()))
}

func nowAs(k types.Kind) binder {
	return func(s *site) (*expr.Expr, error) { return expr.Cast(s.now(), types.Of(k), s.Offset) }
}

func bindAgo(s *site) (*expr.Expr, error) {
	if err := s.Coerce(0, types.Of(types.Interval)); err != nil {
		return nil, err
	}
	return s.call("-", s.now(), s.Args[0])
}

func bindAgeToday(s *site) (*expr.Expr, error) {
	today, err := nowAs(types.Date)(s)
	if err != nil {
		return nil, err
	}
	return s.call("age", today, s.Args[0])
}
