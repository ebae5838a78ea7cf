package sql

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/fault"
)

type tokenKind uint8

const (
	tokEnd    tokenKind = iota
	tokWord             // a keyword or a bare name
	tokQuoted           // "name"
	tokString
	tokNumber
	tokParam
	tokSymbol
	tokUnclosed // a quote or comment that runs to the end of the text
	tokBad
)

// token is small because the longest text may hold millions.
type token struct {
	kind       tokenKind
	start, end int32
	closer     int32 // for "(": the index of the matching ")", or 0
}

// symbols has longer spellings before their prefixes.
var symbols = []string{
	"!~~*", "~~*", "~~~", "^@", "!~~", "!~*", "->>", "<->", "<=>", "@>", "<@", "&&",
	"::", ":=", "=>", "==", "<>", "!=", "<=", ">=", "<<", ">>", "||", "//", "**", "~~", "!~", "~*", "->",
	"(", ")", "[", "]", "{", "}", ",", ";", ".", ":", "+", "-", "*", "/", "%", "^", "=", "<", ">", "&", "|", "~",
}

// scan returns the first token at or after byte i. It never fails: what is
// wrong comes back as a token, so that Complete can read on.
func scan(text string, i int) (kind tokenKind, start, end int) {
	i, closed := skipSpace(text, i)
	if !closed {
		return tokUnclosed, i, len(text)
	}
	if i == len(text) {
		return tokEnd, i, i
	}
	rest := text[i:]
	kind, n := tokBad, 0
	switch c := rest[0]; {
	case c == '\'':
		kind, n = scanQuoted(rest, 0, tokString)
	case c == '"':
		kind, n = scanQuoted(rest, 0, tokQuoted)
	case c|0x20 == 'e' && strings.HasPrefix(rest[1:], "'"):
		kind, n = scanQuoted(rest, 1, tokString)
	case isDigit(c) || c == '.' && len(rest) > 1 && isDigit(rest[1]):
		kind, n = scanNumber(rest)
	case c == '?':
		kind, n = tokParam, 1+digitsLen(rest[1:])
	case c == '$':
		kind, n = scanDollar(rest)
	default:
		if n = wordLen(rest); n > 0 {
			return tokWord, i, i + n
		}
		for _, s := range symbols {
			if s[0] == c && strings.HasPrefix(rest, s) {
				return tokSymbol, i, i + len(s)
			}
		}
		_, n = utf8.DecodeRuneInString(rest)
	}
	return kind, i, i + n
}

// skipSpace passes white space and comments. If a comment is never closed it
// returns where that began.
func skipSpace(text string, i int) (next int, closed bool) {
	for i < len(text) {
		r, n := utf8.DecodeRuneInString(text[i:])
		switch {
		case unicode.IsSpace(r) || r == '\uFEFF':
		case strings.HasPrefix(text[i:], "--"):
			if n = strings.IndexAny(text[i:], "\r\n"); n < 0 {
				return len(text), true
			}
		case strings.HasPrefix(text[i:], "/*"):
			if n = commentLen(text[i:]); n < 0 {
				return i, false
			}
		default:
			return i, true
		}
		i += n
	}
	return i, true
}

// commentLen measures a block comment, which may nest, or returns -1.
func commentLen(s string) int {
	depth := 0
	for i := 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			i++
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// scanQuoted measures text quoted by s[open]. A prefix, as in E'...', turns
// backslash escapes on.
func scanQuoted(s string, open int, kind tokenKind) (tokenKind, int) {
	quote := s[open]
	for i := open + 1; i < len(s); i++ {
		switch {
		case s[i] == '\\' && open > 0, s[i] == quote && i+1 < len(s) && s[i+1] == quote:
			i++
		case s[i] == quote:
			return kind, i + 1
		}
	}
	return tokUnclosed, len(s)
}

func scanNumber(s string) (tokenKind, int) {
	n := digitsLen(s)
	if n < len(s) && s[n] == '.' {
		n += 1 + digitsLen(s[n+1:])
	}
	if n < len(s) && s[n]|0x20 == 'e' {
		e := n + 1
		if e < len(s) && (s[e] == '+' || s[e] == '-') {
			e++
		}
		if d := digitsLen(s[e:]); d > 0 {
			n = e + d
		}
	}
	// 0x1F must not be read as 0 with the alias x1F.
	if tail := wordLen(s[n:]); tail > 0 {
		return tokBad, n + tail
	}
	return tokNumber, n
}

// scanDollar measures $1, $name, or a string between two $tag$ marks.
func scanDollar(s string) (tokenKind, int) {
	if d := digitsLen(s[1:]); d > 0 {
		return tokParam, 1 + d
	}
	n := 1 + wordLen(s[1:])
	if n < len(s) && s[n] == '$' {
		mark := s[:n+1]
		body := strings.Index(s[len(mark):], mark)
		if body < 0 {
			return tokUnclosed, len(s)
		}
		return tokString, body + 2*len(mark)
	}
	if n == 1 {
		return tokBad, 1
	}
	return tokParam, n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// digitsLen measures a run of digits, with single underscores between them.
func digitsLen(s string) int {
	n := 0
	for n < len(s) && (isDigit(s[n]) || s[n] == '_' && n > 0 && n+1 < len(s) && isDigit(s[n+1])) {
		n++
	}
	return n
}

func wordLen(s string) int {
	for i, r := range s {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r) && !unicode.IsMark(r)) {
			return i
		}
	}
	return len(s)
}

// tokenize reads the whole text and pairs its parentheses.
func tokenize(text string) ([]token, error) {
	if len(text) > MaxText {
		return nil, fault.New(fault.Limit, "the SQL text is longer than the limit of 4 MiB")
	}
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD") {
			return nil, fault.New(fault.Syntax, "the SQL text is not valid UTF-8").At(i + 1)
		}
	}
	var tokens []token
	var open []int
	for i := 0; ; {
		kind, start, end := scan(text, i)
		s := text[start:end]
		switch {
		case kind == tokUnclosed || kind == tokBad:
			return nil, badToken(kind, s).At(start + 1)
		case s == "(":
			if open = append(open, len(tokens)); len(open) > MaxDepth {
				return nil, TooDeep(start + 1)
			}
		case s == ")" && len(open) > 0:
			tokens[open[len(open)-1]].closer = int32(len(tokens))
			open = open[:len(open)-1]
		}
		tokens = append(tokens, token{kind: kind, start: int32(start), end: int32(end)})
		if kind == tokEnd {
			return tokens, nil
		}
		i = end
	}
}

func badToken(kind tokenKind, s string) *fault.Error {
	switch {
	case kind == tokUnclosed && s[0] == '/':
		return fault.New(fault.Syntax, "this comment is never closed")
	case kind == tokUnclosed && s[0] == '"':
		return fault.New(fault.Syntax, "this quoted name is never closed")
	case kind == tokUnclosed:
		return fault.New(fault.Syntax, "this string is never closed")
	case isDigit(s[0]) || s[0] == '.':
		return fault.New(fault.Syntax, "%s is not a number; a name that starts with a digit needs double quotes, and a path single quotes", excerpt(s))
	case s == "#" || s == "@":
		return fault.New(fault.Unsupported, "%s is not supported, in an operator, a comment or a name", s)
	case strings.ContainsAny(s, "`‘’“”"):
		return fault.New(fault.Syntax, `unexpected character %q; write names in "double" and text in 'single' straight quotes`, s)
	}
	return fault.New(fault.Syntax, "unexpected character %q", s)
}

// TooDeep is the error for passing MaxDepth.
func TooDeep(offset int) error {
	return fault.New(fault.Limit, "the query nests deeper than the limit of %d", MaxDepth).At(offset)
}

// TooWide is the error for passing MaxColumns.
func TooWide(offset int) error {
	return fault.New(fault.Limit, "more columns than the limit of 20,000").At(offset)
}

// excerpt quotes the start of s for a message.
func excerpt(s string) string {
	const most = 40
	if scheme, _, isURL := strings.Cut(s, "://"); isURL { // the rest may hold a secret
		s = scheme + "://..."
	}
	if r := []rune(s); len(r) > most {
		s = string(r[:most]) + "..."
	}
	return strconv.Quote(s)
}

// unquote returns the text of a string or quoted name, or false if it has an
// escape that means nothing.
func unquote(s string) (string, bool) {
	switch s[0] {
	case '\'', '"':
		return strings.ReplaceAll(s[1:len(s)-1], s[:1]+s[:1], s[:1]), true
	case '$':
		mark := strings.IndexByte(s[1:], '$') + 2
		return s[mark : len(s)-mark], true
	}
	var b strings.Builder
	for s = s[2 : len(s)-1]; s != ""; {
		if strings.HasPrefix(s, "''") || strings.HasPrefix(s, `\"`) {
			b.WriteByte(s[1])
			s = s[2:]
			continue
		}
		r, _, rest, err := strconv.UnquoteChar(s, '\'')
		if err != nil {
			return "", false
		}
		b.WriteRune(r)
		s = rest
	}
	return b.String(), true
}

// Complete reports whether text ends a statement: its last token, outside
// quotes and comments, is a semicolon.
func Complete(text string) bool {
	last := ""
	for i := 0; ; {
		kind, start, end := scan(text, i)
		if kind == tokEnd {
			return last == ";"
		}
		last, i = text[start:end], end
	}
}
