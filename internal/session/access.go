package session

import (
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
)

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
