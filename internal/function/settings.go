package function

import (
	"time"

	"github.com/sumac/sumac/internal/types"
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
