package jsontext

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/textconv"
)

// The functions here append a changed value in its compact form.

// opened appends the bracket that opens a value, and returns the one that closes it.
func opened(dst []byte, v Value) ([]byte, byte) { return append(dst, v[0]), v[0] + 2 }

// startChild appends what comes before a child: a comma unless it is the first, and any key.
func startChild(dst []byte, key Value) []byte {
	if last := dst[len(dst)-1]; last != '{' && last != '[' {
		dst = append(dst, ',')
	}
	if key != "" {
		dst = append(key.AppendCompact(dst), ':')
	}
	return dst
}

// Change is what to do at the end of a path.
type Change struct {
	Value        Value // missing, to remove what is there
	Add, Replace bool  // whether to act if nothing is there, and if something is
}

// AppendChanged appends v with a change made at a path that has no wildcard.
// Objects and arrays that the path needs are added with the value.
func (p Path) AppendChanged(dst []byte, v Value, c Change) []byte {
	switch {
	case len(p) == 0 && c.Replace:
		return c.Value.AppendCompact(dst)
	case len(p) == 0 || v.Kind() < Array:
		return v.AppendCompact(dst)
	}
	dst, closing := opened(dst, v)
	s, n, found := p[0].from(v), 0, false
	for key, child := range v.Children {
		switch picked := s.picks(v.Kind(), key, n); {
		case picked && len(p) == 1 && c.Value == "":
		case picked && !found:
			dst, found = p[1:].AppendChanged(startChild(dst, key), child, c), true
		default:
			dst = child.AppendCompact(startChild(dst, key))
		}
		n++
	}
	if c.Add && !found && s.adds(v.Kind(), n) && !slices.ContainsFunc(p[1:], func(s step) bool { return s.kind == element && !s.adds(Array, 0) }) {
		dst = p.appendNew(startChild(dst, ""), v.Kind(), c.Value)
	}
	return append(dst, closing)
}

// adds reports whether the step can lead to a new child of a value that has n.
func (s *step) adds(kind Kind, n int) bool {
	if kind == Object {
		return s.kind != element
	}
	return s.kind != member && (s.index == n || s.index == afterLast)
}

// appendNew appends the child of a value of some kind that holds v at the rest of the path.
func (p Path) appendNew(dst []byte, kind Kind, v Value) []byte {
	if kind == Object {
		dst = append(AppendString(dst, p[0].key), ':')
	}
	switch {
	case len(p) == 1:
		return v.AppendCompact(dst)
	case p[1].kind == element:
		return append(p[1:].appendNew(append(dst, '['), Array, v), ']')
	}
	return append(p[1:].appendNew(append(dst, '{'), Object, v), '}')
}

// short is the most bytes of a value that is searched without an index.
const short = 256

// members is an object that is searched by key, in time that does not grow with it.
type members struct {
	object Value
	index  map[string]Value // nil for a short object
}

func membersOf(v Value) members {
	if v.Kind() != Object {
		return members{}
	}
	m := members{object: v}
	if len(v) > short {
		m.index = map[string]Value{}
		for key, child := range v.Children {
			if name := key.Text(); m.index[name] == "" {
				m.index[name] = child
			}
		}
	}
	return m
}

func (m members) get(key Value) Value {
	name := key.Text()
	if m.index != nil {
		return m.index[name]
	}
	for k, child := range m.object.Children {
		if k.Text() == name {
			return child
		}
	}
	return ""
}

// AppendPatched appends v with a merge patch applied, as in RFC 7396. The members
// that the patch names come last. If keep is set, a null in it leaves things as they are.
func AppendPatched(dst []byte, v, patch Value, keep bool) []byte {
	switch {
	case keep && patch.IsNull():
		return v.AppendCompact(dst)
	case patch.Kind() != Object || keep && v.Kind() != Object:
		return patch.AppendCompact(dst)
	}
	old, changes := membersOf(v), membersOf(patch)
	dst = append(dst, '{')
	for key, child := range old.object.Children {
		if change := changes.get(key); change == "" || keep && change.IsNull() {
			dst = child.AppendCompact(startChild(dst, key))
		}
	}
	for key, change := range patch.Children {
		if !change.IsNull() {
			dst = AppendPatched(startChild(dst, key), old.get(key), change, keep)
		}
	}
	return append(dst, '}')
}

// AppendDifference appends the merge patch that turns from into to.
func AppendDifference(dst []byte, from, to Value) []byte {
	if from.Kind() != Object || to.Kind() != Object {
		return to.AppendCompact(dst)
	}
	before, after := membersOf(from), membersOf(to)
	dst = append(dst, '{')
	for key := range from.Children {
		if after.get(key) == "" {
			dst = append(startChild(dst, key), "null"...)
		}
	}
	for key, child := range to.Children {
		if old := before.get(key); old != child && (old == "" || string(AppendSorted(nil, old)) != string(AppendSorted(nil, child))) {
			dst = AppendDifference(startChild(dst, key), old, child)
		}
	}
	return append(dst, '}')
}

// AppendWithoutNulls appends v without the members that are null.
func AppendWithoutNulls(dst []byte, v Value) []byte {
	if v.Kind() < Array {
		return v.AppendCompact(dst)
	}
	dst, closing := opened(dst, v)
	for key, child := range v.Children {
		if key == "" || !child.IsNull() {
			dst = AppendWithoutNulls(startChild(dst, key), child)
		}
	}
	return append(dst, closing)
}

// AppendSorted appends v with the members of each object in the order of their keys.
func AppendSorted(dst []byte, v Value) []byte {
	if v.Kind() < Array {
		return v.AppendCompact(dst)
	}
	children := make([][2]Value, 0, 16)
	for key, child := range v.Children {
		children = append(children, [2]Value{key, child})
	}
	seq.SortStableFunc(children, func(a, b [2]Value) int { return strings.Compare(a[0].Text(), b[0].Text()) })
	dst, closing := opened(dst, v)
	for _, c := range children {
		dst = AppendSorted(startChild(dst, c[0]), c[1])
	}
	return append(dst, closing)
}

// Contains reports whether v, or any value inside it, has all that part has.
func (v Value) Contains(part Value) bool {
	if v.covers(part) {
		return true
	}
	for _, child := range v.Children {
		if child.Contains(part) {
			return true
		}
	}
	return false
}

func (v Value) covers(part Value) bool {
	switch kind := part.Kind(); {
	case kind != v.Kind():
		return false
	case kind == String:
		return v.Text() == part.Text()
	case kind == Number:
		return sameNumber(v, part)
	case kind < Array:
		return v == part
	}
	own := membersOf(v)
	// Elements that are spelt alike need no search, which would be quadratic.
	var spelt map[Value]bool
	if v.Kind() == Array && min(len(v), len(part)) > short {
		spelt = map[Value]bool{}
		for _, child := range v.Children {
			spelt[child] = true
		}
	}
	for key, wanted := range part.Children {
		found := spelt[wanted] || key != "" && own.get(key).covers(wanted)
		if key == "" && !found {
			for _, child := range v.Children {
				if found = child.covers(wanted); found {
					break
				}
			}
		}
		if !found {
			return false
		}
	}
	return true
}

// sameNumber compares integers by their digits, and other numbers as doubles.
// One of each differ, as they do in DuckDB.
func sameNumber(a, b Value) bool {
	var m, n textconv.Number
	if a == b || !m.Parse(string(a), textconv.SQL) || !n.Parse(string(b), textconv.SQL) || m.Integer || n.Integer {
		return a == b
	}
	x, _ := m.Float(64)
	y, _ := n.Float(64)
	return x == y
}
