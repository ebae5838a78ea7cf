package session

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/zone"
)

// settings is what SET changes. A statement keeps those that it began with.
type settings struct {
	zone     types.Zone
	threads  int
	budget   *mem.Budget
	timeout  time.Duration
	readOnly bool              // of transactions that do not say
	client   map[string]string // of the clientSettings that have been set; replaced and never changed
}

func (s *Session) defaults() *settings {
	return &settings{threads: s.limits.Threads, budget: s.budget, timeout: s.limits.Timeout}
}

// A setting is one name of SET, RESET, SHOW and current_setting.
type setting struct {
	get func(*Session, *settings) vec.Value
	// set, which is nil if SQL cannot, changes to. The limits are the defaults.
	set   func(to, limits *settings, text string) (lowered bool, err error)
	reset func(to, defaults *settings)
}

var knownSettings = map[string]setting{
	"timezone": {
		get: func(_ *Session, set *settings) vec.Value { return vec.TextOf(zone.Of(set.zone).Location.String()) },
		set: func(to, _ *settings, text string) (_ bool, err error) {
			to.zone, err = function.FindZone(text)
			return false, err
		},
		reset: func(to, defaults *settings) { to.zone = defaults.zone },
	},
	"threads": {
		get: func(_ *Session, set *settings) vec.Value {
			return vec.IntOf(types.Of(types.BigInt), int64(set.threads))
		},
		set: func(to, limits *settings, text string) (bool, error) {
			n, err := strconv.Atoi(text)
			if err != nil || n < 1 {
				return false, fault.New(fault.Value, "%q is not a number of threads", text)
			}
			to.threads = min(n, limits.threads)
			return to.threads < n, nil
		},
		reset: func(to, defaults *settings) { to.threads = defaults.threads },
	},
	"memory_limit": {
		get: func(_ *Session, set *settings) vec.Value { return vec.TextOf(mem.Size(set.budget.Limit())) },
		set: func(to, limits *settings, text string) (bool, error) {
			bytes, err := mem.ParseSize(text)
			if err != nil {
				return false, fault.New(fault.Value, "%q is not a memory limit: %w", text, err)
			}
			to.budget = limits.budget.Within(bytes)
			return to.budget.Limit() < bytes, nil
		},
		reset: func(to, defaults *settings) { to.budget = defaults.budget },
	},
	"statement_timeout": {
		get: func(_ *Session, set *settings) vec.Value { return vec.TextOf(set.timeout.String()) },
		set: func(to, limits *settings, text string) (bool, error) {
			timeout, err := parseTimeout(text)
			to.timeout = lower(timeout, limits.timeout)
			return to.timeout != timeout, err
		},
		reset: func(to, defaults *settings) { to.timeout = defaults.timeout },
	},
	"preserve_insertion_order": moot(true),
	"enable_progress_bar":      moot(false),
	"label":                    {get: func(s *Session, _ *settings) vec.Value { return vec.TextOf(s.limits.Label) }},
	"read_only":                {get: func(s *Session, _ *settings) vec.Value { return vec.BoolOf(s.limits.ReadOnly) }},
}

// moot is a switch that scripts set for another engine. It may be set, and keeps its value.
func moot(value bool) setting {
	return setting{
		get:   func(*Session, *settings) vec.Value { return vec.BoolOf(value) },
		set:   func(*settings, *settings, string) (bool, error) { return false, nil },
		reset: func(*settings, *settings) {},
	}
}

// parseTimeout takes a bare number for milliseconds, as PostgreSQL does.
func parseTimeout(text string) (time.Duration, error) {
	spelled := strings.NewReplacer(" ", "", "min", "m").Replace(text)
	if _, err := strconv.ParseFloat(spelled, 64); err == nil {
		spelled += "ms"
	}
	timeout, err := time.ParseDuration(spelled)
	if err != nil || timeout < 0 {
		return 0, fault.New(fault.Value, "%q is not a timeout, such as '500ms' or '2min'", text)
	}
	return timeout, nil
}

func settingNamed(name string) (setting, error) {
	known, ok := knownSettings[name]
	if !ok {
		known, ok = clientSettings[name]
	}
	if !ok {
		return known, fault.New(fault.Unsupported, "the setting %s is not supported; there are %s", name, strings.Join(slices.Sorted(maps.Keys(knownSettings)), ", "))
	}
	return known, nil
}

// functionsAt returns the functions of an attempt at a statement that began at now.
func (s *statement) functionsAt(now time.Time) *function.Registry {
	return s.engine.catalog.Functions.In(function.Settings{Now: now, Zone: s.session.settings.Load().zone, Random: &s.session.random, Notice: s.env.Notice, User: s.engine.userFunctions()})
}

// set carries out SET and RESET. A value past the session's limit gives that limit.
func (s *statement) set(c *bind.Setting) error {
	name := c.Name.Text
	known, err := settingNamed(name)
	if err == nil && known.set == nil {
		err = fault.New(fault.Denied, "the setting %s cannot be changed", name)
	}
	for done := false; !done && err == nil; {
		before, lowered := s.session.settings.Load(), false
		after := *before
		if c.Reset {
			known.reset(&after, s.session.defaults())
		} else if lowered, err = known.set(&after, s.session.defaults(), c.Value.String()); lowered && err == nil {
			s.env.Notice(name + " is set to " + known.get(s.session, &after).String() + ", which is the most allowed")
		}
		done = err == nil && s.session.settings.CompareAndSwap(before, &after)
	}
	return fault.Locate(err, c.Name.Offset)
}
