package sql

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/fault"
)

// spellings pairs expressions with the names that DuckDB gives their columns,
// which also show how each was grouped.
var spellings = [][2]string{
	{"1+2*3", "(1 + (2 * 3))"},
	{"1-2-3", "((1 - 2) - 3)"},
	{"-x^2", "((-(x)) ^ 2)"},
	{"-3", "-3"},
	{"x//2%3", "((x // 2) % 3)"},
	{"x=1 or x=2 and not x=3 and true", "((x = 1) OR ((x = 2) AND (NOT (x = 3)) AND true))"},
	{"x<>1", "(x != 1)"},
	{"x+1 between 1 and 2 and true", "(((x + 1) BETWEEN 1 AND 2) AND true)"},
	{"x not in (1, 2,)", "(NOT (x IN (1, 2)))"},
	{"x=1 is not null", "((x = 1) IS NOT NULL)"},
	{"x is distinct from 1", "(x IS DISTINCT FROM 1)"},
	{"x is true", "(CAST(x AS BOOLEAN) IS NOT DISTINCT FROM true)"},
	{"'a'||'b' not ilike 'it''s'", "(('a' || 'b') !~~* 'it''s')"},
	{"$q$a'b$q$", "'a''b'"},
	{"x::decimal(10,2)", "CAST(x AS DECIMAL(10, 2))"},
	{"interval '1 day'", "CAST('1 day' AS INTERVAL)"},
	{"count(*)", "count_star()"},
	{"SUM(X) filter (where x>1)", "sum(X) FILTER (WHERE (x > 1))"},
	{"count(distinct t.x)", "count(DISTINCT t.x)"},
	{"first(x order by x desc)", `"first"(x ORDER BY x DESC)`},
	{`max(year)+"a b"`, `(max("year") + "a b")`},
	{"extract(year from d)", "date_part('YEAR', d)"},
	{"substring('a' from 1 for 2)", `"substring"('a', 1, 2)`},
	{"percentile_cont(0.5) within group (order by x)", "quantile_cont(0.5 ORDER BY x)"},
	{"case when x>1 then 1 end", "CASE  WHEN ((x > 1)) THEN (1) ELSE NULL END"},
	{"[1, /* a /* nested */ comment */ 2]", "list_value(1, 2)"},
	{"sum(x) over (partition by x order by x rows 1 preceding)", "sum(x) OVER (PARTITION BY x ORDER BY x ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)"},
	{"((SELECT 1) + 1)", "((SELECT 1) + 1)"},
}

func TestSpelling(t *testing.T) {
	for _, c := range spellings {
		script, err := Parse("SELECT " + c[0])
		if err != nil {
			t.Errorf("%s: %v", c[0], err)
			continue
		}
		if got := script[0].Command.(*Query).Body.(*Select).Items[0].Expr.String(); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

// refusals mark with » the place that the error must point at.
var refusals = []struct {
	text string
	kind fault.Kind
	says string
}{
	{"»SELCT 1", fault.Syntax, `did you mean "SELECT"`},
	{"SELECT 1 +»", fault.Syntax, "end of the text"},
	{"SELECT »'abc", fault.Syntax, "never closed"},
	{"SELECT 1 »/* x", fault.Syntax, "never closed"},
	{"SELECT »0x1F", fault.Syntax, "not a number"},
	{"SELECT »order FROM t", fault.Syntax, "double quotes"},
	{"SELECT »`a`", fault.Syntax, "straight quotes"},
	{"SELECT »\xff", fault.Syntax, "UTF-8"},
	{"SELECT 1 < 2 »< 3", fault.Syntax, "chained"},
	{"SELECT a b »c", fault.Syntax, "end of the statement"},
	{"FROM »data/x.csv", fault.Syntax, "single quotes"},
	{"FROM a JOIN b »WHERE x", fault.Syntax, "ON or USING"},
	{"SELECT f() OVER (»ROWS 1 FOLLOWING)", fault.Syntax, "ends before"},
	{"CREATE TABLE t (x INT »REFERENCES u)", fault.Unsupported, "FOREIGN KEY"},
}

func TestRefusals(t *testing.T) {
	for _, c := range refusals {
		_, err := Parse(strings.Replace(c.text, "»", "", 1))
		var e *fault.Error
		if !errors.As(err, &e) || e.Kind != c.kind || !strings.Contains(e.Msg, c.says) || e.Offset != strings.Index(c.text, "»")+1 {
			t.Errorf("%s: got %#v", c.text, err)
		}
	}
}

func TestNestingLimit(t *testing.T) {
	for _, shape := range [][4]string{
		{"SELECT ", "(", "1", ")"},
		{"SELECT ", "", "1", "+1"},
		{"SELECT ", "NOT ", "x", ""},
		{"SELECT ", "- ", "x", ""},
		{"SELECT ", "", "x", "::INT"},
		{"SELECT ", "", "x", " IS NULL"},
		{"SELECT ", "[", "1", "]"},
		{"SELECT ", "f(", "1", ")"},
		{"SELECT ", "(SELECT ", "1", ")"},
		{"SELECT ", "CASE WHEN a THEN ", "1", " END"},
		{"FROM ", "(FROM ", "t", ")"},
		{"FROM ", "", "t", ", t"},
		{"FROM ", "", "t", " JOIN t USING (x)"},
		{"", "DESCRIBE ", "SELECT 1", ""},
	} {
		nest := func(n int) error {
			_, err := Parse(shape[0] + strings.Repeat(shape[1], n) + shape[2] + strings.Repeat(shape[3], n))
			return err
		}
		if err := nest(MaxDepth); err != nil {
			t.Errorf("%q at the limit: %v", shape, err)
		}
		for _, n := range []int{MaxDepth + 2, 20_000} {
			if err := nest(n); !fault.Is(err, fault.Limit) {
				t.Errorf("%q %d deep: got %v", shape, n, err)
			}
		}
	}
}

func TestLongListsAreNotNesting(t *testing.T) {
	for _, tail := range []string{" OR x", " AND x", " UNION ALL SELECT x", ", x"} {
		if _, err := Parse("SELECT x" + strings.Repeat(tail, MaxColumns-1)); err != nil {
			t.Errorf("%q: %v", tail, err)
		}
	}
	for _, text := range []string{"SELECT x" + strings.Repeat(", x", MaxColumns), strings.Repeat(" ", MaxText+1)} {
		if _, err := Parse(text); !fault.Is(err, fault.Limit) {
			t.Errorf("%.20q: got %v", text, err)
		}
	}
}

func TestScript(t *testing.T) {
	script, err := Parse(";SELECT ?, ? -- ;\n; FROM t WHERE x = ? ;SELECT $name")
	if err != nil {
		t.Fatal(err)
	}
	for i := range script {
		script[i].Command = nil
	}
	want := []Statement{{nil, 2, "SELECT ?, ?", 2}, {nil, 21, "FROM t WHERE x = ?", 3}, {nil, 41, "SELECT $name", 0}}
	if !slices.Equal(script, want) {
		t.Errorf("got %v, want %v", script, want)
	}
}

func TestComplete(t *testing.T) {
	for text, want := range map[string]bool{
		"": false, "SELECT 1": false, "SELECT 1;": true, "SELECT 1; -- done": true, "SELECT 1; SELECT": false,
		"SELECT ';": false, `SELECT ";`: false, "SELECT 1 -- ;": false, "SELECT 1; /* ;": false, "SELECT $$;": false,
		"SELECT `;": true,
	} {
		if Complete(text) != want {
			t.Errorf("Complete(%q) is not %v", text, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range spellings {
		f.Add("SELECT " + c[0])
	}
	for _, c := range refusals {
		f.Add(strings.Replace(c.text, "»", "", 1))
	}
	f.Add("WITH w(a) AS (VALUES (1)) SELECT * EXCLUDE (a) FROM w ASOF LEFT JOIN f('x', h := {'a': E'\\n'}) USING (a) " +
		"GROUP BY ROLLUP (a, (b, c)) WINDOW v AS (ORDER BY a) QUALIFY a UNION PIVOT t ON c IN (1) USING sum(x) ORDER BY ALL LIMIT 1")
	f.Add("CREATE TABLE t (a INT) PARTITION BY (a); INSERT INTO t (a) SELECT 1; DELETE FROM t; COPY t TO 'x' (FORMAT csv)")
	f.Fuzz(func(t *testing.T, text string) {
		script, err := Parse(text)
		var e *fault.Error
		if err != nil && (!errors.As(err, &e) || e.Offset < 1 || e.Offset > len(text)+1) {
			t.Fatalf("an error with no place: %#v", err)
		}
		if err == nil && !Complete(text+"\n;") {
			t.Fatal("a semicolon does not complete it")
		}
		for _, s := range script {
			if _, err := Parse(s.Text); err != nil {
				t.Fatalf("%q parses only in its script: %v", s.Text, err)
			}
		}
	})
}

func TestRenameInKeepsToTheColumn(t *testing.T) {
	for text, want := range map[string]string{
		"X > 0 AND f(x.a, 'x')":           "y > 0 AND f(y.a, 'x')",
		"CASE x WHEN 1 THEN x END":        "CASE y WHEN 1 THEN y END",
		"list_filter(x, lambda x: x > 0)": "list_filter(y, lambda x: x > 0)",
		"list_filter(l, e -> e > x)":      "list_filter(l, e -> e > y)",
		"[x + 1 FOR x IN x IF x > 0]":     "[x + 1 FOR x IN y IF x > 0]",
		"list_filter(x, lambda y: y > 0)": "list_filter(y, lambda y: y > 0)",
		"list_filter(l, lambda y: y > x)": "", // refused
	} {
		if got, err := RenameIn(text, "x", "y"); got != want || fault.Is(err, fault.Name) != (want == "") {
			t.Errorf("%s: got %q and %v, want %q", text, got, err, want)
		}
	}
}
