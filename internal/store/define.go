package store

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
)

// statesPrefix starts the names of the tables that SQL cannot name.
const statesPrefix = "\x00"

// StatesName is the name of the table that holds the states of a materialized view.
func StatesName(view string) string { return statesPrefix + view }

// isStates tells such a table from one that has an odd name.
func (s *Spec) isStates() bool { return s.Derived != "" }

// IsStates reports whether a name is that of such a table.
func (s *Snapshot) IsStates(name string) bool {
	return strings.HasPrefix(name, statesPrefix) && s.Table(name) != nil && s.Table(name).isStates()
}

// States returns the states of a view, or nil unless it is materialized. Those of a namesake
// that it hides are not its own.
func (s *Snapshot) States(v View) *Table {
	return s.get(nameOf(tableKind, v.Temp, StatesName(v.Name)).of(v.Owner)).table
}

// Viewed returns the table that a materialized view is of, or nil. It does not count as a use of it.
func (s *Snapshot) Viewed(v View) *Table {
	for _, x := range s.items(tableKind) {
		if x.table.Owner == v.Owner && slices.ContainsFunc(x.table.Views, func(name string) bool { return strings.EqualFold(name, v.Name) }) {
			return x.table
		}
	}
	return nil
}

// Create makes a table of the rows of in, which it closes, and counts them. With
// no stream the table is empty.
func (tx *Tx) Create(env *flow.Env, spec Spec, replace bool, in flow.Stream) (int64, error) {
	spec.Temp = spec.Temp || tx.db.folder == nil
	if err := tx.MayCreate(spec, replace); err != nil {
		if in != nil {
			in.Close()
		}
		return 0, err
	}
	v := newVersion(spec)
	if in != nil {
		p, _, err := tx.load(env, &spec, in, 0)
		if err != nil {
			return 0, err
		}
		if p.data != nil {
			v.parts = []part{p}
		}
	}
	tx.unhide(spec.name())
	t := tx.put(v)
	return t.Rows(), t.enforce(env, t.everyRow(), nil)
}

// MayCreate returns the error that Create would give before it read a row.
func (tx *Tx) MayCreate(spec Spec, replace bool) error {
	spec.Temp = spec.Temp || tx.db.folder == nil
	if err := spec.checkNested(); err != nil {
		return err
	}
	if strings.HasPrefix(spec.Name, statesPrefix) && !spec.isStates() {
		return fault.New(fault.Name, "the name of a table cannot start with a zero byte")
	}
	if v, ok := tx.View(spec.Name); ok {
		return fault.New(fault.Name, "there is already a view named %q", v.Name)
	}
	switch old := tx.find(tableKind, spec.Name).table; {
	case old == nil:
	case spec.Temp && !old.Temp:
		return fault.New(fault.Name, "%q is a stored table, which a TEMP table cannot replace; choose another name", old.Name)
	case !replace:
		return fault.New(fault.Name, "there is already a table named %q; use CREATE OR REPLACE TABLE", old.Name)
	}
	return tx.mayChange(spec.Temp)
}

// Drop removes a table and its indexes.
func (tx *Tx) Drop(name string) error {
	t, err := tx.change(name)
	if err != nil {
		return err
	}
	tx.set(t.name(), item{})
	tx.mu.Lock()
	defer tx.mu.Unlock()
	delete(tx.used, t) // a damaged table can be dropped
	return nil
}

// Redefine gives a table another Spec, with the same types and partitions. It builds
// the indexes that are new, and holds the rows to the rules that are.
func (tx *Tx) Redefine(env *flow.Env, name string, spec Spec) error {
	t, err := tx.change(name)
	if err == nil {
		err = spec.checkNested()
	}
	if err != nil {
		return err
	}
	parts := slices.Clone(t.parts)
	if spec.name() != t.name() {
		if err := tx.MayCreate(spec, false); err != nil {
			return err
		}
		tx.set(t.name(), item{})
		for i := range parts {
			parts[i].id = newPartID() // a record knows only the parts of its own name
		}
	}
	for i := range parts {
		parts[i].lookups = nil
	}
	added := Spec{Rules: make([]Rule, len(spec.Fields))}
	for column := range added.Rules {
		added.Rules[column].NotNull = spec.Rule(column).NotNull && !t.Rule(column).NotNull
	}
	var fresh []int
	for number, x := range spec.Indexes {
		old := slices.IndexFunc(t.Indexes, func(y Index) bool { return x.Kind == y.Kind && slices.Equal(x.Columns, y.Columns) })
		if old < 0 {
			fresh = append(fresh, number)
		}
		for i := range parts {
			var l lookup
			if old >= 0 {
				l = t.parts[i].lookups[old]
			} else if l, err = tx.newLookup(env, &spec, parts[i].data, x); err != nil {
				return err
			}
			parts[i].lookups = append(parts[i].lookups, l)
		}
	}
	t = tx.put(t.redefined(spec, parts))
	if err := t.requireValues(env, &added, t.everyRow(), nil); err != nil {
		return err
	}
	for _, number := range fresh {
		if err := t.requireUnique(env, number, t.everyRow()); err != nil {
			return err
		}
	}
	return nil
}
