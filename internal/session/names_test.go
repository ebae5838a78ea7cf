package session

import (
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

// The rows follow from the standard's rule, that an aggregate belongs to the innermost query whose
// columns it names, and from what REPLACE and COLUMNS stand for when written out.
func TestNamesMeanWhatIsWritten(t *testing.T) {
	const outer = " FROM (VALUES (7), (8), (8)) o(x)"
	for text, want := range map[string]string{
		"SELECT (SELECT string_agg(o.x::TEXT, '' ORDER BY i.y) FROM (VALUES (2), (1)) i(y))" + outer: "77; 88; 88",
		"SELECT (SELECT mode() WITHIN GROUP (ORDER BY o.x))" + outer:                                 "8",
		"SELECT COLUMNS(* EXCLUDE a) + COLUMNS(* EXCLUDE A) FROM (VALUES (1, 10)) v(a, b)":           "20",
		"CREATE TABLE u AS SELECT 1 a, 2 b; UPDATE u SET a = b RETURNING * REPLACE (9 AS a)":         "9, 2",
	} {
		rows, _ := way{threads: 1}.query(t, &columns{values: [][]vec.Value{nil}}, text)
		if got := strings.Join(seq.Map(rows, func(row []vec.Value) string { return seq.Join(row, vec.Value.String) }), "; "); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
