package regex

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func agree(t *testing.T, m *Matcher, pattern, s string) {
	t.Helper()
	for _, n := range []int{1, 2, -1} {
		want := slices.Concat(m.general().FindAllStringSubmatchIndex(s, n)...)
		if got := m.Find(s, n); !slices.Equal(got, want) || m.Matches(s) != (want != nil) || want != nil && !strings.Contains(s, m.Required) {
			t.Fatalf("%d of %s in %q: got %v, want %v", n, pattern, s, got, want)
		}
		if got := (&Matcher{Regexp: m.Regexp}).byReader(s, n); !slices.Equal(got, want) {
			t.Fatalf("%d of %s in %q by a reader: got %v, want %v", n, pattern, s, got, want)
		}
	}
}

func (m *Matcher) byReader(s string, n int) []int { return m.findAll(s, n, m.searchByReader) }

func TestAgainstRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	among := func(choices string) string {
		all := strings.Split(choices, ",")
		return all[r.IntN(len(all))]
	}
	var sequence func(depth int) string
	sequence = func(depth int) (s string) {
		for range 1 + r.IntN(3) {
			switch n := r.IntN(8); {
			case n == 0:
				s += among(`^,$,\b,\B,,`)
				continue
			case n == 1 && depth > 0:
				s += among("(,(?:") + sequence(depth-1) + "|" + sequence(depth-1) + ")"
			case n == 2 && depth > 0:
				s += "(" + sequence(depth-1) + ")"
			default:
				s += among(`a,b,k,ab,é,/,.,[^/],[^aé],\w,\d,[aé],\pL,\s`)
			}
			if n := r.IntN(12); n < 6 {
				s += []string{"*", "+", "?", "{2}", "{0,2}", "{2,}"}[n] + among(",,,?")
			}
		}
		return s
	}
	own := 0
	for range 3000 {
		pattern := among(",,,,(?i),(?m),(?s)") + among(",,,^") + sequence(2) + among(",,$")
		re, err := Compile(pattern)
		if err != nil {
			t.Fatal(err)
		}
		if re.program != nil {
			own++
		}
		m := &Matcher{Regexp: re}
		for range 12 {
			s, wide := "", strings.Repeat(",é,É,日,\u212a", r.IntN(2))
			for range r.IntN(12) {
				s += among("a,a,b,ab,A,/,1, ,\n,k" + wide)
			}
			agree(t, m, pattern, s)
		}
	}
	if own < 2000 {
		t.Errorf("only %d patterns were compiled", own)
	}
}

func TestBacktrackingIsBounded(t *testing.T) {
	for _, pattern := range []string{`(a+)+b`, `(a|aa)+$`, `a*a*a*a*b`, `(?:a|(a))*c`} {
		re, _ := Compile(pattern)
		agree(t, &Matcher{Regexp: re}, pattern, strings.Repeat("a", 20_000)+"!")
	}
}

func TestMatchingDoesNotAllocate(t *testing.T) {
	for _, pattern := range []string{`^https?://(?:www\.)?([^/]+)/.*$`, `([\d.]+)$`, `(\w+)=(\w+)`} {
		re, _ := Compile(pattern)
		m := &Matcher{Regexp: re}
		if n := testing.AllocsPerRun(3, func() { m.Find("http://www.example.com/a?b=c&d=0.25", -1) }); n != 0 || len(m.matches) == 0 {
			t.Errorf("%s: %v allocations, and matches %v", pattern, n, m.matches)
		}
	}
}

func FuzzAgainstRegexp(f *testing.F) {
	f.Add(`(\w+)@([^.]*?)\.c$`, "a@é.c")
	f.Fuzz(func(t *testing.T, pattern, s string) {
		if re, err := Compile(pattern); err == nil && utf8.ValidString(s) {
			agree(t, &Matcher{Regexp: re}, pattern, s)
		} else if err == nil {
			(&Matcher{Regexp: re}).Find(s, -1)
		}
	})
}
