// Package function holds every function that a query can call by name, in one
// Registry: scalar functions, which are written here in files by family, and
// the aggregates and window functions of packages agg and window.
//
// To add a scalar function, write its kernel and give it a line in its family:
// r.fixed if the signature says all about its types, r.bound if a binder must
// decide them. The line's signature and description are what users are shown.
//
// A signature reads "(s VARCHAR|BLOB, [n BIGINT]) VARCHAR": brackets mark a
// parameter that may be left out, and a last "..." repeats the one before it.
package function

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
)

// Kind is a sort of function.
type Kind uint8

// The sorts of function.
const (
	Scalar Kind = iota
	Aggregate
	Window
	Planned // the binder carries it out itself, as it does grouping and unnest
	Table   // only the program's; the binder knows the others
)

// Entry is one line of the registry: one form of a function.
type Entry struct {
	Names       []string // in lower case; the first is the one that plans show
	Kind        Kind
	Family      string
	Signature   string
	Description string

	Aggregate *agg.Definition // of an Aggregate

	fn   *expr.Function // of a Scalar whose signature gives its types
	bind binder         // of any other Scalar

	lambda func(*site, Lambda) (*expr.Expr, error) // of a Scalar that takes one

	params []Param // of a function of the program's
	open   Opener  // of a Table
}

// Registry finds functions by their lower-case names. It is immutable.
type Registry struct {
	entries  []*Entry
	byName   map[string][]*Entry
	settings Settings
	family   string // of the entries being added
}

// Builtins returns the built-in functions.
func Builtins() *Registry { return builtins() }

var builtins = sync.OnceValue(build)

func build() *Registry {
	const room = 1024
	r := &Registry{entries: make([]*Entry, 0, room), byName: make(map[string][]*Entry, room)}
	for _, f := range []struct {
		family string
		add    func()
	}{
		{"general", r.addGeneral},
		{"general", r.addEnums},
		{"JSON", r.addJSON},
		{"number", r.addMath},
		{"number", r.addIntegers},
		{"distribution", r.addDistributions},
		{"text", r.addText},
		{"text", r.addUnicode},
		{"text", r.addSplits},
		{"text", r.addPaths},
		{"text", r.addDistances},
		{"formatting", r.addReadable},
		{"encoding", r.addEncodings},
		{"regular expression", r.addRegexps},
		{"time zone", r.addZones},
		{"time", r.addDates},
		{"time", r.addEpochs},
		{"time", r.addIntervals},
		{"time", r.addTimeFormats},
		{"time", r.addClocks},
		{"random", r.addRandom},
		{"aggregate", r.addAggregates},
		{"list", r.addLists},
		{"list", r.addListOrders},
		{"list", r.addLambdas},
		{"list", r.addListSearches},
		{"list", r.addListAggregates},
		{"list", r.addListGeometry},
		{"struct", r.addStructs},
		{"map", r.addMaps},
		{"window", r.addWindows},
		{"general", r.addPlanned},
	} {
		r.family = f.family
		f.add()
	}
	return r
}

func (r *Registry) add(kind Kind, names, signature, description string) *Entry {
	e := &Entry{Names: strings.Split(names, ","), Kind: kind, Family: r.family, Signature: signature, Description: description}
	r.entries = append(r.entries, e)
	for _, name := range e.Names {
		r.byName[name] = append(r.byName[name], e)
	}
	return e
}

// fixed adds a scalar function over the types in its signature. Names are separated by commas.
func (r *Registry) fixed(names, signature, description string, fn expr.Function) {
	r.add(Scalar, names, signature, description).fn = &fn
}

// bound adds a scalar function whose calls bind types. Its signature only limits the number of arguments.
func (r *Registry) bound(names, signature, description string, bind binder) {
	r.add(Scalar, names, signature, description).bind = bind
}

func (r *Registry) lookup(name string) []*Entry {
	if e := r.user(name); e != nil {
		return []*Entry{e}
	}
	return r.byName[name]
}

// Find returns the first entry of the given kind for a name, or nil.
func (r *Registry) Find(kind Kind, name string) *Entry {
	for _, e := range r.lookup(name) {
		if e.Kind == kind {
			return e
		}
	}
	return nil
}

// IsScalar reports whether Call knows the name, as a function or an operator.
func (r *Registry) IsScalar(name string) bool {
	return r.Find(Scalar, name) != nil || r.lookup(name) == nil && expr.IsOperator(name)
}

// Aggregate returns nil unless the name is an aggregate's.
func (r *Registry) Aggregate(name string) *agg.Definition {
	if e := r.Find(Aggregate, name); e != nil {
		return e.Aggregate
	}
	return nil
}

// All yields each name that is not an operator's, with each of its entries, in the order that they were added.
func (r *Registry) All() iter.Seq2[string, *Entry] {
	return func(yield func(string, *Entry) bool) {
		for _, e := range r.entries {
			for _, name := range e.Names {
				first, _ := utf8.DecodeRuneInString(name)
				symbol := unicode.IsSymbol(first) || unicode.IsPunct(first) && first != '_'
				user := r.settings.User[name]
				if !symbol && (user == nil || user.Kind == Table) && !yield(name, e) {
					return
				}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(r.settings.User)) {
			if !yield(name, r.settings.User[name]) {
				return
			}
		}
	}
}

// Names lists the functions of every kind, in order.
func (r *Registry) Names() []string {
	var names []string
	for name := range r.All() {
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Unknown is the error for a name that is no function's.
func (r *Registry) Unknown(name string, offset int) error {
	return fault.New(fault.Name, "there is no function %q%s", name, fault.Suggest(name, r.Names())).At(offset)
}
