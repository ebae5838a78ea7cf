package fault

import (
	"fmt"
	"slices"
	"strings"
)

// maxSuggested bounds the quadratic comparison; longer names get no suggestion.
const maxSuggested = 128

// Suggest returns `; did you mean "x"?` for the candidate that name is likeliest
// to be a slip for, or nothing when none is plausible. A slip is a difference in
// case or separators, a wrong keystroke for about every seven characters, or
// some of the words of a longer name.
func Suggest(name string, candidates []string) string {
	if len(name) > maxSuggested {
		return ""
	}
	lower := strings.ToLower(name)
	want := letters(lower)
	best, least := "", 2*(1+len(want)/7)+1 // in half keystrokes
	for _, c := range candidates {
		if len(c) > maxSuggested {
			continue
		}
		other := strings.ToLower(c)
		d := least
		switch have := letters(other); {
		case strings.HasPrefix(other, lower+"."): // a field of the struct that was named
			d = 0
		case len(want) <= 2 && !includes(have, want): // with one of so few replaced, nothing is left of the name
		case len(have) <= 2 && !includes(want, have):
		case 2*max(len(have)-len(want), len(want)-len(have)) < least:
			d = 2 * distance(want, have)
		}
		if d >= least && best == "" && len(want) >= 3 && hasWords(other, lower) {
			best = c // until any nearer turns up
		} else if d < least {
			best, least = c, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

func isSeparator(r rune) bool { return strings.ContainsRune("_-./ ", r) }

func letters(s string) []rune { return slices.DeleteFunc([]rune(s), isSeparator) }

// includes reports whether all has every one of some.
func includes(all, some []rune) bool {
	return !slices.ContainsFunc(some, func(r rune) bool { return !slices.Contains(all, r) })
}

// hasWords reports whether part is one or more whole words of name.
func hasWords(name, part string) bool {
	spaced := func(s string) string { return " " + strings.Join(strings.FieldsFunc(s, isSeparator), " ") + " " }
	return strings.Contains(name, part) && strings.Contains(spaced(name), spaced(part))
}

// distance counts insertions, deletions, replacements and swaps of neighbours.
func distance(a, b []rune) int {
	older, prev, cur := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range prev {
		prev[j] = j
	}
	for i := range a {
		cur[0] = i + 1
		for j := range b {
			d := prev[j]
			if a[i] != b[j] {
				d++
			}
			d = min(d, prev[j+1]+1, cur[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				d = min(d, older[j-1]+1)
			}
			cur[j+1] = d
		}
		older, prev, cur = prev, cur, older
	}
	return prev[len(b)]
}
