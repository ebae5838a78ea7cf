package simd

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestIndex(t *testing.T) {
	eachLength(3000, func(r *rand.Rand, n int, _ []uint64, _ func(int) bool) {
		for range 30 {
			letters := 1 + r.IntN(5)
			word := func(n int) string {
				return string(random(r, n, func(r *rand.Rand) byte { return byte(0x7e + r.IntN(letters)) }))
			}
			text, needle := word(n+r.IntN(40)), word(r.IntN(12))
			if got, want := Index(text, n, needle), strings.Index(text[:n], needle); got != want {
				t.Fatalf("%q in the first %d of %q: got %d, want %d", needle, n, text, got, want)
			}
		}
	})
}
