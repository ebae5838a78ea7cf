package session

import (
	"sync/atomic"
	"time"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/types"
)

// settings is what SET and setseed change.
type settings struct {
	zone   atomic.Uint32 // a types.Zone
	random function.Random
}

// functionsAt returns the functions of an attempt at a statement that began at now.
func (s *statement) functionsAt(now time.Time) *function.Registry {
	set := &s.session.settings
	return s.session.functions.In(function.Settings{Now: now, Zone: types.Zone(set.zone.Load()), Random: &set.random, Notice: s.env.Notice})
}

// set carries out SET and RESET.
func (s *statement) set(c *bind.Setting) error {
	if c.Name.Text != "timezone" {
		return fault.New(fault.Unsupported, "the setting %s is not supported; there is TimeZone", c.Name.Text).At(c.Name.Offset)
	}
	z := types.NoZone
	if !c.Reset {
		var err error
		if z, err = function.FindZone(c.Value.String()); err != nil {
			return fault.Locate(err, c.Name.Offset)
		}
	}
	s.session.settings.zone.Store(uint32(z))
	return nil
}
