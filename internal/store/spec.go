package store

import (
	"slices"

	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/types"
)

// Spec describes a table. The store enforces NotNull and Unique. It keeps the SQL
// texts for its caller, and does not read them.
type Spec struct {
	Name        string
	Fields      []types.Field
	PartitionBy []int
	Temp        bool   // kept in memory even though the database has a folder
	Owner       *User  // to whom a TEMP table is private, if anyone
	Rules       []Rule // one for each column, or nil
	Checks      []Constraint
	Indexes     []Index
	// Views names the tables that are derived from this one. Tx.Observe keeps them current.
	Views []string
	// Derived is the query that a materialized view holds the states of.
	Derived string
}

// Rule is what is declared of one column, beyond its type.
type Rule struct {
	NotNull bool
	Widens  bool   // its type was not declared, so it may grow to take a finer value
	Default string // an expression, or empty
}

// Constraint is a named condition that no row may fail.
type Constraint struct{ Name, SQL string }

// Index orders a table's rows by some columns.
type Index struct {
	Name    string
	Columns []int
	Kind    IndexKind
}

// IndexKind is how an index was declared. Files store these numbers.
type IndexKind uint8

// The kinds of index. All but the first allow no two rows to share a key without NULLs.
const (
	PlainIndex IndexKind = iota
	UniqueIndex
	UniqueKey
	PrimaryKey
)

// Unique reports whether the index is a key of its table.
func (x Index) Unique() bool { return x.Kind != PlainIndex }

// coded reports whether the index keeps its column as codes, for grouping by.
func (x Index) coded() bool { return len(x.Columns) == 1 && !x.Unique() }

// Rule returns what is declared of a column.
func (s *Spec) Rule(column int) Rule {
	if s.Rules == nil {
		return Rule{}
	}
	return s.Rules[column]
}

// Clone returns a Spec that can be changed freely.
func (s *Spec) Clone() Spec {
	c := *s
	c.Fields, c.PartitionBy, c.Checks = slices.Clone(s.Fields), slices.Clone(s.PartitionBy), slices.Clone(s.Checks)
	c.Indexes, c.Views, c.Rules = slices.Clone(s.Indexes), slices.Clone(s.Views), make([]Rule, len(s.Fields))
	copy(c.Rules, s.Rules)
	for i, x := range c.Indexes {
		c.Indexes[i].Columns = slices.Clone(x.Columns)
	}
	return c
}

// shape is what the table's data segments must hold.
func (s *Spec) shape() shape {
	typs := make([]types.Type, len(s.Fields))
	for i, f := range s.Fields {
		typs[i] = portable.Packed(f.Type)
	}
	return shape{types: typs, partitionBy: s.PartitionBy}
}

// allColumns requests every column.
func (s *Spec) allColumns() format.Request {
	columns := make([]int, len(s.Fields))
	for i := range columns {
		columns[i] = i
	}
	return format.Request{Columns: columns}
}

// encode writes all but the name.
func (s *Spec) encode(e *encoder) {
	e.count(len(s.Fields))
	for i, f := range s.Fields {
		rule := s.Rule(i)
		e.text(f.Name)
		e.typ(f.Type)
		e.flag(rule.NotNull)
		e.flag(rule.Widens)
		e.text(rule.Default)
	}
	e.counts(s.PartitionBy)
	e.count(len(s.Indexes))
	for _, x := range s.Indexes {
		e.text(x.Name)
		e.counts(x.Columns)
		e.count(int(x.Kind))
	}
	e.count(len(s.Checks))
	for _, c := range s.Checks {
		e.text(c.Name)
		e.text(c.SQL)
	}
	e.texts(s.Views)
	e.text(s.Derived)
}

func decodeSpec(d *decoder, name string) Spec {
	s := Spec{Name: name}
	for range d.items() {
		s.Fields = append(s.Fields, types.Field{Name: d.text(), Type: d.typ()})
		s.Rules = append(s.Rules, Rule{NotNull: d.flag(), Widens: d.flag(), Default: d.text()})
	}
	s.PartitionBy = d.counts(len(s.Fields) - 1)
	for range d.items() {
		x := Index{Name: d.text(), Columns: d.counts(len(s.Fields) - 1), Kind: IndexKind(d.upTo(int(PrimaryKey)))}
		if d.require(len(x.Columns) > 0); !d.bad {
			s.Indexes = append(s.Indexes, x)
		}
	}
	for range d.items() {
		s.Checks = append(s.Checks, Constraint{Name: d.text(), SQL: d.text()})
	}
	s.Views, s.Derived = d.texts(), d.text()
	return s
}
