package bind

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
)

// relation is a tree and the columns of it that a query can name.
type relation struct {
	node   logical.Node
	fields []field
}

// field gives a column a name.
type field struct {
	table, name string
	id          int
	role        role
}

// role says how a field can be reached.
type role uint8

const (
	plain     role = iota
	qualified      // only through its table's name: one side of a USING column
	synonym        // only by name, and not by *: a second name for another field
	whole          // only by a name that means nothing else: a struct whose fields are columns too
)

func (f field) inStar() bool { return f.role == plain }

func (r relation) ids() []int { return seq.Map(r.fields, func(f field) int { return f.id }) }

func (r relation) names() []string { return seq.Map(r.fields, func(f field) string { return f.name }) }

// as names a relation for use in FROM.
func (r relation) as(table string, alias sql.Alias) (relation, error) {
	if len(alias.Columns) > len(r.fields) {
		return r, fault.New(fault.Name, "%q has %d columns, but %d names are given",
			alias.Name.Text, len(r.fields), len(alias.Columns)).At(alias.Name.Offset)
	}
	if alias.Name.Text != "" {
		table = alias.Name.Text
	}
	r.fields = slices.Clone(r.fields)
	for i := range r.fields {
		if r.fields[i].table = table; i < len(alias.Columns) {
			r.fields[i].name = alias.Columns[i].Text
		}
	}
	return r, nil
}

// distinctNames renames repeats: a, a becomes a, a_1.
func (r relation) distinctNames() relation {
	r.fields = slices.Clone(r.fields)
	repeats := map[string]int{}
	for i, f := range r.fields {
		base := fold(f.name)
		for repeats[fold(r.fields[i].name)] > 0 {
			r.fields[i].name = f.name + "_" + strconv.Itoa(repeats[base])
			repeats[base]++
		}
		repeats[fold(r.fields[i].name)] = 1
	}
	return r
}

// fold is the form in which names compare.
func fold(name string) string { return strings.ToLower(name) }

// scope finds fields by name.
type scope struct {
	fields []field
	byName map[string][]field
}

func newScope(fields []field) *scope {
	s := &scope{fields: fields, byName: make(map[string][]field, len(fields))}
	for _, f := range fields {
		if f.role != whole {
			s.byName[fold(f.name)] = append(s.byName[fold(f.name)], f)
		}
	}
	return s
}

// find resolves a dotted name. Nested fields are columns with dots in their
// names, so a.b is column b of table a, or else the column "a.b".
func (s *scope) find(path []string, offset int) (f field, ok bool, err error) {
	if len(path) > 1 {
		f, ok, err = s.match(path[1:], offset, func(f field) bool { return fold(f.table) == fold(path[0]) })
		if ok || err != nil {
			return f, ok, err
		}
	}
	f, ok, err = s.match(path, offset, func(f field) bool { return f.role != qualified })
	if !ok && err == nil && len(path) == 3 { // a schema, a table and a column
		return s.match(path[2:], offset, func(f field) bool { return fold(f.table) == fold(path[1]) })
	}
	return f, ok, err
}

func (s *scope) match(path []string, offset int, eligible func(field) bool) (field, bool, error) {
	name := strings.Join(path, ".")
	found := seq.Keep(s.byName[fold(name)], eligible)
	if len(found) > 1 && found[0].table == found[len(found)-1].table {
		// A file may have names that differ only in case.
		if exact := seq.Keep(found, func(f field) bool { return f.name == name }); len(exact) == 1 {
			found = exact
		}
	}
	switch len(found) {
	case 0:
		return field{}, false, nil
	case 1:
		return found[0], true, nil
	}
	hint := "give the tables aliases"
	if a, b := found[0], found[1]; a.table != "" && b.table != "" && a.table != b.table {
		hint = "write " + sql.QuoteName(a.table) + "." + sql.QuoteName(a.name) + " or " + sql.QuoteName(b.table) + "." + sql.QuoteName(b.name)
	} else if a.name != b.name {
		hint = "write " + sql.QuoteName(a.name) + " or " + sql.QuoteName(b.name)
	}
	return field{}, false, fault.New(fault.Name, "column %q is ambiguous; %s", name, hint).At(offset)
}

// unknown is the error for a name that find did not find.
func (s *scope) unknown(path []string, offset int, others ...string) error {
	name := strings.Join(path, ".")
	candidates := others
	for _, f := range s.fields {
		if candidates = append(candidates, f.name); len(path) > 1 && f.table != "" {
			candidates = append(candidates, f.table+"."+f.name)
		}
	}
	hint := fault.Suggest(name, candidates)
	if hint == "" && fold(path[len(path)-1]) == "rowid" {
		hint = "; a table has no rowid: number its rows by row_number() OVER (), and drop repeats by SELECT DISTINCT ON"
	} else if hint == "" && len(s.fields) > 0 {
		const shown = 8
		some := s.fields[:min(shown, len(s.fields))]
		hint = "; the columns are " + seq.Join(some, func(f field) string { return strconv.Quote(logical.Shorten(f.name)) }) +
			logical.When(len(s.fields) > shown, ", ...")
	}
	return fault.New(fault.Name, "unknown column %q%s", name, hint).At(offset)
}

// column resolves a plain name that must exist.
func (s *scope) column(name sql.Ident) (field, error) {
	path := []string{name.Text}
	f, ok, err := s.find(path, name.Offset)
	if !ok && err == nil {
		err = s.unknown(path, name.Offset)
	}
	return f, err
}

func refuseRepeats(columns []sql.Ident) error {
	seen := map[string]bool{}
	for _, c := range columns {
		if seen[fold(c.Text)] {
			return fault.New(fault.Name, "column %q is named twice", c.Text).At(c.Offset)
		}
		seen[fold(c.Text)] = true
	}
	return nil
}

// positions finds distinct columns of r by name.
func positions(r relation, columns []sql.Ident) ([]int, error) {
	if len(columns) == 0 {
		return nil, nil
	}
	if err := refuseRepeats(columns); err != nil {
		return nil, err
	}
	numbered := slices.Clone(r.fields)
	for i := range numbered {
		numbered[i].id = i
	}
	s := newScope(numbered)
	return seq.MapErr(columns, func(name sql.Ident) (int, error) {
		f, err := s.column(name)
		return f.id, err
	})
}
