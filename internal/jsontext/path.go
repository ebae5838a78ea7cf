package jsontext

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Path leads from a value to others inside it.
type Path []step

type step struct {
	kind  stepKind
	key   string
	index int // from the end if negative
}

type stepKind uint8

const (
	member    stepKind = iota
	element            // by index
	either             // a JSON pointer's token is a key or, if it is a number, an index
	anyMember          // the wildcards come last
	anyElement
	anyDepth // the value and all inside it, level by level
	anyChild // a member or an element
)

// Index returns the path to an element, counted from 0, or from the end if negative.
func Index(room Path, i int) Path { return append(room[:0], step{kind: element, index: i}) }

// Key returns the path to a member.
func Key(room Path, name string) Path { return append(room[:0], step{key: name}) }

// ParsePath reads $.a[0]."b c", the pointer /a/0, or else a single key. It uses
// the storage of room, and refers to text.
func ParsePath(room Path, text string) (Path, error) {
	p := room[:0]
	switch {
	case text == "":
		return p, nil
	case text == "*":
		return append(p, step{kind: anyMember}), nil
	case text[0] == '/':
		for token := range strings.SplitSeq(text[1:], "/") {
			p = append(p, pointerStep(token))
		}
		return p, nil
	case text[0] != '$':
		return Key(p, text), nil
	}
	for rest, ok := text[1:], true; rest != ""; {
		before := rest
		switch {
		case strings.HasPrefix(rest, ".**"):
			if p, rest = append(p, step{kind: anyDepth}), rest[3:]; rest == "" {
				p = append(p, step{kind: anyChild})
			}
		case rest == "..*":
			p, rest = append(p, step{kind: anyDepth}, step{kind: anyChild}), ""
		case strings.HasPrefix(rest, "..["):
			p, rest = append(p, step{kind: anyDepth}), rest[2:]
		case strings.HasPrefix(rest, ".."):
			p, rest = append(p, step{kind: anyDepth}), rest[1:]
		case rest[0] == '.':
			p, rest, ok = p.withMember(rest[1:])
		default:
			p, rest, ok = p.withElement(rest)
		}
		// Each search at any depth multiplies the work by the size of the value.
		if !ok || len(p) > MaxDepth || p[len(p)-1].kind == anyDepth && slices.ContainsFunc(p[:len(p)-1], func(s step) bool { return s.kind == anyDepth }) {
			return nil, fmt.Errorf(`the JSON path cannot go on with %.40q; a path is like $.a[0]."b c" or $.a[*].b, and has ".." at most once`, before)
		}
	}
	return p, nil
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func pointerStep(token string) step {
	s := step{kind: member, key: token}
	if strings.Contains(token, "~") {
		s.key = pointerEscapes.Replace(token)
	}
	if token == "-" {
		s.kind, s.index = either, afterLast
	} else if i, ok := parseIndex(token); ok && (token[0] != '0' || token == "0") {
		s.kind, s.index = either, i
	}
	return s
}

// afterLast is the index of an element that is to be added.
const afterLast = 1 << 40

func parseIndex(digits string) (int, bool) {
	if digits == "" || strings.Trim(digits, "0123456789") != "" {
		return 0, false
	}
	i, err := strconv.ParseUint(digits, 10, 32)
	return int(i), err == nil || i > 0
}

func (p Path) withMember(rest string) (Path, string, bool) {
	if strings.HasPrefix(rest, `"`) {
		end, _ := SkipString(rest, 0)
		if end < 0 {
			return p, "", false
		}
		return append(p, step{key: Value(rest[:end]).Text()}), rest[end:], true
	}
	end := strings.IndexAny(rest, ".[")
	if end < 0 {
		end = len(rest)
	}
	if rest[:end] == "*" {
		return append(p, step{kind: anyMember}), rest[end:], true
	}
	return append(p, step{key: rest[:end]}), rest[end:], end > 0
}

func (p Path) withElement(text string) (Path, string, bool) {
	inside, rest, closed := strings.Cut(text[1:], "]")
	switch {
	case text[0] != '[' || !closed:
		return p, "", false
	case inside == "*":
		return append(p, step{kind: anyElement}), rest, true
	case inside == "#":
		return append(p, step{kind: element, index: afterLast}), rest, true
	}
	digits, back := strings.CutPrefix(inside, "#-")
	if !back {
		digits, back = strings.CutPrefix(inside, "-")
	}
	i, ok := parseIndex(digits)
	if back {
		i = -i
	}
	return append(p, step{kind: element, index: i}), rest, ok
}

// Wild reports whether the path may lead to several values.
func (p Path) Wild() bool {
	return slices.ContainsFunc(p, func(s step) bool { return s.kind >= anyMember })
}

// picks reports whether the step leads to child i, which has the given key, of a value of some kind.
func (s *step) picks(kind Kind, key Value, i int) bool {
	switch s.kind {
	case anyChild:
		return true
	case anyMember, anyElement:
		return (kind == Object) == (s.kind == anyMember)
	}
	if kind == Object {
		return s.kind != element && key.Text() == s.key
	}
	return s.kind != member && i == s.index
}

// from returns the step with its index counted from the start of v.
func (s step) from(v Value) step {
	if s.index < 0 && v.Kind() == Array {
		s.index += v.Len()
	}
	return s
}

// Each calls fn with each value that the path leads to from v. Of members with one key, the first counts.
func (p Path) Each(v Value, fn func(Value)) {
	switch {
	case len(p) == 0:
		fn(v)
	case p[0].kind == anyDepth:
		for queue := []Value{v}; len(queue) > 0; queue = queue[1:] {
			p[1:].Each(queue[0], fn)
			for _, child := range queue[0].Children {
				if child.Kind() >= Array {
					queue = append(queue, child)
				}
			}
		}
	case p[0].kind < anyMember:
		if child := p[0].child(v); child != "" {
			p[1:].Each(child, fn)
		}
	case p[0].picks(v.Kind(), "", 0):
		for _, child := range v.Children {
			p[1:].Each(child, fn)
		}
	}
}

// Find returns the value that a path with no wildcard leads to in s. Unless s is
// trusted it also checks all of it, in the same pass, and returns where and why it is not JSON.
func (p Path) Find(s string, trusted bool) (v Value, pos int, want Want) {
	n := p.leadingKeys()
	switch start := SkipSpace(s, 0); {
	case n > 0:
		search := search{keys: p[:n], trusted: trusted}
		if pos, want = scan(s, start, 0, &search); want == 0 && SkipSpace(s, pos) < len(s) {
			pos, want = SkipSpace(s, pos), WantEnd
		}
		v = search.found
	case trusted:
		v = Trust(s)
	default:
		v, pos, want = Check(s)
	}
	if want != 0 && want != stop {
		return "", pos, want
	}
	for ; n < len(p); n++ {
		v = p[n].child(v)
	}
	return v, 0, 0
}

// leadingKeys counts the steps that a scan can follow: keys, as deep as it counts brackets.
func (p Path) leadingKeys() (n int) {
	for n < min(len(p), 32) && p[n].kind == member {
		n++
	}
	return n
}

// child returns the first value that a step leads to from v.
func (s *step) child(v Value) Value {
	if s.kind == element && s.index == 0 && v.Kind() == Array { // the commonest needs no loop
		start := SkipSpace(string(v), 1)
		if end, want := Skip(string(v), start, 0); want == 0 {
			return v[start:end]
		}
		return ""
	}
	return s.from(v).search(v)
}

func (s step) search(v Value) Value {
	i := 0
	for key, child := range v.Children {
		if s.picks(v.Kind(), key, i) {
			return child
		}
		i++
	}
	return ""
}

// AppendStep appends to a path's spelling the step to a member, or if key is missing, to element i.
func AppendStep(dst []byte, key Value, i int) []byte {
	if key == "" {
		return append(strconv.AppendInt(append(dst, '['), int64(i), 10), ']')
	}
	name := key.Text()
	odd := func(r rune) bool { return r != '_' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z') }
	if name == "" || name[0] <= '9' || strings.ContainsFunc(name, odd) {
		return AppendString(append(dst, '.'), name)
	}
	return append(append(dst, '.'), name...)
}

// AppendTo appends the spelling of a path that has no wildcard.
func (p Path) AppendTo(dst []byte) []byte {
	dst = append(dst, '$')
	for _, s := range p {
		if s.kind == member {
			dst = AppendStep(dst, Value(AppendString(nil, s.key)), 0)
		} else {
			dst = AppendStep(dst, "", s.index)
		}
	}
	return dst
}
