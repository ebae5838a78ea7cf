package jsontext

import (
	"math"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/sumac/sumac/internal/textconv"
)

// Value is the text of one valid value, with no space around it. The empty Value is a missing one.
type Value string

// Kind is a sort of value.
type Kind uint8

// The kinds.
const (
	Missing Kind = iota
	Null
	Boolean
	Number
	String
	Array
	Object
)

// Kind returns the value's kind.
func (v Value) Kind() Kind {
	if v == "" {
		return Missing
	}
	switch v[0] {
	case 'n':
		return Null
	case 't', 'f':
		return Boolean
	case '"':
		return String
	case '[':
		return Array
	case '{':
		return Object
	}
	return Number
}

// IsNull reports whether the value is null or missing.
func (v Value) IsNull() bool { return v == "" || v[0] == 'n' }

// TypeName returns the name that DuckDB has for the value's type.
func (v Value) TypeName() string {
	kind := v.Kind()
	if kind != Number {
		return [...]string{"", "NULL", "BOOLEAN", "", "VARCHAR", "ARRAY", "OBJECT"}[kind]
	}
	var n textconv.Number
	n.Parse(string(v), textconv.SQL)
	switch x, _, ok := n.Scaled(0); {
	case ok && n.Integer && n.Negative && x.IsInt64():
		return "BIGINT"
	case ok && n.Integer && x.Hi == 0:
		return "UBIGINT"
	}
	return "DOUBLE"
}

// Children yields the elements of an array, each with no key, or the members of
// an object, each with its key as a string. Any other value has none.
func (v Value) Children(yield func(key, child Value) bool) {
	s := string(v)
	if v.Kind() < Array {
		return
	}
	for pos := SkipSpace(s, 1); pos < len(s)-1; {
		var key Value
		if s[0] == '{' {
			end, _ := SkipString(s, pos)
			if end < 0 {
				return
			}
			key, pos = v[pos:end], SkipSpace(s, SkipSpace(s, end)+1)
		}
		end, want := Skip(s, pos, 0)
		if want != 0 || !yield(key, v[pos:end]) {
			return
		}
		pos = SkipSpace(s, SkipSpace(s, end)+1)
	}
}

// Len counts the children.
func (v Value) Len() (n int) {
	for range v.Children {
		n++
	}
	return n
}

// Count counts the value with all the keys and values inside it.
func (v Value) Count() (n int) {
	s := string(v)
	for pos := 0; uint(pos) < uint(len(s)); {
		switch c := s[pos]; {
		case c == '"':
			pos, _ = SkipString(s, pos)
		case c == '{' || c == '[':
			pos++
		case c <= ' ' || strings.IndexByte(",:]}", c) >= 0:
			pos++
			continue
		default:
			pos = SkipScalar(s, pos)
		}
		n++
	}
	return n
}

// NumberOf counts the keys and values that start before one that was found inside v.
func (v Value) NumberOf(part Value) int {
	if part == "" {
		return 0
	}
	return v[:v.offsetOf(part)].Count()
}

// offsetOf returns where a part that was sliced from v starts.
func (v Value) offsetOf(part Value) int {
	return int(uintptr(unsafe.Pointer(unsafe.StringData(string(part)))) - uintptr(unsafe.Pointer(unsafe.StringData(string(v)))))
}

// inside returns a string without its quotes.
func (v Value) inside() string { return string(v[min(1, len(v)):max(len(v)-1, min(1, len(v)))]) }

// Text returns what a string says. It allocates only if there is an escape.
func (v Value) Text() string {
	if s := v.inside(); strings.IndexByte(s, '\\') < 0 {
		return s
	}
	return string(Unescape(nil, v.inside()))
}

// AppendText appends what a string says, or any other value in its compact form.
func (v Value) AppendText(dst []byte) []byte {
	if v.Kind() == String {
		return Unescape(dst, v.inside())
	}
	return v.AppendCompact(dst)
}

// Verbatim returns where in s, which v is a slice of, its AppendText stands as it is, if it does.
func (v Value) Verbatim(s string) (at, length int, ok bool) {
	at = Value(s).offsetOf(v)
	if kind := v.Kind(); kind != String {
		return at, len(v), kind < Array
	}
	return at + 1, len(v) - 2, strings.IndexByte(string(v), '\\') < 0
}

// AppendCompact appends the value with no white space and no needless escape.
func (v Value) AppendCompact(dst []byte) []byte { return v.appendLaidOut(dst, "", math.MaxInt) }

// AppendPretty appends the value with each child on a line of its own. That can be
// far longer, so it stops short once dst has more than limit bytes.
func (v Value) AppendPretty(dst []byte, limit int) []byte {
	return v.appendLaidOut(dst, "    ", limit)
}

func (v Value) appendLaidOut(dst []byte, indent string, limit int) []byte {
	s, depth := string(v), 0
	newLine := func() {
		if indent != "" {
			dst = append(dst, '\n')
			for range depth {
				dst = append(dst, indent...)
			}
		}
	}
	for pos := 0; pos < len(s) && len(dst) <= limit; pos++ {
		switch c := s[pos]; c {
		case ' ', '\t', '\r', '\n':
		case '"':
			end, hasEscape := SkipString(s, pos)
			if end < 0 {
				return dst
			}
			if hasEscape {
				dst = appendRespelt(dst, s[pos:end])
			} else {
				dst = append(dst, s[pos:end]...)
			}
			pos = end - 1
		case '{', '[':
			if next := SkipSpace(s, pos+1); next < len(s) && s[next] == c+2 { // its closing bracket
				dst, pos = append(dst, c, c+2), next
				continue
			}
			dst, depth = append(dst, c), depth+1
			newLine()
		case '}', ']':
			depth--
			newLine()
			dst = append(dst, c)
		case ',':
			dst = append(dst, c)
			newLine()
		case ':':
			dst = append(dst, ": "[:1+min(1, len(indent))]...)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// appendRespelt appends a string with only the escapes that it needs.
func appendRespelt(dst []byte, s string) []byte {
	for {
		i := strings.IndexByte(s, '\\')
		if i < 0 {
			return append(dst, s...)
		}
		r, rest := cutEscape(s[i:])
		if dst, s = append(dst, s[:i]...), rest; r < ' ' || r == '"' || r == '\\' {
			dst = appendEscape(dst, byte(r))
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
}

func appendEscape(dst []byte, c byte) []byte {
	const hex = "0123456789ABCDEF"
	if i := strings.IndexByte(escaped, c); i >= 0 {
		return append(dst, '\\', escapes[i])
	}
	return append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
}

// AppendString appends text as a string.
func AppendString(dst []byte, text string) []byte {
	for dst = append(dst, '"'); ; {
		plain := PlainRun(text, 0)
		if dst = append(dst, text[:plain]...); plain == len(text) {
			return append(dst, '"')
		}
		dst, text = appendEscape(dst, text[plain]), text[plain+1:]
	}
}
