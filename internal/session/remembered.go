package session

import (
	"strings"
	"sync"
	"time"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/vec"
)

// remembered is a session's variables, prepared statements and latest numbers of sequences, by name in lower case.
type remembered struct {
	variables, prepared, latest sync.Map

	charging sync.Mutex
	charges  map[string]*mem.Account
}

// charge counts some bytes against the memory limit, in place of those last counted for a thing.
// It is for values and types, which a short statement can make as large as it likes.
func (s *Session) charge(kind, name string, bytes int) error {
	acct, key := s.budget.Open(), kind+" "+strings.ToLower(name)
	if err := acct.Reserve(int64(bytes)); err != nil {
		return err
	}
	s.charging.Lock()
	defer s.charging.Unlock()
	if old := s.charges[key]; old != nil {
		old.Close()
	}
	if s.charges == nil {
		s.charges = map[string]*mem.Account{}
	}
	if s.charges[key] = acct; bytes == 0 {
		delete(s.charges, key)
	}
	return nil
}

// forget drops the variables, and gives back every charge.
func (s *Session) forget() {
	s.variables.Clear()
	s.charging.Lock()
	defer s.charging.Unlock()
	for _, acct := range s.charges {
		acct.Close()
	}
	s.charges = nil
}

// recall carries out a command about what the session remembers. It returns the command
// that is still to be run: any other as it is, or the one that EXECUTE names.
func (s *statement) recall(command sql.Command) (sql.Command, error) {
	switch c := command.(type) {
	case *sql.SetVariable:
		if c.Value == nil {
			s.session.variables.Delete(c.Name.Text)
			return nil, s.session.charge("VARIABLE", c.Name.Text, 0)
		}
		values, err := s.evaluate(c)
		if err == nil {
			err = s.session.charge("VARIABLE", c.Name.Text, valueSize(values[0]))
		}
		if err == nil {
			s.session.variables.Store(c.Name.Text, values[0])
		}
		return nil, err
	case *sql.Prepare:
		if c.Text == "" {
			s.session.prepared.Delete(c.Name.Text)
		} else {
			s.session.prepared.Store(c.Name.Text, c.Text)
		}
		return nil, nil
	case *sql.Execute:
		return s.prepared(c)
	case *sql.Nothing:
		return nil, nil
	}
	return command, nil
}

func (s *statement) evaluate(command sql.Command) (values []vec.Value, err error) {
	defer s.abandon()
	err = s.retry(func(now time.Time) error {
		if err := s.read(); err != nil {
			return err
		}
		bound, err := s.bind(command, now)
		if err == nil {
			values = bound.(*bind.Values).List
		}
		return err
	})
	return values, err
}

// recallText parses the statement that c names.
func (s *statement) recallText(c *sql.Execute) (sql.Statement, error) {
	text, ok := s.session.prepared.Load(c.Name.Text)
	if !ok {
		return sql.Statement{}, fault.New(fault.Name, "there is no prepared statement %q", c.Name.Text).At(c.Name.Offset)
	}
	return sql.ParsePrepared(text.(string), c.Name.Offset)
}

// prepared returns the statement that c names, and makes c's arguments its parameters.
func (s *statement) prepared(c *sql.Execute) (sql.Command, error) {
	prepared, err := s.recallText(c)
	if err != nil {
		return nil, err
	}
	values, err := s.evaluate(c)
	if err != nil {
		return nil, err
	}
	s.params = Params{Named: map[string]vec.Value{}}
	for i, a := range c.Args {
		if a.Kind == sql.Named {
			s.params.Named[strings.ToLower(a.Text)] = values[i]
		} else {
			s.params.Numbered = append(s.params.Numbered, values[i])
		}
	}
	if len(s.params.Numbered) != prepared.Params {
		return nil, fault.New(fault.Type, "%q takes %d numbered parameters, not %d", c.Name.Text, prepared.Params, len(s.params.Numbered)).At(c.Name.Offset)
	}
	return s.recall(prepared.Command)
}
