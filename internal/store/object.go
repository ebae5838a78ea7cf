package store

import (
	"slices"

	"github.com/sumac/sumac/internal/fault"
)

// ObjectKind is what an Object defines. Files store these numbers.
type ObjectKind uint8

// The kinds of object. Each has names of its own, but views share theirs with tables.
const (
	ViewObject ObjectKind = iota + 1
	MacroObject
	TypeObject
	SchemaObject
	SequenceObject
)

// Object is a named definition that is kept as SQL text, which the store does not read.
type Object struct {
	Kind    ObjectKind
	Name    string
	Columns []string // the names of a view's columns, or of a macro's parameters
	SQL     string
	Temp    bool  // kept in memory even though the database has a folder
	Owner   *User // to whom a TEMP object is private, if anyone
}

// View is a named query.
type View struct {
	Name    string
	Columns []string // may be fewer than the query has
	SQL     string
	Temp    bool
	Owner   *User
}

// Object returns the named object, matched in any letter case.
func (s *Snapshot) Object(kind ObjectKind, name string) (Object, bool) {
	if o := s.find(kind, name).object; o != nil {
		return *o, true
	}
	return Object{}, false
}

// ObjectNames lists the objects of one kind in order.
func (s *Snapshot) ObjectNames(kind ObjectKind) []string { return s.names(kind) }

// SetObject adds an object, in place of any of its kind and name.
func (tx *Tx) SetObject(o Object) error {
	o.Temp = o.Temp || tx.db.folder == nil
	if o.Kind == ViewObject && tx.find(tableKind, o.Name).exists() {
		return fault.New(fault.Name, "there is already a table named %q", o.Name)
	}
	if old, ok := tx.Object(o.Kind, o.Name); ok && o.Temp && !old.Temp {
		return fault.New(fault.Name, "%q is a stored %s, which a TEMP one cannot replace; choose another name", old.Name, o.Kind)
	}
	if err := tx.mayChange(o.Temp); err != nil {
		return err
	}
	tx.unhide(o.name())
	tx.set(o.name(), item{object: &o})
	return nil
}

// DropObject removes an object.
func (tx *Tx) DropObject(kind ObjectKind, name string) error {
	o, ok := tx.Object(kind, name)
	if !ok {
		return fault.New(fault.Name, "there is no %s %q", kind, name)
	}
	if err := tx.mayChange(o.Temp); err != nil {
		return err
	}
	tx.set(o.name(), item{})
	return nil
}

func (k ObjectKind) String() string {
	return [...]string{"table", "view", "macro", "type", "schema", "sequence"}[k]
}

// View returns the named view, matched in any letter case.
func (s *Snapshot) View(name string) (View, bool) {
	o, ok := s.Object(ViewObject, name)
	return View{o.Name, o.Columns, o.SQL, o.Temp, o.Owner}, ok
}

// ViewNames lists the views in order.
func (s *Snapshot) ViewNames() []string { return s.ObjectNames(ViewObject) }

// SetView adds a view, in place of any of its name.
func (tx *Tx) SetView(v View) error {
	return tx.SetObject(Object{ViewObject, v.Name, v.Columns, v.SQL, v.Temp, v.Owner})
}

// DropView removes a view.
func (tx *Tx) DropView(name string) error { return tx.DropObject(ViewObject, name) }

func (o *Object) encode(e *encoder) {
	e.texts(o.Columns)
	e.text(o.SQL)
}

func decodeObject(d *decoder, kind ObjectKind, name string) *Object {
	return &Object{Kind: kind, Name: name, Columns: d.texts(), SQL: d.text()}
}

// equal is false if either is nil.
func (o *Object) equal(p *Object) bool {
	return o != nil && p != nil && o.Name == p.Name && o.SQL == p.SQL && slices.Equal(o.Columns, p.Columns)
}
