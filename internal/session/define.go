package session

import (
	"errors"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/vec"
)

// naming calls fn unless a new name is that of registered data, or is in no schema.
func (s *statement) naming(name, schema sql.Ident, fn func() error) error {
	if _, ok := s.tx.Object(store.SchemaObject, schema.Text); schema.Text != "" && !ok {
		return fault.New(fault.Name, "there is no schema %q; make it with CREATE SCHEMA", schema.Text).At(schema.Offset)
	}
	if err := s.refuseForeign(name.Text); err != nil {
		return locateName(err, name)
	}
	return locateName(fn(), name)
}

func (s *statement) create(c *bind.CreateTable) (err error) {
	old := s.tx.Table(c.Name.Text)
	if c.IfNotExists && old != nil {
		return nil
	}
	if c.Spec.Owner = s.owner(c.Spec.Temp); old != nil && old.Owner != c.Spec.Owner && c.Spec.Owner != nil {
		old = nil // it is hidden, not replaced
	}
	if err := s.tx.MayCreate(c.Spec, c.Replace); err != nil { // known before the query has run
		return err
	}
	// The views of a table that is replaced go on with the new one.
	if old != nil && len(old.Views) > 0 {
		c.Spec.Views = old.Views
	}
	var rows flow.Stream
	if c.Plan != nil {
		if rows, err = s.openGuarded(c.Guarded); err != nil {
			return err
		}
		rows = s.columnsOf(rows, seq.Ints(len(c.Spec.Fields)))
	}
	if s.affected, err = s.tx.Create(s.env, c.Spec, c.Replace, rows); err != nil {
		return err
	}
	return s.rebuildViews(c.Name.Text, true)
}

func (s *statement) alter(a *bind.Alter) (err error) {
	if s.tx.Table(a.Table.Text) == nil {
		return errNoTable(a.Table)
	}
	if !strings.EqualFold(a.Spec.Name, a.Table.Text) {
		if err := errors.Join(s.refuseForeign(a.Spec.Name), refuseViewed(s.tx.Table(a.Table.Text), "renamed")); err != nil {
			return err
		}
	}
	var rows flow.Stream
	if a.Plan != nil {
		if rows, err = s.openGuarded(a.Guarded); err != nil {
			return err
		}
	}
	switch {
	case a.Rewrites:
		_, err = s.tx.Create(s.env, a.Spec, true, s.columnsOf(rows, seq.Ints(len(a.Spec.Fields))))
	case rows != nil:
		err = flow.Drain(s.env, rows, func(int, *vec.Batch) error { return nil })
		rows.Close()
	}
	if err == nil && !a.Rewrites {
		err = s.tx.Redefine(s.env, a.Table.Text, a.Spec)
	}
	if err != nil {
		return err
	}
	return s.rebuildViews(a.Spec.Name, a.Rewrites)
}

func refuseViewed(t *store.Table, done string) error {
	if len(t.Views) == 0 {
		return nil
	}
	return fault.New(fault.Constraint, "%q cannot be %s while it has the materialized view %q; drop that first", t.Name, done, t.Views[0])
}

var objectKinds = map[string]store.ObjectKind{
	"VIEW": store.ViewObject, "SCHEMA": store.SchemaObject, "SEQUENCE": store.SequenceObject, "MACRO": store.MacroObject, "TYPE": store.TypeObject,
}

func (s *statement) drop(c *sql.Drop) error {
	name := c.Name.Text
	if c.What == "TABLE" || c.What == "VIEW" {
		if err := s.refuseForeign(name); err != nil {
			return err
		}
	}
	kind, isObject := objectKinds[c.What]
	_, exists := s.tx.Object(kind, name)
	_, isView := s.tx.View(name)
	switch {
	case c.What == "TABLE" && isView && s.tx.Table(name) == nil:
		return fault.New(fault.Name, "%q is a view; write DROP VIEW", name)
	case c.What == "VIEW" && !isView && s.tx.Table(name) != nil:
		return fault.New(fault.Name, "%q is a table; write DROP TABLE", name)
	case c.What == "INDEX" && (!c.IfExists || s.tx.Indexed(name) != nil):
		return s.tx.DropIndex(name)
	case c.What == "TABLE" && (!c.IfExists || s.tx.Table(name) != nil):
		return s.dropTable(name, c.Cascade)
	case !isObject || c.IfExists && !exists:
		return nil
	case exists && kind == store.ViewObject:
		return s.dropView(name)
	case exists && kind == store.SchemaObject:
		if err := s.emptySchema(name, c.Cascade); err != nil {
			return err
		}
	case exists && (kind == store.SequenceObject || kind == store.MacroObject):
		return s.dropUsed(kind, name, c.Cascade)
	case exists && s.private && s.within == nil: // a ROLLBACK could bring it back
		if err := s.session.charge(c.What, name, 0); err != nil {
			return err
		}
	}
	return s.tx.DropObject(kind, name)
}

// dropUsed drops a sequence or a macro. The defaults that use it go too, or else forbid that.
func (s *statement) dropUsed(kind store.ObjectKind, name string, cascade bool) error {
	o, _ := s.tx.Object(kind, name)
	builtin := kind == store.MacroObject && slices.Contains(function.Builtins().Names(), strings.ToLower(name))
	uses := func(call *sql.Expr) bool {
		if kind == store.MacroObject {
			return !builtin && strings.EqualFold(call.Text, name)
		}
		return (call.Text == "nextval" || call.Text == "currval") && len(call.Args) == 1 && strings.EqualFold(strings.TrimPrefix(call.Args[0].Text, sql.MainSchema+"."), name)
	}
	for _, table := range s.tx.Names() {
		t := s.tx.Table(table)
		if o.Temp && !t.Temp || o.Owner != nil && t.Owner == nil { // it means a namesake that this one hides
			continue
		}
		spec, used := t.Clone(), false
		for i, rule := range spec.Rules {
			if rule.Default == "" || !sql.Calls(rule.Default, uses) {
				continue
			} else if !cascade {
				return fault.New(fault.Constraint, "the %s %q is in the DEFAULT of column %q of %q; drop that first, or add CASCADE", kind, o.Name, spec.Fields[i].Name, t.Name)
			}
			spec.Rules[i].Default, used = "", true
		}
		if used {
			if err := s.tx.Redefine(s.env, table, spec); err != nil {
				return err
			}
		}
	}
	return s.tx.DropObject(kind, name)
}

func (s *statement) dropTable(name string, cascade bool) error {
	if t := s.tx.Table(name); t != nil && !cascade && len(t.Views) > 0 {
		return refuseViewed(t, "dropped without CASCADE")
	} else if t != nil {
		for _, view := range t.Views {
			if err := s.dropView(view); err != nil {
				return err
			}
		}
	}
	return s.tx.Drop(name)
}

func (s *statement) createSchema(c *sql.CreateSchema) error {
	name := c.Name.Text
	_, exists := s.tx.Object(store.SchemaObject, name)
	switch exists = exists || strings.EqualFold(name, sql.MainSchema) || strings.EqualFold(name, bind.InformationSchema); {
	case exists && c.IfNotExists:
		return nil
	case exists:
		return fault.New(fault.Name, "there is already a schema named %q", name)
	case strings.Contains(name, "."):
		return fault.New(fault.Name, "the name of a schema cannot have a dot")
	}
	return s.tx.SetObject(store.Object{Kind: store.SchemaObject, Name: name})
}

// emptySchema drops what is in a schema, or fails unless there is nothing.
func (s *statement) emptySchema(schema string, cascade bool) error {
	inside := func(names []string) []string {
		return seq.Keep(names, func(name string) bool { return strings.HasPrefix(strings.ToLower(name), strings.ToLower(schema)+".") })
	}
	views, tables, sequences := inside(s.tx.ViewNames()), inside(s.tx.Names()), inside(s.tx.ObjectNames(store.SequenceObject))
	if all := slices.Concat(tables, views, sequences); len(all) > 0 && !cascade {
		return fault.New(fault.Constraint, "the schema %q still has %q; write DROP SCHEMA ... CASCADE", schema, all[0])
	}
	var errs []error
	for _, name := range views {
		errs = append(errs, s.dropView(name))
	}
	for _, name := range tables {
		errs = append(errs, s.dropTable(name, true))
	}
	for _, name := range sequences {
		errs = append(errs, s.dropUsed(store.SequenceObject, name, true))
	}
	return errors.Join(errs...)
}

// vacuum works on every table if there is no name.
func (s *statement) vacuum(name string) error {
	names := []string{name}
	if name == "" {
		names = s.tx.Names()
	}
	for _, name := range names {
		if err := s.tx.Vacuum(s.env, name); err != nil {
			return err
		}
		for _, view := range s.tx.Table(name).Views {
			if err := s.tx.Vacuum(s.env, store.StatesName(view)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *statement) createObject(c sql.Creation, kind store.ObjectKind, text string) error {
	if _, exists := s.tx.Object(kind, c.Name.Text); exists && c.IfNotExists {
		return nil
	} else if exists && !c.Replace {
		return fault.New(fault.Name, "there is already a %s named %q", kind, c.Name.Text).At(c.Name.Offset)
	}
	if kind == store.TypeObject && s.private {
		if err := s.session.charge("TYPE", c.Name.Text, len(text)); err != nil {
			return err
		}
	}
	return locateName(s.tx.SetObject(store.Object{Kind: kind, Name: c.Name.Text, SQL: text, Temp: c.Temp, Owner: s.owner(c.Temp)}), c.Name)
}
