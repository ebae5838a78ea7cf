package fault

import (
	"fmt"
	"strings"
)

// maxSuggested bounds the quadratic comparison; longer names get no suggestion.
const maxSuggested = 128

// Suggest returns `; did you mean "x"?` for the candidate nearest to name, or
// nothing when none is close.
func Suggest(name string, candidates []string) string {
	if len(name) > maxSuggested {
		return ""
	}
	want := []rune(strings.ToLower(name))
	best, least := "", max(2, len(want)/2+1)
	for _, c := range candidates {
		if len(c) > maxSuggested {
			continue
		}
		lower := strings.ToLower(c)
		d := distance(want, []rune(lower))
		if len(want) >= 3 && strings.Contains(lower, string(want)) {
			d = min(d, len(want)/2)
		}
		if strings.HasPrefix(lower, string(want)+".") { // a field of the struct that was named
			d = 0
		}
		if d < least {
			best, least = c, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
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
