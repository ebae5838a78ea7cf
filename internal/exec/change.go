package exec

import (
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/plan"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
)

// begin starts the transaction of a command that changes tables. It takes the
// folder's lock only if it has to: a process that works on TEMP tables may be
// feeding a pipe to the one that holds it.
func (s *statement) begin(command sql.Command) (*store.Tx, error) {
	tx, err := s.engine.store.BeginTemp(s.env.Ctx)
	if err != nil || changesTemp(command, tx.Snapshot) {
		return tx, err
	}
	tx.Close()
	return s.engine.store.Begin(s.env.Ctx)
}

func changesTemp(command sql.Command, tables *store.Snapshot) bool {
	var target *store.Table
	switch c := command.(type) {
	case *sql.CreateTable:
		return c.Temp
	case *sql.Insert:
		target = tables.Table(c.Table.Text)
	case *sql.Delete:
		target = tables.Table(c.Table.Text)
	case *sql.CreateIndex:
		target = tables.Table(c.Table.Text)
	case *sql.Drop:
		if target = tables.Table(c.Name.Text); c.Index {
			target = tables.Indexed(c.Name.Text)
		}
	}
	return target != nil && target.Temp
}

// change applies a statement to the tables, within the attempt's transaction.
func (s *statement) change(bound plan.Statement) error {
	switch b := bound.(type) {
	case *plan.CreateTable:
		return s.onTable(b.Name, func() error { return s.create(b) })
	case *plan.Insert:
		return s.onTable(b.Table, func() error { return s.insert(b) })
	case *plan.Delete:
		return s.onTable(b.Table, func() error { return s.delete(b) })
	case *plan.DropTable:
		return s.onTable(b.Name, func() error {
			if b.IfExists && !s.stored(b.Name.Text) {
				return nil
			}
			return s.tx.Drop(b.Name.Text)
		})
	case *plan.CreateIndex:
		if b.IfNotExists && s.snapshot.Indexed(b.Name.Text) != nil {
			return nil
		}
		return s.onTable(b.Table, func() error {
			return locateName(s.tx.CreateIndex(s.env, b.Name.Text, b.Table.Text, b.Column), b.Name)
		})
	case *plan.DropIndex:
		if b.IfExists && s.snapshot.Indexed(b.Name.Text) == nil {
			return nil
		}
		return locateName(s.tx.DropIndex(b.Name.Text), b.Name)
	}
	return fault.New(fault.Internal, "internal error: cannot run a %T", bound)
}

// onTable calls fn unless the name is that of registered data.
func (s *statement) onTable(name plan.Ident, fn func() error) error {
	if _, ok := s.registered[strings.ToLower(name.Text)]; ok {
		return fault.New(fault.Name, "%q is data that the program registered, which SQL cannot change", name.Text).At(name.Offset)
	}
	return locateName(fn(), name)
}

func locateName(err error, name plan.Ident) error {
	if fault.Is(err, fault.Name) {
		return fault.Locate(err, name.Offset)
	}
	return err
}

func (s *statement) create(c *plan.CreateTable) error {
	if c.IfNotExists && !c.Replace && s.stored(c.Name.Text) {
		return nil
	}
	spec := store.Spec{Name: c.Name.Text, Fields: fields(c.Query), PartitionBy: c.PartitionBy, Temp: c.Temp}
	if err := s.tx.MayCreate(spec, c.Replace); err != nil { // known before the query has run
		return err
	}
	rows, err := s.open(c.Query.Root)
	if err != nil {
		return err
	}
	s.affected, err = s.tx.Create(s.env, spec, c.Replace, rows)
	return err
}

func (s *statement) insert(i *plan.Insert) error {
	rows, err := s.open(i.Rows)
	if err == nil {
		s.affected, err = s.tx.Insert(s.env, i.Table.Text, rows)
	}
	return err
}

func (s *statement) delete(d *plan.Delete) (err error) {
	request := format.Request{Columns: d.Columns, Where: d.Predicates}
	s.affected, err = s.tx.Delete(s.env, d.Table.Text, request, func(in flow.Stream) (flow.Stream, error) {
		rows, err := filter(s.env, in, d.Cond, true)
		if err != nil {
			in.Close()
		}
		return rows, err
	})
	return err
}
