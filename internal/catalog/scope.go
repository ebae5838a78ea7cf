package catalog

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/files"
	"github.com/sumac/sumac/internal/store"
)

const memoryFunction = "sumac_memory"

// Scope is the catalog as one statement sees it. It keeps the files that the statement has
// opened from one attempt to the next, with what was learnt of their types.
type Scope struct {
	// Snapshot is the tables and views. Whoever sets it closes it.
	Snapshot *store.Snapshot

	catalog    *Catalog
	env        *flow.Env
	registered map[string]registration
	shared     map[string]registration // of the catalog's Shared
	inputs     []*input
}

// An input is files that a statement has opened, with the columns that it uses.
type input struct {
	read    Read
	opener  *Catalog
	source  format.Guesser
	columns map[int]bool
}

// Read is FROM 'path', or FROM function('path' or ['path', ...], name = value, ...).
type Read struct {
	Function string // lower case; empty for a bare path
	Paths    []string
	Options  []format.Option
	Offset   int // tells two reads of one path apart; 0 for standard input
}

// OnePass is a source that can be scanned only once.
type OnePass interface {
	format.Source
	OnePass()
}

// Scope returns the scope of a new statement, which the caller closes.
func (c *Catalog) Scope(env *flow.Env) *Scope {
	s := &Scope{catalog: c, env: env, registered: c.names()}
	if c.Shared != nil {
		s.shared = c.Shared.names()
	}
	return s
}

// Enter gives the names that an owner's view or default sees, until the returned function is called.
// For a limited user, a shared one sees all that is shared and nothing of the user's own:
// it may read what the user cannot, and the user cannot change what it means.
func (s *Scope) Enter(owner *store.User) (leave func()) {
	c, registered, shared := s.catalog, s.registered, s.shared
	if !c.User.Limited() || owner != nil {
		return func() {}
	}
	restore := s.Snapshot.As(nil)
	s.catalog, s.registered, s.shared = c.Shared, shared, nil
	return func() {
		s.catalog, s.registered, s.shared = c, registered, shared
		restore()
	}
}

func (s *Scope) registration(name string) (registration, bool) {
	key := strings.ToLower(name)
	if r, ok := s.registered[key]; ok {
		return r, true
	}
	r, ok := s.shared[key]
	return r, ok && s.catalog.User.Sees(name)
}

// Close closes the files that the statement has opened.
func (s *Scope) Close() {
	for _, in := range s.inputs {
		in.source.Close()
	}
	s.inputs = nil
}

// IsRegistered reports whether a name is that of data which the program registered.
func (s *Scope) IsRegistered(name string) bool {
	_, ok := s.registration(name)
	return ok
}

// Table returns the named table, matched in any letter case, or nil.
func (s *Scope) Table(name string) (format.Source, error) {
	if r, ok := s.registration(name); ok {
		return r.source, nil
	}
	if table := s.Snapshot.Table(name); table != nil && table.Derived == "" {
		return table, nil
	}
	if strings.EqualFold(name, StdinTable) {
		return s.input(Read{}, func() (format.Guesser, error) { return s.catalog.Files.OpenStdin(s.env) })
	}
	return nil, nil
}

// View returns the named view, unless registered data hides it.
func (s *Scope) View(name string) (store.View, bool) {
	if s.Snapshot == nil || s.IsRegistered(name) {
		return store.View{}, false
	}
	return s.Snapshot.View(name)
}

// TableNames lists the tables and views, in order.
func (s *Scope) TableNames() []string {
	names := slices.Concat(s.Snapshot.Names(), s.Snapshot.ViewNames())
	for _, r := range s.registered {
		names = append(names, r.name)
	}
	for _, r := range s.shared {
		if s.catalog.User.Sees(r.name) {
			names = append(names, r.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Reads reports whether Read knows a table function.
func Reads(function string) bool {
	return function == "" || function == memoryFunction || files.IsReader(function)
}

// Read opens files or calls a table function. It returns nil if there is no such function.
func (s *Scope) Read(r Read) (format.Source, error) {
	switch {
	case r.Function == "" || files.IsReader(r.Function):
		return s.input(r, func() (format.Guesser, error) { return s.catalog.Files.Open(s.env, r.Function, r.Paths, r.Options) })
	case r.Function != memoryFunction:
		return nil, nil
	case s.catalog.User.Limited():
		return nil, fault.New(fault.Denied, "%s is not open to a session that is limited to some tables", memoryFunction)
	case len(r.Paths)+len(r.Options) > 0:
		return nil, fault.New(fault.Type, "%s takes no arguments", memoryFunction)
	}
	return s.catalog.Store.Memory(), nil
}

// input opens the files named at one place in the SQL, once for all attempts.
func (s *Scope) input(r Read, open func() (format.Guesser, error)) (format.Source, error) {
	for _, in := range s.inputs {
		if in.read.Offset == r.Offset && in.opener == s.catalog && reflect.DeepEqual(in.read, r) { // all that is in a view has one place
			return in.source, nil
		}
	}
	source, err := open()
	if err != nil {
		return nil, err
	}
	s.inputs = append(s.inputs, &input{r, s.catalog, source, map[int]bool{}})
	return source, nil
}

// Use says that the statement depends on the type of a source's column.
func (s *Scope) Use(source format.Source, column int) {
	for _, in := range s.inputs {
		if in.source == source {
			in.columns[column] = true
		}
	}
}

// ForgetUses starts another attempt, in which columns may have other numbers.
func (s *Scope) ForgetUses() {
	for _, in := range s.inputs {
		clear(in.columns)
	}
}

// Inputs is the number of sets of files that have been opened.
func (s *Scope) Inputs() int { return len(s.inputs) }

// Paths lists the paths of those, as they were written.
func (s *Scope) Paths() (paths []string) {
	for _, in := range s.inputs {
		paths = append(paths, in.read.Paths...)
	}
	return paths
}

// Settle makes final the columns of every input and, if asked, the types of those used.
func (s *Scope) Settle(typs bool) (changed bool, err error) {
	for _, in := range s.inputs {
		var columns []int
		if typs {
			columns = slices.Sorted(maps.Keys(in.columns))
		}
		c, err := in.source.Settle(s.env, columns)
		if err != nil {
			return false, err
		}
		changed = changed || c
	}
	return changed, nil
}

// Stored returns the snapshot, which is nil where no table can be named.
func (s *Scope) Stored() *store.Snapshot { return s.Snapshot }
