package regex

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/simd"
)

// Matcher is a Regexp with the scratch space of one goroutine.
type Matcher struct {
	*Regexp
	// Stop, unless nil, is asked now and then in long work. Once it says so, the answers mean nothing.
	Stop  func() bool
	spent int // since it was last asked

	groups  []int
	matches []int
	stack   []retry
	budget  int // steps left for this text; negative once they have run out

	asked     int // how often Matches has been
	automaton *automaton
}

// retry is a way to go on after a failure: at instruction pc, from any place from at
// down to floor. A negative pc instead puts at back in slot ^pc of the groups.
type retry struct {
	pc        int32
	at, floor int
}

const (
	stepsPerByte = 24
	maxRetries   = 1 << 14
)

// Matches reports whether s holds a match.
func (m *Matcher) Matches(s string) bool {
	const worthBuilding = 8 // texts
	if m.asked++; m.asked == worthBuilding && !m.anchored && m.tail == nil && len(m.prefix) < 2 {
		m.automaton = newAutomaton(m.tree)
	}
	if m.automaton != nil {
		if found, decided := m.automaton.matches(s); decided {
			return found
		}
	}
	m.budget = stepsPerByte * (len(s) + len(m.program))
	if found := m.search(s, 0); m.budget >= 0 {
		return found
	}
	return m.matchesInGeneral(s)
}

// Find returns the first n matches in s, or all if n is negative, as package regexp's
// FindAllStringSubmatchIndex would, but end to end. They are valid until the next call.
func (m *Matcher) Find(s string, n int) []int {
	m.budget, m.matches = stepsPerByte*(len(s)+len(m.program)), m.matches[:0]
	if found := m.findAll(s, n, m.search); m.budget >= 0 {
		return found
	}
	return m.findInGeneral(s, n)
}

func (m *Matcher) findAll(s string, n int, search func(s string, at int) bool) []int {
	for from, last, left := 0, -1, n; left != 0 && from <= len(s) && search(s, from); {
		if n == 1 {
			return m.groups
		}
		start, end := m.groups[0], m.groups[1]
		if end > start || start != last { // an empty match just after another does not count
			m.matches, left = append(m.matches, m.groups...), left-1
		}
		if from, last = end, end; end == start {
			from++
		}
	}
	return m.matches
}

func peek(s string, at int) int {
	if at < len(s) {
		return int(s[at])
	}
	return endOfText
}

// search leaves the first match from a place on in m.groups.
func (m *Matcher) search(s string, at int) bool {
	if m.program == nil {
		m.budget = -1
		return false
	}
	if m.anchored {
		return at == 0 && m.run(s, 0)
	}
	if m.tail != nil {
		start := len(s)
		for start > at && m.tail[s[start-1]] {
			start--
		}
		at = start
	}
	for starts := m.program[0].starts; at <= len(s) && m.budget >= 0; at++ {
		if m.prefix != "" {
			ahead := simd.Index(s[at:], len(s)-at, m.prefix)
			if ahead < 0 {
				return false
			}
			at += ahead
		}
		for at < len(s) && !starts[s[at]] {
			at++
		}
		if starts[peek(s, at)] && m.run(s, at) {
			return true
		}
		if m.leading != nil { // a match from further along the run would have been one from here
			at = max(at, m.leading.skip(s, at)-1)
		}
	}
	return false
}

// width returns the bytes of the character at a place, or 0 if it is not of the class.
func (c *class) width(s string, at int) int {
	if at >= len(s) {
		return 0
	}
	if b := s[at]; b < utf8.RuneSelf {
		if c.bytes[b] {
			return 1
		}
		return 0
	}
	r, size := utf8.DecodeRuneInString(s[at:])
	if i, isEnd := slices.BinarySearch(c.wide, r); isEnd || i%2 == 1 {
		return size
	}
	return 0
}

// skip returns where the run of the class from a place on ends.
func (c *class) skip(s string, at int) int {
	switch c.stop {
	case lacksNone:
		return len(s)
	case lacksMany:
		for {
			for at < len(s) && c.bytes[s[at]] {
				at++
			}
			if c.wide == nil || c.width(s, at) == 0 {
				return at
			}
			at += c.width(s, at)
		}
	}
	if ahead := strings.IndexByte(s[at:], byte(c.stop)); ahead >= 0 {
		return at + ahead
	}
	return len(s)
}

// take returns the ends of the shortest and the longest run that in allows, or -1.
func (in *instruction) take(s string, at int) (floor, end int) {
	for range in.least {
		size := in.class.width(s, at)
		if size == 0 {
			return -1, at
		}
		at += size
	}
	if in.most < 0 {
		return at, in.class.skip(s, at)
	}
	end = at
	for n, size := in.least, 1; n < in.most && size > 0; n++ {
		size = in.class.width(s, end)
		end += size
	}
	return at, end
}

func holds(empty syntax.EmptyOp, s string, at int) bool {
	before, after := rune(-1), rune(-1) // a byte will do, since only ASCII makes words and lines
	if at > 0 {
		before = rune(s[at-1])
	}
	if at < len(s) {
		after = rune(s[at])
	}
	return syntax.EmptyOpContext(before, after)&empty != 0
}

// run tries for a match that starts at the given place.
func (m *Matcher) run(s string, at int) bool {
	if len(m.groups) != 2*m.Groups+2 {
		m.groups = make([]int, 2*m.Groups+2)
	}
	for i := range m.groups {
		m.groups[i] = -1
	}
	m.groups[0], m.stack = at, m.stack[:0]
	for pc, ok := int32(0), true; ; {
		if m.budget--; m.budget < 0 || len(m.stack) > maxRetries {
			m.budget = -1
			return false
		}
		in := &m.program[pc]
		switch pc++; in.op {
		case opLiteral:
			ok = strings.HasPrefix(s[at:], in.literal)
			at += len(in.literal)
		case opRun:
			floor, end := in.take(s, at)
			m.budget -= end - at
			if ok, at = floor >= 0, end; ok && end > floor && !in.final {
				m.stack = append(m.stack, retry{pc, end - 1, floor})
			}
		case opSplit:
			b := peek(s, at)
			if pc = in.to; !m.program[pc].starts[b] {
				pc = in.or
			} else if m.program[in.or].starts[b] {
				m.stack = append(m.stack, retry{in.or, at, at})
			}
		case opJump:
			pc = in.to
		case opSave:
			if len(m.stack) > 0 {
				m.stack = append(m.stack, retry{pc: ^in.slot, at: m.groups[in.slot]})
			}
			m.groups[in.slot] = at
		case opAssert:
			ok = holds(in.empty, s, at)
		case opMatch:
			m.groups[1] = at
			return true
		}
		if !ok {
			if pc, at, ok = m.back(s); !ok {
				return false
			}
		}
	}
}

// back returns the latest way to go on that has not been tried.
func (m *Matcher) back(s string) (pc int32, at int, ok bool) {
	for ; len(m.stack) > 0; m.stack = m.stack[:len(m.stack)-1] {
		r := &m.stack[len(m.stack)-1]
		if r.pc < 0 {
			m.groups[^r.pc] = r.at
			continue
		}
		starts := m.program[r.pc].starts
		for at = r.at; at >= r.floor; at-- {
			if starts[peek(s, at)] {
				r.at = at - 1
				return r.pc, at, true
			}
		}
	}
	return 0, 0, false
}
