package session

import (
	"cmp"
	"io"
	"time"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
)

// Limits is the part of a Config that a session can have of its own.
type Limits struct {
	Threads  int
	Memory   int64
	Timeout  time.Duration
	Access   format.Access
	ReadOnly bool
	Tables   []string // unless nil, the only shared tables, views and sequences in sight
	Label    string
	Profile  bool
	Stdin    io.Reader
	Notice   func(message string)
	Progress func(fraction float64)

	// Root has a session work with the database's own TEMP tables, as the command does.
	Root bool
}

const maxThreads = 4096

func (l *Limits) check() error {
	switch {
	case l.Threads < 0 || l.Threads > maxThreads:
		return fault.New(fault.Limit, "the number of threads must be from 1 to %d, not %d", maxThreads, l.Threads)
	case l.Memory < 0:
		return fault.New(fault.Limit, "the memory limit must be positive, not %d", l.Memory)
	case l.Timeout < 0:
		return fault.New(fault.Limit, "the timeout must be positive, not %s", l.Timeout)
	case !utf8.ValidString(l.Label):
		return fault.New(fault.Value, "the label %q is not UTF-8", l.Label)
	}
	return nil
}

// lower returns the lesser of two limits, of which 0 is none.
func lower[T int | int64 | time.Duration](a, b T) T { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// within fills in what l leaves open, and lets it allow no more than outer does.
func (l Limits) within(outer Limits) (_ Limits, err error) {
	if err := l.check(); err != nil {
		return l, err
	}
	l.Threads, l.Timeout = lower(l.Threads, outer.Threads), lower(l.Timeout, outer.Timeout)
	l.ReadOnly, l.Profile, l.Label = l.ReadOnly || outer.ReadOnly, l.Profile || outer.Profile, cmp.Or(l.Label, outer.Label)
	if l.Notice == nil {
		l.Notice = outer.Notice
	}
	if l.Progress == nil {
		l.Progress = outer.Progress
	}
	// Files would lead round a limit on tables, those of the database folder for one.
	if l.Access.Confined = l.Access.Confined || l.Tables != nil; l.Access.Confined {
		l.Access, err = l.Access.Within(outer.Access)
	}
	return l, err
}
