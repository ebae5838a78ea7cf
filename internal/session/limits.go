package session

import (
	"cmp"
	"io"
	"time"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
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

// A subject is what a command changes.
type subject struct {
	temp bool // it is in memory
	own  bool // it is a TEMP thing of the session's
	rows bool // only its rows change
}

// nothing is the subject of a DROP of what is not there, which anyone may try.
var nothing = subject{temp: true, own: true}

func makesTemp(command sql.Command) bool {
	c, ok := command.(interface{ MakesTemp() bool })
	return ok && c.MakesTemp()
}

// subjectOf is the zero subject for whatever it does not know, which allows the least.
func (s *Session) subjectOf(command sql.Command, tables *store.Snapshot) (x subject) {
	var target *store.Table
	if makesTemp(command) {
		return subject{temp: true, own: true}
	}
	// With no folder every table is in memory, so the database's own are none that it said were TEMP.
	found := func(temp bool, owner *store.User) subject {
		return subject{temp: temp, own: temp && owner == s.names.User && (owner != nil || tables.HasFolder()), rows: x.rows}
	}
	switch c := command.(type) {
	case interface{ Changed() sql.Ident }:
		switch target = tables.Table(c.Changed().Text); command.(type) {
		case *sql.Insert, *sql.Update, *sql.Delete, *sql.Merge:
			x.rows = true
		}
	case *sql.Drop:
		if kind, ok := objectKinds[c.What]; ok {
			if o, exists := tables.Object(kind, c.Name.Text); exists {
				return found(o.Temp, o.Owner)
			}
			return nothing
		}
		if target = tables.Table(c.Name.Text); c.What == "INDEX" {
			target = tables.Indexed(c.Name.Text)
		}
		if target == nil {
			return nothing
		}
	}
	if target == nil {
		return x
	}
	return found(target.Temp, target.Owner)
}

// allow returns an error unless the session may change a subject.
func (s *Session) allow(x subject) error {
	switch {
	case x.own:
	case s.limits.ReadOnly && (!x.temp || !s.sharesTemp):
		return fault.New(fault.Denied, "the database is read-only here; only TEMP tables of one's own can be changed")
	case s.limits.Tables != nil && !x.rows:
		return fault.New(fault.Denied, "a session that is limited to some tables can change only their rows, and make only TEMP things")
	}
	return nil
}

// allowCopy returns an error unless the session may write to a path. One that may not change
// every table by SQL may not do so by overwriting the database's files.
func (s *Session) allowCopy(path string) error {
	if (s.limits.ReadOnly || s.limits.Tables != nil) && s.engine.folder.Check(path) == nil {
		return fault.New(fault.Denied, "this session cannot write in the database's folder").In(path, 0, "")
	}
	return s.names.Files.Access.Check(path)
}

// owner returns to whom a new thing is private.
func (s *statement) owner(temp bool) *store.User {
	if !temp || s.session.names.User == nil {
		return nil
	}
	s.session.owns.Store(true)
	return s.session.names.User
}
