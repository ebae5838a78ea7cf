package jsontext

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

// document returns random JSON, with white space and needless escapes.
func document(random *rand.Rand, depth int) string {
	space := []string{"", "", " ", "\n\t"}[random.IntN(4)]
	kind := random.IntN(4)
	if depth == 0 || kind == 0 {
		return space + []string{"null", "true", "false", "0", "-1.50", "2E+3", `""`, `"a longer string, [{"`, `"\u00e9\"\\\/\n\u0001\ud83d\ude00"`}[random.IntN(9)] + space
	}
	var children []string
	for _, k := range random.Perm(4)[:random.IntN(4)] {
		if child := document(random, depth-1); kind == 1 {
			children = append(children, child)
		} else {
			children = append(children, space+[]string{`"a"`, `"\u0062"`, `"c d"`, `""`}[k]+space+":"+child)
		}
	}
	if kind == 1 {
		return "[" + strings.Join(children, ",") + space + "]"
	}
	return "{" + strings.Join(children, ",") + space + "}" + space
}

func decoded(t *testing.T, text string) (x any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &x); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return x
}

// agree holds any text against encoding/json, and runs all that trusts text on it, valid or not.
func agree(t *testing.T, text string) {
	v, pos, want := Check(text)
	lenient := strings.Contains(text, "NaN") || strings.Contains(text, "Infinity") || want == TooDeep
	if !lenient && (want == 0) != json.Valid([]byte(text)) {
		t.Fatalf("%q: %s", text, want.Explain(text, pos))
	}
	for _, spelling := range []string{"$", "a", "$.a.b", `$."c d"[0]`, "$[1].a", "$.b[-1]"} {
		path, _ := ParsePath(nil, spelling)
		var walked Value
		path.Each(v, func(x Value) { walked = x })
		found, at, flaw := path.Find(text, false)
		trusted, _, _ := path.Find(text, true)
		if flaw != want || want != 0 && at != pos || want == 0 && (found != walked || trusted != walked) {
			t.Fatalf("%s of %q: found %q and %q, %s at %d; want %q, %s at %d", spelling, text, found, trusted, flaw, at, walked, want, pos)
		}
		path.AppendChanged(nil, Trust(text), Change{Value: "1", Add: true})
	}
	damaged := Trust(text)
	_, _, _ = AppendPatched(nil, damaged, damaged, false), AppendSorted(nil, damaged), damaged.AppendText(nil)
}

func TestAgainstStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		text := document(random, 3)
		agree(t, text)
		at := random.IntN(len(text))
		agree(t, text[:at]+[]string{"", ",", `"`, `\`, "}", "]", "0", ":", "\n"}[random.IntN(9)]+text[at+random.IntN(2):])

		v, want := Trust(text), decoded(t, text)
		for _, form := range [][]byte{v.AppendCompact(nil), v.AppendPretty(nil, 1<<20), AppendSorted(nil, v)} {
			if !reflect.DeepEqual(decoded(t, string(form)), want) {
				t.Fatalf("%q became %q", text, form)
			}
		}
		if object, ok := want.(map[string]any); ok && object["b"] != nil {
			if found, _, _ := Key(nil, "b").Find(text, false); !reflect.DeepEqual(decoded(t, string(found)), object["b"]) {
				t.Fatalf("b of %q is %q", text, found)
			}
		}
		// A patch cannot make a member null.
		to := Value(AppendWithoutNulls(nil, Trust(document(random, 3))))
		patch := Value(AppendDifference(nil, v, to))
		if patched := AppendPatched(nil, v, patch, false); !reflect.DeepEqual(decoded(t, string(patched)), decoded(t, string(to))) {
			t.Fatalf("%q patched by %q is %q, want %q", v, patch, patched, to)
		}
	}
}

func FuzzCheck(f *testing.F) {
	f.Add(`{"a": {"b": [1, -2.5e3, "\u00e9"]}, "c d": [null]}`)
	f.Add(strings.Repeat(`{"a":`, 501))
	f.Fuzz(agree)
}
