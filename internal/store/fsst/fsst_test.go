package fsst

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	words := bytes.Fields([]byte("invoice paid overdue refund customer north south \x00\x00 \xff\xff\xff é a"))
	texts := make([][]byte, 3000)
	for i := range texts {
		for range r.IntN(8) {
			texts[i] = append(append(texts[i], words[r.IntN(len(words))]...), ' ')
		}
		if i > 2900 { // bytes that the sample lacks
			texts[i] = append(texts[i], byte(r.IntN(256)), 0)
		}
	}
	e := Train(texts[:500])
	table, before, after := Parse(e.Append(nil)), 0, 0
	for _, text := range texts {
		text = text[:r.IntN(2)*len(text)/2+len(text)/2] // what follows it must not count
		codes := make([]byte, 2*len(text))
		codes = codes[:e.Encode(codes, 0, text)]
		got := make([]byte, Room(len(codes)))
		if got = got[:table.Decode(got, 0, codes)]; !bytes.Equal(got, text) {
			t.Fatalf("%q comes back as %q", text, got)
		}
		before, after = before+len(text), after+len(codes)
	}
	if 3*after > before {
		t.Errorf("%d bytes become %d", before, after)
	}
}
