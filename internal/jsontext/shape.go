package jsontext

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/seq"
)

// Shape is what some values have in common, down to scalars, of which a Leaf
// keeps what its user needs. Adding and merging commute, so a shape does not
// depend on how the values were shared among workers. The zero Shape has seen nothing.
type Shape[L any] struct {
	Kinds   Kinds
	Leaf    L
	Element *Shape[L]
	// Crowded says that the objects have had too many keys to keep.
	Crowded bool

	members map[string]*Shape[L]
	name    string // of the member that this is the shape of
	first   Position
}

// Kinds is a set of kinds, without Null.
type Kinds uint8

// Only reports whether the set is just one kind.
func (s Kinds) Only(k Kind) bool { return s == 1<<k }

// Position orders members: by file, by record, and by their number within that.
type Position [3]int64

// Learner adds values to shapes.
type Learner[L any] struct {
	// Scalar takes in a boolean, a number or a string, and reports whether it was news.
	Scalar func(leaf *L, v Value) bool
	// MaxKeys and MaxDepth bound a shape. Nothing is kept of what lies deeper.
	MaxKeys, MaxDepth int
	// Afford, if not nil, is asked for each new Size. A refusal makes the objects Crowded.
	Afford func(size int) bool

	At   Position // of the value being added
	News bool     // some shape has changed
	Size int      // about how many bytes have been added to shapes
}

// shapeBytes is about what a member's shape takes, with its place in a map.
const shapeBytes = 256

// Add takes in a value.
func (l *Learner[L]) Add(s *Shape[L], v Value) { l.add(s, v, 0) }

func (l *Learner[L]) add(s *Shape[L], v Value, depth int) {
	if v.IsNull() {
		return
	}
	kind := v.Kind()
	l.News = l.News || s.Kinds&(1<<kind) == 0
	switch s.Kinds |= 1 << kind; {
	case kind < Array:
		l.News = l.Scalar(&s.Leaf, v) || l.News
	case depth == l.MaxDepth || !s.Kinds.Only(kind):
	case kind == Array:
		if s.Element == nil {
			s.Element, l.Size = new(Shape[L]), l.Size+shapeBytes
		}
		for _, child := range v.Children {
			l.add(s.Element, child, depth+1)
		}
	case !s.Crowded:
		for key, child := range v.Children {
			l.At[2]++
			m := s.members[key.Text()]
			if m == nil {
				l.News, l.Size = true, l.Size+shapeBytes+len(key)
				if l.Afford != nil && !l.Afford(l.Size) {
					s.Crowded = true
					return
				}
				if m = s.addMember(strings.Clone(key.Text()), l.At, l.MaxKeys); m == nil {
					return
				}
			}
			l.add(m, child, depth+1)
		}
	}
}

// addMember returns nil if that was one too many.
func (s *Shape[L]) addMember(name string, at Position, most int) *Shape[L] {
	if s.Crowded = len(s.members) == most; s.Crowded {
		s.members = nil
		return nil
	}
	if s.members == nil {
		s.members = map[string]*Shape[L]{}
	}
	s.members[name] = &Shape[L]{name: name, first: at}
	return s.members[name]
}

// Merge adds another shape to s, and shares nothing with it.
func (l *Learner[L]) Merge(s, other *Shape[L], leaves func(leaf, other *L)) {
	s.Kinds |= other.Kinds
	leaves(&s.Leaf, &other.Leaf)
	if other.Element != nil {
		s.Element = cmp.Or(s.Element, new(Shape[L]))
		l.Merge(s.Element, other.Element, leaves)
	}
	if s.Crowded = s.Crowded || other.Crowded; s.Crowded {
		s.members = nil
		return
	}
	for name, theirs := range other.members {
		m := s.members[name]
		if m == nil {
			if m = s.addMember(name, theirs.first, l.MaxKeys); m == nil {
				return
			}
		}
		if slices.Compare(theirs.first[:], m.first[:]) < 0 {
			m.first = theirs.first
		}
		l.Merge(m, theirs, leaves)
	}
}

// Members yields the keys of the objects in order of appearance, each with its shape.
func (s *Shape[L]) Members(yield func(string, *Shape[L]) bool) {
	order := func(a, b *Shape[L]) int { return slices.Compare(a.first[:], b.first[:]) }
	for _, m := range seq.SortedFunc(maps.Values(s.members), order) {
		if !yield(m.name, m) {
			return
		}
	}
}
