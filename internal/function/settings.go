package function

import (
	"slices"
	"time"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Settings is what a statement's functions know beside their arguments. The zero Settings will do.
type Settings struct {
	Now    time.Time
	Zone   types.Zone // that instants are seen from
	Random *Random    // of the session
	Notice func(message string)
	User   User

	portable string // see Portable
	draws    *draws
}

// In returns r for one statement.
func (r *Registry) In(s Settings) *Registry {
	if s.draws == nil {
		s.draws = new(draws)
	}
	in := *r
	in.settings = s
	return &in
}

// InUTC returns r as a session that has set no zone has it.
func (r *Registry) InUTC() *Registry {
	in := *r
	in.settings.Zone = types.UnsetZone
	return &in
}

// Notice tells the statement's user something.
func (r *Registry) Notice(message string) {
	if r.settings.Notice != nil {
		r.settings.Notice(message)
	}
}

// Zone returns the one that the statement sees instants from.
func (r *Registry) Zone() types.Zone { return r.settings.zone() }

func (s *Settings) zone() types.Zone { return max(s.Zone, types.UnsetZone) }

func (s *Settings) instants() types.Type { return types.TimestampTZ().WithZone(s.zone()) }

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
