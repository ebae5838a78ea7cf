package session

import (
	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
)

// begin starts the transaction of a command that changes tables. It takes the
// folder's lock only if it has to: a process that works on TEMP tables may be
// feeding a pipe to the one that holds it.
func (s *statement) begin(command sql.Command) (*store.Tx, error) {
	tx, err := s.engine.catalog.Store.BeginTemp(s.env.Ctx)
	if err != nil || changesTemp(command, tx.Snapshot) {
		return tx, err
	}
	tx.Close()
	return s.engine.catalog.Store.Begin(s.env.Ctx)
}

func changesTemp(command sql.Command, tables *store.Snapshot) bool {
	var target *store.Table
	switch c := command.(type) {
	case *sql.CreateTable:
		return c.Temp
	case *sql.CreateView:
		return c.Temp
	case *sql.Insert:
		target = tables.Table(c.Table.Text)
	case *sql.Delete:
		target = tables.Table(c.Table.Text)
	case *sql.CreateIndex:
		target = tables.Table(c.Table.Text)
	case *sql.Drop:
		if view, _ := tables.View(c.Name.Text); c.View {
			return view.Temp
		}
		if target = tables.Table(c.Name.Text); c.Index {
			target = tables.Indexed(c.Name.Text)
		}
	}
	return target != nil && target.Temp
}

// change applies a statement to the tables, within the attempt's transaction.
func (s *statement) change(bound bind.Statement) error {
	switch b := bound.(type) {
	case *bind.CreateTable:
		return s.onTable(b.Name, func() error { return s.create(b) })
	case *bind.Insert:
		return s.onTable(b.Table, func() error { return s.insert(b) })
	case *bind.Delete:
		return s.onTable(b.Table, func() error { return s.delete(b) })
	case *bind.DropTable:
		return s.onTable(b.Name, func() error {
			if b.IfExists && !s.stored(b.Name.Text) {
				return nil
			}
			return s.tx.Drop(b.Name.Text)
		})
	case *bind.CreateView:
		return s.onTable(b.Name, func() error { return s.createView(b) })
	case *bind.DropView:
		return s.onTable(b.Name, func() error {
			if _, exists := s.View(b.Name.Text); b.IfExists && !exists {
				return nil
			}
			return s.tx.DropView(b.Name.Text)
		})
	case *bind.CreateIndex:
		if b.IfNotExists && s.Snapshot.Indexed(b.Name.Text) != nil {
			return nil
		}
		return s.onTable(b.Table, func() error {
			return locateName(s.tx.CreateIndex(s.env, b.Name.Text, b.Table.Text, b.Column), b.Name)
		})
	case *bind.DropIndex:
		if b.IfExists && s.Snapshot.Indexed(b.Name.Text) == nil {
			return nil
		}
		return locateName(s.tx.DropIndex(b.Name.Text), b.Name)
	}
	return fault.New(fault.Internal, "internal error: cannot run a %T", bound)
}

// onTable calls fn unless the name is that of registered data.
func (s *statement) onTable(name bind.Ident, fn func() error) error {
	if s.IsRegistered(name.Text) {
		return fault.New(fault.Name, "%q is data that the program registered, which SQL cannot change", name.Text).At(name.Offset)
	}
	return locateName(fn(), name)
}

func locateName(err error, name bind.Ident) error {
	if fault.Is(err, fault.Name) {
		return fault.Locate(err, name.Offset)
	}
	return err
}

func (s *statement) create(c *bind.CreateTable) error {
	if c.IfNotExists && !c.Replace && s.stored(c.Name.Text) {
		return nil
	}
	spec := store.Spec{Name: c.Name.Text, Fields: c.Query.Fields(), PartitionBy: c.PartitionBy, Temp: c.Temp}
	if err := s.tx.MayCreate(spec, c.Replace); err != nil { // known before the query has run
		return err
	}
	rows, err := s.open(c.Query.Plan)
	if err != nil {
		return err
	}
	s.affected, err = s.tx.Create(s.env, spec, c.Replace, rows)
	return err
}

func (s *statement) insert(i *bind.Insert) error {
	rows, err := s.open(i.Rows)
	if err == nil {
		s.affected, err = s.tx.Insert(s.env, i.Table.Text, rows)
	}
	return err
}

func (s *statement) delete(d *bind.Delete) error {
	table := s.Snapshot.Table(d.Table.Text)
	if table == nil {
		return fault.New(fault.Name, "there is no table named %q", d.Table.Text)
	}
	ids, err := s.open(d.Rows)
	if err != nil {
		return err
	}
	s.affected, err = s.tx.DeleteRows(s.env, table, ids)
	return err
}

func (s *statement) stored(name string) bool { return s.Snapshot.Table(name) != nil }

func (s *statement) createView(c *bind.CreateView) error {
	if _, exists := s.View(c.Name.Text); exists && c.IfNotExists {
		return nil
	} else if exists && !c.Replace {
		return fault.New(fault.Name, "there is already a view named %q", c.Name.Text)
	}
	return s.tx.SetView(c.View)
}
