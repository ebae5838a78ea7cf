package chars

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAgainstRunes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		runes := make([]rune, r.IntN(30))
		for i := range runes {
			if runes[i] = r.Int32N(128); r.IntN(20) == 0 {
				runes[i] = []rune("éÉ日😀")[r.IntN(4)]
			}
		}
		s, n := string(runes), r.IntN(len(runes)+1)
		if Length(s) != int64(len(runes)) || s[:Boundary(s, int64(n))] != string(runes[:n]) ||
			string(AppendLower(nil, s)) != strings.ToLower(s) || string(AppendUpper(nil, s)) != strings.ToUpper(s) {
			t.Fatalf("%q, cut at %d", s, n)
		}
	}
}
