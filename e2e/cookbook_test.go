package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// recipe matches a block of SQL and the table of results, if any, under it.
var recipe = regexp.MustCompile("(?s)```sql\n(.*?)```\n(?:\n((?:\\|[^\n]*\n)+))?")

// TestCookbook runs the page from top to bottom. Its tables were computed by DuckDB,
// or where it lacks a function, in Python with fractions and mpmath.
func TestCookbook(t *testing.T) {
	page, err := os.ReadFile("../docs/guide/cookbook.md")
	if err != nil {
		t.Fatal(err)
	}
	recipes := recipe.FindAllStringSubmatch(strings.ReplaceAll(string(page), "\r\n", "\n"), -1)
	if len(recipes) == 0 {
		t.Fatal("the page has no SQL")
	}
	t.Chdir("..")
	db := open(t)
	for _, r := range recipes {
		query, table := r[1], r[2]
		rows, err := db.Query(t.Context(), query)
		if err != nil {
			t.Fatalf("%s%v", query, err)
		}
		var names []string
		for _, c := range rows.Columns() {
			names = append(names, c.Name)
		}
		got, err := textLines(rows)
		if err != nil {
			t.Fatalf("%s%v", query, err)
		}
		if names != nil {
			got = append([]string{strings.Join(names, "|")}, got...)
		}
		var want []string
		for line := range strings.Lines(table) {
			if !strings.HasPrefix(line, "| ---") {
				want = append(want, strings.ReplaceAll(strings.Trim(line, "| \n"), " | ", "|"))
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s(-want +got):\n%s", query, diff)
		}
	}
}
