package session

import (
	"errors"
	"time"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
)

// change applies a command to the tables, within the attempt's transaction. If a column
// must first be widened, nothing has changed by then, and it starts again.
func (s *statement) change(command sql.Command, now time.Time) error {
	if c, ok := command.(interface{ Changed() sql.Ident }); ok {
		if err := s.refuseForeign(c.Changed().Text); err != nil {
			return locateName(err, c.Changed())
		}
	}
	for {
		bound, err := s.bind(command, now)
		if err == nil {
			err = s.changeAs(bound)
		}
		widen, ok := errors.AsType[*bind.Widen](err)
		if !ok {
			return err
		}
		if err := s.change(widen.Alter, now); err != nil {
			return err
		}
		if s.before != nil && s.within == nil {
			s.before.Close() // a RETURNING will read the wider table
			s.before = nil
		}
	}
}

func (s *statement) changeAs(bound bind.Statement) (err error) {
	switch b := bound.(type) {
	case *bind.Write:
		return s.write(b)
	case *bind.Truncate:
		s.affected, err = s.tx.Truncate(s.env, b.Table.Text)
		return err
	case *bind.CreateTable:
		return s.naming(b.Name, b.Schema, func() error { return s.create(b) })
	case *bind.Alter:
		return locateName(s.alter(b), b.Table)
	case *bind.CreateView:
		return s.naming(b.Name, b.Schema, func() error { return s.createView(b) })
	case *bind.CreateIndex:
		if b.IfNotExists && s.tx.Indexed(b.Name.Text) != nil {
			return nil
		}
		return locateName(s.tx.AddIndex(s.env, b.Table.Text, b.Index), b.Name)
	case *bind.CreateType:
		return s.createObject(b.Creation, store.TypeObject, b.Spelling)
	case *bind.Plain:
		return s.plain(b.Command)
	}
	return fault.New(fault.Internal, "internal error: cannot run a %T", bound)
}

func (s *statement) plain(command sql.Command) error {
	switch c := command.(type) {
	case *sql.Drop:
		return locateName(s.drop(c), c.Name)
	case *sql.CreateSequence:
		return s.naming(sql.Ident{Offset: c.Name.Offset}, c.Schema, func() error { return s.createSequence(c) })
	case *sql.CreateMacro:
		return s.createObject(c.Creation, store.MacroObject, c.Text)
	case *sql.CreateSchema:
		return locateName(s.createSchema(c), c.Name)
	case *sql.Vacuum:
		return locateName(s.vacuum(c.Table.Text), c.Table)
	}
	return nil
}

// refuseForeign returns an error for a name whose rows are not SQL's to change.
func (s *statement) refuseForeign(name string) error {
	if s.tx.IsStates(name) {
		return errNoTable(sql.Ident{Text: name})
	}
	if s.IsRegistered(name) {
		return fault.New(fault.Name, "%q is data that the program registered, which SQL cannot change", name)
	}
	return nil
}

func errNoTable(name sql.Ident) error {
	return fault.New(fault.Name, "there is no table named %q", name.Text).At(name.Offset)
}

func locateName(err error, name sql.Ident) error {
	if fault.Is(err, fault.Name) {
		return fault.Locate(err, name.Offset)
	}
	return err
}
