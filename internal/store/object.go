package store

import (
	"slices"
	"strings"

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
	Temp    bool // kept in memory even though the database has a folder
}

// View is a named query.
type View struct {
	Name    string
	Columns []string // may be fewer than the query has
	SQL     string
	Temp    bool
}

func (s *Snapshot) findObject(kind ObjectKind, name string) int {
	return slices.IndexFunc(s.objects, func(o Object) bool { return o.Kind == kind && strings.EqualFold(o.Name, name) })
}

// Object returns the named object, matched in any letter case.
func (s *Snapshot) Object(kind ObjectKind, name string) (Object, bool) {
	if i := s.findObject(kind, name); i >= 0 {
		return s.objects[i], true
	}
	return Object{}, false
}

// ObjectNames lists the objects of one kind in order.
func (s *Snapshot) ObjectNames(kind ObjectKind) (names []string) {
	for _, o := range s.objects {
		if o.Kind == kind {
			names = append(names, o.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// SetObject adds an object, in place of any of its kind and name.
func (tx *Tx) SetObject(o Object) error {
	o.Temp = o.Temp || tx.db.folder == nil
	if o.Kind == ViewObject && tx.find(o.Name) >= 0 {
		return fault.New(fault.Name, "there is already a table named %q", o.Name)
	}
	i := tx.findObject(o.Kind, o.Name)
	if i >= 0 && o.Temp && !tx.objects[i].Temp {
		return fault.New(fault.Name, "%q is stored, so a TEMP one cannot replace it; choose another name", o.Name)
	}
	if err := tx.touch(&Spec{Temp: o.Temp}); err != nil {
		return err
	}
	if tx.objects = append(slices.Clone(tx.objects), o); i >= 0 {
		tx.objects = slices.Delete(tx.objects, i, i+1)
	}
	return nil
}

// DropObject removes an object.
func (tx *Tx) DropObject(kind ObjectKind, name string) error {
	i := tx.findObject(kind, name)
	if i < 0 {
		return fault.New(fault.Name, "there is no %s %q", kind, name)
	}
	if err := tx.touch(&Spec{Temp: tx.objects[i].Temp}); err != nil {
		return err
	}
	tx.objects = slices.Delete(slices.Clone(tx.objects), i, i+1)
	return nil
}

func (k ObjectKind) String() string {
	return [...]string{"table", "view", "macro", "type", "schema", "sequence"}[k]
}

// View returns the named view, matched in any letter case.
func (s *Snapshot) View(name string) (View, bool) {
	o, ok := s.Object(ViewObject, name)
	return View{o.Name, o.Columns, o.SQL, o.Temp}, ok
}

// ViewNames lists the views in order.
func (s *Snapshot) ViewNames() []string { return s.ObjectNames(ViewObject) }

// SetView adds a view, in place of any of its name.
func (tx *Tx) SetView(v View) error {
	return tx.SetObject(Object{ViewObject, v.Name, v.Columns, v.SQL, v.Temp})
}

// DropView removes a view.
func (tx *Tx) DropView(name string) error { return tx.DropObject(ViewObject, name) }

func (o *Object) encode(e *encoder) {
	e.count(int(o.Kind))
	e.text(o.Name)
	e.count(len(o.Columns))
	for _, name := range o.Columns {
		e.text(name)
	}
	e.text(o.SQL)
}

func decodeObject(d *decoder) Object {
	o := Object{Kind: ObjectKind(d.upTo(int(SequenceObject))), Name: d.text()}
	for range d.items() {
		o.Columns = append(o.Columns, d.text())
	}
	o.SQL = d.text()
	return o
}
