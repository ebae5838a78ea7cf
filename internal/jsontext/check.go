package jsontext

import (
	"fmt"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/textconv"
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
func Skip(s string, pos, depth int) (int, Want) { return scan(s, pos, depth, nil) }

// search is the part of a path that a scan follows on its way: some keys.
type search struct {
	keys    Path
	trusted bool // so the scan may stop once it has the value
	found   Value
}

// stop ends the scan of trusted text.
const stop = TooDeep + 1

// scan is Skip, and a search if that is not nil. It is one loop that jumps from
// state to state, because a call for each token doubles the time. White space,
// escapes and the end of the text leave the straight path for a function.
func scan(s string, pos, depth int, search *search) (int, Want) {
	var (
		objects uint64 = 1 // below the top bit, one for each open bracket, set for {
		looking uint64     // what that is in the object that has the next key of the search
		end     int
		escaped bool
		want    Want
	)
	if search != nil {
		looking = 0b11
	}
value:
	if pos >= len(s) {
		return pos, WantValue
	}
	switch c := s[pos]; {
	case c == '"':
		for end = pos + 1; end+8 <= len(s); end += 8 {
			if hits := specials(textconv.Word(s[end:])); hits != 0 {
				if end += bits.TrailingZeros64(hits) >> 3; s[end] == '"' {
					pos = end + 1
					goto next
				}
				break
			}
		}
		if pos, _ = SkipString(s, end-1); pos < 0 {
			return ^pos, WantRestOfString
		}
	case c-'1' < 9 && pos+9 < len(s):
		end = pos + 1 + bits.TrailingZeros64(simd.NonDigits(textconv.Word(s[pos+1:])^simd.Zeros))>>3
		if s[end] == '.' && end+9 < len(s) && textconv.IsDigit(s[end+1]) {
			end += 1 + bits.TrailingZeros64(simd.NonDigits(textconv.Word(s[end+1:])^simd.Zeros))>>3
		}
		if c = s[end]; c == ',' || c == '}' || c == ']' {
			pos = end
		} else if pos = SkipScalar(s, pos); pos < 0 {
			return ^pos, WantValue
		}
	case c|0x20 == '{':
		open := bits.Len64(objects) - 1
		if depth+open >= MaxDepth {
			return pos, TooDeep
		}
		if open == 63 {
			if pos, want = scan(s, pos, depth+open, nil); want != 0 {
				return pos, want
			}
			break
		}
		if pos = SkipSpace(s, pos+1); pos < len(s) && s[pos] == c+2 { // its closing bracket
			pos++
			break
		}
		if objects <<= 1; c == '[' {
			goto value
		}
		objects++
		goto key
	case c <= ' ' && SkipSpace(s, pos) > pos:
		pos = SkipSpace(s, pos)
		goto value
	default:
		if pos = SkipScalar(s, pos); pos < 0 {
			return ^pos, WantValue
		}
	}
next:
	for objects != 1 {
		switch inObject := byte(objects & 1); {
		case pos < len(s) && s[pos] == ',':
			if pos++; pos < len(s) && s[pos] == ' ' {
				pos++
			}
			if inObject == 0 {
				goto value
			}
			goto key
		case pos < len(s) && s[pos] == ']'+inObject<<5:
			if objects == looking {
				looking = 0
			}
			pos, objects = pos+1, objects>>1
		case SkipSpace(s, pos) == pos:
			return pos, WantRestOfArray - Want(inObject)
		default:
			pos = SkipSpace(s, pos)
		}
	}
	return pos, 0
key:
	if pos >= len(s) || s[pos] != '"' {
		if end = SkipSpace(s, pos); end == pos {
			return pos, WantKey
		}
		pos = end
		goto key
	}
	for end, escaped = pos+1, false; end+8 <= len(s); end += 8 {
		if hits := specials(textconv.Word(s[end:])); hits != 0 {
			end += bits.TrailingZeros64(hits) >> 3
			break
		}
	}
	if end < len(s) && s[end] == '"' {
		end++
	} else if end, escaped = SkipString(s, end-1); end < 0 {
		return ^end, WantRestOfString
	}
	if objects == looking {
		if name := search.keys[0].key; end-pos-2 == len(name) && !escaped && s[pos+1:end-1] == name || escaped && Value(s[pos:end]).Text() == name {
			goto match
		}
	}
	if pos = end; pos >= len(s) || s[pos] != ':' {
		if pos = SkipSpace(s, pos); pos >= len(s) || s[pos] != ':' {
			return pos, WantColon
		}
	}
	if pos++; pos < len(s) && s[pos] == ' ' {
		pos++
	}
	goto value
match:
	if pos = SkipSpace(s, end); pos >= len(s) || s[pos] != ':' {
		return pos, WantColon
	}
	pos, looking = SkipSpace(s, pos+1), 0
	if len(search.keys) > 1 {
		if search.keys = search.keys[1:]; pos < len(s) && s[pos] == '{' && !Value(s[SkipSpace(s, pos+1):]).startsWith('}') {
			looking = objects<<1 | 1
		}
		goto value
	}
	if end, want = scan(s, pos, depth+bits.Len64(objects)-1, nil); want != 0 {
		return end, want
	}
	if search.found, pos = Value(s[pos:end]), end; search.trusted {
		return pos, stop
	}
	goto next
}

func (v Value) startsWith(c byte) bool { return v != "" && v[0] == c }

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

// Overflows reports whether s, which is otherwise valid, is nested too deep.
func Overflows(s string) bool {
	if len(s) <= 2*MaxDepth || strings.Count(s, "[")+strings.Count(s, "{") <= MaxDepth {
		return false
	}
	_, _, want := Check(s)
	return want == TooDeep
}

// Trust returns the value that s is known to be.
func Trust(s string) Value {
	s = s[SkipSpace(s, 0):]
	for s != "" && s[len(s)-1] <= ' ' {
		s = s[:len(s)-1]
	}
	return Value(s)
}
