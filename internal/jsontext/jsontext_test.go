package jsontext

import (
	"encoding/json"
	"fmt"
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

func TestFinderAgreesWithPath(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	hits := 0
	for trial := range 200 {
		path, _ := ParsePath(nil, []string{"$", "a", "$.a.b", `$."c d"[0]`, "$.b.a.a"}[trial%5])
		finder := NewFinder(path, trial%4 == 0)
		// The values of a few documents are replaced, and some of the texts damaged.
		var outlines []string
		for range 3 {
			outlines = append(outlines, strings.NewReplacer("null", "@", "true", "@", "false", "@", "-1.50", "@").Replace(document(random, 3)))
		}
		for range 100 {
			text := outlines[random.IntN(len(outlines))]
			for strings.Contains(text, "@") {
				values := []string{"1", "12345678901.25", "1.5e3", "-0", "true", "false", `"x"`, `"12345678"`, `"long enough \" to loop"`, "[1, {}]", `{"b":2}`, " 7",
					"[]", `["","long enough to loop"]`, `["a\"]",1]`}
				text = strings.Replace(text, "@", values[random.IntN(len(values))], 1)
			}
			if at := random.IntN(len(text)); !finder.trusted && random.IntN(3) == 0 {
				text = text[:at] + []string{"", ",", `"`, `\`, "}", ".", "0", "\n"}[random.IntN(8)] + text[min(len(text), at+random.IntN(2)+random.IntN(8)/7*100):]
			}
			padded := text + strings.Repeat([]string{`"`, "1", "}", "x", "1}"}[random.IntN(5)], Slack)
			if _, ok := finder.match(padded[:len(text)+Slack], len(text)); ok {
				hits++
			}
			finder.rest = 0
			got, gotPos, gotWant := finder.Find(padded, len(text))
			if v, pos, want := path.Find(text, false); got != v || gotPos != pos || gotWant != want {
				t.Fatalf("%q: found %q, %d at %d; want %q, %d at %d", text, got, gotWant, gotPos, v, want, pos)
			}
		}
	}
	if hits < 3000 {
		t.Errorf("only %d texts fitted the frames", hits)
	}
}

func TestDepth(t *testing.T) {
	for depth, want := range map[int]Want{62: 0, 63: 0, 64: 0, 127: 0, MaxDepth: 0, MaxDepth + 1: TooDeep} {
		text := strings.Repeat(`{"a":[`, depth/2) + "[]1"[2*(1-depth%2):3-depth%2] + strings.Repeat(`,2]}`, depth/2)
		if _, _, got := Check(text); got != want {
			t.Errorf("depth %d: %d, want %d", depth, got, want)
		}
	}
}

func BenchmarkFind(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	texts := make([]string, 20_000)
	for i := range texts {
		texts[i] = fmt.Sprintf(`{"id":%d,"type":%q,"at":"2025-03-04 05:06:07","user":{"id":%d,"name":"user %[3]d","country":"C%d"},"tags":[%s],"amount":%v,"mobile":%v}`,
			i, "purchase"[random.IntN(5):], random.IntN(1e5), random.IntN(200), strings.TrimSuffix(strings.Repeat(`"tag12",`, random.IntN(4)), ","), float64(random.IntN(1e5))/100, random.IntN(2) == 0) + strings.Repeat(" ", Slack)
	}
	path, _ := ParsePath(nil, "$.user.country")
	b.Run("path", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			path.Find(texts[i%len(texts)][:len(texts[i%len(texts)])-Slack], false)
		}
	})
	b.Run("finder", func(b *testing.B) {
		for i, f := 0, NewFinder(path, false); b.Loop(); i++ {
			f.Find(texts[i%len(texts)], len(texts[i%len(texts)])-Slack)
		}
	})
}
