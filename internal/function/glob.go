package function

import (
	"strings"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/chars"
)

// glob goes back only to the last *, since giving an earlier one more could not help.
func glob(s, pattern string) bool {
	var afterStar, retry string
	for starred := false; s != "" || pattern != ""; {
		if strings.HasPrefix(pattern, "*") {
			pattern, afterStar, retry, starred = pattern[1:], pattern[1:], s, true
			continue
		}
		r, size := utf8.DecodeRuneInString(s)
		if rest, ok := globOne(r, pattern); ok && size > 0 {
			s, pattern = s[size:], rest
			continue
		}
		if !starred || retry == "" {
			return false
		}
		retry = retry[chars.Boundary(retry, 1):]
		s, pattern = retry, afterStar
	}
	return true
}

// globOne reports whether the pattern's first element matches r, and returns what follows it.
func globOne(r rune, pattern string) (rest string, ok bool) {
	next := func() rune {
		c, size := utf8.DecodeRuneInString(pattern)
		if pattern = pattern[size:]; size == 0 {
			return -1
		}
		return c
	}
	switch c := next(); c {
	case '?':
		return pattern, true
	case '\\':
		ok = next() == r
		return pattern, ok
	case '[':
	default:
		return pattern, c == r
	}
	pattern, negated := strings.CutPrefix(pattern, "!")
	for first := true; ; first = false {
		low := next()
		if low < 0 || low == ']' && !first {
			return pattern, low >= 0 && ok != negated
		}
		high := low
		if len(pattern) > 1 && pattern[0] == '-' && pattern[1] != ']' {
			pattern = pattern[1:]
			high = next()
		}
		ok = ok || low <= r && r <= high
	}
}
