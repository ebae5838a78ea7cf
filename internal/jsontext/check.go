package jsontext

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// MaxDepth is how deeply arrays and objects may nest.
const MaxDepth = 500

// Want is what was expected where text is not JSON. The zero Want is none.
type Want uint8

// What may be wanted.
const (
	WantValue Want = iota + 1
	WantKey
	WantColon
	WantRestOfString
	WantRestOfObject
	WantRestOfArray
	WantEnd
	TooDeep
)

func (w Want) String() string {
	return [...]string{"", "a value", "a key in double quotes", "':'", "a closing quote or a valid escape", "',' or '}'", "',' or ']'", "nothing more", ""}[w]
}

// Explain says what is wrong at a position of s, and where that is.
func (w Want) Explain(s string, pos int) string {
	start := strings.LastIndexByte(s[:pos], '\n') + 1
	place := fmt.Sprint("character ", utf8.RuneCountInString(s[start:pos])+1)
	if start > 0 {
		place = fmt.Sprintf("line %d, %s", strings.Count(s[:start], "\n")+1, place)
	}
	if w == TooDeep {
		return fmt.Sprintf("the JSON is nested deeper than the limit of %d, at %s", MaxDepth, place)
	}
	return fmt.Sprintf("invalid JSON at %s: expected %s but found %s", place, w, Found(s, pos))
}

// Skip checks the value that starts at pos, inside depth arrays and objects. It
// returns the position after it, or that of the first wrong byte and what it wants there.
func Skip(s string, pos, depth int) (int, Want) {
	if pos >= len(s) {
		return pos, WantValue
	}
	switch s[pos] {
	case '"':
		if pos, _ = SkipString(s, pos); pos < 0 {
			return ^pos, WantRestOfString
		}
		return pos, 0
	case '{':
		return skipObject(s, pos, depth+1)
	case '[':
		return skipArray(s, pos, depth+1)
	}
	if pos = SkipScalar(s, pos); pos < 0 {
		return ^pos, WantValue
	}
	return pos, 0
}

// skipKey skips a member's key and colon. It returns where the key ends, and where the value starts.
func skipKey(s string, pos int) (keyEnd, value int, hasEscape bool, want Want) {
	if pos >= len(s) || s[pos] != '"' {
		return 0, pos, false, WantKey
	}
	if keyEnd, hasEscape = SkipString(s, pos); keyEnd < 0 {
		return 0, ^keyEnd, false, WantRestOfString
	}
	if pos = SkipSpace(s, keyEnd); pos >= len(s) || s[pos] != ':' {
		return 0, pos, false, WantColon
	}
	return keyEnd, SkipSpace(s, pos+1), hasEscape, 0
}

func skipObject(s string, pos, depth int) (_ int, want Want) {
	if depth > MaxDepth {
		return pos, TooDeep
	}
	if pos = SkipSpace(s, pos+1); pos < len(s) && s[pos] == '}' {
		return pos + 1, 0
	}
	for {
		if _, pos, _, want = skipKey(s, pos); want != 0 {
			return pos, want
		}
		if pos, want = Skip(s, pos, depth); want != 0 {
			return pos, want
		}
		switch pos = SkipSpace(s, pos); {
		case pos < len(s) && s[pos] == ',':
			pos = SkipSpace(s, pos+1)
		case pos < len(s) && s[pos] == '}':
			return pos + 1, 0
		default:
			return pos, WantRestOfObject
		}
	}
}

func skipArray(s string, pos, depth int) (_ int, want Want) {
	if depth > MaxDepth {
		return pos, TooDeep
	}
	if pos = SkipSpace(s, pos+1); pos < len(s) && s[pos] == ']' {
		return pos + 1, 0
	}
	for {
		if pos, want = Skip(s, pos, depth); want != 0 {
			return pos, want
		}
		switch pos = SkipSpace(s, pos); {
		case pos < len(s) && s[pos] == ',':
			pos = SkipSpace(s, pos+1)
		case pos < len(s) && s[pos] == ']':
			return pos + 1, 0
		default:
			return pos, WantRestOfArray
		}
	}
}

// Check returns the value that s is. If it is none, it returns where and why.
func Check(s string) (v Value, pos int, want Want) {
	start := SkipSpace(s, 0)
	end, want := Skip(s, start, 0)
	if want != 0 {
		return "", end, want
	}
	if pos = SkipSpace(s, end); pos < len(s) {
		return "", pos, WantEnd
	}
	return Value(s[start:end]), 0, 0
}

// Trust returns the value that s is known to be.
func Trust(s string) Value {
	s = s[SkipSpace(s, 0):]
	for s != "" && s[len(s)-1] <= ' ' {
		s = s[:len(s)-1]
	}
	return Value(s)
}
